//! Putting Lab in an agent's configuration, and taking it out.

use std::fs;
use std::path::{Path, PathBuf};

use lab_base::file;
use lab_protocol::{Cause, Result};
use serde_json::json;

/// What stands in an agent's configuration.
pub enum Found {
    Nothing,
    /// Lab's, and the executable that it runs. It is `whole` if it is what this release would write.
    Ours {
        lab: PathBuf,
        whole: bool,
    },
    /// Something of the user's, in Lab's place.
    Foreign,
}

/// One way of being installed.
pub trait Installation {
    /// The file or the folder that it changes.
    fn path(&self) -> &Path;
    /// What is there now.
    fn find(&self) -> Result<Found>;
    /// `lab` is the path of the executable.
    fn install(&self, lab: &str) -> Result<()>;
    /// Takes out what is Lab's, and nothing else.
    fn remove(&self) -> Result<()>;
}

/// Files under packaging/, each with its text.
#[doc(hidden)]
#[macro_export]
macro_rules! packaged {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../packaging/", $folder, "/", $name)))),*]
    };
}

/// Marks a folder as Lab's, and holds the path that was filled in.
const MARK: &str = ".lab-setup";

/// For a client that loads whatever stands in a certain folder, so that no settings file is touched.
pub(crate) struct Folder {
    pub path: PathBuf,
    pub files: &'static [(&'static str, &'static str)],
    /// What stands before `"lab"` where that is the program to run.
    pub before_program: &'static str,
}

fn write(path: &Path, text: &str) -> Result<()> {
    file::replace(path, text.as_bytes(), file::Kind::Private).at("write", path)
}

impl Folder {
    fn filled(&self, lab: &str) -> impl Iterator<Item = (PathBuf, String)> {
        let [plain, filled] =
            ["lab", lab].map(|program| format!("{}{}", self.before_program, json!(program)));
        self.files
            .iter()
            .map(move |(name, text)| (self.path.join(name), text.replace(&plain, &filled)))
    }
}

impl Installation for Folder {
    fn path(&self) -> &Path {
        &self.path
    }

    fn find(&self) -> Result<Found> {
        let Ok(lab) = fs::read_to_string(self.path.join(MARK)) else {
            let is_taken = self.path.join("SKILL.md").exists()
                || self.filled("").any(|(path, _)| path.exists());
            return Ok(if is_taken {
                Found::Foreign
            } else {
                Found::Nothing
            });
        };
        let whole = self
            .filled(&lab)
            .all(|(path, text)| fs::read_to_string(path).is_ok_and(|found| found == text));
        Ok(Found::Ours {
            lab: lab.into(),
            whole,
        })
    }

    fn install(&self, lab: &str) -> Result<()> {
        write(&self.path.join(MARK), lab)?;
        self.filled(lab)
            .try_for_each(|(path, text)| write(&path, &text))
    }

    fn remove(&self) -> Result<()> {
        for name in self.files.iter().map(|(name, _)| *name).chain([MARK]) {
            let path = self.path.join(name);
            if path.exists() {
                fs::remove_file(&path).at("delete", &path)?;
            }
            // Only empty folders go, up to the one that holds Lab's.
            for folder in path.ancestors().skip(1).take(name.split('/').count() + 1) {
                let _ = fs::remove_dir(folder);
            }
        }
        Ok(())
    }
}
