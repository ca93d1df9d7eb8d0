//! Do the brakes of a harness bite?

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

pub fn in_process(method: &str, _: serde_json::Value, _: lab_protocol::Context) -> Result<serde_json::Value> {
    Err(lab_protocol::Error::invalid(format!("{method} needs the daemon")))
}
