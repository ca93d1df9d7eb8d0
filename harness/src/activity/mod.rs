//! What kind of thing an agent's tool call does. The brakes of an experimental condition ask before the
//! call, and the reader of transcripts asks after it, so the two cannot disagree.

mod commands;
mod configured;
mod places;
mod restrictions;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub use configured::command_markers;
pub use restrictions::Restrictions;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A hidden check or a solution holds this word, so that reading one shows however it was reached.
pub const CANARY: &str = "LAB-HIDDEN";

/// A set of kinds. The bits are stored, so none may change its meaning.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Classes(u32);

impl Classes {
    /// Runs a command line.
    pub const SHELL: Self = Self(1);
    /// Compiles without `lab build`.
    pub const BUILD: Self = Self(2);
    /// Runs the program or its tests without `lab run`.
    pub const RUN: Self = Self(4);
    /// Reads an API inventory, documentation or the web.
    pub const REFERENCE: Self = Self(8);
    /// `lab api search`.
    pub const LAB_SEARCH: Self = Self(16);
    /// Touches what is [`Marker::OffLimits`].
    pub const OFF_LIMITS: Self = Self(32);
    /// Waits for a person to answer.
    pub const WAIT: Self = Self(64);

    pub fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    pub fn bits(self) -> u32 {
        self.0
    }

    /// These classes if `holds`, and otherwise none.
    pub fn when(self, holds: bool) -> Self {
        if holds { self } else { Self::default() }
    }

    /// Whether it holds any of `wanted`.
    pub fn has(self, wanted: Self) -> bool {
        self.0 & wanted.0 != 0
    }
}

impl std::ops::BitOr for Classes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl std::ops::BitOrAssign for Classes {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

/// Something particular to one task.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Marker {
    /// An inventory, or a folder of documentation.
    Reference(PathBuf),
    /// Text that only an inventory holds, such as its header, as it is written in a JSON string.
    ReferenceText(String),
    /// A hidden check, a solution, or the brakes.
    OffLimits(PathBuf),
    Build(Vec<String>),
    Run(Vec<String>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StepKind {
    Open,
    Touch,
    Close,
}

impl StepKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Touch => "touch",
            Self::Close => "close",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Open, Self::Touch, Self::Close].into_iter().find(|kind| kind.name() == name)
    }

    fn of_command(name: &str) -> Option<Self> {
        match name {
            "inicio" | "start" => Some(Self::Open),
            "build" | "run" | "intervencion" | "intervene" => Some(Self::Touch),
            "fin" | "finish" => Some(Self::Close),
            _ => None,
        }
    }
}

/// One of Lab's task commands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Step {
    pub kind: StepKind,
    /// Unless it is left out, or held in a variable.
    pub task: Option<String>,
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Activity {
    pub classes: Classes,
    pub steps: Vec<Step>,
}

/// Classifies a call of a tool of Claude Code, Codex or Pi. It reads no file.
pub fn classify(tool: &str, input: &Value, cwd: &Path, markers: &[&Marker]) -> Activity {
    let mut activity = Activity::default();
    let tool = tool.to_lowercase();
    let words: Vec<&str> = tool.split(['_', '-', '.']).collect();
    let text = |name: &str| input[name].as_str();
    match &*tool {
        "bash" | "powershell" | "monitor" | "exec_command" | "shell" | "shell_command" => {
            activity.classes = Classes::SHELL;
            let argv = input["command"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let line =
                text("cmd").or(text("command")).map(String::from).or_else(|| shlex::try_join(argv).ok());
            commands::classify(&line.unwrap_or_default(), tool == "powershell", cwd, markers, &mut activity);
        }
        "webfetch" | "websearch" | "web_search" | "web_fetch" => activity.classes = Classes::REFERENCE,
        "askuserquestion" | "exitplanmode" => activity.classes = Classes::WAIT,
        _ if words.contains(&"lab") => {
            let task = text("id").map(String::from);
            activity.steps.extend(
                words.last().and_then(|name| StepKind::of_command(name)).map(|kind| Step { kind, task }),
            );
            if words.contains(&"api") {
                activity.classes = Classes::LAB_SEARCH;
            }
        }
        _ => {
            let looks_up =
                ["doc", "docs", "documentation", "context7", "deepwiki", "fetch", "web", "navigate"];
            if words[0] == "mcp" && looks_up.iter().any(|word| words.contains(word)) {
                activity.classes = Classes::REFERENCE;
            }
            let reads = !["write", "edit", "multiedit", "glob", "ls", "find"].contains(&&*tool);
            let pattern = text("pattern").filter(|_| tool == "glob").or(text("glob"));
            let folder = text("path").map_or(cwd.to_owned(), |path| cwd.join(path));
            let named =
                ["file_path", "notebook_path", "path"].into_iter().filter_map(text).map(|path| (path, cwd));
            for (path, cwd) in named.chain(pattern.map(|pattern| (pattern, &*folder))) {
                activity.classes |= places::classify(path, cwd, reads, markers);
            }
        }
    }
    activity
}

/// What a call's output, as JSON, shows that it read.
pub fn classify_output(output: &str, markers: &[&Marker]) -> Classes {
    // A search through a whole folder heads each match with the name of its file. An error adds a space.
    let heads_a_match =
        |name: &str| output.split(&format!("{name}:")).skip(1).any(|rest| !rest.starts_with(' '));
    markers.iter().fold(Classes::default(), |classes, marker| match marker {
        Marker::Reference(path) if places::file_name(path).is_some_and(heads_a_match) => {
            classes | Classes::REFERENCE
        }
        Marker::ReferenceText(text) if output.contains(text) => classes | Classes::REFERENCE,
        Marker::OffLimits(_) if output.contains(CANARY) => classes | Classes::OFF_LIMITS,
        _ => classes,
    })
}
