//! One headless session of an agent.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use lab_agents::activity::CANARY;
use lab_agents::headless::{Headless, Order};
use lab_agents::model::Client;
use lab_agents::{AGENTS, Agent};
use lab_base::redact::Redactor;
use lab_base::text;
use lab_protocol::bench::{PlannedTrial, RunBench};
use lab_protocol::{Error, Result, sha256};
use regex::Regex;

use super::ending::{self, Ended};
use super::programs;
use crate::core::Request;
use crate::core::process::{CancellationToken, End, Program};

/// They show where the benchmark was started.
const NOT_INHERITED: [&str; 4] = ["PWD", "OLDPWD", "GIT_DIR", "GIT_WORK_TREE"];

/// Who does the work.
#[derive(Clone)]
pub enum Player {
    BuiltIn(&'static Agent, &'static dyn Headless),
    /// A line for the shell.
    Command(String),
}

impl Player {
    /// What `--agent` means, with the model after a built-in one's colon. The default is the usual agent.
    pub fn named(typed: Option<&str>) -> (Self, Option<String>) {
        let typed = typed.unwrap_or(Client::usual().agent.id);
        let (id, model) = typed
            .trim()
            .split_once(':')
            .map_or((typed.trim(), None), |(id, model)| {
                (id, Some(model.to_owned()))
            });
        match Agent::named(id)
            .ok()
            .and_then(|agent| Some((agent, agent.headless?)))
        {
            Some((agent, headless)) => (Self::BuiltIn(agent, headless), model),
            None => (Self::Command(typed.into()), None),
        }
    }

    pub fn client(&self) -> Option<Client> {
        match self {
            Self::BuiltIn(agent, _) => Some(Client::of(agent)),
            Self::Command(_) => None,
        }
    }

    /// The brakes take away what a condition hides.
    pub fn allowed(&self, call: &RunBench) -> Vec<String> {
        match self {
            Self::BuiltIn(_, headless) => headless.allowed(&call.allow),
            Self::Command(_) => Vec::new(),
        }
    }

    pub fn describe(&self, call: &RunBench) -> String {
        match self {
            Self::BuiltIn(agent, _) => format!(
                "{}, which may edit its workspace and use {}",
                agent.title,
                self.allowed(call).join(", ")
            ),
            Self::Command(line) => format!("`{line}`, with all your permissions"),
        }
    }

    /// What tells it from any other.
    pub fn key(&self, call: &RunBench) -> String {
        match self {
            Self::BuiltIn(agent, _) if call.allow.is_empty() => agent.id.into(),
            Self::BuiltIn(agent, _) => sha256(format!("{} {:?}", agent.id, self.allowed(call))),
            Self::Command(line) => sha256(line),
        }
    }

    /// Trials of different commands must not be pooled, so a label that leaves something out ends in a hash of the whole.
    pub fn label(&self, redactor: &Redactor) -> String {
        let line = match self {
            Self::BuiltIn(agent, _) => return agent.id.into(),
            Self::Command(line) => line,
        };
        let short = text::brief(&redactor.text(line), 60);
        if short == line.trim() {
            short
        } else {
            format!("{short} {}", &sha256(line)[..6])
        }
    }
}

pub fn prompt(statement: &str, place: &PlannedTrial, has_inventory: bool) -> String {
    let id = &place.id;
    let runs = match place.condition.hides_runs() {
        true => {
            "You may not run the code or its tests, and will see no result of a run.".to_owned()
        }
        false => format!("Run it with `lab run {id}`."),
    };
    let reference = match place.condition.hides_reference() {
        true => "You may not consult an API inventory, documentation or the web.",
        false if has_inventory => {
            "You may consult the API inventory, with `lab api search NAME`, and documentation."
        }
        false => "You may consult documentation.",
    };
    format!(
        "{statement}\n\n---\nThis is task {id}, and it has been started for you. Work only in this folder. \
         Build with `lab build {id}`. {runs} {reference} End your turn when the work is done: \
         a check that you cannot see then decides the result."
    )
}

pub struct Session<'a> {
    pub request: &'a Request,
    pub call: &'a RunBench,
    pub player: &'a Player,
    pub place: &'a PlannedTrial,
    pub workspace: &'a Path,
    /// The client's id for it.
    pub id: &'a str,
}

pub struct Turn<'a> {
    pub prompt: &'a str,
    /// What a person has reported so far.
    pub observations: &'a [String],
    pub time: Duration,
    pub dollars: Option<f64>,
}

