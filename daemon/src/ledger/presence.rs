//! Which checkpoints count in a checkout: those whose work is in it, and those whose shared file is.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use lab_protocol::ledger::AnchorState;
use lab_protocol::{Project, Result};

use super::anchor::{Pin, Tree};
use super::branch::{self, Verdict};
use super::sql::{self, Seq, Stored};
use super::{LedgerJob, Memory, Pace};
use crate::core::Request;
use crate::core::git::{Base, Git};
use crate::core::store::{Connection, locked};

/// The default is a checkout in which everything counts.
#[derive(Default)]
pub struct Presence {
    absent: HashSet<Seq>,
    /// For a checkpoint that was given other lines, the confirmation that did so.
    recited: HashMap<Seq, Seq>,
    /// Those that only absent checkpoints supersede.
    pub revived: Vec<Seq>,
    /// How many of the absent ones are current where they count.
    pub current_elsewhere: usize,
    /// The ids that have a file here, and the files that cannot be read.
    pub shared: HashSet<String>,
    pub damaged: Vec<String>,
}

impl Presence {
    pub fn counts(&self, event: Seq) -> bool {
        !self.absent.contains(&event)
    }

    /// Whether the checkpoint has since been given other lines than these.
    pub fn has_replaced(&self, pin: &Pin) -> bool {
        self.recited
            .get(&pin.event)
            .is_some_and(|by| pin.version < Some(*by))
    }

    /// The checkpoints here that supersede `id`.
    pub fn successors(&self, db: &Connection, project: &str, id: &str) -> Result<Vec<Stored>> {
        let mut all = sql::successors(db, project, id)?;
        all.retain(|successor| self.counts(successor.seq));
        Ok(all)
    }

    pub fn is_current(&self, stored: &Stored) -> bool {
        self.counts(stored.seq)
            && (stored.current || self.revived.binary_search(&stored.seq).is_ok())
    }
}

/// The last answer for a checkout, and what it rests on.
#[derive(Default)]
pub struct Known(Mutex<Last>);

#[derive(Default)]
struct Last {
    stamp: String,
    /// Each origin that was judged and is not simply here, and the last that was judged.
    verdicts: HashMap<i64, Verdict>,
    judged: i64,
    /// With the number of writes that it has seen.
    presence: Option<(u64, Arc<Presence>)>,
}

pub fn of(
    job: &LedgerJob,
    request: &Request,
    project: &Project,
    memory: &Memory,
    pace: Pace,
) -> Result<Arc<Presence>> {
    let (store, key) = (&request.core.store, project.key());
    let mut last = locked(&memory.presence.0);
    let files = memory.files.load(job, request, project, pace)?;
    let writes = job.writes.load(SeqCst);
    let position = store
        .read(|db| sql::has_origins(db, &key))?
        .then(|| memory.positions.now(request, project));
    let stamp = position
        .as_ref()
        .map(|position| position.stamp.clone())
        .unwrap_or_default();
    if last.stamp != stamp {
        *last = Last {
            stamp,
            ..Last::default()
        };
    }
    if let Some((_, presence)) = last.presence.as_ref().filter(|(seen, _)| *seen == writes) {
        return Ok(presence.clone());
    }
    let mut origins = store.read(|db| sql::origins(db, &key, last.judged))?;
    if let Some(head) = position
        .as_ref()
        .and_then(|position| position.head.as_ref())
        .filter(|_| !origins.is_empty())
    {
        let before: Vec<_> = origins.iter().map(|origin| origin.fate.clone()).collect();
        let verdicts = branch::judge(request, &project.worktree, head, &mut origins)?;
        let learnt: Vec<_> = origins
            .iter()
            .zip(before)
            .filter(|(origin, before)| origin.fate != *before)
            .collect();
        if !learnt.is_empty() {
            store.write(|db| {
                learnt
                    .iter()
                    .try_for_each(|(origin, _)| sql::set_fate(db, origin))
            })?;
        }
        let ids = origins.iter().map(|origin| origin.id);
        last.judged = ids.clone().max().unwrap_or_default();
        last.verdicts.extend(
            ids.zip(verdicts)
                .filter(|(_, verdict)| *verdict != Verdict::Here),
        );
    }
    let mut presence = Presence {
        shared: files.ids.clone(),
        damaged: files.damaged.clone(),
        ..Presence::default()
    };
    store.read(|db| {
        let mut tree = Tree::new(
            &project.worktree,
            request,
            &memory.index,
            Pace::Thorough.time(),
        );
        find_absent(db, &key, request, &mut tree, &last.verdicts, &mut presence)
    })?;
    Ok(last.presence.insert((writes, Arc::new(presence))).1.clone())
}

fn find_absent(
    db: &Connection,
    key: &str,
    request: &Request,
    tree: &mut Tree,
    verdicts: &HashMap<i64, Verdict>,
    here: &mut Presence,
) -> Result<()> {
    let mut doubtful = sql::placed(db, key, &verdicts.keys().copied().collect::<Vec<_>>())?;
    doubtful.retain(|event| !here.shared.contains(&event.id));
    here.absent = doubtful.iter().map(|event| event.seq).collect();

    for verdict in [Verdict::IfCarried, Verdict::IfInherited] {
        let mut cited = Vec::new();
        for event in doubtful
            .iter()
            .filter(|event| event.origin.and_then(|origin| verdicts.get(&origin)) == Some(&verdict))
        {
            cited.push((event.seq, sql::pins_made_by(db, event.seq)?));
        }
        cited.retain(|(_, pins)| !pins.is_empty());
        let mut earlier = None;
        if verdict == Verdict::IfInherited && !cited.is_empty() {
            let paths: BTreeSet<String> = cited
                .iter()
                .flat_map(|(_, pins)| pins)
                .map(|pin| pin.cited.place.path.clone())
                .collect();
            let base = Base::find(&Git::new(request, tree.root), None)
                .ok()
                .flatten();
            earlier = base
                .map(|base| tree.as_of(&base.commit, &paths))
                .transpose()?;
        }
        for (seq, pins) in cited {
            let tree = earlier.as_mut().unwrap_or(tree);
            if pins
                .iter()
                .all(|pin| tree.anchor(&pin.cited).state == AnchorState::Intact)
            {
                here.absent.remove(&seq);
            }
        }
    }
    // A checkpoint that is confirmed here is taken up here, unless it only ever came from a file.
    for (confirmation, checkpoint, recites) in sql::confirmed(db, key)? {
        if here.counts(confirmation) {
            here.recited
                .extend(recites.then_some((checkpoint, confirmation)));
            if doubtful
                .iter()
                .any(|event| event.seq == checkpoint && event.origin.is_some())
            {
                here.absent.remove(&checkpoint);
            }
        }
    }
    let absent = doubtful
        .iter()
        .filter(|event| here.absent.contains(&event.seq));
    here.current_elsewhere = absent.filter(|event| event.current).count();
    for target in sql::superseded_by(db, key, &Vec::from_iter(here.absent.iter().copied()))? {
        let event = &target.entry.event;
        if here.counts(target.seq)
            && !event.is_withdrawn()
            && here.successors(db, key, &event.id)?.is_empty()
        {
            here.revived.push(target.seq);
        }
    }
    here.revived.sort_unstable();
    Ok(())
}
