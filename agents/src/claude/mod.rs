//! Claude Code. Every rule of how it decides whether a call is blocked was observed on the real client, and
//! `tests/selftest/cases` holds the observations.

mod edit;
mod headless;
mod history;
mod hooks;
mod legibility;
mod live;
pub(crate) mod matcher;
mod model;
mod plugins;
pub mod repeat;
mod reply;
mod rules;
pub(crate) mod schema;
mod session;
mod settings;
mod shells;
mod transcripts;
mod turns;
mod wiring;

use std::path::{Path, PathBuf};

use lab_protocol::Context;

use crate::install::Folder;
use crate::model::Files;
use crate::{Agent, McpKeys, packaged};

pub(crate) struct Claude;

pub static AGENT: Agent = Agent {
    id: "claude",
    title: "Claude Code",
    session_var: "CLAUDE_CODE_SESSION_ID",
    private_vars: &[
        "CLAUDECODE",
        "CLAUDE_CODE_ENTRYPOINT",
        FILES.root_vars[0],
        FILES.effort_var,
    ],
    home: ("CLAUDE_CONFIG_DIR", FILES.folder),
    below_variable: "",
    installs: "a plugin with the MCP server, hooks, two commands and a skill",
    install: |config| {
        let files = packaged!("claude-plugin": ".claude-plugin/plugin.json", ".mcp.json", "hooks/hooks.json",
            "commands/comprehension.md", "commands/comprehension-status.md", "skills/selftest/SKILL.md");
        Box::new(Folder {
            path: config.join("skills").join("lab"),
            files,
            before_program: "\"command\": ",
        })
    },
    mcp: McpKeys {
        call: Some("claudecode/toolUseId"),
        session: None,
        always_load: Some("anthropic/alwaysLoad"),
        rule_prefix: Some("mcp__plugin_lab_lab__"),
    },
    transcripts: &Claude,
    hooks: &Claude,
    model: &Claude,
    headless: Some(&Claude),
};

const FILES: Files = Files {
    folder: ".claude",
    settings: &[".claude/settings.json", ".claude/settings.local.json"],
    hooks: ".claude/hooks",
    worktrees: Some(".claude/worktrees/"),
    instructions: "CLAUDE.md",
    own_notes: &[".claude/plans/*", ".claude/agent-memory*"],
    user_settings: "settings.json",
    user_hooks: "hooks/",
    user_notes: &[
        "{plans,agent-memory,todos}",
        "{plans,agent-memory,todos}/**",
        "projects/*/memory",
        "projects/*/memory/**",
    ],
    transcripts: "projects",
    root_vars: &["CLAUDE_PROJECT_DIR"],
    top: "$CLAUDE_PROJECT_DIR",
    halts_at_stop: true,
    effort_var: "CLAUDE_EFFORT",
    switches: shells::SWITCHES,
    shell: "Bash",
    reader: "Read",
    text_fields: &["content", "new_string"],
    editors: &["Write", "Edit", "NotebookEdit"],
    path_fields: &["file_path", "notebook_path"],
    ..Files::PLAIN
};

/// The variable may hold a list, as other tools that count tokens allow.
pub fn config_dirs(caller: &Context) -> Vec<PathBuf> {
    match caller.var(AGENT.home.0) {
        Some(list) if !Path::new(list).is_dir() => {
            let separators: &[char] = if cfg!(windows) { &[',', ';'] } else { &[','] };
            list.split(separators)
                .map(str::trim)
                .filter(|dir| !dir.is_empty())
                .flat_map(|dir| caller.path(dir))
                .collect()
        }
        _ => AGENT.folder(caller).into_iter().collect(),
    }
}
