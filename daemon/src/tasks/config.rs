//! Where a task's project is, and what its `lab.toml` says about tasks.

use std::path::{Path, PathBuf};

use lab_protocol::tasks::FailureCause;
use lab_protocol::{Cause, Error, Project, Result};
use serde::{Deserialize, Serialize};

use crate::rpc::Request;

/// Where the JSONL files are, from the project's root.
pub const VIEWS: &str = "pruebas/metricas";

pub struct TaskFolder {
    pub project: Project,
    /// Where builds run: the nearest folder with a `lab.toml`, or else with a project file.
    pub folder: PathBuf,
}

impl TaskFolder {
    pub fn of(request: &Request, folder: &Path) -> Result<Self> {
        let start = request.context.folder(if folder == Path::new("") { Path::new(".") } else { folder })?;
        let project = Project::of(&start);
        let in_git = project.worktree.join(".git").exists();
        let home = request.context.home_dir();
        // Without git nothing marks the top, so the search stops short of the home and the root's children.
        let above = || {
            start.ancestors().take_while(|dir| match in_git {
                true => dir.starts_with(&project.worktree),
                false => *dir == start || Some(*dir) != home.as_deref() && dir.components().count() > 2,
            })
        };
        let found = above()
            .find(|dir| dir.join("lab.toml").is_file())
            .or_else(|| above().find(|dir| Toolchain::of(dir).is_some() || dir.join(VIEWS).is_dir()));
        let folder = found.unwrap_or(if in_git { &project.worktree } else { &start }).to_owned();
        Ok(Self { project: if in_git { project } else { Project::of(&folder) }, folder })
    }
}

/// The tables that tasks read. Other parts of Lab read the others.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Config {
    pub build: BuildTable,
    pub run: RunTable,
    pub api: ApiTable,
    pub limits: LimitsTable,
    pub causes: Vec<CauseRule>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BuildTable {
    pub command: Option<CommandLine>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunTable {
    pub command: Option<CommandLine>,
    pub runner: Option<String>,
    pub assembly: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ApiTable {
    pub inventory: Option<String>,
    pub previous: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LimitsTable {
    pub failures: Option<u32>,
    pub interventions: Option<u32>,
}

/// Gives a cause to the exceptions that it matches.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CauseRule {
    /// The full name of the type or of one of its bases, or the end of that name.
    pub exception: Option<String>,
    /// Text that the message holds, in any letter case.
    pub message: Option<String>,
    pub cause: FailureCause,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a list of words, such as [\"dotnet\", \"build\"], or one line for the shell")]
pub enum CommandLine {
    Words(Vec<String>),
    Shell(String),
}

impl CommandLine {
    fn of(words: &[&str]) -> Self {
        Self::Words(words.iter().map(|word| (*word).to_owned()).collect())
    }

    pub fn text(&self) -> String {
        match self {
            Self::Words(words) => words.join(" "),
            Self::Shell(line) => line.clone(),
        }
    }
}

impl Config {
    /// The `lab.toml` of `folder`, with the toolchain's usual commands where it names none.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("lab.toml");
        let mut config = match path.exists() {
            true => Self::parse(&lab_base::text::read(&path).at("read", &path)?).map_err(|problem| {
                Error::invalid(format!("{}: {}", path.display(), problem.trim_end()))
                    .hint("docs/tasks.md lists its keys; write a Windows path with / or in 'single quotes'")
            })?,
            false => Self::default(),
        };
        if let Some(toolchain) = Toolchain::of(folder) {
            let (build, test) = toolchain.commands(folder);
            config.build.command = config.build.command.or(build);
            if config.run.runner.is_none() {
                config.run.command.get_or_insert(test);
            }
        }
        Ok(config)
    }

    fn parse(text: &str) -> Result<Self, String> {
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| error.to_string())?;
        if let Some(problem) = table.keys().find_map(|key| misplaced(key)) {
            return Err(problem);
        }
        let config: Self = toml::from_str(text).map_err(|error| error.to_string())?;
        if config.run.command.is_some() && config.run.runner.is_some() {
            Err("[run] has both `command` and `runner`; keep one".into())
        } else if [&config.build.command, &config.run.command]
            .into_iter()
            .flatten()
            .any(|line| line.text().trim().is_empty())
        {
            Err("`command` is empty".into())
        } else if config.run.runner.as_ref().is_some_and(|name| name.trim().is_empty()) {
            Err("`runner` is empty".into())
        } else if config.causes.iter().any(|rule| rule.exception.is_none() && rule.message.is_none()) {
            Err("a rule in [[causes]] needs `exception` or `message`".into())
        } else {
            Ok(config)
        }
    }
}

