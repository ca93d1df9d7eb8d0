//! `lab usage --html`: one file, with no script.

use std::collections::BTreeMap;

use jiff::ToSpan;
use jiff::civil::Date;
use lab_base::paths::file_name;
use lab_protocol::Result;
use lab_protocol::study::word;
use lab_protocol::usage::{Conversation, Pictures, Report};
use serde_json::{Value, json};

use super::explanation::{METHOD, kind};
use super::{cost, dollars, rebuilds};
use crate::html::charts::{Bar, percent, step_line};
use crate::output::{count, thousands};

pub const MARK: &str = r#"<meta name="generator" content="lab usage">"#;
/// As many as the stylesheet has colours. The last stands for all others.
const SERIES: usize = 7;
const ROWS: usize = 12;
const MAX_COLUMNS: i32 = 120;

/// `basis` says what the figures cover.
pub fn html(report: &Report, basis: Vec<String>) -> Result<String> {
    let (pictures, why) = (
        report.pictures.clone().unwrap_or_default(),
        report.explanation.clone().unwrap_or_default(),
    );
    let totals = &report.totals;
    let rebuilt = why
        .rebuilds
        .iter()
        .filter_map(|rebuild| rebuild.cost_usd)
        .sum::<f64>()
        + 0.0;
    let prompts = (totals.tokens() - totals.output).max(1);
    let mut values = json!({
        "mark": MARK,
        "style": concat!(include_str!("../html/cards.css"), include_str!("page.css")),
        "basis": basis,
        "method": METHOD,
        "tiles": [
            ["Cost at list prices", cost(totals), count(totals.responses as usize, "response")],
            ["Read from the cache", format!("{:.0}%", percent(totals.cache_read as f64, prompts as f64)), format!("of {} tokens in", thousands(prompts))],
            ["Rebuilds of the cache", dollars(rebuilt), rebuilds(&why.rebuilds)],
        ],
        "causes": bars(why.causes.iter().map(|cause| (cause.cause.as_str(), kind(cause), cause.cost_usd))),
        "projects": bars(pictures.projects.iter().map(|row| (file_name(&row.key), "", row.totals.priced_cost_usd))),
        "savings": why.savings.iter().map(|saving| [dollars(saving.cost_usd), saving.advice.clone()]).collect::<Vec<_>>(),
        "sessions": pictures.sessions.iter().map(session).collect::<Vec<_>>(),
    });
    over_time(&pictures, &mut values);
    crate::html::render(include_str!("page.html"), values)
}

/// The first few of rows that are in order, and the rest as one.
fn bars<'a>(rows: impl Iterator<Item = (&'a str, &'a str, f64)>) -> Value {
    let mut rows: Vec<_> = rows.collect();
    if rows.len() > ROWS {
        let rest = rows.drain(ROWS - 1..).map(|(.., amount)| amount).sum();
        rows.push(("all others", "", rest));
    }
    let top = rows
        .iter()
        .map(|(.., amount)| *amount)
        .fold(f64::MIN_POSITIVE, f64::max);
    rows.into_iter()
        .map(|(label, remark, amount)| {
            json!([
                label,
                remark,
                Bar::new(amount, None, (0.0, top)),
                dollars(amount)
            ])
        })
        .collect()
}

fn over_time(pictures: &Pictures, values: &mut Value) {
    let days: Vec<(Date, String, f64)> = pictures
        .days
        .iter()
        .filter_map(|(day, agent, model, cost)| {
            Some((day.parse().ok()?, format!("{agent} · {model}"), *cost))
        })
        .collect();
    let (Some((first, ..)), Some((last, ..))) = (days.first(), days.last()) else {
        return;
    };
    let mut sums = BTreeMap::<&str, f64>::new();
    days.iter()
        .for_each(|(_, name, cost)| *sums.entry(name).or_default() += cost);
    let mut series = Vec::from_iter(sums);
    series.sort_by(|a, b| b.1.total_cmp(&a.1));
    if series.len() > SERIES {
        let rest = series.drain(SERIES - 1..).map(|(_, cost)| cost).sum();
        series.push(("all others", rest));
    }
    let since = |day: &Date| (day.duration_since(*first).as_hours() / 24) as i32;
    let width = since(last) / MAX_COLUMNS + 1;
    let mut columns = vec![[0.0; SERIES]; (since(last) / width + 1) as usize];
    for (day, name, cost) in &days {
        columns[(since(day) / width) as usize][series
            .iter()
            .position(|(own, _)| own == name)
            .unwrap_or(SERIES - 1)] += cost;
    }
    let top = columns
        .iter()
        .map(|column| column.iter().sum::<f64>())
        .fold(0.01, f64::max);
    let column = |(parts, at): (&[f64; SERIES], i32)| {
        let heights = parts
            .iter()
            .enumerate()
            .filter(|(_, cost)| **cost > 0.0)
            .map(|(series, cost)| (series, percent(*cost, top)));
        json!([
            format!(
                "{}: {}",
                first.saturating_add((at * width).days()),
                dollars(parts.iter().sum())
            ),
            heights.collect::<Vec<_>>()
        ])
    };
    values["columns"] = columns.iter().zip(0..).map(column).collect();
    values["series"] = series
        .iter()
        .map(|(name, cost)| json!([name, dollars(*cost)]))
        .collect();
    values["period"] = json!(if width == 1 {
        "day".into()
    } else {
        format!("{width} days")
    });
    (values["top"], values["ends"]) = (
        json!([top, top / 2.0].map(dollars)),
        json!([first.to_string(), last.to_string()]),
    );
}

fn session(session: &Conversation) -> Value {
    let Conversation { row, turns, .. } = session;
    let (top, length) = (
        turns
            .iter()
            .map(|(tokens, _)| *tokens)
            .max()
            .unwrap_or(0)
            .max(1),
        turns.len() as f64,
    );
    let steps = turns
        .iter()
        .enumerate()
        .map(|(at, (tokens, _))| (at as f64 / length, *tokens as f64 / top as f64));
    let marks = turns.iter().enumerate().filter_map(|(at, (_, rebuild))| {
        let rebuild = rebuild.as_ref()?;
        Some((
            percent(at as f64, length),
            format!(
                "{} tokens, {}",
                thousands(rebuild.tokens),
                word(rebuild.reason)
            ),
        ))
    });
    json!({
        "cost": cost(&row.totals),
        "project": file_name(row.project.as_deref().unwrap_or_default()),
        "facts": format!("{} · {} · {} · {}", session.started.strftime("%Y-%m-%d"), session.agent, row.models.join(", "), row.key),
        "points": (!turns.is_empty()).then(|| step_line(steps)),
        "rebuilds": marks.collect::<Vec<_>>(),
        "top": [thousands(top), thousands(top / 2)],
        "ends": ["turn 1", format!("turn {}", turns.len())],
    })
}
