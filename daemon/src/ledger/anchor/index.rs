//! The files of a checkout and their words, to know which can hold some cited code. File times only say what must be
//! read again; they decide nothing.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime};

use lab_protocol::Checkout;

use super::print::Print;
use super::source::Source;
use super::{extension, file_name};
use crate::core::store::locked;

/// Larger files are not searched.
const MAX_BYTES: u64 = 2 << 20;
/// A file that was written this lately may be written again without a new time.
const SETTLED: Duration = Duration::from_secs(2);

pub struct Listed {
    pub path: String,
    stamp: Option<(u64, SystemTime)>,
    words: OnceLock<Vec<u16>>,
}

impl Listed {
    pub fn may_hold(&self, root: &Path, print: &Print) -> bool {
        let read = || {
            Source::read(root, &self.path)
                .map(|source| source.words().to_vec())
                .unwrap_or_default()
        };
        print.may_be_among(|| self.words.get_or_init(read))
    }
}

pub type Files = Arc<[Arc<Listed>]>;

/// The last listing of a checkout, and when it was begun.
#[derive(Default)]
pub struct Index(Mutex<Option<(Instant, Files)>>);

impl Index {
    /// The files that git does not ignore, as they are at `since` or later. `None` if the time runs out.
    pub fn files(&self, root: &Path, since: Instant, deadline: Instant) -> Option<Files> {
        let mut last = locked(&self.0);
        if let Some((_, files)) = last.as_ref().filter(|(begun, _)| *begun >= since) {
            return Some(files.clone());
        }
        let known: HashMap<&str, &Arc<Listed>> = last
            .iter()
            .flat_map(|(_, files)| files.iter())
            .map(|file| (&*file.path, file))
            .collect();
        let (begun, settled, mut files) = (Instant::now(), SystemTime::now() - SETTLED, Vec::new());
        for entry in walk(root).flatten() {
            if Instant::now() >= deadline {
                return None;
            }
            let Some(found) = entry
                .metadata()
                .ok()
                .filter(|found| found.is_file() && found.len() <= MAX_BYTES)
            else {
                continue;
            };
            let path = lab_base::paths::text(entry.path().strip_prefix(root).ok()?);
            let stamp = found
                .modified()
                .ok()
                .filter(|time| *time < settled)
                .map(|time| (found.len(), time));
            files.push(match known.get(&*path) {
                Some(old) if stamp.is_some() && old.stamp == stamp => Arc::clone(old),
                _ => Arc::new(Listed {
                    path,
                    stamp,
                    words: OnceLock::new(),
                }),
            });
        }
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Some(last.insert((begun, files.into())).1.clone())
    }
}

fn walk(root: &Path) -> ignore::Walk {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false)
        .ignore(false)
        .require_git(false)
        .git_global(false)
        .parents(false);
    // A checkout inside this one, such as another worktree, holds copies. A submodule is a part of it.
    walk.filter_entry(|entry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        let holds_copies = || {
            entry.file_name() == ".lab"
                || Checkout::at(entry.path()).is_some_and(|inner| !inner.is_submodule())
        };
        entry.file_name() != ".git" && !(is_folder && holds_copies())
    });
    walk.build()
}

/// Whether two paths are of one kind of file, or of one name.
pub fn are_related(a: &str, b: &str) -> bool {
    let stem = |path| file_name(path).rsplit_once('.').map(|(stem, _)| stem);
    extension(a) == extension(b) || stem(a) == stem(b)
}
