//! The project's own source files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

/// Enough for any project; it only stops a task that was started in a home folder from reading it all.
const MAX_ENTRIES: usize = 200_000;

/// Source files under one folder.
#[derive(Default)]
pub struct Sources {
    pub folder: PathBuf,
    pub files: Vec<Source>,
}

/// A file and its text.
pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

/// A line that is not trivial.
pub struct Line<'a> {
    /// Of the trimmed text, and of how many equal lines came before it.
    pub hash: u64,
    pub text: &'a str,
}

impl Sources {
    /// The files under `folder` with one of `extensions`, less those that git ignores.
    pub fn read(folder: &Path, extensions: &[&str]) -> Self {
        let mut walk = ignore::WalkBuilder::new(folder);
        walk.git_global(false).sort_by_file_name(Ord::cmp);
        walk.filter_entry(|entry| {
            entry.depth() == 0 || !crate::is_generated(&entry.file_name().to_string_lossy())
        });
        let paths = walk
            .build()
            .take(MAX_ENTRIES)
            .flatten()
            .map(ignore::DirEntry::into_path);
        let wanted = paths.filter(|path| {
            path.extension()
                .is_some_and(|end| extensions.iter().any(|e| end.eq_ignore_ascii_case(e)))
        });
        let files = wanted.filter_map(|path| {
            Some(Source {
                text: lab_base::text::read(&path).ok()?,
                path,
            })
        });
        Self {
            folder: folder.to_owned(),
            files: files.collect(),
        }
    }

    /// The lines of all the files.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let mut seen = HashMap::<&str, u32>::new();
        let lines = self
            .files
            .iter()
            .flat_map(|file| file.text.lines())
            .map(str::trim);
        lines.filter(|text| text.len() > 2).map(move |text| {
            let repeat = seen
                .entry(text)
                .and_modify(|count| *count += 1)
                .or_default();
            let digest = Sha256::new()
                .chain_update(text)
                .chain_update(repeat.to_le_bytes())
                .finalize();
            Line {
                hash: u64::from_le_bytes(digest.as_chunks().0[0]),
                text,
            }
        })
    }

    /// Changes whenever any of the text does.
    pub fn digest(&self) -> String {
        hex::encode(
            self.files
                .iter()
                .fold(Sha256::new(), |sum, file| sum.chain_update(&file.text))
                .finalize(),
        )
    }

    /// The file that a compiler's path means. A build in a container prints other leading folders, so
    /// the longest common end decides.
    pub fn find(&self, printed: &str) -> Option<usize> {
        let shared = |file: &Source| {
            let ends = file.path.iter().rev().zip(printed.rsplit(['/', '\\']));
            ends.take_while(|(ours, theirs)| ours.eq_ignore_ascii_case(theirs))
                .count()
        };
        let scored = self
            .files
            .iter()
            .enumerate()
            .map(|(index, file)| (shared(file), index));
        scored
            .filter(|(shared, _)| *shared > 0)
            .max_by_key(|&(shared, index)| {
                (
                    shared,
                    std::cmp::Reverse(self.files[index].path.iter().count()),
                )
            })
            .map(|(_, index)| index)
    }
}
