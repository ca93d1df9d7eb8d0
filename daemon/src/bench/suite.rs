//! A suite: a folder with `suite.toml`, and a folder for each task.

use std::fs;
use std::path::{Component, Path, PathBuf};

use lab_base::paths::in_any_case;
use lab_base::text;
use lab_protocol::{Cause, Error, Result, sha256};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use unicode_normalization::UnicodeNormalization;

use crate::core::config::CommandLine;

const FORMAT: &str = "docs/bench.md shows the files of a suite";
/// It must fit in an environment variable on Windows.
pub const MAX_STATEMENT: usize = 30_000;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SuiteFile {
    name: Option<String>,
    needs: Option<String>,
    prepare: Option<CommandLine>,
    install: Option<CommandLine>,
    install_at: Option<String>,
    borrow: Vec<String>,
    hide: Vec<String>,
    check: Check,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct TaskFile {
    #[serde(alias = "dificultad")]
    difficulty: u8,
    base: Option<String>,
    check: Option<Check>,
    #[serde(default)]
    solution_removes: Vec<String>,
    commit: Option<String>,
    #[serde(default)]
    flags: Vec<String>,
}

#[derive(Debug, Default, Clone, serde::Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Check {
    /// Passes by exiting 0.
    pub command: Option<CommandLine>,
    /// Text that the command must also print, so that work which exits early does not pass.
    pub prints: Option<String>,
    /// In place of its exit code: the tests that must pass, by the results of the framework that it starts.
    pub passes: Vec<String>,
    /// In place of a command: tests for the project's own build and run.
    pub tests: Vec<String>,
    /// The only paths that are taken from the agent's work. The default is all.
    pub takes: Vec<String>,
    /// Seconds.
    pub timeout: Option<u32>,
}

#[derive(Debug)]
pub struct Suite {
    pub folder: PathBuf,
    pub name: String,
    pub needs: Option<String>,
    /// Runs once in each task's base.
    pub prepare: Option<CommandLine>,
    /// Runs once for all tasks, in the files of the commit `install_at`.
    pub install: Option<CommandLine>,
    pub install_at: Option<String>,
    /// In its place: dependencies to copy from the project's own folder.
    pub borrow: Vec<String>,
    /// Paths of the base that no agent may see.
    pub hide: Vec<String>,
    pub tasks: Vec<Task>,
}

#[derive(Debug)]
pub struct Task {
    pub id: String,
    pub folder: PathBuf,
    pub statement: String,
    pub version: String,
    pub difficulty: u8,
    /// A git ref. Without one, the base is the suite's and the task's `base` folders.
    pub base: Option<String>,
    pub check: Check,
    /// The files of the base that its solution deletes.
    pub solution_removes: Vec<String>,
    /// If it was mined: from which commit, and what is wrong with its statement.
    pub commit: Option<String>,
    pub flags: Vec<String>,
}

impl Suite {
    /// `only` names the tasks wanted; empty is all.
    pub fn read(folder: &Path, only: &[String]) -> Result<Self> {
        let suite = Self::read_any(folder, only)?;
        if suite.tasks.is_empty() {
            return Err(Error::invalid(format!(
                "{} has no folder with a task.toml",
                folder.display()
            ))
            .hint(FORMAT));
        }
        Ok(suite)
    }

    /// The same for one that may have no task yet.
    pub fn read_any(folder: &Path, only: &[String]) -> Result<Self> {
        let file: SuiteFile = read_toml(&folder.join("suite.toml"))?;
        let mut tasks = Vec::new();
        for entry in fs::read_dir(folder).at("read", folder)? {
            let path = entry.at("read", folder)?.path();
            if ["task.toml", "statement.md"]
                .iter()
                .any(|name| in_any_case(&path.join(name)).exists())
            {
                tasks.push(Task::read(path, folder, &file.check)?);
            }
        }
        tasks.sort_by(|a, b| (a.difficulty, &a.id).cmp(&(b.difficulty, &b.id)));
        if let Some(unknown) = only
            .iter()
            .find(|id| !tasks.iter().any(|task| task.id.eq_ignore_ascii_case(id)))
        {
            let known: Vec<&str> = tasks.iter().map(|task| &*task.id).collect();
            return Err(Error::invalid(format!("the suite has no task {unknown}"))
                .hint(format!("it has {}", known.join(", "))));
        }
        tasks.retain(|task| {
            only.is_empty() || only.iter().any(|id| task.id.eq_ignore_ascii_case(id))
        });
        let hide = inner_paths(&file.hide, folder)?;
        let name = file
            .name
            .filter(|name| !name.trim().is_empty())
            .unwrap_or_else(|| name_of(folder));
        Ok(Self {
            folder: folder.to_owned(),
            name,
            needs: file.needs,
            prepare: file.prepare,
            install: file.install,
            install_at: file.install_at,
            borrow: inner_paths(&file.borrow, folder)?,
            hide,
            tasks,
        })
    }

