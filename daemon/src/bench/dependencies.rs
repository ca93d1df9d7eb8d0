//! A project's installed dependencies: made once, and given to each workspace and each check as its own.

use std::fs;
use std::path::{Path, PathBuf};

use lab_protocol::{Cause, Error, Result};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::plan::Setting;
use super::programs;
use crate::core::Request;
use crate::core::git;

/// A script or a pointer is no larger.
const MAX_REWRITTEN: u64 = 1 << 18;

#[derive(Default)]
pub struct Dependencies {
    /// The project that they were installed in.
    from: PathBuf,
    /// From its top.
    pub paths: Vec<String>,
    _folder: Option<TempDir>,
}

impl Dependencies {
    /// Those that a suite's `borrow` or `install` gives to all its tasks.
    pub fn of_suite(request: &Request, setting: &Setting) -> Result<Self> {
        let (suite, project) = (&setting.suite, &setting.project.worktree);
        if let Some(lost) = suite
            .borrow
            .iter()
            .find(|path| !project.join(path).exists())
        {
            return Err(Error::invalid(format!(
                "the suite borrows {lost}, which this project does not have"
            ))
            .hint("install the project's dependencies first"));
        }
        let Some(command) = &suite.install else {
            return Ok(Self {
                from: project.clone(),
                paths: suite.borrow.clone(),
                _folder: None,
            });
        };
        let folder = request.core.scratch.folder()?;
        git::export(
            request,
            project,
            Some(suite.install_at.as_deref().unwrap_or("HEAD")),
            folder.path(),
        )?;
        // Some packages take their version from git.
        git::commit_all(request, folder.path(), &[])?;
        let made = Self::made_by(folder.path(), || {
            programs::run_step(request, "install", command, setting, "", folder.path())
        })?;
        Ok(Self {
            _folder: Some(folder),
            ..made
        })
    }

    /// Those that `install` adds to a folder.
    pub fn made_by(folder: &Path, install: impl FnOnce() -> Result<()>) -> Result<Self> {
        let before = found_in(folder);
        install()?;
        let paths = found_in(folder)
            .into_iter()
            .filter(|path| !before.contains(path))
            .collect();
        Ok(Self {
            from: folder.to_owned(),
            paths,
            ..Self::default()
        })
    }

    pub fn hold(&self, file: &str) -> bool {
        self.paths
            .iter()
            .any(|path| Path::new(file).starts_with(path))
    }

    /// What points into the project that they were installed in, as an editable install does, now points into `project`.
    pub fn copy_to(&self, project: &Path) -> Result<()> {
        let [old, new] = [&self.from, project].map(|top| top.to_string_lossy().into_owned());
        let wanted = self.paths.iter().filter(|path| {
            project.join(path).parent().is_some_and(Path::is_dir)
                && project.join(path).symlink_metadata().is_err()
        });
        for entry in wanted
            .collect::<Vec<_>>()
            .into_iter()
            .flat_map(|path| WalkDir::new(self.from.join(path)))
        {
            let entry = entry.at("list", &self.from)?;
            let (source, inside) = (entry.path(), entry.path().strip_prefix(&self.from)?);
            let target = project.join(inside);
            let may_point = lab_stacks::may_name_its_project(&lab_base::paths::text(inside))
                && entry
                    .metadata()
                    .is_ok_and(|file| file.len() < MAX_REWRITTEN);
            let copied = if source.is_dir() && (entry.depth() == 0 || entry.file_type().is_dir()) {
                fs::create_dir(&target)
            } else if entry.file_type().is_symlink() {
                fs::read_link(source).and_then(|to| {
                    git::link(
                        &to.strip_prefix(&self.from)
                            .map_or(to.clone(), |own| project.join(own)),
                        &target,
                    )
                })
            } else if let Some(text) = may_point
                .then(|| fs::read_to_string(source).ok())
                .flatten()
                .filter(|text| text.contains(&old))
            {
                fs::copy(source, &target).and_then(|_| fs::write(&target, text.replace(&old, &new)))
            } else {
                // Through a hard link, an agent's edit would reach the check and every other trial.
                fs::copy(source, &target).map(drop)
            };
            copied.at("copy", source)?;
        }
        Ok(())
    }
}

/// The files and folders that are named as installed ones are.
pub fn found_in(project: &Path) -> Vec<String> {
    let (mut walk, mut found) = (
        WalkDir::new(project)
            .min_depth(1)
            .max_depth(5)
            .sort_by_file_name()
            .into_iter(),
        Vec::new(),
    );
    while let Some(entry) = walk.next() {
        let Ok(entry) = entry else { continue };
        let name = entry.file_name().to_string_lossy();
        let is_installed = lab_stacks::is_installed(&name);
        found.extend(
            entry
                .path()
                .strip_prefix(project)
                .ok()
                .filter(|_| is_installed)
                .map(lab_base::paths::text),
        );
        if entry.file_type().is_dir()
            && (is_installed || name.starts_with('.') || lab_stacks::is_generated(&name))
        {
            walk.skip_current_dir();
        }
    }
    found
}
