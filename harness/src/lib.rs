//! An agent harness as a plain library: read it, audit it, create and repair it, and decide a guard
//! call. Nothing here needs the daemon or runs a user's program.

pub mod activity;
pub mod audit;
pub mod claude;
pub mod contract;
pub mod features;
pub mod gate;
pub mod guard;
pub mod init;
mod json;
pub mod layout;
pub mod place;
pub mod repair;
pub mod rewrite;
pub mod shell;
pub mod text;

use std::path::Path;

#[doc(hidden)]
pub use regex;

/// A regular expression that is compiled on first use.
#[macro_export]
macro_rules! pattern {
    ($source:expr) => {{
        static COMPILED: std::sync::LazyLock<$crate::regex::Regex> =
            std::sync::LazyLock::new(|| $crate::regex::Regex::new($source).expect("a valid pattern"));
        &*COMPILED
    }};
}

/// A user's file that Lab cannot use, and why.
#[derive(Debug, Clone, PartialEq)]
pub struct Unreadable {
    pub file: String,
    pub line: usize,
    pub message: String,
}

impl std::fmt::Display for Unreadable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.message)
    }
}

impl std::error::Error for Unreadable {}

pub fn read(root: &Path, file: &str) -> Result<String, Unreadable> {
    text::read(&root.join(file)).map_err(|error| Unreadable {
        file: file.into(),
        line: 1,
        message: format!("cannot be read: {error}"),
    })
}

/// A JSON file's text and its value.
pub fn read_json(root: &Path, file: &str) -> Result<(String, serde_json::Value), Unreadable> {
    let text = read(root, file)?;
    match serde_json::from_str(&text) {
        Ok(value) => Ok((text, value)),
        Err(error) => Err(Unreadable {
            file: file.into(),
            line: error.line().max(1),
            message: format!("not valid JSON: {error}"),
        }),
    }
}
