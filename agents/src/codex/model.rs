//! How it decides whether a call is blocked. `tests/selftest/cases` holds the observations.

use std::path::{Path, PathBuf};

use lab_base::file::Unreadable;
use lab_base::rewrite::Rewrite;
use lab_base::shell::Environment;
use serde_json::{Value, json};

use super::{Codex, FILES, rules, settings};
use crate::hooks::{Event, HookDialect};
use crate::model::*;
use crate::{Action, ToolCall};

const FIX: &str = "Write the reason to stderr and exit 2, or print only {\"decision\": \"block\", \"reason\": \"…\"} and exit 0.";

impl ClientModel for Codex {
    fn files(&self) -> &'static Files {
        &FILES
    }

    fn settings(&self, root: &Path, outside: Option<Outside>) -> Settings {
        settings::find(root, outside)
    }

    fn add_hook(&self, file: &mut Rewrite, event: Event, hook: &NewHook) -> Result<(), Unreadable> {
        let mut entry = json!({"type": "command", "command": hook.line()});
        if event != Event::Stop {
            entry["onFailure"] = "block".into();
        }
        file.append_json(
            &["hooks", self.event_name(event)],
            &json!({"hooks": [entry]}),
        )
    }

    fn selects(&self, hook: &Hook, tool: &str) -> bool {
        let (matcher, mut names) = (&hook.matcher, FILES.names_of(tool));
        if matcher.is_empty() || matcher == "*" {
            true
        } else if matcher
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_|".contains(c))
        {
            names.any(|name| matcher.split('|').any(|own| own == name))
        } else {
            regex::Regex::new(matcher).is_ok_and(|regex| names.any(|name| regex.is_match(name)))
        }
    }

    /// It takes a patch out of the shell's hands.
    fn as_made(&self, call: ToolCall) -> ToolCall {
        let sent = lab_base::pattern!(
            r"(?s)\A\s*apply_?patch +<<[^\n]*\n(\*\*\* Begin Patch.*\*\*\* End Patch)\s*\w+\s*\z"
        );
        match call.input["command"]
            .as_str()
            .and_then(|line| sent.captures(line))
        {
            Some(patch) => ToolCall {
                tool: "apply_patch".into(),
                input: json!({"command": patch[1]}),
            },
            None => call,
        }
    }

    fn payload(
        &self,
        session: &Session,
        event: Event,
        call: Option<&ToolCall>,
    ) -> (Value, PathBuf, String) {
        let path = session
            .config
            .join(FILES.transcripts)
            .join(format!("rollout-{}.jsonl", session.id));
        let mut payload = json!({
            "session_id": session.id, "turn_id": session.id, "transcript_path": path, "cwd": session.cwd,
            "hook_event_name": self.event_name(event), "model": "gpt-5.5", "permission_mode": "default",
        });
        session.add_call(&mut payload, call);
        match call {
            Some(_) => payload["tool_use_id"] = "call_probe".into(),
            None => payload["last_assistant_message"] = "Done.".into(),
        }
        let event = |payload: Value| json!({"type": "event_msg", "payload": payload});
        let response = |turn| {
            event(
                json!({"type": "token_count", "info": {"total_token_usage": {"output_tokens": turn}}}),
            )
        };
        (
            payload,
            path,
            session.transcript(
                &event(json!({"type": "user_message", "message": "Carry on."})),
                response,
            ),
        )
    }

    fn reaction(&self, hook: &Hook, answer: &Answer) -> Reaction {
        let is_stop = hook.event == Event::Stop;
        let failed = |why: &str| {
            if hook.fields["onFailure"] == "block" && !is_stop {
                Reaction::blocks(&format!("{why}, and onFailure is \"block\""), "")
            } else {
                Reaction::of(
                    Effect::Passes,
                    &format!("{why}, which does not block in Codex"),
                    Some(FIX),
                )
            }
        };
        let stdout = answer.stdout.trim();
        let reply = match answer.exit {
            _ if hook.is_async() => return Reaction::not_awaited(),
            None => return failed("it timed out"),
            Some(2) if answer.stderr.trim().is_empty() => {
                return failed("it exited 2 with nothing on stderr");
            }
            Some(2) => return Reaction::blocks("it exited 2", &answer.stderr),
            Some(0) if !stdout.starts_with(['{', '[']) => return Reaction::undecided(answer, FIX),
            Some(0) => serde_json::from_str::<Value>(stdout).unwrap_or_default(),
            Some(code) => return failed(&format!("it exited {code}")),
        };
        if let Some(why) = rejected(&reply, is_stop) {
            return failed(&why);
        }
        let specific = &reply["hookSpecificOutput"];
        let reason = match specific["permissionDecision"].as_str() {
            _ if reply["continue"] == false => {
                return Reaction {
                    halts: true,
                    ..Reaction::of(Effect::Passes, "it halts the agent", None)
                };
            }
            Some("deny") => &specific["permissionDecisionReason"],
            Some("allow") if specific["updatedInput"].is_object() => {
                return Reaction {
                    updated_input: Some(specific["updatedInput"].clone()),
                    ..Reaction::undecided(answer, FIX)
                };
            }
            Some(word) => return failed(&format!("it answered {word}")),
            None if reply["decision"] == "block" => &reply["reason"],
            None => return Reaction::undecided(answer, FIX),
        };
        match reason.as_str().filter(|reason| !reason.trim().is_empty()) {
            Some(reason) => Reaction::blocks("it refused", reason),
            None => failed("it refused with no reason"),
        }
    }

    fn objections<'s>(
        &self,
        settings: &'s Settings,
        call: &ToolCall,
        _: &str,
        _: &Environment,
    ) -> Vec<Objection<'s>> {
        let Ok(Action::Shell { line, .. }) = self.action(call) else {
            return Vec::new();
        };
        settings
            .active_rules()
            .filter(|rule| rules::covers(rule, &line))
            .map(Objection::by)
            .collect()
    }

    fn rule_for(&self, action: &Action) -> Option<String> {
        let Action::Shell { line, .. } = action else {
            return None;
        };
        Some(format!(
            "`prefix_rule(pattern = {}, decision = \"forbidden\")` to .codex/rules/default.rules",
            json!(shlex::split(line)?)
        ))
    }
}

