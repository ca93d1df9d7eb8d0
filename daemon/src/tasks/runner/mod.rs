//! Runs a task's tests in a runner that lives inside a host, such as Revit. docs/runner.md has the protocol.

pub mod hosts;
mod journal;
mod pipe;
mod watch;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use hosts::Hosts;
use lab_base::paths;
use lab_protocol::tasks::*;
use lab_protocol::{Error, Progress, Result};
use lab_stacks::dotnet::projects::Projects;
use pipe::{Pipe, Received};
use serde_json::{Value, json};
use watch::Watch;

use super::batch::Batch;
use super::trial::Trial;
use crate::core::Request;
use crate::core::config::Config;

/// How soon a cancellation is noticed.
const POLL: Duration = Duration::from_millis(50);

pub struct HostRun<'a> {
    request: &'a Request,
    config: &'a Config,
    hosts: Hosts<'a>,
    runner: Runner,
    assemblies: Vec<PathBuf>,
}

impl<'a> HostRun<'a> {
    pub fn prepare(
        request: &'a Request,
        trial: &'a Trial,
        config: &'a Config,
        instance: Option<u32>,
    ) -> Result<Self> {
        let (commands, folder) = (trial.commands(), &trial.terms.folder);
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
        let name = commands.runner.as_deref().unwrap_or_default();
        let hosts = Hosts {
            request,
            name,
            start: config.run.start.as_ref(),
            folder,
        };
        Ok(Self {
            request,
            config,
            runner: hosts.choose(instance)?,
            hosts,
            assemblies,
        })
    }

    /// An error means that no test began. `quiet` keeps the results from the caller and off the disk.
    pub fn run(mut self, batch: &Batch, mut time: Duration, quiet: bool) -> Result<Attempt> {
        let request = self.request;
        let say = |text: String| {
            if !quiet {
                request.progress(Progress::Output { text: text + "\n" });
            }
        };
        let (scratch, mut watch) = (
            request.core.scratch.folder()?,
            Watch::new(&self.config.causes, &say),
        );
        let mut order = json!({
            "assemblies": self.assemblies,
            "tests": Vec::from_iter(batch.wanted.iter().chain(&batch.implied)),
            "results": quiet.then(|| scratch.path().join("results.partial.jsonl")),
        });
        let mut ending = self.follow(&order, &mut watch, &mut time)?;
        // Each round leaves out one more test, so this ends.
        while ending == Ending::Crashed && self.hosts.start.is_some() && watch.cut_off() {
            say("The host died. Starting it again for the remaining tests.".into());
            order["skip"] = json!(watch.begun());
            let resumed = self.hosts.start_one().and_then(|runner| {
                self.runner = runner;
                self.follow(&order, &mut watch, &mut time)
            });
            match resumed {
                Ok(Ending::Interrupted) => break,
                Ok(next) => ending = next,
                Err(error) => {
                    say(format!("warning: {}", error.message));
                    break;
                }
            }
        }
        let mut attempt = watch.ended(ending, &batch.wanted);
        if matches!(attempt.ending, Ending::Passed | Ending::Interrupted) {
            attempt.journal.clear();
        }
        Ok(attempt)
    }

    /// Gives one host the order, and listens until it is done or `time` is used up.
    fn follow(&self, order: &Value, watch: &mut Watch, time: &mut Duration) -> Result<Ending> {
        let host = &self.runner.host;
        let unreachable = |error| {
            Error::failed(format!("cannot reach {host}: {error}")).hint("see `lab runners`")
        };
        let mut pipe = Pipe::connect(&self.runner.endpoint).map_err(unreachable)?;
        let journal = journal::Mark::of(self.runner.journal.as_deref());
        pipe.send("run", order.clone()).map_err(unreachable)?;
        let began = Instant::now();
        watch.dialog_is(self.runner.dialog.clone());
        let ending = loop {
            match pipe.receive(POLL) {
                Received::Message(message) if message.get("result").is_some() => {
                    break Ending::Passed;
                }
                Received::Message(message) if message.get("error").is_some() => {
                    let problem = message["error"]["message"]
                        .as_str()
                        .unwrap_or("no reason given");
                    return Err(Error::failed(format!("{host} refused the run: {problem}"))
                        .hint("see `lab runners`"));
                }
                Received::Message(message) => watch.note(&message),
                Received::Closed => break Ending::Crashed,
                Received::Nothing => {}
            }
            if self.request.cancel.is_cancelled() {
                break Ending::Interrupted;
            } else if began.elapsed() > *time {
                break if watch.has_dialog() {
                    Ending::Dialog
                } else {
                    Ending::TimedOut
                };
            }
        };
        *time = time.saturating_sub(began.elapsed());
        watch.attempt.journal.extend(journal.relevant_lines());
        Ok(ending)
    }
}
