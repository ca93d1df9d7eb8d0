//! Token counts and their cost.

pub mod span;

use std::sync::Arc;

use lab_protocol::Result;

use crate::Daemon;
use crate::rpc::Methods;

pub fn register(_methods: &mut Methods) {}

#[derive(Default)]
pub struct State {}

/// Runs before the daemon listens.
pub fn start(_daemon: &Arc<Daemon>) -> Result<()> {
    Ok(())
}

/// Sees the context of every call before its handler does.
pub fn notice(_daemon: &Arc<Daemon>, _context: &lab_protocol::Context) {}
