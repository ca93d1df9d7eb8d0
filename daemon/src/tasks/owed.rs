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
            .any(|test| test.file.as_ref().is_none_or(|own| is_part_of(own, file)))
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

/// Whether a file, a package or a class is `whole`, or lies inside it. `shop/api` is no part of `shop/a`.
fn is_part_of(name: &str, whole: &str) -> bool {
    let in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    name.strip_prefix(whole)
        .is_some_and(|rest| !(whole.ends_with(in_word) && rest.starts_with(in_word)))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tasks::trial::Fact;
    use crate::tasks::verdict::tests::{add, run, trial_of};

    fn failed(tests: &str) -> Attempt {
        run("", Ending::Failed, tests)
    }

    /// Each word is a test, or `file:test`.
    fn results(words: &str, ok: bool) -> Vec<TestResult> {
        let result = |word: &str| TestResult {
            id: word.rsplit(':').next().unwrap().into(),
            file: word.split_once(':').map(|(file, _)| file.into()),
            ok,
            ..TestResult::default()
        };
        words.split_whitespace().map(result).collect()
    }

    fn owed_after(earlier: Attempt, passes: &str) -> String {
        after(&trial_of([earlier]), &results(passes, true), &[]).join(" ")
    }

    fn amend(trial: &mut Trial, change: Change) {
        add(
            trial,
            Fact::Amended {
                reason: String::new(),
                change,
                before: ().into(),
            },
        );
    }

    #[test]
    fn a_namesake_in_another_file_does_not_stand_for_a_test() {
        for (passes, owed) in [
            ("a:t", ""),
            ("t", ""),
            ("b:t", "t"),
            ("a:u", "t"),
            ("", "t"),
        ] {
            let earlier = Attempt {
                tests: results("a:t", false),
                ..failed("")
            };
            assert_eq!(owed_after(earlier, passes), owed, "{passes}");
        }
    }

    #[test]
    fn what_failed_as_a_whole_is_owed_until_a_test_of_its_own_passes() {
        for (whole, passes, is_owed) in [
            ("shop/a", "shop/a:t", false),
            ("shop/a", "shop/a/test_b.py:t", false),
            ("shop.CartTest", "shop.CartTest$Empty:t", false),
            ("shop/a", "t", false),
            ("", "shop:t", false),
            ("shop/a", "shop/api:t", true),
            ("shop/a", "shop/a_b:t shop/a-b:t", true),
            ("shop.CartTest", "shop.CartTest2:t", true),
            ("shop/a", "", true),
        ] {
            let earlier = Attempt {
                unloaded: vec![whole.into()],
                ..failed("")
            };
            let owed = after(&trial_of([earlier]), &results(passes, true), &[]);
            assert_eq!(owed == [whole], is_owed, "{whole} {passes}");
        }
    }

    #[test]
    fn a_part_of_a_batch_owes_only_its_own_tests() {
        let earlier = Attempt {
            unfinished: vec!["A2".into()],
            ..failed("A1! B! C")
        };
        let trial = trial_of([earlier]);
        assert_eq!(after(&trial, &[], &[]), ["A1", "A2", "B"]);
        assert_eq!(after(&trial, &[], &["A*".into()]), ["A1", "A2"]);
    }

    #[test]
    fn a_failure_that_was_meant_or_whose_name_is_gone_binds_nothing() {
        assert_eq!(owed_after(run("", Ending::Expected, "A!"), ""), "");
        assert_eq!(
            owed_after(
                Attempt {
                    uncounted: true,
                    ..failed("A!")
                },
                ""
            ),
            ""
        );
        assert_eq!(
            owed_after(failed(&format!("{}!", lab_protocol::REDACTED)), ""),
            ""
        );
        let mut trial = trial_of([failed("A!"), failed("B!")]);
        amend(
            &mut trial,
            Change::Redacted {
                what: "run-0".into(),
            },
        );
        assert_eq!(after(&trial, &[], &[]), ["B"]);
    }

    #[test]
    fn a_failure_stands_until_a_run_names_it_as_passed_or_vouches_for_it() {
        let owing = Attempt {
            owed: vec!["A".into()],
            ..run("", Ending::Passed, "B")
        };
        for (later, stands) in [
            (run("", Ending::Crashed, "A"), false),
            (run("", Ending::Passed, ""), false),
            (run("A", Ending::Passed, ""), false),
            (run("", Ending::Crashed, "B"), true),
            (run("B", Ending::Passed, "B"), true),
            (owing, true),
            (
                Attempt {
                    step: Step::Build,
                    ..run("", Ending::Passed, "")
                },
                true,
            ),
        ] {
            let said = format!("{later:?}");
            let test = outstanding(&trial_of([failed("A!"), later]));
            assert_eq!(test.as_deref(), stands.then_some("A"), "{said}");
        }
    }

    #[test]
    fn an_excuse_covers_only_what_it_names() {
        let mut trial = trial_of([failed("A1! B!")]);
        amend(&mut trial, Change::Excused { tests: "A*".into() });
        assert_eq!(outstanding(&trial).as_deref(), Some("B"));
    }

    #[test]
    fn a_run_that_only_counts_must_have_as_many_tests_as_the_one_that_failed() {
        let trial = trial_of([Attempt {
            unlisted: 3,
            unlisted_failures: 2,
            ..failed("A! B")
        }]);
        for (unlisted, owed) in [(0, ""), (1, "A"), (6, "A"), (7, ""), (8, "")] {
            let later = Attempt {
                unlisted,
                ..run("", Ending::Passed, "")
            };
            assert_eq!(by_count(&trial, &later).join(" "), owed, "{unlisted}");
        }
    }
}
