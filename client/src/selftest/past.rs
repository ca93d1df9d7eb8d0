//! What past sessions show, for a terminal.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use lab_protocol::selftest::{BlockedCall, HookRecord, Hooks, PastCall, Replayed};

use super::status::local;
use crate::output::{bold, count, plain};

/// Calls shown under one heading.
const SHOWN: usize = 10;

pub fn hooks(record: &Hooks, zone: &TimeZone) -> String {
    let mut lines = vec![format!(
        "{} of {}",
        count(record.transcripts, "transcript"),
        record.dir.display()
    )];
    for hook in &record.hooks {
        let gone = if hook.configured {
            ""
        } else {
            " (not in today's settings)"
        };
        lines.push(format!("{} {}{gone}", hook.event, hook.name));
        lines.extend(
            facts(hook, zone)
                .into_iter()
                .map(|fact| format!("  {fact}")),
        );
    }
    if record.unnamed_blocks > 0 {
        lines.push(format!(
            "{} by a hook that the transcript does not name.",
            count(record.unnamed_blocks as usize, "block")
        ));
    }
    lines.push(if record.hooks.is_empty() {
        "It has no hooks.".into()
    } else {
        "A hook that passes in silence leaves no trace. `lab selftest` shows whether it can bite."
            .into()
    });
    plain(&lines.join("\n"))
}

fn facts(hook: &HookRecord, zone: &TimeZone) -> Vec<String> {
    let fact = |what: &str, times: u64, last: Option<Timestamp>| {
        Some(format!(
            "{what} {}, last at {}",
            count(times as usize, "time"),
            local(last?, zone)
        ))
    };
    let exit = hook
        .exit_code
        .map(|code| format!(", with exit code {code}"))
        .unwrap_or_default();
    let mut facts = Vec::new();
    facts.extend(fact("blocked", hook.blocked, hook.last_blocked));
    facts.extend(fact("failed", hook.failed, hook.last_failed).map(|fact| fact + &exit));
    facts.extend(fact("timed out", hook.timed_out, hook.last_timed_out));
    if facts.is_empty() {
        facts.push("no block or failure on record".into());
    }
    facts.extend(hook.duration_ms.map(|ms| {
        format!(
            "took {:.2} s in {}",
            ms as f64 / 1000.0,
            count(hook.timed_runs as usize, "timed run")
        )
    }));
    facts
}

pub fn replayed(replayed: &Replayed, zone: &TimeZone) -> String {
    if replayed.calls == 0 {
        return plain(&format!(
            "The transcripts of {} have no tool call in that time.",
            replayed.dir.display()
        ));
    }
    let blocked = replayed.blocked.iter().map(|blocked| {
        let verb = if blocked.asks {
            "Asked about"
        } else {
            "Blocked"
        };
        (format!("{verb} by {}", blocked.by), &blocked.call)
    });
    let undecided = replayed
        .undecided
        .iter()
        .map(|call| (call.reason.clone(), &call.call));
    let ran = replayed.ran.iter().map(|ran| {
        (
            format!("Really ran: {}", ran.title.to_lowercase()),
            &ran.call,
        )
    });
    let mut sections: Vec<(String, Vec<&PastCall>)> = Vec::new();
    for (heading, call) in blocked.chain(undecided).chain(ran) {
        match sections.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, calls)) => calls.push(call),
            None => sections.push((heading, vec![call])),
        }
    }
    let mut text = String::new();
    for (heading, calls) in sections {
        text += &format!("{}\n", bold(plain(&heading)));
        for call in calls.iter().take(SHOWN) {
            let times = if call.times > 1 {
                format!(" ({} times)", call.times)
            } else {
                String::new()
            };
            text += &plain(&format!(
                "  {}  {}{times}\n",
                local(call.last, zone),
                call.call
            ));
        }
        if calls.len() > SHOWN {
            text += &format!("  and {} more, which --json lists\n", calls.len() - SHOWN);
        }
    }
    let sum = |calls: &[BlockedCall]| calls.iter().map(|blocked| blocked.call.times).sum::<u64>();
    text += &format!(
        "Today's brakes would stop {} of {}.",
        sum(&replayed.blocked),
        count(replayed.calls as usize, "call")
    );
    if !replayed.undecided.is_empty() {
        text += &format!(" Lab cannot decide for {}.", sum(&replayed.undecided));
    }
    text
}
