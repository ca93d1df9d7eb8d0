//! Finds cited lines in a later version of their file. It sees only line hashes, and does no I/O.

use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};

/// A block of this many lines is itself wherever it turns up. A shorter one needs its neighbours.
const DISTINCT: usize = 3;

#[derive(Debug, PartialEq)]
pub enum Fate {
    Intact(Range<usize>),
    /// These lines stand in their place.
    Changed(Range<usize>),
    Removed,
}

/// Lines that only one side has can match nothing, and leaving them out makes a large rewrite cheap.
pub fn diff(old: &[u32], new: &[u32]) -> Vec<DiffOp> {
    let shared = |lines: &[u32], other: &[u32]| -> (Vec<usize>, Vec<u32>) {
        let other: HashSet<&u32> = other.iter().collect();
        lines
            .iter()
            .copied()
            .enumerate()
            .filter(|(_, line)| other.contains(line))
            .unzip()
    };
    let ((old_places, old_shared), (new_places, new_shared)) = (shared(old, new), shared(new, old));
    let deadline = Some(Instant::now() + Duration::from_secs(2));
    let ops = capture_diff_slices_deadline(Algorithm::Patience, &old_shared, &new_shared, deadline);
    let equal = ops.iter().filter(|op| op.tag() == DiffTag::Equal);
    let pairs = equal.flat_map(|op| op.old_range().zip(op.new_range()));
    around(
        pairs.map(|(old, new)| (old_places[old], new_places[new])),
        (old.len(), new.len()),
    )
}

/// The diff in which these pairs of lines are equal, and all between them is replaced.
fn around(pairs: impl Iterator<Item = (usize, usize)>, ends: (usize, usize)) -> Vec<DiffOp> {
    let (mut ops, mut old_index, mut new_index) = (Vec::new(), 0, 0);
    for (old, new) in pairs.chain([ends]) {
        if (old, new) != (old_index, new_index) {
            ops.push(DiffOp::Replace {
                old_index,
                old_len: old - old_index,
                new_index,
                new_len: new - new_index,
            });
        }
        match ops.last_mut() {
            _ if (old, new) == ends => {}
            Some(DiffOp::Equal { len, .. }) => *len += 1,
            _ => ops.push(DiffOp::Equal {
                old_index: old,
                new_index: new,
                len: 1,
            }),
        }
        (old_index, new_index) = (old + 1, new + 1);
    }
    ops
}

pub fn occurrences<'a>(
    block: &'a [u32],
    lines: &'a [u32],
) -> impl Iterator<Item = Range<usize>> + 'a {
    let windows = lines.windows(block.len()).enumerate();
    windows
        .filter(move |(_, window)| window[0] == block[0] && *window == block)
        .map(|(start, window)| start..start + window.len())
}

pub fn follow(old: &[u32], cited: Range<usize>, new: &[u32], diff: &[DiffOp]) -> Fate {
    let equal = || diff.iter().filter(|op| op.tag() == DiffTag::Equal);
    let holds = |outer: Range<usize>, inner: &Range<usize>| {
        outer.start <= inner.start && inner.end <= outer.end
    };
    let region = counterpart(&cited, diff);
    if equal().any(|op| holds(op.old_range(), &cited)) {
        let rewritten = (cited.len() == 1)
            .then(|| rewritten(old, cited.start, new))
            .flatten();
        return match rewritten.filter(|place| place.end + 2 < region.start) {
            Some(place) if place.is_empty() => Fate::Removed,
            Some(place) => Fate::Changed(place),
            None => Fate::Intact(region),
        };
    }
    // A diff shows a move as a deletion and an insertion. But a twin that was always there is no move,
    // and neither is a common line that happens to be added elsewhere.
    let block = &old[cited.clone()];
    if occurrences(block, new).count() >= occurrences(block, old).count() {
        let arrived =
            occurrences(block, new).filter(|found| !equal().any(|op| holds(op.new_range(), found)));
        let ranked = arrived.map(|found| (shared_neighbours(old, &cited, new, &found), found));
        let best = ranked.max_by_key(|(shared, found)| {
            (
                *shared,
                std::cmp::Reverse(found.start.abs_diff(region.start)),
            )
        });
        if let Some((shared, found)) = best {
            let edited_in_place =
                shared_neighbours(old, &cited, new, &region) > shared && !region.is_empty();
            let overlaps = found.start < region.end && region.start < found.end;
            if overlaps
                || !edited_in_place && (shared > 0 || region.is_empty() || block.len() >= DISTINCT)
            {
                return Fate::Intact(found);
            }
        }
    }
    if region.is_empty() {
        Fate::Removed
    } else {
        Fate::Changed(region)
    }
}

