use super::*;

/// Each word is a test. `!` after it marks a failure, and `?` a skip.
fn named(tests: &str) -> Report {
    let case = |word: &str| {
        let state = match word.chars().last() {
            Some('!') => State::Failed,
            Some('?') => State::Skipped,
            _ => State::Passed,
        };
        Case::new(word.trim_end_matches(['!', '?']), None, state)
    };
    Report {
        cases: tests.split_whitespace().map(case).collect(),
        ..Report::of_file()
    }
}

/// The same, with tests that the framework only counted.
fn counted(tests: &str, passed: u64, failed: u64, skipped: u64) -> Report {
    let mut report = named(tests);
    (
        report.unnamed.passed,
        report.unnamed.failed,
        report.unnamed.skipped,
    ) = (passed, failed, skipped);
    report
}

fn judged(mut report: Report, exit_code: i32, output: &str, batch: &str) -> Attempt {
    let mut attempt = Attempt {
        ending: if exit_code == 0 {
            Ending::Passed
        } else {
            Ending::Failed
        },
        exit_code: Some(exit_code),
        ..Attempt::default()
    };
    let wanted = Vec::from_iter(batch.split_whitespace().map(String::from));
    let terms = Terms {
        folder: Path::new("no-such-folder"),
        wanted: &wanted,
        rules: &[],
        api: &Api::default,
    };
    judge(&mut attempt, &mut report, output, &terms);
    attempt
}

/// `why` begins the reason, and is empty if there is none.
#[track_caller]
fn demand(attempt: Attempt, ending: Ending, why: &str) {
    let said = attempt.detail.unwrap_or_default();
    assert_eq!(attempt.ending, ending, "{said}");
    assert!(
        said.starts_with(why) && said.is_empty() == why.is_empty(),
        "{said}"
    );
}

#[test]
fn a_whole_run_is_green_only_with_a_good_exit_and_no_failure() {
    let run = |report, exit_code| judged(report, exit_code, "", "");
    demand(run(named("a b?"), 0), Ending::Passed, "");
    demand(run(counted("", 2, 0, 0), 0), Ending::Passed, "");
    demand(
        run(Report::default(), 0),
        Ending::Passed,
        "by its exit code alone",
    );
    demand(
        run(
            Report {
                is_partial: true,
                ..named("")
            },
            0,
        ),
        Ending::Passed,
        "by its exit code alone",
    );
    demand(run(named("a b!"), 0), Ending::Failed, "");
    demand(
        run(counted("", 2, 1, 0), 0),
        Ending::Failed,
        "the command exited with 0",
    );
    demand(run(counted("", 2, 1, 0), 1), Ending::Failed, "");
    demand(run(counted("", 0, 1, 0), 1), Ending::Failed, "");
    demand(run(named("a"), 1), Ending::Failed, "no test failed");
    demand(run(Report::default(), 1), Ending::Failed, "");
    demand(
        run(counted("", 1, 0, 0), 1),
        Ending::Failed,
        "no test failed",
    );
    demand(run(named(""), 0), Ending::NoTests, "");
    demand(
        run(named("a?"), 0),
        Ending::NoTests,
        "every test was skipped",
    );
}

#[test]
fn a_batch_is_green_only_if_each_of_its_tests_is_seen_to_pass() {
    let run = |report, exit_code, batch| judged(report, exit_code, "", batch);
    let printed = |tests| Report {
        runs: 0,
        ..named(tests)
    };
    demand(run(named("a1 a2 b?"), 0, "a*"), Ending::Passed, "");
    demand(run(printed("a1"), 0, "a*"), Ending::Passed, "");
    demand(run(counted("a", 3, 0, 1), 0, "a"), Ending::Passed, "");
    demand(
        run(named("a1 b!"), 1, "a*"),
        Ending::Passed,
        "only tests outside",
    );
    demand(run(named("a"), 1, "a"), Ending::Failed, "");
    demand(run(Report::default(), 1, "a"), Ending::Failed, "");
    demand(
        run(named("a1 a2?"), 0, "a*"),
        Ending::NoTests,
        "a2 was skipped",
    );
    for (report, exit_code) in [(named("b"), 0), (named(""), 5)] {
        assert_eq!(run(report, exit_code, "a").ending, Ending::NoTests);
    }
    assert_eq!(run(counted("b", 1, 0, 0), 0, "a").ending, Ending::Unknown);
    demand(
        run(counted("a", 0, 1, 0), 1, "a"),
        Ending::Unknown,
        "tests failed whose names",
    );
    for (report, exit_code) in [
        (counted("a1", 1, 0, 0), 0),
        (counted("a1", 0, 0, 1), 0),
        (printed("a1 b!"), 1),
    ] {
        demand(
            run(report, exit_code, "a*"),
            Ending::Unknown,
            "nothing shows",
        );
    }
}

