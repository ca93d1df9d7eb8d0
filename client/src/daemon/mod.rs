//! Commands about Lab itself.

use std::path::PathBuf;

use clap::{CommandFactory, Subcommand};
use lab_protocol::daemon::{Backup, Echo, Ping, Restore};
use lab_protocol::{Error, Home, Result};
use serde_json::{Value, json};

use crate::output::{ProgressDisplay, plain, thousands};
use crate::{Answer, Session, connection};

#[derive(Subcommand)]
pub enum Command {
    /// Run, inspect or stop the background process. It starts by itself on first use
    #[command(subcommand)]
    Daemon(Control),
    /// Check that the daemon answers, starting it if need be
    Ping,
    /// Have the daemon repeat a text
    #[command(visible_alias = "echo")]
    Eco { text: String },
    /// Call any JSON-RPC method
    #[command(after_help = "Examples:\n  lab rpc rpc.discover\n  lab rpc eco '{\"text\": \"hola\"}'")]
    Rpc {
        method: String,
        /// A JSON object, or - to read one from standard input
        params: Option<String>,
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
}

#[derive(Subcommand)]
pub enum Control {
    /// Run the daemon in the foreground
    Run,
    /// Show the running daemon. Exits 1 if there is none
    Status,
    /// Stop the daemon, interrupting any build or selftest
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
            session.json = true;
            let mut display = ProgressDisplay::new(true);
            let reply = session.call_raw(
                &method,
                params.map_or(Ok(json!({})), crate::cli::json_argument)?,
                &mut |progress| display.show(progress),
            )?;
            drop(display);
            session.show(&serde_json::from_str::<Value>(reply.get())?, |_| String::new())?;
        }
        Command::Backup { file } => {
            let saved = session.call(&Backup { file })?;
            session.show(&saved, |saved| {
                format!("Wrote {} ({} bytes).", saved.file.display(), thousands(saved.bytes))
            })?;
        }
        Command::Restore { file } => {
            let restored = session.call(&Restore { file })?;
            session.show(&restored, |restored| {
                let kept = restored
                    .previous
                    .iter()
                    .map(|kept| format!(" What it replaced is in {}.", kept.display()));
                format!("Restored {}.{}", restored.file.display(), kept.collect::<String>())
            })?;
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut crate::cli::Cli::command(), "lab", &mut script);
            session.show(&String::from_utf8(script)?, String::clone)?;
        }
    }
    Ok(Answer::Yes)
}

fn run_control(control: Control, session: &Session) -> Result<Answer> {
    let home = Home::locate()?;
    match control {
        Control::Run => Err(Error::invalid("`lab daemon run` takes no option")),
        Control::Status => {
            let Some((_, status)) = connection::find(&home)? else {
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
                let (endpoint, home, log) =
                    (status.endpoint.display(), status.home.display(), status.log.display());
                format!(
                    "Lab {}, pid {}\nendpoint  {endpoint}\nhome      {home}\nlog       {log}",
                    status.version, status.pid
                )
            })?;
            Ok(Answer::Yes)
        }
        Control::Stop { when_idle } => {
            let pid = connection::stop(&home, when_idle)?.map(|status| status.pid);
            session.show(&json!({"stopped": pid.is_some(), "pid": pid}), |_| match pid {
                Some(pid) => format!("Stopped the daemon (pid {pid})."),
                None => "No daemon was running.".into(),
            })?;
            Ok(Answer::Yes)
        }
    }
}
