//! Where a task's project is.

use std::path::{Path, PathBuf};

use lab_protocol::{Checkout, Project, Result};
use lab_stacks::Stack;

use crate::core::Request;
use crate::core::config::{self, VIEWS};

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
        let project = Project::of(&start);
        let in_git = Checkout::at(&project.worktree).is_some();
        let home = request.context.home_dir();
        // Without git nothing marks the top, so the search stops short of the home and the root's children.
        let above = || {
            start.ancestors().take_while(|dir| match in_git {
                true => dir.starts_with(&project.worktree),
                false => {
                    *dir == start || Some(*dir) != home.as_deref() && dir.components().count() > 2
                }
            })
        };
        let found = above()
            .find(|dir| dir.join(config::FILE).is_file())
            .or_else(|| {
                above().find(|dir| Stack::of(dir).next().is_some() || dir.join(VIEWS).is_dir())
            });
        let folder = found
            .unwrap_or(if in_git { &project.worktree } else { &start })
            .to_owned();
        Ok(Self {
            project: if in_git {
                project
            } else {
                Project::of(&folder)
            },
            folder,
        })
    }
}
