//! A repository of the sandbox's own that reads the real one's objects, so that hooks which ask git for the
//! root or the branch get the real answer, and hooks which commit change nothing.

use std::path::Path;
use std::{fs, io};

use lab_base::{paths, pattern};
use lab_protocol::Checkout;

use super::link;
use crate::core::process::confinement_in_force;

pub fn mirror(root: &Path, copy: &Path) -> io::Result<()> {
    let Some(checkout) = Checkout::above(root) else {
        return Ok(());
    };
    let own = &checkout.git_dir;
    let Ok(head) = fs::read_to_string(own.join("HEAD")) else {
        return Ok(());
    };
    let common = checkout.common_dir().unwrap_or_else(|| own.clone());
    let is_top = checkout.top == root;
    let git = if is_top {
        copy.join(".git")
    } else {
        copy.with_file_name(".git")
    };
    fs::create_dir_all(git.join("objects/info"))?;
    fs::create_dir_all(git.join("refs"))?;
    fs::write(
        git.join("objects/info/alternates"),
        paths::text(&common.join("objects")),
    )?;
    fs::write(git.join("HEAD"), &head)?;
    let branch = head
        .trim()
        .strip_prefix("ref: ")
        .filter(|name| paths::is_inside(name));
    for name in branch
        .into_iter()
        .chain(["refs/heads/main", "refs/heads/master"])
        .filter(|name| common.join(name).is_file())
    {
        git.join(name).parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::copy(common.join(name), git.join(name))?;
    }
    // How the repository is stored, and nothing of its remotes or hooks.
    let config = fs::read_to_string(common.join("config")).unwrap_or_default();
    let formats: String = pattern!(r"(?im)^\s*(objectformat|refstorage)\s*=.*\n")
        .find_iter(&config)
        .map(|line| line.as_str())
        .collect();
    if !formats.is_empty() {
        fs::write(
            git.join("config"),
            format!("[core]\nrepositoryformatversion = 1\n[extensions]\n{formats}"),
        )?;
    }
    for table in fs::read_dir(common.join("reftable"))
        .into_iter()
        .flatten()
        .flatten()
    {
        fs::create_dir_all(git.join("reftable"))?;
        fs::copy(table.path(), git.join("reftable").join(table.file_name()))?;
    }
    let shared = fs::read_dir(own)?.flatten().filter(|entry| {
        entry
            .file_name()
            .to_string_lossy()
            .starts_with("sharedindex.")
    });
    let indexes = shared
        .map(|entry| entry.path())
        .chain([own.join("index")])
        .filter(|_| is_top);
    indexes
        .chain(["packed-refs", "shallow"].map(|name| common.join(name)))
        .filter(|file| file.is_file())
        .try_for_each(|file| {
            let copy = git.join(file.file_name().unwrap_or_default());
            if confinement_in_force().writes {
                link(&file, &copy)
            } else {
                fs::copy(&file, copy).map(drop)
            }
        })
}
