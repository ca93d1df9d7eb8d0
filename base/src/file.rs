//! Reading a project's files, and writing a file whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde_json::Value;

use crate::text;

/// A user's file that Lab cannot use, and why.
#[derive(Debug, Clone, PartialEq)]
pub struct Unreadable {
    pub file: String,
    pub line: usize,
    pub message: String,
}

impl Unreadable {
    /// What is wrong at a line of `file`.
    pub fn at(file: &str, line: usize, message: impl Into<String>) -> Self {
        Self {
            file: file.into(),
            line: line.max(1),
            message: message.into(),
        }
    }
}

impl std::fmt::Display for Unreadable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.message)
    }
}

impl std::error::Error for Unreadable {}

/// The text of `file`, a path from `root`.
pub fn read(root: &Path, file: &str) -> Result<String, Unreadable> {
    text::read(&root.join(file))
        .map_err(|error| Unreadable::at(file, 1, format!("cannot be read: {error}")))
}

/// A JSON file's text and its value.
pub fn read_json(root: &Path, file: &str) -> Result<(String, Value), Unreadable> {
    let text = read(root, file)?;
    parse_json(file, &text).map(|value| (text, value))
}

pub(crate) fn parse_json(file: &str, text: &str) -> Result<Value, Unreadable> {
    serde_json::from_str(text)
        .map_err(|error| Unreadable::at(file, error.line(), format!("not valid JSON: {error}")))
}

/// A text that differs once the file has been written or replaced. `None` if there is no such file.
pub fn stamp(path: &Path) -> Option<String> {
    let found = path.metadata().ok()?;
    let times = [found.modified(), found.created()].map(|time| {
        time.ok()?
            .duration_since(std::time::UNIX_EPOCH)
            .ok()
            .map(|since| since.as_nanos())
    });
    Some(format!("{} {times:?}", found.len()))
}

/// Whose a file is, which decides how it is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// One that others may read, such as a file of a project.
    Shared,
    /// If it is new, only its owner can read it.
    Private,
    /// Private, and not waited for until it is on disk, since Lab can make it again.
    View,
}

/// Writes a whole file or none of it, and the folders above it. A link stays a link, and a file keeps its
/// permissions. The draft has a fixed name, so the next write clears away what a crash has left.
pub fn replace(path: &Path, bytes: &[u8], kind: Kind) -> io::Result<()> {
    replace_with(path, kind, |file| file.write_all(bytes))
}

/// Windows refuses while a scanner or an editor has either file open, which seldom lasts.
fn rename(from: &Path, to: &Path) -> io::Result<()> {
    const DENIED_OR_SHARED: [Option<i32>; 2] = [Some(5), Some(32)];
    for pause in [10, 30, 100, 300, 600, 1000].map(std::time::Duration::from_millis) {
        match fs::rename(from, to) {
            Err(error) if cfg!(windows) && DENIED_OR_SHARED.contains(&error.raw_os_error()) => {
                std::thread::sleep(pause)
            }
            done => return done,
        }
    }
    fs::rename(from, to)
}

/// The same as [`replace`] for a file that is too large to hold: `fill` writes it.
pub fn replace_with(
    path: &Path,
    kind: Kind,
    fill: impl FnOnce(&mut fs::File) -> io::Result<()>,
) -> io::Result<()> {
    let path = dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    fs::create_dir_all(path.parent().unwrap_or(&path))?;
    let draft = path.with_added_extension("writing");
    let _ = fs::remove_file(&draft);
    let mut options = if kind == Kind::Shared {
        fs::File::options()
    } else {
        lab_protocol::home::private_file()
    };
    let written = options
        .write(true)
        .create_new(true)
        .open(&draft)
        .and_then(|mut file| {
            if let Ok(found) = path.metadata() {
                file.set_permissions(found.permissions())?;
            }
            fill(&mut file)?;
            if kind != Kind::View {
                file.sync_all()?;
            }
            rename(&draft, &path)
        });
    written.inspect_err(|_| _ = fs::remove_file(&draft))
}
