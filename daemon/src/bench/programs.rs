//! How a benchmark starts programs, and what it shows of their output.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lab_protocol::{Error, Result};

use super::plan::Setting;
use crate::core::Request;
use crate::core::config::CommandLine;
use crate::core::process::{Finished, Program};

const STEP_TIME: std::time::Duration = std::time::Duration::from_secs(1800);

/// One of the suite's own commands. `{suite}` and `{task}` stand for the suite's folder and the task's id.
pub fn of_suite(
    request: &Request,
    command: &CommandLine,
    setting: &Setting,
    task: &str,
    folder: &Path,
) -> Result<Program> {
    let suite = setting.suite.folder.to_string_lossy();
    let filled = |text: &String| text.replace("{suite}", &suite).replace("{task}", task);
    Ok(match command {
        CommandLine::Shell(line) => Program::shell(&filled(line), folder, env(request)?),
        CommandLine::Words(words) => Program::new(words.iter().map(filled), folder, env(request)?),
    })
}

/// Runs one of those, which must succeed. `key` is its name in `suite.toml`.
pub fn run_step(
    request: &Request,
    key: &str,
    command: &CommandLine,
    setting: &Setting,
    task: &str,
    folder: &Path,
) -> Result<()> {
    let program = Program {
        timeout: STEP_TIME,
        ..of_suite(request, command, setting, task, folder)?
    };
    let done = program.run(&request.cancel)?;
    if done.succeeded() {
        return Ok(());
    }
    let of_task = if task.is_empty() {
        String::new()
    } else {
        format!(" for {task}")
    };
    Err(Error::failed(format!(
        "the suite's `{key}` failed{of_task}:\n{}",
        last_lines(&done)
    )))
}

/// The caller's environment, in which `lab` is found and reaches this daemon from any folder.
pub fn env(request: &Request) -> Result<BTreeMap<String, String>> {
    let mut env = request.env();
    let name = env
        .keys()
        .find(|name| name.eq_ignore_ascii_case("PATH"))
        .cloned()
        .unwrap_or("PATH".into());
    let (path, own) = (
        env.remove(&name).unwrap_or_default(),
        request.own_program()?.parent().map(PathBuf::from),
    );
    env.insert(
        name,
        std::env::join_paths(std::env::split_paths(&path).chain(own))?
            .to_string_lossy()
            .into_owned(),
    );
    env.insert(
        "LAB_HOME".into(),
        request.core.home.path().to_string_lossy().into_owned(),
    );
    Ok(env)
}

/// The end of what a program printed.
pub fn last_lines(done: &Finished) -> String {
    let all = done.stdout.lines().chain(done.stderr.lines());
    let lines: Vec<&str> = all.filter(|line| !line.trim().is_empty()).collect();
    let last = lines[lines.len().saturating_sub(8)..].iter();
    last.map(|line| &line[..line.floor_char_boundary(300)])
        .collect::<Vec<_>>()
        .join("\n")
}
