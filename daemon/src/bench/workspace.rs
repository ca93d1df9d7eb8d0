//! The files that a trial starts from, and those that its check sees.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lab_agents::activity::CANARY;
use lab_agents::model::Client;
use lab_base::{file, text};
use lab_protocol::tasks::Condition;
use lab_protocol::{Cause, Error, Result, sha256};
use tempfile::TempDir;

use super::dependencies::Dependencies;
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
    /// What the suite installed for all tasks, and what its `prepare` added here.
    shared: Arc<Dependencies>,
    own: Dependencies,
}

impl Base {
    pub fn make(
        request: &Request,
        setting: &Setting,
        task: &Task,
        shared: &Arc<Dependencies>,
    ) -> Result<Self> {
        let folder = Self::sources(request, setting, task)?;
        let (root, suite) = (folder.path(), &setting.suite);
        let own = Dependencies::made_by(root, || {
            let Some(command) = &suite.prepare else {
                return Ok(());
            };
            shared.copy_to(root)?;
            programs::run_step(request, "prepare", command, setting, &task.id, root)
        })?;
        suite
            .hide
            .iter()
            .try_for_each(|path| remove(root, path.as_ref()))?;
        Ok(Self {
            check_digest: check_digest(setting, task)?,
            vetted: false,
            shared: shared.clone(),
            own,
            folder,
        })
    }

    /// Copies it, less its dependencies.
    pub fn copy_sources(&self, into: &Path) -> Result<()> {
        let mut files = sources::all(self.path())?;
        files.retain(|file| !self.own.hold(file));
        git::copy(self.path(), &files, into)
    }

    /// Says which paths those are.
    fn copy_dependencies(&self, into: &Path) -> Result<Vec<String>> {
        self.own.copy_to(into)?;
        self.shared.copy_to(into)?;
        Ok([&self.own.paths[..], &self.shared.paths].concat())
    }

    /// With the task's solution over it.
    pub fn solved(&self, request: &Request, task: &Task) -> Result<TempDir> {
        let solved = request.core.scratch.folder()?;
        self.copy_sources(solved.path())?;
        task.solution_removes
            .iter()
            .try_for_each(|path| remove(solved.path(), path.as_ref()))?;
        copy_all(&task.folder.join("solution"), solved.path())?;
        Ok(solved)
    }

    /// Its files before anything is prepared.
    pub fn sources(request: &Request, setting: &Setting, task: &Task) -> Result<TempDir> {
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
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// A fresh repository with one commit, away from the suite, the project and Lab's own files.
pub struct Workspace {
    pub path: PathBuf,
    baseline: String,
    /// What is no part of the work.
    apart: Vec<String>,
    _around: TempDir,
}

impl Workspace {
    /// It has no repository until it is [committed](Self::commit).
    pub fn make(
        request: &Request,
        base: &Base,
        variant: Option<&Path>,
        condition: Condition,
    ) -> Result<Self> {
        let temp = ["TMPDIR", "TEMP"]
            .iter()
            .find_map(|name| request.tools().var(name));
        let temp = request.context.folder(temp.unwrap_or("/tmp"))?;
        let around = tempfile::Builder::new()
            .prefix(PREFIX)
            .tempdir_in(&temp)
            .at("create a folder in", &temp)?;
        let path = around.path().join("work");
        base.copy_sources(&path)?;
        variant.map_or(Ok(()), |files| {
            git::copy(files, &variant_files(files)?, &path)
        })?;
        let mut apart = base.copy_dependencies(&path)?;
        apart.push(conditions::settings_file(Client::usual()).into());
        if condition.hides_reference() {
            let references = conditions::references(&path, &Config::read(&path)?);
            references
                .iter()
                .filter_map(|file| file.strip_prefix(&path).ok())
                .try_for_each(|file| remove(&path, file))?;
        }
        Ok(Self {
            path,
            baseline: String::new(),
            apart,
            _around: around,
        })
    }

    pub fn commit(&mut self, request: &Request) -> Result<()> {
        self.baseline = git::commit_all(request, &self.path, &self.apart)?;
        let apart = self.apart.iter().map(|path| format!("/{path}\n"));
        let lines: String = apart
            .chain(
                lab_stacks::all(|stack| stack.generated)
                    .filter(|name| name.contains("cache"))
                    .map(|name| format!("{name}/\n")),
            )
            .collect();
        let exclude = self.path.join(".git/info/exclude");
        file::replace(&exclude, lines.as_bytes(), file::Kind::View).at("write", &exclude)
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
    files.retain(|file| !base.own.hold(file) && !base.shared.hold(file));
    if !takes.is_empty() {
        base.copy_sources(root)?;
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
    // One that the base has too is the suite's own.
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
    base.copy_dependencies(root)?;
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
    digest(&setting.suite.layers(task, "check"), sources::unignored)
}

/// A variant's own .gitignore is one of its files, and hides none of them.
pub fn variant_files(folder: &Path) -> Result<Vec<String>> {
    let is_litter = |file: &str| {
        [".DS_Store", "Thumbs.db", "desktop.ini"].contains(&lab_base::paths::file_name(file))
    };
    let mut files = sources::all(folder)?;
    files.retain(|file| !Path::new(file).starts_with(".git") && !is_litter(file));
    if files.is_empty() {
        return Err(
            Error::invalid(format!("the variant {} has no file", folder.display()))
                .hint("a name with no folder is the base as it is"),
        );
    }
    Ok(files)
}

/// Refuses a variant's file that would lie beside the base's, where it was meant to replace it.
pub fn ensure_same_case(variant: &Path, base: &Path) -> Result<()> {
    for file in variant_files(variant)? {
        let (own, theirs) = (
            base.join(&file),
            lab_base::paths::in_any_case(&base.join(&file)),
        );
        if own != theirs {
            let name = theirs.file_name().unwrap_or_default().display();
            return Err(Error::invalid(format!(
                "{file} of {} would not replace the base's {name}",
                variant.display()
            ))
            .hint("give it the same letter case"));
        }
    }
    Ok(())
}

/// Of the files that some layers give. It is the same wherever they are, and whatever their line ends.
pub fn digest(layers: &[PathBuf], list: fn(&Path) -> Result<Vec<String>>) -> Result<String> {
    let mut digests = BTreeMap::new();
    for layer in layers {
        for file in list(layer)? {
            let path = layer.join(&file);
            let mut bytes = fs::read_link(&path)
                .map(|to| to.into_os_string().into_encoded_bytes())
                .or_else(|_| fs::read(&path))
                .at("read", &path)?;
            if !bytes.contains(&0) {
                bytes.retain(|byte| *byte != b'\r');
            }
            digests.insert(file, sha256(bytes));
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
