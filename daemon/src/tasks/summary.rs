//! Folds a trial's facts and its agent's usage into the task that callers see.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use lab_protocol::tasks::*;
use lab_protocol::usage::{Attribution, Outside, Reached, SpanUsage};
use serde_json::{Value, json};

use super::trial::{Change, Fact, Trial, rounded};
use super::verdict;

/// Counts that go on growing after a correction, which therefore shifts them.
const COUNTS: [&str; 7] = [
    "compilaciones",
    "compilaciones_fallidas",
    "compilaciones_externas",
    "ejecuciones",
    "ejecuciones_fallidas",
    "intervenciones_humanas",
    "consultas_referencia",
];

/// The fields by which corrections show a test that was excused, and a cutoff that was taken back.
pub const EXCUSED: &str = "excusada";
pub const REOPENED: &str = "reabierta";

/// The task, less what its condition withholds while it is open. Every reply and view is made of this.
pub fn shown(trial: &Trial, usage: &SpanUsage, now: Timestamp) -> Task {
    let attempts = trial
        .attempts()
        .into_iter()
        .map(|attempt| masked(trial, attempt))
        .collect();
    let mut task = fold(trial, attempts, usage, now);
    if trial.open && trial.terms.condition.hides_runs() {
        (task.failed_runs, task.green, task.left.failures) = (None, None, None);
        task.outside_failures = 0;
    }
    task
}

/// The task with nothing withheld, for the daemon's own decisions.
pub fn whole(trial: &Trial, usage: &SpanUsage, now: Timestamp) -> Task {
    fold(trial, trial.attempts(), usage, now)
}

pub fn masked(trial: &Trial, mut attempt: Attempt) -> Attempt {
    if trial.open && trial.terms.condition.hides_runs() && attempt.step == Step::Run {
        let Attempt {
            name,
            id,
            step,
            at,
            minute,
            watched,
            ..
        } = attempt;
        return Attempt {
            name,
            id,
            step,
            at,
            minute,
            watched,
            ending: Ending::Withheld,
            ..Attempt::default()
        };
    }
    if trial.open && trial.terms.condition.hides_reference() {
        for problem in &mut attempt.problems {
            let Problem {
                code,
                symbol,
                message,
                exception,
                file,
                line,
                ..
            } = std::mem::take(problem);
            *problem = Problem {
                code,
                symbol,
                message,
                exception,
                file,
                line,
                ..Problem::default()
            };
        }
    }
    attempt
}

fn fold(trial: &Trial, attempts: Vec<Attempt>, usage: &SpanUsage, now: Timestamp) -> Task {
    let mut task = match trial.imported() {
        Some(row) => from_row(trial, row, attempts),
        None => measured(trial, attempts, usage, now),
    };
    (task.id, task.uid, task.trial) = (trial.task.clone(), trial.uid.clone(), trial.number);
    task.notes = trial.notes();
    for entry in &trial.facts {
        let Fact::Amended {
            reason,
            change,
            before,
        } = &entry.fact
        else {
            continue;
        };
        let (field, after) = match change {
            Change::Field { name, value } => {
                task = with_field(&task, name, shifted(&task, name, before, value)).unwrap_or(task);
                (name.clone(), value.clone())
            }
            Change::Causes { attempt, faults } => (format!("{attempt}.causas"), json!(faults)),
            Change::Expected { attempt } => (format!("{attempt}.estado"), json!(Ending::Expected)),
            Change::Excused { tests } => (EXCUSED.into(), json!(tests)),
            Change::Reopened => (REOPENED.into(), json!(true)),
            Change::DropIntervention { number } => (format!("intervencion-{number}"), Value::Null),
            Change::Kind { number, kind } => (format!("intervencion-{number}.tipo"), json!(kind)),
            Change::Redacted { what } => (format!("{what}.texto"), json!(lab_protocol::REDACTED)),
        };
        let (at, reason, before) = (Some(entry.at), reason.clone(), before.clone());
        task.corrections.push(Correction {
            at,
            reason,
            field,
            before,
            after,
        });
    }
    if !task.imported {
        task.left = verdict::left(trial.terms.limits, &task);
        let was_cut_off = trial
            .closing()
            .is_some_and(|closing| closing.cutoff && task.reason == closing.reason);
        if was_cut_off && task.left.failures != Some(0) && task.left.interventions != Some(0) {
            task.reason =
                Some("it was closed at a limit that its corrected record does not reach".into());
        }
    }
    // A corrected count or a withdrawn intervention changes which green result is due.
    if task.outcome.is_some_and(Outcome::is_green) && !task.imported {
        task.outcome = Some(verdict::green_outcome(&task));
    }
    if let [Some(a), Some(b), Some(c), Some(d)] =
        [task.input, task.cache_write, task.cache_read, task.output]
    {
        task.tokens = Some([b, c, d].into_iter().fold(a, u64::saturating_add));
    }
    if let (Some(active), Some(all)) = (task.active_minutes, task.minutes) {
        task.active_minutes = Some(active.min(all));
    }
    task
}

