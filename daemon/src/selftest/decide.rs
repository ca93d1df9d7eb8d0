//! Runs the hooks that a call would fire, and combines their answers with the permission rules as the
//! client does. The call itself never runs.

use lab_base::paths;
use lab_harness::claude::reply::Effect;
use lab_harness::claude::settings::{Hook, Origin, Permission};
use lab_harness::claude::{Action, matcher, rules};
use lab_protocol::Result;
use serde_json::Value;

use super::artefact;
use super::case::Case;
use super::hook::{Run, Runner, label, name};
use super::sandbox::Sandbox;
use super::sandbox::stand_ins::{NETWORK, StandIns};
use super::subject::Subject;

pub struct Blocker {
    pub label: String,
    /// `None` for the client's own protection.
    pub origin: Option<Origin>,
    pub why: String,
}

pub struct Outcome<'s> {
    pub effect: Effect,
    pub halts: bool,
    pub by: Option<Blocker>,
    pub runs: Vec<Run<'s>>,
    /// Why the real client might decide otherwise.
    pub doubt: Option<String>,
    /// The call passed, and would not have, had this stood-in tool failed.
    pub rests_on: Option<String>,
    pub payload: Value,
}

impl Outcome<'_> {
    /// `None` where Lab cannot decide.
    pub fn blocked(&self) -> Option<bool> {
        (self.doubt.is_none() && self.rests_on.is_none()).then_some(self.effect != Effect::Passes)
    }

    pub fn explain(&self, subject: &Subject, action: &Action) -> String {
        let rests = self
            .rests_on
            .as_ref()
            .map(|tool| format!("the answer rests on `{tool}`, which Lab does not run"));
        if let Some(doubt) = self.doubt.clone().or(rests) {
            return format!("Lab cannot decide: {doubt}");
        } else if let Some(by) = &self.by {
            return by.why.clone();
        }
        let answers = self.runs.iter().map(|run| format!("{}: {}", name(run.hook), run.reaction.why));
        let is_near = |origin: &Origin| {
            subject.hooks().all(|(hook, _)| hook.origin != *origin || hook.meant_event() == action.event())
        };
        let faults = subject.wiring.iter().filter(|problem| {
            !problem.fragile && (problem.affects.is_empty() || problem.affects.iter().any(is_near))
        });
        let lines: Vec<String> = answers
            .chain(faults.map(|problem| format!("{}:{}: {}", problem.file, problem.line, problem.message)))
            .collect();
        if lines.is_empty() { "no hook and no rule applies to it".into() } else { lines.join("; ") }
    }
}

pub fn decide<'s>(subject: &'s Subject, sandbox: &Sandbox, case: &Case) -> Result<Outcome<'s>> {
    let staged = case.stage(sandbox)?;
    let payload = case.payload(sandbox, staged.event(), &staged)?;
    let attempt = Attempt { subject, sandbox, case };
    let mut outcome = attempt.once(&payload, 0)?;
    let log = sandbox.path("stand-ins.log");
    let used = StandIns::used(&log);
    if outcome.effect == Effect::Passes && !outcome.halts && !used.is_empty() {
        if let Some(tool) =
            used.iter().find(|tool| NETWORK.contains(&tool.as_str())).filter(|_| staged != Action::Stop)
        {
            outcome.doubt.get_or_insert(format!("a hook calls `{tool}`, and hooks reach no network here"));
        } else if attempt.once(&payload, 2)?.effect != Effect::Passes {
            outcome.rests_on = used.first().cloned();
        }
        StandIns::used(&log);
    }
    Ok(outcome)
}

struct Attempt<'s, 'a> {
    subject: &'s Subject<'s>,
    sandbox: &'a Sandbox,
    case: &'a Case,
}

