//! All SQL of tasks.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use jiff::Timestamp;
use lab_protocol::Result;
use rusqlite::{OptionalExtension, Params, params};
use serde_json::Value;

use super::sources::{Files, Since, Sources};
use super::trial::{Entry, Fact, Trial, TrialId};
use crate::core::store::Connection;
use crate::usage::span::SpanId;

/// Stores a new trial with no facts, numbered after the others of its task.
pub fn insert(db: &Connection, trial: &Trial) -> Result<TrialId> {
    let sql = "INSERT INTO task_trials (uid, project, worktree, task, number, span, open, terms)
               SELECT ?1, ?2, ?3, ?4, coalesce(max(number), 0) + 1, ?5, ?6, ?7
               FROM task_trials WHERE project = ?2 AND task = ?4";
    let (worktree, terms) = (
        trial.worktree.to_string_lossy(),
        serde_json::to_string(&trial.terms)?,
    );
    db.execute(
        sql,
        params![
            trial.uid,
            trial.project,
            worktree,
            trial.task,
            trial.span,
            trial.open,
            terms
        ],
    )?;
    Ok(db.last_insert_rowid())
}

pub fn append(db: &Connection, trial: TrialId, at: Timestamp, fact: &Fact) -> Result<i64> {
    let sql = "INSERT INTO task_facts (trial, at, fact) VALUES (?, ?, ?)";
    db.execute(
        sql,
        params![trial, at.as_millisecond(), serde_json::to_string(fact)?],
    )?;
    let id = db.last_insert_rowid();
    set_behind(db, &[trial])?;
    if let Fact::Closed(_) = fact {
        db.execute("UPDATE task_trials SET open = 0 WHERE id = ?", [trial])?;
        drop_notes(db, trial)?;
    }
    Ok(id)
}

/// Drops what only an open trial needs.
fn drop_notes(db: &Connection, trial: TrialId) -> Result<()> {
    db.execute("DELETE FROM task_lines WHERE trial = ?", [trial])?;
    db.execute("DELETE FROM task_sources WHERE trial = ?", [trial])?;
    Ok(())
}

/// Takes back a trial's end.
pub fn reopen(db: &Connection, trial: TrialId) -> Result<()> {
    db.execute(
        "DELETE FROM task_facts WHERE trial = ? AND fact ->> 'closed' NOT NULL",
        [trial],
    )?;
    db.execute("UPDATE task_trials SET open = 1 WHERE id = ?", [trial])?;
    Ok(())
}

pub fn sources(db: &Connection, trial: TrialId) -> Result<Option<(Files, Since)>> {
    let mut query = db.prepare_cached("SELECT start, since FROM task_sources WHERE trial = ?")?;
    let row: Option<(String, String)> =
        query.query_row([trial], |row| row.try_into()).optional()?;
    let Some((start, since)) = row else {
        return Ok(None);
    };
    Ok(Some((
        serde_json::from_str(&start)?,
        serde_json::from_str(&since)?,
    )))
}

/// The start is written only once.
pub fn set_sources(db: &Connection, trial: TrialId, sources: &Sources) -> Result<()> {
    let since = serde_json::to_string(&sources.since)?;
    if db.execute(
        "UPDATE task_sources SET since = ? WHERE trial = ?",
        params![since, trial],
    )? == 0
    {
        let start = serde_json::to_string(&sources.start)?;
        db.execute(
            "INSERT INTO task_sources VALUES (?, ?, ?)",
            params![trial, since, start],
        )?;
    }
    Ok(())
}

pub fn set_running(db: &Connection, fact: i64, running: bool) -> Result<()> {
    db.execute(
        "UPDATE task_facts SET running = ? WHERE id = ?",
        params![running, fact],
    )?;
    Ok(())
}

pub fn complete(db: &Connection, id: i64, fact: &Fact) -> Result<()> {
    let sql = "UPDATE task_facts SET running = 0, fact = ? WHERE id = ?";
    db.execute(sql, params![serde_json::to_string(fact)?, id])?;
    db.execute(
        "UPDATE task_trials SET behind = 1 WHERE id = (SELECT trial FROM task_facts WHERE id = ?)",
        [id],
    )?;
    Ok(())
}

/// Takes back an attempt whose program never started.
pub fn withdraw(db: &Connection, fact: i64) -> Result<()> {
    db.execute("DELETE FROM task_facts WHERE id = ? AND running", [fact])?;
    Ok(())
}

/// The facts that are marked as running, with their trials.
pub fn running(db: &Connection) -> Result<Vec<(i64, TrialId)>> {
    let mut query = db.prepare("SELECT id, trial FROM task_facts WHERE running")?;
    Ok(query
        .query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?
        .collect::<Result<_, _>>()?)
}

