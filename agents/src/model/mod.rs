//! A model of how a client decides whether a call is blocked: from its settings to its brakes, and from a
//! hook's answer to its effect. The selftest, `lab init` and `lab repair` know a client only through this.

pub(crate) mod commands;
pub mod diagnose;
mod files;
pub mod history;
pub(crate) mod plugin;
mod reaction;
pub mod scripts;
mod session;
mod settings;
mod shells;
pub(crate) mod start;
mod wiring;
pub(crate) mod written;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use files::Files;
use lab_base::file::Unreadable;
use lab_base::paths;
use lab_base::rewrite::Rewrite;
use lab_base::shell::Environment;
pub use reaction::*;
use serde_json::Value;
pub use session::Session;
pub use settings::*;
pub use shells::Shells;
pub use wiring::*;

use crate::hooks::{Event, HookDialect};
use crate::{AGENTS, Action, Agent, ToolCall};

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
        AGENTS.iter().map(|agent| Self::of(agent))
    }

    /// The model of an agent.
    pub fn of(agent: &'static Agent) -> Self {
        Self {
            agent,
            hooks: agent.hooks,
            model: agent.model,
            files: agent.model.files(),
        }
    }

    /// The one that is meant where none is named.
    pub fn usual() -> Self {
        Self::of(AGENTS[0])
    }

    /// Whether this is [`Self::usual`].
    pub fn is_usual(&self) -> bool {
        self.agent.id == AGENTS[0].id
    }

    /// What Lab knows of the usual client alone.
    pub fn full() -> &'static dyn FullModel {
        &crate::claude::Claude
    }

    /// The settings that a project holds.
    pub fn project_settings(&self, root: &Path) -> Settings {
        self.model.settings(root, None)
    }

    /// Whether a project has settings of this client's own.
    pub fn is_configured(&self, root: &Path) -> bool {
        let holds = |path: PathBuf| {
            path.is_file()
                || !written::files_in(&path, &[".json", ".toml", ".rules", ".js", ".ts"]).is_empty()
        };
        self.files
            .settings
            .iter()
            .any(|name| holds(root.join(name)))
    }

    /// The folder whose settings it loads when it is started in `folder`.
    pub fn project_of<'p>(&self, folder: &'p Path) -> &'p Path {
        let top = lab_protocol::Checkout::above(folder)
            .filter(|_| self.files.loads_from_above)
            .map(|checkout| checkout.top);
        let mut above = folder
            .ancestors()
            .take_while(|above| top.as_ref().is_some_and(|top| above.starts_with(top)));
        above
            .find(|above| !self.project_settings(above).files.is_empty())
            .unwrap_or(folder)
    }

    /// The call that does here what `call` does in another client, with the same text.
    pub fn translated(&self, from: Self, call: &ToolCall) -> Option<ToolCall> {
        let text = from
            .files
            .text_fields
            .iter()
            .find_map(|field| call.input[field].as_str());
        match (from.hooks.action(call).ok()?, text) {
            _ if from.agent.id == self.agent.id => Some(call.clone()),
            (Action::Change { paths }, Some(text)) => {
                self.hooks
                    .call_writing(self.files.editors[0], paths.first()?, text)
            }
            (action, _) => self.hooks.call(&action),
        }
    }

    /// Why a hook does not run on `event` for a call or a stop, or `None` if it does.
    pub fn idleness(
        &self,
        hook: &Hook,
        event: Event,
        call: Option<&ToolCall>,
        root: &str,
        env: &Environment,
    ) -> Option<Cause> {
        let filter = hook.filter();
        let (why, fix) = match call {
            _ if hook.event != event => (
                format!("its hook is on {}, which cannot stop it", hook.event_name),
                format!("Move the hook to {}.", self.hooks.event_name(event)),
            ),
            Some(ToolCall { tool, .. }) if !self.model.selects(hook, tool) => (
                format!("the matcher `{}` leaves out {tool}", hook.matcher),
                format!("Add {tool} to the matcher."),
            ),
            _ if filter.is_empty()
                || call.is_some_and(|call| self.model.passes_filter(filter, call, root, env)) =>
            {
                return None;
            }
            _ => (
                format!("the hook's `if: {filter}` leaves it out"),
                "Widen or remove `if`.".into(),
            ),
        };
        Some(hook.origin.cause(why, fix))
    }
}

/// Whether the hooks' answers to [`Event::Question`] spare the person the question.
pub fn approves<'a>(answers: impl Iterator<Item = &'a Answer>) -> bool {
    let replies: Vec<Value> = answers
        .flat_map(|answer| serde_json::from_str(&answer.stdout))
        .collect();
    let says = |word: &str| {
        replies
            .iter()
            .any(|reply| reply["hookSpecificOutput"]["decision"]["behavior"] == word)
    };
    says("allow") && !says("deny")
}

