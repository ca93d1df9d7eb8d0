//! One look at a checkout: it reads each file once, and finds cited code across edits, moves and renames.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use lab_protocol::ledger::{Anchor, AnchorState, Location};
use lab_protocol::{Error, Result};

use super::follow::{self, Fate, RENAMED};
use super::index::{Index, are_related};
use super::print::{Kinship, Print, Twin};
use super::source::Source;
use super::symbols::{Grain, Symbols};
use super::{Cited, Quote, Seen, change, extension, file_name, hash, numbered, range};
use crate::core::Request;
use crate::core::git::{self, Git};

/// Code that this many other files already had is not followed out of its own.
const MAX_TWINS: usize = 8;

pub struct Tree<'a> {
    pub root: &'a Path,
    request: &'a Request,
    index: &'a Index,
    began: Instant,
    /// When to stop looking for code in other files.
    deadline: Instant,
    /// Whether that has cut short the search for the anchor at hand.
    gave_up: bool,
    files: HashMap<String, Option<Rc<Source>>>,
    /// The files that were read from a commit, and not from the disk.
    earlier: BTreeSet<String>,
    snapshots: HashMap<i64, Symbols>,
}

impl<'a> Tree<'a> {
    pub fn new(root: &'a Path, request: &'a Request, index: &'a Index, time: Duration) -> Self {
        let (began, (files, earlier, snapshots)) = (Instant::now(), Default::default());
        Self {
            root,
            request,
            index,
            began,
            deadline: began + time,
            gave_up: false,
            files,
            earlier,
            snapshots,
        }
    }

    /// The same tree, with some of its files as they were in a commit.
    pub fn as_of(&self, commit: &str, paths: &BTreeSet<String>) -> Result<Self> {
        let folder = git::export_some(self.request, self.root, commit, paths)?;
        let mut tree = Self::new(
            self.root,
            self.request,
            self.index,
            self.deadline - self.began,
        );
        for path in paths {
            tree.files.insert(path.clone(), read(folder.path(), path));
        }
        tree.earlier.clone_from(paths);
        Ok(tree)
    }

    pub fn exists(&self, path: &str) -> bool {
        if self.earlier.contains(path) {
            self.files[path].is_some()
        } else {
            self.root.join(path).exists()
        }
    }

    pub fn is_out_of_time(&self) -> bool {
        Instant::now() >= self.deadline
    }

    fn source(&mut self, path: &str) -> Option<Rc<Source>> {
        if !self.files.contains_key(path) {
            self.files.insert(path.to_owned(), read(self.root, path));
        }
        self.files[path].clone()
    }

    pub fn digest(&mut self, path: &str) -> Option<i64> {
        self.source(path).map(|source| source.digest)
    }

    /// The keys of any anchor whose code is in this file. Those of format 8 are of whole lines.
    pub fn keys(&mut self, path: &str, of_format_8: bool) -> Vec<u32> {
        let of = |source: Rc<Source>| {
            let lines = if of_format_8 {
                source.symbols(Grain::Lines).line_hashes()
            } else {
                &[]
            };
            [source.symbols(source.grain()).line_hashes(), lines].concat()
        };
        self.source(path).map(of).unwrap_or_default()
    }

