//! Finds cited code in a file by its fingerprint. It does no I/O.

use std::cell::OnceCell;
use std::ops::Range;

use super::print::{Block, Kinship, Landmark, Print};
use super::source::{self, Source};
use super::symbols::{Grain, Symbols};
use super::{hash, outline};

/// Git's threshold for calling a file renamed.
pub const RENAMED: f64 = 0.5;

/// Ranges are of lines, counted from 0.
#[derive(Debug, PartialEq)]
pub enum Fate {
    Intact(Range<usize>),
    /// It was edited where it stands.
    Edited(Range<usize>),
    /// Other code stands in its place.
    Replaced(Range<usize>),
    /// It stood at these lines, or between them.
    Removed(Range<usize>),
}

pub fn fate(print: &Print, block: &Block, source: &Source) -> Fate {
    Search::new(print, block, source).fate()
}

/// How much of the cited code another file has.
pub fn kinship(print: &Print, source: &Source) -> Kinship {
    let surroundings = print.surroundings_in(source);
    let (is_same, has_surroundings) = (print.digest == source.digest, surroundings >= RENAMED);
    let Some(block) = &print.block else {
        return Kinship {
            has_block: is_same,
            has_most: is_same || surroundings >= 0.9,
            has_surroundings,
        };
    };
    let search = Search::new(print, block, source);
    let is_known = |at: &usize| {
        block.is_distinct
            || search.support(*at) >= 2
            || block.scope.is_some() && search.scope_at(*at) == block.scope
    };
    let has_block = block.places(search.symbols).iter().any(is_known);
    let has_neighbours = || {
        [&search.above, &search.below]
            .iter()
            .any(|side| side.is_nearest && side.is_phrase)
            && search.old_scope().is_some()
    };
    let has_most = has_block
        || search.remains(0..search.symbols.len()).len() * 2 >= block.inside.len().max(6)
        || has_neighbours();
    Kinship {
        has_block,
        has_most,
        has_surroundings,
    }
}

/// Whether code that is intact at `line` of `destination` has only left its function, which is still in `home` and
/// does not call the new one.
pub fn was_abandoned(block: &Block, home: &Source, destination: &Source, line: usize) -> bool {
    let [home, destination] =
        [home, destination].map(|source| source.text.lines().collect::<Vec<_>>());
    let Some((old, (_, name))) =
        definition(&home, block.scope).zip(outline::around(&destination, line))
    else {
        return false;
    };
    let calls = home[old]
        .iter()
        .any(|line| source::words(line).any(|word| word == name));
    !calls && Some(hash(name)) != block.scope
}

fn definition(lines: &[&str], name: Option<u32>) -> Option<Range<usize>> {
    let name = name?;
    let mentions = |line: &str| {
        line.split(|c: char| !c.is_alphanumeric() && c != '_')
            .any(|word| hash(word) == name)
    };
    let header = lines
        .iter()
        .position(|line| mentions(line) && outline::header(line).map(hash) == Some(name))?;
    Some(outline::extent(lines, header))
}

/// The nearest landmark on one side that is still there. Places are of symbols.
struct Side {
    /// Its far edge.
    limit: usize,
    /// Where the block's own edge would be, if nothing between them had changed.
    edge: usize,
    copies: usize,
    is_nearest: bool,
    is_phrase: bool,
}

struct Search<'a> {
    block: &'a Block,
    length: usize,
    source: &'a Source,
    symbols: &'a Symbols,
    lines: OnceCell<Vec<&'a str>>,
    above: Side,
    below: Side,
}

impl<'a> Search<'a> {
    fn new(print: &Print, block: &'a Block, source: &'a Source) -> Self {
        let symbols = source.symbols(print.grain);
        let side = |marks: &[Landmark], is_above: bool| {
            let found = marks.iter().enumerate().find_map(|(rank, mark)| {
                let run = match mark.phrase.map(|phrase| symbols.places(phrase)) {
                    Some(places) if places.len() != 1 => return None,
                    Some(mut places) => places.next().map(|at| at..at + symbols.phrase_length())?,
                    None if is_above => 0..0,
                    None => symbols.len()..symbols.len(),
                };
                let gap = mark.gap as usize;
                let (limit, edge) = if is_above {
                    (run.start, run.end + gap)
                } else {
                    (run.end, run.start.saturating_sub(gap))
                };
                Some(Side {
                    limit,
                    edge,
                    copies: mark.copies as usize,
                    is_nearest: rank == 0,
                    is_phrase: !run.is_empty(),
                })
            });
            found.expect("the last landmark is the file's edge")
        };
        Self {
            block,
            length: block.length as usize,
            source,
            symbols,
            lines: OnceCell::new(),
            above: side(&block.above, true),
            below: side(&block.below, false),
        }
    }

