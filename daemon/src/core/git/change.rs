//! The change in a working tree: committed, staged, unstaged and untracked, less what git ignores.

use std::fs;
use std::path::{Path, PathBuf};

use lab_base::file;
use lab_protocol::ledger::{FileChange, ReviewFile};
use lab_protocol::{Cause, Checkout, Error, Result};
use tempfile::TempDir;

use super::{Git, sources};
use crate::core::Request;

/// Agents' own records, which are no part of anyone's change.
const LEFT_OUT: [&str; 2] = [".pi", ".comprehension"];
/// Plumbing, so that no setting of the user's changes the form of the output.
const DIFF: [&str; 4] = ["diff-index", "--cached", "--find-renames", "--no-ext-diff"];

/// The working tree as it was at one moment, staged in an index and an object store of Lab's own.
pub struct Change<'a> {
    git: Git<'a>,
    root: PathBuf,
    /// A commit, or the empty tree.
    base: String,
    scratch: TempDir,
}

impl<'a> Change<'a> {
    /// `root` is the top of a checkout. With no `base`, every file is new.
    pub fn since(request: &'a Request, root: &Path, base: Option<&str>) -> Result<Self> {
        let change = Self::unstaged(request, root, base)?;
        change.stage()?;
        Ok(change)
    }

    /// One that is only shown, and so copies no file that is too large for that.
    pub fn to_show(request: &'a Request, root: &Path, base: Option<&str>) -> Result<Self> {
        let change = Self::unstaged(request, root, base)?;
        let git = &change.git;
        let changed = git.fields(&[
            "ls-files",
            "--others",
            "--modified",
            "--exclude-standard",
            "-z",
        ])?;
        let is_large = |path: &&String| {
            root.join(path)
                .symlink_metadata()
                .is_ok_and(|found| found.is_file() && found.len() > sources::MAX_BYTES)
        };
        for path in changed.iter().filter(is_large) {
            let stand_in = git.feed(&["hash-object", "-w", "--stdin"], path.clone())?;
            let entry = format!("100644,{},{path}", stand_in.trim());
            git.run(&[
                "update-index",
                "--add",
                "--replace",
                "--cacheinfo",
                &entry,
                "--assume-unchanged",
                "--",
                path,
            ])?;
        }
        change.stage()?;
        Ok(change)
    }

    fn unstaged(request: &'a Request, root: &Path, base: Option<&str>) -> Result<Self> {
        if Checkout::at(root).is_none() {
            return Err(Error::invalid(format!(
                "{} is not the top of a git checkout",
                root.display()
            ))
            .hint("name the folder that holds .git"));
        }
        let git = Git::new(request, root);
        let scratch = request.core.scratch.folder()?;
        let [index, objects] = ["index", "objects"].map(|name| scratch.path().join(name));
        let own = |name| {
            git.line(&["rev-parse", "--git-path", name])
                .map(|path| root.join(path))
        };
        let (own_index, own_objects) = (own("index")?, own("objects")?);
        if let Ok(found) = own_index.metadata() {
            // Git trusts no entry that is as new as the index, so the copy must keep its age.
            fs::copy(&own_index, &index).at("copy", &own_index)?;
            fs::File::options()
                .write(true)
                .open(&index)?
                .set_modified(found.modified()?)
                .at("date", &index)?;
        }
        file::replace(
            &objects.join("info/alternates"),
            own_objects.as_os_str().as_encoded_bytes(),
            file::Kind::View,
        )
        .at("write in", &objects)?;
        let base = match base {
            Some(name) => git.commit(name)?,
            None => git.line(&["hash-object", "-t", "tree", "--stdin"])?,
        };
        let git = git
            .with_index(&index)
            .with("GIT_OBJECT_DIRECTORY", &objects.to_string_lossy());
        let change = Self {
            git,
            root: root.to_owned(),
            base,
            scratch,
        };
        change.unhide()?;
        Ok(change)
    }

    /// Git overlooks edits to a file marked assume-unchanged or skip-worktree. An absent one is sparse.
    fn unhide(&self) -> Result<()> {
        let listed = self.git.fields(&["ls-files", "-v", "-z"])?;
        let marked = listed
            .iter()
            .filter_map(|entry| entry.split_once(' '))
            .filter(|(tag, _)| ["h", "s", "S"].contains(tag));
        let paths: String = marked
            .filter(|(_, path)| self.root.join(path).is_file())
            .flat_map(|(_, path)| [path, "\0"])
            .collect();
        for mark in ["--no-assume-unchanged", "--no-skip-worktree"]
            .into_iter()
            .filter(|_| !paths.is_empty())
        {
            self.git
                .feed(&["update-index", mark, "-z", "--stdin"], paths.clone())?;
        }
        Ok(())
    }

