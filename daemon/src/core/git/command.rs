//! Running git in a folder, whatever repository the caller's environment points at.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lab_protocol::{Error, Result};

use crate::core::Request;
use crate::core::process::Program;

const MAX_OUTPUT: usize = 256 << 20;

/// The author of the commits that Lab makes in its workspaces.
pub const FIXED_EMAIL: &str = "lab@localhost";

#[derive(Clone)]
pub struct Git<'a> {
    request: &'a Request,
    folder: PathBuf,
    env: BTreeMap<String, String>,
}

impl<'a> Git<'a> {
    pub fn new(request: &'a Request, folder: &Path) -> Self {
        let mut env = request.env();
        env.retain(|name, _| {
            !name.starts_with("GIT_") || name.starts_with("GIT_CONFIG") || name == "GIT_EXEC_PATH"
        });
        env.insert("GIT_OPTIONAL_LOCKS".into(), "0".into());
        Self {
            request,
            folder: folder.to_owned(),
            env,
        }
    }

    #[must_use]
    pub(super) fn with(mut self, name: &str, value: &str) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    #[must_use]
    pub(super) fn with_index(self, file: &Path) -> Self {
        self.with("GIT_INDEX_FILE", &file.to_string_lossy())
    }

    /// Commits under a fixed name and date.
    #[must_use]
    pub(super) fn with_fixed_author(self) -> Self {
        ["AUTHOR", "COMMITTER"].iter().fold(self, |git, role| {
            let fields = [
                ("NAME", "Lab"),
                ("EMAIL", FIXED_EMAIL),
                ("DATE", "2000-01-01T00:00:00Z"),
            ];
            fields.iter().fold(git, |git, (field, value)| {
                git.with(&format!("GIT_{role}_{field}"), value)
            })
        })
    }

    pub fn run(&self, args: &[&str]) -> Result<String> {
        self.feed(args, String::new())
    }

    pub fn line(&self, args: &[&str]) -> Result<String> {
        Ok(self.run(args)?.trim_end_matches(['\r', '\n']).to_owned())
    }

    /// The fields of a command that was given `-z`, in which no name is quoted.
    pub fn fields(&self, args: &[&str]) -> Result<Vec<String>> {
        Ok(self
            .run(args)?
            .split_terminator('\0')
            .map(String::from)
            .collect())
    }

    pub fn feed(&self, args: &[&str], stdin: String) -> Result<String> {
        let settings = [
            "core.fsmonitor=false",
            "core.hooksPath=/dev/null",
            "core.quotePath=false",
            "core.splitIndex=false",
            "core.safecrlf=false",
        ];
        let argv = ["git"]
            .into_iter()
            .chain(settings.iter().flat_map(|setting| ["-c", setting]))
            .chain(args.iter().copied());
        let program = Program {
            stdin,
            keep: MAX_OUTPUT,
            ..Program::new(argv, &self.folder, self.env.clone())
        };
        let finished = program.run(&self.request.cancel)?;
        if !finished.succeeded() || finished.truncated {
            let cause = finished.stderr.trim();
            return Err(Error::failed(format!(
                "`git {}` failed in {}: {cause}",
                args[0],
                self.folder.display()
            )));
        }
        Ok(finished.stdout)
    }

    /// The id and the text of each of the named blobs that the repository has.
    pub fn blobs(&self, names: &[&str]) -> Result<Vec<(String, String)>> {
        // Sizes are of bytes that may not be UTF-8, so a mark that no file holds tells the blobs apart.
        let mark = uuid::Uuid::new_v4().to_string();
        let format = format!("--batch={mark}%(objecttype) %(objectname)");
        let all = self.feed(
            &["cat-file", &format],
            names.iter().flat_map(|name| [name, "\n"]).collect(),
        )?;
        let blobs = all
            .split(&mark)
            .filter_map(|object| object.strip_prefix("blob ")?.split_once('\n'));
        Ok(blobs
            .map(|(id, text)| {
                (
                    id.to_owned(),
                    text.trim_start_matches('\u{feff}').to_owned(),
                )
            })
            .collect())
    }

    /// The commit that a branch, tag or other revision names.
    pub fn commit(&self, name: &str) -> Result<String> {
        self.run(&["rev-parse", "--git-dir"])?;
        self.line(&[
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &format!("{name}^{{commit}}"),
        ])
        .map_err(|_| {
            Error::invalid(format!(
                "`{name}` is no commit of the repository at {}",
                self.folder.display()
            ))
            .hint("name a branch, a tag or a commit")
        })
    }

    /// Writes a tree's files, or only those named, into a folder. It overwrites the index, so that must
    /// be a scratch one.
    pub(super) fn check_out(&self, tree: &str, only: Option<&[&str]>, into: &Path) -> Result<()> {
        self.run(&["read-tree", "--no-sparse-checkout", tree])?;
        let prefix = format!("--prefix={}/", into.display());
        match only {
            None => self.run(&["checkout-index", &prefix, "--all"]),
            Some(paths) => self.feed(
                &["checkout-index", &prefix, "-z", "--stdin"],
                paths.iter().flat_map(|path| [path, "\0"]).collect(),
            ),
        }
        .map(drop)
    }
}