/// The cited lines if they are enough to be known in another file, or else each way to make them so with
/// their neighbours.
pub fn distinct_blocks(old: &[u32], cited: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let length = cited.len().max(DISTINCT);
    let blocks =
        (cited.end.saturating_sub(length)..=cited.start).map(move |start| start..start + length);
    let is_filled = |lines: &[u32]| !lines.contains(&super::hash(""));
    blocks.filter(move |block| block == cited || old.get(block.clone()).is_some_and(is_filled))
}

/// What stands between a line's old neighbours, if it has left them. A diff would rather match a line such
/// as `return None` with its like in a new function just below.
fn rewritten(old: &[u32], line: usize, new: &[u32]) -> Option<Range<usize>> {
    let is_single = |at: &usize| old.iter().filter(|other| **other == old[*at]).count() == 1;
    let above = &old[(0..line).rev().take(20).find(is_single)?..line];
    let (start, below) = (
        occurrences(above, new).next()?.end,
        old.get(line + 1..line + 3)?,
    );
    let end = [start + 1, start]
        .into_iter()
        .find(|&end| new.get(end..end + 2) == Some(below))?;
    (new[start] != old[line]).then_some(start..end)
}

/// The new lines that stand where the cited ones stood.
fn counterpart(cited: &Range<usize>, diff: &[DiffOp]) -> Range<usize> {
    let touching = diff
        .iter()
        .filter(|op| op.old_range().start < cited.end && cited.start < op.old_range().end);
    let parts = touching.map(|op| {
        let (old, new) = (op.old_range(), op.new_range());
        // Where as many lines came as went, each stands for the one in its position.
        if old.len() == new.len() {
            new.start + cited.start.saturating_sub(old.start)
                ..new.end - old.end.saturating_sub(cited.end)
        } else {
            new
        }
    });
    parts
        .filter(|part| !part.is_empty())
        .reduce(|first, next| first.start..next.end)
        .unwrap_or(0..0)
}

/// How many of the lines just around `cited` are around `found` too. Only lines that occur once count.
fn shared_neighbours(
    old: &[u32],
    cited: &Range<usize>,
    new: &[u32],
    found: &Range<usize>,
) -> usize {
    let before = old[..cited.start]
        .iter()
        .rev()
        .zip(new[..found.start].iter().rev())
        .take(2);
    let after = old[cited.end..].iter().zip(&new[found.end..]).take(2);
    before
        .chain(after)
        .filter(|(a, b)| a == b && old.iter().filter(|line| line == a).count() == 1)
        .count()
}

/// The share of the larger file's lines that both files have, blank ones aside.
pub fn likeness(old: &[u32], new: &[u32]) -> f64 {
    let [shared, old, new] = overlap(old, new);
    shared as f64 / old.max(new).max(1) as f64
}

/// Whether `new` has nearly all of `old`, however much it has besides.
pub fn contains(new: &[u32], old: &[u32]) -> bool {
    let [shared, old, _] = overlap(old, new);
    old >= DISTINCT && shared * 10 >= old * 9
}

