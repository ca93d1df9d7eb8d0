//! The daemon: the only code that opens the database or runs users' programs.
//!
//! Its modules stand in rows, and each uses only the rows above its own: `core`; `rpc`; `selftest`, `usage` and
//! `ledger`; `tasks` and `study`; `bench` and `projects`; `app`.
#![deny(clippy::disallowed_methods)]

mod app;
mod bench;
mod core;
mod export;
mod ledger;
mod projects;
mod rpc;
mod selftest;
mod study;
mod tasks;
mod usage;

use std::ffi::OsString;
use std::process::ExitCode;

use lab_protocol::ledger::Check;
use lab_protocol::{Call, Context, Home, Progress, Result};
use serde_json::{Value, json};

/// Answers a method in the caller's own process: a selftest under `--no-daemon`, or `lab check` when no daemon runs.
pub fn in_process(
    method: &str,
    params: Value,
    context: Context,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Value> {
    if method != Check::METHOD {
        return selftest::in_process(method, params, context, progress);
    }
    #[expect(clippy::disallowed_methods, reason = "this process is the caller")]
    let home = Home::locate().ok();
    Ok(json!(ledger::check_in_process(
        home,
        context,
        serde_json::from_value(params)?
    )?))
}

/// Runs the command line if it is one of the daemon's; `None` leaves it to the client.
pub fn main(args: &[OsString]) -> Option<ExitCode> {
    let words: Vec<&str> = args.iter().map(|arg| arg.to_str()).collect::<Option<_>>()?;
    match words[..] {
        ["daemon", "run"] | ["--objects", "daemon", "run"] => {
            Some(app::run(app::Start::Foreground))
        }
        ["daemon", "run", "--json"] | ["--json", "daemon", "run"] => {
            Some(app::run(app::Start::Json))
        }
        ["daemon", "run", "--detached"] => Some(app::run(app::Start::Detached)),
        ["daemon", "supervise"] => Some(core::process::supervise()),
        _ => None,
    }
}
