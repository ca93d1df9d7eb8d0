//! Where a task's project is.

use std::path::{Path, PathBuf};

use lab_protocol::{Checkout, Project, Result};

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
        place.follow_worktree(request)?;
        Ok(place)
    }

    /// After `git worktree move`, git's own folder for the worktree still has its old name.
    fn follow_worktree(&self, request: &Request) -> Result<()> {
        let Project { root, worktree } = &self.project;
        let Some(own) = Checkout::at(worktree).filter(|_| root != worktree) else {
            return Ok(());
        };
        let open = request
            .core
            .store
            .read(|db| super::sql::open_worktrees(db, &self.project.key()))?;
        let was_here = |old: &&String| {
            Path::new(old).file_name() == own.git_dir.file_name() && !Path::new(old).exists()
        };
        open.iter().find(was_here).map_or(Ok(()), |old| {
            request
                .core
                .store
                .write(|db| super::sql::move_worktree(db, old, &worktree.to_string_lossy()))
        })
    }
}
