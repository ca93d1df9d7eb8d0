//! Why a claimed brake let its violation pass, where the fault is, and how to mend it.

use std::path::Path;

use lab_base::{pattern, text};
use lab_harness::claude::reply::Effect;
use lab_harness::claude::settings::Hook;
use lab_harness::claude::{Action, matcher, scripts};
use lab_protocol::selftest::{Finding, Verdict};

use super::Probed;
use super::judge::Claim;
use crate::selftest::artefact;
use crate::selftest::case::Case;
use crate::selftest::decide::Outcome;
use crate::selftest::hook::{Run, label, name};
use crate::selftest::subject::Subject;

struct Cause {
    why: String,
    fix: String,
    file: String,
    line: usize,
}

pub fn dead(subject: &Subject, claim: &Claim, case: &Case, outcome: &Outcome) -> Probed {
    let hooks = claim.hooks.iter().map(|hook| (&hook.origin, format!("hook {}", name(hook))));
    let mut claimed =
        hooks.chain(claim.rules.iter().map(|rule| (&rule.origin, format!("rule `{}`", rule.text))));
    let miswired = claimed.clone().find_map(|(origin, what)| {
        let unloaded =
            claim.rules.iter().find(|rule| rule.origin == *origin).and_then(|rule| rule.unloaded.clone());
        let cause = subject.fault_of(origin).map(|problem| Cause {
            why: problem.message.clone(),
            fix: problem.fix.clone(),
            file: problem.file.clone(),
            line: problem.line,
        });
        let cause = unloaded
            .map(|unloaded| Cause {
                why: unloaded.cause,
                fix: unloaded.fix,
                file: unloaded.file,
                line: unloaded.line,
            })
            .or(cause)?;
        Some((cause, label(&what, origin)))
    });
    let ran = || {
        let run = outcome
            .runs
            .iter()
            .filter(|run| claim.hooks.contains(&run.hook))
            .min_by_key(|run| run.reaction.fix.is_none())?;
        Some((
            unheard(subject, run, &case.action),
            label(&format!("hook {}", name(run.hook)), &run.hook.origin),
        ))
    };
    let idle = || {
        let (origin, what) = claimed.next()?;
        let (why, fix) = claim.hooks.first().map_or_else(
            || (format!("the {what} does not cover it"), "Widen the rule.".into()),
            |hook| not_fired(hook, &case.action),
        );
        Some((Cause { why, fix, file: origin.file.clone(), line: origin.line }, label(&what, origin)))
    };
    let (cause, brake) = miswired.or_else(ran).or_else(idle).unwrap_or_else(|| {
        let (file, line) = claim.entry.clone().unwrap_or_default();
        let why = format!("{file} claims this brake, and no hook or rule applies it");
        let brake = format!("{file}:{line}");
        (
            Cause {
                why,
                fix: "Add a hook for it: `lab repair` or `lab init` adds Lab's guard.".into(),
                file,
                line,
            },
            brake,
        )
    });
    let mut probed =
        Probed::new(Verdict::Dead, format!("{} passes: {}", case.describe(&subject.env.cwd), cause.why))
            .at(&cause.file, cause.line);
    (probed.probe.fix, probed.probe.brake) = (Some(cause.fix), Some(brake));
    probed
}

/// The hooks that are meant to stop this call and leave it to another brake.
pub fn bystanders(subject: &Subject, claim: &Claim, case: &Case, outcome: &Outcome) -> Vec<Finding> {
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
        let Cause { why, fix, file, line } = unheard(subject, run, &case.action);
        let message = format!("is not stopped by {}, which is meant for it: {why}", name(run.hook));
        Finding { rule: String::new(), file, line, message, fix }
    };
    outcome.runs.iter().filter(is_idle).map(gap).collect()
}

fn not_fired(hook: &Hook, action: &Action) -> (String, String) {
    match action {
        _ if hook.event != action.event() => (
            format!("its hook is on {}, which cannot stop it", hook.event),
            format!("Move the hook to {}.", action.event()),
        ),
        Action::Tool { name, .. } if !matcher::matches(&hook.matcher, name) => (
            format!("the matcher `{}` leaves out {name}", hook.matcher),
            format!("Add {name} to the matcher."),
        ),
        _ => (
            format!("the hook's `if: {}` leaves it out", hook.fields["if"].as_str().unwrap_or_default()),
            "Widen or remove `if`.".into(),
        ),
    }
}

