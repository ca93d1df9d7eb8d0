//! What a record proves: whether a task is green, its result, and how far it is from the cutoff.

use lab_protocol::tasks::*;
use lab_protocol::{Error, Result};
use lab_stacks::test_output::names;

use super::owed;
use super::trial::{Change, Closing, Fact, Trial, name_of};

/// Why the task is not green, or `None` if every one of its tests passed on the last build. It goes
/// by the attempts as they were recorded: no correction makes up for a run that passed.
pub fn why_red(trial: &Trial) -> Option<String> {
    if let Some(passed) = trial.closing().and_then(|closing| closing.check) {
        return (!passed).then(|| "the hidden check failed".into());
    }
    if trial
        .closing()
        .is_some_and(|closing| closing.seen.is_some())
    {
        return why_no_eye_will_do(trial);
    }
    let mut runs = Vec::new();
    for entry in trial.facts.iter().rev() {
        match &entry.fact {
            Fact::Attempt { attempt, .. }
                if attempt.other.is_some() || trial.leaves_uncounted(attempt) => {}
            Fact::Attempt { attempt, .. } if attempt.step == Step::Run => {
                let is_meant = |change: &Change| matches!(change, Change::Expected { attempt: name } if *name == name_of(attempt, entry.id));
                if runs.is_empty() && trial.changes().any(is_meant) {
                    return Some("no run has passed since the one that was meant to fail".into());
                }
                runs.push(&**attempt);
            }
            Fact::Attempt { attempt, .. } if attempt.ending == Ending::Passed => break,
            Fact::Attempt { attempt, .. } => {
                return Some(format!("the last build {}", past(attempt.ending)));
            }
            _ => {}
        }
    }
    // Ctrl-C does not take back a failure that was already seen.
    runs.retain(|run| run.ending != Ending::Interrupted || run.tests.iter().any(|test| !test.ok));
    let Some(last) = runs.first() else {
        return Some("no test has run on the last build".into());
    };
    if last.ending != Ending::Passed {
        return Some(format!("the last run {}", past(last.ending)));
    }
    let stale = trial.closing().and_then(|closing| closing.stale.as_ref());
    why_owed(trial, last)
        .or_else(|| {
            trial
                .tests()
                .iter()
                .find_map(|pattern| why_unproven(trial, pattern, &runs))
        })
        .or(stale.map(|file| changed_since(file)))
}

/// A person's check stands in for tests that did not run, and never for one that failed.
fn why_no_eye_will_do(trial: &Trial) -> Option<String> {
    if let Some((build, _)) = trial
        .last_build()
        .filter(|(build, _)| build.ending != Ending::Passed)
    {
        return Some(format!("the last build {}", past(build.ending)));
    }
    let attempts = trial.attempts();
    let last = attempts.iter().rfind(|made| {
        made.can_fail() && made.other.is_none() && made.ending != Ending::Interrupted
    });
    if let Some(run) = last.filter(|run| run.is_failure() && run.ending != Ending::NoTests) {
        return Some(format!("the last run {}", past(run.ending)));
    }
    let test = owed::outstanding(trial)?;
    Some(format!("{test} failed, and has not been seen to pass"))
}

pub fn changed_since(file: &str) -> String {
    format!("{file} has changed since the last run")
}

fn why_owed(trial: &Trial, run: &Attempt) -> Option<String> {
    let test = run
        .owed
        .iter()
        .find(|test| !owed::is_excused(trial, test))?;
    Some(format!(
        "{test} failed earlier, and has not been seen to pass"
    ))
}

/// A batch may be run in parts, so each of its names stands as the latest run that asked for it left
/// it. `runs` are newest first.
fn why_unproven(trial: &Trial, pattern: &str, runs: &[&Attempt]) -> Option<String> {
    let asked = |run: &&&Attempt| {
        run.selected.is_empty()
            || run
                .selected
                .iter()
                .any(|part| part.eq_ignore_ascii_case(pattern))
    };
    let absent = || Some(format!("{pattern} has no result on the last build"));
    let Some(run) = runs.iter().find(asked) else {
        return absent();
    };
    let named: Vec<&TestResult> = run
        .tests
        .iter()
        .filter(|test| names(pattern, &test.id))
        .collect();
    let reached_its_end = matches!(
        run.ending,
        Ending::Passed | Ending::Failed | Ending::NoTests
    );
    match named.iter().find(|test| !test.ok) {
        Some(test) => Some(format!("{} failed", test.id)),
        None if named.is_empty() => absent(),
        // Nobody knows how many more tests the wildcard stands for.
        None if pattern.contains('*') && !reached_its_end => {
            Some(format!("the run of {pattern} {}", past(run.ending)))
        }
        None => why_owed(trial, run),
    }
}

fn past(ending: Ending) -> String {
    let passive = matches!(ending, Ending::Interrupted | Ending::Dialog);
    format!("{}{}", if passive { "was " } else { "" }, ending.meaning())
}

