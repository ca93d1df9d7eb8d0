//! A fingerprint: a few hundred bytes of hashes by which cited code is found again, in any checkout.
//!
//! It is stored, in the database and in shared files, as the `postcard` form of these types. A new form needs a new
//! `FORMAT`, and the old one must still be read.

use std::cmp::Reverse;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::source::{self, Source};
use super::symbols::{End, Grain, Symbols};
use super::{hash, outline};

const FORMAT: u8 = 1;
const LANDMARKS: usize = 6;
const INSIDE: usize = 12;
const SAMPLE: usize = 16;
const WORDS: usize = 6;
const KEYS: usize = 3;
/// A block of this many lines is itself wherever it turns up. A shorter one needs its neighbours.
const DISTINCT: usize = 3;

#[derive(Debug, Serialize, Deserialize)]
pub struct Print {
    pub grain: Grain,
    /// Of the whole file.
    pub digest: i64,
    /// `None` for a file as a whole.
    pub block: Option<Block>,
    /// Some of the file's other lines, by which it is known under a new name.
    pub sample: Vec<u32>,
    /// The longest words of the cited lines, and of the file. Only a file that has most of either list is read.
    pub words: [Vec<u16>; 2],
    /// The longest lines, by which a file finds the anchors that may have moved into it.
    pub keys: Vec<u32>,
    /// The other files that were already like it, the likest first. `None` if nobody looked.
    pub twins: Option<Vec<Twin>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Twin {
    /// The hash of its path.
    pub path: u32,
    pub kinship: Kinship,
}

/// How much of some cited code another file has. A greater one has more.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Kinship {
    pub has_block: bool,
    pub has_most: bool,
    pub has_surroundings: bool,
}

/// The cited symbols.
#[derive(Debug, Serialize, Deserialize)]
pub struct Block {
    pub length: u32,
    first: u32,
    hash: u64,
    pub is_distinct: bool,
    /// How many lines with no symbol were cited before it and after it.
    pub margins: [u32; 2],
    /// Of the phrases just before and after it, which show that a formatter has only joined its lines to others.
    edges: [u32; 2],
    /// A statement or an item ended with it.
    is_closed: bool,
    /// On each side, the nearest first. The last is the file's own edge.
    pub above: Vec<Landmark>,
    pub below: Vec<Landmark>,
    /// Some of its phrases, each with its offset.
    pub inside: Vec<(u32, u32)>,
    /// Those phrases stood nowhere else in the file.
    pub inside_is_unique: bool,
    /// The hash of the name of the function or type that held it.
    pub scope: Option<u32>,
}

/// A phrase that stood once in the file.
#[derive(Debug, Serialize, Deserialize)]
pub struct Landmark {
    pub phrase: Option<u32>,
    /// How many symbols, and how many copies of the block, lay between it and the block.
    pub gap: u32,
    pub copies: u32,
}

impl Print {
    pub fn take(source: &Source, lines: Option<Range<usize>>) -> Self {
        let has_code = |lines: &Range<usize>| !source.symbols(source.grain()).on(lines).is_empty();
        let symbols = source.symbols(if lines.as_ref().is_none_or(has_code) {
            source.grain()
        } else {
            Grain::Lines
        });
        let (mut print, text) = (
            Self::of_symbols(symbols, lines.clone()),
            source.text.lines().collect::<Vec<_>>(),
        );
        print.digest = source.digest;
        print.words[1] = longest_words(&text);
        let Some((lines, block)) = lines.zip(print.block.as_mut()) else {
            print.keys = print.sample.iter().copied().take(KEYS).collect();
            return print;
        };
        let is_code = |at: &usize| {
            !text[*at].trim().is_empty()
                && !text[*at]
                    .trim_start()
                    .starts_with(['#', '/', '*', '@', '['])
        };
        let names_itself = lines
            .clone()
            .find(is_code)
            .is_some_and(|at| outline::header(text[at]).is_some());
        let first = symbols.list[symbols.on(&lines).start].line as usize;
        if !names_itself && symbols.grain == Grain::Tokens {
            block.scope = outline::around(&text, first).map(|(_, name)| hash(name));
        }
        let margin = if block.is_distinct { 0 } else { 2 };
        let near = lines.start.saturating_sub(margin)..(lines.end + margin).min(text.len());
        print.words[0] = longest_words(&text[near.clone()]);
        let line = |run: &Range<usize>| symbols.list[run.start].line as usize;
        let mut runs: Vec<_> = symbols
            .telling_lines()
            .filter(|run| near.contains(&line(run)))
            .collect();
        runs.sort_by_key(|run| {
            (
                !lines.contains(&line(run)),
                Reverse(text[line(run)].trim().len()),
            )
        });
        print.keys = runs
            .into_iter()
            .take(KEYS)
            .map(|run| symbols.line_hash(run))
            .collect();
        print
    }

