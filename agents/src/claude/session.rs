//! A made-up session, as its hooks would see it: the payload, the transcript and the variables.

use std::collections::BTreeMap;
use std::path::PathBuf;

use lab_base::paths;
use serde_json::{Value, json};

use super::{AGENT, FILES};
use crate::ToolCall;
use crate::model::{Hook, Session};

const MODEL: &str = "claude-opus-5-6";

/// The name of the folder that holds a project's transcripts.
pub fn slug(project: &str) -> String {
    project.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
}

pub fn payload(
    session: &Session,
    event: &str,
    call: Option<&ToolCall>,
) -> (Value, PathBuf, String) {
    let slug = slug(&session.project.to_string_lossy());
    let path = session
        .config
        .join(FILES.transcripts)
        .join(&slug[slug.len().saturating_sub(200)..])
        .join(format!("{}.jsonl", session.id));
    let mut payload = json!({
        "session_id": session.id, "transcript_path": path, "cwd": session.cwd,
        "prompt_id": uuid::Uuid::new_v4().to_string(), "permission_mode": "default",
        "effort": {"level": "medium"}, "model": MODEL,
        "context_window": {"context_window_size": 1_000_000}, "hook_event_name": event,
    });
    let own = match call {
        Some(call) => {
            json!({"tool_name": call.tool, "tool_input": call.input, "tool_use_id": "toolu_probe"})
        }
        None => {
            json!({"stop_hook_active": false, "last_assistant_message": "Done.", "background_tasks": [], "session_crons": []})
        }
    };
    own.as_object()
        .into_iter()
        .flatten()
        .for_each(|(key, value)| payload[key] = value.clone());
    (payload, path, transcript(session))
}

pub fn env(hook: &Hook, session: &Session) -> BTreeMap<String, String> {
    let project = paths::text(session.project);
    let set = [
        (FILES.root_vars[0], &*project),
        (AGENT.session_var, session.id),
        ("CLAUDECODE", "1"),
        (FILES.effort_var, "medium"),
    ];
    let plugin = hook.plugin_root().into_iter().flat_map(|root| {
        [
            ("CLAUDE_PLUGIN_ROOT".into(), paths::text(root)),
            ("CLAUDE_PLUGIN_DATA".into(), paths::text(session.config)),
        ]
    });
    set.into_iter()
        .map(|(name, value)| (name.into(), value.into()))
        .chain(plugin)
        .collect()
}

fn transcript(session: &Session) -> String {
    let now = jiff::Timestamp::now()
        .strftime("%Y-%m-%dT%H:%M:%S%.3fZ")
        .to_string();
    let line = |kind: &str, message: Value| {
        let uuid = uuid::Uuid::new_v4().to_string();
        json!({"isSidechain": false, "type": kind, "message": message, "uuid": uuid, "timestamp": now, "cwd": session.cwd, "sessionId": session.id}).to_string() + "\n"
    };
    let user = |content: Value| line("user", json!({"role": "user", "content": content}));
    let mut text = user("Carry on.".into());
    for turn in 1..=session.turns {
        let (call, is_last) = (format!("toolu_{turn:024}"), turn == session.turns);
        let (content, answer) = if is_last || session.prompted {
            (json!({"type": "text", "text": "Done."}), "Carry on.".into())
        } else {
            (
                json!({"type": "tool_use", "id": call, "name": "Bash", "input": {"command": "true"}}),
                json!([{"tool_use_id": call, "type": "tool_result", "content": ""}]),
            )
        };
        let usage = json!({"input_tokens": 10, "output_tokens": 5});
        text += &line(
            "assistant",
            json!({"id": format!("msg_{turn:024}"), "type": "message", "role": "assistant", "model": MODEL, "content": [content], "usage": usage}),
        );
        if !is_last {
            text += &user(answer);
        }
    }
    text
}
