//! A hook's answer, and what a client makes of it.

use serde_json::Value;

/// What a hook's process did.
#[derive(Debug, Clone, Default)]
pub struct Answer {
    /// `None` if it ran out of time.
    pub exit: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// What becomes of a call, from the weakest brake to the strongest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Passes,
    /// The person is asked first.
    Asks,
    /// The tool does not run, or the agent may not stop.
    Blocks,
}

/// What a client makes of an [`Answer`].
#[derive(Debug, Clone)]
pub struct Reaction {
    pub effect: Effect,
    /// `continue: false`: the agent's turn ends.
    pub halts: bool,
    /// Why it has that effect.
    pub why: String,
    /// How to make it block, where it looks as if it meant to.
    pub fix: Option<&'static str>,
    pub updated_input: Option<Value>,
}

/// Something other than a hook that stands in a call's way.
pub struct Objection<'s> {
    pub effect: Effect,
    /// `None` for the client's own protection.
    pub rule: Option<&'s super::Permission>,
    pub why: String,
}

/// A hook that ran, and did not stop what it should have.
pub struct Failure<'a> {
    pub hook: &'a super::Hook,
    pub answer: &'a Answer,
    pub reaction: &'a Reaction,
    pub action: &'a crate::Action,
    /// All that can be read of it, and the scripts that it starts.
    pub source: &'a str,
    pub scripts: Vec<String>,
}
