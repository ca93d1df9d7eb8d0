//! The ledger of checkpoints.
mod check;
pub mod page;
mod review;
pub mod text;

use std::path::PathBuf;

use lab_protocol::Result;
use lab_protocol::ledger::{
    self, Confirm, GetBrief, GetModel, GetStatus, Import, Kind, Record, Redact, Search, Share,
    Standing, Why,
};

use crate::agent::{hook, mcp, setup};
use crate::{Answer, Session, output};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Record a conclusion: a decision and its reason, a constraint, a dead end
    #[command(after_help = "Examples:
  lab checkpoint decision \"Retry only idempotent calls\" --because \"A POST may charge twice\" --file src/http.rs:40-62
  lab checkpoint revision \"The cause is the retry loop\" --supersedes sem-1a2b3c4d")]
    Checkpoint(Checkpoint),
    /// Show what is believed about this project, what has gone stale, and what was dropped
    #[command(
        visible_alias = "ledger",
        args_conflicts_with_subcommands = true,
        after_help = "Examples:
  lab comprehension
  lab comprehension confirm sem-1a2b3c4d
  lab comprehension share sem-1a2b3c4d
  lab comprehension import .pi/comprehension"
    )]
    Comprehension {
        /// Only what this agent session recorded
        #[arg(long, value_name = "ID")]
        session: Option<String>,
        #[command(subcommand)]
        action: Option<Action>,
    },
    /// List the checkpoints whose code has changed since they were recorded
    #[command(after_help = "Example:\n  lab stale")]
    Stale,
    #[command(flatten)]
    Often(Often),
    /// Show the decisions, constraints and dead ends behind a file or a line
    #[command(after_help = "Examples:\n  lab why src/http.rs\n  lab why src/http.rs:48")]
    Why {
        #[arg(value_name = "PATH[:LINE]")]
        path: String,
        /// The most checkpoints to show
        #[arg(long, value_name = "N", default_value_t = ledger::page())]
        limit: usize,
    },
    /// Find checkpoints by their words, or by id
    #[command(after_help = "Examples:\n  lab search retry idempotent\n  lab search 重试")]
    Search(Words),
    /// Write one HTML page with the mental model beside the diff and the source
    #[command(after_help = "Examples:\n  lab review\n  lab review --base v1.2 --out review.html")]
    Review(review::Args),
    /// Fail if this change makes a constraint or an invariant stale
    #[command(
        after_help = "Examples:\n  lab check\n  lab check --base origin/main --markdown --sarif lab.sarif"
    )]
    Check(check::Args),
    /// Put Lab's tools, commands and hooks in an agent, or take them out
    #[command(
        after_help = "Examples:\n  lab setup\n  lab setup claude\n  lab setup codex --remove"
    )]
    Setup(setup::Args),
    /// Serve the ledger, the selftest and the task commands as MCP tools, over standard input and output
    #[command(after_help = "Example:\n  lab setup codex      adds it to the agent's servers")]
    Mcp,
    /// Record a Claude Code hook payload from standard input, and brief the agent. Never blocks it
    #[command(after_help = "Example:\n  lab setup claude     wires it to the agent's hooks")]
    Hook,
}

#[derive(clap::Args)]
pub struct Checkpoint {
    #[arg(value_name = "TYPE", value_parser = crate::cli::one_of::<Kind>(), ignore_case = true)]
    kind: Kind,
    /// The claim, in at most 500 characters
    summary: String,
    /// A reason (repeatable, like the options below)
    #[arg(long, value_name = "TEXT")]
    because: Vec<String>,
    /// A checkpoint that this one replaces
    #[arg(long, value_name = "ID")]
    supersedes: Vec<String>,
    /// The id of a recorded build, run or checkpoint, or free text
    #[arg(long, value_name = "TEXT")]
    evidence: Vec<String>,
    /// A file that it is about. With lines, it shows as stale when they change
    #[arg(long, value_name = "PATH[:A-B]")]
    file: Vec<String>,
    /// A function, type or other name that it is about
    #[arg(long, value_name = "NAME")]
    symbol: Vec<String>,
    #[arg(long, value_parser = crate::cli::one_of::<Standing>(), ignore_case = true)]
    status: Option<Standing>,
}

