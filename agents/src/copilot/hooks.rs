//! Its events and tools. Each has two names: its own, and Claude Code's, under which the fields are still its own.

use std::path::Path;

use lab_base::shell::Dialect;
use serde_json::{Value, json};

use super::{Copilot, FILES};
use crate::hooks::{Decision, Event, HookCall, HookDialect, Payload, denial, plain_reply};
use crate::tools::{Does, OWN_SHELL, Tool};
use crate::transcripts::lines::{Turn, turns};

const PATH: &[&str] = &["path", "file_path"];
const TOOLS: &[Tool] = &[
    Tool::new("bash", Does::Run(Dialect::Bash), &["command"])
        .like(r#"{"command": "", "description": "probe"}"#),
    Tool::new("powershell", Does::Run(Dialect::PowerShell), &["command"]),
    Tool::new("create", Does::Change("file_text"), PATH),
    Tool::new("edit", Does::Change("new_str"), PATH).like(r#"{"path": "", "old_str": ""}"#),
    Tool::new("str_replace_editor", Does::Change("new_str"), PATH),
    Tool::new("apply_patch", Does::Patch, &[]),
    Tool::new("view", Does::Read, PATH),
    Tool::new("glob", Does::List, &["paths", "path"]),
    Tool::new("grep", Does::Grep("glob"), &["paths", "path"]),
    Tool::new("rg", Does::Grep("glob"), &["paths", "path"]),
    Tool::new("web_fetch", Does::Web, &["url"]),
    Tool::new("ask_user", Does::Ask, &[]),
    Tool::new("Bash", Does::Run(OWN_SHELL), &["command"]),
    Tool::new("Write", Does::Change("file_text"), PATH),
    Tool::new("Edit", Does::Change("new_str"), PATH),
    Tool::new("Read", Does::Read, PATH),
    Tool::new("Grep", Does::Grep("glob"), &["paths", "path"]),
];

impl HookDialect for Copilot {
    fn sent(&self, payload: &Payload) -> bool {
        !payload.timestamp.is_absent() || !payload.copilot_session.is_absent()
    }

    fn events(&self) -> &'static [(&'static str, Event)] {
        &[
            ("sessionStart", Event::SessionStart),
            ("SessionStart", Event::SessionStart),
            ("userPromptSubmitted", Event::Prompt),
            ("UserPromptSubmit", Event::Prompt),
            ("preToolUse", Event::BeforeTool),
            ("PreToolUse", Event::BeforeTool),
            ("permissionRequest", Event::Question),
            ("PermissionRequest", Event::Question),
            ("postToolUse", Event::AfterTool),
            ("PostToolUse", Event::AfterTool),
            ("postToolUseFailure", Event::ToolFailed),
            ("PostToolUseFailure", Event::ToolFailed),
            ("agentStop", Event::Stop),
            ("Stop", Event::Stop),
            ("subagentStop", Event::SubagentStop),
            ("SubagentStop", Event::SubagentStop),
            ("sessionEnd", Event::SessionEnd),
            ("SessionEnd", Event::SessionEnd),
        ]
    }

    fn tools(&self) -> &'static [Tool] {
        TOOLS
    }

    fn reply(&self, decision: &Decision) -> Option<Value> {
        match decision {
            Decision::Deny(reason) | Decision::DenyAndHalt(reason) => {
                let mut reply = denial(reason);
                (
                    reply["permissionDecision"],
                    reply["permissionDecisionReason"],
                ) = (json!("deny"), json!(reason));
                Some(reply)
            }
            Decision::Inform(_, text) => Some(json!({"additionalContext": text})),
            _ => plain_reply(self, decision),
        }
    }

    fn turns(&self, call: &HookCall, limit: u32, config: Option<&str>) -> u32 {
        let kind = |line: &Value| match line["type"].as_str() {
            Some("assistant.turn_start") => Turn::Response(line["id"].to_string()),
            Some("user.message") if line["agentId"].is_null() => Turn::Person,
            _ => Turn::Neither,
        };
        let events = |(config, session)| {
            Path::new(config)
                .join(FILES.transcripts)
                .join(session)
                .join("events.jsonl")
        };
        config
            .zip(call.session.as_ref())
            .map_or(0, |place| turns(&events(place), limit, kind))
    }
}
