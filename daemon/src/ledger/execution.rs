//! Execution events: the steps of an agent session, with names and paths and nothing that was said.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use lab_base::shell;
use lab_base::shell::{Dialect, Environment};
use lab_protocol::ledger::{Details, Happening, Observe, Observed};
use lab_protocol::study::word;
use lab_protocol::{Result, sha256};
use serde_json::{Value, json};

use super::anchor::cite;
use super::notice::Reader;
use super::sql::{self, Entry, Seq};
use crate::core::Request;
use crate::core::store::locked;
use crate::ledger::LedgerJob;

const REMEMBERED: usize = 256;
const ASK: &str = "Lab: something that failed earlier now passes. If the cause, or a path that you dropped, would \
                   help the next person, record it with record_comprehension_event (type failure or revision, and \
                   the lines in relatedFiles as PATH:FIRST-LAST). If not, carry on. You will not be asked again.";

/// What is known of the latest tool calls. It is never stored.
#[derive(Default)]
pub struct Recent {
    calls: Mutex<VecDeque<ToolCall>>,
    /// A hash of each session and command that failed, and the event that said so.
    failures: Mutex<VecDeque<(String, Seq)>>,
}

#[derive(Clone)]
struct ToolCall {
    id: String,
    session: String,
    folder: PathBuf,
}

fn remember<T>(list: &Mutex<VecDeque<T>>, item: T) {
    let mut list = locked(list);
    list.push_front(item);
    list.truncate(REMEMBERED);
}

pub fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

/// A session's id as the name of a folder. Work outside any agent session shares one.
pub fn session_name(id: Option<&str>) -> String {
    let id = id.filter(|id| !id.is_empty()).unwrap_or("manual");
    id.chars()
        .take(100)
        .map(|c| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        })
        .collect()
}

/// An MCP server is not told when its agent's session or folder changes, but the hook that announced the
/// tool call was.
fn announced(job: &LedgerJob, request: &Request) -> Option<ToolCall> {
    let id = request.context.tool_use_id.as_ref()?;
    locked(&job.recent.calls)
        .iter()
        .find(|call| call.id == *id)
        .cloned()
}

pub fn session(job: &LedgerJob, request: &Request) -> String {
    announced(job, request).map_or_else(
        || session_name(request.context.session.as_deref()),
        |call| call.session,
    )
}

/// The folder that a call's `project` means.
pub fn folder(job: &LedgerJob, request: &Request, project: &Path) -> Result<PathBuf> {
    let announced = announced(job, request).filter(|_| project == Path::new("."));
    request
        .context
        .folder(announced.as_ref().map_or(project, |call| &call.folder))
}

pub fn entry(session: &str, kind: &str, summary: &str, data: Value) -> Entry {
    Entry::new(session, &object(kind, summary, data))
}

pub fn object(kind: &str, summary: &str, mut data: Value) -> Value {
    let id = format!("exec-{}", uuid::Uuid::new_v4());
    let mut object = json!({"id": id, "timestamp": now(), "family": "execution", "type": kind, "summary": summary});
    if let Some(fields) = data.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
        if !fields.is_empty() {
            object["data"] = data;
        }
    }
    object
}

