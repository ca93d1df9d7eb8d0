//! A test that was seen to fail must be seen to pass.

use std::collections::{BTreeSet, HashSet};

use lab_protocol::tasks::{Attempt, Ending, Step, TestResult};
use lab_stacks::test_output::{lasting_name, names};

use super::trial::{Change, Trial};

/// How many an attempt names.
const MAX_OWED: usize = 500;

/// The tests, and the files of tests, that failed earlier in the trial and that are not among `passes`.
/// With a `selection`, only those that it names were due.
pub fn after(trial: &Trial, passes: &[TestResult], selection: &[String]) -> Vec<String> {
    let passed: HashSet<_> = passes
        .iter()
        .map(|test| (test.file.as_deref(), lasting_name(&test.id)))
        .collect();
    let passed_anywhere: HashSet<_> = passes.iter().map(|test| lasting_name(&test.id)).collect();
    let knows_files = passes.iter().all(|test| test.file.is_some());
    let has_passed = |test: &TestResult| match test.file.as_deref().filter(|_| knows_files) {
        Some(file) => passed.contains(&(Some(file), lasting_name(&test.id))),
        None => passed_anywhere.contains(lasting_name(&test.id)),
    };
    let has_loaded = |file: &str| {
        passes
            .iter()
            .any(|test| test.file.as_ref().is_none_or(|own| own.starts_with(file)))
    };
    let is_due =
        |id: &str| selection.is_empty() || selection.iter().any(|pattern| names(pattern, id));
    let mut owed = BTreeSet::new();
    for run in binding(trial) {
        owed.extend(
            failures(&run)
                .filter(|test| is_due(&test.id) && !has_passed(test))
                .map(|test| test.id),
        );
        // Nobody knows whether such a file has a test of the batch, so it counts there too.
        owed.extend(run.unloaded.into_iter().filter(|file| !has_loaded(file)));
    }
    owed.into_iter().take(MAX_OWED).collect()
}

/// The tests that failed in a run, or never ended.
fn failures(run: &Attempt) -> impl Iterator<Item = TestResult> {
    let unfinished = run.unfinished.iter().map(|id| TestResult {
        id: id.clone(),
        ..TestResult::default()
    });
    run.tests
        .iter()
        .filter(|test| !test.ok)
        .cloned()
        .chain(unfinished)
}

/// A test that failed, and that no later run has passed nor any correction excused.
pub fn outstanding(trial: &Trial) -> Option<String> {
    let mut failed = BTreeSet::<String>::new();
    for run in binding(trial).filter(|run| run.step == Step::Run) {
        let was_due = |test: &String| {
            run.selected.is_empty() || run.selected.iter().any(|part| names(part, test))
        };
        failed.retain(|test| {
            let is_listed = run.tests.iter().any(|own| own.ok && own.id == *test);
            let is_vouched_for =
                run.ending == Ending::Passed && was_due(test) && !run.owed.contains(test);
            !is_listed && !is_vouched_for
        });
        failed.extend(
            failures(&run)
                .map(|test| test.id)
                .chain(run.unloaded.clone()),
        );
    }
    failed.into_iter().find(|test| !is_excused(trial, test))
}

/// What a run owes that only counts its tests: it must have as many as the run in which they failed.
pub fn by_count(trial: &Trial, run: &Attempt) -> Vec<String> {
    let count = |run: &Attempt| run.tests.len() as u64 + run.unlisted + run.unlisted_failures;
    let larger = binding(trial).filter(|earlier| count(run) > 0 && count(earlier) > count(run));
    let failed = larger
        .flat_map(|earlier| earlier.tests)
        .filter(|test| !test.ok)
        .map(|test| test.id);
    failed
        .collect::<BTreeSet<_>>()
        .into_iter()
        .take(MAX_OWED)
        .collect()
}

/// The runs whose failures bind, less those that were meant to fail or whose names were removed.
fn binding(trial: &Trial) -> impl Iterator<Item = Attempt> {
    trial.attempts().into_iter().filter(|run| {
        let is_removed =
            |change: &Change| matches!(change, Change::Redacted { what } if *what == run.name);
        let has_names = run
            .tests
            .iter()
            .all(|test| test.id != lab_protocol::REDACTED);
        run.ending != Ending::Expected
            && !run.uncounted
            && has_names
            && !trial.changes().any(is_removed)
    })
}

/// Whether a correction has excused this test.
pub fn is_excused(trial: &Trial, test: &str) -> bool {
    trial.changes().any(
        |change| matches!(change, Change::Excused { tests } if tests == test || names(tests, test)),
    )
}