    fn lines(&self) -> &[&'a str] {
        self.lines
            .get_or_init(|| self.source.text.lines().collect())
    }

    fn line(&self, at: usize) -> usize {
        self.symbols.list[at].line as usize
    }

    /// The lines of a copy, with those of no symbol that were cited around it, such as a docstring's end.
    fn lines_at(&self, at: usize) -> Range<usize> {
        let (first, last) = (self.line(at), self.line(at + self.length - 1));
        let [before, after] = self.block.margins.map(|margin| margin as usize);
        let free_from = self.symbols.lines_of(0..at).map_or(0, |lines| lines.end);
        let free_to = match self.symbols.lines_of(at + self.length..self.symbols.len()) {
            None if after > 0 => self.lines().len(),
            later => later.map_or(0, |lines| lines.start),
        };
        first.saturating_sub(before).max(free_from).min(first)
            ..(last + 1 + after).min(free_to).max(last + 1)
    }

    fn scope_at(&self, at: usize) -> Option<u32> {
        outline::around(self.lines(), self.line(at)).map(|(_, name)| hash(name))
    }

    fn old_scope(&self) -> Option<Range<usize>> {
        definition(self.lines(), self.block.scope)
    }

    /// The landmarks that stand as they did around a copy that begins at `at`: the place of each phrase, and `None`
    /// for an edge of the file.
    fn landmarks_around(&self, at: usize) -> impl Iterator<Item = Option<usize>> {
        let (size, end) = (self.symbols.phrase_length(), at + self.length);
        let stands = |mark: &Landmark, place: usize| {
            (self.symbols.phrase(place) == mark.phrase).then_some(Some(place))
        };
        let above = self
            .block
            .above
            .iter()
            .filter_map(move |mark| match mark.phrase {
                Some(_) => stands(mark, at.checked_sub(mark.gap as usize + size)?),
                None => (at == mark.gap as usize).then_some(None),
            });
        let below = self
            .block
            .below
            .iter()
            .filter_map(move |mark| match mark.phrase {
                Some(_) => stands(mark, end + mark.gap as usize),
                None => (end + mark.gap as usize == self.symbols.len()).then_some(None),
            });
        above.chain(below)
    }

    fn support(&self, at: usize) -> usize {
        self.landmarks_around(at).count()
    }

    /// Whether the function around a copy is the old one under a new name. The next function along shows nothing:
    /// once the old one is deleted, it may follow a twin.
    fn is_in_renamed_scope(&self, at: usize) -> bool {
        let lines = self.lines();
        let own = outline::around(lines, self.line(at))
            .map_or(0..lines.len(), |(header, _)| outline::extent(lines, header));
        let last = self.symbols.phrase_length() - 1;
        self.landmarks_around(at)
            .flatten()
            .any(|place| own.contains(&self.line(place)) && own.contains(&self.line(place + last)))
    }

    /// Whether a copy at `at` can be the cited code, and not the like of it in another function.
    fn belongs(&self, at: usize) -> bool {
        let sides = [&self.above, &self.below];
        // A twin may come to stand as far from a distant edge of the file by chance.
        let is_telling =
            |side: &&Side| side.is_nearest || side.is_phrase || self.block.copies() == 1;
        let is_held = sides.iter().any(|side| side.is_nearest) && sides.iter().all(is_telling);
        let fits = self.above.edge == at
            && self.below.edge == at + self.length
            && (is_held || self.is_in_renamed_scope(at));
        // What followed it now follows something else, well before this copy.
        let ends = [self.above.edge, self.above.edge + self.length];
        let is_rewritten =
            |end: usize| end + 2 < at && self.block.is_followed_at(self.symbols, end);
        if self.symbols.grain == Grain::Lines
            && !self.block.is_distinct
            && self.above.is_nearest
            && self.above.limit < self.below.limit
            && at < self.below.limit
            && ends.into_iter().any(is_rewritten)
        {
            false
        } else if fits || self.block.scope.is_none() || self.scope_at(at) == self.block.scope {
            true
        } else if self.old_scope().is_some() {
            !was_abandoned(self.block, self.source, self.source, self.line(at))
        } else {
            self.block.is_distinct
                || self.is_in_renamed_scope(at)
                || self.block.copies() == 1 && self.length >= 8
        }
    }

