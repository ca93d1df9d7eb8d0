//! Jest, Vitest, `node --test`, `bun test` and Mocha.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use lab_base::{paths, pattern};
use serde::Deserialize;

use crate::test_output::lines::Lines;
use crate::test_output::{
    Case, Files, Launch, Place, Report, State, TestFormat, TestRun, failures, junit,
};

pub const JEST: TestFormat = TestFormat {
    name: "Jest",
    command: r"jest(?:\.js|\.cmd)?",
    ask: ask_jest,
    files: Some(Files {
        place: Place::Asked("jest-*.json"),
        read: read_json,
    }),
    lines: Lines {
        marks: &[
            r"^ +(?:(?<ok>[✓√])|[✕×]|(?<skip>○ skipped|✎ todo)) (?<id>.+?)(?: \([0-9.]+ m?s\))?$",
        ],
        summary: r"^Tests: +(.*) total$",
        none: "^No tests found",
        unloaded: r"^ ?FAIL +(?<id>\S+).*\n+ +● Test suite failed to run",
        stops: "^Test Suites: .*failed.* of [0-9]+ total",
        headings: "● ",
        ..Lines::BLANK
    },
    ..TestFormat::BLANK
};

pub const VITEST: TestFormat = TestFormat {
    name: "Vitest",
    command: r"vitest(?:\.mjs|\.cmd)?",
    ask: |run, launch| preload(run, launch).map(drop),
    files: Some(Files {
        place: Place::Asked("vitest-*.json"),
        read: |text, folder| {
            let mut report = read_json(text, folder)?;
            for case in &mut report.cases {
                case.id = format!("{} > {}", case.file.as_deref().unwrap_or_default(), case.id);
            }
            Some(report)
        },
    }),
    lines: Lines {
        marks: &[
            r"^ +(?:(?<ok>✓)|×|(?<skip>[↓□])|FAIL ) (?:\|\S+\| )?(?<id>(?<file>\S+) > .+?)(?: [0-9]+m?s)?$",
        ],
        summary: r"^ +Tests {2}([0-9]+ .*|no tests)$",
        none: "^No test files found",
        unloaded: r"^ FAIL +(?<id>\S+) \[ \S+ \]$",
        stops: "^⎯+ Unhandled Errors",
        headings: "FAIL ",
        repeats: true,
        ..Lines::BLANK
    },
    stops_early: "--bail",
    ..TestFormat::BLANK
};

pub const NODE: TestFormat = TestFormat {
    name: "`node --test`",
    command: r"(?:node|tsx)(?:\.exe)?(?: .*)? --test",
    ask: ask_node,
    files: Some(Files {
        place: Place::Asked("node-*.json"),
        read: read_json,
    }),
    lines: Lines {
        marks: &[
            r"^ *(?:(?<ok>ok)|not ok) [0-9]+ - (?<id>.+?)(?<skip> # (?:SKIP|TODO).*)?\n +---\n +duration_ms: .*\n +(?:type: 'test'|location: .*\n +failureType: 'test|\.\.\.)",
            r"^ *(?:(?<ok>✔)|✖|﹣) (?<id>.+?) \([0-9.]+ms\)(?<skip> # .*)?$",
        ],
        summary: r"^[#ℹ] pass [0-9]+(?:\n[#ℹ] (?:fail|cancelled|skipped|todo) [0-9]+)*$",
        none: "^[#ℹ] tests 0$",
        headings: "not ok |ok [0-9]|✖ ",
        repeats: true,
        ..Lines::BLANK
    },
    ..TestFormat::BLANK
};

pub const BUN: TestFormat = TestFormat {
    name: "`bun test`",
    command: r"bun(?:\.exe)? test",
    ask: |run, launch| {
        let options = [
            "--reporter=junit",
            &format!("--reporter-outfile={}", run.path("bun.xml")),
        ];
        if run.is_named(BUN.name) && !launch.insert("bun", Some("test"), &options) {
            append_to_script(run, launch, "bun test", &options);
        }
        Ok(())
    },
    files: Some(Files {
        place: Place::Asked("bun.xml"),
        read: |text, _| {
            junit::read_with(text, |entry, report| {
                let titles = entry.class.rsplit(" > ").filter(|title| !title.is_empty());
                let id = titles.chain([entry.name]).collect::<Vec<_>>().join(" > ");
                // The file calls every failure an assertion's, so the output has to say why.
                report.cases.push(Case::new(id, entry.file, entry.state));
            })
        },
    }),
    lines: Lines {
        summary: r"^ *[0-9]+ pass\n(?: *[0-9]+ (?:skip|todo)\n)* *[0-9]+ fail$",
        stops: "^# Unhandled error between tests|^Bailed out after",
        ..Lines::BLANK
    },
    ..TestFormat::BLANK
};

