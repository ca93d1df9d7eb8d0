//! The files that a trial starts from, and those that its check sees.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use lab_agents::activity::CANARY;
use lab_base::{file, text};
use lab_protocol::tasks::Condition;
use lab_protocol::{Cause, Error, Result, sha256};
use tempfile::TempDir;

use super::plan::Setting;
use super::programs;
use super::suite::Task;
use crate::core::Request;
use crate::core::config::Config;
use crate::core::git::{self, Change, copy_all, sources};
use crate::tasks::conditions;
use lab_protocol::tasks::VIEWS;

/// How the folder around a workspace is named.
const PREFIX: &str = "lab-trial-";

/// A task's starting files, made once for all its trials and kept where no agent may look.
pub struct Base {
    folder: TempDir,
    /// Of the hidden check's files, as they were before any agent ran.
    pub check_digest: String,
    /// The check is known to run here, so from now on a missing program is the work's fault.
    pub vetted: bool,
}

impl Base {
    pub fn make(request: &Request, setting: &Setting, task: &Task) -> Result<Self> {
        let (folder, suite, project) = (
            request.core.scratch.folder()?,
            &setting.suite,
            &setting.project,
        );
        let root = folder.path();
        if let Some(base) = &task.base {
            git::export(request, &project.worktree, Some(base), root)?;
            // The ref may hold the suite itself, and the record of earlier trials.
            let own: Vec<PathBuf> = match suite.folder.strip_prefix(&project.worktree) {
                Ok(inside) if inside == Path::new("") => {
                    let tasks = fs::read_dir(root)
                        .at("list", root)?
                        .flatten()
                        .filter(|entry| entry.path().join("task.toml").exists());
                    tasks
                        .map(|entry| entry.file_name().into())
                        .chain(["suite.toml", "check"].map(Into::into))
                        .collect()
                }
                inside => inside.into_iter().map(Path::to_owned).collect(),
            };
            own.iter()
                .chain([&VIEWS.into()])
                .try_for_each(|path| remove(root, path))?;
        }
        suite
            .layers(task, "base")
            .iter()
            .try_for_each(|layer| git::export(request, layer, None, root))?;
        // An inventory is made from the installed API, and so is seldom committed.
        for file in conditions::references(&project.worktree, &Config::read(root)?) {
            if let Ok(inside) = file.strip_prefix(&project.worktree)
                && task.base.is_some()
                && file.is_file()
                && !root.join(inside).exists()
            {
                git::copy(
                    &project.worktree,
                    &[inside.to_string_lossy().into_owned()],
                    root,
                )?;
            }
        }
        if let Some(command) = &suite.prepare {
            let done =
                programs::of_suite(request, command, setting, task, root)?.run(&request.cancel)?;
            if !done.succeeded() {
                let said = programs::last_lines(&done);
                return Err(Error::failed(format!(
                    "the suite's `prepare` failed for {}:\n{said}",
                    task.id
                )));
            }
        }
        suite
            .hide
            .iter()
            .try_for_each(|path| remove(root, path.as_ref()))?;
        Ok(Self {
            folder,
            check_digest: check_digest(setting, task)?,
            vetted: false,
        })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// A fresh repository with one commit, away from the suite, the project and Lab's own files.
pub struct Workspace {
    pub path: PathBuf,
    baseline: String,
    _around: TempDir,
}

impl Workspace {
    pub fn make(request: &Request, base: &Base, condition: Condition) -> Result<Self> {
        let temp = ["TMPDIR", "TEMP"]
            .iter()
            .find_map(|name| request.tools().var(name));
        let temp = request.context.folder(temp.unwrap_or("/tmp"))?;
        let around = tempfile::Builder::new()
            .prefix(PREFIX)
            .tempdir_in(&temp)
            .at("create a folder in", &temp)?;
        let path = around.path().join("work");
        copy_all(base.path(), &path)?;
        if condition.hides_reference() {
            let references = conditions::references(&path, &Config::read(&path)?);
            references
                .iter()
                .filter_map(|file| file.strip_prefix(&path).ok())
                .try_for_each(|file| remove(&path, file))?;
        }
        let baseline = git::commit_all(request, &path)?;
        let (exclude, line) = (
            path.join(".git/info/exclude"),
            format!("/{}\n", conditions::settings_file()),
        );
        file::replace(&exclude, line.as_bytes(), file::Kind::View).at("write", &exclude)?;
        Ok(Self {
            path,
            baseline,
            _around: around,
        })
    }

    /// A copy of the work in `repository/`, with its `diff.patch` if git can still make one.
    pub fn freeze(&self, request: &Request) -> Result<TempDir> {
        let frozen = request.core.scratch.folder()?;
        let change = Change::since(request, &self.path, Some(&self.baseline));
        if change
            .and_then(|change| change.freeze(frozen.path()))
            .is_err()
        {
            // An agent that wrecks its repository has still had its try.
            fs::create_dir_all(&self.path).at("create", &self.path)?;
            copy_all(&self.path, &frozen.path().join("repository"))?;
        }
        Ok(frozen)
    }

    /// Removes one that a daemon which was killed left behind.
    pub fn remove_left_over(path: &Path) {
        let is_own = |around: &&Path| {
            around
                .file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
        };
        path.parent()
            .filter(is_own)
            .into_iter()
            .for_each(|around| drop(fs::remove_dir_all(around)));
    }
}

/// The base, with what the check takes from `work`, under the check's own files.
pub fn for_check(
    request: &Request,
    setting: &Setting,
    task: &Task,
    base: &Base,
    work: &Path,
) -> Result<TempDir> {
    let folder = request.core.scratch.folder()?;
    let (root, takes) = (folder.path(), &task.check.takes);
    let mut files = sources::all(work)?;
    if !takes.is_empty() {
        copy_all(base.path(), root)?;
        takes
            .iter()
            .try_for_each(|path| remove(root, path.as_ref()))?;
        files.retain(|file| takes.iter().any(|path| Path::new(file).starts_with(path)));
    }
    // The check's files would be written through a link, to wherever the agent pointed it.
    let stays_inside = |file: &String| {
        dunce::canonicalize(work.join(file))
            .is_ok_and(|real| real.starts_with(work) && real.is_file())
    };
    // One that the base has too is the suite's own, such as the interpreter of a virtual environment.
    let is_of_base = |file: &String| {
        fs::read_link(work.join(file))
            .is_ok_and(|to| fs::read_link(base.path().join(file)).is_ok_and(|same| same == to))
    };
    files.retain(|file| stays_inside(file) || is_of_base(file));
    git::copy(work, &files, root)?;
    // It says how the check's tests are built and run, which is not the agent's to choose.
    remove(root, crate::core::config::FILE.as_ref())?;
    if base.path().join(crate::core::config::FILE).exists() {
        git::copy(base.path(), &[crate::core::config::FILE.into()], root)?;
    }
    for layer in setting.suite.layers(task, "check") {
        let own = sources::unignored(&layer)?;
        own.iter()
            .try_for_each(|file| remove(root, file.as_ref()))?;
        git::copy(&layer, &own, root)?;
    }
    Ok(folder)
}

/// Whether the work holds a piece of a hidden check or of a solution that its base does not.
pub fn holds_hidden_text(base: &Base, work: &Path) -> Result<bool> {
    let holds = |path: PathBuf| {
        let bytes = if path.is_symlink() {
            Vec::new()
        } else {
            text::read_bytes(&path).unwrap_or_default()
        };
        memchr::memmem::find(&bytes, CANARY.as_bytes()).is_some()
    };
    Ok(sources::all(work)?
        .iter()
        .any(|file| holds(work.join(file)) && !holds(base.path().join(file))))
}

pub fn check_digest(setting: &Setting, task: &Task) -> Result<String> {
    let mut digests = BTreeMap::new();
    for layer in setting.suite.layers(task, "check") {
        for path in sources::unignored(&layer)?
            .iter()
            .map(|file| layer.join(file))
        {
            digests.insert(path.clone(), sha256(fs::read(&path).at("read", &path)?));
        }
    }
    Ok(sha256(format!("{digests:?}")))
}

/// Removes a file or a folder below `root`, unless `..` or a link puts it somewhere else.
fn remove(root: &Path, below: &Path) -> Result<()> {
    let path = root.join(below);
    let parent = path
        .parent()
        .filter(|_| path.file_name().is_some())
        .and_then(|parent| dunce::canonicalize(parent).ok());
    match path.symlink_metadata() {
        _ if path == root || !parent.is_some_and(|parent| parent.starts_with(root)) => Ok(()),
        Ok(found) if found.is_dir() => fs::remove_dir_all(&path).at("remove", &path),
        Ok(_) => fs::remove_file(&path).at("remove", &path),
        Err(_) => Ok(()),
    }
}
