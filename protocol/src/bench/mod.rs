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
}

/// Runs each trial of tasks × conditions × models × repeats that has not finished yet.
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
    /// A shell command line, in place of Claude Code.
    pub agent: Option<String>,
    /// More permission rules for Claude Code, such as `Bash(dotnet *)`.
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
    /// What Claude Code may do unasked. Empty for another agent, which Lab does not restrict.
    pub allowed: Vec<String>,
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
                Err(
                    Error::invalid(format!("{} cannot run: {problem}", task.id)).hint(format!(
                        "create the ref {}, or give the task a `base` folder",
                        task.base.as_deref().unwrap_or_default()
                    )),
                )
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
    /// Why it cannot be run here.
    pub problem: Option<String>,
}

/// A place in the plan, with its result once it has one.
#[derive(Debug, Default, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PlannedTrial {
    pub id: String,
    pub version: String,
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
