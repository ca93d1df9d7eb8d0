//! The lines of one JSONL file. None is held in memory longer than it takes to pass it on, and the rows of the
//! latest trials, which stand at the end, change without a look at the rest.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

use lab_base::file;
use lab_base::text::MAX_BYTES;
use serde::{Deserialize, Serialize};

/// How many trials at the end of a file can change in place.
const TAIL: usize = 200;

/// A trial's uid, and its lines.
pub type Rows = (String, Vec<u8>);

/// The lines of a file that may not exist, without their ends. Unless a byte order mark says what they are, they
/// stay bytes, so that text in an old code page survives.
pub fn lines(path: &Path) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>> + use<>> {
    let source: Box<dyn Read> = match path.metadata() {
        Ok(found) if found.is_file() => Box::new(File::open(path)?),
        Ok(_) => return Err(io::Error::other("it is not a regular file")),
        Err(_) => Box::new(io::empty()),
    };
    let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source);
    let mut reader = BufReader::new(decoded);
    Ok(std::iter::from_fn(move || {
        let mut line = Vec::new();
        match reader
            .by_ref()
            .take(MAX_BYTES + 1)
            .read_until(b'\n', &mut line)
        {
            Ok(0) => None,
            Ok(length) if length as u64 > MAX_BYTES => Some(Err(io::Error::other(format!(
                "a line is larger than the limit of {} MiB",
                MAX_BYTES >> 20
            )))),
            read => Some(read.map(|_| {
                line.pop_if(|last| *last == b'\n');
                line
            })),
        }
    }))
}

/// A blank line, or one of git's marks around a conflict. Rows stand alone, so the right merge keeps both sides.
pub fn is_filler(line: &[u8]) -> bool {
    line.trim_ascii().is_empty() || b"<=>|".iter().any(|mark| line.starts_with(&[*mark; 7]))
}

/// The trials whose rows end a file, with no line of a person's among them, and the length of each one's. Then the
/// length of the whole file, as Lab left it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Tail(Vec<(String, usize)>, u64);

impl Tail {
    pub fn has(&self, uid: &str) -> bool {
        self.0.iter().any(|(own, _)| own == uid)
    }

    fn add(&mut self, uid: &str, length: usize) {
        match self.0.last_mut() {
            Some((last, so_far)) if last == uid => *so_far += length,
            _ => self.0.push((uid.to_owned(), length)),
        }
    }

    fn shorten(&mut self) {
        self.0.drain(..self.0.len().saturating_sub(TAIL));
    }

    /// Changes the end of a file in place. Each of `fresh` is in the tail, or has no row in the file.
    pub fn patch(&mut self, path: &Path, fresh: &[Rows]) -> io::Result<()> {
        let find = |uid: &str| fresh.iter().find(|(own, _)| own == uid);
        let first = self.0.iter().position(|(uid, _)| find(uid).is_some());
        let added: Vec<&Rows> = fresh.iter().filter(|(uid, _)| !self.has(uid)).collect();
        let moved = self.0.split_off(first.unwrap_or(self.0.len()));
        let mut old = vec![0; moved.iter().map(|(_, length)| length).sum()];
        let mut file = File::options().read(true).write(true).open(path)?;
        if file.metadata()?.len() != self.1 {
            return Err(io::Error::other("someone else has written in it"));
        }
        let start = file.seek(SeekFrom::End(-(old.len() as i64)))?;
        file.read_exact(&mut old)?;
        let (mut new, mut rest) = (Vec::new(), &old[..]);
        for (uid, length) in &moved {
            let own = rest.split_off(..*length).unwrap_or_default();
            let own = find(uid).map_or(own, |(_, lines)| lines);
            self.add(uid, own.len());
            new.extend(own);
        }
        for (uid, lines) in added {
            self.add(uid, lines.len());
            new.extend(lines);
        }
        self.shorten();
        self.1 = start + new.len() as u64;
        if new == old {
            return Ok(());
        }
        let mut put = |bytes: &[u8], cuts: bool| {
            // One write covers all that was there, so a kill before the cut leaves only a blank line.
            let padding = vec![b' '; old.len().saturating_sub(bytes.len())];
            file.seek(SeekFrom::Start(start))?;
            file.write_all(&[bytes, &padding].concat())?;
            if cuts || !padding.is_empty() {
                file.set_len(start + bytes.len() as u64)?;
            }
            file.sync_data()
        };
        put(&new, false).inspect_err(|_| _ = put(&old, true))
    }
}

