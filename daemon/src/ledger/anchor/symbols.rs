//! A file as a row of hashes: one for each token, or where the language is not known, one for each line.

use std::cell::OnceCell;
use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Grain {
    Tokens,
    Lines,
}

/// Whether a statement or an item ends with a symbol.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum End {
    Open,
    /// It does, by something that is no symbol at its line's end, such as a semicolon that was dropped.
    Marked,
    Unmarked,
    /// It is a comma, which belongs to no line.
    Comma,
}

#[derive(Debug, Clone, Copy)]
pub struct Symbol {
    pub hash: u32,
    /// Counted from 0.
    pub line: u32,
    pub end: End,
}

pub struct Symbols {
    pub grain: Grain,
    pub list: Vec<Symbol>,
    /// The hash of the symbols before each place, from which that of any run follows.
    sums: Vec<u64>,
    /// Each phrase and its place, sorted.
    phrases: OnceCell<Vec<(u32, u32)>>,
    lines: OnceCell<Vec<u32>>,
}

const FACTOR: u64 = 0x9E37_79B9_7F4A_7C15;

impl Symbols {
    pub fn new(grain: Grain, list: Vec<Symbol>) -> Self {
        let mut sums = Vec::with_capacity(list.len() + 1);
        sums.push(0_u64);
        for (at, symbol) in list.iter().enumerate() {
            sums.push(
                sums[at]
                    .wrapping_add(symbol.hash.into())
                    .wrapping_mul(FACTOR),
            );
        }
        Self {
            grain,
            list,
            sums,
            phrases: OnceCell::new(),
            lines: OnceCell::new(),
        }
    }

    pub fn of_lines(hashes: impl IntoIterator<Item = u32>) -> Self {
        let symbols = hashes.into_iter().zip(0..).map(|(hash, line)| Symbol {
            hash,
            line,
            end: End::Open,
        });
        Self::new(Grain::Lines, symbols.collect())
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    /// How many symbols make a phrase: enough that many occur only once in a file.
    pub fn phrase_length(&self) -> usize {
        if self.grain == Grain::Tokens { 3 } else { 1 }
    }

    pub fn hash(&self, run: Range<usize>) -> u64 {
        self.sums[run.end]
            .wrapping_sub(self.sums[run.start].wrapping_mul(FACTOR.wrapping_pow(run.len() as u32)))
    }

    pub fn short_hash(&self, run: Range<usize>) -> u32 {
        (self.hash(run) >> 32) as u32
    }

    /// The phrase that begins at `at`.
    pub fn phrase(&self, at: usize) -> Option<u32> {
        let end = at + self.phrase_length();
        (end <= self.len()).then(|| self.short_hash(at..end))
    }

    /// Where a phrase stands, in order.
    pub fn places(&self, phrase: u32) -> impl ExactSizeIterator<Item = usize> + Clone {
        let all = self.phrases.get_or_init(|| {
            let mut all: Vec<_> = (0..self.len())
                .filter_map(|at| Some((self.phrase(at)?, at as u32)))
                .collect();
            all.sort_unstable();
            all
        });
        let (start, end) = (
            all.partition_point(|(own, _)| *own < phrase),
            all.partition_point(|(own, _)| *own <= phrase),
        );
        all[start..end].iter().map(|(_, at)| *at as usize)
    }

    fn trimmed(&self, mut run: Range<usize>) -> Range<usize> {
        if self
            .list
            .get(run.start)
            .is_some_and(|first| first.end == End::Comma)
        {
            run.start = (run.start + 1).min(run.end);
        }
        if !run.is_empty() && self.list[run.end - 1].end == End::Comma {
            run.end -= 1;
        }
        run
    }

    /// The symbols on some lines.
    pub fn on(&self, lines: &Range<usize>) -> Range<usize> {
        let before = |line| {
            self.list
                .partition_point(|symbol| (symbol.line as usize) < line)
        };
        self.trimmed(before(lines.start)..before(lines.end))
    }

    /// The lines of a run, unless it is empty.
    pub fn lines_of(&self, run: Range<usize>) -> Option<Range<usize>> {
        let run = &self.list
            [self.trimmed(run.start.min(self.len())..run.end.max(run.start).min(self.len()))];
        Some(run.first()?.line as usize..run.last()?.line as usize + 1)
    }

    pub fn begins_line(&self, at: usize) -> bool {
        let mut before = self.list[..at]
            .iter()
            .rev()
            .filter(|symbol| symbol.end != End::Comma);
        before
            .next()
            .is_none_or(|before| before.line < self.list[at].line)
    }

    pub fn ends_line(&self, at: usize) -> bool {
        self.list
            .get(at + 1)
            .is_none_or(|next| next.line > self.list[at].line)
    }

    /// The symbols of each line that says something. A lone bracket does not.
    pub fn telling_lines(&self) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        let runs = self
            .list
            .chunk_by(|a, b| a.line == b.line)
            .map(move |line| {
                end += line.len();
                self.trimmed(end - line.len()..end)
            });
        runs.filter(|run| {
            run.len() >= self.phrase_length() && self.list[run.start].hash != super::hash("")
        })
    }

    /// The hashes of those lines, sorted.
    pub fn line_hashes(&self) -> &[u32] {
        self.lines.get_or_init(|| {
            let mut hashes: Vec<u32> = self
                .telling_lines()
                .map(|run| self.line_hash(run))
                .collect();
            hashes.sort_unstable();
            hashes.dedup();
            hashes
        })
    }

    pub fn line_hash(&self, run: Range<usize>) -> u32 {
        match self.grain {
            Grain::Tokens => self.short_hash(run),
            Grain::Lines => self.list[run.start].hash,
        }
    }
}
