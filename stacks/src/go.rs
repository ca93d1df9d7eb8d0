//! Go modules.

use crate::test_output::TestFormat;
use crate::{Commands, Stack};

pub const STACK: Stack = Stack {
    name: "Go",
    markers: &["go.mod"],
    sources: &["go.mod", "go.sum", "/*.go"],
    programs: &["go"],
    builds: &["go {build,test,run}"],
    runs: &["go {test,run}"],
    looks_up: &["go doc"],
    commands: |_| Commands {
        build: vec!["go", "build", "./..."],
        test: vec!["go", "test", "-v", "./..."],
        checks: vec![
            ("build", "go build ./...".into()),
            ("test", "go test ./...".into()),
        ],
    },
    ..Stack::BLANK
};

/// `go test -v`, whose results are plain `PASS name` and `FAIL name` lines, as a script may print them too.
pub const TESTS: TestFormat = TestFormat {
    // A number alone is a count, as in `FAIL: 0`.
    results: &[
        r"^(?:\s*--- )?(?:(?<ok>PASS)|FAIL|FAILED):? (?<id>[^\s(\d]\S*?|\d+[^\s\d,/]\S*?):?(?:\s|$)",
    ],
    skipped: &[r"^(?:\s*--- )?SKIP:? (\S+)"],
    headings: &["FAIL|PASS|--- FAIL"],
    counts_a_failure: &[r"FAIL\t"],
    counts_some: &[r"^ok\s+\S+\s+(?:[\d.]+s|\(cached\))(?:\s+coverage.*)?$"],
    counts_none: &[r"\[no test files\]"],
    ..TestFormat::BLANK
};
