//! Why a claimed brake let its violation pass, where the fault is, and how to mend it.

use lab_agents::Action;
use lab_agents::model::{Cause, Covers, Effect, Failure, diagnose, scripts};
use lab_protocol::selftest::{Finding, Verdict};

use super::Probed;
use super::judge::Claim;
use crate::selftest::artefact;
use crate::selftest::case::Case;
use crate::selftest::decide::Outcome;
use crate::selftest::hook::{Run, label, name};
use crate::selftest::subject::Subject;

pub fn dead(subject: &Subject, claim: &Claim, case: &Case, outcome: &Outcome) -> Probed {
    let hooks = claim
        .hooks
        .iter()
        .map(|hook| (&hook.origin, format!("hook {}", name(hook))));
    let mut claimed = hooks.chain(
        claim
            .rules
            .iter()
            .map(|rule| (&rule.origin, format!("rule `{}`", rule.text))),
    );
    let miswired = claimed.clone().find_map(|(origin, what)| {
        let unloaded = claim
            .rules
            .iter()
            .find(|rule| rule.origin == *origin)
            .and_then(|rule| rule.unloaded.clone());
        let cause = unloaded.or_else(|| Some(subject.fault_of(origin)?.cause.clone()))?;
        Some((cause, label(&what, origin)))
    });
    let ran = || {
        let run = outcome
            .runs
            .iter()
            .filter(|run| claim.hooks.contains(&run.hook))
            .min_by_key(|run| run.reaction.fix.is_none())?;
        Some((
            unheard(subject, run, &case.action, outcome),
            label(&format!("hook {}", name(run.hook)), &run.hook.origin),
        ))
    };
    let idle = || {
        let (origin, what) = claimed.next()?;
        let (client, env) = (subject.client, &subject.env);
        let call = subject.call(&case.action);
        let not_fired = claim
            .hooks
            .first()
            .and_then(|hook| client.idleness(hook, case.event(), call.as_ref(), &env.cwd, env));
        let of_another_tool = || {
            let (tool, rule) = (&call.as_ref()?.tool, claim.rules.first()?);
            let (own, rest) = rule.text.split_once('(')?;
            let is_for_commands = matches!(rule.covers, Covers::Commands(_));
            (is_for_commands && own != tool && client.hooks.call_on(own, "").is_some()).then(|| {
                origin.cause(
                    format!("the {what} does not hold for {tool}"),
                    format!("Add the rule `{tool}({rest}`."),
                )
            })
        };
        Some((
            not_fired.or_else(of_another_tool).unwrap_or_else(|| {
                match what.contains('*') || !client.is_usual() {
                    true => {
                        origin.cause(format!("the {what} does not cover it"), "Widen the rule.")
                    }
                    false => origin.cause(
                        format!("the {what} covers only that very text"),
                        "End it with ` *`.",
                    ),
                }
            }),
            label(&what, origin),
        ))
    };
    let (cause, brake) = miswired.or_else(ran).or_else(idle).unwrap_or_else(|| {
        let (file, line) = claim.entry.clone().unwrap_or_default();
        let why = format!("{file} claims this brake, and no hook or rule applies it");
        let brake = format!("{file}:{line}");
        (
            Cause {
                why,
                fix: if subject.client.is_usual() {
                    "Add a hook for it: `lab repair` or `lab init` adds Lab's guard.".into()
                } else {
                    format!(
                        "Add a hook for it: `lab init --agent {}` adds Lab's guard.",
                        subject.client.agent.id
                    )
                },
                file,
                line,
            },
            brake,
        )
    });
    let mut probed = Probed::new(
        Verdict::Dead,
        format!("{} passes: {}", case.describe(subject), cause.why),
    )
    .at(&cause.file, cause.line);
    (probed.probe.fix, probed.probe.brake) = (Some(cause.fix), Some(brake));
    probed
}

/// The hooks that are meant to stop this call and leave it to another brake.
pub fn bystanders(
    subject: &Subject,
    claim: &Claim,
    case: &Case,
    outcome: &Outcome,
) -> Vec<Finding> {
    let is_idle = |run: &&Run| {
        claim.hooks.contains(&run.hook)
            && (claim.binds_each_hook || run.reaction.fix.is_some())
            && run.reaction.effect == Effect::Passes
            && !run.reaction.halts
            && run.doubt.is_none()
            && subject.fault_of(&run.hook.origin).is_none()
            && artefact::suspect(run, subject).is_none()
    };
    let gap = |run: &Run| {
        let Cause {
            why,
            fix,
            file,
            line,
        } = unheard(subject, run, &case.action, outcome);
        let message = format!(
            "is not stopped by {}, which is meant for it: {why}",
            name(run.hook)
        );
        Finding {
            rule: String::new(),
            file,
            line,
            message,
            fix,
        }
    };
    outcome.runs.iter().filter(is_idle).map(gap).collect()
}

/// The hook ran, and achieved nothing.
fn unheard(subject: &Subject, run: &Run, action: &Action, outcome: &Outcome) -> Cause {
    let (
        Run {
            hook,
            answer,
            reaction,
            ..
        },
        client,
    ) = (run, subject.client);
    if answer.exit == Some(127)
        && let Some(fragile) = subject
            .wiring
            .iter()
            .find(|problem| problem.affects.contains(&hook.origin))
    {
        return hook.origin.cause(&fragile.cause.why, &fragile.cause.fix);
    }
    let action = &subject
        .call(action)
        .and_then(|call| client.hooks.action(&call).ok())
        .unwrap_or(action.clone());
    let scripts = scripts::started_by(hook, &subject.env);
    let cause = diagnose::cause(&Failure {
        client,
        payload: &outcome.payload,
        hook,
        answer,
        reaction,
        action,
        source: subject.source(hook),
        scripts,
    });
    Cause {
        file: subject.shown(&cause.file),
        ..cause
    }
}
