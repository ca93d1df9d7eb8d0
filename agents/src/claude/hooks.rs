//! Its events, its tools' inputs, and the replies that it reads.

use lab_base::shell::Dialect;
use serde_json::Value;

use super::{Claude, FILES, turns};
use crate::hooks::{Decision, Event, HookCall, HookDialect, Payload, denial, plain_reply};
use crate::tools::{Does, Tool};

const PATHS: &[&str] = FILES.path_fields;
const TOOLS: &[Tool] = &[
    Tool::new("Bash", Does::Run(Dialect::Bash), &["command"]),
    Tool::new("PowerShell", Does::Run(Dialect::PowerShell), &["command"]),
    Tool::new("Monitor", Does::MayRun, &["command"]),
    Tool::new("Write", Does::Change("content"), PATHS),
    Tool::new("Edit", Does::Change("new_string"), PATHS)
        .like(r#"{"file_path": "", "old_string": "", "new_string": "", "replace_all": false}"#),
    Tool::new("MultiEdit", Does::Change("new_string"), PATHS),
    Tool::new(
        "NotebookEdit",
        Does::Change("new_source"),
        &["notebook_path", "file_path"],
    )
    .like(r#"{"notebook_path": "", "new_source": "", "cell_type": "code", "edit_mode": "insert"}"#),
    Tool::new("Read", Does::Read, PATHS),
    Tool::new("Glob", Does::List, &["path"]),
    Tool::new("LS", Does::List, &["path"]),
    Tool::new("Grep", Does::Grep("glob"), &["path"]),
    Tool::new("WebFetch", Does::Web, &["url"]).like(r#"{"url": "", "prompt": "read"}"#),
    Tool::new("WebSearch", Does::Web, &[]),
    Tool::new("AskUserQuestion", Does::Ask, &[]),
    Tool::new("ExitPlanMode", Does::Ask, &[]),
];

impl HookDialect for Claude {
    /// A payload is its own if it has no other client's marks.
    fn sent(&self, _: &Payload) -> bool {
        false
    }

    fn events(&self) -> &'static [(&'static str, Event)] {
        &[
            ("SessionStart", Event::SessionStart),
            ("UserPromptSubmit", Event::Prompt),
            ("PreToolUse", Event::BeforeTool),
            ("PermissionRequest", Event::Question),
            ("PostToolUse", Event::AfterTool),
            ("PostToolUseFailure", Event::ToolFailed),
            ("Stop", Event::Stop),
            ("SubagentStop", Event::SubagentStop),
            ("SessionEnd", Event::SessionEnd),
        ]
    }

    fn tools(&self) -> &'static [Tool] {
        TOOLS
    }

    /// JSON survives any shell, where PowerShell turns exit 2 into exit 1.
    fn reply(&self, decision: &Decision) -> Option<Value> {
        match decision {
            Decision::Deny(reason) => Some(denial(reason)),
            Decision::DenyAndHalt(reason) => {
                let mut reply = denial(reason);
                (reply["continue"], reply["stopReason"]) = (false.into(), reason.as_str().into());
                Some(reply)
            }
            _ => plain_reply(self, decision),
        }
    }

    fn turns(&self, call: &HookCall, limit: u32, _: Option<&str>) -> u32 {
        let count = |transcript| {
            turns::since_the_person_spoke(
                transcript,
                call.subagent.as_deref(),
                call.event != Event::Stop,
                limit,
            )
        };
        call.transcript.as_deref().map_or(0, count)
    }
}
