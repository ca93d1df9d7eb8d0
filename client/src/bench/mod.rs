//! Benchmarks of agents under conditions.

mod run;

use std::path::PathBuf;

use lab_protocol::Result;
use lab_protocol::bench::{CheckSuite, CheckedTask};
use serde_json::json;

use crate::{Answer, Session, output};

const EXAMPLES: &str = "\
Examples:
  lab bench check examples/suite       Can the hidden checks be trusted?
  lab bench run examples/suite --plan  What would run
  lab bench run examples/suite --condicion C0,C1 --model sonnet,haiku --repeats 3 --max-cost 5
  lab bench run examples/suite --agent 'codex exec -' --yes
  lab informe                          The results, by task, condition and model";

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run a suite of tasks with an agent, under enforced conditions
    #[command(subcommand, after_help = EXAMPLES)]
    Bench(Step),
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Step {
    /// Run tasks × conditions × models × repeats. The same command again resumes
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