pub fn get(db: &Connection, id: TrialId) -> Result<Trial> {
    Ok(select(db, "id = ?", [id])?
        .pop()
        .ok_or(rusqlite::Error::QueryReturnedNoRows)?)
}

/// Of every project, oldest first.
pub fn all_ids(db: &Connection) -> Result<Vec<TrialId>> {
    Ok(db
        .prepare("SELECT id FROM task_trials ORDER BY id")?
        .query_map([], |row| row.get(0))?
        .collect::<Result<_, _>>()?)
}

pub fn of_project(db: &Connection, project: &str) -> Result<Vec<Trial>> {
    select(db, "project = ?", [project])
}

pub fn of_task(db: &Connection, project: &str, task: &str) -> Result<Vec<Trial>> {
    select(db, "project = ? AND task = ?", [project, task])
}

pub fn open_in(db: &Connection, worktree: &Path) -> Result<Vec<Trial>> {
    select(db, "open AND worktree = ?", [worktree.to_string_lossy()])
}

/// The trials of some spans, by project.
pub fn of_spans(
    db: &Connection,
    spans: impl IntoIterator<Item = SpanId>,
) -> Result<HashMap<String, Vec<TrialId>>> {
    let mut query = db.prepare_cached("SELECT project, id FROM task_trials WHERE span = ?")?;
    let mut found = HashMap::<String, Vec<TrialId>>::new();
    for span in spans {
        if let Some((project, id)) = query.query_row([span], |row| row.try_into()).optional()? {
            found.entry(project).or_default().push(id);
        }
    }
    Ok(found)
}

/// The trial of the fact that an attempt is named after, or of one that a restore took back in under its name.
pub fn of_attempt(db: &Connection, project: &str, name: &str, fact: i64) -> Result<Option<Trial>> {
    let condition = "id = coalesce((SELECT trial FROM task_facts WHERE id = ?1),
                     (SELECT trial FROM task_facts JOIN task_trials t ON t.id = trial
                      WHERE project = ?2 AND fact ->> '$.attempt.attempt.intento' = ?3))";
    Ok(select(db, condition, params![fact, project, name])?.pop())
}

/// The checkouts in which a project has a task open.
pub fn open_worktrees(db: &Connection, project: &str) -> Result<Vec<String>> {
    let mut query = db.prepare_cached("SELECT DISTINCT worktree FROM task_trials INDEXED BY task_trials_open WHERE open AND project = ?")?;
    Ok(query
        .query_map([project], |row| row.get(0))?
        .collect::<Result<_, _>>()?)
}

pub fn move_worktree(db: &Connection, old: &str, new: &str) -> Result<()> {
    let sql = "UPDATE task_trials SET worktree = ?2, terms = json_set(terms, '$.folder', ?2 || substr(terms ->> 'folder', length(?1) + 1))
               WHERE worktree = ?1";
    db.execute(sql, [old, new])?;
    crate::usage::span::move_worktree(db, old, new)
}

pub fn of_uid(db: &Connection, project: &str, uid: &str) -> Result<Option<Trial>> {
    Ok(select(db, "project = ? AND uid = ?", [project, uid])?.pop())
}

/// Whether the latest finished build in a trial's folder, of whichever task, did not pass.
pub fn folder_is_broken(db: &Connection, trial: &Trial) -> Result<bool> {
    let sql = "SELECT fact ->> '$.attempt.attempt.estado' != 'correcto'
               FROM task_facts CROSS JOIN task_trials ON task_trials.id = trial
               WHERE project = ? AND terms ->> 'folder' = ? AND NOT running
                   AND fact ->> '$.attempt.attempt.tipo' = 'build' AND fact ->> '$.attempt.attempt.proyecto' IS NULL
               ORDER BY task_facts.id DESC LIMIT 1";
    let folder = trial.terms.folder.to_string_lossy();
    Ok(db
        .query_row(sql, params![trial.project, folder], |row| row.get(0))
        .optional()?
        .unwrap_or(false))
}

