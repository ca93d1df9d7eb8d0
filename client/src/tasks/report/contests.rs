//! Two set-ups against each other, as a table and in words.

use lab_protocol::tasks::{Contest, Estimate, Side};

use super::sections::{Row, Section};
use crate::html::charts::Bar;
use crate::output::count;
use crate::usage::dollars;

fn with_interval(estimate: &Estimate, text: impl Fn(f64) -> String) -> String {
    let ends = estimate.interval.map_or(String::new(), |[low, high]| {
        format!(" ({} to {})", text(low), text(high))
    });
    estimate
        .value
        .map_or("—".into(), |value| text(value) + &ends)
}

fn signed(value: f64, text: fn(f64) -> String) -> String {
    format!(
        "{}{}",
        if value < 0.0 { "-" } else { "+" },
        text(value.abs())
    )
}

fn time(minutes: f64) -> String {
    if minutes < 2.0 {
        format!("{:.1} s", minutes * 60.0)
    } else {
        format!("{minutes:.1} min")
    }
}

pub fn section(contest: &Contest) -> Section {
    let side = |side: &Side| Row {
        cells: vec![
            side.name.clone(),
            with_interval(&side.solved, |share| format!("{:.0}%", share * 100.0)),
            with_interval(&side.cost_per_solved, dollars),
            with_interval(&side.minutes, time),
        ],
        bar: side
            .solved
            .value
            .map(|value| Bar::new(value, side.solved.interval, (0.0, 1.0))),
        weak: !side.solved.enough,
    };
    let [first, second] = &contest.sides;
    Section {
        title: format!(
            "{} against {}, paired over {} of {}",
            second.name,
            first.name,
            count(contest.solved.n as usize, "task"),
            contest.suite
        ),
        note: answer(contest),
        header: vec![
            "Set-up",
            "Solved (95%)",
            "Cost per solved task",
            "Time of a trial",
        ],
        rows: contest.sides.iter().map(side).collect(),
        axis: ["0%".into(), "100%".into()],
    }
}

fn answer(contest: &Contest) -> String {
    let [first, second] = contest.sides.each_ref().map(|side| &side.name);
    let gap = with_interval(&contest.solved, |share| {
        format!("{:+.0}", (share * 100.0).round() + 0.0)
    });
    let mut lines = vec![match contest.solved.value {
        Some(value) if contest.is_detectable => format!(
            "{} solves more tasks. Against {first}, {second} is at {gap} points.",
            if value > 0.0 { second } else { first }
        ),
        _ => format!(
            "No detectable difference in tasks solved: {gap} points. It would take about {} tasks to show one of {:.0} points.",
            contest.tasks_needed,
            contest.gap * 100.0
        ),
    }];
    for (what, estimate, text) in [
        ("cost", &contest.cost, dollars as fn(f64) -> String),
        ("time", &contest.minutes, time),
    ] {
        let is_clear = estimate
            .interval
            .is_some_and(|[low, high]| low > 0.0 || high < 0.0);
        let remark = if is_clear {
            ""
        } else {
            ", which is no detectable difference"
        };
        lines.extend(estimate.value.map(|_| {
            format!(
                "The {what} of a trial with {second}: {}{remark}.",
                with_interval(estimate, |value| signed(value, text))
            )
        }));
    }
    for (at, name) in [first, second].into_iter().enumerate() {
        let won: Vec<&str> = contest
            .differing
            .iter()
            .filter(|(_, shares)| shares[at] > shares[1 - at])
            .map(|(id, _)| id.as_str())
            .collect();
        lines
            .extend((!won.is_empty()).then(|| format!("{name} did better on {}.", won.join(", "))));
    }
    lines.join("\n")
}
