//! What the daemon and its callers agree on: where the endpoint is, how a message is framed, and
//! the parameters and reply of every method. Nothing here decides anything.

pub mod bench;
pub mod context;
pub mod daemon;
pub mod error;
pub mod home;
pub mod ledger;
pub mod project;
pub mod selftest;
pub mod study;
pub mod tasks;
pub mod usage;
#[cfg(windows)]
pub mod windows;

pub use context::Context;
pub use error::{Cause, Error, ErrorKind, Result};
pub use home::Home;
pub use project::{Checkout, Project};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The release that this executable belongs to.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Stands where a credential, or the text of a whole record, was taken out.
pub const REDACTED: &str = "[redacted]";

/// The longest request line that the daemon reads.
pub const MAX_REQUEST_BYTES: usize = 8 << 20;

/// The notification with which a daemon that is leaving ends a connection. A request that has no reply
/// by then was not begun.
pub const CLOSING: &str = "closing";

/// The parameters of one RPC method. The type's doc comment is the method's description in the
/// OpenRPC document.
pub trait Call: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    /// The method's name on the wire.
    const METHOD: &'static str;
    /// What it answers.
    type Reply: Serialize + DeserializeOwned + JsonSchema + Send + 'static;
}

/// Declares methods: `calls! { Ping = "ping" => String; }`.
#[macro_export]
macro_rules! calls {
    ($($call:ty = $method:literal => $reply:ty;)*) => {
        $(impl $crate::Call for $call {
            const METHOD: &'static str = $method;
            type Reply = $reply;
        })*
    };
}

/// Parameters that every method accepts beside its own.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Envelope {
    /// Any unique text. Repeating a write with the same id repeats the answer, not the write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    /// Who is calling, and from where.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<Context>,
    /// Send `progress` notifications before the reply, and cancel the call if the caller hangs up.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub stream: bool,
}

/// The parameters of a `progress` notification, beside the `id` of the request that it is about.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Progress {
    /// Output of a program that the daemon runs for the caller. Never stored.
    Output { text: String },
    /// How far a long job has come.
    Step {
        label: String,
        done: u64,
        total: u64,
    },
}

/// The SHA-256 of `bytes`, in lower-case hexadecimal.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