#[test]
fn words_that_a_test_could_print_count_only_where_the_run_bears_them_out() {
    let bailed = |report| Report {
        may_have_stopped: Some("it bailed".into()),
        ..report
    };
    demand(judged(bailed(named("a")), 0, "", ""), Ending::Passed, "");
    for (report, exit_code) in [
        (named("a"), 1),
        (named("a b!"), 0),
        (counted("", 1, 1, 0), 1),
        (counted("", 0, 1, 0), 1),
    ] {
        demand(
            judged(bailed(report), exit_code, "", "a"),
            Ending::Failed,
            "not every test ran",
        );
    }
    demand(judged(bailed(named("")), 5, "", ""), Ending::NoTests, "");

    for (output, why) in [
        ("Segmentation fault", "the tests' process crashed"),
        ("error: could not compile `a`", "it did not compile"),
    ] {
        demand(judged(named("a"), 0, output, ""), Ending::Passed, "");
        demand(judged(named("a"), 1, output, ""), Ending::Failed, why);
    }
    demand(
        judged(Report::default(), 0, "error: could not compile `a`", ""),
        Ending::Failed,
        "it did not compile",
    );

    let absent = "sh: 1: pytest: not found";
    demand(
        judged(Report::default(), 127, absent, ""),
        Ending::Unknown,
        "pytest is not installed",
    );
    demand(
        judged(Report::default(), 0, absent, ""),
        Ending::Passed,
        "by its exit code alone",
    );
    demand(judged(named(""), 1, absent, ""), Ending::NoTests, "");
    demand(
        judged(
            Report {
                runs: 0,
                ..named("a")
            },
            1,
            absent,
            "",
        ),
        Ending::Failed,
        "no test failed",
    );
}

#[test]
fn a_missing_result_file_leaves_no_verdict_unless_the_command_failed_or_found_no_test() {
    let lacking = |found_none| Report {
        lacking: Some("no file".into()),
        found_none,
        ..Report::default()
    };
    demand(
        judged(lacking(false), 0, "", ""),
        Ending::Unknown,
        "no file",
    );
    demand(judged(lacking(true), 0, "", ""), Ending::NoTests, "");
    demand(judged(lacking(true), 1, "", ""), Ending::Failed, "");
}

#[test]
fn a_later_pass_forgives_a_failure_only_if_the_framework_lists_retries_and_succeeded() {
    let retried = |tests| Report {
        lists_retries: true,
        ..named(tests)
    };
    let forgiven = judged(retried("a! a! a b"), 0, "", "");
    assert_eq!((forgiven.ending, forgiven.tests.len()), (Ending::Passed, 2));
    for (report, exit_code) in [
        (named("a! a"), 0),
        (retried("a! a"), 1),
        (retried("a a!"), 0),
        (retried("a! b"), 0),
        (retried("a! a?"), 0),
    ] {
        demand(judged(report, exit_code, "", ""), Ending::Failed, "");
    }
}

#[test]
fn tests_that_are_only_counted_belong_to_no_batch() {
    let counts = |batch| {
        let attempt = judged(counted("a b? c? d?", 5, 4, 2), 1, "", batch);
        [
            attempt.tests.len() as u64,
            attempt.unlisted,
            attempt.unlisted_failures,
            attempt.skipped,
        ]
    };
    assert_eq!(counts(""), [1, 5, 4, 5]);
    assert_eq!(counts("a b"), [1, 0, 0, 1]);
}

#[test]
fn a_compilers_words_are_the_cause_only_where_no_test_failed() {
    let output = "error[E0425]: cannot find value `x` in this scope\n --> src/lib.rs:1:1\n\nerror: could not compile `a`\n";
    let codes = |report, exit_code| {
        let problems = judged(report, exit_code, output, "").problems;
        problems
            .iter()
            .filter(|problem| problem.code == "E0425")
            .count()
    };
    assert_eq!(
        [
            codes(Report::default(), 101),
            codes(named("a!"), 101),
            codes(named("a"), 0)
        ],
        [1, 0, 0]
    );
}

#[test]
fn a_crash_is_told_from_a_failure_by_its_exit_code() {
    for (code, is_crash) in [
        (1, false),
        (128, false),
        (255, false),
        (139, true),
        (-1073741819, true),
    ] {
        assert_eq!(crashed("", Some(code)), is_crash, "{code}");
    }
}
