//! `lab corregir`: a correction is a new fact, with its reason and the value that it replaces.

use jiff::Timestamp;
use lab_protocol::tasks::*;
use lab_protocol::{Error, Result};
use lab_stacks::test_output::names;
use serde_json::{Value, json};

use super::lifecycle::{ensure_kind_fits, record, task_of};
use super::lookup::{checked_text, find};
use super::trial::{Change, Entry, Fact, Trial, TrialId};
use super::{import, sql, summary, verdict};
use crate::core::store::Connection;
use crate::core::{Core, Request};
use crate::tasks::TasksJob;
use crate::tasks::folder::TaskFolder;
use crate::usage::span;

/// The fields of a task that a person may correct.
pub const FIELDS: [&str; 20] = [
    "modelo",
    "esfuerzo",
    "tokens_entrada",
    "tokens_cache_escritura",
    "tokens_cache_lectura",
    "tokens_salida",
    "turnos_ia",
    "compilaciones",
    "compilaciones_fallidas",
    "compilaciones_externas",
    "ejecuciones",
    "ejecuciones_fallidas",
    "intervenciones_humanas",
    "consultas_referencia",
    "tiempo_reloj",
    "tiempo_activo",
    "resultado",
    "motivo",
    "causa_fallos",
    "contaminada",
];

pub fn amend(job: &TasksJob, request: &Request, call: Amend) -> Result<Task> {
    let (place, reason) = (
        TaskFolder::consulted(job, request, &call.project)?,
        checked_text(&call.reason, "the reason", request.redactor())?,
    );
    let mut changes = Vec::new();
    for (name, mut value) in call.fields {
        request.redactor().json(&mut value);
        changes.push(field_change(&name.trim().to_lowercase(), &value)?);
    }
    match (
        call.attempt.map(|name| name.to_lowercase()),
        call.expected,
        call.faults.is_empty(),
    ) {
        (None, false, true) => {}
        (None, false, false) => changes.push(Change::Field {
            name: "causa_fallos".into(),
            value: json!(call.faults),
        }),
        (Some(attempt), false, false) => changes.push(Change::Causes {
            attempt,
            faults: call.faults,
        }),
        (Some(attempt), true, true) => changes.push(Change::Expected { attempt }),
        _ => {
            return Err(
                Error::invalid("--intento goes with either --causa or --esperado")
                    .hint("for example: --intento run-12 --causa C5"),
            );
        }
    }
    changes.extend(
        call.drop_intervention
            .map(|number| Change::DropIntervention { number }),
    );
    for tests in &call.excused {
        let tests = checked_text(tests, "a test's name", request.redactor())?;
        changes.push(Change::Excused { tests });
    }
    if call.intervention.is_some() && call.kind.is_none() {
        return Err(Error::invalid("--intervencion goes with --tipo")
            .hint("for example: --intervencion 1 --tipo entorno"));
    }
    if changes.is_empty() && call.kind.is_none() {
        return Err(Error::invalid("nothing to correct").hint(
            "give FIELD=VALUE, --causa, --esperado, --excusar, --tipo or --quitar-intervencion",
        ));
    }
    record(job, request, |db| {
        let trial = find(db, &place.project, &call.id, call.trial)?;
        if let Some(kind) = call.kind {
            ensure_kind_fits(&trial, kind)?;
            let last = trial.interventions().last().map_or(1, |made| made.number);
            changes.push(Change::Kind {
                number: call.intervention.unwrap_or(last),
                kind,
            });
        }
        changes.extend(owed_to_expected(&trial, &changes));
        apply(&request.core, db, trial, changes, &reason)
    })
}

/// What failed only in a run that was meant to fail is no longer owed by later runs.
fn owed_to_expected(trial: &Trial, changes: &[Change]) -> Vec<Change> {
    let attempts = trial.attempts();
    let is_meant = |run: &&Attempt| {
        changes
            .iter()
            .any(|change| matches!(change, Change::Expected { attempt } if *attempt == run.name))
    };
    let (meant, others): (Vec<&Attempt>, Vec<&Attempt>) = attempts.iter().partition(is_meant);
    let tests = meant.into_iter().flat_map(failed_in).filter(|test| {
        others.iter().any(|run| run.owed.contains(test))
            && !others
                .iter()
                .any(|run| run.is_failure() && failed_in(run).any(|own| own == *test))
    });
    tests
        .map(|test| Change::Excused {
            tests: test.clone(),
        })
        .collect()
}

fn failed_in(run: &Attempt) -> impl Iterator<Item = &String> {
    run.tests
        .iter()
        .filter(|test| !test.ok)
        .map(|test| &test.id)
        .chain(&run.unloaded)
        .chain(&run.unfinished)
}

pub fn field_change(name: &str, value: &Value) -> Result<Change> {
    if ["dificultad", "dificultad_prevista", "condicion"].contains(&name) {
        return Err(Error::refused(format!(
            "`{name}` is fixed at the start, so that it cannot follow the result"
        ))
        .hint("start a new trial"));
    }
    if !FIELDS.contains(&name) {
        return Err(
            Error::invalid(format!("`{name}` is not a field that can be corrected"))
                .hint(format!("use one of {}", FIELDS.join(", "))),
        );
    }
    let (value, unread) = import::read_field(name, value);
    match unread.first() {
        Some(problem) => {
            Err(Error::invalid(format!("{name}: {problem}")).hint("nothing was corrected"))
        }
        None => Ok(Change::Field {
            name: name.to_owned(),
            value,
        }),
    }
}

