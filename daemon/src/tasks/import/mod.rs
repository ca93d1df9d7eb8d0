//! `lab import`: merges rows that a person wrote or edited, or that another machine recorded.

mod fields;
mod read;
mod table;

use std::path::{Path, PathBuf};

pub use fields::read_field;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use lab_protocol::tasks::{Import, Imported, Task};
use lab_protocol::{Error, Result, sha256};
use read::Line;
use serde_json::{Value, json};

use super::lifecycle::task_of;
use super::lookup::checked_id;
use super::newer::Newer;
use super::notes::{self, Image};
use super::trial::{Built, Fact, Terms, Trial, TrialId};
use super::{amend, sql, views};
use crate::core::store::Connection;
use crate::core::{Core, Request};
use crate::tasks::TasksJob;
use crate::tasks::folder::TaskFolder;
use lab_protocol::tasks::VIEWS;

/// How the reason of a correction begins that was made of an edited row. It is part of the files'
/// format: other machines know such a correction by it.
const BY_HAND: &str = "edited by hand in";

fn files(request: &Request, place: &TaskFolder, named: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let own = [place.project.root.clone()];
    for path in if named.is_empty() { &own } else { named } {
        let path = request.context.path(path)?;
        let inside = [path.clone(), path.join(VIEWS)]
            .into_iter()
            .flat_map(|dir| [views::TASKS, views::ATTEMPTS].map(|name| dir.join(name)));
        let inside: Vec<PathBuf> = inside.filter(|file| file.is_file()).collect();
        if path.is_dir() && inside.is_empty() {
            return Err(
                Error::invalid(format!("{} has no {}", path.display(), views::TASKS))
                    .hint("name the files to import"),
            );
        }
        files.extend(if path.is_dir() { inside } else { vec![path] });
    }
    Ok(files)
}

pub fn import(job: &TasksJob, request: &Request, call: Import) -> Result<Imported> {
    let (place, zone) = (
        TaskFolder::of(request, &call.project)?,
        request.context.zone()?,
    );
    let (project, store) = (place.project.key(), &request.core.store);
    let (mut lines, mut images, mut done) = (Vec::new(), Vec::new(), Imported::default());
    for file in files(request, &place, &call.files)? {
        let skipped = store.read(|db| {
            read::each_line(&file, |mut line| {
                if sql::row(db, &project, &line.digest)?.is_some() {
                    done.known += 1;
                    return Ok(());
                }
                leave_out_passing(&mut line);
                images.extend(images_of(&line, &file));
                line.row
                    .iter_mut()
                    .for_each(|(name, value)| request.redactor().field(name, value));
                // Text takes a tenth of the memory until its turn comes.
                let text = json!(std::mem::take(&mut line.row)).to_string();
                lines.push((line, text));
                Ok(())
            })
        })?;
        done.skipped.extend(skipped);
    }
    // An edit needs the row that it edits, and an attempt needs its task.
    lines.sort_by_key(|(line, _)| (line.is_attempt, line.is_edited));

    let done = request.commit(|db| {
        let mut merge = Merge {
            core: &request.core,
            db,
            project: project.clone(),
            zone,
            done,
            newer: Newer::default(),
        };
        images
            .iter()
            .try_for_each(|image| image.keep(db, &project))?;
        let mut changed = std::collections::BTreeSet::new();
        for (mut line, text) in lines {
            line.row = serde_json::from_str(&text)?;
            let line = &line;
            if sql::row(db, &merge.project, &line.digest)?.is_some() {
                merge.done.known += 1;
                continue;
            }
            match if line.is_attempt {
                merge.attempt(line)
            } else {
                merge.task(line)
            } {
                Ok(trial) => {
                    merge.done.known += u64::from(trial.is_none());
                    changed.extend(trial);

                    sql::note_row(db, &merge.project, &line.digest, None)?;
                }
                Err(error) if error.kind == lab_protocol::ErrorKind::Failed => return Err(error),
                Err(error) => merge
                    .done
                    .skipped
                    .push(format!("{}: {}", line.place, error.message)),
            }
        }
        changed
            .into_iter()
            .try_for_each(|trial| super::redact::again(db, trial))?;
        let (taken, attempts) = merge.newer.take(job, db)?;
        let Imported { known, tasks, .. } = merge.done;
        merge.done.known = known.saturating_sub((taken.len() + attempts) as u64);
        merge.done.tasks = tasks + taken.len() as u64;
        merge.done.attempts += attempts as u64;
        Ok(merge.done)
    })?;
    views::follow(job, request, &project, &[]);
    Ok(done)
}

