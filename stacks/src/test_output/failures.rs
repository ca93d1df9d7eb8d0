//! The exception or the assertion behind each failed test, and its cause.

use std::cell::LazyCell;

use lab_base::pattern;
use lab_protocol::tasks::Problem;

use super::judge::crashed;
use super::{Case, FORMATS, Report, State, Terms};
use crate::compilers::without_colours;
use crate::exceptions::{Failure, NOT_DEPLOYED, of_failure_with};
use crate::python;

/// More failures than an attempt records get no search through the output.
const MAX_SEARCHED: usize = 500;

/// One for each of `failed`, or else one for the whole command.
pub(super) fn problems<'a>(
    failed: impl Iterator<Item = &'a Case>,
    report: &Report,
    output: &str,
    exit_code: Option<i32>,
    terms: &Terms,
) -> Vec<Problem> {
    let is_alone = report.counts().failed + report.unloaded.len() as u64 == 1;
    let heads = LazyCell::new(|| headings(output));
    let of_test = |(number, case): (usize, &Case)| {
        let printed = || {
            let text = (number < MAX_SEARCHED)
                .then(|| section(output, &heads, &case.id, report))
                .flatten();
            // Some frameworks print the reason before the test's name.
            text.and_then(reason)
                .or_else(|| is_alone.then(|| reason(output))?)
        };
        let found = case.failure.clone().or_else(printed);
        Failure {
            test: Some(case.id.clone()),
            ..found.unwrap_or_else(|| failure(None, "the test failed"))
        }
    };
    let mut failures: Vec<Failure> = failed.enumerate().map(of_test).collect();
    // The failure of a test outside the batch is not the task's, and nothing says what caused a crash.
    if failures.is_empty() && report.cases.iter().all(|case| case.state != State::Failed) {
        let silent = failure(
            None,
            &format!("the command exited with {}", exit_code.unwrap_or_default()),
        );
        let has_ended = !crashed(output, exit_code) && report.stopped.is_none();
        let lacking = pattern!(NOT_DEPLOYED)
            .find(output)
            .map(|line| failure(None, line.as_str()));
        failures.extend(
            lacking
                .or_else(|| reason(output))
                .or(has_ended.then_some(silent)),
        );
    }
    let project = LazyCell::new(|| python::causes::Project::read(terms.folder));
    let of_python = |failure: &Failure| {
        python::causes::Project::may_explain(failure).then(|| project.cause(failure))?
    };
    failures
        .into_iter()
        .map(|failure| of_failure_with(failure, terms.rules, of_python))
        .collect()
}

fn headings(output: &str) -> Vec<regex::Match<'_>> {
    let starts = FORMATS
        .iter()
        .map(|format| format.lines.headings)
        .filter(|start| !start.is_empty());
    super::lines::compiled(&format!(
        r"^[ \t]*(?:{}).*",
        starts.collect::<Vec<_>>().join("|")
    ))
    .find_iter(output)
    .collect()
}

/// The part of the output that tells why the test `id` failed.
fn section<'a>(
    output: &'a str,
    heads: &[regex::Match],
    id: &str,
    report: &Report,
) -> Option<&'a str> {
    let short = id.rsplit("::").next().unwrap_or(id);
    // A longer name that holds this one heads another test's part.
    let is_own = |head: &str| {
        head.contains(short)
            && !report.cases.iter().any(|other| {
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

/// The exception or the assertion in `text`.
pub fn reason(text: &str) -> Option<Failure> {
    panicked(text)
        .or_else(|| python::tests::raised(text))
        .or_else(|| thrown_in_tap(text))
        .or_else(|| thrown(text))
        .or_else(|| compared(text))
}

/// The same in a text that a framework gives as one test's failure, and nothing else.
pub fn said(text: &str) -> Failure {
    let text = without_colours(text);
    let before_frames = pattern!(r"\n\s+at ")
        .split(&text)
        .next()
        .unwrap_or_default();
    reason(before_frames).unwrap_or_else(|| failure(None, before_frames))
}

pub fn failure(exception: Option<&str>, lines: &str) -> Failure {
    let lines: Vec<&str> = lines
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .take(6)
        .collect();
    Failure {
        types: exception.into_iter().map(String::from).collect(),
        message: lines.join(" "),
        ..Failure::default()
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

pub fn thrown(text: &str) -> Option<Failure> {
    let exception = pattern!(
        r"(?:^|[\s(])((?:\w+[.+$])*(?:[A-Z]\w*)?Exception|(?:\w+\.)*[A-Z]\w*Error|Error)(?: \[\w+\]| \(0x\w+\))?\s?: ?([^\n]*(?:\n+[ \t]*(?:[Ee]xpected|[Aa]ctual|Received|But was|[\d.]+ !=)[^\n]*)*)"
    );
    let mut found = exception.captures(text)?;
    // These only carry the exception that matters.
    while pattern!(r"\b(?:Aggregate|TargetInvocation|TypeInitialization)Exception$")
        .is_match(&found[1])
        && let Some(inner) = exception.captures_at(text, found.get(2)?.start())
    {
        found = inner;
    }
    let is_assertion = pattern!(r"Assert|^Xunit\.|^NUnit\.|^org\.opentest4j\.").is_match(&found[1])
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
