//! A task's source files over time: whether any was edited, and whether they are still what the last run tested.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use lab_agents::transcripts::file::Stamp;
use lab_base::paths;
use lab_stacks::dotnet::projects::Projects;
use lab_stacks::sources::{self, Role};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::core::config::FILE;
use lab_protocol::tasks::VIEWS;

/// A larger file is known by its size and its times.
const MAX_HASHED: u64 = 8 << 20;
/// A file that was saved more lately than this may be saved again with the same times.
const SETTLED: Duration = Duration::from_secs(2);
/// How many test files a record names.
const MAX_TEST_FILES: usize = 200;

/// A digest of a file's content, and one of its size and times, or 0 if those cannot be relied on.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct State(u64, u64);

/// By path from the worktree's top. Notes and documents are not in it.
pub type Files = BTreeMap<String, State>;

/// What has happened to the files since the start.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Since {
    /// How they differed from the start when Lab's last command ended. `None` is a deleted file.
    latest: BTreeMap<String, Option<State>>,
    /// Code that changed while the last run was going.
    untested: BTreeSet<String>,
    /// Files that have changed during a run. One that does so again is the run's own output.
    rewritten: BTreeSet<String>,
    /// A file was changed between Lab's commands: the earliest time that is known.
    edited: Option<Timestamp>,
    /// A file was changed after the last run, and before a build that came later.
    outdated: Option<String>,
}

pub struct Sources {
    top: PathBuf,
    folder: PathBuf,
    pub start: Files,
    pub since: Since,
    /// As they were at the last look.
    now: Files,
}

/// What the record keeps of them.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Edits {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<Timestamp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub test_files: Vec<String>,
}

impl Sources {
    /// Reads the files as they are now. With nothing `stored`, that is the start.
    pub fn look(top: &Path, folder: &Path, stored: Option<(Files, Since)>) -> Self {
        let is_new = stored.is_none();
        let (start, since) = stored.unwrap_or_default();
        let mut own = Self {
            top: top.into(),
            folder: folder.into(),
            start,
            since,
            now: Files::new(),
        };
        let latest = own.latest();
        own.now = own.read(&latest);
        if is_new {
            own.start = own.now.clone();
            return own;
        }
        for path in all_differences(&latest, &own.now).filter(|path| Role::of(path) != Role::Lock) {
            let saved = top.join(path).metadata().and_then(|file| file.modified());
            let saved = saved
                .ok()
                .and_then(|time| Timestamp::try_from(time).ok())
                .unwrap_or_else(Timestamp::now);
            own.since.edited = Some(own.since.edited.map_or(saved, |earlier| earlier.min(saved)));
        }
        own
    }

    fn latest(&self) -> Files {
        let mut files = self.start.clone();
        for (path, state) in &self.since.latest {
            match state {
                Some(state) => files.insert(path.clone(), *state),
                None => files.remove(path),
            };
        }
        files
    }

    /// A file whose stamp `known` has is not read again.
    fn read(&self, known: &Files) -> Files {
        let mut paths: Vec<PathBuf> = sources::files(&self.top).collect();
        // Git may ignore the task's folder, and a project that it refers to may lie outside the worktree.
        if !paths.iter().any(|path| path.starts_with(&self.folder)) {
            paths.extend(sources::files(&self.folder));
        }
        if paths
            .iter()
            .any(|path| path.extension().is_some_and(|end| end == "csproj"))
        {
            let others = Projects::read(&self.folder)
                .others
                .into_iter()
                .filter(|other| !other.starts_with(&self.top));
            paths.extend(others.flat_map(|other| sources::files(&other)));
        }
        let state = |path: &PathBuf| {
            let name = paths::text(path.strip_prefix(&self.top).unwrap_or(path));
            let is_labs = name.contains(VIEWS) || paths::file_name(&name) == FILE || name == ".git";
            let role = Some(Role::of(&name)).filter(|role| *role != Role::Prose && !is_labs)?;
            // A shell makes an empty file before the command that fills it, as in `lab run > out.json`.
            let file = path
                .metadata()
                .ok()
                .filter(|file| file.is_file() && (file.len() > 0 || role == Role::Code))?;
            let Stamp { size, times } = Stamp::of(&file);
            let stamp = xxh3_64([size, times].map(i64::to_le_bytes).as_flattened());
            let content = match known.get(&name) {
                Some(State(content, same)) if *same == stamp => *content,
                _ if file.len() > MAX_HASHED => stamp,
                _ => xxh3_64(&std::fs::read(path).ok()?),
            };
            let is_settled = file
                .modified()
                .is_ok_and(|saved| saved + SETTLED < SystemTime::now());
            Some((name, State(content, if is_settled { stamp } else { 0 })))
        };
        paths.par_iter().filter_map(state).collect()
    }

    pub fn is_unedited(&self) -> bool {
        self.since.edited.is_none()
    }

    /// A file that is no longer what the last run tested.
    pub fn stale(&self) -> Option<String> {
        let latest = self.latest();
        let is_output =
            |path: &str| self.since.rewritten.contains(path) && Role::of(path) == Role::Data;
        let changed = differences(&latest, &self.now).find(|path| !is_output(path));
        changed
            .or(self.since.untested.first())
            .or(self.since.outdated.as_ref())
            .cloned()
    }

    /// Takes in what a build did. That is no edit, but one that came before it stays untested.
    pub fn after_build(&mut self) {
        self.since.outdated = self.stale();
        self.take_in();
    }

    /// The same for a run, which has now tested them.
    pub fn after_run(&mut self) {
        let before = self.take_in();
        let changed: Vec<String> = all_differences(&before, &self.now).cloned().collect();
        let is_edit = |path: &&String| {
            before.contains_key(*path)
                && Role::of(path) == Role::Code
                && !self.since.rewritten.contains(*path)
        };
        self.since.untested = changed.iter().filter(is_edit).cloned().collect();
        self.since.rewritten.extend(changed);
        self.since.outdated = None;
    }

    /// Looks again, and returns the files as they were.
    fn take_in(&mut self) -> Files {
        let after = self.read(&self.now);
        let deleted = self
            .start
            .keys()
            .filter(|path| !after.contains_key(*path))
            .map(|path| (path.clone(), None));
        let others = after
            .iter()
            .filter(|(path, state)| self.start.get(*path) != Some(state));
        self.since.latest = deleted
            .chain(others.map(|(path, state)| (path.clone(), Some(*state))))
            .collect();
        std::mem::replace(&mut self.now, after)
    }

    pub fn edits(&self) -> Edits {
        let is_output =
            |path: &str| self.since.rewritten.contains(path) && !self.start.contains_key(path);
        let changed = all_differences(&self.start, &self.now)
            .filter(|path| sources::is_test_file(path) && !is_output(path));
        Edits {
            first: self.since.edited,
            test_files: changed.take(MAX_TEST_FILES).cloned().collect(),
        }
    }
}

/// The files that were added, changed or deleted.
fn all_differences<'a>(old: &'a Files, new: &'a Files) -> impl Iterator<Item = &'a String> {
    let changed = old
        .iter()
        .filter(|(path, state)| new.get(*path).is_none_or(|now| now.0 != state.0));
    changed
        .map(|(path, _)| path)
        .chain(new.keys().filter(|path| !old.contains_key(*path)))
}

/// The same less new data, such as a report, that the tested code cannot have needed.
fn differences<'a>(old: &'a Files, new: &'a Files) -> impl Iterator<Item = &'a String> {
    all_differences(old, new).filter(|path| old.contains_key(*path) || Role::of(path) == Role::Code)
}