/// Another domain's table passes, so a slip in one of ours would silently leave the usual command in force.
fn misplaced(key: &str) -> Option<String> {
    let lower = key.to_lowercase();
    if ["command", "runner", "inventory", "previous"].contains(&&*lower) {
        return Some(format!("`{key}` belongs under a table, such as [build], [run] or [api]"));
    }
    let is_near = |table: &&str| strsim::osa_distance(table, &lower) <= 1;
    let meant = ["build", "run", "api", "limits", "causes"].into_iter().find(is_near);
    let meant = meant.or(["test", "tests"].contains(&&*lower).then_some("run"))?;
    (meant != key).then(|| format!("there is no table `{key}`; write [{meant}]"))
}

enum Toolchain {
    Dotnet,
    Cargo,
    Npm,
}

impl Toolchain {
    fn of(folder: &Path) -> Option<Self> {
        let is_dotnet = |entry: std::fs::DirEntry| {
            let name = entry.file_name().to_string_lossy().to_lowercase();
            [".sln", ".slnx", ".csproj", ".fsproj", ".vbproj"].iter().any(|end| name.ends_with(end))
        };
        if std::fs::read_dir(folder).ok()?.flatten().any(is_dotnet) {
            Some(Self::Dotnet)
        } else if folder.join("Cargo.toml").is_file() {
            Some(Self::Cargo)
        } else {
            folder.join("package.json").is_file().then_some(Self::Npm)
        }
    }

    /// The build command, if there is anything to build, and the test command.
    fn commands(&self, folder: &Path) -> (Option<CommandLine>, CommandLine) {
        let of = CommandLine::of;
        match self {
            Self::Dotnet => {
                // VSTest names the tests that pass only at this verbosity; its successor has no such option.
                let settings =
                    folder.ancestors().find_map(|dir| lab_base::text::read(&dir.join("global.json")).ok());
                let test = match settings.is_some_and(|text| text.contains("Microsoft.Testing.Platform")) {
                    true => of(&["dotnet", "test", "--output", "detailed"]),
                    false => of(&["dotnet", "test", "--logger", "console;verbosity=normal"]),
                };
                (Some(of(&["dotnet", "build"])), test)
            }
            Self::Cargo => {
                (Some(of(&["cargo", "build", "--all-targets"])), of(&["cargo", "test", "--no-fail-fast"]))
            }
            Self::Npm if npm_script(folder, "build").is_some() => {
                (Some(of(&["npm", "run", "build"])), of(&["npm", "test"]))
            }
            Self::Npm => {
                let compile = || of(&["npx", "--no-install", "tsc"]);
                (folder.join("tsconfig.json").is_file().then(compile), of(&["npm", "test"]))
            }
        }
    }
}

pub fn npm_script(folder: &Path, name: &str) -> Option<String> {
    let text = lab_base::text::read(&folder.join("package.json")).ok()?;
    let package: serde_json::Value = serde_json::from_str(&text).ok()?;
    package["scripts"][name].as_str().map(String::from)
}

/// A path from `lab.toml`, which may be written with either separator.
pub fn path_in(folder: &Path, written: &str) -> PathBuf {
    folder.join(written.replace('\\', "/"))
}
