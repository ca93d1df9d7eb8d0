//! What a test command did: which tests ran, whether that was all of them, and why any failed.

pub(crate) mod failures;
mod judge;
pub(crate) mod junit;
pub(crate) mod lines;
mod plain;
mod report;
mod run;

use std::path::Path;

pub use judge::{Terms, judge};
use lab_base::pattern;
use lab_protocol::tasks::TestResult;
use lines::{Lines, compiled};
pub use report::Report;
pub(crate) use report::{Case, Counts, State};
pub use run::{Launch, TestRun};

use crate::{cargo, dotnet, go, jvm, node, python};

static FORMATS: &[TestFormat] = &[
    cargo::tests::LIBTEST,
    cargo::tests::NEXTEST,
    dotnet::tests::DOTNET,
    node::tests::JEST,
    node::tests::VITEST,
    node::tests::NODE,
    node::tests::BUN,
    node::tests::MOCHA,
    python::tests::PYTEST,
    python::tests::UNITTEST,
    go::tests::GO,
    jvm::MAVEN_TESTS,
    jvm::GRADLE_TESTS,
    plain::TAP,
    plain::WORDS,
];

/// A test framework: how it is started, how it is asked for its results, and how they read.
pub(crate) struct TestFormat {
    pub name: &'static str,
    /// Matches the words that start it, after any launcher.
    pub command: &'static str,
    /// Has it write its own results, by a variable or an option.
    pub ask: fn(&TestRun, &mut Launch) -> std::io::Result<()>,
    pub files: Option<Files>,
    /// What it prints. This stands in where there is no file.
    pub lines: Lines,
    /// Corrects what `lines` found in an output.
    pub refine: fn(&str, &mut Report),
    /// Matches a command line under which it may stop at a failure, and not say so.
    pub stops_early: &'static str,
    /// It succeeds in silence in a project that has no tests.
    pub may_be_silent: bool,
}

/// A framework's result files.
pub(crate) struct Files {
    pub place: Place,
    /// From a file's text and the project's folder. `None` if it is no such file, or is cut short.
    pub read: fn(&str, &Path) -> Option<Report>,
}

