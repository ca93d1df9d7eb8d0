//! A task's commands, fixed so that nobody turns it green by changing them.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use lab_base::redact::Redactor;
use lab_protocol::{Error, Result, sha256};
use lab_stacks::node;
use lab_stacks::test_output::Launch;
use serde::{Deserialize, Serialize};

use crate::core::config::{CommandLine, Config};
use crate::core::process::Program;

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Commands {
    pub build: Option<Fixed>,
    pub run: Option<Fixed>,
    /// The name of a runner inside a host, in place of `run`.
    pub runner: Option<String>,
    /// What the runner loads. The default is what the last build made.
    pub assembly: Option<String>,
    /// The result files that `run` writes.
    pub results: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Fixed {
    pub shown: String,
    /// `None` if it holds a credential. It is then read again from `lab.toml`, and must be unchanged.
    line: Option<CommandLine>,
    digest: String,
}

impl Commands {
    pub fn fix(config: &Config, folder: &Path, redactor: &Redactor) -> Self {
        let fix = |line: &CommandLine| {
            let shown = redactor.text(&line.text());
            Fixed {
                line: (shown == line.text()).then(|| line.clone()),
                digest: digest(line, folder),
                shown,
            }
        };
        Self {
            build: config.build.command.as_ref().map(fix),
            run: config.run.command.as_ref().map(fix),
            runner: config.run.runner.clone(),
            assembly: config.run.assembly.clone(),
            results: config.run.results.clone(),
        }
    }

    /// Visits each command's text, and drops the other copy of it.
    pub fn blank(&mut self, visit: super::texts::Visit) {
        for fixed in [&mut self.build, &mut self.run].into_iter().flatten() {
            visit(&mut fixed.shown);
            fixed.line = None;
        }
    }

    pub fn can_run(&self) -> bool {
        self.run.is_some() || self.runner.is_some()
    }

    /// These commands, with `later` for those that a task in an empty folder could not fix at its start.
    pub fn completed_by(&self, later: Self) -> Self {
        let build = self.build.clone().or(later.build.clone());
        Self {
            build,
            ..if self.can_run() { self.clone() } else { later }
        }
    }
}

impl Fixed {
    /// `current` is what `lab.toml` says now.
    pub fn launch(
        &self,
        current: Option<&CommandLine>,
        folder: &Path,
        env: BTreeMap<String, String>,
    ) -> Result<Launch> {
        let line = self
            .line
            .as_ref()
            .or(current)
            .filter(|line| digest(line, folder) == self.digest);
        let line = line.ok_or_else(|| {
            Error::refused(format!(
                "what `{}` runs has changed since the task began",
                self.shown
            ))
            .hint("put it back in package.json or lab.toml, or start a new trial")
        })?;
        Ok(launch(line, env))
    }
}

pub fn launch(line: &CommandLine, mut env: BTreeMap<String, String>) -> Launch {
    env.extend(
        lab_stacks::all(|stack| stack.recording_env)
            .map(|(name, value)| (name.into(), value.into())),
    );
    match line {
        CommandLine::Words(words) => Launch {
            words: words.clone(),
            is_line: false,
            env,
        },
        CommandLine::Shell(line) => Launch {
            words: line.split(' ').map(String::from).collect(),
            is_line: true,
            env,
        },
    }
}

pub fn program(launch: Launch, folder: &Path, timeout: Duration) -> Program {
    let program = match launch.is_line {
        true => Program::shell(&launch.words.join(" "), folder, launch.env),
        false => Program::new(launch.words, folder, launch.env),
    };
    Program {
        timeout,
        keep: 64 << 20,
        ..program
    }
}

/// A command may only point at a package's script, which is then part of it.
fn digest(line: &CommandLine, folder: &Path) -> String {
    sha256(format!(
        "{}\n{}",
        line.text(),
        node::scripts::behind(&line.text(), folder).unwrap_or_default()
    ))
}
