//! Benchmarks of agents under conditions.

use lab_protocol::Result;

use crate::{Answer, Session};

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(command: Command, _session: &mut Session) -> Result<Answer> {
    match command {}
}
