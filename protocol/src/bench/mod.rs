//! Benchmarks of agents under conditions.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::tasks::{Condition, Outcome};
use crate::{Error, Result};

crate::calls! {
    PlanBench = "bench.plan" => Plan;
    RunBench = "bench.run" => Run;
    CheckSuite = "bench.check" => Vec<CheckedTask>;
    Observe = "bench.observe" => ();
    Mine = "bench.mine" => Mined;
}

/// Runs each trial of tasks × conditions × agents × models × variants × repeats that has not finished yet.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RunBench {
    pub suite: PathBuf,
    /// Holds the base refs, and gets the results. The default is the caller's.
    pub project: PathBuf,
    /// The default is all of them.
    pub tasks: Vec<String>,
    /// The default is C0.
    #[serde(rename = "condiciones")]
    pub conditions: Vec<Condition>,
    /// The default is the agent's own choice.
    pub models: Vec<String>,
    /// The default is 1.
    pub repeats: Option<u32>,
    /// `claude`, `codex` or `gemini`, with `:MODEL` for a model of its own, or a shell command line. The default is `claude`.
    pub agent: Option<String>,
    /// More of them, to compare.
    pub agents: Vec<String>,
    /// Each is laid over the base for a trial of its own.
    pub variants: Vec<Variant>,
    /// How many trials run at a time. The default is 1.
    pub jobs: Option<u32>,
    /// More permission rules for Claude Code or Gemini CLI, such as `Bash(dotnet *)`.
    pub allow: Vec<String>,
    /// Seconds that an agent has for one turn. The default is 1800.
    pub timeout: Option<f64>,
    /// US dollars, for the whole call.
    pub max_cost: Option<f64>,
    /// For the whole call.
    pub max_minutes: Option<f64>,
    /// A folder in which to keep each trial's files and diff.
    pub keep: Option<PathBuf>,
    /// Any unique text. Under C2 and C3, each turn then waits for a `bench.observe` that names it.
    pub observer: Option<String>,
}

/// Files to try, such as another CLAUDE.md.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Variant {
    pub name: String,
    /// With none, it is the base as it is.
    pub dir: Option<PathBuf>,
}

/// Makes tasks of a repository's commits: those whose tests fail before them and pass after, twice over.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Mine {
    /// It is made if it does not exist.
    pub suite: PathBuf,
    pub project: PathBuf,
    /// Only this commit.
    pub commit: Option<String>,
    /// Stop once the suite has so many tasks. The default is 10.
    pub limit: Option<u32>,
    /// How many commits to look through, from the newest. The default is 500.
    pub depth: Option<u32>,
    /// For a new suite: the line that installs the dependencies, in place of the usual one.
    pub install: Option<String>,
}

/// What mining found.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Mined {
    pub suite: PathBuf,
    /// How many commits were looked at.
    pub commits: u32,
    /// Those that the suite has, from this call or an earlier one.
    pub tasks: Vec<MinedTask>,
    /// The others that change both code and tests.
    pub dropped: Vec<Dropped>,
}

/// A commit that became a task.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
pub struct MinedTask {
    pub id: String,
    pub commit: String,
    pub subject: String,
    /// Why a person should read its statement before it is used.
    pub flags: Vec<String>,
}

/// A commit that makes no task.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Dropped {
    pub commit: String,
    pub subject: String,
    pub reason: String,
}

/// Says what `bench.run` would do, and does nothing.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct PlanBench(pub RunBench);

/// Shows that each task's hidden check fails on its base, and passes on its solution if it has one.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct CheckSuite {
    pub suite: PathBuf,
    pub project: PathBuf,
    pub tasks: Vec<String>,
}

/// Tells a running benchmark what a person saw.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Observe {
    pub observer: String,
    /// Empty sends the trial to its check. Null says that the person has left.
    pub text: Option<String>,
}

/// What a benchmark would run.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    pub suite: String,
    /// What it needs that most machines lack, such as Revit.
    pub needs: Option<String>,
    pub project: PathBuf,
    /// What the built-in agents may do unasked. Lab does not restrict a command.
    pub allowed: Vec<String>,
    /// Each agent and what it may do, in words.
    pub agents: Vec<String>,
    pub timeout: f64,
    pub tasks: Vec<PlannedTask>,
    /// In the order in which they run.
    pub trials: Vec<PlannedTrial>,
}

impl Plan {
    /// Refuses a plan in which a trial is still to run and cannot.
    pub fn runnable(self) -> Result<Self> {
        let is_due = |task: &&PlannedTask| {
            self.trials
                .iter()
                .any(|trial| trial.id == task.id && !trial.is_finished())
        };
        match self
            .tasks
            .iter()
            .filter(is_due)
            .find_map(|task| Some((task, task.problem.as_ref()?)))
        {
            Some((task, problem)) => {
                Err(Error::invalid(format!("{} cannot run: {problem}", task.id))
                    .hint(task.hint.clone().unwrap_or_default()))
            }
            None => Ok(self),
        }
    }
}

/// A task of the suite.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PlannedTask {
    pub id: String,
    #[serde(rename = "dificultad")]
    pub difficulty: u8,
    /// The SHA-256 of the statement, shortened.
    pub version: String,
    /// A git ref, or null for the suite's own folders.
    pub base: Option<String>,
    /// Why it cannot be run here, and what to do about that.
    pub problem: Option<String>,
    pub hint: Option<String>,
    /// `lab build` and `lab run` have nothing to run in its base.
    pub has_no_commands: bool,
}

/// A place in the plan, with its result once it has one.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PlannedTrial {
    pub id: String,
    pub version: String,
    /// The hash of the rest of its set-up: its base, its check and its variant's files.
    pub setup: String,
    /// An agent's id, or a command line.
    pub agent: String,
    pub variant: Option<String>,
    /// The agent changed no file.
    pub empty_diff: bool,
    #[serde(rename = "condicion")]
    pub condition: Condition,
    #[serde(rename = "modelo")]
    pub model: Option<String>,
    #[serde(rename = "repeticion")]
    pub repeat: u32,
    /// Its number for `lab show`.
    #[serde(rename = "ensayo")]
    pub number: Option<u32>,
    /// Null until it has run. `detenida` says nothing about the agent, and is run again next time.
    #[serde(rename = "resultado")]
    pub outcome: Option<Outcome>,
    #[serde(rename = "motivo")]
    pub reason: Option<String>,
    #[serde(rename = "contaminada")]
    pub contaminated: Option<String>,
    /// Tool calls for something forbidden that were denied.
    #[serde(rename = "denegadas")]
    pub denied: u64,
    #[serde(rename = "tokens_totales")]
    pub tokens: Option<u64>,
    #[serde(rename = "coste_usd")]
    pub cost_usd: Option<f64>,
}

impl PlannedTrial {
    /// Whether it has a result that counts, so that resuming passes over it.
    pub fn is_finished(&self) -> bool {
        self.outcome
            .is_some_and(|outcome| outcome != Outcome::Stopped)
    }
}

/// The plan's trials after a run.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    /// The whole plan, with the trials that earlier calls finished.
    pub trials: Vec<PlannedTrial>,
    /// The first agent, model and variant against each other one.
    pub comparisons: Vec<crate::tasks::Contest>,
    /// How many this call finished.
    pub finished_now: u32,
    /// Why it ended early: `refused` for a limit, and `failed` if something could not run.
    pub stopped: Option<Error>,
}

/// Whether a task's hidden check can be trusted.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct CheckedTask {
    pub id: String,
    pub has_solution: bool,
    /// Null if the check can be trusted.
    pub problem: Option<String>,
}
