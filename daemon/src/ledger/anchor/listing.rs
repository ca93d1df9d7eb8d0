//! The files that cited code can have gone to. Their times and identities tell a move from a copy that
//! was always there, which must never keep a conclusion fresh.

use std::fs::Metadata;
use std::io;
use std::path::Path;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use lab_protocol::Checkout;

use super::{Pin, cite, extension};

/// Larger files are not searched.
const MAX_BYTES: u64 = 2 << 20;
/// File times come from a coarser clock than Lab's.
const TICK_MS: i64 = if cfg!(windows) { 16 } else { 4 };

/// Times are in Unix milliseconds.
pub struct Listed {
    pub path: String,
    identity: Option<i64>,
    born: i64,
    written: i64,
    /// When it was last renamed or written, where the system says.
    touched: Option<i64>,
}

impl Listed {
    /// It has come into being since the code was cited.
    pub fn is_new(&self, pin: &Pin) -> bool {
        self.born + TICK_MS >= pin.at
    }

    pub fn was_written(&self, pin: &Pin) -> bool {
        self.is_new(pin) || self.written + TICK_MS >= pin.at
    }

    /// It is the cited file itself, or is new, or was moved here and not written.
    pub fn may_be_renamed(&self, pin: &Pin) -> bool {
        let moved = !self.was_written(pin) && self.touched.is_some_and(|touched| touched >= pin.at);
        self.is_cited(pin) || self.is_new(pin) || moved
    }

    /// It is the cited file itself, under a name of the same kind. An editor's backup has another.
    pub fn has_made_way(&self, pin: &Pin) -> bool {
        self.is_cited(pin) && extension(&self.path) == extension(&pin.place.path)
    }

    fn is_cited(&self, pin: &Pin) -> bool {
        self.identity.is_some() && self.identity == pin.identity
    }
}

/// Whether two paths are of one kind of file, or of one name.
pub fn are_related(a: &str, b: &str) -> bool {
    extension(a) == extension(b) || Path::new(a).file_stem() == Path::new(b).file_stem()
}

fn millis(time: io::Result<SystemTime>) -> Option<i64> {
    Some(time.ok()?.duration_since(UNIX_EPOCH).ok()?.as_millis() as i64)
}

/// A number that a file keeps when it, or its folder, is renamed.
#[cfg(unix)]
pub fn identity(file: &Metadata) -> Option<i64> {
    Some(std::os::unix::fs::MetadataExt::ino(file) as i64)
}

#[cfg(not(unix))]
pub fn identity(file: &Metadata) -> Option<i64> {
    Some(
        file.created()
            .ok()?
            .duration_since(UNIX_EPOCH)
            .ok()?
            .as_nanos() as i64,
    )
}

#[cfg(unix)]
fn touched(file: &Metadata) -> Option<i64> {
    use std::os::unix::fs::MetadataExt;
    Some(file.ctime() * 1000 + file.ctime_nsec() / 1_000_000)
}

#[cfg(not(unix))]
fn touched(_: &Metadata) -> Option<i64> {
    None
}

/// Every file that git does not ignore, or as many as there is time for.
pub fn list(root: &Path, deadline: Instant) -> Vec<Listed> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false)
        .ignore(false)
        .require_git(false)
        .git_global(false)
        .parents(false);
    // A checkout inside this one, such as another worktree, holds copies. A submodule is a part of it.
    walk.filter_entry(|entry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        entry.file_name() != ".git"
            && !(is_folder && Checkout::at(entry.path()).is_some_and(|inner| !inner.is_submodule()))
    });
    let entries = walk
        .build()
        .flatten()
        .take_while(|_| Instant::now() < deadline);
    let files = entries.filter_map(|entry| {
        let found = entry
            .metadata()
            .ok()
            .filter(|found| found.is_file() && found.len() <= MAX_BYTES)?;
        let written = millis(found.modified())?;
        let (path, born) = (
            cite::spelled(root, entry.path().to_str()?),
            millis(found.created()).unwrap_or(written),
        );
        Some(Listed {
            path,
            identity: identity(&found),
            born,
            written,
            touched: touched(&found),
        })
    });
    let mut files: Vec<Listed> = files.collect();
    files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    files
}
