//! What a test command's output says: which tests ran, and why any failed. It reads `cargo test`,
//! `dotnet test`, TAP, `node --test`, Jest, Vitest, pytest, and plain `PASS name` and `FAIL name` lines.

use lab_protocol::tasks::{Attempt, Ending, TestResult};

use super::causes::{Failure, of_failure, pattern};
use super::config::Rule;
use super::verdict::names;

/// Fills in a run whose `ending` so far tells only how its command exited.
pub fn judge(attempt: &mut Attempt, output: &str, command: &str, wanted: &[String], rules: &[Rule]) {
    if attempt.ending == Ending::Interrupted {
        return;
    }
    let all = results(output);
    let is_wanted = |id: &str| wanted.is_empty() || wanted.iter().any(|pattern| names(pattern, id));
    attempt.tests = all.iter().filter(|test| is_wanted(&test.id)).cloned().collect();
    let exited_well = attempt.ending == Ending::Passed;
    let absent = missing(wanted, &attempt.tests);
    if attempt.ending == Ending::TimedOut {
        attempt.detail = absent;
    } else if attempt.tests.iter().any(|test| !test.ok) {
        attempt.ending = Ending::Failed;
    } else if let Some(absent) = absent.as_ref().filter(|_| exited_well || !all.is_empty()) {
        (attempt.ending, attempt.detail) = (Ending::NoTests, Some(absent.clone()));
    } else if all.is_empty() && found_none(output, command, exited_well) {
        attempt.ending = Ending::NoTests;
    } else if !wanted.is_empty() && absent.is_none() && all.iter().any(|test| !test.ok) {
        (attempt.ending, attempt.detail) =
            (Ending::Passed, Some("only tests outside this task failed".into()));
    }
    if attempt.ending == Ending::Failed || attempt.tests.iter().any(|test| !test.ok) {
        let failed: Vec<&str> =
            attempt.tests.iter().filter(|test| !test.ok).map(|test| test.id.as_str()).collect();
        let failures = match failed[..] {
            [] => vec![failure(None, output, attempt.exit_code)],
            [only] if all.iter().filter(|test| !test.ok).count() == 1 => {
                vec![failure(Some(only), section(output, only, &all).unwrap_or(output), None)]
            }
            _ => failed
                .iter()
                .map(|id| failure(Some(id), section(output, id, &all).unwrap_or(""), None))
                .collect(),
        };
        attempt.problems = failures.into_iter().map(|failure| of_failure(failure, rules)).collect();
    }
}

/// Says which of the wanted tests did not run, if any.
pub fn missing(wanted: &[String], ran: &[TestResult]) -> Option<String> {
    let absent = wanted.iter().filter(|pattern| !ran.iter().any(|test| names(pattern, &test.id)));
    let absent = absent.map(String::as_str).collect::<Vec<_>>().join(", ");
    (!absent.is_empty()).then(|| format!("no result for {absent}"))
}

