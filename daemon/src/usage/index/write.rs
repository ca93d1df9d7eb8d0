//! Merges what was read into the database.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use lab_agents::transcripts::facts::{Call, Response};
use lab_agents::transcripts::file::{Cursor, Reading};
use lab_protocol::{Project, Result};
use rusqlite::params;

use super::{Outcome, Stale, files, merge};
use crate::core::store::{Connection, Store};

/// Tool calls in one transaction. Other writers wait for at most one, which takes some tens of milliseconds.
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
        let mut calls = self.calls.chunks(TRANSACTION);
        let last = calls.next_back().unwrap_or_default();
        calls.try_for_each(|some| store.write(|db| write_calls(db, root, some, outcome)))?;
        self.files.sort_by_key(|(path, _)| path.as_os_str());
        store.write(|db| {
            merge::merge(db, root, &self.responses, &self.projects, outcome)?;
            write_calls(db, root, last, outcome)?;
            self.files
                .iter()
                .try_for_each(|(path, cursor)| files::advance(db, root, path, cursor))
        })?;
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