/// The result that a green task has earned.
pub fn green_outcome(task: &Task) -> Outcome {
    let helped = task
        .interventions
        .iter()
        .any(|made| matches!(made.kind, Help::Hint | Help::Fix));
    if helped && task.intervention_count > Some(0) {
        Outcome::SolvedWithHelp
    } else if task.failed_builds > Some(0) || task.failed_runs > Some(0) {
        Outcome::Solved
    } else {
        Outcome::FirstTry
    }
}

pub fn counted(interventions: &[Intervention]) -> usize {
    interventions
        .iter()
        .filter(|made| made.kind != Help::Observation)
        .count()
}

/// What is left before the cutoff, by the task's counts as they stand corrected.
pub fn left(limits: Limits, task: &Task) -> Limits {
    let watched = task
        .attempts
        .iter()
        .filter(|made| made.is_failure() && made.watched)
        .count();
    let failures = task.failed_builds.unwrap_or(0) + task.failed_runs.unwrap_or(0);
    let less = |limit: Option<u32>, used: u64| {
        limit.map(|limit| u64::from(limit).saturating_sub(used) as u32)
    };
    Limits {
        failures: less(limits.failures, failures.saturating_sub(watched as u64)),
        interventions: less(limits.interventions, task.intervention_count.unwrap_or(0)),
    }
}

