//! Which trials a benchmark has run.

use lab_protocol::Result;
use lab_protocol::bench::PlannedTrial;
use rusqlite::{ToSql, params};

use crate::core::store::Connection;
use crate::tasks::trial::TrialId;

/// What makes two runs the same benchmark, so that the second resumes the first.
pub struct Series {
    pub project: String,
    pub suite: String,
    pub agent: String,
}

fn setup(place: &PlannedTrial) -> String {
    let variant = place.variant.as_deref().unwrap_or_default();
    format!("{} {} {variant}", place.version, place.setup)
}

/// Whether the suite has trials of a set-up that is not in this plan.
pub fn has_other_setups(db: &Connection, series: &Series, plan: &[PlannedTrial]) -> Result<bool> {
    let known = serde_json::to_string(&plan.iter().map(setup).collect::<Vec<_>>())?;
    let sql = "SELECT EXISTS (SELECT 1 FROM bench_trials
               WHERE (project, suite) = (?, ?) AND version NOT IN (SELECT value FROM json_each(?)))";
    Ok(
        db.query_row(sql, params![series.project, series.suite, known], |row| {
            row.get(0)
        })?,
    )
}

fn with_place<T>(
    series: &Series,
    place: &PlannedTrial,
    work: impl FnOnce(&[&dyn ToSql]) -> T,
) -> T {
    let (condition, model) = (
        place.condition.word(),
        place.model.as_deref().unwrap_or_default(),
    );
    work(params![
        series.project,
        series.suite,
        place.id,
        setup(place),
        condition,
        series.agent,
        model,
        place.repeat
    ])
}

pub fn insert(
    db: &Connection,
    series: &Series,
    place: &PlannedTrial,
    trial: TrialId,
) -> Result<()> {
    let sql = format!("INSERT INTO bench_trials VALUES ({trial}, ?, ?, ?, ?, ?, ?, ?, ?)");
    with_place(series, place, |values| db.execute(&sql, values))?;
    Ok(())
}

/// The last trial that was run for a place in the plan.
pub fn latest(db: &Connection, series: &Series, place: &PlannedTrial) -> Result<Option<TrialId>> {
    let mut query = db.prepare_cached(
        "SELECT max(trial) FROM bench_trials
         WHERE (project, suite, task, version, condition, agent, model, repeat) = (?, ?, ?, ?, ?, ?, ?, ?)",
    )?;
    Ok(with_place(series, place, |values| {
        query.query_row(values, |row| row.get(0))
    })?)
}
