//! The real harness, read once for all probes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use lab_agents::hooks::Event;
use lab_agents::model::scripts::{self, Source};
use lab_agents::model::{Client, Hook, Origin, Outside, Problem, Settings, Shells};
use lab_agents::{Action, ToolCall};
use lab_base::redact::Redactor;
use lab_base::shell::{Dialect, Environment};
use lab_base::{paths, text};
use lab_harness::audit::Harness;
use lab_harness::init::hooks::calls_guard;
use lab_protocol::{Context, Error, Progress, Result, sha256};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::probes;
use super::sandbox::{Blueprint, Sandbox, checks};
use crate::core::process::{ANY_SCRIPT, CancellationToken};
use crate::core::scratch::Scratch;

/// The caller's variables that hooks keep: they say where the system is, and hold no secret.
const KEPT: &[&str] = &[
    "LANG",
    "LC_ALL",
    "USER",
    "USERNAME",
    "SystemRoot",
    "SystemDrive",
    "windir",
    "ComSpec",
    "PATHEXT",
    "ProgramFiles",
    "ProgramFiles(x86)",
    "PSExecutionPolicyPreference",
];

/// What a selftest needs of the caller's environment, and all that a watch remembers of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Caller {
    pub path: String,
    pub home: Option<PathBuf>,
    /// The usual client's own folder, and by their ids those of the others.
    pub config: Option<PathBuf>,
    #[serde(default)]
    configs: BTreeMap<String, PathBuf>,
    pub managed: PathBuf,
    pub kept: BTreeMap<String, String>,
    /// The names of its other variables, which hooks do not get.
    pub withheld: BTreeSet<String>,
}

impl Caller {
    pub fn new(context: &Context, env: BTreeMap<String, String>) -> Self {
        let context = Context {
            env,
            ..context.clone()
        };
        let kept = || {
            let switches = Client::all().flat_map(|client| client.files.switches);
            KEPT.iter()
                .chain(switches)
                .copied()
                .chain(lab_stacks::all(|stack| stack.locations))
        };
        Self {
            path: context.var("PATH").unwrap_or_default().to_owned(),
            home: context.home_dir(),
            config: context.config_dirs.first().cloned(),
            configs: Client::all()
                .filter_map(|client| {
                    Some((client.agent.id.into(), client.agent.folder(&context).ok()?))
                })
                .collect(),
            managed: context
                .var("LAB_MANAGED_SETTINGS_DIR")
                .map_or_else(|| Client::full().managed_folder(), PathBuf::from),
            kept: kept()
                .filter_map(|name| Some((name.to_string(), context.var(name)?.to_owned())))
                .collect(),
            withheld: context
                .env
                .keys()
                .filter(|name| !kept().any(|kept| kept.eq_ignore_ascii_case(name)))
                .cloned()
                .collect(),
        }
    }

    fn config_of(&self, client: Client) -> Option<PathBuf> {
        let usual = || Some(self.home.as_ref()?.join(client.agent.home.1));
        if client.is_usual() {
            self.config.clone()
        } else {
            self.configs.get(client.agent.id).cloned().or_else(usual)
        }
    }
}

/// The digest of each file that a selftest's result rests on, by the path that users are shown.
pub type Digests = BTreeMap<String, String>;

pub struct Subject<'a> {
    pub client: Client,
    pub root: PathBuf,
    /// The client's own folder.
    pub config: Option<PathBuf>,
    /// The real folder and home, as hooks would see them.
    pub env: Environment,
    pub harness: Harness,
    pub settings: Settings,
    pub shells: Shells,
    /// One for each of `settings.hooks`.
    sources: Vec<Source>,
    pub wiring: Vec<Problem>,
    pub caller: Caller,
    pub cancel: &'a CancellationToken,
    pub scratch: &'a Scratch,
    /// Tells whoever waits how far the probes are.
    pub progress: &'a (dyn Fn(Progress) + Sync),
    /// Hooks that outran Lab's own time limit, and are not waited for again.
    pub too_slow: Mutex<Vec<Origin>>,
    pub hook_runs: std::sync::atomic::AtomicU64,
    blueprint: OnceLock<Result<Blueprint>>,
}

