//! Faults that keep a hook or a rule from working, found by reading.

use lab_base::shell::Environment;
use serde_json::Value;

use super::start::Start;
use super::{Cause, Client, Origin, Settings};

/// A fault in the wiring.
#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    pub cause: super::Cause,
    /// The hook's script is gone.
    pub is_missing: bool,
    /// This computer lacks a program that it needs, or the person's trust in it.
    pub is_of_this_computer: bool,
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

impl Problem {
    /// One that needs a person, and holds everywhere.
    pub(crate) fn of(cause: Cause, affects: Vec<Origin>) -> Self {
        Self {
            is_of_this_computer: cause.fix.ends_with(super::ASSUME_TRUST),
            cause,
            is_missing: false,
            fragile: false,
            affects,
            mend: None,
        }
    }

    pub(crate) fn at(origin: &Origin, message: String, fix: &str, mend: Option<Mend>) -> Self {
        Self {
            mend,
            ..Self::of(origin.cause(message, fix), vec![origin.clone()])
        }
    }

    /// Each cause stands once, with all that it affects.
    pub(crate) fn add_to(self, problems: &mut Vec<Self>) {
        match problems
            .iter_mut()
            .find(|seen| (&seen.cause, &seen.mend) == (&self.cause, &self.mend))
        {
            Some(seen) => seen.affects.extend(self.affects),
            None => problems.push(self),
        }
    }
}

/// The checks that hold for any client.
pub(super) fn check(
    client: Client,
    settings: &Settings,
    env: &Environment,
    path: &str,
) -> Vec<Problem> {
    let mut found: Vec<Problem> = settings
        .unusable
        .iter()
        .map(|cause| Problem::of(cause.clone(), Vec::new()))
        .collect();
    let rules = settings
        .rules
        .iter()
        .map(|rule| (&rule.origin, &rule.unloaded));
    for (origin, unloaded) in settings
        .hooks
        .iter()
        .map(|hook| (&hook.origin, &hook.unloaded))
        .chain(rules)
    {
        found.extend(
            unloaded
                .clone()
                .map(|cause| Problem::of(cause, vec![origin.clone()])),
        );
    }
    found.extend(settings.noted.clone());
    for hook in &settings.hooks {
        let selects = |tool: &str| client.model.selects(hook, tool);
        let meant = client
            .files
            .usual_names
            .iter()
            .find(|(own, usual)| hook.matcher.contains(usual) && !selects(own));
        let is_blind = hook.event.is_of_tool()
            && !client
                .hooks
                .tools()
                .iter()
                .filter(|tool| client.model.meant_tool(tool.name).is_none())
                .any(|tool| selects(tool.name));
        let is_own = hook.origin.file.starts_with(client.files.folder);
        if let Some((own, _)) = meant.filter(|_| is_blind && is_own) {
            let message = format!(
                "the matcher `{}` matches no tool of {}",
                hook.matcher, client.agent.title
            );
            found.push(Problem::at(
                &hook.origin,
                message,
                &format!("Write `{own}`."),
                None,
            ));
        }
        found.extend(
            Start {
                hook,
                env,
                path,
                top: client.files.top,
            }
            .problems(),
        );
    }
    let mut problems = Vec::new();
    found
        .into_iter()
        .for_each(|problem| problem.add_to(&mut problems));
    problems
}