    /// The suite's folder of this name and then the task's, of those that exist.
    pub fn layers(&self, task: &Task, name: &str) -> Vec<PathBuf> {
        [&self.folder, &task.folder]
            .map(|folder| folder.join(name))
            .into_iter()
            .filter(|layer| layer.is_dir())
            .collect()
    }
}

impl Task {
    fn read(folder: PathBuf, suite: &Path, usual: &Check) -> Result<Self> {
        let (id, path) = (name_of(&folder), in_any_case(&folder.join("statement.md")));
        let file: TaskFile = read_toml(&folder.join("task.toml"))?;
        let statement = tidy(&text::read(&path).at("read", &path)?);
        let mut check = file.check.unwrap_or_else(|| usual.clone());
        check.takes = inner_paths(&check.takes, &folder)?;
        let problem = if !id.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
            || id.starts_with('-')
        {
            "the folder's name is the task's id, and may hold only letters, digits, `-`, `_` and `.`"
        } else if statement.is_empty() || statement.len() > MAX_STATEMENT {
            "statement.md must have from 1 to 30,000 bytes"
        } else if statement.contains(['\u{fffd}', '\0']) {
            "statement.md has bytes that are not UTF-8; save it in that encoding"
        } else if !(1..=5).contains(&file.difficulty) {
            "the difficulty is 1 to 5"
        } else if check.command.is_some() != check.tests.is_empty() {
            "[check] needs either `command` or `tests`, here or in suite.toml"
        } else {
            let has_folder = [suite, &folder]
                .iter()
                .any(|above| above.join("base").is_dir());
            let base = file
                .base
                .or_else(|| (!has_folder).then(|| format!("bench/{id}-base")));
            let version = sha256(&statement)[..12].to_owned();
            return Ok(Self {
                solution_removes: inner_paths(&file.solution_removes, &folder)?,
                commit: file.commit,
                flags: file.flags,
                id,
                folder,
                statement,
                version,
                difficulty: file.difficulty,
                base,
                check,
            });
        };
        Err(Error::invalid(format!("{}: {problem}", folder.display())).hint(FORMAT))
    }
}

/// How an editor or a checkout ends lines and composes accents must not make a new version.
fn tidy(statement: &str) -> String {
    let statement = statement.replace("\r\n", "\n");
    let lines: Vec<&str> = statement.split(['\n', '\r']).map(str::trim_end).collect();
    lines.join("\n").trim().nfc().collect()
}

fn name_of(folder: &Path) -> String {
    folder
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = text::read_settings(&in_any_case(path))
        .at("read", path)
        .map_err(|error| error.hint(FORMAT))?;
    toml::from_str(&text).map_err(|error| {
        Error::invalid(format!(
            "{}: {}",
            path.display(),
            error.to_string().trim_end()
        ))
        .hint(FORMAT)
    })
}

/// Lab deletes these in a workspace, so none may lead out of it.
fn inner_paths(written: &[String], source: &Path) -> Result<Vec<String>> {
    let inner = |path: &String| {
        let plain = path
            .replace('\\', "/")
            .trim_start_matches("./")
            .trim_end_matches('/')
            .to_owned();
        let inside = Path::new(&plain)
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        (inside && !plain.is_empty())
            .then_some(plain)
            .ok_or_else(|| {
                Error::invalid(format!(
                    "{}: `{path}` is not a path inside the workspace",
                    source.display()
                ))
                .hint(FORMAT)
            })
    };
    written.iter().map(inner).collect()
}
