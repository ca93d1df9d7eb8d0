//! Reads what a framework prints, by a table of patterns.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use lab_base::pattern;
use regex::{Regex, RegexBuilder};

use super::{Case, Counts, Report, State};

/// Patterns in which `^` and `$` are a line's ends.
pub(crate) struct Lines {
    /// A test's line: `id` is its name and `file` its file. `ok` or `skip` takes part unless it failed.
    pub cases: &'static [&'static str],
    /// The same for lines that anything might print, which count only beside a summary.
    pub marks: &'static [&'static str],
    /// The totals of one run. With a group, only that part holds counts.
    pub summary: &'static str,
    /// It found no test.
    pub none: &'static str,
    /// A file that failed as a whole, as the group `id`.
    pub unloaded: &'static str,
    /// It left tests out.
    pub stops: &'static str,
    /// The start of a line that heads what is said of one test.
    pub headings: &'static str,
    /// It prints a test's line more than once, and the last stands.
    pub repeats: bool,
}

/// A pattern of a table, compiled on first use.
pub(crate) fn compiled(source: &str) -> &'static Regex {
    static KNOWN: LazyLock<Mutex<HashMap<String, &'static Regex>>> = LazyLock::new(Mutex::default);
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known.entry(source.to_owned()).or_insert_with(|| {
        let pattern = RegexBuilder::new(source).multi_line(true).build();
        Box::leak(Box::new(pattern.expect("a valid pattern")))
    })
}

fn matches<'a>(
    source: &str,
    output: &'a str,
) -> impl Iterator<Item = regex::Captures<'a>> + use<'a> {
    let pattern = (!source.is_empty()).then(|| compiled(source));
    pattern
        .into_iter()
        .flat_map(move |pattern| pattern.captures_iter(output))
}

impl Lines {
    pub const BLANK: Self = Self {
        cases: &[],
        marks: &[],
        summary: "",
        none: "",
        unloaded: "",
        stops: "",
        headings: "",
        repeats: false,
    };

    pub fn read(&self, output: &str) -> Report {
        let (mut report, mut counted) = (Report::default(), Counts::default());
        for found in matches(self.summary, output) {
            let part = found.iter().flatten().last().unwrap_or(found.get_match());
            counted.add(counts(part.as_str()));
            report.runs += 1;
        }
        let marks = if report.runs > 0 { self.marks } else { &[] };
        for found in self
            .cases
            .iter()
            .chain(marks)
            .flat_map(|source| matches(source, output))
        {
            let state = if found.name("skip").is_some() {
                State::Skipped
            } else if found.name("ok").is_some() {
                State::Passed
            } else {
                State::Failed
            };
            let file = found.name("file").map(|file| file.as_str());
            report.cases.push(Case::new(&found["id"], file, state));
        }
        if self.repeats {
            report.merge_repeats(|_, _| true);
        }
        if report.runs > 0 {
            report.reconcile(counted);
            let unloaded = matches(self.unloaded, output);
            report.unloaded = unloaded
                .map(|found| Case::new(&found["id"], None, State::Failed))
                .collect();
            report.unloaded.dedup_by(|a, b| a.id == b.id);
        }
        report.found_none = matches(self.none, output).next().is_some();
        report.may_have_stopped = self.stop_in(output);
        report
    }

    /// The framework's own words, if it left tests out.
    pub fn stop_in(&self, output: &str) -> Option<String> {
        let found = matches(self.stops, output).next()?;
        Some(lab_base::text::brief(
            found[0].trim_matches(['!', ' ', '⎯']),
            120,
        ))
    }
}

/// From `2 passed, 1 failed` or `Tests run: 3, Failures: 1`.
pub(crate) fn counts(summary: &str) -> Counts {
    const WORDS: &str = "x?passed|passing|pass|succeeded|superado|expected failures|x?failed|failing|failures|fail|\
        errors?|con error|cancelled|timed out|exec failed|skipped|skip|ignored|pending|todo|omitido|\
        tests run|tests? completed|ran";
    let count = pattern!(&format!("(?i)([0-9]+) ({WORDS})|({WORDS})[:= ] *([0-9]+)"));
    let (mut counts, mut total) = (Counts::default(), None);
    for found in count.captures_iter(summary) {
        let (_, [first, second]) = found.extract();
        let (number, word) = if found.get(1).is_some() {
            (first, second)
        } else {
            (second, first)
        };
        let number = u64::from(number.parse::<u32>().unwrap_or(u32::MAX));
        match &*word.to_lowercase() {
            "passed" | "xpassed" | "passing" | "pass" | "succeeded" | "superado" => {
                counts.passed += number
            }
            "skipped" | "skip" | "ignored" | "pending" | "todo" | "omitido" | "xfailed"
            | "expected failures" => counts.skipped += number,
            "tests run" | "test completed" | "tests completed" | "ran" => total = Some(number),
            _ => counts.failed += number,
        }
    }
    if let Some(total) = total {
        counts.passed = total.saturating_sub(counts.failed + counts.skipped);
    }
    counts
}
