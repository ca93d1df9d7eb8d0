//! Tests' names and results, and what a framework's summary says of them.

use std::sync::LazyLock;

use lab_base::pattern;
use lab_protocol::tasks::TestResult;
use regex::Regex;

use super::{any, each};

pub fn read(output: &str) -> Vec<TestResult> {
    static FORMS: LazyLock<Vec<Regex>> = LazyLock::new(|| each(|format| format.results));
    let mut tests: Vec<TestResult> = Vec::new();
    let mut places = std::collections::HashMap::new();
    for found in output
        .lines()
        .filter_map(|line| FORMS.iter().find_map(|form| form.captures(line)))
    {
        let ok = found.name("ok").is_some();
        // Node's heading and its mark for a skipped test, and ESLint's count of warnings, look like results.
        if !pattern!(r"^failing tests:| # |^\d+ problems? \(").is_match(&found["id"]) {
            let place = *places.entry(found["id"].to_owned()).or_insert(tests.len());
            match tests.get_mut(place) {
                Some(earlier) => earlier.ok &= ok,
                None => tests.push(TestResult {
                    id: found["id"].to_owned(),
                    ok,
                    ..TestResult::default()
                }),
            }
        }
    }
    // Jest reports a file beside its tests, and one failure must not count twice.
    let is_file = |test: &TestResult| pattern!(r"^\S+\.[cm]?[jt]sx?$").is_match(&test.id);
    if tests.iter().any(|test| !test.ok && !is_file(test)) {
        tests.retain(|test| test.ok || !is_file(test));
    }
    tests
}

/// The tests that were switched off.
pub fn skipped(output: &str) -> impl Iterator<Item = &str> {
    static FORMS: LazyLock<Vec<Regex>> = LazyLock::new(|| each(|format| format.skipped));
    output.lines().filter_map(|line| {
        Some(
            FORMS
                .iter()
                .find_map(|form| form.captures(line))?
                .get(1)?
                .as_str(),
        )
    })
}

/// Whether a framework's own summary counts a failure, or TAP ends short of its plan. A pipe into `tee` hides its exit code.
pub fn counts_a_failure(output: &str) -> bool {
    let planned = pattern!(r"(?m)^1\.\.(\d+)$")
        .captures_iter(output)
        .filter_map(|plan| plan[1].parse::<u32>().ok());
    let reported = pattern!(r"(?m)^(?:not )?ok\b").find_iter(output).count();
    planned.map(|plan| plan as usize).sum::<usize>() > reported
        || pattern!(&format!("(?m)^{}", any(|format| format.counts_a_failure))).is_match(output)
}

/// Whether the tests' process died, so that some may never have run.
pub fn crashed(output: &str, exit_code: Option<i32>) -> bool {
    let said = pattern!(
        r"overflowed its stack|Stack overflow|\(signal: \d|Segmentation fault|Test Run Aborted"
    );
    exit_code.is_some_and(|code| !(0..=128).contains(&code) && code != 255) || said.is_match(output)
}

/// Whether a run that named no test also counted none. An unknown command is judged by its exit code.
pub fn found_none(output: &str, command: &str, exited_well: bool) -> bool {
    let counted = pattern!(&format!("(?im){}", any(|format| format.counts_some)));
    let none = pattern!(&format!("(?im){}", any(|format| format.counts_none)));
    let always_counts = exited_well
        && pattern!(&format!(
            r"(?:^|[\s/\\]){}\b",
            any(|format| format.always_counts)
        ))
        .is_match(command);
    let unittest = pattern!(r"(?m)^Ran (\d+) tests? .*\s+OK \(skipped=(\d+)\)").captures(output);
    if unittest.is_some_and(|counts| counts[1] == counts[2]) {
        return true;
    }
    // A file passes even if all its tests were skipped.
    let mut lines = output
        .lines()
        .filter(|line| !line.contains("Test Files") && !line.contains("Test Suites"));
    !lines.any(|line| counted.is_match(line)) && (always_counts || none.is_match(output))
}
