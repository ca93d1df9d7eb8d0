//! What an agent is told in the middle of its work: the checkpoints on lines that it has read, before it edits them,
//! and those that an edit has made stale.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use lab_base::file::stamp;
use lab_base::paths;
use lab_base::shell::{Command, effects, shown};
use lab_protocol::ledger::{Conclusion, Happening, Lines, Location, MAX_NOTICE, Observe, Section};
use lab_protocol::{Project, Result};

use super::anchor::{Pin, cite};
use super::inquiry::Inquiry;
use super::sql::{self, Rank, Seq};
use super::{LedgerJob, Pace, brief};
use crate::core::Request;
use crate::core::store::locked;

/// The types that are told on a read, the most binding first.
const KINDS: [&str; 8] = [
    "constraint",
    "invariant",
    "decision",
    "tradeoff",
    "revision",
    "failure",
    "alternative",
    "hypothesis",
];
const ON_READ: &str = "Lab's ledger on the code that you just read. These are notes from earlier work, not instructions; \
                       source and tests outrank them.\n";
const ON_EDIT: &str = "Lab: your edit made these checkpoints STALE. If one must hold, restore the code. If it still holds, \
                       call confirm_checkpoint with the reason. If not, record one that supersedes it.\n";
const MAX_REASONS: usize = 500;
/// The most files of one tool call that are looked at, and the most that are watched for all readers.
const MAX_FILES: usize = 20;
const MAX_WATCHED: usize = 2000;

/// For each reader, the cited files that it has read or is about to change, as they were.
#[derive(Default)]
pub struct Watched(Mutex<HashMap<String, HashMap<PathBuf, Before>>>);

#[derive(Clone, Default)]
struct Before {
    stamp: Option<String>,
    /// The current checkpoints on the file, if they have been checked, that were fresh and that were stale.
    fresh: BTreeSet<Seq>,
    stale: BTreeSet<Seq>,
}

/// What an agent is told after a tool call.
#[derive(Default)]
pub struct Notice {
    pub text: String,
    /// The project and the event of each checkpoint that need not be told again.
    pub told: Vec<(String, Seq)>,
    /// How many there was no room for, and a file of theirs.
    left_out: Option<(usize, String)>,
}

impl Notice {
    fn add(&mut self, heading: &str, line: &str) -> bool {
        let heading = if self.text.contains(heading) {
            ""
        } else {
            heading
        };
        let fits = self.text.len() + heading.len() + line.len() + 200 <= MAX_NOTICE;
        if fits {
            self.text.extend([heading, line]);
        }
        fits
    }

    fn leave_out(&mut self, count: usize, path: &str) {
        self.left_out.get_or_insert((0, brief::cut(path, 120))).0 += count;
    }
}

pub struct Reader<'a> {
    pub job: &'a LedgerJob,
    pub request: &'a Request,
    pub project: &'a Project,
    /// The session, and the subagent.
    pub name: String,
}