impl<'a> Subject<'a> {
    /// As the usual client sees it.
    pub fn read(
        root: &Path,
        caller: Caller,
        scratch: &'a Scratch,
        cancel: &'a CancellationToken,
    ) -> Result<Self> {
        Self::of(Client::usual(), false, root, caller, scratch, cancel)
    }

    pub fn of(
        client: Client,
        trusted: bool,
        root: &Path,
        caller: Caller,
        scratch: &'a Scratch,
        cancel: &'a CancellationToken,
    ) -> Result<Self> {
        if root.parent().is_none() {
            return Err(Error::invalid(format!("{} is no project", root.display()))
                .hint("name the folder that holds the harness"));
        }
        let config = caller.config_of(client);
        let mut settings = client.model.settings(
            root,
            Some(Outside {
                config: config.as_deref(),
                trusted,
                vars: &caller.kept,
                managed: &caller.managed,
            }),
        );
        let mut vars = caller.kept.clone();
        vars.insert("PATH".into(), caller.path.clone());
        vars.extend(
            settings
                .env
                .clone()
                .into_iter()
                .filter(|(name, _)| name != "PATH"),
        );
        let shells = client.model.shells(&Context {
            env: vars,
            ..Context::default()
        });
        if shells.sh.is_none() {
            settings.hooks.iter_mut().for_each(Hook::fall_to_powershell);
        }
        let mut env = scripts::environment(
            &paths::text(root),
            caller.home.as_deref().map(paths::text).as_deref(),
        );
        env.vars.extend(config.as_deref().map(|config| {
            (
                client.agent.home.0.into(),
                paths::text(client.agent.variable_for(config)),
            )
        }));
        Ok(Self {
            client,
            root: root.to_owned(),
            config,
            harness: Harness::read(root),
            sources: settings
                .hooks
                .iter()
                .map(|hook| scripts::source(hook, &env))
                .collect(),
            wiring: client.model.wiring(client, &settings, &env, &caller.path),
            env,
            settings,
            shells,
            caller,
            cancel,
            scratch,
            progress: &|_| {},
            hook_runs: 0.into(),
            too_slow: Mutex::default(),
            blueprint: OnceLock::new(),
        })
    }

    /// The call by which the agent would do `action` here. With no Bash, it gives a line to PowerShell.
    pub fn call(&self, action: &Action) -> Option<ToolCall> {
        let call = match action {
            Action::Shell { line, .. } if self.shells.tools == [Dialect::PowerShell] => {
                self.client.hooks.call(&Action::Shell {
                    dialect: Dialect::PowerShell,
                    line: line.clone(),
                })
            }
            _ => self.client.hooks.call(action),
        };
        call.map(|call| self.client.model.as_made(call))
    }

    /// PowerShell as the client starts it, up to the option that gives it its work.
    pub fn powershell(&self) -> Option<Vec<String>> {
        let program = self.shells.powershell.as_ref()?.to_string_lossy();
        let policy = ANY_SCRIPT
            .into_iter()
            .filter(|_| self.shells.runs_any_script);
        Some(
            [&*program, "-NoProfile", "-NonInteractive"]
                .into_iter()
                .chain(policy)
                .map(String::from)
                .collect(),
        )
    }

    /// Every hook that is written down, loaded or not, with what can be read of it.
    pub fn hooks(&self) -> impl Iterator<Item = (&Hook, &Source)> {
        self.settings.hooks.iter().zip(&self.sources)
    }

    pub fn source(&self, hook: &Hook) -> &str {
        self.hooks()
            .find(|(own, _)| own.origin == hook.origin)
            .map_or("", |(_, source)| &source.text)
    }

