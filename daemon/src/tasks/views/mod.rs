//! `tareas.jsonl` and `intentos.jsonl`: views of the database that people also write in.
//!
//! Only a row whose digest still fits is ever replaced; every other line stays as it is, byte for byte. The files
//! are read only when something other than Lab has changed them.

pub mod file;
pub mod row;
mod survey;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use file::{Rows, Tail};
use lab_protocol::{Cause, Progress, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::lifecycle::task_of;
use super::trial::{Trial, TrialId};
use super::{amend, sql, texts};
use crate::core::store::{Connection, locked};
use crate::core::{Core, Request};
use crate::tasks::TasksJob;
use lab_protocol::tasks::VIEWS;

pub const TASKS: &str = "tareas.jsonl";
pub const ATTEMPTS: &str = "intentos.jsonl";

/// The two files as Lab last saw them.
#[derive(Default, Serialize, Deserialize)]
struct Seen {
    stamps: [Option<String>; 2],
    /// `None` unless Lab was the last to write them.
    tails: Option<[Tail; 2]>,
}

pub fn paths(project: &str) -> [PathBuf; 2] {
    [TASKS, ATTEMPTS].map(|name| Path::new(project).join(VIEWS).join(name))
}

fn stamps(project: &str) -> [Option<String>; 2] {
    paths(project).map(|path| lab_base::file::stamp(&path))
}

/// Updates the files after a change. The change is already safe, so a failure is only a warning.
pub fn follow(job: &TasksJob, request: &Request, project: &str, changed: &[TrialId]) {
    if let Err(error) = update(job, project, changed) {
        let text = format!(
            "warning: it is recorded, but {}; the next change will catch the file up\n",
            error.message
        );
        request.progress(Progress::Output { text });
    }
}

/// Takes in what the files have that is newer than the record, before a command goes by the record. Files that
/// cannot be read are left for the next write to report.
pub fn consult(job: &TasksJob, project: &str) {
    let unchanged = |seen: Option<Seen>| seen.is_some_and(|seen| seen.stamps == stamps(project));
    if !job
        .core
        .store
        .read(|db| sql::seen(db, project))
        .is_ok_and(unchanged)
    {
        let _turn = locked(&job.writing_views);
        let _ = current(job, project);
    }
}

fn current(job: &TasksJob, project: &str) -> Result<Seen> {
    let (store, stamps) = (&job.core.store, stamps(project));
    match store.read(|db| sql::seen::<Seen>(db, project))? {
        Some(seen) if seen.stamps == stamps => Ok(seen),
        _ => {
            let seen = Seen {
                stamps,
                tails: None,
            };
            if survey::compare(job, project)? {
                store.write(|db| sql::set_seen(db, project, &seen))?;
            }
            Ok(seen)
        }
    }
}

/// Writes the rows of `changed`, and of every other trial of the project that is missing or behind.
pub fn update(job: &TasksJob, project: &str, changed: &[TrialId]) -> Result<()> {
    let _turn = locked(&job.writing_views);
    let written = write(job, project, changed);
    if !matches!(written, Ok(true)) {
        job.core.store.write(|db| sql::set_behind(db, changed))?;
    }
    written.map(drop)
}

/// False if the project's folder is not there.
fn write(job: &TasksJob, project: &str, changed: &[TrialId]) -> Result<bool> {
    if !Path::new(project).is_dir() {
        return Ok(false);
    }
    let (core, tails) = (&job.core, current(job, project)?.tails);
    let mut fresh = core.store.read(|db| render(core, db, project, changed))?;
    if fresh.trials.is_empty() {
        return Ok(true);
    }
    let is_at_the_end = |tails: &[Tail; 2]| {
        fresh
            .trials
            .iter()
            .all(|trial| trial.is_new || tails.iter().all(|tail| tail.has(&trial.uid)))
    };
    let patched = tails.filter(is_at_the_end).and_then(|mut tails| {
        let mut files = tails.iter_mut().zip(paths(project)).zip(&fresh.rows).rev();
        files
            .try_for_each(|((tail, path), rows)| tail.patch(&path, rows))
            .ok()?;
        Some(tails)
    });
    let tails = match patched {
        Some(tails) => tails,

        None => {
            fresh.leave_out_twins(project)?;
            let [tasks, attempts] = paths(project);
            let attempts = file::rewrite(&attempts, &fresh.rows[1], |line| owner(line))
                .at("write", &attempts)?;
            [
                file::rewrite(&tasks, &fresh.rows[0], |line| owner(line)).at("write", &tasks)?,
                attempts,
            ]
        }
    };
    let seen = Seen {
        stamps: stamps(project),
        tails: Some(tails),
    };
    core.store.write(|db| {
        for trial in &fresh.trials {
            sql::note_row(db, project, &trial.digest, Some(&trial.fields))?;
            sql::set_written(db, trial.id, &trial.digest, trial.facts)?;
        }
        sql::set_seen(db, project, &seen)
    })?;
    Ok(true)
}

fn owner(line: &[u8]) -> Option<String> {
    let row = row::parse(line).filter(row::is_intact)?;
    row::uid(&row).map(String::from)
}

/// The rows to write in each file.
#[derive(Default)]
struct Fresh {
    trials: Vec<Rendered>,
    rows: [Vec<Rows>; 2],
}

struct Rendered {
    id: TrialId,
    uid: String,
    digest: String,
    /// Those that a person may edit, as JSON.
    fields: String,
    /// How many it had when it was read.
    facts: usize,
    /// No file can have a row of it yet.
    is_new: bool,
    is_as_imported: bool,
}

fn render(core: &Core, db: &Connection, project: &str, changed: &[TrialId]) -> Result<Fresh> {
    let mut fresh = Fresh::default();
    for (id, written, is_behind) in sql::behind(db, project, changed)? {
        let trial = sql::get(db, id)?;
        let mut task = task_of(core, db, &trial)?;
        texts::make_shareable(&mut task, &trial, core);
        let attempts = std::mem::take(&mut task.attempts)
            .into_iter()
            .map(|mut made| {
                texts::leave_out_passing(&mut made, &task.tests);
                format!("{}\n", json!(row::stamped(json!(made), &task)))
            });
        let (attempts, row) = (
            attempts.collect::<String>(),
            json!(row::stamped(json!(task), &task)),
        );
        if !is_behind && row["huella"].as_str() == written.as_deref() {
            continue;
        }
        fresh.rows[0].push((trial.uid.clone(), format!("{row}\n").into_bytes()));
        fresh.rows[1].push((trial.uid.clone(), attempts.into_bytes()));
        let fields: row::Row = amend::FIELDS
            .iter()
            .map(|name| ((*name).to_owned(), row[name].clone()))
            .collect();
        fresh.trials.push(Rendered {
            id,
            digest: row["huella"].as_str().unwrap_or_default().to_owned(),
            fields: json!(fields).to_string(),
            facts: trial.facts.len(),
            is_new: written.is_none() && !task.imported,
            is_as_imported: task.imported && trial.additions() == 0,
            uid: trial.uid,
        });
    }
    Ok(fresh)
}

impl Fresh {
    /// A row that was imported from this very file needs no twin.
    fn leave_out_twins(&mut self, project: &str) -> Result<()> {
        let imported = self.trials.iter().filter(|trial| trial.is_as_imported);
        let imported: HashSet<&String> = imported.map(|trial| &trial.uid).collect();
        if imported.is_empty() {
            return Ok(());
        }
        let mut twins = HashSet::new();
        each_row(&paths(project)[0], |row| {
            twins.extend(
                Some(row::identity(&row))
                    .filter(|uid| imported.contains(uid) && !row::is_intact(&row)),
            );
            Ok(())
        })?;
        self.rows
            .iter_mut()
            .for_each(|rows| rows.retain(|(uid, _)| !twins.contains(uid)));
        Ok(())
    }
}

fn each_row(path: &Path, mut visit: impl FnMut(row::Row) -> Result<()>) -> Result<()> {
    for line in file::lines(path).at("read", path)? {
        row::parse(&line.at("read", path)?).map_or(Ok(()), &mut visit)?;
    }
    Ok(())
}

/// How many lines of the project's `tareas.jsonl` the record has never seen.
pub fn unimported(db: &Connection, project: &str) -> u64 {
    let mut count = 0;
    // A file that cannot be read has nothing to import.
    let _ = each_row(&paths(project)[0], |row| {
        count += u64::from(sql::row(db, project, &row::digest(&row))?.is_none());
        Ok(())
    });
    count
}

/// Takes texts out of the rows of these trials that a person has edited. All else in them stays.
pub fn remove_from_edited(
    job: &TasksJob,
    project: &str,
    trials: &[Trial],
    texts: &[String],
) -> Result<()> {
    let _turn = locked(&job.writing_views);
    let digests = std::cell::RefCell::new(Vec::new());
    let clean = |line: &mut Vec<u8>| {
        let old = row::parse(line).filter(|row| !row::is_intact(row))?;
        let id = old
            .get("id")
            .and_then(|id| id.as_str())
            .filter(|_| row::uid(&old).is_none());
        trials.iter().find(|trial| {
            row::uid(&old) == Some(&trial.uid)
                || id.is_some_and(|id| id.eq_ignore_ascii_case(&trial.task))
        })?;
        let before: serde_json::Value = serde_json::from_slice(line).ok()?;
        let mut after = before.clone();
        texts::of_row(&mut after, &mut |text| {
            *text = texts.iter().fold(text.clone(), |text, gone| {
                text.replace(gone, lab_protocol::REDACTED)
            });
        });
        if after != before {
            *line = after.to_string().into_bytes();
            digests
                .borrow_mut()
                .push([row::digest(&old), row::digest(&row::parse(line)?)]);
        }
        None
    };
    let mut files = paths(project).into_iter().filter(|path| path.exists());
    files.try_for_each(|path| {
        file::rewrite(&path, &[], clean)
            .at("write", &path)
            .map(drop)
    })?;
    // A row that was imported is no new one for having lost a text.
    job.core.store.write(|db| {
        for [old, new] in digests.take() {
            if sql::row(db, project, &old)?.is_some() {
                sql::note_row(db, project, &new, None)?;
            }
        }
        Ok(())
    })
}
