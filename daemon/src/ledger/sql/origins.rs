//! The SQL of where events were recorded.

use lab_protocol::Result;
use rusqlite::params;
use serde_json::{Value, json};

use super::{Entry, Seq, all, append, column, execute};
use crate::core::store::Connection;
use crate::ledger::branch::{Moment, Origin};

/// An event that may not count in a checkout.
pub struct Placed {
    pub seq: Seq,
    pub id: String,
    /// `None` for one that was read from a shared file.
    pub origin: Option<i64>,
    pub current: bool,
}

pub fn append_from(
    db: &Connection,
    project: &str,
    entry: &Entry,
    moment: Option<&Moment>,
) -> Result<Seq> {
    let seq = append(db, project, entry)?;
    let Some(moment) = moment.map(serde_json::to_string).transpose()? else {
        return Ok(seq);
    };
    let mut origin: Vec<i64> = column(
        db,
        "SELECT id FROM ledger_origins WHERE project = ? AND moment = ?",
        [project, &moment],
    )?;
    if origin.is_empty() {
        origin = column(
            db,
            "INSERT INTO ledger_origins (project, moment) VALUES (?, ?) RETURNING id",
            [project, &moment],
        )?;
    }
    execute(
        db,
        "UPDATE ledger_events SET origin = ? WHERE seq = ?",
        [origin[0], seq],
    )
    .map(|()| seq)
}

pub fn has_origins(db: &Connection, project: &str) -> Result<bool> {
    Ok(db
        .prepare_cached("SELECT 1 FROM ledger_origins WHERE project = ?")?
        .exists([project])?)
}

/// Those after `id`, in order.
pub fn origins(db: &Connection, project: &str, id: i64) -> Result<Vec<Origin>> {
    let sql =
        "SELECT id, moment, fate FROM ledger_origins WHERE +project = ? AND id > ? ORDER BY id";
    let rows = all(db, sql, params![project, id], |row| {
        <(i64, String, String)>::try_from(row)
    })?;
    let origin = |(id, moment, fate): (i64, String, String)| {
        Ok(Origin {
            id,
            moment: serde_json::from_str(&moment)?,
            fate: serde_json::from_str(&fate)?,
        })
    };
    rows.into_iter().map(origin).collect()
}

pub fn set_fate(db: &Connection, origin: &Origin) -> Result<()> {
    execute(
        db,
        "UPDATE ledger_origins SET fate = ? WHERE id = ?",
        params![json!(origin.fate), origin.id],
    )
}

pub fn moment_of(db: &Connection, event: Seq) -> Result<Option<Moment>> {
    let sql = "SELECT moment FROM ledger_origins WHERE id = (SELECT origin FROM ledger_events WHERE seq = ?)";
    Ok(column::<Value>(db, sql, [event])?
        .pop()
        .map(serde_json::from_value)
        .transpose()?)
}

/// The events of these origins, and all that were read from shared files.
pub fn placed(db: &Connection, project: &str, origins: &[i64]) -> Result<Vec<Placed>> {
    let sql = "SELECT seq, e.id, origin, current FROM json_each(?2) CROSS JOIN ledger_events e ON origin = value
               UNION ALL SELECT seq, id, NULL, current FROM ledger_events INDEXED BY ledger_events_file WHERE project = ?1 AND file IS NOT NULL";
    all(db, sql, params![project, json!(origins)], |row| {
        let (seq, id, origin, current) = row.try_into()?;
        Ok(Placed {
            seq,
            id,
            origin,
            current,
        })
    })
}

/// Each confirmation that has a place, its checkpoint, and whether it gave that other lines.
pub fn confirmed(db: &Connection, project: &str) -> Result<Vec<(Seq, Seq, bool)>> {
    let sql = "SELECT c.seq, e.seq, c.line ->> '$.data.recites' IS TRUE
               FROM ledger_events c INDEXED BY ledger_events_confirms CROSS JOIN ledger_events e ON e.project = ?1 AND e.id = c.confirms
               WHERE c.project = ?1 AND c.confirms IS NOT NULL AND EXISTS (SELECT 1 FROM ledger_anchors WHERE version = c.seq UNION ALL SELECT 1 WHERE c.origin NOTNULL)
               ORDER BY c.seq";
    all(db, sql, [project], |row| row.try_into())
}
