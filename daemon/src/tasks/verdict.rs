//! What a record proves: whether a task is green, its result, and how far it is from the cutoff.

use std::collections::BTreeMap;

use lab_protocol::tasks::*;
use lab_protocol::{Error, Result};

use super::trial::{Closing, Fact, Trial};

/// Whether `pattern` names `test`: its whole name or its last parts, in any letter case, with `*` for
/// any text. The arguments of a parameterised test do not count.
pub fn names(pattern: &str, test: &str) -> bool {
    fn matches(pattern: &str, text: &str) -> bool {
        let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
        let (middle, end) = tail.rsplit_once('*').unwrap_or(("", tail));
        let inner = text.strip_prefix(head).and_then(|rest| rest.strip_suffix(end));
        let after = |rest, part| str::split_once(rest, part).map(|(_, rest)| rest);
        inner.and_then(|inner| middle.split('*').try_fold(inner, after)).is_some()
    }
    let (pattern, test) = (pattern.to_lowercase(), test.to_lowercase());
    let bare = test.split(['(', '[']).next().unwrap_or(&test).trim_end();
    let tails = bare.match_indices(['.', ':', '>']).map(|(at, _)| bare[at + 1..].trim_start());
    [&test, bare].into_iter().chain(tails).any(|name| matches(&pattern, name))
}

/// Why the task is not green, or `None` if every one of its tests passed on the last build. It goes
/// by the attempts as they were recorded: no correction turns a task green.
pub fn why_red(trial: &Trial) -> Option<String> {
    if let Some(passed) = trial.closing().and_then(|closing| closing.check) {
        return (!passed).then(|| "the hidden check failed".into());
    }
    let mut runs = Vec::new();
    for entry in trial.facts.iter().rev() {
        match &entry.fact {
            Fact::Attempt { attempt, .. } if attempt.step == Step::Run => runs.push(&**attempt),
            Fact::Attempt { attempt, .. } if attempt.ending == Ending::Passed => break,
            Fact::Attempt { attempt, .. } => return Some(format!("the last build {}", past(attempt.ending))),
            _ => {}
        }
    }
    runs.retain(|run| run.ending != Ending::Interrupted);
    let Some(last) = runs.first() else { return Some("no test has run on the last build".into()) };
    if last.ending != Ending::Passed {
        return Some(format!("the last run {}", past(last.ending)));
    }
    // A batch may be run in parts, so each test stands as its latest run left it.
    let mut latest = BTreeMap::new();
    for run in runs.iter().rev() {
        latest.extend(run.tests.iter().map(|test| (&test.id, test.ok)));
    }
    trial.tests().iter().find_map(|pattern| {
        let mut named = latest.iter().filter(|(id, _)| names(pattern, id)).peekable();
        if named.peek().is_none() {
            return Some(format!("{pattern} has not run on the last build"));
        }
        named.find(|(_, ok)| !**ok).map(|(id, _)| format!("{id} failed"))
    })
}

fn past(ending: Ending) -> String {
    let passive = matches!(ending, Ending::Interrupted | Ending::Dialog);
    format!("{}{}", if passive { "was " } else { "" }, ending.meaning())
}

/// The result that a green task has earned.
pub fn green_outcome(task: &Task) -> Outcome {
    let helped = task.interventions.iter().any(|made| matches!(made.kind, Help::Hint | Help::Fix));
    if helped && task.intervention_count > 0 {
        Outcome::SolvedWithHelp
    } else if task.failed_builds > 0 || task.failed_runs > Some(0) {
        Outcome::Solved
    } else {
        Outcome::FirstTry
    }
}

pub fn counted(interventions: &[Intervention]) -> usize {
    interventions.iter().filter(|made| made.kind != Help::Observation).count()
}

pub fn left(trial: &Trial) -> Limits {
    let failures = trial.attempts().iter().filter(|made| made.ending.is_failure() && !made.watched).count();
    let less = |limit: Option<u32>, used: usize| limit.map(|limit| limit.saturating_sub(used as u32));
    Limits {
        failures: less(trial.terms.limits.failures, failures),
        interventions: less(trial.terms.limits.interventions, counted(&trial.interventions())),
    }
}

/// The end of a task that has reached a limit without being green.
pub fn cutoff(trial: &Trial) -> Option<Closing> {
    let (left, limits) = (left(trial), trial.terms.limits);
    let reason = match (left.failures, left.interventions) {
        _ if why_red(trial).is_none() => return None,
        (Some(0), _) => format!("the limit of {} failed attempts was reached", limits.failures?),
        (_, Some(0)) => format!("the limit of {} interventions was reached", limits.interventions?),
        _ => return None,
    };
    Some(Closing {
        outcome: Some(Outcome::Unsolved),
        reason: Some(reason),
        cutoff: true,
        ..Closing::default()
    })
}

/// Refuses a claim that the record contradicts. `resuelto` is true of a first try as well.
pub fn check_claim(claim: Outcome, derived: Outcome, why_red: Option<&str>) -> Result<()> {
    let agrees = match claim {
        Outcome::Stopped => true,
        Outcome::Impossible => !derived.is_green(),
        Outcome::Solved => matches!(derived, Outcome::Solved | Outcome::FirstTry),
        _ => claim == derived,
    };
    let because = why_red.unwrap_or(match derived {
        Outcome::SolvedWithHelp => "the tests pass, and a person gave a hint or a fix",
        Outcome::Solved => "the tests pass, after a failed build or run and with no help",
        _ => "the tests pass, with no failure and no help",
    });
    match agrees {
        true => Ok(()),
        false => Err(Error::refused(format!("the record says {derived}, not {claim}: {because}"))
            .hint("go on with `lab build` and `lab run`, or leave the result out to take the record's")),
    }
}

#[cfg(test)]
mod tests {
    use super::names;

    #[test]
    fn a_pattern_names_whole_parts_of_a_test() {
        for (pattern, test, expected) in [
            ("elm-01", "ELM-01", true),
            ("ELM-01", "ELM-011", false),
            ("ELM-01", "XELM-01", false),
            ("ELM-*", "ELM-02", true),
            ("*-0*b", "EVT-08b", true),
            ("a*a", "a", false),
            ("height", "walls::tests::height", true),
            ("height", "walls.spec.ts > height", true),
            ("Walls.Height", "Tests.Walls.Height(metres: 3.5)", true),
            ("walls", "walls::height", false),
        ] {
            assert_eq!(names(pattern, test), expected, "{pattern} {test}");
        }
    }
}
