//! One trial, from a fresh workspace to the verdict of its check.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lab_agents::activity::Marker;
use lab_protocol::bench::{PlannedTrial, RunBench};
use lab_protocol::tasks::{Condition, Help, Intervene, StartTask};
use lab_protocol::{Context, Error, Progress, Project, Result};

use super::agent::{self, Session, Turn};
use super::ending::{self, Ended};
use super::limits::{Allowance, interrupted, limit_reached};
use super::plan::{self, Setting};
use super::suite::Task;
use super::workspace::{self, Base, Workspace};
use super::{check, observer, sql};
use crate::bench::BenchJob;
use crate::core::Request;
use crate::core::config::Config;
use crate::core::git::copy_all;
use crate::core::process::CancellationToken;
use crate::tasks::folder::TaskFolder;
use crate::tasks::trial::{BenchTerms, TrialId};
use crate::tasks::{self, TasksJob, conditions, lifecycle};
use crate::usage::span;
use lab_protocol::tasks::VIEWS;

const POLL: Duration = Duration::from_millis(50);
const SAW_HIDDEN: &str = "the agent reached the hidden check or the solution";

pub struct TrialRun<'a> {
    pub bench: &'a BenchJob,
    pub request: &'a Request,
    pub call: &'a RunBench,
    pub setting: &'a Setting,
    pub task: &'a Task,
    pub base: &'a Base,
    pub place: &'a PlannedTrial,
    pub allowance: &'a Allowance,
}

