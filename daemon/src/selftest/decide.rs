//! Runs the hooks that a call would fire, and combines their answers with the permission rules as the
//! client does. The call itself never runs.

use lab_agents::hooks::Event;
use lab_agents::model::{Effect, Hook, Objection, Origin};
use lab_agents::{Action, ToolCall};
use lab_base::paths;
use lab_base::shell::Environment;
use lab_protocol::Result;
use serde_json::Value;

use super::artefact;
use super::case::{Case, Staged};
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
    /// A hook ran one of the case's own checks.
    pub ran_a_check: bool,
}

impl Outcome<'_> {
    /// `None` where Lab cannot decide.
    pub fn blocked(&self) -> Option<bool> {
        (self.doubt.is_none() && self.rests_on.is_none()).then_some(self.effect != Effect::Passes)
    }

    pub fn explain(&self, subject: &Subject, event: Event) -> String {
        let rests = self
            .rests_on
            .as_ref()
            .map(|tool| format!("the answer rests on `{tool}`, which Lab does not run"));
        if let Some(doubt) = self.doubt.clone().or(rests) {
            return format!("Lab cannot decide: {doubt}");
        } else if let Some(by) = &self.by {
            return by.why.clone();
        }
        let answers = self
            .runs
            .iter()
            .map(|run| format!("{}: {}", name(run.hook), run.reaction.why));
        let is_near = |origin: &Origin| {
            subject
                .hooks()
                .all(|(hook, _)| hook.origin != *origin || hook.meant == event)
        };
        let faults = subject.wiring.iter().filter(|problem| {
            !problem.fragile && (problem.affects.is_empty() || problem.affects.iter().any(is_near))
        });
        let lines: Vec<String> = answers
            .chain(faults.map(|problem| {
                format!(
                    "{}:{}: {} ({})",
                    problem.cause.file,
                    problem.cause.line,
                    problem.cause.why,
                    problem.cause.fix.trim_end_matches('.')
                )
            }))
            .collect();
        if lines.is_empty() {
            "no hook and no rule applies to it".into()
        } else {
            lines.join("; ")
        }
    }
}

pub fn decide<'s>(subject: &'s Subject, sandbox: &Sandbox, case: &Case) -> Result<Outcome<'s>> {
    let staged = case.stage(subject, sandbox)?;
    let payload = staged.payload(subject, case.event())?;
    let attempt = Attempt { subject, staged };
    let mut outcome = attempt.once(&payload, 0)?;
    let log = sandbox.path("stand-ins.log");
    let used = StandIns::used(&log);
    if outcome.effect == Effect::Passes
        && !outcome.halts
        && !used.is_empty()
        && case.checks.is_none()
    {
        if case.action != Action::Stop
            && let Some(tool) = used.iter().find(|tool| NETWORK.contains(&tool.as_str()))
        {
            outcome.doubt.get_or_insert(format!(
                "a hook calls `{tool}`, and hooks reach no network here"
            ));
        } else {
            // A hook may remember that its checks passed.
            let fresh = subject.sandbox()?;
            let again = Attempt {
                subject,
                staged: case.stage(subject, &fresh)?,
            };
            if again
                .once(&again.staged.payload(subject, case.event())?, 2)?
                .effect
                != Effect::Passes
            {
                outcome.rests_on = used.first().cloned();
            }
        }
    }
    Ok(outcome)
}

struct Attempt<'s, 'a> {
    subject: &'s Subject<'s>,
    staged: Staged<'a>,
}

