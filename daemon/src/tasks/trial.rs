//! A trial as it is stored: its terms, and the facts in order. Nothing here does I/O or reads a clock.

use std::path::PathBuf;

use jiff::Timestamp;
use lab_protocol::tasks::*;
use lab_stacks::test_output::names;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::commands::Commands;
use super::sources::Edits;
use super::{notes, owed};
use crate::usage::span::SpanId;

pub type TrialId = i64;

#[derive(Debug, Default, Clone)]
pub struct Trial {
    pub id: TrialId,
    pub uid: String,
    pub project: String,
    pub worktree: PathBuf,
    pub task: String,
    pub number: u32,
    pub span: Option<SpanId>,
    pub open: bool,
    pub terms: Terms,
    pub facts: Vec<Entry>,
}

/// What is fixed at the start.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    pub started: Timestamp,
    pub folder: PathBuf,
    pub difficulty: Option<u8>,
    pub condition: Condition,
    pub tests: Vec<String>,
    pub limits: Limits,
    pub commands: Commands,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub bench: Option<BenchTerms>,
    /// Its failures outside Lab count, and a count that is not known is null. A trial that was stored without this
    /// keeps the figures that it had.
    pub counts_outside: bool,
}

/// What a benchmark adds to a trial. Its hidden check decides the result.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct BenchTerms {
    /// The hash of the statement.
    pub version: String,
    #[serde(default)]
    pub suite: Option<String>,
    #[serde(default)]
    pub agent: Option<String>,
    #[serde(default)]
    pub variant: Option<String>,
    #[serde(default)]
    pub setup: Option<String>,
    /// The agent leaves no transcript that Lab can read.
    pub tokens_unknown: bool,
    /// A folder outside the workspace whose `lab.toml` has the `[api]` table.
    pub api_folder: Option<PathBuf>,
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub id: i64,
    pub at: Timestamp,
    pub running: bool,
    pub fact: Fact,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    Attempt {
        attempt: Box<Attempt>,
        #[serde(default)]
        built: Built,
    },
    Intervention(Intervention),
    Note(Note),
    /// Commands that could not be fixed at the start.
    Commands(Commands),
    Closed(Closing),
    Amended {
        reason: String,
        change: Change,
        before: Value,
    },
    /// A benchmark went back to this trial's set-up.
    Reused,
    /// A row from a file. A later one takes the place of an earlier one.
    Imported(Box<Task>),
}

/// What Lab knows of an attempt, and does not show as a part of it.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Built {
    pub assemblies: Vec<PathBuf>,
    /// For a runner, a digest of all that the build was made from.
    pub sources: String,
    pub edits: Option<Edits>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Closing {
    /// A result that the attempts do not give: the cutoff's, or one that needs a reason.
    pub outcome: Option<Outcome>,
    pub reason: Option<String>,
    pub cutoff: bool,
    /// The verdict of a benchmark's hidden check.
    pub check: Option<bool>,
    pub faults: Vec<FailureCause>,
    pub edits: Option<Edits>,
    /// A source file that had changed since the last run.
    pub stale: Option<String>,
    /// What a person saw, whose eye stands in for the tests.
    pub seen: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// A field of the task, by its name on the wire.
    Field {
        name: String,
        value: Value,
    },
    Causes {
        attempt: String,
        faults: Vec<FailureCause>,
    },
    /// The run failed as it was meant to.
    Expected {
        attempt: String,
    },
    DropIntervention {
        number: u32,
    },
    /// An intervention was of another kind.
    Kind {
        number: u32,
        kind: Help,
    },
    /// The tests that this pattern names need not be seen to pass.
    Excused {
        tests: String,
    },
    /// The cutoff was taken back.
    Reopened,
    /// The text of this attempt or task was removed.
    Redacted {
        what: String,
    },
}

impl Trial {
    pub fn commands(&self) -> &Commands {
        let later = self.facts.iter().rev().find_map(|entry| match &entry.fact {
            Fact::Commands(commands) => Some(commands),
            _ => None,
        });
        later.unwrap_or(&self.terms.commands)
    }

