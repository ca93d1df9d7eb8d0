//! `lab informe`.

mod aggregate;
pub mod contest;
mod hypotheses;
mod statistics;

use jiff::Timestamp;
use lab_protocol::tasks::{Checkpoint, MakeReport, Report, Spent, Task, Timeline};
use lab_protocol::usage::SpanUsage;
use lab_protocol::{Error, Result};

use super::lifecycle::usage_of;
use super::trial::{Trial, rounded};
use super::{sql, summary, views};
use crate::core::Request;
use crate::core::store::Connection;
use crate::tasks::TasksJob;
use crate::tasks::folder::TaskFolder;
use crate::usage::span;

/// Visits the trials of every project, each with its project.
pub fn each_trial(
    request: &Request,
    mut visit: impl FnMut(&str, Task) -> Result<()>,
) -> Result<()> {
    request.core.store.read(|db| {
        for id in sql::all_ids(db)? {
            let trial = sql::get(db, id)?;
            visit(
                &trial.project,
                summary::shown(
                    &trial,
                    &usage_of(&request.core, db, &trial)?,
                    Timestamp::now(),
                ),
            )?;
        }
        Ok(())
    })
}

pub fn report(job: &TasksJob, request: &Request, call: MakeReport) -> Result<Report> {
    let project = TaskFolder::consulted(job, request, &call.project)?.project;
    span::catch_up(&job.usage, request)?;
    let time = crate::core::dates::bounds(
        call.since.as_deref(),
        call.until.as_deref(),
        &request.context.zone()?,
    )?;
    let is = |wanted: &Option<String>, own: Option<&String>| {
        wanted
            .as_ref()
            .is_none_or(|wanted| own.is_some_and(|own| own.to_lowercase() == wanted.to_lowercase()))
    };
    let wanted = |task: &Task| {
        task.started
            .map_or(call.since.is_none() && call.until.is_none(), |at| {
                time.contains(&at.as_millisecond())
            })
            && is(&call.task, Some(&task.id))
            && is(&call.suite, task.suite.as_ref())
            && call
                .condition
                .is_none_or(|condition| condition == task.condition)
            && is(&call.model, task.model.as_ref())
            && call.version.as_ref().is_none_or(|start| {
                task.version
                    .as_ref()
                    .is_some_and(|own| own.starts_with(start))
            })
    };
    request.core.store.read(|db| {
        let (mut tasks, mut timelines, now) = (Vec::new(), Vec::new(), Timestamp::now());
        for (id, ..) in sql::index(db, &project.key())? {
            if request.cancel.is_cancelled() {
                return Err(Error::refused("it was interrupted"));
            }
            let trial = sql::get(db, id)?;
            let usage = usage_of(&request.core, db, &trial)?;
            let mut task = summary::shown(&trial, &usage, now);
            super::texts::make_shareable(&mut task, &trial, &request.core);
            if wanted(&task) {
                if call.timelines && !task.imported {
                    timelines.push((
                        task.uid.clone(),
                        timeline(db, &trial, &usage, task.minutes.unwrap_or(0.0), now)?,
                    ));
                }
                tasks.push(task);
            }
        }
        let (timelines, unimported) = (
            timelines.into_iter().collect(),
            views::unimported(db, &project.key()),
        );
        let filter = [
            call.model
                .as_ref()
                .map(|model| format!("the model {model}")),
            call.condition
                .map(|condition| format!("the condition {condition}")),
            call.version
                .as_ref()
                .map(|hash| format!("the statement {hash}")),
            call.task.as_ref().map(|id| format!("the task {id}")),
            call.suite.as_ref().map(|name| format!("the suite {name}")),
            call.since
                .as_ref()
                .map(|when| format!("trials since {when}")),
            call.until
                .as_ref()
                .map(|when| format!("trials until {when}")),
        ];
        let mut images = std::collections::BTreeMap::new();
        for note in tasks
            .iter()
            .flat_map(|task| &task.notes)
            .filter(|_| call.timelines)
        {
            if let Some(name) = &note.image {
                images.extend(
                    super::notes::as_url(db, &project.key(), name)?.map(|url| (name.clone(), url)),
                );
            }
        }
        Ok(Report {
            images,
            filter: filter.into_iter().flatten().collect(),
            project: project.root.clone(),
            likely_match: sql::likely_match(db, &project.key())?,
            timelines,
            unimported,
            ..aggregate::report(tasks)
        })
    })
}

fn timeline(
    db: &Connection,
    trial: &Trial,
    usage: &SpanUsage,
    length: f64,
    now: Timestamp,
) -> Result<Timeline> {
    let started = trial.terms.started;
    let minute = |at: Timestamp| {
        rounded((at.duration_since(started).as_secs_f64() / 60.0).clamp(0.0, length))
    };
    let mut total = Spent::default();
    let spending = usage.timeline.iter().map(|moment| {
        total = Spent {
            minute: minute(moment.at),
            tokens: total.tokens + moment.totals.tokens(),
            usd: total.usd + moment.totals.priced_cost_usd,
        };
        total
    });
    // A benchmark's agent files its checkpoints under its workspace.
    let ledger = if trial.terms.bench.is_some() {
        trial.worktree.to_string_lossy()
    } else {
        trial.project.as_str().into()
    };
    let events = crate::ledger::between(db, &ledger, started, trial.time_at(trial.minutes(now)))?;
    let checkpoints = events.into_iter().map(|event| Checkpoint {
        minute: event.timestamp.parse().map_or(0.0, minute),
        id: event.id,
        kind: event.kind,
        summary: event.summary,
    });
    Ok(Timeline {
        spending: spending.collect(),
        checkpoints: checkpoints.collect(),
    })
}