/// What bears on a project from outside it.
pub struct Outside<'a> {
    /// The client's own folder.
    pub config: Option<&'a Path>,
    pub managed: &'a Path,
    /// As if the person had agreed to the folder and its hooks.
    pub trusted: bool,
    /// The caller's values of [`Files::switches`].
    pub vars: &'a BTreeMap<String, String>,
}

/// A hook to write: a line for the shell or, with `args`, a program.
pub struct NewHook {
    pub command: String,
    pub args: Option<Vec<String>>,
}

impl NewHook {
    /// For a client that takes only a line.
    pub(crate) fn line(&self) -> String {
        self.args.as_ref().map_or(self.command.clone(), |args| {
            crate::install::line(&self.command, args)
        })
    }
}

/// One client's rules. `env` is where the agent is, and `root` the project's top.
pub trait ClientModel: Sync {
    /// Its names for things.
    fn files(&self) -> &'static Files;
    /// The project's settings. With `outside`, every layer, its trust, and files that lie in the wrong place.
    fn settings(&self, root: &Path, outside: Option<Outside>) -> Settings;
    /// Adds a hook for every tool, which blocks the call if it fails.
    fn add_hook(&self, file: &mut Rewrite, event: Event, hook: &NewHook) -> Result<(), Unreadable>;
    /// What its hooks get on standard input, and the path and text of the transcript that this names.
    fn payload(
        &self,
        session: &Session,
        event: Event,
        call: Option<&ToolCall>,
    ) -> (Value, PathBuf, String);
    /// What it makes of a hook's answer.
    fn reaction(&self, hook: &Hook, answer: &Answer) -> Reaction;

    /// Its shells, given the caller's variables and those of its settings.
    fn shells(&self, caller: &lab_protocol::Context) -> Shells {
        Shells::native(caller)
    }

    /// Does each hook load, match a real tool and start? `path` is the `PATH` that hooks get.
    fn wiring(
        &self,
        client: Client,
        settings: &Settings,
        env: &Environment,
        path: &str,
    ) -> Vec<Problem> {
        wiring::check(client, settings, env, path)
    }

    /// The tool that `name` is a misspelling of.
    fn meant_tool(&self, name: &str) -> Option<&'static str> {
        let names = self.files().usual_names;
        names
            .iter()
            .find(|(own, usual)| *own != name && usual.eq_ignore_ascii_case(name))
            .map(|(own, _)| *own)
    }

    /// Whether a hook's matcher selects `tool`.
    fn selects(&self, _hook: &Hook, _tool: &str) -> bool {
        true
    }

    /// Whether a call passes a hook's `if`.
    fn passes_filter(
        &self,
        _filter: &str,
        _call: &ToolCall,
        _root: &str,
        _env: &Environment,
    ) -> bool {
        true
    }

    /// The call that it makes when the model asks for this one.
    fn as_made(&self, call: ToolCall) -> ToolCall {
        call
    }

    /// The form of a payload that one hook gets.
    fn payload_for(&self, _hook: &Hook, _session: &Session, payload: &Value) -> Value {
        payload.clone()
    }

    /// The variables that it sets for a hook.
    fn hook_env(&self, hook: &Hook, session: &Session) -> BTreeMap<String, String> {
        let own = hook.fields["env"]
            .as_object()
            .into_iter()
            .flatten()
            .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())));
        self.files()
            .root_vars
            .iter()
            .map(|name| (name.to_string(), paths::text(session.project)))
            .chain(own)
            .collect()
    }

    /// What its permission rules, and its own protection of some files, hold against a call.
    fn objections<'s>(
        &self,
        _settings: &'s Settings,
        _call: &ToolCall,
        _root: &str,
        _env: &Environment,
    ) -> Vec<Objection<'s>> {
        Vec::new()
    }

    /// A hook's command line as its shell gets it.
    fn command_line(&self, hook: &Hook, _session: &Session) -> Option<String> {
        hook.command().map(String::from)
    }

    /// The deny rule for commands that begin so, or for files that match, and where it goes.
    fn rule_for(&self, _action: &Action) -> Option<String> {
        None
    }
}

/// What `lab repair`, `--live`, the conditions and the past of a project's hooks need of a client.
pub trait FullModel: Sync {
    /// The folder of the machine's managed settings.
    fn managed_folder(&self) -> PathBuf;
    /// The settings that the project's files would give, in the order of [`Files::settings`].
    fn settings_in(&self, root: &Path, files: &[Rewrite]) -> Settings;
    /// Applies a mend to a settings file. False if the fault needs a person after all.
    fn mend(&self, file: &mut Rewrite, mend: &Mend) -> bool;
    /// Takes out the hooks before a tool that have this argument.
    fn remove_hooks(&self, file: &mut Rewrite, argument: &str) -> Result<(), Unreadable>;
    /// Whether a hook's code can approve a call, and so spare it the person's question.
    fn may_approve(&self, code: &str) -> bool;
    /// Whether a settings file lets the agent do something unasked.
    fn grants(&self, file: &File) -> bool;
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
