//! Benchmarks of agents under conditions.

mod mine;
mod run;

use std::path::PathBuf;

use lab_protocol::Result;
use lab_protocol::bench::{CheckSuite, CheckedTask, Mine};
use serde_json::json;

use crate::{Answer, Session, output};

const EXAMPLES: &str = "\
Examples:
  lab bench mine ../suite                     Tasks from this repository's history
  lab bench run ../suite --plan               What would run
  lab bench run ../suite --variant now --variant terse=../terse --jobs 2 --max-cost 20
  lab bench run ../suite --agent claude:sonnet --agent codex
  lab bench run examples/suite --condicion C0,C1 --model sonnet,haiku --repeats 3
  lab informe --html results.html             Every result, with the paired tables";

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Compare agents, models and instructions on your own repository
    #[command(subcommand, after_help = EXAMPLES)]
    Bench(Step),
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Step {
    /// Make a suite of the commits whose tests fail before them and pass after
    #[command(after_help = EXAMPLES)]
    Mine {
        #[command(flatten)]
        source: mine::Source,
        /// Stop once the suite has so many tasks [default: 10]
        #[arg(long, value_name = "N")]
        limit: Option<u32>,
        /// Look through so many commits, from the newest [default: 500]
        #[arg(long, value_name = "N")]
        depth: Option<u32>,
    },
    /// Add one commit to a suite, in the same way
    #[command(after_help = "Example:\n  lab bench add ../suite HEAD~3")]
    Add {
        #[command(flatten)]
        source: mine::Source,
        commit: String,
    },
    /// Run each task with each agent, model, variant and condition. The same command again resumes
    #[command(after_help = EXAMPLES)]
    Run(Box<run::Args>),
    /// Show that each hidden check fails on its base, and passes on its solution
    #[command(after_help = EXAMPLES)]
    Check(Selection),
    /// The hook that enforces a condition
    #[command(hide = true)]
    Guard { rules: PathBuf },
}

#[derive(clap::Args)]
pub struct Selection {
    /// A folder with a suite.toml
    suite: PathBuf,
    /// Only these tasks
    #[arg(
        long = "task",
        alias = "tarea",
        value_name = "ID",
        value_delimiter = ','
    )]
    tasks: Vec<String>,
}

pub fn run(Command::Bench(step): Command, session: &mut Session) -> Result<Answer> {
    match step {
        Step::Mine {
            source,
            limit,
            depth,
        } => mine::run(
            source,
            Mine {
                limit,
                depth,
                ..Mine::default()
            },
            session,
        ),
        Step::Add { source, commit } => mine::run(
            source,
            Mine {
                commit: Some(commit),
                ..Mine::default()
            },
            session,
        ),
        Step::Run(args) => run::run(*args, session),
        Step::Check(selection) => check(selection, session),
        Step::Guard { rules } => crate::agent::guard::condition(&rules),
    }
}

fn check(Selection { suite, tasks }: Selection, session: &mut Session) -> Result<Answer> {
    let tasks = session.call(&CheckSuite {
        suite,
        tasks,
        ..CheckSuite::default()
    })?;
    let ok = tasks.iter().all(|task| task.problem.is_none());
    let line = |task: &CheckedTask| match &task.problem {
        Some(problem) => format!(
            "{}  {}: {}",
            output::red("BROKEN"),
            task.id,
            output::plain(problem)
        ),
        None => {
            let solution = if task.has_solution {
                "passes on the solution"
            } else {
                "has no solution to pass on"
            };
            format!(
                "{}  {}: the check fails on the base, and {solution}",
                output::green("ok"),
                task.id
            )
        }
    };
    session.show(&json!({"ok": ok, "tasks": tasks}), |_| {
        tasks.iter().map(line).collect::<Vec<_>>().join("\n")
    })?;
    Ok(ok.into())
}
