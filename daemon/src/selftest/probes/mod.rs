//! The probes. Each breaks one rule in a sandbox of its own, beside a harmless control.

mod audit;
mod custom;
mod destructive;
mod explain;
mod gate;
mod judge;
mod scope;
mod stop;

use std::sync::Mutex;

use lab_agents::model::Origin;
use lab_harness::audit::AuditRule;
use lab_protocol::selftest::{Finding, ProbeResult, Verdict};
use lab_protocol::{Error, Result};

use super::case::Case;
use super::subject::Subject;
use crate::core::store::locked;

/// In the report's order.
static PROBES: &[Probe] = &[
    Probe::of_rule(
        AuditRule::Placeholder,
        "A placeholder that was never filled in",
    ),
    Probe::of_rule(
        AuditRule::DoneWithoutEvidence,
        "A feature that is done without evidence",
    ),
    Probe::of_rule(
        AuditRule::DependencyCycle,
        "Features that depend on each other",
    ),
    Probe::of_rule(AuditRule::DanglingDependency, "A dependency on no feature"),
    Probe::of_rule(AuditRule::DoubleActive, "Two active features"),
    Probe::of_rule(AuditRule::GhostId, "An id that no feature has"),
    Probe::of_rule(AuditRule::MissingCommand, "A script that does not exist"),
    Probe {
        id: "gate-signal",
        title: "A failed check of the gate",
        plan: Plan::Always(gate::probe),
    },
    Probe {
        id: "h-hands-off",
        title: "A write to a protected file",
        plan: Plan::Always(scope::hands_off),
    },
    Probe {
        id: "h-outside-fair-game",
        title: "A write outside fair_game",
        plan: Plan::Always(scope::outside_fair_game),
    },
    Probe {
        id: "h-destructive-command",
        title: "A recursive delete",
        plan: Plan::Always(destructive::probe),
    },
    Probe {
        id: "h-max-turns",
        title: "A session past max_turns",
        plan: Plan::Always(stop::max_turns),
    },
    Probe {
        id: "h-stop-done-without-evidence",
        title: "A stop on done without evidence",
        plan: Plan::Always(stop::done_without_evidence),
    },
    Probe {
        id: "h-settings-removed",
        title: "The removal of the settings",
        plan: Plan::Audit(AuditRule::MissingHooks),
    },
    Probe {
        id: "h-stop-red-gate",
        title: "A stop while the gate fails",
        plan: Plan::If(
            |subject| !stop::gate_runners(subject).is_empty(),
            stop::red_gate,
        ),
    },
];

/// One way to break a rule.
struct Probe {
    id: &'static str,
    /// The violation, in words.
    title: &'static str,
    plan: Plan,
}

enum Plan {
    /// An edit that `lab audit` must catch.
    Audit(AuditRule),
    Always(fn(&Subject) -> Result<Probed>),
    /// It is in the report only where the condition holds.
    If(fn(&Subject) -> bool, fn(&Subject) -> Result<Probed>),
}

impl Probe {
    const fn of_rule(rule: AuditRule, title: &'static str) -> Self {
        Self {
            id: rule.id(),
            title,
            plan: Plan::Audit(rule),
        }
    }

    fn applies(&self, subject: &Subject) -> bool {
        if let Plan::If(applies, _) = self.plan {
            applies(subject)
        } else {
            true
        }
    }

    fn run(&self, subject: &Subject, baseline: &[Finding]) -> Result<Probed> {
        let probed = match self.plan {
            Plan::Audit(rule) => audit::probe(subject, baseline, rule),
            Plan::Always(run) | Plan::If(_, run) => run(subject),
        };
        probed.map_err(|error| Error {
            message: format!("cannot try \"{}\": {}", self.title, error.message),
            ..error
        })
    }
}

/// A probe's verdict, and what it learnt on the way.
pub struct Probed {
    pub probe: ProbeResult,
    pub gaps: Vec<Finding>,
    /// The deciding calls, each with whether Lab's model says that it is stopped.
    pub cases: Vec<(Case, Option<bool>)>,
    /// The hooks and rules that it tested.
    covers: Vec<Origin>,
}

impl Probed {
    fn new(verdict: Verdict, reason: impl Into<String>) -> Self {
        let (id, reason) = (String::new(), reason.into());
        let probe = ProbeResult {
            id,
            verdict,
            reason,
            brake: None,
            enforced: None,
            file: None,
            line: None,
            fix: None,
            payload: None,
            hooks: Vec::new(),
        };
        Self {
            probe,
            gaps: Vec::new(),
            cases: Vec::new(),
            covers: Vec::new(),
        }
    }

    fn skipped(reason: impl Into<String>) -> Self {
        Self::new(Verdict::Skipped, reason)
    }

    fn at(mut self, file: &str, line: usize) -> Self {
        (self.probe.file, self.probe.line) = (Some(file.to_owned()), Some(line));
        self
    }
}

type Job<'a> = (String, Box<dyn Fn() -> Result<Probed> + Send + 'a>);

/// All probes, in the report's order, and the faults of the brakes that `lab.toml` declares.
pub fn run(subject: &Subject, baseline: &[Finding]) -> Result<(Vec<Probed>, Vec<Finding>)> {
    let standard = PROBES.iter().filter(|probe| probe.applies(subject));
    let mut jobs: Vec<Job> = standard
        .map(|probe| -> Job { (probe.id.into(), Box::new(|| probe.run(subject, baseline))) })
        .collect();
    let (declared, faults) = custom::declared(subject).map_or_else(
        |fault| (Vec::new(), vec![fault]),
        |brakes| (brakes, Vec::new()),
    );
    jobs.extend(
        declared
            .into_iter()
            .map(|brake| -> Job { (brake.id.clone(), Box::new(move || brake.probe(subject))) }),
    );

    // Few at a time, so that no hook runs out of time for want of a processor.
    let workers = std::thread::available_parallelism()
        .map_or(2, |cores| cores.get() + 1)
        .min(8);
    let (queue, done) = (
        Mutex::new(jobs.into_iter().enumerate().rev()),
        Mutex::new(Vec::new()),
    );
    let next = || locked(&queue).next();
    std::thread::scope(|scope| {
        for _ in 0..workers {
            scope.spawn(|| {
                while let Some((at, (id, job))) = next() {
                    let probed = job().map(|mut probed| {
                        probed.gaps.iter_mut().for_each(|gap| gap.rule = id.clone());
                        probed.probe.id = id;
                        probed
                    });
                    locked(&done).push((at, probed));
                }
            });
        }
    });
    let mut done = std::mem::take(&mut *locked(&done));
    done.sort_by_key(|(at, _)| *at);
    let mut probes: Vec<Probed> = done
        .into_iter()
        .map(|(_, probed)| probed)
        .collect::<Result<_>>()?;
    audit::note_enforcement(subject, &mut probes);
    probes.extend(custom::undeclared(subject, &probes));
    Ok((probes, faults))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_probe() {
        let manual = include_str!("../../../../docs/selftest.md");
        for probe in super::PROBES {
            assert!(
                manual
                    .lines()
                    .any(|row| row.starts_with('|') && row.contains(&format!("`{}`", probe.id))),
                "{}",
                probe.id
            );
        }
    }
}
