//! What every part of Lab needs and none owns: text, paths, patterns, the shell parser and the redactor.
#![deny(clippy::disallowed_methods)]

pub mod diff;
pub mod file;
pub mod json;
pub mod paths;
pub mod redact;
pub mod rewrite;
pub mod shell;
pub mod text;
pub mod wildcard;

#[doc(hidden)]
pub use regex;

/// The first of each item, in order. It is for short lists.
pub fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

/// A regular expression that is compiled on first use.
#[macro_export]
macro_rules! pattern {
    ($source:expr) => {{
        static COMPILED: std::sync::LazyLock<$crate::regex::Regex> =
            std::sync::LazyLock::new(|| {
                $crate::regex::Regex::new($source).expect("a valid pattern")
            });
        &*COMPILED
    }};
}