    /// As much as can be told without the text.
    pub fn of_symbols(symbols: &Symbols, lines: Option<Range<usize>>) -> Self {
        let run = lines
            .as_ref()
            .map(|lines| symbols.on(lines))
            .filter(|run| !run.is_empty());
        let is_outside =
            |line: &Range<usize>| run.as_ref().is_none_or(|run| !run.contains(&line.start));
        let mut sample: Vec<u32> = symbols
            .telling_lines()
            .filter(is_outside)
            .map(|line| symbols.line_hash(line))
            .collect();
        sample.sort_unstable();
        sample.dedup();
        sample.truncate(SAMPLE);
        Self {
            grain: symbols.grain,
            digest: 0,
            block: run
                .zip(lines)
                .map(|(run, lines)| Block::take(symbols, run, &lines)),
            sample,
            words: Default::default(),
            keys: Vec::new(),
            twins: None,
        }
    }

    /// Whether a file with these sorted words is worth a closer look.
    pub fn may_be_among<'a>(&self, words: impl Fn() -> &'a [u16]) -> bool {
        let has_most = |wanted: &Vec<u16>| {
            wanted
                .iter()
                .filter(|word| words().binary_search(word).is_ok())
                .count()
                * 2
                >= wanted.len().max(1)
        };
        self.words.iter().all(Vec::is_empty) || self.words.iter().any(has_most)
    }

    /// The share of the file's other lines that `source` has.
    pub fn surroundings_in(&self, source: &Source) -> f64 {
        let lines = source.symbols(self.grain).line_hashes();
        let found = self
            .sample
            .iter()
            .filter(|line| lines.binary_search(line).is_ok());
        found.count() as f64 / self.sample.len().max(1) as f64
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_extend(self, vec![FORMAT]).expect("a vector has room")
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let print: Self = postcard::from_bytes(bytes.strip_prefix(&[FORMAT])?).ok()?;
        let ends_at_edge =
            |side: &[Landmark]| side.last().is_some_and(|last| last.phrase.is_none());
        let is_sound = |block: &Block| {
            block.length > 0 && ends_at_edge(&block.above) && ends_at_edge(&block.below)
        };
        print.block.as_ref().is_none_or(is_sound).then_some(print)
    }
}

fn longest_words(lines: &[&str]) -> Vec<u16> {
    let mut words: Vec<&str> = lines.iter().flat_map(|line| source::words(line)).collect();
    words.sort_unstable_by_key(|word| (Reverse(word.len()), *word));
    words.dedup();
    words
        .into_iter()
        .take(WORDS)
        .map(source::word_hash)
        .collect()
}

fn edges(symbols: &Symbols, run: &Range<usize>) -> [u32; 2] {
    [
        run.start.saturating_sub(4)..run.start,
        run.end..(run.end + symbols.phrase_length() + 1).min(symbols.len()),
    ]
    .map(|edge| symbols.short_hash(edge))
}

