//! `lab bench run`.

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::PathBuf;

use lab_protocol::bench::{
    Observe, Plan, PlanBench, PlannedTask, PlannedTrial, Run, RunBench, Variant,
};
use lab_protocol::tasks::Condition;
use lab_protocol::{Error, Result};

use super::Selection;
use crate::output::{self, count, thousands};
use crate::tasks::report::{contests, tables};
use crate::usage::dollars;
use crate::{Answer, Session};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// C0: everything; C1: no reference; C2: no run results; C3: neither [default: C0]
    #[arg(
        long = "condicion",
        alias = "condition",
        value_name = "C",
        value_delimiter = ','
    )]
    conditions: Vec<Condition>,
    /// The models to compare [default: the agent's own choice]
    #[arg(
        long = "model",
        alias = "modelo",
        value_name = "MODEL",
        value_delimiter = ','
    )]
    models: Vec<String>,
    /// Trials of each task, condition and model [default: 1]
    #[arg(long, alias = "repeticiones", value_name = "N")]
    repeats: Option<u32>,
    /// claude, codex or gemini, with :MODEL if you like, or a command line that gets the prompt on stdin. Repeat it to compare [default: claude]
    #[arg(long, value_name = "AGENT")]
    agent: Vec<String>,
    /// Files to lay over the base, such as another CLAUDE.md. A name alone is the base as it is. Repeat it to compare
    #[arg(long, value_name = "NAME=DIR")]
    variant: Vec<String>,
    /// How many trials run at a time [default: 1]
    #[arg(long, short, value_name = "N")]
    jobs: Option<u32>,
    /// Let Claude Code or Gemini CLI do this too, such as 'Bash(dotnet *)'
    #[arg(long, value_name = "RULE")]
    allow: Vec<String>,
    /// Seconds that an agent has for a turn, after which the check decides [default: 1800]
    #[arg(long, value_name = "S")]
    timeout: Option<f64>,
    /// Stop when this run has cost so many US dollars
    #[arg(long, value_name = "USD")]
    max_cost: Option<f64>,
    /// Stop when this run has taken so long
    #[arg(long, value_name = "MINUTES")]
    max_minutes: Option<f64>,
    /// Keep each trial's files and diff in this folder
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Under C2 and C3, ask after each turn what you saw, and tell the agent
    #[arg(long)]
    observe: bool,
    /// Show the plan, and run nothing
    #[arg(long, alias = "dry-run")]
    plan: bool,
    /// Do not ask before running
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args, session: &mut Session) -> Result<Answer> {
    let call = RunBench {
        suite: args.selection.suite,
        project: PathBuf::new(),
        tasks: args.selection.tasks,
        conditions: args.conditions,
        models: args.models,
        repeats: args.repeats,
        agent: None,
        agents: args.agent,
        variants: args.variant.iter().map(|typed| variant(typed)).collect(),
        jobs: args.jobs,
        allow: args.allow,
        timeout: args.timeout,
        max_cost: args.max_cost,
        max_minutes: args.max_minutes,
        keep: args.keep,
        observer: args.observe.then(|| uuid::Uuid::new_v4().to_string()),
    };
    let plan = session.call(&PlanBench(call.clone()))?;
    let described = describe(&plan, &call);
    if args.plan {
        return session.show(&plan, |_| described).map(|()| Answer::Yes);
    }
    if session.json {
        eprintln!("{described}\n")
    } else {
        println!("{described}\n")
    }
    let is_done = plan
        .runnable()?
        .trials
        .iter()
        .all(PlannedTrial::is_finished);
    if !args.yes && !is_done && !confirmed()? {
        return Err(Error::refused("nothing was run").hint("add --yes to run this plan"));
    }
    call.observer
        .iter()
        .for_each(|observer| relay_observations(session.fork(), observer.clone()));
    let run = session.call(&call)?;
    session.show(&run, results)?;
    Ok(run
        .stopped
        .map_or(Answer::Yes, |why| Answer::Code(why.kind.exit_code())))
}

fn variant(typed: &str) -> Variant {
    let (name, dir) = typed.split_once('=').unwrap_or((typed, ""));
    Variant {
        name: name.into(),
        dir: Some(dir).filter(|dir| !dir.is_empty()).map(PathBuf::from),
    }
}

fn confirmed() -> Result<bool> {
    let mut answer = String::new();
    if std::io::stdin().is_terminal() {
        eprint!("Run it? [y/N] ");
        std::io::stdin().read_line(&mut answer)?;
    }
    Ok(["y", "yes", "s", "si", "sí"].contains(&&*answer.trim().to_lowercase()))
}

fn relay_observations(mut session: Session, observer: String) {
    std::thread::spawn(move || {
        for text in std::io::stdin()
            .lines()
            .map_while(Result::ok)
            .map(Some)
            .chain([None])
        {
            // If the daemon has gone, the run itself says so.
            let _ = session.call(&Observe {
                observer: observer.clone(),
                text,
            });
        }
    });
}