impl<'s> Attempt<'s, '_> {
    /// `stand_in_exit` is what every stood-in tool exits with.
    fn once(&self, payload: &Value, stand_in_exit: u8) -> Result<Outcome<'s>> {
        let (case, sandbox) = (self.staged.case, self.staged.sandbox);
        let runs = self.fire(case.event(), payload, stand_in_exit)?;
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
        match self.subject.call(&case.action) {
            None if halts => {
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
            None => {}
            Some(ToolCall { tool, input }) => {
                let updated = runs
                    .iter()
                    .rev()
                    .find_map(|run| run.reaction.updated_input.as_ref());
                let updated = updated.and_then(|input| {
                    serde_json::from_str(&sandbox.as_real(&input.to_string())).ok()
                });
                objections.extend(self.by_rules(&ToolCall {
                    tool,
                    input: updated.unwrap_or(input),
                }));
            }
        }
        let strongest = objections
            .into_iter()
            .rev()
            .max_by_key(|(effect, _)| *effect);
        let (mut effect, mut by) =
            strongest.map_or((Effect::Passes, None), |(effect, by)| (effect, Some(by)));
        // A hook's own question is not for another hook to answer.
        if effect == Effect::Asks && runs.iter().all(|run| run.reaction.effect != Effect::Asks) {
            let asked = self.fire(
                Event::Question,
                &self.staged.payload(self.subject, Event::Question)?,
                stand_in_exit,
            )?;
            if lab_agents::model::approves(asked.iter().map(|run| &run.answer)) {
                (effect, by) = (Effect::Passes, None);
            }
        }
        let failed = runs
            .iter()
            .filter(|run| run.answer.exit != Some(0))
            .find_map(|run| artefact::suspect(run, self.subject));
        let unknown = runs
            .iter()
            .find_map(|run| Some(format!("{}: {}", name(run.hook), run.doubt.as_ref()?)));
        let doubt = if by.is_none() {
            unknown.or(failed)
        } else {
            None
        };
        let sent = runs.first().map(|run| {
            self.subject
                .client
                .model
                .payload_for(run.hook, &self.staged.session(), payload)
        });
        let payload =
            serde_json::from_str(&sandbox.as_real(&sent.as_ref().unwrap_or(payload).to_string()))
                .unwrap_or_else(|_| payload.clone());
        Ok(Outcome {
            effect,
            halts,
            by,
            runs,
            doubt,
            rests_on: None,
            payload,
            ran_a_check: super::sandbox::checks::were_run(sandbox),
        })
    }

    fn environment(&self) -> Environment {
        Environment {
            cwd: paths::tidy(&self.subject.path(&self.staged.case.folder)),
            ..self.subject.env.clone()
        }
    }

    fn by_rules(&self, call: &ToolCall) -> Vec<(Effect, Blocker)> {
        let Subject {
            client,
            settings,
            env,
            ..
        } = self.subject;
        let blocker = |Objection { effect, rule, why }| {
            let kind = if effect == Effect::Asks {
                "ask"
            } else {
                "deny"
            };
            let label = match rule {
                Some(rule) => label(&format!("{kind} rule `{}`", rule.text), &rule.origin),
                None => format!("{} itself", client.agent.title),
            };
            (
                effect,
                Blocker {
                    label,
                    origin: rule.map(|rule| rule.origin.clone()),
                    why,
                },
            )
        };
        client
            .model
            .objections(settings, call, &env.cwd, &self.environment())
            .into_iter()
            .map(blocker)
            .collect()
    }

    /// Runs, all at once, the hooks that this event fires.
    fn fire(&self, event: Event, payload: &Value, stand_in_exit: u8) -> Result<Vec<Run<'s>>> {
        let (
            Subject {
                client,
                settings,
                env,
                ..
            },
            here,
        ) = (self.subject, self.environment());
        let call = self.subject.call(&self.staged.case.action);
        let fires = |hook: &&Hook| {
            client
                .idleness(hook, event, call.as_ref(), &env.cwd, &here)
                .is_none()
        };
        let hooks: Vec<&Hook> = settings.active_hooks().filter(fires).collect();
        let runner = &Runner {
            subject: self.subject,
            sandbox: self.staged.sandbox,
            session: self.staged.session(),
            stand_in_exit,
        };
        std::thread::scope(|scope| {
            let running: Vec<_> = hooks
                .iter()
                .map(|hook| scope.spawn(move || runner.run(hook, payload)))
                .collect();
            running
                .into_iter()
                .map(|thread| {
                    thread
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .collect()
        })
    }
}