/// The images that a row's notes name, if they stand beside its file.
fn images_of(line: &Line, file: &Path) -> Vec<Image> {
    let notes = line
        .row
        .get("notas")
        .and_then(Value::as_array)
        .into_iter()
        .flatten();
    notes
        .filter_map(|note| Image::named_in(file.parent()?, note["imagen"].as_str()?))
        .collect()
}

/// The files of format 8 name every test that passed.
fn leave_out_passing(line: &mut Line) {
    let tests = line
        .row
        .get("pruebas")
        .filter(|_| line.is_attempt && line.intact);
    if let Some(Ok(tests)) = tests.map(|tests| serde_json::from_value(tests.clone())) {
        let mut attempt = lab_protocol::tasks::Attempt {
            tests,
            ..Default::default()
        };
        super::texts::leave_out_passing(&mut attempt, &[]);
        if attempt.unlisted > 0 && !line.row.contains_key("pruebas_sin_listar") {
            line.row.insert("pruebas".into(), json!(attempt.tests));
            line.row
                .insert("pruebas_sin_listar".into(), attempt.unlisted.into());
        }
    }
}

struct Merge<'a> {
    core: &'a Core,
    db: &'a Connection,
    project: String,
    zone: TimeZone,
    done: Imported,
    /// Later states of trials that this database began.
    newer: Newer,
}

