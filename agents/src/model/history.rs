//! What a client's transcripts tell of its hooks and its tool calls.

use regex::bytes::Regex;

use crate::ToolCall;
use crate::transcripts::facts::Millis;

/// How a hook's run ended. Where two lines tell of one run, the later ending here is the true one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Ending {
    Passed,
    Blocked,
    Failed,
    TimedOut,
}

/// A hook's run that left a trace. One that passes in silence mostly leaves none.
#[derive(Debug, Clone)]
pub struct HookRun {
    /// The id of the call or the stop, which a fork's copy keeps.
    pub occasion: String,
    pub at: Millis,
    pub event_name: String,
    /// Empty for an event that is not about a tool.
    pub tool: String,
    /// As the client names it. Empty if it does not.
    pub hook: String,
    pub ending: Ending,
    pub exit: Option<i32>,
    pub millis: Option<u64>,
    /// How the client was started, such as in a terminal or by a desktop app. Each gives hooks another `PATH`.
    pub surface: String,
}

/// A call that the model asked for.
#[derive(Debug, Clone)]
pub struct PastCall {
    pub id: String,
    pub at: Millis,
    pub cwd: String,
    pub surface: String,
    pub call: ToolCall,
}

/// How far a call got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// It was malformed, and no hook saw it.
    Invalid,
    Stopped,
    Ran,
}

/// One thing that happened in a session.
pub enum Trace {
    Hook(HookRun),
    Call(PastCall),
    /// The id of a call, and what became of it.
    Result(String, Fate),
}

/// Reads one client's transcripts for traces.
pub trait History: Sync {
    /// Whether a folder of transcripts may be that of sessions that began in `project` or below it.
    fn may_hold(&self, folder: &str, project: &str) -> bool;
    /// The agent's folder, if this line tells it.
    fn folder_in(&self, line: &str) -> Option<String>;
    /// Matches each line that tells of a hook or, `with_calls`, of a call too.
    fn pattern(&self, with_calls: bool) -> &'static Regex;
    /// Passes on the traces of one line. `finished` is false for a last line that has no line end yet.
    fn read(&self, line: &str, finished: bool, take: &mut dyn FnMut(Trace));
}
