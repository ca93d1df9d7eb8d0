//! OpenCode.

mod model;
mod permissions;
mod transcripts;

use crate::install::Folder;
use crate::model::Files;
use crate::{Agent, McpKeys, packaged};

struct OpenCode;

pub static AGENT: Agent = Agent {
    id: "opencode",
    title: "OpenCode",
    // Lab's plugin sets it.
    session_var: "OPENCODE_SESSION_ID",
    private_vars: &["OPENCODE", "OPENCODE_PID"],
    home: ("XDG_CONFIG_HOME", ".config/opencode"),
    below_variable: "opencode",
    installs: "a plugin with the MCP server, the brief and what is known of the code that it reads",
    install: |home| {
        Box::new(Folder {
            path: home.join("plugins"),
            files: packaged!("opencode-plugin": "lab.js"),
            before_program: "const LAB = ",
        })
    },
    mcp: McpKeys::NONE,
    transcripts: &OpenCode,
    hooks: &OpenCode,
    model: &OpenCode,
    headless: None,
};

const FILES: Files = Files {
    folder: ".opencode",
    settings: &[
        ".opencode/plugins/lab-guard.js",
        "opencode.json",
        "opencode.jsonc",
        ".opencode/opencode.json",
        ".opencode/opencode.jsonc",
        ".opencode/plugin",
        ".opencode/plugins",
    ],
    hooks: ".opencode/plugins",
    own_notes: &[".opencode/plans/*"],
    user_settings: "opencode.json",
    user_hooks: "plugin",
    loads_from_above: true,
    can_refuse_a_stop: false,
    shell: "bash",
    reader: "read",
    editors: &["write", "edit", "apply_patch"],
    usual_names: &[
        ("bash", "Bash"),
        ("write", "Write"),
        ("edit", "Edit"),
        ("read", "Read"),
    ],
    path_fields: &["filePath"],
    text_fields: &["content", "newString"],
    ..Files::PLAIN
};
