//! Merges sightings of responses into the packs, within one transaction.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use lab_agents::transcripts::facts::{Millis, Model, Response, Thread};
use lab_protocol::{Project, Result};
use rusqlite::params;

use super::Outcome;
use crate::core::store::Connection;
use crate::usage::packs::{Bucket, FULL, Pack, day_of};
use crate::usage::rows::{self, Stored};

pub fn merge(
    db: &Connection,
    root: i64,
    responses: &[Response],
    projects: &HashMap<String, Project>,
    outcome: &mut Outcome,
) -> Result<()> {
    if responses.is_empty() {
        return Ok(());
    }
    let mut names = Names {
        db,
        projects,
        thread_ids: HashMap::new(),
        model_ids: HashMap::new(),
        threads: HashMap::new(),
    };
    // Neighbours share their thread and their model, so those are looked up before the order is lost.
    let mut order = Vec::with_capacity(responses.len());
    for run in responses.chunk_by(|a, b| Arc::ptr_eq(&a.thread, &b.thread)) {
        let thread = names.thread(
            &run[0].thread,
            run.iter().map(|response| response.at).max().unwrap_or(0),
        )?;
        for same in run.chunk_by(|a, b| Arc::ptr_eq(&a.model, &b.model)) {
            let model = names.model(&same[0].model)?;
            order.extend(
                same.iter()
                    .map(|response| (response.key, response, thread, model)),
            );
        }
    }
    order.sort_unstable_by_key(|(key, ..)| *key);
    let last_id = db.query_row("SELECT coalesce(max(id), 0) FROM usage_packs", [], |row| {
        row.get(0)
    })?;
    let mut packs = Packs {
        db,
        root,
        last_id,
        open: HashMap::new(),
        tails: BTreeMap::new(),
        changed: BTreeSet::new(),
        outcome,
    };
    for neighbours in order.chunk_by(|a, b| Bucket::number(a.0) == Bucket::number(b.0)) {
        let (mut bucket, mut added) = (Bucket::of(db, neighbours[0].0)?, Vec::new());
        let mut has_moved = false;
        for sightings in neighbours.chunk_by(|a, b| a.0 == b.0) {
            let (key, first, thread, model) = sightings[0];
            let known = bucket.find(key);
            if known.is_empty() && sightings.len() == 1 {
                added.push((key, packs.add(Stored::of(first, root, thread, model))?));
                continue;
            }
            let mut copies = Vec::new();
            for at in known {
                copies.push((at, packs.get(bucket.entries[at].1, key)?.0));
            }
            let own = copies.iter().find(|(_, copy)| copy.root == root).copied();
            let mut merged =
                own.map_or(Ok(first.clone()), |(_, stored)| names.response(&stored))?;
            sightings
                .iter()
                .for_each(|(_, other, ..)| merged.merge(other));
            let merged = Stored::of(
                &merged,
                root,
                names.thread(&merged.thread, merged.at)?,
                names.model(&merged.model)?,
            );
            let mut holders: Vec<u32> = copies
                .iter()
                .filter(|(_, copy)| copy.root != root)
                .map(|(at, _)| bucket.entries[*at].1)
                .collect();
            match own {
                Some((_, stored)) if stored == merged => continue,
                Some((at, _)) => {
                    let pack = packs.replace(bucket.entries[at].1, merged)?;
                    has_moved |= std::mem::replace(&mut bucket.entries[at].1, pack) != pack;
                    holders.push(pack);
                }
                None => {
                    holders.push(packs.add(merged)?);
                    added.extend(holders.last().map(|pack| (key, *pack)));
                }
            }
            packs.rank(key, &holders)?;
        }
        if has_moved || !added.is_empty() {
            bucket.entries.extend(added);
            bucket.save(db)?;
        }
    }
    packs.save()
}

/// The packs that have been read or begun.
struct Packs<'a> {
    db: &'a Connection,
    root: i64,
    last_id: u32,
    open: HashMap<u32, Pack>,
    /// By day, the one that takes new responses.
    tails: BTreeMap<i64, u32>,
    changed: BTreeSet<u32>,
    outcome: &'a mut Outcome,
}

