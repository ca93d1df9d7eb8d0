//! `lab setup`: puts Lab in an agent's configuration, takes it out, and checks it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use lab_agents::install::Found;
use lab_agents::{AGENTS, Agent};
use lab_protocol::{Context, Error, Result};
use serde::Serialize;

use crate::{Answer, Session, output, own_path};

#[derive(clap::Args)]
pub struct Args {
    /// The default is each one that is installed
    #[arg(ignore_case = true, value_parser = super::by_id(|agent| Some(format!("{}: {}", agent.title, agent.installs))))]
    agent: Option<&'static Agent>,
    /// Undo it, and keep everything else
    #[arg(long)]
    remove: bool,
}

#[derive(Serialize)]
struct Done {
    agent: &'static str,
    installed: bool,
    changed: bool,
    path: PathBuf,
    #[serde(skip)]
    text: String,
}

pub fn run(Args { agent, remove }: Args, session: &Session) -> Result<Answer> {
    let context = &session.context;
    if let Some(agent) = agent {
        session.show(&set_up(agent, remove, context)?, |done| done.text.clone())?;
        return Ok(Answer::Yes);
    }
    let is_found = |agent: &&&Agent| {
        is_on_path(agent, context) || agent.folder(context).is_ok_and(|folder| folder.is_dir())
    };
    let (mut all, mut failed) = (Vec::new(), BTreeMap::new());
    for agent in AGENTS.iter().filter(is_found) {
        match set_up(agent, remove, context) {
            Ok(done) => all.push(done),
            Err(error) => drop(failed.insert(agent.id, error)),
        }
    }
    if all.is_empty() && failed.is_empty() {
        let ids: Vec<&str> = AGENTS.iter().map(|agent| agent.id).collect();
        return Err(Error::refused("Lab finds no installed agent")
            .hint(format!("name one: {}", ids.join(", "))));
    }
    session.show(
        &serde_json::json!({"agents": all, "failed": failed}),
        |_| {
            let failure = |(id, error): (&&str, &Error)| {
                format!(
                    "{} {}",
                    output::red(format!("{id}:")),
                    output::plain(&error.to_string())
                )
            };
            let done = all.iter().map(|done| done.text.clone());
            done.chain(failed.iter().map(failure))
                .collect::<Vec<_>>()
                .join("\n\n")
        },
    )?;
    let worst = failed.values().map(|error| error.kind.exit_code()).max();
    Ok(worst.map_or(Answer::Yes, Answer::Code))
}

fn is_on_path(agent: &Agent, context: &Context) -> bool {
    which::which_in(agent.id, context.var("PATH"), ".").is_ok()
}

/// Lab grants itself none.
fn permission(agent: &Agent) -> String {
    let Some(prefix) = agent.mcp.rule_prefix else {
        return "If it asks before a tool of the ledger, allow it: those change no code and start no program.".into();
    };
    let rules: Vec<String> = super::mcp::tools::harmless()
        .iter()
        .map(|name| format!("  \"{prefix}{name}\""))
        .collect();
    format!(
        "It asks before each of the ledger's tools. To spare that, add to permissions.allow in its settings:\n{}",
        rules.join(",\n")
    )
}

fn set_up(agent: &Agent, remove: bool, context: &Context) -> Result<Done> {
    let installation = (agent.install)(agent.folder(context)?);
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
        (
            Found::Ours {
                lab: known,
                whole: true,
            },
            false,
        ) if known == lab => false,
        (_, false) => installation
            .install(&lab.to_string_lossy())
            .map(|()| true)?,
    };
    let (word, name, shown) = (
        agent.id,
        agent.title,
        output::plain(&path.to_string_lossy()),
    );
    let text = match (remove, changed) {
        (false, true) => format!(
            "Lab is set up for {name}, from its next session: {shown}\nIt has {}.\n{}\nUndo it with `lab setup {word} --remove`.",
            agent.installs,
            permission(agent)
        ),
        (false, false) => format!("Lab was already set up for {name}: {shown}"),
        (true, true) => format!("Lab is removed from {name}. The ledger is kept."),
        (true, false) => format!("Lab was not set up for {name}."),
    };
    Ok(Done {
        agent: agent.id,
        installed: !remove,
        changed,
        path,
        text,
    })
}

pub fn is_in_any_agent(context: &Context) -> bool {
    let found = |agent: &Agent| (agent.install)(agent.folder(context)?).find();
    AGENTS
        .iter()
        .any(|agent| matches!(found(agent), Ok(Found::Ours { .. })))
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
    let check = |agent: &&Agent| {
        let (word, name) = (agent.id, agent.title);
        let is_present = is_on_path(agent, context);
        let setup = Some(format!("run `lab setup {word}`"));
        let (ok, detail, hint) = match agent
            .folder(context)
            .map(agent.install)
            .and_then(|place| Ok((place.find()?, place)))
        {
            Err(error) => (!is_present, error.message, error.hint),
            Ok((Found::Nothing | Found::Foreign, _)) if is_present => {
                (true, "Lab is not set up in it".into(), setup)
            }
            Ok((Found::Nothing | Found::Foreign, _)) => (true, "not installed".into(), None),
            Ok((Found::Ours { lab, .. }, _)) if which::which(&lab).is_err() => (
                false,
                format!("Lab is set up to run `{}`, which is gone", lab.display()),
                setup,
            ),
            Ok((Found::Ours { whole: false, .. }, place)) => (
                false,
                format!(
                    "{} is incomplete, edited or from another release",
                    place.path().display()
                ),
                setup,
            ),
            Ok((Found::Ours { .. }, place)) => (
                true,
                format!("Lab is set up: {}", place.path().display()),
                None,
            ),
        };
        Check {
            name,
            ok,
            detail,
            hint,
        }
    };
    AGENTS.iter().map(check).collect()
}
