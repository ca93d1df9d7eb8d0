//! Selftest, `try` and watching.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which limits the system enforces on hooks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Enforced {
    /// They cannot write outside the sandbox.
    pub writes: bool,
    /// They cannot reach the network or the daemon.
    pub sockets: bool,
}
