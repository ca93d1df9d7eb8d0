//! Lab as a client's hook: what it is told, and what it may answer.

use std::path::PathBuf;

use lab_base::pattern;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::Client;
use crate::tools::{Does, Tool};
use crate::transcripts::facts::key;
use crate::transcripts::json::{Object, Raw};
use crate::{Action, ToolCall, cursor};

/// When a hook runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    SessionStart,
    Prompt,
    BeforeTool,
    /// The person is about to be asked about a call.
    Question,
    AfterTool,
    ToolFailed,
    Stop,
    SubagentStop,
    SessionEnd,
    Other,
}

impl Event {
    /// Whether a hook can keep the agent from something at it.
    pub fn can_refuse(self) -> bool {
        matches!(self, Self::BeforeTool | Self::Question | Self::Stop)
    }
    /// Whether it comes before or after a tool call.
    pub fn is_of_tool(self) -> bool {
        matches!(self, Self::BeforeTool | Self::AfterTool | Self::ToolFailed)
    }
}

/// What a client tells a hook.
pub struct HookCall {
    pub event: Event,
    /// The tool's name, and what its call does or why that cannot be told.
    pub tool: Option<(String, Result<Action, String>)>,
    /// The first and the last line that a read shows, if not all.
    pub lines: Option<(usize, usize)>,
    pub call_id: Option<String>,
    pub cwd: Option<String>,
    pub session: Option<String>,
    pub transcript: Option<PathBuf>,
    /// The id of the subagent that is calling.
    pub subagent: Option<String>,
    /// Why the session starts or ends.
    pub reason: Option<String>,
    /// A hook has already kept the agent from this stop.
    pub already_continued: bool,
    /// The person ended the tool call.
    pub interrupted: bool,
    /// The responses since the person last spoke, where Lab's plugin counts them.
    pub(crate) turns: u32,
}

/// What a hook of Lab's answers.
#[derive(Debug, PartialEq)]
pub enum Decision {
    /// No objection. The client's own permission checks still apply.
    Pass,
    Deny(String),
    /// Deny the call and end the agent's turn.
    DenyAndHalt(String),
    /// At a stop: keep the agent working.
    Continue(String),
    /// At a stop: end the turn, whatever other hooks say.
    Halt(String),
    /// At a stop: let the agent stop, and tell the person.
    Warn(String),
    /// Add this to what the agent knows.
    Inform(Event, String),
}

/// What any client writes to a hook's standard input, under each client's names.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Payload<'a> {
    pub(crate) hook_event_name: Option<String>,
    #[serde(alias = "toolName")]
    pub(crate) tool_name: Option<String>,
    #[serde(alias = "toolArgs")]
    tool_input: Raw<'a>,
    tool_use_id: Raw<'a>,
    cwd: Option<String>,
    session_id: Raw<'a>,
    #[serde(alias = "transcriptPath")]
    pub(crate) transcript_path: Raw<'a>,
    agent_id: Raw<'a>,
    source: Raw<'a>,
    reason: Raw<'a>,
    stop_hook_active: Raw<'a>,
    is_interrupt: Raw<'a>,
    /// The status line gets this, with the folder where the agent is now.
    workspace: Object<Box<Payload<'a>>>,
    current_dir: Raw<'a>,
    pub(crate) timestamp: Raw<'a>,
    pub(crate) turn_id: Raw<'a>,
    // Copilot's own hooks are not told their event, which shows only in these.
    #[serde(rename = "sessionId")]
    pub(crate) copilot_session: Raw<'a>,
    #[serde(rename = "toolResult")]
    tool_result: Raw<'a>,
    #[serde(rename = "stopReason")]
    stop_reason: Raw<'a>,
    error: Raw<'a>,
    prompt: Raw<'a>,
    // Cursor's.
    pub(crate) conversation_id: Raw<'a>,
    workspace_roots: Raw<'a>,
    command: Raw<'a>,
    file_path: Raw<'a>,
    loop_count: Raw<'a>,
    // From Lab's plugins.
    pub(crate) client: Raw<'a>,
    turns: Raw<'a>,
}

impl Payload<'_> {
    fn unnamed_event(&self) -> Event {
        let has_tool = self.tool_name.is_some();
        let signs = [
            (self.copilot_session.is_absent(), Event::BeforeTool),
            (has_tool && !self.tool_result.is_absent(), Event::AfterTool),
            (has_tool && !self.error.is_absent(), Event::ToolFailed),
            (has_tool, Event::BeforeTool),
            (!self.stop_reason.is_absent(), Event::Stop),
            (!self.source.is_absent(), Event::SessionStart),
            (!self.prompt.is_absent(), Event::Prompt),
            (!self.reason.is_absent(), Event::SessionEnd),
        ];
        signs
            .into_iter()
            .find(|(shows, _)| *shows)
            .map_or(Event::BeforeTool, |(_, event)| event)
    }

    fn call(&self) -> Option<ToolCall> {
        let input = self.tool_input.value();
        // Some clients give the input as the text of its JSON.
        let parsed = input
            .as_str()
            .and_then(|text| serde_json::from_str(text).ok())
            .filter(Value::is_object);
        let (tool, input) = match (
            self.tool_name.clone(),
            self.command.string(),
            self.file_path.string(),
        ) {
            (Some(tool), ..) => (tool, parsed.unwrap_or(input)),
            (_, Some(command), _) => ("Shell".into(), json!({"command": command})),
            (.., path) => ("Read".into(), json!({"file_path": path?})),
        };
        Some(ToolCall { tool, input })
    }
}