    fn fate(&self) -> Fate {
        let places = self.block.places(self.symbols);
        let intact = |at: usize| Fate::Intact(self.lines_at(at));
        if let Some(at) = self.in_its_place(&places).filter(|at| self.belongs(*at)) {
            return intact(at);
        }
        let left = self.what_is_left(&places);
        // A twin that was always there is no move, and neither is a copy of code that was then edited.
        if places.len() < self.block.copies() || matches!(left, Fate::Edited(_)) {
            return left;
        }
        let is_known = |at: &usize| {
            self.block.copies() == 1
                || self.support(*at) > 0
                || self.block.scope.is_some() && self.scope_at(*at) == self.block.scope
        };
        let moved = places
            .into_iter()
            .filter(|at| is_known(at) && self.belongs(*at));
        moved
            .max_by_key(|at| self.support(*at))
            .map_or(left, intact)
    }

    fn in_its_place(&self, places: &[usize]) -> Option<usize> {
        let (above, below) = (&self.above, &self.below);
        let between: Vec<usize> = places
            .iter()
            .copied()
            .filter(|at| above.limit <= *at && at + self.length <= below.limit)
            .collect();
        let expected = above.copies + 1 + below.copies;
        if between.len() == expected {
            return Some(between[above.copies]);
        } else if between.len() > expected {
            let ranked = between.into_iter().filter(|at| self.belongs(*at));
            return ranked.min_by_key(|at| {
                (
                    at.abs_diff(above.edge)
                        .min((at + self.length).abs_diff(below.edge)),
                    at.abs_diff(above.edge),
                )
            });
        }
        // What stood on one side has gone or moved, with its copies. The other side then decides.
        let is_torn = above.limit >= below.limit;
        let decides = |own: &Side, other: &Side| {
            own.copies == 0 && own.is_phrase && (is_torn || own.is_nearest && !other.is_nearest)
        };
        let fits = |at: &usize| {
            *at == above.edge && decides(above, below)
                || at + self.length == below.edge && decides(below, above)
        };
        places
            .iter()
            .copied()
            .filter(fits)
            .max_by_key(|at| self.support(*at))
    }

    /// The largest group of its phrases that stand together in a part of the file: the place and offset of each.
    fn remains(&self, within: Range<usize>) -> Vec<(usize, usize)> {
        let mut found = Vec::new();
        for (phrase, offset) in &self.block.inside {
            let places = self
                .symbols
                .places(*phrase)
                .filter(|at| within.contains(at));
            found.extend(places.take(4).map(|at| (at, *offset as usize)));
        }
        let group = |(middle, own): &(usize, usize)| {
            let drift = |(at, offset): &(usize, usize)| (at + own).abs_diff(middle + offset);
            let nearest = found
                .chunk_by(|a, b| a.1 == b.1)
                .filter_map(|places| places.iter().copied().min_by_key(drift));
            let group: Vec<_> = nearest
                .filter(|place| drift(place) <= self.length + 5 * self.symbols.phrase_length())
                .collect();
            (group.iter().map(drift).sum::<usize>(), group)
        };
        let best = found
            .iter()
            .map(group)
            .min_by_key(|(drift, group)| (std::cmp::Reverse(group.len()), *drift));
        best.map(|(_, group)| group).unwrap_or_default()
    }

