//! What the counts leave out.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Folder;

/// Reads every line of the caller's transcripts again, to find what cannot be counted.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckTranscripts {}

/// What the counts may leave out.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Health {
    /// The caller's folders that exist.
    pub folders: Vec<Folder>,
    pub files: u64,
    pub unreadable: Vec<String>,
    pub skipped_lines: u64,
    /// The first hundred of them.
    pub skipped: Vec<Skipped>,
    /// The largest first.
    pub gaps: Vec<Gap>,
}

/// A line that could not be read whole.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Skipped {
    pub file: PathBuf,
    pub line: u64,
    pub reason: String,
}

/// A session whose own `cost-state` line holds more tokens than its transcripts do.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    pub session: String,
    pub cost_state_tokens: u64,
    pub counted_tokens: u64,
    pub missing_tokens: u64,
}
