//! The API that a project programs against: its current inventory, and those of older versions.

mod inventory;
mod metadata;
pub mod table;

use std::path::{Path, PathBuf};

pub use inventory::{Inventory, Member, Type, likeness, simple};
use lab_protocol::tasks::{ApiEntry, ApiMatches, ListApi, SearchApi};
use lab_protocol::{Error, Result};

use super::config::{ApiTable, Config, TaskFolder, path_in};
use super::sql;
use super::trial::Trial;
use crate::rpc::Request;

#[derive(Default)]
pub struct Api {
    pub current: Option<Inventory>,
    /// Newest first.
    pub previous: Vec<Inventory>,
}

impl Api {
    pub fn of_trial(trial: &Trial) -> Result<Self> {
        let hidden = trial.terms.bench.as_ref().and_then(|bench| bench.api_folder.as_ref());
        Self::of_folder(hidden.unwrap_or(&trial.terms.folder))
    }

    fn of_folder(folder: &Path) -> Result<Self> {
        let (current, previous) = inventories(&Config::read(folder)?.api, folder);
        let mut previous: Vec<Inventory> =
            previous.iter().map(|path| table::read(path)).collect::<Result<_>>()?;
        previous.sort_by_key(|older| std::cmp::Reverse(numbers(&older.version)));
        Ok(Self { current: current.map(|path| table::read(&path)).transpose()?, previous })
    }
}

/// The current inventory and the older ones: what `lab.toml` names, or else the folder's
/// `api-surface*.tsv`, of which the highest is current.
pub fn inventories(named: &ApiTable, folder: &Path) -> (Option<PathBuf>, Vec<PathBuf>) {
    let mut previous: Vec<PathBuf> = named.previous.iter().map(|path| path_in(folder, path)).collect();
    let mut current = named.inventory.as_ref().map(|path| path_in(folder, path));
    if current.is_none() && previous.is_empty() {
        let is_inventory = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            name.starts_with("api-surface") && name.ends_with(".tsv")
        };
        let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        previous = files.filter(is_inventory).collect();
        previous.sort_by_key(|path| numbers(&path.file_name().unwrap_or_default().to_string_lossy()));
        current = previous.pop();
    }
    (current, previous)
}

fn numbers(text: &str) -> Vec<u64> {
    text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}

fn ensure_allowed(request: &Request, place: &TaskFolder) -> Result<()> {
    let open = request.daemon.store.read(|db| sql::open_in(db, &place.project.worktree))?;
    match open.iter().find(|trial| trial.terms.condition.hides_reference()) {
        Some(trial) => Err(Error::refused(format!(
            "{} is open under {}, which allows no API reference",
            trial.task, trial.terms.condition
        ))
        .hint("work from memory and from the compiler's errors until the task ends")),
        None => Ok(()),
    }
}

pub fn list(request: &Request, call: ListApi) -> Result<Vec<ApiEntry>> {
    if let Some(cwd) = &request.context.cwd {
        ensure_allowed(request, &TaskFolder::of(request, cwd)?)?;
    }
    let mut entries = Vec::new();
    for path in &call.assemblies {
        entries.extend(metadata::read(&request.context.path(path)?)?);
    }
    Ok(entries)
}

pub fn search(request: &Request, call: SearchApi) -> Result<ApiMatches> {
    let place = TaskFolder::of(request, &call.project)?;
    ensure_allowed(request, &place)?;
    let name = call.name.trim().trim_end_matches("()");
    if name.is_empty() || name.len() > 300 {
        return Err(Error::invalid("a name has 1 to 300 characters").hint("give Member, Type or Type.Member"));
    }
    let api = match &call.inventory {
        Some(path) => Api { current: Some(table::read(&request.context.path(path)?)?), previous: Vec::new() },
        None => Api::of_folder(&place.folder)?,
    };
    let current = api.current.ok_or_else(|| {
        Error::failed(format!("{} has no API inventory", place.folder.display()))
            .hint("make one with `lab api inventory API.dll > api-surface.tsv`, or name one under [api] in lab.toml")
    })?;
    let mut matches = current.named(name);
    let was_there = |older: &&Inventory| matches.is_empty() && !older.named(name).is_empty();
    let removed_after = api.previous.iter().find(was_there).map(|older| older.version.clone());
    matches.extend(current.containing(name));
    let found = !matches.is_empty();
    if !found {
        matches = current.near(name);
    }
    let limit = call.limit.unwrap_or(40);
    let more = matches.len().saturating_sub(limit);
    Ok(ApiMatches { found, more, removed_after, matches: matches.into_iter().take(limit).cloned().collect() })
}
