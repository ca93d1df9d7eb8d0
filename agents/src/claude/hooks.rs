//! The payloads that hooks get, the replies that they give, and the tools' inputs.

use lab_base::shell::Dialect;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Claude, FILES, turns};
use crate::hooks::{Decision, Event, HookCall, HookDialect};
use crate::transcripts::json::{Object, Raw};
use crate::{Action, ToolCall};

const EVENTS: [(&str, Event); 9] = [
    ("SessionStart", Event::SessionStart),
    ("UserPromptSubmit", Event::Prompt),
    ("PreToolUse", Event::BeforeTool),
    ("PermissionRequest", Event::Question),
    ("PostToolUse", Event::AfterTool),
    ("PostToolUseFailure", Event::ToolFailed),
    ("Stop", Event::Stop),
    ("SubagentStop", Event::SubagentStop),
    ("SessionEnd", Event::SessionEnd),
];

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Payload<'a> {
    hook_event_name: Option<String>,
    tool_name: Option<String>,
    tool_input: Raw<'a>,
    tool_use_id: Raw<'a>,
    cwd: Option<String>,
    session_id: Raw<'a>,
    transcript_path: Raw<'a>,
    agent_id: Raw<'a>,
    source: Raw<'a>,
    reason: Raw<'a>,
    stop_hook_active: Raw<'a>,
    is_interrupt: Raw<'a>,
    /// The status line gets this, with the folder where the agent is now.
    workspace: Object<Box<Payload<'a>>>,
    current_dir: Raw<'a>,
}

pub fn event(name: &str) -> Event {
    EVENTS
        .iter()
        .find(|(own, _)| *own == name)
        .map_or(Event::Other, |(_, event)| *event)
}

pub fn action(tool: &str, input: &Value) -> Result<Action, String> {
    let text = |key: &str| input[key].as_str().map(String::from);
    let lacks = |what| format!("the {tool} call has no {what}");
    let path = || {
        FILES
            .path_fields
            .iter()
            .find_map(|key| text(key))
            .filter(|path| !path.is_empty())
    };
    let shell = |dialect| {
        Ok(Action::Shell {
            dialect,
            line: text("command").ok_or_else(|| lacks("command"))?,
        })
    };
    Ok(match tool {
        "Bash" => return shell(Dialect::Bash),
        "Monitor" if input["command"].is_string() => return shell(Dialect::Bash),
        "PowerShell" => return shell(Dialect::PowerShell),
        "Write" | "Edit" | "MultiEdit" | "NotebookEdit" => {
            Action::change(&path().ok_or_else(|| lacks("file_path"))?)
        }
        "Read" => Action::Read {
            path: path().unwrap_or_default(),
        },
        "Glob" | "LS" => Action::Search {
            folder: text("path"),
            glob: text("pattern"),
            pattern: None,
        },
        "Grep" => Action::Search {
            folder: text("path"),
            glob: text("glob"),
            pattern: Some(text("pattern").unwrap_or_default()),
        },
        "WebFetch" | "WebSearch" => Action::Web,
        "AskUserQuestion" | "ExitPlanMode" => Action::Ask,
        _ => Action::other(tool, input),
    })
}

impl HookDialect for Claude {
    fn read(&self, payload: &str) -> Result<HookCall, String> {
        let payload: Payload = serde_json::from_str(payload).map_err(|error| error.to_string())?;
        let input = payload.tool_input.value();
        let number = |key: &str| {
            input[key]
                .as_u64()
                .or_else(|| input[key].as_str()?.parse().ok())
                .map(|number| number as usize)
        };
        let (first, count) = (number("offset").unwrap_or(1).max(1), number("limit"));
        Ok(HookCall {
            lines: (first > 1 || count.is_some()).then(|| {
                (
                    first,
                    count.map_or(usize::MAX, |count| (first - 1).saturating_add(count)),
                )
            }),
            event: payload
                .hook_event_name
                .as_deref()
                .map_or(Event::BeforeTool, event),
            tool: payload
                .tool_name
                .map(|tool| (tool.clone(), action(&tool, &input))),
            call_id: payload.tool_use_id.string(),
            cwd: payload
                .workspace
                .0
                .and_then(|workspace| workspace.current_dir.string())
                .or(payload.cwd),
            session: payload.session_id.string(),
            transcript: payload.transcript_path.string().map(Into::into),
            subagent: payload.agent_id.string(),
            reason: payload.source.string().or(payload.reason.string()),
            already_continued: payload.stop_hook_active.is_true(),
            interrupted: payload.is_interrupt.is_true(),
        })
    }

    /// JSON survives any shell, where PowerShell turns exit 2 into exit 1.
    fn reply(&self, decision: &Decision) -> Option<Value> {
        let deny = |reason| json!({"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason});
        Some(match decision {
            Decision::Pass => return None,
            Decision::Deny(reason) => json!({"hookSpecificOutput": deny(reason)}),
            Decision::DenyAndHalt(reason) => {
                json!({"hookSpecificOutput": deny(reason), "continue": false, "stopReason": reason})
            }
            Decision::Continue(reason) => json!({"decision": "block", "reason": reason}),
            Decision::Halt(reason) => json!({"continue": false, "stopReason": reason}),
            Decision::Warn(message) => json!({"systemMessage": message}),
            Decision::Inform(event, text) => {
                json!({"hookSpecificOutput": {"hookEventName": self.event_name(*event), "additionalContext": text}})
            }
        })
    }

    fn turns(&self, call: &HookCall, limit: u32) -> u32 {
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

    fn event_name(&self, event: Event) -> &'static str {
        EVENTS
            .iter()
            .find(|(_, own)| *own == event)
            .map_or("", |(name, _)| name)
    }

    fn action(&self, call: &ToolCall) -> Result<Action, String> {
        action(&call.tool, &call.input)
    }

    fn call(&self, action: &Action) -> Option<ToolCall> {
        match action {
            Action::Shell {
                dialect: Dialect::Bash,
                line,
            } => self.call_on("Bash", line),
            Action::Shell { line, .. } => self.call_on("PowerShell", line),
            Action::Change { paths } => self.call_on("Write", paths.first()?),
            Action::Read { path } => self.call_on("Read", path),
            Action::Search { folder, glob, .. } => Some(ToolCall {
                tool: "Grep".into(),
                input: json!({"pattern": ".", "path": folder, "glob": glob}),
            }),
            Action::Web => self.call_on("WebFetch", "https://example.com/"),
            Action::Other(call) => Some(call.clone()),
            Action::Ask | Action::Stop => None,
        }
    }

    fn call_on(&self, tool: &str, text: &str) -> Option<ToolCall> {
        let input = match tool {
            "Bash" | "PowerShell" => json!({"command": text}),
            "Write" => json!({"file_path": text, "content": "probe\n"}),
            "Edit" => {
                json!({"file_path": text, "old_string": "", "new_string": "probe\n", "replace_all": false})
            }
            "NotebookEdit" => {
                json!({"notebook_path": text, "new_source": "probe", "cell_type": "code", "edit_mode": "insert"})
            }
            "Read" => json!({"file_path": text}),
            "WebFetch" => json!({"url": text, "prompt": "read"}),
            _ => return None,
        };
        Some(ToolCall {
            tool: tool.into(),
            input,
        })
    }

    fn essence(&self, payload: &Value) -> Value {
        let keys = [
            "hook_event_name",
            "tool_name",
            "tool_input",
            "stop_hook_active",
        ];
        keys.into_iter()
            .filter_map(|key| Some((key, payload.get(key)?.clone())))
            .collect()
    }
}
