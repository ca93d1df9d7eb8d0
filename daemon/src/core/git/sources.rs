//! Files as a review page shows them.

use std::fs;
use std::path::{Path, PathBuf};

use lab_protocol::ledger::{FileChange, ReviewFile};
use lab_protocol::{Cause, Result};

/// A larger file is named on the page, and not shown.
pub(super) const MAX_BYTES: u64 = 1 << 20;

/// The files and links under a folder that none of its .gitignore files excludes, sorted.
pub fn unignored(root: &Path) -> Result<Vec<String>> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false)
        .git_ignore(true)
        .require_git(false)
        .filter_entry(|entry| entry.file_name() != ".git");
    listed(root, &mut walk)
}

/// Every file and link under a folder, sorted.
pub fn all(root: &Path) -> Result<Vec<String>> {
    listed(root, ignore::WalkBuilder::new(root).standard_filters(false))
}

fn listed(root: &Path, walk: &mut ignore::WalkBuilder) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for entry in walk.build() {
        let entry = entry.at("list", root)?;
        if entry.depth() > 0 && entry.file_type().is_some_and(|kind| !kind.is_dir()) {
            let parts: Vec<_> = entry
                .path()
                .strip_prefix(root)?
                .iter()
                .map(|part| part.to_string_lossy())
                .collect();
            paths.push(parts.join("/"));
        }
    }
    paths.sort();
    Ok(paths)
}

pub fn unchanged(root: &Path, path: &str) -> ReviewFile {
    pair(
        path.to_owned(),
        FileChange::Unchanged,
        None,
        Some(root.join(path)),
    )
}

pub fn pair(
    path: String,
    change: FileChange,
    old: Option<PathBuf>,
    new: Option<PathBuf>,
) -> ReviewFile {
    let [old, new] = [old, new].map(|file| file.map_or(Ok(String::new()), |file| text(&file)));
    let (old, new, omitted) = match (old, new) {
        (Ok(old), Ok(new)) => (old, new, None),
        (Err(reason), _) | (_, Err(reason)) => (String::new(), String::new(), Some(reason)),
    };
    ReviewFile {
        path,
        change,
        renamed_from: None,
        old,
        new,
        omitted,
        mode: None,
    }
}

/// A file's text, or why it has none to show. A link is not followed.
fn text(file: &Path) -> Result<String, String> {
    let found = file.symlink_metadata().map_err(|error| error.to_string())?;
    if found.is_symlink() {
        return fs::read_link(file)
            .map(|to| format!("link to {}\n", to.display()))
            .map_err(|error| error.to_string());
    } else if found.is_dir() {
        return Err("a submodule".into());
    } else if found.len() > MAX_BYTES {
        return Err(format!("larger than {} MiB", MAX_BYTES >> 20));
    }
    let bytes = lab_base::text::read_bytes(file).map_err(|error| error.to_string())?;
    // Source that is not UTF-8 was most likely saved by Windows in a Western language.
    let encoding = if str::from_utf8(&bytes).is_ok() {
        encoding_rs::UTF_8
    } else {
        encoding_rs::WINDOWS_1252
    };
    let text = encoding.decode(&bytes).0.into_owned();
    if text.contains('\0') {
        Err("binary".into())
    } else {
        Ok(text)
    }
}
