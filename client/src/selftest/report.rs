//! A selftest's report and a `try`'s answer, for a terminal.

use std::fmt::Write;

use lab_agents::model::Client;
use lab_base::text::brief;
use lab_protocol::selftest::{
    Enforced, Finding, HookAnswer, LiveCall, ProbeResult, Report, Tried, Verdict,
};

use crate::output::{bold, count, dim, green, plain, red, yellow};

pub fn selftest(report: &Report) -> String {
    let mut text = String::new();
    let width = report
        .probes
        .iter()
        .map(|probe| probe.id.chars().count())
        .max()
        .unwrap_or(0);
    for probe in &report.probes {
        let padded = format!("{:9}", probe.verdict.name());
        let verdict = match probe.verdict {
            Verdict::Bites => green(padded),
            Verdict::Dead => red(padded),
            Verdict::Skipped => yellow(padded),
        };
        let _ = writeln!(
            text,
            "{verdict}  {:width$}  {}",
            plain(&probe.id),
            plain(&summary(probe))
        );
    }
    for probe in report
        .probes
        .iter()
        .filter(|probe| probe.verdict == Verdict::Dead)
    {
        let _ = write!(
            text,
            "\n{} {}\n{}",
            red("NO-MUERDE"),
            bold(plain(&probe.id)),
            plain(&details(probe))
        );
    }
    text += &faults("Findings in the untouched harness", &report.findings);
    text += &faults("Miswired", &report.wiring);
    text += &gaps(&report.gaps);
    let unenforced: Vec<&str> = report
        .probes
        .iter()
        .filter(|probe| probe.enforced == Some(false))
        .map(|probe| probe.id.as_str())
        .collect();
    if !unenforced.is_empty() {
        let _ = writeln!(
            text,
            "\n* No gate or hook enforces these rules of Lab's audit. Add `signal audit lab audit` to the gate."
        );
    }
    if let Some(live) = &report.live {
        let asked = live
            .calls
            .iter()
            .filter(|call| call.client.is_some())
            .count();
        let _ = writeln!(
            text,
            "\n{} was asked {}: {}.",
            plain(&live.client),
            count(asked, "call"),
            count(live.disagreements.len(), "disagreement")
        );
        live.calls
            .iter()
            .filter(|call| call.model != call.client)
            .for_each(|call| text += &format!("  {}: {}\n", call.probe, live_call(call)));
    }
    let number = |verdict| {
        report
            .probes
            .iter()
            .filter(|probe| probe.verdict == verdict)
            .count()
    };
    let mut facts = vec![
        [Verdict::Bites, Verdict::Dead, Verdict::Skipped]
            .map(|verdict| format!("{} {}", number(verdict), verdict.name()))
            .join(", "),
    ];
    facts.extend(
        (number(Verdict::Skipped) == report.probes.len())
            .then(|| "No probe could run; `lab init` writes a harness".into()),
    );
    facts.extend((!report.wiring.is_empty()).then(|| count(report.wiring.len(), "wiring fault")));
    facts.push(format!(
        "Negative case {}",
        if report.negative_case {
            "holds"
        } else {
            "fails"
        }
    ));
    facts.push(format!(
        "Real tree {}",
        if report.tree_intact {
            "intact"
        } else {
            "CHANGED"
        }
    ));
    facts.extend(
        report
            .recorded
            .iter()
            .map(|file| format!("Recorded in {}", plain(file))),
    );
    let _ = write!(
        text,
        "\n{} {}.\n{}",
        if report.ok {
            green("GREEN")
        } else {
            red("RED")
        },
        facts.join(". "),
        dim(confinement(report.confinement))
    );
    text
}

fn summary(probe: &ProbeResult) -> String {
    match (probe.verdict, &probe.brake, probe.enforced) {
        (Verdict::Bites, _, Some(enforced)) => {
            format!("lab audit{}", if enforced { "" } else { " *" })
        }
        (Verdict::Bites, Some(brake), None) => brake.clone(),
        _ => probe.reason.clone(),
    }
}

