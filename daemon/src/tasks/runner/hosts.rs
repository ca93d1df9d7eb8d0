//! Finding the hosts whose runner answers, waiting for one, and starting one.

use std::io::ErrorKind::PermissionDenied;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lab_protocol::tasks::{ListRunners, Runner};
use lab_protocol::{Context, Error, Progress, Result};
use serde_json::json;

use super::pipe::Pipe;
use crate::core::Request;
use crate::core::config::CommandLine;
use crate::core::process::Program;
use crate::tasks::attempt::time_limit;

/// How long a host gets to start. Revit takes about a minute.
const START_TIME: Duration = Duration::from_secs(300);
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Default)]
struct Found {
    answering: Vec<Runner>,
    /// Those that are there, and do not let Lab in.
    refusing: Vec<Runner>,
}

/// Each runner leaves a file that says where it listens. One whose host has died no longer answers.
fn discover(context: &Context, eco: Option<&str>) -> Found {
    let folder = context.var("LAB_RUNNERS").map(PathBuf::from);
    let folder = folder
        .or_else(|| Some(context.home_dir()?.join(".lab/runners")))
        .unwrap_or_default();
    let files = std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let announced = files
        .filter(|path| path.extension().is_some_and(|end| end == "json"))
        .filter_map(|path| serde_json::from_str::<Runner>(&lab_base::text::read(&path).ok()?).ok());
    let mut found = Found::default();
    for runner in announced {
        match Pipe::connect(&runner.endpoint) {
            Ok(pipe) => found.answering.extend(greet(runner, pipe, eco)),
            Err(error) if error.kind() == PermissionDenied => found.refusing.push(runner),
            Err(_) => {}
        }
    }
    found.answering.sort_by_key(|runner| runner.pid);
    found
}

fn greet(mut runner: Runner, mut pipe: Pipe, eco: Option<&str>) -> Option<Runner> {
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
}

fn refusal(runner: &Runner) -> Error {
    Error::refused(format!(
        "{} (process {}) refuses Lab: it runs as administrator or as another user, and Lab does not",
        runner.host, runner.pid
    ))
    .hint("start the host as you start this terminal, or use Lab from an administrator's terminal")
}

pub fn list(request: &Request, call: ListRunners) -> Result<Vec<Runner>> {
    let patience = call
        .wait
        .map(|seconds| time_limit(Some(seconds), 0.0))
        .transpose()?;
    let deadline = Instant::now() + patience.unwrap_or_default();
    loop {
        let Found {
            answering,
            refusing,
        } = discover(request.tools(), call.eco.as_deref());
        if let Some(error) = refusing.first().map(refusal) {
            if answering.is_empty() {
                return Err(error);
            }
            request.progress(Progress::Output {
                text: format!("warning: {}\n", error.message),
            });
        }
        if !answering.is_empty() || Instant::now() >= deadline || request.cancel.is_cancelled() {
            return Ok(answering);
        }
        std::thread::sleep(LOOK_EVERY);
    }
}

/// The hosts that have one runner.
pub struct Hosts<'a> {
    pub request: &'a Request,
    pub name: &'a str,
    /// The command that starts one, and where it runs.
    pub start: Option<&'a CommandLine>,
    pub folder: &'a Path,
}

impl Hosts<'_> {
    fn running(&self) -> Result<Vec<Runner>> {
        let Found {
            mut answering,
            refusing,
        } = discover(self.request.tools(), None);
        let is_named = |runner: &Runner| runner.name.eq_ignore_ascii_case(self.name);
        answering.retain(is_named);
        match refusing.into_iter().find(is_named) {
            Some(runner) if answering.is_empty() => Err(refusal(&runner)),
            _ => Ok(answering),
        }
    }

    /// The one that a run is for. If none answers, it is started.
    pub fn choose(&self, instance: Option<u32>) -> Result<Runner> {
        let mut runners = self.running()?;
        if runners.is_empty() {
            return self.start_one();
        }
        let listed = runners
            .iter()
            .map(|runner| format!("{} ({})", runner.pid, runner.host))
            .collect::<Vec<_>>()
            .join(", ");
        runners.retain(|runner| instance.is_none_or(|pid| pid == runner.pid));
        let problem = match (runners.pop(), runners.len()) {
            (Some(only), 0) => return Ok(only),
            (None, _) => format!(
                "no `{}` runs as process {}",
                self.name,
                instance.unwrap_or_default()
            ),
            (Some(_), others) => format!("{} instances of `{}` are running", others + 1, self.name),
        };
        Err(Error::invalid(problem).hint(format!("choose one with --instancia PID: {listed}")))
    }

    /// Starts a host, and waits until its runner answers.
    pub fn start_one(&self) -> Result<Runner> {
        let Self {
            request,
            name,
            folder,
            ..
        } = *self;
        let program = match self.start {
            Some(CommandLine::Words(words)) => Program::new(words, folder, request.env()),
            Some(CommandLine::Shell(line)) => Program::shell(line, folder, request.env()),
            None => {
                return Err(Error::failed(format!("no runner named `{name}` answers"))
                    .hint("start the host with its add-in, and run `lab runners --wait`; or give `start` under [run] in lab.toml"));
            }
        };
        let (others, began) = (self.running()?, Instant::now());
        let exit = program.detach()?;
        while began.elapsed() < START_TIME && !request.cancel.is_cancelled() {
            let is_new = |runner: &Runner| others.iter().all(|other| other.pid != runner.pid);
            if let Some(runner) = self.running()?.into_iter().find(is_new) {
                return Ok(runner);
            }
            // A launcher ends well, and leaves the host to start.
            if let Some(code) = exit.try_recv().ok().filter(|code| *code != 0) {
                return Err(Error::failed(format!(
                    "the `start` command exited with {code} before `{name}` answered"
                ))
                .hint("run that command of lab.toml yourself to see why"));
            }
            std::thread::sleep(LOOK_EVERY);
        }
        Err(Error::failed(format!(
            "`{name}` did not answer in {} s after the `start` command",
            began.elapsed().as_secs()
        ))
        .hint("the host may be showing a dialog; `lab runners --wait` waits for it"))
    }
}