pub fn observe(job: &LedgerJob, request: &Request, call: Observe) -> Result<Observed> {
    let folder = request.context.folder(&call.project)?;
    let project = request.project(&folder)?;
    let (key, session, recent) = (project.key(), session(job, request), &job.recent);
    let commands = call.command.as_deref().map_or(Vec::new(), |line| {
        let dialect = if call.powershell {
            Dialect::PowerShell
        } else {
            Dialect::Bash
        };
        let place = Environment {
            cwd: lab_base::paths::text(&folder),
            ..Environment::default()
        };
        shell::analyse(dialect, line, &place).commands
    });
    let reader = Reader {
        job,
        request,
        project: &project,
        name: format!("{session} {}", call.subagent.as_deref().unwrap_or_default()),
    };
    // The step is recorded whether or not there is anything to tell.
    let notice = reader
        .notice(&call, &folder, &commands)
        .inspect_err(|_| tracing::warn!("cannot look up a file in the ledger"))
        .unwrap_or_default();
    let has_lost_its_context =
        call.kind == Happening::SessionStarted && call.data.reason.as_deref() != Some("resume");
    let Details {
        reason,
        turn_index,
        tool_result_count,
        tool_call_id,
        tool_name,
        target,
    } = call.data;
    let target = target.map(|path| cite::spelled(&project.worktree, &path));
    let [reason, id, tool, target] = [reason, tool_call_id, tool_name, target]
        .map(|text| text.map(|text| request.redactor().text(&format!("{text:.500}"))));
    let (why, turn, name) = (
        reason.as_deref().unwrap_or("unknown"),
        turn_index.unwrap_or(0),
        tool.as_deref().unwrap_or("unknown"),
    );
    let of_tool = json!({"toolCallId": id, "toolName": tool});
    let (summary, data) = match call.kind {
        Happening::SessionStarted => (
            format!("Session started ({why})"),
            json!({"reason": reason, "sessionId": session}),
        ),
        Happening::AgentStarted => ("Agent run started".into(), Value::Null),
        Happening::TurnStarted => (format!("Turn {turn} started"), json!({"turnIndex": turn})),
        Happening::ToolStarted => (
            format!(
                "Tool {name} started{}",
                target
                    .as_ref()
                    .map(|path| format!(" for {path}"))
                    .unwrap_or_default()
            ),
            json!({"toolCallId": id, "toolName": tool, "target": target}),
        ),
        Happening::ToolCompleted => (format!("Tool {name} completed"), of_tool),
        Happening::ToolFailed => (format!("Tool {name} failed"), of_tool),
        Happening::TurnEnded => (
            format!("Turn {turn} ended"),
            json!({"turnIndex": turn, "toolResultCount": tool_result_count}),
        ),
        Happening::AgentSettled => ("Agent run settled".into(), Value::Null),
        Happening::SessionShutdown => (
            format!("Session shutdown ({why})"),
            json!({"reason": reason}),
        ),
    };
    if let (Happening::ToolStarted, Some(id)) = (call.kind, id) {
        remember(
            &recent.calls,
            ToolCall {
                id,
                session: session.clone(),
                folder,
            },
        );
    }
    let step = entry(&session, &word(call.kind), &summary, data);
    let attempt = call
        .command
        .map(|_| sha256(format!("{session} {}", gist(&commands))));
    let observed = request.commit(|db| {
        let seq = sql::append(db, &key, &step)?;
        if has_lost_its_context {
            sql::untell(db, &key, &reader.name)?;
        }
        notice
            .told
            .iter()
            .try_for_each(|(project, event)| sql::tell(db, project, &reader.name, *event))?;
        let mut ask = None;
        match (call.kind, attempt) {
            (Happening::ToolFailed, Some(attempt)) => remember(&recent.failures, (attempt, seq)),
            (Happening::ToolCompleted, Some(attempt)) => {
                let failed = locked(&recent.failures)
                    .iter()
                    .find(|(known, _)| *known == attempt)
                    .map(|(_, seq)| *seq);
                if let Some(failed) = failed
                    && !sql::needs_no_asking(db, &key, &session, failed)?
                {
                    sql::append(
                        db,
                        &key,
                        &entry(
                            &session,
                            "checkpoint_requested",
                            "Checkpoint requested",
                            Value::Null,
                        ),
                    )?;
                    ask = Some(ASK.to_owned());
                }
            }
            _ => {}
        }
        Ok(Observed {
            id: step.event.id.clone(),
            ask,
            tell: None,
        })
    });
    let observed = job.views.after_write(&key, observed)?;
    if matches!(
        call.kind,
        Happening::AgentSettled | Happening::SessionShutdown
    ) {
        super::views::refresh(job, &key, &session);
    }
    // Only now, since the reply of a commit is stored where a redaction does not look.
    Ok(Observed {
        tell: Some(notice.text).filter(|text| !text.is_empty()),
        ..observed
    })
}

/// What makes two command lines the same attempt: the program and its job, whatever the
/// folder, variables, options and filters.
fn gist(commands: &[shell::Command]) -> String {
    let first = commands
        .iter()
        .find(|command| !["", "cd", "export", "set"].contains(&&*command.name()));
    let is_plain =
        |word: &&str| !word.starts_with('-') && !word.contains('=') && word.parse::<u32>().is_err();
    let words: Vec<&str> = first
        .iter()
        .flat_map(|command| &command.words)
        .map(String::as_str)
        .filter(is_plain)
        .collect();
    // After `cargo test` comes a filter, but after `npm run` the name of the job.
    let length = if words
        .get(1)
        .is_some_and(|word| ["run", "exec"].contains(word))
    {
        3
    } else {
        2
    };
    words[..words.len().min(length)].join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retry_is_the_same_attempt_and_another_job_is_not() {
        let gist =
            |line| gist(&shell::analyse(Dialect::Bash, line, &Environment::default()).commands);
        assert_eq!(
            gist("cd app && RUST_LOG=1 cargo test paging -q 2>&1 | tail"),
            "cargo test"
        );
        assert_eq!(gist("pytest -x 2>&1"), "pytest");
        assert_ne!(gist("npm run lint"), gist("npm run test"));
    }
}
