//! Runs a task's tests in a runner that lives inside a host, such as Revit. docs/runner.md has the protocol.

mod journal;
mod pipe;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use lab_base::paths;
use lab_protocol::tasks::*;
use lab_protocol::{Context, Error, Progress, Result};
use lab_stacks::dotnet::projects::Projects;
use lab_stacks::exceptions::{CauseRule, Failure, of_failure};
use lab_stacks::test_output::missing;
use pipe::{Pipe, Received};
use serde::Deserialize;
use serde_json::{Value, json};

use super::trial::{Trial, rounded};
use crate::core::Request;

/// How soon a cancellation is noticed.
const POLL: Duration = Duration::from_millis(50);

/// Each runner leaves a file that says where it listens. One whose host has died no longer answers.
fn discover(context: &Context, eco: Option<&str>) -> Vec<Runner> {
    let folder = context.var("LAB_RUNNERS").map(PathBuf::from);
    let folder = folder
        .or_else(|| Some(context.home_dir()?.join(".lab/runners")))
        .unwrap_or_default();
    let answering = |path: PathBuf| {
        let mut runner: Runner = serde_json::from_str(&lab_base::text::read(&path).ok()?).ok()?;
        let mut pipe = Pipe::connect(&runner.endpoint).ok()?;
        let state = pipe.ask("ping", json!({}))?;
        (runner.busy, runner.dialog) = (
            state["busy"] == true,
            state["dialog"].as_str().map(String::from),
        );
        runner.eco = eco.and_then(|text| {
            pipe.ask("eco", json!({"text": text}))?
                .as_str()
                .map(String::from)
        });
        (state["pid"] == runner.pid).then_some(runner)
    };
    let files = std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut runners: Vec<Runner> = files
        .filter(|path| path.extension().is_some_and(|end| end == "json"))
        .filter_map(answering)
        .collect();
    runners.sort_by_key(|runner| runner.pid);
    runners
}

pub fn list(request: &Request, call: ListRunners) -> Result<Vec<Runner>> {
    Ok(discover(request.tools(), call.eco.as_deref()))
}

fn choose(context: &Context, name: &str, instance: Option<u32>) -> Result<Runner> {
    let mut runners = discover(context, None);
    runners.retain(|runner| runner.name.eq_ignore_ascii_case(name));
    let listed = runners
        .iter()
        .map(|runner| format!("{} ({})", runner.pid, runner.host))
        .collect::<Vec<_>>()
        .join(", ");
    if runners.is_empty() {
        return Err(Error::failed(format!("no runner named `{name}` answers"))
            .hint("start the host with its add-in, and wait until `lab runners` lists it"));
    }
    runners.retain(|runner| instance.is_none_or(|pid| pid == runner.pid));
    let problem = match (runners.pop(), runners.len()) {
        (Some(only), 0) => return Ok(only),
        (None, _) => format!(
            "no `{name}` runs as process {}",
            instance.unwrap_or_default()
        ),
        (Some(_), others) => format!("{} instances of `{name}` are running", others + 1),
    };
    Err(Error::invalid(problem).hint(format!("choose one with --instancia PID: {listed}")))
}

pub struct HostRun {
    runner: Runner,
    assemblies: Vec<PathBuf>,
    tests: Vec<String>,
    timeout: Duration,
}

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
}

/// A run, as far as the runner has told of it.
#[derive(Default)]
struct Watch {
    attempt: Attempt,
    current: Option<String>,
    dialog: Option<(String, Instant)>,
}

impl HostRun {
    pub fn prepare(
        request: &Request,
        trial: &Trial,
        call: &RunTask,
        timeout: Duration,
    ) -> Result<Self> {
        let (commands, folder, own) = (trial.commands(), &trial.terms.folder, trial.tests());
        let rebuild = |problem: &str| {
            Error::refused(problem).hint(format!("run `lab build {}` first", trial.task))
        };
        let built = trial.last_build().map(|(_, built)| built);
        let built = built.ok_or_else(|| {
            rebuild("this trial has built nothing, so a run would measure an old binary")
        })?;
        if built.sources != Projects::read(folder).digest() {
            return Err(rebuild(
                "the sources have changed since the last build, so a run would measure an old binary",
            ));
        }
        if let Some(other) = call
            .tests
            .iter()
            .find(|test| !own.iter().any(|own| own.eq_ignore_ascii_case(test)))
        {
            return Err(Error::refused(format!(
                "{other} is not one of the tests that `lab inicio` named"
            ))
            .hint(format!("choose among {}", own.join(", "))));
        }
        let assemblies = commands
            .assembly
            .as_ref()
            .map_or(built.assemblies.clone(), |path| {
                vec![paths::typed_in(folder, path)]
            });
        if assemblies.is_empty() || assemblies.iter().any(|path| !path.is_file()) {
            return Err(
                Error::failed("cannot find the assembly that the build made")
                    .hint("name it in lab.toml, as `assembly` under [run], and start a new trial"),
            );
        }
        let runner = choose(
            request.tools(),
            commands.runner.as_deref().unwrap_or_default(),
            call.instance,
        )?;
        Ok(Self {
            runner,
            assemblies,
            tests: if call.tests.is_empty() {
                own
            } else {
                call.tests.clone()
            },
            timeout,
        })
    }

