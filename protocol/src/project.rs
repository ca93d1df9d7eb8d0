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
        let Some(checkout) = Checkout::above(folder) else {
            return Self {
                root: folder.to_owned(),
                worktree: folder.to_owned(),
            };
        };
        Self {
            root: checkout.main().unwrap_or_else(|| checkout.top.clone()),
            worktree: checkout.top,
        }
    }

    /// The value of the `project` column in the database.
    pub fn key(&self) -> String {
        self.root.to_string_lossy().into_owned()
    }
}

/// A checkout of a git repository, found with no help from git. A `.git` that git would pass over, such as
/// an empty folder, is none.
#[derive(Debug, Clone)]
pub struct Checkout {
    pub top: PathBuf,
    /// Holds its `HEAD` and its index.
    pub git_dir: PathBuf,
}

impl Checkout {
    /// The checkout whose top is `folder`.
    pub fn at(folder: &Path) -> Option<Self> {
        let entry = folder.join(".git");
        let git_dir = if entry.join("HEAD").is_file() {
            entry
        } else if entry.is_file() {
            folder.join(
                fs::read_to_string(entry)
                    .ok()?
                    .strip_prefix("gitdir:")?
                    .trim(),
            )
        } else {
            return None;
        };
        Some(Self {
            top: folder.to_owned(),
            git_dir,
        })
    }

    /// The innermost checkout that holds `folder`.
    pub fn above(folder: &Path) -> Option<Self> {
        folder.ancestors().find_map(Self::at)
    }

    /// Holds the objects and the branches, if this is a linked worktree, which shares them.
    pub fn common_dir(&self) -> Option<PathBuf> {
        let common = fs::read_to_string(self.git_dir.join("commondir")).ok()?;
        dunce::canonicalize(self.git_dir.join(common.trim())).ok()
    }

    /// The main checkout of a linked worktree. A submodule has no `commondir`, and so is its own project.
    fn main(&self) -> Option<PathBuf> {
        let common = self.common_dir()?;
        if common.ends_with(".git") {
            common.parent().map(Path::to_owned)
        } else {
            Some(common)
        }
    }
}
