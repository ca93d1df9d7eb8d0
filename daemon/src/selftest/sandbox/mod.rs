//! A throwaway copy of a harness, with a home folder and an environment of its own.

mod blueprint;
pub mod checks;
mod git;
mod planner;
pub mod stand_ins;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

pub use blueprint::Blueprint;
use lab_base::{paths, pattern};
use lab_harness::audit::violations::Edit;
use lab_protocol::{Cause, Result};
use planner::{Entry, MAX_LINKS};
use tempfile::TempDir;

use super::subject::Subject;
use crate::core::process::{
    CancellationToken, Confinement, Network, Program, confinement_in_force, write_program,
};

/// Every Bash that starts in a sandbox reads this file first.
const BASH_START: &str = "bash-start.sh";

/// Each file and its size.
pub type State = Vec<(PathBuf, u64)>;

pub struct Sandbox {
    folder: TempDir,
    pub project: PathBuf,
    /// The client's own folder, in the sandbox's home.
    pub config: PathBuf,
    /// Where that has the transcripts.
    transcripts: PathBuf,
    pub env: BTreeMap<String, String>,
    /// The real project's path, and the copy's.
    roots: (String, String),
    /// The same for each file of the user's home that was copied for a hook.
    from_home: Vec<(String, String)>,
    real_home: Option<String>,
}

impl Sandbox {
    /// `suffix` is added to the name of the folder above the copy.
    pub fn new(subject: &Subject, suffix: &str) -> Result<Self> {
        let blueprint = subject.blueprint()?;
        let mut sandbox = Self::empty(subject, suffix)?;
        let home = paths::text(&sandbox.path("home"));
        sandbox.from_home = blueprint
            .from_home
            .iter()
            .map(|(real, inside)| (real.clone(), format!("{home}/{inside}")))
            .collect();
        sandbox.fill(&sandbox.project, blueprint.project.iter())?;
        sandbox.fill(&sandbox.path("home"), blueprint.home.iter())?;
        sandbox.set_bash_path(
            &[&sandbox.path("checks"), &blueprint.stand_ins.folder()],
            true,
        )?;
        git::mirror(&subject.root, &sandbox.project).at("prepare git in", &sandbox.project)?;
        Ok(sandbox)
    }

    /// Only the files that the audit reads, as nothing will run in it.
    pub fn for_audit(subject: &Subject) -> Result<Self> {
        let sandbox = Self::empty(subject, "")?;
        let files: BTreeMap<String, Entry> = subject
            .harness
            .files()
            .into_iter()
            .filter_map(|file| Some((planner::copy(&subject.root.join(&file))?, file)))
            .map(|(entry, file)| (file, entry))
            .collect();
        sandbox.fill(&sandbox.project, files.iter())?;
        Ok(sandbox)
    }

    fn empty(subject: &Subject, suffix: &str) -> Result<Self> {
        let folder = subject.scratch.folder()?;
        // A space in the real path breaks some hooks, and so it must in the copy.
        let above = if subject
            .root
            .parent()
            .is_some_and(|above| above.to_string_lossy().contains(' '))
        {
            "my work"
        } else {
            "work"
        };
        let project = folder
            .path()
            .join(format!("{above}{suffix}"))
            .join(subject.root.file_name().unwrap_or_default());
        let roots = (subject.env.cwd.clone(), paths::text(&project));
        let config = folder.path().join("home").join(subject.client.agent.home.1);
        let transcripts = config.join(subject.client.files.transcripts);
        let mut sandbox = Self {
            config,
            transcripts,
            folder,
            project,
            env: BTreeMap::new(),
            roots,
            from_home: Vec::new(),
            real_home: subject.env.vars.get("HOME").cloned(),
        };
        for path in [&sandbox.project, &sandbox.config, &sandbox.path("tmp")] {
            fs::create_dir_all(path).at("create", path)?;
        }
        let text = |name: &str| sandbox.path(name).to_string_lossy().into_owned();
        let mut env = subject.caller.kept.clone();
        let own = [
            (
                &["PATH"][..],
                [
                    text("checks"),
                    subject.blueprint()?.stand_ins.before(&subject.caller.path),
                ]
                .join(if cfg!(windows) { ";" } else { ":" }),
            ),
            (&["HOME", "USERPROFILE"], text("home")),
            (&["TMPDIR", "TEMP", "TMP"], text("tmp")),
            (
                &[subject.client.agent.home.0],
                subject
                    .client
                    .agent
                    .variable_for(&sandbox.config)
                    .to_string_lossy()
                    .into_owned(),
            ),
            (&["BASH_ENV"], paths::text(&sandbox.path(BASH_START))),
            (&["LAB_HOME"], text("lab")),
            (&["LAB_STAND_IN_LOG"], text("stand-ins.log")),
            (&["GIT_CEILING_DIRECTORIES"], text("")),
            (&["LAB_STAND_IN_EXIT", "GIT_OPTIONAL_LOCKS"], "0".into()),
        ];
        env.extend(
            own.iter().flat_map(|(names, value)| {
                names.iter().map(|name| (name.to_string(), value.clone()))
            }),
        );
        env.extend(
            lab_stacks::all(|stack| stack.offline_switches).map(|name| (name.into(), "1".into())),
        );
        env.extend(
            subject
                .root
                .join(".venv")
                .exists()
                .then(|| ("UV_NO_SYNC".into(), "1".into())),
        );
        sandbox.env = env;
        Ok(sandbox)
    }