    /// A scaffold may leave a repository of its own inside the work. Git looks into such a folder only if
    /// the index has an entry there, so each gets one, which `git add` then drops as deleted.
    fn open_nested(&self) -> Result<()> {
        let mut untracked =
            self.git
                .fields(&["ls-files", "--others", "--exclude-standard", "-z"])?;
        untracked.retain(|path| path.ends_with('/') && self.root.join(path).join(".git").is_dir());
        for folder in &untracked {
            let empty = self.git.line(&["hash-object", "-w", "--stdin"])?;
            self.git.run(&[
                "update-index",
                "--add",
                "--cacheinfo",
                &format!("100644,{empty},{folder}.lab-entry"),
            ])?;
        }
        if untracked.is_empty() {
            Ok(())
        } else {
            self.open_nested()
        }
    }

    fn stage(&self) -> Result<()> {
        self.open_nested()?;
        self.git.run(&["add", "--all"])?;
        self.git
            .run(
                &[
                    &[
                        "rm",
                        "-r",
                        "--cached",
                        "--force",
                        "--quiet",
                        "--ignore-unmatch",
                        "--",
                    ],
                    &LEFT_OUT[..],
                ]
                .concat(),
            )
            .map(drop)
    }

    fn diff(&self, options: &[&str]) -> Result<Vec<String>> {
        let excluded = LEFT_OUT.map(|name| format!(":(exclude){name}"));
        let scope = [&self.base, "--", &excluded[0], &excluded[1]];
        self.git.fields(&[&DIFF, options, &scope].concat())
    }

    /// Every file of the working tree, changed or not.
    pub fn paths(&self) -> Result<Vec<String>> {
        self.git.fields(&["ls-files", "-z"])
    }

    /// The changed files, each with its text before and after.
    pub fn sources(&self) -> Result<Vec<ReviewFile>> {
        let mut fields = self.diff(&["--raw", "-z"])?.into_iter();
        let (mut changed, mut modes) = (Vec::new(), Vec::new());
        while let (Some(entry), Some(path)) = (fields.next(), fields.next()) {
            let words: Vec<&str> = entry.trim_start_matches(':').split(' ').collect();
            modes.push(match (words[0], words[1]) {
                ("100644", "100755") => Some("made executable"),
                ("100755", "100644") => Some("no longer executable"),
                (old, new) if old != new && ![old, new].contains(&"000000") => {
                    Some("now another kind of file")
                }
                _ => None,
            });
            changed.push(match &words[4][..1] {
                "A" => (FileChange::Added, None, path),
                "D" => (FileChange::Deleted, Some(path.clone()), path),
                "R" => (
                    FileChange::Renamed,
                    Some(path),
                    fields.next().unwrap_or_default(),
                ),
                _ => (FileChange::Modified, Some(path.clone()), path),
            });
        }
        let before = self.scratch.path().join("before");
        let old_paths: Vec<&str> = changed
            .iter()
            .filter_map(|(_, old, _)| old.as_deref())
            .collect();
        let git = self
            .git
            .clone()
            .with_index(&self.scratch.path().join("base-index"));
        git.check_out(&self.base, Some(&old_paths), &before)?;
        let files = changed
            .into_iter()
            .zip(modes)
            .map(|((change, old, path), mode)| {
                let now = (change != FileChange::Deleted).then(|| self.root.join(&path));
                let file =
                    sources::pair(path, change, old.as_ref().map(|old| before.join(old)), now);
                ReviewFile {
                    mode: mode.map(String::from),
                    renamed_from: old.filter(|_| change == FileChange::Renamed),
                    ..file
                }
            });
        Ok(files.collect())
    }

    /// Writes `repository/`, a plain copy of the files, and `diff.patch`, which `git apply` takes.
    pub fn freeze(&self, into: &Path) -> Result<()> {
        let tree = self.git.line(&["write-tree"])?;
        let (present, absent): (Vec<_>, Vec<_>) = self
            .paths()?
            .into_iter()
            .partition(|path| self.root.join(path).symlink_metadata().is_ok());
        if let Some(path) = absent
            .iter()
            .find(|path| path.contains(char::REPLACEMENT_CHARACTER))
        {
            return Err(
                Error::invalid(format!("the name of {path} is not UTF-8")).hint("rename the file")
            );
        }
        super::copy(&self.root, &present, &into.join("repository"))?;
        self.diff(&[
            "--patch",
            "--binary",
            &format!("--output={}", into.join("diff.patch").display()),
        ])?;
        self.stage()?;
        if self.git.line(&["write-tree"])? != tree {
            return Err(Error::failed(format!(
                "{} changed while it was being frozen",
                self.root.display()
            ))
            .hint("stop whatever writes there, and name an output folder outside it"));
        }
        Ok(())
    }
}
