//! GitHub Copilot CLI.

mod hooks;
mod model;
mod settings;
mod transcripts;

use serde_json::{Map, json};

use crate::install::{Folder, WithEntries};
use crate::model::Files;
use crate::{Agent, McpKeys, packaged};

struct Copilot;

pub static AGENT: Agent = Agent {
    id: "copilot",
    title: "Copilot CLI",
    session_var: "COPILOT_AGENT_SESSION_ID",
    private_vars: &["COPILOT_CLI"],
    home: ("COPILOT_HOME", ".copilot"),
    below_variable: "",
    installs: "the MCP server and hooks",
    install: |home| {
        Box::new(WithEntries {
            main: Box::new(Folder {
                path: home.join("hooks"),
                files: packaged!("copilot-hooks": "lab.json"),
                before_program: "\"command\": ",
            }),
            file: home.join("mcp-config.json"),
            entries: |lab| {
                let server = json!({"type": "local", "command": lab, "args": ["mcp"], "tools": ["*"], "timeout": 1_800_000});
                ("mcpServers", Map::from_iter([("lab".into(), server)]))
            },
        })
    },
    mcp: McpKeys::NONE,
    transcripts: &Copilot,
    hooks: &Copilot,
    model: &Copilot,
    headless: None,
};

const FILES: Files = Files {
    folder: ".github",
    settings: &[
        ".github/hooks/lab.json",
        ".github/hooks",
        ".github/copilot/settings.json",
        ".github/copilot/settings.local.json",
    ],
    hooks: ".github/hooks",
    user_settings: "settings.json",
    user_notes: &["session-state/*/{plan.md,files,files/**}"],
    transcripts: "session-state",
    root_vars: &["COPILOT_PROJECT_DIR", "CLAUDE_PROJECT_DIR"],
    top: "$COPILOT_PROJECT_DIR",
    loads_from_above: true,
    shell: "bash",
    reader: "view",
    editors: &["create", "edit", "apply_patch"],
    usual_names: &[
        ("bash", "Bash"),
        ("powershell", "Bash"),
        ("create", "Write"),
        ("edit", "Edit"),
        ("apply_patch", "Edit"),
        ("view", "Read"),
        ("grep", "Grep"),
        ("glob", "Glob"),
        ("web_fetch", "WebFetch"),
    ],
    path_fields: &["path"],
    text_fields: &["file_text", "new_str"],
    to_trust: "Start `copilot` here, and trust the folder for good.",
    ..Files::PLAIN
};