#[derive(clap::Args)]
pub struct Words {
    #[arg(required = true)]
    words: Vec<String>,
    /// The most checkpoints to show
    #[arg(long, value_name = "N", default_value_t = ledger::page())]
    limit: usize,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Action {
    /// Show event counts, the paths of the views, and anything that could not be written
    #[command(after_help = "Example:\n  lab comprehension status")]
    Status,
    #[command(flatten)]
    Often(Often),
    /// Add the events of events.jsonl files, or of the folders that hold them
    #[command(after_help = "Example:\n  lab comprehension import .pi/comprehension")]
    Import {
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Write checkpoints under .lab/checkpoints, to commit them for the team
    #[command(after_help = "Example:\n  lab comprehension share sem-1a2b3c4d sem-5e6f7a8b")]
    Share {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Remove the text of an event, an attempt or a task from the database and its views, for good
    #[command(
        after_help = "Examples:\n  lab comprehension redact sem-1a2b3c4d\n  lab comprehension redact run-12\n  lab comprehension redact ELM-01"
    )]
    Redact { id: String },
    #[command(hide = true)]
    #[command(after_help = "Example:\n  lab comprehension search retry")]
    Search(Words),
}

// These also stand by themselves, as `lab brief`. Clap would show a doc comment as the parent's help.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Often {
    /// Show the short text that an agent gets when its session starts
    #[command(after_help = "Example:\n  lab brief")]
    Brief,
    /// Say that a stale checkpoint holds for the code as it is now
    #[command(
        after_help = "Example:\n  lab confirm sem-1a2b3c4d --because \"Only the log line changed\""
    )]
    Confirm {
        id: String,
        /// Why it still holds. An agent must say
        #[arg(long, alias = "reason", value_name = "TEXT")]
        because: Option<String>,
        /// Cite these lines from now on
        #[arg(long, value_name = "PATH[:A-B]")]
        file: Vec<String>,
    },
}

fn here() -> PathBuf {
    ".".into()
}

pub fn run(command: Command, session: &mut Session) -> Result<Answer> {
    match command {
        Command::Checkpoint(given) => {
            let recorded = session.call(&Record {
                project: here(),
                kind: given.kind,
                status: given.status,
                summary: given.summary,
                because: given.because,
                evidence: given.evidence,
                supersedes: given.supersedes,
                related_files: given.file,
                related_symbols: given.symbol,
            })?;
            session.show(&recorded, text::recorded)?;
        }
        Command::Comprehension {
            action: Some(action),
            ..
        } => act(action, session)?,
        Command::Comprehension {
            session: only,
            action: None,
        } => {
            let model = session.call(&GetModel {
                project: here(),
                session: only,
            })?;
            session.show(&model, text::model)?;
        }
        Command::Why { path, limit } => {
            let found = session.call(&Why {
                project: here(),
                path,
                limit,
            })?;
            session.show(&found, text::reasons)?;
        }
        Command::Stale => {
            let mut model = session.call(&GetModel {
                project: here(),
                session: None,
            })?;
            model.current.retain(|found| found.stale);
            session.show(
                &serde_json::json!({"stale": model.current, "damaged": model.damaged}),
                |_| text::stale(&model),
            )?;
        }
        Command::Often(action) => act(Action::Often(action), session)?,
        Command::Search(words) => act(Action::Search(words), session)?,
        Command::Review(args) => review::run(args, session)?,
        Command::Check(args) => return check::run(args, session),
        Command::Setup(args) => return setup::run(args, session),
        Command::Mcp => mcp::run(session)?,
        Command::Hook => hook::run(session),
    }
    Ok(Answer::Yes)
}

fn act(action: Action, session: &mut Session) -> Result<()> {
    let project = here();
    match action {
        Action::Status => {
            let status = session.call(&GetStatus { project })?;
            session.show(&status, text::status)
        }
        Action::Often(Often::Brief) => {
            let brief = session.call(&GetBrief { project })?;
            session.show(&brief, |brief| output::plain(&brief.text))
        }
        Action::Import { files } => {
            let imported = session.call(&Import { project, files })?;
            session.show(&imported, text::imported)
        }
        Action::Share { ids } => {
            let shared = session.call(&Share { project, ids })?;
            session.show(&shared, text::shared)
        }
        Action::Often(Often::Confirm { id, because, file }) => {
            let confirmed = session.call(&Confirm {
                project,
                id,
                because,
                files: file,
            })?;
            session.show(&confirmed, text::confirmed)
        }
        Action::Redact { id } => {
            let redacted = session.call(&Redact { project, id })?;
            session.show(&redacted, |redacted| {
                format!(
                    "Removed the text of {} from the database and its views.\n\
                     Backups, imported files, commits and pages that you saved elsewhere still hold it.",
                    output::plain(&redacted.id)
                )
            })
        }
        Action::Search(Words { words, limit }) => {
            let found = session.call(&Search {
                project,
                query: words.join(" "),
                limit,
            })?;
            session.show(&found, text::matches)
        }
    }
}