/// Why Codex throws a whole reply away.
fn rejected(reply: &Value, is_stop: bool) -> Option<String> {
    let top = [
        "continue",
        "stopReason",
        "suppressOutput",
        "systemMessage",
        "decision",
        "reason",
        "hookSpecificOutput",
    ];
    let inner = [
        "hookEventName",
        "permissionDecision",
        "permissionDecisionReason",
        "updatedInput",
        "additionalContext",
    ];
    let unknown = |object: &Value, known: &[&str]| {
        object
            .as_object()?
            .keys()
            .find(|key| !known.contains(&key.as_str()))
            .cloned()
    };
    let specific = &reply["hookSpecificOutput"];
    let key = if !reply.is_object() {
        return Some("its output is not one JSON object".into());
    } else if let Some(key) =
        unknown(reply, &top[..top.len() - usize::from(is_stop)]).or(unknown(specific, &inner))
    {
        key
    } else if !specific.is_null()
        && specific["hookEventName"]
            .as_str()
            .is_none_or(|name| Codex.event(name) == Event::Other)
    {
        return Some("its JSON lacks \"hookEventName\": \"PreToolUse\"".into());
    } else if !reply["decision"].is_null() && reply["decision"] != "block" {
        format!("decision: {}", reply["decision"])
    } else if is_stop {
        return None;
    } else if reply["continue"] == false {
        "continue: false".into()
    } else if reply["suppressOutput"] == true {
        "suppressOutput: true".into()
    } else {
        reply["stopReason"].as_str().map(|_| "stopReason")?.into()
    };
    Some(format!("its JSON is rejected for `{key}`"))
}
