//! The report as titled tables, which every format shares.

use std::collections::BTreeMap;

use lab_protocol::tasks::*;
use serde::Serialize;

use crate::html::charts::Bar;
use crate::output::{count, thousands};
use crate::tasks::text::{by_eye, causes, known};
use crate::usage::dollars;

const NONE: &str = "—";

#[derive(Serialize)]
pub struct Section {
    pub title: String,
    /// How to read it.
    pub note: String,
    pub header: Vec<&'static str>,
    pub rows: Vec<Row>,
    /// The labels at the two ends of its bars.
    pub axis: [String; 2],
}

#[derive(Serialize)]
pub struct Row {
    pub cells: Vec<String>,
    pub bar: Option<Bar>,
    /// Too little data.
    pub weak: bool,
}

#[derive(Clone, Copy)]
enum Scale {
    Share,
    Difference,
    /// From zero to this.
    Number(f64),
}

impl Scale {
    fn text(self, value: f64) -> String {
        match self {
            Self::Share => format!("{:.0}%", value * 100.0),
            Self::Difference => format!("{:+.0} pts", (value * 100.0).round() + 0.0),
            Self::Number(_) => format!("{}", (value * 10.0).round() / 10.0),
        }
    }

    fn ends(self) -> (f64, f64) {
        match self {
            Self::Share => (0.0, 1.0),
            Self::Difference => (-1.0, 1.0),
            Self::Number(top) => (0.0, top.max(1.0)),
        }
    }

    fn bar(self, estimate: &Estimate) -> Option<Bar> {
        Some(Bar::new(estimate.value?, estimate.interval, self.ends()))
    }

    /// The value, the interval and the n.
    fn cells(self, estimate: &Estimate) -> [String; 3] {
        let interval = estimate.interval.map(|[low, high]| {
            format!(
                "{} to {}",
                self.text(low).trim_end_matches(" pts"),
                self.text(high)
            )
        });
        let n = estimate.hits.map_or(thousands(estimate.n), |hits| {
            format!("{} of {}", thousands(hits), thousands(estimate.n))
        });
        [
            estimate.value.map_or(NONE.into(), |value| self.text(value)),
            interval.unwrap_or(NONE.into()),
            n,
        ]
    }

    fn row(self, label: impl Into<String>, estimate: &Estimate) -> Row {
        self.remarked(
            label,
            estimate,
            if estimate.enough {
                ""
            } else {
                "too little data"
            },
        )
    }

    fn remarked(self, label: impl Into<String>, estimate: &Estimate, remark: &str) -> Row {
        let cells = [label.into()]
            .into_iter()
            .chain(self.cells(estimate))
            .chain([remark.to_owned()]);
        Row {
            cells: cells.collect(),
            bar: self.bar(estimate),
            weak: !estimate.enough,
        }
    }
}

/// An axis that holds all of `estimates`.
fn axis<'a>(estimates: impl IntoIterator<Item = &'a Estimate>) -> Scale {
    let tops = estimates
        .into_iter()
        .filter_map(|one| one.interval.map(|ends| ends[1]).or(one.value));
    Scale::Number(tops.fold(0.0, f64::max) * 1.1)
}

pub fn name(task: &Task) -> String {
    if task.trial > 1 {
        format!("{} #{}", task.id, task.trial)
    } else {
        task.id.clone()
    }
}

/// Tokens that no transcript gave are unknown, not zero.
pub fn known_tokens(task: &Task, tokens: Option<u64>) -> Option<u64> {
    if task.tokens == Some(0) { None } else { tokens }
}

