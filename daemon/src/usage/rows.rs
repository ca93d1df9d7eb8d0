//! Reading stored responses.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use lab_agents::transcripts::facts::{Counts, Millis, Model, Rebuilt, Response, Source, Thread};
use lab_protocol::Result;
use serde::{Deserialize, Serialize};

use super::packs::{COLUMNS, Pack, day_of};
use super::roots::Root;
use crate::core::store::Connection;

/// A response, with its thread and model by id. Packs hold its fields in this order.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    pub key: i64,
    pub at: Millis,
    pub born: Millis,
    pub thread: i64,
    pub model: i64,
    pub source: Source,
    pub turn: bool,
    pub counts: Counts,
    pub rebuilt: Option<Rebuilt>,
    #[serde(skip)]
    pub root: i64,
}

impl Stored {
    pub fn of(response: &Response, root: i64, thread: i64, model: i64) -> Self {
        let Response {
            key,
            at,
            born,
            source,
            turn,
            counts,
            rebuilt,
            ..
        } = *response;
        Self {
            key,
            at,
            born,
            thread,
            model,
            source,
            turn,
            counts,
            rebuilt,
            root,
        }
    }

    pub fn with(self, thread: Arc<Thread>, model: Arc<Model>) -> Response {
        let Self {
            key,
            at,
            born,
            source,
            turn,
            counts,
            rebuilt,
            ..
        } = self;
        Response {
            key,
            at,
            thread,
            born,
            model,
            counts,
            source,
            turn,
            rebuilt,
        }
    }
}

/// Whose a thread is, and where it worked.
#[derive(Debug, Clone)]
pub struct Workplace {
    pub session: String,
    pub subagent: bool,
    pub project: String,
    pub worktree: String,
}

/// The ids of the roots that an answer covers.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Scope(pub Vec<i64>);

impl Scope {
    pub fn new(roots: &[Root]) -> Self {
        Self(roots.iter().map(|root| root.id).collect())
    }
}

/// Visits each response that counts once, day by day and in no order within a day.
pub fn each(
    db: &Connection,
    scope: &Scope,
    time: Range<Millis>,
    mut visit: impl FnMut(Stored),
) -> Result<()> {
    each_with_aliases(db, scope, time, |response| {
        if response.source != Source::Alias {
            visit(response);
        }
    })
}

/// The same, with the other keys of those responses, under which nothing may be counted.
pub fn each_with_aliases(
    db: &Connection,
    scope: &Scope,
    time: Range<Millis>,
    mut visit: impl FnMut(Stored),
) -> Result<()> {
    let mut query = db.prepare_cached(&format!(
        "SELECT {COLUMNS} FROM usage_packs WHERE day BETWEEN ? AND ? ORDER BY day"
    ))?;
    let mut rows = query.query([day_of(time.start), day_of(time.end.saturating_sub(1))])?;
    while let Some(row) = rows.next()? {
        if !scope.0.contains(&row.get(2)?) {
            continue;
        }
        for (response, better) in Pack::read(row)?.responses {
            if time.contains(&response.at) && !better.iter().any(|root| scope.0.contains(root)) {
                visit(response);
            }
        }
    }
    Ok(())
}

pub fn thread(db: &Connection, id: i64) -> Result<Thread> {
    let mut query =
        db.prepare_cached("SELECT subagent, session, cwd FROM usage_threads WHERE id = ?")?;
    let (subagent, session, cwd) = query.query_row([id], |row| row.try_into())?;
    Ok(Thread {
        subagent,
        session,
        cwd,
    })
}

/// The threads of a session, each with a time that none of its responses is after.
pub fn threads_of(db: &Connection, session: &str) -> Result<HashMap<i64, Millis>> {
    let mut query = db.prepare_cached("SELECT id, last FROM usage_threads WHERE session = ?")?;
    Ok(query
        .query_map([session], |row| row.try_into())?
        .collect::<Result<_, _>>()?)
}

/// The first two sessions whose ids begin so.
pub fn sessions_like(db: &Connection, start: &str) -> Result<Vec<String>> {
    let sql = "SELECT DISTINCT session FROM usage_threads WHERE session >= ?1 AND session < ?1 || char(0x10ffff) ORDER BY session LIMIT 2";
    Ok(db
        .prepare_cached(sql)?
        .query_map([start], |row| row.get(0))?
        .collect::<Result<_, _>>()?)
}

pub fn models(db: &Connection) -> Result<HashMap<i64, Model>> {
    let mut query =
        db.prepare_cached("SELECT id, name, effort, fast, us_only FROM usage_models")?;
    let model = |(id, name, effort, fast, us_only)| {
        (
            id,
            Model {
                name,
                effort,
                fast,
                us_only,
            },
        )
    };
    Ok(query
        .query_map([], |row| row.try_into().map(model))?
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
