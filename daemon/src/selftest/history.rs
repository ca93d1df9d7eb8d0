//! The selftest's SQL: past runs, and the folders that are watched.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lab_protocol::Result;
use lab_protocol::selftest::{Report, Run};
use rusqlite::{OptionalExtension, params};

use super::subject::{ABSENT, Caller, Digests, digest};
use crate::core::store::Connection;

/// The files that differ. One that no hook names any more counts only if it has itself changed.
pub fn changed(dir: &Path, before: &Digests, after: &Digests) -> Vec<String> {
    let paths: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let differs = |path: &&String| {
        let now = after
            .get(*path)
            .cloned()
            .unwrap_or_else(|| digest(&dir.join(path)));
        before.get(*path).map_or(ABSENT, String::as_str) != now
    };
    paths.into_iter().filter(differs).cloned().collect()
}

pub fn add(db: &Connection, report: &Report, files: &Digests) -> Result<()> {
    let run = Run {
        at: jiff::Timestamp::now(),
        ok: report.ok,
        changed: tested(db, &report.dir)?
            .map(|before| changed(&report.dir, &before, files))
            .unwrap_or_default(),
        verdicts: report
            .probes
            .iter()
            .map(|probe| (probe.id.clone(), probe.verdict))
            .collect(),
        miswired: report.wiring.len(),
        findings: report.findings.len(),
    };
    let row = params![
        report.dir.to_string_lossy(),
        serde_json::to_string(&run)?,
        serde_json::to_string(files)?
    ];
    db.execute(
        "INSERT INTO selftest_runs (dir, run, files) VALUES (?, ?, ?)",
        row,
    )?;
    Ok(())
}

/// The files as the last run saw them.
pub fn tested(db: &Connection, dir: &Path) -> Result<Option<Digests>> {
    let sql = "SELECT files FROM selftest_runs WHERE dir = ? ORDER BY id DESC LIMIT 1";
    let files: Option<String> = db
        .query_row(sql, [dir.to_string_lossy()], |row| row.get(0))
        .optional()?;
    Ok(files
        .map(|files| serde_json::from_str(&files))
        .transpose()?)
}

/// Newest first.
pub fn runs(db: &Connection, dir: &Path) -> Result<Vec<Run>> {
    let mut query =
        db.prepare_cached("SELECT run FROM selftest_runs WHERE dir = ? ORDER BY id DESC")?;
    query
        .query_map([dir.to_string_lossy()], |row| row.get::<_, String>(0))?
        .map(|run| Ok(serde_json::from_str(&run?)?))
        .collect()
}

/// Of every folder, oldest first.
pub fn all_runs(db: &Connection) -> Result<Vec<(String, Run)>> {
    let mut query = db.prepare("SELECT dir, run FROM selftest_runs ORDER BY id")?;
    let rows = query.query_map([], |row| <(String, String)>::try_from(row))?;
    rows.map(|row| {
        row.map_err(Into::into)
            .and_then(|(dir, run)| Ok((dir, serde_json::from_str(&run)?)))
    })
    .collect()
}

pub fn watches(db: &Connection) -> Result<Vec<(PathBuf, Caller)>> {
    let mut query = db.prepare_cached("SELECT dir, places FROM selftest_watches ORDER BY dir")?;
    let rows = query.query_map([], |row| <(String, String)>::try_from(row))?;
    rows.map(|row| {
        row.map_err(Into::into)
            .and_then(|(dir, places)| Ok((dir.into(), serde_json::from_str(&places)?)))
    })
    .collect()
}

pub fn watch(db: &Connection, dir: &Path, caller: &Caller) -> Result<()> {
    db.execute(
        "INSERT OR REPLACE INTO selftest_watches VALUES (?, ?)",
        params![dir.to_string_lossy(), serde_json::to_string(caller)?],
    )?;
    Ok(())
}

/// False if it was not watched.
pub fn unwatch(db: &Connection, dir: &Path) -> Result<bool> {
    Ok(db.execute(
        "DELETE FROM selftest_watches WHERE dir = ?",
        [dir.to_string_lossy()],
    )? > 0)
}
