//! `lab build` and `lab run`: one attempt, from its first record to its last.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use lab_protocol::tasks::*;
use lab_protocol::{Error, Progress, Result};

use super::api::Api;
use super::commands::Commands;
use super::config::{Config, Place};
use super::lifecycle::{apply_cutoff, ensure_idle, ensure_open, find_open, task_of, touch};
use super::sources::Sources;
use super::trial::{Built, Fact, Trial, rounded};
use super::{causes, runner, sql, test_output, views};
use crate::ledger::secrets::redact;
use crate::process::{End, Program};
use crate::rpc::Request;
use crate::store::Connection;

const MAX_PROBLEMS: usize = 200;
const MAX_MESSAGE: usize = 500;

/// An attempt that is on record as interrupted, until [`Underway::end`] says otherwise.
struct Underway<'a> {
    request: &'a Request,
    trial: Trial,
    fact: i64,
    blank: Attempt,
    arrived: Timestamp,
    began: Instant,
    ended: bool,
}

impl<'a> Underway<'a> {
    /// `admit` sees the trial as it is at the moment of the write.
    fn begin(
        request: &'a Request,
        trial: &Trial,
        step: Step,
        watched: bool,
        admit: impl FnOnce(&Trial) -> Result<()>,
    ) -> Result<Self> {
        let (arrived, blank) = (Timestamp::now(), Attempt { step, watched, ..Attempt::default() });
        let fact = request.daemon.store.write(|db| {
            let current = sql::get(db, trial.id)?;
            ensure_open(&current)?;
            ensure_idle(&current)?;
            admit(&current)?;
            if current.commands() != trial.commands() {
                sql::append(db, trial.id, arrived, &Fact::Commands(trial.commands().clone()))?;
            }
            let fact = Fact::Attempt { attempt: Box::new(blank.clone()), built: Built::default() };
            let fact = sql::append(db, trial.id, arrived, &fact)?;
            sql::set_running(db, fact, true)?;
            Ok(fact)
        })?;
        Ok(Self { request, trial: trial.clone(), fact, blank, arrived, began: Instant::now(), ended: false })
    }

    /// Runs a program and passes its output on. If it cannot start, there was no attempt.
    fn execute(&self, program: &Program, quiet: bool) -> Result<(Attempt, String)> {
        let finished = program.stream(&self.request.cancel, |_, text| {
            if !quiet {
                self.request.progress(Progress::Output { text: text.to_owned() });
            }
        });
        let finished = finished.inspect_err(|_| self.withdraw())?;
        let (ending, exit_code) = match finished.end {
            End::Exited(0) => (Ending::Passed, Some(0)),
            End::Exited(code) => (Ending::Failed, Some(code)),
            End::TimedOut => (Ending::TimedOut, None),
            End::Cancelled => (Ending::Interrupted, None),
        };
        let output = causes::without_colours(&format!("{}\n{}", finished.stdout, finished.stderr));
        Ok((Attempt { ending, exit_code, ..Attempt::default() }, output))
    }

    fn withdraw(&self) {
        let _ = self.request.daemon.store.write(|db| sql::withdraw(db, self.fact));
    }

    fn end(
        mut self,
        made: Attempt,
        built: Built,
        also: impl FnOnce(&Connection) -> Result<()>,
    ) -> Result<Attempted> {
        let (request, Attempt { step, watched, .. }) = (self.request, self.blank.clone());
        let seconds = rounded(self.began.elapsed().as_secs_f64());
        let attempt = Box::new(storable(Attempt { step, watched, seconds, ..made }));
        let reply = request.commit(|db| {
            sql::complete(db, self.fact, &Fact::Attempt { attempt, built })?;
            also(db)?;
            touch(request, db, &self.trial, self.arrived)?;
            apply_cutoff(request, db, self.trial.id, self.arrived)?;
            let Task { mut attempts, left, green, outcome, .. } =
                task_of(&request.daemon, db, &sql::get(db, self.trial.id)?)?;
            Ok(Attempted { attempt: attempts.pop().unwrap_or_default(), left, green, outcome })
        })?;
        self.ended = true;
        views::follow(request, &[self.trial.id]);
        Ok(reply)
    }
}

impl Drop for Underway<'_> {
    fn drop(&mut self) {
        if !self.ended {
            let _ = self.request.daemon.store.write(|db| sql::set_running(db, self.fact, false));
        }
    }
}

/// Bounds and redacts the text that came from a program.
fn storable(mut attempt: Attempt) -> Attempt {
    let clean = |text: &mut String| *text = redact(text).chars().take(MAX_MESSAGE).collect();
    if attempt.problems.len() > MAX_PROBLEMS {
        attempt.detail =
            Some(format!("the first {MAX_PROBLEMS} of {} errors are recorded", attempt.problems.len()));
        attempt.problems.truncate(MAX_PROBLEMS);
    }
    for problem in &mut attempt.problems {
        problem.origin = problem.fault.map(|_| Origin::Automatic);
        let optional = [
            &mut problem.symbol,
            &mut problem.note,
            &mut problem.exception,
            &mut problem.replacement,
            &mut problem.file,
        ];
        optional.into_iter().flatten().chain([&mut problem.message, &mut problem.code]).for_each(clean);
    }
    let tests = attempt.tests.iter_mut().map(|test| &mut test.id);
    tests.chain(&mut attempt.journal).chain(&mut attempt.detail).for_each(clean);
    attempt
}

