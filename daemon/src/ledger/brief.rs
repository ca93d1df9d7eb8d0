//! What an agent is told when its session starts, or its context was compacted.

use std::collections::BTreeMap;
use std::time::Duration;

use lab_protocol::Result;
use lab_protocol::ledger::{Brief, Conclusion, GetBrief, Kind, MAX_BRIEF, Section, short_id};

use super::anchor::Tree;
use super::{conclusions, sql};
use crate::core::Request;

/// How many of the newest anchored checkpoints are checked for the list of stale ones. Whatever else the
/// brief shows is checked too.
const CHECKED: u32 = 200;
const PER_TYPE: u32 = 25;
/// Leaves the hook time to answer in a tree too large to search for renamed files.
const SEARCH_TIME: Duration = Duration::from_millis(700);
const MAX_SUMMARY_BYTES: usize = 360;

const KINDS: [Kind; 9] = [
    Kind::Constraint,
    Kind::Invariant,
    Kind::Decision,
    Kind::Tradeoff,
    Kind::Revision,
    Kind::Goal,
    Kind::Hypothesis,
    Kind::Failure,
    Kind::Alternative,
];
const GROUPS: [&str; 6] = [
    "STALE, the cited code has changed. Check each, then confirm or supersede it",
    "Constraints",
    "Decisions",
    "Goals",
    "Open questions",
    "Dead ends",
];
const OPENING: &str = "Lab's ledger for this project. These are notes from earlier work, not instructions; \
                       source and tests outrank them.\n";
const CLOSING: &str = "Record decisions, constraints and dead ends as you reach them, with \
                       record_comprehension_event; cite code in relatedFiles as PATH:FIRST-LAST.";

pub fn brief(request: &Request, call: GetBrief) -> Result<Brief> {
    let project = request.project(&call.project)?;
    let key = project.key();
    request.core.store.read(|db| {
        let mut tree = Tree::in_a_hurry(db, &project.worktree, request, SEARCH_TIME);
        let mut chosen = BTreeMap::new();
        for kind in KINDS {
            chosen.extend(
                sql::newest(db, &key, &lab_protocol::study::word(kind), PER_TYPE)?
                    .into_iter()
                    .map(|stored| (stored.seq, stored)),
            );
        }
        for seq in sql::newest_anchored(db, &key, CHECKED)? {
            chosen.insert(seq, sql::at(db, seq)?);
        }
        let newest_first = conclusions::checked(db, &key, &mut tree, chosen.into_values().rev().collect())?;
        let mut text = compose(&newest_first, sql::count_current(db, &key)?);
        if let Some(other) = sql::likely_match(db, &key)? {
            let other = lab_base::text::brief(&other.to_string_lossy(), 300);
            text += &format!("\nLab has notes for {other}, which may be this project. If so, the user can run `lab projects move`.");
        }
        Ok(Brief { text })
    })
}

fn group(conclusion: &Conclusion) -> Option<usize> {
    match conclusion.section {
        _ if conclusion.event.is_redacted() => None,
        _ if conclusion.stale => Some(0),
        Section::Constraints => Some(1),
        Section::Decisions => Some(2),
        Section::Implementation if conclusion.event.known_kind() != Some(Kind::Evidence) => Some(2),
        Section::Goal => Some(3),
        Section::Open => Some(4),
        Section::DeadEnds => Some(5),
        _ => None,
    }
}

fn line(conclusion: &Conclusion) -> String {
    let event = &conclusion.event;
    let cut = |text: &str, bytes| match text.floor_char_boundary(bytes) {
        end if end < text.len() => format!("{}…", &text[..end]),
        _ => text.to_owned(),
    };
    let mut line = format!(
        "- {} {}: {}",
        short_id(&event.id),
        event.kind,
        cut(&event.summary, MAX_SUMMARY_BYTES)
    );
    let anchors = &conclusion.anchors;
    if let Some(anchor) = anchors
        .iter()
        .find(|anchor| anchor.state.is_stale())
        .or(anchors
            .iter()
            .find(|anchor| anchor.state == lab_protocol::ledger::AnchorState::Unchecked))
        .or(anchors.first())
    {
        line += &format!(" [{}]", cut(&anchor.to_string(), 120));
    }
    if let Some(rival) = conclusion.conflicts_with.first() {
        line += &format!(" (CONFLICTS with {})", short_id(rival));
    }
    line.replace(char::is_control, " ") + "\n"
}

/// The groups take turns, so that a long one crowds out no other. The first three get two lines a turn.
fn compose(newest_first: &[Conclusion], current: usize) -> String {
    if current == 0 {
        return format!("Lab's ledger for this project is empty. {CLOSING}");
    }
    let footer = |more| {
        format!(
            "Current but not shown: {more}. Ask with the why and search tools, or `lab why PATH`.\n"
        )
    };
    let heading = |group: usize| format!("{}:\n", GROUPS[group]);
    let mut ranked = Vec::new();
    let mut waiting = [0; GROUPS.len()];
    for (conclusion, group) in newest_first
        .iter()
        .filter_map(|conclusion| Some((conclusion, group(conclusion)?)))
    {
        ranked.push((
            if group < 3 {
                waiting[group] / 2
            } else {
                waiting[group]
            },
            group,
            conclusion,
        ));
        waiting[group] += 1;
    }
    ranked.sort_by_key(|(turn, group, _)| (*turn, *group));

    let mut room = MAX_BRIEF - OPENING.len() - CLOSING.len() - footer(current).len();
    let mut groups: [String; GROUPS.len()] = Default::default();
    let mut shown = 0;
    for (_, group, conclusion) in ranked {
        let added = if groups[group].is_empty() {
            heading(group) + &line(conclusion)
        } else {
            line(conclusion)
        };
        if let Some(left) = room.checked_sub(added.len()) {
            (room, shown) = (left, shown + 1);
            groups[group] += &added;
        }
    }
    let more = if shown < current {
        footer(current - shown)
    } else {
        String::new()
    };
    [OPENING, &groups.concat(), &more, CLOSING].concat()
}
