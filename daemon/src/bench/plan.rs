//! Tasks × conditions × models × repeats, less what has finished.

use std::path::Path;
use std::time::Duration;

use lab_protocol::bench::{Plan, PlanBench, PlannedTask, PlannedTrial, RunBench};
use lab_protocol::tasks::Condition;
use lab_protocol::{Error, Project, Result, sha256};

use super::agent;
use super::sql::{self, Series};
use super::suite::{Suite, Task};
use crate::core::Request;
use crate::core::git::Git;
use crate::tasks::folder::TaskFolder;
use crate::tasks::trial::TrialId;
use crate::tasks::{self, lifecycle};

const MAX_TRIALS: usize = 10_000;
const MAX_AMOUNT: f64 = 1e6;

/// A suite, and the project that it is run in.
pub struct Setting {
    pub suite: Suite,
    pub project: Project,
}

impl Setting {
    pub fn read(request: &Request, suite: &Path, project: &Path, tasks: &[String]) -> Result<Self> {
        let folder = request.context.folder(suite)?;
        // A raw caller may have no folder of its own.
        let nowhere = project == Path::new("") && request.context.cwd.is_none();
        let project = TaskFolder::of(request, if nowhere { &folder } else { project })?.project;
        Ok(Self {
            suite: Suite::read(&folder, tasks)?,
            project,
        })
    }

    pub fn series(&self, call: &RunBench) -> Series {
        let agent = call.agent.as_ref().map(sha256).unwrap_or_default();
        Series {
            project: self.project.key(),
            suite: self.suite.name.clone(),
            agent,
        }
    }

    fn planned(&self, request: &Request, task: &Task) -> PlannedTask {
        let commit = task
            .base
            .as_ref()
            .map(|base| Git::new(request, &self.project.worktree).commit(base));
        PlannedTask {
            id: task.id.clone(),
            difficulty: task.difficulty,
            version: task.version.clone(),
            base: task.base.clone(),
            problem: commit.and_then(Result::err).map(|_| {
                format!(
                    "its base is no commit of a git repository at {}",
                    self.project.worktree.display()
                )
            }),
        }
    }
}

pub fn show(request: &Request, PlanBench(call): PlanBench) -> Result<Plan> {
    make(
        request,
        &Setting::read(request, &call.suite, &call.project, &call.tasks)?,
        &call,
    )
}

pub fn make(request: &Request, setting: &Setting, call: &RunBench) -> Result<Plan> {
    let amounts = [
        ("timeout", call.timeout),
        ("max-cost", call.max_cost),
        ("max-minutes", call.max_minutes),
    ];
    let repeats = call.repeats.unwrap_or(1);
    for (name, amount) in amounts
        .into_iter()
        .chain([("repeats", Some(repeats.into()))])
    {
        if let Some(amount) = amount.filter(|amount| !(*amount > 0.0 && *amount <= MAX_AMOUNT)) {
            return Err(Error::invalid(format!("--{name} cannot be {amount}"))
                .hint("give more than 0, and at most a million"));
        }
    }
    if call
        .agent
        .iter()
        .chain(&call.models)
        .any(|text| text.trim().is_empty())
    {
        return Err(
            Error::invalid("--agent or --model is empty").hint("leave it out to take the default")
        );
    }
    let conditions = distinct(call.conditions.iter().copied(), Condition::C0);
    let models = distinct(
        call.models
            .iter()
            .map(|model| Some(model.trim().to_owned())),
        None,
    );
    let tasks = &setting.suite.tasks;
    let count = tasks.len() * conditions.len() * models.len() * repeats as usize;
    if count > MAX_TRIALS {
        return Err(
            Error::invalid(format!("{count} trials are past the limit of {MAX_TRIALS}"))
                .hint("ask for fewer"),
        );
    }
    // A task's conditions and models run side by side, so that a run cut short still leaves pairs.
    let (series, mut trials) = (setting.series(call), Vec::new());
    for (repeat, task) in
        (1..=repeats).flat_map(|repeat| tasks.iter().map(move |task| (repeat, task)))
    {
        for (model, condition) in models
            .iter()
            .flat_map(|model| conditions.iter().map(move |each| (model, *each)))
        {
            let (id, version) = (task.id.clone(), task.version.clone());
            let place = PlannedTrial {
                id,
                version,
                condition,
                model: model.clone(),
                repeat,
                ..PlannedTrial::default()
            };
            let earlier = request
                .core
                .store
                .read(|db| sql::latest(db, &series, &place))?;
            let earlier = earlier
                .map(|trial| with_result(request, &place, trial))
                .transpose()?;
            trials.push(earlier.filter(PlannedTrial::is_finished).unwrap_or(place));
        }
    }
    Ok(Plan {
        suite: setting.suite.name.clone(),
        needs: setting.suite.needs.clone(),
        project: setting.project.root.clone(),
        allowed: if call.agent.is_none() {
            agent::allowed(call)
        } else {
            Vec::new()
        },
        timeout: turn_limit(call).as_secs_f64(),
        tasks: tasks
            .iter()
            .map(|task| setting.planned(request, task))
            .collect(),
        trials,
    })
}

pub fn turn_limit(call: &RunBench) -> Duration {
    Duration::from_secs_f64(call.timeout.unwrap_or(1800.0))
}

fn distinct<T: PartialEq>(given: impl Iterator<Item = T>, usual: T) -> Vec<T> {
    let mut values = Vec::new();
    for value in given {
        if !values.contains(&value) {
            values.push(value);
        }
    }
    if values.is_empty() {
        vec![usual]
    } else {
        values
    }
}

/// A place in the plan, with what the trial that was run for it has recorded.
pub fn with_result(
    request: &Request,
    place: &PlannedTrial,
    trial: TrialId,
) -> Result<PlannedTrial> {
    request.core.store.read(|db| {
        let trial = tasks::trial(db, trial)?;
        let task = lifecycle::task_of(&request.core, db, &trial)?;
        Ok(PlannedTrial {
            model: task.model,
            number: Some(task.trial),
            outcome: task.outcome,
            reason: task.reason,
            contaminated: task.contaminated,
            denied: lifecycle::usage_of(&request.core, db, &trial)?
                .reached
                .denied,
            tokens: task.tokens,
            cost_usd: task.cost_usd,
            ..place.clone()
        })
    })
}
