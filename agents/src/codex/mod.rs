//! Codex CLI.

mod calls;
mod install;
pub mod transcripts;

use crate::{Agent, McpKeys};

struct Codex;

pub static AGENT: Agent = Agent {
    id: "codex",
    title: "Codex",
    session_var: "CODEX_THREAD_ID",
    private_vars: &[],
    home: ("CODEX_HOME", ".codex"),
    installs: "the MCP server",
    install: |home| Box::new(install::Config(home.join("config.toml"))),
    mcp: McpKeys {
        session: Some("threadId"),
        ..McpKeys::NONE
    },
    transcripts: Some(&Codex),
    hooks: None,
    model: None,
    headless: None,
};
