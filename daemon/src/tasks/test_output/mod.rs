//! What a test command's output says: which tests ran, and why any failed.

mod failures;
mod results;

use lab_protocol::tasks::{Attempt, Ending, TestResult};

use super::causes::of_failure;
use super::config::CauseRule;
use super::verdict::names;

/// Fills in a run whose `ending` so far tells only how its command exited.
pub fn judge(attempt: &mut Attempt, output: &str, command: &str, wanted: &[String], rules: &[CauseRule]) {
    let all = results::read(output);
    let is_wanted = |id: &str| wanted.is_empty() || wanted.iter().any(|pattern| names(pattern, id));
    attempt.tests = all.iter().filter(|test| is_wanted(&test.id)).cloned().collect();
    let has_failure = |tests: &[TestResult]| tests.iter().any(|test| !test.ok);
    let exited_well = attempt.ending == Ending::Passed;
    let absent = missing(wanted, &attempt.tests).or_else(|| skipped(wanted, output));
    (attempt.ending, attempt.detail) = match attempt.ending {
        Ending::Interrupted => return,
        Ending::TimedOut => (Ending::TimedOut, absent),
        _ if has_failure(&attempt.tests) => (Ending::Failed, None),
        _ if exited_well && !has_failure(&all) && results::counts_a_failure(output) => {
            (Ending::Failed, Some("the command exited with 0, but its summary counts a failure".into()))
        }
        _ if absent.is_some() && (exited_well || !all.is_empty()) => (Ending::NoTests, absent),
        _ if all.is_empty() && results::found_none(output, command, exited_well) => (Ending::NoTests, None),
        _ if has_failure(&all) && results::crashed(output, attempt.exit_code) => {
            (Ending::Failed, Some("the tests' process crashed".into()))
        }
        _ if has_failure(&all) => (Ending::Passed, Some("only tests outside this task failed".into())),
        ending => (ending, None),
    };
    if attempt.ending == Ending::Failed || has_failure(&attempt.tests) {
        let failures = failures::read(output, attempt, &all).into_iter();
        attempt.problems = failures.map(|failure| of_failure(failure, rules)).collect();
    }
}

/// Says which of the wanted tests did not run, if any.
pub fn missing(wanted: &[String], ran: &[TestResult]) -> Option<String> {
    let absent = wanted.iter().filter(|pattern| !ran.iter().any(|test| names(pattern, &test.id)));
    let absent = absent.map(String::as_str).collect::<Vec<_>>().join(", ");
    (!absent.is_empty()).then(|| format!("no result for {absent}"))
}

/// A wildcard's other tests must not cover for one that was switched off.
fn skipped(wanted: &[String], output: &str) -> Option<String> {
    let mut skipped = results::skipped(output);
    skipped.find(|id| wanted.iter().any(|pattern| names(pattern, id))).map(|id| format!("{id} was skipped"))
}
