//! Anchors: the code that a checkpoint cites, and where it is now. Nothing about the present is stored,
//! so reverting a change clears its mark, and each worktree gets its own answer.

pub mod cite;
mod committed;
mod follow;
mod listing;
mod tree;

pub use committed::Committed;
use lab_base::paths::file_name;
use lab_protocol::ledger::Location;
pub use listing::are_related;
pub use tree::Tree;

use super::sql::Seq;

/// Code at the moment when it is cited.
pub struct Cited {
    pub place: Location,
    /// The hash of each line of the file.
    pub snapshot: Option<Vec<u32>>,
    pub quote: Option<Quote>,
    /// The hash of the longest cited line.
    pub longest: Option<u32>,
    pub identity: Option<i64>,
}

impl Cited {
    pub fn unseen(place: Location) -> Self {
        Self {
            place,
            snapshot: None,
            quote: None,
            longest: None,
            identity: None,
        }
    }
}

/// Where the cited lines can be read again, to show what changed in them.
pub enum Quote {
    /// Less their secrets.
    Copy(String),
    /// They begin at this line of a blob, counted from 0.
    InGit { blob: String, line: u32 },
}

/// A stored anchor.
pub struct Pin {
    pub event: Seq,
    pub place: Location,
    pub snapshot: Option<i64>,
    pub quote: Option<Quote>,
    pub identity: Option<i64>,
    /// Unix milliseconds.
    pub at: i64,
}

/// Languages in which indentation means nothing, so that a formatter or a new enclosing block changes no line.
const FREE_FORM: [&str; 26] = [
    "c", "cc", "cjs", "cpp", "cs", "css", "dart", "go", "h", "hpp", "java", "js", "json", "jsx",
    "kt", "mjs", "php", "ps1", "psm1", "rb", "rs", "sql", "swift", "ts", "tsx", "xml",
];

/// A file's text. Bytes that are not UTF-8 are spelt out, so that a change among them is a change.
fn read(file: &std::path::Path) -> std::io::Result<String> {
    let bytes = lab_base::text::read_bytes(file)?;
    Ok(match encoding_rs::Encoding::for_bom(&bytes) {
        Some(_) => lab_base::text::decode(&bytes),
        None => bytes
            .utf8_chunks()
            .map(|run| format!("{}{}", run.valid(), run.invalid().escape_ascii()))
            .collect(),
    })
}

/// The part of each line that counts. Line ends and trailing space never do.
fn significant<'a>(path: &str, text: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
    let free_form = FREE_FORM.contains(&extension(path).to_ascii_lowercase().as_str());
    text.lines().map(move |line| {
        if free_form {
            line.trim()
        } else {
            line.trim_end()
        }
    })
}

fn hashes(path: &str, text: &str) -> Vec<u32> {
    significant(path, text).map(hash).collect()
}

/// FNV-1a. Stored snapshots depend on it.
fn hash(line: &str) -> u32 {
    line.bytes().fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}

fn extension(path: &str) -> &str {
    file_name(path)
        .rsplit_once('.')
        .map_or("", |(_, extension)| extension)
}
