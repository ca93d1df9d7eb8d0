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
use lab_base::paths;
use lab_stacks::sources::Role;
use lab_stacks::{compilers, test_output};
pub use restrictions::Restrictions;
use serde::{Deserialize, Serialize};

use crate::Action;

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
    /// Runs the tests without `lab run`.
    pub const TEST: Self = Self(128);
    /// Changes a source file.
    pub const EDIT: Self = Self(256);
    /// Its build or its tests failed.
    pub const FAILED: Self = Self(512);
    /// They passed, or the program that should run them is not there.
    pub const NO_FAILURE: Self = Self(1024);

    /// From the stored form.
    pub fn from_bits(bits: u32) -> Self {
        Self(bits)
    }

    /// The stored form.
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

/// What a task command does to its task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StepKind {
    Open,
    Touch,
    Close,
}

impl StepKind {
    /// The stored form.
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Touch => "touch",
            Self::Close => "close",
        }
    }

    /// From the stored form.
    pub fn named(name: &str) -> Option<Self> {
        [Self::Open, Self::Touch, Self::Close]
            .into_iter()
            .find(|kind| kind.name() == name)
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

/// What one tool call does.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Activity {
    pub classes: Classes,
    pub steps: Vec<Step>,
    /// Its exit code is that of its build or its tests.
    pub exit_decides: bool,
}

impl Activity {
    /// Whether its result is a build's or a test run's, and none of Lab's own.
    pub fn is_attempt(&self) -> bool {
        self.classes.has(Classes::BUILD | Classes::TEST)
            && self.steps.iter().all(|step| step.kind != StepKind::Touch)
    }
}

/// How a build or a test run ended, if its exit code or its output tells.
pub fn classify_result(exit_decides: bool, exit_code: Option<i32>, output: &str) -> Classes {
    let output = compilers::without_colours(output);
    let passed = match exit_code.filter(|_| exit_decides) {
        Some(0) => Some(true),
        // The shell did not find it, or a person ended it.
        Some(126 | 127 | 130) => return Classes::NO_FAILURE,
        _ if compilers::says_that_it_failed(&output) => Some(false),
        _ if let Some(passed) = test_output::shows_success(&output) => {
            Some(passed && (!exit_decides || exit_code.is_none()))
        }
        _ if test_output::not_installed(&output).is_some() => return Classes::NO_FAILURE,
        Some(_) => Some(false),
        None => None,
    };
    Classes::FAILED.when(passed == Some(false)) | Classes::NO_FAILURE.when(passed == Some(true))
}

/// Whether a change of this file, by a call that was made in `cwd`, is an edit of the project.
fn is_source(path: &str, cwd: &Path) -> bool {
    let (cwd, path) = (
        paths::text(cwd),
        paths::tidy(&paths::join(&paths::text(cwd), path)),
    );
    let is_scratch = ["/dev/", "/tmp/"]
        .iter()
        .any(|place| path.starts_with(place));
    match paths::below(&cwd, &path) {
        Some(inside) => {
            Role::of(inside) != Role::Prose && !inside.split('/').any(lab_stacks::is_disposable)
        }
        None => !is_scratch && Role::of(paths::file_name(&path)) == Role::Code,
    }
}

/// Classifies what an agent does. It reads no file.
pub fn classify(action: &Action, cwd: &Path, markers: &[&Marker]) -> Activity {
    let mut activity = Activity::default();
    let reads = !matches!(
        action,
        Action::Change { .. } | Action::Search { pattern: None, .. }
    );
    activity.classes = action
        .path()
        .map(|path| places::classify(path, cwd, reads, markers))
        .unwrap_or_default();
    match action {
        Action::Shell { dialect, line } => {
            activity.classes = Classes::SHELL;
            commands::classify(line, *dialect, cwd, markers, &mut activity);
        }
        Action::Search {
            folder,
            glob: Some(glob),
            ..
        } => {
            activity.classes |= places::classify(
                glob,
                &cwd.join(folder.as_deref().unwrap_or_default()),
                reads,
                markers,
            );
        }
        Action::Change { paths } => {
            activity.classes |= Classes::EDIT.when(paths.iter().any(|path| is_source(path, cwd)))
        }
        Action::Web => activity.classes = Classes::REFERENCE,
        Action::Ask => activity.classes = Classes::WAIT,
        Action::Other(call) => {
            let tool = call.tool.to_lowercase();
            let words: Vec<&str> = tool.split(['_', '-', '.']).collect();
            let looks_up = [
                "doc",
                "docs",
                "documentation",
                "context7",
                "deepwiki",
                "fetch",
                "web",
                "navigate",
            ];
            if words.contains(&"lab") {
                let task = call.input["id"].as_str().map(String::from);
                activity.steps.extend(
                    words
                        .last()
                        .and_then(|name| StepKind::of_command(name))
                        .map(|kind| Step { kind, task }),
                );
                activity.classes = Classes::LAB_SEARCH.when(words.contains(&"api"));
            } else if tool.starts_with("web")
                || words[0] == "mcp" && looks_up.iter().any(|word| words.contains(word))
            {
                activity.classes |= Classes::REFERENCE;
            }
        }
        _ => {}
    }
    activity
}

/// What a call's output, as JSON, shows that it read.
pub fn classify_output(output: &str, markers: &[&Marker]) -> Classes {
    // A search through a whole folder heads each match with the name of its file. An error adds a space.
    let heads_a_match = |name: &str| {
        output
            .split(&format!("{name}:"))
            .skip(1)
            .any(|rest| !rest.starts_with(' '))
    };
    markers
        .iter()
        .fold(Classes::default(), |classes, marker| match marker {
            Marker::Reference(path) if places::file_name(path).is_some_and(heads_a_match) => {
                classes | Classes::REFERENCE
            }
            Marker::ReferenceText(text) if output.contains(text) => classes | Classes::REFERENCE,
            Marker::OffLimits(_) if output.contains(CANARY) => classes | Classes::OFF_LIMITS,
            _ => classes,
        })
}
