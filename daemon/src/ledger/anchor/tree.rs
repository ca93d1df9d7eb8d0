//! One look at a worktree: it reads each file once, and finds cited code across edits and renames.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use lab_protocol::Result;
use lab_protocol::ledger::{Anchor, AnchorState, Lines, Location};
use similar::{Algorithm, DiffOp, DiffTag};

use super::follow::{self, Fate};
use super::listing::{self, Listed};
use super::{Pin, Quote, cite, extension, file_name, hashes, significant};
use crate::core::Request;
use crate::core::git::Git;
use crate::core::store::Connection;
use crate::ledger::sql;

/// Git's threshold for calling a file renamed.
const RENAMED: f64 = 0.5;
const MAX_CHANGE_LINES: usize = 24;

type Hashes = Rc<[u32]>;
type Test = fn(&Listed, &Pin) -> bool;

pub struct Tree<'a> {
    db: &'a Connection,
    root: &'a Path,
    request: &'a Request,
    /// When to stop looking for code in other files.
    deadline: Instant,
    /// Whether that has cut short the search for the anchor at hand.
    gave_up: bool,
    shows_changes: bool,
    files: HashMap<String, Option<Hashes>>,
    snapshots: HashMap<i64, Hashes>,
    diffs: HashMap<(i64, String), Rc<[DiffOp]>>,
    homes: HashMap<(i64, String), Option<String>>,
    listing: Option<Rc<[Listed]>>,
}

impl<'a> Tree<'a> {
    pub fn new(db: &'a Connection, root: &'a Path, request: &'a Request) -> Self {
        Self {
            shows_changes: true,
            ..Self::in_a_hurry(db, root, request, Duration::from_secs(30))
        }
    }

    /// One that says where code is and whether it changed, but not how.
    pub fn in_a_hurry(
        db: &'a Connection,
        root: &'a Path,
        request: &'a Request,
        time: Duration,
    ) -> Self {
        let (files, snapshots, diffs, homes) = Default::default();
        let deadline = Instant::now() + time;
        Self {
            db,
            root,
            request,
            deadline,
            gave_up: false,
            shows_changes: false,
            files,
            snapshots,
            diffs,
            homes,
            listing: None,
        }
    }

    pub fn exists(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    pub fn lines(&mut self, path: &str) -> Option<Hashes> {
        if !self.files.contains_key(path) {
            let read = self.text(path).map(|text| hashes(path, &text).into());
            self.files.insert(path.to_owned(), read);
        }
        self.files[path].clone()
    }

    fn text(&self, path: &str) -> Option<String> {
        cite::is_inside(path).then(|| super::read(&self.root.join(path)).ok())?
    }

    fn snapshot(&mut self, id: i64) -> Result<Hashes> {
        if !self.snapshots.contains_key(&id) {
            self.snapshots
                .insert(id, sql::snapshot(self.db, id)?.into());
        }
        Ok(self.snapshots[&id].clone())
    }

    /// Whether the file of a snapshot is enough like `path` to have been renamed to it.
    pub fn resembles(&mut self, snapshot: i64, path: &str) -> Result<bool> {
        let old = self.snapshot(snapshot)?;
        Ok(self
            .lines(path)
            .is_some_and(|new| kinship(&old, &new).is_some()))
    }

    /// Whether `path` has the lines that were cited.
    pub fn holds(&mut self, pin: &Pin, path: &str) -> Result<bool> {
        let (Some(id), Some(lines), Some(new)) = (pin.snapshot, pin.place.lines, self.lines(path))
        else {
            return Ok(false);
        };
        Ok(follow::occurrences(&self.snapshot(id)?[range(lines)], &new)
            .next()
            .is_some())
    }

    /// Where each piece of cited code is now, and what changed in it.
    pub fn anchors(&mut self, pins: &[Pin]) -> Result<Vec<Anchor>> {
        let located = pins
            .iter()
            .map(|pin| self.locate(pin))
            .collect::<Result<Vec<_>>>()?;
        let is_shown = |state: &AnchorState| state.is_stale() && self.shows_changes;
        let shown = pins
            .iter()
            .zip(&located)
            .filter(|(_, (_, state))| is_shown(state));
        let blobs = self.blobs(shown.map(|(pin, _)| pin));
        let anchors = pins.iter().zip(located).map(|(pin, (place, state))| {
            let change = is_shown(&state).then(|| self.change(pin, &place, state, &blobs));
            Anchor {
                was: (place != pin.place).then(|| pin.place.to_string()),
                change: change.flatten().unwrap_or_default(),
                place,
                state,
            }
        });
        Ok(anchors.collect())
    }

    /// The files as they were cited, of those that git still has.
    fn blobs<'p>(&self, pins: impl Iterator<Item = &'p Pin>) -> HashMap<String, String> {
        let ids = pins.filter_map(|pin| match &pin.quote {
            Some(Quote::InGit { blob, .. }) => Some(blob.as_str()),
            _ => None,
        });
        let ids = Vec::from_iter(ids.collect::<BTreeSet<_>>());
        if ids.is_empty() {
            return HashMap::new();
        }
        Git::new(self.request, self.root)
            .blobs(&ids)
            .into_iter()
            .flatten()
            .collect()
    }

