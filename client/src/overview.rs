//! `lab status`: a project at one look, and the harnesses that are watched.

use std::path::{Path, PathBuf};

use lab_base::text::brief;
use lab_protocol::ledger::GetBrief;
use lab_protocol::selftest::{GetStatus, Harness, Status};
use lab_protocol::tasks::{OpenTasks, Task};
use lab_protocol::usage::{Totals, Usage};
use lab_protocol::{Context, Result};
use serde::Serialize;

use crate::agent::setup;
use crate::output::{bold, count, dim, green, plain, red, yellow};
use crate::selftest::status;
use crate::{Answer, Session, usage};

#[derive(Serialize)]
struct Overview {
    #[serde(flatten)]
    watched: Status,
    project: Project,
}

/// A part that could not be read is null, and its cause is in `errors`.
#[derive(Serialize)]
struct Project {
    /// Null before the first selftest.
    brakes: Option<Harness>,
    ledger: Option<Ledger>,
    open_tasks: Option<Vec<Task>>,
    today: Option<Totals>,
    errors: Vec<String>,
}

#[derive(Serialize)]
struct Ledger {
    current: usize,
    stale: usize,
    found_all_stale: bool,
}

/// What is so, and what to type next.
type Line = (String, String);

pub fn run(dir: Option<PathBuf>, session: &mut Session) -> Result<Answer> {
    let here = dir.clone().unwrap_or(".".into());
    let is_about_it = dir.is_some();
    let watched = session.call(&GetStatus { dir, cached: false })?;
    let own = if is_about_it {
        watched.harnesses.last().cloned()
    } else {
        let call = GetStatus {
            dir: Some(here.clone()),
            cached: true,
        };
        session.call(&call)?.harnesses.pop()
    };
    let (project, zone) = (project(&here, own, session), session.context.zone()?);
    let overview = Overview { watched, project };
    session.show(&overview, |Overview { watched, project }| {
        let lines = [
            ("Brakes", Some(brakes(project.brakes.as_ref()))),
            (
                "Ledger",
                project
                    .ledger
                    .as_ref()
                    .map(|own| ledger(own, &session.context)),
            ),
            ("Task", project.open_tasks.as_deref().map(tasks)),
            ("Today", project.today.as_ref().map(today)),
        ];
        let mut text = String::new();
        for (title, (state, next)) in lines
            .into_iter()
            .filter_map(|(title, line)| Some((title, line?)))
        {
            text += &format!(
                "{} {state}\n        {}\n",
                bold(format!("{title:7}")),
                dim(format!("next: {next}"))
            );
        }
        for error in &project.errors {
            text += &(yellow(plain(error)) + "\n");
        }
        if watched.harnesses.iter().any(|harness| harness.watched) {
            text += &format!("\n{}", bold("Watched harnesses"));
        }
        for harness in &watched.harnesses {
            text += &format!("\n{}", status::one(harness, &zone));
        }
        text
    })?;
    Ok(overview.watched.ok.into())
}

fn project(dir: &Path, brakes: Option<Harness>, session: &mut Session) -> Project {
    let brief = session.call(&GetBrief {
        project: dir.into(),
    });
    let open_tasks = session.call(&OpenTasks {
        project: dir.into(),
    });
    let report = session.call(&Usage {
        since: Some("today".into()),
        project: Some(dir.into()),
        ..Usage::default()
    });
    let failures = [
        brief.as_ref().err(),
        open_tasks.as_ref().err(),
        report.as_ref().err(),
    ];
    let mut errors: Vec<String> = failures
        .into_iter()
        .flatten()
        .map(|error| error.message.clone())
        .collect();
    errors.extend(
        report
            .iter()
            .flat_map(|report| &report.unreadable)
            .map(|cause| format!("Not counted: {cause}")),
    );
    errors.dedup();
    Project {
        brakes,
        ledger: brief.ok().map(|brief| Ledger {
            current: brief.current,
            stale: brief.stale,
            found_all_stale: brief.found_all_stale,
        }),
        open_tasks: open_tasks.ok(),
        today: report.ok().map(|report| report.totals),
        errors,
    }
}

fn brakes(harness: Option<&Harness>) -> Line {
    let (state, next) = match harness {
        None => (
            "not tested yet".into(),
            "lab selftest, or lab init if this project has no guardrails",
        ),
        Some(own) if !own.failing.is_empty() => {
            (red("one is failing in real sessions"), "lab hooks")
        }
        Some(own) if !own.untested.is_empty() => {
            (yellow("changed since their selftest"), "lab selftest")
        }
        Some(own) if own.has_no_brakes() => (
            yellow("none was seen to stop anything"),
            "lab init, to get some",
        ),
        Some(own) if !own.ok => {
            let lost: Vec<&str> = own.dead.iter().map(|death| death.id.as_str()).collect();
            let lost = if lost.is_empty() {
                String::new()
            } else {
                format!(": {}", brief(&lost.join(", "), 60))
            };
            (
                red(plain(&format!("the last selftest was red{lost}"))),
                "lab selftest for the causes, and lab repair",
            )
        }
        Some(own) if own.watched => (
            green(format!("{} bit, and are watched", own.biting)),
            "lab hooks, for what they did in real sessions",
        ),
        Some(own) => (
            green(format!("{} bit in the last selftest", own.biting)),
            "lab watch, to test them at each change",
        ),
    };
    (state, next.into())
}

fn ledger(
    &Ledger {
        current,
        stale,
        found_all_stale,
    }: &Ledger,
    context: &Context,
) -> Line {
    let (state, next) = match (current, stale) {
        (0, _) if setup::is_in_any_agent(context) => (
            "no checkpoint yet".into(),
            "let an agent work here, or record one with lab checkpoint",
        ),
        (0, _) => (
            "no checkpoint yet".into(),
            "lab setup, so that your agents record what they conclude",
        ),
        _ if !found_all_stale => (
            yellow(format!(
                "{}, {stale} or more stale",
                count(current, "checkpoint")
            )),
            "lab stale",
        ),
        (_, 0) => (
            format!("{}, none stale", count(current, "checkpoint")),
            "lab ledger",
        ),
        _ => (
            red(format!("{}, {stale} stale", count(current, "checkpoint"))),
            "lab stale",
        ),
    };
    (state, next.into())
}

fn tasks(open: &[Task]) -> Line {
    let Some(newest) = open.first() else {
        return ("none open".into(), "lab start ID, to measure one".into());
    };
    let ids: Vec<&str> = open.iter().map(|task| task.id.as_str()).collect();
    (
        plain(&format!("{} open", ids.join(", "))),
        plain(&format!(
            "lab build {0}, lab run {0}, lab finish {0}",
            newest.id
        )),
    )
}

fn today(totals: &Totals) -> Line {
    if totals.tokens() == 0 {
        return (
            "no tokens in this project".into(),
            "lab usage, for other days and projects".into(),
        );
    }
    let state = format!(
        "{} for {}",
        usage::cost(totals),
        count(totals.responses as usize, "response")
    );
    (
        state,
        "lab usage --explain --since today --project .".into(),
    )
}