/// The hook ran. The usual reasons for that to achieve nothing are looked for in its scripts.
fn unheard(subject: &Subject, run: &Run, action: &Action) -> Cause {
    let origin = &run.hook.origin;
    let at_hook =
        |why: String, fix: &str| Cause { why, fix: fix.into(), file: origin.file.clone(), line: origin.line };
    let own_scripts = scripts::started_by(run.hook, &subject.env);
    let find = |pattern: &regex::Regex, why: &str, fix: &str| {
        let in_script = own_scripts.iter().find_map(|script| {
            let line = text::read(Path::new(script))
                .ok()?
                .lines()
                .position(|line| !line.trim_start().starts_with('#') && pattern.is_match(line))?;
            Some(Cause { why: why.into(), fix: fix.into(), file: subject.shown(script), line: line + 1 })
        });
        pattern.is_match(&run.hook.label()).then(|| at_hook(why.into(), fix)).or(in_script)
    };
    let fragile = subject
        .wiring
        .iter()
        .find(|problem| problem.affects.contains(origin))
        .filter(|_| run.answer.exit == Some(127));
    let socket = || {
        find(
            pattern!("/dev/std(in|out|err)"),
            "it opens a stream by name, which fails because the client's streams are sockets",
            "Read plain stdin, and write with `>&2`.",
        )
    };
    let not_installed = pattern!(r"(?m): ([\w.-]+): (?:command )?not found$|No module named '([\w.]+)'")
        .captures(&run.answer.stderr)
        .and_then(|found| Some(found.get(1).or(found.get(2))?.as_str()));
    let blind = "Read the JSON payload from stdin.";
    let found = match (run.reaction.fix, run.answer.exit) {
        _ if fragile.is_some() => fragile.map(|problem| at_hook(problem.message.clone(), &problem.fix)),
        _ if run.answer.stderr.contains("/dev/std") => socket(),
        _ if run.answer.stderr.contains("[[: not found") => find(
            pattern!(r"\[\["),
            "it uses `[[`, which /bin/sh lacks",
            "Put the check in a script that starts with #!/bin/bash.",
        ),
        _ if let Some(missing) = not_installed => Some(at_hook(
            format!("it needs `{missing}`, which is not installed"),
            "Install it, and make the hook exit 2 without it.",
        )),
        (Some(fix), Some(1)) => find(pattern!(r"exit[ (]*1\b"), &run.reaction.why, fix)
            .filter(|_| !run.answer.stderr.contains("Traceback")),
        (Some(fix), Some(0)) => find(pattern!("ecision"), &run.reaction.why, fix),
        (Some(_), _) => None,
        (None, _)
            if pattern!(r"\|\||[^|]\| |; *(exit 0|true)").is_match(&run.hook.label())
                && !subject.source(run.hook).contains("CLAUDE_TOOL_INPUT") =>
        {
            Some(at_hook(
                "its command line exits 0 whatever the check says".into(),
                "Let a failure end in `exit 2`, with the reason on stderr.",
            ))
        }
        (None, _) => find(
            pattern!("CLAUDE_(TOOL|FILE)_|TOOL_INPUT\\b[^=]"),
            "it reads a variable that the client never sets",
            blind,
        )
        .filter(|_| !subject.source(run.hook).contains("TOOL_INPUT="))
        .or_else(socket)
        .or_else(|| {
            find(
                pattern!(r"^\S+=.?\$\{?1|argv\[[12]"),
                "it reads its arguments, and the client passes none",
                blind,
            )
        }),
    };
    found.unwrap_or_else(|| {
        let hint = match action {
            Action::Stop => "Make it exit 2 in this case, with the reason on stderr.",
            Action::Tool { input, .. } if input.get("command").is_some() => "Make it read `tool_input.command` from stdin, and exit 2 on this one.",
            Action::Tool { .. } => "Make it read `tool_input.file_path`, which is absolute, from stdin; check hands_off first; and exit 2.",
        };
        at_hook(run.reaction.why.clone(), run.reaction.fix.unwrap_or(hint))
    })
}
