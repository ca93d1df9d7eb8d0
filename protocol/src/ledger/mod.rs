//! The ledger: checkpoints, what is current among them, and whether the code has moved on.

mod model;
mod review;
mod team;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use model::*;
pub use review::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use team::*;

/// The most characters in one text of a checkpoint.
pub const MAX_TEXT: usize = 500;
/// The most entries in one list of a checkpoint.
pub const MAX_LIST: usize = 20;
/// The most bytes in the brief that an agent gets.
pub const MAX_BRIEF: usize = 4000;
/// The most bytes that an agent is told after it reads or edits.
pub const MAX_NOTICE: usize = 2000;

crate::calls! {
    Record = "record_checkpoint" => Recorded;
    Confirm = "ledger.confirm" => Recorded;
    Observe = "ledger.observe" => Observed;
    Import = "ledger.import" => Imported;
    Redact = "ledger.redact" => Redacted;
    GetModel = "ledger.model" => Model;
    GetStatus = "ledger.status" => LedgerStatus;
    GetBrief = "ledger.brief" => Brief;
    Why = "ledger.why" => Found;
    Search = "ledger.search" => Found;
    GetReview = "ledger.review" => Review;
    Share = "ledger.share" => Shared;
    Check = "ledger.check" => Checked;
}

fn here() -> PathBuf {
    ".".into()
}

/// Record a conclusion that the final code will not show: a goal, a decision and its reason, a constraint,
/// a failed path, a validation. One short claim a call; no reasoning transcript, raw output or secret.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Record {
    /// A folder of the project. Relative files start here.
    #[serde(default = "here")]
    pub project: PathBuf,
    #[serde(rename = "type")]
    pub kind: Kind,
    /// The claim, in one sentence.
    #[schemars(length(min = 1, max = MAX_TEXT))]
    pub summary: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Standing")]
    pub status: Option<Standing>,
    /// Reasons.
    #[serde(default)]
    #[schemars(length(max = MAX_LIST), inner(length(min = 1, max = MAX_TEXT)))]
    pub because: Vec<String>,
    /// What shows it: the id of a recorded build, run or checkpoint, or free text.
    #[serde(default)]
    #[schemars(length(max = MAX_LIST), inner(length(min = 1, max = MAX_TEXT)))]
    pub evidence: Vec<String>,
    /// Ids of the checkpoints that this one replaces.
    #[serde(default)]
    #[schemars(length(max = MAX_LIST), inner(length(min = 1, max = MAX_TEXT)))]
    pub supersedes: Vec<String>,
    /// PATH, or PATH:FIRST-LAST: the few lines that carry the claim, which is stale when they change.
    #[serde(default)]
    #[schemars(length(max = MAX_LIST), inner(length(min = 1, max = MAX_TEXT)))]
    pub related_files: Vec<String>,
    #[serde(default)]
    #[schemars(length(max = MAX_LIST), inner(length(min = 1, max = MAX_TEXT)))]
    pub related_symbols: Vec<String>,
}

/// What was recorded.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Recorded {
    pub id: String,
    /// What the caller should know, such as a conflict that this made.
    pub notes: Vec<String>,
    /// Each cited place and its first line, to show that it is the one that was meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cited: Vec<String>,
}

/// Say that a stale checkpoint still holds for the code as it is now. If it does not, supersede it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Confirm {
    #[serde(default = "here")]
    pub project: PathBuf,
    pub id: String,
    /// Why it still holds. An agent must say.
    #[serde(default, alias = "reason", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String", length(min = 1, max = MAX_TEXT))]
    pub because: Option<String>,
    /// PATH:FIRST-LAST to cite from now on, in place of the old lines.
    #[serde(default)]
    pub files: Vec<String>,
}

/// A step of an agent's session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Happening {
    SessionStarted,
    AgentStarted,
    TurnStarted,
    ToolStarted,
    ToolCompleted,
    ToolFailed,
    TurnEnded,
    AgentSettled,
    SessionShutdown,
}

/// Record a step of the agent session in `context.session`. There is no place for a prompt or for output.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Observe {
    #[serde(default = "here")]
    pub project: PathBuf,
    #[serde(rename = "type")]
    pub kind: Happening,
    #[serde(default)]
    pub data: Details,
    /// A shell tool's command line, to tell when one that failed passes. Never stored.
    #[serde(default)]
    pub command: Option<String>,
    /// That command line is PowerShell's.
    #[serde(default)]
    pub powershell: bool,
    /// The file that the tool shows to the agent, perhaps only some lines of it. Never stored.
    #[serde(default)]
    pub reads: Option<Location>,
    /// The files that the tool changes. Never stored.
    #[serde(default)]
    pub changes: Vec<String>,
    /// The subagent that calls the tool, which knows nothing of what its parent was told.
    #[serde(default)]
    pub subagent: Option<String>,
}