impl Block {
    fn take(symbols: &Symbols, run: Range<usize>, lines: &Range<usize>) -> Self {
        let size = symbols.phrase_length();
        let is_unique = |at: &usize| {
            symbols
                .phrase(*at)
                .is_some_and(|phrase| symbols.places(phrase).len() == 1)
        };
        let all: Vec<usize> = (run.start..(run.end + 1).saturating_sub(size)).collect();
        let unique: Vec<usize> = all.iter().copied().filter(is_unique).collect();
        let inside_is_unique = unique.len() >= all.len().clamp(1, 3);
        let chosen = if inside_is_unique { unique } else { all };
        let count = chosen.len().min(INSIDE);
        let spread = (0..count).map(|step| chosen[step * (chosen.len() - 1) / (count - 1).max(1)]);
        let mut block = Self {
            length: run.len() as u32,
            first: symbols.list[run.start].hash,
            hash: symbols.hash(run.clone()),
            is_distinct: lines.len() >= DISTINCT && run.len() >= DISTINCT * size,
            margins: [
                symbols.list[run.start].line - lines.start as u32,
                lines.end as u32 - 1 - symbols.list[run.end - 1].line,
            ],
            edges: edges(symbols, &run),
            is_closed: symbols.list[run.end - 1].end == End::Marked,
            above: Vec::new(),
            below: Vec::new(),
            inside: spread
                .filter_map(|at| Some((symbols.phrase(at)?, (at - run.start) as u32)))
                .collect(),
            inside_is_unique,
            scope: None,
        };
        let copies = block.places(symbols);
        let count =
            |within: Range<usize>| copies.iter().filter(|at| within.contains(at)).count() as u32;
        let mark = |phrase, gap: usize, copies| Landmark {
            phrase,
            gap: gap as u32,
            copies,
        };
        let above = (0..(run.start + 1).saturating_sub(size))
            .rev()
            .filter(is_unique);
        block.above = thinned(
            above.map(|at| {
                mark(
                    symbols.phrase(at),
                    run.start - at - size,
                    count(at..run.start),
                )
            }),
            size,
        );
        block.above.push(mark(None, run.start, count(0..run.start)));
        let later = |end: usize| count(run.start + 1..(end + 1).saturating_sub(run.len()));
        let below = (run.end..symbols.len()).filter(is_unique);
        block.below = thinned(
            below.map(|at| mark(symbols.phrase(at), at - run.end, later(at + size))),
            size,
        );
        block
            .below
            .push(mark(None, symbols.len() - run.end, later(symbols.len())));
        block
    }

    /// Where it begins in a file, unchanged and not as a part of something longer.
    pub fn places(&self, symbols: &Symbols) -> Vec<usize> {
        let length = self.length as usize;
        let starts = (0..(symbols.len() + 1).saturating_sub(length))
            .filter(|at| symbols.list[*at].hash == self.first);
        let is_whole = |at: &usize| {
            let run = *at..at + length;
            if symbols.hash(run.clone()) != self.hash {
                return false;
            }
            let edges = edges(symbols, &run);
            (symbols.begins_line(run.start) || edges[0] == self.edges[0])
                && (self.may_end(symbols, run.end) || edges[1] == self.edges[1])
        };
        starts.filter(is_whole).collect()
    }

    /// Whether what came before it ends at the symbol `at`.
    pub fn is_preceded_at(&self, symbols: &Symbols, at: usize) -> bool {
        at <= symbols.len() && edges(symbols, &(at..at))[0] == self.edges[0]
    }

    /// Whether what followed it begins at the symbol `at`.
    pub fn is_followed_at(&self, symbols: &Symbols, at: usize) -> bool {
        at < symbols.len() && edges(symbols, &(at..at))[1] == self.edges[1]
    }

    /// Whether it would end before the symbol `end` as it ended when it was cited.
    pub fn may_end(&self, symbols: &Symbols, end: usize) -> bool {
        symbols.ends_line(end - 1) && !(self.is_closed && symbols.list[end - 1].end == End::Open)
    }

    /// How often it stood in its file.
    pub fn copies(&self) -> usize {
        let sides = [&self.above, &self.below]
            .map(|side| side.last().map_or(0, |edge| edge.copies as usize));
        sides[0] + 1 + sides[1]
    }
}

/// Landmarks that do not overlap, and lie further apart as they lie further away.
fn thinned(nearest_first: impl Iterator<Item = Landmark>, size: usize) -> Vec<Landmark> {
    let mut kept: Vec<Landmark> = Vec::new();
    for mark in nearest_first {
        let step = (size << kept.len().saturating_sub(2)) as u32;
        if kept.last().is_none_or(|last| mark.gap >= last.gap + step) {
            kept.push(mark);
        }
        if kept.len() == LANDMARKS {
            break;
        }
    }
    kept
}
