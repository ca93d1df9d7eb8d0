//! Rows that Lab wrote of a later state of a trial than the database has, as after a restore. They are taken in
//! before anything can overwrite them.

use std::collections::HashMap;

use jiff::Timestamp;
use lab_protocol::tasks::{Attempt, Correction, Ending, Task};
use lab_protocol::{Context, Result};
use serde_json::{Value, json};

use super::trial::{Built, Change, Fact, Trial, TrialId};
use super::views::row::{self, Row};
use super::{TasksJob, amend, conditions, sql, summary};
use crate::core::store::Connection;
use crate::usage::span;

/// By uid.
#[derive(Default)]
pub struct Newer(HashMap<String, (TrialId, Task)>);

impl Newer {
    /// Keeps an intact row of `trial`, if it is later than the record and than any other.
    pub fn offer_task(&mut self, trial: &Trial, row: &Row) {
        let known = self
            .0
            .get(&trial.uid)
            .map_or(trial.revision(), |(_, task)| task.revision);
        // Only its hidden check closes a benchmark's trial.
        let is_running_bench = trial.open && trial.terms.bench.is_some();
        if row.get("revision").and_then(Value::as_u64) > Some(known)
            && !is_running_bench
            && let Ok(task) = serde_json::from_value(json!(row))
        {
            self.0.insert(trial.uid.clone(), (trial.id, task));
        }
    }

    /// Keeps an intact row of an attempt, if its task's row was kept.
    pub fn offer_attempt(&mut self, row: &Row) {
        if let Some((_, task)) = row::uid(row).and_then(|uid| self.0.get_mut(uid))
            && let Ok(made) = serde_json::from_value::<Attempt>(json!(row))
        {
            task.attempts.push(made);
        }
    }

    pub fn has(&self, uid: &str) -> bool {
        self.0.contains_key(uid)
    }

    /// The trials that it changed, and how many attempts they gained.
    pub fn take(self, job: &TasksJob, db: &Connection) -> Result<(Vec<TrialId>, usize)> {
        let (mut changed, mut gained) = (Vec::new(), 0);
        for (id, mut task) in self.0.into_values() {
            let trial = sql::get(db, id)?;
            // Rows that the record already had may not have been offered.
            let offered = std::mem::replace(&mut task.attempts, trial.attempts());
            gained += offered
                .iter()
                .filter(|made| task.attempts.iter().all(|own| own.name != made.name))
                .count();
            if trial.imported().is_some() {
                add_row(
                    db,
                    &trial,
                    Task {
                        attempts: offered,
                        ..task
                    },
                )?;
            } else {
                for made in offered {
                    match task.attempts.iter_mut().find(|own| own.name == made.name) {
                        Some(own) => *own = made,
                        None => task.attempts.push(made),
                    }
                }
                if trial.open && task.outcome.is_some() {
                    end_elsewhere(job, db, &trial, &task)?;
                    add_row(db, &trial, task)?;
                } else {
                    add_facts(db, &trial, task)?;
                }
            }
            super::redact::again(db, id)?;
            changed.push(id);
        }
        Ok((changed, gained))
    }
}

/// This database did not see the trial end, so the row will stand for it as it is, with its tokens.
fn end_elsewhere(job: &TasksJob, db: &Connection, trial: &Trial, task: &Task) -> Result<()> {
    if let Some(span) = trial.span {
        span::close(
            db,
            span,
            &Context::default(),
            task.ended.unwrap_or_else(Timestamp::now),
        )?;
    }
    conditions::release(job, &trial.worktree, &trial.task);
    sql::clear(db, trial.id)
}

/// As an import does, so that corrections which were made here stay.
fn add_row(db: &Connection, trial: &Trial, mut task: Task) -> Result<()> {
    let (attempts, now) = (std::mem::take(&mut task.attempts), Timestamp::now());
    sql::append(db, trial.id, now, &Fact::Imported(Box::new(task)))?;
    attempts
        .into_iter()
        .try_for_each(|made| sql::append(db, trial.id, now, &fact_of(made)).map(drop))
}

/// Adds what happened since, so that an open trial can go on.
fn add_facts(db: &Connection, trial: &Trial, task: Task) -> Result<()> {
    let mut own = trial.facts.iter().filter_map(|entry| match &entry.fact {
        Fact::Attempt { attempt, .. } => Some((entry.id, attempt.ending)),
        _ => None,
    });
    let mut facts = Vec::new();
    for made in task.attempts {
        match own.next() {
            Some((id, Ending::Interrupted)) => sql::complete(db, id, &fact_of(made))?,
            Some(_) => {}
            None => facts.push((made.at.unwrap_or_else(Timestamp::now), fact_of(made))),
        }
    }
    let known = trial
        .facts
        .iter()
        .filter(|entry| matches!(entry.fact, Fact::Intervention(_)))
        .count();
    let later = task
        .interventions
        .into_iter()
        .filter(|made| made.number as usize > known);
    facts.extend(later.map(|made| (trial.time_at(made.minute), Fact::Intervention(made))));
    super::notes::take_in(db, trial.id, task.notes)?;
    for correction in task.corrections {
        let at = correction.at.unwrap_or_else(Timestamp::now);
        let is_known = trial
            .facts
            .iter()
            .any(|entry| entry.at == at && matches!(entry.fact, Fact::Amended { .. }));
        if let Some(change) = change_of(&correction).filter(|_| !is_known) {
            facts.push((
                at,
                Fact::Amended {
                    reason: correction.reason,
                    change,
                    before: correction.before,
                },
            ));
        }
    }
    facts.sort_by_key(|(at, _)| *at);
    facts
        .iter()
        .try_for_each(|(at, fact)| sql::append(db, trial.id, *at, fact).map(drop))
}

fn fact_of(mut made: Attempt) -> Fact {
    // The row does not say how these ended.
    if matches!(made.ending, Ending::Running | Ending::Withheld) {
        made.ending = Ending::Interrupted;
    }
    Fact::Attempt {
        attempt: Box::new(made),
        built: Built::default(),
    }
}

/// The change that a correction shows.
fn change_of(Correction { field, after, .. }: &Correction) -> Option<Change> {
    if let Some(number) = field.strip_prefix("intervencion-") {
        return Some(match number.strip_suffix(".tipo") {
            Some(number) => Change::Kind {
                number: number.parse().ok()?,
                kind: after.as_str()?.parse().ok()?,
            },
            None => Change::DropIntervention {
                number: number.parse().ok()?,
            },
        });
    }
    if let Some(what) = field.strip_suffix(".texto") {
        return Some(Change::Redacted { what: what.into() });
    }
    match field.split_once('.') {
        Some((attempt, "causas")) => Some(Change::Causes {
            attempt: attempt.into(),
            faults: serde_json::from_value(after.clone()).ok()?,
        }),
        Some((attempt, "estado")) => Some(Change::Expected {
            attempt: attempt.into(),
        }),
        Some(_) => None,
        None if field == summary::EXCUSED => Some(Change::Excused {
            tests: after.as_str()?.into(),
        }),
        None => amend::field_change(field, after).ok(),
    }
}
