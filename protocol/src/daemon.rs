//! Methods about the daemon itself.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

crate::calls! {
    Ping = "ping" => String;
    Echo = "eco" => String;
    GetStatus = "daemon.status" => Status;
    Stop = "daemon.stop" => Status;
    Backup = "daemon.backup" => Snapshot;
    Restore = "daemon.restore" => Snapshot;
}

/// Answers `pong`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Ping {}

/// Answers with the text that it was given.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Echo {
    #[serde(alias = "texto")]
    pub text: String,
}

/// Says which daemon this is. Every release answers it, so that a client can tell their ages apart.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct GetStatus {}

/// The daemon that is running.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    pub pid: u32,
    pub endpoint: PathBuf,
    pub version: String,
    pub home: PathBuf,
    pub log: PathBuf,
}

/// Ends the daemon.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    /// Let running work end first, rather than interrupt it.
    #[serde(default)]
    pub when_idle: bool,
}

/// Writes a consistent copy of the database to a new file.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Backup {
    pub file: PathBuf,
}

/// Replaces the database with a backup. What it held is first saved in `LAB_HOME`.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Restore {
    pub file: PathBuf,
}

/// A copy of the database.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Snapshot {
    /// The backup that was written or read.
    pub file: PathBuf,
    pub bytes: u64,
    /// After a restore: where the replaced database was kept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<PathBuf>,
}
