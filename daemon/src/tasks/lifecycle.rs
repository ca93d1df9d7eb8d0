//! Starting, showing and ending a trial.

use std::path::Path;

use jiff::Timestamp;
use lab_agents::activity::Marker;
use lab_agents::model::Client;
use lab_protocol::tasks::*;
use lab_protocol::usage::SpanUsage;
use lab_protocol::{Error, Result};
use lab_stacks::dotnet;

use super::commands::Commands;
use super::lookup::{checked_id, checked_text, ensure_idle, find, find_open};
use super::sources::Sources;
use super::trial::{BenchTerms, Change, Closing, Entry, Fact, Terms, Trial, TrialId};
use super::{conditions, sql, summary, verdict, views};
use crate::core::config::Config;
use crate::core::store::Connection;
use crate::core::{Core, Request};
use crate::tasks::TasksJob;
use crate::tasks::folder::TaskFolder;
use crate::usage::span;

pub fn usage_of(core: &Core, db: &Connection, trial: &Trial) -> Result<SpanUsage> {
    Ok(trial
        .span
        .map(|span| span::read(core, db, span))
        .transpose()?
        .unwrap_or_default())
}

pub fn task_of(core: &Core, db: &Connection, trial: &Trial) -> Result<Task> {
    Ok(summary::shown(
        trial,
        &usage_of(core, db, trial)?,
        Timestamp::now(),
    ))
}

/// Changes a trial, brings the JSONL files into line, and replies with the task.
pub fn record(
    job: &TasksJob,
    request: &Request,
    change: impl FnOnce(&Connection) -> Result<TrialId>,
) -> Result<Task> {
    let (mut id, mut project) = (0, String::new());
    let task = request.commit(|db| {
        let trial = sql::get(db, change(db)?)?;
        (id, project) = (trial.id, trial.project.clone());
        task_of(&request.core, db, &trial)
    })?;
    views::follow(job, request, &project, &[id]);
    Ok(task)
}

/// Makes the set-up of these trials the one that reports count.
pub fn reuse(job: &TasksJob, project: &str, trials: &[TrialId]) -> Result<()> {
    job.core.store.write(|db| {
        let mark =
            |trial: &TrialId| sql::append(db, *trial, Timestamp::now(), &Fact::Reused).map(drop);
        trials.iter().try_for_each(mark)
    })?;
    job.update_views(project, trials);
    Ok(())
}

pub fn start(job: &TasksJob, request: &Request, call: StartTask) -> Result<Task> {
    let place = TaskFolder::consulted(job, request, &call.project)?;
    let (id, config) = (checked_id(&call.id)?, Config::read(&place.folder)?);
    // A task that is open already is refused, and must keep the brakes that it has.
    if call.condition == Condition::C0 || request.core.store.read(|db| is_open(db, &place, &id))? {
        let markers =
            conditions::markers(&place.folder, &place.folder, &config, request.redactor());
        return Ok(open(job, request, &place, &config, call, None, &markers)?.1);
    }
    let terms = conditions::Terms {
        client: Client::usual(),
        task: &id,
        condition: call.condition,
        api_folder: &place.folder,
        hidden: Vec::new(),
    };
    let brakes = conditions::engage(job, request, &place, &config, terms)?;
    let (_, task) = open(job, request, &place, &config, call, None, brakes.markers())?;
    brakes.keep(&request.context);
    Ok(task)
}

fn is_open(db: &Connection, place: &TaskFolder, id: &str) -> Result<bool> {
    Ok(sql::open_in(db, &place.project.worktree)?
        .iter()
        .any(|open| open.task.eq_ignore_ascii_case(id)))
}

