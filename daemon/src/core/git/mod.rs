//! Git and trees of files: preparing a clean workspace, and freezing the change in one.
//! Nothing here writes to a user's repository.

mod base;
mod change;
mod command;
pub mod sources;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

pub use base::{Base, TRUNKS};
pub use change::Change;
pub use command::{FIXED_EMAIL, Git};
use lab_protocol::{Cause, Error, Result};
use tempfile::TempDir;

use crate::core::Request;

/// Writes the files of `source` into the folder `into`, with no history: those of the commit `base`, or
/// without one, those on disk that no .gitignore excludes. `source` may be a folder inside a repository.
pub fn export(request: &Request, source: &Path, base: Option<&str>, into: &Path) -> Result<()> {
    fs::create_dir_all(into).at("create", into)?;
    let Some(base) = base else {
        return copy(source, &sources::unignored(source)?, into);
    };
    let git = Git::new(request, source);
    let tree = format!(
        "{}:{}",
        git.commit(base)?,
        git.line(&["rev-parse", "--show-prefix"])?
    );
    let scratch = request.core.scratch.folder()?;
    let top = git.line(&["rev-parse", "--show-toplevel"])?;
    Git::new(request, top.as_ref())
        .with_index(&scratch.path().join("index"))
        .check_out(&tree, None, into)
}

/// A scratch folder with those of the named files that a commit has. `root` is the top of a checkout.
pub fn export_some(
    request: &Request,
    root: &Path,
    commit: &str,
    paths: &BTreeSet<String>,
) -> Result<TempDir> {
    let (scratch, folder) = (
        request.core.scratch.folder()?,
        request.core.scratch.folder()?,
    );
    let git = Git::new(request, root).with_index(&scratch.path().join("index"));
    let held = git.fields(&["ls-tree", "-r", "--name-only", "-z", commit])?;
    let wanted: Vec<&str> = held
        .iter()
        .filter(|path| paths.contains(*path))
        .map(String::as_str)
        .collect();
    git.check_out(commit, Some(&wanted), folder.path())
        .map(|()| folder)
}

/// Makes a folder a repository whose one commit holds its files, and returns that commit. The same
/// files give the same commit.
pub fn commit_all(request: &Request, folder: &Path, except: &[String]) -> Result<String> {
    let git = Git::new(request, folder).with_fixed_author();
    git.run(&["init", "--quiet", "--template=", "--initial-branch=main"])?;
    let paths = [".\0".to_owned()].into_iter().chain(
        except
            .iter()
            .map(|path| format!(":(exclude,literal){path}\0")),
    );
    git.feed(
        &[
            "add",
            "--all",
            "--force",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ],
        paths.collect(),
    )?;
    git.run(&[
        "commit",
        "--quiet",
        "--allow-empty",
        "--no-gpg-sign",
        "--message=Baseline",
    ])?;
    git.commit("HEAD")
}

/// Copies the named files. A link stays a link, so nothing outside `from` is ever read.
pub fn copy(from: &Path, paths: &[String], into: &Path) -> Result<()> {
    fs::create_dir_all(into).at("create", into)?;
    for path in paths {
        let (source, target) = (from.join(path), into.join(path));
        let kind = source.symlink_metadata().at("read", &source)?.file_type();
        // A link that is already there would lead the write out of `into`.
        let mut above = into.to_owned();
        for part in path.split('/') {
            above.push(part);
            if above.is_symlink() {
                fs::remove_file(&above).at("replace", &above)?;
            }
        }
        fs::create_dir_all(target.parent().unwrap_or(into)).at("create a folder for", &target)?;
        if kind.is_symlink() {
            link(&fs::read_link(&source).at("read", &source)?, &target).at("write", &target)?;
        } else if kind.is_file() {
            fs::copy(&source, &target).at("copy", &source)?;
        }
    }
    Ok(())
}

pub fn copy_all(from: &Path, into: &Path) -> Result<()> {
    copy(from, &sources::all(from)?, into)
}

#[cfg(unix)]
pub fn link(to: &Path, at: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(to, at)
}

/// As git does where links need a privilege: a file that holds the link's text.
#[cfg(not(unix))]
pub fn link(to: &Path, at: &Path) -> std::io::Result<()> {
    fs::write(at, to.as_os_str().as_encoded_bytes())
}

/// Fills a new folder, which gets its name only once it is whole: a failure leaves nothing to block a retry.
pub fn create<T>(folder: &Path, fill: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let is_empty = fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none());
    if folder.symlink_metadata().is_ok() && !is_empty {
        return Err(
            Error::refused(format!("{} already exists", folder.display()))
                .hint("name a new folder"),
        );
    }
    let parent = folder.parent().unwrap_or(folder);
    fs::create_dir_all(parent).at("create", parent)?;
    let staged = tempfile::Builder::new()
        .prefix(".lab-")
        .tempdir_in(parent)
        .at("write in", parent)?;
    let filled = fill(staged.path())?;
    if is_empty {
        fs::remove_dir(folder).at("replace", folder)?;
    }
    fs::rename(staged.path(), folder).at("create", folder)?;
    Ok(filled)
}
