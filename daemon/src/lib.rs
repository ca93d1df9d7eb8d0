//! The daemon: the only code that opens the database or runs users' programs.
//!
//! Its modules stand in rows, and each uses only the rows above its own: `core`; `rpc`; `selftest`, `usage` and
//! `ledger`; `tasks` and `study`; `bench` and `projects`; `app`.
#![deny(clippy::disallowed_methods)]

mod app;
mod bench;
mod core;
mod ledger;
mod projects;
mod rpc;
mod selftest;
mod study;
mod tasks;
mod usage;

use std::ffi::OsString;
use std::process::ExitCode;

pub use selftest::in_process;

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