    /// The tests that decide the task. A runner holds many tasks' tests, so there the default is the id.
    pub fn tests(&self) -> Vec<String> {
        let named = self.named_tests();
        if named.is_empty() && self.commands().runner.is_some() {
            return vec![self.task.clone()];
        }
        named
    }

    /// The tests that its start named, or its runs.
    pub fn named_tests(&self) -> Vec<String> {
        let later = self.facts.iter().flat_map(|entry| match &entry.fact {
            Fact::Attempt { attempt, .. } => &attempt.named[..],
            _ => &[],
        });
        self.terms.tests.iter().chain(later).cloned().collect()
    }

    /// A diagnostic run counts after all if one of the task's own tests failed in it.
    pub fn leaves_uncounted(&self, run: &Attempt) -> bool {
        let is_own_failure = |test: &TestResult| {
            !test.ok
                && !test.diagnostic
                && self.tests().iter().any(|pattern| names(pattern, &test.id))
        };
        run.uncounted && !run.tests.iter().any(is_own_failure)
    }

    /// Those that came in its row, and then those that were added here.
    pub fn notes(&self) -> Vec<Note> {
        let mut all = self
            .imported()
            .map(|task| task.notes.clone())
            .unwrap_or_default();
        for entry in &self.facts {
            if let Fact::Note(note) = &entry.fact
                && !all.iter().any(|known| notes::is_same(known, note))
            {
                all.push(note.clone());
            }
        }
        all
    }

    /// How many corrections and notes were made here.
    pub fn additions(&self) -> usize {
        self.facts
            .iter()
            .filter(|entry| matches!(entry.fact, Fact::Amended { .. } | Fact::Note(_)))
            .count()
    }

    pub fn reused(&self) -> Option<Timestamp> {
        let last = self
            .facts
            .iter()
            .rfind(|entry| matches!(entry.fact, Fact::Reused));
        last.map(|entry| entry.at)
    }

    pub fn closing(&self) -> Option<&Closing> {
        self.facts.iter().find_map(|entry| match &entry.fact {
            Fact::Closed(closing) => Some(closing),
            _ => None,
        })
    }

    pub fn imported(&self) -> Option<&Task> {
        self.facts.iter().rev().find_map(|entry| match &entry.fact {
            Fact::Imported(task) => Some(&**task),
            _ => None,
        })
    }

    pub fn last_build(&self) -> Option<(&Attempt, &Built)> {
        self.facts.iter().rev().find_map(|entry| match &entry.fact {
            Fact::Attempt { attempt, built } if attempt.is_own_build() => Some((&**attempt, built)),
            _ => None,
        })
    }

    /// What was last known of the files that the task changed.
    pub fn edits(&self) -> Option<&Edits> {
        self.facts.iter().rev().find_map(|entry| match &entry.fact {
            Fact::Attempt { built, .. } => built.edits.as_ref(),
            Fact::Closed(closing) => closing.edits.as_ref(),
            _ => None,
        })
    }

    /// Grows with each fact.
    pub fn revision(&self) -> u64 {
        match self.imported() {
            Some(row) => row.revision + self.additions() as u64,
            None => self
                .facts
                .iter()
                .map(|entry| if entry.running { 1 } else { 2 })
                .sum(),
        }
    }

    pub fn is_busy(&self) -> bool {
        self.facts.iter().any(|entry| entry.running)
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.facts.iter().filter_map(|entry| match &entry.fact {
            Fact::Amended { change, .. } => Some(change),
            _ => None,
        })
    }

    /// Each fact with its minute, and the trial's length. Time is summed step by step, so a clock that
    /// steps back costs one interval and makes none negative. Facts after the end add no time.
    fn clock(&self, now: Timestamp) -> (Vec<(f64, &Entry)>, f64) {
        let between =
            |from: Timestamp, to: Timestamp| to.duration_since(from).as_secs_f64().max(0.0) / 60.0;
        let (mut last, mut minute, mut reached, mut ended) =
            (self.terms.started, 0.0_f64, 0.0_f64, false);
        let mut timed = Vec::new();
        for entry in &self.facts {
            if !ended {
                minute = (minute + between(last, entry.at)).max(reached);
                last = entry.at;
            }
            match &entry.fact {
                Fact::Attempt { attempt, .. } if !ended => {
                    reached = minute + attempt.seconds / 60.0
                }
                Fact::Closed(_) => ended = true,
                _ => {}
            }
            timed.push((minute, entry));
        }
        (
            timed,
            if ended {
                minute
            } else {
                (minute + between(last, now)).max(reached)
            },
        )
    }

