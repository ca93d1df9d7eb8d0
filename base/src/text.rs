//! Text files that people write.

use std::io::{self, Read};
use std::path::Path;

/// The largest file that Lab reads as a person's text.
pub const MAX_BYTES: u64 = 16 << 20;

/// UTF-8, or whatever a byte order mark announces, as PowerShell 5.1 writes one.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// The bytes of a regular file within the limit. A pipe or a device is refused, as it might never end.
pub fn read_bytes(path: &Path) -> io::Result<Vec<u8>> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    bounded(std::fs::File::open(path)?)
}

/// All of standard input, within the limit.
pub fn read_stdin() -> io::Result<String> {
    bounded(io::stdin()).map(|bytes| decode(&bytes))
}

fn bounded(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other(format!(
            "it is larger than the limit of {} MiB",
            MAX_BYTES >> 20
        )));
    }
    Ok(bytes)
}

/// The text of a regular file within the limit.
pub fn read(path: &Path) -> io::Result<String> {
    read_bytes(path).map(|bytes| decode(&bytes))
}

/// The same for a file of settings, whose values would be misread if it were saved in a code page. A `#` comment may be.
pub fn read_settings(path: &Path) -> io::Result<String> {
    let text = read(path)?;
    let is_garbled = |line: &str| {
        line.split('#')
            .next()
            .is_some_and(|code| code.contains(['\u{fffd}', '\0']))
    };
    match text.lines().position(is_garbled) {
        Some(at) => Err(io::Error::other(format!(
            "line {} is not UTF-8; save the file in that encoding",
            at + 1
        ))),
        None => Ok(text),
    }
}

/// `text` on one line, cut to `limit` characters.
pub fn brief(text: &str, limit: usize) -> String {
    let mut line = text
        .split_whitespace()
        .take(limit)
        .collect::<Vec<_>>()
        .join(" ");
    if let Some((end, _)) = line.char_indices().nth(limit) {
        line.replace_range(end.., "…");
    }
    line.replace([crate::shell::UNKNOWN, crate::shell::UNSET], "…")
}

/// The line, from 1, that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &text.as_bytes()[..offset]).count() + 1
}

/// Text that Markdown shows as it is, on one line.
pub fn markdown(text: &str) -> String {
    escaped(text, "\\`*[]<>|&~$!").replace("__", "\\_\\_")
}

/// The text on one line, with a backslash before each of the `special` characters.
pub fn escaped(text: &str, special: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            c if special.contains(c) => escaped.extend(['\\', c]),
            c if c.is_control() => escaped.push(' '),
            c => escaped.push(c),
        }
    }
    escaped
}