    /// Reads the code at a place, and notes which other files have the like of it.
    pub fn cite(&mut self, place: Location) -> Result<Cited> {
        let refusal =
            |cause: &dyn std::fmt::Display| Error::invalid(format!("cannot cite {place}: {cause}"));
        let source = match Source::read(self.root, &place.path) {
            Ok(source) => source,
            Err(_) if place.lines.is_none() => Source::new(&place.path, String::new()),
            Err(error) => return Err(refusal(&error).hint("name a text file of this project")),
        };
        let length = source.text.lines().count();
        if place.lines.is_some_and(|lines| lines.last > length) {
            return Err(refusal(&format_args!("the file ends at line {length}"))
                .hint("cite lines that exist"));
        } else if self.root.join(&place.path).is_dir() {
            return Ok(Cited::unseen(place));
        }
        let mut print = Print::take(&source, place.lines.map(range));
        self.gave_up = false;
        let kin = self.kin(&print, &place.path);
        let twins = kin.iter().take(MAX_TWINS).map(|(kinship, source)| Twin {
            path: hash(&source.path),
            kinship: *kinship,
        });
        print.twins = (!self.gave_up).then(|| twins.collect());
        let quote = place.lines.and_then(|lines| {
            change::quote(
                &place.path,
                &source.text,
                range(lines),
                self.request.redactor(),
            )
        });
        Ok(Cited {
            place,
            seen: Seen::from(&print),
            quote: quote.map(Quote::Copy),
            change: Vec::new(),
        })
    }

    fn print(&mut self, cited: &Cited) -> Option<Print> {
        match &cited.seen {
            Seen::Never => None,
            Seen::Print(bytes, _) => Print::from_bytes(bytes),
            Seen::Snapshot { row, lines, .. } => {
                let hashes = lines.as_chunks().0.iter().copied().map(u32::from_le_bytes);
                let symbols = self
                    .snapshots
                    .entry(*row)
                    .or_insert_with(|| Symbols::of_lines(hashes));
                Some(Print::of_symbols(symbols, cited.place.lines.map(range)))
            }
        }
    }

    /// An anchor of format 8 with a fingerprint: of its code if that is intact, or else of its snapshot.
    pub fn renew(&mut self, cited: &Cited) -> Result<Cited> {
        match self.anchor(cited) {
            Anchor {
                place,
                state: AnchorState::Intact,
                ..
            } => self.cite(place),
            _ => Ok(Cited {
                seen: self.print(cited).as_ref().map_or(Seen::Never, Seen::from),
                ..cited.clone()
            }),
        }
    }

    /// Whether a file has enough of some cited code for that to have moved there.
    pub fn may_have_received(&mut self, cited: &Cited, path: &str) -> bool {
        let both = are_related(&cited.place.path, path)
            .then(|| self.print(cited).zip(self.source(path)))
            .flatten();
        both.is_some_and(|(print, source)| {
            print.may_be_among(|| source.words())
                && follow::kinship(&print, &source) != Kinship::default()
        })
    }

    /// Where cited code is now. What changed in it is left for [`Self::show_changes`].
    pub fn anchor(&mut self, cited: &Cited) -> Anchor {
        self.gave_up = false;
        let (place, state) = match self.search(cited) {
            (_, state) if state.is_stale() && self.gave_up => {
                (cited.place.clone(), AnchorState::Unchecked)
            }
            found => found,
        };
        Anchor {
            was: (place != cited.place).then(|| cited.place.to_string()),
            change: Vec::new(),
            place,
            state,
        }
    }

    pub fn show_changes(&mut self, mut anchors: Vec<(&Cited, &mut Anchor)>) {
        anchors.retain(|(_, anchor)| anchor.state.is_stale());
        let cited: Vec<&Cited> = anchors.iter().map(|(cited, _)| *cited).collect();
        for (then, (_, anchor)) in change::quoted(self.request, self.root, &cited)
            .into_iter()
            .zip(anchors)
        {
            let path = &anchor.place.path;
            let now = match anchor
                .place
                .lines
                .filter(|_| anchor.state == AnchorState::Changed)
            {
                Some(lines) => self.source(path).and_then(|source| {
                    change::quote(path, &source.text, range(lines), self.request.redactor())
                }),
                None => Some(String::new()),
            };
            anchor.change = then
                .zip(now)
                .map(|(then, now)| change::between(path, &then, &now))
                .unwrap_or_default();
        }
    }

