//! Token counts and their cost.

mod explain;
mod health;
mod report;
mod span;

pub use explain::*;
pub use health::*;
pub use report::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use span::*;

crate::calls! {
    Usage = "usage" => Report;
    CheckTranscripts = "usage.check" => Health;
    LatestRebuild = "usage.rebuild" => Option<Rebuild>;
    Export = "export" => Exported;
}

/// Tokens, responses and cost, summed over some responses.
#[derive(Debug, Default, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Totals {
    pub input: u64,
    pub cache_write: u64,
    pub cache_read: u64,
    pub output: u64,
    pub responses: u64,
    /// Null if any of the tokens have no price.
    pub cost_usd: Option<f64>,
    /// The cost of the tokens that have a price.
    pub priced_cost_usd: f64,
    pub unpriced_tokens: u64,
}

impl Totals {
    /// All four kinds together.
    pub fn tokens(&self) -> u64 {
        self.input + self.cache_write + self.cache_read + self.output
    }
}

/// Where an agent keeps its transcripts.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Folder {
    /// Its id, such as `claude`.
    pub agent: String,
    pub path: std::path::PathBuf,
}