/// Writes a whole file again, with each trial's rows where its old ones stood, or else at the end. `owner` gives
/// the uid of a line that Lab may replace, and may change any other.
pub fn rewrite(
    path: &Path,
    fresh: &[Rows],
    owner: impl Fn(&mut Vec<u8>) -> Option<String>,
) -> io::Result<Tail> {
    let mut waiting: HashMap<&str, &[u8]> = fresh
        .iter()
        .map(|(uid, lines)| (&**uid, &**lines))
        .collect();
    let (old, mut tail) = (lines(path)?, Tail::default());
    // Each trial that has a place, and whether its rows stand in more than one.
    let mut scattered = HashMap::<String, bool>::new();
    let fill = |file: &mut File| {
        let mut file = BufWriter::new(file);
        for line in old {
            let mut line = line?;
            if is_filler(&line) {
                continue;
            }
            let uid = owner(&mut line);
            line.push(b'\n');
            let Some(uid) = uid else {
                file.write_all(&line)?;
                tail.0.clear();
                continue;
            };
            let lines = waiting.get_mut(&*uid).map(std::mem::take).unwrap_or(&line);
            let follows_own = tail.0.last().is_some_and(|(last, _)| *last == uid);
            if !scattered.contains_key(&uid) || !lines.is_empty() {
                scattered
                    .entry(uid.clone())
                    .and_modify(|is| *is |= !follows_own)
                    .or_default();
                tail.add(&uid, lines.len());
                file.write_all(lines)?;
            }
        }
        for (uid, lines) in fresh.iter().filter(|(uid, _)| !scattered.contains_key(uid)) {
            tail.add(uid, lines.len());
            file.write_all(lines)?;
        }
        tail.1 = file.stream_position()?;
        file.flush()
    };
    file::replace_with(path, file::Kind::Shared, fill)?;
    if let Some(last) = tail
        .0
        .iter()
        .rposition(|(uid, _)| scattered.get(uid) == Some(&true))
    {
        tail.0.drain(..=last);
    }
    tail.shorten();
    Ok(tail)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A line is its trial's uid and a number. One that begins with `#` is a person's.
    fn owner(line: &mut Vec<u8>) -> Option<String> {
        let text = String::from_utf8(std::mem::take(line)).unwrap();
        *line = text.clone().into_bytes();
        Some(text.split_once(' ')?.0.to_owned()).filter(|uid| uid != "#")
    }

    #[test]
    fn a_change_in_place_gives_the_same_bytes_as_a_rewrite() {
        let (mut random, folder) = (fastrand::Rng::with_seed(13), tempfile::tempdir().unwrap());
        let [quick, whole] = ["quick", "whole"].map(|name| folder.path().join(name));
        let start = "0 1\n1 1\n# mine\n0 2\n2 1\n3 1\n2 2\n4 1\n";
        [&quick, &whole]
            .iter()
            .for_each(|path| std::fs::write(path, start).unwrap());
        let (mut tail, mut patched) = (rewrite(&quick, &[], owner).unwrap(), 0);
        for step in 0..120 {
            let is_new = step % 4 == 0;
            let uid = if is_new {
                5 + step / 4
            } else {
                random.usize(..=5 + step / 4)
            }
            .to_string();
            let lines = (0..random.usize(1..4))
                .map(|_| format!("{uid} {}\n", random.u32(..) >> random.u32(..32)));
            let fresh = [(uid.clone(), lines.collect::<String>().into_bytes())];
            if is_new || tail.has(&uid) {
                tail.patch(&quick, &fresh).unwrap();
                patched += 1;
            } else {
                tail = rewrite(&quick, &fresh, owner).unwrap();
            }
            rewrite(&whole, &fresh, owner).unwrap();
            assert_eq!(
                std::fs::read_to_string(&quick).unwrap(),
                std::fs::read_to_string(&whole).unwrap()
            );
        }
        assert!(patched > 60, "{patched}");
    }
}