    fn search(&mut self, cited: &Cited) -> (Location, AnchorState) {
        let as_cited = |state| (cited.place.clone(), state);
        let (path, lines) = (&cited.place.path, cited.place.lines);
        let is_same =
            matches!(cited.seen, Seen::Print(_, digest) if self.digest(path) == Some(digest));
        let is_named = lines.is_none() && self.exists(path);
        if is_same
            || is_named && (!matches!(cited.seen, Seen::Never) || self.root.join(path).is_dir())
        {
            return as_cited(AnchorState::Intact);
        }
        let Some(print) = self.print(cited) else {
            return as_cited(if self.exists(path) {
                AnchorState::Unchecked
            } else {
                AnchorState::Missing
            });
        };
        let home = self.source(path);
        let at_home = home.as_ref().map(|home| (home.clone(), fate(&print, home)));
        let has_stayed = matches!(at_home, Some((_, Some(Fate::Intact(_) | Fate::Edited(_)))));
        let abroad = if has_stayed {
            None
        } else {
            self.destination(cited, &print, home.as_deref())
        };
        let Some((source, fate)) = abroad.or(at_home) else {
            return as_cited(AnchorState::Removed);
        };
        let at = |lines: Option<&Range<usize>>| Location {
            path: source.path.clone(),
            lines: lines.map(numbered),
        };
        match &fate {
            None if lines.is_some() => (cited.place.clone(), AnchorState::Unchecked),
            None => (at(None), AnchorState::Intact),
            Some(Fate::Intact(lines)) => (at(Some(lines)), AnchorState::Intact),
            Some(Fate::Edited(lines) | Fate::Replaced(lines)) => {
                (at(Some(lines)), AnchorState::Changed)
            }
            Some(Fate::Removed(lines)) => (at(Some(lines)), AnchorState::Removed),
        }
    }

    /// The other file that the code went to, and what became of it there.
    fn destination(
        &mut self,
        cited: &Cited,
        print: &Print,
        home: Option<&Source>,
    ) -> Option<(Rc<Source>, Option<Fate>)> {
        let path = &cited.place.path;
        let kin = self.kin(print, path);
        let keeps_the_rest = home.is_some_and(|home| print.surroundings_in(home) >= RENAMED);
        // A copy of the whole file, made before the lines were changed, is not where they went.
        let is_backup = |other: &Source| {
            let is_whole =
                keeps_the_rest && print.sample.len() >= 3 && print.surroundings_in(other) >= 0.9;
            is_whole || home.is_some() && extension(&other.path) != extension(path)
        };
        let mut arrivals = kin.iter().filter(|(kinship, other)| {
            let as_alike = kin.iter().filter(|(other, _)| other >= kinship).count();
            (kinship.has_most || !keeps_the_rest)
                && !is_backup(other)
                && !self.was_alike(cited, print, other, *kinship, as_alike)
        });
        let (kinship, source) = arrivals.next()?;
        let has_its_name = file_name(&source.path) == file_name(path);
        if kinship.has_block
            && !has_its_name
            && arrivals.next().is_some_and(|(rival, _)| rival == kinship)
        {
            return None;
        }
        let fate = fate(print, source);
        let is_abandoned = match (&fate, &print.block, home) {
            (Some(Fate::Intact(lines)), Some(block), Some(home)) => {
                follow::was_abandoned(block, home, source, lines.start)
            }
            _ => false,
        };
        (!is_abandoned).then(|| (source.clone(), fate))
    }