    pub fn locate(&mut self, pin: &Pin) -> Result<(Location, AnchorState)> {
        self.gave_up = false;
        let found = self.search(pin)?;
        Ok(if self.gave_up && found.1.is_stale() {
            (pin.place.clone(), AnchorState::Unchecked)
        } else {
            found
        })
    }

    fn search(&mut self, pin: &Pin) -> Result<(Location, AnchorState)> {
        let cited = &pin.place;
        let Some(id) = pin.snapshot else {
            return Ok((
                cited.clone(),
                if self.exists(&cited.path) {
                    AnchorState::Intact
                } else {
                    AnchorState::Missing
                },
            ));
        };
        let path = self.home(pin, id)?;
        let Some(lines) = cited.lines.map(range) else {
            return Ok(path.map_or((cited.clone(), AnchorState::Removed), |path| {
                (Location { path, lines: None }, AnchorState::Intact)
            }));
        };
        let (old, home) = (
            self.snapshot(id)?,
            path.unwrap_or_else(|| cited.path.clone()),
        );
        Ok(match self.fate(id, &old, &lines, &home) {
            Fate::Intact(found) => (place(home, &found), AnchorState::Intact),
            _ if let Some(moved) = self.moved_out(pin, id, &old, &lines, &home) => {
                (moved, AnchorState::Intact)
            }
            Fate::Changed(found) => (place(home, &found), AnchorState::Changed),
            Fate::Removed => (place(home, &lines), AnchorState::Removed),
        })
    }

    /// What became of some lines of the snapshot `id`, within the file `home`.
    fn fate(&mut self, id: i64, old: &[u32], lines: &Range<usize>, home: &str) -> Fate {
        match self.lines(home) {
            Some(new) if *new == *old => Fate::Intact(lines.clone()),
            Some(new) => {
                let diff = self
                    .diffs
                    .entry((id, home.to_owned()))
                    .or_insert_with(|| follow::diff(old, &new).into());
                follow::follow(old, lines.clone(), &new, diff)
            }
            None => Fate::Removed,
        }
    }

    /// The place in another file that the cited lines went to.
    fn moved_out(
        &mut self,
        pin: &Pin,
        id: i64,
        old: &[u32],
        cited: &Range<usize>,
        home: &str,
    ) -> Option<Location> {
        follow::distinct_blocks(old, cited).find_map(|block| {
            // Lines that were rewritten are taken to have moved only if their twin is in a new file. What
            // is left of a function that moved may be a brace, or the line that imports it.
            let receives = match self.fate(id, old, &block, home) {
                Fate::Removed => Listed::was_written,
                Fate::Changed(left)
                    if follow::likeness(&old[block.clone()], &self.lines(home)?[left.clone()])
                        < 0.34 =>
                {
                    Listed::is_new
                }
                _ => return None,
            };
            let (path, found) = self.elsewhere(pin, old, &block, home, receives)?;
            let start = found + cited.start - block.start;
            Some(place(path, &(start..start + cited.len())))
        })
    }

    /// The name that the cited file has now.
    pub fn home(&mut self, pin: &Pin, id: i64) -> Result<Option<String>> {
        let (path, key) = (&pin.place.path, (id, pin.place.path.clone()));
        if !self.homes.contains_key(&key) {
            let old = self.snapshot(id)?;
            let home = if !self.exists(path) {
                self.renamed(pin, &old, Listed::may_be_renamed)
            } else if self.identity(path) == pin.identity || self.resembles(id, path)? {
                Some(path.clone())
            } else {
                self.renamed(pin, &old, Listed::has_made_way)
                    .or(Some(path.clone()))
            };
            if self.gave_up {
                return Ok(home);
            }
            self.homes.insert(key.clone(), home);
        }
        Ok(self.homes[&key].clone())
    }

    fn identity(&self, path: &str) -> Option<i64> {
        listing::identity(&self.root.join(path).metadata().ok()?)
    }

    fn renamed(&mut self, pin: &Pin, old: &[u32], test: Test) -> Option<String> {
        let alike = self
            .candidates(pin, test)
            .into_iter()
            .filter_map(|(path, new)| {
                Some((
                    (
                        kinship(old, &new)?,
                        file_name(&path) == file_name(&pin.place.path),
                    ),
                    path,
                ))
            });
        alike
            .reduce(|best, next| if next.0 > best.0 { next } else { best })
            .map(|(_, path)| path)
    }

    /// The one file besides `home` that holds these lines of `old`, and where they start in it.
    fn elsewhere(
        &mut self,
        pin: &Pin,
        old: &[u32],
        cited: &Range<usize>,
        home: &str,
        test: Test,
    ) -> Option<(String, usize)> {
        let (block, rest) = (
            &old[cited.clone()],
            [&old[..cited.start], &old[cited.end..]].concat(),
        );
        let remains = self.lines(home);
        // A copy of the whole file, made before the lines were changed, is not where they went.
        let is_backup = |path: &str, new: &[u32]| {
            remains.as_ref().is_some_and(|remains| {
                extension(path) != extension(home)
                    || follow::contains(remains, &rest) && follow::contains(new, old)
            })
        };
        let files = self.candidates(pin, test).into_iter();
        let files = files.filter(|(path, new)| path != home && !is_backup(path, new));
        let mut found = files
            .filter_map(|(path, new)| Some((path, follow::occurrences(block, &new).next()?.start)));
        found.next().filter(|_| found.next().is_none())
    }

