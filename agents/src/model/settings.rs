//! A client's hooks and permission rules, in the same terms for every client. Those that it would never load are
//! kept too, each with the reason, because they show what the author meant.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use crate::hooks::Event;

/// In rising order of precedence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    /// A file that looks like settings, in a place that the client never reads.
    Stray,
    Plugin,
    User,
    Project,
    Local,
    Managed,
}

impl Layer {
    /// The word that users see.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stray => "unread",
            Self::Plugin => "plugin",
            Self::User => "user",
            Self::Project => "project",
            Self::Local => "local",
            Self::Managed => "managed",
        }
    }

    /// Whether its files are the project's own.
    pub fn is_in_project(self) -> bool {
        matches!(self, Self::Stray | Self::Project | Self::Local)
    }
}

/// A settings file.
#[derive(Debug, Clone)]
pub struct File {
    pub layer: Layer,
    pub path: PathBuf,
    /// From the project's root, if it is below it.
    pub shown: String,
    pub text: String,
    pub(crate) document: Value,
    /// The line and the cause for which the client ignores all of it.
    pub dropped: Option<(usize, String)>,
}

/// Where a hook or a rule is written.
#[derive(Debug, Clone, PartialEq)]
pub struct Origin {
    pub layer: Layer,
    pub path: PathBuf,
    pub file: String,
    pub line: usize,
    pub pointer: String,
}

/// A hook as it is written down.
#[derive(Debug, Clone, PartialEq)]
pub struct Hook {
    pub origin: Origin,
    /// As it is typed.
    pub event_name: String,
    /// [`Event::Other`] if it is misspelt.
    pub event: Event,
    /// The event that the author meant.
    pub meant: Event,
    pub matcher: String,
    pub(crate) fields: Value,
    /// Where it runs, from the project's top, if not where the agent is.
    pub folder: Option<String>,
    /// Why the client does not load it.
    pub unloaded: Option<Cause>,
}

/// Why something does not work, where the fault is, and how to mend it.
#[derive(Debug, Clone, PartialEq)]
pub struct Cause {
    pub file: String,
    pub line: usize,
    pub why: String,
    pub fix: String,
}

/// Ends the fix of a hook or rule that waits for the person's trust.
pub(crate) const ASSUME_TRUST: &str = "`--trusted` answers as if that were done.";

/// What a permission rule is about, whether or not the client would apply it.
#[derive(Debug, Clone, PartialEq)]
pub enum Covers {
    /// The commands, or the files, that a pattern matches.
    Commands(String),
    Changes(String),
    Reads(String),
    Other,
}

/// A rule that denies a call, or has the person asked about it.
#[derive(Debug, Clone)]
pub struct Permission {
    pub covers: Covers,
    pub origin: Origin,
    /// `ask`, as opposed to `deny`.
    pub asks: bool,
    pub text: String,
    pub unloaded: Option<Cause>,
    /// What its client needs to apply it.
    pub(crate) detail: Value,
}

impl Permission {
    /// The rule, which the client does not load if there is a cause.
    pub(crate) fn unless(self, cause: Option<Cause>) -> Self {
        Self {
            unloaded: self.unloaded.or(cause),
            ..self
        }
    }
}

/// All of a client's settings that bear on one project.
#[derive(Debug, Clone, Default)]
pub struct Settings {
    /// The variables that they give to hooks.
    pub env: BTreeMap<String, String>,
    pub files: Vec<File>,
    pub hooks: Vec<Hook>,
    pub rules: Vec<Permission>,
    /// Why the client does not start.
    pub refusal: Option<Cause>,
    /// Entries that can override a rule.
    pub(crate) allowing: Vec<Permission>,
    /// The faults of whole files, and of hooks that load and cannot work.
    pub(crate) unusable: Vec<Cause>,
    pub(crate) noted: Vec<super::Problem>,
}

impl Origin {
    /// A cause that lies here.
    pub fn cause(&self, why: impl Into<String>, fix: impl Into<String>) -> Cause {
        Cause {
            file: self.file.clone(),
            line: self.line,
            why: why.into(),
            fix: fix.into(),
        }
    }
}

impl Settings {
    pub(crate) fn refuse(&mut self, cause: Option<Cause>) {
        self.unusable.extend(cause.clone());
        self.refusal = self.refusal.take().or(cause);
    }

    pub(crate) fn note(&mut self, cause: Cause, origin: &Origin) {
        self.noted
            .push(super::Problem::of(cause, vec![origin.clone()]));
    }
    /// The hooks that the client loads.
    pub fn active_hooks(&self) -> impl Iterator<Item = &Hook> {
        self.hooks.iter().filter(|hook| hook.unloaded.is_none())
    }

    /// The rules that the client loads.
    pub fn active_rules(&self) -> impl Iterator<Item = &Permission> {
        self.rules.iter().filter(|rule| rule.unloaded.is_none())
    }
}

impl Hook {
    /// Its command line or program. Another kind of hook has none.
    pub fn command(&self) -> Option<&str> {
        self.fields["command"].as_str().filter(|_| {
            self.fields["type"]
                .as_str()
                .is_none_or(|kind| kind == "command")
        })
    }

    /// With `args`, the command is a program and no shell is involved.
    pub fn args(&self) -> Option<Vec<&str>> {
        Some(
            self.fields["args"]
                .as_array()?
                .iter()
                .filter_map(Value::as_str)
                .collect(),
        )
    }

    /// It is code that the client loads.
    pub fn is_code(&self) -> bool {
        self.fields["type"] == "code"
    }

    /// The command line, or the kind of hook where there is none.
    pub fn label(&self) -> String {
        if let Some(name) = self.fields["name"].as_str().filter(|_| self.is_code()) {
            return name.to_owned();
        }
        let other = || {
            format!(
                "{} hook",
                self.fields["type"].as_str().unwrap_or("malformed")
            )
        };
        self.command().map_or_else(other, |command| {
            [vec![command], self.args().unwrap_or_default()]
                .concat()
                .join(" ")
        })
    }

    /// Whether a transcript means it by `name`, which may be the message that shows while it runs.
    pub fn goes_by(&self, name: &str) -> bool {
        self.label() == name
            || self.fields["statusMessage"] == name
            || self.fields["prompt"] == name
            || self.fields["url"] == name
    }

    /// The rule that a call must match for it to run, or nothing.
    pub fn filter(&self) -> &str {
        self.fields["if"].as_str().unwrap_or_default()
    }

    /// The client does not wait for it.
    pub fn is_async(&self) -> bool {
        self.fields["async"] == true
    }

    /// Its command line is for PowerShell.
    pub fn is_powershell(&self) -> bool {
        self.fields["shell"] == "powershell"
    }

    /// Where there is no other shell, every line is for PowerShell.
    pub fn fall_to_powershell(&mut self) {
        if let Some(fields) = self.fields.as_object_mut() {
            fields.entry("shell").or_insert("powershell".into());
        }
    }

    /// How long the client waits for it, if that is set.
    pub fn timeout(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.fields["timeout"].as_f64()?).ok()
    }

    pub(crate) fn plugin_root(&self) -> Option<&Path> {
        let mut above = self
            .origin
            .path
            .ancestors()
            .skip(1)
            .take(6)
            .filter(|_| self.origin.layer == Layer::Plugin);
        above
            .clone()
            .find(|folder| folder.join(".claude-plugin").is_dir())
            .or(above.nth(1))
    }
}
