//! The ledger's SQL.

use jiff::Timestamp;
use lab_protocol::Result;
use lab_protocol::ledger::{CitedAttempt, Event};
use rusqlite::{Params, Row, params};
use serde_json::{Value, json};

pub use self::anchors::*;
pub use self::origins::*;
use super::jsonl;
use crate::core::store::Connection;

mod anchors;
mod origins;

/// An event's position in the order of recording.
pub type Seq = i64;

/// An event to store.
#[derive(Default)]
pub struct Entry {
    pub session: String,
    pub event: Event,
    pub line: String,
    pub attempts: Vec<CitedAttempt>,
    /// The digest of the shared file that it was read from.
    pub file: Option<String>,
}

impl Entry {
    pub fn new(session: &str, object: &Value) -> Self {
        Self {
            session: session.to_owned(),
            event: jsonl::event(object),
            line: object.to_string(),
            ..Self::default()
        }
    }
}

pub struct Stored {
    pub seq: Seq,
    /// Nothing withdraws or supersedes it on any branch.
    pub current: bool,
    pub entry: Entry,
}

pub struct Count {
    pub kind: String,
    pub semantic: bool,
    pub events: u64,
}

fn all<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    read: impl FnMut(&Row) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    Ok(db
        .prepare_cached(sql)?
        .query_map(params, read)?
        .collect::<Result<_, _>>()?)
}

fn column<T: rusqlite::types::FromSql>(
    db: &Connection,
    sql: &str,
    params: impl Params,
) -> Result<Vec<T>> {
    all(db, sql, params, |row| row.get(0))
}

fn execute(db: &Connection, sql: &str, params: impl Params) -> Result<()> {
    db.prepare_cached(sql)?.execute(params)?;
    Ok(())
}

fn events(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Stored>> {
    let sql = format!(
        "SELECT seq, current, session, line, attempts, file FROM ledger_events WHERE {condition}"
    );
    let rows = all(db, &sql, params, |row| {
        <(Seq, bool, String, String, Option<String>, Option<String>)>::try_from(row)
    })?;
    let stored = rows
        .into_iter()
        .map(|(seq, current, session, line, attempts, file)| {
            let event = jsonl::event(&serde_json::from_str(&line)?);
            let attempts = attempts.map_or(Ok(Vec::new()), |json| serde_json::from_str(&json))?;
            Ok(Stored {
                seq,
                current,
                entry: Entry {
                    session,
                    event,
                    line,
                    attempts,
                    file,
                },
            })
        });
    stored.collect()
}

/// Appends an event, and keeps everything that is derived from events in step.
pub fn append(db: &Connection, project: &str, entry: &Entry) -> Result<Seq> {
    let Entry {
        session,
        event,
        line,
        attempts,
        file,
    } = entry;
    let semantic = event.is_checkpoint();
    let current =
        semantic && !event.is_withdrawn() && successors(db, project, &event.id)?.is_empty();
    let at = event.timestamp.parse().ok().map(Timestamp::as_millisecond);
    let attempts = (!attempts.is_empty()).then(|| json!(attempts));
    execute(
        db,
        "INSERT INTO ledger_events (project, id, session, semantic, type, at, current, line, attempts, file) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            project, event.id, session, semantic, event.kind, at, current, line, attempts, file
        ],
    )?;
    let seq = db.last_insert_rowid();
    execute(
        db,
        "INSERT OR REPLACE INTO ledger_sessions VALUES (?, ?, ?, ?, 1)",
        params![project, session, seq, event.id],
    )?;
    if semantic {
        link(db, project, seq, event)?;
    }
    Ok(seq)
}

/// Puts what a shared file now says in the place of what it said.
pub fn rewrite(db: &Connection, project: &str, seq: Seq, entry: &Entry) -> Result<()> {
    let Entry {
        event, line, file, ..
    } = entry;
    execute(
        db,
        "UPDATE ledger_events SET type = ?, line = ?, file = ? WHERE seq = ?",
        params![event.kind, line, file, seq],
    )?;
    execute(
        db,
        "DELETE FROM ledger_anchors WHERE event = ?1 AND version IS NULL OR version = ?1",
        [seq],
    )?;
    let mut ids: Vec<String> = column(
        db,
        "DELETE FROM ledger_links WHERE event = ? RETURNING target",
        [seq],
    )?;
    ids.push(event.id.clone());
    link(db, project, seq, event)?;
    for id in ids {
        let stands = find(db, project, &id)?.is_some_and(|found| {
            found.entry.event.is_checkpoint() && !found.entry.event.is_withdrawn()
        });
        let current = stands && successors(db, project, &id)?.is_empty();
        execute(
            db,
            "UPDATE ledger_events SET current = ? WHERE project = ? AND id = ?",
            params![current, project, id],
        )?;
    }
    unindex(db)?;
    revise(db, project, &event.id, file.as_deref().unwrap_or_default())
}

