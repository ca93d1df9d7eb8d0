//! A client's tools as a table: from a call to what it does, and back.

use lab_base::pattern;
use lab_base::shell::Dialect;
use serde_json::{Value, json};

use crate::{Action, ToolCall};

/// The shell of a client that has one tool for it on every system.
pub(crate) const OWN_SHELL: Dialect = if cfg!(windows) {
    Dialect::PowerShell
} else {
    Dialect::Bash
};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Does {
    Run(Dialect),
    /// Runs its command, if it has one.
    MayRun,
    /// With the field that holds the new text.
    Change(&'static str),
    Patch,
    Read,
    ReadMany,
    List,
    /// With the field that holds the files' wildcard.
    Grep(&'static str),
    Web,
    Ask,
}

/// One of a client's tools.
pub struct Tool {
    pub name: &'static str,
    pub(crate) does: Does,
    /// The fields that may hold its command, path or patch, the usual one first.
    targets: &'static [&'static str],
    /// An input with its fields in the client's order, where it has more than its target.
    sample: &'static str,
}

impl Tool {
    pub(crate) const fn new(
        name: &'static str,
        does: Does,
        targets: &'static [&'static str],
    ) -> Self {
        Self {
            name,
            does,
            targets,
            sample: "{}",
        }
    }

    pub(crate) const fn like(self, sample: &'static str) -> Self {
        Self { sample, ..self }
    }

    /// What a call of it does, or what the call lacks.
    pub(crate) fn action(&self, input: &Value) -> Result<Action, String> {
        let text = |key: &str| input[key].as_str().map(String::from);
        let target = self.targets.iter().find_map(|key| text(key));
        let list = || {
            let items = self
                .targets
                .iter()
                .filter_map(|key| input[key].as_array())
                .flatten();
            shlex::try_join(items.filter_map(Value::as_str)).unwrap_or_default()
        };
        let lacks = || {
            format!(
                "the {} call has no {}",
                self.name,
                self.targets.first().unwrap_or(&"patch")
            )
        };
        Ok(match self.does {
            Does::Run(dialect) => {
                let line = target.ok_or_else(lacks)?;
                let line = match text("dir_path").or(text("workdir")) {
                    Some(folder) => format!(
                        "cd {}\n{line}",
                        shlex::try_quote(&folder).unwrap_or_default()
                    ),
                    None => line,
                };
                Action::Shell { dialect, line }
            }
            Does::MayRun => target.map_or_else(
                || Action::other(self.name, input),
                |line| Action::bash(&line),
            ),
            Does::Change(_) if input["command"] == "view" => Action::Read {
                path: target.unwrap_or_default(),
            },
            Does::Change(_) if !input.is_string() => {
                Action::change(&target.filter(|path| !path.is_empty()).ok_or_else(lacks)?)
            }
            Does::Change(_) | Does::Patch => {
                let paths = patched(input.as_str().or(target.as_deref()).ok_or_else(lacks)?);
                if paths.is_empty() {
                    return Err(format!("the patch of the {} call names no file", self.name));
                }
                Action::Change { paths }
            }
            Does::Read => Action::Read {
                path: target.unwrap_or_default(),
            },
            Does::ReadMany => Action::bash(&format!("cat -- {}", list())),
            Does::List => Action::Search {
                folder: target,
                glob: text("pattern"),
                pattern: None,
            },
            Does::Grep(_) if !list().is_empty() => {
                let pattern = text("pattern").unwrap_or_default();
                Action::bash(&format!(
                    "rg -e {} -- {}",
                    shlex::try_quote(&pattern).unwrap_or_default(),
                    list()
                ))
            }
            Does::Grep(glob) => Action::Search {
                folder: target,
                glob: text(glob),
                pattern: Some(text("pattern").unwrap_or_default()),
            },
            Does::Web => Action::Web,
            Does::Ask => Action::Ask,
        })
    }

    /// A call on a command line or a path, which writes `text` if it writes.
    pub(crate) fn call(&self, target: &str, text: &str) -> Option<ToolCall> {
        let mut input: Value = serde_json::from_str(self.sample).expect("a sample is JSON");
        let mut target = target.to_owned();
        if self.does == Does::Patch {
            let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
            target = format!("*** Begin Patch\n*** Add File: {target}\n{lines}*** End Patch\n");
        }
        match self.targets.first() {
            Some(key) => input[key] = json!(target),
            None if self.does == Does::Patch => input = json!(target),
            None => return None,
        }
        if let Does::Change(field) = self.does {
            input[field] = json!(text);
        }
        Some(ToolCall {
            tool: self.name.into(),
            input,
        })
    }
}

/// The files that a patch in the form of `apply_patch` adds, changes, deletes or moves to.
pub fn patched(patch: &str) -> Vec<String> {
    let files = pattern!(r"(?m)^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):([^\n]+)");
    files
        .captures_iter(patch)
        .map(|found| found[1].trim().to_owned())
        .collect()
}
