//! From a stored checkpoint to a conclusion: what later events say about it, and what the code says.

use lab_protocol::Result;
use lab_protocol::ledger::{Conclusion, Event, Kind, Section, Standing, Support};

use super::anchor::Tree;
use super::sql::{self, Entry, Stored};
use crate::core::store::Connection;

fn section(event: &Event, current: bool) -> Section {
    if !current {
        return Section::History;
    }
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

/// What the events alone say.
pub fn from_events(db: &Connection, project: &str, stored: Stored) -> Result<Conclusion> {
    let Stored {
        current,
        entry:
            Entry {
                session,
                mut event,
                attempts,
                ..
            },
        ..
    } = stored;
    let (mut superseded_by, mut conflicts_with) = (Vec::new(), Vec::new());
    if current {
        for target in &event.supersedes {
            for (rival, is_current) in sql::successors(db, project, target)? {
                if is_current && rival != event.id && !conflicts_with.contains(&rival) {
                    conflicts_with.push(rival);
                }
            }
        }
    } else {
        superseded_by.extend(
            sql::successors(db, project, &event.id)?
                .into_iter()
                .map(|(id, _)| id),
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
        section: section(&event, current),
        support: (event.known_kind() == Some(Kind::Validation) || !attempts.is_empty())
            .then_some(support),
        stale: false,
        anchors: Vec::new(),
        event,
        session,
        superseded_by,
        conflicts_with,
        attempts,
    })
}

/// What the events say, checked against the code.
pub fn checked(
    db: &Connection,
    project: &str,
    tree: &mut Tree,
    stored: Vec<Stored>,
) -> Result<Vec<Conclusion>> {
    let (mut pins, mut counts) = (Vec::new(), Vec::new());
    for stored in &stored {
        let own = sql::pins_of(db, stored.seq)?;
        counts.push(own.len());
        pins.extend(own);
    }
    let mut all = tree.anchors(&pins)?.into_iter();
    let conclusions = stored.into_iter().zip(counts).map(|(stored, count)| {
        let anchors: Vec<_> = all.by_ref().take(count).collect();
        let stale = stored.current && anchors.iter().any(|anchor| anchor.state.is_stale());
        Ok(Conclusion {
            stale,
            anchors,
            ..from_events(db, project, stored)?
        })
    });
    conclusions.collect()
}

/// Every checkpoint of a project, or of one of its sessions, in the order of recording.
pub fn all(
    db: &Connection,
    project: &lab_protocol::Project,
    session: Option<&str>,
    request: &crate::core::Request,
) -> Result<Vec<Conclusion>> {
    let (key, mut tree) = (project.key(), Tree::new(db, &project.worktree, request));
    checked(db, &key, &mut tree, sql::checkpoints(db, &key, session)?)
}
