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

crate::calls! {
    ListProjects = "projects.list" => Projects;
    MoveProject = "projects.move" => Projects;
    ForgetProject = "projects.forget" => Projects;
}

/// The projects that have records.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListProjects {}

/// Files the records of one project under a folder that exists, beside any that it has.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct MoveProject {
    pub old: PathBuf,
    pub new: PathBuf,
}

/// Removes all records of a project from the database and its views, for good.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ForgetProject {
    pub path: PathBuf,
}

/// What Lab knows after the call.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Projects {
    pub projects: Vec<KnownProject>,
}

/// A project, and how much is recorded of it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct KnownProject {
    /// Once another repository has taken the path, it ends in `<until TIME>`.
    pub path: PathBuf,
    pub exists: bool,
    pub checkpoints: u32,
    pub sessions: u32,
    pub trials: u32,
    pub selftests: u32,
}

/// What to tell a caller whose project has no records, when `other` has.
pub fn suggest(other: &Path) -> String {
    format!(
        "{0} has some. If that is this project: lab projects move \"{0}\" .",
        other.display()
    )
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

    /// Whether it is a submodule of the checkout above it, whose git folder holds its own.
    pub fn is_submodule(&self) -> bool {
        let is_linked = self.top.join(".git").is_file() && self.common_dir().is_none();
        is_linked && self.git_dir.iter().any(|part| part == "modules")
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