    /// Git's launcher on Windows, and the profile of a login shell, put other folders before those that Bash is given.
    /// This has Bash put `folders` first again or, unless it `keeps_the_rest`, alone.
    pub fn set_bash_path(&self, folders: &[&Path], keeps_the_rest: bool) -> Result<()> {
        let as_bash_has_it = |folder: &&Path| {
            pattern!("^([A-Za-z]):")
                .replace(&paths::text(folder), "/$1")
                .into_owned()
        };
        let first = folders
            .iter()
            .map(as_bash_has_it)
            .collect::<Vec<_>>()
            .join(":");
        let line = format!(
            "PATH={}{}\n",
            shlex::try_quote(&first)?,
            if keeps_the_rest { ":$PATH" } else { "" }
        );
        let file = self.path(BASH_START);
        fs::write(&file, line).at("write", &file)
    }

    /// A path beside the project, such as `home` or `tmp`.
    pub fn path(&self, name: &str) -> PathBuf {
        name.split('/')
            .filter(|part| !part.is_empty())
            .fold(self.folder.path().to_owned(), |path, part| path.join(part))
    }

    /// A program that is confined to this sandbox.
    pub fn program(&self, argv: Vec<String>, network: Network) -> Program {
        let confinement = Confinement {
            writable: vec![self.folder.path().to_owned()],
            network,
        };
        Program {
            confinement: Some(confinement),
            ..Program::new(argv, &self.project, self.env.clone())
        }
    }

    /// Runs git in the copy, which gets a repository if it has none. A command that git refuses changes nothing.
    pub fn git(&self, args: &[&str]) -> Result<()> {
        let run = |args: &[&str]| {
            let argv = ["git"]
                .iter()
                .chain(args)
                .map(|word| (*word).to_owned())
                .collect();
            self.program(argv, Network::None)
                .run(&CancellationToken::new())
                .map(drop)
        };
        if !self.project.with_file_name(".git").exists() && !self.project.join(".git").exists() {
            run(&["init", "--quiet", "--template="])?;
        }
        let index = self.project.join(".git/index");
        if let Some(real) = index.read_link().ok().filter(|_| args[0] == "add") {
            fs::remove_file(&index)
                .and_then(|()| fs::copy(real, &index))
                .at("copy", &index)?;
        }
        run(args)
    }

    /// Puts the copy on a branch, at the commit that it is on.
    pub fn switch_to(&self, branch: &str) -> Result<()> {
        let (name, head) = (
            format!("refs/heads/{branch}"),
            self.project.join(".git/HEAD"),
        );
        if fs::read_to_string(head).is_ok_and(|head| head.trim() == format!("ref: {name}")) {
            return Ok(());
        }
        self.git(&["update-ref", &name, "HEAD"])?;
        self.git(&["symbolic-ref", "HEAD", &name])
    }

    /// `text` with the real project's path replaced by the copy's.
    pub fn relocate(&self, text: &str) -> String {
        let (real, copy) = &self.roots;
        let swap = |text: &str, real: &str, copy: &str| {
            let mut pieces = text.split(real);
            let start = pieces.next().unwrap_or_default().to_owned();
            let is_name = |c: char| c.is_alphanumeric() || "-_.".contains(c);
            pieces.fold(start, |done, rest| {
                let is_whole = !rest.starts_with(is_name) && !done.ends_with(is_name);
                format!("{done}{}{rest}", if is_whole { copy } else { real })
            })
        };
        let text = swap(text, real, copy);
        let text = self
            .from_home
            .iter()
            .fold(text, |text, (real, copy)| swap(&text, real, copy));
        if cfg!(windows) {
            swap(&text, &real.replace('/', "\\"), &copy.replace('/', "\\"))
        } else {
            text
        }
    }

