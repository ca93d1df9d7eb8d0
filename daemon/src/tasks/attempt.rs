//! `lab run`, and what it shares with `lab build`.

use std::path::Path;
use std::time::Duration;

use lab_protocol::tasks::*;
use lab_protocol::{Cause, Error, Result};
use lab_stacks::test_output::{self, TestRun};

use super::batch::Batch;
use super::commands::{self, Commands};
use super::lifecycle::sources_of;
use super::lookup::{ensure_idle, find_open};
use super::trial::{Built, Fact, Trial};
use super::underway::{self, Executed, Underway};
use super::{owed, runner, sql};
use crate::core::Request;
use crate::core::config::Config;
use crate::core::process::Pipe;
use crate::core::store::locked;
use crate::tasks::TasksJob;
use crate::tasks::folder::TaskFolder;

/// The open trial, and its `lab.toml` as it is now. Commands that the trial lacks are taken from there.
pub(super) fn prepare(
    job: &TasksJob,
    request: &Request,
    project: &Path,
    id: &str,
) -> Result<(Trial, Config)> {
    let place = TaskFolder::consulted(job, request, project)?;
    let mut trial = request
        .core
        .store
        .read(|db| find_open(db, &place.project, id))?;
    let config = Config::read(&trial.terms.folder)?;
    let commands = trial.commands().completed_by(Commands::fix(
        &config,
        &trial.terms.folder,
        request.redactor(),
    ));
    trial
        .facts
        .retain(|entry| !matches!(entry.fact, Fact::Commands(_)));
    trial.terms.commands = commands;
    Ok((trial, config))
}

pub(super) fn time_limit(seconds: Option<f64>, usual: f64) -> Result<Duration> {
    let seconds = seconds.unwrap_or(usual);
    match seconds > 0.0 && seconds <= 604_800.0 {
        true => Ok(Duration::from_secs_f64(seconds)),
        false => Err(
            Error::invalid(format!("a timeout of {seconds} seconds is out of range"))
                .hint("give more than 0 seconds, and at most a week"),
        ),
    }
}

pub(super) fn no_command(table: &str, folder: &Path) -> Error {
    Error::failed(format!(
        "nothing to {table} in {}: no lab.toml names a command, and no project of a stack that Lab knows has one",
        folder.display()
    ))
    .hint(format!("write lab.toml there, with [{table}] and command = [\"program\", \"argument\"]"))
}

pub fn run(job: &TasksJob, request: &Request, call: RunTask) -> Result<Attempted> {
    let (trial, config) = prepare(job, request, &call.project, &call.id)?;
    let timeout = time_limit(call.timeout, 600.0)?;
    let quiet = trial.terms.condition.hides_runs();
    ensure_idle(&trial)?;
    ensure_built(&trial)?;
    if trial.commands().build.is_some()
        && request
            .core
            .store
            .read(|db| sql::folder_is_broken(db, &trial))?
    {
        return Err(Error::refused(
            "the last build in this folder did not pass, so a run would measure an old binary",
        )
        .hint(format!("make `lab build {}` pass first", trial.task)));
    }
    let mut files = sources_of(request, &trial)?;
    let batch = Batch::of(&trial, &call, request.redactor())?;
    let blank = Attempt {
        step: Step::Run,
        watched: call.watched,
        ..Attempt::default()
    };
    let begin = || Underway::begin(job, request, &trial, blank, ensure_built);
    let (underway, mut attempt) = if trial.commands().runner.is_some() {
        let host = runner::HostRun::prepare(request, &trial, &config, call.instance)?;
        let underway = begin()?;
        let mut attempt = host
            .run(&batch, timeout, quiet)
            .inspect_err(|_| underway.withdraw())?;
        if attempt.ending == Ending::Passed && call.diagnostics.is_empty() {
            attempt.owed = owed::after(&trial, &attempt.tests, &batch.part);
        }
        (underway, attempt)
    } else {
        by_command(request, &trial, &config, &batch.wanted, timeout, begin)?
    };
    batch.mark(&mut attempt);
    let has_run = |made: &Attempt| {
        made.step == Step::Run
            && !made.uncounted
            && !matches!(made.ending, Ending::Interrupted | Ending::Unknown)
    };
    attempt.baseline =
        attempt.is_failure() && files.is_unedited() && !trial.attempts().iter().any(has_run);
    // One that was cut off, or that counts for nothing, leaves the run before it standing.
    if attempt.ending == Ending::Interrupted || attempt.uncounted {
        files.after_build();
    } else {
        files.after_run();
    }
    let built = Built {
        edits: Some(files.edits()),
        ..Built::default()
    };
    underway.end(attempt, built, |db| sql::set_sources(db, trial.id, &files))
}

fn by_command<'a>(
    request: &Request,
    trial: &Trial,
    config: &Config,
    wanted: &[String],
    timeout: Duration,
    begin: impl FnOnce() -> Result<Underway<'a>>,
) -> Result<(Underway<'a>, Attempt)> {
    let command = trial
        .commands()
        .run
        .as_ref()
        .ok_or_else(|| no_command("run", &trial.terms.folder))?;
    let (folder, scratch) = (&trial.terms.folder, request.core.scratch.folder()?);
    let mut launch = command.launch(config.run.command.as_ref(), folder, request.env())?;
    let results = trial.commands().results.as_deref();
    let mut run = TestRun::prepare(
        &mut launch,
        folder,
        scratch.path(),
        results,
        !wanted.is_empty(),
    )
    .at("write in", scratch.path())?;

    let underway = begin()?;
    let shown = |pipe, text: &str| match pipe {
        _ if trial.terms.condition.hides_runs() => String::new(),
        Pipe::Stdout => run.shown(text),
        Pipe::Stderr => text.into(),
    };
    let Executed {
        mut attempt,
        output,
        is_whole,
    } = underway.execute(&commands::program(launch, folder, timeout), shown)?;
    let mut report = run.read(&output, is_whole);
    let api = || super::api::of_trial(trial).unwrap_or_default();
    let terms = test_output::Terms {
        folder,
        wanted,
        rules: &config.causes,
        api: &api,
    };
    test_output::judge(&mut attempt, &mut report, &output, &terms);
    if attempt.ending == Ending::Passed && report.names_all_passes() {
        // The record has the earlier names as they were redacted.
        let mut passes = report.passes();
        if trial.attempts().iter().any(|made| made.ending.is_failure()) {
            passes
                .iter_mut()
                .for_each(|test| test.id = underway::stored(&test.id, request.redactor()));
        }
        attempt.owed = owed::after(trial, &passes, &[]);
    } else if attempt.ending == Ending::Passed {
        attempt.owed = owed::by_count(trial, &attempt);
    }
    Ok((underway, attempt))
}

pub fn cancel(job: &TasksJob, request: &Request, call: CancelAttempt) -> Result<bool> {
    let place = TaskFolder::of(request, &call.project)?;
    let trial = request
        .core
        .store
        .read(|db| find_open(db, &place.project, &call.id))?;
    let underway = locked(&job.underway);
    let going = trial.facts.iter().find_map(|entry| underway.get(&entry.id));
    Ok(going.map(|attempt| attempt.cancel()).is_some())
}

fn ensure_built(trial: &Trial) -> Result<()> {
    match trial.last_build() {
        Some((build, _)) if build.ending != Ending::Passed => Err(Error::refused(format!(
            "the last build of {} did not pass ({}), so a run would measure an old binary",
            trial.task,
            build.ending.meaning()
        ))
        .hint(format!("make `lab build {}` pass first", trial.task))),
        _ => Ok(()),
    }
}