fn results(output: &str) -> Vec<TestResult> {
    let forms = [
        pattern!(r"^test (?<id>.+?)(?: - should panic)? \.\.\. (?<word>ok|FAILED)\b"),
        pattern!(
            r"^\s*(?<word>Passed|Failed|passed|failed|Correctas|Con error) (?<id>\S.*?) [\[(](?:< )?\d[\d a-z]*[\])]$"
        ),
        pattern!(r"^\s*(?<word>ok|not ok) \d+ (?:- )?(?<id>[^#]+?)\s*$"),
        pattern!(r"^\s*(?<word>[✔✓√✖✕×]) (?<id>.+?)(?: \(?[\d.]+ ?m?s\)?)?$"),
        pattern!(r"^(?<id>\S+::\S+) (?<word>PASSED|FAILED|ERROR)\b"),
        pattern!(r"^(?:--- )?(?<word>PASS|FAIL|FAILED):? (?<id>[^\s(]\S*?):?(?:\s|$)"),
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

/// Whether a run that named no test also counted none. An unknown command is judged by its exit code.
fn found_none(output: &str, command: &str, exited_well: bool) -> bool {
    let counted = pattern!(
        r"(?im)\b[1-9]\d* (?:passed|failed|passing|failing)\b|\b(?:passed|failed|succeeded|superado|con error):\s*[1-9]|^[\Wℹ]*(?:pass|fail) [1-9]|^Ran [1-9]"
    );
    let none = pattern!(
        r"(?im)^test result: ok\. 0 passed|^running 0 tests|No test (?:is available|matches|files found)|no tests? (?:were )?(?:found|ran|to run|specified)|zero tests ran|^[\Wℹ]*(?:tests|pass) 0$|^Ran 0 tests|^1\.\.0|\b0 passing|total(?: tests)?:\s*0\b|No hay ninguna prueba|\b[1-9]\d* skipped"
    );
    // `dotnet test` prints nothing and succeeds in a project that has no tests.
    let always_counts =
        pattern!(r"(?:^|[\s/\\])(?:dotnet|cargo)(?:\.exe)? test\b").is_match(command) && exited_well;
    // A file passes even if all its tests were skipped.
    let mut lines =
        output.lines().filter(|line| !line.contains("Test Files") && !line.contains("Test Suites"));
    !lines.any(|line| counted.is_match(line)) && (always_counts || none.is_match(output))
}

/// The part of the output that tells why the test `id` failed.
fn section<'a>(output: &'a str, id: &str, all: &[TestResult]) -> Option<&'a str> {
    let heads = pattern!(
        r"(?m)^\s*(?:---- |Failed |failed |Con error |Passed |passed |not ok |ok \d|[✖●] |_{3,} |FAIL|PASS|--- FAIL).*"
    );
    let heads: Vec<_> = heads.find_iter(output).collect();
    let short = id.rsplit("::").next().unwrap_or(id);
    // A longer name that holds this one heads another test's part.
    let is_own = |head: &str| {
        head.contains(short)
            && !all
                .iter()
                .any(|other| other.id != id && other.id.len() >= id.len() && head.contains(&other.id))
    };
    let own = heads.iter().enumerate().filter(|(_, head)| is_own(head.as_str()));
    own.map(|(index, head)| {
        &output[head.start()..heads.get(index + 1).map_or(output.len(), |next| next.start())]
    })
    .max_by_key(|part| part.len())
}

/// The exception or the assertion in `text`. Nothing else of it is kept.
fn failure(test: Option<&str>, text: &str, exit_code: Option<i32>) -> Failure {
    let joined = |lines: &str| {
        lines.lines().map(str::trim).filter(|line| !line.is_empty()).take(6).collect::<Vec<_>>().join(" ")
    };
    let test = test.map(String::from);
    if let Some(found) = pattern!(r"panicked at [^\n]*\n((?:[^\n]+\n?){1,6})").captures(text) {
        let message = joined(
            found[1]
                .split("note: ")
                .next()
                .unwrap_or_default()
                .split("stack backtrace")
                .next()
                .unwrap_or_default(),
        );
        // `assert!` with a message of its own looks like any `panic!`, so only the runtime's own panics count as exceptions.
        let of_runtime = pattern!(r"^(?:called `|index out of|attempt to |not (?:yet )?implemented|internal error|capacity overflow|RefCell|already |byte index|range |slice )").is_match(&message);
        return Failure {
            test,
            types: of_runtime.then(|| "panic".to_owned()).into_iter().collect(),
            message,
        };
    }
    // Node's TAP output has the message and the type on lines of their own.
    let in_tap = pattern!(r#"(?m)^\s+error: ['"]?(.*?)['"]?\n\s+code: .*\n\s+name: '(\w+)'"#).captures(text);
    if let Some(found) = in_tap.filter(|found| &found[2] != "AssertionError") {
        return Failure { test, types: vec![found[2].to_owned()], message: found[1].to_owned() };
    }
    let thrown = pattern!(
        r"(?:^|[\s(])((?:\w+\.)*(?:[A-Z]\w*)?Exception|(?:\w+\.)*[A-Z]\w*Error|Error)(?: \[\w+\]| \(0x\w+\))?\s?: ?([^\n]*(?:\n+[ \t]*(?:[Ee]xpected|[Aa]ctual|But was|[\d.]+ !=)[^\n]*)*)"
    );
    if let Some(found) = thrown.captures(text) {
        let is_assertion =
            pattern!(r"Assert|^Xunit\.|^NUnit\.").is_match(&found[1]) || found[2].starts_with("expect(");
        return Failure {
            test,
            types: (!is_assertion).then(|| found[1].to_owned()).into_iter().collect(),
            message: joined(&found[2]),
        };
    }
    let compared = pattern!(
        r"(?im)^.*\b(?:assert\w*|expected|esperad[oa]|esperaba|actual|but was|received|obtenido)\b.*$"
    );
    let message = joined(&compared.find_iter(text).map(|line| line.as_str()).collect::<Vec<_>>().join("\n"));
    let message = match exit_code {
        _ if !message.is_empty() => message,
        Some(code) => format!("the command exited with {code}"),
        None => "the test failed".into(),
    };
    Failure { test, types: Vec::new(), message }
}
