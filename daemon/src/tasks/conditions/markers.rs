//! What marks a tool call as a look-up, a build or a run in one project.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use lab_agents::activity::{Marker, command_markers};
use lab_base::redact::Redactor;
use lab_base::shell::{self, Command, Dialect, Environment};
use lab_base::{paths, text};
use lab_stacks::node;
use serde_json::json;

use crate::core::config::{CommandLine, Config};

/// The inventories and the documentation that a folder's `lab.toml` names.
pub fn references(folder: &Path, config: &Config) -> Vec<PathBuf> {
    let (current, previous) = config.api.files(folder);
    let documentation = config
        .conditions
        .documentation
        .iter()
        .map(|path| paths::typed_in(folder, path.trim_end_matches(['*', '/', '\\'])));
    current
        .into_iter()
        .chain(previous)
        .chain(documentation)
        .collect()
}

/// What marks a tool call in `folder` as a look-up, or as a build or run outside Lab.
pub fn markers(
    folder: &Path,
    api_folder: &Path,
    config: &Config,
    redactor: &Redactor,
) -> Vec<Marker> {
    let in_folder = |path: PathBuf| {
        path.strip_prefix(api_folder)
            .map_or(path.clone(), |inside| folder.join(inside))
    };
    let references = references(api_folder, config)
        .into_iter()
        .map(in_folder)
        .map(Marker::Reference);
    let header = config
        .api
        .files(api_folder)
        .0
        .and_then(|path| header(&path))
        .map(Marker::ReferenceText);
    let [build, run] = [&config.build.command, &config.run.command].map(|line| {
        line.as_ref()
            .map_or(Vec::new(), |line| commands(line, folder, redactor))
    });
    references
        .chain(header)
        .chain(command_markers(&build, &run))
        .collect()
}

/// What a line of `lab.toml` runs. Markers are stored, so a line with a credential gives none.
fn commands(line: &CommandLine, folder: &Path, redactor: &Redactor) -> Vec<Command> {
    if redactor.finds(&line.text()) {
        return Vec::new();
    }
    let (env, dialect) = (
        Environment::default(),
        if cfg!(windows) {
            Dialect::PowerShell
        } else {
            Dialect::Bash
        },
    );
    let mut commands = match line {
        CommandLine::Words(words) => shell::analyse_words(words.clone(), &env).commands,
        CommandLine::Shell(text) => shell::analyse(dialect, text, &env).commands,
    };
    if let Some(script) =
        node::scripts::behind(&line.text(), folder).filter(|script| !redactor.finds(script))
    {
        commands.extend(shell::analyse(Dialect::Bash, &script, &env).commands);
    }
    commands
}

/// The first line of an inventory as a transcript would hold it, if it is long enough to be unmistakable.
fn header(inventory: &Path) -> Option<String> {
    let mut line = Vec::new();
    BufReader::new(fs::File::open(inventory).ok()?.take(200))
        .read_until(b'\n', &mut line)
        .ok()?;
    let quoted = json!(text::decode(&line).trim()).to_string();
    Some(quoted.trim_matches('"').to_owned()).filter(|header| header.len() >= 24)
}