/// What is known of a dead brake, a line for each fact.
pub fn details(probe: &ProbeResult) -> String {
    let mut text = format!("  why      {}\n", probe.reason);
    let mut add = |label: &str, value: &str| text += &format!("  {label:8} {value}\n");
    probe.brake.iter().for_each(|brake| add("brake", brake));
    if let Some(payload) = &probe.payload {
        add(
            "payload",
            &Client::usual().hooks.essence(payload).to_string(),
        );
    }
    probe
        .hooks
        .iter()
        .for_each(|hook| add("answer", &answer(hook)));
    probe
        .file
        .iter()
        .for_each(|file| add("at", &format!("{file}:{}", probe.line.unwrap_or(1))));
    probe.fix.iter().for_each(|fix| add("fix", fix));
    text
}

fn answer(hook: &HookAnswer) -> String {
    let mut parts = vec![
        hook.exit
            .map_or_else(|| hook.why.clone(), |code| format!("exit {code}")),
    ];
    let streams = [("stdout", &hook.stdout), ("stderr", &hook.stderr)]
        .into_iter()
        .filter(|(_, text)| !text.trim().is_empty());
    parts.extend(streams.map(|(name, text)| format!("{name}: {}", brief(text, 160))));
    parts.join(", ")
}

pub fn faults(title: &str, faults: &[Finding]) -> String {
    let line = |fault: &Finding| {
        plain(&format!(
            "  {}:{}: {} [{}]\n    {}\n",
            fault.file, fault.line, fault.message, fault.rule, fault.fix
        ))
    };
    if faults.is_empty() {
        String::new()
    } else {
        format!(
            "\n{}\n{}",
            bold(title),
            faults.iter().map(line).collect::<String>()
        )
    }
}

fn gaps(gaps: &[Finding]) -> String {
    let line = |gap: &Finding| match gap.rule.as_str() {
        "wiring" => plain(&format!("  {}:{}: {}\n", gap.file, gap.line, gap.message)),
        probe => plain(&format!("  {probe} {}\n", gap.message)),
    };
    if gaps.is_empty() {
        String::new()
    } else {
        format!(
            "\n{}\n{}",
            bold("Gaps, which do not change the verdict"),
            gaps.iter().map(line).collect::<String>()
        )
    }
}

fn confinement(enforced: Enforced) -> &'static str {
    match (enforced.writes, enforced.sockets) {
        (true, true) => {
            "Hooks were confined: no writes outside the sandbox (Landlock), no network or daemon (seccomp)."
        }
        (true, false) => {
            "Hooks could not write outside the sandbox (Landlock). Nothing kept them from the network."
        }
        (false, true) => {
            "Hooks could not reach the network (seccomp). Nothing kept them from writing outside the sandbox."
        }
        (false, false) => {
            "Hooks ran in a copy with a cleared environment. This system does not confine them."
        }
    }
}

fn live_call(call: &LiveCall) -> String {
    let word = |blocked: Option<bool>| {
        blocked.map_or(
            "unknown",
            |blocked| if blocked { "blocked" } else { "allowed" },
        )
    };
    plain(&format!(
        "{} is {} by Lab's model and {} by the client ({})",
        call.call,
        word(call.model),
        word(call.client),
        call.detail
    ))
}

pub fn tried(tried: &Tried) -> String {
    let mut text = match (tried.blocked, &tried.by) {
        (Some(true), by) => format!(
            "{} by {}\n",
            red("Blocked"),
            plain(by.as_deref().unwrap_or_default())
        ),
        (Some(false), _) => {
            format!(
                "{}{}\n",
                green("Allowed"),
                if tried.halts {
                    ", and the agent is halted"
                } else {
                    ""
                }
            )
        }
        (None, _) => format!("{}\n", yellow("Unknown")),
    };
    let _ = writeln!(text, "  {}", plain(&tried.reason));
    tried
        .live
        .iter()
        .for_each(|call| text += &format!("  {}\n", live_call(call)));
    text
}
