//! Reads a transcript from where the last reading ended, if the file is still the one that was read.

use std::fs::{File, Metadata};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::{Interest, Memory, Reader, lines};
use crate::transcripts::facts::{Facts, key};

/// How much of each end of what was read is compared, to tell an append from a rewrite.
const SAMPLE: u64 = 1024;

/// Changes whenever the file does.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: i64,
    pub times: i64,
}

impl Stamp {
    /// The stamp of a file as it is now.
    pub fn of(file: &Metadata) -> Self {
        let times = nanoseconds(file.modified());
        // A tool that puts the modification time back cannot put this one back.
        #[cfg(unix)]
        let times = {
            use std::os::unix::fs::MetadataExt;
            times.wrapping_add((file.ctime() << 30 | file.ctime_nsec()).rotate_left(17))
        };
        Self {
            size: file.len() as i64,
            times,
        }
    }
}

/// How far a file has been read.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    /// The end of the last finished line.
    offset: u64,
    pub stamp: Stamp,
    fingerprint: i64,
    memory: Memory,
}

/// What was new in a file.
pub struct Reading {
    pub cursor: Cursor,
    pub facts: Facts,
}

impl Cursor {
    /// Hands `scan` what follows the cursor, and returns the cursor after it. `scan` is told if the file is read
    /// from its start, as it is once it has been rewritten, and returns the length of its finished lines.
    pub fn advance(
        self,
        path: &Path,
        scan: impl FnOnce(Box<dyn Read + '_>, &Metadata, bool) -> io::Result<u64>,
    ) -> io::Result<Self> {
        let mut file = File::open(path)?;
        // Taken first, so that whatever is written during the reading makes the file look changed.
        let metadata = file.metadata()?;
        let (created, stamp) = (nanoseconds(metadata.created()), Stamp::of(&metadata));
        if self.stamp == stamp {
            return Ok(self);
        }
        let has_grown = stamp.size > self.stamp.size
            && fingerprint(&mut file, created, self.offset)? == self.fingerprint;
        let start = if has_grown { self.offset } else { 0 };
        file.seek(SeekFrom::Start(start))?;
        let finished = scan(contents(path, &file)?, &metadata, start == 0)?;
        let offset = if is_compressed(path) {
            0
        } else {
            start + finished
        };
        let fingerprint = fingerprint(&mut file, created, offset)?;
        Ok(Self {
            offset,
            stamp,
            fingerprint,
            ..self
        })
    }
}

/// Reads what follows `earlier`. `buffer` is only for reuse.
pub fn read(
    format: &dyn super::Transcripts,
    path: &Path,
    earlier: Option<Cursor>,
    interest: &Interest,
    buffer: &mut Vec<u8>,
) -> io::Result<Reading> {
    let mut cursor = earlier.unwrap_or_default();
    let (mut memory, mut facts) = (std::mem::take(&mut cursor.memory), Facts::default());
    let born =
        |file: &Metadata| nanoseconds(file.created().or_else(|_| file.modified())) / 1_000_000;
    if !format.is_lines(path) {
        let file = path.metadata()?;
        let mut reader = Reader::new(format, path, born(&file), interest, memory);
        format.read_whole(&mut reader)?;
        return Ok(Reading {
            cursor: Cursor {
                stamp: Stamp::of(&file),
                memory: reader.memory,
                ..cursor
            },
            facts: reader.facts,
        });
    }
    let cursor = cursor.advance(path, |text, metadata, is_afresh| {
        let known = if is_afresh {
            Memory::default()
        } else {
            std::mem::take(&mut memory)
        };
        let mut reader = Reader::new(format, path, born(metadata), interest, known);
        let finished = lines::scan(text, buffer, &mut reader)?;
        (memory, facts) = (reader.memory, reader.facts);
        Ok(finished)
    })?;
    Ok(Reading {
        cursor: Cursor { memory, ..cursor },
        facts,
    })
}

/// The text of an open transcript, which Codex may have compressed.
pub(super) fn contents<'a>(path: &Path, file: &'a File) -> io::Result<Box<dyn Read + 'a>> {
    if !is_compressed(path) {
        return Ok(Box::new(file));
    }
    Ok(Box::new(
        ruzstd::decoding::StreamingDecoder::new(BufReader::new(file)).map_err(io::Error::other)?,
    ))
}

fn is_compressed(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "zst")
}

fn fingerprint(file: &mut File, created: i64, offset: u64) -> io::Result<i64> {
    let length = SAMPLE.min(offset);
    let mut sample = Vec::with_capacity(2 * SAMPLE as usize + 1);
    for start in [0, offset - length] {
        file.seek(SeekFrom::Start(start))?;
        file.by_ref().take(length).read_to_end(&mut sample)?;
    }
    Ok(key(&[&created.to_le_bytes(), &sample]))
}

fn nanoseconds(time: io::Result<SystemTime>) -> i64 {
    time.ok()
        .and_then(|time| time.duration_since(UNIX_EPOCH).ok())
        .map_or(0, |since| since.as_nanos() as i64)
}
