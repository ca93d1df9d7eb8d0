//! One error type for every layer: a kind, the cause, and the next step.

use std::fmt::{self, Display};
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A result whose error is Lab's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an error is, which decides its code.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The request was understood and the answer is no.
    Refused,
    /// The request, or a file that it names, is malformed.
    Invalid,
    /// Lab could not do the job.
    Failed,
    /// The daemon is shutting down and did not begin the call: send it again.
    Stopping,
}

impl ErrorKind {
    /// The `code` of a JSON-RPC error.
    pub fn rpc_code(self) -> i32 {
        match self {
            Self::Refused => 1,
            Self::Failed => 2,
            Self::Stopping => 3,
            Self::Invalid => -32602,
        }
    }

    /// What a command exits with.
    pub fn exit_code(self) -> u8 {
        if self == Self::Refused { 1 } else { 2 }
    }
}

/// Also the `data` of a JSON-RPC error.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// What to do next.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Error {
    /// An error with no hint.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            hint: None,
        }
    }

    /// The answer is no.
    pub fn refused(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    /// The request, or a file that it names, is malformed.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// Lab could not do the job.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// Adds what to do next.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint
            .iter()
            .try_for_each(|hint| write!(f, "\nhint: {hint}"))
    }
}

/// Lets `?` pass on a library's error. Use [`Cause`] wherever a path or an action can be named.
impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::failed(with_sources(&error))
    }
}

/// Says what Lab was doing when a library call failed.
pub trait Cause<T> {
    /// `cannot {action}: {error}`
    fn cannot(self, action: impl Display) -> Result<T>;

    /// `cannot {verb} {path}: {error}`
    fn at(self, verb: &str, path: &Path) -> Result<T>
    where
        Self: Sized,
    {
        self.cannot(format_args!("{verb} {}", path.display()))
    }
}

impl<T, E: std::error::Error> Cause<T> for Result<T, E> {
    fn cannot(self, action: impl Display) -> Result<T> {
        self.map_err(|error| Error::failed(format!("cannot {action}: {}", with_sources(&error))))
    }
}

/// An error's message, and those of the errors behind it that it does not quote.
fn with_sources(error: &dyn std::error::Error) -> String {
    let sources =
        std::iter::successors(error.source(), |source| source.source()).map(ToString::to_string);
    sources.fold(error.to_string(), |said, source| {
        if said.contains(&source) {
            said
        } else {
            format!("{said}: {source}")
        }
    })
}
