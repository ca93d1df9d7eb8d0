//! One whole selftest: the negative case, the probes, the wiring, and the proof that the real tree is intact.

use lab_agents::model::Problem;
use lab_base::rewrite::Rewrite;
use lab_base::{file, paths};
use lab_protocol::selftest::{Finding, Live, ProbeResult, Report, Selftest, State, Verdict};
use lab_protocol::{Cause, Context, Result};

use super::case::Case;
use super::subject::Subject;
use super::team::Team;
use super::{live, probes};
use crate::core::process::confinement_in_force;

/// A selftest that someone asked for, which may be recorded in the progress notes.
pub fn answer(team: &Team, call: &Selftest, context: &Context) -> Result<Report> {
    let subject = &team.subjects[0];
    let run = || team.run(call.live, Some(context));
    if !call.record {
        return run();
    }
    let (notes, zone) = (
        subject
            .harness
            .layout
            .progress
            .as_deref()
            .unwrap_or("progress.md"),
        context.zone()?,
    );
    // Notes that cannot be changed are better found before the work, and they may be edited during it.
    Rewrite::open(&subject.root, notes)?;
    let report = run()?;
    let mut file = Rewrite::open(&subject.root, notes)?;
    file.append(&record(
        &report,
        &jiff::Timestamp::now().to_zoned_datetime(zone),
    ));
    file.apply(&subject.root, file::Kind::Shared)
        .at("write", &subject.root.join(notes))?;
    Ok(Report {
        recorded: Some(notes.to_owned()),
        ..report
    })
}

/// A report goes into CI's logs and files, and a hook may print what its settings or a `.env` file gave it.
pub fn without_secrets(subject: &Subject, caller: &Context, mut report: Report) -> Report {
    let redactor = subject.redactor(caller);
    let mut texts = Vec::new();
    for probe in &mut report.probes {
        texts.extend(
            [
                Some(&mut probe.reason),
                probe.brake.as_mut(),
                probe.fix.as_mut(),
            ]
            .into_iter()
            .flatten(),
        );
        for hook in &mut probe.hooks {
            texts.extend([
                &mut hook.command,
                &mut hook.stdout,
                &mut hook.stderr,
                &mut hook.why,
            ]);
        }
    }
    for finding in [
        &mut report.findings,
        &mut report.wiring,
        &mut report.gaps,
        &mut report.hints,
    ]
    .into_iter()
    .flatten()
    {
        texts.extend([&mut finding.message, &mut finding.fix]);
    }
    texts
        .into_iter()
        .for_each(|text| *text = redactor.text(text));
    report
}

/// A probe's id, its harmless call and its violation.
pub type Bite = (String, [Case; 2]);

