//! Sums of tokens, in rows.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Explanation, Folder, Pictures, Totals};

/// Tokens and cost from the caller's transcript folders. It waits until they have all been read.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Usage {
    pub by: By,
    /// A date, or a date and time, in the caller's zone unless it has an offset.
    pub since: Option<String>,
    /// A date, which is included whole, or a date and time, which is not.
    pub until: Option<String>,
    /// Only the project that holds this folder.
    pub project: Option<PathBuf>,
    pub agent: Option<String>,
    /// Only the session whose id begins so.
    pub session: Option<String>,
    /// Only the trials of this task, in `project` or else in the caller's.
    pub task: Option<String>,
    /// Add the causes. This reads the transcripts again.
    pub explain: bool,
    /// Add the causes, and what the page draws.
    pub pictures: bool,
    /// Every folder that the daemon has been told of, not only the caller's.
    pub all: bool,
}

/// What each row stands for. A week begins on Monday, and a block is five hours, from the full hour before a
/// first response.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum By {
    #[default]
    Day,
    Week,
    Month,
    Session,
    Project,
    Model,
    Task,
    Block,
}

/// Tokens and cost, in rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub by: By,
    pub totals: Totals,
    /// They add up to `totals`.
    pub rows: Vec<Row>,
    /// False if some transcripts could not be read: see `unreadable`.
    pub complete: bool,
    pub unreadable: Vec<String>,
    pub unpriced_models: Vec<String>,
    pub prices_as_of: String,
    pub time_zone: String,
    pub folders: Vec<Folder>,
    /// How many other folders hold responses that `all` would add.
    pub other_folders: usize,
    #[serde(flatten)]
    pub explanation: Option<Explanation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pictures: Option<Pictures>,
}

/// The sums of one period, session, project, model or task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Row {
    /// The day, session, model and so on.
    pub key: String,
    /// Of a session or a task.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    #[serde(flatten)]
    pub totals: Totals,
    pub models: Vec<String>,
}
