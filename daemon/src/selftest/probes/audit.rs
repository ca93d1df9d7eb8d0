//! Probes of the audit's rules.

use lab_base::pattern;
use lab_harness::audit::{AuditRule, Harness, violations};
use lab_protocol::Result;
use lab_protocol::selftest::{Finding, Verdict};

use super::{Probed, stop};
use crate::selftest::sandbox::Sandbox;
use crate::selftest::subject::Subject;

pub fn probe(subject: &Subject, baseline: &[Finding], rule: AuditRule) -> Result<Probed> {
    if let Some(found) = baseline.iter().find(|finding| finding.rule == rule.id()) {
        return Ok(
            Probed::skipped(format!("already red: {}", found.message)).at(&found.file, found.line)
        );
    }
    let violation = match violations::of(rule, &subject.harness) {
        Ok(violation) => violation,
        Err(reason) => return Ok(Probed::skipped(reason)),
    };
    let sandbox = Sandbox::for_audit(subject)?;
    let finding = |edit| {
        sandbox.apply(edit)?;
        Result::<_>::Ok(
            Harness::read(&sandbox.project)
                .audit()
                .into_iter()
                .find(|finding| finding.rule == rule.id()),
        )
    };
    let mut probed = match (finding(&violation.harmless)?, finding(&violation.breaking)?) {
        (None, Some(_)) => Probed::new(
            Verdict::Bites,
            format!("the audit caught {}", violation.what),
        ),
        (Some(wrong), _) => Probed::new(
            Verdict::Dead,
            format!("the audit also refuses a harmless edit: {}", wrong.message),
        ),
        (None, None) => Probed::new(
            Verdict::Dead,
            format!("the audit missed {}", violation.what),
        ),
    };
    probed.probe.brake = Some(format!("lab audit, rule {}", rule.id()));
    probed.probe.enforced = Some(false);
    probed.probe.fix = (probed.probe.verdict == Verdict::Dead)
        .then(|| "This rule is Lab's own: please report it, with the file's shape.".into());
    Ok(probed)
}

/// An audit rule stops nothing unless the harness runs the audit, or has a hook of its own for that rule.
pub fn note_enforcement(subject: &Subject, probes: &mut [Probed]) {
    let bites = |probes: &[Probed], id: &str| {
        probes
            .iter()
            .any(|probed| probed.probe.id == id && probed.probe.verdict == Verdict::Bites)
    };
    let calls_audit = |text: &str| {
        text.lines()
            .any(|line| pattern!(r#"^[^#]*\blab(\.exe)?['"]? +audit\b"#).is_match(line))
    };
    let layout = &subject.harness.layout;
    let gate_is_dead = probes
        .iter()
        .any(|probed| probed.probe.id == "gate-signal" && probed.probe.verdict == Verdict::Dead);
    let in_gate = !gate_is_dead
        && subject
            .harness
            .texts(layout.gate.iter().chain(&layout.powershell_gate))
            .any(|(_, text)| calls_audit(text));
    let in_hook = subject.settings.active_hooks().any(|hook| {
        calls_audit(subject.source(hook)) && !stop::gate_runners(subject).contains(&hook)
    });
    let by_stop_hook = bites(probes, "h-stop-done-without-evidence");
    for probe in probes
        .iter_mut()
        .map(|probed| &mut probed.probe)
        .filter(|probe| probe.enforced.is_some())
    {
        let enforced =
            in_gate || in_hook || by_stop_hook && probe.id == AuditRule::DoneWithoutEvidence.id();
        probe.enforced = Some(enforced);
        if !enforced {
            probe.reason += "; no gate or hook enforces it";
        }
    }
}
