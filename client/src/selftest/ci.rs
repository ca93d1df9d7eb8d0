//! A selftest's report as JUnit XML and as SARIF. A red report is red in both.

use std::path::Path;

use lab_agents::model::Client;
use lab_protocol::selftest::{Finding, Report, Verdict};
use lab_protocol::{Cause, Project, Result};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use serde_json::{Value, json};

pub fn write(report: &Report, junit_file: Option<&Path>, sarif_file: Option<&Path>) -> Result<()> {
    if let Some(file) = junit_file {
        std::fs::write(file, junit(report)?).at("write", file)?;
    }
    sarif_file.map_or(Ok(()), |file| {
        std::fs::write(file, format!("{:#}\n", sarif(report))).at("write", file)
    })
}

/// What makes a report red although it stands at no line of a file.
fn general(report: &Report) -> [(&'static str, Vec<String>); 2] {
    let none_ran = report
        .probes
        .iter()
        .all(|probe| probe.verdict == Verdict::Skipped)
        .then(|| "no probe could run".to_owned());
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
    let top = Project::of(&report.dir).worktree;
    let result = |rule: &str, level: &str, message: String, file: &str, line: usize| {
        let path = report.dir.join(file);
        let path = lab_base::paths::text(path.strip_prefix(&top).unwrap_or(&path));
        let uri = path
            .split('/')
            .map(urlencoding::encode)
            .collect::<Vec<_>>()
            .join("/");
        let location = json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line.max(1)}}});
        json!({"ruleId": rule, "level": level, "message": {"text": message}, "locations": [location]})
    };
    let settings = Client::usual().files.settings[0];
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
    let results: Vec<Value> = dead.chain(faults).chain(others).collect();
    let rules: std::collections::BTreeSet<&str> = results
        .iter()
        .filter_map(|result| result["ruleId"].as_str())
        .collect();
    let driver = json!({"name": "lab", "version": lab_protocol::VERSION, "rules": rules.iter().map(|id| json!({"id": id})).collect::<Vec<_>>()});
    json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [{"tool": {"driver": driver}, "results": results}]})
}
