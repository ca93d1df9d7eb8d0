//! A selftest's report and a `try`'s answer, for a terminal.

use std::fmt::Write;

use lab_agents::Agent;
use lab_base::text::brief;
use lab_protocol::selftest::{
    AgentReport, Elsewhere, Enforced, Finding, HookAnswer, LiveCall, ProbeResult, Report, State,
    Tried, Verdict,
};

use crate::output::{bold, count, dim, green, plain, red, yellow};

/// What is dead, what bites, and then what was not tried. With `all`, each probe has its line.
pub fn selftest(report: &Report, all: bool) -> String {
    let with = |verdict| {
        report
            .probes
            .iter()
            .filter(move |probe| probe.verdict == verdict)
    };
    let mut text = String::new();
    let is_one = report.agents.len() == 1;
    let dead: Vec<&ProbeResult> = with(Verdict::Dead)
        .chain(report.agents.iter().flat_map(|agent| &agent.also_dead))
        .collect();
    for (at, probe) in dead.iter().enumerate() {
        let place = if is_one {
            String::new()
        } else {
            format!(" in {}", title(&probe.agent))
        };
        let is_alike = |other: &&&ProbeResult| {
            (&other.agent, &other.file, other.line, &other.fix)
                == (&probe.agent, &probe.file, probe.line, &probe.fix)
        };
        // With no payload or answer to tell them apart, one cause is told once.
        let is_told = probe.hooks.is_empty()
            && dead[..at]
                .iter()
                .any(|other| is_alike(&other) && other.hooks.is_empty());
        let _ = if is_told && !is_one {
            Ok(())
        } else {
            write!(
                text,
                "\n{} {}{place}\n{}",
                red("NO-MUERDE"),
                bold(plain(&probe.id)),
                plain(&details(probe))
            )
        };
    }
    text += &faults("Findings in the untouched harness", &report.findings);
    let is_said = |fault: &&Finding| {
        dead.iter()
            .any(|probe| probe.reason.ends_with(&fault.message))
    };
    let miswired = Vec::from_iter(
        report
            .wiring
            .iter()
            .filter(|fault| !is_said(fault))
            .cloned(),
    );
    text += &faults("Miswired", &miswired);
    if !is_one && with(Verdict::Skipped).count() < report.probes.len() {
        text += &grid(report);
    }
    let listed: Vec<_> = with(Verdict::Bites)
        .filter(|_| is_one || all)
        .chain(with(Verdict::Skipped).filter(|_| all))
        .collect();
    let width = listed
        .iter()
        .map(|probe| probe.id.chars().count())
        .max()
        .unwrap_or(0);
    text += if listed.is_empty() { "" } else { "\n" };
    for probe in listed {
        let padded = format!("{:7}", probe.verdict.name());
        let verdict = if probe.verdict == Verdict::Bites {
            green(padded)
        } else {
            yellow(padded)
        };
        let _ = writeln!(
            text,
            "{verdict}  {:width$}  {}",
            plain(&probe.id),
            plain(&summary(probe))
        );
    }
    if report
        .probes
        .iter()
        .any(|probe| probe.enforced == Some(false))
    {
        text += "* No gate or hook enforces these rules of Lab's audit. Add `signal audit lab audit` to the gate.\n";
    }
    if !all {
        text += &omitted(with(Verdict::Skipped));
    }
    text += &gaps(&report.gaps);
    text += &faults("Written, not enforced", &report.hints);
    text += &elsewhere(report);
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
    facts.extend((!miswired.is_empty()).then(|| count(miswired.len(), "wiring fault")));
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
        match report.state {
            State::Green => green("GREEN"),
            State::Red => red("RED"),
            State::NoBrakes =>
                yellow("NO BRAKES")
                    + " Nothing is broken, and nothing was seen to stop anything; `lab init` adds a guard.",
        },
        facts.join(". "),
        dim(confinement(report.confinement))
    );
    text.trim_start_matches('\n').to_owned()
}

fn title(agent: &str) -> &str {
    Agent::named(agent).map_or(agent, |agent| agent.title)
}

