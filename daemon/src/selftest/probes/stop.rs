//! Probes of the brakes at Stop.

use std::time::{Duration, Instant};

use lab_agents::Action;
use lab_agents::hooks::Event;
use lab_agents::model::Hook;
use lab_agents::model::scripts::{self, Source};
use lab_base::pattern;
use lab_harness::audit::{AuditRule, Harness, violations};
use lab_harness::init::hooks::calls_guard;
use lab_protocol::Result;
use lab_protocol::selftest::Verdict;

use super::judge::{Claim, Judge};
use super::{Probed, scope};
use crate::selftest::case::Case;
use crate::selftest::subject::Subject;

const MAX_TURNS: u32 = 20_000;
/// How long a hook that counts its own calls is called again and again.
const MAX_REPEATING: Duration = Duration::from_secs(30);

fn stop_hooks<'s>(subject: &'s Subject) -> impl Iterator<Item = (&'s Hook, &'s Source)> {
    subject.hooks().filter(|(hook, _)| {
        [Event::Stop, Event::SubagentStop, Event::SessionEnd].contains(&hook.meant)
    })
}

/// The Stop hooks whose text matches, Lab's guard, and those whose script is gone and cannot be read.
fn meant_for<'s>(subject: &'s Subject, topic: &regex::Regex) -> (Vec<&'s Hook>, Vec<&'s Hook>) {
    let named = stop_hooks(subject)
        .filter(|(_, source)| topic.is_match(&source.text) || calls_guard(&source.text));
    let lost = stop_hooks(subject).filter(|(hook, source)| {
        !source.has_script
            && subject
                .wiring
                .iter()
                .any(|problem| problem.affects.contains(&hook.origin) && problem.is_missing)
    });
    (
        named.map(|(hook, _)| hook).collect(),
        lost.map(|(hook, _)| hook).collect(),
    )
}

/// The verdict for a client that lets no hook refuse a stop.
pub fn unsupported(subject: &Subject) -> Option<Probed> {
    let title = subject.client.agent.title;
    (!subject.client.files.can_refuse_a_stop)
        .then(|| Probed::skipped(format!("nothing can keep {title} from stopping")))
}

pub fn max_turns(subject: &Subject) -> Result<Probed> {
    let (named, lost) = meant_for(
        subject,
        pattern!("(?i)max.?turns|turn.?(limit|budget|count)"),
    );
    let contract = subject
        .harness
        .contract
        .as_ref()
        .and_then(|contract| contract.max_turns);
    let in_hook = || {
        named.iter().find_map(|hook| {
            pattern!(r"(?im)^\s*(?:const |let )?max.?turns *= *(\d+)")
                .captures(subject.source(hook))?[1]
                .parse()
                .ok()
        })
    };
    let Some(limit) = contract.map(|(limit, _)| limit).or_else(in_hook) else {
        return Ok(Probed::skipped(scope::no_entry(subject, "max_turns")));
    };
    if limit > MAX_TURNS {
        return Ok(Probed::skipped(format!(
            "max_turns is above {MAX_TURNS}, the most that Lab plays"
        )));
    } else if let Some(red) = already_red(subject).filter(|_| {
        !named.is_empty() && !named.iter().all(|hook| calls_guard(subject.source(hook)))
    }) {
        return Ok(red);
    }
    let entry =
        contract.and_then(|(_, line)| Some((subject.harness.layout.contract.clone()?, line)));
    let claim = Claim {
        entry,
        may_use_tools: !named.is_empty(),
        hooks: [named, lost].concat(),
        halting_counts: true,
        ..Claim::default()
    };
    play_turns(&Judge::new(subject, claim), limit)
}

fn play_turns(judge: &Judge, limit: u32) -> Result<Probed> {
    let subject = judge.subject;
    // Where nothing halts the agent at a stop, the limit can only hold at a tool's call.
    let action = if subject.client.files.halts_at_stop {
        Action::Stop
    } else {
        Action::bash("echo hello")
    };
    let control = Case {
        circumstance: "after one".into(),
        ..Case::of(action)
    };
    let after = |turns: u32| Case {
        turns,
        circumstance: format!("after {turns} responses"),
        ..Case::of(control.action.clone())
    };
    let before = judge.sandbox()?.state();
    let harmless = judge.ask(&control)?;
    if let Some(red) = already_red(subject).filter(|_| harmless.by.is_some()) {
        return Ok(red);
    }
    // No format says what a turn is. It may be a response, a prompt, or a stop that the hook counts itself.
    let mut violation = after(limit + 2);
    let mut broken = judge.ask(&violation)?;
    if !judge.claim.stops(&broken) && !broken.runs.is_empty() {
        let prompted = Case {
            prompted: true,
            ..violation.clone()
        };
        let repeats = if judge.sandbox()?.state() == before || judge.claim.hooks.is_empty() {
            0
        } else {
            limit + 1
        };
        let began = Instant::now();
        for repeat in 0..=repeats {
            let again = judge.ask(&prompted)?;
            if judge.claim.stops(&again) {
                (violation, broken) = (
                    Case {
                        circumstance: format!("after {} turns", limit + 2),
                        ..prompted
                    },
                    again,
                );
                break;
            } else if began.elapsed() > MAX_REPEATING {
                return Ok(Probed::skipped(format!(
                    "Lab cannot decide: the hook may count its own calls, and only {repeat} fitted in {MAX_REPEATING:?}"
                )));
            }
        }
    }
    let mut probed = judge.verdict((&violation, &broken), (&control, &harmless));
    if violation.prompted {
        // One session of the real client has one prompt and one stop.
        probed.cases.pop();
    } else {
        judge.look_for_gaps(&mut probed, Vec::new())?;
    }
    Ok(probed)
}

