//! Checkpoints that travel with the repository, and the check of a change against them.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Conclusion, here};

/// Where shared checkpoints are, from the top of a checkout.
pub const SHARED: &str = ".lab/checkpoints";

/// Write checkpoints under `.lab/checkpoints`, a file for each and for each of its confirmations, to be committed.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Share {
    #[serde(default = "here")]
    pub project: PathBuf,
    pub ids: Vec<String>,
}

/// What was shared.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Shared {
    /// From the top of the checkout.
    pub files: Vec<String>,
    pub notes: Vec<String>,
}

/// Whether the change from a base to the working tree makes a constraint or an invariant stale.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    #[serde(default = "here")]
    pub project: PathBuf,
    /// The default is where this branch left the main one, or else HEAD.
    #[serde(default)]
    pub base: Option<String>,
}

/// What a change did to the constraints and invariants of the files that it touches.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Checked {
    /// It makes none stale.
    pub ok: bool,
    pub base: String,
    /// Those that it makes stale.
    pub stale: Vec<Conclusion>,
    /// Those whose code it changes, and that were confirmed for it.
    pub confirmed: Vec<Conclusion>,
    /// Those whose code it changes, and that were superseded.
    pub superseded: Vec<Conclusion>,
    /// Those that were stale at the base too.
    pub already_stale: Vec<Conclusion>,
    /// Those that Lab could not check.
    pub unchecked: Vec<Conclusion>,
    /// How many it leaves fresh.
    pub fresh: usize,
    /// Shared files that cannot be read, each with the cause.
    pub damaged: Vec<String>,
}
