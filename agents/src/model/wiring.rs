//! Faults that keep a hook or a rule from working, found by reading.

use serde_json::Value;

use super::Origin;

/// A fault in the wiring.
#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    pub cause: super::Cause,
    /// The hook's script is gone.
    pub is_missing: bool,
    /// This computer lacks a program that it needs.
    pub lacks_program: bool,
    /// It fails only from another folder, under another path or on another system.
    pub fragile: bool,
    /// The hooks or the rule that it disables.
    pub affects: Vec<Origin>,
    pub mend: Option<Mend>,
}

/// The one right answer, where there is one. Paths of scripts are absolute.
#[derive(Debug, Clone, PartialEq)]
pub enum Mend {
    MakeExecutable(String),
    /// LF line ends, and no byte order mark before the shebang.
    UnixText(String),
    Set {
        pointer: String,
        value: Value,
    },
    /// A matcher that is written as a rule becomes its tool, and the rule becomes each hook's `if`.
    MoveToFilter {
        group: String,
        tool: String,
    },
    RenameEvent {
        from: String,
        to: String,
    },
}
