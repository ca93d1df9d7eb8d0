//! From tasks to rates, comparisons and evidence.

use std::collections::{BTreeMap, BTreeSet};

use lab_protocol::tasks::*;
use lab_stacks::compilers::invented;

use super::statistics::{median, paired, share};
use crate::tasks::summary::unmeasured_wait;

const TOO_LITTLE: &str = "too little data";

/// Why a trial says nothing about the agent, or must not be pooled with the others.
fn exclusion(task: &Task, all: &[Task]) -> Option<String> {
    let same_task =
        |other: &&Task| other.id.eq_ignore_ascii_case(&task.id) && other.version.is_some();
    let newest = all
        .iter()
        .rfind(same_task)
        .and_then(|other| other.version.as_ref());
    match task.outcome {
        None => Some("open".into()),
        Some(outcome @ (Outcome::Impossible | Outcome::Stopped)) => Some(outcome.to_string()),
        _ if task.contaminated.is_some() => Some("contaminated".into()),
        _ if task.version.is_some() && task.version.as_ref() != newest => {
            Some("older statement".into())
        }
        _ => None,
    }
}

fn share_of(tasks: &[&Task], holds: impl Fn(&Task) -> bool) -> Estimate {
    let distinct: BTreeSet<String> = tasks.iter().map(|task| task.id.to_lowercase()).collect();
    share(
        tasks.iter().filter(|task| holds(task)).count() as u64,
        tasks.len() as u64,
        distinct.len(),
    )
}

fn rates(tasks: &[&Task]) -> Rates {
    Rates {
        first_try: share_of(tasks, |task| task.outcome == Some(Outcome::FirstTry)),
        solved: share_of(tasks, |task| {
            matches!(task.outcome, Some(Outcome::FirstTry | Outcome::Solved))
        }),
    }
}

fn grouped<'a, K: Ord>(
    tasks: &[&'a Task],
    key: impl Fn(&'a Task) -> Option<K>,
) -> BTreeMap<K, Vec<&'a Task>> {
    let mut groups = BTreeMap::<K, Vec<&Task>>::new();
    for (key, task) in tasks.iter().filter_map(|task| Some((key(task)?, task))) {
        groups.entry(key).or_default().push(task);
    }
    groups
}

fn compare(tasks: &[&Task], against: Condition) -> Comparison {
    // Trials pair up only within one statement and one model, and each task then counts once.
    let mut by_task = BTreeMap::<String, Vec<[f64; 2]>>::new();
    for ((id, ..), trials) in grouped(tasks, |task| {
        Some((task.id.to_lowercase(), &task.version, &task.model))
    }) {
        let sides = grouped(&trials, |task| Some(task.condition));
        if let (Some(with), Some(without)) = (sides.get(&Condition::C0), sides.get(&against)) {
            let (with, without) = (rates(with), rates(without));
            let gap = |a: Estimate, b: Estimate| a.value.unwrap_or(0.0) - b.value.unwrap_or(0.0);
            by_task.entry(id).or_default().push([
                gap(with.first_try, without.first_try),
                gap(with.solved, without.solved),
            ]);
        }
    }
    let [first_try, solved] = [0, 1].map(|measure| {
        let mean = |gaps: &Vec<[f64; 2]>| {
            gaps.iter().map(|gap| gap[measure]).sum::<f64>() / gaps.len() as f64
        };
        paired(&by_task.values().map(mean).collect::<Vec<_>>())
    });
    Comparison {
        against,
        difference: Rates { first_try, solved },
    }
}

fn invention(tasks: &[&Task]) -> Estimate {
    // A correction of the task's causes outranks what its errors were first taken for.
    let names = |task: &Task| {
        if task.faults.contains(&FailureCause::A1) {
            invented(&task.build_errors).len()
        } else {
            0
        }
    };
    let counted = tasks
        .iter()
        .filter_map(|task| Some((names(task) as u64, task.api_calls?)));
    let (errors, calls) = counted.fold((0, 0), |(errors, calls), (one, of)| {
        (errors + one.min(of), calls + of)
    });
    let rate = share(errors, calls, calls as usize);
    let (value, interval) = (
        rate.value.map(|rate| rate * 100.0),
        rate.interval.map(|ends| ends.map(|end| end * 100.0)),
    );
    Estimate {
        value,
        interval,
        enough: calls >= 100,
        ..rate
    }
}

fn weights(tasks: &[&Task]) -> Vec<Weight> {
    let times = |counts: &dyn Fn(&Tally) -> bool| {
        tasks
            .iter()
            .flat_map(|task| &task.tallies)
            .filter(|tally| counts(tally))
            .map(|tally| tally.times)
            .sum::<u64>()
    };
    let (all, failing) = (
        times(&|_| true),
        tasks.iter().filter(|task| !task.tallies.is_empty()).count(),
    );
    let weight = |&fault: &FailureCause| Weight {
        fault,
        share: share(times(&|tally| tally.fault == fault), all, failing),
        declared: times(&|tally| tally.fault == fault && tally.origin == Origin::Declared),
    };
    FailureCause::ALL
        .iter()
        .map(weight)
        .filter(|weight| weight.share.hits > Some(0))
        .collect()
}

