//! Lab as a client's hook: what it is told, and what it may answer.

use std::path::PathBuf;

use serde_json::Value;

use crate::model::Client;
use crate::{Action, ToolCall};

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

/// How one client and its hooks speak to each other.
pub trait HookDialect: Sync {
    /// Reads a hook's standard input.
    fn read(&self, payload: &str) -> Result<HookCall, String>;
    /// The hook's standard output.
    fn reply(&self, decision: &Decision) -> Option<Value>;
    /// The model's responses since the person last spoke, counted no further than `limit + 1`.
    fn turns(&self, call: &HookCall, limit: u32) -> u32;
    /// The client's name for an event.
    fn event_name(&self, event: Event) -> &'static str;
    /// What a call does, or what it lacks.
    fn action(&self, call: &ToolCall) -> Result<Action, String>;
    /// The usual call that does `action`. A stop is none.
    fn call(&self, action: &Action) -> Option<ToolCall>;
    /// A call of `tool` on a command line or a path, if that is all that it needs.
    fn call_on(&self, tool: &str, text: &str) -> Option<ToolCall>;
    /// The few fields of a payload that say what it is about.
    fn essence(&self, payload: &Value) -> Value;
}

/// Reads a hook's standard input, and says which client sent it.
pub fn read(payload: &str) -> Result<(Client, HookCall), String> {
    let mut cause = String::new();
    for client in Client::all() {
        match client.hooks.read(payload) {
            Ok(call) => return Ok((client, call)),
            Err(own) => cause = own,
        }
    }
    Err(cause)
}