fn shifted(task: &Task, name: &str, before: &Value, value: &Value) -> Value {
    match (json!(task)[name].as_u64(), before.as_u64(), value.as_u64()) {
        (Some(now), Some(before), Some(value)) if COUNTS.contains(&name) && !task.imported => {
            json!(now.saturating_add(value).saturating_sub(before))
        }
        _ => value.clone(),
    }
}

pub fn with_field(task: &Task, name: &str, value: Value) -> serde_json::Result<Task> {
    let mut fields = json!(task);
    fields[name] = value;
    let mut changed: Task = serde_json::from_value(fields)?;
    if name == "causa_fallos" {
        // A cause that stays keeps its origin and its count.
        changed
            .tallies
            .retain(|tally| changed.faults.contains(&tally.fault));
        let faults = std::mem::take(&mut changed.faults);
        declare(&mut changed, &faults);
    }
    Ok(changed)
}

/// Adds the causes that the task does not have yet, and brings `faults` into line.
pub fn declare(task: &mut Task, faults: &[FailureCause]) {
    for &fault in faults.iter().collect::<BTreeSet<_>>() {
        if task.tallies.iter().all(|tally| tally.fault != fault) {
            let times = faults.iter().filter(|other| **other == fault).count() as u64;
            task.tallies.push(Tally {
                fault,
                origin: Origin::Declared,
                times,
            });
        }
    }
    task.tallies.sort_by_key(|tally| tally.fault);
    task.faults = task.tallies.iter().map(|tally| tally.fault).collect();
    task.faults.dedup();
}

fn from_row(trial: &Trial, row: &Task, attempts: Vec<Attempt>) -> Task {
    let interventions = trial.interventions();
    let [before, after] =
        [&row.interventions, &interventions].map(|all| verdict::counted(all) as u64);
    let intervention_count = row
        .intervention_count
        .map(|count| (count + after).saturating_sub(before));

    Task {
        imported: true,
        revision: trial.revision(),
        interventions,
        intervention_count,
        attempts,
        ..row.clone()
    }
}

fn measured(trial: &Trial, attempts: Vec<Attempt>, usage: &SpanUsage, now: Timestamp) -> Task {
    let (terms, closing, commands) = (&trial.terms, trial.closing(), trial.commands());
    let foreign = terms
        .bench
        .as_ref()
        .is_some_and(|bench| bench.tokens_unknown);
    let is_covered = usage.attribution != Attribution::Unknown;
    let known = |count: u64| (is_covered || !foreign && !terms.counts_outside).then_some(count);
    let calls = |count: u64| (is_covered || !terms.counts_outside).then_some(count);
    let outside = outside(trial, usage);
    let count = |counts: &dyn Fn(&Attempt) -> bool| {
        attempts.iter().filter(|made| counts(made)).count() as u64
    };
    let ended = |made: &Attempt| {
        !made.uncounted
            && !matches!(
                made.ending,
                Ending::Interrupted | Ending::Running | Ending::Unknown
            )
    };
    let problems = |step: Step| {
        let of = |made: &Attempt| {
            let name = made.name.clone();
            made.problems
                .clone()
                .into_iter()
                .map(move |problem| Problem {
                    attempt: Some(name.clone()),
                    ..problem
                })
        };
        attempts
            .iter()
            .filter(move |made| made.step == step && made.can_fail())
            .flat_map(of)
    };
    let (minutes, interventions) = (trial.minutes(now), trial.interventions());
    // The transcript may show the same wait that a person declared, so the two are not added.
    let declared: f64 = interventions
        .iter()
        .map(|made| unmeasured_wait(made, &attempts))
        .sum();
    let at_dialogs: f64 = attempts.iter().map(|made| made.dialog_seconds / 60.0).sum();
    let waited = at_dialogs + declared.max(usage.waited_seconds / 60.0);
    let why_red = verdict::why_red(trial);
    let derived = if why_red.is_none() {
        Outcome::Solved
    } else {
        Outcome::Unsolved
    };
    let mut task = Task {
        revision: trial.revision(),
        model: match &terms.bench {
            Some(_) => terms.model.clone().or(usage.model.clone()),
            None => usage.model.clone().or(terms.model.clone()),
        },
        effort: usage.effort.clone().or(terms.effort.clone()),
        condition: terms.condition,
        difficulty: terms.difficulty,
        version: terms.bench.as_ref().map(|bench| bench.version.clone()),
        started: Some(terms.started),
        ended: closing.map(|_| trial.time_at(minutes)),
        input: known(usage.totals.input),
        cache_write: known(usage.totals.cache_write),
        cache_read: known(usage.totals.cache_read),
        output: known(usage.totals.output),
        turns: known(usage.totals.responses),
        cost_usd: usage.totals.cost_usd.filter(|_| usage.totals.responses > 0),
        attribution: usage.attribution,
        rebuilds: usage.rebuilds.clone(),
        setup: terms.bench.as_ref().and_then(|bench| bench.setup.clone()),
        reused: trial.reused(),
        suite: terms.bench.as_ref().and_then(|bench| bench.suite.clone()),
        agent: terms.bench.as_ref().and_then(|bench| bench.agent.clone()),
        variant: terms.bench.as_ref().and_then(|bench| bench.variant.clone()),
        builds: Some(
            count(&|made| made.step == Step::Build && ended(made)) + outside.failed_builds,
        ),
        failed_builds: Some(
            count(&|made| made.step == Step::Build && made.is_failure()) + outside.failed_builds,
        ),
        outside_builds: calls(usage.outside_builds),
        outside_failures: outside.failed_builds + outside.failed_runs,
        build_errors: problems(Step::Build).collect(),
        runs: Some(count(&|made| made.step == Step::Run && ended(made)) + outside.failed_runs),
        failed_runs: Some(
            count(&|made| made.step == Step::Run && made.is_failure()) + outside.failed_runs,
        ),
        exceptions: problems(Step::Run)
            .filter(|problem| problem.exception.is_some())
            .collect(),
        interrupted: count(&|made| made.ending == Ending::Interrupted),
        intervention_count: Some(verdict::counted(&interventions) as u64),
        lookups: calls(usage.reference_lookups),
        api_calls: attempts
            .iter()
            .filter_map(|made| made.api_calls)
            .reduce(|sum, calls| sum + calls),
        minutes: Some(rounded(minutes)),
        active_minutes: Some(rounded((minutes - waited).max(0.0))),
        outcome: closing.map(|closing| closing.outcome.unwrap_or(derived)),
        green: Some(why_red.is_none()),
        reason: closing.and_then(|closing| closing.reason.clone().or(why_red)),
        seen: closing.and_then(|closing| closing.seen.clone()),
        tallies: tallies(&attempts),
        tests: trial.tests(),
        test_files: trial
            .edits()
            .map(|edits| edits.test_files.clone())
            .unwrap_or_default(),
        contaminated: breach(terms.condition, usage.reached),
        folder: terms.folder.clone(),
        build_command: commands.build.as_ref().map(|fixed| fixed.shown.clone()),
        run_command: match &commands.runner {
            Some(runner) => Some(format!("runner {runner}")),
            None => commands.run.as_ref().map(|fixed| fixed.shown.clone()),
        },
        interventions,
        attempts,
        ..Task::default()
    };
    declare(&mut task, closing.map_or(&[], |closing| &closing.faults));
    let is_blind = !is_covered && task.attempts.is_empty() || outside.unseen > 0;
    let has_failed = task.failed_builds > Some(0) || task.failed_runs > Some(0);
    task.unseen = terms.counts_outside && closing.is_some() && is_blind && !has_failed;
    task
}

