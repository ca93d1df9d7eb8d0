//! Questions to the ledger: the whole model, the reasons behind a piece of code, and search.

use std::cmp::Reverse;
use std::collections::HashSet;

use lab_protocol::ledger::{Conclusion, Found, GetModel, Location, Model, Search, Why};
use lab_protocol::{Checkout, Error, Project, Result};

use super::anchor::{Tree, are_related, cite};
use super::sql::{self, Seq};
use super::{conclusions, execution, record, views, words};
use crate::core::Request;
use crate::core::store::Connection;
use crate::ledger::LedgerJob;

pub fn model(job: &LedgerJob, request: &Request, call: GetModel) -> Result<Model> {
    let project = request.project(execution::folder(job, request, &call.project)?)?;
    let only = call
        .session
        .as_deref()
        .map(|session| execution::session_name(Some(session)));
    let key = project.key();
    let wanted = only
        .clone()
        .unwrap_or_else(|| execution::session(job, request));
    let own = request
        .core
        .store
        .read(|db| sql::revision(db, &key, &wanted))?;
    if own.is_none() && only.is_some() {
        return Err(
            Error::refused(format!("this project has no session `{wanted}`"))
                .hint("`lab comprehension status` lists its sessions"),
        );
    }
    let session = match own {
        Some(revision) => vec![(wanted, revision)],
        None => request.core.store.read(|db| sql::sessions(db, &key, 1))?,
    };
    let views = views::named(job, &key, session).pop();
    request.core.store.read(|db| {
        let (current, history) = conclusions::all(db, &project, only.as_deref(), request)?
            .into_iter()
            .partition(Conclusion::is_current);
        let conflicts = sql::conflicts(db, &project.key())?;
        Ok(Model {
            current,
            history,
            conflicts,
            views,
            likely_match: sql::likely_match(db, &key)?,
        })
    })
}

pub fn why(job: &LedgerJob, request: &Request, call: Why) -> Result<Found> {
    let folder = execution::folder(job, request, &call.project)?;
    let project = request.project(&folder)?;
    let asked = cite::place(&project.worktree, &folder, call.path.trim())?;
    request.core.store.read(|db| {
        let mut found = reasons(db, request, &project, &asked, call.limit)?;
        let file = project.worktree.join(&asked.path);
        for other in sharing(&file).iter().filter(|other| **other != project) {
            let path = cite::spelled(&other.worktree, &file.to_string_lossy());
            let more = reasons(
                db,
                request,
                other,
                &Location {
                    path,
                    lines: asked.lines,
                },
                call.limit,
            )?;
            found.current.extend(more.current);
            found.history.extend(more.history);
            found.more += more.more;
        }
        if !found.current.is_empty() || !found.history.is_empty() || found.more > 0 {
            found.likely_match = None;
        } else if !file.exists() {
            return Err(Error::invalid(format!(
                "there is no {}, and no checkpoint cites it",
                asked.path
            ))
            .hint("give PATH or PATH:LINE, from this folder"));
        }
        Ok(found)
    })
}

/// The projects that a file is a part of: a submodule's is a part of the repository around it too.
fn sharing(file: &std::path::Path) -> Vec<Project> {
    let outer =
        |inner: &Checkout| Checkout::above(inner.top.parent().filter(|_| inner.is_submodule())?);
    let checkouts: Vec<_> = std::iter::successors(Checkout::above(file), outer).collect();
    if checkouts.len() < 2 {
        return Vec::new();
    }
    checkouts
        .iter()
        .map(|checkout| Project::of(&checkout.top))
        .collect()
}

fn reasons(
    db: &Connection,
    request: &Request,
    project: &Project,
    asked: &Location,
    limit: usize,
) -> Result<Found> {
    let (key, mut tree) = (project.key(), Tree::new(db, &project.worktree, request));
    let citing = citing(db, &key, &mut tree, asked)?;
    found(
        db,
        &key,
        &mut tree,
        with_relatives(db, &key, citing, limit)?,
        limit,
    )
}