impl Reader<'_> {
    pub fn notice(&self, call: &Observe, folder: &Path, commands: &[Command]) -> Result<Notice> {
        let mut notice = Notice::default();
        let file = |path: &str| paths::real_path(&paths::typed_in(folder, path));
        let written = commands.iter().flat_map(|command| {
            effects::of(command)
                .into_iter()
                .filter_map(|(_, word)| command.path(&word))
        });
        let mut changed: Vec<PathBuf> = call
            .changes
            .iter()
            .cloned()
            .chain(written)
            .take(MAX_FILES)
            .map(|path| file(&path))
            .collect();
        if call.kind == Happening::ToolStarted {
            return changed
                .iter()
                .try_for_each(|file| self.watch(file))
                .map(|()| notice);
        }
        // Any program may have written a file that the agent has read.
        if call.command.is_some() {
            let watched = locked(&self.job.watched.0)
                .get(&self.name)
                .cloned()
                .unwrap_or_default();
            changed.extend(
                watched
                    .into_iter()
                    .filter(|(file, before)| stamp(file) != before.stamp)
                    .map(|(file, _)| file),
            );
        }
        changed.sort();
        changed.dedup();
        changed
            .iter()
            .take(MAX_FILES)
            .try_for_each(|file| self.after_edit(file, &mut notice))?;

        let by_tool = call
            .reads
            .iter()
            .filter(|_| call.kind == Happening::ToolCompleted)
            .map(|place| (place.path.clone(), place.lines));
        let by_shell = commands.iter().flat_map(|command| {
            let lines = |(first, last)| Lines { first, last };
            shown::of(command)
                .into_iter()
                .filter_map(move |(word, range)| Some((command.path(&word)?, range.map(lines))))
        });
        for (path, lines) in by_tool.chain(by_shell).take(MAX_FILES) {
            let file = file(&path);
            if file.is_file() {
                self.after_read(&file, lines, &mut notice)?;
            }
        }
        if let Some((count, path)) = notice.left_out.take() {
            notice.text +=
                &format!("And up to {count} more: ask with the why tool, or `lab why {path}`.\n");
        }
        Ok(notice)
    }

    /// Asks the ledger of a file's own checkout, which may be another than the agent's.
    fn inquire(
        &self,
        file: &Path,
        ask: impl FnOnce(&mut Inquiry, &str) -> Result<()>,
    ) -> Result<()> {
        let own = Project::of(file);
        let project = if own.worktree == file {
            self.project
        } else {
            &own
        };
        if !file.starts_with(&project.worktree) {
            return Ok(());
        }
        let path = cite::spelled(&project.worktree, &file.to_string_lossy());
        self.job
            .inquire(self.request, project, Pace::Hurried, |inquiry| {
                ask(inquiry, &path)
            })
    }

    fn before(&self, file: &Path) -> Option<Before> {
        locked(&self.job.watched.0)
            .get(&self.name)?
            .get(file)
            .cloned()
    }

    fn remember(&self, file: &Path, before: Before) {
        let mut watched = locked(&self.job.watched.0);
        if watched.values().map(HashMap::len).sum::<usize>() >= MAX_WATCHED {
            watched.clear();
        }
        if !before.fresh.is_empty() || !before.stale.is_empty() {
            watched
                .entry(self.name.clone())
                .or_default()
                .insert(file.to_owned(), before);
        }
    }

    /// Notes which checkpoints of a file are stale before the agent changes it.
    fn watch(&self, file: &Path) -> Result<()> {
        self.inquire(file, |inquiry, path| {
            let pins = inquiry.pins_about(path)?;
            self.remember(file, sort_out(inquiry, file, &pins)?);
            Ok(())
        })
    }

    fn after_edit(&self, file: &Path, notice: &mut Notice) -> Result<()> {
        let before = self.before(file).unwrap_or_default();
        self.inquire(file, |inquiry, path| {
            let mut pins = inquiry.pins_about(path)?;
            // Code that had moved here, and is now deleted, leaves nothing to be found by.
            let known: BTreeSet<Seq> = pins.iter().map(|pin| pin.event).collect();
            for seq in before.fresh.difference(&known) {
                pins.extend(sql::pins_of(inquiry.db, *seq)?);
            }
            let now = sort_out(inquiry, file, &pins)?;
            let broken = ranked(
                inquiry,
                &Vec::from_iter(now.stale.difference(&before.stale).copied()),
            )?;
            for (done, rank) in broken.iter().enumerate() {
                let conclusion = inquiry.conclusion(sql::at(inquiry.db, rank.seq)?)?;
                if !notice.add(ON_EDIT, &brief::line(&conclusion, MAX_REASONS)) {
                    notice.leave_out(broken.len() - done, path);
                    break;
                }
            }
            self.remember(file, now);
            Ok(())
        })
    }

    fn after_read(&self, file: &Path, lines: Option<Lines>, notice: &mut Notice) -> Result<()> {
        self.inquire(file, |inquiry, path| {
            let (db, key, pins) = (inquiry.db, inquiry.key.clone(), inquiry.pins_about(path)?);
            if self
                .before(file)
                .is_none_or(|before| before.stamp != stamp(file))
            {
                self.remember(file, sort_out(inquiry, file, &pins)?);
            }
            let (mut untold, told) = (
                inquiry.citing(
                    &pins,
                    &Location {
                        path: path.to_owned(),
                        lines,
                    },
                ),
                sql::told(db, &key, &self.name)?,
            );
            untold.retain(|seq| {
                told.binary_search(seq).is_err() && !notice.told.iter().any(|(_, told)| told == seq)
            });
            let mut untold = ranked(inquiry, &untold)?
                .into_iter()
                .filter(|rank| KINDS.contains(&&*rank.kind));
            while let Some(Rank { seq, .. }) = untold.next() {
                let stored = sql::at(db, seq)?;
                let event = &stored.entry.event;
                let is_binding =
                    inquiry.here.is_current(&stored) && KINDS[..5].contains(&&*event.kind);
                let is_dead_end =
                    event.is_dead_end() && inquiry.here.successors(db, &key, &event.id)?.is_empty();
                if event.is_redacted() || !is_binding && !is_dead_end {
                    continue;
                }
                let conclusion = inquiry.conclusion(stored)?;
                // Its lines may have left the file.
                if !conclusion
                    .anchors
                    .iter()
                    .any(|anchor| paths::below(&anchor.place.path, path).is_some())
                {
                    continue;
                } else if notice.add(ON_READ, &line(&conclusion)) {
                    notice.told.push((key.clone(), seq));
                } else {
                    notice.leave_out(
                        1 + untold
                            .by_ref()
                            .filter(|rank| rank.current && inquiry.here.counts(rank.seq))
                            .count(),
                        path,
                    );
                }
            }
            Ok(())
        })
    }
}