/// Derives a checkpoint's weight, and what it makes of others.
fn link(db: &Connection, project: &str, seq: Seq, event: &Event) -> Result<()> {
    execute(
        db,
        "UPDATE ledger_events SET weight = (SELECT weight FROM ledger_weights WHERE seq = ?1) WHERE seq = ?1",
        [seq],
    )?;
    for target in &event.supersedes {
        execute(
            db,
            "INSERT OR IGNORE INTO ledger_links VALUES (?, ?, ?)",
            params![project, target, seq],
        )?;
        execute(
            db,
            "UPDATE ledger_events SET current = 0 WHERE project = ? AND id = ?",
            [project, target],
        )?;
        // The target's views change, and so do those of its rivals, whose conflict begins or ends.
        let mut touched = vec![target.clone()];
        let replaced = find(db, project, target)?
            .map(|found| found.entry.event.supersedes)
            .unwrap_or_default();
        for contested in replaced.iter().chain([target]) {
            touched.extend(
                successors(db, project, contested)?
                    .into_iter()
                    .map(|successor| successor.entry.event.id),
            );
        }
        for id in touched {
            revise(db, project, &id, &event.id)?;
        }
    }
    Ok(())
}

/// Outdates the views of the session that recorded `id`.
fn revise(db: &Connection, project: &str, id: &str, revision: &str) -> Result<()> {
    let sql = "UPDATE ledger_sessions SET revision = ?3, behind = 1
               WHERE project = ?1 AND session = (SELECT session FROM ledger_events WHERE project = ?1 AND id = ?2)";
    execute(db, sql, [project, id, revision])
}

pub fn find(db: &Connection, project: &str, id: &str) -> Result<Option<Stored>> {
    Ok(events(db, "project = ? AND id = ?", [project, id])?.pop())
}

pub fn at(db: &Connection, seq: Seq) -> Result<Stored> {
    events(db, "seq = ?", [seq])?
        .pop()
        .ok_or_else(|| rusqlite::Error::QueryReturnedNoRows.into())
}

pub fn ids_beginning(db: &Connection, project: &str, start: &str) -> Result<Vec<String>> {
    column(
        db,
        "SELECT id FROM ledger_events WHERE project = ?1 AND id >= ?2 AND id < ?2 || char(0x10FFFF)",
        [project, start],
    )
}

pub fn checkpoint_ids(db: &Connection, project: &str) -> Result<Vec<String>> {
    column(
        db,
        "SELECT id FROM ledger_events WHERE project = ? AND semantic",
        [project],
    )
}

pub fn checkpoints(db: &Connection, project: &str, session: Option<&str>) -> Result<Vec<Stored>> {
    match session {
        Some(session) => events(
            db,
            "project = ? AND session = ? AND semantic = 1 ORDER BY seq",
            [project, session],
        ),
        None => events(db, "project = ? AND semantic ORDER BY seq", [project]),
    }
}

/// The checkpoints that a project recorded in a stretch of time, both ends included.
pub fn between(
    db: &Connection,
    project: &str,
    from: Timestamp,
    to: Timestamp,
) -> Result<Vec<Event>> {
    let range = params![project, from.as_millisecond(), to.as_millisecond()];
    let found = events(
        db,
        "project = ? AND semantic AND at BETWEEN ? AND ? ORDER BY seq",
        range,
    )?;
    Ok(found.into_iter().map(|stored| stored.entry.event).collect())
}

/// Current checkpoints of a type, from `offset` on: the weightiest first, and among equals the newest.
pub fn weightiest(
    db: &Connection,
    project: &str,
    kind: &str,
    offset: u32,
    limit: u32,
) -> Result<Vec<Stored>> {
    let condition = "project = ? AND semantic AND current = 1 AND type = ? ORDER BY weight DESC, seq DESC LIMIT ? OFFSET ?";
    events(db, condition, params![project, kind, limit, offset])
}

