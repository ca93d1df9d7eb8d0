//! From a stored checkpoint to a conclusion: what later events say about it, and what the code says.

use lab_base::redact::Redactor;
use lab_protocol::Result;
use lab_protocol::ledger::{Conclusion, Event, Section, Support};

use super::anchor::Tree;
use super::sql::{
    Entry, Stored, {self},
};
use crate::core::store::Connection;

fn section(event: &Event, current: bool) -> Section {
    match (event.kind.as_str(), event.status.as_deref()) {
        _ if !current => Section::History,
        ("goal", _) => Section::Goal,
        ("decision" | "tradeoff", _) => Section::Decisions,
        ("constraint" | "invariant", _) => Section::Constraints,
        ("validation", _) => Section::Validation,
        ("hypothesis", Some("confirmed")) => Section::Implementation,
        ("hypothesis", _) | ("alternative", Some("active")) => Section::Open,
        ("failure" | "alternative", _) => Section::DeadEnds,
        _ => Section::Implementation,
    }
}

/// What the events alone say.
pub fn from_events(db: &Connection, project: &str, stored: Stored) -> Result<Conclusion> {
    let Stored { current, entry: Entry { session, mut event, attempts, .. }, .. } = stored;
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
        superseded_by.extend(sql::successors(db, project, &event.id)?.into_iter().map(|(id, _)| id));
        event.status = event.status.filter(|status| status == "refuted").or(Some("superseded".into()));
    }
    let support = if attempts.is_empty() { Support::Claimed } else { Support::Observed };
    Ok(Conclusion {
        section: section(&event, current),
        support: (event.kind == "validation" || !attempts.is_empty()).then_some(support),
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
pub fn checked(db: &Connection, project: &str, tree: &mut Tree, stored: Stored) -> Result<Conclusion> {
    let anchors =
        sql::pins_of(db, stored.seq)?.iter().map(|pin| tree.anchor(pin)).collect::<Result<Vec<_>>>()?;
    let stale = stored.current && anchors.iter().any(|anchor| anchor.state.is_stale());
    Ok(Conclusion { stale, anchors, ..from_events(db, project, stored)? })
}

/// Every checkpoint of a project, or of one of its sessions, in the order of recording.
pub fn all(
    db: &Connection,
    project: &lab_protocol::Project,
    session: Option<&str>,
    redactor: &Redactor,
) -> Result<Vec<Conclusion>> {
    let (key, mut tree) = (project.key(), Tree::new(db, &project.worktree, redactor));
    sql::checkpoints(db, &key, session)?
        .into_iter()
        .map(|stored| checked(db, &key, &mut tree, stored))
        .collect()
}