impl Merge<'_> {
    fn left_out(&mut self, line: &Line, unread: fields::Unread) {
        self.done.skipped.extend(
            unread
                .iter()
                .map(|(name, problem)| format!("{}: {name}: {problem}", line.place)),
        );
    }

    /// The trial that the row changed, if it said anything new.
    fn task(&mut self, line: &Line) -> Result<Option<TrialId>> {
        let (task, unread) = fields::read_task(&line.row, &self.zone);
        let id = checked_id(&task.id).map_err(|_| Error::invalid("the row has no usable `id`"))?;
        // Any other field can be left empty, but these would put the trial in the wrong rates.
        if let Some((name, problem)) = unread
            .iter()
            .find(|(name, _)| name == "condicion" || name == "resultado")
        {
            return Err(Error::invalid(format!("{name}: {problem}")));
        }
        let uid = match self.twin_of(line, &id, &task)? {
            Some(uid) => uid,
            None if line.is_named || task.started.is_some() => line.identity.clone(),
            None => line.digest.clone(),
        };
        // A person who copies a row to describe another task copies its uid too.
        let uid = match sql::of_uid(self.db, &self.project, &uid)? {
            Some(other) if !other.task.eq_ignore_ascii_case(&id) => sha256(format!("{uid}{id}")),
            _ => uid,
        };
        let trial = match sql::of_uid(self.db, &self.project, &uid)? {
            Some(known) if line.is_edited || known.imported().is_none() && !line.intact => {
                let noted = notes::take_in(self.db, known.id, task.notes)?;
                self.done.corrections += noted as u64;
                let id = known.id;
                return Ok(self.edit(known, line)?.or((noted > 0).then_some(id)));
            }
            Some(known) => match known.imported() {
                Some(older) if task.revision >= older.revision => known.id,
                Some(_) => return Ok(None),
                None => {
                    self.newer.offer_task(&known, &line.row);
                    return Ok(None);
                }
            },
            None => {
                let terms = Terms {
                    condition: task.condition,
                    ..Terms::default()
                };
                sql::insert(
                    self.db,
                    &Trial {
                        uid,
                        project: self.project.clone(),
                        task: id,
                        terms,
                        ..Trial::default()
                    },
                )?
            }
        };
        sql::append(
            self.db,
            trial,
            Timestamp::now(),
            &Fact::Imported(Box::new(task)),
        )?;
        self.left_out(line, unread);
        self.done.tasks += 1;
        Ok(Some(trial))
    }

    /// The uid of the trial of Lab's own that a row with no uid is about, as one of Lab's CSV is.
    fn twin_of(&self, line: &Line, id: &str, task: &Task) -> Result<Option<String>> {
        if line.row.contains_key("uid") || task.started.is_none() {
            return Ok(None);
        }
        let mut trials = sql::of_task(self.db, &self.project, id)?.into_iter();
        Ok(trials
            .find(|trial| Some(trial.terms.started) == task.started)
            .map(|trial| trial.uid))
    }

    /// Turns what a person changed in one of Lab's rows into corrections.
    fn edit(&mut self, trial: Trial, line: &Line) -> Result<Option<TrialId>> {
        let task = task_of(self.core, self.db, &trial)?;
        let current = json!(task);
        let mark = line
            .row
            .get("huella")
            .and_then(Value::as_str)
            .unwrap_or_default();
        let is_latest = !trial.open
            && line
                .row
                .get("revision")
                .is_none_or(|own| *own == current["revision"]);
        // The record may have moved on since the row was written, and that is no edit.
        let written = match sql::row(self.db, &self.project, mark)?.filter(Value::is_object) {
            Some(written) => written,
            None if is_latest => current.clone(),
            // The machine that wrote the row has made corrections of it, and they came with its own row.
            None if task
                .corrections
                .iter()
                .any(|made| made.reason.starts_with(BY_HAND)) =>
            {
                return Ok(None);
            }
            None => {
                return Err(Error::refused(
                    "an edit of an earlier state of the trial; run `lab import` where it was recorded, or use `lab corregir`",
                ));
            }
        };
        let differs = |name: &str, from: &Value| {
            line.row
                .get(name)
                .is_some_and(|value| read_field(name, value).0 != read_field(name, &from[name]).0)
        };
        let edited = amend::FIELDS
            .iter()
            .filter(|name| differs(name, &written) && differs(name, &current));
        let fixed = ["dificultad_prevista", "condicion"]
            .iter()
            .filter(|name| differs(name, &current));
        let changes: Vec<_> = edited
            .chain(fixed)
            .map(|name| amend::field_change(name, &line.row[*name]))
            .collect::<Result<_>>()?;
        if changes.is_empty() {
            return Ok(None);
        }
        let count = changes.len() as u64;
        let trial = amend::apply(
            self.core,
            self.db,
            trial,
            changes,
            &format!("{BY_HAND} {}", line.place),
        )?;
        self.done.corrections += count;
        Ok(Some(trial))
    }

    fn attempt(&mut self, line: &Line) -> Result<Option<TrialId>> {
        let (mut attempt, unread) = fields::read_attempt(&line.row, &self.zone);
        let trial = match line.row.get("uid").and_then(Value::as_str) {
            Some(uid) => sql::of_uid(self.db, &self.project, uid)?,
            None => {
                let began = |trial: &Trial| trial.imported().map(|task| task.started);
                let trials = sql::of_task(self.db, &self.project, &attempt.id)?.into_iter();
                trials
                    .filter(|trial| {
                        began(trial)
                            .is_some_and(|start| attempt.at.is_none() || start <= attempt.at)
                    })
                    .max_by_key(began)
            }
        };
        let trial = trial.ok_or_else(|| {
            Error::invalid(format!(
                "an attempt of `{}`, whose row in {} is not imported",
                attempt.id,
                views::TASKS
            ))
        })?;
        let Some(task) = trial.imported() else {
            if line.intact {
                self.newer.offer_attempt(&line.row);
            }
            return match line.intact {
                true => Ok(None),
                false => Err(Error::refused(
                    "an edit of an attempt that Lab recorded; `lab corregir --intento` amends one",
                )),
            };
        };
        if let Some((start, at)) = task
            .started
            .zip(attempt.at)
            .filter(|_| !line.row.contains_key("minuto"))
        {
            attempt.minute = at.duration_since(start).as_secs_f64().max(0.0) / 60.0;
        }
        if !line.row.contains_key("uid") {
            attempt.name = format!("{}-i{}", attempt.step, trial.attempts().len() + 1);
        }
        let fact = Fact::Attempt {
            attempt: Box::new(attempt),
            built: Built::default(),
        };
        sql::append(self.db, trial.id, Timestamp::now(), &fact)?;
        self.left_out(line, unread);
        self.done.attempts += 1;
        Ok(Some(trial.id))
    }
}