/// What can be told of an event without reading it.
pub struct Rank {
    pub seq: Seq,
    pub kind: String,
    pub weight: u32,
    pub current: bool,
}

pub fn ranks(db: &Connection, events: &[Seq]) -> Result<Vec<Rank>> {
    let sql = "SELECT seq, e.type, weight, current FROM json_each(?) CROSS JOIN ledger_events e ON seq = value";
    all(db, sql, [json!(events)], |row| {
        let (seq, kind, weight, current) = row.try_into()?;
        Ok(Rank {
            seq,
            kind,
            weight,
            current,
        })
    })
}

/// The confirmations of a checkpoint, the oldest first.
pub fn confirmations(db: &Connection, project: &str, id: &str) -> Result<Vec<Stored>> {
    events(
        db,
        "project = ? AND confirms = ? ORDER BY seq",
        [project, id],
    )
}

pub fn told(db: &Connection, project: &str, reader: &str) -> Result<Vec<Seq>> {
    column(
        db,
        "SELECT event FROM ledger_told WHERE project = ? AND reader = ? ORDER BY event",
        [project, reader],
    )
}

pub fn tell(db: &Connection, project: &str, reader: &str, event: Seq) -> Result<()> {
    execute(
        db,
        "INSERT OR IGNORE INTO ledger_told VALUES (?, ?, ?)",
        params![project, reader, event],
    )
}

pub fn untell(db: &Connection, project: &str, reader: &str) -> Result<()> {
    execute(
        db,
        "DELETE FROM ledger_told WHERE project = ? AND reader = ?",
        [project, reader],
    )
}

pub fn count_current(db: &Connection, project: &str) -> Result<usize> {
    let sql = "SELECT coalesce(sum(events), 0) FROM ledger_counts WHERE project = ? AND current";
    Ok(db
        .prepare_cached(sql)?
        .query_row([project], |row| row.get::<_, u32>(0))? as usize)
}

pub fn counts(db: &Connection, project: &str) -> Result<Vec<Count>> {
    let sql = "SELECT type, semantic, events FROM ledger_counts WHERE project = ? AND events > 0";
    all(db, sql, [project], |row| {
        Ok(Count {
            kind: row.get(0)?,
            semantic: row.get(1)?,
            events: row.get::<_, u32>(2)?.into(),
        })
    })
}

/// The checkpoints that supersede `id`, on any branch.
pub fn successors(db: &Connection, project: &str, id: &str) -> Result<Vec<Stored>> {
    events(
        db,
        "seq IN (SELECT event FROM ledger_links WHERE project = ? AND target = ?) ORDER BY seq",
        [project, id],
    )
}

/// The checkpoints that any of these supersede.
pub fn superseded_by(db: &Connection, project: &str, these: &[Seq]) -> Result<Vec<Stored>> {
    let targets = "SELECT target FROM json_each(?2) CROSS JOIN ledger_links ON event = value";
    events(
        db,
        &format!("project = ?1 AND id IN ({targets})"),
        params![project, json!(these)],
    )
}

/// The ids that more than one checkpoint supersedes.
pub fn contested(db: &Connection, project: &str) -> Result<Vec<String>> {
    column(
        db,
        "SELECT target FROM ledger_links WHERE project = ? GROUP BY target HAVING count(*) > 1 ORDER BY max(event)",
        [project],
    )
}

/// Up to `limit` of the checkpoints that are not yet in the search index.
pub fn unindexed(db: &Connection, limit: u32) -> Result<Vec<Stored>> {
    let indexed = "coalesce((SELECT rowid FROM ledger_words ORDER BY rowid DESC LIMIT 1), 0)";
    events(
        db,
        &format!("seq > {indexed} AND +semantic ORDER BY seq LIMIT ?"),
        [limit],
    )
}

pub fn index(db: &Connection, seq: Seq, words: &str) -> Result<()> {
    execute(
        db,
        "INSERT INTO ledger_words (rowid, words) VALUES (?, ?)",
        params![seq, words],
    )
}

/// Checkpoints that match an FTS5 query, the best first.
pub fn matching(db: &Connection, project: &str, query: &str) -> Result<Vec<Seq>> {
    let sql = "SELECT seq FROM ledger_words CROSS JOIN ledger_events ON seq = ledger_words.rowid
               WHERE ledger_words MATCH ? AND project = ? ORDER BY current DESC, rank, seq DESC";
    column(db, sql, [query, project])
}

