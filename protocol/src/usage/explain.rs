//! Why it cost that, and the figures behind the page.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Row;

/// The cost, split by what caused it.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    /// The dearest first. They add up to `totals.priced_cost_usd`.
    pub causes: Vec<CostCause>,
    /// In order of time.
    pub rebuilds: Vec<Rebuild>,
    /// The few things that would have saved most.
    pub savings: Vec<Saving>,
}

/// One part of a cost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CostCause {
    /// `output`, `session start`, `prompts`, `replies`, `tool: NAME`, `mcp: SERVER`, `subagents`, `compaction`,
    /// `cache rebuilds`, `web searches` or `unexplained`.
    pub cause: String,
    pub cost_usd: f64,
    /// False if it is a share of the prompts' cost, by size.
    pub exact: bool,
}

/// A request that paid again for what its conversation's previous request held.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rebuild {
    pub session: String,
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub tokens: u64,
    pub reason: Reason,
    /// Null if the model has no price.
    pub cost_usd: Option<f64>,
}

/// Why a cache was rebuilt. The database holds their order.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Other,
    /// The pause was longer than the cache lasts.
    Idle,
    /// The model changed.
    Model,
}

/// Something that would have cost less.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Saving {
    pub advice: String,
    pub cost_usd: f64,
}

/// What the page draws.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pictures {
    /// The day, the agent, the model and the dollars.
    pub days: Vec<(String, String, String, f64)>,
    pub projects: Vec<Row>,
    /// The dearest.
    pub sessions: Vec<Conversation>,
}

/// A session's sums, and its main conversation.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conversation {
    #[serde(flatten)]
    pub row: Row,
    pub agent: String,
    #[schemars(with = "String")]
    pub started: Timestamp,
    /// For each turn, the tokens of its prompt and any rebuild.
    pub turns: Vec<(u64, Option<Rebuild>)>,
}

/// The rebuild of the cache among a session's last few requests, if there was one.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LatestRebuild {
    pub session: String,
}

/// Writes responses, trials and verdicts as JSON Lines tables that a team can pool. They hold no text.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Export {
    pub dir: PathBuf,
    /// Responses from every folder that the daemon has been told of, not only the caller's.
    #[serde(default)]
    pub all: bool,
}

/// How many rows each table got.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Exported {
    pub dir: PathBuf,
    pub responses: u64,
    pub trials: u64,
    pub verdicts: u64,
}
