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
    pub client: super::Client,
    /// What it was sent.
    pub payload: &'a Value,
}

impl Reaction {
    /// One that neither halts the agent nor changes the call.
    pub fn of(effect: Effect, why: &str, fix: Option<&'static str>) -> Self {
        Self {
            effect,
            halts: false,
            why: why.to_owned(),
            fix,
            updated_input: None,
        }
    }

    pub(crate) fn blocks(what: &str, said: &str) -> Self {
        let said = lab_base::text::brief(said, 300);
        Self::of(
            Effect::Blocks,
            &if said.trim().is_empty() {
                what.to_owned()
            } else {
                format!("{what}: {said}")
            },
            None,
        )
    }

    pub(crate) fn not_awaited() -> Self {
        Self::of(
            Effect::Passes,
            "it is async, so the client does not wait for it",
            Some("Remove `async`."),
        )
    }

    pub(crate) fn timed_out() -> Self {
        Self::of(
            Effect::Passes,
            "it timed out, which does not block",
            Some("Make it faster, or raise its timeout."),
        )
    }

    /// Exit 0, and no decision that the client reads. `fix` is for a hook that meant one.
    pub(crate) fn undecided(answer: &Answer, fix: &'static str) -> Self {
        if ["\"deny\"", "\"block\""]
            .iter()
            .any(|word| answer.stdout.contains(word) || answer.stderr.contains(word))
        {
            Self::of(
                Effect::Passes,
                "its decision is not in the form that this client reads",
                Some(fix),
            )
        } else {
            Self::of(Effect::Passes, "it exited 0 with no decision", None)
        }
    }
}

impl<'s> Objection<'s> {
    pub(crate) fn by(rule: &'s super::Permission) -> Self {
        let (effect, kind) = if rule.asks {
            (Effect::Asks, "ask")
        } else {
            (Effect::Blocks, "deny")
        };
        Self {
            effect,
            rule: Some(rule),
            why: format!("the {kind} rule covers it"),
        }
    }
}
