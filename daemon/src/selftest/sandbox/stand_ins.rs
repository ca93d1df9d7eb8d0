//! Programs that come first on a hook's `PATH` and do nothing, so that a probe never builds, tests,
//! downloads or notifies. Each use is noted, because a verdict must not rest on one.

use std::path::{Path, PathBuf};

use lab_protocol::{Cause, Result};
use tempfile::TempDir;

use crate::core::process::write_program;
use crate::core::scratch::Scratch;

/// Those of stacks that Lab knows nothing else of.
const BUILD: &[&str] = &[
    "make",
    "just",
    "cmake",
    "bundle",
    "composer",
    "swift",
    "xcodebuild",
];
const LAUNCHERS: &[&str] = &["npx", "uv", "uvx", "bunx"];
pub const NETWORK: &[&str] = &[
    "curl", "wget", "ssh", "scp", "nc", "gh", "docker", "kubectl", "claude",
];
const DESKTOP: &[&str] = &[
    "say",
    "osascript",
    "afplay",
    "paplay",
    "notify-send",
    "open",
    "xdg-open",
];

pub struct StandIns(TempDir);

impl StandIns {
    pub fn new(scratch: &Scratch) -> Result<Self> {
        let stand_ins = Self(scratch.folder()?);
        let (folder, script) = (stand_ins.folder(), stand_ins.0.path().join("stand-in"));
        let create = || -> std::io::Result<()> {
            std::fs::create_dir(&folder)?;
            write_program(&script, include_bytes!("stand_in.sh"))?;
            for name in lab_stacks::all(|stack| stack.programs)
                .chain([BUILD, LAUNCHERS, NETWORK, DESKTOP].concat())
            {
                std::fs::hard_link(&script, folder.join(name))?;
                if cfg!(windows) && !LAUNCHERS.contains(&name) {
                    let batch = format!(
                        "@echo {name}>>\"%LAB_STAND_IN_LOG%\"\r\n@exit /b %LAB_STAND_IN_EXIT%\r\n"
                    );
                    std::fs::write(folder.join(format!("{name}.cmd")), batch)?;
                }
            }
            Ok(())
        };
        create().at("write in", &folder)?;
        Ok(stand_ins)
    }

    /// A `PATH` on which these come first.
    pub fn before(&self, path: &str) -> String {
        format!(
            "{}{}{path}",
            self.folder().display(),
            if cfg!(windows) { ';' } else { ':' }
        )
    }

    pub fn folder(&self) -> PathBuf {
        self.0.path().join("bin")
    }

    /// The tools that were called since the last look at this log.
    pub fn used(log: &Path) -> Vec<String> {
        let text = std::fs::read_to_string(log).unwrap_or_default();
        let _ = std::fs::remove_file(log);
        text.split_whitespace()
            .filter(|tool| !DESKTOP.contains(tool))
            .map(String::from)
            .collect()
    }
}
