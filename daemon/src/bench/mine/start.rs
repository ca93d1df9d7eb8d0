//! A new suite for a repository: how it gets its dependencies, and how its tests are run.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use lab_protocol::{Cause, Error, Progress, Project, Result};
use lab_stacks::Stack;
use serde_json::{Value, json};

use super::write_toml;
use crate::bench::dependencies::{self, Dependencies};
use crate::bench::plan::Setting;
use crate::bench::suite::Suite;
use crate::core::Request;
use crate::core::config::{CommandLine, Config, FILE};
use crate::core::git::{self, Git};

/// Writes `suite.toml` and, for a project with no `lab.toml`, one for the base.
pub fn suite(
    request: &Request,
    folder: &Path,
    project: &Project,
    install: Option<&str>,
) -> Result<Dependencies> {
    let (git, newest) = (
        Git::new(request, &project.worktree),
        request.core.scratch.folder()?,
    );
    let head = git.commit("HEAD")?;
    git::export(request, &project.worktree, Some(&head), newest.path())?;
    let mut borrow = dependencies::found_in(&project.worktree);
    borrow.retain(|path| newest.path().join(path).symlink_metadata().is_err());
    let usual = || Stack::of(newest.path()).find_map(|stack| (stack.install)(newest.path()));
    let has_its_own =
        install.is_none() && borrow.iter().any(|path| lab_stacks::is_dependency(path));
    let line = install
        .map(String::from)
        .or_else(usual)
        .filter(|_| !has_its_own);
    let start = |settings: Value| {
        write_toml(&folder.join("suite.toml"), &settings)?;
        Dependencies::of_suite(
            request,
            &Setting {
                suite: Suite::read_any(folder, &[])?,
                project: project.clone(),
            },
        )
    };
    line.iter().for_each(|line| {
        request.progress(Progress::Output {
            text: format!("Installing: {line}\n"),
        })
    });
    let installed = match line.map(|line| start(json!({"install": line, "install_at": head}))) {
        Some(Ok(installed)) => installed,
        Some(Err(error)) if install.is_some() || request.cancel.is_cancelled() => {
            return Err(error);
        }
        Some(Err(error)) => {
            request.progress(Progress::Output {
                text: format!(
                    "{}\nGoing on with what this machine has. --install gives another command.\n",
                    error.message
                ),
            });
            start(json!({}))?
        }
        None => start(if has_its_own {
            json!({"borrow": borrow})
        } else {
            json!({})
        })?,
    };
    if newest.path().join(FILE).exists() || project.worktree.join(FILE).exists() {
        git::copy(
            if project.worktree.join(FILE).exists() {
                &project.worktree
            } else {
                newest.path()
            },
            &[FILE.into()],
            &folder.join("base"),
        )?;
        return Ok(installed);
    }
    installed.copy_to(newest.path())?;
    let own = Config::read(newest.path())?.run.command;
    let command = of_files(newest.path())
        .map(CommandLine::Words)
        .or(own)
        .ok_or_else(|| {
            Error::invalid("Lab finds no test command in this project")
                .hint("give one as `[run] command` in lab.toml")
        })?;
    fs::create_dir_all(folder.join("base")).at("create", folder)?;
    write_toml(
        &folder.join("base").join(FILE),
        &json!({"run": {"command": command}}),
    )?;
    Ok(installed)
}

fn of_files(folder: &Path) -> Option<Vec<String>> {
    Stack::or_traced(folder).find_map(|stack| (stack.tests_of_files)(folder))
}

/// The command that runs some files' tests in a base, or all tests where files cannot be named.
pub fn command(base: &Path, shared: &Arc<Dependencies>, files: &[String]) -> Result<CommandLine> {
    shared.copy_to(base)?;
    let command = Config::read(base)?
        .run
        .command
        .ok_or_else(|| Error::invalid("it has no test command"))?;
    let own: Vec<String> = files
        .iter()
        .filter(|file| lab_stacks::sources::holds_tests(file))
        .map(|file| {
            if file.starts_with('-') {
                format!("./{file}")
            } else {
                file.clone()
            }
        })
        .collect();
    Ok(match command {
        CommandLine::Words(words) if of_files(base).as_ref() == Some(&words) => {
            CommandLine::Words([words, own].concat())
        }
        whole => whole,
    })
}
