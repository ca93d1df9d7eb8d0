//! A model of how a client decides whether a call is blocked: from its settings to its brakes, and from a
//! hook's answer to its effect. The selftest, `lab init` and `lab repair` know a client only through this.

pub mod history;
mod reaction;
pub mod scripts;
mod settings;
mod shells;
mod wiring;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lab_base::file::Unreadable;
use lab_base::rewrite::Rewrite;
use lab_base::shell::Environment;
pub use reaction::*;
use serde_json::Value;
pub use settings::*;
pub use shells::Shells;
pub use wiring::*;

use crate::hooks::{Event, HookDialect};
use crate::{AGENTS, Agent, ToolCall};

/// A client that Lab has a model of.
#[derive(Clone, Copy)]
pub struct Client {
    pub agent: &'static Agent,
    pub hooks: &'static dyn HookDialect,
    pub model: &'static dyn ClientModel,
    pub files: &'static Files,
}

impl Client {
    /// All of them.
    pub fn all() -> impl Iterator<Item = Self> {
        AGENTS.iter().filter_map(|agent| {
            Some(Self {
                agent,
                hooks: agent.hooks?,
                model: agent.model?,
                files: agent.model?.files(),
            })
        })
    }

    /// The one that is meant where none is named.
    pub fn usual() -> Self {
        Self::all()
            .next()
            .expect("the table has a client with a model")
    }

    /// The settings that a project holds.
    pub fn project_settings(&self, root: &Path) -> Settings {
        self.model.settings(root, None)
    }
}

/// A client's names for things. Paths start at the project, or for the user's, at the client's own folder.
pub struct Files {
    pub folder: &'static str,
    /// The settings that a team shares, and those of one checkout.
    pub settings: [&'static str; 2],
    pub hooks: &'static str,
    /// Where it keeps copies of the project.
    pub worktrees: &'static str,
    pub instructions: &'static str,
    /// Wildcards for where the agent keeps its own plans and memory, in the project and in the user's folder.
    pub own_notes: &'static [&'static str],
    pub user_notes: &'static [&'static str],
    pub user_settings: &'static str,
    pub user_hooks: &'static str,
    pub transcripts: &'static str,
    /// The variables that tell the programs it starts the project's top, and how hard the model thinks.
    pub root_var: &'static str,
    pub effort_var: &'static str,
    /// The variables that change how it starts hooks and commands.
    pub switches: &'static [&'static str],
    /// The usual tool for a command line.
    pub shell: &'static str,
    pub reader: &'static str,
    /// The tools that change a file, the usual one first.
    pub editors: &'static [&'static str],
    /// The fields of a tool's input that name a file.
    pub path_fields: &'static [&'static str],
    /// Those that hold the text to write: of a whole file, and of an edit.
    pub text_fields: &'static [&'static str],
}

/// Where the settings are that a project does not hold.
pub struct Outside<'a> {
    pub config: Option<&'a Path>,
    pub managed: &'a Path,
}

/// A made-up session, in which one call is made.
pub struct Session<'a> {
    pub id: &'a str,
    pub project: &'a Path,
    pub cwd: &'a Path,
    /// The client's own folder.
    pub config: &'a Path,
    /// Responses of the model so far, this one included.
    pub turns: u32,
    /// The person spoke before each of them, not only before the first.
    pub prompted: bool,
}

/// A hook to write: a line for the shell or, with `args`, a program.
pub struct NewHook {
    pub command: String,
    pub args: Option<Vec<String>>,
}

