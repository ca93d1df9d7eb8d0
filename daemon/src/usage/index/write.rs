//! Merges what was read into the database.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use lab_agents::transcripts::facts::{Call, DAY, Millis, Model, Response, Thread};
use lab_agents::transcripts::file::{Cursor, Reading};
use lab_protocol::{Project, Result};
use rusqlite::{CachedStatement, OptionalExtension, params};

use super::{Outcome, Stale, files};
use crate::core::store::{Connection, Store};
use crate::usage::rows;

/// Rows in one transaction. Other writers wait for at most one, which takes some tens of milliseconds.
const TRANSACTION: usize = 8000;

#[derive(Default)]
pub struct Batch<'a> {
    files: Vec<(&'a Path, Cursor)>,
    responses: Vec<Response>,
    calls: Vec<Call>,
    /// By working folder. Finding one reads the disk, which is never done inside a write.
    projects: HashMap<String, Project>,
}

impl<'a> Batch<'a> {
    pub fn add(&mut self, file: &'a Stale, reading: Reading) {
        let runs = reading
            .facts
            .responses
            .chunk_by(|a, b| Arc::ptr_eq(&a.thread, &b.thread));
        for cwd in runs.map(|run| &run[0].thread.cwd) {
            if !self.projects.contains_key(cwd) {
                self.projects
                    .insert(cwd.clone(), project_of(Path::new(cwd)));
            }
        }
        self.files.push((&file.path, reading.cursor));
        self.responses.extend(reading.facts.responses);
        self.calls.extend(reading.facts.calls);
    }

    pub fn rows(&self) -> usize {
        self.files.len() + self.responses.len() + self.calls.len()
    }

    pub fn commit(&mut self, store: &Store, root: i64, outcome: &mut Outcome) -> Result<()> {
        // In key order, each page of the index is visited once.
        self.responses.sort_unstable_by_key(|response| response.key);
        self.responses.dedup_by(|next, kept| {
            let same = next.key == kept.key;
            if same {
                kept.merge(next);
            }
            same
        });
        // A large batch is spread over several transactions, with its cursors in the last.
        let (mut responses, mut calls) = (
            self.responses.chunks(TRANSACTION),
            self.calls.chunks(TRANSACTION),
        );
        loop {
            let (some_responses, some_calls) = (responses.next(), calls.next());
            let last = responses.len() + calls.len() == 0;
            store.write(|db| {
                write_responses(
                    db,
                    root,
                    some_responses.unwrap_or_default(),
                    &self.projects,
                    outcome,
                )?;
                write_calls(db, root, some_calls.unwrap_or_default(), outcome)?;
                let mut read = self.files.iter().filter(|_| last);
                read.try_for_each(|(path, cursor)| files::advance(db, root, path, cursor))
            })?;
            if last {
                break;
            }
        }
        self.files.clear();
        self.responses.clear();
        self.calls.clear();
        Ok(())
    }
}

/// A transcript may come from another machine, whose paths mean nothing here.
fn project_of(cwd: &Path) -> Project {
    if cwd.is_absolute() {
        Project::of(&lab_base::paths::real_path(cwd))
    } else {
        Project {
            root: cwd.into(),
            worktree: cwd.into(),
        }
    }
}

fn write_responses(
    db: &Connection,
    root: i64,
    responses: &[Response],
    projects: &HashMap<String, Project>,
    outcome: &mut Outcome,
) -> Result<()> {
    let columns = "INTO usage_responses VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let mut insert = db.prepare_cached(&format!("INSERT OR IGNORE {columns}"))?;
    let mut replace = db.prepare_cached(&format!("INSERT OR REPLACE {columns}"))?;
    let mut copies = db.prepare_cached("SELECT at FROM usage_responses WHERE key = ?")?;
    let sql = "SELECT count(*) > 1 FROM usage_roots WHERE agent = (SELECT agent FROM usage_roots WHERE id = ?)";
    let has_siblings: bool = db.query_row(sql, [root], |row| row.get(0))?;
    let mut names = Names {
        db,
        root,
        projects,
        threads: HashMap::new(),
        models: HashMap::new(),
        last_ids: BTreeMap::new(),
    };
    let mut days = BTreeSet::new();
    let mut changed = |at: Millis| {
        days.insert(at.div_euclid(DAY));
        outcome.include(at);
    };
    for response in responses {
        if !names.put(&mut insert, response)? {
            let stored = rows::response(db, response.key, root)?;
            let mut merged = stored.clone();
            merged.merge(response);
            if merged == stored {
                continue;
            }
            names.put(&mut replace, &merged)?;
            changed(stored.at);
        }
        changed(response.at);
        // An answer that covers two folders counts only one of their copies, and which one may now differ.
        if has_siblings {
            copies
                .query_map([response.key], |row| row.get(0))?
                .try_for_each(|at| at.map(&mut changed))?;
        }
    }
    let mut revise = db.prepare_cached("INSERT OR REPLACE INTO usage_days VALUES (?, random())")?;
    Ok(days
        .into_iter()
        .try_for_each(|day| revise.execute([day]).map(drop))?)
}