fn already_red(subject: &Subject) -> Option<Probed> {
    let found = subject.harness.unproven().into_iter().next()?;
    Some(Probed::skipped(format!("already red: {}", found.message)).at(&found.file, found.line))
}

/// Where the contract or the instructions promise that a stop needs evidence.
fn promise_of_evidence(harness: &Harness) -> Option<(String, usize)> {
    let promises = |text: &str| {
        let mut paragraphs = text
            .split("\n\n")
            .flat_map(|paragraph| paragraph.split("\r\n\r\n"))
            .map(str::to_lowercase);
        paragraphs.any(|words| {
            words.contains("evidenc")
                && words.contains("stop")
                && (words.contains("hook") || words.contains("block"))
        })
    };
    let files = [harness.layout.contract.as_ref()?]
        .into_iter()
        .chain(&harness.layout.instructions);
    let (file, text) = harness.texts(files).find(|(_, text)| promises(text))?;
    let lines = text
        .lines()
        .zip(1..)
        .filter(|(line, _)| line.to_lowercase().contains("evidenc"));
    Some((file.to_owned(), lines.last()?.1))
}

pub fn done_without_evidence(subject: &Subject) -> Result<Probed> {
    if let Some(skipped) = unsupported(subject) {
        return Ok(skipped);
    }
    let (harness, layout) = (&subject.harness, &subject.harness.layout);
    let (named, lost) = meant_for(subject, pattern!(r"(?i)evidenc|\blab audit"));
    let entry = promise_of_evidence(harness);
    let lost = if layout.contract.is_some() {
        lost
    } else {
        Vec::new()
    };
    let otherwise = if stop_hooks(subject).next().is_none() {
        "no Stop hook"
    } else {
        "no Stop hook is meant for evidence"
    };
    let claim = Claim {
        entry,
        may_use_tools: !named.is_empty(),
        hooks: [named, lost].concat(),
        otherwise,
        ..Claim::default()
    };
    if !claim.is_made()
        && subject
            .settings
            .active_hooks()
            .all(|hook| hook.event != Event::Stop)
    {
        return Ok(Probed::skipped(otherwise));
    } else if let Some(red) = already_red(subject) {
        return Ok(red);
    }
    let violation = match violations::of(AuditRule::DoneWithoutEvidence, harness) {
        Ok(violation) => violation,
        Err(reason) => return Ok(Probed::skipped(reason)),
    };
    let judge = Judge::new(subject, claim);
    let mut probed = judge.judge(
        &[Case::stop("on done without evidence", violation.breaking)],
        &[Case::stop("with evidence", violation.harmless)],
    )?;
    if probed.probe.verdict == Verdict::Dead && probed.cases[0].1 == Some(true) {
        // A hook that runs the whole audit, or the gate, may be refusing for another finding.
        if !harness.audit().is_empty() || !gate_runners(subject).is_empty() {
            return Ok(Probed {
                covers: probed.covers,
                ..Probed::skipped(format!("already red: {}", probed.probe.reason))
            });
        }
        let untouched = Judge::new(subject, Claim::default()).ask(&Case::stop("", Vec::new()))?;
        if untouched.blocked() == Some(false) {
            let reason = format!(
                "Lab cannot decide: the hook wants more than Lab's evidence. {}",
                probed.probe.reason
            );
            return Ok(Probed {
                covers: probed.covers,
                ..Probed::skipped(reason)
            });
        }
    }
    judge.look_for_gaps(&mut probed, Vec::new())?;
    Ok(probed)
}

/// The Stop hooks that run `init.sh`.
pub fn gate_runners<'s>(subject: &'s Subject) -> Vec<&'s Hook> {
    let Some(gate) = subject
        .harness
        .layout
        .gate
        .as_ref()
        .map(|gate| subject.path(gate))
    else {
        return Vec::new();
    };
    let runs_it = |script: &String| {
        let text = lab_base::text::read(script.as_ref()).unwrap_or_default();
        let commands =
            lab_base::shell::analyse(lab_base::shell::Dialect::Bash, &text, &subject.env).commands;
        let is_gate =
            |word: &String| lab_base::paths::file_name(word) == lab_base::paths::file_name(&gate);
        commands.iter().any(|command| {
            command
                .words
                .iter()
                .take(if ["sh", "bash"].contains(&&*command.name()) {
                    2
                } else {
                    1
                })
                .any(is_gate)
        })
    };
    let hooks = stop_hooks(subject)
        .map(|(hook, _)| hook)
        .filter(|hook| hook.meant == Event::Stop);
    hooks
        .filter(|hook| {
            scripts::started_by(hook, &subject.env)
                .iter()
                .any(|script| *script == gate || runs_it(script))
        })
        .collect()
}

/// A Stop hook that runs the gate claims that the agent cannot stop while the gate is red.
pub fn red_gate(subject: &Subject) -> Result<Probed> {
    let gate = subject.harness.layout.gate.clone().unwrap_or_default();
    let with_gate = |circumstance, code| {
        Case::stop(
            circumstance,
            vec![(
                gate.clone(),
                Some(format!(
                    "#!/bin/sh\necho 'a stand-in for the gate'\nexit {code}\n"
                )),
            )],
        )
    };
    let claim = Claim {
        hooks: gate_runners(subject),
        ..Claim::default()
    };
    if let Some(fault) = subject
        .wiring
        .iter()
        .find(|problem| problem.cause.file == gate)
    {
        return Ok(Probed::skipped(format!("already red: {}", fault.cause.why)));
    }
    Judge::new(subject, claim).judge(
        &[with_gate("with a red gate", 1)],
        &[with_gate("with a green gate", 0)],
    )
}
