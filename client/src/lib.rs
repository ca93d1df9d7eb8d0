//! The `lab` command: arguments, output, and the entry points that agents call. It asks the daemon,
//! and never opens the database.

mod agent;
mod bench;
mod cli;
mod connection;
mod daemon;
mod html;
mod ledger;
mod output;
mod overview;
mod quotes;
mod sarif;
mod selftest;
mod session;
mod study;
mod tasks;
mod usage;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use lab_protocol::{Cause, Context, Result};
pub use quotes::arguments;
use serde_json::Value;
use session::Session;

/// Answers one method inside this process, for `--no-daemon`.
pub type InProcess = fn(
    method: &str,
    params: Value,
    context: Context,
    &(dyn Fn(lab_protocol::Progress) + Sync),
) -> Result<Value>;

/// How a command that did its job ends. One that could not returns an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answer {
    /// Exit 0.
    Yes,
    /// Exit 1: red, failed or refused.
    No,
    /// An exit code that another program's protocol asks for.
    Code(u8),
}

impl From<bool> for Answer {
    fn from(yes: bool) -> Self {
        if yes { Self::Yes } else { Self::No }
    }
}

pub fn main(args: Vec<OsString>, in_process: InProcess) -> ExitCode {
    // Building the whole grammar would take as long as the guard's own work.
    if args == ["guard"] {
        return ExitCode::from(agent::guard::guard(false));
    }
    let json = args
        .iter()
        .take_while(|arg| *arg != "--")
        .any(|arg| arg == "--json");
    let mut session = Session::new(json, in_process);
    let code = match cli::run(args, &mut session) {
        Ok(Answer::Yes) => 0,
        Ok(Answer::No) => 1,
        Ok(Answer::Code(code)) => code,
        Err(error) => {
            session.fail(&error);
            error.kind.exit_code()
        }
    };
    ExitCode::from(code)
}

/// This executable, by its name on `PATH` if it has one: that link outlives an upgrade.
fn own_path() -> Result<PathBuf> {
    let own = std::env::current_exe()
        .and_then(dunce::canonicalize)
        .cannot("find this executable")?;
    let on_path = which::which("lab").ok().filter(|found| found.is_absolute());
    Ok(on_path
        .filter(|found| dunce::canonicalize(found).is_ok_and(|real| real == own))
        .unwrap_or(own))
}
