//! The ledger of checkpoints.

pub mod secrets;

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
