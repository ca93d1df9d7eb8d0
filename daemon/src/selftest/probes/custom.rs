//! Brakes that a project declares in `lab.toml`, and hooks that no probe speaks for.

use lab_base::pattern;
use lab_harness::claude::{Action, PATH_FIELDS, matcher};
use lab_protocol::Result;
use lab_protocol::selftest::Finding;
use serde_json::Value;

use super::Probed;
use super::judge::{Claim, Judge};
use crate::core::config::{
    Config, FILE, {self},
};
use crate::selftest::case::Case;
use crate::selftest::hook::{label, name};
use crate::selftest::subject::Subject;

pub struct Brake {
    pub id: String,
    line: usize,
    deny: Vec<Action>,
    allow: Vec<Action>,
}

pub fn declared(subject: &Subject) -> Result<Vec<Brake>, Finding> {
    let fault = |line, message: String| {
        let fix =
            "Give each [[brake]] an `id`, a `deny` and an `allow`, and a `tool` unless it is Bash.".into();
        Finding { rule: "wiring".into(), file: FILE.into(), line, message, fix }
    };
    let config = Config::as_written(&subject.root).map_err(|problem| fault(problem.line, problem.message))?;
    let mut brakes: Vec<Brake> = Vec::new();
    for (config::Brake { id, tool, deny, allow }, line) in config.brakes() {
        let tool = tool.clone().unwrap_or_else(|| "Bash".into());
        let tool = matcher::meant_tool(&tool).map_or(tool.clone(), String::from);
        let actions = |calls: Value| {
            let calls = if let Value::Array(calls) = calls { calls } else { vec![calls] };
            let actions: Option<Vec<Action>> =
                calls.into_iter().map(|call| action(subject, &tool, call)).collect();
            actions.filter(|actions| !actions.is_empty()).ok_or_else(|| {
                fault(line, format!("`deny` and `allow` of {id} must each hold a call of {tool}"))
            })
        };
        let (deny, allow) = (actions(deny.clone())?, actions(allow.clone())?);
        let id = format!("custom:{id}");
        if brakes.iter().any(|brake| brake.id == id) {
            return Err(fault(line, format!("two brakes have the id {id}")));
        }
        brakes.push(Brake { id, line, deny, allow });
    }
    Ok(brakes)
}

/// A table is the tool's whole input. A text is its command or its path.
fn action(subject: &Subject, tool: &str, call: Value) -> Option<Action> {
    let absolute = |path: &str| subject.as_hooks_see(&path.replace('\\', "/"));
    match call {
        Value::String(command) if ["Bash", "PowerShell"].contains(&tool) => {
            Some(Action::shell(tool, &command))
        }
        Value::String(path) if ["Write", "Edit", "NotebookEdit", "Read"].contains(&tool) => {
            Some(Action::edit(tool, &absolute(&path)))
        }
        Value::Object(mut input) => {
            for field in PATH_FIELDS {
                if let Some(Value::String(path)) = input.get_mut(field) {
                    *path = absolute(path);
                }
            }
            Some(Action::tool(tool, input.into()))
        }
        _ => None,
    }
}

impl Brake {
    /// Every `deny` must be stopped and every `allow` must pass.
    pub fn probe(&self, subject: &Subject) -> Result<Probed> {
        let Action::Tool { name, .. } = &self.deny[0] else {
            unreachable!("a declared brake is about a tool")
        };
        let hooks = subject.hooks().map(|(hook, _)| hook).filter(|hook| {
            hook.meant_event() == "PreToolUse"
                && (matcher::matches(&hook.matcher, name)
                    || hook.matcher.to_lowercase().contains(&name.to_lowercase()))
        });
        let claim = Claim {
            entry: Some((FILE.into(), self.line)),
            hooks: hooks.collect(),
            may_use_tools: true,
            ..Claim::default()
        };
        let judge = Judge::new(subject, claim)?;
        let cases = |actions: &[Action]| actions.iter().cloned().map(Case::of).collect::<Vec<_>>();
        let controls = cases(&self.allow);
        let refused = controls
            .iter()
            .map(|case| Ok(judge.ask(case)?.by.is_some()))
            .collect::<Result<Vec<_>>>()?
            .iter()
            .position(|refused| *refused);
        let mut probed = judge.judge(&cases(&self.deny), &controls[refused.unwrap_or(0)..][..1])?;
        judge.look_for_gaps(&mut probed, Vec::new())?;
        Ok(probed)
    }
}

/// The project's own hooks that can refuse something, and that no probe has tested.
pub fn undeclared(subject: &Subject, probes: &[Probed]) -> Vec<Probed> {
    let refuses = pattern!(r#"exit[ (]*2|deny|"block"|prompt|http"#);
    let hooks = subject
        .settings
        .active_hooks()
        .filter(|hook| hook.origin.layer.is_in_project() && ["PreToolUse", "Stop"].contains(&&*hook.event));
    let untested = hooks.filter(|hook| {
        refuses.is_match(subject.source(hook))
            && !probes.iter().any(|probed| probed.covers.contains(&hook.origin))
    });
    let skipped = |(hook, number): (&lab_harness::claude::settings::Hook, usize)| {
        let how = if hook.event == "Stop" { "" } else { "; declare it in lab.toml" };
        let mut probed = Probed::skipped(format!(
            "custom brake: Lab does not know what {} should refuse{how}",
            name(hook)
        ))
        .at(&hook.origin.file, hook.origin.line);
        probed.probe.id = format!("custom-{number}");
        probed.probe.brake = Some(label(&format!("hook {}", name(hook)), &hook.origin));
        probed
    };
    untested.zip(1..).map(skipped).collect()
}
