//! Which project a folder belongs to.

use std::fs;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A git repository, or else a folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Project {
    /// The main checkout, which all worktrees share. Records are filed under it.
    pub root: PathBuf,
    /// The top of the checkout that holds the folder.
    pub worktree: PathBuf,
}

impl Project {
    /// The project of `folder`, which is a real path (see [`crate::Context::folder`]).
    pub fn of(folder: &Path) -> Self {
        let is_checkout = |dir: &&Path| dir.join(".git").is_file() || dir.join(".git/HEAD").is_file();
        let worktree = folder.ancestors().find(is_checkout).unwrap_or(folder).to_owned();
        Self { root: main_checkout(&worktree).unwrap_or_else(|| worktree.clone()), worktree }
    }

    /// The value of the `project` column in the database.
    pub fn key(&self) -> String {
        self.root.to_string_lossy().into_owned()
    }
}

/// Follows a linked worktree's `.git` file. A submodule has no `commondir`, and so is its own project.
fn main_checkout(worktree: &Path) -> Option<PathBuf> {
    let link = fs::read_to_string(worktree.join(".git")).ok()?;
    let git_dir = worktree.join(link.strip_prefix("gitdir:")?.trim());
    let common = fs::read_to_string(git_dir.join("commondir")).ok()?;
    let common = dunce::canonicalize(git_dir.join(common.trim())).ok()?;
    if common.ends_with(".git") { common.parent().map(Path::to_owned) } else { Some(common) }
}
