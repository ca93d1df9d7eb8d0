//! How responses are stored: in packs by day and root, with an index by key. See the migration that made them.

use lab_agents::transcripts::facts::{DAY, Millis};
use lab_protocol::Result;
use rusqlite::types::ValueRef;
use rusqlite::{OptionalExtension, Row, params};

use super::rows::Stored;
use crate::core::store::Connection;

/// The most responses in a pack.
pub const FULL: usize = 500;
/// A larger pack is not written again to add to it.
const GROWING: usize = 100;

pub struct Pack {
    pub id: u32,
    pub day: i64,
    pub root: i64,
    /// Each with the other roots that hold a more credible copy of it.
    pub responses: Vec<(Stored, Vec<i64>)>,
}

pub const COLUMNS: &str = "id, day, root, responses";

impl Pack {
    /// From a row of [`COLUMNS`].
    pub fn read(row: &Row) -> Result<Self> {
        let root = row.get(2)?;
        let mut responses: Vec<(Stored, Vec<i64>)> = match row.get_ref(3)? {
            ValueRef::Text(json) => serde_json::from_slice(json)?,
            other => postcard::from_bytes(other.as_blob()?)?,
        };
        responses
            .iter_mut()
            .for_each(|(response, _)| response.root = root);
        Ok(Self {
            id: row.get(0)?,
            day: row.get(1)?,
            root,
            responses,
        })
    }

    pub fn load(db: &Connection, id: u32) -> Result<Self> {
        db.prepare_cached(&format!("SELECT {COLUMNS} FROM usage_packs WHERE id = ?"))?
            .query_row([id], |row| Ok(Self::read(row)))?
    }

    /// A pack of that day with little in it.
    pub fn growing(db: &Connection, day: i64, root: i64) -> Result<Option<u32>> {
        let mut query = db
            .prepare_cached("SELECT id FROM usage_packs WHERE day = ? AND root = ? AND size < ?")?;
        Ok(query
            .query_row([day, root, GROWING as i64], |row| row.get(0))
            .optional()?)
    }

    pub fn save(&self, db: &Connection) -> Result<()> {
        let row = params![
            self.id,
            self.day,
            self.root,
            self.responses.len() as i64,
            postcard::to_allocvec(&self.responses)?
        ];
        db.prepare_cached("INSERT OR REPLACE INTO usage_packs VALUES (?, ?, ?, ?, ?)")?
            .execute(row)?;
        Ok(())
    }
}

pub fn day_of(at: Millis) -> i64 {
    at.div_euclid(DAY)
}

/// A part of the index: keys, each with a pack that holds a copy of its response.
pub struct Bucket {
    number: i64,
    pub entries: Vec<(i64, u32)>,
}

impl Bucket {
    pub fn number(key: i64) -> i64 {
        key >> 54
    }

    /// The one in which `key` belongs.
    pub fn of(db: &Connection, key: i64) -> Result<Self> {
        let number = Self::number(key);
        let mut query = db.prepare_cached("SELECT entries FROM usage_keys WHERE bucket = ?")?;
        let bytes: Vec<u8> = query
            .query_row([number], |row| row.get(0))
            .optional()?
            .unwrap_or_default();
        let entry = |&[key @ .., a, b, c, d]: &[u8; 12]| {
            (i64::from_be_bytes(key), u32::from_be_bytes([a, b, c, d]))
        };
        Ok(Self {
            number,
            entries: bytes.as_chunks().0.iter().map(entry).collect(),
        })
    }

    /// Where a key's entries are.
    pub fn find(&self, key: i64) -> std::ops::Range<usize> {
        let first = self.entries.partition_point(|(own, _)| *own < key);
        first
            ..first
                + self.entries[first..]
                    .iter()
                    .take_while(|(own, _)| *own == key)
                    .count()
    }

    pub fn save(mut self, db: &Connection) -> Result<()> {
        // This sort merges two ordered runs in one pass.
        self.entries.sort();
        let mut bytes = Vec::with_capacity(self.entries.len() * 12);
        for (key, pack) in self.entries {
            bytes.extend(key.to_be_bytes());
            bytes.extend(pack.to_be_bytes());
        }
        db.prepare_cached("INSERT OR REPLACE INTO usage_keys VALUES (?, ?)")?
            .execute(params![self.number, bytes])?;
        Ok(())
    }
}

/// Each root's copy of a response.
pub fn copies(db: &Connection, key: i64) -> Result<Vec<Stored>> {
    let (bucket, mut found) = (Bucket::of(db, key)?, Vec::new());
    for (_, pack) in &bucket.entries[bucket.find(key)] {
        found.extend(
            Pack::load(db, *pack)?
                .responses
                .into_iter()
                .map(|(response, _)| response)
                .find(|response| response.key == key),
        );
    }
    Ok(found)
}

/// How many are stored, near enough.
pub fn count(db: &Connection) -> Result<u64> {
    let sql =
        "SELECT coalesce(sum(length(entries)), 0) FROM usage_keys WHERE bucket BETWEEN 0 AND 15";
    Ok(db
        .query_row(sql, [], |row| row.get::<_, i64>(0))?
        .cast_unsigned()
        * 64
        / 12)
}