/// The row ids of responses, threads and models, within one transaction.
struct Names<'a> {
    db: &'a Connection,
    root: i64,
    projects: &'a HashMap<String, Project>,
    threads: HashMap<Arc<Thread>, i64>,
    models: HashMap<Arc<Model>, i64>,
    /// By the first id of each day.
    last_ids: BTreeMap<i64, i64>,
}

impl Names<'_> {
    /// Says whether a row was written.
    fn put(&mut self, statement: &mut CachedStatement, response: &Response) -> Result<bool> {
        let Response {
            key,
            at,
            born,
            counts,
            source,
            turn,
            ..
        } = *response;
        let (thread, model) = (self.thread(&response.thread)?, self.model(&response.model)?);
        let place = [
            self.next_id(at)?,
            at,
            key,
            self.root,
            thread,
            model,
            born,
            source as i64,
            turn.into(),
        ];
        let spend = [
            counts.input,
            counts.cache_write,
            counts.cache_write_1h,
            counts.cache_read,
            counts.output,
            counts.searches,
        ];
        let row = place.into_iter().chain(spend.map(u64::cast_signed));
        Ok(statement.execute(rusqlite::params_from_iter(row))? > 0)
    }

    fn next_id(&mut self, at: Millis) -> Result<i64> {
        let day = rows::ids(&(at..at + 1));
        let last = match self.last_ids.entry(day.start) {
            Entry::Occupied(last) => last.into_mut(),
            Entry::Vacant(last) => {
                let sql =
                    "SELECT coalesce(max(id), ?1) FROM usage_responses WHERE id >= ?1 AND id < ?2";
                last.insert(
                    self.db
                        .prepare_cached(sql)?
                        .query_row([day.start, day.end], |row| row.get(0))?,
                )
            }
        };
        *last += 1;
        Ok(*last)
    }

    fn thread(&mut self, thread: &Arc<Thread>) -> Result<i64> {
        if let Some(id) = self.threads.get(thread) {
            return Ok(*id);
        }
        let Thread {
            session,
            cwd,
            subagent,
        } = &**thread;
        let sql = "SELECT id FROM usage_threads WHERE session = ? AND cwd = ? AND subagent = ?";
        let known = self
            .db
            .prepare_cached(sql)?
            .query_row(params![session, cwd, subagent], |row| row.get(0));
        let id = match known.optional()? {
            Some(id) => id,
            None => {
                let project = &self.projects[cwd];
                let row = params![
                    session,
                    cwd,
                    subagent,
                    project.key(),
                    project.worktree.to_string_lossy()
                ];
                // A benchmark's workspace is filed under the project that ran it.
                let sql = "INSERT INTO usage_threads VALUES (NULL, ?1, ?2, ?3,
                           coalesce((SELECT project FROM usage_spans WHERE worktree = ?5 ORDER BY id DESC), ?4), ?5)";
                self.db.prepare_cached(sql)?.insert(row)?
            }
        };
        self.threads.insert(thread.clone(), id);
        Ok(id)
    }

    fn model(&mut self, model: &Arc<Model>) -> Result<i64> {
        if let Some(id) = self.models.get(model) {
            return Ok(*id);
        }
        let sql = "INSERT INTO usage_models VALUES (NULL, ?, ?, ?, ?)
                   ON CONFLICT DO UPDATE SET name = name RETURNING id";
        let row = params![model.name, model.effort, model.fast, model.us_only];
        let id = self
            .db
            .prepare_cached(sql)?
            .query_row(row, |row| row.get(0))?;
        self.models.insert(model.clone(), id);
        Ok(id)
    }
}

fn write_calls(db: &Connection, root: i64, calls: &[Call], outcome: &mut Outcome) -> Result<()> {
    let mut upsert = db.prepare_cached(
        "INSERT INTO usage_calls VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
            response = coalesce(response, excluded.response),
            classes = classes | excluded.classes,
            steps = max(steps, excluded.steps),
            ended = coalesce(min(ended, excluded.ended), ended, excluded.ended),
            stopped = stopped OR excluded.stopped",
    )?;
    for call in calls {
        let Call {
            key,
            response,
            classes,
            steps,
            ended,
            stopped,
        } = call;
        upsert.execute(params![
            key,
            root,
            response,
            classes.bits(),
            steps,
            ended,
            stopped
        ])?;
        ended.iter().for_each(|at| outcome.include(*at));
    }
    Ok(())
}
