//! Spans in the database.

use std::collections::HashMap;
use std::ops::Range;

use lab_agents::activity::{Classes, Marker, StepKind};
use lab_agents::transcripts::facts::{Call, DAY, MINUTE, Millis, now, step_word};
use lab_agents::transcripts::{Interest, Watched};
use lab_protocol::usage::Folder;
use lab_protocol::{Context, Error, Project, Result};
use rusqlite::{OptionalExtension, params};

use super::SpanId;
use super::anchor::{self, Command, LATENESS, Nearby};
use super::claim::{Anchor, Claim};
use crate::core::store::Connection;
use crate::usage::rows::{self, Scope, Stored};
use crate::usage::{packs, roots};

/// How long before or after a command a call that is known only by its words may begin or end.
const RUNNING: Millis = 10 * MINUTE;

pub struct Task {
    pub span: SpanId,

    pub name: String,
    pub project: String,
}

pub fn insert(db: &Connection, task: &str, project: &Project) -> Result<SpanId> {
    let mut insert =
        db.prepare_cached("INSERT INTO usage_spans (task, project, worktree) VALUES (?, ?, ?)")?;
    Ok(insert.insert(params![
        task,
        project.key(),
        project.worktree.to_string_lossy()
    ])?)
}

pub fn mark(
    db: &Connection,
    span: SpanId,
    kind: StepKind,
    caller: &Context,
    at: Millis,
) -> Result<()> {
    let folders = serde_json::to_string(&roots::folders_of(caller))?;
    let row = params![
        span,
        kind.name(),
        at,
        caller.session,
        caller.tool_use_id,
        folders
    ];
    db.execute(
        "INSERT INTO usage_marks VALUES (NULL, ?, ?, ?, ?, ?, ?)",
        row,
    )?;
    let sql = "UPDATE usage_spans SET (opened, closed) =
               (SELECT min(at), max(CASE kind WHEN 'close' THEN at END) FROM usage_marks WHERE span = ?1) WHERE id = ?1";
    db.prepare_cached(sql)?.execute([span])?;
    Ok(())
}

/// Takes back a span's end.
pub fn reopen(db: &Connection, span: SpanId) -> Result<()> {
    db.execute(
        "UPDATE usage_marks SET kind = 'touch' WHERE span = ? AND kind = 'close'",
        [span],
    )?;
    db.execute("UPDATE usage_spans SET closed = NULL WHERE id = ?", [span])?;
    Ok(())
}

pub fn move_worktree(db: &Connection, old: &str, new: &str) -> Result<()> {
    db.execute(
        "UPDATE usage_spans SET worktree = ?2 WHERE worktree = ?1",
        [old, new],
    )?;
    db.execute(
        "UPDATE usage_threads SET worktree = ?2 WHERE worktree = ?1",
        [old, new],
    )?;
    Ok(())
}

pub fn set_markers(db: &Connection, span: SpanId, markers: &[Marker]) -> Result<()> {
    let row = params![serde_json::to_string(markers)?, span];
    db.execute("UPDATE usage_spans SET landmarks = ? WHERE id = ?", row)?;
    Ok(())
}

/// The response that opens a task comes before the task exists, and by hours if it waited for a
/// permission. So calls are of interest from a day before the first task, or a day ago.
/// Tasks that closed before `since` are left out.
pub fn interest(db: &Connection, since: Millis) -> Result<Interest> {
    let mut query = db.prepare_cached(
        "SELECT opened, closed, worktree,
                (SELECT json_group_array(DISTINCT session) FROM usage_marks WHERE span = s.id AND session NOT NULL),
                landmarks
         FROM usage_spans s WHERE closed IS NULL OR closed >= ?",
    )?;
    let mut tasks = Vec::new();
    for row in query.query_map([since], |row| {
        <(Millis, Option<Millis>, String, String, String)>::try_from(row)
    })? {
        let (opened, closed, worktree, sessions, markers) = row?;
        tasks.push(Watched {
            time: opened..=closed.unwrap_or(Millis::MAX),
            worktree: worktree.into(),
            sessions: serde_json::from_str(&sessions)?,
            markers: serde_json::from_str(&markers)?,
        });
    }
    let first: Option<Millis> =
        db.query_row("SELECT min(opened) FROM usage_spans", [], |row| row.get(0))?;
    Ok(Interest {
        since: first.unwrap_or_else(now) - DAY,
        explains: false,
        tasks,
    })
}