/// How one client and its hooks speak to each other.
pub trait HookDialect: Sync {
    /// Whether a payload has its marks.
    fn sent(&self, payload: &Payload) -> bool;
    /// Its names for events, the usual one first.
    fn events(&self) -> &'static [(&'static str, Event)];
    /// Its tools, the usual one of each kind first.
    fn tools(&self) -> &'static [Tool];
    /// The hook's standard output.
    fn reply(&self, decision: &Decision) -> Option<Value>;
    /// The model's responses since the person last spoke, counted no further than `limit + 1`.
    fn turns(&self, call: &HookCall, _limit: u32, _config: Option<&str>) -> u32 {
        call.turns
    }

    /// The client's name for an event, or nothing if it has no such hook.
    fn event_name(&self, event: Event) -> &'static str {
        self.events()
            .iter()
            .find(|(_, own)| *own == event)
            .map_or("", |(name, _)| name)
    }

    /// The event that the client knows by this name.
    fn event(&self, name: &str) -> Event {
        self.events()
            .iter()
            .find(|(own, _)| *own == name)
            .map_or(Event::Other, |(_, event)| *event)
    }

    /// The tool of this name.
    fn tool(&self, name: &str) -> Option<&'static Tool> {
        self.tools().iter().find(|tool| tool.name == name)
    }

    /// What a call does, or what it lacks.
    fn action(&self, call: &ToolCall) -> Result<Action, String> {
        self.tool(&call.tool).map_or_else(
            || Ok(Action::Other(call.clone())),
            |tool| tool.action(&call.input),
        )
    }

    /// The usual call that does `action`. A stop is none.
    fn call(&self, action: &Action) -> Option<ToolCall> {
        let first =
            |is_it: &dyn Fn(Does) -> bool| self.tools().iter().find(|tool| is_it(tool.does));
        let (tool, target) = match action {
            Action::Shell { dialect, line } => {
                let own = first(&|does| does == Does::Run(*dialect));
                (own.or(first(&|does| matches!(does, Does::Run(_)))), &**line)
            }
            Action::Change { paths } => (
                first(&|does| matches!(does, Does::Change(_) | Does::Patch)),
                &**paths.first()?,
            ),
            Action::Read { path } => match first(&|does| does == Does::Read) {
                None => {
                    return self.call(&Action::bash(&format!(
                        "cat {}",
                        shlex::try_quote(path).ok()?
                    )));
                }
                reader => (reader, &**path),
            },
            Action::Search { folder, glob, .. } => {
                let tool = first(&|does| matches!(does, Does::Grep(_)))?;
                let mut call = tool.call(folder.as_deref().unwrap_or("."), "")?;
                if let Does::Grep(field) = tool.does {
                    (call.input["pattern"], call.input[field]) = (json!("."), json!(glob));
                }
                return Some(call);
            }
            Action::Web => (first(&|does| does == Does::Web), "https://example.com/"),
            Action::Other(call) => return Some(call.clone()),
            Action::Ask | Action::Stop => return None,
        };
        self.call_on(tool?.name, target)
    }

    /// A call of `tool` on a command line or a path, if that is all that it needs.
    fn call_on(&self, tool: &str, target: &str) -> Option<ToolCall> {
        self.tool(tool)?.call(target, "probe\n")
    }

    /// A call of `tool` that writes `text` to a file.
    fn call_writing(&self, tool: &str, path: &str, text: &str) -> Option<ToolCall> {
        self.tool(tool)?.call(path, text)
    }
}

