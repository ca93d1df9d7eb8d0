//! `lab usage --explain`, for a terminal.

use lab_protocol::usage::{CostCause, Explanation, Totals};

use super::{cost, dollars, rebuilds};
use crate::output::{bar, bold, dim, plain, table};

pub const METHOD: &str = "An exact figure is whole responses or counted tokens. An apportioned one is a share of the prompts' cost, by \
    what each part added to them and for how long it was carried along. Unexplained is history whose transcripts are gone.";

pub fn kind(cause: &CostCause) -> &'static str {
    if cause.exact { "exact" } else { "apportioned" }
}

pub fn text(why: &Explanation, totals: &Totals) -> String {
    let (whole, top) = (
        totals.priced_cost_usd,
        why.causes.first().map_or(0.0, |cause| cause.cost_usd),
    );
    let row = |cause: &CostCause| {
        let share = format!("{:.0}%", cause.cost_usd / whole * 100.0);
        vec![
            cause.cause.clone(),
            dollars(cause.cost_usd),
            share,
            kind(cause).into(),
            bar(cause.cost_usd, top),
        ]
    };
    let rows: Vec<_> = why
        .causes
        .iter()
        .map(row)
        .chain([vec!["total".into(), cost(totals)]])
        .collect();
    let mut lines = vec![
        table(&["cause", "cost", "share", "", ""], &rows),
        dim(METHOD),
    ];
    if !why.rebuilds.is_empty() {
        lines.push(format!("\n{}.", rebuilds(&why.rebuilds)));
    }
    if !why.savings.is_empty() {
        lines.push(format!("\n{}", bold("What would have saved most")));
        lines.extend(why.savings.iter().map(|saving| {
            format!(
                "{:>10}  {}",
                dollars(saving.cost_usd),
                plain(&saving.advice)
            )
        }));
    }
    lines.join("\n")
}