fn effect(comparison: &Comparison) -> String {
    let solved = comparison.difference.solved;
    match solved.interval.filter(|_| solved.enough) {
        None => TOO_LITTLE.into(),
        Some([low, _]) if low > 0.0 => {
            format!("supported: C0 solves more than {}", comparison.against)
        }
        Some([_, high]) if high < 0.0 => {
            format!("contradicted: {} solves more than C0", comparison.against)
        }
        Some(_) => "no clear difference".into(),
    }
}

fn hypotheses(tasks: &[&Task], feedback: &Comparison) -> Vec<Hypothesis> {
    let seen = |id: &str, claim: &str, measure: String, evidence: Estimate| {
        let finding = match (evidence.hits.unwrap_or(0), evidence.enough) {
            (0, false) => TOO_LITTLE.into(),
            (0, true) => "not seen".into(),
            (_, false) => format!("seen; {TOO_LITTLE} to say how often"),
            (_, true) => "seen".into(),
        };
        Hypothesis {
            id: id.into(),
            claim: claim.into(),
            measure,
            evidence,
            finding,
        }
    };
    let by_cause = |id, claim, faults: &[FailureCause]| {
        let names: Vec<&str> = faults.iter().map(|fault| fault.word()).collect();
        let evidence = share_of(tasks, |task| {
            faults.iter().any(|fault| task.faults.contains(fault))
        });
        seen(
            id,
            claim,
            format!("trials with {}", names.join(" or ")),
            evidence,
        )
    };
    let interfered = share_of(tasks, |task| {
        task.interventions
            .iter()
            .any(|made| made.kind == Help::Environment)
            || task.attempts.iter().any(|made| {
                made.dialog_seconds > 0.0 || matches!(made.ending, Ending::Dialog | Ending::Crashed)
            })
    });
    let waits = tasks.iter().flat_map(|task| {
        let people = task
            .interventions
            .iter()
            .filter(|made| made.kind == Help::Environment);
        let people = people.map(|made| unmeasured_wait(made, &task.attempts));
        people.chain(task.attempts.iter().map(|made| made.dialog_seconds / 60.0))
    });
    let lost = waits.fold(0.0, |sum, minutes| sum + minutes);
    vec![
        Hypothesis {
            id: "H1".into(),
            claim: "It fails without a feedback loop".into(),
            measure: "solved under C0 less C2, paired".into(),
            evidence: feedback.difference.solved,
            finding: effect(feedback),
        },
        by_cause("H2", "It invents API", &[FailureCause::A1]),
        by_cause("H3", "It writes for an older version", &[FailureCause::A3]),
        by_cause(
            "H4",
            "It breaks the host's own rules",
            &[FailureCause::C1, FailureCause::C4],
        ),
        by_cause(
            "H5",
            "It gets units and geometry wrong",
            &[FailureCause::C2, FailureCause::C3],
        ),
        by_cause("H6", "Its code fails silently", &[FailureCause::E1]),
        seen(
            "H7",
            "The host's interface interferes",
            format!("trials with a dialog, crash or restart ({lost:.1} min lost)"),
            interfered,
        ),
    ]
}

/// `tasks` are oldest first.
pub fn report(tasks: Vec<Task>) -> Report {
    let left_out: BTreeMap<_, _> = tasks
        .iter()
        .filter_map(|task| Some((task.uid.clone(), exclusion(task, &tasks)?)))
        .collect();
    let counted: Vec<&Task> = tasks
        .iter()
        .filter(|task| !left_out.contains_key(&task.uid))
        .collect();
    let by = |key: fn(&Task) -> String| {
        grouped(&counted, |task| Some(key(task)))
            .into_iter()
            .map(|(key, group)| (key, rates(&group)))
            .collect()
    };
    let green = grouped(&counted, |task| {
        task.difficulty
            .filter(|_| task.outcome.is_some_and(Outcome::is_green))
    });
    let iterations = |task: &&Task| (task.failed_builds + task.failed_runs.unwrap_or(0) + 1) as f64;
    let (overall, feedback) = (rates(&counted), compare(&counted, Condition::C2));
    let report = Report {
        pass_at_1: overall.first_try.value,
        overall,
        invention: invention(&counted),
        iterations: green
            .iter()
            .map(|(level, group)| {
                (
                    level.to_string(),
                    median(group.iter().map(iterations).collect()),
                )
            })
            .collect(),
        weights: weights(&counted),
        by_condition: by(|task| task.condition.to_string()),
        by_model: by(|task| task.model.clone().unwrap_or_else(|| "unknown".into())),
        reference: compare(&counted, Condition::C1),
        hypotheses: hypotheses(&counted, &feedback),
        feedback,
        left_out,
        ..Report::default()
    };
    Report { tasks, ..report }
}
