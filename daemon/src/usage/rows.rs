//! Reading stored responses.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use lab_agents::transcripts::facts::{Counts, DAY, Millis, Model, Response, Source, Thread};
use lab_protocol::Result;
use rusqlite::Row;

use super::roots::Root;
use crate::core::store::Connection;

const COUNTS: &str = "r.input, r.cache_write, r.cache_write_1h, r.cache_read, r.output, r.searches";
/// The condition that leaves out each [`Source::Alias`].
pub const COUNTED: &str = "r.source < 2";

/// A response, with its thread and model by id.
#[derive(Debug, Clone, Copy)]
pub struct Stored {
    pub counts: Counts,
    pub at: Millis,
    pub key: i64,
    pub root: i64,
    pub thread: i64,
    pub model: i64,
    pub turn: bool,
}

/// Whose a thread is, and where it worked.
#[derive(Debug, Clone)]
pub struct Workplace {
    pub session: String,
    pub subagent: bool,
    pub project: String,
    pub worktree: String,
}

/// The roots that an answer covers, as an SQL condition on the responses `r`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Scope(String);

impl Scope {
    pub fn new(roots: &[Root]) -> Self {
        let ids = roots
            .iter()
            .map(|root| root.id.to_string())
            .collect::<Vec<_>>()
            .join(", ");
        let mut condition = format!("+r.root IN ({ids})");
        if roots.iter().any(|a| {
            roots
                .iter()
                .any(|b| a.id != b.id && a.folder.agent == b.folder.agent)
        }) {
            // One folder may be a copy of another. The rank is that of `Response::merge`.
            let rank = |row: &str| {
                let tokens =
                    format!("{row}.input + {row}.cache_write + {row}.cache_read + {row}.output");
                format!("({tokens} > 0, {row}.source, {tokens}, -{row}.at, -{row}.root)")
            };
            condition += &format!(
                " AND NOT EXISTS (SELECT 1 FROM usage_responses c
                  WHERE c.key = r.key AND c.root != r.root AND +c.root IN ({ids}) AND {} > {})",
                rank("c"),
                rank("r")
            );
        }
        Self(condition)
    }

    pub fn sql(&self) -> &str {
        &self.0
    }
}

/// The ids that the responses of the days of `time` can have.
pub fn ids(time: &Range<Millis>) -> Range<i64> {
    let first_of = |at: Millis| {
        at.div_euclid(DAY)
            .clamp(i32::MIN.into(), (i32::MAX - 1).into())
            << 32
    };
    first_of(time.start)..first_of(time.end - 1) + (1 << 32)
}

/// Visits, in no order, the responses that meet an SQL `condition` on `r`.
pub fn each(
    db: &Connection,
    condition: &str,
    time: Range<Millis>,
    mut visit: impl FnMut(Stored),
) -> Result<()> {
    let mut query = db.prepare_cached(&format!(
        "SELECT {COUNTS}, r.at, r.key, r.root, r.thread, r.model, r.turn FROM usage_responses r
         WHERE r.id >= ? AND r.id < ? AND r.at >= ? AND r.at < ? AND {COUNTED} AND {condition}"
    ))?;
    let ids = ids(&time);
    let mut rows = query.query([ids.start, ids.end, time.start, time.end])?;
    while let Some(row) = rows.next()? {
        let (at, key, root, thread, model) = (
            row.get(6)?,
            row.get(7)?,
            row.get(8)?,
            row.get(9)?,
            row.get(10)?,
        );
        visit(Stored {
            counts: counts(row)?,
            at,
            key,
            root,
            thread,
            model,
            turn: row.get(11)?,
        });
    }
    Ok(())
}

pub fn response(db: &Connection, key: i64, root: i64) -> Result<Response> {
    let mut query = db.prepare_cached(&format!(
        "SELECT {COUNTS}, name, effort, fast, us_only, subagent, session, cwd, at, born, source, turn
         FROM usage_responses r JOIN usage_models m ON m.id = model JOIN usage_threads t ON t.id = thread
         WHERE key = ? AND root = ?"
    ))?;
    Ok(query.query_row([key, root], |row| {
        Ok(Response {
            key,
            counts: counts(row)?,
            model: Arc::new(model(row, 6)?),
            thread: Arc::new(Thread {
                subagent: row.get(10)?,
                session: row.get(11)?,
                cwd: row.get(12)?,
            }),
            at: row.get(13)?,
            born: row.get(14)?,
            source: match row.get(15)? {
                0 => Source::Aside,
                1 => Source::Main,
                _ => Source::Alias,
            },
            turn: row.get(16)?,
        })
    })?)
}

pub fn models(db: &Connection) -> Result<HashMap<i64, Model>> {
    let mut query =
        db.prepare_cached("SELECT id, name, effort, fast, us_only FROM usage_models")?;
    Ok(query
        .query_map([], |row| Ok((row.get(0)?, model(row, 1)?)))?
        .collect::<Result<_, _>>()?)
}

/// Looks threads up as they are needed.
pub struct Workplaces<'a> {
    db: &'a Connection,
    known: HashMap<i64, Workplace>,
}

impl<'a> Workplaces<'a> {
    pub fn new(db: &'a Connection) -> Self {
        Self {
            db,
            known: HashMap::new(),
        }
    }

    pub fn of(&mut self, thread: i64) -> Result<&Workplace> {
        if !self.known.contains_key(&thread) {
            let sql = "SELECT session, subagent, project, worktree FROM usage_threads WHERE id = ?";
            let (session, subagent, project, worktree) = self
                .db
                .prepare_cached(sql)?
                .query_row([thread], |row| row.try_into())?;
            self.known.insert(
                thread,
                Workplace {
                    session,
                    subagent,
                    project,
                    worktree,
                },
            );
        }
        Ok(&self.known[&thread])
    }
}

fn counts(row: &Row) -> rusqlite::Result<Counts> {
    let count = |column| row.get(column).map(i64::cast_unsigned);
    Ok(Counts {
        input: count(0)?,
        cache_write: count(1)?,
        cache_write_1h: count(2)?,
        cache_read: count(3)?,
        output: count(4)?,
        searches: count(5)?,
    })
}

fn model(row: &Row, first: usize) -> rusqlite::Result<Model> {
    let (name, effort) = (row.get(first)?, row.get(first + 1)?);
    Ok(Model {
        name,
        effort,
        fast: row.get(first + 2)?,
        us_only: row.get(first + 3)?,
    })
}
