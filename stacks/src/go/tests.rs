//! `go test`.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use lab_base::pattern;
use serde::Deserialize;

use crate::exceptions::Failure;
use crate::test_output::failures::failure;
use crate::test_output::lines::Lines;
use crate::test_output::{Case, Report, State, TestFormat};

pub const GO: TestFormat = TestFormat {
    name: "`go test`",
    command: r"go(?:\.exe)? test",
    // Events go to the standard output, so what follows a pipe would get them too.
    ask: |_, launch| {
        let is_piped = launch.is_line
            && launch
                .words
                .iter()
                .any(|word| word.contains(['|', '>']) && word != "2>&1");
        if !is_piped && !launch.has("-json") && !launch.has("-C") {
            launch.insert("go", Some("test"), &["-json"]);
        }
        Ok(())
    },
    lines: Lines {
        cases: &[r"^ *--- (?:(?<ok>PASS)|(?<skip>SKIP)|FAIL): (?<id>\S+) \([0-9.]+s\)$"],
        stops: r"^panic: .*|^fatal error: .*|^FAIL\t.* \[(?:build|setup) failed\]",
        headings: "=== (?:RUN|NAME)|--- FAIL",
        ..Lines::BLANK
    },
    refine: |output, report| {
        if output.lines().any(|line| event(line).is_some()) {
            *report = of_events(output);
        } else {
            of_packages(output, report);
        }
        skip_hollow_parents(report);
    },
    stops_early: "-failfast",
    ..TestFormat::BLANK
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: Option<String>,
    output: String,
}

fn event(line: &str) -> Option<Event> {
    let is_one = line.starts_with('{') && line.contains(r#""Action":"#);
    serde_json::from_str(Some(line).filter(|_| is_one)?).ok()
}

/// The output as `go test -v` prints it, less its lines of progress.
pub fn readable(output: &str) -> Cow<'_, str> {
    if !output.contains(r#""Action":"#) {
        return output.into();
    }
    let lines = output
        .split_inclusive('\n')
        .map(|line| event(line).map_or(line.to_owned(), |event| event.output));
    lines
        .filter(|line| !line.starts_with("=== "))
        .collect::<String>()
        .into()
}

/// `TestWall` for the subtest `TestWall/tall`, in any letter case.
pub fn parent(test: &str) -> Option<&str> {
    let (top, _) = test.split_once('/')?;
    let is_go = pattern!(r"(?i)^(?:test|fuzz)\w+/\S*$").is_match(test) && !test.contains("::");
    is_go.then_some(top)
}

fn of_events(output: &str) -> Report {
    let mut report = Report::default();
    // By package and test, what each that is running has printed.
    let mut running = BTreeMap::<(String, String), String>::new();
    let (mut failing, mut printed) = (HashSet::new(), HashMap::<String, String>::new());
    for Event {
        action,
        package,
        test,
        output,
    } in output.lines().filter_map(event)
    {
        let state = match &*action {
            "pass" | "bench" => Some(State::Passed),
            "skip" => Some(State::Skipped),
            "fail" => Some(State::Failed),
            _ => None,
        };
        match (test, state) {
            (Some(test), None) if action == "run" => {
                drop(running.insert((package, test), String::new()))
            }
            (Some(test), None) => running
                .get_mut(&(package, test))
                .into_iter()
                .for_each(|said| *said += &output),
            (Some(test), Some(state)) => {
                let said = running
                    .remove(&(package.clone(), test.clone()))
                    .unwrap_or_default();
                let failure = (state == State::Failed).then(|| reason(&said));
                if failure
                    .as_ref()
                    .is_some_and(|failure| !failure.types.is_empty())
                {
                    report.stopped = Some(format!("{test} panicked, which ends its package"));
                }
                if state == State::Failed {
                    failing.insert(package.clone());
                }
                report.cases.push(Case {
                    failure,
                    ..Case::new(test, Some(&package), state)
                });
            }
            (None, Some(state)) => {
                report.runs += 1;
                if state == State::Failed && !failing.contains(&package) {
                    // It may have panicked as it was set up.
                    let panic = printed
                        .get(&package)
                        .map(|said| reason(said))
                        .filter(|failure| !failure.types.is_empty());
                    report.unloaded.extend(panic.map(|failure| Case {
                        failure: Some(failure),
                        ..Case::new(package.clone(), Some(&package), State::Failed)
                    }));
                    report
                        .stopped
                        .get_or_insert(format!("the package {package} failed as a whole"));
                }
            }
            (None, None) => *printed.entry(package).or_default() += &output,
        }
    }
    // A benchmark starts as a test does, and has no event for its end.
    for ((package, test), said) in running
        .into_iter()
        .filter(|((_, test), _)| !test.starts_with("Benchmark"))
    {
        report.stopped = Some(format!("{test} never ended"));
        if said.contains("panic: ") {
            report.cases.push(Case {
                failure: Some(reason(&said)),
                ..Case::new(test, Some(&package), State::Failed)
            });
        }
    }
    explain_parents(&mut report);
    report
}

fn reason(said: &str) -> Failure {
    if let Some(found) =
        pattern!(r"(?m)^(?:panic|fatal error): (.*?)(?: \[recovered.*)?$(?s:.*)^goroutine ")
            .captures(said)
    {
        return Failure {
            trace: said.into(),
            ..failure(Some("panic"), &found[1])
        };
    }
    let own = said
        .lines()
        .filter(|line| !pattern!("^ *(?:===|---) ").is_match(line));
    failure(None, &own.collect::<Vec<_>>().join("\n"))
}

/// A test that fails only through a subtest has that subtest's reason.
fn explain_parents(report: &mut Report) {
    let mut reasons = HashMap::new();
    for case in &mut report.cases {
        let Some(failure) = &mut case.failure else {
            continue;
        };
        if let Some(inner) = reasons
            .remove(&(case.file.clone(), case.id.clone()))
            .filter(|_| failure.message.is_empty())
        {
            *failure = inner;
        }
        if let Some((parent, _)) = case.id.rsplit_once('/') {
            reasons.insert((case.file.clone(), parent.to_owned()), failure.clone());
        }
    }
}

/// Without `-v`, a package's line is all that is said of the tests that passed.
fn of_packages(output: &str, report: &mut Report) {
    let packages = || pattern!(r"(?m)^(ok  |FAIL|\?   )\t\S+(.*)").captures_iter(output);
    report.runs = packages().count();
    let has_tests = |package: &regex::Captures| {
        &package[1] == "ok  " && !package[2].contains("[no tests to run]")
    };
    report.is_partial = !output.contains("=== RUN")
        && packages().any(|package| has_tests(&package) || &package[1] == "FAIL");
    if !report.has_failure() && packages().any(|package| &package[1] == "FAIL") {
        report.stopped = Some("a package failed as a whole".into());
    }
}

/// Go says that a test passed even if each of its subtests was skipped.
fn skip_hollow_parents(report: &mut Report) {
    let mut ran = HashMap::<(Option<String>, String), bool>::new();
    let mut deepest_first: Vec<&mut Case> = report.cases.iter_mut().collect();
    deepest_first.sort_by_key(|case| std::cmp::Reverse(case.id.len()));
    for case in deepest_first {
        if case.state == State::Passed
            && ran.get(&(case.file.clone(), case.id.clone())) == Some(&false)
        {
            case.state = State::Skipped;
        }
        for (at, _) in case.id.match_indices('/') {
            *ran.entry((case.file.clone(), case.id[..at].to_owned()))
                .or_default() |= case.state != State::Skipped;
        }
    }
}