/// One agent's report, and the calls on which its hooks and rules bit.
pub fn run(subject: &Subject, live: bool) -> Result<(Report, Vec<Bite>)> {
    let client = live.then(|| live::Installed::find(subject)).transpose()?;
    let blueprint = subject.blueprint()?;
    let baseline = subject.harness.audit();
    let probes::Findings {
        probes: probed,
        misdeclared,
        hints,
    } = probes::run(subject, &baseline)?;
    let live = client.map(|client| {
        let cases = probed.iter().flat_map(|probed| {
            probed
                .cases
                .iter()
                .map(|(case, model)| client.compare(&probed.probe.id, case, *model))
        });
        let calls = cases.collect::<Result<Vec<_>>>()?;
        let disagreements = calls.iter().filter(|call| {
            call.model
                .zip(call.client)
                .is_some_and(|(model, client)| model != client)
        });
        Result::<_>::Ok(Live {
            client: client.version.clone(),
            disagreements: disagreements.cloned().collect(),
            calls,
        })
    });
    let live = live.transpose()?;

    let (fragile, miswired): (Vec<&Problem>, Vec<&Problem>) = subject
        .wiring
        .iter()
        .partition(|problem| problem.fragile || is_a_side_matter(subject, problem));
    let mut findings = baseline.clone();
    let changed = blueprint.changed(&subject.root);
    findings.extend(changed.iter().take(20).map(|path| Finding {
        rule: "tree-changed".into(),
        file: subject.shown(&paths::text(path)),
        line: 1,
        message: "this changed while the probes ran".into(),
        fix: "If nothing else was writing here, a hook did it through a path of its own: look at the hooks.".into(),
    }));
    let bites = probed
        .iter()
        .filter(|probed| probed.probe.verdict == Verdict::Bites)
        .filter_map(|probed| match &probed.cases[..] {
            [(harmless, _), .., (violation, _)] => Some((
                probed.probe.id.clone(),
                [harmless.clone(), violation.clone()],
            )),
            _ => None,
        });
    let bites = bites.collect();
    let mut report = Report {
        ok: false,
        agents: Vec::new(),
        elsewhere: Vec::new(),
        state: State::Red,
        hook_runs: subject.hook_runs.load(std::sync::atomic::Ordering::Relaxed),
        hints,
        dir: subject.root.clone(),
        tree_intact: changed.is_empty(),
        negative_case: baseline.is_empty(),
        findings,
        wiring: miswired
            .into_iter()
            .map(from_problem)
            .chain(misdeclared)
            .collect(),
        gaps: probed
            .iter()
            .flat_map(|probed| probed.gaps.clone())
            .chain(fragile.into_iter().map(from_problem))
            .collect(),
        probes: probed
            .into_iter()
            .map(|probed| ProbeResult {
                agent: subject.client.agent.id.into(),
                ..probed.probe
            })
            .collect(),
        confinement: confinement_in_force(),
        live,
        recorded: None,
    };
    report.state = state(&report);
    Ok((report, bites))
}

/// Hooks that guard nothing lack a program or trust here, as on a machine of CI.
fn is_a_side_matter(subject: &Subject, problem: &Problem) -> bool {
    let is_no_guard = |origin: &lab_agents::model::Origin| {
        let mut hooks = subject.settings.hooks.iter();
        hooks.any(|hook| hook.origin == *origin && !subject.guards(hook))
    };
    problem.is_of_this_computer && problem.affects.iter().all(is_no_guard)
}

fn state(report: &Report) -> State {
    let any = |verdict| report.probes.iter().any(|probe| probe.verdict == verdict);
    let agrees = report
        .live
        .as_ref()
        .is_none_or(|live| live.disagreements.is_empty());
    if any(Verdict::Dead)
        || !report.wiring.is_empty()
        || !report.negative_case
        || !report.tree_intact
        || !agrees
    {
        State::Red
    } else if any(Verdict::Bites) {
        State::Green
    } else {
        State::NoBrakes
    }
}

/// Only ids and counts: a reason may quote a placeholder or an unknown id, which the audit would then find.
fn record(report: &Report, now: &jiff::ZonedDateTime) -> String {
    let mut text = format!(
        "## lab selftest, {}: {}\n\n",
        now.strftime("%Y-%m-%d %H:%M %Z"),
        lab_protocol::study::word(report.state)
    );
    for verdict in [Verdict::Bites, Verdict::Dead, Verdict::Skipped] {
        let ids: Vec<&str> = report
            .probes
            .iter()
            .filter(|probe| probe.verdict == verdict && !probe.unguarded)
            .map(|probe| probe.id.as_str())
            .collect();
        if !ids.is_empty() {
            text += &format!("- {} ({}): {}\n", verdict.name(), ids.len(), ids.join(", "));
        }
    }
    let tree = if report.tree_intact {
        "intact"
    } else {
        "changed"
    };
    text + &format!(
        "- Findings: {}. Miswired hooks: {}. Gaps: {}. Real tree: {tree}.\n",
        report.findings.len(),
        report.wiring.len(),
        report.gaps.len()
    )
}

fn from_problem(problem: &Problem) -> Finding {
    let Problem { cause, .. } = problem.clone();
    Finding {
        rule: "wiring".into(),
        file: cause.file,
        line: cause.line,
        message: cause.why,
        fix: cause.fix,
    }
}