pub const MOCHA: TestFormat = TestFormat {
    name: "Mocha",
    command: r"_?mocha(?:\.js|\.cmd)?",
    lines: Lines {
        marks: &[r"^ +(?:(?<ok>[✔✓√])|(?<skip>-)|[0-9]+\)) (?<id>.+?)(?: \([0-9]+m?s\))?$"],
        summary: r"^ +[0-9]+ passing(?: \(.*\))?(?:\n +[0-9]+ (?:pending|failing))*$",
        headings: r"[0-9]+\) ",
        ..Lines::BLANK
    },
    // After its summary it numbers the failures again, under their suites' titles.
    refine: |output, report| {
        let last = pattern!(r"(?m)^ +[0-9]+ passing.*(?:\n +[0-9]+ (?:pending|failing))*")
            .find_iter(output)
            .last();
        if let Some(summary) = last.filter(|summary| summary.end() < output.len()) {
            *report = MOCHA.lines.read(&output[..summary.end()]);
        }
        let is_hook = |case: &mut Case| {
            pattern!(r#"^"(?:before|after) (?:all|each)" hook"#).is_match(&case.id)
        };
        if let Some(hook) = report.cases.extract_if(.., is_hook).last() {
            report.stopped = Some(format!("the {} failed", hook.id));
        }
    },
    stops_early: r" (?:--bail|-b)(?: |$)",
    ..TestFormat::BLANK
};

/// Has every Node process load `results.cjs`, and returns that file's path.
fn preload(run: &TestRun, launch: &mut Launch) -> io::Result<String> {
    let path = run.path("results.cjs");
    let quoted = serde_json::json!(path).to_string();
    if !Path::new(&path).exists() {
        std::fs::write(&path, include_str!("results.cjs"))?;
        launch.extend_variable("NODE_OPTIONS", &format!("--require {quoted}"));
        launch.env.remove("LAB_IN_TEST_RUN");
    }
    Ok(path)
}

fn ask_jest(run: &TestRun, launch: &mut Launch) -> io::Result<()> {
    preload(run, launch)?;
    // Jest's recipe for ES modules sets this variable, and so drops the preloaded file.
    if run
        .reach
        .iter()
        .any(|line| line.contains("NODE_OPTIONS=") && !line.contains("--outputFile"))
    {
        let file = format!("--outputFile={}", run.path("jest-0.json"));
        append_to_script(run, launch, "jest", &["--json", &file]);
    }
    Ok(())
}

/// Passes options on to `program`, if it is the last command of the line or of the one script that the line calls.
fn append_to_script(run: &TestRun, launch: &mut Launch, program: &str, options: &[&str]) {
    let ends_with_it = |line: &String| {
        line.rsplit(['&', '|', ';', '>'])
            .next()
            .is_some_and(|last| last.contains(program))
    };
    let is_plain = |line: &String| !line.contains(['&', '|', ';', '>']);
    match &run.reach[..] {
        [line] if ends_with_it(line) => {}
        [line, script] if is_plain(line) && ends_with_it(script) => {
            if line.starts_with("npm") && !launch.has("--") {
                launch.append("--");
            }
        }
        _ => return,
    }
    options.iter().for_each(|option| launch.append(option));
}

/// Node pairs reporters and destinations in order, and refuses a reporter that has none once any has.
fn ask_node(run: &TestRun, launch: &mut Launch) -> io::Result<()> {
    if !run.is_named(NODE.name) {
        return Ok(());
    }
    let all = format!(
        "{} {}",
        run.reach.join(" "),
        launch.env.get("NODE_OPTIONS").map_or("", String::as_str)
    );
    let destinations = all.matches("--test-reporter-destination").count();
    let reporters = all.matches("--test-reporter").count() - destinations;
    let path = preload(run, launch)?;
    let address = format!(
        "file:///{}",
        path.trim_start_matches('/')
            .replace('%', "%25")
            .replace('#', "%23")
    );
    let mut options = format!(
        "--test-reporter={} --test-reporter-destination=stdout",
        serde_json::json!(address)
    );
    match (reporters, destinations) {
        (0, _) => options += " --test-reporter=spec --test-reporter-destination=stdout",
        (1, 0) => options += " --test-reporter-destination=stdout",
        _ if reporters == destinations => {}
        _ => return Ok(()),
    }
    launch.extend_variable("NODE_OPTIONS", &options);
    Ok(())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Results {
    test_results: Vec<File>,
    #[serde(default)]
    was_interrupted: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    #[serde(default)]
    message: String,
    assertion_results: Vec<Test>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

/// Jest's `--json`, which Vitest and `results.cjs` write too.
pub fn read_json(text: &str, folder: &Path) -> Option<Report> {
    let results: Results = serde_json::from_str(text).ok()?;
    let mut report = Report::of_file();
    report.stopped = results
        .was_interrupted
        .then(|| "the run was interrupted".into());
    for file in results.test_results {
        let name = Path::new(&file.name)
            .strip_prefix(folder)
            .map_or(file.name.clone(), paths::text);
        let mut has_failure = false;
        for test in file.assertion_results {
            let state = match &*test.status {
                "passed" => State::Passed,
                "failed" => State::Failed,
                _ => State::Skipped,
            };
            has_failure |= state == State::Failed;
            let mut titles = test.ancestor_titles;
            titles.retain(|title| !title.is_empty());
            titles.push(test.title);
            let said = test.failure_messages.unwrap_or_default().join("\n");
            report.cases.push(Case {
                failure: (state == State::Failed).then(|| failures::said(&said)),
                ..Case::new(titles.join(" > "), Some(&name), state)
            });
        }
        if file.status == "aborted" || file.status == "failed" && !has_failure {
            let mut failure = failures::said(
                file.message
                    .replace("● Test suite failed to run", "")
                    .trim(),
            );
            // Nothing ran, so this is no failed assertion.
            if failure.types.is_empty() {
                failure.types.push("Error".into());
            }
            report.unloaded.push(Case {
                failure: Some(failure),
                ..Case::new(name, None, State::Failed)
            });
        }
    }
    Some(report)
}

/// The first of these files in which `.only` switches tests off.
pub fn focused<'a>(files: impl Iterator<Item = &'a str>, folder: &Path) -> Option<&'a str> {
    let only = pattern!(
        r"(?m)(?:^|[;{]) *\t*(?:(?:test|it|describe|suite)(?:\.\w+)?\.only|fit|fdescribe)[(.]"
    );
    let scripts: BTreeSet<&str> = files
        .filter(|file| pattern!(r"\.[cm]?[jt]sx?$").is_match(file))
        .collect();
    scripts.into_iter().find(|file| {
        lab_base::text::read(&folder.join(file)).is_ok_and(|text| only.is_match(&text))
    })
}