/// The open trial, and its `lab.toml` as it is now. Commands that the trial lacks are taken from there.
fn prepare(request: &Request, project: &std::path::Path, id: &str) -> Result<(Trial, Config)> {
    let place = Place::of(request, project)?;
    let mut trial = request.daemon.store.read(|db| find_open(db, &place.project, id))?;
    let config = Config::read(&trial.terms.folder)?;
    let commands = trial.commands().completed_by(Commands::fix(&config, &trial.terms.folder));
    trial.facts.retain(|entry| !matches!(entry.fact, Fact::Commands(_)));
    trial.terms.commands = commands;
    Ok((trial, config))
}

fn time_limit(seconds: Option<f64>, usual: f64) -> Result<Duration> {
    let seconds = seconds.unwrap_or(usual);
    match seconds > 0.0 && seconds <= 604_800.0 {
        true => Ok(Duration::from_secs_f64(seconds)),
        false => Err(Error::invalid(format!("a timeout of {seconds} seconds is out of range"))
            .hint("give more than 0 seconds, and at most a week")),
    }
}

fn no_command(table: &str, trial: &Trial) -> Error {
    Error::failed(format!(
        "nothing to {table} in {}: no lab.toml names a command, and no .NET, Cargo or npm project has one",
        trial.terms.folder.display()
    ))
    .hint(format!("write lab.toml there, with [{table}] and command = [\"program\", \"argument\"]"))
}

pub fn build(request: &Request, call: BuildTask) -> Result<Attempted> {
    let (trial, config) = prepare(request, &call.project, &call.id)?;
    let folder = &trial.terms.folder;
    let command = trial.commands().build.as_ref().ok_or_else(|| no_command("build", &trial))?;
    let mut program = command.program(config.build.command.as_ref(), folder, request.env())?;
    program.timeout = time_limit(call.timeout, 1800.0)?;
    let api = Api::of_trial(&trial)?;
    let sources = Sources::read(folder, &["cs"]);

    let underway = Underway::begin(request, &trial, Step::Build, call.watched, |_| Ok(()))?;
    let (mut attempt, output) = underway.execute(&program, false)?;
    if attempt.ending == Ending::Failed {
        attempt.problems = causes::of_build(&output, &sources, &api);
    }
    let mut seen = request.daemon.store.read(|db| sql::lines(db, trial.id))?;
    if attempt.ending != Ending::Interrupted {
        let new_lines: Vec<&str> =
            sources.lines().filter(|line| seen.insert(line.hash)).map(|line| line.text).collect();
        attempt.api_calls = api.current.as_ref().filter(|_| !sources.files.is_empty()).map(|inventory| {
            causes::api_calls(&new_lines, inventory) + causes::newly_invented(&attempt, &trial.attempts())
        });
    }
    let built = Built { assemblies: runner::assemblies_in(&output), sources: sources.digest() };
    underway.end(attempt, built, |db| sql::set_lines(db, trial.id, &seen))
}

pub fn run(request: &Request, call: RunTask) -> Result<Attempted> {
    let (trial, config) = prepare(request, &call.project, &call.id)?;
    let timeout = time_limit(call.timeout, 600.0)?;
    let quiet = trial.terms.condition.hides_runs();
    ensure_idle(&trial)?;
    ensure_built(&trial)?;
    if trial.last_build().is_none() && request.daemon.store.read(|db| sql::folder_is_broken(db, &trial))? {
        return Err(Error::refused(
            "the last build in this folder did not pass, so a run would measure an old binary",
        )
        .hint(format!("make `lab build {}` pass first", trial.task)));
    }
    if trial.commands().runner.is_some() {
        let job = runner::Job::prepare(request, &trial, &call, timeout)?;
        let underway = Underway::begin(request, &trial, Step::Run, call.watched, ensure_built)?;
        let attempt = job.run(request, &config.causes, quiet).inspect_err(|_| underway.withdraw())?;
        return underway.end(attempt, Built::default(), |_| Ok(()));
    }
    let command = trial.commands().run.as_ref().ok_or_else(|| no_command("run", &trial))?;
    if !call.tests.is_empty() || call.instance.is_some() {
        return Err(Error::refused(format!("{} runs `{}`, which is fixed", trial.task, command.shown))
            .hint("--pruebas and --instancia are for a runner inside a host"));
    }
    let mut program = command.program(config.run.command.as_ref(), &trial.terms.folder, request.env())?;
    program.timeout = timeout;

    let underway = Underway::begin(request, &trial, Step::Run, call.watched, ensure_built)?;
    let (mut attempt, output) = underway.execute(&program, quiet)?;
    test_output::judge(&mut attempt, &output, &command.shown, &trial.tests(), &config.causes);
    // `cargo test` and `dotnet test` compile first.
    if attempt.ending == Ending::Failed && attempt.tests.is_empty() {
        let api = Api::of_trial(&trial).unwrap_or_default();
        let mut errors = causes::of_build(&output, &Sources::read(&trial.terms.folder, &["cs"]), &api);
        errors.retain(|error| !error.code.is_empty());
        if !errors.is_empty() {
            attempt.problems = errors;
        }
    }
    underway.end(attempt, Built::default(), |_| Ok(()))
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
