//! From a compiler's output to errors with causes.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use lab_base::pattern;
use lab_protocol::tasks::{Attempt, FailureCause, Problem};
use regex::Regex;

use crate::api::Api;
use crate::sources::Sources;
use crate::{cargo, dotnet, go, jvm, node};

static COMPILERS: &[Compiler] = &[
    dotnet::COMPILER,
    node::COMPILER,
    cargo::COMPILER,
    go::COMPILER,
    jvm::COMPILER,
];

pub(crate) struct Compiler {
    /// Matches the start of a line that it prints only when it fails.
    pub failed: &'static str,
    /// Its errors in a build's output, each once.
    pub parse: fn(&str) -> Vec<Diagnostic>,
    /// The cause of each.
    pub blame: fn(&[Diagnostic], &Sources, &Api) -> Vec<Problem>,
}

/// One error, as a compiler printed it.
#[derive(Debug, Default, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Diagnostic {
    pub code: String,
    pub message: String,
    pub file: Option<String>,
    pub line: u32,
    pub column: u32,
    /// All that the compiler said of it, where that is more than the message.
    pub notes: String,
}

impl Diagnostic {
    /// The quoted parts of the message. Compilers translate the words around them, but not the names.
    pub fn quoted(&self) -> Vec<&str> {
        let quotes = pattern!(
            r#"(?:^|[^A-Za-zÀ-ÿ0-9])'([^']+)'|"([^"]+)"|`([^`]+)`|[„“«]\s*([^“”»]+?)\s*[“”»]"#
        );
        quotes
            .captures_iter(&self.message)
            .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
            .collect()
    }
}

/// A cause, what it is about, and why.
pub(crate) fn blame(fault: FailureCause, symbol: Option<&str>, note: impl Into<String>) -> Problem {
    let note = Some(note.into()).filter(|note| !note.is_empty());
    Problem {
        fault: Some(fault),
        symbol: symbol.map(String::from),
        note,
        ..Problem::default()
    }
}

/// A program's output as plain lines.
pub fn without_colours(output: &str) -> String {
    pattern!(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|\r")
        .replace_all(output, "")
        .into_owned()
}

/// A pipe into `tee`, or a script that goes on, hides the compiler's exit code.
pub fn says_that_it_failed(output: &str) -> bool {
    pattern!(&format!(
        "(?m)^(?:{})",
        COMPILERS
            .iter()
            .map(|compiler| compiler.failed)
            .collect::<Vec<_>>()
            .join("|")
    ))
    .is_match(output)
}

/// The errors of a test command that compiles first. `project` is asked only if there are any.
pub(crate) fn of_run(output: &str, project: impl FnOnce() -> (Sources, Api)) -> Vec<Problem> {
    let has_code = |compiler: &Compiler| {
        (compiler.parse)(output)
            .iter()
            .any(|error| !error.code.is_empty())
    };
    if !says_that_it_failed(output) && !COMPILERS.iter().any(has_code) {
        return Vec::new();
    }
    let (sources, api) = project();
    of_build(output, &sources, &api)
}

/// The errors of a failed build, each once. `sources` are the C# files.
pub fn of_build(output: &str, sources: &Sources, api: &Api) -> Vec<Problem> {
    let blamed = COMPILERS.iter().flat_map(|compiler| {
        let errors = (compiler.parse)(output);
        (compiler.blame)(&errors, sources, api)
            .into_iter()
            .zip(errors)
    });
    let placed = blamed.map(
        |(
            problem,
            Diagnostic {
                code,
                message,
                file,
                line,
                ..
            },
        )| {
            let short = |file: String| {
                Path::new(&file)
                    .strip_prefix(&sources.folder)
                    .map_or(file.clone(), |inner| {
                        inner.to_string_lossy().replace('\\', "/")
                    })
            };
            Problem {
                code,
                message,
                file: file.map(short),
                line: Some(line).filter(|line| *line > 0),
                ..problem
            }
        },
    );
    placed.collect()
}

/// Errors in MSBuild's form, `FILE(LINE,COLUMN): error CODE: TEXT [PROJECT]`, which tsc shares. MSBuild
/// prints each one twice, and again for each target framework.
pub(crate) fn canonical(output: &str) -> impl Iterator<Item = Diagnostic> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        let place =
            r"(?:\((?<line>\d+)(?:,(?<column>\d+))?[\d,-]*\)\s*:|:(?<row>\d+):(?<col>\d+) -|\s*:)";
        let rest = r"(?:fatal )?error (?<code>[A-Za-z]+\d+)\s*:\s*(?<text>.*?)(?: \[[^\[\]]*proj(?:::[^\]]*)?\])?\s*$";
        Regex::new(&format!(
            r"^\s*(?:\d+(?::\d+)?>)?(?:(?<file>.+?){place}\s*)?{rest}"
        ))
        .expect("a valid pattern")
    });
    let mut seen = HashSet::new();
    let lines = output
        .lines()
        .filter(|line| line.contains("error "))
        .filter_map(|line| LINE.captures(line));
    let errors = lines.map(|found| {
        let number = |names: [&str; 2]| {
            names
                .iter()
                .find_map(|name| found.name(name)?.as_str().parse().ok())
                .unwrap_or(0)
        };
        Diagnostic {
            code: found["code"].to_owned(),
            message: found["text"].to_owned(),
            file: found.name("file").map(|file| file.as_str().to_owned()),
            line: number(["line", "row"]),
            column: number(["column", "col"]),
            notes: String::new(),
        }
    });
    // One error of MSBuild's own may take several lines, each with the same head.
    let key = |error: &Diagnostic| match ["CS", "TS", "NU"]
        .iter()
        .any(|family| error.code.starts_with(family))
    {
        true => error.clone(),
        false => Diagnostic {
            message: String::new(),
            ..error.clone()
        },
    };
    errors.filter(move |error| seen.insert(key(error)))
}

