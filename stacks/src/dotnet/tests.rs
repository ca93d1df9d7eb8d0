//! `dotnet test`, on VSTest or on Microsoft.Testing.Platform.

use std::collections::HashMap;
use std::path::Path;

use lab_base::pattern;
use roxmltree::{Document, Node};

use crate::test_output::lines::Lines;
use crate::test_output::{Case, Files, Place, Report, State, TestFormat, failures};

pub const DOTNET: TestFormat = TestFormat {
    name: "`dotnet test`",
    command: r"dotnet(?:\.exe)? test",
    ask: |run, launch| {
        if uses_platform(run.folder) {
            // Its TRX needs a package that the project may lack, and so its lines are read.
            if !launch.has("--output") {
                launch.insert("dotnet", Some("test"), &["--output", "detailed"]);
            }
            return Ok(());
        }
        // MSBuild takes variables as properties, and an option outranks them.
        launch.env.insert("VSTestLogger".into(), "trx".into());
        launch
            .env
            .insert("VSTestResultsDirectory".into(), run.path("trx"));
        if !run.reach[0].contains("trx") && !launch.has("--results-directory") {
            launch.insert(
                "dotnet",
                Some("test"),
                &["--logger", "trx", "--results-directory", &run.path("trx")],
            );
        }
        Ok(())
    },
    files: Some(Files {
        place: Place::Asked("trx/*.trx"),
        read: read_trx,
    }),
    // In English and in Spanish. A duration of zero is left out.
    lines: Lines {
        cases: &[
            r"^ *(?:(?<ok>[Pp]assed|Correctas)|(?<skip>[Ss]kipped|Omitidas)|[Ff]ailed|Con error) (?:\(canceled\) )?(?<id>\S.*?) [\[(](?:< )?[0-9][0-9 a-z]*[\])]$",
        ],
        marks: &[
            r"^  (?:(?<ok>Passed|Correctas)|(?<skip>Skipped|Omitidas)|Failed|Con error) (?<id>[^\s:](?:.*[^\]\n])?)$",
        ],
        summary: r"^(?:Passed|Failed|Skipped|Correctas|Con error|Omitidas)! +- (.*)|^Total tests: \w+((?:\n +\w+: [0-9]+)*)|^ +total: [0-9]+((?:\n +\w+: [0-9]+)+)",
        none: "^No test (?:is available|matches)|^Test run summary: Zero tests ran|^No hay ninguna prueba",
        stops: "^Test Run Aborted|^The active test run was aborted|^Test run summary: Aborted",
        headings: "[Ff]ailed |Con error |[Pp]assed ",
        ..Lines::BLANK
    },
    may_be_silent: true,
    ..TestFormat::BLANK
};

fn uses_platform(folder: &Path) -> bool {
    let settings = folder
        .ancestors()
        .find_map(|dir| lab_base::text::read(&dir.join("global.json")).ok());
    settings.is_some_and(|text| text.contains("Microsoft.Testing.Platform"))
}

pub fn read_trx(text: &str, _: &Path) -> Option<Report> {
    let document = Document::parse(text).ok()?;
    let root = Some(document.root_element()).filter(|root| root.has_tag_name("TestRun"))?;
    fn below<'a>(node: Node<'a, 'a>, name: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
        node.descendants()
            .filter(move |inner| inner.has_tag_name(name))
    }
    let classes: HashMap<&str, &str> = below(root, "UnitTest")
        .filter_map(|test| {
            Some((
                test.attribute("id")?,
                below(test, "TestMethod").next()?.attribute("className")?,
            ))
        })
        .collect();
    let mut report = Report::of_file();
    // A test with rows of data holds a result for each.
    for result in below(root, "UnitTestResult")
        .filter(|result| below(*result, "InnerResults").next().is_none())
    {
        let state = match result.attribute("outcome") {
            Some("Passed" | "Warning") => State::Passed,
            Some("NotExecuted" | "Inconclusive" | "Pending" | "NotRunnable") | None => {
                State::Skipped
            }
            Some(_) => State::Failed,
        };
        let class = result
            .attribute("testId")
            .and_then(|id| classes.get(id).copied());
        let message = below(result, "Message")
            .next()
            .and_then(|message| message.text());
        report.cases.push(Case {
            failure: (state == State::Failed).then(|| failures::said(message.unwrap_or_default())),
            ..Case::new(
                result.attribute("testName").unwrap_or_default(),
                class,
                state,
            )
        });
    }
    let aborts =
        pattern!("test run was aborted|exited with error|process crashed|Aborting test run");
    let mut notes = below(root, "RunInfo").filter_map(|info| below(info, "Text").next()?.text());
    let outcome = below(root, "ResultSummary").next()?.attribute("outcome");
    if notes.any(|note| aborts.is_match(note)) || matches!(outcome, Some("Aborted" | "Timeout")) {
        report.stopped = Some("the test host ended before the run did".into());
    }
    Some(report)
}
