//! `cargo test` and nextest.

use lab_base::pattern;

use crate::test_output::lines::{Lines, counts};
use crate::test_output::{Case, Counts, Files, Place, Report, State, TestFormat, junit};

/// Stable Rust has no machine-readable results, so its lines are checked against each binary's totals.
pub const LIBTEST: TestFormat = TestFormat {
    name: "`cargo test`",
    command: r"cargo(?:\.exe)? (?:[+-]\S+ )*(?:test|t)",
    ask: |run, launch| {
        if run.is_named(LIBTEST.name) && run.is_alone() {
            launch
                .words
                .retain(|word| word != "-q" && word != "--quiet");
        }
        if run.is_batch && !launch.has("--no-fail-fast") {
            launch.insert("cargo", Some("test"), &["--no-fail-fast"]);
        }
        Ok(())
    },
    lines: Lines {
        headings: "---- ",
        ..Lines::BLANK
    },
    refine: read,
    ..TestFormat::BLANK
};

pub const NEXTEST: TestFormat = TestFormat {
    name: "nextest",
    command: r"cargo(?:\.exe)? (?:[+-]\S+ )*nextest r(?:un)?",
    ask: |run, launch| {
        let settings = format!(
            "[profile.default.junit]\npath = {}\n",
            serde_json::json!(run.path("nextest.xml"))
        );
        std::fs::write(run.path("nextest.toml"), settings)?;
        launch.insert(
            "nextest",
            Some("run"),
            &[&format!(
                "--tool-config-file=lab:{}",
                run.path("nextest.toml")
            )],
        );
        // Only its output names the tests that it skipped.
        launch
            .env
            .entry("NEXTEST_STATUS_LEVEL".into())
            .or_insert("skip".into());
        Ok(())
    },
    files: Some(Files {
        place: Place::Asked("nextest.xml"),
        read: |text, _| {
            junit::read_with(text, |entry, report| {
                report.cases.push(entry.case(entry.name, Some(entry.class)))
            })
        },
    }),
    lines: Lines {
        cases: &[
            r"^ +(?:TRY [0-9]+ )?(?:(?<ok>PASS|LEAK|FLAKY [0-9/]+)|(?<skip>SKIP)|FAIL(?: \+ LEAK)?|TIMEOUT|TMT|ABORT|(?:SIG)?(?:ABRT|SEGV|KILL)) \[[ 0-9.s]*\] (?:\([^)\n]*\) )?(?<file>\S+) (?<id>\S+)$",
        ],
        summary: r"^ +Summary \[.*\] [0-9/]+ tests? run: (.*)",
        stops: "^warning: [0-9]+/[0-9]+ tests? (?:were|was) not run",
        repeats: true,
        ..Lines::BLANK
    },
    ..TestFormat::BLANK
};

/// One test binary, as far as its output has been read.
#[derive(Default)]
struct Binary<'a> {
    planned: Option<u64>,
    cases: Vec<Case>,
    /// A test whose own output stands between its name and its result.
    unfinished: Option<&'a str>,
    /// Set once the results are over, and what follows is the tests' own output: the names in its last list.
    failures: Option<Vec<&'a str>>,
}

impl<'a> Binary<'a> {
    fn note(&mut self, line: &'a str) {
        let result = pattern!(
            r"(?:^|\W)test (\S+|\S+ - .+?)(?: - (?:should panic|compile(?: fail)?))? \.\.\. (ok$|FAILED$|ignored)?"
        );
        let state = |word: &str| match word {
            "ok" => State::Passed,
            "FAILED" => State::Failed,
            _ => State::Skipped,
        };
        if line == "failures:" || line == "successes:" {
            self.failures = Some(Vec::new());
        } else if let Some(names) = &mut self.failures {
            names.extend(line.strip_prefix("    "));
        } else if let Some(found) = result.captures(line) {
            match found.get(2) {
                Some(word) => self
                    .cases
                    .push(Case::new(&found[1], None, state(word.as_str()))),
                None => self.unfinished = found.get(1).map(|name| name.as_str()),
            }
        } else if let Some(name) = self
            .unfinished
            .take_if(|_| line.ends_with("ok") || line.ends_with("FAILED"))
        {
            self.cases.push(Case::new(
                name,
                None,
                if line.ends_with("ok") {
                    State::Passed
                } else {
                    State::Failed
                },
            ));
        }
    }

    fn end(mut self, counted: Counts) -> Report {
        if let Some(names) = self
            .failures
            .filter(|names| names.len() as u64 == counted.failed)
        {
            self.cases.retain(|case| case.state != State::Failed);
            self.cases.extend(
                names
                    .into_iter()
                    .map(|name| Case::new(name, None, State::Failed)),
            );
        }
        let mut report = Report {
            cases: self.cases,
            ..Report::of_file()
        };
        report.reconcile(counted);
        report
    }
}

fn read(output: &str, report: &mut Report) {
    if !pattern!(r"(?m)^(?:running [0-9]+ tests?$|test result: |test \S+ \.\.\. )").is_match(output)
    {
        return;
    }
    let mut binary = Binary::default();
    for line in output.lines() {
        let planned = pattern!("^running ([0-9]+) tests?$")
            .captures(line)
            .and_then(|found| found[1].parse().ok());
        let counted = line.strip_prefix("test result: ").map(counts);
        // What a failed test printed may look like the lines of another run.
        let is_own = |counted: &Counts| {
            binary.failures.is_none()
                || binary
                    .planned
                    .is_none_or(|all| all == counted.passed + counted.failed + counted.skipped)
        };
        if let Some(counted) = counted.filter(is_own) {
            report.add(std::mem::take(&mut binary).end(counted));
        } else if planned.is_some() && binary.failures.is_none() {
            abandon(
                std::mem::replace(
                    &mut binary,
                    Binary {
                        planned,
                        ..Binary::default()
                    },
                ),
                report,
            );
        } else {
            binary.note(line);
        }
    }
    abandon(binary, report);
    if output.contains("error: test failed, to rerun")
        && !pattern!("(?m)^error: [0-9]+ targets? failed").is_match(output)
    {
        report.may_have_stopped =
            Some("without --no-fail-fast, Cargo stops at the first binary that fails".into());
    }
}

/// Takes in a binary that gave no totals.
fn abandon(binary: Binary, report: &mut Report) {
    match binary.planned {
        Some(0) => report.found_none = true,
        Some(_) => report.stopped = Some("a test binary ended before its totals".into()),
        None => {}
    }
    report.cases.extend(binary.cases);
}