/// Starts a trial that runs in `place.folder` and is filed under `place.project.root`.
pub fn open(
    job: &TasksJob,
    request: &Request,
    place: &TaskFolder,
    config: &Config,
    call: StartTask,
    bench: Option<BenchTerms>,
    markers: &[Marker],
) -> Result<(TrialId, Task)> {
    let (id, started) = (
        checked_id(&call.id)?,
        Timestamp::from_millisecond(Timestamp::now().as_millisecond())?,
    );
    if request.redactor().finds(&id) {
        return Err(
            Error::invalid("the task's id holds the value of a secret variable")
                .hint("choose another id"),
        );
    }
    if let Some(difficulty) = call.difficulty.filter(|level| !(1..=5).contains(level)) {
        return Err(
            Error::invalid(format!("the difficulty is 1 to 5, not {difficulty}"))
                .hint("give -dificultad 1 to 5"),
        );
    }
    let limit = |asked: Option<u32>, configured, usual| {
        Some(asked.or(configured).unwrap_or(usual)).filter(|n| *n > 0)
    };
    let label = |text: Option<&str>, what| {
        text.map(|text| checked_text(text, what, request.redactor()))
            .transpose()
    };
    let terms = Terms {
        started,
        folder: place.folder.clone(),
        difficulty: call.difficulty,
        condition: call.condition,
        tests: call
            .tests
            .iter()
            .map(|test| checked_text(test, "a test's name", request.redactor()))
            .collect::<Result<_>>()?,
        limits: Limits {
            failures: limit(call.max_failures, config.limits.failures, 10),
            interventions: limit(call.max_interventions, config.limits.interventions, 3),
        },
        commands: Commands::fix(config, &place.folder, request.redactor()),
        model: label(call.model.as_deref(), "the model")?,
        effort: label(
            call.effort
                .as_deref()
                .or(request.context.var(Client::usual().files.effort_var)),
            "the effort",
        )?,
        bench,
        counts_outside: true,
    };
    let sources = Sources::look(&place.project.worktree, &place.folder, None);
    let lines = dotnet::sources(&place.folder)
        .lines()
        .map(|line| line.hash)
        .collect();
    let mut trial_id = 0;
    let task = record(job, request, |db| {
        if is_open(db, place, &id)? {
            return Err(Error::refused(format!(
                "{id} is already open, and its difficulty and commands are fixed"
            ))
            .hint(format!(
                "go on with `lab build {id}`, or close it with `lab fin {id}` and start again"
            )));
        }
        let span = span::open(db, &id, &place.project, &request.context, started)?;
        span::watch_for(db, span, markers)?;
        let trial = Trial {
            uid: uuid::Uuid::new_v4().to_string(),
            project: place.project.key(),
            worktree: place.project.worktree.clone(),
            span: Some(span),
            task: id,
            open: true,
            terms,
            ..Trial::default()
        };
        trial_id = sql::insert(db, &trial)?;
        sql::set_lines(db, trial_id, &lines)?;
        sql::set_sources(db, trial_id, &sources)?;
        Ok(trial_id)
    })?;
    Ok((trial_id, task))
}

pub fn intervene(job: &TasksJob, request: &Request, call: Intervene) -> Result<Task> {
    let (place, now) = (
        TaskFolder::consulted(job, request, &call.project)?,
        Timestamp::now(),
    );
    let (reason, waited) = (
        checked_text(&call.reason, "the reason", request.redactor())?,
        call.waited.unwrap_or(0.0),
    );
    if !(0.0..1e6).contains(&waited) {
        return Err(Error::invalid(format!("cannot wait {waited} minutes"))
            .hint("give --espera in minutes, 0 or more"));
    }
    record(job, request, |db| {
        let trial = find_open(db, &place.project, &call.id)?;
        ensure_kind_fits(&trial, call.kind)?;
        let made = Intervention {
            kind: call.kind,
            reason,
            waited,
            ..Intervention::default()
        };
        sql::append(db, trial.id, now, &Fact::Intervention(made))?;
        touch(request, db, &trial, now)?;
        apply_cutoff(job, request, db, trial.id, now)?;
        Ok(trial.id)
    })
}

pub fn ensure_kind_fits(trial: &Trial, kind: Help) -> Result<()> {
    if kind == Help::Observation && !trial.terms.condition.hides_runs() {
        return Err(Error::refused(
            "an observation stands in for run results, which only C2 and C3 withhold",
        )
        .hint("record it as `--tipo pista` or `--tipo entorno`"));
    }
    Ok(())
}

pub fn touch(request: &Request, db: &Connection, trial: &Trial, arrived: Timestamp) -> Result<()> {
    trial.span.map_or(Ok(()), |span| {
        span::touch(db, span, &request.context, arrived)
    })
}

/// Closes a trial that has reached a limit. While an attempt runs, that attempt's end decides.
pub fn apply_cutoff(
    job: &TasksJob,
    request: &Request,
    db: &Connection,
    trial: TrialId,
    arrived: Timestamp,
) -> Result<()> {
    let trial = sql::get(db, trial)?;
    if !trial.open || trial.is_busy() || verdict::why_red(&trial).is_none() {
        return Ok(());
    }
    let task = summary::whole(&trial, &usage_of(&request.core, db, &trial)?, arrived);
    verdict::cutoff(&trial, &task).map_or(Ok(()), |closing| {
        close(job, request, db, &trial, closing, arrived)
    })
}

/// A trial's source files as they are now.
pub fn sources_of(request: &Request, trial: &Trial) -> Result<Sources> {
    let stored = request.core.store.read(|db| sql::sources(db, trial.id))?;
    Ok(Sources::look(&trial.worktree, &trial.terms.folder, stored))
}

/// The same if the trial is open and its folder is still there.
fn open_sources(request: &Request, trial: &Trial) -> Result<Option<Sources>> {
    (trial.open && trial.terms.folder.is_dir())
        .then(|| sources_of(request, trial))
        .transpose()
}

