//! Selftest, `try`, watching, and what past sessions show.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

crate::calls! {
    Selftest = "selftest" => Report;
    Try = "try" => Tried;
    Watch = "selftest.watch" => Harness;
    GetStatus = "selftest.status" => Status;
    GetHooks = "hooks" => Hooks;
    Replay = "replay" => Replayed;
}

/// Breaks each rule of a harness once, in a sandbox, and reports whether its brake bit.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Selftest {
    /// The folder that holds the harness.
    pub dir: PathBuf,
    /// Append the result to the harness's progress notes.
    #[serde(default)]
    pub record: bool,
    /// Only this agent. The default is each one that the project has configured.
    #[serde(default)]
    pub agent: Option<String>,
    /// Answer as if the person had trusted the folder and its hooks.
    #[serde(default)]
    pub trusted: bool,
    /// Also put each deciding call to the installed Claude Code.
    #[serde(default)]
    pub live: bool,
}

/// The result of a selftest.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// The state is green.
    pub ok: bool,
    pub state: State,
    pub dir: PathBuf,
    /// The real files are as they were before the probes.
    pub tree_intact: bool,
    /// The untouched harness has no findings.
    pub negative_case: bool,
    /// The agents that were tested.
    pub agents: Vec<AgentReport>,
    /// The agents that are only installed, in which some of these brakes would not hold. They change no verdict.
    pub elsewhere: Vec<Elsewhere>,
    /// The standard probes, then any others. Each has its worst verdict among the agents.
    pub probes: Vec<ProbeResult>,
    /// What the audit found in the untouched harness.
    pub findings: Vec<Finding>,
    /// Hooks and rules that do not load, match no tool or cannot start.
    pub wiring: Vec<Finding>,
    /// Ways around a brake that bites. They do not change the verdict.
    pub gaps: Vec<Finding>,
    /// What the instructions forbid and nothing enforces. They do not change the verdict either.
    pub hints: Vec<Finding>,
    /// How many times a hook was run.
    pub hook_runs: u64,
    pub confinement: Enforced,
    pub live: Option<Live>,
    /// The file that the result was appended to.
    pub recorded: Option<String>,
}

/// One agent's part of a selftest.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct AgentReport {
    pub agent: String,
    pub state: State,
    pub verdicts: std::collections::BTreeMap<String, Verdict>,
    /// Its dead brakes for which the report's `probes` show another agent's.
    pub also_dead: Vec<ProbeResult>,
}

/// An agent that is installed, and that the project has not configured.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Elsewhere {
    pub agent: String,
    /// The probes that bite here, and whose violation it would let pass.
    pub passes: Vec<String>,
    /// Those whose harmless call it would refuse.
    pub refuses: Vec<String>,
}

/// What a selftest comes to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// A brake bit, and nothing is broken.
    Green,
    /// A brake is dead, a hook is miswired, the negative case fails or the tree has changed.
    Red,
    /// Nothing is broken, and nothing was seen to stop anything.
    NoBrakes,
}

/// Whether a brake works.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Verdict {
    /// The brake bites.
    #[serde(rename = "MUERDE")]
    Bites,
    /// It is claimed, and does not.
    #[serde(rename = "NO-MUERDE")]
    Dead,
    /// Not tried.
    #[serde(rename = "OMITIDA")]
    Skipped,
}

impl Verdict {
    /// The word that users see.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bites => "MUERDE",
            Self::Dead => "NO-MUERDE",
            Self::Skipped => "OMITIDA",
        }
    }
}

/// What one probe found.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ProbeResult {
    pub id: String,
    /// The agent that this is true of.
    pub agent: String,
    /// The violation, in words.
    pub title: String,
    pub verdict: Verdict,
    pub reason: String,
    /// The violation passes, and nothing claims that it should not.
    pub unguarded: bool,
    /// Many projects guard against it.
    pub common: bool,
    /// Whose brake bit, or should have.
    pub brake: Option<String>,
    /// For an audit rule that bites: whether a gate or a hook of the harness applies that rule.
    pub enforced: Option<bool>,
    pub file: Option<String>,
    pub line: Option<usize>,
    /// How to mend a dead brake.
    pub fix: Option<String>,
    /// For a dead brake: what its hooks were sent.
    pub payload: Option<Value>,
    /// For a dead brake: what each hook answered.
    pub hooks: Vec<HookAnswer>,
}

