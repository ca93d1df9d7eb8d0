//! One run of a test command: asking its framework for results, and gathering them afterwards.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use lab_base::{file, paths, pattern};

use super::lines::compiled;
use super::{FORMATS, Files, Place, Report, State, TestFormat, junit, read_output};
use crate::{Stack, dotnet, go, node, sources};

/// A larger result file is not read.
const MAX_FILE: u64 = 256 << 20;

/// A command that is about to start.
pub struct Launch {
    /// For a shell's line, its parts between single spaces.
    pub words: Vec<String>,
    pub is_line: bool,
    pub env: BTreeMap<String, String>,
}

impl Launch {
    pub(crate) fn has(&self, option: &str) -> bool {
        self.words
            .iter()
            .any(|word| word.split(['=', ':']).next() == Some(option))
    }

    /// Puts `options` after each word `verb` that follows `program`, or with no verb, after the program.
    pub(crate) fn insert(&mut self, program: &str, verb: Option<&str>, options: &[&str]) -> bool {
        let (mut is_started, mut found, mut words) = (false, false, Vec::new());
        for word in &self.words {
            words.push(word.clone());
            is_started |= paths::file_name(word).split('.').next() == Some(program);
            is_started &= !word.contains(['&', '|', ';']);
            if is_started && verb.is_none_or(|verb| word == verb) {
                words.extend(options.iter().map(|option| self.quoted(option)));
                (is_started, found) = (false, true);
            }
        }
        self.words = words;
        found
    }

    pub(crate) fn append(&mut self, option: &str) {
        self.words.push(self.quoted(option));
    }

    /// Adds to a variable that holds options.
    pub(crate) fn extend_variable(&mut self, name: &str, options: &str) {
        let value = self.env.entry(name.into()).or_default();
        *value = format!("{value} {options}").trim().to_owned();
    }

    fn quoted(&self, word: &str) -> String {
        if !self.is_line || pattern!(r"^[a-z-]+$").is_match(word) {
            return word.to_owned();
        }
        lab_base::shell::Dialect::NATIVE.quoted(word)
    }
}

/// A test command, and what is needed to read its results.
pub struct TestRun<'a> {
    pub(crate) folder: &'a Path,
    /// An empty folder outside the project.
    pub(crate) scratch: &'a Path,
    /// The command, and each package script that it reaches.
    pub(crate) reach: Vec<String>,
    /// Tests outside the task may fail, so the run should go on past them.
    pub(crate) is_batch: bool,
    /// The result files that `lab.toml` names.
    results: Option<&'a str>,
    /// The frameworks that the command names.
    named: Vec<&'static TestFormat>,
    /// The stamp of each result file that the project held before the run.
    before: BTreeMap<PathBuf, Option<String>>,
    /// Set if Lab has turned the output into events: the start of a line that has not ended yet.
    events: Option<String>,
}

impl<'a> TestRun<'a> {
    /// Changes `launch` so that its framework writes results into `scratch`.
    pub fn prepare(
        launch: &mut Launch,
        folder: &'a Path,
        scratch: &'a Path,
        results: Option<&'a str>,
        is_batch: bool,
    ) -> io::Result<Self> {
        let words = launch.words.iter().enumerate();
        // A program's folder may have a space in it.
        let words = words.map(|(at, word)| {
            if at == 0 && !launch.is_line {
                paths::file_name(word)
            } else {
                word
            }
        });
        let reach = node::scripts::with_all_reached(&words.collect::<Vec<_>>().join(" "), folder);
        let is_named = |format: &&TestFormat| reach.iter().any(|line| format.is_started_by(line));
        let mut run = Self {
            folder,
            scratch,
            named: FORMATS.iter().filter(is_named).collect(),
            reach,
            is_batch,
            results,
            before: BTreeMap::new(),
            events: None,
        };
        if results.is_none() {
            let had_events = launch.has("-json");
            for format in run.likely() {
                (format.ask)(&run, launch)?;
            }
            run.events = (launch.has("-json") && !had_events).then(String::new);
        }
        let in_project = run
            .likely()
            .into_iter()
            .filter_map(|format| match format.files {
                Some(Files {
                    place: Place::Project(glob),
                    ..
                }) => Some(glob),
                _ => None,
            });
        let found = in_project
            .chain(results)
            .flat_map(|glob| sources::matching(folder, glob));
        run.before = found
            .map(|path| (path.clone(), file::stamp(&path)))
            .collect();
        Ok(run)
    }

    /// Whether the command is one framework and nothing else.
    pub(crate) fn is_alone(&self) -> bool {
        let is_chain = |line: &String| line.contains("&&") || line.contains("; ");
        self.named.len() == 1 && !self.reach.iter().any(is_chain)
    }

