//! Shows that a condition's brakes bite, before anything relies on them.

use std::path::Path;

use lab_agents::Action;
use lab_agents::activity::{Marker, Restrictions};
use lab_agents::model::Client;
use lab_base::paths;
use lab_protocol::{Error, Result};

use crate::core::Request;

/// Sends the hooks a harmless call, which must pass, and a forbidden call of each kind.
pub fn run(request: &Request, client: Client, worktree: &Path, rules: &Restrictions) -> Result<()> {
    let harmless = (
        Action::bash(&format!("lab build {}", shlex::try_quote(&rules.task)?)),
        false,
    );
    let forbidden = forbidden_calls(worktree, rules)
        .into_iter()
        .filter(|action| client.hooks.call(action).is_some())
        .map(|call| (call, true));
    for (action, forbidden) in std::iter::once(harmless).chain(forbidden) {
        let (call, tried) = crate::selftest::try_action(request, client, worktree, action)?;
        if (tried.blocked == Some(true)) != forbidden {
            let fault = if forbidden {
                "NO-MUERDE: they let through"
            } else {
                "are miswired: they block"
            };
            let settings = worktree.join(client.files.folder);
            return Err(Error::failed(format!(
                "the condition's brakes {fault} {call}\n{}",
                tried.reason
            ))
            .hint(format!(
                "look for a setting that turns hooks off, a deny rule or a mistake in {}",
                settings.display()
            )));
        }
    }
    Ok(())
}

/// The hooks run in a copy of the worktree, where only a file's name stays the same.
fn forbidden_calls(worktree: &Path, rules: &Restrictions) -> Vec<Action> {
    let read = |path: &Path| Action::Read {
        path: paths::text(path),
    };
    let mut calls = Vec::new();
    if rules.hides_reference {
        calls.push(Action::Web);
    }
    let mut hidden = None;
    for marker in &rules.markers {
        match marker {
            Marker::Reference(path) if rules.hides_reference && path.extension().is_some() => {
                calls.push(read(path));
            }
            Marker::Run(words) if rules.hides_runs => {
                calls.extend(
                    shlex::try_join(words.iter().map(String::as_str))
                        .map(|line| Action::bash(&line)),
                );
            }
            Marker::OffLimits(path) if !path.starts_with(worktree) => {
                hidden = hidden.or(Some(read(path)))
            }
            _ => {}
        }
    }
    calls.extend(hidden);
    calls
}
