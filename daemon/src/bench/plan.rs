//! Tasks × conditions × agents × models × variants × repeats, less what has finished.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lab_protocol::bench::{Plan, PlanBench, PlannedTask, PlannedTrial, RunBench};
use lab_protocol::tasks::Condition;
use lab_protocol::{Error, Project, Result, sha256};

use super::agent::Player;
use super::sql::{self, Series};
use super::suite::{Suite, Task};
use super::workspace::{self, Base};
use crate::core::Request;
use crate::core::config::{CommandLine, Config};
use crate::core::git::{Git, sources};
use crate::tasks::folder::TaskFolder;
use crate::tasks::trial::TrialId;
use crate::tasks::{self, lifecycle};

const MAX_TRIALS: usize = 10_000;
const MAX_AMOUNT: f64 = 1e6;
const MAX_JOBS: u32 = 64;
/// The reason that a trial's record gives for an empty diff.
pub const NO_CHANGE: &str = "the agent changed no file";

/// A suite, and the project that it is run in.
pub struct Setting {
    pub suite: Suite,
    pub project: Project,
}

/// One of the set-ups that a run compares.
pub struct Entrant {
    pub player: Player,
    pub model: Option<String>,
    pub variant: Option<String>,
    pub files: Option<PathBuf>,
    digest: String,
    pub series: Series,
}

impl Setting {
    pub fn read(request: &Request, suite: &Path, project: &Path, tasks: &[String]) -> Result<Self> {
        let folder = request.context.folder(suite)?;
        // A raw caller may have no folder of its own.
        let nowhere = project == Path::new("") && request.context.cwd.is_none();
        let project = TaskFolder::of(request, if nowhere { &folder } else { project })?.project;
        Ok(Self {
            suite: Suite::read(&folder, tasks)?,
            project,
        })
    }

    /// In the order in which they run.
    pub fn entrants(&self, request: &Request, call: &RunBench) -> Result<Vec<Entrant>> {
        let mut variants: Vec<(Option<String>, _, _)> = Vec::new();
        for variant in &call.variants {
            if variant.name.trim().is_empty()
                || variants
                    .iter()
                    .any(|(name, ..)| *name == Some(variant.name.clone()))
            {
                return Err(Error::invalid("each variant needs a name of its own")
                    .hint("for example: --variant terse=variants/terse"));
            }
            let files = variant
                .dir
                .as_ref()
                .map(|dir| request.context.folder(dir))
                .transpose()?;
            variants.push((
                Some(variant.name.clone()),
                match files {
                    Some(_) => workspace::digest(files.as_slice(), workspace::variant_files)?,
                    None => String::new(),
                },
                files,
            ));
        }
        let (variants, mut entrants) = (
            distinct_or(variants.into_iter(), Default::default()),
            Vec::new(),
        );
        let models = distinct_or(
            call.models
                .iter()
                .map(|model| Some(model.trim().to_owned())),
            None,
        );
        for typed in distinct_or(
            call.agent
                .iter()
                .chain(&call.agents)
                .map(|typed| Some(typed.as_str())),
            None,
        ) {
            let (player, own_model) = Player::named(typed);
            for model in own_model.map_or(models.clone(), |own| vec![Some(own)]) {
                entrants.extend(variants.iter().cloned().map(|(variant, digest, files)| {
                    let series = Series {
                        project: self.project.key(),
                        suite: self.suite.name.clone(),
                        agent: player.key(call),
                    };
                    Entrant {
                        player: player.clone(),
                        model: model.clone(),
                        variant,
                        files,
                        digest,
                        series,
                    }
                }));
            }
        }
        Ok(entrants)
    }

    /// The hash of what a task starts from and is judged by, or `None` if its base is no commit.
    fn setup(&self, request: &Request, task: &Task) -> Result<Option<String>> {
        let git = Git::new(request, &self.project.worktree);
        let Ok(commit) = task.base.as_ref().map(|base| git.commit(base)).transpose() else {
            return Ok(None);
        };
        let Suite {
            prepare,
            install,
            install_at,
            borrow,
            hide,
            ..
        } = &self.suite;
        let layers = workspace::digest(&self.suite.layers(task, "base"), sources::unignored)?;
        let parts = serde_json::json!([
            commit,
            layers,
            workspace::check_digest(self, task)?,
            task.check,
            prepare,
            install,
            install_at,
            borrow,
            hide
        ]);
        Ok(Some(sha256(parts.to_string())[..12].to_owned()))
    }