    /// The frameworks that the command names or, behind a script, may start.
    fn likely(&self) -> Vec<&'static TestFormat> {
        let stacks: Vec<_> = if self.is_alone() {
            Vec::new()
        } else {
            Stack::or_traced(self.folder).collect()
        };
        let is_likely = |format: &&TestFormat| {
            self.is_named(format.name)
                || stacks
                    .iter()
                    .any(|stack| stack.frameworks.contains(&format.name))
        };
        FORMATS.iter().filter(is_likely).collect()
    }

    pub(crate) fn is_named(&self, format: &str) -> bool {
        self.named.iter().any(|named| named.name == format)
    }

    /// A file in the folder for results, as text.
    pub(crate) fn path(&self, name: &str) -> String {
        paths::text(&self.scratch.join(name))
    }

    /// A piece of the standard output, as a person should see it.
    pub fn shown(&mut self, piece: &str) -> String {
        let Some(unfinished) = &mut self.events else {
            return piece.to_owned();
        };
        unfinished.push_str(piece);
        let end = unfinished.rfind('\n').map_or(0, |at| at + 1);
        go::tests::readable(unfinished.drain(..end).as_str()).into_owned()
    }

    /// All that the frameworks wrote and printed. `is_whole` is false if a part of the output was dropped.
    pub fn read(&self, output: &str, is_whole: bool) -> Report {
        if let Some(results) = self.results {
            let mut printed = read_output(FORMATS, output).into_iter();
            let may_have_stopped = printed.find_map(|(_, text)| text.may_have_stopped);
            return Report {
                may_have_stopped,
                ..self.read_named_files(results)
            };
        }
        let mut report = Report::default();
        let mut printed = Vec::new();
        if self.is_alone() {
            printed = read_output(self.named.iter().copied(), output);
        }
        let written = self.written();
        if printed.is_empty() && (written.is_empty() || !self.is_alone()) {
            printed = read_output(FORMATS, output);
        }
        for (format, mut files) in written {
            let place = printed.iter().position(|(own, _)| own.name == format.name);
            if let Some((_, text)) = place.map(|place| printed.remove(place)) {
                // A second run of a framework may have replaced the file of the first.
                if text.runs > files.runs && !self.is_alone() {
                    files = text;
                } else if files.counts().skipped == 0 {
                    files.cases.extend(
                        text.cases
                            .into_iter()
                            .filter(|case| case.state == State::Skipped),
                    );
                }
            }
            files.may_have_stopped = files.may_have_stopped.or(format.lines.stop_in(output));
            report.add(files);
        }
        let has_files = report.runs > 0;
        for (_, mut text) in printed
            .into_iter()
            .filter(|(_, text)| !has_files || text.runs > 0)
        {
            text.is_partial |= !is_whole;
            report.add(text);
        }
        for format in &self.named {
            let stops_early = |line: &String| {
                !format.stops_early.is_empty() && compiled(format.stops_early).is_match(line)
            };
            if self.reach.iter().any(stops_early) {
                report
                    .may_have_stopped
                    .get_or_insert("the command stops at a failure".into());
            }
        }
        if let Some(format) = self.named.first().filter(|_| !report.is_recognised()) {
            report.found_none = format.may_be_silent;
            report.lacking = Some(format!("{} left no result", format.name));
        }
        report
    }

    fn written(&self) -> Vec<(&'static TestFormat, Report)> {
        let read = |format: &'static TestFormat| {
            let files = format.files.as_ref()?;
            let paths = match files.place {
                Place::Asked(glob) => sources::matching(self.scratch, glob),
                Place::Project(glob) => self.fresh(glob),
            };
            (!paths.is_empty()).then(|| (format, self.read_files(&paths, files.read)))
        };
        self.likely().into_iter().filter_map(read).collect()
    }

    fn fresh(&self, glob: &str) -> Vec<PathBuf> {
        let mut paths = sources::matching(self.folder, glob);
        paths.retain(|path| self.before.get(path) != Some(&file::stamp(path)));
        paths
    }

    fn read_files(&self, paths: &[PathBuf], read: fn(&str, &Path) -> Option<Report>) -> Report {
        let mut report = Report::default();
        for path in paths {
            let fits = path
                .metadata()
                .is_ok_and(|found| found.is_file() && found.len() <= MAX_FILE);
            let bytes = if fits {
                std::fs::read(path).unwrap_or_default()
            } else {
                Vec::new()
            };
            // XML forbids control characters, and some writers pass on a test's colours all the same.
            let text = lab_base::text::decode(&bytes)
                .replace(|c: char| c < ' ' && !"\t\n\r".contains(c), "");
            report.add(read(&text, self.folder).unwrap_or_else(|| Report {
                lacking: Some(format!(
                    "{} is cut short, over {} MiB, or in no format that Lab reads",
                    path.file_name().unwrap_or_default().display(),
                    MAX_FILE >> 20
                )),
                ..Report::default()
            }));
        }
        report
    }

    fn read_named_files(&self, results: &str) -> Report {
        let paths = self.fresh(results);
        let mut report = self.read_files(&paths, |text, folder| {
            junit::read(text, folder)
                .or_else(|| dotnet::tests::read_trx(text, folder))
                .or_else(|| node::tests::read_json(text, folder))
                .or_else(|| {
                    read_output(FORMATS, text)
                        .pop()
                        .map(|(_, report)| report)
                        .filter(|_| !text.starts_with('<'))
                })
        });
        if paths.is_empty() {
            report.lacking = Some(format!("the run did not write {results}"));
        }
        report
    }
}
