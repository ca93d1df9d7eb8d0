//! The studies' SQL.

use lab_protocol::Result;
use rusqlite::params;

use super::facts::{Fact, Key};
use crate::core::store::Connection;

pub fn append(db: &Connection, study: &str, at: i64, fact: &Fact) -> Result<()> {
    db.prepare_cached("INSERT INTO study_facts VALUES (NULL, ?, ?, ?)")?
        .execute(params![study, at, serde_json::to_string(fact)?])?;
    Ok(())
}

/// A study's facts in order, each with its time in Unix milliseconds.
pub fn facts(db: &Connection, study: &str) -> Result<Vec<(i64, Fact)>> {
    let mut query =
        db.prepare_cached("SELECT at, fact FROM study_facts WHERE study = ? ORDER BY seq")?;
    let rows = query.query_map([study], |row| <(i64, String)>::try_from(row))?;
    rows.map(|row| {
        row.map_err(Into::into)
            .and_then(|(at, fact)| Ok((at, serde_json::from_str(&fact)?)))
    })
    .collect()
}

/// The key of every study.
pub fn keys(db: &Connection) -> Result<Vec<Key>> {
    let mut query = db.prepare_cached("SELECT fact FROM study_facts WHERE seq IN (SELECT min(seq) FROM study_facts GROUP BY study)")?;
    let mut keys = Vec::new();
    for fact in query.query_map([], |row| row.get::<_, String>(0))? {
        if let Fact::Built { key } = serde_json::from_str(&fact?)? {
            keys.push(key);
        }
    }
    Ok(keys)
}
