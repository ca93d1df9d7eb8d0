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

use lab_harness::audit::AuditRule;
use lab_harness::claude::settings::Origin;
use lab_protocol::Result;
use lab_protocol::selftest::{Finding, Probe, Verdict};

use super::case::Case;
use super::subject::Subject;
use crate::core::store::locked;

/// A probe's verdict, and what it learnt on the way.
pub struct Probed {
    pub probe: Probe,
    pub gaps: Vec<Finding>,
    /// The deciding calls, each with whether Lab's model says that it is stopped.
    pub cases: Vec<(Case, Option<bool>)>,
    /// The hooks and rules that it tested.
    covers: Vec<Origin>,
}

impl Probed {
    fn new(verdict: Verdict, reason: impl Into<String>) -> Self {
        let (id, reason) = (String::new(), reason.into());
        let probe = Probe {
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
        Self { probe, gaps: Vec::new(), cases: Vec::new(), covers: Vec::new() }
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
    let audited =
        |id: &str, rule| -> Job { (id.to_owned(), Box::new(move || audit::probe(subject, baseline, rule))) };
    let plain = |id: &str, probe: fn(&Subject) -> Result<Probed>| -> Job {
        (id.to_owned(), Box::new(move || probe(subject)))
    };
    let rules = [
        AuditRule::Placeholder,
        AuditRule::DoneWithoutEvidence,
        AuditRule::DependencyCycle,
        AuditRule::DanglingDependency,
        AuditRule::DoubleActive,
        AuditRule::GhostId,
        AuditRule::MissingCommand,
    ];
    let mut jobs: Vec<Job> = rules.into_iter().map(|rule| audited(rule.id(), rule)).collect();
    jobs.extend([
        plain("gate-signal", gate::probe),
        plain("h-hands-off", scope::hands_off),
        plain("h-outside-fair-game", scope::outside_fair_game),
        plain("h-destructive-command", destructive::probe),
        plain("h-max-turns", stop::max_turns),
        plain("h-stop-done-without-evidence", stop::done_without_evidence),
        audited("h-settings-removed", AuditRule::MissingHooks),
    ]);
    jobs.extend((!stop::gate_runners(subject).is_empty()).then(|| plain("h-stop-red-gate", stop::red_gate)));
    let (declared, faults) = custom::declared(subject)
        .map_or_else(|fault| (Vec::new(), vec![fault]), |brakes| (brakes, Vec::new()));
    jobs.extend(
        declared
            .into_iter()
            .map(|brake| -> Job { (brake.id.clone(), Box::new(move || brake.probe(subject))) }),
    );

    // Few at a time, so that no hook runs out of time for want of a processor.
    let workers = std::thread::available_parallelism().map_or(2, |cores| cores.get() + 1).min(8);
    let (queue, done) = (Mutex::new(jobs.into_iter().enumerate().rev()), Mutex::new(Vec::new()));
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
    let mut probes: Vec<Probed> = done.into_iter().map(|(_, probed)| probed).collect::<Result<_>>()?;
    audit::note_enforcement(subject, &mut probes);
    probes.extend(custom::undeclared(subject, &probes));
    Ok((probes, faults))
}
