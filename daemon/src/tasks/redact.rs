//! Removing the text of an attempt or of a whole task for good. Counts, causes and results stay.

use jiff::Timestamp;
use lab_protocol::ledger::{Redact, Redacted};
use lab_protocol::tasks::Attempt;
use lab_protocol::{REDACTED, Result};

use super::folder::TaskFolder;
use super::lookup::ensure_idle;
use super::texts::{self, Visit};
use super::trial::{Change, Fact, Trial, TrialId, name_of};
use super::{TasksJob, sql, views};
use crate::core::Request;
use crate::core::store::{Connection, removal};

/// `None` if the id is of no task or attempt of the project.
pub fn redact(job: &TasksJob, request: &Request, call: &Redact) -> Result<Option<Redacted>> {
    let (project, id) = (
        TaskFolder::consulted(job, request, &call.project)?
            .project
            .key(),
        call.id.trim(),
    );
    let store = &request.core.store;
    let (mut trials, attempt) = store.read(|db| named(db, &project, id))?;
    if trials.is_empty() {
        return Ok(None);
    }
    // Rows that a person edited go first: once the record is blank, nobody knows what to look for in them.
    let mut removed = Vec::new();
    for trial in &mut trials {
        ensure_idle(trial)?;
        blank(trial, attempt.as_deref(), &mut |text| {
            removed.push(text.clone())
        });
    }
    removed.retain(|text| !text.is_empty());
    let edited = views::remove_from_edited(job, &project, &trials, &removed);
    let removal = store.write(|db| {
        for mut trial in named(db, &project, id)?.0 {
            if attempt.is_none() {
                remove_images(db, &trial)?;
            }
            blank(&mut trial, attempt.as_deref(), &mut |text| {
                *text = REDACTED.into()
            });
            sql::overwrite(db, &trial, &removed)?;
            // So that the row is later than any copy that still has the text.
            let change = Change::Redacted {
                what: attempt.clone().unwrap_or(trial.task.clone()),
            };
            let fact = Fact::Amended {
                reason: REDACTED.into(),
                change,
                before: serde_json::Value::Null,
            };
            sql::append(db, trial.id, Timestamp::now(), &fact)?;
        }
        removal::begin(db, &project, None)
    })?;
    let finished = store.finish_removal(removal, views::update(job, &project, &[]));
    finished.and(edited).map_err(|error| {
        error.hint("the record is blank, but copies of its text may remain: redact it again")
    })?;
    request.commit(|_| Ok(Some(Redacted { id: id.to_owned() })))
}

/// Once a row has come in: what was removed from its trial, here or where the row was written, goes again.
pub fn again(db: &Connection, id: TrialId) -> Result<()> {
    let mut trial = sql::get(db, id)?;
    let here = trial.changes().filter_map(|change| match change {
        Change::Redacted { what } => Some(what.as_str()),
        _ => None,
    });
    let corrections = trial
        .imported()
        .into_iter()
        .flat_map(|row| &row.corrections);
    let there = corrections.filter_map(|made| made.field.strip_suffix(".texto"));
    let mut removed = Vec::new();
    for what in here.chain(there).map(String::from).collect::<Vec<_>>() {
        let only = Some(&*what).filter(|what| !what.eq_ignore_ascii_case(&trial.task));
        if only.is_none() {
            remove_images(db, &trial)?;
        }
        blank(&mut trial, only, &mut |text| {
            removed.push(std::mem::replace(text, REDACTED.into()))
        });
    }
    removed.retain(|text| !text.is_empty() && text != REDACTED);
    if !removed.is_empty() {
        sql::overwrite(db, &trial, &removed)?;
        removal::begin(db, &trial.project, None)?;
    }
    Ok(())
}

fn remove_images(db: &Connection, trial: &Trial) -> Result<()> {
    let mut images = trial.notes().into_iter().filter_map(|note| note.image);
    images.try_for_each(|name| super::notes::remove_image(db, &trial.project, &name))
}

/// The trials of the task with this id, or else those that have an attempt of this name, and that name.
fn named(db: &Connection, project: &str, id: &str) -> Result<(Vec<Trial>, Option<String>)> {
    let (trials, name) = (sql::of_task(db, project, id)?, id.to_lowercase());
    if !trials.is_empty() || !name.starts_with("run-") && !name.starts_with("build-") {
        return Ok((trials, None));
    }
    let mut trials = sql::of_project(db, project)?;
    trials.retain(|trial| trial.attempts().iter().any(|made| made.name == name));
    Ok((trials, Some(name)))
}

/// Visits the texts of one attempt of a trial, or with none named, all that the trial has.
fn blank(trial: &mut Trial, only: Option<&str>, visit: Visit) {
    let wanted = trial.tests();
    let is_meant = |name: &str| only.is_none_or(|only| only == name);
    if only.is_none() {
        trial.terms.commands.blank(visit);
    }
    let before = trial.clone();
    for entry in &mut trial.facts {
        match &mut entry.fact {
            Fact::Attempt { attempt, .. } => {
                if is_meant(&name_of(attempt, entry.id)) {
                    // An excuse goes by the name, which is about to go.
                    attempt
                        .owed
                        .retain(|test| !super::owed::is_excused(&before, test));
                    blank_attempt(attempt, &wanted, visit);
                }
            }
            Fact::Amended {
                change: Change::Expected { attempt },
                before,
                ..
            } if only == Some(attempt) => {
                texts::of_json(before, visit);
            }
            Fact::Imported(task) if only.is_some() => {
                let problems = task.build_errors.iter_mut().chain(&mut task.exceptions);
                let own = problems.filter(|problem| problem.attempt.as_deref() == only);
                own.for_each(|problem| texts::of_problem(problem, visit));
            }
            _ if only.is_some() => {}
            Fact::Imported(task) => texts::of_task(task, visit),
            Fact::Intervention(made) => visit(&mut made.reason),
            Fact::Commands(commands) => commands.blank(visit),
            Fact::Note(note) => visit(&mut note.text),
            Fact::Reused => {}
            Fact::Closed(closing) => closing
                .reason
                .iter_mut()
                .chain(&mut closing.seen)
                .for_each(&mut *visit),
            Fact::Amended {
                reason,
                change,
                before,
            } => {
                visit(reason);
                match change {
                    Change::Field { name, value } if texts::is_free_text(name) => {
                        texts::of_json(value, visit);
                        texts::of_json(before, visit);
                    }
                    Change::Excused { tests } => visit(tests),
                    Change::Expected { .. } | Change::DropIntervention { .. } => {
                        texts::of_json(before, visit)
                    }
                    _ => {}
                }
            }
        }
    }
}

/// A test that one of the task's names stands for takes that name, so that the verdict stays.
fn blank_attempt(attempt: &mut Attempt, wanted: &[String], visit: Visit) {
    texts::of_attempt(attempt, visit);
    for test in std::mem::take(&mut attempt.tests) {
        let named = wanted
            .iter()
            .filter(|pattern| lab_stacks::test_output::names(pattern, &test.id));
        let mut ids: Vec<String> = named.cloned().collect();
        if ids.is_empty() {
            ids.push(test.id.clone());
            visit(&mut ids[0]);
        }
        attempt.tests.extend(
            ids.into_iter()
                .map(|id| lab_protocol::tasks::TestResult { id, ..test.clone() }),
        );
    }
}