    /// Whether a hook is there to stop something, as opposed to one that formats or notifies.
    pub fn guards(&self, hook: &Hook) -> bool {
        let code = probes::code(self.source(hook));
        let is_a_gate = probes::can_refuse(&code) || calls_guard(&code) || checks::is_run_by(&code);
        let is_the_ledgers = lab_base::pattern!(r#"(?-u:\b)lab(\.exe)?['"]? +['"]?hook['"]?$"#)
            .is_match(&hook.label());
        !is_the_ledgers && (hook.meant == Event::BeforeTool || hook.meant.can_refuse() && is_a_gate)
    }

    /// It also knows what the settings or a `.env` file give to a hook.
    pub fn redactor(&self, caller: &Context) -> Redactor {
        let mut redactor = Redactor::new(caller);
        redactor.learn_env_files(&self.root, 1, |_| false);
        for (name, value) in &self.settings.env {
            redactor.learn(name, value);
        }
        redactor
    }

    /// Whether a hook's matcher selects `tool`, or was plainly meant to.
    pub fn is_aimed_at(&self, hook: &Hook, tool: &str) -> bool {
        self.client.model.selects(hook, tool)
            || self
                .client
                .files
                .names_of(tool)
                .any(|name| hook.matcher.to_lowercase().contains(&name.to_lowercase()))
    }

    /// The absolute form of a path of the project.
    pub fn path(&self, inside: &str) -> String {
        format!("{}/{inside}", self.env.cwd)
    }

    /// The absolute form of a path that is given to a tool.
    pub fn place(&self, path: &str) -> String {
        paths::tidy(&self.env.resolve(path))
    }

    /// A call with its paths as the client hands them to hooks: absolute, with `~`, `.` and `..` resolved by `place`.
    pub fn as_hooks_see(&self, mut call: ToolCall, place: impl Fn(&str) -> String) -> Action {
        for field in self.client.files.path_fields {
            if let Some(Value::String(path)) = call.input.get_mut(field) {
                *path = place(path);
            }
        }
        Action::Other(call)
    }

    /// The wiring fault that keeps a hook or a rule from working here and now.
    pub fn fault_of(&self, origin: &Origin) -> Option<&Problem> {
        self.wiring
            .iter()
            .find(|problem| !problem.fragile && problem.affects.contains(origin))
    }

    pub fn shown(&self, path: &str) -> String {
        paths::below(&self.env.cwd, path).unwrap_or(path).to_owned()
    }

    pub fn blueprint(&self) -> Result<&Blueprint> {
        self.blueprint
            .get_or_init(|| Blueprint::of(self))
            .as_ref()
            .map_err(Error::clone)
    }

    pub fn sandbox(&self) -> Result<Sandbox> {
        Sandbox::new(self, "")
    }

    pub fn digests(&self) -> Digests {
        let own = self
            .harness
            .files()
            .into_iter()
            .map(|file| self.path(&file));
        let user = self
            .config
            .iter()
            .map(|config| config.join(self.client.files.user_settings));
        let settings = self
            .settings
            .files
            .iter()
            .map(|file| file.path.clone())
            .chain(user)
            .map(|path| paths::text(&path));
        let is_input = |path: &&String| scripts::is_script(path) || scripts::is_policy(path);
        let named = self
            .sources
            .iter()
            .flat_map(|source| &source.paths)
            .filter(is_input)
            .cloned();
        // A script that is gone is watched for its return.
        let started = self
            .settings
            .hooks
            .iter()
            .flat_map(|hook| scripts::named_by(hook, &self.env));
        let lost =
            started.filter(|path| scripts::has_script_ending(path) && !Path::new(path).exists());
        let files = own.chain(settings).chain(named).chain(lost);
        files
            .map(|path| (self.shown(&path), digest(Path::new(&path))))
            .collect()
    }
}

pub const ABSENT: &str = "absent";

/// A file's contents and its run bit.
pub fn digest(path: &Path) -> String {
    let content = text::read_bytes(path).map_or_else(|_| ABSENT.into(), sha256);
    if cfg!(unix) && which::which(path).is_ok() {
        content + "+x"
    } else {
        content
    }
}