pub fn tasks(db: &Connection) -> Result<Vec<Task>> {
    let mut query = db.prepare_cached("SELECT id, task, project FROM usage_spans ORDER BY id")?;
    let tasks = query.query_map([], |row| {
        Ok(Task {
            span: row.get(0)?,
            name: row.get(1)?,
            project: row.get(2)?,
        })
    })?;
    Ok(tasks.collect::<Result<_, _>>()?)
}

/// The spans that were opened by `opened_by` and whose responses may be as late as `lasting_to`, each
/// with whether it is closed.
pub fn spans(
    db: &Connection,
    opened_by: Millis,
    lasting_to: Millis,
) -> Result<Vec<(SpanId, bool)>> {
    let mut query = db.prepare_cached("SELECT id, closed NOT NULL FROM usage_spans WHERE +opened <= ?1 AND (closed IS NULL OR closed >= ?3 - ?2) ORDER BY +id")?;
    Ok(query
        .query_map([opened_by, LATENESS, lasting_to], |row| row.try_into())?
        .collect::<Result<_, _>>()?)
}

pub fn claim(db: &Connection, span: SpanId) -> Result<Claim> {
    let sql = "SELECT task, worktree FROM usage_spans WHERE id = ?";
    let (task, worktree): (String, String) = db
        .prepare_cached(sql)?
        .query_row([span], |row| row.try_into())?;
    let sql = "SELECT min(at), max(at) FROM usage_marks WHERE span = ?";
    let (first, last): (Millis, Millis) = db
        .prepare_cached(sql)?
        .query_row([span], |row| row.try_into())?;
    let mut by_session = HashMap::new();
    let sql = "SELECT kind, at, session, tool_use_id, folders FROM usage_marks WHERE span = ? ORDER BY id";
    let (mut open, mut work, mut close, mut folders) =
        (None, Vec::new(), None, Vec::<Folder>::new());
    for row in db
        .prepare_cached(sql)?
        .query_map([span], |row| row.try_into())?
    {
        let (kind, ran, session, tool_use_id, own): (
            String,
            Millis,
            Option<String>,
            Option<String>,
            String,
        ) = row?;
        let kind = StepKind::named(&kind).unwrap_or(StepKind::Touch);
        folders.extend(serde_json::from_str::<Vec<_>>(&own)?);
        let mut anchor = Anchor {
            kind,
            ran,
            session,
            response: None,
        };
        let named = match tool_use_id
            .map(|id| response_of(db, &id))
            .transpose()?
            .flatten()
        {
            None if anchor.session.is_none() => {
                running_call(db, &step_word(kind, Some(&task)), ran, &worktree)?
            }
            by_id => by_id,
        };
        // The tool call also tells the session, which an MCP server may have wrong.
        if let Some(response) = named {
            (anchor.response, anchor.session) = (
                Some((response.key, response.at)),
                Some(rows::thread(db, response.thread)?.session),
            );
        } else if let Some(session) = anchor.session.clone() {
            if !by_session.contains_key(&session) {
                by_session.insert(
                    session.clone(),
                    responses_around(db, &session, &(first..last + 1))?,
                );
            }
            anchor_by_time(db, &task, &session, &by_session[&session], &mut anchor)?;
        }
        match kind {
            StepKind::Open => open = Some(anchor),
            StepKind::Touch => work.push(anchor),
            StepKind::Close => close = Some(anchor),
        }
    }
    let open =
        open.ok_or_else(|| Error::failed(format!("the record of task {task} has no beginning")))?;
    let roots = roots::among(db, &folders)?
        .iter()
        .map(|root| root.id)
        .collect();
    Ok(Claim {
        span,
        worktree,
        roots,
        open,
        work,
        close,
    })
}

