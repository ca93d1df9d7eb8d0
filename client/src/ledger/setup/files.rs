//! Claude Code and Pi load whatever stands in a certain folder, so setting Lab up there touches no
//! settings file. The files are those under packaging/, with the path of `lab` filled in.

use std::fs;
use std::path::{Path, PathBuf};

use lab_protocol::{Cause, Result};
use serde_json::json;

use super::{Found, Installation};

macro_rules! packaged {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../../packaging/", $folder, "/", $name)))),*]
    };
}

/// Marks a folder as Lab's, and holds the path that was filled in.
const MARK: &str = ".lab-setup";

pub struct Folder {
    path: PathBuf,
    files: &'static [(&'static str, &'static str)],
    /// What stands before `"lab"` where that is the program to run.
    before_program: &'static str,
}

pub fn claude(config: &Path) -> Folder {
    let files = packaged!("claude-plugin":
        ".claude-plugin/plugin.json", ".mcp.json", "hooks/hooks.json", "commands/comprehension.md",
        "commands/comprehension-status.md", "skills/selftest/SKILL.md");
    Folder { path: config.join("skills").join("lab"), files, before_program: "\"command\": " }
}

pub fn pi(config: &Path) -> Folder {
    let files = packaged!("pi-extension": "index.ts", "daemon.ts");
    Folder { path: config.join("extensions").join("lab"), files, before_program: "const LAB = " }
}

impl Folder {
    fn filled(&self, lab: &str) -> impl Iterator<Item = (PathBuf, String)> {
        let [plain, filled] =
            ["lab", lab].map(|program| format!("{}{}", self.before_program, json!(program)));
        self.files.iter().map(move |(name, text)| (self.path.join(name), text.replace(&plain, &filled)))
    }
}

impl Installation for Folder {
    fn path(&self) -> &Path {
        &self.path
    }

    fn find(&self) -> Result<Found> {
        let Ok(lab) = fs::read_to_string(self.path.join(MARK)) else {
            let is_taken =
                self.path.join("SKILL.md").exists() || self.filled("").any(|(path, _)| path.exists());
            return Ok(if is_taken { Found::Foreign } else { Found::Nothing });
        };
        let whole =
            self.filled(&lab).all(|(path, text)| fs::read_to_string(path).is_ok_and(|found| found == text));
        Ok(Found::Ours { lab: lab.into(), whole })
    }

    fn install(&self, lab: &str) -> Result<()> {
        super::write(&self.path.join(MARK), lab)?;
        self.filled(lab).try_for_each(|(path, text)| super::write(&path, &text))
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
