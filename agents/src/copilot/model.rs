//! How it decides whether a call is blocked. `tests/selftest/cases` holds the observations.

use std::path::{Path, PathBuf};

use lab_base::file::Unreadable;
use lab_base::rewrite::Rewrite;
use serde_json::{Value, json};

use super::{Copilot, FILES, settings};
use crate::ToolCall;
use crate::hooks::{Event, HookDialect};
use crate::model::*;

const DENY: &str = "Print only {\"permissionDecision\": \"deny\", \"permissionDecisionReason\": \"…\"}, or exit 2.";
const BLOCK: &str = "Print only {\"decision\": \"block\", \"reason\": \"…\"}, and exit 0.";

/// An event that is spelt as in Claude Code gets that client's names.
fn has_usual_names(hook: &Hook) -> bool {
    hook.event_name.starts_with(char::is_uppercase)
}

impl ClientModel for Copilot {
    fn files(&self) -> &'static Files {
        &FILES
    }

    fn settings(&self, root: &Path, outside: Option<Outside>) -> Settings {
        settings::find(root, outside)
    }

    fn add_hook(&self, file: &mut Rewrite, event: Event, hook: &NewHook) -> Result<(), Unreadable> {
        if file.after.trim().is_empty() {
            file.after = "{\n  \"version\": 1\n}\n".into();
        }
        file.append_json(
            &["hooks", self.event_name(event)],
            &json!({"type": "command", "command": hook.line()}),
        )
    }

    fn selects(&self, hook: &Hook, tool: &str) -> bool {
        let mut names = FILES
            .names_of(tool)
            .take(if has_usual_names(hook) { 2 } else { 1 });
        hook.matcher.is_empty()
            || hook.matcher == "*" && has_usual_names(hook)
            || regress::Regex::new(&format!("^(?:{})$", hook.matcher))
                .is_ok_and(|regex| names.any(|name| regex.find(name).is_some()))
    }

    fn as_made(&self, call: ToolCall) -> ToolCall {
        let own = FILES
            .usual_names
            .iter()
            .find(|(_, usual)| *usual == call.tool)
            .map(|(own, _)| *own);
        let tool = own.map(|own| {
            if call.input.is_string() {
                "apply_patch"
            } else {
                own
            }
        });
        ToolCall {
            tool: tool.map_or(call.tool, String::from),
            ..call
        }
    }

    fn payload(
        &self,
        session: &Session,
        _: Event,
        call: Option<&ToolCall>,
    ) -> (Value, PathBuf, String) {
        let path = session
            .config
            .join(FILES.transcripts)
            .join(session.id)
            .join("events.jsonl");
        let mut payload = json!({"sessionId": session.id, "timestamp": crate::transcripts::facts::now(), "cwd": session.cwd});
        match call {
            Some(call) => {
                (payload["toolName"], payload["toolArgs"]) = (json!(call.tool), session.input(call))
            }
            None => {
                (
                    payload["transcriptPath"],
                    payload["stopReason"],
                    payload["stop_hook_active"],
                ) = (json!(path), json!("end_turn"), json!(false))
            }
        }
        let response = |turn: u32| json!({"type": "assistant.turn_start", "id": turn.to_string()});
        (
            payload,
            path,
            session.transcript(
                &json!({"type": "user.message", "data": {"content": "Carry on."}}),
                response,
            ),
        )
    }

    fn payload_for(&self, hook: &Hook, session: &Session, payload: &Value) -> Value {
        if !has_usual_names(hook) {
            return payload.clone();
        }
        let mut usual = json!({"hook_event_name": hook.event_name, "session_id": session.id, "timestamp": session.now(), "cwd": session.cwd});
        match payload["toolName"].as_str() {
            Some(tool) => {
                (usual["tool_name"], usual["tool_input"]) = (
                    json!(FILES.names_of(tool).last()),
                    payload["toolArgs"].clone(),
                )
            }
            None => {
                (
                    usual["transcript_path"],
                    usual["stop_reason"],
                    usual["stop_hook_active"],
                ) = (
                    payload["transcriptPath"].clone(),
                    json!("end_turn"),
                    json!(false),
                )
            }
        }
        usual
    }

    fn reaction(&self, hook: &Hook, answer: &Answer) -> Reaction {
        let reply: Value = serde_json::from_str(answer.stdout.trim()).unwrap_or_default();
        let is_stop = hook.event == Event::Stop;
        let nested = &reply["hookSpecificOutput"];
        let decided = if has_usual_names(hook) && nested["permissionDecision"].is_string() {
            nested
        } else {
            &reply
        };
        let reason = reply["reason"].as_str().filter(|reason| !reason.is_empty());
        match (answer.exit, decided["permissionDecision"].as_str()) {
            (None, _) => Reaction::timed_out(),
            (Some(0), _) if is_stop => match reason.filter(|_| reply["decision"] == "block") {
                Some(reason) => Reaction::blocks("it answered block", reason),
                None => Reaction::undecided(answer, BLOCK),
            },
            (Some(code), _) if is_stop => Reaction::of(
                Effect::Passes,
                &format!("it exited {code}, which at a stop is only a warning in Copilot CLI"),
                Some(BLOCK),
            ),
            (Some(0), Some("deny")) => Reaction::blocks(
                "it answered deny",
                decided["permissionDecisionReason"]
                    .as_str()
                    .unwrap_or_default(),
            ),
            (Some(0), Some("ask")) => Reaction::of(Effect::Asks, "it answered ask", None),
            (Some(0), _) => Reaction::undecided(answer, DENY),
            (Some(code), _) => Reaction::blocks(&format!("it exited {code}"), &answer.stderr),
        }
    }
}
