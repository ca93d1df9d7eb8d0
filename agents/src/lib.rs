//! What Lab knows of each agent client: its settings, its hooks, its transcripts, and how Lab is installed in
//! it. No other crate spells a client's tool, event, variable or folder.
#![deny(clippy::disallowed_methods)]

mod action;
pub mod activity;
mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;
pub mod headless;
pub mod hooks;
pub mod install;
pub mod model;
mod opencode;
mod pi;
mod tools;
pub mod transcripts;

use std::path::PathBuf;

pub use action::{Action, ToolCall};
use lab_protocol::{Context, Error, Result};
pub use tools::patched;

/// Every client that Lab knows, the usual one first.
pub static AGENTS: &[&Agent] = &[
    &claude::AGENT,
    &codex::AGENT,
    &gemini::AGENT,
    &copilot::AGENT,
    &opencode::AGENT,
    &pi::AGENT,
];

/// An agent client. A part that is `None` is not supported, and the command that needs it says so.
pub struct Agent {
    /// The word for it on the command line and in the database, which is also its program.
    pub id: &'static str,
    pub title: &'static str,
    /// Holds the session's id in the programs that it starts.
    pub session_var: &'static str,
    /// Its other variables that tie a program to the session.
    pub private_vars: &'static [&'static str],
    /// The variable that names its own folder, and where that is in the home folder otherwise.
    pub home: (&'static str, &'static str),
    /// Where its folder is below the one that the variable names.
    pub below_variable: &'static str,
    /// What `lab setup` puts there, in words.
    pub installs: &'static str,
    pub install: fn(PathBuf) -> Box<dyn install::Installation>,
    pub mcp: McpKeys,
    pub transcripts: &'static dyn transcripts::Transcripts,
    pub hooks: &'static dyn hooks::HookDialect,
    pub model: &'static dyn model::ClientModel,
    pub headless: Option<&'static dyn headless::Headless>,
}

/// The keys of `_meta` that a client uses with an MCP server, and its name for Lab's tools.
pub struct McpKeys {
    /// In a call: the id of the tool call, and of the session.
    pub call: Option<&'static str>,
    pub session: Option<&'static str>,
    /// In a tool's description: do not hide it until the model searches for it.
    pub always_load: Option<&'static str>,
    /// In an allow rule: what stands before a tool's name, if the client asks about each.
    pub rule_prefix: Option<&'static str>,
}

impl McpKeys {
    const NONE: Self = Self {
        call: None,
        session: None,
        always_load: None,
        rule_prefix: None,
    };
}

impl Agent {
    /// The agent with this id, in any letter case.
    pub fn named(id: &str) -> Result<&'static Self> {
        AGENTS
            .iter()
            .copied()
            .find(|agent| agent.id.eq_ignore_ascii_case(id))
            .ok_or_else(|| {
                let known: Vec<&str> = AGENTS.iter().map(|agent| agent.id).collect();
                Error::invalid(format!("Lab knows no agent `{id}`"))
                    .hint(format!("use one of {}", known.join(", ")))
            })
    }

    /// The value of its variable that makes `folder` its own.
    pub fn variable_for<'f>(&self, folder: &'f std::path::Path) -> &'f std::path::Path {
        folder
            .parent()
            .filter(|_| !self.below_variable.is_empty())
            .unwrap_or(folder)
    }

    /// Its own folder, for this caller.
    pub fn folder(&self, caller: &Context) -> Result<PathBuf> {
        let (variable, usual) = self.home;
        match (caller.var(variable), caller.home_dir()) {
            (Some(given), _) => Ok(caller
                .path(given)?
                .join(self.below_variable)
                .components()
                .collect()),
            (None, Some(home)) => Ok(home.join(usual)),
            (None, None) => {
                Err(Error::failed("this user has no home folder").hint(format!("set {variable}")))
            }
        }
    }
}

/// `context` with what the agents' variables in it say: which session is calling, and from which folders.
pub fn identify(mut context: Context) -> Context {
    context.session = AGENTS
        .iter()
        .find_map(|agent| context.var(agent.session_var))
        .map(String::from);
    context.config_dirs = claude::config_dirs(&context);
    context
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_says_how_to_set_up_every_agent() {
        let manual = include_str!("../../docs/agents.md");
        for agent in super::AGENTS {
            assert!(
                manual.contains(agent.title) && manual.contains(&format!("| `{}` |", agent.id)),
                "{}",
                agent.id
            );
        }
    }
}