pub fn trials(report: &Report) -> Section {
    let row = |task: &Task| {
        let tokens = |tokens| known_tokens(task, tokens).map_or(NONE.into(), thousands);
        let outcome = task.outcome.map_or("open", Outcome::word);
        let why = report
            .left_out
            .get(&task.uid)
            .filter(|why| *why != outcome)
            .map(String::as_str)
            .or(task.unseen.then_some("attempts unseen"))
            .map(|why| format!(" ({why})"));
        let cells = vec![
            name(task),
            [
                Some(task.model.as_deref().unwrap_or(NONE)),
                task.variant.as_deref(),
            ]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" · "),
            task.condition.to_string(),
            task.difficulty
                .map_or(NONE.into(), |level| level.to_string()),
            format!("{} ({})", known(task.builds), known(task.failed_builds)),
            format!("{} ({})", known(task.runs), known(task.failed_runs)),
            known(task.intervention_count),
            tokens(task.output),
            tokens(task.tokens),
            task.cost_usd.map_or(NONE.into(), dollars),
            format!("{outcome}{}{}", by_eye(task), why.unwrap_or_default()),
            if task.tallies.is_empty() {
                NONE.into()
            } else {
                causes(task)
            },
        ];
        Row {
            cells,
            bar: None,
            weak: report.left_out.contains_key(&task.uid),
        }
    };
    Section {
        title: "Trials".into(),
        note: "Failed builds and runs are in brackets. A star marks a cause that a person or the agent declared.".into(),
        header: vec![
            "Task",
            "Model",
            "Cond.",
            "Diff.",
            "Builds",
            "Runs",
            "Interv.",
            "Tokens out",
            "All tokens",
            "Cost",
            "Result",
            "Causes",
        ],
        rows: report.tasks.iter().map(row).collect(),
        axis: Default::default(),
    }
}

fn estimates(
    title: &'static str,
    subject: &'static str,
    note: &'static str,
    (scale, rows): (Scale, Vec<Row>),
) -> Section {
    Section {
        axis: <[f64; 2]>::from(scale.ends()).map(|end| scale.text(end)),
        title: title.into(),
        note: note.into(),
        header: vec![subject, "Value", "95% interval", "n", ""],
        rows,
    }
}

fn both(scale: Scale, label: &str, rates: &Rates) -> [Row; 2] {
    [
        scale.row(format!("{label}: pass@1"), &rates.first_try),
        scale.row(format!("{label}: solved"), &rates.solved),
    ]
}

pub fn headline(report: &Report) -> Section {
    let rows = vec![
        Scale::Share.row("pass@1", &report.overall.first_try),
        Scale::Share.row("Solved with no help", &report.overall.solved),
        axis([&report.invention]).row("A1 per 100 API calls", &report.invention),
    ];
    let note = "pass@1 is green with no failed build or run and no help. An API call is a `.Member` or `new Type` that \
                the inventory has, in a line of C# that was new to a build; each invented name adds one call and one A1.";
    estimates("Rates", "Measure", note, (Scale::Share, rows))
}

fn costs(report: &Report) -> Section {
    let named = [
        ("model", &report.spending_by_model),
        ("condition", &report.spending_by_condition),
    ];
    let groups = named.into_iter().flat_map(|(kind, groups)| {
        groups
            .iter()
            .map(move |(name, own)| (format!("{name}: {kind}"), own))
    });
    let groups: Vec<_> = [("All".to_owned(), &report.spending)]
        .into_iter()
        .chain(groups)
        .filter(|(_, own)| own.priced > 0)
        .collect();
    let top = groups
        .iter()
        .filter_map(|(_, own)| own.per_solved)
        .fold(0.0, f64::max)
        * 1.1;
    let row = |(label, own): (String, &Spending)| Row {
        cells: vec![
            label,
            own.per_solved.map_or(NONE.into(), dollars),
            dollars(own.usd),
            format!("{} of {}", own.solved, own.priced),
            String::new(),
        ],
        bar: own
            .per_solved
            .filter(|_| top > 0.0)
            .map(|value| Bar::new(value, None, (0.0, top))),
        weak: false,
    };
    Section {
        title: "Cost".into(),
        note: "At list prices, over the trials whose cost is known. The cost of a solved task includes the failed ones.".into(),
        header: vec!["Trials", "Per solved", "In all", "Solved", ""],
        rows: groups.into_iter().map(row).collect(),
        axis: [0.0, top].map(dollars),
    }
}

