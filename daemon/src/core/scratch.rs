//! Throwaway folders, such as sandboxes. They share one parent, which the daemon empties when it
//! starts, so that even `kill -9` leaves none behind for long.

use std::path::{Path, PathBuf};

use lab_protocol::home::private_dir;
use lab_protocol::{Cause, Checkout, Home, Result, sha256};
use tempfile::TempDir;

pub struct Scratch(PathBuf);

impl Scratch {
    /// In `LAB_HOME`, unless its path would change what a hook does there: a space breaks an unquoted
    /// variable, and an enclosing repository answers for git.
    pub fn of(home: &Home) -> Self {
        let text = home.path().to_string_lossy();
        let plain = text
            .chars()
            .all(|c| c.is_alphanumeric() || "/._-".contains(c));
        if cfg!(windows) || plain && Checkout::above(home.path()).is_none() {
            Self(home.path().join("scratch"))
        } else {
            Self(format!("/tmp/lab-scratch-{}", &sha256(&*text)[..20]).into())
        }
    }

    pub fn at(parent: PathBuf) -> Self {
        Self(parent)
    }

    /// `LAB_HOME`, if the folders are in it.
    pub fn home(&self) -> Option<&Path> {
        self.0.parent().filter(|_| self.0.ends_with("scratch"))
    }

    /// A new empty folder with a real path, removed on drop.
    pub fn folder(&self) -> Result<TempDir> {
        private_dir(&self.0)?;
        let parent = dunce::canonicalize(&self.0).at("open", &self.0)?;
        tempfile::Builder::new()
            .prefix("s")
            .tempdir_in(&parent)
            .at("create a folder in", &parent)
    }

    pub fn clear(&self) {
        if let Err(error) = std::fs::remove_dir_all(&self.0)
            && error.kind() != std::io::ErrorKind::NotFound
        {
            tracing::warn!(%error, "cannot empty the scratch folder");
        }
    }
}
