//! Finds the few lines of a transcript that matter, without looking at the others one by one.

use std::io::{self, Read};

use memchr::{memchr, memrchr};
use regex::bytes::Regex;

/// Small enough to be searched while it is still in the processor's cache.
const CHUNK: usize = 128 << 10;
/// A longer line is passed over, so that a file with no line ends cannot exhaust memory.
pub const MAX_LINE: usize = 256 << 20;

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
