//! One question to the ledger from one checkout: from a stored checkpoint to what later events, the branch and the
//! code say of it.

use std::sync::Arc;

use lab_protocol::Result;
use lab_protocol::ledger::{
    Anchor, AnchorState, Conclusion, Confirmation, Conflict, Event, Kind, Section, Standing,
    Support,
};

use super::anchor::{Pin, Tree};
use super::presence::Presence;
use super::sql::{self, Entry, Seq, Stored};
use crate::core::store::Connection;

pub struct Inquiry<'a> {
    pub db: &'a Connection,
    pub key: String,
    pub here: Arc<Presence>,
    pub tree: Tree<'a>,
}

/// The anchors that a checkpoint had when it was recorded, or at one confirmation, and where each is now.
#[derive(Default)]
pub struct Version {
    pub pins: Vec<Pin>,
    pub anchors: Vec<Anchor>,
}

impl Version {
    pub fn is_stale(&self) -> bool {
        self.anchors.iter().any(|anchor| anchor.state.is_stale())
    }

    pub fn confirmation(&self) -> Option<Seq> {
        self.pins.first()?.version
    }

    /// The newest version that `tree` has, whoever vouched for it. Failing that, the newest that counts here.
    pub fn of(here: &Presence, tree: &mut Tree, mut pins: Vec<Pin>) -> Self {
        pins.retain(|pin| !here.has_replaced(pin));
        pins.sort_by_key(|pin| std::cmp::Reverse(pin.version));
        let mut stale = None;
        for pins in pins.chunk_by(|a, b| a.version == b.version) {
            let anchors = pins.iter().map(|pin| tree.anchor(&pin.cited)).collect();
            let version = Self {
                pins: pins.to_vec(),
                anchors,
            };
            // What nobody has seen vouches for nothing.
            let is_blind = stale.is_some()
                && version
                    .anchors
                    .iter()
                    .any(|anchor| anchor.state != AnchorState::Intact);
            let counts = version.confirmation().is_none_or(|by| here.counts(by));
            let is_same_code = || version.pins.iter().any(|pin| !pin.cited.change.is_empty());
            if !version.is_stale() && !is_blind && (counts || is_same_code()) {
                return version;
            } else if counts {
                stale = stale.or(Some(version));
            }
        }
        stale.unwrap_or_default()
    }
}

fn section(event: &Event) -> Section {
    let Some(kind) = event.known_kind() else {
        return Section::Implementation;
    };
    match (kind, event.standing()) {
        (Kind::Goal, _) => Section::Goal,
        (Kind::Decision | Kind::Tradeoff, _) => Section::Decisions,
        (Kind::Constraint | Kind::Invariant, _) => Section::Constraints,
        (Kind::Validation, _) => Section::Validation,
        (Kind::Hypothesis, Some(Standing::Confirmed)) => Section::Implementation,
        (Kind::Hypothesis, _) | (Kind::Alternative, Some(Standing::Active)) => Section::Open,
        (Kind::Failure | Kind::Alternative, _) => Section::DeadEnds,
        (Kind::Evidence | Kind::Revision, _) => Section::Implementation,
    }
}

/// What the events that count say, without a look at the code.
pub fn from_events(
    db: &Connection,
    project: &str,
    here: &Presence,
    stored: Stored,
) -> Result<Conclusion> {
    let (is_current, counts) = (here.is_current(&stored), here.counts(stored.seq));
    let Entry {
        session,
        mut event,
        attempts,
        ..
    } = stored.entry;
    let (mut superseded_by, mut conflicts_with) = (Vec::new(), Vec::new());
    if is_current {
        for target in &event.supersedes {
            for rival in here.successors(db, project, target)? {
                let id = &rival.entry.event.id;
                if here.is_current(&rival) && *id != event.id && !conflicts_with.contains(id) {
                    conflicts_with.push(id.clone());
                }
            }
        }
    } else if counts || !stored.current {
        let successors = if counts {
            here.successors(db, project, &event.id)?
        } else {
            sql::successors(db, project, &event.id)?
        };
        superseded_by.extend(
            successors
                .into_iter()
                .map(|successor| successor.entry.event.id),
        );
        if event.standing() != Some(Standing::Refuted) {
            event.status = Some(lab_protocol::study::word(Standing::Superseded));
        }
    }
    let support = if attempts.is_empty() {
        Support::Claimed
    } else {
        Support::Observed
    };
    Ok(Conclusion {
        section: match (is_current, counts) {
            (true, _) => section(&event),
            (false, true) => Section::History,
            (false, false) => Section::Elsewhere,
        },
        support: (event.known_kind() == Some(Kind::Validation) || !attempts.is_empty())
            .then_some(support),
        shared: here.shared.contains(&event.id),
        event,
        session,
        superseded_by,
        conflicts_with,
        attempts,
        ..Conclusion::default()
    })
}