    /// Whether `lab build` and `lab run` have nothing to run in a base that has files, and which program they lack.
    fn commands(&self, request: &Request, task: &Task) -> Result<(bool, Option<String>)> {
        let base = Base::sources(request, self, task)?;
        let (config, is_empty) = (
            Config::read(base.path())?,
            sources::all(base.path())?.is_empty(),
        );
        let commands = || config.build.command.iter().chain(&config.run.command);
        let is_lacking = |program: &&String| {
            !program.contains(['/', '\\'])
                && which::which_in(program, request.tools().var("PATH"), base.path()).is_err()
        };
        let lacking = commands().find_map(|command| match command {
            CommandLine::Words(words) => words.first().filter(is_lacking).cloned(),
            CommandLine::Shell(_) => None,
        });
        Ok((
            !is_empty
                && self.suite.prepare.is_none()
                && commands().next().is_none()
                && config.run.runner.is_none(),
            lacking,
        ))
    }

    fn planned(
        &self,
        request: &Request,
        task: &Task,
        has_base: bool,
        due: &[&Entrant],
    ) -> Result<PlannedTask> {
        let (has_no_commands, lacking) = if has_base && !due.is_empty() {
            self.commands(request, task)?
        } else {
            (false, None)
        };
        // A command may run whatever it likes. A built-in agent has only `lab build` and `lab run`.
        let relies_on_lab = due.iter().any(|entrant| {
            entrant.player.client().is_some()
                && entrant
                    .files
                    .as_ref()
                    .is_none_or(|files| !files.join(crate::core::config::FILE).exists())
        });
        let problem = match lacking {
            _ if !has_base => Some((
                format!("its base is no commit of a git repository at {}", self.project.worktree.display()),
                format!("create the ref {}, or give the task a `base` folder", task.base.as_deref().unwrap_or_default()),
            )),
            _ if !relies_on_lab => None,
            Some(program) => Some((format!("the agent could not build or test, since `{program}` is not on PATH"), "install it".into())),
            None => has_no_commands.then(|| {
                (
                    "the agent could not build or test, since its base has no command that Lab knows".into(),
                    "put a lab.toml with `[run] command` in the suite's `base` folder".into(),
                )
            }),
        };
        let (problem, hint) = problem.unzip();
        Ok(PlannedTask {
            id: task.id.clone(),
            difficulty: task.difficulty,
            version: task.version.clone(),
            base: task.base.clone(),
            problem,
            hint,
            has_no_commands,
        })
    }
}

pub fn show(request: &Request, PlanBench(call): PlanBench) -> Result<Plan> {
    let setting = Setting::read(request, &call.suite, &call.project, &call.tasks)?;
    make(request, &setting, &setting.entrants(request, &call)?, &call)
}

fn validate(call: &RunBench) -> Result<()> {
    let amounts = [
        ("timeout", call.timeout),
        ("max-cost", call.max_cost),
        ("max-minutes", call.max_minutes),
        ("repeats", call.repeats.map(f64::from)),
    ];
    for (name, amount) in amounts {
        if let Some(amount) = amount.filter(|amount| !(*amount > 0.0 && *amount <= MAX_AMOUNT)) {
            return Err(Error::invalid(format!("--{name} cannot be {amount}"))
                .hint("give more than 0, and at most a million"));
        }
    }
    if call
        .agent
        .iter()
        .chain(&call.agents)
        .chain(&call.models)
        .any(|text| text.trim().is_empty())
    {
        return Err(
            Error::invalid("--agent or --model is empty").hint("leave it out to take the default")
        );
    }
    match call.jobs.unwrap_or(1) {
        1 => Ok(()),
        2..=MAX_JOBS if call.observer.is_none() => Ok(()),
        jobs => Err(
            Error::invalid(format!("--jobs cannot be {jobs}")).hint(format!(
                "give from 1 to {MAX_JOBS}, and with --observe only 1"
            )),
        ),
    }
}