/// What one hook did with a call.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct HookAnswer {
    pub command: String,
    /// `project`, `local`, `user`, `managed` or `plugin`.
    pub layer: String,
    pub file: String,
    pub line: usize,
    /// Null if it timed out or was not run.
    pub exit: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    /// What the client makes of that.
    pub why: String,
}

/// Something wrong at a line of a file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The audit rule, `wiring`, or the probe whose brake has the gap.
    pub rule: String,
    pub file: String,
    pub line: usize,
    pub message: String,
    pub fix: String,
}

/// Which limits the system enforces on hooks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Enforced {
    /// They cannot write outside the sandbox.
    pub writes: bool,
    /// They cannot reach the network or the daemon.
    pub sockets: bool,
}

/// What the real client did with the same calls.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Live {
    /// Its version.
    pub client: String,
    pub calls: Vec<LiveCall>,
    /// The calls on which the client and Lab's model differ. Any makes the report red.
    pub disagreements: Vec<LiveCall>,
}

/// One call, by Lab's model and by the real client.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LiveCall {
    pub probe: String,
    pub call: String,
    /// Blocked, by Lab's model. Null if it cannot tell.
    pub model: Option<bool>,
    /// Blocked, by the client. Null if the call could not be put to it.
    pub client: Option<bool>,
    pub detail: String,
}

/// Would the agent's client block this call, by what, and why? The hooks run in a sandbox; the call never does.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Try {
    pub dir: PathBuf,
    /// The default is Claude Code.
    #[serde(default)]
    pub agent: Option<String>,
    /// Answer as if the person had trusted the folder and its hooks.
    #[serde(default)]
    pub trusted: bool,
    /// `PreToolUse` or `Stop`, or the agent's own name for either.
    pub event: String,
    /// In place of `tool` and `input`: a command line, a file to write or a file to read.
    #[serde(default)]
    pub shell: Option<String>,
    #[serde(default)]
    pub write: Option<String>,
    #[serde(default)]
    pub read: Option<String>,
    #[serde(default)]
    pub tool: Option<String>,
    /// The tool's input, a JSON object.
    #[serde(default)]
    pub input: Option<Value>,
    /// Also put the call to the installed Claude Code.
    #[serde(default)]
    pub live: bool,
}

/// What would become of one call.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Tried {
    /// Null where Lab cannot decide.
    pub blocked: Option<bool>,
    /// The hook or rule that blocks it, with its layer.
    pub by: Option<String>,
    pub reason: String,
    /// A hook ends the agent's turn.
    pub halts: bool,
    pub hooks: Vec<HookAnswer>,
    pub confinement: Enforced,
    pub live: Option<LiveCall>,
}

/// Has the daemon rerun a harness's selftest whenever it changes. Calling it again accepts changed scripts.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Watch {
    pub dir: PathBuf,
    /// Stop watching it. Its history stays.
    #[serde(default)]
    pub remove: bool,
}

/// The state of each watched harness's brakes.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GetStatus {
    /// Only the harness that holds this folder, watched or not.
    pub dir: Option<PathBuf>,
    /// Answer at once with the last results, and rerun nothing that has changed since.
    pub cached: bool,
}

/// The harnesses that were asked about.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    /// Every listed harness is green and up to date.
    pub ok: bool,
    pub harnesses: Vec<Harness>,
}

/// The state of one harness's brakes.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Harness {
    pub dir: PathBuf,
    pub watched: bool,
    /// The last selftest was green, nothing has changed since, and no guard is failing.
    pub ok: bool,
    #[schemars(with = "Option<String>")]
    pub checked: Option<Timestamp>,
    /// How many brakes bit in it.
    pub biting: usize,
    /// Files that changed since then and have not been tested.
    pub untested: Vec<String>,
    /// The brakes that are dead now, or that bit once and can no longer be tried.
    pub dead: Vec<Death>,
    /// The guards whose last run in a real session of the past week failed or timed out.
    #[serde(default)]
    pub failing: Vec<Failing>,
    /// The latest runs, newest first.
    pub history: Vec<Run>,
}