/// Each session and its revision, the most recently active first.
pub fn sessions(db: &Connection, project: &str, limit: u32) -> Result<Vec<(String, String)>> {
    let sql = "SELECT session, revision FROM ledger_sessions WHERE project = ? ORDER BY latest DESC LIMIT ?";
    all(db, sql, params![project, limit], |row| row.try_into())
}

/// The project, session and revision of each pair of views that is still to be written.
pub fn behind(db: &Connection) -> Result<Vec<(String, String, String)>> {
    let sql = "SELECT project, session, revision FROM ledger_sessions INDEXED BY ledger_sessions_behind WHERE behind";
    all(db, sql, [], |row| row.try_into())
}

pub fn caught_up(db: &Connection, project: &str, session: &str, revision: &str) -> Result<()> {
    let sql =
        "UPDATE ledger_sessions SET behind = 0 WHERE (project, session, revision) = (?, ?, ?)";
    execute(db, sql, [project, session, revision])
}

/// For a project with no checkpoint: one that has some, and may be meant.
pub fn likely_match(db: &Connection, project: &str) -> Result<Option<std::path::PathBuf>> {
    let has_some = "SELECT 1 FROM ledger_counts WHERE project = ? AND semantic AND events > 0";
    crate::core::project::likely_match(db, project, has_some)
}

pub fn revision(db: &Connection, project: &str, session: &str) -> Result<Option<String>> {
    Ok(column(
        db,
        "SELECT revision FROM ledger_sessions WHERE project = ? AND session = ?",
        [project, session],
    )?
    .pop())
}

/// Visits the id and the line of each event that a session recorded after `after`.
pub fn each_line(
    db: &Connection,
    project: &str,
    session: &str,
    after: Seq,
    mut visit: impl FnMut(&str, &str),
) -> Result<()> {
    let mut query = db.prepare_cached(
        "SELECT id, line FROM ledger_events WHERE seq IN (SELECT seq FROM ledger_events INDEXED BY ledger_events_session
         WHERE project = ? AND session = ? AND semantic IN (0, 1) AND seq > ?) ORDER BY seq",
    )?;
    let mut rows = query.query(params![project, session, after])?;
    while let Some(row) = rows.next()? {
        visit(row.get_ref(0)?.as_str()?, row.get_ref(1)?.as_str()?);
    }
    Ok(())
}

/// The events of all a project's sessions, as lines of JSON.
pub fn all_lines(db: &Connection, project: &str) -> Result<Vec<String>> {
    column(
        db,
        "SELECT line FROM ledger_events WHERE project = ? ORDER BY seq",
        [project],
    )
}

/// Whether a session was ever asked for a checkpoint, or has recorded one after `since`.
pub fn needs_no_asking(db: &Connection, project: &str, session: &str, since: Seq) -> Result<bool> {
    let sql = "SELECT 1 FROM ledger_events WHERE project = ?1 AND session = ?2 AND semantic = 1 AND seq > ?3 UNION ALL
         SELECT 1 FROM ledger_events INDEXED BY ledger_events_asked
         WHERE project = ?1 AND session = ?2 AND type = 'checkpoint_requested'";
    Ok(db
        .prepare_cached(sql)?
        .exists(params![project, session, since])?)
}

/// Puts `line` in an event's place, and drops all else that was made from its text.
pub fn blank(
    db: &Connection,
    project: &str,
    stored: &Stored,
    line: &str,
    revision: &str,
) -> Result<()> {
    let seq = stored.seq;
    execute(
        db,
        "UPDATE ledger_events SET line = ?, attempts = NULL WHERE seq = ?",
        params![line, seq],
    )?;
    execute(db, "DELETE FROM ledger_anchors WHERE event = ?", [seq])?;
    execute(
        db,
        "DELETE FROM ledger_snapshots WHERE id NOT IN (SELECT snapshot FROM ledger_anchors WHERE snapshot NOTNULL)",
        [],
    )?;
    execute(
        db,
        "DELETE FROM ledger_keys WHERE anchor NOT IN (SELECT id FROM ledger_anchors)",
        [],
    )?;
    unindex(db)?;
    revise(db, project, &stored.entry.event.id, revision)
}

/// Has the search index made again. Deleting one row would leave its words in the index's segments, marked as dead.
fn unindex(db: &Connection) -> Result<()> {
    execute(
        db,
        "INSERT INTO ledger_words (ledger_words) VALUES ('delete-all')",
        [],
    )
}