/// Checkpoints about the place: those that cite its lines first, and the newest first among equals.
fn citing(db: &Connection, project: &str, tree: &mut Tree, asked: &Location) -> Result<Vec<Seq>> {
    let is_within = |path: &str, folder: &str| {
        folder == "."
            || path
                .strip_prefix(folder)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let (lines, exists) = (tree.lines(&asked.path), tree.exists(&asked.path));
    let (mut here, mut abroad) = (Vec::new(), Vec::new());
    for path in sql::cited_paths(db, project)? {
        if is_within(&path, &asked.path) || path != "." && is_within(&asked.path, &path) {
            here.extend(sql::pins_in(db, project, &path)?);
        } else if exists && lines.is_none() && !tree.exists(&path) {
            // A folder may have received a file of any name.
            for pin in sql::pins_in(db, project, &path)? {
                let home = pin
                    .snapshot
                    .map(|id| tree.home(&pin, id))
                    .transpose()?
                    .flatten();
                abroad.extend(
                    home.is_some_and(|home| is_within(&home, &asked.path))
                        .then_some(pin),
                );
            }
        } else if lines.is_some() && are_related(&path, &asked.path) && !tree.exists(&path) {
            for snapshot in sql::snapshots_of(db, project, &path)? {
                if tree.resembles(snapshot, &asked.path)? {
                    abroad.extend(sql::pins_in(db, project, &path)?);
                    break;
                }
            }
        }
    }
    for pin in sql::pins_like(
        db,
        project,
        &asked.path,
        lines.as_deref().unwrap_or_default(),
    )? {
        if tree.holds(&pin, &asked.path)? {
            abroad.push(pin);
        }
    }
    let mut hits = Vec::new();
    let overlaps = |place: &Location| {
        place
            .lines
            .zip(asked.lines)
            .is_none_or(|(a, b)| a.first <= b.last && b.first <= a.last)
    };
    for pin in here {
        let is_about = asked.lines.is_none() || {
            // In a file that is gone, lines can only be meant as they were cited.
            let now = if exists {
                tree.locate(&pin)?.0
            } else {
                pin.place.clone()
            };
            now.lines.is_none() || now.path == asked.path && overlaps(&now)
        };
        hits.extend(is_about.then_some((pin.place.lines.is_none(), Reverse(pin.event))));
    }
    for pin in abroad {
        let (now, _) = tree.locate(&pin)?;
        hits.extend(
            (is_within(&now.path, &asked.path) && overlaps(&now))
                .then_some((now.lines.is_none(), Reverse(pin.event))),
        );
    }
    hits.sort_unstable();
    let mut seen = HashSet::new();
    Ok(hits
        .into_iter()
        .map(|(_, Reverse(seq))| seq)
        .filter(|seq| seen.insert(*seq))
        .collect())
}

/// Adds what each checkpoint replaced, rests on or was replaced by. Dead ends seldom cite a file themselves.
fn with_relatives(
    db: &Connection,
    project: &str,
    mut list: Vec<Seq>,
    limit: usize,
) -> Result<Vec<Seq>> {
    let mut seen: HashSet<Seq> = list.iter().copied().collect();
    let mut next = 0;
    while next < list.len().min(limit) {
        let event = sql::at(db, list[next])?.entry.event;
        let successors = sql::successors(db, project, &event.id)?
            .into_iter()
            .map(|(id, _)| id);
        for id in event
            .supersedes
            .into_iter()
            .chain(event.evidence)
            .chain(successors)
        {
            let relative =
                sql::find(db, project, &id)?.filter(|found| found.entry.event.is_checkpoint());
            list.extend(
                relative
                    .map(|found| found.seq)
                    .filter(|seq| seen.insert(*seq)),
            );
        }
        next += 1;
    }
    Ok(list)
}

pub fn search(job: &LedgerJob, request: &Request, call: Search) -> Result<Found> {
    let project = request.project(execution::folder(job, request, &call.project)?)?;
    let key = project.key();
    record::within_limit("the query", &call.query)?;
    let query = words::query(&call.query)
        .ok_or_else(|| Error::invalid("the query holds no word").hint("give a word or an id"))?;
    words::catch_up(&request.core.store)?;
    request.core.store.read(|db| {
        let matches = match record::lookup(db, &key, call.query.trim())? {
            Some(stored) if stored.entry.event.is_checkpoint() => vec![stored.seq],
            _ => sql::matching(db, &key, &query)?,
        };
        found(
            db,
            &key,
            &mut Tree::new(db, &project.worktree, request),
            matches,
            call.limit,
        )
    })
}

fn found(
    db: &Connection,
    project: &str,
    tree: &mut Tree,
    matches: Vec<Seq>,
    limit: usize,
) -> Result<Found> {
    let shown = matches.iter().take(limit).map(|seq| sql::at(db, *seq));
    let (current, history) =
        conclusions::checked(db, project, tree, shown.collect::<Result<_>>()?)?
            .into_iter()
            .partition(Conclusion::is_current);
    Ok(Found {
        current,
        history,
        more: matches.len().saturating_sub(limit),
        likely_match: sql::likely_match(db, project)?,
    })
}
