//! Questions to the ledger: the whole model, the reasons behind a piece of code, and search.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::Path;

use lab_protocol::ledger::{Conclusion, Found, GetModel, Location, Model, Search, Why};
use lab_protocol::{Checkout, Error, Project, Result};

use super::anchor::{Pin, Tree, cite};
use super::inquiry::Inquiry;
use super::sql::{self, Seq};
use super::{LedgerJob, Pace, execution, record, views, words};
use crate::core::Request;
use crate::core::store::Connection;

pub fn model(job: &LedgerJob, request: &Request, call: GetModel) -> Result<Model> {
    let project = request.project(execution::folder(job, request, &call.project)?)?;
    let only = call
        .session
        .as_deref()
        .map(|session| execution::session_name(Some(session)));
    let (key, wanted) = (
        project.key(),
        only.clone()
            .unwrap_or_else(|| execution::session(job, request)),
    );
    let (model, session) = job.inquire(request, &project, Pace::Thorough, |inquiry| {
        let db = inquiry.db;
        let session = match sql::revision(db, &key, &wanted)? {
            Some(revision) => vec![(wanted, revision)],
            None if only.is_none() => sql::sessions(db, &key, 1)?,
            None => {
                return Err(
                    Error::refused(format!("this project has no session `{wanted}`"))
                        .hint("`lab comprehension status` lists its sessions"),
                );
            }
        };
        let all = inquiry.conclusions(sql::checkpoints(db, &key, only.as_deref())?)?;
        let (current, history) = all.into_iter().partition(Conclusion::is_current);
        let model = Model {
            current,
            history,
            conflicts: inquiry.conflicts()?,
            damaged: inquiry.here.damaged.clone(),
            views: None,
            likely_match: sql::likely_match(db, &key)?,
        };
        Ok((model, session))
    })?;
    Ok(Model {
        views: views::named(job, &key, session).pop(),
        ..model
    })
}

pub fn why(job: &LedgerJob, request: &Request, call: Why) -> Result<Found> {
    let folder = execution::folder(job, request, &call.project)?;
    let (projects, asked): (Vec<_>, Vec<_>) =
        cite::places(&request.project(&folder)?, &folder, &call.path)?
            .into_iter()
            .unzip();
    let (project, path) = (&projects[0], &asked[0].path);
    let reasons = |project: &Project, path: &str| {
        job.inquire(request, project, Pace::Thorough, |inquiry| {
            let mut citing = Vec::new();
            for Location { lines, .. } in &asked {
                let place = Location {
                    path: path.to_owned(),
                    lines: *lines,
                };
                let pins = [inquiry.pins_about(path)?, inquiry.pins_from_afar(path)?].concat();
                citing.extend(inquiry.citing(&pins, &place));
            }
            let list = inquiry.with_relatives(citing, call.limit)?;
            inquiry.found(list, call.limit)
        })
    };
    let (mut found, file) = (reasons(project, path)?, project.worktree.join(path));
    for other in sharing(&file).iter().filter(|other| *other != project) {
        let more = reasons(
            other,
            &cite::spelled(&other.worktree, &file.to_string_lossy()),
        )?;
        found.current.extend(more.current);
        found.history.extend(more.history);
        found.more += more.more;
    }
    if !found.current.is_empty() || !found.history.is_empty() || found.more > 0 {
        found.likely_match = None;
    } else if !file.exists() {
        return Err(
            Error::invalid(format!("there is no {path}, and no checkpoint cites it"))
                .hint("give PATH or PATH:LINE, from this folder"),
        );
    }
    Ok(found)
}

