//! Where a task's project is.

use std::path::{Path, PathBuf};

use lab_protocol::{Project, Result};

use crate::core::{Request, project};

pub struct TaskFolder {
    pub project: Project,
    /// Where builds run: the nearest folder with a `lab.toml`, or else with a project file.
    pub folder: PathBuf,
}

impl TaskFolder {
    pub fn of(request: &Request, folder: &Path) -> Result<Self> {
        let start = request.context.folder(if folder == Path::new("") {
            Path::new(".")
        } else {
            folder
        })?;
        let project = project::of(&request.context, &start);
        let inside = start
            .ancestors()
            .take_while(|dir| dir.starts_with(&project.worktree));
        Ok(Self {
            folder: project::marked(inside)
                .unwrap_or(&project.worktree)
                .to_owned(),
            project,
        })
    }

    /// The same, for a command that goes by the record of tasks, which is first brought up to the project's files.
    pub fn consulted(job: &super::TasksJob, request: &Request, folder: &Path) -> Result<Self> {
        let place = Self::of(request, folder)?;
        super::views::consult(job, &place.project.key());
        Ok(place)
    }
}
