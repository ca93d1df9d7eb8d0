//! pytest and unittest.

use std::path::Path;

use lab_base::pattern;

use crate::exceptions::Failure;
use crate::test_output::failures::failure;
use crate::test_output::junit::{self, Entry};
use crate::test_output::lines::Lines;
use crate::test_output::{Case, Files, Place, Report, State, TestFormat};

pub const PYTEST: TestFormat = TestFormat {
    name: "pytest",
    command: r"py\.?test(?:-3|\.exe)?",
    // A variable reaches it through any launcher or script. This family of the format names each test's file.
    ask: |run, launch| {
        let path = run.path("pytest.xml").replace('\'', r"'\''");
        launch.extend_variable(
            "PYTEST_ADDOPTS",
            &format!("'--junitxml={path}' -o junit_family=xunit1"),
        );
        Ok(())
    },
    files: Some(Files {
        place: Place::Asked("pytest.xml"),
        read,
    }),
    lines: Lines {
        cases: &[
            r"^(?<id>(?<file>[^\s:]+)::\S+?(?:\[.*\])?) (?:(?<ok>PASSED|XPASS)|(?<skip>SKIPPED|XFAIL)|FAILED|ERROR)(?: .*)?$",
            r"^(?:\[gw[0-9]+\] \[ *[0-9]+%\] )?(?:(?<ok>PASSED|XPASS)|(?<skip>SKIPPED|XFAIL)|FAILED|ERROR) (?<id>(?<file>[^\s:]+)::\S+?(?:\[.*?\])?)(?: - .*| *)$",
        ],
        summary: r"^(?:=+ )?((?:[0-9]+ [a-z ]+, )*[0-9]+ (?:passed|failed|errors?|skipped|deselected|x\w+|warnings?|rerun|subtests \w+)|no tests ran) in [0-9.]+s",
        unloaded: r"^ERROR (?<id>[^\s:]+\.py)(?: - .*)?$",
        stops: r"^!{3,} .* !{3,}$|^INTERNALERROR>|maximum crashed workers reached",
        headings: "_{3,} ",
        repeats: true,
        ..Lines::BLANK
    },
    ..TestFormat::BLANK
};

pub const UNITTEST: TestFormat = TestFormat {
    name: "unittest",
    command: r"unittest|manage\.py test",
    lines: Lines {
        // A test with a docstring has that on a line of its own, before the result.
        cases: &[
            r"^(?<id>\w+) \((?<file>[\w.]+)\)(?:\n.*)?? \.\.\. (?:(?<ok>ok)|(?<skip>skipped .*|expected failure))$",
            r"^(?<id>\w+) \((?<file>[\w.]+)\) \.\.\. (?:FAIL|ERROR)$",
            r"^(?:FAIL|ERROR): (?<id>\w+) \((?<file>[\w.]+)\)",
        ],
        summary: r"^(?:Ran [0-9]+ tests? in .*\n\n(?:OK|FAILED|NO TESTS RAN).*|FAILED \(\w+=.*)",
        headings: "ERROR: |FAIL: ",
        repeats: true,
        ..Lines::BLANK
    },
    refine: |_, report| {
        let is_no_test = |case: &mut Case| {
            pattern!("^(?:setUp|tearDown)(?:Class|Module)$").is_match(&case.id)
                || case
                    .file
                    .as_ref()
                    .is_some_and(|class| class.contains("_FailedTest"))
        };
        if let Some(case) = report.cases.extract_if(.., is_no_test).last() {
            report.stopped = Some(format!("{} failed", case.id));
        }
    },
    stops_early: r" (?:-f|--failfast)(?: |$)",
    ..TestFormat::BLANK
};

fn read(text: &str, _: &Path) -> Option<Report> {
    let mut report = junit::read_with(text, |entry, report| {
        let mut case = entry.case(node_id(entry), entry.file);
        if entry.state == State::Failed {
            case.failure = Some(reason(entry));
        }
        if entry.name.is_empty() || (entry.class, entry.name) == ("pytest", "internal") {
            report.stopped = Some("pytest was ended during a test".into());
        } else if entry.message == "collection failure" {
            report.unloaded.push(case);
        } else {
            report.cases.push(case);
        }
    })?;
    // A retry, and an error in a test's teardown, each list the test again.
    report.merge_repeats(|later, earlier| later.state > earlier.state);
    Some(report)
}

/// `tests/test_a.py::TestWall::test_height`, from the dotted name of a class and the file.
fn node_id(entry: &Entry) -> String {
    let file = entry.file.unwrap_or_default().replace('\\', "/");
    if entry.class.is_empty() {
        return if file.is_empty() {
            entry.name.to_owned()
        } else {
            file
        };
    }
    let module = file.strip_suffix(".py").unwrap_or(&file).replace('/', ".");
    match entry
        .class
        .strip_prefix(&module)
        .filter(|rest| rest.is_empty() || rest.starts_with('.'))
    {
        Some(classes) if !file.is_empty() => {
            format!("{file}{}::{}", classes.replace('.', "::"), entry.name)
        }
        // The file is where an inherited test is defined, and so not a part of its name.
        _ => format!("{}::{}", entry.class, entry.name),
    }
}

fn reason(entry: &Entry) -> Failure {
    let message = pattern!(r#"(?s)^failed on \w+ with "(.*)"$"#)
        .captures(entry.message)
        .and_then(|found| found.get(1))
        .map_or(entry.message, |inner| inner.as_str());
    let found = match message {
        "collection failure" => raised(entry.text),
        _ => exception(message),
    };
    Failure {
        trace: entry.text.into(),
        ..found.unwrap_or_else(|| failure(None, message))
    }
}

/// The last exception of a traceback, as Python or pytest prints it.
pub fn raised(text: &str) -> Option<Failure> {
    let of_pytest = pattern!(r"(?m)^E {3}((?:\w+\.)*[A-Z]\w*(?:: .*|$))");
    let of_python = pattern!(r#"(?m)^ +File ".*", line [0-9]+.*\n(?: .*\n)*([\w.]+(?:: .*|$))"#);
    let last = of_pytest
        .captures_iter(text)
        .last()
        .or_else(|| of_python.captures_iter(text).last())?;
    Some(Failure {
        trace: text.into(),
        ..exception(&last[1])?
    })
}

fn exception(line: &str) -> Option<Failure> {
    let found = pattern!(r"(?s)^((?:[\w<>]+\.)*\w+)(?:: (.*)|$)").captures(line)?;
    let is_assertion = ["AssertionError", "Failed"].contains(&&found[1]);
    let message = found.get(2).map_or("", |message| message.as_str());
    Some(failure((!is_assertion).then_some(&found[1]), message))
}
