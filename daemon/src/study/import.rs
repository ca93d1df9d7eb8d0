//! Freezing a workspace, and importing a finished run.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::Duration;

use lab_protocol::ledger::ReviewFile;
use lab_protocol::study::{Freeze, Frozen, ImportRun, RunRecord, TestOutcome, TrialStatus};
use lab_protocol::{Cause, Error, Project, Result};

use super::json;
use super::run::{self, REPOSITORY, Run};
use super::task::Task;
use crate::core::Request;
use crate::core::git::{self, Change, Git, sources};
use crate::core::process::{End, Program};
use crate::ledger::{self, jsonl};

/// Freezes `dir` into a scratch folder, since the output may be asked for inside `dir` itself.
fn frozen(
    request: &Request,
    dir: &Path,
    base: Option<&str>,
) -> Result<(tempfile::TempDir, Frozen, Vec<ReviewFile>)> {
    let git = Git::new(request, dir);
    let roots = || {
        git.line(&["rev-list", "--max-parents=0", "HEAD"])
            .ok()?
            .lines()
            .last()
            .map(String::from)
    };
    let baseline_revision = base
        .map(|name| git.commit(name))
        .transpose()?
        .or_else(roots);
    let change = Change::since(request, dir, baseline_revision.as_deref())?;
    let (scratch, changes) = (request.core.scratch.folder()?, change.sources()?);
    change.freeze(scratch.path())?;
    let repository = scratch.path().join(REPOSITORY);
    let frozen = Frozen {
        baseline_revision,
        fingerprint: run::fingerprint(&repository)?,
        files: sources::all(&repository)?.len(),
        changed: changes.iter().map(|file| file.path.clone()).collect(),
    };
    Ok((scratch, frozen, changes))
}

fn copy_frozen(scratch: &Path, into: &Path) -> Result<()> {
    git::copy_all(scratch, into)?;
    fs::create_dir_all(into.join(REPOSITORY)).at("write in", into)
}

pub fn freeze(request: &Request, call: Freeze) -> Result<Frozen> {
    let (scratch, frozen, _) = frozen(
        request,
        &request.context.folder(call.dir)?,
        call.base.as_deref(),
    )?;
    git::create(&request.context.path(call.out)?, |staged| {
        copy_frozen(scratch.path(), staged)?;
        json::write(&staged.join("freeze.json"), &frozen)
    })?;
    request.commit(|_| Ok(frozen))
}

pub fn import_run(request: &Request, call: ImportRun) -> Result<RunRecord> {
    let task = Task::load(request, &call.task)?;
    let dir = request.context.folder(call.dir)?;
    let (events, skipped_ledger_lines) = events(request, &dir, &call.ledger)?;
    let (scratch, frozen, changes) = frozen(request, &dir, None)?;
    let at_baseline = format!(
        "{}:TASK.md",
        frozen.baseline_revision.as_deref().unwrap_or("HEAD")
    );
    if Git::new(request, &dir)
        .run(&["cat-file", "blob", &at_baseline])
        .ok()
        != Some(task.statement())
    {
        return Err(Error::refused(format!(
            "{} was not prepared for the task {}",
            dir.display(),
            task.id
        ))
        .hint("name the task that `lab study prepare` was given, with the same title and prompt"));
    }
    let record = git::create(&request.context.path(call.run)?, |staged| {
        let repository = scratch.path().join(REPOSITORY);
        let (visible_tests, visible) = test(request, &task, &repository, None, &task.test)?;
        let (hidden_tests, hidden) = match (&task.hidden, &task.hidden_test) {
            (None, None) => (TestOutcome::NotRun, String::new()),
            (files, command) => test(
                request,
                &task,
                &repository,
                files.as_deref(),
                command.as_ref().unwrap_or(&task.test),
            )?,
        };
        let trial_status = match visible_tests {
            TestOutcome::Passed if events.iter().any(|event| event["family"] == "semantic") => {
                TrialStatus::AwaitingGuides
            }
            TestOutcome::Passed => TrialStatus::CaptureMissing,
            _ => TrialStatus::VisibleTestsFailed,
        };
        let record = RunRecord {
            schema_version: 1,
            task_id: task.id.clone(),
            level: task.level,
            title: task.title.clone(),
            frozen,
            visible_tests,
            hidden_tests,
            trial_status,
            skipped_ledger_lines,
            guide_word_counts: Default::default(),
            gates: Default::default(),
        };
        copy_frozen(scratch.path(), staged)?;
        let mut run = Run::new(staged, record);
        run.add(
            "diff.patch",
            fs::read(staged.join("diff.patch")).at("read the diff in", staged)?,
        )?;
        run.add("TASK.md", task.statement())?;
        run.add("visible-tests.txt", visible)?;
        run.add("hidden-tests.txt", hidden)?;
        run.add(
            run::LEDGER,
            events
                .iter()
                .map(|event| format!("{event}\n"))
                .collect::<String>(),
        )?;
        run.add(run::CHANGES, json::text(&changes)?)?;
        run.add(run::RUBRIC, json::text(&task.rubric)?)?;
        run.save().map(|()| run.record)
    })?;
    request.commit(|_| Ok(record))
}

