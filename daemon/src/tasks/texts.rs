//! The parts of a task that a person or a program wrote, and what is left out of them.

use std::path::Path;

use lab_protocol::tasks::{Attempt, Problem, Task};
use lab_stacks::test_output::names;
use serde_json::Value;

use super::trial::Trial;
use crate::core::Core;

/// How many tests that passed are stored by name, besides those that the task's own names need.
const MAX_PASSING: usize = 20;

pub type Visit<'a> = &'a mut dyn FnMut(&mut String);

pub fn of_problem(problem: &mut Problem, visit: Visit) {
    let optional = [
        &mut problem.symbol,
        &mut problem.note,
        &mut problem.replacement,
        &mut problem.file,
    ];
    optional
        .into_iter()
        .flatten()
        .chain([&mut problem.message])
        .for_each(visit);
}

/// All but the names of its tests, on which the verdict rests.
pub fn of_attempt(attempt: &mut Attempt, visit: Visit) {
    attempt
        .problems
        .iter_mut()
        .for_each(|problem| of_problem(problem, visit));
    attempt
        .journal
        .iter_mut()
        .chain(&mut attempt.detail)
        .chain(&mut attempt.owed)
        .chain(&mut attempt.unloaded)
        .chain(&mut attempt.unfinished)
        .chain(&mut attempt.other)
        .chain(
            attempt
                .dialogs
                .iter_mut()
                .flat_map(|dialog| dialog.test.iter_mut().chain([&mut dialog.text])),
        )
        .chain(attempt.tests.iter_mut().flat_map(|test| &mut test.file))
        .for_each(visit);
}

/// All but its attempts.
pub fn of_task(task: &mut Task, visit: Visit) {
    task.build_errors
        .iter_mut()
        .chain(&mut task.exceptions)
        .for_each(|problem| of_problem(problem, visit));
    for correction in &mut task.corrections {
        visit(&mut correction.reason);
        if is_free_text(&correction.field) {
            of_json(&mut correction.before, visit);
            of_json(&mut correction.after, visit);
        }
    }
    let optional = [
        &mut task.reason,
        &mut task.seen,
        &mut task.contaminated,
        &mut task.build_command,
        &mut task.run_command,
    ];
    let reasons = task.interventions.iter_mut().map(|made| &mut made.reason);
    let notes = task.notes.iter_mut().map(|note| &mut note.text);
    optional
        .into_iter()
        .flatten()
        .chain(reasons)
        .chain(notes)
        .for_each(visit);
}

/// Whether a correction of this field holds words. One of a run's state holds the errors that it had.
pub fn is_free_text(field: &str) -> bool {
    ["motivo", "contaminada", super::summary::EXCUSED].contains(&field)
        || field.starts_with("intervencion-") && !field.ends_with(".tipo")
        || field.ends_with(".estado")
}

/// The same in a row of a file, which may be anything that a person has made of it.
pub fn of_row(value: &mut Value, visit: Visit) {
    const FREE: &[&str] = &[
        "dialogos",
        "inacabadas",
        "notas",
        "proyecto",
        "visto",
        "pendientes",
        "sin_cargar",
        "antes",
        "archivo",
        "comando_build",
        "comando_run",
        "contaminada",
        "despues",
        "detalle",
        "journal",
        "mensaje",
        "motivo",
        "nota",
        "reemplazo",
        "simbolo",
    ];
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| of_row(item, visit)),
        Value::Object(fields) => {
            let is_a_test = fields.contains_key("ok") && !fields.contains_key("tipo");
            for (name, inner) in fields {
                let is_free =
                    FREE.contains(&&*name.trim().to_lowercase()) || is_a_test && name == "id";
                if is_free {
                    of_json(inner, visit)
                } else {
                    of_row(inner, visit)
                }
            }
        }
        _ => {}
    }
}

pub fn of_json(value: &mut Value, visit: Visit) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| of_json(item, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|item| of_json(item, visit)),
        _ => {}
    }
}

/// Counts the tests that passed, in place of naming them all. Each of `wanted` keeps one that it names.
pub fn leave_out_passing(attempt: &mut Attempt, wanted: &[String]) {
    let (mut unmatched, mut room, before) =
        (Vec::from_iter(wanted), MAX_PASSING, attempt.tests.len());
    attempt.tests.retain(|test| {
        let needed = test.ok
            && unmatched
                .extract_if(.., |pattern| names(pattern, &test.id))
                .count()
                > 0;
        let fits = test.ok && !needed && room > 0;
        room -= usize::from(fits);
        !test.ok || needed || fits
    });
    attempt.unlisted += (before - attempt.tests.len()) as u64;
}

/// For what is passed on to others: paths start at the project, or else at `~`.
pub fn make_shareable(task: &mut Task, trial: &Trial, core: &Core) {
    let home = core.own.home_dir().unwrap_or_default();
    let tops = [
        (&*trial.worktree, "."),
        (Path::new(&trial.project), "."),
        (&*home, "~"),
    ];
    let mut shorten = |text: &mut String| {
        tops.iter()
            .for_each(|(top, short)| lab_base::paths::shorten(text, top, short))
    };
    let mut folder = task.folder.to_string_lossy().into_owned();
    shorten(&mut folder);
    task.folder = folder.into();
    of_task(task, &mut shorten);
    for attempt in &mut task.attempts {
        of_attempt(attempt, &mut shorten);
        attempt
            .tests
            .iter_mut()
            .for_each(|test| shorten(&mut test.id));
    }
}