/// Reads a hook's standard input, and says which client sent it.
pub fn read(payload: &str) -> Result<(Client, HookCall), String> {
    if !payload.trim_start().starts_with('{') {
        return Err("it is no JSON object".into());
    }
    let payload: Payload = serde_json::from_str(payload).map_err(|error| error.to_string())?;
    // Cursor runs the usual client's hooks.
    let cursor = Client {
        hooks: &cursor::Cursor,
        ..Client::usual()
    };
    let client = [cursor]
        .into_iter()
        .chain(Client::all())
        .find(|client| client.hooks.sent(&payload))
        .unwrap_or_else(Client::usual);
    let call = payload.call();
    let event = match payload
        .hook_event_name
        .as_deref()
        .map(|name| (name, client.hooks.event(name)))
    {
        // A client that Lab does not know is still guarded.
        Some((name, Event::Other))
            if call.is_some() && pattern!("(?i-u)^(pre|before)").is_match(name) =>
        {
            Event::BeforeTool
        }
        Some((_, event)) => event,
        None => payload.unnamed_event(),
    };
    let action = |call: &ToolCall| {
        let by_others = || {
            Client::all()
                .chain([cursor])
                .find_map(|other| other.hooks.tool(&call.tool)?.action(&call.input).ok())
        };
        match client.hooks.tool(&call.tool) {
            Some(tool) => tool.action(&call.input),
            None => Ok(by_others().unwrap_or_else(|| Action::Other(call.clone()))),
        }
    };
    let own_id = |call: &ToolCall| {
        let tool = lab_tool(&call.tool).filter(|_| client.agent.mcp.call.is_none())?;
        Some(call_id(payload.cwd.as_ref()?.as_ref(), tool, &call.input))
    };
    let cwd = payload
        .workspace
        .0
        .as_ref()
        .and_then(|workspace| workspace.current_dir.string());
    let first_root = || {
        payload.workspace_roots.value()[0]
            .as_str()
            .map(String::from)
    };
    let read = HookCall {
        event,
        lines: call.as_ref().and_then(|call| lines(&call.input)),
        call_id: call
            .as_ref()
            .and_then(own_id)
            .or(payload.tool_use_id.string()),
        tool: call.as_ref().map(|call| (call.tool.clone(), action(call))),
        cwd: cwd
            .or(payload.cwd.clone().filter(|cwd| !cwd.is_empty()))
            .or_else(first_root),
        session: [
            payload.session_id,
            payload.copilot_session,
            payload.conversation_id,
        ]
        .into_iter()
        .find_map(Raw::string),
        transcript: payload.transcript_path.string().map(Into::into),
        subagent: payload.agent_id.string(),
        reason: payload.source.string().or(payload.reason.string()),
        already_continued: payload.stop_hook_active.is_true() || payload.loop_count.count() > 0,
        interrupted: payload.is_interrupt.is_true(),
        turns: payload.turns.count().try_into().unwrap_or(u32::MAX),
    };
    Ok((client, read))
}

/// The first and the last line that a read shows, if not all.
fn lines(input: &Value) -> Option<(usize, usize)> {
    let number = |values: [&Value; 3]| {
        let read = |value: &Value| value.as_u64().or_else(|| value.as_str()?.parse().ok());
        values
            .into_iter()
            .find_map(read)
            .map(|number| number as usize)
    };
    let first = number([
        &input["offset"],
        &input["start_line"],
        &input["view_range"][0],
    ])
    .unwrap_or(1)
    .max(1);
    let counted = number([&input["limit"]; 3]).map(|count| (first - 1).saturating_add(count));
    let last = counted.or(number([
        &input["end_line"],
        &input["view_range"][1],
        &Value::Null,
    ]));
    (first > 1 || last.is_some()).then_some((first, last.unwrap_or(usize::MAX)))
}

/// The name of one of Lab's MCP tools, given the name by which a client knows it.
pub fn lab_tool(tool: &str) -> Option<&str> {
    Some(
        pattern!(r"(?-u)(?:^|_)lab(?:__|_|-)(\w+)$")
            .captures(tool)?
            .get(1)?
            .as_str(),
    )
}

/// Most clients tell an MCP server nothing of a call but its input. A hook sees the same input, and the session.
pub fn call_id(cwd: &std::path::Path, tool: &str, input: &Value) -> String {
    let top = lab_protocol::Project::of(&lab_base::paths::real_path(cwd)).worktree;
    let mut texts: Vec<&[u8]> = input
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(_, value)| Some(value.as_str()?.as_bytes()))
        .collect();
    texts.sort_unstable();
    texts.extend([tool.as_bytes(), top.as_os_str().as_encoded_bytes()]);
    format!("input-{:x}", key(&texts))
}

/// The few fields of a payload that say what it is about.
pub fn essence(payload: &Value) -> Value {
    let keys = [
        "hook_event_name",
        "tool_name",
        "toolName",
        "tool_input",
        "toolArgs",
        "stop_hook_active",
    ];
    keys.into_iter()
        .filter_map(|key| Some((key, payload.get(key)?.clone())))
        .collect()
}

/// The reply that Gemini CLI and Lab's plugins read, and at all but a tool's call, Claude Code and Codex too.
pub(crate) fn plain_reply(dialect: &dyn HookDialect, decision: &Decision) -> Option<Value> {
    Some(match decision {
        Decision::Pass => return None,
        Decision::Deny(reason) | Decision::Continue(reason) => {
            json!({"decision": "block", "reason": reason})
        }
        Decision::DenyAndHalt(reason) => {
            json!({"decision": "block", "reason": reason, "continue": false, "stopReason": reason})
        }
        Decision::Halt(reason) => json!({"continue": false, "stopReason": reason}),
        Decision::Warn(message) => json!({"systemMessage": message}),
        Decision::Inform(event, text) => {
            json!({"hookSpecificOutput": {"hookEventName": dialect.event_name(*event), "additionalContext": text}})
        }
    })
}

/// The denial that Claude Code, Codex and Copilot CLI read.
pub(crate) fn denial(reason: &str) -> Value {
    json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}})
}
