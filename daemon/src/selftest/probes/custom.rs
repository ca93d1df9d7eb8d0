//! Brakes that a project declares in `lab.toml`, and hooks that no probe speaks for.

use lab_agents::hooks::Event;
use lab_agents::model::{Client, Hook};
use lab_agents::{Action, ToolCall};
use lab_protocol::Result;
use lab_protocol::selftest::Finding;
use serde_json::Value;

use super::Probed;
use super::catalogue::{can_refuse, code};
use super::judge::{Claim, Judge};
use crate::core::config::{self, Config, FILE};
use crate::selftest::case::Case;
use crate::selftest::hook::{label, name};
use crate::selftest::subject::Subject;

pub struct Brake {
    pub id: String,
    line: usize,
    tool: String,
    deny: Vec<Action>,
    allow: Vec<Action>,
}

pub fn declared(subject: &Subject) -> Result<Vec<Brake>, Finding> {
    let fault = |line, message: String| {
        let fix = "Give each [[brake]] an `id`, a `deny` and an `allow`, and a `tool` unless it is the shell.".into();
        Finding {
            rule: "wiring".into(),
            file: FILE.into(),
            line,
            message,
            fix,
        }
    };
    let config = Config::as_written(&subject.root)
        .map_err(|problem| fault(problem.line, problem.message))?;
    let mut brakes: Vec<Brake> = Vec::new();
    for (
        config::Brake {
            id,
            tool,
            deny,
            allow,
        },
        line,
    ) in config.brakes()
    {
        let tool = tool.as_deref().unwrap_or(Client::usual().files.shell);
        let tool = Client::usual().model.meant_tool(tool).unwrap_or(tool);
        let actions = |calls: Value| {
            let calls = if let Value::Array(calls) = calls {
                calls
            } else {
                vec![calls]
            };
            let actions: Option<Vec<Action>> = calls
                .into_iter()
                .map(|call| action(subject, tool, call))
                .collect();
            actions
                .filter(|actions| !actions.is_empty())
                .ok_or_else(|| {
                    fault(
                        line,
                        format!("`deny` and `allow` of {id} must each hold a call of {tool}"),
                    )
                })
        };
        let (deny, allow) = (actions(deny.clone())?, actions(allow.clone())?);
        let id = format!("custom:{id}");
        if brakes.iter().any(|brake| brake.id == id) {
            return Err(fault(line, format!("two brakes have the id {id}")));
        }
        brakes.push(Brake {
            id,
            line,
            tool: subject.call(&deny[0]).map_or(tool.into(), |call| call.tool),
            deny,
            allow,
        });
    }
    Ok(brakes)
}

/// A table is the tool's whole input, and a text its command or its path. The usual client's tools stand for any other's.
fn action(subject: &Subject, tool: &str, call: Value) -> Option<Action> {
    let from = if Client::usual().hooks.tool(tool).is_some() {
        Client::usual()
    } else {
        subject.client
    };
    let call = match call {
        Value::String(line) if tool == from.files.shell => {
            return Some(Action::bash(&line));
        }
        Value::String(text) => from.hooks.call_on(tool, &text)?,
        Value::Object(_) => ToolCall {
            tool: tool.into(),
            input: call,
        },
        _ => return None,
    };
    let mut call = subject.client.translated(from, &call).unwrap_or(call);
    for field in subject.client.files.path_fields {
        if let Some(Value::String(path)) = call.input.get_mut(field) {
            *path = path.replace('\\', "/");
        }
    }
    Some(subject.as_hooks_see(call, |path| subject.place(path)))
}

impl Brake {
    /// Every `deny` must be stopped and every `allow` must pass.
    pub fn probe(&self, subject: &Subject) -> Result<Probed> {
        let hooks = subject.settings.hooks.iter().filter(|hook| {
            hook.meant == Event::BeforeTool && subject.is_aimed_at(hook, &self.tool)
        });
        let claim = Claim {
            entry: Some((FILE.into(), self.line)),
            hooks: hooks.collect(),
            may_use_tools: true,
            ..Claim::default()
        };
        let judge = Judge::new(subject, claim);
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
    let refuses = |hook: &Hook| hook.command().is_none() || can_refuse(&code(subject.source(hook)));
    let hooks = subject.settings.active_hooks().filter(|hook| {
        hook.origin.layer.is_in_project() && [Event::BeforeTool, Event::Stop].contains(&hook.event)
    });
    let untested = hooks.filter(|hook| {
        refuses(hook)
            && !probes
                .iter()
                .any(|probed| probed.covers.contains(&hook.origin))
    });
    let skipped = |(hook, number): (&Hook, usize)| {
        let how = if hook.event == Event::Stop {
            ""
        } else {
            "; declare it in lab.toml"
        };
        let mut probed = Probed::skipped(format!(
            "custom brake: Lab does not know what {} should refuse{how}",
            name(hook)
        ))
        .at(&hook.origin.file, hook.origin.line);
        (probed.probe.id, probed.probe.title) = (
            format!("custom-{number}"),
            "Whatever this hook refuses".into(),
        );
        probed.probe.brake = Some(label(&format!("hook {}", name(hook)), &hook.origin));
        probed
    };
    untested.zip(1..).map(skipped).collect()
}