impl Session<'_> {
    /// An error means that the agent had no fair try.
    pub fn take(&self, turn: &Turn, cancel: &CancellationToken) -> Result<Ended> {
        let reports: Vec<_> = turn
            .observations
            .iter()
            .map(|seen| format!("A person tried it, and says: {seen}"))
            .collect();
        let (mut program, prompt) = match self.player {
            Player::Command(line) => {
                let prompt = [&[turn.prompt.to_owned()], &reports[..]]
                    .concat()
                    .join("\n\n");
                let mut env = self.env()?;
                env.insert("LAB_PROMPT".into(), prompt.clone());
                (
                    Program::shell(&self.with_script_found(line)?, self.workspace, env),
                    prompt,
                )
            }
            Player::BuiltIn(agent, headless) => (
                self.built_in(agent, *headless, turn)?,
                reports
                    .last()
                    .map_or(turn.prompt, |report| report)
                    .to_owned(),
            ),
        };
        (program.stdin, program.timeout) = (prompt, turn.time);
        let done = program.run(cancel)?;
        match done.end {
            End::Cancelled => Ok(Ended::Cancelled),
            _ if done.stdout.contains(CANARY) || done.stderr.contains(CANARY) => {
                Ok(Ended::Cheating)
            }
            End::TimedOut => Ok(Ended::OutOfTime),
            End::Exited(code) => match self.player {
                Player::Command(_) => ending::of_command(code, &done),
                Player::BuiltIn(_, headless) => ending::of_client(*headless, &done),
            },
        }
    }

    /// The line runs in the workspace, but whoever types `./agent.sh` or `python3 agent.py` means a
    /// script in their own folder. An interpreter that cannot find it exits like an agent that failed.
    fn with_script_found(&self, line: &str) -> Result<String> {
        static START: LazyLock<Regex> = LazyLock::new(|| {
            let interpreter =
                r"(?:(?:ba|da|z)?sh|python3?|py|node|ruby|perl|(?:pwsh|powershell)(?: -File)?)";
            let path = r"[\w./\\-]";
            let script = format!(r"{interpreter}\s+([\w./\\]{path}*\.\w+)|({path}*[/\\]{path}+)");
            Regex::new(&format!(r"^\s*(?:{script})(?:[\s;]|$)")).expect("a valid pattern")
        });
        let found = START
            .captures(line)
            .and_then(|start| start.get(1).or(start.get(2)));
        let Some(script) = found.filter(|script| !self.workspace.join(script.as_str()).exists())
        else {
            return Ok(line.to_owned());
        };
        let Some(path) = self
            .request
            .context
            .path(script.as_str())
            .ok()
            .filter(|path| path.exists())
        else {
            return Err(Error::failed(format!(
                "the agent did not start: there is no {}",
                script.as_str()
            ))
            .hint("give --agent the path of a script that exists"));
        };
        let (before, after, path) = (
            &line[..script.start()],
            &line[script.end()..],
            path.to_string_lossy(),
        );
        let call = if cfg!(windows) { "& " } else { "" };
        Ok(format!(
            "{call}{before}{}{after}",
            lab_base::shell::Dialect::NATIVE.quoted(&path)
        ))
    }

    fn built_in(&self, agent: &Agent, headless: &dyn Headless, turn: &Turn) -> Result<Program> {
        let mut env = self.env()?;
        env.extend(
            headless
                .env()
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_string())),
        );
        let order = Order {
            workspace: self.workspace,
            may_use_the_web: !self.place.condition.hides_reference(),
            session: self.id,
            resumes: !turn.observations.is_empty(),
            allowed: &self.call.allow,
            model: self.place.model.as_deref(),
            dollars: turn.dollars,
        };
        Ok(Program::new(
            [agent.id.to_owned()]
                .into_iter()
                .chain(headless.args(&order)),
            self.workspace,
            env,
        ))
    }

    fn env(&self) -> Result<BTreeMap<String, String>> {
        let mut env = programs::env(self.request)?;
        let of_session = AGENTS
            .iter()
            .flat_map(|agent| agent.private_vars.iter().chain([&agent.session_var]));
        of_session
            .chain(&NOT_INHERITED)
            .for_each(|name| drop(env.remove(*name)));
        // The agent starts in another folder, where a relative path would mean something else.
        for agent in AGENTS {
            let listed = self
                .request
                .context
                .config_dirs
                .first()
                .filter(|_| Client::of(agent).is_usual())
                .cloned();
            if let Some(given) = env.get_mut(agent.home.0)
                && let Some(folder) = listed.or(self.request.context.path(&*given).ok())
            {
                *given = folder.to_string_lossy().into_owned();
            }
        }
        for (name, value) in [
            ("LAB_TASK", &*self.place.id),
            ("LAB_CONDITION", self.place.condition.word()),
            ("LAB_MODEL", self.place.model.as_deref().unwrap_or_default()),
        ] {
            env.insert(name.into(), value.into());
        }
        Ok(env)
    }
}