/// One client's rules. `env` is where the agent is, and `root` the project's top.
pub trait ClientModel: Sync {
    /// Its names for things.
    fn files(&self) -> &'static Files;
    /// The folder of the machine's managed settings.
    fn managed_folder(&self) -> PathBuf;
    /// Its shells, given the caller's variables and those of its settings.
    fn shells(&self, caller: &lab_protocol::Context) -> Shells;
    /// The project's settings. With `outside`, every layer, and files that lie in the wrong place.
    fn settings(&self, root: &Path, outside: Option<Outside>) -> Settings;
    /// The settings that the project's files would give, in the order of [`Files::settings`].
    fn settings_in(&self, root: &Path, files: &[Rewrite]) -> Settings;
    /// Does each hook load, match a real tool and start? `path` is the `PATH` that hooks get.
    fn wiring(&self, settings: &Settings, env: &Environment, path: &str) -> Vec<Problem>;
    /// Applies a mend to a settings file. False if the fault needs a person after all.
    fn mend(&self, file: &mut Rewrite, mend: &Mend) -> bool;
    /// Adds a hook for every tool, which blocks the call if it fails.
    fn add_hook(&self, file: &mut Rewrite, event: Event, hook: &NewHook) -> Result<(), Unreadable>;
    /// Takes out the hooks before a tool that have this argument.
    fn remove_hooks(&self, file: &mut Rewrite, argument: &str) -> Result<(), Unreadable>;
    /// The tool that `name` is a misspelling of.
    fn meant_tool(&self, name: &str) -> Option<&'static str>;
    /// Whether a hook's matcher selects `tool`.
    fn selects(&self, hook: &Hook, tool: &str) -> bool;
    /// Why a hook does not run on `event` for a call or a stop, or `None` if it does.
    fn idleness(
        &self,
        hook: &Hook,
        event: Event,
        call: Option<&ToolCall>,
        root: &str,
        env: &Environment,
    ) -> Option<Cause>;
    /// What its hooks get on standard input, and the path and text of the transcript that this names.
    fn payload(
        &self,
        session: &Session,
        event: Event,
        call: Option<&ToolCall>,
    ) -> (Value, PathBuf, String);
    /// The variables that it sets for a hook.
    fn hook_env(&self, hook: &Hook, session: &Session) -> BTreeMap<String, String>;
    /// What it makes of a hook's answer.
    fn reaction(&self, hook: &Hook, answer: &Answer) -> Reaction;
    /// Whether the hooks' answers to [`Event::Question`] spare the person the question.
    fn approves(&self, answers: &[&Answer]) -> bool;
    /// What its permission rules, and its own protection of some files, hold against a call.
    fn objections<'s>(
        &self,
        settings: &'s Settings,
        call: &ToolCall,
        root: &str,
        env: &Environment,
    ) -> Vec<Objection<'s>>;
    /// A hook's command line as its shell gets it.
    fn command_line(&self, hook: &Hook) -> Option<String>;

    /// Whether a hook's code looks for the call where the client never puts it, and nowhere else.
    fn misses_the_payload(&self, code: &str) -> bool;

    /// Whether a hook's code can approve a call, and so spare it the person's question.
    fn may_approve(&self, code: &str) -> bool;

    /// Whether a settings file lets the agent do something unasked.
    fn grants(&self, file: &File) -> bool;

    /// The deny rule for commands that begin so, or for files that match.
    fn rule_for(&self, tool: &str, pattern: &str) -> String;

    /// Why a hook ran and achieved nothing.
    fn diagnose(&self, run: &Failure) -> Cause;
    /// The reader of its past sessions.
    fn history(&self) -> &'static dyn history::History;
    /// What a release lacks of what `lab init` relies on, given what it prints for `--version`.
    fn lacks(&self, version: &str) -> Option<String>;
    /// A session of the real client with a scripted model, which makes these calls and then stops.
    fn live(&self, calls: Vec<ToolCall>) -> Box<dyn Live>;
}

/// The real client, in a sandbox.
pub trait Live: Send {
    /// Its arguments and variables, given the model's port and the program that stands in for its shell.
    fn command(&self, port: u16, shell: &Path) -> (Vec<String>, BTreeMap<String, String>);
    /// The part of the user's settings that holds brakes.
    fn brakes_of(&self, user: &File) -> String;
    /// The model's answer to an HTTP request, as a stream of events, if it has one.
    fn answer(&mut self, url: &str, body: &Value) -> Option<String>;
    /// Whether the client stopped the call, or a stop after so many responses, and what it said. An error holds
    /// what it printed in place of finishing.
    fn outcome(&self, stdout: &str, stop_after: Option<u32>) -> Result<(bool, String), String>;
}
