//! `lab bench run`: the plan's unfinished trials, one after another, within the limits.

use std::collections::HashMap;

use lab_protocol::bench::{PlannedTrial, Run, RunBench};
use lab_protocol::{Error, Progress, Result};

use super::check;
use super::limits::{Allowance, interrupted};
use super::plan::{self, Setting};
use super::trial::TrialRun;
use crate::bench::BenchJob;
use crate::core::Request;
use crate::core::store::locked;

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
    let mut trials = plan::make(request, &setting, &call)?.runnable()?.trials;
    let mut allowance = Allowance::of(&call);

    // Every check is tried before any money is spent.
    let mut bases = HashMap::new();
    for (task, done) in setting.suite.tasks.iter().zip(0..) {
        if trials
            .iter()
            .any(|trial| trial.id == task.id && !trial.is_finished())
        {
            let total = setting.suite.tasks.len() as u64;
            request.progress(Progress::Step {
                label: format!("Trying the check of {}", task.id),
                done,
                total,
            });
            bases.insert(
                &task.id,
                (
                    task,
                    check::vetted_base(&job.tasks, request, &setting, task)?,
                ),
            );
        }
    }

    let (total, mut finished_now, mut stopped) = (trials.len() as u64, 0, None);
    for (place, done) in trials
        .iter_mut()
        .zip(0..)
        .filter(|(place, _)| !place.is_finished())
    {
        stopped = stopped
            .or(request.cancel.is_cancelled().then(interrupted))
            .or(allowance.exhausted());
        if stopped.is_some() {
            break;
        }
        let label = format!("[{}/{total}] {} {}", done + 1, place.id, place.condition);
        request.progress(Progress::Step {
            label: label.clone(),
            done,
            total,
        });
        let (task, base) = &bases[&place.id];
        let trial = TrialRun {
            bench: job,
            request,
            call: &call,
            setting: &setting,
            task,
            base,
            place,
            allowance: &allowance,
        };
        (*place, stopped) = trial
            .run()
            .unwrap_or_else(|error| (place.clone(), Some(error)));
        finished_now += u32::from(place.is_finished());
        if let Some(outcome) = place.outcome {
            request.progress(Progress::Output {
                text: format!("{label}: {outcome}\n"),
            });
        }
        stopped = stopped.or(allowance.spend(place).err());
    }
    let stopped = stopped.filter(|_| !trials.iter().all(PlannedTrial::is_finished));
    request.commit(|_| {
        Ok(Run {
            trials,
            finished_now,
            stopped,
        })
    })
}
