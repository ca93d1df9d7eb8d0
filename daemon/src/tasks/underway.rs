//! One attempt, from its first record to its last.

use std::time::Instant;

use jiff::Timestamp;
use lab_base::redact::Redactor;
use lab_protocol::tasks::*;
use lab_protocol::{Progress, Result};
use lab_stacks::compilers;

use super::lifecycle::{apply_cutoff, task_of, touch};
use super::lookup::{ensure_idle, ensure_open};
use super::trial::{Built, Fact, Trial, rounded};
use super::{sql, texts, views};
use crate::core::Request;
use crate::core::process::{End, Pipe, Program};
use crate::core::store::{Connection, locked};
use crate::tasks::TasksJob;
use crate::usage::span;

const MAX_PROBLEMS: usize = 500;
const MAX_MESSAGE: usize = 500;
const ENV_DEPTH: usize = 4;

/// A program that has ended. `attempt` tells only how it exited.
pub struct Executed {
    pub attempt: Attempt,
    pub output: String,
    /// Nothing was dropped from the output's middle.
    pub is_whole: bool,
}

/// An attempt that is on record as interrupted, until [`Underway::end`] says otherwise.
pub struct Underway<'a> {
    job: &'a TasksJob,
    request: &'a Request,
    trial: Trial,
    fact: i64,
    blank: Attempt,
    arrived: Timestamp,
    began: Instant,
    ended: bool,
}

impl<'a> Underway<'a> {
    /// `blank` is what is known before it runs. `admit` sees the trial as it is at the moment of the write.
    pub fn begin(
        job: &'a TasksJob,
        request: &'a Request,
        trial: &Trial,
        blank: Attempt,
        admit: impl FnOnce(&Trial) -> Result<()>,
    ) -> Result<Self> {
        let arrived = Timestamp::now();
        let fact = request.core.store.write(|db| {
            let current = sql::get(db, trial.id)?;
            ensure_open(&current)?;
            ensure_idle(&current)?;
            admit(&current)?;
            if current.commands() != trial.commands() {
                sql::append(
                    db,
                    trial.id,
                    arrived,
                    &Fact::Commands(trial.commands().clone()),
                )?;
            }
            let fact = Fact::Attempt {
                attempt: Box::new(blank.clone()),
                built: Built::default(),
            };
            let fact = sql::append(db, trial.id, arrived, &fact)?;
            sql::set_running(db, fact, true)?;
            locked(&job.underway).insert(fact, request.cancel.clone());
            Ok(fact)
        })?;
        Ok(Self {
            job,
            request,
            trial: trial.clone(),
            fact,
            blank,
            arrived,
            began: Instant::now(),
            ended: false,
        })
    }

    /// Runs a program and passes its output on. If it cannot start, there was no attempt.
    pub fn execute(
        &self,
        program: &Program,
        mut shown: impl FnMut(Pipe, &str) -> String,
    ) -> Result<Executed> {
        let finished = program.stream(&self.request.cancel, |pipe, piece| {
            let text = shown(pipe, piece);
            if !text.is_empty() {
                self.request.progress(Progress::Output { text });
            }
        });
        let finished = finished.inspect_err(|_| self.withdraw())?;
        let (ending, exit_code) = match finished.end {
            End::Exited(0) => (Ending::Passed, Some(0)),
            End::Exited(code) => (Ending::Failed, Some(code)),
            End::TimedOut => (Ending::TimedOut, None),
            End::Cancelled => (Ending::Interrupted, None),
        };
        let output =
            compilers::without_colours(&format!("{}\n{}", finished.stdout, finished.stderr));
        Ok(Executed {
            attempt: Attempt {
                ending,
                exit_code,
                ..Attempt::default()
            },
            output,
            is_whole: !finished.truncated,
        })
    }

    pub fn withdraw(&self) {
        let _ = self
            .request
            .core
            .store
            .write(|db| sql::withdraw(db, self.fact));
    }

    pub fn end(
        mut self,
        made: Attempt,
        built: Built,
        also: impl FnOnce(&Connection) -> Result<()>,
    ) -> Result<Attempted> {
        let (
            job,
            request,
            Attempt {
                step,
                watched,
                other,
                ..
            },
        ) = (self.job, self.request, self.blank.clone());
        let seconds = rounded(self.began.elapsed().as_secs_f64());
        let mut attempt = Box::new(Attempt {
            step,
            watched,
            other,
            seconds,
            ..made
        });
        let mut redactor = request.redactor().clone();
        // A failing test may be of a package below, with settings of its own.
        if !attempt.problems.is_empty() {
            redactor.learn_env_files(
                &self.trial.terms.folder,
                ENV_DEPTH,
                lab_stacks::is_generated,
            );
        }
        clean(&mut attempt, &redactor);
        let (all_tests, unlisted) = (attempt.tests.clone(), attempt.unlisted);
        let wanted = [self.trial.tests(), attempt.named.clone()].concat();
        texts::leave_out_passing(&mut attempt, &wanted);
        // The cutoff counts the agent's own failures too.
        if let Some(span) = self.trial.span.filter(|_| attempt.is_failure()) {
            let _ = span::refresh(&job.usage, request, span);
        }
        let reply = request.commit(|db| {
            sql::complete(db, self.fact, &Fact::Attempt { attempt, built })?;
            also(db)?;
            touch(request, db, &self.trial, self.arrived)?;
            apply_cutoff(job, request, db, self.trial.id, self.arrived)?;
            let Task {
                mut attempts,
                left,
                green,
                outcome,
                ..
            } = task_of(&request.core, db, &sql::get(db, self.trial.id)?)?;
            let mut attempt = attempts.pop().unwrap_or_default();
            if attempt.unlisted > 0 {
                (attempt.tests, attempt.unlisted) = (all_tests, unlisted);
            }
            Ok(Attempted {
                attempt,
                left,
                green,
                outcome,
            })
        })?;
        self.ended = true;
        views::follow(job, request, &self.trial.project, &[self.trial.id]);
        Ok(reply)
    }
}

impl Drop for Underway<'_> {
    fn drop(&mut self) {
        locked(&self.job.underway).remove(&self.fact);
        if !self.ended {
            let _ = self
                .request
                .core
                .store
                .write(|db| sql::set_running(db, self.fact, false));
        }
    }
}

/// A program's text as the record may hold it.
pub fn stored(text: &str, redactor: &Redactor) -> String {
    redactor.text(text).chars().take(MAX_MESSAGE).collect()
}

/// Bounds and redacts the text that came from a program.
fn clean(attempt: &mut Attempt, redactor: &Redactor) {
    let mut clean = |text: &mut String| *text = stored(text, redactor);
    if attempt.problems.len() > MAX_PROBLEMS {
        attempt.detail = Some(format!(
            "the first {MAX_PROBLEMS} of {} errors are recorded",
            attempt.problems.len()
        ));
        attempt.problems.truncate(MAX_PROBLEMS);
    }
    for problem in &mut attempt.problems {
        problem.origin = problem.fault.map(|_| Origin::Automatic);
        problem
            .exception
            .iter_mut()
            .chain([&mut problem.code])
            .for_each(clean);
    }
    attempt
        .tests
        .iter_mut()
        .map(|test| &mut test.id)
        .for_each(clean);
    texts::of_attempt(attempt, &mut clean);
}
