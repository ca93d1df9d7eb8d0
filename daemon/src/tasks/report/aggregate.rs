//! From tasks to rates, comparisons and evidence.

use std::collections::{BTreeMap, BTreeSet};

use lab_protocol::tasks::*;
use lab_stacks::compilers::invented;

use super::hypotheses::hypotheses;
use super::statistics::{median, paired, share};

/// The trial that was last run, or taken up again.
fn last_used(all: &[Task], is_alike: impl Fn(&&Task) -> bool) -> Option<&Task> {
    let last = all.iter().rfind(&is_alike)?;
    let reused = all
        .iter()
        .filter(&is_alike)
        .filter(|task| task.reused > last.started);
    Some(reused.max_by_key(|task| task.reused).unwrap_or(last))
}

/// Why a trial says nothing about the agent, or must not be pooled with the others.
fn exclusion(task: &Task, all: &[Task]) -> Option<String> {
    // A trial from before suites were recorded may be of any.
    let is_alike = |other: &&Task| {
        other.id.eq_ignore_ascii_case(&task.id)
            && other.version.is_some()
            && (task.suite.is_none() || other.suite == task.suite)
    };
    let newest = task.version.as_ref().and_then(|_| last_used(all, is_alike));
    let half = |task: &Task, at| {
        task.setup
            .as_ref()
            .and_then(|setup| setup.split('-').nth(at).map(String::from))
    };
    let of_variant = task.variant.as_ref().and_then(|_| {
        last_used(all, |other| {
            other.suite == task.suite && other.variant == task.variant
        })
    });
    match task.outcome {
        None => Some("open".into()),
        Some(outcome @ (Outcome::Impossible | Outcome::Stopped)) => Some(outcome.to_string()),
        _ if task.contaminated.is_some() => Some("contaminated".into()),
        _ if newest.is_some_and(|newest| newest.version != task.version) => {
            Some("older statement".into())
        }
        _ if newest.is_some_and(|newest| half(newest, 0) != half(task, 0)) => {
            Some("older base or check".into())
        }
        _ if of_variant.is_some_and(|newest| half(newest, 1) != half(task, 1)) => {
            Some("older variant".into())
        }
        _ => None,
    }
}

pub(super) fn share_of(tasks: &[&Task], holds: impl Fn(&Task) -> bool) -> Estimate {
    let distinct: BTreeSet<String> = tasks.iter().map(|task| task.id.to_lowercase()).collect();
    share(
        tasks.iter().filter(|task| holds(task)).count() as u64,
        tasks.len() as u64,
        distinct.len(),
    )
}

pub(super) fn among<'a>(tasks: &[&'a Task], holds: impl Fn(&Task) -> bool) -> Vec<&'a Task> {
    tasks.iter().copied().filter(|task| holds(task)).collect()
}

fn rates(tasks: &[&Task]) -> Rates {
    Rates {
        first_try: share_of(&among(tasks, |task| !task.unseen), |task| {
            task.outcome == Some(Outcome::FirstTry)
        }),
        solved: share_of(tasks, is_solved),
    }
}

pub(super) fn is_solved(task: &Task) -> bool {
    matches!(task.outcome, Some(Outcome::FirstTry | Outcome::Solved))
}

/// Only the trials whose cost is known count, solved or not.
pub(super) fn spending(tasks: &[&Task]) -> Spending {
    let priced = among(tasks, |task| task.cost_usd.is_some());
    let (usd, solved) = (
        priced.iter().filter_map(|task| task.cost_usd).sum::<f64>() + 0.0,
        among(&priced, is_solved).len(),
    );
    Spending {
        trials: tasks.len(),
        priced: priced.len(),
        solved,
        usd,
        per_solved: (solved > 0).then(|| usd / solved as f64),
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
    // Trials pair up only within one statement and one set-up, and each task then counts once.
    let mut by_task = BTreeMap::<String, Vec<[Option<f64>; 2]>>::new();
    for ((id, ..), trials) in grouped(tasks, |task| {
        Some((
            task.id.to_lowercase(),
            &task.version,
            &task.model,
            &task.agent,
            &task.variant,
            &task.suite,
        ))
    }) {
        let sides = grouped(&trials, |task| Some(task.condition));
        if let (Some(with), Some(without)) = (sides.get(&Condition::C0), sides.get(&against)) {
            let (with, without) = (rates(with), rates(without));
            let gap = |a: Estimate, b: Estimate| Some(a.value? - b.value?);
            by_task.entry(id).or_default().push([
                gap(with.first_try, without.first_try),
                gap(with.solved, without.solved),
            ]);
        }
    }
    let [first_try, solved] = [0, 1].map(|measure| {
        let mean = |gaps: &Vec<[Option<f64>; 2]>| {
            let known: Vec<f64> = gaps.iter().filter_map(|gap| gap[measure]).collect();
            (!known.is_empty()).then(|| known.iter().sum::<f64>() / known.len() as f64)
        };
        paired(&by_task.values().filter_map(mean).collect::<Vec<_>>())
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

/// Until a green trial was green, if that is known.
fn iterations(task: &&Task) -> Option<f64> {
    match task.outcome {
        _ if task.unseen => None,
        Some(Outcome::FirstTry) => Some(1.0),
        _ => Some((task.failed_builds? + task.failed_runs? + 1) as f64),
    }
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
    let model = super::contest::model_names(&counted);
    let by = |key: &dyn Fn(&Task) -> String| {
        grouped(&counted, |task| Some(key(task)))
            .into_iter()
            .map(|(key, group)| (key, rates(&group)))
            .collect()
    };
    let costs = |key: &dyn Fn(&Task) -> String| {
        grouped(&counted, |task| Some(key(task)))
            .into_iter()
            .map(|(key, group)| (key, spending(&group)))
            .collect()
    };
    let green = grouped(&counted, |task| {
        task.difficulty
            .filter(|_| task.outcome.is_some_and(Outcome::is_green) && iterations(&task).is_some())
    });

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
                    median(group.iter().filter_map(iterations).collect()),
                )
            })
            .collect(),
        weights: weights(&counted),
        by_condition: by(&|task| task.condition.to_string()),
        by_model: by(&model),
        contests: super::contest::contests(&super::contest::plain_first(&counted)),
        spending: spending(&counted),
        spending_by_condition: costs(&|task| task.condition.to_string()),
        spending_by_model: costs(&model),
        reference: compare(&counted, Condition::C1),
        hypotheses: hypotheses(&counted, &feedback),
        feedback,
        unseen: counted.iter().filter(|task| task.unseen).count() as u64,
        left_out,
        ..Report::default()
    };
    Report { tasks, ..report }
}