    /// The same for a script, whose fixed files in /tmp move into the sandbox too.
    pub fn relocate_script(&self, text: &str) -> String {
        let tmp = paths::text(&self.path("tmp"));
        let in_tmp = pattern!(r#"(^|[\s"'=>:(|-])/tmp(?:/([^\s"'/;)|&]*)|(["']))"#);
        let relocate = |found: &regex::Captures| match found.get(2).map(|name| name.as_str()) {
            Some(name) => {
                let real = Path::new("/tmp").join(name);
                let is_in_use = !name.is_empty() && (real.is_dir() || which::which(&real).is_ok());
                if is_in_use {
                    found[0].to_owned()
                } else {
                    format!("{}{tmp}/{name}", &found[1])
                }
            }
            None => format!("{}{tmp}{}", &found[1], &found[3]),
        };
        in_tmp
            .replace_all(&self.relocate(text), relocate)
            .into_owned()
    }

    /// What a program printed, with the paths that the user knows.
    pub fn as_real(&self, text: &str) -> String {
        let text = text
            .replace(&self.roots.1, &self.roots.0)
            .replace(&*self.project.to_string_lossy(), &self.roots.0);
        let text = text.replace(&paths::text(&self.path("tmp")), "/tmp");
        text.replace(
            &paths::text(&self.path("home")),
            self.real_home.as_deref().unwrap_or("~"),
        )
    }

    pub fn apply(&self, edit: &Edit) -> Result<()> {
        for (file, text) in edit {
            let path = self.own(file)?;
            let _ = fs::remove_file(&path);
            if let Some(text) = text {
                let text = if text.starts_with("#!") {
                    self.relocate_script(text)
                } else {
                    text.clone()
                };
                path.parent()
                    .map_or(Ok(()), fs::create_dir_all)
                    .and_then(|()| write_program(&path, text.as_bytes()))
                    .at("write", &path)?;
            }
        }
        Ok(())
    }

    /// The copy's path for `inside`, once nothing on the way to it is a link to the real tree.
    pub fn own(&self, inside: &str) -> Result<PathBuf> {
        let mut path = self.project.clone();
        for part in paths::tidy(&format!("/{inside}"))
            .split('/')
            .filter(|part| !part.is_empty())
        {
            path.push(part);
            let Some(real) = path
                .read_link()
                .ok()
                .filter(|target| target.is_absolute() && !target.starts_with(self.folder.path()))
            else {
                continue;
            };
            let in_real_tree = Path::new(&self.roots.0).join(path.strip_prefix(&self.project)?);
            let replace = || -> io::Result<()> {
                fs::remove_file(&path).or_else(|_| fs::remove_dir(&path))?;
                match in_real_tree.read_link() {
                    // The project's own link leads where it always did.
                    Ok(_) => link(
                        Path::new(&self.relocate(&paths::real(&paths::text(&real)))),
                        &path,
                    ),
                    Err(_) if real.is_dir() => {
                        fs::create_dir(&path)?;
                        let children =
                            fs::read_dir(&real)?
                                .flatten()
                                .take(if confinement_in_force().writes {
                                    MAX_LINKS
                                } else {
                                    0
                                });
                        children.into_iter().try_for_each(|child| {
                            link(&child.path(), &path.join(child.file_name()))
                        })
                    }
                    Err(_) => fs::copy(&real, &path).map(drop),
                }
            };
            replace().at("prepare", &path)?;
        }
        Ok(path)
    }

    /// The size of every file that a hook could have written, to tell whether it keeps any state.
    pub fn state(&self) -> State {
        let files = walkdir::WalkDir::new(self.folder.path())
            .sort_by_file_name()
            .into_iter()
            .flatten();
        let files = files.filter(|entry| {
            let is_of_a_branch = || entry.path().iter().any(|part| part == ".git");
            entry.file_type().is_file()
                && !entry.path().starts_with(&self.transcripts)
                && !is_of_a_branch()
        });
        files
            .map(|entry| {
                (
                    entry.path().to_owned(),
                    entry.metadata().map_or(0, |found| found.len()),
                )
            })
            .collect()
    }

    fn fill<'e>(
        &self,
        base: &Path,
        entries: impl Iterator<Item = (&'e String, &'e Entry)>,
    ) -> Result<()> {
        for (inside, entry) in entries {
            let path = base.join(inside);
            let create = || match entry {
                Entry::Folder => fs::create_dir_all(&path),
                Entry::Link(target) | Entry::Borrowed(target) => link(target, &path),
                Entry::File { bytes, executable } => {
                    let script = std::str::from_utf8(bytes).ok().filter(|text| {
                        text.contains("/tmp")
                            || !self.from_home.is_empty()
                            || text.contains(paths::file_name(&self.roots.0))
                    });
                    let moved = script.map(|text| self.relocate_script(text));
                    let bytes = moved.as_ref().map_or(&bytes[..], String::as_bytes);
                    if *executable {
                        write_program(&path, bytes)
                    } else {
                        fs::write(&path, bytes)
                    }
                }
            };
            create()
                .or_else(|_| {
                    path.parent()
                        .map_or(Ok(()), fs::create_dir_all)
                        .and_then(|()| create())
                })
                .at("create", &path)?;
        }
        Ok(())
    }
}

#[cfg(unix)]
pub fn link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// Windows lets few users make links. A hook that misses one fails on its control, and is not judged.
#[cfg(windows)]
pub fn link(target: &Path, path: &Path) -> io::Result<()> {
    let _ = std::os::windows::fs::symlink_dir(target, path);
    Ok(())
}
