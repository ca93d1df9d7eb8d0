//! `request_id`: a repeated write gets the first one's answer.

use std::collections::HashSet;
use std::sync::{Condvar, Mutex, PoisonError};

use lab_protocol::{Error, Result, sha256};
use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use serde_json::Value;

use crate::core::store::{Connection, locked};

const MAX_ID_BYTES: usize = 200;

/// Ids whose calls are running. A repeat that comes early waits for the first to end.
static RUNNING: (Mutex<Option<HashSet<String>>>, Condvar) = (Mutex::new(None), Condvar::new());

/// The right to run the call with this id, until it is dropped.
pub struct Key {
    id: String,
    fingerprint: String,
}

impl Key {
    pub fn claim(id: String, method: &str, mut params: Value) -> Result<Self> {
        if id.is_empty() || id.len() > MAX_ID_BYTES {
            return Err(Error::invalid(format!(
                "request_id must have 1 to {MAX_ID_BYTES} bytes"
            )));
        }
        params.sort_all_objects();
        let mut running = locked(&RUNNING.0);
        while !running.get_or_insert_default().insert(id.clone()) {
            running = RUNNING
                .1
                .wait(running)
                .unwrap_or_else(PoisonError::into_inner);
        }
        Ok(Self {
            id,
            fingerprint: sha256(format!("{method} {params}")),
        })
    }

    pub fn earlier_reply(&self, db: &Connection) -> Result<Option<Value>> {
        let mut query =
            db.prepare_cached("SELECT fingerprint, reply FROM requests WHERE id = ?")?;
        match query
            .query_row([&self.id], |row| <(String, Value)>::try_from(row))
            .optional()?
        {
            Some((fingerprint, _)) if fingerprint != self.fingerprint => Err(Error::invalid(
                format!("request_id `{}` was used for a different call", self.id),
            )
            .hint("give each write its own request_id")),
            found => Ok(found.map(|(_, reply)| reply)),
        }
    }

    pub fn remember(&self, db: &Connection, reply: &impl Serialize) -> Result<()> {
        db.prepare_cached("INSERT INTO requests VALUES (?, ?, ?, unixepoch())")?
            .execute(params![
                self.id,
                self.fingerprint,
                serde_json::to_string(reply)?
            ])?;
        Ok(())
    }
}

impl Drop for Key {
    fn drop(&mut self) {
        locked(&RUNNING.0).get_or_insert_default().remove(&self.id);
        RUNNING.1.notify_all();
    }
}