impl Inquiry<'_> {
    pub fn version(&mut self, event: Seq) -> Result<Version> {
        Ok(Version::of(
            &self.here,
            &mut self.tree,
            sql::pins_of(self.db, event)?,
        ))
    }

    /// Says where the code is and whether it changed, but not how.
    pub fn conclusion(&mut self, stored: Stored) -> Result<Conclusion> {
        let version = self.version(stored.seq)?;
        self.conclude(stored, version)
    }

    /// With what changed under each.
    pub fn conclusions(&mut self, stored: Vec<Stored>) -> Result<Vec<Conclusion>> {
        let mut versions = stored
            .iter()
            .map(|stored| self.version(stored.seq))
            .collect::<Result<Vec<_>>>()?;
        self.show_changes(&mut versions);
        stored
            .into_iter()
            .zip(versions)
            .map(|(stored, version)| self.conclude(stored, version))
            .collect()
    }

    pub fn show_changes(&mut self, versions: &mut [Version]) {
        let anchors = versions
            .iter_mut()
            .flat_map(|Version { pins, anchors }| pins.iter().map(|pin| &pin.cited).zip(anchors));
        self.tree.show_changes(anchors.collect());
    }

    pub fn conclude(&self, stored: Stored, version: Version) -> Result<Conclusion> {
        let confirmations = self.confirmations(&stored, &version)?;
        let conclusion = from_events(self.db, &self.key, &self.here, stored)?;
        let is_unchecked =
            |anchor: &Anchor| matches!(anchor.state, AnchorState::Unchecked | AnchorState::Missing);
        Ok(Conclusion {
            stale: conclusion.is_current() && version.is_stale(),
            unchecked: conclusion.is_current()
                && !version.is_stale()
                && version.anchors.iter().any(is_unchecked),
            anchors: version.anchors,
            confirmations,
            ..conclusion
        })
    }

    /// Those that led to this version of the code.
    fn confirmations(&self, stored: &Stored, version: &Version) -> Result<Vec<Confirmation>> {
        let (mut found, last) = (Vec::new(), version.confirmation());
        for Stored { seq, entry, .. } in
            sql::confirmations(self.db, &self.key, &stored.entry.event.id)?
        {
            let pins = sql::pins_made_by(self.db, seq)?;
            if Some(seq) == last || self.here.counts(seq) && (pins.is_empty() || Some(seq) < last) {
                let Event {
                    id,
                    timestamp,
                    author,
                    because,
                    ..
                } = entry.event;
                let change = pins.into_iter().flat_map(|pin| pin.cited.change).collect();
                found.push(Confirmation {
                    id,
                    timestamp,
                    author,
                    because: because.into_iter().next(),
                    change,
                });
            }
        }
        Ok(found)
    }

    pub fn count_current(&self) -> Result<usize> {
        Ok(
            (sql::count_current(self.db, &self.key)? + self.here.revived.len())
                .saturating_sub(self.here.current_elsewhere),
        )
    }

    pub fn conflicts(&self) -> Result<Vec<Conflict>> {
        let mut conflicts = Vec::new();
        for superseded in sql::contested(self.db, &self.key)? {
            let rivals = self
                .here
                .successors(self.db, &self.key, &superseded)?
                .into_iter()
                .filter(|rival| self.here.is_current(rival));
            let by: Vec<String> = rivals.map(|rival| rival.entry.event.id).collect();
            if by.len() > 1 {
                conflicts.push(Conflict { superseded, by });
            }
        }
        Ok(conflicts)
    }
}