    /// An error means that no test began. `quiet` keeps the results from the caller and off the disk.
    pub fn run(&self, request: &Request, rules: &[CauseRule], quiet: bool) -> Result<Attempt> {
        let say = |text: String| {
            if !quiet {
                request.progress(Progress::Output { text: text + "\n" });
            }
        };
        let unreachable = |error| {
            Error::failed(format!("cannot reach {}: {error}", self.runner.host))
                .hint("see `lab runners`")
        };
        let mut pipe = Pipe::connect(&self.runner.endpoint).map_err(unreachable)?;
        let (scratch, journal) = (
            request.core.scratch.folder()?,
            journal::Mark::of(self.runner.journal.as_deref()),
        );
        let results = quiet.then(|| scratch.path().join("results.partial.jsonl"));
        pipe.send(
            "run",
            json!({"assemblies": self.assemblies, "tests": self.tests, "results": results}),
        )
        .map_err(unreachable)?;

        let (began, mut watch) = (Instant::now(), Watch::default());
        watch.dialog_is(self.runner.dialog.clone(), &say);
        let ending = loop {
            match pipe.receive(POLL) {
                Received::Message(message) if message.get("result").is_some() => {
                    break Ending::Passed;
                }
                Received::Message(message) if message.get("error").is_some() => {
                    let problem = message["error"]["message"]
                        .as_str()
                        .unwrap_or("no reason given");
                    return Err(Error::failed(format!(
                        "{} refused the run: {problem}",
                        self.runner.host
                    ))
                    .hint("see `lab runners`"));
                }
                Received::Message(message) => watch.note(&message, rules, &say),
                Received::Closed => break Ending::Crashed,
                Received::Nothing => {}
            }
            if request.cancel.is_cancelled() {
                break Ending::Interrupted;
            } else if began.elapsed() > self.timeout {
                break if watch.dialog.is_some() {
                    Ending::Dialog
                } else {
                    Ending::TimedOut
                };
            }
        };
        let mut attempt = watch.ended(ending, &self.tests);
        if !matches!(attempt.ending, Ending::Passed | Ending::Interrupted) {
            attempt.journal = journal.relevant_lines();
        }
        Ok(attempt)
    }
}

impl Watch {
    fn note(&mut self, message: &Value, rules: &[CauseRule], say: &dyn Fn(String)) {
        let params = &message["params"];
        match message["method"].as_str() {
            Some("started") => self.current = params["id"].as_str().map(String::from),
            Some("dialog") => self.dialog_is(params["text"].as_str().map(String::from), say),
            Some("result") => {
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
                } = serde_json::from_value(params.clone()).unwrap_or_default();
                output.into_iter().for_each(say);
                let (time, memory) = (milliseconds.unwrap_or(0.0), allocated.unwrap_or(0) / 1024);
                say(format!(
                    "{} {id} ({time:.0} ms, {memory} KiB)",
                    if ok { "PASS" } else { "FAIL" }
                ));
                trace.lines().for_each(|line| say(line.to_owned()));
                if !ok {
                    self.attempt.problems.push(of_failure(
                        Failure {
                            test: Some(id.clone()),
                            types,
                            message,
                            ..Failure::default()
                        },
                        rules,
                    ));
                }
                self.attempt.tests.push(TestResult {
                    id,
                    ok,
                    milliseconds,
                    allocated,
                    working_set,
                    file: None,
                });
                self.current = None;
            }
            _ => {}
        }
    }

    fn dialog_is(&mut self, text: Option<String>, say: &dyn Fn(String)) {
        if let Some((_, since)) = self.dialog.take() {
            self.attempt.dialog_seconds =
                rounded(self.attempt.dialog_seconds + since.elapsed().as_secs_f64());
        }
        text.iter().for_each(|text| {
            say(format!(
                "The host shows a dialog, which a person must close: {text}"
            ))
        });
        self.dialog = text.map(|text| (text, Instant::now()));
    }

    /// `ending` is `Passed` for a run that reached its end, whatever its tests did.
    fn ended(mut self, ending: Ending, wanted: &[String]) -> Attempt {
        let dialog = self
            .dialog
            .as_ref()
            .map(|(text, _)| format!(": {text}"))
            .unwrap_or_default();
        self.dialog_is(None, &drop);
        let during = self
            .current
            .as_ref()
            .map_or("with no test running".into(), |test| {
                format!("during {test}")
            });
        let absent = missing(wanted, &self.attempt.tests);
        (self.attempt.ending, self.attempt.detail) = match ending {
            Ending::Passed if !self.attempt.problems.is_empty() => (Ending::Failed, absent),
            Ending::Passed if absent.is_some() => (Ending::NoTests, absent),
            Ending::Passed => (ending, None),
            _ => (ending, Some(format!("{during}{dialog}"))),
        };
        self.attempt
    }
}