    pub fn minutes(&self, now: Timestamp) -> f64 {
        self.clock(now).1
    }

    /// The attempts, as amended.
    pub fn attempts(&self) -> Vec<Attempt> {
        let mut attempts = Vec::new();
        for (minute, entry) in self.clock(self.terms.started).0 {
            let Fact::Attempt { attempt, .. } = &entry.fact else {
                continue;
            };
            let mut attempt = Attempt {
                id: self.task.clone(),
                ..(**attempt).clone()
            };
            if self.imported().is_none() {
                attempt.name = name_of(&attempt, entry.id);
                attempt.at = Some(self.time_at(minute));
                attempt.minute = rounded(minute);
                attempt.uncounted = self.leaves_uncounted(&attempt);
            }
            if entry.running {
                attempt.ending = Ending::Running;
            }
            self.changes()
                .for_each(|change| amend(&mut attempt, change));
            attempt.owed.retain(|test| !owed::is_excused(self, test));
            attempt.ok = (!matches!(
                attempt.ending,
                Ending::Running | Ending::Withheld | Ending::Expected
            ))
            .then_some(attempt.ending == Ending::Passed);
            // A later import may bring a newer state of the same attempt.
            match attempts
                .iter_mut()
                .find(|earlier: &&mut Attempt| earlier.name == attempt.name)
            {
                Some(earlier) => *earlier = attempt,
                None => attempts.push(attempt),
            }
        }
        attempts
    }

    pub fn time_at(&self, minute: f64) -> Timestamp {
        let since = jiff::SignedDuration::from_millis((minute * 60_000.0).round() as i64);
        self.terms
            .started
            .checked_add(since)
            .unwrap_or(self.terms.started)
    }

    /// The interventions, as amended.
    pub fn interventions(&self) -> Vec<Intervention> {
        let mut all = self
            .imported()
            .map(|task| task.interventions.clone())
            .unwrap_or_default();
        for (minute, entry) in self.clock(self.terms.started).0 {
            if let Fact::Intervention(made) = &entry.fact {
                all.push(Intervention {
                    number: all.len() as u32 + 1,
                    minute: rounded(minute),
                    ..made.clone()
                });
            }
        }
        for change in self.changes() {
            match change {
                Change::DropIntervention { number } => all.retain(|made| made.number != *number),
                Change::Kind { number, kind } => {
                    all.iter_mut()
                        .filter(|made| made.number == *number)
                        .for_each(|made| made.kind = *kind);
                }
                _ => {}
            }
        }
        all
    }
}

/// An attempt is named after its fact, unless it came from a file with a name.
pub fn name_of(attempt: &Attempt, fact: i64) -> String {
    if attempt.name.is_empty() {
        format!("{}-{fact}", attempt.step)
    } else {
        attempt.name.clone()
    }
}

fn amend(attempt: &mut Attempt, change: &Change) {
    match change {
        Change::Causes {
            attempt: name,
            faults,
        } if *name == attempt.name => {
            // The causes go to the errors in order, and the last one to the rest.
            let count = attempt.problems.len().max(faults.len());
            attempt.problems.resize_with(count, Problem::default);
            for (index, problem) in attempt.problems.iter_mut().enumerate() {
                problem.fault = faults.get(index).or(faults.last()).copied();
                problem.origin = Some(Origin::Declared);
                (problem.note, problem.version, problem.replacement) = (None, None, None);
                problem.nearest.clear();
            }
        }
        Change::Expected { attempt: name } if *name == attempt.name => {
            attempt.problems.clear();
            attempt.ending = Ending::Expected;
            attempt.detail = Some("says a correction".into());
        }
        _ => {}
    }
}

pub fn rounded(value: f64) -> f64 {
    // Adding zero turns the -0.0 of an empty sum into 0.0.
    (value * 1000.0).round() / 1000.0 + 0.0
}
