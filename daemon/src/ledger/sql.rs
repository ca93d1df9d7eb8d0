//! The ledger's SQL.

use jiff::Timestamp;
use lab_protocol::ledger::{CitedAttempt, Conflict, Event, Lines, Location};
use lab_protocol::{Result, sha256};
use rusqlite::{OptionalExtension, Params, Row, params};
use serde_json::{Value, json};

use super::anchor::{Cited, Pin, Quote};
use super::jsonl;
use crate::core::store::Connection;

/// An event's position in the order of recording.
pub type Seq = i64;

/// An event to store.
pub struct Entry {
    pub session: String,
    pub event: Event,
    pub line: String,
    pub attempts: Vec<CitedAttempt>,
}

impl Entry {
    pub fn new(session: &str, object: &Value) -> Self {
        Self {
            session: session.to_owned(),
            event: jsonl::event(object),
            line: object.to_string(),
            attempts: Vec::new(),
        }
    }
}

pub struct Stored {
    pub seq: Seq,
    pub current: bool,
    pub entry: Entry,
}

pub struct Count {
    pub kind: String,
    pub semantic: bool,
    pub current: bool,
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
        "SELECT seq, current, session, line, attempts FROM ledger_events WHERE {condition}"
    );
    let rows = all(db, &sql, params, |row| {
        <(Seq, bool, String, String, Option<String>)>::try_from(row)
    })?;
    let stored = rows
        .into_iter()
        .map(|(seq, current, session, line, attempts)| {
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
    } = entry;
    let semantic = event.is_checkpoint();
    let current =
        semantic && !event.is_withdrawn() && successors(db, project, &event.id)?.is_empty();
    let at = event.timestamp.parse().ok().map(Timestamp::as_millisecond);
    let attempts = (!attempts.is_empty()).then(|| json!(attempts));
    execute(
        db,
        "INSERT INTO ledger_events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            project, event.id, session, semantic, event.kind, at, current, line, attempts
        ],
    )?;
    let seq = db.last_insert_rowid();
    execute(
        db,
        "INSERT OR REPLACE INTO ledger_sessions VALUES (?, ?, ?, ?, 1)",
        params![project, session, seq, event.id],
    )?;
    if !semantic {
        return Ok(seq);
    }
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
                    .map(|(id, _)| id),
            );
        }
        for id in touched {
            revise(db, project, &id, &event.id)?;
        }
    }
    Ok(seq)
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

/// The newest current checkpoints of a type.
pub fn newest(db: &Connection, project: &str, kind: &str, limit: u32) -> Result<Vec<Stored>> {
    let condition =
        "project = ? AND semantic AND current = 1 AND type = ? ORDER BY seq DESC LIMIT ?";
    events(db, condition, params![project, kind, limit])
}

/// The newest current checkpoints that can go stale.
pub fn newest_anchored(db: &Connection, project: &str, limit: u32) -> Result<Vec<Seq>> {
    let sql = "SELECT DISTINCT event FROM ledger_anchors a INDEXED BY ledger_anchors_seen CROSS JOIN ledger_events ON seq = event
               WHERE a.project = ? AND snapshot IS NOT NULL AND current ORDER BY event DESC LIMIT ?";
    column(db, sql, params![project, limit])
}

pub fn count_current(db: &Connection, project: &str) -> Result<usize> {
    let sql = "SELECT coalesce(sum(events), 0) FROM ledger_counts WHERE project = ? AND current";
    Ok(db
        .prepare_cached(sql)?
        .query_row([project], |row| row.get::<_, u32>(0))? as usize)
}

pub fn counts(db: &Connection, project: &str) -> Result<Vec<Count>> {
    let sql = "SELECT type, semantic, current, events FROM ledger_counts WHERE project = ? AND events > 0";
    all(db, sql, [project], |row| {
        Ok(Count {
            kind: row.get(0)?,
            semantic: row.get(1)?,
            current: row.get(2)?,
            events: row.get::<_, u32>(3)?.into(),
        })
    })
}

/// The events that supersede `id`, and whether each is current.
pub fn successors(db: &Connection, project: &str, id: &str) -> Result<Vec<(String, bool)>> {
    let sql = "SELECT id, current FROM ledger_links l CROSS JOIN ledger_events ON seq = event
               WHERE l.project = ? AND target = ? ORDER BY event";
    all(db, sql, [project, id], |row| row.try_into())
}

