//! Anchors: the code that a checkpoint cites, and where it is now. Nothing about the present is stored,
//! so reverting a change clears its mark, and the same files give the same answer in every checkout.

mod change;
pub mod cite;
mod committed;
mod follow;
mod index;
mod language;
mod layout;
mod outline;
mod print;
mod source;
mod symbols;
mod tokens;
mod tree;

use std::ops::Range;

pub use change::quoted;
pub use committed::Committed;
pub use index::Index;
use lab_base::paths::file_name;
use lab_protocol::ledger::{Lines, Location};
pub use print::Print;
pub use tree::Tree;

use super::sql::Seq;

/// Code at the moment when it was cited.
#[derive(Clone)]
pub struct Cited {
    pub place: Location,
    pub seen: Seen,
    pub quote: Option<Quote>,
    /// For a confirmation: how the code differed from what was cited before.
    pub change: Vec<String>,
}

impl Cited {
    pub fn unseen(place: Location) -> Self {
        Self {
            place,
            seen: Seen::Never,
            quote: None,
            change: Vec::new(),
        }
    }
}

/// What is kept of cited code, to know it again.
#[derive(Clone)]
pub enum Seen {
    /// It is a folder, or came from an import.
    Never,
    /// The bytes of a [`Print`], and its digest.
    Print(Vec<u8>, i64),
    /// Format 8 kept the hash of each line of the file, little-endian, in a row that anchors share. The time is in Unix
    /// milliseconds.
    Snapshot { row: i64, lines: Vec<u8>, at: i64 },
}

impl From<&Print> for Seen {
    fn from(print: &Print) -> Self {
        Self::Print(print.to_bytes(), print.digest)
    }
}

/// Where the cited lines can be read again, to show what changed in them.
#[derive(Clone)]
pub enum Quote {
    /// Less their secrets.
    Copy(String),
    /// They begin at this line of a blob, counted from 0.
    InGit { blob: String, line: u32 },
}

/// A stored anchor.
#[derive(Clone)]
pub struct Pin {
    pub event: Seq,
    /// The confirmation that vouched for this version of the code.
    pub version: Option<Seq>,
    pub cited: Cited,
}

/// FNV-1a. Stored fingerprints depend on it.
pub fn hash(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}

fn extension(path: &str) -> &str {
    file_name(path)
        .rsplit_once('.')
        .map_or("", |(_, extension)| extension)
}

fn range(lines: Lines) -> Range<usize> {
    lines.first - 1..lines.last
}

fn numbered(lines: &Range<usize>) -> Lines {
    Lines {
        first: lines.start + 1,
        last: lines.end,
    }
}
