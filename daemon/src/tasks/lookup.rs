//! Finding the trial that a caller means, and checking what the caller typed.

use lab_base::redact::Redactor;
use lab_protocol::{Error, Project, Result};

use super::sql;
use super::trial::Trial;
use crate::core::store::Connection;

const MAX_ID: usize = 100;
const MAX_TEXT: usize = 2000;

pub fn checked_id(id: &str) -> Result<String> {
    let id = id.trim();
    if id.is_empty() || id.chars().count() > MAX_ID || id.chars().any(char::is_control) {
        return Err(Error::invalid(format!(
            "a task's id is one line of 1 to {MAX_ID} characters"
        ))
        .hint("use one such as ELM-01"));
    }
    // It must name the same task for every caller, whatever variables each has.
    Ok(Redactor::default().text(id))
}

/// A person's words, fit to be stored.
pub fn checked_text(text: &str, what: &str, redactor: &Redactor) -> Result<String> {
    checked_up_to(MAX_TEXT, text, what, redactor)
}

/// The same, with another limit on their characters.
pub fn checked_up_to(limit: usize, text: &str, what: &str, redactor: &Redactor) -> Result<String> {
    match text.trim() {
        "" => Err(Error::invalid(format!("{what} is empty")).hint("say it in a few words")),
        text if text.chars().count() > limit => Err(Error::invalid(format!(
            "{what} is longer than the limit of {limit} characters"
        ))
        .hint("shorten it")),
        text => Ok(redactor.text(text)),
    }
}

/// The trial that is open in this worktree, or else the one that `number` names, or else the latest.
pub fn find(db: &Connection, project: &Project, id: &str, number: Option<u32>) -> Result<Trial> {
    let id = checked_id(id)?;
    let wanted = |trial: &Trial| {
        trial.task.eq_ignore_ascii_case(&id) && number.is_none_or(|n| n == trial.number)
    };
    if let Some(open) = sql::open_in(db, &project.worktree)?
        .into_iter()
        .find(wanted)
    {
        return Ok(open);
    }
    let trials = sql::of_task(db, &project.key(), &id)?;
    let count = trials.len();
    if let Some(trial) = trials
        .into_iter()
        .filter(wanted)
        .max_by_key(|trial| (trial.worktree == project.worktree, trial.id))
    {
        return Ok(trial);
    }
    if let Some(number) = number.filter(|_| count > 0) {
        return Err(Error::refused(format!("{id} has no trial {number}"))
            .hint(format!("its last trial is {count}")));
    }
    let known = sql::index(db, &project.key())?
        .into_iter()
        .map(|(_, _, task)| task);
    let near = known
        .rev()
        .find(|task| strsim::osa_distance(&task.to_lowercase(), &id.to_lowercase()) <= 2);
    let near = match (near, sql::likely_match(db, &project.key())?) {
        _ if super::views::unimported(db, &project.key()) > 0 => {
            "`lab import` brings the rows of pruebas/metricas that Lab lacks. Otherwise ".into()
        }
        (Some(task), _) => format!("did you mean {task}? Otherwise "),
        (None, Some(other)) => format!("{} Otherwise ", lab_protocol::project::suggest(&other)),
        (None, None) => String::new(),
    };
    Err(
        Error::refused(format!("no task {id} in {}", project.root.display())).hint(format!(
            "{near}start it with `lab inicio {id} -dificultad N`"
        )),
    )
}

pub fn find_open(db: &Connection, project: &Project, id: &str) -> Result<Trial> {
    let trial = find(db, project, id, None)?;
    ensure_open(&trial)?;
    // One whose worktree was removed must still be closed from somewhere.
    if trial.worktree != project.worktree && trial.worktree.exists() {
        return Err(Error::refused(format!(
            "{id} belongs to the worktree {}",
            trial.worktree.display()
        ))
        .hint(format!(
            "work on it there, or start a trial here with `lab inicio {id}`"
        )));
    }
    Ok(trial)
}

pub fn ensure_open(trial: &Trial) -> Result<()> {
    if trial.open {
        return Ok(());
    }
    if trial.imported().is_some_and(|row| row.outcome.is_none()) {
        return Err(Error::refused(format!(
            "{} was imported while it was open, and cannot go on here",
            trial.task
        ))
        .hint(format!(
            "close it where it began, or start a new trial with `lab inicio {}`",
            trial.task
        )));
    }
    let why = trial
        .closing()
        .filter(|closing| closing.cutoff)
        .and_then(|closing| closing.reason.as_ref());
    let why = why
        .map(|reason| format!(" as no_resuelto: {reason}"))
        .unwrap_or_default();
    Err(
        Error::refused(format!("{} is closed{why}", trial.task)).hint(format!(
            "`lab inicio {}` starts a new trial, and `lab corregir` amends this one",
            trial.task
        )),
    )
}

pub fn ensure_idle(trial: &Trial) -> Result<()> {
    match trial.is_busy() {
        true => Err(
            Error::refused(format!("a build or run of {} is still going", trial.task))
                .hint("wait for it, or end it with Ctrl-C"),
        ),
        false => Ok(()),
    }
}