fn response_of(db: &Connection, call: &str) -> Result<Option<Stored>> {
    let mut query =
        db.prepare_cached("SELECT response FROM usage_calls WHERE key = ? AND response NOT NULL")?;
    let key = query
        .query_row([Call::key_of(call)], |row| row.get(0))
        .optional()?;
    Ok(key
        .map(|key| packs::copies(db, key))
        .transpose()?
        .and_then(|copies| copies.into_iter().max_by_key(|copy| copy.at)))
}

/// Some clients tell a command nothing of its session. The response whose call named it, and was running, does.
fn running_call(
    db: &Connection,
    step: &str,
    ran: Millis,
    worktree: &str,
) -> Result<Option<Stored>> {
    let mut query = db.prepare_cached(
        "SELECT response FROM usage_calls INDEXED BY usage_calls_with_steps WHERE steps <> '' AND response NOT NULL
            AND coalesce(ended, 1 << 62) >= ?1 AND (ended IS NULL OR ended < ?1 + ?2) AND instr(steps, ?3) AND NOT stopped",
    )?;
    let (mut found, mut places) = (Vec::new(), rows::Workplaces::new(db));
    for key in query.query_map(params![ran, RUNNING, step], |row| row.get(0))? {
        for response in packs::copies(db, key?)? {
            if (ran - RUNNING..=ran).contains(&response.at)
                && places.of(response.thread)?.worktree == worktree
            {
                found.push(response);
            }
        }
    }
    Ok(found.into_iter().max_by_key(|response| response.at))
}

/// A session's responses from which a command that ran in `time` may have come, in order of time.
fn responses_around(db: &Connection, session: &str, time: &Range<Millis>) -> Result<Vec<Nearby>> {
    let (threads, mut own, mut nearby) = (rows::threads_of(db, session)?, Vec::new(), Vec::new());
    if !threads.is_empty() {
        rows::each(
            db,
            &Scope::new(&roots::all(db)?),
            time.start - DAY..time.end + LATENESS,
            |response| {
                own.extend(threads.contains_key(&response.thread).then_some(response));
            },
        )?;
    }
    own.sort_by_key(|response| (response.at, response.key));
    let mut query = db.prepare_cached(
        "SELECT classes, steps, ended FROM usage_calls WHERE response = ? AND root = ?",
    )?;
    for Stored {
        key,
        at,
        thread,
        root,
        ..
    } in own
    {
        let mut calls: Vec<(_, String, _)> = query
            .query_map([key, root], |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        if calls.is_empty() {
            calls.push(Default::default());
        }
        nearby.extend(calls.into_iter().map(|(classes, steps, ended)| Nearby {
            response: key,
            at,
            thread,
            classes: Classes::from_bits(classes),
            steps,
            ended,
        }));
    }
    Ok(nearby)
}

fn anchor_by_time(
    db: &Connection,
    task: &str,
    session: &str,
    nearby: &[Nearby],
    anchor: &mut Anchor,
) -> Result<()> {
    let mut earlier = db.prepare_cached(
        "SELECT coalesce(max(at), 0) FROM usage_marks m CROSS JOIN usage_spans s ON m.span = s.id
         WHERE task = ? AND kind = ? AND session = ? AND at < ?",
    )?;
    let last_ran = earlier.query_row(
        params![task, anchor.kind.name(), session, anchor.ran],
        |row| row.get(0),
    )?;
    let command = Command {
        kind: anchor.kind,
        task,
        ran: anchor.ran,
        last_ran,
    };
    anchor.response = anchor::caller(&command, nearby).map(|call| (call.response, call.at));
    Ok(())
}

/// The classes of each tool call of a response, whether it was stopped, and when it ended.
pub fn calls(db: &Connection, response: &Stored) -> Result<Vec<(Classes, bool, Option<Millis>)>> {
    let mut query = db.prepare_cached(
        "SELECT classes, stopped, ended FROM usage_calls WHERE response = ? AND root = ?",
    )?;
    let calls = query.query_map([response.key, response.root], |row| {
        Ok((Classes::from_bits(row.get(0)?), row.get(1)?, row.get(2)?))
    })?;
    Ok(calls.collect::<Result<_, _>>()?)
}
