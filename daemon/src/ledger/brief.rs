//! What an agent is told when its session starts, or its context was compacted.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use lab_protocol::Result;
use lab_protocol::ledger::{
    AnchorState, Brief, Conclusion, GetBrief, Kind, MAX_BRIEF, Section, short_id,
};
use lab_protocol::study::word;

use super::inquiry::Inquiry;
use super::sql::{self, Seq};
use super::{LedgerJob, Pace};
use crate::core::Request;

/// More of one type than there is room for.
const PER_TYPE: usize = 25;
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

pub fn brief(job: &LedgerJob, request: &Request, call: GetBrief) -> Result<Brief> {
    job.inquire(request, &request.project(&call.project)?, Pace::Brief, |inquiry| {
        let mut chosen = BTreeMap::new();
        let is_whole = find_stale(inquiry, &mut chosen)?;
        let (current, stale) = (inquiry.count_current()?, chosen.len());
        let mut others = inquiry
            .here
            .revived
            .iter()
            .take(PER_TYPE)
            .map(|seq| sql::at(inquiry.db, *seq))
            .collect::<Result<Vec<_>>>()?;
        for kind in KINDS {
            let (wanted, mut offset) = (others.len() + PER_TYPE, 0);
            while others.len() < wanted {
                let page = sql::weightiest(inquiry.db, &inquiry.key, &word(kind), offset, PER_TYPE as u32)?;
                if page.is_empty() {
                    break;
                }
                offset += PER_TYPE as u32;
                others.extend(page.into_iter().filter(|stored| inquiry.here.counts(stored.seq)));
            }
        }
        for stored in others {
            chosen.insert(stored.seq, inquiry.conclusion(stored)?);
        }
        let mut ranked = Vec::new();
        let ranks = sql::ranks(inquiry.db, &Vec::from_iter(chosen.keys().copied()))?;
        for ((seq, conclusion), rank) in chosen.into_iter().zip(ranks) {
            let weight = rank.weight + 3 * u32::from(conclusion.shared) + u32::from(!conclusion.confirmations.is_empty());
            ranked.push((Reverse((conclusion.event.is_rule(), weight, seq)), conclusion));
        }
        ranked.sort_by_key(|(rank, _)| *rank);

        let mut remarks = String::new();
        if !is_whole {
            remarks += "There was no time to check them all, so more may be stale.\n";
        }
        for damaged in inquiry.here.damaged.iter().take(2) {
            remarks += &format!("Not read: {}\n", lab_base::text::brief(damaged, 160));
        }
        let mut text = compose(ranked.iter().map(|(_, conclusion)| conclusion), current, &remarks);
        if let Some(other) = sql::likely_match(inquiry.db, &inquiry.key)? {
            let other = lab_base::text::brief(&other.to_string_lossy(), 300);
            text += &format!("\nLab has notes for {other}, which may be this project. If so, the user can run `lab projects move`.");
        }
        Ok(Brief {
            text,
            current,
            stale,
            found_all_stale: is_whole && stale < PER_TYPE,
        })
    })
}

/// Adds as many stale rules as there is room for, whatever their age, and as many stale others. Only a file whose text
/// is not as it was cited can hold one. False if the time ran out.
fn find_stale(inquiry: &mut Inquiry, stale: &mut BTreeMap<Seq, Conclusion>) -> Result<bool> {
    let rules = [Kind::Constraint, Kind::Invariant].map(word);
    let mut room = [PER_TYPE; 2];
    for path in sql::cited_paths(inquiry.db, &inquiry.key)? {
        let digest = inquiry.tree.digest(&path).unwrap_or(1);
        for (seq, kind) in sql::citing_other_text(inquiry.db, &inquiry.key, &path, digest)? {
            let class = usize::from(rules.contains(&kind));
            if room[1] == 0 || inquiry.tree.is_out_of_time() {
                return Ok(room[1] == 0);
            } else if room[class] == 0 || stale.contains_key(&seq) {
                continue;
            }
            let stored = sql::at(inquiry.db, seq)?;
            if inquiry.here.is_current(&stored) {
                let version = inquiry.version(seq)?;
                if version.is_stale() {
                    stale.insert(seq, inquiry.conclude(stored, version)?);
                    room[class] -= 1;
                }
            }
        }
    }
    Ok(true)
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

/// The start of a text, within a number of bytes and an ellipsis.
pub fn cut(text: &str, bytes: usize) -> String {
    match text.floor_char_boundary(bytes) {
        end if end < text.len() => format!("{}…", &text[..end]),
        _ => text.to_owned(),
    }
}

/// A checkpoint for an agent, with as many bytes of its reasons.
pub fn line(conclusion: &Conclusion, reasons: usize) -> String {
    let event = &conclusion.event;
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
            .find(|anchor| anchor.state != AnchorState::Intact))
        .or(anchors.first())
    {
        line += &format!(" [{}]", cut(&anchor.to_string(), 120));
    }
    if reasons > 0 && !event.because.is_empty() {
        line += &format!(" Because: {}", cut(&event.because.join("; "), reasons));
    }
    if let Some(rival) = conclusion.conflicts_with.first() {
        line += &format!(" (CONFLICTS with {})", short_id(rival));
    }
    line.replace(char::is_control, " ") + "\n"
}

/// The groups take turns, so that a long one crowds out no other. The first three get two lines a turn.
fn compose<'a>(
    by_rank: impl Iterator<Item = &'a Conclusion>,
    current: usize,
    remarks: &str,
) -> String {
    if current == 0 {
        return format!("Lab's ledger for this project is empty. {remarks}{CLOSING}");
    }
    let footer = |more| {
        format!(
            "Current but not shown: {more}. Ask with the why and search tools, or `lab why PATH`.\n"
        )
    };
    let heading = |group: usize| format!("{}:\n", GROUPS[group]);
    let mut ranked = Vec::new();
    let mut waiting = [0; GROUPS.len()];
    for (conclusion, group) in
        by_rank.filter_map(|conclusion| Some((conclusion, group(conclusion)?)))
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

    let mut room =
        MAX_BRIEF - OPENING.len() - CLOSING.len() - footer(current).len() - remarks.len();
    let mut groups: [String; GROUPS.len()] = Default::default();
    let mut shown = 0;
    for (_, group, conclusion) in ranked {
        let line = line(conclusion, if group < 2 { 120 } else { 0 });
        let added = if groups[group].is_empty() {
            heading(group) + &line
        } else {
            line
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
    [OPENING, &groups.concat(), &more, remarks, CLOSING].concat()
}
