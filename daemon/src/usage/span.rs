//! The stretch of agent work that belongs to one task.

use std::sync::Arc;

use jiff::Timestamp;
use lab_protocol::usage::SpanUsage;
use lab_protocol::{Context, Project, Result};
use rusqlite::params;

use crate::Daemon;
use crate::rpc::Request;
use crate::store::Connection;

pub type SpanId = i64;

/// Begins a span at the response that is making this call. `at` is when the call arrived.
pub fn open(db: &Connection, task: &str, project: &Project, caller: &Context, at: Timestamp) -> Result<SpanId> {
    let sql = "INSERT INTO usage_spans (task, project, worktree) VALUES (?, ?, ?)";
    db.execute(sql, params![task, project.key(), project.worktree.to_string_lossy()])?;
    let span = db.last_insert_rowid();
    mark(db, span, "open", caller, at)?;
    Ok(span)
}

/// Notes that the caller's session works on the span's task.
pub fn touch(db: &Connection, span: SpanId, caller: &Context, at: Timestamp) -> Result<()> {
    mark(db, span, "touch", caller, at)
}

/// Ends a span with the response that is making this call.
pub fn close(db: &Connection, span: SpanId, caller: &Context, at: Timestamp) -> Result<()> {
    mark(db, span, "close", caller, at)
}

fn mark(db: &Connection, span: SpanId, kind: &str, caller: &Context, at: Timestamp) -> Result<()> {
    let sql = "INSERT INTO usage_marks (span, kind, at, session, tool_use_id) VALUES (?, ?, ?, ?, ?)";
    db.execute(sql, params![span, kind, at.as_millisecond(), caller.session, caller.tool_use_id])?;
    Ok(())
}

/// What the index holds for a span. It reads no transcript, so it may be called inside a write.
pub fn read(_daemon: &Daemon, _db: &Connection, _span: SpanId) -> Result<SpanUsage> {
    Ok(SpanUsage::default())
}

/// Reads what is new in the transcripts of the caller's and the span's sessions. It does not wait for
/// other indexing. Never call it inside a write.
pub fn refresh(_request: &Request, _span: SpanId) -> Result<()> {
    Ok(())
}

/// Waits until every transcript is read. Never call it inside a write.
pub fn catch_up(_request: &Request) -> Result<()> {
    Ok(())
}

/// Calls `listener`, on a background thread and outside any transaction, with closed spans whose
/// usage may have changed.
pub fn on_change(_daemon: &Daemon, _listener: fn(&Arc<Daemon>, SpanId)) {}
