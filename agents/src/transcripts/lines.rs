//! Finds the few lines of a transcript that matter, without looking at the others one by one.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use memchr::{memchr, memrchr};
use regex::bytes::Regex;

/// Small enough to be searched while it is still in the processor's cache.
const CHUNK: usize = 128 << 10;
/// A longer line is passed over, so that a file with no line ends cannot exhaust memory.
pub const MAX_LINE: usize = 256 << 20;

/// How much of a file's end is read at a time.
pub(crate) const BLOCK: usize = 64 << 10;

/// What takes the lines of a file.
pub trait Sink {
    /// A line that does not match is of no interest. The answer may change after each line.
    fn pattern(&self) -> &'static Regex;

    /// `finished` is false for a last line that has no line end yet.
    fn line(&mut self, line: &[u8], finished: bool);

    /// A line is longer than [`MAX_LINE`]. Only its end is seen.
    fn too_long(&mut self) {}
}

/// Reads to the end, and returns the number of bytes in finished lines. `buffer` is only for reuse.
pub fn scan(mut source: impl Read, buffer: &mut Vec<u8>, sink: &mut impl Sink) -> io::Result<u64> {
    let (mut held, mut finished, mut dropped) = (0, 0, 0);
    loop {
        if buffer.len() < held + CHUNK {
            buffer.resize(held + CHUNK, 0);
        }
        let new = match source.read(&mut buffer[held..held + CHUNK]) {
            Ok(0) => break,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => held..held + read?,
        };
        held = new.end;
        if let Some(last) = memrchr(b'\n', &buffer[new.clone()]) {
            let end = new.start + last + 1;
            matching_lines(&buffer[..end], sink);
            buffer.copy_within(end..held, 0);
            finished += (end + std::mem::take(&mut dropped)) as u64;
            held -= end;
        } else if held > MAX_LINE {
            sink.too_long();
            dropped += std::mem::take(&mut held);
        }
    }
    if held > 0 && sink.pattern().is_match(&buffer[..held]) {
        sink.line(&buffer[..held], false);
    }
    if buffer.len() > 8 * CHUNK {
        *buffer = Vec::new();
    }
    Ok(finished)
}

fn matching_lines(mut lines: &[u8], sink: &mut impl Sink) {
    while let Some(found) = sink.pattern().find(lines) {
        let start = memrchr(b'\n', &lines[..found.start()]).map_or(0, |before| before + 1);
        let Some(length) = memchr(b'\n', &lines[found.start()..]) else {
            return;
        };
        let end = found.start() + length;
        sink.line(&lines[start..end], true);
        lines = &lines[end + 1..];
    }
}
/// Shows `visit` each line from the last to the first, until it returns false.
pub(crate) fn lines_backwards(path: &Path, mut visit: impl FnMut(&[u8]) -> bool) -> io::Result<()> {
    let mut file = File::open(path)?;
    let mut end = file.metadata()?.len();
    let mut block = vec![0; BLOCK];
    while end > 0 {
        let start = end.saturating_sub(block.len() as u64);
        let mut rest = &mut block[..(end - start) as usize];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(rest)?;
        while let Some(at) = memchr::memrchr(b'\n', rest) {
            if !visit(&rest[at + 1..]) {
                return Ok(());
            }
            rest = &mut rest[..at];
        }
        if start == 0 {
            visit(rest);
            break;
        }
        // The line that the block cut is read again as the end of the next, in a larger block if it filled this one.
        let cut = rest.len();
        end = start + cut as u64;
        if cut == block.len() {
            block.resize(cut * 4, 0);
        }
    }
    Ok(())
}

/// What a line is to a count of turns.
pub(crate) enum Turn {
    /// With what tells it from the others.
    Response(String),
    Person,
    Neither,
}

/// The responses since the person last spoke, counted no further than `limit + 1`.
pub(crate) fn turns(
    transcript: &Path,
    limit: u32,
    kind: impl Fn(&serde_json::Value) -> Turn,
) -> u32 {
    let mut seen = HashSet::new();
    // A transcript does not exist until its first line is written.
    let _ = lines_backwards(transcript, |line| {
        match kind(&serde_json::from_slice(line).unwrap_or_default()) {
            Turn::Response(id) => !seen.insert(id) || seen.len() <= limit as usize,
            Turn::Person => false,
            Turn::Neither => true,
        }
    });
    seen.len() as u32
}