    fn what_is_left(&self, places: &[usize]) -> Fate {
        let (above, below, inside) = (&self.above, &self.below, self.block.inside.len());
        let is_in_a_copy = |(at, _): &(usize, usize)| {
            places
                .iter()
                .any(|start| (*start..start + self.length).contains(at))
        };
        let is_much =
            |group: &Vec<_>| group.len() * 3 >= inside.max(1) && !group.iter().all(is_in_a_copy);
        let near = Some(self.remains(above.limit..below.limit)).filter(is_much);
        let anywhere = || {
            Some(self.remains(0..self.symbols.len()))
                .filter(|group| self.block.inside_is_unique && group.len() >= 3 && is_much(group))
        };
        if let Some(lines) = near
            .or_else(anywhere)
            .and_then(|group| self.symbols.lines_of(self.extent(&group)))
        {
            return Fate::Edited(lines);
        }
        let is_held = above.is_nearest || below.is_nearest;
        let scope = self.old_scope();
        if above.is_nearest && self.block.is_followed_at(self.symbols, above.edge)
            || below.is_nearest && self.block.is_preceded_at(self.symbols, below.edge)
        {
            return Fate::Removed(self.gap(scope));
        }
        let run = if below.edge.saturating_sub(above.edge)
            <= 3 * self.length + 10 * self.symbols.phrase_length()
        {
            above.edge..below.edge
        } else if above.is_nearest || !below.is_nearest {
            above.edge..above.edge + self.length
        } else {
            below.edge - self.length..below.edge
        };
        let is_in_scope = |lines: &Range<usize>| {
            scope
                .as_ref()
                .is_none_or(|scope| scope.start < lines.end && lines.start < scope.end)
        };
        // Its function may have given its name to another. The next function along is no replacement.
        let is_beside_a_landmark = |lines: &Range<usize>| {
            let function = |line| outline::around(self.lines(), line);
            let own = function(lines.start);
            let is_beside = |at: usize| own.is_some() && function(self.line(at)) == own;
            above.is_nearest && is_beside(above.limit)
                || below.is_nearest && is_beside(below.limit - 1)
        };
        match self.symbols.lines_of(run).filter(|lines| {
            above.limit < below.limit && (is_in_scope(lines) || is_beside_a_landmark(lines))
        }) {
            Some(lines)
                if !self.block.is_distinct
                    && above.is_nearest
                    && below.is_nearest
                    && is_in_scope(&lines) =>
            {
                Fate::Edited(lines)
            }
            Some(lines) if is_held || self.block.scope.is_some() == scope.is_some() => {
                Fate::Replaced(lines)
            }
            _ => Fate::Removed(self.gap(scope)),
        }
    }

    /// The symbols of the edited block, around what remains of it.
    fn extent(&self, remains: &[(usize, usize)]) -> Range<usize> {
        let size = self.symbols.phrase_length();
        let (first, last) = (remains[0], remains[remains.len() - 1]);
        let (start, end) = (first.0.min(last.0), first.0.max(last.0) + size);
        let (head, tail) = (first.1, self.length.saturating_sub(last.1 + size));
        let is_near =
            |from: usize, to: usize, lost: usize| from <= to && to - from <= 2 * lost + 10 * size;
        let start = match head {
            0 if self.symbols.begins_line(start) => start,
            _ if self.above.is_nearest && is_near(self.above.edge, start, head) => self.above.edge,
            _ => start.saturating_sub(head),
        };
        let end = match tail {
            0 if self.block.may_end(self.symbols, end) => end,
            _ if self.below.is_nearest && is_near(end, self.below.edge, tail) => self.below.edge,
            _ => end + tail,
        };
        start..end
    }

    /// The lines around the place that it has left, within its function if that remains.
    fn gap(&self, scope: Option<Range<usize>>) -> Range<usize> {
        let (above, below) = (&self.above, &self.below);
        let at = if below.is_nearest && !above.is_nearest {
            below.edge
        } else {
            above.edge.min(below.limit.max(above.limit + 1))
        };
        let at = at.min(self.symbols.len());
        let next = at.checked_sub(1).map_or(0, |before| self.line(before) + 1);
        match scope {
            Some(scope) if (scope.start..=scope.end).contains(&next) => {
                next.saturating_sub(1).max(scope.start)..(next + 1).min(scope.end)
            }
            Some(scope) => scope.start..scope.start + 1,
            None => {
                let line = next.min(self.lines().len().saturating_sub(1));
                line..line + 1
            }
        }
    }
}

#[cfg(test)]
mod tests;
