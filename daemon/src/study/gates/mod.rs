//! Gates: whether audited runs are good enough to put before a reviewer. Each judges a run once.

mod checks;
mod registration;

use std::collections::BTreeSet;

use checks::{Checks, Subject};
use lab_protocol::study::{Evaluate, Gate, GateReport, GateRun, TrialStatus, word};
use lab_protocol::{Cause, Error, Result, sha256};
use registration::Registration;

use super::run::Run;
use super::{audit, guide, json};
use crate::core::Request;

pub fn evaluate(request: &Request, call: Evaluate) -> Result<GateReport> {
    let (gate, out) = (call.gate, request.context.path(&call.out)?);
    let mut runs = call
        .runs
        .iter()
        .map(|dir| Run::open(request, dir))
        .collect::<Result<Vec<_>>>()?;
    let file = call
        .registration
        .map(|file| request.context.path(file))
        .transpose()?;
    let registration = Registration::read(gate, file.as_deref(), &runs)?;
    let max_error_rate = call.max_error_rate.unwrap_or(0.05);
    if !(max_error_rate > 0.0 && max_error_rate <= 1.0) {
        return Err(
            Error::invalid("the error rate is a share, above 0 and at most 1")
                .hint("write 5% as 0.05"),
        );
    } else if gate == Gate::History
        && (runs.len() != 3
            || runs
                .iter()
                .map(|run| run.record.level)
                .collect::<BTreeSet<_>>()
                .len()
                != 3)
    {
        return Err(Error::invalid("the history gate takes three runs")
            .hint("give one small, one medium and one non-trivial"));
    } else if out.exists() {
        return Err(
            Error::refused(format!("{} already exists", out.display())).hint("name a new file")
        );
    }
    for run in &runs {
        if run.record.gates.contains_key(&gate) {
            return Err(Error::refused(format!(
                "the {} gate has already judged {}",
                word(gate),
                run.dir.display()
            ))
            .hint("a gate is evaluated once; for another try, make another run"));
        }
        run.require(TrialStatus::AuditComplete)?;
    }

    let (mut judged, mut valid) = (Vec::new(), true);
    for (index, run) in runs.iter().enumerate() {
        let (validity, worth) = judge(run, &registration, index, max_error_rate)?;
        valid &= validity.iter().all(|(_, holds)| *holds);
        let checks: Checks = [validity, worth].concat();
        let passed = checks.iter().all(|(_, holds)| *holds);
        judged.push(GateRun {
            task_id: run.record.task_id.clone(),
            passed,
            checks: checks
                .into_iter()
                .map(|(name, holds)| (name.into(), holds))
                .collect(),
        });
    }
    let passed = judged.iter().all(|run| run.passed);
    let status = match (gate, passed) {
        (Gate::History, true) => TrialStatus::Eligible,
        (Gate::History, false) => TrialStatus::GateFailed,
        (Gate::Hybrid, true) => TrialStatus::HybridPilotEligible,
        (Gate::Hybrid, false) => TrialStatus::HybridPilotGateFailed,
        (Gate::Diagnostic | Gate::Natural, _) => TrialStatus::AuditComplete,
    };
    let report = GateReport {
        gate,
        passed,
        reviewer_eligible: passed && status != TrialStatus::AuditComplete,
        decision: registration.decision(valid, passed).map(String::from),
        max_error_rate,
        registration_sha256: file
            .map(|file| std::fs::read(&file).map(sha256).at("read", &file))
            .transpose()?,
        assignment_seed: registration.seed(),
        runs: judged,
    };
    let text = json::text(&report)?;
    json::put(&out, &text)?;
    for run in &mut runs {
        run.record.trial_status = status;
        run.record.gates.insert(gate, sha256(&text));
        run.save()?;
    }
    request.commit(|_| {
        Ok(GateReport {
            assignment_seed: None,
            ..report
        })
    })
}

/// The checks that make a run valid, and those that show its ledger to be worth something.
fn judge(
    run: &Run,
    registration: &Registration,
    index: usize,
    max_error_rate: f64,
) -> Result<(Checks, Checks)> {
    let Ok(claims) = guide::verified(run) else {
        let name = if run.altered() == Some(audit::FILE) {
            "claim_audit_integrity"
        } else {
            "artifact_integrity"
        };
        return Ok((vec![(name, false)], Vec::new()));
    };
    let subject = Subject {
        record: &run.record,
        claims,
        audit: run.load(audit::FILE)?,
        max_error_rate,
    };
    let (own, worth) = match registration {
        Registration::None => subject.history(),
        Registration::Hybrid(pilot) => subject.hybrid(&pilot.tasks[index]),
        Registration::Diagnostic(diagnostic) => subject.diagnostic(diagnostic),
        Registration::Natural(natural) => subject.natural(natural),
    };
    let shared = vec![
        ("artifact_integrity", true),
        ("claim_audit_integrity", true),
        (
            "no_pipeline_or_privacy_failures",
            subject.audit.found_no_failure(),
        ),
        (
            "visible_tests_passed",
            run.record.visible_tests == lab_protocol::study::TestOutcome::Passed,
        ),
    ];
    Ok(([shared, own].concat(), worth))
}