    /// Whether `other` had as much of the code when that was cited, under any name. `as_alike` files have so now.
    fn was_alike(
        &self,
        cited: &Cited,
        print: &Print,
        other: &Source,
        kinship: Kinship,
        as_alike: usize,
    ) -> bool {
        if let Some(twins) = &print.twins {
            let then = twins.iter().filter(|twin| twin.kinship >= kinship).count();
            let is_listed = |twin: &Twin| {
                twin.path == hash(&other.path) && twin.kinship.has_block >= kinship.has_block
            };
            return then >= as_alike.min(MAX_TWINS) || twins.iter().any(is_listed);
        }
        // Nobody looked then, so git is asked for the file as it was.
        let (git, before) = match cited.seen {
            Seen::Snapshot { at, .. } => (
                Git::new(self.request, self.root),
                format!("--before=@{}", at / 1000),
            ),
            _ => return kinship.has_block && !kinship.has_surroundings,
        };
        let commit = git
            .line(&["rev-list", "-1", &before, "HEAD"])
            .ok()
            .filter(|commit| !commit.is_empty());
        match commit.and_then(|commit| git.blobs(&[&format!("{commit}:{}", other.path)]).ok()) {
            Some(mut blobs) => blobs.pop().is_some_and(|(_, text)| {
                follow::kinship(print, &Source::new(&other.path, text)).has_most >= kinship.has_most
            }),
            None => !kinship.has_surroundings,
        }
    }

    /// The files besides `path` that have something of the code, the likest first.
    fn kin(&mut self, print: &Print, path: &str) -> Vec<(Kinship, Rc<Source>)> {
        let listed = self
            .index
            .files(self.root, self.began, self.deadline)
            .unwrap_or_default();
        let (root, deadline) = (self.root, self.deadline);
        let related = listed
            .iter()
            .filter(|file| are_related(&file.path, path) && !self.earlier.contains(&file.path));
        let likely = related
            .take_while(|_| Instant::now() < deadline)
            .filter(|file| file.may_hold(root, print));
        let earlier = self.earlier.iter().filter(|other| are_related(other, path));
        let others: Vec<String> = likely
            .map(|file| &file.path)
            .chain(earlier)
            .filter(|other| *other != path)
            .cloned()
            .collect();
        let mut kin = Vec::new();
        for other in others.iter().take_while(|_| Instant::now() < deadline) {
            kin.extend(
                self.source(other)
                    .map(|source| (follow::kinship(print, &source), source)),
            );
        }
        self.gave_up |= self.is_out_of_time();
        kin.retain(|(kinship, _)| *kinship != Kinship::default());
        kin.sort_by_cached_key(|(kinship, source)| {
            let share = (print.surroundings_in(source) * 100.0) as u8;
            Reverse((*kinship, file_name(&source.path) == file_name(path), share))
        });
        kin
    }
}

/// A file of the checkout. A path from a shared file may lead out of it, by its spelling or by a link.
fn read(root: &Path, path: &str) -> Option<Rc<Source>> {
    let is_inside = lab_base::paths::is_inside(path)
        && dunce::canonicalize(root.join(path)).ok()?.starts_with(root);
    Source::read(root, path)
        .ok()
        .filter(|_| is_inside)
        .map(Rc::new)
}

/// `None` for a file that was cited as a whole.
fn fate(print: &Print, source: &Source) -> Option<Fate> {
    Some(follow::fate(print, print.block.as_ref()?, source))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use lab_protocol::{Context, Home};

    use super::*;
    use crate::core::Core;

    #[test]
    fn code_that_there_was_no_time_to_look_for_is_not_called_removed() {
        let folder = tempfile::tempdir().unwrap();
        let root = &dunce::canonicalize(folder.path()).unwrap();
        let core = Arc::new(Core::open(Home::at(root).unwrap(), Context::default()).unwrap());
        let (request, index) = (
            Request::internal(&core, Context::default()),
            Index::default(),
        );
        std::fs::write(root.join("a.cs"), "int a;\nint b;\nint c;\n").unwrap();
        let tree = |seconds| Tree::new(root, &request, &index, Duration::from_secs(seconds));
        let cited = tree(60)
            .cite(Location {
                path: "a.cs".into(),
                lines: Some(numbered(&(0..3))),
            })
            .unwrap();
        std::fs::rename(root.join("a.cs"), root.join("b.cs")).unwrap();
        assert_eq!(
            [0, 60].map(|seconds| tree(seconds).anchor(&cited).state),
            [AnchorState::Unchecked, AnchorState::Intact]
        );
    }
}