fn describe(plan: &Plan, call: &RunBench) -> String {
    let rows = plan.tasks.iter().map(|task| {
        let own = || plan.trials.iter().filter(|trial| trial.id == task.id);
        let (finished, all) = (
            own().filter(|trial| trial.is_finished()).count(),
            own().count(),
        );
        let is_hash =
            |base: &&String| base.len() >= 40 && base.chars().all(|c| c.is_ascii_hexdigit());
        let base = task
            .base
            .as_ref()
            .filter(is_hash)
            .map(|hash| hash[..8].to_owned())
            .or(task.base.clone())
            .unwrap_or("the suite's".into());
        vec![
            task.id.clone(),
            task.difficulty.to_string(),
            task.version.clone(),
            base,
            format!("{} of {all}", all - finished),
        ]
    });
    let mut conditions: Vec<_> = plan
        .trials
        .iter()
        .map(|trial| trial.condition.word())
        .collect();
    conditions.sort_unstable();
    conditions.dedup();
    let models = if call.models.is_empty() {
        "the agent's own choice".into()
    } else {
        call.models.join(", ")
    };
    let cost = call.max_cost.map_or("none on cost".into(), dollars);
    let time = call
        .max_minutes
        .map_or("none on total time".into(), |minutes| {
            format!("{minutes} minutes")
        });
    let left = plan
        .trials
        .iter()
        .filter(|trial| !trial.is_finished())
        .count();
    let mut lines = vec![
        format!(
            "Plan for the suite {}: {} to run, {} finished",
            plan.suite,
            count(left, "trial"),
            plan.trials.len() - left
        ),
        output::table(
            &["task", "difficulty", "version", "base", "to run"],
            &rows.collect::<Vec<_>>(),
        ),
        format!(
            "Conditions: {}. Models: {models}. Repeats: {}.",
            conditions.join(", "),
            call.repeats.unwrap_or(1)
        ),
        plan.agents
            .iter()
            .map(|agent| format!("Agent: {agent}."))
            .collect::<Vec<_>>()
            .join("\n"),
        format!("Limits: {} seconds a turn; {cost}; {time}.", plan.timeout),
    ];
    lines.extend(plan.needs.iter().map(|needs| format!("It needs {needs}.")));
    let variants: Vec<&str> = call.variants.iter().map(|variant| &*variant.name).collect();
    lines.extend((!variants.is_empty()).then(|| format!("Variants: {}.", variants.join(", "))));
    let ids = |holds: &dyn Fn(&PlannedTask) -> bool| {
        plan.tasks
            .iter()
            .filter(|task| holds(task))
            .map(|task| &*task.id)
            .collect::<Vec<_>>()
            .join(", ")
    };
    for problem in BTreeSet::from_iter(plan.tasks.iter().flat_map(|task| &task.problem)) {
        lines.push(format!(
            "{} cannot run: {problem}.",
            ids(&|task| task.problem.as_ref() == Some(problem))
        ));
    }
    let bare = ids(&|task| task.has_no_commands && task.problem.is_none());
    lines.extend((!bare.is_empty()).then(|| format!("In {bare} the agent cannot build or test with Lab: the base has no command that Lab knows.")));
    output::plain(&lines.join("\n"))
}

fn results(run: &Run) -> String {
    let has_several = run
        .trials
        .iter()
        .any(|trial| trial.agent != run.trials[0].agent);
    let setup = |trial: &PlannedTrial| {
        let agent =
            Some(&trial.agent).filter(|agent| has_several && Some(*agent) != trial.model.as_ref());
        let words: Vec<&str> = [trial.model.as_ref(), agent, trial.variant.as_ref()]
            .into_iter()
            .flatten()
            .map(String::as_str)
            .collect();
        if words.is_empty() {
            "—".into()
        } else {
            words.join(" · ")
        }
    };
    let row = |trial: &PlannedTrial| {
        let or_dash = |text: Option<String>| text.unwrap_or("—".into());
        let denied =
            (trial.denied > 0).then(|| format!("{} denied", count(trial.denied as usize, "call")));
        let contaminated = trial
            .contaminated
            .as_ref()
            .map(|why| format!("CONTAMINATED: {why}"));
        let notes: Vec<_> = [contaminated, trial.reason.clone(), denied]
            .into_iter()
            .flatten()
            .collect();
        vec![
            trial.id.clone(),
            or_dash(trial.number.map(|number| number.to_string())),
            trial.condition.to_string(),
            setup(trial),
            trial
                .outcome
                .map_or("not run".into(), |outcome| outcome.to_string()),
            or_dash(trial.tokens.map(thousands)),
            or_dash(trial.cost_usd.map(dollars)),
            notes.join("; "),
        ]
    };
    let header = [
        "task",
        "trial",
        "condition",
        "model",
        "result",
        "tokens",
        "cost",
        "note",
    ];
    let table = output::table(&header, &run.trials.iter().map(row).collect::<Vec<_>>());
    let end = match &run.stopped {
        Some(why) => output::yellow(output::plain(&format!("Stopped early: {why}"))),
        None => format!(
            "{} ran now. `lab informe` compares them; a higher --repeats adds more.",
            count(run.finished_now as usize, "trial")
        ),
    };
    let answers: String = run
        .comparisons
        .iter()
        .map(|contest| format!("\n{}\n\n", tables::text(contests::section(contest))))
        .collect();
    format!("\n{table}\n{answers}{end}")
}