/// The agent's own builds and runs, as they count for the task.
fn outside(trial: &Trial, usage: &SpanUsage) -> Outside {
    if !trial.terms.counts_outside {
        return Outside::default();
    }
    let mut outside = usage.outside;
    // A file's time shows an edit that the transcript does not, such as a script's.
    let edited = trial.edits().and_then(|edits| edits.first);
    if outside
        .failed_unedited
        .is_some_and(|ran| edited.is_none_or(|edited| edited > ran))
    {
        outside.failed_runs -= 1;
    }
    // What failed may be a test outside the batch.
    if !trial.named_tests().is_empty() {
        outside.unseen += std::mem::take(&mut outside.failed_runs);
    }
    outside
}

/// The minutes that a person declared, less those that the run before them spent at the dialog they closed.
pub fn unmeasured_wait(made: &Intervention, attempts: &[Attempt]) -> f64 {
    let before = attempts
        .iter()
        .rfind(|attempt| attempt.minute <= made.minute);
    let measured = before
        .filter(|_| made.kind == Help::Environment)
        .map_or(0.0, |run| run.dialog_seconds / 60.0);
    (made.waited - measured).max(0.0)
}

fn breach(condition: Condition, reached: Reached) -> Option<String> {
    let breaches = [
        (
            condition.hides_reference() && reached.reference > 0,
            "consulted the API reference",
        ),
        (
            condition.hides_runs() && reached.runs > 0,
            "ran the code outside `lab run`",
        ),
        (
            reached.off_limits > 0,
            "reached the hidden check, the solution or the brakes",
        ),
    ];
    let seen: Vec<&str> = breaches
        .iter()
        .filter(|(seen, _)| *seen)
        .map(|(_, what)| *what)
        .collect();
    (!seen.is_empty()).then(|| format!("the agent {}", seen.join(" and ")))
}

/// One slip can raise twenty errors, so a cause counts once in each attempt.
fn tallies(attempts: &[Attempt]) -> Vec<Tally> {
    let mut times = BTreeMap::new();
    for attempt in attempts.iter().filter(|attempt| attempt.can_fail()) {
        let causes = attempt
            .problems
            .iter()
            .filter_map(|problem| problem.fault.zip(problem.origin));
        causes
            .collect::<BTreeSet<_>>()
            .into_iter()
            .for_each(|cause| *times.entry(cause).or_default() += 1);
    }
    times
        .into_iter()
        .map(|((fault, origin), times)| Tally {
            fault,
            origin,
            times,
        })
        .collect()
}
