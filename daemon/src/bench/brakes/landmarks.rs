//! What marks a tool call as a look-up, a build or a run in one project.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use lab_harness::activity::{Landmark, command_landmarks};
use lab_harness::shell::{self, Command, Dialect, Scene};
use lab_harness::text;
use lab_protocol::{Cause, Result};
use serde::Deserialize;
use serde_json::json;

use crate::ledger::secrets::redact;
use crate::tasks::api::inventories;
use crate::tasks::config::{CommandLine, Config, npm_script, path_in};

/// The inventories and the documentation that a folder's `lab.toml` names.
pub fn references(folder: &Path, config: &Config) -> Result<Vec<PathBuf>> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct File {
        conditions: Conditions,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Conditions {
        documentation: Vec<String>,
    }
    let path = folder.join("lab.toml");
    let file: File = toml::from_str(&text::read(&path).unwrap_or_default()).at("read", &path)?;
    let (current, previous) = inventories(&config.api, folder);
    let documentation = file.conditions.documentation.iter().map(|path| path_in(folder, path));
    Ok(current.into_iter().chain(previous).chain(documentation).collect())
}

/// What marks a tool call in `folder` as a look-up, or as a build or run outside Lab.
pub fn landmarks(folder: &Path, api_folder: &Path, config: &Config) -> Result<Vec<Landmark>> {
    let in_folder =
        |path: PathBuf| path.strip_prefix(api_folder).map_or(path.clone(), |inside| folder.join(inside));
    let references = references(api_folder, config)?.into_iter().map(in_folder).map(Landmark::Reference);
    let header =
        inventories(&config.api, api_folder).0.and_then(|path| header(&path)).map(Landmark::ReferenceText);
    let [build, run] = [&config.build.command, &config.run.command]
        .map(|line| line.as_ref().map_or(Vec::new(), |line| commands(line, folder)));
    Ok(references.chain(header).chain(command_landmarks(&build, &run)).collect())
}

/// What a line of `lab.toml` runs. Landmarks are stored, so a line with a credential gives none.
fn commands(line: &CommandLine, folder: &Path) -> Vec<Command> {
    let Some(words) = line.storable_words() else { return Vec::new() };
    let script = match &words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["npm" | "pnpm" | "yarn", "run", name, ..] | ["npm" | "pnpm" | "yarn", name, ..] => {
            npm_script(folder, name)
        }
        _ => None,
    };
    let (scene, dialect) =
        (Scene::default(), if cfg!(windows) { Dialect::PowerShell } else { Dialect::Bash });
    let mut commands = match line {
        CommandLine::Words(_) => shell::analyse_words(words, &scene).commands,
        CommandLine::Shell(text) => shell::analyse(dialect, text, &scene).commands,
    };
    if let Some(script) = script.filter(|script| redact(script) == *script) {
        commands.extend(shell::analyse(Dialect::Bash, &script, &scene).commands);
    }
    commands
}

/// The first line of an inventory as a transcript would hold it, if it is long enough to be unmistakable.
fn header(inventory: &Path) -> Option<String> {
    let mut line = Vec::new();
    BufReader::new(fs::File::open(inventory).ok()?.take(200)).read_until(b'\n', &mut line).ok()?;
    let quoted = json!(text::decode(&line).trim()).to_string();
    Some(quoted.trim_matches('"').to_owned()).filter(|header| header.len() >= 24)
}
