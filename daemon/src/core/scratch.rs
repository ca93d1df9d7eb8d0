//! Throwaway folders, such as sandboxes. They share one parent, which the daemon empties when it
//! starts, so that even `kill -9` leaves none behind for long.

use std::path::{Path, PathBuf};

use lab_protocol::home::private_dir;
use lab_protocol::{Cause, Checkout, Context, Home, Result, sha256};
use tempfile::TempDir;

pub struct Scratch(PathBuf);

/// Whether a path leaves a hook as it is: a space breaks an unquoted variable, and an enclosing repository answers
/// for git.
fn is_plain(path: &Path) -> bool {
    let is_plain =
        |c: char| c.is_alphanumeric() || "/._-~".contains(c) || cfg!(windows) && r"\:".contains(c);
    path.to_string_lossy().chars().all(is_plain) && Checkout::above(path).is_none()
}

/// A folder with a plain path, in which any user may make one.
fn shared_folder(own: &Context) -> PathBuf {
    if cfg!(windows) {
        own.var("ProgramData").unwrap_or(r"C:\ProgramData")
    } else {
        "/tmp"
    }
    .into()
}

/// The caller's temporary folder, if its path is plain.
pub fn plain_temporary_folder(caller: &Context) -> PathBuf {
    let usual = ["TMPDIR", "TEMP"]
        .into_iter()
        .find_map(|name| dunce::canonicalize(caller.var(name)?).ok());
    usual
        .filter(|folder| is_plain(folder))
        .unwrap_or_else(|| shared_folder(caller))
}

impl Scratch {
    /// In `LAB_HOME`, if its path is plain.
    pub fn of(home: &Home, own: &Context) -> Self {
        if is_plain(home.path()) {
            return Self(home.path().join("scratch"));
        }
        let name = format!(
            "lab-scratch-{}",
            &sha256(&*home.path().to_string_lossy())[..20]
        );
        Self(shared_folder(own).join(name))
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
        #[cfg(windows)]
        if self.home().is_none() {
            lab_protocol::windows::ensure_own(&self.0).at("use", &self.0)?;
        }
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