/// The distinct names that the builds invented.
pub fn invented<'a>(
    problems: impl IntoIterator<Item = &'a Problem>,
) -> HashSet<&'a Option<String>> {
    problems
        .into_iter()
        .filter(|problem| problem.fault == Some(FailureCause::A1))
        .map(|problem| &problem.symbol)
        .collect()
}

/// An invented call was written as a call to the API, though the inventory lacks it.
pub fn newly_invented(attempt: &Attempt, earlier: &[Attempt]) -> u64 {
    invented(&attempt.problems)
        .difference(&invented(earlier.iter().flat_map(|made| &made.problems)))
        .count() as u64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sources::Source;
    use crate::{api, test_output};

    /// Splices, drops and repeats pieces of `text`.
    fn mangled(text: &str, random: &mut fastrand::Rng) -> String {
        let mut chars: Vec<char> = text.chars().collect();
        for _ in 0..random.usize(..6) {
            let from = random.usize(..=chars.len());
            let to = (from + random.usize(..12)).min(chars.len());
            let piece = [
                "", "(", ")", "<", ">", ".", "'", "\"", "ñ😀", " new ", " var ", "=", "[", "]",
                "\t", "\n", "?",
            ];
            chars.splice(from..to, random.choice(piece).unwrap().chars());
        }
        chars.into_iter().collect()
    }

    #[test]
    fn no_source_message_or_inventory_makes_the_classifier_panic() {
        let table = include_str!("../../tests/tasks/data/api-surface-2027.tsv");
        let statements: Vec<&str> = include_str!("../../tests/tasks/data/statements.txt")
            .lines()
            .collect();
        let messages = [
            "'Wall' has no 'Flip'",
            "'Wall.Create(Model)' is obsolete: 'x'",
            "Argument 1: 'Acme.Cad' to 'Query<T>'",
            "",
        ];
        let codes = [
            "CS0103", "CS0246", "CS0234", "CS1061", "CS0115", "CS0619", "CS1503", "CS1501",
            "CS0029", "CS0200", "CS7036", "CS0815", "CS0021",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..40 {
            let [current, older] =
                [0, 1].map(|_| api::table::parse(&mangled(table, &mut random)).ok());
            let api = Api {
                current,
                previous: older.into_iter().collect(),
            };
            for _ in 0..25 {
                let text = mangled(
                    random
                        .choice(&statements)
                        .unwrap()
                        .split_once(' ')
                        .unwrap()
                        .1,
                    &mut random,
                );
                let error = |column| {
                    let (code, message) = (
                        random.choice(codes).unwrap(),
                        random.choice(messages).unwrap(),
                    );
                    format!(
                        "a.cs(1,{column}): error {code}: {}.\n",
                        mangled(message, &mut random).replace('\n', "")
                    )
                };
                let output: String = (0..text.len() + 2).map(error).collect();
                let sources = Sources {
                    files: vec![Source {
                        path: "a.cs".into(),
                        text,
                    }],
                    ..Sources::default()
                };
                assert_eq!(
                    of_build(&output, &sources, &api).len(),
                    output.lines().count(),
                    "{output}"
                );

                let mut run = Attempt {
                    ending: lab_protocol::tasks::Ending::Failed,
                    ..Attempt::default()
                };
                let said = mangled(
                    "FAIL a\nthread panicked at x\nexpected 1e999, got 0,3\nok 1 - b\nA.BException: c",
                    &mut random,
                );
                let terms = test_output::Terms {
                    folder: Path::new("none"),
                    wanted: &[],
                    rules: &[],
                    api: &Api::default,
                };
                test_output::judge(&mut run, &mut Default::default(), &said, &terms);
                assert!(!run.problems.is_empty(), "{said}");
            }
        }
    }
}