pub fn aggregates(report: &Report) -> Vec<Section> {
    let groups = |groups: &BTreeMap<String, Rates>| {
        groups
            .iter()
            .flat_map(|(label, rates)| both(Scale::Share, label, rates))
            .collect()
    };
    let iterations = axis(report.iterations.values());
    let weight = |weight: &Weight| {
        let declared = if weight.declared > 0 {
            format!(" ({} declared)", weight.declared)
        } else {
            String::new()
        };
        Scale::Share.row(
            format!("{} {}{declared}", weight.fault, weight.fault.meaning()),
            &weight.share,
        )
    };
    let hypothesis = |one: &Hypothesis| {
        let scale = if one.id == "H1" {
            Scale::Difference
        } else {
            Scale::Share
        };
        scale.remarked(
            format!("{} {}: {}", one.id, one.claim, one.measure),
            &one.evidence,
            &one.finding,
        )
    };
    let effects = [
        ("Feedback, C0 − C2", &report.feedback),
        ("Reference, C0 − C1", &report.reference),
    ];
    let sections = [
        estimates(
            "Why the agent fails",
            "Hypothesis",
            "The evidence for each of the seven hypotheses. H1 is a difference, whose axis runs from −100 to +100 points.",
            (
                Scale::Share,
                report.hypotheses.iter().map(hypothesis).collect(),
            ),
        ),
        estimates(
            "Causes",
            "Cause",
            "Each cause's share of all causes. A cause counts once in each failed attempt.",
            (Scale::Share, report.weights.iter().map(weight).collect()),
        ),
        estimates(
            "Iterations until green",
            "Expected difficulty",
            "The median over the trials that turned green, of their failed builds and runs plus one.",
            (
                iterations,
                report
                    .iterations
                    .iter()
                    .map(|(level, median)| iterations.row(format!("Difficulty {level}"), median))
                    .collect(),
            ),
        ),
        estimates(
            "What feedback and the reference are worth",
            "Comparison",
            "Paired by task, within one model and one statement; n is the number of tasks. Above zero, C0 did better.",
            (
                Scale::Difference,
                effects
                    .iter()
                    .flat_map(|(label, effect)| both(Scale::Difference, label, &effect.difference))
                    .collect(),
            ),
        ),
        estimates(
            "By condition",
            "Condition",
            "Not paired: the conditions may have had different tasks.",
            (Scale::Share, groups(&report.by_condition)),
        ),
        estimates(
            "By model",
            "Model",
            "Not paired: the models may have had different tasks.",
            (Scale::Share, groups(&report.by_model)),
        ),
        costs(report),
    ];
    sections
        .into_iter()
        .filter(|section| !section.rows.is_empty())
        .collect()
}

/// What the rates rest on, and what they leave out.
pub fn basis(report: &Report) -> Vec<String> {
    let mut reasons = BTreeMap::<&str, usize>::new();
    report
        .left_out
        .values()
        .for_each(|why| *reasons.entry(why).or_default() += 1);
    let reasons: Vec<String> = reasons
        .iter()
        .map(|(why, times)| format!("{times} {why}"))
        .collect();
    let left_out = if reasons.is_empty() {
        String::new()
    } else {
        format!(" Left out: {}.", reasons.join(", "))
    };
    let mut lines = vec![format!(
        "Rates rest on {} of {}.{left_out}",
        report.overall.solved.n,
        count(report.tasks.len(), "trial")
    )];
    if !report.filter.is_empty() {
        lines.push(format!("Filtered: only {}.", report.filter.join(", ")));
    }
    let seen = report
        .tasks
        .iter()
        .filter(|task| !by_eye(task).is_empty())
        .count();
    if seen > 0 {
        lines.push(format!(
            "A person's eye, and no test, closed {}.",
            count(seen, "trial")
        ));
    }
    if report.unseen > 0 {
        lines.push(format!(
            "pass@1 also leaves out {}, whose attempts Lab could not see.",
            count(report.unseen as usize, "trial")
        ));
    }
    if report.unimported > 0 {
        lines.push(format!(
            "tareas.jsonl has {} that this report lacks; `lab import` adds them.",
            count(report.unimported as usize, "row")
        ));
    }
    lines
}
