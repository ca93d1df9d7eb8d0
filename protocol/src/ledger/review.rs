//! What a review page shows.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Conclusion;

/// A change, beside the conclusions about it.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Review {
    pub title: String,
    /// What the working tree is compared with. Outside git there is nothing.
    pub base: Option<String>,
    /// The branch and the commit that are checked out.
    #[serde(default)]
    pub head: Option<String>,
    pub files: Vec<ReviewFile>,
    pub conclusions: Vec<Conclusion>,
    /// Where the page goes unless the caller says otherwise. A redaction deletes it there.
    pub page: PathBuf,
}

/// A file before and after.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReviewFile {
    pub path: String,
    pub change: FileChange,
    pub renamed_from: Option<String>,
    /// The text at the base, if the file changed.
    pub old: String,
    pub new: String,
    /// Why there is no text, such as `binary`.
    pub omitted: Option<String>,
    /// A change of its mode, such as `made executable`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
}

/// What a change did to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum FileChange {
    Added,
    Modified,
    Renamed,
    Deleted,
    Unchanged,
}
