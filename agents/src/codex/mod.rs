//! Codex CLI.

mod calls;
mod headless;
mod hooks;
mod install;
mod model;
mod rules;
mod settings;
pub mod transcripts;

use serde_json::{Map, json};

use crate::install::{WithEntries, hook_line};
use crate::model::Files;
use crate::{Agent, McpKeys};

struct Codex;

pub static AGENT: Agent = Agent {
    id: "codex",
    title: "Codex",
    session_var: "CODEX_THREAD_ID",
    private_vars: &["CODEX_SESSION_ID"],
    home: ("CODEX_HOME", ".codex"),
    below_variable: "",
    installs: "the MCP server, and hooks that you then trust in /hooks",
    install: |home| {
        Box::new(WithEntries {
            main: Box::new(install::Config(home.join("config.toml"))),
            file: home.join("hooks.json"),
            entries: |lab| {
                let group = json!([{"hooks": [{"type": "command", "command": hook_line(lab)}]}]);
                let events = [
                    "SessionStart",
                    "UserPromptSubmit",
                    "PreToolUse",
                    "PostToolUse",
                    "Stop",
                    "SessionEnd",
                ];
                (
                    "hooks",
                    Map::from_iter(events.map(|event| (event.into(), group.clone()))),
                )
            },
        })
    },
    mcp: McpKeys {
        session: Some("threadId"),
        ..McpKeys::NONE
    },
    transcripts: &Codex,
    hooks: &Codex,
    model: &Codex,
    headless: Some(&Codex),
};

const FILES: Files = Files {
    folder: ".codex",
    settings: &[".codex/hooks.json", ".codex/config.toml", ".codex/rules"],
    hooks: ".codex/hooks",
    user_settings: "config.toml",
    user_hooks: "hooks",
    transcripts: "sessions",
    top: "$(git rev-parse --show-toplevel)",
    loads_from_above: true,
    halts_at_stop: true,
    shell: "Bash",
    reader: "Bash",
    editors: &["apply_patch"],
    usual_names: &[("apply_patch", "Edit"), ("apply_patch", "Write")],
    to_trust: "Start `codex` here, trust the folder, and then each hook in /hooks.",
    ..Files::PLAIN
};
