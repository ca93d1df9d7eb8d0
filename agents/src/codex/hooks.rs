//! Its events, its tools as hooks see them, and the replies that it reads.

use serde_json::Value;

use super::Codex;
use crate::hooks::{Decision, Event, HookCall, HookDialect, Payload, denial, plain_reply};
use crate::tools::{Does, OWN_SHELL, Tool};
use crate::transcripts::lines::{Turn, turns};

const TOOLS: &[Tool] = &[
    Tool::new("Bash", Does::Run(OWN_SHELL), &["command"]),
    Tool::new("apply_patch", Does::Patch, &["command"]),
];

impl HookDialect for Codex {
    fn sent(&self, payload: &Payload) -> bool {
        !payload.turn_id.is_absent()
            || payload
                .transcript_path
                .text()
                .is_some_and(|path| lab_base::paths::file_name(&path).starts_with("rollout-"))
    }

    fn events(&self) -> &'static [(&'static str, Event)] {
        &[
            ("SessionStart", Event::SessionStart),
            ("UserPromptSubmit", Event::Prompt),
            ("PreToolUse", Event::BeforeTool),
            ("PermissionRequest", Event::Question),
            ("PostToolUse", Event::AfterTool),
            ("Stop", Event::Stop),
            ("SubagentStop", Event::SubagentStop),
            ("SessionEnd", Event::SessionEnd),
        ]
    }

    fn tools(&self) -> &'static [Tool] {
        TOOLS
    }

    /// It passes over a denial that also halts.
    fn reply(&self, decision: &Decision) -> Option<Value> {
        match decision {
            Decision::Deny(reason) | Decision::DenyAndHalt(reason) => Some(denial(reason)),
            _ => plain_reply(self, decision),
        }
    }

    fn turns(&self, call: &HookCall, limit: u32, _: Option<&str>) -> u32 {
        let kind = |line: &Value| match line["payload"]["type"].as_str() {
            Some("token_count") if line["payload"]["info"].is_object() => {
                Turn::Response(line["payload"]["info"]["total_token_usage"].to_string())
            }
            Some("task_started" | "user_message") => Turn::Person,
            _ => Turn::Neither,
        };
        // A response is billed once its calls have run.
        call.transcript.as_deref().map_or(0, |path| {
            turns(path, limit, kind) + u32::from(call.event != Event::Stop)
        })
    }
}
