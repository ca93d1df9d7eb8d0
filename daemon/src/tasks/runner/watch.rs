//! A run, as far as the runner has told of it.

use std::time::Instant;

use lab_protocol::tasks::*;
use lab_stacks::exceptions::{CauseRule, Failure, of_failure};
use lab_stacks::test_output::missing;
use serde::Deserialize;
use serde_json::Value;

use crate::tasks::trial::rounded;

const MAX_DIALOGS: usize = 100;

/// The parameters of a `result` notification.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Reported {
    id: String,
    ok: bool,
    message: String,
    /// The exception's type and its bases. Empty for a failed assertion.
    types: Vec<String>,
    trace: String,
    output: Vec<String>,
    milliseconds: Option<f64>,
    allocated: Option<u64>,
    working_set: Option<u64>,
    diagnostic: bool,
}

pub struct Watch<'a> {
    pub attempt: Attempt,
    rules: &'a [CauseRule],
    say: &'a dyn Fn(String),
    began: Instant,
    current: Option<String>,
    /// The one that is open.
    dialog: Option<Dialog>,
}

impl<'a> Watch<'a> {
    pub fn new(rules: &'a [CauseRule], say: &'a dyn Fn(String)) -> Self {
        Self {
            attempt: Attempt::default(),
            rules,
            say,
            began: Instant::now(),
            current: None,
            dialog: None,
        }
    }

    pub fn note(&mut self, message: &Value) {
        let params = &message["params"];
        match message["method"].as_str() {
            Some("started") => self.current = params["id"].as_str().map(String::from),
            Some("dialog") => self.dialog_is(params["text"].as_str().map(String::from)),
            Some("result") => {
                self.result(serde_json::from_value(params.clone()).unwrap_or_default())
            }
            _ => {}
        }
    }

    fn result(&mut self, reported: Reported) {
        let Reported {
            id,
            ok,
            message,
            types,
            trace,
            output,
            milliseconds,
            allocated,
            working_set,
            diagnostic,
        } = reported;
        output.into_iter().for_each(self.say);
        let (time, memory) = (milliseconds.unwrap_or(0.0), allocated.unwrap_or(0) / 1024);
        (self.say)(format!(
            "{} {id} ({time:.0} ms, {memory} KiB)",
            if ok { "PASS" } else { "FAIL" }
        ));
        trace.lines().map(String::from).for_each(self.say);
        if !ok {
            let failure = Failure {
                test: Some(id.clone()),
                types,
                message,
                ..Failure::default()
            };
            self.attempt.problems.push(of_failure(failure, self.rules));
        }
        self.attempt.tests.push(TestResult {
            id,
            ok,
            milliseconds,
            allocated,
            working_set,
            diagnostic,
            file: None,
        });
        self.current = None;
    }

    pub fn has_dialog(&self) -> bool {
        self.dialog.is_some()
    }

    pub fn dialog_is(&mut self, text: Option<String>) {
        self.end_dialog(true);
        if let Some(text) = text {
            (self.say)(format!(
                "The host shows a dialog, which a person must close: {text}"
            ));
            let second = rounded(self.began.elapsed().as_secs_f64());
            self.dialog = Some(Dialog {
                text,
                test: self.current.clone(),
                second,
                ..Dialog::default()
            });
        }
    }

    fn end_dialog(&mut self, closed: bool) {
        if let Some(dialog) = self.dialog.take() {
            let seconds = rounded((self.began.elapsed().as_secs_f64() - dialog.second).max(0.0));
            self.attempt.dialog_seconds = rounded(self.attempt.dialog_seconds + seconds);
            self.attempt.dialogs.push(Dialog {
                seconds,
                closed,
                ..dialog
            });
            self.attempt.dialogs.truncate(MAX_DIALOGS);
        }
    }

    /// Notes that the host has stopped. True if a test was running, and had not stopped it before.
    pub fn cut_off(&mut self) -> bool {
        self.end_dialog(false);
        let test = self
            .current
            .take()
            .filter(|test| !self.attempt.unfinished.contains(test));
        test.map(|test| self.attempt.unfinished.push(test))
            .is_some()
    }

    /// The tests that have begun.
    pub fn begun(&self) -> Vec<&String> {
        self.attempt
            .tests
            .iter()
            .map(|test| &test.id)
            .chain(&self.attempt.unfinished)
            .collect()
    }

    /// `ending` is `Passed` for a run that reached its end, whatever its tests did.
    pub fn ended(mut self, ending: Ending, wanted: &[String]) -> Attempt {
        let dialog = self
            .dialog
            .as_ref()
            .map(|dialog| format!(": {}", dialog.text))
            .unwrap_or_default();
        self.cut_off();
        let during = match self.attempt.unfinished.join(", ") {
            tests if tests.is_empty() => "with no test running".into(),
            tests => format!("during {tests}"),
        };
        // A person who ends a run says nothing against the test.
        if ending == Ending::Interrupted {
            self.attempt.unfinished.clear();
        }
        let absent = missing(wanted, &self.attempt.tests);
        (self.attempt.ending, self.attempt.detail) = match ending {
            Ending::Passed if !self.attempt.unfinished.is_empty() => {
                (Ending::Crashed, Some(during))
            }
            Ending::Passed if !self.attempt.problems.is_empty() => (Ending::Failed, absent),
            Ending::Passed if absent.is_some() => (Ending::NoTests, absent),
            Ending::Passed => (ending, None),
            _ => (ending, Some(format!("{during}{dialog}"))),
        };
        self.attempt
    }
}