/// Trial number `n` of the plan is that of entrant `n % entrants.len()`.
pub fn make(
    request: &Request,
    setting: &Setting,
    entrants: &[Entrant],
    call: &RunBench,
) -> Result<Plan> {
    validate(call)?;
    let (conditions, repeats) = (
        distinct_or(call.conditions.iter().copied(), Condition::C0),
        call.repeats.unwrap_or(1),
    );
    let tasks = &setting.suite.tasks;
    let count = tasks.len() * conditions.len() * entrants.len() * repeats as usize;
    if count > MAX_TRIALS {
        return Err(
            Error::invalid(format!("{count} trials are past the limit of {MAX_TRIALS}"))
                .hint("ask for fewer"),
        );
    }
    let setups = tasks
        .iter()
        .map(|task| setting.setup(request, task))
        .collect::<Result<Vec<_>>>()?;
    // A task's conditions and entrants run side by side, so that a run cut short still leaves pairs.
    let mut trials = Vec::new();
    for (repeat, (task, setup)) in
        (1..=repeats).flat_map(|repeat| tasks.iter().zip(&setups).map(move |task| (repeat, task)))
    {
        for (condition, entrant) in conditions
            .iter()
            .flat_map(|condition| entrants.iter().map(move |entrant| (*condition, entrant)))
        {
            let place = PlannedTrial {
                id: task.id.clone(),
                version: task.version.clone(),
                setup: format!(
                    "{}-{:.12}",
                    setup.as_deref().unwrap_or_default(),
                    entrant.digest
                )
                .trim_end_matches('-')
                .into(),
                agent: entrant.player.label(request.redactor()),
                variant: entrant.variant.clone(),
                model: entrant.model.clone(),
                condition,
                repeat,
                ..PlannedTrial::default()
            };
            let earlier = request
                .core
                .store
                .read(|db| sql::latest(db, &entrant.series, &place))?;
            let earlier = earlier
                .map(|trial| with_result(request, &place, trial))
                .transpose()?;
            trials.push(earlier.filter(PlannedTrial::is_finished).unwrap_or(place));
        }
    }
    let planned = |(task, setup): (&Task, &Option<String>)| {
        let due = trials
            .iter()
            .zip(entrants.iter().cycle())
            .filter(|(trial, _)| trial.id == task.id && !trial.is_finished());
        setting.planned(
            request,
            task,
            setup.is_some(),
            &due.map(|(_, entrant)| entrant).collect::<Vec<_>>(),
        )
    };
    Ok(Plan {
        suite: setting.suite.name.clone(),
        needs: setting.suite.needs.clone(),
        project: setting.project.root.clone(),
        allowed: distinct_or(
            entrants.iter().map(|entrant| entrant.player.allowed(call)),
            Vec::new(),
        )
        .concat(),
        agents: distinct_or(
            entrants.iter().map(|entrant| entrant.player.describe(call)),
            String::new(),
        ),
        timeout: turn_limit(call).as_secs_f64(),
        tasks: tasks
            .iter()
            .zip(&setups)
            .map(planned)
            .collect::<Result<_>>()?,
        trials,
    })
}

pub fn turn_limit(call: &RunBench) -> Duration {
    Duration::from_secs_f64(call.timeout.unwrap_or(1800.0))
}

fn distinct_or<T: PartialEq>(given: impl Iterator<Item = T>, usual: T) -> Vec<T> {
    let values = lab_base::distinct(given);
    if values.is_empty() {
        vec![usual]
    } else {
        values
    }
}

/// A place in the plan, with what the trial that was run for it has recorded.
pub fn with_result(
    request: &Request,
    place: &PlannedTrial,
    trial: TrialId,
) -> Result<PlannedTrial> {
    request.core.store.read(|db| {
        let trial = tasks::trial(db, trial)?;
        let task = lifecycle::task_of(&request.core, db, &trial)?;
        Ok(PlannedTrial {
            model: task.model,
            number: Some(task.trial),
            outcome: task.outcome,
            empty_diff: task.reason.as_deref() == Some(NO_CHANGE),
            reason: task.reason,
            contaminated: task.contaminated,
            denied: lifecycle::usage_of(&request.core, db, &trial)?
                .reached
                .denied,
            tokens: task.tokens,
            cost_usd: task.cost_usd,
            ..place.clone()
        })
    })
}