/// A row for each brake that some agent has.
fn grid(report: &Report) -> String {
    let rows: Vec<&ProbeResult> = report
        .probes
        .iter()
        .filter(|probe| probe.verdict != Verdict::Skipped)
        .collect();
    let width = rows
        .iter()
        .map(|probe| probe.id.chars().count())
        .max()
        .unwrap_or(0);
    let heads: String = report
        .agents
        .iter()
        .map(|agent| format!("  {:9}", agent.agent))
        .collect();
    let mut text = format!("\n{:width$}{}\n", "", bold(heads.trim_end()));
    for probe in rows {
        let cell = |agent: &AgentReport| match agent.verdicts.get(&probe.id) {
            Some(Verdict::Bites) => green("  MUERDE   "),
            Some(Verdict::Dead) => red("  NO-MUERDE"),
            _ => yellow("  OMITIDA  "),
        };
        let _ = writeln!(
            text,
            "{:width$}{}{}",
            plain(&probe.id),
            report.agents.iter().map(cell).collect::<String>(),
            if probe.enforced == Some(false) {
                "*"
            } else {
                ""
            }
        );
    }
    text
}

/// A line for each agent that is only installed.
fn elsewhere(report: &Report) -> String {
    let line = |other: &Elsewhere| {
        let some = |ids: &[String]| match ids.len() {
            0..=3 => ids.join(", "),
            all => format!("{} and {} more", ids[..2].join(", "), all - 2),
        };
        let facts = [
            (&other.passes, "would not hold"),
            (&other.refuses, "would refuse harmless calls"),
        ];
        let facts: Vec<String> = facts
            .iter()
            .filter(|(ids, _)| !ids.is_empty())
            .map(|(ids, what)| format!("{} {what}", some(ids)))
            .collect();
        plain(&format!(
            "{} is installed, and there {}: see `lab selftest --agent {}`.\n",
            title(&other.agent),
            facts.join("; "),
            other.agent
        ))
    };
    let lines: String = report.elsewhere.iter().map(line).collect();
    if lines.is_empty() {
        lines
    } else {
        format!("\n{lines}")
    }
}

/// The common risks that nothing guards, and then the rest by its reason.
fn omitted<'a>(probes: impl Iterator<Item = &'a ProbeResult>) -> String {
    let (mut risks, mut groups) = (Vec::new(), Vec::<(&str, Vec<&str>)>::new());
    for probe in probes {
        if probe.unguarded && probe.common {
            risks.push(probe.title.to_lowercase());
        } else {
            add_to(&mut groups, &probe.reason, &probe.id);
        }
    }
    let mut text = String::from("\n");
    if !risks.is_empty() {
        let _ = writeln!(
            text,
            "{} {}.",
            bold("Nothing guards against"),
            risks.join("; ")
        );
    }
    for (reason, ids) in groups {
        let which = if ids.len() > 3 {
            format!("{} probes", ids.len())
        } else {
            ids.join(", ")
        };
        let _ = writeln!(
            text,
            "{}  {}",
            yellow("OMITIDA"),
            plain(&format!("{which}: {reason}"))
        );
    }
    text
}

fn add_to<'a, T>(groups: &mut Vec<(&'a str, Vec<T>)>, key: &'a str, item: T) {
    match groups.iter_mut().find(|(own, _)| *own == key) {
        Some((_, items)) => items.push(item),
        None => groups.push((key, vec![item])),
    }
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
        add("payload", &lab_agents::hooks::essence(payload).to_string());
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

/// Each sentence once, with all that it is true of.
fn gaps(gaps: &[Finding]) -> String {
    let mut groups = Vec::new();
    for gap in gaps {
        match gap
            .message
            .rsplit_once(": ")
            .filter(|_| gap.rule == "wiring")
        {
            Some((script, sentence)) => add_to(&mut groups, sentence, script.to_owned()),
            None if gap.rule == "wiring" => add_to(
                &mut groups,
                &gap.message,
                format!("{}:{}", gap.file, gap.line),
            ),
            None => add_to(&mut groups, &gap.message, gap.rule.clone()),
        }
    }
    let line = |(sentence, mut subjects): (&str, Vec<String>)| {
        subjects.dedup();
        let joint = if subjects[0].contains(['/', ':']) {
            ":"
        } else {
            ""
        };
        plain(&format!("  {}{joint} {sentence}\n", subjects.join(", ")))
    };
    let lines: String = groups.into_iter().map(line).collect();
    if lines.is_empty() {
        lines
    } else {
        format!(
            "\n{}\n{lines}",
            bold("Gaps and warnings, which do not change the verdict")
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
