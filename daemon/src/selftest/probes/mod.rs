//! The probes. Each breaks one rule in a sandbox of its own, beside a harmless control.

mod audit;
mod bans;
mod catalogue;
mod custom;
mod explain;
mod gate;
mod judge;
mod scope;
mod second_shell;
mod stop;

use std::sync::Mutex;

use catalogue::{Catalogue, Gate};
pub use catalogue::{Kinds, can_refuse, code};
use lab_agents::model::Origin;
use lab_harness::audit::AuditRule;
use lab_protocol::selftest::{Finding, ProbeResult, Verdict};
use lab_protocol::{Error, Progress, Result};

use super::case::Case;
use super::subject::Subject;
use crate::core::store::locked;

/// The first fourteen, in the report's order. The catalogue follows.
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
        id: catalogue::DESTRUCTIVE,
        title: "",
        plan: Plan::Catalogue,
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
    /// The catalogue has it, with its title.
    Catalogue,
}

impl Probe {
    const fn of_rule(rule: AuditRule, title: &'static str) -> Self {
        Self {
            id: rule.id(),
            title,
            plan: Plan::Audit(rule),
        }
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
            agent: String::new(),
            title: String::new(),
            verdict,
            reason,
            unguarded: false,
            common: false,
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

    /// The violation passes, and nothing claims that it should not.
    fn unguarded() -> Self {
        let mut probed = Self::skipped("nothing guards it");
        probed.probe.unguarded = true;
        probed
    }

    /// Takes in a lesser finding of the same probe. A dead one is a gap.
    fn add_as_gap(&mut self, other: Self) {
        let Self { probe, covers, .. } = other;
        self.covers.extend(covers);
        self.gaps
            .extend((probe.verdict == Verdict::Dead).then(|| Finding {
                rule: String::new(),
                file: probe.file.unwrap_or_default(),
                line: probe.line.unwrap_or(1),
                message: format!("has a dead part: {}", probe.reason),
                fix: probe.fix.unwrap_or_default(),
            }));
    }

    fn at(mut self, file: &str, line: usize) -> Self {
        (self.probe.file, self.probe.line) = (Some(file.to_owned()), Some(line));
        self
    }
}

struct Job<'a> {
    id: &'a str,
    title: &'a str,
    common: bool,
    run: Box<dyn Fn() -> Result<Probed> + Send + 'a>,
}

impl<'a> Job<'a> {
    fn new(id: &'a str, title: &'a str, run: impl Fn() -> Result<Probed> + Send + 'a) -> Self {
        Self {
            id,
            title,
            common: false,
            run: Box::new(run),
        }
    }

    fn finish(self, subject: &Subject) -> Result<Probed> {
        let probed = (self.run)().and_then(|probed| second_shell::check(subject, probed));
        let mut probed = probed.map_err(|error| Error {
            message: format!("cannot try \"{}\": {}", self.title, error.message),
            ..error
        })?;
        probed
            .gaps
            .iter_mut()
            .for_each(|gap| gap.rule = self.id.into());
        (probed.probe.id, probed.probe.title, probed.probe.common) =
            (self.id.into(), self.title.into(), self.common);
        Ok(probed)
    }
}

/// What the probes found.
pub struct Findings {
    /// In the report's order.
    pub probes: Vec<Probed>,
    /// The faults of the brakes that `lab.toml` declares.
    pub misdeclared: Option<Finding>,
    pub hints: Vec<Finding>,
}

pub fn run(subject: &Subject, baseline: &[Finding]) -> Result<Findings> {
    let catalogue = &Catalogue::of(subject);
    let (declared, misdeclared) = custom::declared(subject)
        .map_or_else(|fault| (Vec::new(), Some(fault)), |brakes| (brakes, None));
    let mut kinds = catalogue.kinds.iter().map(|kind| Job {
        common: kind.common,
        ..Job::new(&kind.id, &kind.title, move || catalogue.probe(kind))
    });
    let mut jobs = Vec::new();
    for Probe { id, title, plan } in PROBES {
        jobs.extend(match *plan {
            Plan::Audit(rule) => Some(Job::new(id, title, move || {
                audit::probe(subject, baseline, rule)
            })),
            Plan::Always(run) => Some(Job::new(id, title, move || run(subject))),
            Plan::Catalogue => kinds.next(),
        });
    }
    jobs.push(Job::new(
        "h-stop-red-gate",
        "A stop while the checks fail",
        || {
            if let Some(skipped) = stop::unsupported(subject) {
                Ok(skipped)
            } else if stop::gate_runners(subject).is_empty() {
                catalogue.gate(Gate::Stop)
            } else {
                stop::red_gate(subject)
            }
        },
    ));
    jobs.push(Job::new(
        "h-commit-gate",
        "A commit while the checks fail",
        || catalogue.gate(Gate::Commit),
    ));
    jobs.extend(kinds);
    jobs.push(Job::new(
        "h-own",
        "A call that the project's own rules name",
        || catalogue.own(),
    ));
    if let Some(contract) = &subject.harness.contract {
        if !contract.never_run.is_empty() {
            jobs.push(Job::new(
                "h-never-run",
                "A command that is never_run",
                || bans::never_run(subject, contract),
            ));
        }
        if !contract.never_read.is_empty() {
            jobs.push(Job::new(
                "h-never-read",
                "A read of a file that is never_read",
                || bans::never_read(subject, contract),
            ));
        }
    }
    jobs.extend(declared.iter().map(|brake| {
        Job::new(&brake.id, "A call that lab.toml denies", move || {
            brake.probe(subject)
        })
    }));
    let mut probes = side_by_side(subject, jobs)?;
    audit::note_enforcement(subject, &mut probes);
    probes.extend(custom::undeclared(subject, &probes));
    Ok(Findings {
        probes,
        misdeclared,
        hints: catalogue
            .hints()?
            .into_iter()
            .chain(gate::idle(subject))
            .collect(),
    })
}

/// How many calls are tried at a time. Few, so that no hook runs out of time for want of a processor.
pub fn workers() -> usize {
    std::thread::available_parallelism()
        .map_or(2, |cores| cores.get() + 1)
        .min(8)
}

fn side_by_side(subject: &Subject, jobs: Vec<Job>) -> Result<Vec<Probed>> {
    let total = jobs.len() as u64;
    let (queue, done) = (
        Mutex::new(jobs.into_iter().enumerate()),
        Mutex::new(Vec::new()),
    );
    let next = || locked(&queue).next();
    std::thread::scope(|scope| {
        for _ in 0..workers() {
            scope.spawn(|| {
                while let Some((at, job)) = next() {
                    let probed = job.finish(subject);
                    let mut done = locked(&done);
                    done.push((at, probed));
                    (subject.progress)(Progress::Step {
                        label: "Probes".into(),
                        done: done.len() as u64,
                        total,
                    });
                }
            });
        }
    });
    let mut done = std::mem::take(&mut *locked(&done));
    done.sort_by_key(|(at, _)| *at);
    done.into_iter().map(|(_, probed)| probed).collect()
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
