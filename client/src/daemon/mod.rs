//! Commands about Lab itself.

mod completion;
mod projects;
mod service;

use std::path::PathBuf;

use clap::Subcommand;
use lab_protocol::daemon::{Backup, Echo, Ping, Restore};
use lab_protocol::{Error, Home, Result};
use serde_json::{Value, json};

use crate::output::{ProgressDisplay, plain, thousands};
use crate::{Answer, Session, connection};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run, inspect or stop the background process. It starts by itself on first use
    #[command(subcommand)]
    Daemon(Control),
    /// Check that the daemon answers, starting it if need be
    #[command(after_help = "Example:\n  lab ping")]
    Ping,
    /// Have the daemon repeat a text
    #[command(
        visible_alias = "echo",
        after_help = "Example:\n  lab eco \"año nuevo\""
    )]
    Eco { text: String },
    /// Call any JSON-RPC method
    #[command(
        after_help = "Examples:\n  lab rpc rpc.discover\n  lab rpc eco '{\"text\": \"hola\"}'"
    )]
    Rpc {
        method: String,
        /// A JSON object, or - to read one from standard input
        params: Option<String>,
    },
    /// List the projects that have records, move a project's records, or forget them
    #[command(after_help = projects::EXAMPLES)]
    Projects {
        #[command(subcommand)]
        change: Option<projects::Change>,
    },
    /// Copy the database to a new file, while the daemon runs
    #[command(after_help = "Example:\n  lab backup lab-backup.db")]
    Backup { file: PathBuf },
    /// Replace the database with a backup. The present one is kept in LAB_HOME
    #[command(after_help = "Example:\n  lab restore lab-backup.db")]
    Restore { file: PathBuf },
    /// Print a script that completes Lab's commands in a shell
    #[command(
        after_help = "Example:\n  lab completions bash > ~/.local/share/bash-completion/completions/lab"
    )]
    Completions { shell: clap_complete::Shell },
    /// For PowerShell: what the last of these words could become
    #[command(hide = true)]
    Complete { words: Vec<String> },
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Control {
    /// Run the daemon in the foreground
    #[command(after_help = "Example:\n  lab daemon run")]
    Run,
    /// Start the daemon in the background, unless it runs
    #[command(after_help = "Example:\n  lab daemon start")]
    Start {
        /// In place of LAB_HOME
        #[arg(long, value_name = "DIR")]
        home: Option<PathBuf>,
    },
    /// Have the daemon start when you log in: a systemd user unit, a launchd agent or a logon task
    #[command(after_help = "Examples:\n  lab daemon install\n  lab daemon install --remove")]
    Install(service::Args),
    /// Show the running daemon. Exits 1 if there is none
    #[command(after_help = "Example:\n  lab daemon status --json")]
    Status,
    /// Stop the daemon, interrupting any build or selftest
    #[command(after_help = "Example:\n  lab daemon stop --when-idle")]
    Stop {
        /// Let running work end first
        #[arg(long)]
        when_idle: bool,
    },
}

pub fn run(command: Command, session: &mut Session) -> Result<Answer> {
    match command {
        Command::Daemon(control) => return run_control(control, session),
        Command::Ping => {
            let reply = session.call(&Ping {})?;
            session.show(&reply, String::clone)?;
        }
        Command::Eco { text } => {
            let reply = session.call(&Echo { text })?;
            session.show(&reply, |text| plain(text))?;
        }
        Command::Rpc { method, params } => {
            session.json = !session.objects;
            let mut display = ProgressDisplay::new(true);
            let reply = session.call_raw(
                &method,
                params.map_or(Ok(json!({})), crate::cli::json_argument)?,
                &mut |progress| display.show(progress),
            )?;
            drop(display);
            session.show(&serde_json::from_str::<Value>(reply.get())?, |reply| {
                format!("{reply:#}")
            })?;
        }
        Command::Projects { change } => projects::run(change, session)?,
        Command::Backup { file } => {
            let saved = session.call(&Backup { file })?;
            session.show(&saved, |saved| {
                format!(
                    "Wrote {} ({} bytes).",
                    saved.file.display(),
                    thousands(saved.bytes)
                )
            })?;
        }
        Command::Restore { file } => {
            let restored = session.call(&Restore { file })?;
            session.show(&restored, |restored| {
                let kept = restored
                    .previous
                    .iter()
                    .map(|kept| format!(" What it replaced is in {}.", kept.display()));
                format!(
                    "Restored {}.{}",
                    restored.file.display(),
                    kept.collect::<String>()
                )
            })?;
        }
        Command::Completions { shell } => {
            session.show_document(&completion::script(shell)?, String::clone)?
        }
        Command::Complete { words } => {
            let candidates = completion::candidates(&words, session);
            session.show_document(&candidates, |_| completion::lines(&candidates))?;
        }
    }
    Ok(Answer::Yes)
}

fn run_control(control: Control, session: &Session) -> Result<Answer> {
    let home = Home::locate()?;
    match control {
        Control::Run => Err(Error::invalid("`lab daemon run` takes no option")),
        Control::Start { home: given } => {
            let home = given.map_or(Ok(home), |given| Home::at(&given))?;
            connection::open(&home)?;
            show_status(&home, session)
        }
        Control::Install(args) => service::run(args, &home, session).map(|()| Answer::Yes),
        Control::Status => show_status(&home, session),
        Control::Stop { when_idle } => {
            let pid = connection::stop(&home, when_idle)?.map(|status| status.pid);
            session.show(
                &json!({"stopped": pid.is_some(), "pid": pid}),
                |_| match pid {
                    Some(pid) => format!("Stopped the daemon (pid {pid})."),
                    None => "No daemon was running.".into(),
                },
            )?;
            Ok(Answer::Yes)
        }
    }
}

fn show_status(home: &Home, session: &Session) -> Result<Answer> {
    let Some((_, status)) = connection::find(home)? else {
        let absent =
            json!({"running": false, "pid": null, "endpoint": home.endpoint(), "version": null});
        session.show(&absent, |_| {
            "No daemon runs. The first command that needs one starts it.".into()
        })?;
        return Ok(Answer::No);
    };
    let mut running = json!(status);
    running["running"] = true.into();
    session.show(&running, |_| {
        let (endpoint, home, log) = (
            status.endpoint.display(),
            status.home.display(),
            status.log.display(),
        );
        format!(
            "Lab {}, pid {}\nendpoint  {endpoint}\nhome      {home}\nlog       {log}",
            status.version, status.pid
        )
    })?;
    Ok(Answer::Yes)
}
