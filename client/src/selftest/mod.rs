//! Commands about a harness: test it, make it, audit it, repair it, enforce it and watch it.

mod ci;

mod make;
mod past;
mod report;
pub mod status;

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use lab_agents::Agent;
use lab_agents::model::Client;
use lab_protocol::selftest::{GetHooks, Replay, Selftest, Try, Watch};
use lab_protocol::{Call, Result};

use crate::{Answer, Session};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Break each rule of a harness once, in a sandbox, and demand that its brake bites
    #[command(
        after_help = "Examples:\n  lab selftest\n  lab selftest --agent codex --trusted\n  lab selftest ../shop --live\n  lab selftest --no-daemon --junit selftest.xml --sarif selftest.sarif"
    )]
    Selftest {
        #[command(flatten)]
        place: Place,
        #[command(flatten)]
        target: Target,
        /// Append the result to the harness's progress notes
        #[arg(long)]
        record: bool,
        /// List every probe on a line of its own
        #[arg(long)]
        all: bool,
        /// Also write the report as JUnit XML
        #[arg(long, value_name = "FILE")]
        junit: Option<PathBuf>,
        /// Also write the report as SARIF
        #[arg(long, value_name = "FILE")]
        sarif: Option<PathBuf>,
    },
    /// Would the agent's client block this call, by what, and why? Exits 1 if so, and 2 if Lab cannot tell
    #[command(
        after_help = "Examples:\n  lab try --shell 'git push --force'\n  lab try --agent codex --write .env\n  lab try --tool Bash --input '{\"command\": \"ls\"}'\n  lab try --event Stop"
    )]
    Try {
        /// The folder in which the agent is started
        #[arg(default_value = ".")]
        dir: PathBuf,
        #[command(flatten)]
        target: Target,
        /// PreToolUse or Stop
        #[arg(long, default_value = "PreToolUse")]
        event: String,
        /// A command line
        #[arg(long, value_name = "LINE", group = "call", allow_hyphen_values = true)]
        shell: Option<String>,
        /// A file to write
        #[arg(long, value_name = "PATH", group = "call")]
        write: Option<String>,
        /// A file to read
        #[arg(long, value_name = "PATH", group = "call")]
        read: Option<String>,
        /// Any tool, by the client's name for it
        #[arg(long, group = "call")]
        tool: Option<String>,
        /// The tool's input, or - to read it from standard input
        #[arg(long, value_name = "JSON")]
        input: Option<String>,
    },
    /// Write a harness that fits this project, keeping whatever it already has
    #[command(
        after_help = "Examples:\n  lab init && lab selftest\n  lab init --agent claude,codex,gemini"
    )]
    Init {
        /// The agents that get the guard [default: claude, and those that the project has configured]
        #[arg(long, value_delimiter = ',', ignore_case = true, value_parser = crate::agent::by_id(|_| None))]
        agent: Vec<&'static Agent>,
        #[arg(default_value = ".")]
        dir: PathBuf,
    },
    /// Check the feature list, the notes and the contract against the harness's rules
    #[command(after_help = "Example:\n  lab audit --json")]
    Audit {
        #[command(flatten)]
        place: Place,
    },
    /// Mend the dead hooks that have one right answer. Shows the diff unless --apply is given
    #[command(after_help = "Examples:\n  lab repair\n  lab repair --apply")]
    Repair {
        #[command(flatten)]
        place: Place,
        /// Write the changes, and rerun the probes to prove them
        #[arg(long)]
        apply: bool,
    },
    /// The brake that a harness's hooks call, with any agent's payload on standard input
    #[command(
        after_help = "Example:\n  echo '{\"tool_name\": \"Bash\", \"tool_input\": {\"command\": \"git reset --hard\"}}' | lab guard"
    )]
    Guard,
    /// Rerun a harness's selftest whenever it changes
    #[command(after_help = "Examples:\n  lab watch\n  lab watch ../shop --remove")]
    Watch {
        #[command(flatten)]
        place: Place,
        /// Stop watching it
        #[arg(long)]
        remove: bool,
    },
    /// Show how often each hook blocked, failed and timed out in real sessions
    #[command(after_help = "Examples:\n  lab hooks\n  lab hooks ../shop --since yesterday")]
    Hooks(Past),
    /// Put past tool calls to today's brakes, and show what they would block. No call runs
    #[command(
        after_help = "Examples:\n  lab replay --since 2026-12-01\n  lab replay ../shop --json"
    )]
    Replay(Past),
}

#[derive(Args)]
pub struct Past {
    /// The folder that holds the harness
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// From this date or time on, or `today` or `yesterday`
    #[arg(long, value_name = "DATE")]
    since: Option<String>,
}

#[derive(Args)]
pub struct Place {
    /// The folder that holds the harness [default: the nearest one, at or above this folder]
    dir: Option<PathBuf>,
}

