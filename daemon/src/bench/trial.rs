//! One trial, from a fresh workspace to the verdict of its check.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use lab_agents::activity::Marker;
use lab_agents::model::Client;
use lab_protocol::bench::{PlannedTrial, RunBench};
use lab_protocol::tasks::{Condition, Help, Intervene, StartTask};
use lab_protocol::{Context, Error, Progress, Project, Result};

use super::agent::{self, Player, Session, Turn};
use super::ending::{self, Ended};
use super::limits::{Allowance, interrupted, limit_reached};
use super::plan::{self, Entrant, Setting};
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
const POLLS_FOR_COST: u32 = 10;
const SAW_HIDDEN: &str = "the agent reached the hidden check or the solution";

pub struct TrialRun<'a> {
    pub bench: &'a BenchJob,
    pub request: &'a Request,
    pub call: &'a RunBench,
    pub setting: &'a Setting,
    pub task: &'a Task,
    pub base: &'a Base,
    pub entrant: &'a Entrant,
    pub place: &'a PlannedTrial,
    /// Of its place in the plan.
    pub number: usize,
    pub allowance: &'a Allowance,
}

impl TrialRun<'_> {
    /// The trial as it was recorded, and why the run cannot go on, if it cannot.
    pub fn run(&self) -> Result<(PlannedTrial, Option<Error>)> {
        let (request, place) = (self.request, self.place);
        let mut workspace = Workspace::make(
            request,
            self.base,
            self.entrant.files.as_deref(),
            place.condition,
        )?;
        let config = Config::read(&workspace.path)?;
        let site = TaskFolder {
            project: Project {
                root: self.setting.project.root.clone(),
                worktree: workspace.path.clone(),
            },
            folder: workspace.path.clone(),
        };
        let terms = conditions::Terms {
            client: self.entrant.player.client().unwrap_or_else(Client::usual),
            task: &place.id,
            condition: place.condition,
            api_folder: self.base.path(),
            hidden: self.hidden(),
        };
        let engaged = conditions::engage(&self.bench.tasks, request, &site, &config, terms)?;

        workspace.commit(request)?;
        // The trial's tokens are those of its own session, never of the one that started the benchmark.
        let id = uuid::Uuid::new_v4().to_string();
        let session = matches!(self.entrant.player, Player::BuiltIn(_, headless) if headless.is_given_its_session()).then(|| id.clone());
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
            player: &self.entrant.player,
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
            Ok((passed, is_empty)) => lifecycle::decide(
                &self.bench.tasks,
                &own,
                trial,
                passed,
                is_empty.then_some(plan::NO_CHANGE),
            )
            .map(|_| None)?,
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
            model: self
                .place
                .model
                .clone()
                .or((!self.is_built_in()).then(|| self.place.agent.clone())),
            ..StartTask::default()
        };
        let terms = BenchTerms {
            suite: Some(self.setting.suite.name.clone()),
            agent: Some(self.place.agent.clone()),
            variant: self.place.variant.clone(),
            setup: Some(self.place.setup.clone()),
            version: self.task.version.clone(),
            tokens_unknown: !self.is_built_in(),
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
            .write(|db| sql::insert(db, &self.entrant.series, self.place, trial))?;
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
            let dollars = self.dollars_left(own, trial)?;
            if dollars.is_some_and(|left| left <= 0.0) {
                return Err(limit_reached("cost"));
            }
            let turn = Turn {
                prompt: &prompt,
                observations: &observations,
                time: usual.min(left),
                dollars,
            };
            match self.until_cutoff(own, trial, |cancel| session.take(&turn, cancel))? {
                Ended::Itself => {}
                Ended::Cheating => {
                    return lifecycle::contaminate(&self.bench.tasks, own, trial, SAW_HIDDEN)
                        .map(drop);
                }
                Ended::Cancelled if self.request.cancel.is_cancelled() => return Err(interrupted()),
                Ended::Cancelled if self.is_open(trial) => return Err(limit_reached("cost")),
                Ended::Cancelled => return Ok(()),
                Ended::OutOfMoney => return Err(limit_reached("cost")),
                Ended::OutOfTime if left < usual => return Err(limit_reached("time")),
                // A client retries a model that refuses it, in silence and for a long time.
                Ended::OutOfTime
                    if self.is_built_in() && self.so_far(own, trial)?.tokens.unwrap_or(0) == 0 =>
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

    fn is_built_in(&self) -> bool {
        self.entrant.player.client().is_some()
    }

    /// Of the whole run, after what this trial has spent so far.
    fn dollars_left(&self, own: &Request, trial: TrialId) -> Result<Option<f64>> {
        if self.allowance.dollars_left().is_some() {
            self.allowance
                .spend(self.number, self.so_far(own, trial)?.cost_usd.or(Some(0.0)))?;
        }
        Ok(self.allowance.dollars_left())
    }

    fn is_open(&self, trial: TrialId) -> bool {
        self.request
            .core
            .store
            .read(|db| tasks::is_open(db, trial))
            .unwrap_or(true)
    }

    /// Cancels `work` if the cutoff closes the trial: what the agent spent after that would be on no record.
    /// A built-in agent is also cancelled once the run's money is spent.
    fn until_cutoff<T>(
        &self,
        own: &Request,
        trial: TrialId,
        work: impl FnOnce(&CancellationToken) -> T,
    ) -> T {
        let cancel = self.request.cancel.child_token();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let is_spent = || {
                    self.is_built_in()
                        && self
                            .dollars_left(own, trial)
                            .is_ok_and(|left| left.is_some_and(|left| left <= 0.0))
                };
                for poll in 1_u32.. {
                    if cancel.is_cancelled()
                        || !self.is_open(trial)
                        || poll.is_multiple_of(POLLS_FOR_COST) && is_spent()
                    {
                        break;
                    }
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

    /// Whether the check passes, and whether the diff is empty.
    fn judge(&self, workspace: &Workspace, own: &Request, trial: TrialId) -> Result<(bool, bool)> {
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
        let is_empty = frozen
            .path()
            .join("diff.patch")
            .metadata()
            .is_ok_and(|diff| diff.len() == 0);
        Ok((
            check::judge(
                &self.bench.tasks,
                self.request,
                self.setting,
                self.task,
                self.base,
                &work,
            )?
            .passed,
            is_empty,
        ))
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
