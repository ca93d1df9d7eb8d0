//! Shows that a condition's brakes bite, before anything relies on them.

use std::path::Path;

use lab_harness::activity::{Marker, Restrictions};
use lab_protocol::selftest::Try;
use lab_protocol::{Error, Result};
use serde_json::{Value, json};

use crate::core::Request;

/// Sends the hooks a harmless call, which must pass, and a forbidden call of each kind.
pub fn run(request: &Request, worktree: &Path, rules: &Restrictions) -> Result<()> {
    let harmless = (shell(format!("lab build {}", shlex::try_quote(&rules.task)?)), false);
    let forbidden = forbidden_calls(worktree, rules).into_iter().map(|call| (call, true));
    for ((tool, input), forbidden) in std::iter::once(harmless).chain(forbidden) {
        let (event, named) = ("PreToolUse".into(), Some(tool.to_owned()));
        let call =
            Try { dir: worktree.to_owned(), event, tool: named, input: Some(input.clone()), live: false };
        let tried = crate::selftest::try_call(request, call)?;
        if (tried.blocked == Some(true)) != forbidden {
            let fault = if forbidden { "NO-MUERDE: they let through" } else { "are miswired: they block" };
            let settings = worktree.join(".claude");
            return Err(Error::failed(format!(
                "the condition's brakes {fault} {tool} {input}\n{}",
                tried.reason
            ))
            .hint(format!(
                "look for `disableAllHooks`, a deny rule or a mistake in {}",
                settings.display()
            )));
        }
    }
    Ok(())
}

type ToolCall = (&'static str, Value);

fn shell(command: String) -> ToolCall {
    ("Bash", json!({"command": command}))
}

/// The hooks run in a copy of the worktree, where only a file's name stays the same.
fn forbidden_calls(worktree: &Path, rules: &Restrictions) -> Vec<ToolCall> {
    let read = |path: &Path| ("Read", json!({"file_path": path}));
    let mut calls = Vec::new();
    if rules.hides_reference {
        calls.push(("WebFetch", json!({"url": "https://example.com/", "prompt": "read"})));
    }
    let mut hidden = None;
    for marker in &rules.markers {
        match marker {
            Marker::Reference(path) if rules.hides_reference && path.extension().is_some() => {
                calls.push(read(path));
            }
            Marker::Run(words) if rules.hides_runs => {
                calls.extend(shlex::try_join(words.iter().map(String::as_str)).map(shell));
            }
            Marker::OffLimits(path) if !path.starts_with(worktree) => hidden = hidden.or(Some(read(path))),
            _ => {}
        }
    }
    calls.extend(hidden);
    calls
}
