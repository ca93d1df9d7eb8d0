//! The daemon: the only code that opens the database or runs users' programs.

mod bench;
mod core;
mod ledger;
mod life;
mod moves;
mod process;
mod rpc;
mod scratch;
mod selftest;
mod store;
mod study;
mod tasks;
mod usage;

use std::ffi::OsString;
use std::process::ExitCode;

use lab_protocol::Home;
pub use selftest::in_process;

/// What every handler shares.
pub(crate) struct Daemon {
    pub home: Home,
    pub store: store::Store,
    pub scratch: scratch::Scratch,
    pub life: life::Life,
    pub selftest: selftest::State,
    pub ledger: ledger::State,
    pub usage: usage::State,
    pub tasks: tasks::State,
    pub bench: bench::State,
}

/// Runs the command line if it is one of the daemon's; `None` leaves it to the client.
pub fn main(args: &[OsString]) -> Option<ExitCode> {
    let words: Vec<&str> = args.iter().map(|arg| arg.to_str()).collect::<Option<_>>()?;
    match words[..] {
        ["daemon", "run"] | ["--objects", "daemon", "run"] => Some(life::run(life::Start::Foreground)),
        ["daemon", "run", "--json"] | ["--json", "daemon", "run"] => Some(life::run(life::Start::Json)),
        ["daemon", "run", "--detached"] => Some(life::run(life::Start::Detached)),
        ["daemon", "supervise"] => Some(process::supervise()),
        _ => None,
    }
}
