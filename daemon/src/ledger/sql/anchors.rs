//! The SQL of anchors.

use lab_protocol::Result;
use lab_protocol::ledger::{Lines, Location};
use rusqlite::{Params, params};
use serde_json::json;

use super::{Seq, all, column, execute};
use crate::core::store::Connection;
use crate::ledger::anchor::{Cited, Pin, Print, Quote, Seen};

/// `version` is the confirmation that cites it, if one does.
pub fn pin(
    db: &Connection,
    project: &str,
    event: Seq,
    version: Option<Seq>,
    cited: &Cited,
) -> Result<()> {
    let (first, last) = cited
        .place
        .lines
        .map(|lines| (lines.first as u32, lines.last as u32))
        .unzip();
    let (quote, blob, blob_line) = match &cited.quote {
        Some(Quote::Copy(text)) => (Some(text), None, None),
        Some(Quote::InGit { blob, line }) => (None, Some(blob), Some(*line)),
        None => (None, None, None),
    };
    let (print, digest) = match &cited.seen {
        Seen::Print(bytes, digest) => (Some(bytes), *digest),
        _ => (None, 0),
    };
    let (now, change) = (
        jiff::Timestamp::now().as_millisecond(),
        (!cited.change.is_empty()).then(|| json!(cited.change)),
    );
    execute(
        db,
        "INSERT INTO ledger_anchors (event, version, project, path, first, last, quote, blob, blob_line, print, digest, at, change)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            event,
            version,
            project,
            cited.place.path,
            first,
            last,
            quote,
            blob,
            blob_line,
            print,
            digest,
            now,
            change
        ],
    )?;
    let anchor = db.last_insert_rowid();
    let keys = print
        .and_then(|bytes| Print::from_bytes(bytes))
        .map(|print| print.keys)
        .unwrap_or_default();
    keys.iter().try_for_each(|key| {
        execute(
            db,
            "INSERT OR IGNORE INTO ledger_keys VALUES (?, ?)",
            params![key, anchor],
        )
    })
}

fn pins(db: &Connection, condition: &str, params: impl Params) -> Result<Vec<Pin>> {
    let columns = "event, version, path, first, last, print, digest, snapshot, at, quote, blob, blob_line, change,
                   (SELECT lines FROM ledger_snapshots s WHERE s.id = snapshot)";
    all(
        db,
        &format!("SELECT {columns} FROM ledger_anchors WHERE replaced_by IS NULL AND {condition}"),
        params,
        |row| {
            let lines = Option::zip(row.get::<_, Option<u32>>(3)?, row.get::<_, Option<u32>>(4)?);
            let lines = lines.map(|(first, last)| Lines {
                first: first as usize,
                last: last as usize,
            });
            let seen = match (row.get(5)?, row.get(7)?) {
                (Some(bytes), _) => Seen::Print(bytes, row.get(6)?),
                (None, Some(snapshot)) => Seen::Snapshot {
                    row: snapshot,
                    lines: row.get(13)?,
                    at: row.get(8)?,
                },
                (None, None) => Seen::Never,
            };
            let quote = match row.get(10)? {
                Some(blob) => Some(Quote::InGit {
                    blob,
                    line: row.get(11)?,
                }),
                None => row.get::<_, Option<String>>(9)?.map(Quote::Copy),
            };
            let change = row
                .get::<_, Option<String>>(12)?
                .and_then(|json| serde_json::from_str(&json).ok());
            let cited = Cited {
                place: Location {
                    path: row.get(2)?,
                    lines,
                },
                seen,
                quote,
                change: change.unwrap_or_default(),
            };
            Ok(Pin {
                event: row.get(0)?,
                version: row.get(1)?,
                cited,
            })
        },
    )
}

/// Of every version.
pub fn pins_of(db: &Connection, event: Seq) -> Result<Vec<Pin>> {
    pins(db, "event = ? ORDER BY id", [event])
}

/// Those that a checkpoint was recorded with, or that a confirmation added.
pub fn pins_made_by(db: &Connection, event: Seq) -> Result<Vec<Pin>> {
    pins(
        db,
        "(event = ?1 AND version IS NULL OR version = ?1) ORDER BY id",
        [event],
    )
}

pub fn pins_in(db: &Connection, project: &str, path: &str) -> Result<Vec<Pin>> {
    pins(db, "project = ? AND path = ?", [project, path])
}

pub fn newest_pin_in(db: &Connection, project: &str, path: &str) -> Result<Option<Pin>> {
    Ok(pins(
        db,
        "id = (SELECT max(id) FROM ledger_anchors INDEXED BY ledger_anchors_path WHERE project = ? AND path = ?)",
        [project, path],
    )?
    .pop())
}

/// Anchors in other files than `path` that have one of these keys.
pub fn pins_like(db: &Connection, project: &str, path: &str, keys: &[u32]) -> Result<Vec<Pin>> {
    let condition = "id IN (SELECT anchor FROM json_each(?3) j CROSS JOIN ledger_keys k ON k.key = j.value LIMIT 4000)
                     AND +project = ?1 AND +path != ?2";
    pins(db, condition, params![project, path, json!(keys)])
}

/// The checkpoints that cited a file when its text was another, each with its type.
pub fn citing_other_text(
    db: &Connection,
    project: &str,
    path: &str,
    digest: i64,
) -> Result<Vec<(Seq, String)>> {
    let side = |sign| {
        format!(
            "SELECT event, type FROM ledger_anchors a CROSS JOIN ledger_events ON seq = event WHERE a.project = ?1 AND path = ?2 AND digest {sign} ?3"
        )
    };
    all(
        db,
        &format!("{} UNION ALL {}", side('<'), side('>')),
        params![project, path, digest],
        |row| row.try_into(),
    )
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

pub fn has_snapshots(db: &Connection) -> Result<bool> {
    Ok(db
        .prepare_cached("SELECT 1 FROM ledger_snapshots")?
        .exists([])?)
}
