//! Gemini CLI.

mod headless;
mod hooks;
mod model;
mod policies;
mod settings;
mod transcripts;

use crate::install::Folder;
use crate::model::Files;
use crate::{Agent, McpKeys, packaged};

struct Gemini;

pub static AGENT: Agent = Agent {
    id: "gemini",
    title: "Gemini CLI",
    session_var: "GEMINI_SESSION_ID",
    private_vars: &["GEMINI_CLI", "GEMINI_PROJECT_DIR"],
    home: ("GEMINI_CLI_HOME", ".gemini"),
    below_variable: ".gemini",
    installs: "an extension with the MCP server and hooks",
    install: |home| {
        let files = packaged!("gemini-extension": "gemini-extension.json", "hooks/hooks.json");
        Box::new(Folder {
            path: home.join("extensions").join("lab"),
            files,
            before_program: "\"command\": ",
        })
    },
    mcp: McpKeys::NONE,
    transcripts: &Gemini,
    hooks: &Gemini,
    model: &Gemini,
    headless: Some(&Gemini),
};

const TRUST_VARIABLE: &str = "GEMINI_CLI_TRUST_WORKSPACE";

const FILES: Files = Files {
    folder: ".gemini",
    settings: &[".gemini/settings.json", ".gemini/policies"],
    hooks: ".gemini/hooks",
    instructions: "GEMINI.md",
    user_settings: "settings.json",
    user_notes: &["GEMINI.md", "tmp/**"],
    transcripts: "tmp",
    root_vars: &["GEMINI_PROJECT_DIR", "CLAUDE_PROJECT_DIR"],
    top: "$GEMINI_PROJECT_DIR",
    halts_at_stop: true,
    switches: &[TRUST_VARIABLE],
    shell: "run_shell_command",
    reader: "read_file",
    editors: &["write_file", "replace"],
    usual_names: &[
        ("run_shell_command", "Bash"),
        ("write_file", "Write"),
        ("replace", "Edit"),
        ("read_file", "Read"),
    ],
    path_fields: &["file_path"],
    to_trust: "Start `gemini` here, and trust the folder.",
    ..Files::PLAIN
};
