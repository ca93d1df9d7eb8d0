//! `lab bench run`: the plan's unfinished trials, some at a time, within the limits.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use lab_protocol::bench::{PlannedTrial, Run, RunBench};
use lab_protocol::tasks::Contest;
use lab_protocol::{Error, Progress, Result};

use super::dependencies::Dependencies;
use super::limits::{Allowance, interrupted};
use super::plan::{self, Entrant, Setting};
use super::trial::TrialRun;
use super::{check, sql};
use crate::bench::BenchJob;
use crate::core::Request;
use crate::core::config::Config;
use crate::core::store::{Connection, locked};
use crate::tasks::trial::TrialId;
use crate::tasks::{self, lifecycle};

/// Two runs in one project would each take the other's trials for unfinished.
struct Running<'a> {
    job: &'a BenchJob,
    project: String,
    observer: Option<&'a String>,
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        let state = self.job;
        locked(&state.running).remove(&self.project);
        self.observer
            .into_iter()
            .for_each(|observer| drop(locked(&state.observations).remove(observer)));
    }
}

pub fn run(job: &BenchJob, request: &Request, call: RunBench) -> Result<Run> {
    let setting = Setting::read(request, &call.suite, &call.project, &call.tasks)?;
    let project = setting.project.key();
    if !locked(&job.running).insert(project.clone()) {
        return Err(
            Error::refused(format!("a benchmark is already running in {project}"))
                .hint("wait for it, or interrupt it"),
        );
    }
    let _running = Running {
        job,
        project,
        observer: call.observer.as_ref(),
    };
    let entrants = setting.entrants(request, &call)?;
    let planned = plan::make(request, &setting, &entrants, &call)?
        .runnable()?
        .trials;
    let (allowance, jobs) = (Allowance::of(&call), call.jobs.unwrap_or(1));
    let due: Vec<usize> = (0..planned.len())
        .filter(|at| !planned[*at].is_finished())
        .collect();

    // Every check is tried before any money is spent.
    let shared = Arc::new(if due.is_empty() {
        Dependencies::default()
    } else {
        Dependencies::of_suite(request, &setting)?
    });
    let mut bases = HashMap::new();
    for (task, done) in setting.suite.tasks.iter().zip(0..) {
        if due.iter().any(|at| planned[*at].id == task.id) {
            let total = setting.suite.tasks.len() as u64;
            request.progress(Progress::Step {
                label: format!("Trying the check of {}", task.id),
                done,
                total,
            });
            let base = check::vetted_base(&job.tasks, request, &setting, task, &shared)?;
            for variant in entrants
                .iter()
                .filter_map(|entrant| entrant.files.as_deref())
            {
                super::workspace::ensure_same_case(variant, base.path())?;
            }
            bases.insert(&task.id, (task, base));
        }
    }

    let reused = request.core.store.read(|db| {
        if !sql::has_other_setups(db, &entrants[0].series, &planned)? {
            return Ok(Vec::new());
        }
        finished(db, &entrants, &planned)
    })?;
    lifecycle::reuse(&job.tasks, &setting.project.key(), &reused)?;
    let (queue, trials, stopped) = (
        Mutex::new(due.iter().copied()),
        Mutex::new(planned.clone()),
        Mutex::new(None),
    );
    let stop = |why: Option<Error>| {
        let mut stopped = locked(&stopped);
        *stopped = stopped.take().or(why);
        stopped.is_some()
    };
    let host = Mutex::new(());
    let run_one = |at: usize| {
        let (place, entrant) = (&planned[at], &entrants[at % entrants.len()]);
        let (task, base) = &bases[&place.id];
        // A host runs one thing at a time, and keeps state from one to the next.
        let needs_host = Config::read(base.path()).is_ok_and(|config| config.run.runner.is_some());
        let _alone = needs_host.then(|| locked(&host));
        if stop(
            request
                .cancel
                .is_cancelled()
                .then(interrupted)
                .or(allowance.exhausted()),
        ) {
            return;
        }
        let agent = Some(place.agent.as_str()).filter(|_| {
            entrants
                .iter()
                .any(|other| other.series.agent != entrant.series.agent)
        });
        let telling: String = [agent, place.variant.as_deref()]
            .into_iter()
            .flatten()
            .map(|word| format!(" {word}"))
            .collect();
        let label = format!(
            "[{}/{}] {} {}{telling}",
            at + 1,
            planned.len(),
            place.id,
            place.condition
        );
        request.progress(Progress::Step {
            label: label.clone(),
            done: at as u64,
            total: planned.len() as u64,
        });
        let trial = TrialRun {
            bench: job,
            request,
            call: &call,
            setting: &setting,
            task,
            base,
            entrant,
            place,
            number: at,
            allowance: &allowance,
        };
        let (ended, why) = trial
            .run()
            .unwrap_or_else(|error| (place.clone(), Some(error)));
        ended.outcome.iter().for_each(|outcome| {
            request.progress(Progress::Output {
                text: format!("{label}: {outcome}\n"),
            })
        });
        stop(why.or(allowance.spend(at, ended.cost_usd).err()));
        locked(&trials)[at] = ended;
    };
    std::thread::scope(|scope| {
        for _ in 0..jobs {
            scope.spawn(|| std::iter::from_fn(|| locked(&queue).next()).for_each(run_one));
        }
    });

    let trials = std::mem::take(&mut *locked(&trials));
    let finished_now = due.iter().filter(|at| trials[**at].is_finished()).count() as u32;
    let stopped = locked(&stopped)
        .take()
        .filter(|_| !trials.iter().all(PlannedTrial::is_finished));
    let comparisons = comparisons(request, &entrants, &trials)?;
    request.commit(|_| {
        Ok(Run {
            trials,
            comparisons,
            finished_now,
            stopped,
        })
    })
}

/// The trials that stand for the plan's finished places.
fn finished(db: &Connection, entrants: &[Entrant], plan: &[PlannedTrial]) -> Result<Vec<TrialId>> {
    let mut trials = Vec::new();
    for (place, entrant) in plan.iter().zip(entrants.iter().cycle()) {
        if place.is_finished() && place.contaminated.is_none() {
            let asked = PlannedTrial {
                model: entrant.model.clone(),
                ..place.clone()
            };
            trials.extend(sql::latest(db, &entrant.series, &asked)?);
        }
    }
    Ok(trials)
}

fn comparisons(
    request: &Request,
    entrants: &[Entrant],
    trials: &[PlannedTrial],
) -> Result<Vec<Contest>> {
    request.core.store.read(|db| {
        let task = |trial| lifecycle::task_of(&request.core, db, &tasks::trial(db, trial)?);
        let counted: Vec<_> = finished(db, entrants, trials)?
            .into_iter()
            .map(task)
            .collect::<Result<_>>()?;
        Ok(tasks::contests(&counted.iter().collect::<Vec<_>>()))
    })
}
