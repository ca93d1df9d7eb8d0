//! A study's task, and the workspace that an agent gets for it.

use std::path::{Path, PathBuf};

use lab_protocol::study::{GetRubric, Level, Prepare, Prepared};
use lab_protocol::{Cause, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::json;
use crate::core::{Request, git};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub id: String,
    pub level: Level,
    pub title: String,
    prompt: String,
    pub rubric: Rubric,
    /// Like `hidden`, it starts at the folder of the task's file.
    fixture: PathBuf,
    /// A commit of the repository that holds the fixture. Without it, the files on disk are taken.
    base: Option<String>,
    pub test: Vec<String>,
    /// Files that are laid over a copy of the work before `hidden_test` runs.
    pub hidden: Option<PathBuf>,
    pub hidden_test: Option<Vec<String>>,
    /// Seconds for each test command.
    #[serde(default = "ten_minutes")]
    pub timeout: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Rubric {
    pub necessary_files: Vec<String>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

fn ten_minutes() -> u32 {
    600
}

impl Task {
    pub fn load(request: &Request, file: &Path) -> Result<Self> {
        let file = request.context.path(file)?;
        let mut task: Self = json::read(&file)?;
        if [&task.id, &task.title, &task.prompt]
            .iter()
            .any(|text| text.trim().is_empty())
            || task.test.is_empty()
        {
            return Err(json::malformed(
                &file,
                "id, title, prompt and test must not be empty",
            ));
        }
        let beside = |path: &Path| request.context.folder(file.with_file_name("").join(path));
        task.fixture = beside(&task.fixture)?;
        task.hidden = task.hidden.as_deref().map(beside).transpose()?;
        let file = dunce::canonicalize(&file).at("open", &file)?;
        if task
            .hidden
            .iter()
            .chain([&file])
            .any(|private| private.starts_with(&task.fixture))
        {
            return Err(json::malformed(
                &file,
                "the fixture holds the rubric or the hidden tests, so the agent would see them",
            ));
        }
        Ok(task)
    }

    /// The text of TASK.md.
    pub fn statement(&self) -> String {
        format!("# {}\n\n{}\n", self.title.trim(), self.prompt.trim())
    }
}

pub fn prepare(request: &Request, call: Prepare) -> Result<Prepared> {
    let task = Task::load(request, &call.task)?;
    let dir = request.context.path(call.dir)?;
    let baseline_revision = git::create(&dir, |staged| {
        git::export(request, &task.fixture, task.base.as_deref(), staged)?;
        json::put(&staged.join("TASK.md"), task.statement())?;
        git::commit_all(request, staged, &[])
    })?;
    request.commit(|_| {
        Ok(Prepared {
            task_id: task.id,
            workspace: dir,
            baseline_revision,
        })
    })
}

pub fn rubric(request: &Request, call: GetRubric) -> Result<Value> {
    Ok(serde_json::to_value(
        Task::load(request, &call.task)?.rubric,
    )?)
}