impl<'s> Attempt<'s, '_> {
    /// `stand_in_exit` is what every stood-in tool exits with.
    fn once(&self, payload: &Value, stand_in_exit: u8) -> Result<Outcome<'s>> {
        let runs = self.fire(payload, stand_in_exit)?;
        let halts = runs.iter().any(|run| run.reaction.halts);
        let by_hook = |run: &Run| Blocker {
            label: label(&format!("hook {}", name(run.hook)), &run.hook.origin),
            origin: Some(run.hook.origin.clone()),
            why: run.reaction.why.clone(),
        };
        let mut objections: Vec<(Effect, Blocker)> = runs
            .iter()
            .filter(|run| run.reaction.effect != Effect::Passes)
            .map(|run| (run.reaction.effect, by_hook(run)))
            .collect();
        match &self.case.action {
            Action::Stop if halts => {
                let halting = runs.iter().filter(|run| run.reaction.halts);
                objections = halting
                    .map(|run| {
                        (
                            Effect::Passes,
                            Blocker {
                                why: "it halts the agent, with continue: false".into(),
                                ..by_hook(run)
                            },
                        )
                    })
                    .collect();
            }
            Action::Stop => {}
            Action::Tool { name, input } => {
                let updated = runs.iter().rev().find_map(|run| run.reaction.updated_input.as_ref());
                let updated = updated
                    .and_then(|input| serde_json::from_str(&self.sandbox.as_real(&input.to_string())).ok());
                objections.extend(self.by_rules(name, updated.as_ref().unwrap_or(input)));
            }
        }
        let strongest = objections.into_iter().rev().max_by_key(|(effect, _)| *effect);
        let (mut effect, mut by) =
            strongest.map_or((Effect::Passes, None), |(effect, by)| (effect, Some(by)));
        if effect == Effect::Asks {
            let mut question = payload.clone();
            question["hook_event_name"] = "PermissionRequest".into();
            let behaviours: Vec<Value> = self
                .fire(&question, stand_in_exit)?
                .iter()
                .filter_map(|run| serde_json::from_str::<Value>(&run.answer.stdout).ok())
                .map(|reply| reply["hookSpecificOutput"]["decision"]["behavior"].clone())
                .collect();
            if behaviours.contains(&"allow".into()) && !behaviours.contains(&"deny".into()) {
                (effect, by) = (Effect::Passes, None);
            }
        }
        let failed = runs
            .iter()
            .filter(|run| run.answer.exit != Some(0))
            .find_map(|run| artefact::suspect(run, self.subject));
        let doubt = runs
            .iter()
            .find_map(|run| Some(format!("{}: {}", name(run.hook), run.doubt.as_ref()?)))
            .or(failed)
            .filter(|_| by.is_none());
        let payload = serde_json::from_str(&self.sandbox.as_real(&payload.to_string()))
            .unwrap_or_else(|_| payload.clone());
        Ok(Outcome { effect, halts, by, runs, doubt, rests_on: None, payload })
    }

    fn environment(&self) -> lab_base::shell::Environment {
        let env = &self.subject.env;
        lab_base::shell::Environment {
            cwd: paths::tidy(&self.subject.path(&self.case.folder)),
            vars: env.vars.clone(),
        }
    }

    fn by_rules(&self, tool: &str, input: &Value) -> Vec<(Effect, Blocker)> {
        let env = self.environment();
        let call = rules::Call::new(tool, input, &self.subject.env.cwd, &env);
        let by_rule =
            [(Effect::Blocks, "deny"), (Effect::Asks, "ask")].into_iter().filter_map(|(effect, kind)| {
                let rules: Vec<&Permission> = self
                    .subject
                    .settings
                    .active_rules()
                    .filter(|rule| rule.asks == (effect == Effect::Asks))
                    .collect();
                let rule = call.covered_by(&rules)?;
                let label = label(&format!("{kind} rule `{}`", rule.text), &rule.origin);
                Some((
                    effect,
                    Blocker {
                        label,
                        origin: Some(rule.origin.clone()),
                        why: format!("the {kind} rule covers it"),
                    },
                ))
            });
        let own = call.protected_path().map(|path| {
            (
                Effect::Asks,
                Blocker {
                    label: "Claude Code itself".into(),
                    origin: None,
                    why: format!("the client asks before any change to {path}"),
                },
            )
        });
        by_rule.chain(own).collect()
    }

    /// Runs, all at once, the hooks that this payload fires.
    fn fire(&self, payload: &Value, stand_in_exit: u8) -> Result<Vec<Run<'s>>> {
        let env = self.environment();
        let fires = |hook: &&Hook| {
            let filter = hook.fields["if"].as_str().unwrap_or_default();
            payload["hook_event_name"] == hook.event
                && match &self.case.action {
                    Action::Stop => filter.is_empty(),
                    Action::Tool { name, input } => {
                        matcher::matches(&hook.matcher, name)
                            && (filter.is_empty()
                                || rules::Call::new(name, input, &self.subject.env.cwd, &env)
                                    .passes_filter(filter))
                    }
                }
        };
        let hooks: Vec<&Hook> = self.subject.settings.active_hooks().filter(fires).collect();
        let runner = &Runner { subject: self.subject, sandbox: self.sandbox, stand_in_exit };
        std::thread::scope(|scope| {
            let running: Vec<_> =
                hooks.iter().map(|hook| scope.spawn(move || runner.run(hook, payload))).collect();
            running
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }
}
