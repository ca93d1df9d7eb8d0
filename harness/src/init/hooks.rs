//! The hooks that call `lab guard`. They mean the same under sh and under PowerShell.

use lab_base::file::Unreadable;
use lab_base::rewrite::Rewrite;
use lab_base::{paths, pattern};
use serde_json::{Value, json};

use crate::claude::settings::{File, Layer};

/// The client shows a failed hook's command line, so the way out can stand in it as a comment.
const IF_MISSING: &str =
    "# If lab is not found: install Lab and put it on PATH, or remove this hook from .claude/settings.json";

/// How a harness names `lab`: by that word if `PATH` finds it, and otherwise by the path of this executable.
pub struct Launcher(Option<String>);

impl Launcher {
    pub fn find() -> std::io::Result<Self> {
        Ok(Self(if which::which("lab").is_ok() {
            None
        } else {
            Some(paths::text(&std::env::current_exe()?))
        }))
    }

    pub fn is_on_path(&self) -> bool {
        self.0.is_none()
    }

    pub fn for_sh(&self) -> String {
        self.0.as_ref().map_or("lab".into(), |path| format!("'{}'", path.replace('\'', r"'\''")))
    }

    pub fn for_powershell(&self) -> String {
        self.0.as_ref().map_or("lab".into(), |path| format!("'{}'", path.replace('\'', "''")))
    }

    fn hook(&self) -> Value {
        match &self.0 {
            // The two shells start a quoted path differently, and `args` needs neither.
            Some(path) if cfg!(windows) => json!({"type": "command", "command": path, "args": ["guard"]}),
            _ => json!({"type": "command", "command": format!("{} guard {IF_MISSING}", self.for_sh())}),
        }
    }
}

/// Whether a command line or a script calls `lab guard`.
pub fn calls_guard(text: &str) -> bool {
    pattern!(r#"(?-u:\b)lab(\.exe)?['"]? +guard(?-u:\b)"#).is_match(text)
}

/// Adds the guard to an event, unless it is there.
pub fn add_guard(settings: &mut Rewrite, event: &str, lab: &Launcher) -> Result<(), Unreadable> {
    let mut document = settings.json()?;
    let file = File::parse(
        Layer::Project,
        settings.file.clone().into(),
        settings.file.clone(),
        settings.after.clone(),
    );
    let unusable = |line, message| Unreadable { file: settings.file.clone(), line, message };
    if let Some((line, cause)) = file.dropped {
        return Err(unusable(line, format!("Claude Code ignores this whole file, because {cause}")));
    }
    let groups = document["hooks"][event].as_array().into_iter().flatten();
    let mut for_every_tool = groups.filter(|group| {
        event == "Stop" || ["", "*"].contains(&group["matcher"].as_str().unwrap_or_default())
    });
    let is_guard = |hook: &Value| {
        calls_guard(&format!(
            "{} {}",
            hook["command"].as_str().unwrap_or_default(),
            hook["args"][0].as_str().unwrap_or_default()
        ))
    };
    if for_every_tool.any(|group| group["hooks"].as_array().into_iter().flatten().any(is_guard)) {
        return Ok(());
    }
    let mut hook = lab.hook();
    let group = if event == "Stop" {
        json!({"hooks": [hook]})
    } else {
        hook["onFailure"] = "block".into();
        json!({"matcher": "*", "hooks": [hook]})
    };
    let (hooks, groups) = (&document["hooks"], &document["hooks"][event]);
    if !(hooks.is_null() || hooks.is_object()) || !(groups.is_null() || groups.is_array()) {
        return Err(unusable(1, format!("`hooks.{event}` is not a list")));
    }
    // Only the smallest part that exists is written anew.
    let own = format!("/hooks/{event}");
    let pointer = [&own, "/hooks", ""]
        .into_iter()
        .find(|pointer| document.pointer(pointer).is_some())
        .unwrap_or_default();
    let mut groups = groups.as_array().cloned().unwrap_or_default();
    groups.push(group);
    document["hooks"][event] = groups.into();
    settings.set_json(pointer, document.pointer(pointer).unwrap_or(&document));
    Ok(())
}
