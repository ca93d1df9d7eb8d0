//! `lab build` and `lab run`.

use std::time::Duration;

use lab_protocol::tasks::*;
use lab_protocol::{Error, Result};
use lab_stacks::{compilers, dotnet, test_output};

use super::commands::Commands;
use super::lookup::{ensure_idle, find_open};
use super::trial::{Built, Fact, Trial};
use super::underway::Underway;
use super::{runner, sql};
use crate::core::Request;
use crate::core::config::Config;
use crate::core::store::locked;
use crate::tasks::TasksJob;
use crate::tasks::folder::TaskFolder;

/// The open trial, and its `lab.toml` as it is now. Commands that the trial lacks are taken from there.
fn prepare(
    job: &TasksJob,
    request: &Request,
    project: &std::path::Path,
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

fn time_limit(seconds: Option<f64>, usual: f64) -> Result<Duration> {
    let seconds = seconds.unwrap_or(usual);
    match seconds > 0.0 && seconds <= 604_800.0 {
        true => Ok(Duration::from_secs_f64(seconds)),
        false => Err(
            Error::invalid(format!("a timeout of {seconds} seconds is out of range"))
                .hint("give more than 0 seconds, and at most a week"),
        ),
    }
}

fn no_command(table: &str, trial: &Trial) -> Error {
    Error::failed(format!(
        "nothing to {table} in {}: no lab.toml names a command, and no project of a stack that Lab knows has one",
        trial.terms.folder.display()
    ))
    .hint(format!("write lab.toml there, with [{table}] and command = [\"program\", \"argument\"]"))
}

pub fn build(job: &TasksJob, request: &Request, call: BuildTask) -> Result<Attempted> {
    let (trial, config) = prepare(job, request, &call.project, &call.id)?;
    let folder = &trial.terms.folder;
    let command = trial
        .commands()
        .build
        .as_ref()
        .ok_or_else(|| no_command("build", &trial))?;
    let mut program = command.program(config.build.command.as_ref(), folder, request.env())?;
    program.timeout = time_limit(call.timeout, 1800.0)?;
    let api = super::api::of_trial(&trial)?;
    let sources = dotnet::sources(folder);

    let underway = Underway::begin(job, request, &trial, Step::Build, call.watched, |_| Ok(()))?;
    let (mut attempt, output) = underway.execute(&program, false)?;
    if attempt.ending == Ending::Passed && compilers::says_that_it_failed(&output) {
        attempt.ending = Ending::Failed;
        attempt.detail =
            Some("the command exited with 0, but the compiler says that it failed".into());
    }
    if attempt.ending == Ending::Failed {
        attempt.problems = compilers::of_build(&output, &sources, &api);
    }
    let mut seen = request.core.store.read(|db| sql::lines(db, trial.id))?;
    if attempt.ending != Ending::Interrupted {
        let new_lines: Vec<&str> = sources
            .lines()
            .filter(|line| seen.insert(line.hash))
            .map(|line| line.text)
            .collect();
        attempt.api_calls = api
            .current
            .as_ref()
            .filter(|_| !sources.files.is_empty())
            .map(|inventory| {
                dotnet::api_calls(&new_lines, inventory)
                    + compilers::newly_invented(&attempt, &trial.attempts())
            });
    }
    let built = Built {
        assemblies: dotnet::assemblies_in(&output),
        sources: sources.digest(),
    };
    underway.end(attempt, built, |db| sql::set_lines(db, trial.id, &seen))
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
    if trial.commands().runner.is_some() {
        let host = runner::HostRun::prepare(request, &trial, &call, timeout)?;
        let underway =
            Underway::begin(job, request, &trial, Step::Run, call.watched, ensure_built)?;
        let attempt = host
            .run(request, &config.causes, quiet)
            .inspect_err(|_| underway.withdraw())?;
        return underway.end(
            Attempt {
                selected: call.tests,
                ..attempt
            },
            Built::default(),
            |_| Ok(()),
        );
    }
    let command = trial
        .commands()
        .run
        .as_ref()
        .ok_or_else(|| no_command("run", &trial))?;
    if !call.tests.is_empty() || call.instance.is_some() {
        return Err(Error::refused(format!(
            "{} runs `{}`, which is fixed",
            trial.task, command.shown
        ))
        .hint("--pruebas and --instancia are for a runner inside a host"));
    }
    let mut program = command.program(
        config.run.command.as_ref(),
        &trial.terms.folder,
        request.env(),
    )?;
    program.timeout = timeout;

    let underway = Underway::begin(job, request, &trial, Step::Run, call.watched, ensure_built)?;
    let (mut attempt, output) = underway.execute(&program, quiet)?;
    test_output::judge(
        &mut attempt,
        &output,
        &command.shown,
        &trial.tests(),
        &config.causes,
    );
    // Some test commands compile first.
    if attempt.ending == Ending::Failed && attempt.tests.is_empty() {
        let api = super::api::of_trial(&trial).unwrap_or_default();
        let mut errors = compilers::of_build(&output, &dotnet::sources(&trial.terms.folder), &api);
        errors.retain(|error| !error.code.is_empty());
        if !errors.is_empty() {
            attempt.problems = errors;
        }
    }
    underway.end(attempt, Built::default(), |_| Ok(()))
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
