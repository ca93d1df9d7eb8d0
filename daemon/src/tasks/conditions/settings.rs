//! The hook's entry in a folder's local Claude Code settings.

use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::Path;

use lab_base::{file, text};
use lab_protocol::{Cause, Error, Result};
use serde_json::{Value, json};

use crate::core::store::locked;
use crate::tasks::TasksJob;

pub const SETTINGS: &str = ".claude/settings.local.json";

pub fn add_hook(job: &TasksJob, worktree: &Path, rules_file: &Path) -> Result<()> {
    // Linux names a replaced executable so.
    let exe = std::env::current_exe()?.to_string_lossy().trim_end_matches(" (deleted)").to_owned();
    let hook = json!({"type": "command", "command": exe, "args": ["bench", "guard", rules_file], "onFailure": "block"});
    edit_hooks(job, worktree, rules_file, Some(json!({"matcher": "*", "hooks": [hook]})))
}

pub fn remove_hook(job: &TasksJob, worktree: &Path, rules_file: &Path) -> Result<()> {
    edit_hooks(job, worktree, rules_file, None)
}

/// Replaces the entry that names `rules_file` with `entry`, and leaves the rest of the settings alone.
fn edit_hooks(job: &TasksJob, worktree: &Path, rules_file: &Path, entry: Option<Value>) -> Result<()> {
    let _turn = locked(&job.settings);
    let path = worktree.join(SETTINGS);
    let path = dunce::canonicalize(&path).unwrap_or(path);
    let unusable = |problem: String| {
        Error::invalid(format!("cannot put a condition's hook in {}: {problem}", path.display()))
            .hint("mend the file; Claude Code ignores it as it is")
    };
    let written = match text::read(&path) {
        Err(error) if error.kind() == NotFound && entry.is_none() => return Ok(()),
        Err(error) if error.kind() == NotFound => String::new(),
        written => written.at("read", &path)?,
    };
    let written = if written.trim().is_empty() { "{}" } else { &written };
    let mut settings: Value = serde_json::from_str(written).map_err(|error| unusable(error.to_string()))?;
    let shape = || unusable("`hooks.PreToolUse` is not a list".into());
    let top = settings.as_object_mut().ok_or_else(shape)?;
    let events = top.entry("hooks").or_insert(json!({})).as_object_mut().ok_or_else(shape)?;
    let entries = events.entry("PreToolUse").or_insert(json!([])).as_array_mut().ok_or_else(shape)?;
    entries.retain(|entry| entry["hooks"][0]["args"][2] != json!(rules_file));
    entries.extend(entry);
    if entries.is_empty() {
        events.shift_remove("PreToolUse");
    }
    if events.is_empty() {
        top.shift_remove("hooks");
    }
    let folder = path.parent().unwrap_or(worktree);
    if top.is_empty() {
        fs::remove_file(&path).at("remove", &path)?;
        // It goes only if it is empty.
        let _ = fs::remove_dir(folder);
        return Ok(());
    }
    file::replace(&path, format!("{settings:#}\n").as_bytes(), file::Kind::Private).at("write", &path)
}