pub fn conflicts(db: &Connection, project: &str) -> Result<Vec<Conflict>> {
    let sql = "SELECT target FROM ledger_links WHERE project = ? GROUP BY target HAVING count(*) > 1 ORDER BY max(event)";
    let mut conflicts = Vec::new();
    for superseded in column::<String>(db, sql, [project])? {
        let current = successors(db, project, &superseded)?
            .into_iter()
            .filter(|(_, current)| *current);
        let by: Vec<String> = current.map(|(id, _)| id).collect();
        if by.len() > 1 {
            conflicts.push(Conflict { superseded, by });
        }
    }
    Ok(conflicts)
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

pub fn pin(db: &Connection, project: &str, event: Seq, cited: &Cited) -> Result<()> {
    let mut snapshot: Option<i64> = None;
    if let Some(hashes) = &cited.snapshot {
        let bytes: Vec<u8> = hashes.iter().flat_map(|hash| hash.to_le_bytes()).collect();
        let digest = sha256(&bytes);
        execute(
            db,
            "INSERT OR IGNORE INTO ledger_snapshots VALUES (NULL, ?, ?)",
            params![digest, bytes],
        )?;
        snapshot = column(
            db,
            "SELECT id FROM ledger_snapshots WHERE sha256 = ?",
            [digest],
        )?
        .pop();
    }
    let (first, last) = cited
        .place
        .lines
        .map(|lines| (lines.first as i64, lines.last as i64))
        .unzip();
    let now = Timestamp::now().as_millisecond();
    let (quote, blob, blob_line) = match &cited.quote {
        Some(Quote::Copy(text)) => (Some(text), None, None),
        Some(Quote::InGit { blob, line }) => (None, Some(blob), Some(*line)),
        None => (None, None, None),
    };
    execute(
        db,
        "INSERT INTO ledger_anchors VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?, ?)",
        params![
            event,
            project,
            cited.place.path,
            first,
            last,
            snapshot,
            quote,
            cited.longest,
            cited.identity,
            now,
            blob,
            blob_line
        ],
    )
}

pub fn replace_pins(db: &Connection, event: Seq, by: Seq) -> Result<()> {
    execute(
        db,
        "UPDATE ledger_anchors SET replaced_by = ? WHERE event = ? AND replaced_by IS NULL",
        [by, event],
    )
}

fn pins(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Pin>> {
    let sql = format!(
        "SELECT event, path, first, last, snapshot, quote, identity, at, blob, blob_line FROM ledger_anchors WHERE replaced_by IS NULL AND {condition}"
    );
    all(db, &sql, params, |row| {
        let (first, last): (Option<u32>, Option<u32>) = (row.get(2)?, row.get(3)?);
        let lines = first.zip(last).map(|(first, last)| Lines {
            first: first as usize,
            last: last as usize,
        });
        let place = Location {
            path: row.get(1)?,
            lines,
        };
        Ok(Pin {
            event: row.get(0)?,
            place,
            snapshot: row.get(4)?,
            quote: match row.get(8)? {
                Some(blob) => Some(Quote::InGit {
                    blob,
                    line: row.get(9)?,
                }),
                None => row.get::<_, Option<String>>(5)?.map(Quote::Copy),
            },
            identity: row.get(6)?,
            at: row.get(7)?,
        })
    })
}

pub fn pins_of(db: &Connection, event: Seq) -> Result<Vec<Pin>> {
    pins(db, "event = ? ORDER BY id", [event])
}

pub fn pins_in(db: &Connection, project: &str, path: &str) -> Result<Vec<Pin>> {
    pins(db, "project = ? AND path = ?", [project, path])
}

/// Anchors in other files than `path` whose longest line is one of these.
pub fn pins_like(db: &Connection, project: &str, path: &str, hashes: &[u32]) -> Result<Vec<Pin>> {
    let condition = "id IN (SELECT a.id FROM (SELECT DISTINCT value FROM json_each(?3))
                            CROSS JOIN ledger_anchors a ON a.project = ?1 AND longest = value LIMIT 2000)
                     AND +path != ?2";
    pins(db, condition, params![project, path, json!(hashes)])
}

/// Every cited path. It hops from one to the next in the index, however many anchors each has.
pub fn cited_paths(db: &Connection, project: &str) -> Result<Vec<String>> {
    let sql = "WITH RECURSIVE paths (name) AS (
                   SELECT min(path) FROM ledger_anchors WHERE project = ?1
                   UNION ALL
                   SELECT (SELECT min(path) FROM ledger_anchors WHERE project = ?1 AND path > name)
                   FROM paths WHERE name IS NOT NULL)
               SELECT name FROM paths WHERE name IS NOT NULL";
    column(db, sql, [project])
}

/// The versions of a file that were cited.
pub fn snapshots_of(db: &Connection, project: &str, path: &str) -> Result<Vec<i64>> {
    let sql = "SELECT DISTINCT snapshot FROM ledger_anchors INDEXED BY ledger_anchors_path
               WHERE project = ? AND path = ? AND snapshot IS NOT NULL";
    column(db, sql, [project, path])
}

pub fn snapshot(db: &Connection, id: i64) -> Result<Vec<u32>> {
    let mut query = db.prepare_cached("SELECT lines FROM ledger_snapshots WHERE id = ?")?;
    let bytes: Option<Vec<u8>> = query.query_row([id], |row| row.get(0)).optional()?;
    Ok(bytes
        .unwrap_or_default()
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u32::from_le_bytes)
        .collect())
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
    // Deleting one row would leave its words in the index's segments, marked as dead.
    execute(
        db,
        "INSERT INTO ledger_words (ledger_words) VALUES ('delete-all')",
        [],
    )?;
    revise(db, project, &stored.entry.event.id, revision)
}
