//! JUnit XML, as its many writers make it.

use std::path::Path;

use lab_base::pattern;
use roxmltree::{Document, Node};

use super::{Case, Report, State, failures};
use crate::exceptions::Failure;

/// A `<testcase>`.
pub struct Entry<'a> {
    pub name: &'a str,
    pub class: &'a str,
    pub file: Option<&'a str>,
    pub state: State,
    /// Of its first `<failure>` or `<error>`.
    pub message: &'a str,
    pub kind: &'a str,
    pub text: &'a str,
}

impl Entry<'_> {
    pub fn case(&self, id: impl Into<String>, file: Option<&str>) -> Case {
        Case {
            failure: (self.state == State::Failed).then(|| self.failure()),
            ..Case::new(id, file, self.state)
        }
    }

    fn failure(&self) -> Failure {
        let typed = format!(
            "{}: {}",
            self.kind,
            self.message
                .trim_start_matches(self.kind)
                .trim_start_matches(": ")
        );
        let said = if pattern!(r"^[\w.$]+$").is_match(self.kind) {
            &typed
        } else {
            self.message
        };
        let reason = failures::thrown(said).or_else(|| failures::reason(self.text));
        Failure {
            trace: self.text.into(),
            ..reason.unwrap_or_else(|| failures::failure(None, self.message))
        }
    }
}

/// Reads a file, and has `add` take in each of its entries.
pub fn read_with(text: &str, add: impl Fn(&Entry, &mut Report)) -> Option<Report> {
    let document = Document::parse(text).ok()?;
    let root = document.root_element();
    if !["testsuites", "testsuite"].contains(&root.tag_name().name()) {
        return None;
    }
    let mut report = Report::of_file();
    for node in root
        .descendants()
        .filter(|node| node.has_tag_name("testcase"))
    {
        add(&entry(node), &mut report);
    }
    let is_failing = |suite: Node| {
        let count = |name| {
            suite
                .attribute(name)
                .and_then(|count| count.parse::<u64>().ok())
        };
        suite.has_tag_name("testsuite")
            && (count("errors") > Some(0) || count("failures") > Some(0))
    };
    let was_retried = root
        .descendants()
        .any(|node| node.tag_name().name().starts_with("flaky"));
    if !report.has_failure() && !was_retried && root.descendants().any(is_failing) {
        report.stopped = Some("the result file counts a failure that is no test's".into());
    }
    Some(report)
}

fn entry<'a>(node: Node<'a, '_>) -> Entry<'a> {
    let child = |names: &[&str]| {
        node.children()
            .find(|child| names.contains(&child.tag_name().name()))
    };
    let failure = child(&["failure", "error"]);
    let is_off = node
        .attribute("status")
        .is_some_and(|status| ["notrun", "disabled", "skipped"].contains(&status));
    let state = if failure.is_some() {
        State::Failed
    } else if is_off || child(&["skipped"]).is_some() {
        State::Skipped
    } else {
        State::Passed
    };
    Entry {
        name: node.attribute("name").unwrap_or_default(),
        class: node.attribute("classname").unwrap_or_default(),
        file: node.attribute("file"),
        state,
        message: failure
            .and_then(|failure| failure.attribute("message"))
            .unwrap_or_default(),
        kind: failure
            .and_then(|failure| failure.attribute("type"))
            .unwrap_or_default(),
        text: failure
            .and_then(|failure| failure.text())
            .unwrap_or_default(),
    }
}

/// A file whose tests are methods of classes, or from a writer that Lab does not know.
pub fn read(text: &str, _: &Path) -> Option<Report> {
    read_with(text, |entry, report| {
        let class = Some(entry.class).filter(|class| !class.is_empty());
        let is_whole_class = ["", "classMethod", "initializationError", "executionError"]
            .contains(&entry.name)
            || entry.name == entry.class && !entry.name.contains(' ') && entry.name.contains('.');
        if entry.state == State::Failed && (is_whole_class || entry.message == "collection failure")
        {
            report
                .unloaded
                .push(entry.case(class.unwrap_or(entry.name), None));
        } else if entry.name.starts_with(entry.class) {
            report.cases.push(entry.case(entry.name, class));
        } else {
            report
                .cases
                .push(entry.case(format!("{}.{}", entry.class, entry.name), class));
        }
    })
}
