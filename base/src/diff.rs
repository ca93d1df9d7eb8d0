//! Differences between texts. The library's code is large and generic, so only this file calls it.

use std::time::Instant;

use similar::{Algorithm, TextDiff};
pub use similar::{DiffOp, DiffTag};

/// The steps from one list of lines or words to another. Past the deadline they get coarser.
pub fn steps(old: &[&str], new: &[&str], deadline: Option<Instant>) -> Vec<DiffOp> {
    let mut config = TextDiff::configure();
    config.algorithm(Algorithm::Patience);
    if let Some(deadline) = deadline {
        config.deadline(deadline);
    }
    config.diff_slices(old, new).ops().to_vec()
}

/// As `diff -u` prints it. Each side is a name and a text.
pub fn unified(old: (&str, &str), new: (&str, &str)) -> String {
    let changes = TextDiff::from_lines(old.1, new.1);
    changes.unified_diff().header(old.0, new.0).to_string()
}