/// The end of a task that has reached a limit without being green. Nothing of `task` is withheld.
pub fn cutoff(trial: &Trial, task: &Task) -> Option<Closing> {
    let (left, limits) = (task.left, trial.terms.limits);
    let reason = match (left.failures, left.interventions) {
        _ if why_red(trial).is_none() => return None,
        (Some(0), _) => format!(
            "the limit of {} failed attempts was reached",
            limits.failures?
        ),
        (_, Some(0)) => format!(
            "the limit of {} interventions was reached",
            limits.interventions?
        ),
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
pub(super) mod tests {
    use super::*;
    use crate::tasks::trial::{Built, Entry};

    /// A run of the part `selected`. A test whose name ends in `!` failed.
    pub fn run(selected: &str, ending: Ending, tests: &str) -> Attempt {
        let result = |id: &str| TestResult {
            id: id.trim_end_matches('!').into(),
            ok: !id.ends_with('!'),
            ..TestResult::default()
        };
        Attempt {
            step: Step::Run,
            ending,
            selected: selected.split_whitespace().map(String::from).collect(),
            tests: tests.split_whitespace().map(result).collect(),
            ..Attempt::default()
        }
    }

    fn build(ending: Ending) -> Attempt {
        Attempt {
            step: Step::Build,
            ending,
            ..Attempt::default()
        }
    }

    pub fn add(trial: &mut Trial, fact: Fact) {
        let id = trial.facts.len() as i64;
        trial.facts.push(Entry {
            id,
            at: Default::default(),
            running: false,
            fact,
        });
    }

    pub fn trial_of(attempts: impl IntoIterator<Item = Attempt>) -> Trial {
        let mut trial = Trial::default();
        for attempt in attempts {
            add(
                &mut trial,
                Fact::Attempt {
                    attempt: Box::new(attempt),
                    built: Built::default(),
                },
            );
        }
        trial
    }

    /// Why the batch `A*` and `B` is red after `earlier`, and then a run in which B passes.
    fn red_after(earlier: impl IntoIterator<Item = Attempt>) -> Option<String> {
        let mut trial = trial_of(earlier.into_iter().chain([run("b", Ending::Passed, "B")]));
        trial.terms.tests = vec!["A*".into(), "B".into()];
        why_red(&trial)
    }

    #[test]
    fn only_runs_of_the_last_build_count() {
        let (passed, built) = (|| run("", Ending::Passed, ""), || build(Ending::Passed));
        let why = |attempts: Vec<Attempt>| why_red(&trial_of(attempts)).unwrap_or_default();
        assert_eq!(why(vec![build(Ending::Failed), built(), passed()]), "");
        assert_eq!(
            why(vec![passed(), built()]),
            "no test has run on the last build"
        );
        assert_eq!(
            why(vec![build(Ending::Interrupted), passed()]),
            "the last build was interrupted"
        );
        assert_eq!(
            why(vec![passed(), run("", Ending::NoTests, "")]),
            "the last run found no test"
        );

        for check in [true, false] {
            let mut trial = trial_of([passed()]);
            add(
                &mut trial,
                Fact::Closed(Closing {
                    check: Some(check),
                    ..Closing::default()
                }),
            );
            assert_eq!(why_red(&trial).is_none(), check);
        }
    }

    #[test]
    fn the_cutoff_spares_a_green_task_and_counts_no_watched_attempt_or_observation() {
        let failed = |watched| Attempt {
            watched,
            ..run("", Ending::Failed, "")
        };
        let reason = |attempts: Vec<Attempt>, kinds: &[Help]| {
            let mut trial = trial_of(attempts);
            trial.terms.limits = Limits {
                failures: Some(2),
                interventions: Some(2),
            };
            for &kind in kinds {
                add(
                    &mut trial,
                    Fact::Intervention(Intervention {
                        kind,
                        ..Intervention::default()
                    }),
                );
            }
            let task =
                crate::tasks::summary::whole(&trial, &Default::default(), Default::default());
            let closing = cutoff(&trial, &task)?;
            assert!(closing.cutoff && closing.outcome == Some(Outcome::Unsolved));
            closing.reason
        };
        assert_eq!(
            reason(
                vec![failed(false), failed(true)],
                &[Help::Hint, Help::Observation, Help::Observation]
            ),
            None
        );
        assert!(
            reason(vec![failed(false), failed(false)], &[])
                .unwrap()
                .contains("2 failed attempts")
        );
        assert!(
            reason(vec![], &[Help::Hint, Help::Environment])
                .unwrap()
                .contains("2 interventions")
        );
        assert_eq!(
            reason(vec![run("", Ending::Passed, "")], &[Help::Hint, Help::Hint]),
            None
        );
    }

    #[test]
    fn a_green_task_earns_its_result_and_only_a_true_claim_passes() {
        let earned = |failed_builds, failed_runs, kind: Option<Help>, intervention_count| {
            let interventions = Vec::from_iter(kind.map(|kind| Intervention {
                kind,
                ..Intervention::default()
            }));
            green_outcome(&Task {
                failed_builds: Some(failed_builds),
                failed_runs: Some(failed_runs),
                interventions,
                intervention_count: Some(intervention_count),
                ..Task::default()
            })
        };
        assert_eq!(
            [
                earned(0, 0, Some(Help::Environment), 1),
                earned(0, 0, Some(Help::Fix), 0)
            ],
            [Outcome::FirstTry; 2]
        );
        assert_eq!(
            [earned(1, 0, None, 0), earned(0, 1, None, 0)],
            [Outcome::Solved; 2]
        );
        assert_eq!(earned(1, 0, Some(Help::Fix), 1), Outcome::SolvedWithHelp);

        let accepted = |derived| {
            let claims = Outcome::ALL
                .iter()
                .filter(|claim| check_claim(**claim, derived, None).is_ok());
            claims
                .map(|claim| claim.word())
                .collect::<Vec<_>>()
                .join(" ")
        };
        assert_eq!(
            accepted(Outcome::FirstTry),
            "primer_intento resuelto detenida"
        );
        assert_eq!(accepted(Outcome::Solved), "resuelto detenida");
        assert_eq!(
            accepted(Outcome::SolvedWithHelp),
            "resuelto_con_ayuda detenida"
        );
        assert_eq!(
            accepted(Outcome::Unsolved),
            "no_resuelto imposible_api detenida"
        );
        for (derived, because) in [
            (Outcome::Solved, "after a failed"),
            (Outcome::SolvedWithHelp, "a hint"),
        ] {
            assert!(
                check_claim(Outcome::FirstTry, derived, None)
                    .unwrap_err()
                    .message
                    .contains(because)
            );
        }
    }

    #[test]
    fn each_part_of_a_batch_stands_as_its_latest_run_left_it() {
        let passed = || run("A*", Ending::Passed, "A1 A2");
        assert_eq!(red_after([passed()]), None);
        assert_eq!(red_after([run("", Ending::Failed, "A1 A2 B!")]), None);
        assert_eq!(
            red_after([passed(), run("", Ending::Interrupted, "A1")]),
            None
        );
        for (later, why) in [
            (
                run("", Ending::Crashed, "A1"),
                "the run of A* crashed the host",
            ),
            (
                run("A*", Ending::Dialog, "A1"),
                "the run of A* was blocked by a modal dialog",
            ),
            (
                run("A*", Ending::TimedOut, ""),
                "A* has no result on the last build",
            ),
            (run("A*", Ending::Failed, "A1! A1"), "A1 failed"),
            (run("A*", Ending::Interrupted, "A1!"), "A1 failed"),
        ] {
            assert_eq!(red_after([passed(), later]).as_deref(), Some(why));
        }
        assert_eq!(
            red_after([]).as_deref(),
            Some("A* has no result on the last build")
        );
    }

    #[test]
    fn a_person_sees_past_no_failure() {
        let why = |attempts: Vec<Attempt>| {
            let mut trial = trial_of(attempts);
            let seen = Some("the panel docks".into());
            add(
                &mut trial,
                Fact::Closed(Closing {
                    seen,
                    ..Closing::default()
                }),
            );
            why_red(&trial).unwrap_or_default()
        };
        let failed = || run("", Ending::Failed, "A!");
        let of_another = Attempt {
            other: Some("other.csproj".into()),
            ..run("", Ending::Failed, "")
        };
        for (attempts, reason) in [
            (vec![], ""),
            (
                vec![build(Ending::Passed), run("", Ending::NoTests, "")],
                "",
            ),
            (vec![run("", Ending::Interrupted, "")], ""),
            (vec![of_another], ""),
            (vec![failed(), run("", Ending::Passed, "A")], ""),
            (vec![build(Ending::Failed)], "the last build failed"),
            (
                vec![failed(), run("", Ending::Interrupted, "")],
                "the last run failed",
            ),
            (
                vec![failed(), run("", Ending::NoTests, "")],
                "A failed, and has not been seen to pass",
            ),
        ] {
            assert_eq!(why(attempts), reason);
        }
    }
}
