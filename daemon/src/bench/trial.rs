//! One trial, from a fresh workspace to the verdict of its check.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lab_harness::activity::Landmark;
use lab_protocol::bench::{RunBench, Trial};
use lab_protocol::tasks::{Help, Intervene, StartTask};
use lab_protocol::{Context, Error, Progress, Project, Result};

use super::agent::{self, Ended, Session, Turn};
use super::plan::{self, Setting};
use super::suite::Task;
use super::workspace::{self, Base, Workspace};
use super::{brakes, check, observer, sql};
use crate::Daemon;
use crate::ledger::secrets::redact;
use crate::rpc::Request;
use crate::study::workspace::Change;
use crate::tasks::config::{Config, Place};
use crate::tasks::trial::{BenchTerms, TrialId};
use crate::tasks::{self, lifecycle};
use crate::usage::span;

/// What is left of the whole run's limits.
pub struct Allowance {
    pub until: Option<Instant>,
    pub dollars: Option<f64>,
}

pub struct Job<'a> {
    pub request: &'a Request,
    pub call: &'a RunBench,
    pub setting: &'a Setting,
    pub task: &'a Task,
    pub base: &'a Base,
    pub place: &'a Trial,
    pub allowance: &'a Allowance,
}

impl Job<'_> {
    /// The trial as it was recorded, and why the run cannot go on, if it cannot.
    pub fn run(&self) -> Result<(Trial, Option<Error>)> {
        let (request, place) = (self.request, self.place);
        let workspace = Workspace::make(request, self.base, place.condition)?;
        let config = Config::read(&workspace.path)?;
        let site = Place {
            project: Project { root: self.setting.project.root.clone(), worktree: workspace.path.clone() },
            folder: workspace.path.clone(),
        };
        let mut hidden = vec![self.setting.suite.folder.clone(), self.base.path().to_owned()];
        hidden.extend(
            self.task
                .base
                .iter()
                .flat_map(|_| [site.project.root.clone(), self.setting.project.worktree.clone()]),
        );
        let terms = brakes::Terms {
            task: &place.id,
            condition: place.condition,
            api_folder: self.base.path(),
            hidden,
        };
        let engaged = brakes::engage(request, &site, &config, terms)?;

        // The trial's tokens are those of its own session, never of the one that started the benchmark.
        let id = uuid::Uuid::new_v4().to_string();
        let session = self.call.agent.is_none().then(|| id.clone());
        let own = Request::internal(
            &request.daemon,
            Context { session, tool_use_id: None, ..request.context.clone() },
        );
        let trial = self.open(&own, &site, &config, engaged.landmarks())?;
        let session = Session { request, call: self.call, place, workspace: &workspace.path, id: &id };
        let worked = self.work(&session, &own, trial);
        // The transcripts are read before the trial closes, so that a breach is known with its result.
        let stop = match span::catch_up(&own).and(worked).and_then(|()| self.judge(&workspace, &own, trial)) {
            Ok(passed) => lifecycle::decide(&own, trial, passed).map(|_| None)?,
            Err(error) => lifecycle::void(&own, trial, error.message.lines().next().unwrap_or_default())
                .map(|_| Some(error))?,
        };
        Ok((plan::with_result(request, place, trial)?, stop))
    }

    fn open(&self, own: &Request, site: &Place, config: &Config, landmarks: &[Landmark]) -> Result<TrialId> {
        // Trials of different commands must not be pooled as one model.
        let command = self
            .call
            .agent
            .as_ref()
            .map(|line| redact(line).split_whitespace().collect::<Vec<_>>().join(" "));
        let call = StartTask {
            id: self.task.id.clone(),
            difficulty: Some(self.task.difficulty),
            condition: self.place.condition,
            model: self.place.model.clone().or(command.map(|line| line.chars().take(80).collect())),
            ..StartTask::default()
        };
        let terms = BenchTerms {
            version: self.task.version.clone(),
            tokens_unknown: self.call.agent.is_some(),
            api_folder: Some(self.base.path().to_owned()),
        };
        let (trial, _) = lifecycle::open(own, site, config, call, Some(terms), landmarks)?;
        own.daemon.store.write(|db| sql::insert(db, &self.setting.series(self.call), self.place, trial))?;
        Ok(trial)
    }

    /// Gives the agent a turn, and one more for each report of a person.
    fn work(&self, session: &Session, own: &Request, trial: TrialId) -> Result<()> {
        let (prompt, mut observations) = (agent::prompt(&self.task.statement, self.place), Vec::new());
        loop {
            let usual = plan::turn_limit(self.call);
            let left = self
                .allowance
                .until
                .map_or(Duration::MAX, |until| until.saturating_duration_since(Instant::now()));
            span::catch_up(own)?;
            let spent = plan::with_result(own, self.place, trial)?.cost_usd.unwrap_or_default();
            let dollars = self.allowance.dollars.map(|dollars| dollars - spent);
            let turn = Turn { prompt: &prompt, observations: &observations, time: usual.min(left), dollars };
            match if dollars.is_some_and(|left| left <= 0.0) {
                Ended::OutOfMoney
            } else {
                session.take(&turn)?
            } {
                Ended::OutOfMoney => return Err(limit_reached("cost")),
                Ended::OutOfTime if left < usual => return Err(limit_reached("time")),
                Ended::OutOfTime => return Ok(()),
                Ended::Itself => {}
            }
            let is_open = own.daemon.store.read(|db| tasks::sql::get(db, trial))?.open;
            let observer =
                self.call.observer.as_ref().filter(|_| is_open && self.place.condition.hides_runs());
            let Some(seen) =
                observer.and_then(|observer| self.ask(observer, session.workspace, own).transpose())
            else {
                return Ok(());
            };
            observations.push(seen?);
        }
    }

    fn ask(&self, observer: &str, workspace: &Path, own: &Request) -> Result<Option<String>> {
        let text = format!(
            "Try the work in {}\nType what you saw, in one line; or an empty line to let the check decide.\n",
            workspace.display()
        );
        self.request.progress(Progress::Output { text });
        let began = Instant::now();
        let Some(seen) = observer::next(self.request, observer) else { return Ok(None) };
        let (project, id, waited) =
            (workspace.to_owned(), self.task.id.clone(), Some(began.elapsed().as_secs_f64() / 60.0));
        lifecycle::intervene(
            own,
            Intervene { project, id, reason: seen.clone(), kind: Help::Observation, waited },
        )?;
        Ok(Some(seen))
    }

    fn judge(&self, workspace: &Workspace, own: &Request, trial: TrialId) -> Result<bool> {
        if workspace::check_digest(self.setting, self.task)? != self.base.check_digest {
            lifecycle::contaminate(own, trial, "the hidden check was changed during the trial")?;
            return Err(Error::failed(format!("the check of {} was changed during the trial", self.task.id))
                .hint("put the suite's files back before you resume"));
        }
        let frozen = self.request.daemon.scratch.folder()?;
        let change = Change::since(self.request, &workspace.path, Some(&workspace.baseline));
        if change.and_then(|change| change.freeze(frozen.path())).is_err() {
            // An agent that wrecks its repository has still had its try.
            std::fs::create_dir_all(&workspace.path)?;
            workspace::copy_all(&workspace.path, &frozen.path().join("repository"))?;
        }
        if let Some(keep) = &self.call.keep {
            let number = plan::with_result(own, self.place, trial)?.number.unwrap_or_default();
            workspace::copy_all(
                frozen.path(),
                &self.request.context.path(keep)?.join(format!("{}-{number}", self.task.id)),
            )?;
        }
        Ok(check::judge(self.request, self.setting, self.task, self.base, &frozen.path().join("repository"))?
            .passed)
    }
}

pub fn limit_reached(kind: &str) -> Error {
    Error::refused(format!("the limit on {kind} was reached")).hint("run the same command again to resume")
}

/// A trial that was running when a daemon was killed says nothing about its agent.
pub fn abandon_unfinished(daemon: &Arc<Daemon>) -> Result<()> {
    for trial in daemon.store.read(sql::unfinished)? {
        let task =
            lifecycle::void(&Request::internal(daemon, Context::default()), trial, "it was interrupted")?;
        Workspace::remove_left_over(&task.folder);
    }
    Ok(())
}
