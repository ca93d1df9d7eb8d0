//! From what a framework said to how the run ended. Green needs proof, and where there is none either
//! way the run has no verdict.

use std::path::Path;

use lab_base::pattern;
use lab_protocol::tasks::{Attempt, Ending};

use super::{Case, Report, State, failures, missing, names, not_installed};
use crate::api::Api;
use crate::exceptions::CauseRule;
use crate::{compilers, dotnet, go, node};

/// What a task asks of a run.
pub struct Terms<'a> {
    pub folder: &'a Path,
    /// The batch. Empty means every test.
    pub wanted: &'a [String],
    pub rules: &'a [CauseRule],
    /// Read only if the run fails to compile.
    pub api: &'a dyn Fn() -> Api,
}

impl Terms<'_> {
    fn wants(&self, case: &Case) -> bool {
        self.wanted.is_empty() || self.wanted.iter().any(|pattern| names(pattern, &case.id))
    }
}

type Verdict = (Ending, Option<String>);

fn because(ending: Ending, why: impl Into<String>) -> Verdict {
    (ending, Some(why.into()))
}

/// Fills in a run whose `ending` so far tells only how its command exited.
pub fn judge(attempt: &mut Attempt, report: &mut Report, output: &str, terms: &Terms) {
    let output = &*go::tests::readable(output);
    if attempt.ending == Ending::Passed {
        forgive_retries(report);
    }
    let own = || report.cases.iter().filter(|case| terms.wants(case));
    attempt.tests = own()
        .filter(|case| case.state != State::Skipped)
        .map(Case::result)
        .collect();
    attempt.skipped = own().filter(|case| case.state == State::Skipped).count() as u64;
    attempt.unloaded = report.unloaded.iter().map(|file| file.id.clone()).collect();
    if terms.wanted.is_empty() {
        attempt.unlisted = report.unnamed.passed;
        attempt.unlisted_failures = report
            .unnamed
            .failed
            .saturating_sub(report.unloaded.len() as u64);
        attempt.skipped += report.unnamed.skipped;
    }
    (attempt.ending, attempt.detail) = match attempt.ending {
        Ending::Interrupted => return,
        Ending::TimedOut => (Ending::TimedOut, missing(terms.wanted, &attempt.tests)),
        _ => verdict(attempt, report, output, terms),
    };
    let has_failure = attempt.tests.iter().any(|test| !test.ok);
    if attempt.ending == Ending::Failed && !has_failure && report.unloaded.is_empty() {
        // Some test commands compile first.
        attempt.problems =
            compilers::of_run(output, || (dotnet::sources(terms.folder), (terms.api)()));
    }
    if attempt.problems.is_empty() && (attempt.ending == Ending::Failed || has_failure) {
        let failed = own().filter(|case| case.state == State::Failed);
        attempt.problems = failures::problems(
            failed.chain(&report.unloaded),
            report,
            output,
            attempt.exit_code,
            terms,
        );
    }
}

/// Some retry plugins list each try as a test. The command's success says that the last one stands.
fn forgive_retries(report: &mut Report) {
    let is_retried = |at: usize, case: &Case| {
        let is_later_pass = |later: &Case| {
            later.state == State::Passed && (&later.id, &later.file) == (&case.id, &case.file)
        };
        case.state == State::Failed && report.cases[at..].iter().any(is_later_pass)
    };
    if report.lists_retries {
        let kept = report
            .cases
            .iter()
            .enumerate()
            .filter(|(at, case)| !is_retried(*at, case));
        report.cases = kept.map(|(_, case)| case.clone()).collect();
    }
}

