//! `lab.toml`. This is its one reader, and it refuses what it does not know: a slip must never leave a brake
//! untested, or the usual command in force.

use std::path::Path;

use lab_base::file::Unreadable;
use lab_base::text;
use lab_protocol::{Error, Result};
use lab_stacks::Commands;
use lab_stacks::api::ApiTable;
use lab_stacks::exceptions::CauseRule;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use toml::Spanned;

pub const FILE: &str = "lab.toml";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub build: BuildTable,
    pub run: RunTable,
    pub api: ApiTable,
    pub limits: LimitsTable,
    pub causes: Vec<CauseRule>,
    pub conditions: ConditionsTable,
    brake: Vec<Spanned<Brake>>,
    #[serde(skip)]
    text: String,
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
    /// Starts the runner's host.
    pub start: Option<CommandLine>,
    pub assembly: Option<String>,
    pub results: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LimitsTable {
    pub failures: Option<u32>,
    pub interventions: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConditionsTable {
    pub documentation: Vec<String>,
}

/// Calls that a harness must stop, and calls that it must let pass.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Brake {
    pub id: String,
    pub tool: Option<String>,
    pub deny: Value,
    pub allow: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "a list of words, such as [\"make\", \"test\"], or one line for the shell"
)]
pub enum CommandLine {
    Words(Vec<String>),
    Shell(String),
}

impl CommandLine {
    fn of(words: Vec<String>) -> Option<Self> {
        (!words.is_empty()).then_some(Self::Words(words))
    }

    pub fn text(&self) -> String {
        match self {
            Self::Words(words) => words.join(" "),
            Self::Shell(line) => line.clone(),
        }
    }
}

impl Config {
    /// The `lab.toml` of `folder`, with its stack's usual commands where it names none.
    pub fn read(folder: &Path) -> Result<Self> {
        let mut config = Self::as_written(folder).and_then(Self::fit_for_tasks).map_err(|problem| {
            Error::invalid(folder.join(problem.to_string()).display().to_string()).hint("docs/tasks.md lists its keys; write a Windows path with / or in 'single quotes'")
        })?;
        let needs_tests = config.run.command.is_none() && config.run.runner.is_none();
        if config.build.command.is_none() || needs_tests {
            let usual = Commands::usual(folder);
            config.build.command = config.build.command.or(CommandLine::of(usual.build));
            if needs_tests {
                config.run.command = CommandLine::of(usual.test);
            }
        }
        Ok(config)
    }

    pub fn as_written(folder: &Path) -> Result<Self, Unreadable> {
        let text = if folder.join(FILE).exists() {
            text::read_settings(&folder.join(FILE))
                .map_err(|error| Unreadable::at(FILE, 1, format!("cannot be read: {error}")))?
        } else {
            String::new()
        };
        let config: Self = toml::from_str(&text).map_err(|error| {
            let at = error.span().unwrap_or_default();
            let message =
                misplaced(&text, &text[at.clone()]).unwrap_or_else(|| error.message().into());
            Unreadable::at(FILE, text::line_at(&text, at.start), message)
        })?;
        Ok(Self { text, ..config })
    }

    fn fit_for_tasks(self) -> Result<Self, Unreadable> {
        let Self {
            build,
            run,
            causes,
            conditions,
            text,
            ..
        } = &self;
        let (word, problem) = if run.command.is_some() && run.runner.is_some() {
            ("runner", "[run] has both `command` and `runner`; keep one")
        } else if build
            .command
            .iter()
            .chain(&run.command)
            .any(|line| line.text().trim().is_empty())
        {
            ("command", "`command` is empty")
        } else if conditions.documentation.iter().any(|path| {
            path.contains(char::is_control) || path.trim_end_matches(['*', '/', '\\']).contains('*')
        }) {
            (
                "documentation",
                "`documentation` takes files and folders, with no wildcard, and between double quotes `\\` is an escape",
            )
        } else if run
            .start
            .as_ref()
            .is_some_and(|line| line.text().trim().is_empty() || run.runner.is_none())
        {
            (
                "start",
                "`start` is the command that starts the host of a `runner`",
            )
        } else if run
            .runner
            .as_ref()
            .is_some_and(|name| name.trim().is_empty())
        {
            ("runner", "`runner` is empty")
        } else if run
            .results
            .as_ref()
            .is_some_and(|path| path.trim().is_empty() || run.runner.is_some())
        {
            ("results", "`results` names the file that `command` writes")
        } else if causes
            .iter()
            .any(|rule| rule.exception.is_none() && rule.message.is_none())
        {
            (
                "causes",
                "a rule in [[causes]] needs `exception` or `message`",
            )
        } else {
            return Ok(self);
        };
        Err(Unreadable::at(
            FILE,
            text::line_at(text, text.find(word).unwrap_or(0)),
            problem,
        ))
    }

    /// The declared brakes, each with its line.
    pub fn brakes(&self) -> impl Iterator<Item = (&Brake, usize)> {
        self.brake.iter().map(|brake| {
            (
                brake.get_ref(),
                text::line_at(&self.text, brake.span().start),
            )
        })
    }
}

/// What was meant by `key`, if it stands at the top of the file and is a slip.
fn misplaced(text: &str, key: &str) -> Option<String> {
    let tables = [
        "[build]",
        "[run]",
        "[api]",
        "[limits]",
        "[conditions]",
        "[[causes]]",
        "[[brake]]",
    ];
    text.parse::<toml::Table>().ok()?.get(key)?;
    let name = key
        .to_lowercase()
        .replace("tests", "run")
        .replace("test", "run");
    if ["command", "runner", "results", "inventory", "previous"].contains(&&*name) {
        return Some(format!(
            "`{key}` belongs under a table, such as [build], [run] or [api]"
        ));
    }
    let meant = tables
        .into_iter()
        .min_by_key(|table| strsim::osa_distance(table.trim_matches(['[', ']']), &name))?;
    let is_near = strsim::osa_distance(meant.trim_matches(['[', ']']), &name) <= 2;
    is_near.then(|| format!("there is no table `{key}`; write {meant}"))
}