/// The file that keeps a green run from speaking for the code. Under C2 and C3 any run will do, or a refusal
/// would tell its result.
fn stale_file(trial: &Trial, sources: &Sources) -> Option<String> {
    let is_run = |entry: &Entry| matches!(&entry.fact, Fact::Attempt { attempt, .. } if attempt.step == Step::Run);
    let rests_on_a_run = match trial.terms.condition.hides_runs() {
        true => trial.facts.iter().any(is_run),
        false => verdict::why_red(trial).is_none(),
    };
    rests_on_a_run.then(|| sources.stale())?
}

fn close(
    job: &TasksJob,
    request: &Request,
    db: &Connection,
    trial: &Trial,
    closing: Closing,
    arrived: Timestamp,
) -> Result<()> {
    sql::append(db, trial.id, Timestamp::now(), &Fact::Closed(closing))?;
    conditions::release(job, &trial.worktree, &trial.task);
    trial.span.map_or(Ok(()), |span| {
        span::close(db, span, &request.context, arrived)
    })
}

pub fn finish(job: &TasksJob, request: &Request, call: FinishTask) -> Result<Task> {
    let (place, arrived) = (
        TaskFolder::consulted(job, request, &call.project)?,
        Timestamp::now(),
    );
    let reason = call
        .reason
        .as_deref()
        .map(|text| checked_text(text, "the reason", request.redactor()))
        .transpose()?;
    let seen = call
        .seen
        .as_deref()
        .map(|text| checked_text(text, "what was seen", request.redactor()))
        .transpose()?;
    if seen.is_some() && call.claim.is_some_and(|claim| !claim.is_green()) {
        return Err(Error::invalid("--visto says that a person saw it work")
            .hint("give what went wrong as --motivo"));
    }
    let declared = call
        .claim
        .filter(|claim| matches!(claim, Outcome::Impossible | Outcome::Stopped));
    if let (Some(claim), None) = (declared, &reason) {
        return Err(Error::refused(format!("{claim} needs a reason")).hint("add --motivo \"why\""));
    }
    let found = refreshed(job, request, &place, &call.id, None)?;
    // The cutoff got there first, with the same result.
    let cut_off = found.closing().is_some_and(|closing| closing.cutoff);
    if cut_off
        && seen.is_none()
        && call.faults.is_empty()
        && call.claim.is_none_or(|claim| claim == Outcome::Unsolved)
    {
        return record(job, request, |_| Ok(found.id));
    }
    let sources = open_sources(request, &found)?;
    record(job, request, |db| {
        let mut trial = find_open(db, &place.project, &call.id)?;
        ensure_idle(&trial)?;
        if trial.terms.bench.is_some() {
            return Err(Error::refused(format!(
                "{} is a benchmark trial, which its hidden check decides",
                trial.task
            ))
            .hint("end your turn when the work is done"));
        }
        let stale = sources
            .as_ref()
            .and_then(|sources| stale_file(&trial, sources));
        // Where the tests already prove it, the eye adds only a remark.
        let is_proven = stale.is_none() && verdict::why_red(&trial).is_none();
        let (reason, seen) = if is_proven {
            (reason.or(seen), None)
        } else {
            (reason, seen)
        };
        let stale = stale.filter(|_| seen.is_none());
        if let Some(file) = stale
            .as_ref()
            .filter(|_| call.claim.is_none_or(Outcome::is_green))
        {
            return Err(Error::refused(format!(
                "{}, which therefore says nothing of the code as it stands",
                verdict::changed_since(file)
            ))
            .hint(format!(
                "run `lab run {}` again, after `lab build` if the project has a build",
                trial.task
            )));
        }
        let mut closing = Closing {
            reason,
            faults: call.faults,
            edits: sources.as_ref().map(Sources::edits),
            stale,
            seen,
            ..Closing::default()
        };
        trial.facts.push(Entry {
            id: 0,
            at: arrived,
            running: false,
            fact: Fact::Closed(closing.clone()),
        });
        let why_red = verdict::why_red(&trial);
        // Under C2 and C3 a refusal would tell the run's result and leave the task open.
        let is_blind = trial.terms.condition.hides_runs();
        if let Some(why) = why_red
            .as_ref()
            .filter(|_| closing.seen.is_some() && !is_blind)
        {
            return Err(Error::refused(format!(
                "a check by eye cannot close {}: {why}",
                trial.task
            ))
            .hint("mend that, or excuse a test with `lab corregir --excusar`"));
        }
        if let Some(claim) = call.claim.filter(|_| !is_blind) {
            let task = summary::whole(&trial, &usage_of(&request.core, db, &trial)?, arrived);
            verdict::check_claim(
                claim,
                task.outcome.unwrap_or(Outcome::Unsolved),
                why_red.as_deref(),
            )?;
        }
        closing.outcome = declared.filter(|claim| *claim == Outcome::Stopped || why_red.is_some());
        close(job, request, db, &trial, closing, arrived)?;
        Ok(trial.id)
    })
}

