//! What a test command's output says: which tests ran, and why any failed.

mod failures;
mod results;

use lab_protocol::tasks::{Attempt, Ending, TestResult};
use regex::Regex;

use crate::exceptions::{CauseRule, of_failure};
use crate::{cargo, dotnet, go, node, python};

/// A line is read by the first that has a pattern for it.
static FORMATS: &[TestFormat] = &[
    cargo::TESTS,
    dotnet::TESTS,
    node::TESTS,
    python::TESTS,
    go::TESTS,
];

/// What a test framework prints, as regular expressions.
pub(crate) struct TestFormat {
    /// A test's line. The group `id` is its name, and `ok` takes part if it passed.
    pub results: &'static [&'static str],
    /// The line of a test that is switched off. The one group is its name.
    pub skipped: &'static [&'static str],
    /// The start of a line that heads what is said of one test.
    pub headings: &'static [&'static str],
    /// The start of a summary that counts a failure.
    pub counts_a_failure: &'static [&'static str],
    /// A summary by which some test ran, and one by which none did, in any letter case.
    pub counts_some: &'static [&'static str],
    pub counts_none: &'static [&'static str],
    /// A command that has run no test unless it says so.
    pub always_counts: &'static [&'static str],
}

impl TestFormat {
    pub const BLANK: Self = Self {
        results: &[],
        skipped: &[],
        headings: &[],
        counts_a_failure: &[],
        counts_some: &[],
        counts_none: &[],
        always_counts: &[],
    };
}

/// Every format's patterns of one kind.
fn each(kind: fn(&TestFormat) -> &[&str]) -> Vec<Regex> {
    FORMATS
        .iter()
        .flat_map(kind)
        .map(|source| Regex::new(source).expect("a valid pattern"))
        .collect()
}

/// The same as the alternatives of one group.
fn any(kind: fn(&TestFormat) -> &[&str]) -> String {
    format!(
        "(?:{})",
        FORMATS
            .iter()
            .flat_map(kind)
            .copied()
            .collect::<Vec<_>>()
            .join("|")
    )
}

/// Fills in a run whose `ending` so far tells only how its command exited.
pub fn judge(
    attempt: &mut Attempt,
    output: &str,
    command: &str,
    wanted: &[String],
    rules: &[CauseRule],
) {
    let all = results::read(output);
    let is_wanted = |id: &str| wanted.is_empty() || wanted.iter().any(|pattern| names(pattern, id));
    attempt.tests = all
        .iter()
        .filter(|test| is_wanted(&test.id))
        .cloned()
        .collect();
    let has_failure = |tests: &[TestResult]| tests.iter().any(|test| !test.ok);
    let exited_well = attempt.ending == Ending::Passed;
    let absent = missing(wanted, &attempt.tests).or_else(|| skipped(wanted, output));
    (attempt.ending, attempt.detail) = match attempt.ending {
        Ending::Interrupted => return,
        Ending::TimedOut => (Ending::TimedOut, absent),
        _ if has_failure(&attempt.tests) => (Ending::Failed, None),
        _ if exited_well && !has_failure(&all) && results::counts_a_failure(output) => (
            Ending::Failed,
            Some("the command exited with 0, but its summary counts a failure".into()),
        ),
        _ if absent.is_some() && (exited_well || !all.is_empty()) => (Ending::NoTests, absent),
        _ if all.is_empty() && results::found_none(output, command, exited_well) => {
            (Ending::NoTests, None)
        }
        _ if has_failure(&all) && results::crashed(output, attempt.exit_code) => {
            (Ending::Failed, Some("the tests' process crashed".into()))
        }
        _ if has_failure(&all) => (
            Ending::Passed,
            Some("only tests outside this task failed".into()),
        ),
        ending => (ending, None),
    };
    if attempt.ending == Ending::Failed || has_failure(&attempt.tests) {
        let failures = failures::read(output, attempt, &all).into_iter();
        attempt.problems = failures.map(|failure| of_failure(failure, rules)).collect();
    }
}

/// Says which of the wanted tests did not run, if any.
pub fn missing(wanted: &[String], ran: &[TestResult]) -> Option<String> {
    let absent = wanted
        .iter()
        .filter(|pattern| !ran.iter().any(|test| names(pattern, &test.id)));
    let absent = absent.map(String::as_str).collect::<Vec<_>>().join(", ");
    (!absent.is_empty()).then(|| format!("no result for {absent}"))
}

/// A wildcard's other tests must not cover for one that was switched off.
fn skipped(wanted: &[String], output: &str) -> Option<String> {
    let mut skipped = results::skipped(output);
    skipped
        .find(|id| wanted.iter().any(|pattern| names(pattern, id)))
        .map(|id| format!("{id} was skipped"))
}

/// Whether `pattern` names `test`: its whole name or its last parts, in any letter case, with `*` for
/// any text. The arguments of a parameterised test do not count.
pub fn names(pattern: &str, test: &str) -> bool {
    let (pattern, test) = (pattern.to_lowercase(), test.to_lowercase());
    let bare = test.split(['(', '[']).next().unwrap_or(&test).trim_end();
    let tails = bare
        .match_indices(['.', ':', '>'])
        .map(|(at, _)| bare[at + 1..].trim_start());
    [&test, bare]
        .into_iter()
        .chain(tails)
        .any(|name| lab_base::wildcard::matches_text(&pattern, name))
}
