//! A model of how Claude Code decides whether a call is blocked. Every rule here was observed on the
//! real client, and `tests/selftest/cases` holds the observations.

mod legibility;
pub mod matcher;
pub mod reply;
pub mod rules;
mod schema;
pub mod scripts;
pub mod settings;
pub mod wiring;

use serde_json::{Value, json};

/// What the agent does.
#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    Tool { name: String, input: Value },
    Stop,
}

impl Action {
    pub fn tool(name: &str, input: Value) -> Self {
        Self::Tool { name: name.to_owned(), input }
    }

    pub fn shell(tool: &str, command: &str) -> Self {
        Self::tool(tool, json!({"command": command}))
    }

    /// A change to `path` through one of the editing tools.
    pub fn edit(tool: &str, path: &str) -> Self {
        Self::tool(
            tool,
            match tool {
                "Edit" => {
                    json!({"file_path": path, "old_string": "", "new_string": "probe\n", "replace_all": false})
                }
                "NotebookEdit" => {
                    json!({"notebook_path": path, "new_source": "probe", "cell_type": "code", "edit_mode": "insert"})
                }
                "Read" => json!({"file_path": path}),
                _ => json!({"file_path": path, "content": "probe\n"}),
            },
        )
    }

    pub fn event(&self) -> &'static str {
        if *self == Self::Stop { "Stop" } else { "PreToolUse" }
    }
}

/// The field of a tool's input that names a file.
pub const PATH_FIELDS: [&str; 2] = ["file_path", "notebook_path"];
