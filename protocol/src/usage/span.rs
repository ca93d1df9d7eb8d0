//! The responses that belong to one task.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Totals;

/// How responses were matched to a task.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Attribution {
    /// The sessions that called the task's commands.
    Session,
    /// No session called, so every session in the project at that time.
    Project,
    /// No transcript was found: the tokens are unknown, not zero.
    #[default]
    Unknown,
}

/// What an agent spent on one task.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SpanUsage {
    pub totals: Totals,
    /// The model that gave most of the responses, subagents aside.
    pub model: Option<String>,
    pub effort: Option<String>,
    pub attribution: Attribution,
    /// The task is closed, and the response that closed it has been read.
    pub settled: bool,
    pub sessions: Vec<String>,
    /// Tool calls that built or tested the project without `lab build` or `lab run`.
    pub outside_builds: u64,
    /// How those ended.
    #[serde(default)]
    pub outside: Outside,
    /// Tool calls that searched the API inventory or documentation.
    pub reference_lookups: u64,
    /// From each end of a turn, or question, to the person's next prompt or answer. Claude Code only.
    pub waited_seconds: f64,
    /// What the tool calls reached that a condition may forbid. A call that was denied reached nothing.
    pub reached: Reached,
    /// Both in order of time.
    #[serde(default)]
    pub rebuilds: Vec<super::Rebuild>,
    pub timeline: Vec<Moment>,
}

/// The results of builds and test runs outside Lab.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Outside {
    pub failed_builds: u64,
    pub failed_runs: u64,
    /// Test runs whose result the transcript does not show.
    pub unseen: u64,
    /// When the first run ended, if it failed and the transcript shows no edit before it.
    #[schemars(with = "Option<String>")]
    pub failed_unedited: Option<Timestamp>,
}

/// Counts of tool calls.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reached {
    /// The API inventory or documentation, other than through `lab api search`.
    pub reference: u64,
    /// The program or its tests, other than through `lab run`.
    pub runs: u64,
    /// A benchmark's hidden check or solution, or the brakes themselves.
    pub off_limits: u64,
    /// Calls for any of these that were denied.
    pub denied: u64,
}

/// One response of a task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Moment {
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub model: String,
    pub subagent: bool,
    pub totals: Totals,
}
