//! The exception or the assertion behind each failed test, from the output around its name.

use lab_base::pattern;
use lab_protocol::tasks::{Attempt, TestResult};

use super::results;
use crate::exceptions::Failure;

/// One for each of the attempt's tests that failed, or else one for the whole command. `all` includes
/// the tests that are not the task's.
pub fn read(output: &str, attempt: &Attempt, all: &[TestResult]) -> Vec<Failure> {
    let is_alone = all.iter().filter(|test| !test.ok).count() == 1;
    let of_test = |test: &TestResult| {
        let text = section(output, &test.id, all).unwrap_or(if is_alone { output } else { "" });
        // Some frameworks print the reason before the test's name.
        let reason = reason(text).or_else(|| reason(output).filter(|_| is_alone));
        let silent = || Failure {
            message: "the test failed".into(),
            ..Failure::default()
        };
        Failure {
            test: Some(test.id.clone()),
            ..reason.unwrap_or_else(silent)
        }
    };
    let failures: Vec<Failure> = attempt
        .tests
        .iter()
        .filter(|test| !test.ok)
        .map(of_test)
        .collect();
    if !failures.is_empty() {
        return failures;
    }
    // A crash is no failed assertion, and nothing says what caused it.
    if results::crashed(output, attempt.exit_code) {
        return Vec::from_iter(reason(output).filter(|_| all.iter().all(|test| test.ok)));
    }
    let message = format!(
        "the command exited with {}",
        attempt.exit_code.unwrap_or_default()
    );
    vec![reason(output).unwrap_or(Failure {
        message,
        ..Failure::default()
    })]
}

/// The part of the output that tells why the test `id` failed.
fn section<'a>(output: &'a str, id: &str, all: &[TestResult]) -> Option<&'a str> {
    let heads = pattern!(&format!(
        r"(?m)^\s*{}.*",
        super::any(|format| format.headings)
    ));
    let heads: Vec<_> = heads.find_iter(output).collect();
    let short = id.rsplit("::").next().unwrap_or(id);
    // A longer name that holds this one heads another test's part.
    let is_own = |head: &str| {
        head.contains(short)
            && !all.iter().any(|other| {
                other.id != id && other.id.len() >= id.len() && head.contains(&other.id)
            })
    };
    let own = heads
        .iter()
        .enumerate()
        .filter(|(_, head)| is_own(head.as_str()));
    own.map(|(index, head)| {
        &output[head.start()
            ..heads
                .get(index + 1)
                .map_or(output.len(), |next| next.start())]
    })
    .max_by_key(|part| part.len())
}

/// The exception or the assertion in `text`. Nothing else of it is kept.
fn reason(text: &str) -> Option<Failure> {
    panicked(text)
        .or_else(|| thrown_in_tap(text))
        .or_else(|| thrown(text))
        .or_else(|| compared(text))
}

fn failure(exception: Option<&str>, lines: &str) -> Failure {
    let lines: Vec<&str> = lines
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .take(6)
        .collect();
    Failure {
        test: None,
        types: exception.into_iter().map(String::from).collect(),
        message: lines.join(" "),
    }
}

fn panicked(text: &str) -> Option<Failure> {
    let lines = pattern!(r"panicked at [^\n]*\n((?:[^\n]+\n?){1,6})")
        .captures(text)?
        .get(1)?
        .as_str();
    let message = pattern!("note: |stack backtrace").split(lines).next()?;
    // `assert!` with a message of its own looks like any `panic!`, so only the runtime's own panics count as exceptions.
    let of_runtime = pattern!(
        r"^\s*(?:called `|index out of|attempt to |not (?:yet )?implemented|internal error|capacity overflow|RefCell|already |byte index|range |slice )"
    );
    Some(failure(
        of_runtime.is_match(message).then_some("panic"),
        message,
    ))
}

/// Node's TAP output has the message and the type on lines of their own.
fn thrown_in_tap(text: &str) -> Option<Failure> {
    let found = pattern!(r#"(?m)^\s+error: ['"]?(.*?)['"]?\n\s+code: .*\n\s+name: '(\w+)'"#)
        .captures(text)?;
    (&found[2] != "AssertionError").then(|| failure(Some(&found[2]), &found[1]))
}

fn thrown(text: &str) -> Option<Failure> {
    let exception = pattern!(
        r"(?:^|[\s(])((?:\w+[.+])*(?:[A-Z]\w*)?Exception|(?:\w+\.)*[A-Z]\w*Error|Error)(?: \[\w+\]| \(0x\w+\))?\s?: ?([^\n]*(?:\n+[ \t]*(?:[Ee]xpected|[Aa]ctual|Received|But was|[\d.]+ !=)[^\n]*)*)"
    );
    let mut found = exception.captures(text)?;
    // These only carry the exception that matters.
    while pattern!(r"\b(?:Aggregate|TargetInvocation|TypeInitialization)Exception$")
        .is_match(&found[1])
        && let Some(inner) = exception.captures_at(text, found.get(2)?.start())
    {
        found = inner;
    }
    let is_assertion = pattern!(r"Assert|^Xunit\.|^NUnit\.").is_match(&found[1])
        || found[2].starts_with("expect(");
    Some(failure((!is_assertion).then_some(&found[1]), &found[2]))
}

fn compared(text: &str) -> Option<Failure> {
    let comparison = pattern!(
        r"(?im)^.*(?:\b(?:assert\w*|expected|esperad[oa]|esperaba|actual|but was|received|obtenido)\b|\b(?:got|want|obtuvo):? -?\d|\d ?!= ?-?\d).*$"
    );
    let lines: Vec<&str> = comparison
        .find_iter(text)
        .map(|line| line.as_str())
        .collect();
    (!lines.is_empty()).then(|| failure(None, &lines.join("\n")))
}
