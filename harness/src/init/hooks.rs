//! The hooks that call `lab guard`. They mean the same under sh and under PowerShell.

use lab_agents::hooks::Event;
use lab_agents::model::{Client, NewHook, Settings};
use lab_base::file::Unreadable;
use lab_base::rewrite::Rewrite;
use lab_base::{paths, pattern};

/// How a harness names `lab`: by that word if `PATH` finds it, and otherwise by the path of this executable.
pub struct Launcher(Option<String>);

impl Launcher {
    /// Looks at this process's `PATH`.
    pub fn find() -> std::io::Result<Self> {
        Ok(Self(if which::which("lab").is_ok() {
            None
        } else {
            Some(paths::text(&std::env::current_exe()?))
        }))
    }

    pub(crate) fn is_on_path(&self) -> bool {
        self.0.is_none()
    }

    pub(crate) fn for_sh(&self) -> String {
        self.0.as_ref().map_or("lab".into(), |path| {
            lab_base::shell::Dialect::Bash.quoted(path)
        })
    }

    pub(crate) fn for_powershell(&self) -> String {
        self.0.as_ref().map_or("lab".into(), |path| {
            lab_base::shell::Dialect::PowerShell.quoted(path)
        })
    }

    fn hook(&self, settings: &str) -> NewHook {
        // The client shows a failed hook's command line, so the way out can stand in it as a comment.
        let if_missing =
            "# If lab is not found: install Lab and put it on PATH, or remove this hook from";
        match &self.0 {
            // The two shells start a quoted path differently, and `args` needs neither.
            Some(path) if cfg!(windows) => NewHook {
                command: path.clone(),
                args: Some(vec!["guard".into()]),
            },
            _ => NewHook {
                command: format!("{} guard {if_missing} {settings}", self.for_sh()),
                args: None,
            },
        }
    }
}

/// Whether a command line or a script calls `lab guard`.
pub fn calls_guard(text: &str) -> bool {
    pattern!(r#"(?-u:\b)lab(\.exe)?['"]? +guard(?-u:\b)"#).is_match(text)
}

/// Adds the guard to an event, unless it is there.
pub(crate) fn add_guard(
    client: Client,
    settings: &Settings,
    file: &mut Rewrite,
    event: Event,
    lab: &Launcher,
) -> Result<(), Unreadable> {
    let is_there = settings.hooks.iter().any(|hook| {
        hook.event == event
            && hook.origin.file == file.file
            && (event == Event::Stop || ["", "*"].contains(&&*hook.matcher))
            && calls_guard(&hook.label())
    });
    let dropped = settings
        .files
        .iter()
        .find(|own| own.shown == file.file)
        .and_then(|own| own.dropped.clone());
    if let Some((line, cause)) = dropped.filter(|_| !client.is_usual()) {
        Err(Unreadable::at(
            &file.file,
            line,
            format!(
                "{} cannot use this file, because {cause}",
                client.agent.title
            ),
        ))
    } else if is_there && settings.files[0].dropped.is_none() {
        Ok(())
    } else {
        client.model.add_hook(file, event, &lab.hook(&file.file))
    }
}