/// The projects that a file is a part of: a submodule's is a part of the repository around it too.
fn sharing(file: &Path) -> Vec<Project> {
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

fn is_within(path: &str, folder: &str) -> bool {
    folder == "." || lab_base::paths::below(folder, path).is_some()
}

/// The anchors of other files whose code may now be in this one.
pub fn moved_into(db: &Connection, project: &str, tree: &mut Tree, path: &str) -> Result<Vec<Pin>> {
    let mut pins = sql::pins_like(db, project, path, &tree.keys(path, sql::has_snapshots(db)?))?;
    pins.retain(|pin| tree.may_have_received(&pin.cited, path));
    Ok(pins)
}

impl Inquiry<'_> {
    /// The anchors in a file and on the folders above it, and those whose lines it has. The cost is that of the file.
    pub fn pins_about(&mut self, path: &str) -> Result<Vec<Pin>> {
        let mut pins = sql::pins_in(self.db, &self.key, path)?;
        for (slash, _) in path.match_indices('/') {
            pins.extend(sql::pins_in(self.db, &self.key, &path[..slash])?);
        }
        pins.extend(moved_into(self.db, &self.key, &mut self.tree, path)?);
        Ok(pins)
    }

    /// The anchors below a folder, and those of files that are gone and may have become `path` or a file in it.
    fn pins_from_afar(&mut self, path: &str) -> Result<Vec<Pin>> {
        let (mut pins, is_folder) = (Vec::new(), self.tree.root.join(path).is_dir());
        for cited in sql::cited_paths(self.db, &self.key)?
            .iter()
            .filter(|cited| *cited != path)
        {
            let is_wanted = is_within(cited, path)
                || !self.tree.exists(cited)
                    && match sql::newest_pin_in(self.db, &self.key, cited)? {
                        Some(pin) if is_folder => {
                            is_within(&self.tree.anchor(&pin.cited).place.path, path)
                        }
                        Some(pin) => self.tree.may_have_received(&pin.cited, path),
                        None => false,
                    };
            if is_wanted {
                pins.extend(sql::pins_in(self.db, &self.key, cited)?);
            }
        }
        Ok(pins)
    }

    /// The checkpoints of those anchors that are at a place: first those that cite lines, and among equals the newest.
    pub fn citing(&mut self, pins: &[Pin], asked: &Location) -> Vec<Seq> {
        let (mut hits, exists) = (Vec::new(), self.tree.exists(&asked.path));
        for pin in pins.iter().filter(|pin| !self.here.has_replaced(pin)) {
            let cited = &pin.cited.place;
            let is_at_home =
                is_within(&cited.path, &asked.path) || is_within(&asked.path, &cited.path);
            // In a file that is gone, lines can only be meant as they were cited.
            let is_as_cited =
                is_at_home && (asked.lines.is_none() || cited.lines.is_none() || !exists);
            let now = if is_as_cited {
                cited.clone()
            } else {
                self.tree.anchor(&pin.cited).place
            };
            let overlaps = now
                .lines
                .zip(asked.lines)
                .is_none_or(|(a, b)| a.first <= b.last && b.first <= a.last);
            if overlaps && (is_as_cited || is_within(&now.path, &asked.path)) {
                hits.push((now.lines.is_none(), Reverse(pin.event)));
            }
        }
        hits.sort_unstable();
        let mut seen = HashSet::new();
        hits.into_iter()
            .map(|(_, Reverse(seq))| seq)
            .filter(|seq| seen.insert(*seq))
            .collect()
    }

    /// Adds what each checkpoint replaced, rests on or was replaced by, since dead ends seldom cite a file themselves.
    /// Of other branches, it keeps only the dead ends.
    fn with_relatives(&self, citing: Vec<Seq>, limit: usize) -> Result<Vec<Seq>> {
        let (db, key, mut seen, mut list) = (self.db, &self.key, HashSet::new(), Vec::new());
        let mut add = |list: &mut Vec<Seq>, seq| {
            if seen.insert(seq)
                && (self.here.counts(seq) || sql::at(db, seq)?.entry.event.is_dead_end())
            {
                list.push(seq);
            }
            Result::<()>::Ok(())
        };
        citing.into_iter().try_for_each(|seq| add(&mut list, seq))?;
        let mut next = 0;
        while next < list.len().min(limit) {
            let event = sql::at(db, list[next])?.entry.event;
            for id in event.supersedes.iter().chain(&event.evidence) {
                let relative =
                    sql::find(db, key, id)?.filter(|found| found.entry.event.is_checkpoint());
                relative
                    .into_iter()
                    .try_for_each(|found| add(&mut list, found.seq))?;
            }
            sql::successors(db, key, &event.id)?
                .into_iter()
                .try_for_each(|found| add(&mut list, found.seq))?;
            next += 1;
        }
        Ok(list)
    }

    fn found(&mut self, matches: Vec<Seq>, limit: usize) -> Result<Found> {
        let shown = matches
            .iter()
            .take(limit)
            .map(|seq| sql::at(self.db, *seq))
            .collect::<Result<_>>()?;
        let (current, history) = self
            .conclusions(shown)?
            .into_iter()
            .partition(Conclusion::is_current);
        Ok(Found {
            current,
            history,
            more: matches.len().saturating_sub(limit),
            damaged: self.here.damaged.clone(),
            likely_match: sql::likely_match(self.db, &self.key)?,
        })
    }
}

pub fn search(job: &LedgerJob, request: &Request, call: Search) -> Result<Found> {
    let project = request.project(execution::folder(job, request, &call.project)?)?;
    record::within_limit("the query", &call.query)?;
    let query = words::query(&call.query)
        .ok_or_else(|| Error::invalid("the query holds no word").hint("give a word or an id"))?;
    // Shared files must be in before the index is brought up to date.
    job.memory(&project)
        .files
        .load(job, request, &project, Pace::Thorough)?;
    words::catch_up(&request.core.store)?;
    job.inquire(request, &project, Pace::Thorough, |inquiry| {
        let mut matches = match record::lookup(inquiry.db, &inquiry.key, call.query.trim())? {
            Some(stored) if stored.entry.event.is_checkpoint() => vec![stored.seq],
            _ => sql::matching(inquiry.db, &inquiry.key, &query)?,
        };
        matches.sort_by_key(|seq| !inquiry.here.counts(*seq));
        inquiry.found(matches, call.limit)
    })
}