    fn candidates(&mut self, pin: &Pin, test: Test) -> Vec<(String, Hashes)> {
        let (root, deadline) = (self.root, self.deadline);
        let listing = self
            .listing
            .get_or_insert_with(|| listing::list(root, deadline).into())
            .clone();
        let mut found = Vec::new();
        for file in listing.iter().filter(|file| test(file, pin)) {
            if Instant::now() >= deadline {
                break;
            }
            if listing::are_related(&file.path, &pin.place.path) {
                found.extend(
                    self.lines(&file.path)
                        .map(|lines| (file.path.clone(), lines)),
                );
            }
        }
        self.gave_up |= Instant::now() >= deadline;
        found
    }

    fn change(
        &self,
        pin: &Pin,
        place: &Location,
        state: AnchorState,
        blobs: &HashMap<String, String>,
    ) -> Option<Vec<String>> {
        let quote =
            |text: &str, lines| cite::quote(&place.path, text, lines, self.request.redactor());
        let now = &match place.lines.filter(|_| state == AnchorState::Changed) {
            Some(lines) => quote(&self.text(&place.path)?, range(lines))?,
            None => String::new(),
        };
        let then = &match pin.quote.as_ref()? {
            Quote::Copy(text) => text.clone(),
            Quote::InGit { blob, line } => {
                let first = *line as usize;
                quote(
                    blobs.get(blob)?,
                    first..first + range(pin.place.lines?).len(),
                )?
            }
        };
        let now = &if now == then {
            now.replace(lab_base::redact::MARK, lab_base::redact::CHANGED)
        } else {
            now.clone()
        };
        let [old, new] = [then, now].map(|text| significant(&place.path, text).collect::<Vec<_>>());
        let mut change = Vec::new();
        for op in similar::capture_diff_slices(Algorithm::Myers, &old, &new)
            .iter()
            .filter(|op| op.tag() != DiffTag::Equal)
        {
            for (sign, text, lines) in [('-', then, op.old_range()), ('+', now, op.new_range())] {
                change.extend(
                    text.lines()
                        .take(lines.end)
                        .skip(lines.start)
                        .map(|line| format!("{sign}{line:.200}")),
                );
            }
        }
        if change.len() > MAX_CHANGE_LINES {
            let more = change.split_off(MAX_CHANGE_LINES).len();
            change.push(format!("… and {more} more"));
        }
        Some(change)
    }
}

/// How alike two files are, if enough for one to be the other under a new name.
fn kinship(old: &[u32], new: &[u32]) -> Option<f64> {
    let likeness = if old == new {
        1.0
    } else {
        follow::likeness(old, new)
    };
    (likeness >= RENAMED || follow::contains(new, old)).then_some(likeness)
}

fn range(lines: Lines) -> Range<usize> {
    lines.first - 1..lines.last
}

fn place(path: String, lines: &Range<usize>) -> Location {
    Location {
        path,
        lines: Some(Lines {
            first: lines.start + 1,
            last: lines.end,
        }),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use lab_protocol::{Context, Home};

    use super::*;
    use crate::core::scratch::Scratch;
    use crate::core::store::Store;
    use crate::core::{Core, Life};
    use crate::ledger::execution;

    #[test]
    fn code_that_there_was_no_time_to_look_for_is_not_called_removed() {
        let folder = tempfile::tempdir().unwrap();
        let (root, home) = (folder.path(), Home::at(folder.path()).unwrap());
        let (store, scratch) = (Store::open(&home.database()).unwrap(), Scratch::of(&home));
        let core = Arc::new(Core {
            home,
            store,
            scratch,
            life: Life::default(),
            own: Context::default(),
        });
        let request = Request::internal(&core, Context::default());
        std::fs::write(root.join("a.cs"), "int a;\nint b;\nint c;\n").unwrap();
        let cited = cite::take(root, place("a.cs".into(), &(0..3)), request.redactor()).unwrap();
        std::fs::rename(root.join("a.cs"), root.join("b.cs")).unwrap();
        let states = core.store.write(|db| {
            let seq = sql::append(
                db,
                "p",
                &execution::entry("s", "x", "", serde_json::Value::Null),
            )?;
            sql::pin(db, "p", seq, &cited)?;
            let pin = &sql::pins_of(db, seq)?[0];
            let state = |seconds| {
                Tree::in_a_hurry(db, root, &request, Duration::from_secs(seconds)).locate(pin)
            };
            Ok([state(0)?.1, state(60)?.1])
        });
        assert_eq!(
            states.unwrap(),
            [AnchorState::Unchecked, AnchorState::Intact]
        );
    }
}