/// The run's events, and the numbers of the lines that held none.
fn events(
    request: &Request,
    dir: &Path,
    given: &Path,
) -> Result<(Vec<serde_json::Value>, Vec<usize>)> {
    if given == Path::new("-") {
        return Ok(Default::default());
    } else if given == Path::new("lab") {
        let lines = request
            .core
            .store
            .read(|db| ledger::all_lines(db, &Project::of(dir).key()))?;
        return Ok((
            lines
                .iter()
                .map(|line| serde_json::from_str(line))
                .collect::<Result<_, _>>()?,
            Vec::new(),
        ));
    }
    let file = request.context.path(given)?;
    let read = jsonl::read(&file, request.redactor())?;
    let mut ids = HashSet::new();
    if let Some((line, event)) = read
        .events
        .iter()
        .find(|(_, event)| !ids.insert(event["id"].as_str()))
    {
        return Err(json::malformed(
            &file,
            format_args!("line {line} repeats the id {}", event["id"]),
        ));
    }
    Ok((
        read.events.into_iter().map(|(_, event)| event).collect(),
        read.skipped.iter().map(|skipped| skipped.line).collect(),
    ))
}

/// Runs a test command on a copy of its own, so that nothing it writes becomes evidence.
fn test(
    request: &Request,
    task: &Task,
    repository: &Path,
    overlay: Option<&Path>,
    command: &[String],
) -> Result<(TestOutcome, String)> {
    let copy = request.core.scratch.folder()?;
    [repository]
        .into_iter()
        .chain(overlay)
        .try_for_each(|from| git::copy_all(from, copy.path()))?;
    let timeout = Duration::from_secs(task.timeout.into());
    let finished = Program {
        timeout,
        ..Program::new(command, copy.path(), request.env())
    }
    .run(&request.cancel)?;
    let (outcome, ending) = match finished.end {
        End::Exited(0) => (TestOutcome::Passed, "exit 0".into()),
        End::Exited(code) => (TestOutcome::Failed, format!("exit {code}")),
        End::TimedOut => (
            TestOutcome::TimedOut,
            format!("timed out after {} s", task.timeout),
        ),
        End::Cancelled => {
            return Err(Error::failed("the import was interrupted").hint("run it again"));
        }
    };
    let output = format!(
        "$ {}\n{}{}[{ending}]\n",
        command.join(" "),
        finished.stdout,
        finished.stderr
    );
    Ok((
        outcome,
        request
            .redactor()
            .text(&output.replace(&*copy.path().to_string_lossy(), ".")),
    ))
}
