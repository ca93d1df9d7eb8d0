//! Tests' names and results, as `cargo test`, nextest, `dotnet test`, TAP, `node --test`, Jest, Vitest,
//! pytest, unittest and `go test` print them, or as plain `PASS name` and `FAIL name` lines.

use lab_base::pattern;
use lab_protocol::tasks::TestResult;

pub fn read(output: &str) -> Vec<TestResult> {
    let forms = [
        pattern!(r"^test (?<id>.+?)(?: - should panic)? \.\.\. (?<word>ok|FAILED)\b"),
        pattern!(
            r"^\s*(?<word>Passed|Failed|passed|failed|Correctas|Con error) (?<id>\S.*?) [\[(](?:< )?\d[\d a-z]*[\])]$"
        ),
        pattern!(r"^\s*(?<word>ok|not ok) \d+ (?:- )?(?<id>[^#]+?)\s*$"),
        pattern!(r"^\s*(?<word>[✔✓√✖✕×]) (?<id>.+?)(?: \(?[\d.]+ ?m?s\)?)?$"),
        pattern!(r"^(?<id>\S+::\S+) (?<word>PASSED|FAILED|ERROR)\b"),
        pattern!(r"^(?<id>\w+) \([\w.]+\) \.\.\. (?<word>ok|FAIL|ERROR)$"),
        pattern!(r"^(?<word>ERROR): (?<id>\w+) \([\w.]+\)$"),
        pattern!(r"^\s+(?<word>PASS|FAIL) \[ *[\d.]+s\] (?:\([ \d/]+\) )?\S+ (?<id>\S+)$"),
        // A number alone is a count, as in `FAIL: 0`.
        pattern!(r"^(?:\s*--- )?(?<word>PASS|FAIL|FAILED):? (?<id>[^\s(\d]\S*?|\d+[^\s\d,/]\S*?):?(?:\s|$)"),
    ];
    let mut tests: Vec<TestResult> = Vec::new();
    let mut places = std::collections::HashMap::new();
    for found in output.lines().filter_map(|line| forms.iter().find_map(|form| form.captures(line))) {
        let ok = ["ok", "Passed", "passed", "Correctas", "✔", "✓", "√", "PASSED", "PASS"]
            .contains(&&found["word"]);
        // Node's heading and its mark for a skipped test, and ESLint's count of warnings, look like results.
        if !pattern!(r"^failing tests:| # |^\d+ problems? \(").is_match(&found["id"]) {
            let place = *places.entry(found["id"].to_owned()).or_insert(tests.len());
            match tests.get_mut(place) {
                Some(earlier) => earlier.ok &= ok,
                None => tests.push(TestResult { id: found["id"].to_owned(), ok, ..TestResult::default() }),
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
    let forms = [
        pattern!(r"^test (.+?) \.\.\. ignored\b"),
        pattern!(r"^\s*(?:Skipped|skipped|○ skipped|↓) (\S.*?)(?: [\[(][^\[(]*[\])])?$"),
        pattern!(r"^\s*(?:ok \d+ (?:- )?|[﹣✔] )(.+?)(?: \([\d.]+ms\))? # (?i:skip)"),
        pattern!(r"^(\S+::\S+) SKIPPED\b"),
        pattern!(r"^(\w+) \([\w.]+\) \.\.\. skipped"),
        pattern!(r"^(?:\s*--- )?SKIP:? (\S+)"),
    ];
    output
        .lines()
        .filter_map(move |line| Some(forms.iter().find_map(|form| form.captures(line))?.get(1)?.as_str()))
}

/// Whether a framework's own summary counts a failure, or TAP ends short of its plan. A pipe into `tee` hides its exit code.
pub fn counts_a_failure(output: &str) -> bool {
    let planned =
        pattern!(r"(?m)^1\.\.(\d+)$").captures_iter(output).filter_map(|plan| plan[1].parse::<u32>().ok());
    let reported = pattern!(r"(?m)^(?:not )?ok\b").find_iter(output).count();
    planned.map(|plan| plan as usize).sum::<usize>() > reported || pattern!(
        r"(?m)^(?:test result: FAILED|Failed! |Con error! |Bail out!|Test Run Failed|FAILED \(\w+=|FAIL\t|[#ℹ] fail [1-9]|\s*Tests:?\s+[1-9]\d* failed|\s+[1-9]\d* failing$|(?:=+ )?(?:\d+ \w+, )*[1-9]\d* (?:failed|errors?)\b.* in [\d.]+s)"
    )
    .is_match(output)
}

/// Whether the tests' process died, so that some may never have run.
pub fn crashed(output: &str, exit_code: Option<i32>) -> bool {
    let said =
        pattern!(r"overflowed its stack|Stack overflow|\(signal: \d|Segmentation fault|Test Run Aborted");
    exit_code.is_some_and(|code| !(0..=128).contains(&code) && code != 255) || said.is_match(output)
}

/// Whether a run that named no test also counted none. An unknown command is judged by its exit code.
pub fn found_none(output: &str, command: &str, exited_well: bool) -> bool {
    let counted = pattern!(
        r"(?im)\b[1-9]\d* (?:passed|failed|passing|failing)\b|\b(?:passed|failed|succeeded|superado|con error):\s*[1-9]|^[\Wℹ]*(?:pass|fail) [1-9]|^Ran [1-9]|^ok\s+\S+\s+(?:[\d.]+s|\(cached\))(?:\s+coverage.*)?$"
    );
    let none = pattern!(
        r"(?im)^test result: ok\. 0 passed|^running 0 tests|No test (?:is available|matches|files found)|\[no test files\]|^(?:Skipped|Omitidas)! |no tests? (?:were )?(?:found|ran|to run|specified)|zero tests ran|^[\Wℹ]*(?:tests|pass) 0$|^Ran 0 tests|^1\.\.0|\b0 passing|total(?: tests)?:\s*0\b|No hay ninguna prueba|\b[1-9]\d* skipped"
    );
    // `dotnet test` prints nothing and succeeds in a project that has no tests.
    let always_counts =
        pattern!(r"(?:^|[\s/\\])(?:dotnet|cargo)(?:\.exe)? test\b").is_match(command) && exited_well;
    let unittest = pattern!(r"(?m)^Ran (\d+) tests? .*\s+OK \(skipped=(\d+)\)").captures(output);
    if unittest.is_some_and(|counts| counts[1] == counts[2]) {
        return true;
    }
    // A file passes even if all its tests were skipped.
    let mut lines =
        output.lines().filter(|line| !line.contains("Test Files") && !line.contains("Test Suites"));
    !lines.any(|line| counted.is_match(line)) && (always_counts || none.is_match(output))
}
