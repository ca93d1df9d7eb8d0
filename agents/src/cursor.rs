//! Cursor's hooks, from its documentation. None of this was run against it.

use serde_json::{Value, json};

use crate::hooks::{Decision, Event, HookDialect, Payload};
use crate::tools::{Does, OWN_SHELL, Tool};

pub struct Cursor;

const PATHS: &[&str] = &["file_path", "path"];
const TOOLS: &[Tool] = &[
    Tool::new("Shell", Does::Run(OWN_SHELL), &["command"]),
    Tool::new("Write", Does::Change("content"), PATHS),
    Tool::new("Delete", Does::Change("content"), PATHS),
    Tool::new("Read", Does::Read, PATHS),
];

impl HookDialect for Cursor {
    fn sent(&self, payload: &Payload) -> bool {
        !payload.conversation_id.is_absent()
    }

    fn events(&self) -> &'static [(&'static str, Event)] {
        &[
            ("sessionStart", Event::SessionStart),
            ("preToolUse", Event::BeforeTool),
            ("beforeShellExecution", Event::BeforeTool),
            ("beforeReadFile", Event::BeforeTool),
            ("beforeMCPExecution", Event::BeforeTool),
            ("postToolUse", Event::AfterTool),
            ("stop", Event::Stop),
            ("Stop", Event::Stop),
        ]
    }

    fn tools(&self) -> &'static [Tool] {
        TOOLS
    }

    fn reply(&self, decision: &Decision) -> Option<Value> {
        match decision {
            Decision::Deny(reason) | Decision::DenyAndHalt(reason) => {
                Some(json!({"permission": "deny", "user_message": reason, "agent_message": reason}))
            }
            Decision::Continue(reason) => Some(json!({"followup_message": reason})),
            Decision::Inform(_, text) => Some(json!({"additional_context": text})),
            Decision::Pass | Decision::Halt(_) | Decision::Warn(_) => None,
        }
    }
}
