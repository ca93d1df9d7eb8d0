//! Agents, models and variants against each other, paired by task.

use std::collections::{BTreeMap, BTreeSet};

use lab_protocol::tasks::{Contest, Estimate, Side, Task};

use super::aggregate::is_solved;
use super::statistics::{paired, ratio, share, tasks_needed};

/// The means of one set-up's trials of one task.
#[derive(Clone, Copy)]
struct Means {
    solved: f64,
    cost: Option<f64>,
    minutes: Option<f64>,
}

fn parts(task: &Task) -> [Option<String>; 4] {
    [
        task.agent.clone(),
        task.model
            .clone()
            .filter(|model| Some(model) != task.agent.as_ref()),
        task.variant.clone(),
        Some(task.condition.to_string()),
    ]
}

/// Names a trial's model, with its agent and its variant where those differ among `all`.
pub(super) fn model_names(all: &[&Task]) -> impl Fn(&Task) -> String + use<> {
    let agents: BTreeSet<_> = all.iter().filter_map(|task| task.agent.as_ref()).collect();
    let has_several = agents.len() > 1;
    move |task| {
        let agent = task
            .agent
            .as_ref()
            .filter(|agent| has_several && Some(*agent) != task.model.as_ref());
        let words = [
            Some(task.model.as_deref().unwrap_or("unknown")),
            agent.map(String::as_str),
            task.variant.as_deref(),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }
}

/// Trials that ran side by side began in any order. In this one, a base with no files laid over it comes first.
pub(super) fn plain_first<'a>(tasks: &[&'a Task]) -> Vec<&'a Task> {
    let mut sorted = tasks.to_vec();
    sorted.sort_by_cached_key(|task| {
        (
            task.setup.as_ref().is_some_and(|setup| setup.contains('-')),
            parts(task),
        )
    });
    sorted
}

/// In each suite, the set-up that comes first against each other one. Conditions are compared elsewhere.
pub fn contests(tasks: &[&Task]) -> Vec<Contest> {
    let mut suites = BTreeMap::<_, Vec<(_, BTreeMap<String, Vec<&Task>>)>>::new();
    for task in tasks {
        let Some(suite) = &task.suite else { continue };
        let (sides, own) = (
            suites.entry((suite, task.condition)).or_default(),
            parts(task),
        );
        let at = sides
            .iter()
            .position(|(known, _)| *known == own)
            .unwrap_or_else(|| {
                sides.push((own, BTreeMap::new()));
                sides.len() - 1
            });
        sides[at].1.entry(task.id.clone()).or_default().push(task);
    }
    let differs = |at: usize| {
        suites
            .values()
            .flatten()
            .map(|(own, _)| &own[at])
            .collect::<BTreeSet<_>>()
            .len()
            > 1
    };
    let name = |own: &[Option<String>; 4]| {
        let telling: Vec<&str> = own
            .iter()
            .enumerate()
            .filter(|(at, _)| differs(*at))
            .filter_map(|(_, part)| part.as_deref())
            .collect();
        if telling.is_empty() {
            "as it is".into()
        } else {
            telling.join(" · ")
        }
    };
    let mut found = Vec::new();
    for ((suite, _), sides) in &suites {
        let (first, firsts) = &sides[0];
        for (other, others) in &sides[1..] {
            let pairs: Vec<_> = firsts
                .iter()
                .filter_map(|(id, own)| Some((id, [means(own), means(others.get(id)?)])))
                .collect();
            found.extend(
                (!pairs.is_empty()).then(|| contest(suite, [name(first), name(other)], &pairs)),
            );
        }
    }
    found
}

fn means(trials: &[&Task]) -> Means {
    let count = trials.len() as f64;
    let mean = |of: fn(&Task) -> Option<f64>| {
        Some(trials.iter().map(|task| of(task)).sum::<Option<f64>>()? / count)
    };
    Means {
        solved: trials.iter().filter(|task| is_solved(task)).count() as f64 / count,
        cost: mean(|task| task.cost_usd),
        minutes: mean(|task| task.active_minutes),
    }
}

fn contest(suite: &str, names: [String; 2], pairs: &[(&String, [Means; 2])]) -> Contest {
    let over = |term: &dyn Fn(&[Means; 2]) -> Option<[f64; 2]>| {
        pairs
            .iter()
            .map(|(_, pair)| term(pair))
            .collect::<Option<Vec<_>>>()
            .map_or(Estimate::default(), |terms| ratio(&terms))
    };
    let side = |at: usize| {
        // A task that was solved in some of its repeats counts as that share of one.
        let sum: f64 = pairs.iter().map(|(_, pair)| pair[at].solved).sum();
        let solved = share(
            (sum * 1e6).round() as u64,
            pairs.len() as u64 * 1_000_000,
            pairs.len(),
        );
        Side {
            name: names[at].clone(),
            solved: Estimate {
                hits: (sum.fract() == 0.0).then_some(sum as u64),
                n: pairs.len() as u64,
                ..solved
            },
            cost_per_solved: over(&|pair| Some([pair[at].cost?, pair[at].solved])),
            minutes: over(&|pair| Some([pair[at].minutes?, 1.0])),
        }
    };
    let gaps: Vec<f64> = pairs
        .iter()
        .map(|(_, [a, b])| b.solved - a.solved)
        .collect();
    let (solved, (gap, tasks_needed)) = (paired(&gaps), tasks_needed(&gaps));
    Contest {
        suite: suite.into(),
        sides: [0, 1].map(side),
        solved,
        cost: over(&|[a, b]| Some([b.cost? - a.cost?, 1.0])),
        minutes: over(&|[a, b]| Some([b.minutes? - a.minutes?, 1.0])),
        differing: pairs
            .iter()
            .filter(|(_, [a, b])| a.solved != b.solved)
            .map(|(id, pair)| ((*id).clone(), pair.map(|own| own.solved)))
            .collect(),
        is_detectable: solved.enough
            && solved
                .interval
                .is_some_and(|[low, high]| low > 0.0 || high < 0.0),
        tasks_needed,
        gap,
    }
}
