//! `lab api`: looking things up in the API that a project programs against.

use std::path::Path;

use lab_protocol::tasks::{ApiEntry, ApiMatches, ListApi, SearchApi};
use lab_protocol::{Error, Result};
use lab_stacks::api::{Api, Inventory, table};
use lab_stacks::dotnet::metadata;

use super::folder::TaskFolder;
use super::sql;
use super::trial::Trial;
use crate::core::Request;
use crate::core::config::Config;

pub fn of_trial(trial: &Trial) -> Result<Api> {
    let hidden = trial
        .terms
        .bench
        .as_ref()
        .and_then(|bench| bench.api_folder.as_ref());
    of_folder(hidden.unwrap_or(&trial.terms.folder))
}

fn of_folder(folder: &Path) -> Result<Api> {
    Config::read(folder)?.api.read(folder)
}

fn ensure_allowed(request: &Request, place: &TaskFolder) -> Result<()> {
    let open = request
        .core
        .store
        .read(|db| sql::open_in(db, &place.project.worktree))?;
    match open
        .iter()
        .find(|trial| trial.terms.condition.hides_reference())
    {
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
        return Err(Error::invalid("a name has 1 to 300 characters")
            .hint("give Member, Type or Type.Member"));
    }
    let api = match &call.inventory {
        Some(path) => Api {
            current: Some(table::read(&request.context.path(path)?)?),
            previous: Vec::new(),
        },
        None => of_folder(&place.folder)?,
    };
    let current = api.current.ok_or_else(|| {
        Error::failed(format!("{} has no API inventory", place.folder.display()))
            .hint("make one with `lab api inventory API.dll > api-surface.tsv`, or name one under [api] in lab.toml")
    })?;
    let mut matches = current.named(name);
    let was_there = |older: &&Inventory| matches.is_empty() && !older.named(name).is_empty();
    let removed_after = api
        .previous
        .iter()
        .find(was_there)
        .map(|older| older.version.clone());
    matches.extend(current.containing(name));
    let found = !matches.is_empty();
    if !found {
        matches = current.near(name);
    }
    let limit = call.limit.unwrap_or(40);
    let more = matches.len().saturating_sub(limit);
    Ok(ApiMatches {
        found,
        more,
        removed_after,
        matches: matches.into_iter().take(limit).cloned().collect(),
    })
}