impl Packs<'_> {
    fn pack(&mut self, id: u32) -> Result<&mut Pack> {
        Ok(match self.open.entry(id) {
            Entry::Occupied(pack) => pack.into_mut(),
            Entry::Vacant(place) => place.insert(Pack::load(self.db, id)?),
        })
    }

    fn get(&mut self, id: u32, key: i64) -> Result<&mut (Stored, Vec<i64>)> {
        let found = self
            .pack(id)?
            .responses
            .iter_mut()
            .find(|(response, _)| response.key == key);
        found.ok_or_else(|| lab_protocol::Error::failed("the index of responses is damaged"))
    }

    /// Says which pack took it.
    fn add(&mut self, response: Stored) -> Result<u32> {
        let day = day_of(response.at);
        self.outcome.include(response.at);
        let tail = self.tails.get(&day).copied();
        if let Some(pack) = tail
            .and_then(|id| self.open.get_mut(&id))
            .filter(|pack| pack.responses.len() < FULL)
        {
            pack.responses.push((response, Vec::new()));
            return Ok(pack.id);
        }
        let growing = if tail.is_none() {
            Pack::growing(self.db, day, self.root)?
        } else {
            None
        };
        let id = growing.unwrap_or_else(|| {
            self.last_id += 1;
            self.open.insert(
                self.last_id,
                Pack {
                    id: self.last_id,
                    day,
                    root: self.root,
                    responses: Vec::new(),
                },
            );
            self.last_id
        });
        self.tails.insert(day, id);
        self.changed.insert(id);
        self.pack(id)?.responses.push((response, Vec::new()));
        Ok(id)
    }

    /// Says which pack has it now, since an earlier sighting may move it to another day.
    fn replace(&mut self, id: u32, response: Stored) -> Result<u32> {
        let before = std::mem::replace(&mut self.get(id, response.key)?.0, response);
        self.outcome.include(before.at);
        self.outcome.include(response.at);
        self.changed.insert(id);
        if day_of(before.at) == day_of(response.at) {
            return Ok(id);
        }
        self.pack(id)?
            .responses
            .retain(|(own, _)| own.key != response.key);
        self.add(response)
    }

    /// One folder may be a copy of another, and an answer that covers both counts the more credible copy.
    fn rank(&mut self, key: i64, holders: &[u32]) -> Result<()> {
        let rank = |copy: &Stored| {
            (
                copy.counts.tokens() > 0,
                copy.source,
                copy.counts.tokens(),
                -copy.at,
                -copy.root,
            )
        };
        let copies: Vec<Stored> = holders
            .iter()
            .map(|id| Ok(self.get(*id, key)?.0))
            .collect::<Result<_>>()?;
        for (id, own) in holders.iter().zip(&copies) {
            self.get(*id, key)?.1 = copies
                .iter()
                .filter(|other| rank(other) > rank(own))
                .map(|other| other.root)
                .collect();
            self.changed.insert(*id);
            self.outcome.include(own.at);
        }
        Ok(())
    }

    fn save(self) -> Result<()> {
        let mut days = BTreeSet::new();
        for pack in self.changed.iter().map(|id| &self.open[id]) {
            pack.save(self.db)?;
            days.insert(pack.day);
        }
        let mut revise = self
            .db
            .prepare_cached("INSERT OR REPLACE INTO usage_days VALUES (?, random())")?;
        Ok(days
            .into_iter()
            .try_for_each(|day| revise.execute([day]).map(drop))?)
    }
}

/// The row ids of threads and models.
struct Names<'a> {
    db: &'a Connection,
    projects: &'a HashMap<String, Project>,
    /// With the time that its row is known to reach.
    thread_ids: HashMap<Arc<Thread>, (i64, Millis)>,
    model_ids: HashMap<Arc<Model>, i64>,
    threads: HashMap<i64, Arc<Thread>>,
}

impl Names<'_> {
    fn thread(&mut self, thread: &Arc<Thread>, at: Millis) -> Result<i64> {
        if let Some((id, _)) = self.thread_ids.get(thread).filter(|(_, last)| *last >= at) {
            return Ok(*id);
        }
        let project = &self.projects[&thread.cwd];
        let row = params![
            thread.session,
            thread.cwd,
            thread.subagent,
            project.key(),
            project.worktree.to_string_lossy(),
            at
        ];
        // A benchmark's workspace is filed under the project that ran it.
        let sql = "INSERT INTO usage_threads VALUES (NULL, ?1, ?2, ?3,
                coalesce((SELECT project FROM usage_spans WHERE worktree = ?5 ORDER BY id DESC), ?4), ?5, ?6)
            ON CONFLICT DO UPDATE SET last = max(last, ?6) RETURNING id";
        let id = self
            .db
            .prepare_cached(sql)?
            .query_row(row, |row| row.get(0))?;
        self.thread_ids.insert(thread.clone(), (id, at));
        Ok(id)
    }

    fn model(&mut self, model: &Arc<Model>) -> Result<i64> {
        if let Some(id) = self.model_ids.get(model) {
            return Ok(*id);
        }
        let sql = "INSERT INTO usage_models VALUES (NULL, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET name = name RETURNING id";
        let row = params![model.name, model.effort, model.fast, model.us_only];
        let id = self
            .db
            .prepare_cached(sql)?
            .query_row(row, |row| row.get(0))?;
        self.model_ids.insert(model.clone(), id);
        Ok(id)
    }

    fn response(&mut self, stored: &Stored) -> Result<Response> {
        let thread = match self.threads.entry(stored.thread) {
            Entry::Occupied(thread) => thread.get().clone(),
            Entry::Vacant(place) => place
                .insert(Arc::new(rows::thread(self.db, stored.thread)?))
                .clone(),
        };
        // Its row reaches this response, and a merge only makes that earlier.
        let known = self
            .thread_ids
            .entry(thread.clone())
            .or_insert((stored.thread, stored.at));
        known.1 = known.1.max(stored.at);
        let model = match self.model_ids.iter().find(|(_, id)| **id == stored.model) {
            Some((model, _)) => model.clone(),
            None => Arc::new(
                rows::models(self.db)?
                    .remove(&stored.model)
                    .unwrap_or_default(),
            ),
        };
        self.model_ids.insert(model.clone(), stored.model);
        Ok(stored.with(thread, model))
    }
}