/// Records the changes if the trial still makes sense after all of them.
pub fn apply(
    core: &Core,
    db: &Connection,
    mut trial: Trial,
    changes: Vec<Change>,
    reason: &str,
) -> Result<TrialId> {
    let now = Timestamp::now();
    for change in changes {
        let before = replaced(&trial, &task_of(core, db, &trial)?, &change)?;
        let fact = Fact::Amended {
            reason: reason.to_owned(),
            change,
            before,
        };
        trial.facts.push(Entry {
            id: 0,
            at: now,
            running: false,
            fact,
        });
    }
    let task = task_of(core, db, &trial)?;
    let is_more = |failed: Option<u64>, made: Option<u64>| made.is_some() && failed > made;
    if is_more(task.failed_builds, task.builds) || is_more(task.failed_runs, task.runs) {
        return Err(
            Error::refused("more attempts would have failed than were made")
                .hint("correct both counts at once"),
        );
    }
    for entry in trial.facts.iter().filter(|entry| entry.id == 0) {
        sql::append(db, trial.id, now, &entry.fact)?;
    }
    if can_reopen(db, &trial, &task)? {
        let before = json!(trial.closing().and_then(|closing| closing.reason.as_ref()));
        sql::reopen(db, trial.id)?;
        sql::append(
            db,
            trial.id,
            now,
            &Fact::Amended {
                reason: reason.to_owned(),
                change: Change::Reopened,
                before,
            },
        )?;
        trial.span.map_or(Ok(()), |span| span::reopen(db, span))?;
    }
    Ok(trial.id)
}

/// Whether the cutoff closed the trial at a limit that it no longer reaches, and nothing has come after. The brakes
/// of a condition and the workspace of a benchmark are gone by now.
fn can_reopen(db: &Connection, trial: &Trial, task: &Task) -> Result<bool> {
    let was_wrong = trial.closing().is_some_and(|closing| closing.cutoff)
        && task.outcome == Some(Outcome::Unsolved)
        && task.left.failures != Some(0)
        && task.left.interventions != Some(0);
    let is_plain = task.condition == Condition::C0 && trial.terms.bench.is_none() && !task.imported;
    Ok(was_wrong
        && is_plain
        && sql::of_task(db, &trial.project, &trial.task)?
            .iter()
            .all(|other| other.id <= trial.id))
}

/// What `change` would replace, if the record allows it.
fn replaced(trial: &Trial, task: &Task, change: &Change) -> Result<Value> {
    let look = format!("`lab show {}` lists them", task.id);
    if trial.open && (task.condition != Condition::C0 || trial.terms.bench.is_some()) {
        return Err(
            Error::refused(format!("{} is open under an experiment's terms", task.id))
                .hint("correct it once it is closed"),
        );
    }
    match change {
        Change::Field { name, value } => {
            let changed = summary::with_field(task, name, value.clone());
            let changed = changed
                .map_err(|error| Error::invalid(format!("{name} cannot be {value}: {error}")))?;
            if trial.open && ["resultado", "tiempo_reloj", "tiempo_activo"].contains(&name.as_str())
            {
                return Err(Error::refused(format!("{} is still open", task.id))
                    .hint(format!("close it with `lab fin {}`", task.id)));
            }
            if name == "resultado" && !task.imported {
                let derived = if task.green == Some(true) {
                    verdict::green_outcome(task)
                } else {
                    Outcome::Unsolved
                };
                let why_red = verdict::why_red(trial);
                verdict::check_claim(
                    changed.outcome.unwrap_or(Outcome::Unsolved),
                    derived,
                    why_red.as_deref(),
                )
                .map_err(|error| {
                    error.hint("correct the facts that the result rests on, or start a new trial")
                })?;
            }
            Ok(json!(task)[name].take())
        }
        Change::Causes { attempt: name, .. } | Change::Expected { attempt: name } => {
            let failed = task
                .attempts
                .iter()
                .find(|attempt| attempt.name == *name && attempt.ending.is_failure());
            let failed = failed.ok_or_else(|| {
                Error::refused(format!("{} has no failed attempt {name}", task.id)).hint(look)
            })?;
            match change {
                _ if task.imported => {
                    Err(Error::refused("an imported task is corrected as a whole")
                        .hint("leave --intento out"))
                }
                Change::Expected { .. } if failed.step == Step::Build => {
                    Err(Error::refused("only a run can be meant to fail").hint("name a run"))
                }
                Change::Expected { .. } => {
                    Ok(json!({"estado": failed.ending, "errores": failed.problems}))
                }
                _ => Ok(json!(
                    failed
                        .problems
                        .iter()
                        .map(|problem| problem.fault)
                        .collect::<Vec<_>>()
                )),
            }
        }
        Change::Redacted { .. } | Change::Reopened => Ok(Value::Null),
        Change::Excused { tests } => {
            let mut failed = task.attempts.iter().flat_map(failed_in);
            if !task.imported && failed.any(|test| test == tests || names(tests, test)) {
                return Ok(Value::Null);
            }
            Err(
                Error::refused(format!("no test named {tests} has failed in {}", task.id))
                    .hint(look),
            )
        }
        Change::DropIntervention { number } | Change::Kind { number, .. } => {
            let made = task
                .interventions
                .iter()
                .find(|made| made.number == *number);
            let before = |made: &Intervention| match change {
                Change::Kind { .. } => json!(made.kind),
                _ => json!(made),
            };
            made.map(before).ok_or_else(|| {
                Error::refused(format!("{} has no intervention {number}", task.id)).hint(look)
            })
        }
    }
}