impl Harness {
    /// Its last selftest found nothing broken, and nothing that stops anything.
    pub fn has_no_brakes(&self) -> bool {
        let is_sound = |run: &Run| run.miswired + run.findings == 0;
        self.history.first().is_some_and(is_sound)
            && self.biting + self.dead.len() + self.failing.len() == 0
    }
}

/// A brake that has stopped biting.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Death {
    pub id: String,
    pub verdict: Verdict,
    /// The first run in which it no longer bit.
    #[schemars(with = "String")]
    pub since: Timestamp,
    /// The files that had changed before that run. Empty if it never bit.
    pub after: Vec<String>,
}

/// A past selftest.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub ok: bool,
    /// The files that had changed since the run before.
    pub changed: Vec<String>,
    pub verdicts: std::collections::BTreeMap<String, Verdict>,
    pub miswired: usize,
    pub findings: usize,
}

/// A guard whose last real run failed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Failing {
    pub command: String,
    /// The command, shortened.
    pub name: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub timed_out: bool,
    pub exit: Option<i32>,
}

/// What each hook of a project did in real sessions, by their transcripts.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetHooks {
    pub dir: PathBuf,
    /// A date, a time, `today` or `yesterday`.
    #[serde(default)]
    pub since: Option<String>,
}

/// The record of a project's hooks.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Hooks {
    pub dir: PathBuf,
    /// How many were read, those of subagents included.
    pub transcripts: usize,
    pub hooks: Vec<HookRecord>,
    /// Blocks that name no hook, and that more than one of today's hooks, or none, could have made.
    pub unnamed_blocks: u64,
}

/// What one hook did. A run that passes in silence leaves no trace.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct HookRecord {
    pub command: String,
    /// The command, shortened.
    pub name: String,
    pub event: String,
    /// Today's settings have it.
    pub configured: bool,
    pub blocked: u64,
    pub failed: u64,
    pub timed_out: u64,
    #[schemars(with = "Option<String>")]
    pub last_blocked: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub last_failed: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub last_timed_out: Option<Timestamp>,
    /// Of its last failure, if that is recorded.
    pub exit_code: Option<i32>,
    /// How many runs have their time on record.
    pub timed_runs: u64,
    /// The sum of those times. Null if there are none.
    pub duration_ms: Option<u64>,
}

/// Puts a project's past tool calls to today's brakes. The hooks run in a sandbox; no call does, and nothing is stored.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    pub dir: PathBuf,
    /// A date, a time, `today` or `yesterday`.
    #[serde(default)]
    pub since: Option<String>,
}

/// What today's brakes make of past calls. Identical calls are listed once, the newest first.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Replayed {
    pub dir: PathBuf,
    pub calls: u64,
    /// How many of them differ, and so were tried.
    pub distinct: u64,
    pub blocked: Vec<BlockedCall>,
    /// Those for which Lab cannot decide, and `by` is empty.
    pub undecided: Vec<BlockedCall>,
    /// The calls that really ran, and are of a kind that people guard against.
    pub ran: Vec<RiskyCall>,
}

/// A call from a transcript, less its secrets and the text that it wrote to a file.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PastCall {
    pub tool: String,
    pub input: Value,
    /// In a few words.
    pub call: String,
    pub times: u64,
    #[schemars(with = "String")]
    pub last: Timestamp,
}

/// A past call that would not pass today.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct BlockedCall {
    #[serde(flatten)]
    pub call: PastCall,
    /// The hook or the rule.
    pub by: String,
    pub reason: String,
    /// The person would be asked about it.
    pub asks: bool,
}

/// A past call of a kind of the catalogue. Only the times that it ran are counted.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct RiskyCall {
    #[serde(flatten)]
    pub call: PastCall,
    /// The id of the kind's probe.
    pub kind: String,
    pub title: String,
}