fn verdict(attempt: &Attempt, report: &Report, output: &str, terms: &Terms) -> Verdict {
    let (exited_well, counts) = (attempt.ending == Ending::Passed, report.counts());
    if attempt.tests.iter().any(|test| !test.ok) {
        return (Ending::Failed, None);
    }
    if let Some(file) = report.unloaded.first() {
        return because(
            Ending::Failed,
            format!(
                "{} failed as a whole, so its tests may not have run",
                file.id
            ),
        );
    }
    let suspicion = report
        .may_have_stopped
        .as_ref()
        .filter(|_| !exited_well || counts.failed > 0);
    let ran_none = report.cases.is_empty() && counts.passed + counts.failed == 0;
    if let Some(why) = report.stopped.as_ref().or(suspicion.filter(|_| !ran_none)) {
        return because(Ending::Failed, format!("not every test ran: {why}"));
    }
    if !exited_well && crashed(output, attempt.exit_code) {
        return because(Ending::Failed, "the tests' process crashed");
    }
    if (ran_none || !exited_well) && compilers::says_that_it_failed(output) {
        return because(Ending::Failed, "it did not compile");
    }
    if let Some(program) =
        not_installed(output).filter(|_| ran_none && report.runs == 0 && !exited_well)
    {
        return because(Ending::Unknown, format!("{program} is not installed"));
    }
    if let Some(why) = report
        .lacking
        .as_ref()
        .filter(|_| !report.found_none || !exited_well)
    {
        return if exited_well {
            because(Ending::Unknown, why)
        } else {
            (Ending::Failed, None)
        };
    }
    if terms.wanted.is_empty() {
        of_all(report, exited_well, terms.folder)
    } else {
        of_batch(attempt, report, exited_well, terms)
    }
}

fn of_all(report: &Report, exited_well: bool, folder: &Path) -> Verdict {
    let counts = report.counts();
    let skipped_in = report
        .cases
        .iter()
        .filter(|case| case.state == State::Skipped)
        .filter_map(|case| case.file.as_deref());
    if counts.failed > 0 && exited_well {
        because(
            Ending::Failed,
            "the command exited with 0, but its summary counts a failure",
        )
    } else if counts.failed == 0
        && counts.passed == 0
        && report.is_recognised()
        && !report.is_partial
    {
        (
            Ending::NoTests,
            (counts.skipped > 0).then(|| "every test was skipped".into()),
        )
    } else if !exited_well {
        (
            Ending::Failed,
            (counts.failed == 0 && counts.passed > 0)
                .then(|| "no test failed, but the command did".into()),
        )
    } else if let Some(file) = node::tests::focused(skipped_in, folder) {
        because(
            Ending::NoTests,
            format!("`.only` in {file} switches its other tests off"),
        )
    } else if counts.passed == 0 {
        because(
            Ending::Passed,
            "by its exit code alone, as it names no test",
        )
    } else {
        (Ending::Passed, None)
    }
}

fn of_batch(attempt: &Attempt, report: &Report, exited_well: bool, terms: &Terms) -> Verdict {
    const ADVICE: &str =
        "make the command list its tests, or name its result file as [run] results in lab.toml";
    let counts = report.counts();
    let has_wildcard = terms.wanted.iter().any(|pattern| pattern.contains('*'));
    // A wildcard's other tests must not cover for one that was switched off.
    if let Some(case) = report
        .cases
        .iter()
        .find(|case| case.state == State::Skipped && terms.wants(case))
    {
        return because(Ending::NoTests, format!("{} was skipped", case.id));
    }
    if !exited_well && counts.failed == 0 && (counts.passed > 0 || !report.is_recognised()) {
        return (Ending::Failed, None);
    }
    if report.unnamed.failed > 0 {
        return because(
            Ending::Unknown,
            format!("tests failed whose names Lab could not read; {ADVICE}"),
        );
    }
    if let Some(absent) = missing(terms.wanted, &attempt.tests) {
        return match report.names_all_passes() {
            true => because(Ending::NoTests, absent),
            false => because(
                Ending::Unknown,
                format!("{absent}, and not every test is named; {ADVICE}"),
            ),
        };
    }
    let is_all_named = report.names_all_passes() && report.unnamed.skipped == 0;
    if has_wildcard && (!is_all_named || counts.failed > 0 && report.runs == 0) {
        return because(
            Ending::Unknown,
            format!("nothing shows that every test of the batch ran; {ADVICE}"),
        );
    }
    (
        Ending::Passed,
        (counts.failed > 0).then(|| "only tests outside this task failed".into()),
    )
}

/// Whether the tests' process died, so that some may never have run.
pub(super) fn crashed(output: &str, exit_code: Option<i32>) -> bool {
    let said = pattern!(
        r"overflowed its stack|Stack overflow|\(signal: [0-9]|Segmentation fault|Test Run Aborted"
    );
    exit_code.is_some_and(|code| !(0..=128).contains(&code) && code != 255) || said.is_match(output)
}

#[cfg(test)]
mod tests;