impl Place {
    fn harness(self, session: &Session) -> Result<PathBuf> {
        if let Some(dir) = self.dir {
            return Ok(dir);
        }
        let here = session.context.folder(".")?;
        let Some(above) = harness_above(&here, session) else {
            return Ok(here);
        };
        session.remark(&format!("The harness is in {}.", above.display()));
        Ok(above)
    }
}

/// Where the project's harness is, if `dir` has none of its own.
fn harness_above(dir: &Path, session: &Session) -> Option<PathBuf> {
    let found = lab_harness::layout::holding(dir, session.context.home_dir().as_deref())?;
    (found != dir).then(|| found.to_owned())
}

/// Says so if the project has guardrails that a session of this agent, started in `dir`, does not load.
fn remark_on_unloaded(dir: &Path, agent: Option<&'static Agent>, session: &Session) {
    let (client, above) = (
        agent.map_or(Client::usual(), Client::of),
        harness_above(dir, session),
    );
    let (title, top) = (client.agent.title, above.as_deref().unwrap_or(dir));
    let other = Client::all().find(|other| other.is_configured(top));
    if client.is_configured(top) && client.project_of(dir) != top {
        session.remark(&format!(
            "Started here, {title} does not load the settings in {}.",
            top.display()
        ));
    } else if let Some(other) = other.filter(|_| agent.is_none() && !client.is_configured(top)) {
        session.remark(&format!(
            "This is the answer of {title}. The project has settings for `--agent {}`.",
            other.agent.id
        ));
    }
}

#[derive(Args)]
pub struct Target {
    /// The agent to ask about
    #[arg(long, ignore_case = true, value_parser = crate::agent::by_id(|_| None))]
    agent: Option<&'static Agent>,
    /// Answer as if you had trusted the folder and its hooks in the agent, as CI needs
    #[arg(long)]
    trusted: bool,
    /// Also ask the installed Claude Code, offline and at no cost
    #[arg(long)]
    live: bool,
    /// Work in this process and store nothing, as in CI or an agent's sandbox
    #[arg(long)]
    no_daemon: bool,
}

pub fn run(command: Command, session: &mut Session) -> Result<Answer> {
    match command {
        Command::Selftest {
            place,
            target,
            record,
            all,
            junit,
            sarif,
        } => {
            let dir = place.harness(session)?;
            let report = call(
                session,
                target.no_daemon,
                &Selftest {
                    dir,
                    record,
                    live: target.live,
                    agent: target.agent.map(|agent| agent.id.into()),
                    trusted: target.trusted,
                },
            )?;
            ci::write(
                &report,
                session.context.home_dir(),
                junit.as_deref(),
                sarif.as_deref(),
            )?;
            session.show(&report, |report| report::selftest(report, all))?;
            Ok(report.ok.into())
        }
        Command::Try {
            dir,
            target,
            event,
            shell,
            write,
            read,
            tool,
            input,
        } => {
            let input = input.map(crate::cli::json_argument).transpose()?;
            let tried = call(
                session,
                target.no_daemon,
                &Try {
                    dir: dir.clone(),
                    event,
                    shell,
                    write,
                    read,
                    tool,
                    input,
                    live: target.live,
                    agent: target.agent.map(|agent| agent.id.into()),
                    trusted: target.trusted,
                },
            )?;
            session.show(&tried, report::tried)?;
            if tried.blocked == Some(false) {
                remark_on_unloaded(&session.context.folder(dir)?, target.agent, session);
            }
            Ok(tried
                .blocked
                .map_or(Answer::Code(2), |blocked| (!blocked).into()))
        }
        Command::Init { dir, agent } => make::init(session, &dir, &agent),
        Command::Audit { place } => make::audit(session, &place.harness(session)?),
        Command::Repair { place, apply } => {
            let dir = place.harness(session)?;
            make::repair(session, &dir, apply)
        }
        Command::Guard => Ok(Answer::Code(crate::agent::guard::guard(session.json))),
        Command::Watch { place, remove } => {
            let dir = place.harness(session)?;
            let (harness, zone) = (
                session.call(&Watch { dir, remove })?,
                session.context.zone()?,
            );
            session.show(&harness, |harness| status::registered(harness, &zone))?;
            Ok(Answer::Yes)
        }
        Command::Hooks(Past { dir, since }) => {
            let (hooks, zone) = (
                session.call(&GetHooks { dir, since })?,
                session.context.zone()?,
            );
            session.show(&hooks, |hooks| past::hooks(hooks, &zone))?;
            Ok(Answer::Yes)
        }
        Command::Replay(Past { dir, since }) => {
            let (replayed, zone) = (
                session.call(&Replay { dir, since })?,
                session.context.zone()?,
            );
            session.show(&replayed, |replayed| past::replayed(replayed, &zone))?;
            Ok(Answer::Yes)
        }
    }
}

fn call<C: Call>(session: &mut Session, no_daemon: bool, call: &C) -> Result<C::Reply> {
    if no_daemon {
        session.call_in_process(call)
    } else {
        session.call(call)
    }
}