/// How many lines that are not blank both files have, and how many each has.
fn overlap(old: &[u32], new: &[u32]) -> [usize; 3] {
    let [old, new] = [old, new].map(|lines| {
        let mut filled: Vec<u32> = lines
            .iter()
            .copied()
            .filter(|line| *line != super::hash(""))
            .collect();
        filled.sort_unstable();
        filled
    });
    let mut unmatched = new.iter().peekable();
    let shared = old.iter().filter(|line| {
        while unmatched.next_if(|other| other < line).is_some() {}
        unmatched.next_if_eq(line).is_some()
    });
    [shared.count(), old.len(), new.len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each character is a line.
    fn fate(old: &str, cited: Range<usize>, new: &str) -> Fate {
        let [old, new] = [old, new].map(|text| text.chars().map(u32::from).collect::<Vec<_>>());
        follow(&old, cited, &new, &diff(&old, &new))
    }

    #[test]
    fn lines_that_only_move_are_followed() {
        assert_eq!(fate("abcde", 1..3, "XYabcde"), Fate::Intact(3..5));
        assert_eq!(fate("abc}defgh}", 0..4, "defgh}abc}"), Fate::Intact(6..10));
        assert_eq!(fate("ar}defgr}", 1..2, "defgr}ar}"), Fate::Intact(7..8));
        assert_eq!(fate("abcdef", 1..2, "acdefb"), Fate::Intact(5..6));
    }

    #[test]
    fn a_change_is_not_hidden_by_a_twin() {
        assert_eq!(fate("arbcrd", 1..2, "aXbcrd"), Fate::Changed(1..2));
        assert_eq!(fate("arbcd", 1..2, "aXbcdYrZ"), Fate::Changed(1..2));
        assert_eq!(
            fate("arstbcdefg", 1..4, "arXtbcdefgYrstZ"),
            Fate::Changed(1..4)
        );
        assert_eq!(fate("arbcrd", 1..2, "abcrd"), Fate::Removed);
        assert_eq!(fate("ar__c", 1..2, "a__Xr__c"), Fate::Removed);
    }

    #[test]
    fn an_insertion_changes_a_block_only_from_inside() {
        assert_eq!(fate("abcd", 1..3, "abXcd"), Fate::Changed(1..4));
        assert_eq!(fate("abcd", 1..3, "aXbcYd"), Fate::Intact(2..4));
        assert_eq!(fate("ab__c", 1..2, "aX__b__c"), Fate::Intact(4..5));
        assert_eq!(fate("abcd__e", 1..4, "aXY__Zbcd__e"), Fate::Intact(6..9));
    }

    #[test]
    fn new_code_beside_a_block_leaves_it_intact_whatever_braces_it_brings() {
        let mut random = fastrand::Rng::with_seed(6);
        let (old, cited) = ("ab}_cr}_er}_", 4..7);
        for _ in 0..2000 {
            let mut code = || {
                let body: String = (0..random.usize(..4))
                    .map(|_| random.choice(['r', '}', '_', 'Y']).unwrap())
                    .collect();
                format!("X{body}}}_").repeat(random.usize(..2))
            };
            let (before, after) = (
                format!("{}ab}}_{}", code(), code()),
                format!("_{}er}}_{}", code(), code()),
            );
            let new = format!("{before}cr}}{after}");
            assert_eq!(
                fate(old, cited.clone(), &new),
                Fate::Intact(before.len()..before.len() + 3),
                "{new}"
            );
            assert_eq!(
                fate(old, 5..6, &new),
                Fate::Intact(before.len() + 1..before.len() + 2),
                "{new}"
            );
            let changed = format!("{before}cZ}}{after}");
            assert!(
                !matches!(fate(old, 5..6, &changed), Fate::Intact(_)),
                "{changed}"
            );
        }
    }

    #[test]
    fn intact_always_means_the_same_lines() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..3000 {
            let mut text = || {
                (0..random.usize(1..12))
                    .map(|_| random.char('a'..='e'))
                    .collect::<String>()
            };
            let (old, new) = (text(), text());
            let start = random.usize(..old.len());
            let cited = start..random.usize(start + 1..=old.len());
            match fate(&old, cited.clone(), &new) {
                Fate::Intact(found) => assert_eq!(new[found], old[cited], "{old} {new}"),
                Fate::Changed(found) => assert_ne!(new[found], old[cited], "{old} {new}"),
                Fate::Removed => {}
            }
        }
    }
}