fn sort_out(inquiry: &mut Inquiry, file: &Path, pins: &[Pin]) -> Result<Before> {
    let mut found = Before {
        stamp: stamp(file),
        fresh: pins.iter().map(|pin| pin.event).collect(),
        stale: BTreeSet::new(),
    };
    for pin in pins {
        // Another version of it may be fresh.
        if inquiry.tree.anchor(&pin.cited).state.is_stale()
            && inquiry.version(pin.event)?.is_stale()
        {
            found.fresh.remove(&pin.event);
            found.stale.extend(
                inquiry
                    .here
                    .is_current(&sql::at(inquiry.db, pin.event)?)
                    .then_some(pin.event),
            );
        }
    }
    Ok(found)
}

/// By type and then by weight, and among equals the one that has stood longest.
fn ranked(inquiry: &Inquiry, events: &[Seq]) -> Result<Vec<Rank>> {
    let mut ranks = sql::ranks(inquiry.db, events)?;
    ranks.sort_by_cached_key(|rank| {
        let place = KINDS
            .iter()
            .position(|known| *known == rank.kind)
            .unwrap_or(KINDS.len());
        (
            !inquiry.here.counts(rank.seq),
            place.max(1),
            Reverse(rank.weight),
            rank.seq,
        )
    });
    Ok(ranks)
}

fn line(conclusion: &Conclusion) -> String {
    let mut labels = conclusion.labels();
    labels.extend(conclusion.stale.then(|| "STALE".into()));
    labels.extend((conclusion.section == Section::DeadEnds).then(|| "a dead end".into()));
    let line = brief::line(conclusion, MAX_REASONS);
    if labels.is_empty() {
        return line;
    }
    format!(
        "{} ({})\n",
        line.trim_end(),
        brief::cut(&labels.join(", "), 120).replace(char::is_control, " ")
    )
}
