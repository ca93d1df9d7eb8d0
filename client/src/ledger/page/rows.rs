//! A file as rows: all its lines, with the deleted ones in their places.

use std::time::{Duration, Instant};

use lab_protocol::ledger::{FileChange, Lines, ReviewFile};
use serde::Serialize;
use similar::{Algorithm, DiffTag};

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
}

impl Row {
    fn is_changed(&self) -> bool {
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
    let diff =
        similar::capture_diff_slices_deadline(Algorithm::Patience, &old, &new, Some(deadline));
    let deletes = diff
        .iter()
        .filter(|op| op.tag() != DiffTag::Equal && !op.old_range().is_empty());
    let needed = deletes.map(|op| op.old_range().end).max().unwrap_or(0);
    let [mut old, mut new] =
        [&old[..needed], &new].map(|lines| highlighter.tokens(&file.path, lines));
    let row = |old, new, tokens: &mut Vec<Token>| Row {
        old,
        new,
        tokens: std::mem::take(tokens),
        unexplained: false,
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
            rows.extend(op.old_range().map(|o| row(Some(o + 1), None, &mut old[o])));
            rows.extend(op.new_range().map(|n| row(None, Some(n + 1), &mut new[n])));
        }
    }
    rows
}

/// Marks each changed line that is not blank and lies in none of the cited ranges. Deleted lines cannot
/// be cited, so they go with the lines that replaced them, or else with the lines next to them.
pub fn mark_unexplained(rows: &mut [Row], cited: &[Lines]) {
    let is_cited = |line: usize| {
        cited
            .iter()
            .any(|lines| (lines.first..=lines.last).contains(&line))
    };
    let mut above = 0;
    for run in rows.chunk_by_mut(|a, b| a.is_changed() == b.is_changed()) {
        let numbers: Vec<usize> = run.iter().filter_map(|row| row.new).collect();
        let deletion_is_cited = if numbers.is_empty() {
            is_cited(above) || is_cited(above + 1)
        } else {
            numbers.iter().any(|line| is_cited(*line))
        };
        for row in run.iter_mut().filter(|row| row.is_changed()) {
            let is_blank = row.tokens.iter().all(|(_, text)| text.trim().is_empty());
            row.unexplained = !is_blank && !row.new.map_or(deletion_is_cited, is_cited);
        }
        above = numbers.last().copied().unwrap_or(above);
    }
}
