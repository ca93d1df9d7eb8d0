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

/// Reads what follows `earlier`. `buffer` is only for reuse.
pub fn read(
    format: &dyn super::Transcripts,
    path: &Path,
    earlier: Option<Cursor>,
    interest: &Interest,
    buffer: &mut Vec<u8>,
) -> io::Result<Reading> {
    let mut file = File::open(path)?;
    // Taken first, so that whatever is written during the reading makes the file look changed.
    let metadata = file.metadata()?;
    let created = nanoseconds(metadata.created());
    let stamp = Stamp::of(&metadata);
    let mut cursor = match earlier {
        // Another thread has just read it.
        Some(cursor) if cursor.stamp == stamp => {
            return Ok(Reading {
                cursor,
                facts: Facts::default(),
            });
        }
        Some(cursor)
            if stamp.size > cursor.stamp.size
                && fingerprint(&mut file, created, cursor.offset)? == cursor.fingerprint =>
        {
            cursor
        }
        _ => Cursor::default(),
    };
    let born = nanoseconds(metadata.created().or_else(|_| metadata.modified())) / 1_000_000;
    let mut reader = Reader::new(format, path, born, interest, cursor.memory);
    file.seek(SeekFrom::Start(cursor.offset))?;
    let finished = lines::scan(contents(path, &file)?, buffer, &mut reader)?;
    cursor.offset += finished;
    cursor.memory = reader.memory;
    cursor.fingerprint = fingerprint(&mut file, created, cursor.offset)?;
    if is_compressed(path) {
        cursor = Cursor::default();
    }
    Ok(Reading {
        cursor: Cursor { stamp, ..cursor },
        facts: reader.facts,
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
