//! A file as rows: all its lines, with the deleted ones in their places.

use std::time::{Duration, Instant};

use lab_base::diff::{self, DiffTag};
use lab_protocol::ledger::{FileChange, Lines, ReviewFile};
use serde::Serialize;

use super::highlight::{Highlighter, Token};

/// A row with no old number was added, and one with no new number was deleted.
#[derive(Serialize)]
pub struct Row {
    #[serde(rename = "o", skip_serializing_if = "Option::is_none")]
    old: Option<usize>,
    #[serde(rename = "n", skip_serializing_if = "Option::is_none")]
    new: Option<usize>,
    #[serde(rename = "t")]
    tokens: Vec<Token>,
    #[serde(rename = "u", skip_serializing_if = "std::ops::Not::not")]
    pub unexplained: bool,
    /// The words that differ from the line that it replaces, or that replaces it, as ranges of UTF-16 units.
    #[serde(rename = "w", skip_serializing_if = "Vec::is_empty")]
    words: Vec<(usize, usize)>,
}

impl Row {
    pub fn is_changed(&self) -> bool {
        self.old.is_none() || self.new.is_none()
    }
}

pub fn of(file: &ReviewFile, highlighter: &mut Highlighter) -> Vec<Row> {
    let before = if file.change == FileChange::Unchanged {
        &file.new
    } else {
        &file.old
    };
    let [old, new] = [before, &file.new].map(|text| text.lines().collect::<Vec<_>>());
    let deadline = Instant::now() + Duration::from_secs(5);
    let diff = diff::steps(&old, &new, Some(deadline));
    let deletes = diff
        .iter()
        .filter(|op| op.tag() != DiffTag::Equal && !op.old_range().is_empty());
    let needed = deletes.map(|op| op.old_range().end).max().unwrap_or(0);
    let texts = [&old, &new];
    let [mut old, mut new] =
        [&old[..needed], &new].map(|lines| highlighter.tokens(&file.path, lines));
    let row = |old, new, tokens: &mut Vec<Token>| Row {
        old,
        new,
        tokens: std::mem::take(tokens),
        unexplained: false,
        words: Vec::new(),
    };
    let mut rows = Vec::new();
    for op in diff {
        if op.tag() == DiffTag::Equal {
            rows.extend(
                op.old_range()
                    .zip(op.new_range())
                    .map(|(o, n)| row(Some(o + 1), Some(n + 1), &mut new[n])),
            );
        } else {
            let (start, gone) = (rows.len(), op.old_range().len());
            rows.extend(op.old_range().map(|o| row(Some(o + 1), None, &mut old[o])));
            rows.extend(op.new_range().map(|n| row(None, Some(n + 1), &mut new[n])));
            for (at, (o, n)) in op
                .old_range()
                .zip(op.new_range())
                .enumerate()
                .filter(|_| Instant::now() < deadline)
            {
                [rows[start + at].words, rows[start + gone + at].words] =
                    changed_words(texts[0][o], texts[1][n]);
            }
        }
    }
    rows
}

/// None if the lines have too little in common for that to help.
fn changed_words(old: &str, new: &str) -> [Vec<(usize, usize)>; 2] {
    if old.len().max(new.len()) > 2000 {
        return Default::default();
    }
    let words = [old, new].map(|line| {
        lab_base::pattern!(r"\w+|\s+|.")
            .find_iter(line)
            .map(|word| word.as_str())
            .collect::<Vec<_>>()
    });
    let units = |words: &[&str]| {
        words
            .iter()
            .map(|word| word.encode_utf16().count())
            .sum::<usize>()
    };
    let diff = diff::steps(&words[0], &words[1], None);
    let mut ranges: [Vec<(usize, usize)>; 2] = Default::default();
    let mut kept = 0;
    for op in &diff {
        if op.tag() == DiffTag::Equal {
            kept += words[0][op.old_range()]
                .iter()
                .map(|word| word.trim().len())
                .sum::<usize>();
            continue;
        }
        for (side, range) in [op.old_range(), op.new_range()]
            .into_iter()
            .enumerate()
            .filter(|(_, range)| !range.is_empty())
        {
            ranges[side].push((
                units(&words[side][..range.start]),
                units(&words[side][..range.end]),
            ));
        }
    }
    if kept * 3 < old.trim().len().min(new.trim().len()) {
        Default::default()
    } else {
        ranges
    }
}

/// What changed in a file that no row shows.
pub fn other_changes(file: &ReviewFile) -> Vec<String> {
    let mut facts = Vec::from_iter(file.mode.clone());
    if !matches!(file.change, FileChange::Modified | FileChange::Renamed)
        || file.old.is_empty()
        || file.new.is_empty()
    {
        return facts;
    }
    let ends = |text: &str| match (text.matches("\r\n").count(), text.matches('\n').count()) {
        (_, 0) => None,
        (0, _) => Some("LF"),
        (windows, all) if windows == all => Some("CRLF"),
        _ => Some("mixed"),
    };
    if let Some((old, new)) = ends(&file.old)
        .zip(ends(&file.new))
        .filter(|(old, new)| old != new)
    {
        facts.push(format!("line ends changed from {old} to {new}"));
    }
    match (file.old.ends_with('\n'), file.new.ends_with('\n')) {
        (true, false) => facts.push("the final newline was removed".into()),
        (false, true) => facts.push("a final newline was added".into()),
        _ => {}
    }
    if facts.is_empty()
        && file.change == FileChange::Modified
        && file.old.lines().eq(file.new.lines())
    {
        facts.push("only its encoding or some line ends changed".into());
    }
    facts
}

/// Marks each changed line that is not blank and lies in none of the cited ranges. Deleted lines cannot be cited. They
/// are explained inside a range, or as far as cited lines stand in their place, and never by a range that is only beside them.
pub fn mark_unexplained(rows: &mut [Row], cited: &[Lines]) {
    let holds = |first: usize, last: usize| {
        cited
            .iter()
            .any(|lines| lines.first <= first && last <= lines.last)
    };
    let mut above = 0;
    for run in rows.chunk_by_mut(|a, b| a.is_changed() == b.is_changed()) {
        let numbers: Vec<usize> = run.iter().filter_map(|row| row.new).collect();
        let below = numbers.last().unwrap_or(&above) + 1;
        // A rewrite may be a good deal shorter than what it replaces.
        let mut replaced = if holds(above, below) {
            usize::MAX
        } else {
            3 * numbers.iter().filter(|line| holds(**line, **line)).count()
        };
        for row in run.iter_mut().filter(|row| {
            row.is_changed() && row.tokens.iter().any(|(_, text)| !text.trim().is_empty())
        }) {
            row.unexplained = row.new.map_or(replaced == 0, |line| !holds(line, line));
            replaced = replaced.saturating_sub(1);
        }
        above = below - 1;
    }
}