/// Where result files are, as a glob.
pub(crate) enum Place {
    /// In the folder that Lab made for the run.
    Asked(&'static str),
    /// In the project. Only those that the run wrote count.
    Project(&'static str),
}

impl TestFormat {
    pub const BLANK: Self = Self {
        name: "",
        command: "",
        ask: |_, _| Ok(()),
        files: None,
        lines: Lines::BLANK,
        refine: |_, _| {},
        stops_early: "",
        may_be_silent: false,
    };

    fn is_started_by(&self, line: &str) -> bool {
        if self.command.is_empty() {
            return false;
        }
        let pattern = format!(r#"^(?:{})(?:["']?\s|["']?$)"#, self.command);
        programs(line).any(|words| compiled(&pattern).is_match(words))
    }

    fn read_output(&self, output: &str) -> Option<Report> {
        let mut report = self.lines.read(output);
        (self.refine)(output, &mut report);
        report.is_recognised().then_some(report)
    }
}

/// Each command of a line from its program's name on, and likewise after each of its launchers.
fn programs(line: &str) -> impl Iterator<Item = &str> {
    let launcher = pattern!(
        r#"^(?:\w+=(?:"[^"]*"|'[^']*'|\S*)|-\S*|[0-9]+[sm]?|uvx?|run|exec|x|poetry|pipenv|pdm|hatch|npx|bunx?|pnpm|yarn|npm|cross-env|env|timeout|time|nice|sh|bash|xvfb-run|dotenv|c8|nyc|coverage|node|py|python[0-9.]*)(?:\.exe)?\s+["']?"#
    );
    fn without_folder(words: &str) -> &str {
        let folder = pattern!(r"^[^\s=]*[/\\]").find(words);
        &words[folder.map_or(0, |folder| folder.end())..]
    }
    line.split(['&', '|', ';', '\n']).flat_map(|command| {
        std::iter::successors(Some(without_folder(command.trim())), |words| {
            Some(without_folder(&words[launcher.find(words)?.end()..]))
        })
    })
}

/// Whether a command runs tests, by a framework or by a project's usual script.
pub fn is_test_command(line: &str) -> bool {
    let usual = pattern!(
        r"^(?:(?:npm|pnpm|yarn|bun) (?:run )?(?:t|test(?::\S+)?)|(?:make|just) test|tox)(?:\s|$)"
    );
    let runs_none = pattern!(
        r"\s(?:--(?:help|version|co|collect-only|no-run|list|listTests|list-tests|fixtures)|-h|-DskipTests\S*|-x test|vitest list)(?:\s|$)"
    );
    let tests = programs(line).any(|words| usual.is_match(words))
        || FORMATS.iter().any(|format| format.is_started_by(line));
    tests && !runs_none.is_match(line)
}

/// What the output says, in the formats among `formats` that recognise it. A summary outranks loose lines.
fn read_output<'a>(
    formats: impl IntoIterator<Item = &'a TestFormat>,
    output: &str,
) -> Vec<(&'a TestFormat, Report)> {
    let mut found: Vec<_> = formats
        .into_iter()
        .filter_map(|format| Some((format, format.read_output(output)?)))
        .collect();
    if found.iter().any(|(_, report)| report.runs > 0) {
        found.retain(|(_, report)| report.runs > 0);
    }
    found
}

/// Whether some output shows tests that passed, or any that failed. `None` if it shows neither.
pub fn shows_success(output: &str) -> Option<bool> {
    let reports = read_output(FORMATS, output);
    if reports.iter().any(|(_, report)| report.has_failure()) {
        return Some(false);
    }
    let is_whole = reports.iter().any(|(_, report)| report.runs > 0);
    is_whole.then_some(true)
}

/// What the output says is not installed, if that kept a command from starting its framework.
pub fn not_installed(output: &str) -> Option<&str> {
    let said = pattern!(
        r"(?m): No module named (pytest)$|^error: no such command: `(\S+)`|^\S*sh: (?:(?:line )?[0-9]+: )?(\S+): (?:command )?not found$|^'(\S+)' is not recognized as|^error: Failed to spawn: `(\S+)`|^Command not found: (\S+)"
    );
    let found = said.captures(output)?;
    Some(found.iter().skip(1).flatten().next()?.as_str())
}

/// Says which of the wanted tests did not run, if any.
pub fn missing(wanted: &[String], ran: &[TestResult]) -> Option<String> {
    let absent = wanted
        .iter()
        .filter(|pattern| !ran.iter().any(|test| names(pattern, &test.id)));
    let absent = absent.map(String::as_str).collect::<Vec<_>>().join(", ");
    (!absent.is_empty()).then(|| format!("no result for {absent}"))
}

/// Whether `pattern` names `test`: its whole name or its last parts, in any letter case, with `*` for
/// any text. The arguments of a parameterised test do not count, and a subtest goes with its parent.
pub fn names(pattern: &str, test: &str) -> bool {
    let (pattern, test) = (pattern.to_lowercase(), test.to_lowercase());
    let bare = test.split(['(', '[']).next().unwrap_or(&test).trim_end();
    let after = |at: usize, end: usize| test[at + 1..end].trim_start();
    let parts = bare
        .match_indices(['.', ':'])
        .flat_map(|(at, _)| [after(at, bare.len()), after(at, test.len())]);
    let titles = test
        .match_indices(" > ")
        .map(|(at, _)| after(at + 1, test.len()));
    let bare_titles = titles
        .clone()
        .filter_map(|title| Some(title.split(['(', '[']).next()?.trim_end()));
    [&test, bare]
        .into_iter()
        .chain(parts)
        .chain(titles)
        .chain(bare_titles)
        .chain(go::tests::parent(&test))
        .any(|name| lab_base::wildcard::matches_text(&pattern, name))
}

/// A test's name less what changes when the code around it does, such as the line of a doctest.
pub fn lasting_name(test: &str) -> &str {
    test.split(" (line ").next().unwrap_or(test)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_lists_every_format() {
        let manual = include_str!("../../../docs/test-results.md");
        for format in FORMATS {
            assert!(
                manual.contains(&format!("\n| {} |", format.name)),
                "{}",
                format.name
            );
        }
    }

    #[test]
    fn a_test_command_is_told_from_a_mention() {
        for line in [
            "pytest -q",
            "uv run python -m pytest",
            "PYTHONPATH=src .venv/bin/pytest tests/a.py",
            "cd web && NODE_OPTIONS='--a --b' npx jest",
            "node --experimental-vm-modules node_modules/jest/bin/jest.js",
            "node --import tsx --test",
            "pnpm run test:unit",
            "./mvnw -q verify",
            "./gradlew :app:test",
            "cargo +nightly nextest run",
            "timeout 60 go test ./...",
            r"C:\dotnet\dotnet.exe test",
        ] {
            assert!(is_test_command(line), "{line}");
        }
        for line in [
            "pip install pytest",
            "uv add pytest",
            "grep jest package.json",
            "cat jest.config.js",
            "yarn add vitest",
            "pytest --collect-only",
            "cargo test --no-run",
            "mvn test-compile",
            "mvn package -DskipTests",
            "python -c 'print(1)'",
            "node --test-only a.js",
        ] {
            assert!(!is_test_command(line), "{line}");
        }
    }

    #[test]
    fn a_pattern_names_whole_parts_of_a_test() {
        for (pattern, test, expected) in [
            ("elm-01", "ELM-01", true),
            ("ELM-01", "ELM-011", false),
            ("ELM-01", "XELM-01", false),
            ("ELM-*", "ELM-02", true),
            ("*-0*b", "EVT-08b", true),
            ("a*a", "a", false),
            ("height", "walls::tests::height", true),
            ("height", "walls.spec.ts > height", true),
            ("adds", "add() > adds", true),
            ("Walls.Height", "Tests.Walls.Height(metres: 3.5)", true),
            ("test_a[x y]", "t.py::test_a[x y]", true),
            ("TestWall", "TestWall/tall", true),
            ("tests", "tests/a.py::test_b", false),
            ("walls", "walls::height", false),
        ] {
            assert_eq!(names(pattern, test), expected, "{pattern} {test}");
        }
    }
}
