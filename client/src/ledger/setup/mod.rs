//! `lab setup`: puts Lab in an agent's configuration, takes it out, and checks it.

mod codex;
mod files;

use std::path::{Path, PathBuf};

use lab_base::file;
use lab_protocol::{Cause, Context, Error, Result};
use serde::Serialize;

use crate::{Session, output, own_path};

#[derive(clap::Args)]
pub struct Args {
    #[arg(ignore_case = true)]
    agent: Agent,
    /// Undo it, and keep everything else
    #[arg(long)]
    remove: bool,
}

#[derive(Clone, Copy, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Agent {
    /// Claude Code: a plugin with the MCP server, hooks, two commands and a skill
    Claude,
    /// Pi: an extension with the ledger's tools, two commands and the brief
    Pi,
    /// Codex: the MCP server
    Codex,
}

/// What stands in an agent's configuration.
enum Found {
    Nothing,
    /// Lab's, and the executable that it runs. It is `whole` if it is what this release would write.
    Ours {
        lab: PathBuf,
        whole: bool,
    },
    /// Something of the user's, in Lab's place.
    Foreign,
}

/// One way of being installed.
trait Installation {
    fn path(&self) -> &Path;
    fn find(&self) -> Result<Found>;
    fn install(&self, lab: &str) -> Result<()>;
    fn remove(&self) -> Result<()>;
}

impl Agent {
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Claude => ("claude", "Claude Code"),
            Self::Pi => ("pi", "Pi"),
            Self::Codex => ("codex", "Codex"),
        }
    }

    fn installation(self, context: &Context) -> Result<Box<dyn Installation>> {
        let folder = |variable, default| match (context.var(variable), context.home_dir()) {
            (Some(given), _) => context.path(given),
            (None, Some(home)) => Ok(home.join(default)),
            (None, None) => {
                Err(Error::failed("this user has no home folder").hint(format!("set {variable}")))
            }
        };
        Ok(match self {
            Self::Claude => Box::new(files::claude(&folder("CLAUDE_CONFIG_DIR", ".claude")?)),
            Self::Pi => Box::new(files::pi(&folder("PI_CODING_AGENT_DIR", ".pi/agent")?)),
            Self::Codex => Box::new(codex::Config(folder("CODEX_HOME", ".codex")?.join("config.toml"))),
        })
    }
}

#[derive(Serialize)]
struct Done {
    agent: Agent,
    installed: bool,
    changed: bool,
    path: PathBuf,
}

pub fn run(Args { agent, remove }: Args, session: &Session) -> Result<()> {
    let installation = agent.installation(&session.context)?;
    let (path, lab) = (installation.path().to_owned(), own_path()?);
    let changed = match (installation.find()?, remove) {
        (Found::Foreign, false) => {
            return Err(Error::refused(format!(
                "{} already holds a `lab` that Lab did not put there",
                path.display()
            ))
            .hint("rename or remove it, then run this again"));
        }
        (Found::Nothing | Found::Foreign, true) => false,
        (Found::Ours { .. }, true) => installation.remove().map(|()| true)?,
        (Found::Ours { lab: known, whole: true }, false) if known == lab => false,
        (_, false) => installation.install(&lab.to_string_lossy()).map(|()| true)?,
    };
    session.show(&Done { agent, installed: !remove, changed, path }, |done| {
        let ((word, name), path) = (agent.names(), output::plain(&done.path.to_string_lossy()));
        match (remove, changed) {
            (false, true) => format!("Lab is set up for {name}, from its next session: {path}\nUndo it with `lab setup {word} --remove`."),
            (false, false) => format!("Lab was already set up for {name}: {path}"),
            (true, true) => format!("Lab is removed from {name}. The ledger is kept."),
            (true, false) => format!("Lab was not set up for {name}."),
        }
    })
}

fn write(path: &Path, text: &str) -> Result<()> {
    file::replace(path, text.as_bytes(), file::Kind::Private).at("write", path)
}

/// A finding for `lab doctor`.
pub struct Check {
    pub name: &'static str,
    pub ok: bool,
    pub detail: String,
    pub hint: Option<String>,
}

/// How Lab stands in each agent. One that is absent, or was never set up, is fine.
pub fn checks(context: &Context) -> Vec<Check> {
    let check = |agent: Agent| {
        let (word, name) = agent.names();
        let is_present = which::which_in(word, context.var("PATH"), ".").is_ok();
        let setup = Some(format!("run `lab setup {word}`"));
        let (ok, detail, hint) =
            match agent.installation(context).and_then(|place| Ok((place.find()?, place))) {
                Err(error) => (!is_present, error.message, error.hint),
                Ok((Found::Nothing | Found::Foreign, _)) if is_present => {
                    (true, "Lab is not set up in it".into(), setup)
                }
                Ok((Found::Nothing | Found::Foreign, _)) => (true, "not installed".into(), None),
                Ok((Found::Ours { lab, .. }, _)) if which::which(&lab).is_err() => {
                    (false, format!("Lab is set up to run `{}`, which is gone", lab.display()), setup)
                }
                Ok((Found::Ours { whole: false, .. }, place)) => (
                    false,
                    format!("{} is incomplete, edited or from another release", place.path().display()),
                    setup,
                ),
                Ok((Found::Ours { .. }, place)) => {
                    (true, format!("Lab is set up: {}", place.path().display()), None)
                }
            };
        Check { name, ok, detail, hint }
    };
    [Agent::Claude, Agent::Pi, Agent::Codex].map(check).into()
}
