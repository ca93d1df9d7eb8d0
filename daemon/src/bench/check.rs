//! The hidden check, which runs on a copy of the work once the agent has gone.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use lab_protocol::bench::{CheckSuite, CheckedTask};
use lab_protocol::tasks::{BuildTask, RunTask, StartTask};
use lab_protocol::{Cause, Context, Error, Progress, Result};
use lab_stacks::test_output::TestRun;

use super::dependencies::Dependencies;
use super::limits::interrupted;
use super::plan::Setting;
use super::programs;
use super::suite::Task;
use super::workspace::{self, Base};
use crate::core::Request;
use crate::core::config::{CommandLine, Config};
use crate::core::process::End;
use crate::tasks::folder::TaskFolder;
use crate::tasks::trial::BenchTerms;
use crate::tasks::{TasksJob, attempt, build, commands, lifecycle};

pub struct Verdict {
    pub passed: bool,
    /// The end of the check's output, for the suite's author. Never stored.
    pub said: String,
    /// The tests that passed, where the check goes by them and the framework names them.
    pub passes: Option<BTreeSet<String>>,
}

/// An error means that the check could not be run, which says nothing about the work.
pub fn judge(
    job: &TasksJob,
    request: &Request,
    setting: &Setting,
    task: &Task,
    base: &Base,
    work: &Path,
) -> Result<Verdict> {
    let folder = workspace::for_check(request, setting, task, base, work)?;
    let seconds = task.check.timeout.unwrap_or(600);
    let verdict = match &task.check.command {
        None => by_tests(job, request, task, folder.path(), seconds)?,
        Some(command) if !task.check.passes.is_empty() => {
            let verdict = by_results(request, command, folder.path(), seconds)?;
            let all_pass = verdict
                .passes
                .as_ref()
                .is_some_and(|passes| task.check.passes.iter().all(|test| passes.contains(test)));
            Verdict {
                passed: all_pass,
                ..verdict
            }
        }
        Some(command) => {
            let mut program =
                programs::of_suite(request, command, setting, &task.id, folder.path())?;
            program.timeout = Duration::from_secs(seconds.into());
            let done = program.run(&request.cancel)?;
            let said = programs::last_lines(&done);
            if matches!(done.end, End::Exited(126 | 127)) && !base.vetted {
                return Err(Error::failed(format!(
                    "the check of {} cannot run: {said}",
                    task.id
                )));
            }
            let printed = task
                .check
                .prints
                .as_ref()
                .is_none_or(|text| done.stdout.contains(text));
            Verdict {
                passed: done.succeeded() && printed,
                passes: None,
                said,
            }
        }
    };
    if request.cancel.is_cancelled() {
        Err(interrupted())
    } else {
        Ok(verdict)
    }
}

/// Runs a test command, and reads its framework's results. It has `passed` if it exits 0.
pub fn by_results(
    request: &Request,
    command: &CommandLine,
    folder: &Path,
    seconds: u32,
) -> Result<Verdict> {
    let (mut launch, scratch) = (
        commands::launch(command, programs::env(request)?),
        request.core.scratch.folder()?,
    );
    let results = Config::read(folder)?.run.results;
    let run = TestRun::prepare(
        &mut launch,
        folder,
        scratch.path(),
        results.as_deref(),
        true,
    )
    .at("write in", scratch.path())?;
    let done = commands::program(launch, folder, Duration::from_secs(seconds.into()))
        .run(&request.cancel)?;
    let report = run.read(
        &format!("{}\n{}", done.stdout, done.stderr),
        !done.truncated,
    );
    let passes = report.names_all_passes().then(|| report.lasting_passes());
    Ok(Verdict {
        passed: done.succeeded(),
        said: programs::last_lines(&done),
        passes,
    })
}

/// Builds and runs as `lab build` and `lab run` do, which is the way into a host such as Revit.
fn by_tests(
    job: &TasksJob,
    request: &Request,
    task: &Task,
    folder: &Path,
    seconds: u32,
) -> Result<Verdict> {
    let mut own = Request::internal(
        &request.core,
        Context {
            session: None,
            ..request.context.clone()
        },
    );
    own.cancel = request.cancel.clone();
    let (project, id) = (folder.to_owned(), task.id.clone());
    let call = StartTask {
        id: id.clone(),
        tests: task.check.tests.clone(),
        ..StartTask::default()
    };
    let terms = Some(BenchTerms::default());
    let (trial, started) = lifecycle::open(
        job,
        &own,
        &TaskFolder::of(&own, folder)?,
        &Config::read(folder)?,
        call,
        terms,
        &[],
    )?;
    let attempts = || {
        if started.build_command.is_some() {
            let built = build::build(
                job,
                &own,
                BuildTask {
                    project: project.clone(),
                    id: id.clone(),
                    ..BuildTask::default()
                },
            )?;
            if built.attempt.ok != Some(true) {
                return Ok(built);
            }
        }
        attempt::run(
            job,
            &own,
            RunTask {
                project,
                id,
                timeout: Some(seconds.into()),
                ..RunTask::default()
            },
        )
    };
    let last = attempts();
    lifecycle::void(job, &own, trial, "it was the hidden check of a benchmark")?;
    let last = last?;
    let said = last
        .attempt
        .problems
        .iter()
        .take(8)
        .map(|problem| &*problem.message)
        .collect::<Vec<_>>();
    Ok(Verdict {
        passed: last.green == Some(true),
        passes: None,
        said: said.join("\n"),
    })
}

/// A task's base, once its check has been seen to fail on it and to pass on the solution, if there is one.
pub fn vetted_base(
    job: &TasksJob,
    request: &Request,
    setting: &Setting,
    task: &Task,
    shared: &Arc<Dependencies>,
) -> Result<Base> {
    let mut base = Base::make(request, setting, task, shared)?;
    let untrusted = |problem: String| {
        Error::failed(format!("the check of {} {problem}", task.id))
            .hint("mend the suite; `lab bench check` tries it again")
    };
    if judge(job, request, setting, task, &base, base.path())?.passed {
        return Err(untrusted("passes with no work done".into()));
    }
    if task.folder.join("solution").is_dir() {
        let solved = base.solved(request, task)?;
        let verdict = judge(job, request, setting, task, &base, solved.path())?;
        if !verdict.passed {
            return Err(untrusted(format!(
                "fails on the task's own solution:\n{}",
                verdict.said
            )));
        }
    }
    base.vetted = true;
    Ok(base)
}

pub fn suite(job: &TasksJob, request: &Request, call: CheckSuite) -> Result<Vec<CheckedTask>> {
    let setting = Setting::read(request, &call.suite, &call.project, &call.tasks)?;
    let total = setting.suite.tasks.len() as u64;
    let shared = Arc::new(Dependencies::of_suite(request, &setting)?);
    let check = |(task, done): (&Task, u64)| {
        request.progress(Progress::Step {
            label: format!("Checking {}", task.id),
            done,
            total,
        });
        let problem = vetted_base(job, request, &setting, task, &shared)
            .err()
            .map(|error| error.message);
        CheckedTask {
            id: task.id.clone(),
            has_solution: task.folder.join("solution").is_dir(),
            problem,
        }
    };
    Ok(setting.suite.tasks.iter().zip(0..).map(check).collect())
}