/// Id, uid and task of each trial of a project, oldest first.
pub fn index(db: &Connection, project: &str) -> Result<Vec<(TrialId, String, String)>> {
    let mut query =
        db.prepare_cached("SELECT id, uid, task FROM task_trials WHERE project = ? ORDER BY id")?;
    let rows = query.query_map([project], |row| Ok((row.get(0)?, row.get(1)?, row.get(2)?)))?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// Oldest first.
fn select(db: &Connection, condition: &str, values: impl Params) -> Result<Vec<Trial>> {
    let mut trials = db.prepare_cached(&format!(
        "SELECT id, uid, project, worktree, task, number, span, open, terms
         FROM task_trials WHERE {condition} ORDER BY id"
    ))?;
    let mut rows = trials.query(values)?;
    let mut found = Vec::new();
    while let Some(row) = rows.next()? {
        found.push(Trial {
            id: row.get(0)?,
            uid: row.get(1)?,
            project: row.get(2)?,
            worktree: row.get::<_, String>(3)?.into(),
            task: row.get(4)?,
            number: row.get(5)?,
            span: row.get(6)?,
            open: row.get(7)?,
            terms: serde_json::from_str(&row.get::<_, String>(8)?)?,
            facts: facts(db, row.get(0)?)?,
        });
    }
    Ok(found)
}

fn facts(db: &Connection, trial: TrialId) -> Result<Vec<Entry>> {
    let mut query = db.prepare_cached(
        "SELECT id, at, running, fact FROM task_facts WHERE trial = ? ORDER BY id",
    )?;
    let entries = query.query_and_then([trial], |row| {
        Ok(Entry {
            id: row.get(0)?,
            at: Timestamp::from_millisecond(row.get(1)?)?,
            running: row.get(2)?,
            fact: serde_json::from_str(&row.get::<_, String>(3)?)?,
        })
    })?;
    entries.collect()
}

pub fn trial_number(db: &Connection, span: SpanId) -> Result<u32> {
    let mut query = db.prepare_cached("SELECT number FROM task_trials WHERE span = ?")?;
    Ok(query
        .query_row([span], |row| row.get(0))
        .optional()?
        .unwrap_or(1))
}

pub fn unfinished_bench_trials(db: &Connection) -> Result<Vec<TrialId>> {
    let mut query =
        db.prepare("SELECT id FROM task_trials WHERE open AND terms ->> 'bench' NOT NULL")?;
    Ok(query
        .query_map([], |row| row.get(0))?
        .collect::<Result<_, _>>()?)
}

pub fn is_open(db: &Connection, trial: TrialId) -> Result<bool> {
    Ok(db
        .prepare_cached("SELECT open FROM task_trials WHERE id = ?")?
        .query_row([trial], |row| row.get(0))?)
}

/// Whether another task was started in a trial's workspace while the trial was open.
pub fn has_company(db: &Connection, trial: TrialId) -> Result<bool> {
    let sql = "SELECT count(*) > 0 FROM task_trials own JOIN task_trials other USING (worktree)
               WHERE own.id = ? AND own.open AND other.id > own.id";
    Ok(db.query_row(sql, [trial], |row| row.get(0))?)
}

pub fn lines(db: &Connection, trial: TrialId) -> Result<HashSet<u64>> {
    let sql = "SELECT hashes FROM task_lines WHERE trial = ?";
    let bytes: Vec<u8> = db
        .query_row(sql, [trial], |row| row.get(0))
        .optional()?
        .unwrap_or_default();
    Ok(bytes
        .as_chunks()
        .0
        .iter()
        .map(|hash| u64::from_le_bytes(*hash))
        .collect())
}

pub fn set_lines(db: &Connection, trial: TrialId, hashes: &HashSet<u64>) -> Result<()> {
    let bytes: Vec<u8> = hashes.iter().flat_map(|hash| hash.to_le_bytes()).collect();
    db.execute(
        "INSERT OR REPLACE INTO task_lines VALUES (?, ?)",
        params![trial, bytes],
    )?;
    Ok(())
}

/// Closes a trial and drops its facts, for a row to take their place.
pub fn clear(db: &Connection, trial: TrialId) -> Result<()> {
    db.execute("DELETE FROM task_facts WHERE trial = ?", [trial])?;
    drop_notes(db, trial)?;
    db.execute("UPDATE task_trials SET open = 0 WHERE id = ?", [trial])?;
    Ok(())
}

/// Stores a trial from which texts were `removed`, and drops their other copies.
pub fn overwrite(db: &Connection, trial: &Trial, removed: &[String]) -> Result<()> {
    let terms = serde_json::to_string(&trial.terms)?;
    db.execute(
        "UPDATE task_trials SET terms = ? WHERE id = ?",
        params![terms, trial.id],
    )?;
    trial
        .facts
        .iter()
        .try_for_each(|entry| complete(db, entry.id, &entry.fact))?;
    // A task's reason may be made of a test's name.
    let sql = "UPDATE task_rows SET fields = json_replace(fields, ?1, ?2)
               WHERE project = ?3 AND EXISTS (SELECT 1 FROM json_each(?4) WHERE instr(fields ->> ?1, value))";
    for field in ["$.motivo", "$.contaminada"] {
        db.execute(
            sql,
            params![
                field,
                lab_protocol::REDACTED,
                trial.project,
                serde_json::json!(removed)
            ],
        )?;
    }
    db.execute(
        "DELETE FROM requests WHERE reply ->> 'id' = ?",
        [&trial.task],
    )?;
    Ok(())
}

/// For a project with no trial: one that has some, and may be meant.
pub fn likely_match(db: &Connection, project: &str) -> Result<Option<std::path::PathBuf>> {
    crate::core::project::likely_match(db, project, "SELECT 1 FROM task_trials WHERE project = ?")
}

pub fn set_behind(db: &Connection, trials: &[TrialId]) -> Result<()> {
    let mut update =
        db.prepare_cached("UPDATE task_trials SET behind = 1 WHERE id = ? AND NOT behind")?;
    Ok(trials
        .iter()
        .try_for_each(|trial| update.execute([trial]).map(drop))?)
}

/// `also`, and the trials of a project whose rows are behind. Each comes with the digest of its last row, and whether
/// the files may lack that.
pub fn behind(
    db: &Connection,
    project: &str,
    also: &[TrialId],
) -> Result<Vec<(TrialId, Option<String>, bool)>> {
    let mut query = db.prepare_cached(
        "SELECT id, written, behind FROM task_trials INDEXED BY task_trials_behind WHERE project = ?1 AND behind
         UNION SELECT t.id, written, behind FROM json_each(?2) CROSS JOIN task_trials t ON t.id = value
               WHERE project = ?1
         ORDER BY 1",
    )?;
    let rows = query.query_map(params![project, serde_json::json!(also)], |row| {
        row.try_into()
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// A trial that has gained a fact since its row was made is still behind.
pub fn set_written(db: &Connection, trial: TrialId, digest: &str, facts: usize) -> Result<()> {
    let mut update = db.prepare_cached("UPDATE task_trials SET written = ?2, behind = ?3 <> (SELECT count(*) FROM task_facts WHERE trial = ?1) WHERE id = ?1")?;
    update.execute(params![trial, digest, facts as i64])?;
    Ok(())
}

/// By uid, each trial of a project and the digest of its last row.
pub fn written(
    db: &Connection,
    project: &str,
) -> Result<HashMap<String, (TrialId, Option<String>)>> {
    let mut query =
        db.prepare_cached("SELECT uid, id, written FROM task_trials WHERE project = ?")?;
    let rows = query.query_map([project], |row| {
        Ok((row.get(0)?, (row.get(1)?, row.get(2)?)))
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

pub fn seen<T: serde::de::DeserializeOwned>(db: &Connection, project: &str) -> Result<Option<T>> {
    let mut query = db.prepare_cached("SELECT seen FROM task_files WHERE project = ?")?;
    let json: Option<String> = query.query_row([project], |row| row.get(0)).optional()?;
    Ok(json.and_then(|json| serde_json::from_str(&json).ok()))
}

pub fn set_seen(db: &Connection, project: &str, seen: &impl serde::Serialize) -> Result<()> {
    db.execute(
        "REPLACE INTO task_files VALUES (?, ?)",
        params![project, serde_json::to_string(seen)?],
    )?;
    Ok(())
}

/// Notes a row of a JSONL file. False if it was already known.
pub fn note_row(
    db: &Connection,
    project: &str,
    digest: &str,
    fields: Option<&str>,
) -> Result<bool> {
    Ok(db.execute(
        "INSERT OR IGNORE INTO task_rows VALUES (?, ?, ?)",
        params![project, digest, fields],
    )? > 0)
}

/// `None` for a row that Lab has never seen, and null for one that it imported.
pub fn row(db: &Connection, project: &str, digest: &str) -> Result<Option<Value>> {
    let mut query =
        db.prepare_cached("SELECT fields FROM task_rows WHERE project = ? AND digest = ?")?;
    Ok(query
        .query_row([project, digest], |row| row.get(0))
        .optional()?)
}

pub fn add_image(db: &Connection, project: &str, name: &str, bytes: &[u8]) -> Result<()> {
    db.execute(
        "INSERT OR IGNORE INTO task_images VALUES (?, ?, ?)",
        params![project, name, bytes],
    )?;
    Ok(())
}

pub fn image(db: &Connection, project: &str, name: &str) -> Result<Option<Vec<u8>>> {
    let sql = "SELECT bytes FROM task_images WHERE project = ? AND name = ?";
    Ok(db
        .query_row(sql, [project, name], |row| row.get(0))
        .optional()?)
}

pub fn remove_image(db: &Connection, project: &str, name: &str) -> Result<()> {
    db.execute(
        "DELETE FROM task_images WHERE project = ? AND name = ?",
        [project, name],
    )?;
    Ok(())
}
