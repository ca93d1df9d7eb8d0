//! A selftest's report as JUnit XML and as SARIF. A red report is red in both.

use std::path::{Path, PathBuf};

use lab_agents::model::Client;
use lab_protocol::selftest::{Finding, Report, State, Verdict};
use lab_protocol::{Cause, Project, Result};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde_json::Value;

pub fn write(
    report: &Report,
    home: Option<PathBuf>,
    junit_file: Option<&Path>,
    sarif_file: Option<&Path>,
) -> Result<()> {
    // These files are passed on, so their paths start at the project or the home folder.
    let shareable = |mut text: String| {
        for (top, short) in [(Some(&report.dir), "."), (home.as_ref(), "~")] {
            top.iter()
                .for_each(|top| lab_base::paths::shorten(&mut text, top, short));
        }
        text
    };
    if let Some(file) = junit_file {
        std::fs::write(file, shareable(junit(report)?)).at("write", file)?;
    }
    sarif_file.map_or(Ok(()), |file| {
        std::fs::write(file, shareable(format!("{:#}\n", sarif(report)))).at("write", file)
    })
}

/// What makes a report red although it stands at no line of a file.
fn general(report: &Report) -> [(&'static str, Vec<String>); 2] {
    let none_ran =
        (report.state == State::NoBrakes).then(|| "nothing was seen to stop anything".to_owned());
    let disagreements = report
        .live
        .iter()
        .flat_map(|live| &live.disagreements)
        .map(|call| format!("the client disagrees on {}: {}", call.call, call.detail));
    [
        ("a-probe-ran", none_ran.into_iter().collect()),
        ("client-agrees", disagreements.collect()),
    ]
}

fn junit(report: &Report) -> Result<String> {
    let failure = |message: &str, details: String| {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_message(message).set_description(details);
        status
    };
    let probes = report.probes.iter().map(|probe| {
        let status = match probe.verdict {
            Verdict::Bites => TestCaseStatus::success(),
            Verdict::Dead => failure(&probe.reason, super::report::details(probe)),
            Verdict::Skipped => TestCaseStatus::skipped().set_message(&probe.reason).clone(),
        };
        (probe.id.as_str(), status)
    });
    let lines = |faults: &[Finding], changed: bool| {
        let chosen = faults
            .iter()
            .filter(|fault| (fault.rule == "tree-changed") == changed);
        chosen
            .map(|fault| format!("{}:{}: {}", fault.file, fault.line, fault.message))
            .collect::<Vec<_>>()
    };
    let checks = [
        ("negative-case", lines(&report.findings, false)),
        ("tree-intact", lines(&report.findings, true)),
        ("wiring", lines(&report.wiring, false)),
    ];
    let checks = checks
        .into_iter()
        .chain(general(report))
        .filter(|(name, _)| *name != "client-agrees" || report.live.is_some());
    let checks = checks.map(|(name, faults)| {
        (
            name,
            faults
                .first()
                .map_or_else(TestCaseStatus::success, |first| {
                    failure(first, faults.join("\n"))
                }),
        )
    });
    let mut suite = TestSuite::new("lab selftest");
    suite.add_test_cases(probes.chain(checks).map(|(name, status)| {
        TestCase::new(name, status)
            .set_classname("selftest")
            .clone()
    }));
    Ok(quick_junit::Report::new("lab")
        .add_test_suite(suite)
        .to_string()?)
}

fn sarif(report: &Report) -> Value {
    // Code scanning wants paths from the top of the repository.
    let (top, settings) = (
        Project::of(&report.dir).worktree,
        Client::usual().files.settings[0],
    );
    let result = |rule: &str, level: &str, message: String, file: &str, line: usize| {
        // A file outside the repository, such as the user's own settings, has no place there.
        let (path, line, message) = match report.dir.join(file) {
            path if path.starts_with(&top) => (path, line, message),
            _ => (
                report.dir.join(settings),
                1,
                format!("{file}:{line}: {message}"),
            ),
        };
        let path = lab_base::paths::text(path.strip_prefix(&top).unwrap_or(&path));
        crate::sarif::result(rule, level, message, &path, line)
    };

    let dead = report
        .probes
        .iter()
        .filter(|probe| probe.verdict == Verdict::Dead)
        .map(|probe| {
            let message = format!(
                "NO-MUERDE: {}. {}",
                probe.reason,
                probe.fix.as_deref().unwrap_or_default()
            );
            result(
                &probe.id,
                "error",
                message,
                probe.file.as_deref().unwrap_or(settings),
                probe.line.unwrap_or(1),
            )
        });
    let levels = [
        (&report.findings, "error"),
        (&report.wiring, "error"),
        (&report.gaps, "warning"),
        (&report.hints, "note"),
    ];
    let faults = levels.into_iter().flat_map(|(faults, level)| {
        faults.iter().map(move |fault| {
            result(
                &fault.rule,
                level,
                format!("{}. {}", fault.message, fault.fix),
                &fault.file,
                fault.line,
            )
        })
    });
    let others = general(report).into_iter().flat_map(|(rule, messages)| {
        messages
            .into_iter()
            .map(move |message| result(rule, "error", message, settings, 1))
    });
    crate::sarif::document(dead.chain(faults).chain(others).collect(), |id| {
        rule(report, id)
    })
}

fn rule(report: &Report, id: &str) -> Value {
    let probe = report.probes.iter().find(|probe| probe.id == id);
    let (short, full) = match (probe, id) {
        (Some(probe), _) => (
            &*probe.title,
            "The harness must stop this, and let a harmless call pass.",
        ),
        (_, "wiring") => (
            "A hook or rule cannot work",
            "It does not load, matches no tool or cannot start.",
        ),
        (_, "not-enforced") => (
            "Written, not enforced",
            "The instructions forbid something that no hook or rule stops.",
        ),
        (_, "a-probe-ran") => (
            "No brakes",
            "No hook, rule or gate was seen to stop anything.",
        ),
        (_, "client-agrees") => (
            "The client disagrees",
            "The real client did not do what Lab's model of it says.",
        ),
        (_, "tree-changed") => (
            "The project changed",
            "A real file changed while the probes ran.",
        ),
        _ => (
            "A rule of the harness is broken",
            "`lab audit` finds this in the harness as it is.",
        ),
    };
    crate::sarif::rule(
        id,
        short,
        full,
        "Run `lab selftest` for the call, the answer and the fix.",
    )
}