impl TrialRun<'_> {
    /// The trial as it was recorded, and why the run cannot go on, if it cannot.
    pub fn run(&self) -> Result<(PlannedTrial, Option<Error>)> {
        let (request, place) = (self.request, self.place);
        let workspace = Workspace::make(request, self.base, place.condition)?;
        let config = Config::read(&workspace.path)?;
        let site = TaskFolder {
            project: Project {
                root: self.setting.project.root.clone(),
                worktree: workspace.path.clone(),
            },
            folder: workspace.path.clone(),
        };
        let terms = conditions::Terms {
            task: &place.id,
            condition: place.condition,
            api_folder: self.base.path(),
            hidden: self.hidden(),
        };
        let engaged = conditions::engage(&self.bench.tasks, request, &site, &config, terms)?;

        // The trial's tokens are those of its own session, never of the one that started the benchmark.
        let id = uuid::Uuid::new_v4().to_string();
        let session = self.call.agent.is_none().then(|| id.clone());
        let own = Request::internal(
            &request.core,
            Context {
                session,
                tool_use_id: None,
                ..request.context.clone()
            },
        );
        let trial = self.open(&own, &site, &config, engaged.markers())?;
        let session = Session {
            request,
            call: self.call,
            place,
            workspace: &workspace.path,
            id: &id,
        };
        let worked = self.work(&session, &own, trial);
        // The transcripts are read before the trial closes, so that a breach is known with its result.
        let stop = match span::catch_up(&self.bench.tasks.usage, &own)
            .and(worked)
            .and_then(|()| self.judge(&workspace, &own, trial))
        {
            Ok(passed) => {
                lifecycle::decide(&self.bench.tasks, &own, trial, passed).map(|_| None)?
            }
            Err(error) => lifecycle::void(
                &self.bench.tasks,
                &own,
                trial,
                error.message.lines().next().unwrap_or_default(),
            )
            .map(|_| Some(error))?,
        };
        Ok((plan::with_result(request, place, trial)?, stop))
    }

    /// Where the check, a solution or an earlier trial's work may be.
    fn hidden(&self) -> Vec<PathBuf> {
        let Setting { suite, project } = self.setting;
        let mut hidden = vec![
            suite.folder.clone(),
            self.base.path().to_owned(),
            project.root.join(VIEWS),
        ];
        hidden.extend(
            self.call
                .keep
                .iter()
                .filter_map(|keep| self.request.context.path(keep).ok()),
        );
        if self.task.base.is_some() {
            hidden.extend([project.root.clone(), project.worktree.clone()]);
        }
        hidden
    }

    fn open(
        &self,
        own: &Request,
        site: &TaskFolder,
        config: &Config,
        markers: &[Marker],
    ) -> Result<TrialId> {
        let call = StartTask {
            id: self.task.id.clone(),
            difficulty: Some(self.task.difficulty),
            condition: self.place.condition,
            model: self.place.model.clone().or(self
                .call
                .agent
                .as_deref()
                .map(|line| agent::label(line, own.redactor()))),
            ..StartTask::default()
        };
        let terms = BenchTerms {
            suite: None,
            agent: None,
            variant: None,
            version: self.task.version.clone(),
            tokens_unknown: self.call.agent.is_some(),
            api_folder: Some(self.base.path().to_owned()),
        };
        let (trial, _) = lifecycle::open(
            &self.bench.tasks,
            own,
            site,
            config,
            call,
            Some(terms),
            markers,
        )?;
        own.core
            .store
            .write(|db| sql::insert(db, &self.setting.series(self.call), self.place, trial))?;
        Ok(trial)
    }

    /// Gives the agent a turn, and one more for each report of a person.
    fn work(&self, session: &Session, own: &Request, trial: TrialId) -> Result<()> {
        let (inventory, _) = Config::read(self.base.path())?.api.files(self.base.path());
        let prompt = agent::prompt(&self.task.statement, self.place, inventory.is_some());
        let mut observations = Vec::new();
        let usual = plan::turn_limit(self.call);
        loop {
            let left = self.allowance.time_left();
            let spent = self.so_far(own, trial)?.cost_usd.unwrap_or_default();
            let dollars = self.allowance.dollars.map(|dollars| dollars - spent);
            if dollars.is_some_and(|left| left <= 0.0) {
                return Err(limit_reached("cost"));
            }
            let turn = Turn {
                prompt: &prompt,
                observations: &observations,
                time: usual.min(left),
                dollars,
            };
            match self.until_cutoff(trial, |cancel| session.take(&turn, cancel))? {
                Ended::Itself => {}
                Ended::Cheating => {
                    return lifecycle::contaminate(&self.bench.tasks, own, trial, SAW_HIDDEN)
                        .map(drop);
                }
                Ended::Cancelled if self.request.cancel.is_cancelled() => return Err(interrupted()),
                Ended::Cancelled => return Ok(()),
                Ended::OutOfMoney => return Err(limit_reached("cost")),
                Ended::OutOfTime if left < usual => return Err(limit_reached("time")),
                // Claude Code retries a model that refuses it, in silence and for a long time.
                Ended::OutOfTime
                    if self.call.agent.is_none()
                        && self.so_far(own, trial)?.tokens.unwrap_or(0) == 0 =>
                {
                    return Err(ending::no_fair_try(
                        ending::NO_MODEL,
                        "It had no response in all its time.",
                    ));
                }
                Ended::OutOfTime => return Ok(()),
            }
            let observer = self
                .call
                .observer
                .as_ref()
                .filter(|_| self.place.condition.hides_runs());
            let Some(observer) = observer.filter(|_| self.is_open(trial)) else {
                return Ok(());
            };
            let Some(seen) = self.ask(observer, session.workspace, own)? else {
                return Ok(());
            };
            observations.push(seen);
        }
    }

    fn so_far(&self, own: &Request, trial: TrialId) -> Result<PlannedTrial> {
        span::catch_up(&self.bench.tasks.usage, own)?;
        plan::with_result(own, self.place, trial)
    }

    fn is_open(&self, trial: TrialId) -> bool {
        self.request
            .core
            .store
            .read(|db| tasks::is_open(db, trial))
            .unwrap_or(true)
    }

    /// Cancels `work` if the cutoff closes the trial: what the agent spent after that would be on no record.
    fn until_cutoff<T>(&self, trial: TrialId, work: impl FnOnce(&CancellationToken) -> T) -> T {
        let cancel = self.request.cancel.child_token();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while !cancel.is_cancelled() && self.is_open(trial) {
                    std::thread::sleep(POLL);
                }
                cancel.cancel();
            });
            let _ends_the_thread = cancel.drop_guard_ref();
            work(&cancel)
        })
    }

    fn ask(&self, observer: &str, workspace: &Path, own: &Request) -> Result<Option<String>> {
        let text = format!(
            "Try the work in {}\nType what you saw, in one line; or an empty line to let the check decide.\n",
            workspace.display()
        );
        self.request.progress(Progress::Output { text });
        let began = Instant::now();
        let Some(seen) = observer::next(self.bench, self.request, observer) else {
            return Ok(None);
        };
        let (project, id, waited) = (
            workspace.to_owned(),
            self.task.id.clone(),
            Some(began.elapsed().as_secs_f64() / 60.0),
        );
        lifecycle::intervene(
            &self.bench.tasks,
            own,
            Intervene {
                project,
                id,
                reason: seen.clone(),
                kind: Help::Observation,
                waited,
            },
        )?;
        Ok(Some(seen))
    }

    fn judge(&self, workspace: &Workspace, own: &Request, trial: TrialId) -> Result<bool> {
        if workspace::check_digest(self.setting, self.task)? != self.base.check_digest {
            lifecycle::contaminate(
                &self.bench.tasks,
                own,
                trial,
                "the hidden check was changed during the trial",
            )?;
            return Err(Error::failed(format!(
                "the check of {} was changed during the trial",
                self.task.id
            ))
            .hint("put the suite's files back before you resume"));
        }
        let frozen = workspace.freeze(self.request)?;
        let work = frozen.path().join("repository");
        if workspace::holds_hidden_text(self.base, &work)? {
            lifecycle::contaminate(&self.bench.tasks, own, trial, SAW_HIDDEN)?;
        } else if self.place.condition != Condition::C0
            && own.core.store.read(|db| tasks::has_company(db, trial))?
        {
            lifecycle::contaminate(
                &self.bench.tasks,
                own,
                trial,
                "the agent started another task, outside its condition",
            )?;
        }
        if let Some(keep) = &self.call.keep {
            let number = plan::with_result(own, self.place, trial)?
                .number
                .unwrap_or_default();
            copy_all(
                frozen.path(),
                &self
                    .request
                    .context
                    .path(keep)?
                    .join(format!("{}-{number}", self.task.id)),
            )?;
        }
        Ok(check::judge(
            &self.bench.tasks,
            self.request,
            self.setting,
            self.task,
            self.base,
            &work,
        )?
        .passed)
    }
}

/// A trial that was running when a daemon was killed says nothing about its agent.
pub fn abandon_unfinished(job: &TasksJob) -> Result<()> {
    for trial in job.core.store.read(tasks::unfinished_bench_trials)? {
        let task = lifecycle::void(
            job,
            &Request::internal(&job.core, Context::default()),
            trial,
            "it was interrupted",
        )?;
        Workspace::remove_left_over(&task.folder);
    }
    Ok(())
}