/// What is known of a step.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Details {
    pub reason: Option<String>,
    pub turn_index: Option<u32>,
    pub tool_result_count: Option<u32>,
    pub tool_call_id: Option<String>,
    pub tool_name: Option<String>,
    /// The file that the tool was given.
    pub target: Option<String>,
}

/// The step as it was recorded.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Observed {
    pub id: String,
    /// A request for a checkpoint, to pass on to the agent.
    pub ask: Option<String>,
    /// The checkpoints on what the agent has read, or has just made stale, to pass on to it.
    #[serde(default)]
    pub tell: Option<String>,
}

/// Add the events of `events.jsonl` files, under their own ids. Events that are already there are skipped.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Import {
    #[serde(default = "here")]
    pub project: PathBuf,
    /// Ledgers, or folders that hold them.
    pub files: Vec<PathBuf>,
}

/// What an import added, and what it passed over.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Imported {
    pub imported: usize,
    pub already_present: usize,
    pub skipped: Vec<SkippedLine>,
    /// Ids that an imported event supersedes and no event has. The links are kept.
    pub dangling: Vec<String>,
}

/// A line that holds no usable event.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SkippedLine {
    pub file: PathBuf,
    pub line: usize,
    pub reason: String,
}

/// Remove the text of an event, of an attempt such as `run-12`, or of a whole task, from the database and its views
/// for good. Ids, types, links and counts stay.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Redact {
    #[serde(default = "here")]
    pub project: PathBuf,
    pub id: String,
}

/// The record whose text is gone.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Redacted {
    pub id: String,
}

/// The project's current conclusions, apart from those that were dropped, checked against the code.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetModel {
    #[serde(default = "here")]
    pub project: PathBuf,
    /// Only what this agent session recorded.
    #[serde(default)]
    pub session: Option<String>,
}

/// Event counts, the paths of the views, and anything that could not be written.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetStatus {
    #[serde(default = "here")]
    pub project: PathBuf,
}

/// How much a project's ledger holds, and where.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct LedgerStatus {
    pub project: PathBuf,
    pub database: PathBuf,
    pub total: u64,
    pub semantic: u64,
    pub execution: u64,
    pub current: u64,
    pub by_type: BTreeMap<String, u64>,
    /// The most recently active first.
    pub sessions: Vec<SessionViews>,
    pub errors: Vec<String>,
}

/// The files that show one session.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SessionViews {
    pub session: String,
    pub events: PathBuf,
    pub mental_model: PathBuf,
}

/// A short text for an agent: stale conclusions, constraints, decisions, open questions and dead ends.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetBrief {
    #[serde(default = "here")]
    pub project: PathBuf,
}

/// What an agent is told at the start of a session.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Brief {
    pub text: String,
    /// How many checkpoints are current, and how many of those were found stale.
    pub current: usize,
    pub stale: usize,
    /// False if the search for stale ones ran out of room or time.
    pub found_all_stale: bool,
}

/// The decisions, constraints and dead ends behind a file or a line. Ask before changing unfamiliar code.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Why {
    #[serde(default = "here")]
    pub project: PathBuf,
    /// PATH, PATH:LINE or PATH:FIRST-LAST. A folder stands for the files in it.
    pub path: String,
    #[serde(default = "page")]
    pub limit: usize,
}

/// Find checkpoints, current or dropped, that hold all of the words, or the one with this id.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    #[serde(default = "here")]
    pub project: PathBuf,
    pub query: String,
    #[serde(default = "page")]
    pub limit: usize,
}

/// How many checkpoints a question returns unless told otherwise.
pub const fn page() -> usize {
    50
}

/// The checkpoints that answer a question.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Found {
    pub current: Vec<Conclusion>,
    pub history: Vec<Conclusion>,
    /// Matches left out by the limit.
    pub more: usize,
    /// Shared files that cannot be read, each with the cause.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub damaged: Vec<String>,
    /// For a project with no checkpoint: another that has some, and may be the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub likely_match: Option<PathBuf>,
}

/// The change from a base to the working tree, with the mental model and the files that it cites.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GetReview {
    #[serde(default = "here")]
    pub project: PathBuf,
    /// The default is where this branch left the main one, or else HEAD.
    #[serde(default)]
    pub base: Option<String>,
}

/// JSON with U+FFFD for each half of a character. JavaScript writes one where it has cut a string, and
/// `serde_json` would refuse the whole message.
pub fn whole_characters(json: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::new(), json);
    while let Some(at) = rest.find('\\') {
        mended += &rest[..at];
        rest = &rest[at..];
        let (length, replacement) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, None),
            (Some(0xD800..=0xDFFF), _) => (6, Some("\\ufffd")),
            _ => (1 + usize::from(rest.starts_with("\\\\")), None),
        };
        mended += replacement.unwrap_or(&rest[..length]);
        rest = &rest[length..];
    }
    mended + rest
}
