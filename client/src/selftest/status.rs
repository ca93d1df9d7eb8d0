//! Watched harnesses, for a terminal.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use lab_protocol::selftest::{Harness, Verdict};

use crate::output::{count, green, plain, red, yellow};

pub fn registered(harness: &Harness, zone: &TimeZone) -> String {
    match harness.watched {
        true => format!(
            "{}Watching it. `lab status` shows what has changed.",
            one(harness, zone)
        ),
        false => plain(&format!("No longer watching {}.", harness.dir.display())),
    }
}

pub fn local(at: Timestamp, zone: &TimeZone) -> String {
    at.to_zoned_datetime(zone.clone())
        .strftime("%Y-%m-%d %H:%M:%S")
        .to_string()
}

pub fn one(harness: &Harness, zone: &TimeZone) -> String {
    let local = |at| local(at, zone);
    let state = match (
        harness.ok,
        harness.untested.is_empty() || !harness.failing.is_empty(),
    ) {
        (true, _) => green("GREEN"),
        (false, true) if harness.has_no_brakes() => yellow("NO BRAKES"),
        (false, true) => red("RED"),
        (false, false) => yellow("UNTESTED"),
    };
    let tested = harness.checked.map_or("no selftest yet".into(), |at| {
        format!("{} bit at {}", count(harness.biting, "brake"), local(at))
    });
    let mut lines = vec![format!("{}: {tested}", harness.dir.display())];
    for guard in &harness.failing {
        let how = match guard.exit {
            _ if guard.timed_out => "timed out".into(),
            Some(code) => format!("exited {code}"),
            None => "failed".into(),
        };
        lines.push(format!(
            "  {} is failing in real sessions: its last run, at {}, {how}",
            guard.name,
            local(guard.at)
        ));
    }
    if !harness.failing.is_empty() {
        lines.push("  `lab hooks` has the counts. This clears when a real session next runs it with no failure.".into());
    }
    for death in &harness.dead {
        let state = if death.verdict == Verdict::Dead {
            "is dead"
        } else {
            "can no longer be tried"
        };
        let after = if death.after.is_empty() {
            String::new()
        } else {
            format!(", after a change to {}", death.after.join(", "))
        };
        lines.push(format!(
            "  {} {state} since {}{after}",
            death.id,
            local(death.since)
        ));
    }
    if let Some(run) = harness
        .history
        .first()
        .filter(|run| !run.ok && !harness.has_no_brakes())
        .filter(|run| harness.dead.is_empty() || run.findings + run.miswired > 0)
    {
        lines.push(format!(
            "  {}, {}; `lab selftest` gives the details",
            count(run.findings, "finding"),
            count(run.miswired, "wiring fault")
        ));
    }
    if !harness.dir.is_dir() {
        lines.push("  The folder is gone. `lab watch --remove` forgets it.".into());
    } else if !harness.untested.is_empty() {
        lines.push(format!(
            "  Changed since: {}. Look at the change, then run `lab selftest` there.",
            harness.untested.join(", ")
        ));
    }
    format!("{state} {}\n", plain(&lines.join("\n")))
}