/// Closes a benchmark's trial with its hidden check's verdict, unless the cutoff has closed it.
pub fn decide(
    job: &TasksJob,
    request: &Request,
    trial: TrialId,
    passed: bool,
    reason: Option<&str>,
) -> Result<Task> {
    let sources = open_sources(request, &request.core.store.read(|db| sql::get(db, trial))?)?;
    end_trial(
        job,
        request,
        trial,
        Closing {
            check: Some(passed),
            reason: reason.map(String::from),
            edits: sources.as_ref().map(Sources::edits),
            ..Closing::default()
        },
    )
}

/// Closes a benchmark's trial that says nothing about the agent, such as one that never started.
pub fn void(job: &TasksJob, request: &Request, trial: TrialId, reason: &str) -> Result<Task> {
    let reason = Some(request.redactor().text(reason));
    end_trial(
        job,
        request,
        trial,
        Closing {
            outcome: Some(Outcome::Stopped),
            reason,
            ..Closing::default()
        },
    )
}

fn end_trial(job: &TasksJob, request: &Request, trial: TrialId, closing: Closing) -> Result<Task> {
    record(job, request, |db| {
        let trial = sql::get(db, trial)?;
        if trial.open {
            close(job, request, db, &trial, closing, Timestamp::now())?;
        }
        Ok(trial.id)
    })
}

/// Leaves a trial out of rates and comparisons.
pub fn contaminate(
    job: &TasksJob,
    request: &Request,
    trial: TrialId,
    reason: &str,
) -> Result<Task> {
    let change = Change::Field {
        name: "contaminada".into(),
        value: request.redactor().text(reason).into(),
    };
    let fact = Fact::Amended {
        reason: "the condition was breached".into(),
        change,
        before: serde_json::Value::Null,
    };
    record(job, request, |db| {
        sql::append(db, trial, Timestamp::now(), &fact).map(|_| trial)
    })
}

/// A trial, after reading what is new in its transcripts.
fn refreshed(
    job: &TasksJob,
    request: &Request,
    place: &TaskFolder,
    id: &str,
    number: Option<u32>,
) -> Result<Trial> {
    let trial = request
        .core
        .store
        .read(|db| find(db, &place.project, id, number))?;
    trial
        .span
        .map_or(Ok(()), |span| span::refresh(&job.usage, request, span))?;
    Ok(trial)
}

pub fn show(job: &TasksJob, request: &Request, call: ShowTask) -> Result<Task> {
    let trial = refreshed(
        job,
        request,
        &TaskFolder::consulted(job, request, &call.project)?,
        &call.id,
        call.trial,
    )?;
    let mut task = request
        .core
        .store
        .read(|db| task_of(&request.core, db, &trial))?;
    if let Some(sources) = open_sources(request, &trial)? {
        task.test_files = sources.edits().test_files;
        if let Some(file) = stale_file(&trial, &sources).filter(|_| task.green == Some(true)) {
            (task.green, task.reason) = (Some(false), Some(verdict::changed_since(&file)));
        }
    }
    Ok(task)
}

pub fn recount(job: &TasksJob, request: &Request, Recount(call): Recount) -> Result<Task> {
    let place = TaskFolder::consulted(job, request, &call.project)?;
    span::catch_up(&job.usage, request)?;
    record(job, request, |db| {
        Ok(find(db, &place.project, &call.id, call.trial)?.id)
    })
}

/// The open tasks of the worktree that holds `folder`, newest first. It reads no transcript.
pub fn open_tasks(request: &Request, folder: &Path) -> Result<Vec<Task>> {
    let place = TaskFolder::of(request, folder)?;
    request.core.store.read(|db| {
        let open = sql::open_in(db, &place.project.worktree)?;
        open.iter()
            .rev()
            .map(|trial| task_of(&request.core, db, trial))
            .collect()
    })
}

/// The build or run of a project that `cited` names, such as `run-12`.
pub fn cited_attempt(db: &Connection, project: &str, cited: &str) -> Result<Option<Attempt>> {
    let cited = cited.trim().to_lowercase();
    let Some(fact) = cited
        .split_once('-')
        .and_then(|(_, number)| number.parse().ok())
    else {
        return Ok(None);
    };
    let trial = sql::of_attempt(db, project, &cited, fact)?
        .filter(|trial| trial.project == project || trial.worktree == Path::new(project));
    Ok(trial
        .filter(|trial| trial.imported().is_none())
        .and_then(|trial| {
            let attempt = trial
                .attempts()
                .into_iter()
                .find(|attempt| attempt.name == cited)?;
            Some(summary::masked(&trial, attempt))
        }))
}
