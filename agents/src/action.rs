//! What an agent does, in the same terms for every client.

use lab_base::shell::Dialect;
use serde_json::Value;

/// What an agent does. Paths are as it gave them.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Shell {
        dialect: Dialect,
        line: String,
    },
    Change {
        paths: Vec<String>,
    },
    Read {
        path: String,
    },
    /// Lists the files in a folder that a glob matches or, given a `pattern`, searches through them.
    Search {
        folder: Option<String>,
        glob: Option<String>,
        pattern: Option<String>,
    },
    /// Fetches a page, or searches the web.
    Web,
    /// Waits for a person to answer.
    Ask,
    /// Ends its turn.
    Stop,
    /// Any call, in a client's own terms.
    Other(ToolCall),
}

/// A call of one of a client's tools.
#[derive(Debug, Clone, PartialEq)]
pub struct ToolCall {
    pub tool: String,
    pub input: Value,
}

impl Action {
    /// A command line for a POSIX shell.
    pub fn bash(line: &str) -> Self {
        Self::Shell {
            dialect: Dialect::Bash,
            line: line.into(),
        }
    }

    /// A change to one file.
    pub fn change(path: &str) -> Self {
        Self::Change {
            paths: vec![path.into()],
        }
    }

    pub(crate) fn other(tool: &str, input: &Value) -> Self {
        Self::Other(ToolCall {
            tool: tool.into(),
            input: input.clone(),
        })
    }

    /// The first file that it names.
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Change { paths } => paths.first().map(String::as_str),
            Self::Read { path } => Some(path),
            Self::Search { folder, .. } => folder.as_deref(),
            Self::Other(call) => ["file_path", "path"]
                .iter()
                .find_map(|key| call.input[key].as_str()),
            _ => None,
        }
    }
}
