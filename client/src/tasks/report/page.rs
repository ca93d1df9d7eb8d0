//! The report as one HTML file. It has no script.

use lab_protocol::Result;
use lab_protocol::tasks::{Condition, Outcome, Report, Timeline};
use serde_json::json;

use super::{sections, timeline};
use crate::output::thousands;

pub const MARK: &str = r#"<meta name="generator" content="lab informe">"#;

pub fn html(report: &Report) -> Result<String> {
    let (tasks, none) = (&report.tasks, Timeline::default());
    let cards: Vec<_> = tasks
        .iter()
        .map(|task| timeline::card(task, report.timelines.get(&task.uid).unwrap_or(&none)))
        .collect();
    let outcomes = Outcome::ALL
        .iter()
        .copied()
        .map(Some)
        .chain([None])
        .map(|outcome| {
            (
                outcome.map_or("open", Outcome::word),
                tasks.iter().filter(|task| task.outcome == outcome).count(),
            )
        });
    let priced: Vec<f64> = tasks.iter().filter_map(|task| task.cost_usd).collect();
    let values = json!({
        "mark": MARK,
        "style": concat!(include_str!("../../html/cards.css"), include_str!("page.css")),
    "date": jiff::Timestamp::now().strftime("%Y-%m-%d").to_string(),
    "conditions": Condition::ALL.iter().filter(|own| tasks.iter().any(|task| task.condition == **own)).map(|own| (own.to_string(), own.meaning())).collect::<Vec<_>>(),
        "project": report.project.file_name().unwrap_or_default().to_string_lossy(),
        "basis": sections::basis(report),
    "is_filtered": !report.filter.is_empty(),
        "headline": sections::headline(report),
        "outcomes": outcomes.filter(|(_, count)| *count > 0).collect::<Vec<_>>(),
        "cost": (!priced.is_empty()).then(|| format!("${:.2}", priced.iter().sum::<f64>())),
        "priced": priced.len(),
        "tokens": thousands(tasks.iter().filter_map(|task| task.tokens).sum()),
        "trials": sections::trials(report),
        "contests": report.contests.iter().map(super::contests::section).collect::<Vec<_>>(),
    "sections": sections::aggregates(report),
        "cards": cards,
        "images": report.images,
    });
    crate::html::render(include_str!("page.html"), values)
}
