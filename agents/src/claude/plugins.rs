//! Hooks that no settings file holds: those of plugins, and of the agent that the settings name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lab_base::{file, text};
use serde_json::{Value, json};

const MANIFEST: &str = ".claude-plugin/plugin.json";

/// The files with hooks of each plugin that is in use. `settings` are in rising order of precedence.
pub fn hook_files(settings: &[&Value], config: &Path) -> Vec<PathBuf> {
    let switches: BTreeMap<_, _> = settings
        .iter()
        .filter_map(|own| own["enabledPlugins"].as_object())
        .flatten()
        .collect();
    let installed = file::read_json(config, "plugins/installed_plugins.json")
        .map(|(_, list)| list)
        .unwrap_or_default();
    let enabled = switches.iter().filter(|(_, on)| ***on == true);
    let of_markets = enabled.filter_map(|(name, _)| {
        installed["plugins"][name][0]["installPath"]
            .as_str()
            .map(PathBuf::from)
    });
    // Lab's own only takes notes.
    let in_skills = std::fs::read_dir(config.join("skills"))
        .into_iter()
        .flatten()
        .flatten()
        .filter(|entry| {
            let is_off = switches
                .get(&format!("{}@skills-dir", entry.file_name().display()))
                .is_some_and(|on| **on == false);
            entry.file_name() != "lab" && entry.path().join(MANIFEST).is_file() && !is_off
        });
    let mut files = Vec::new();
    for folder in of_markets.chain(in_skills.map(|entry| entry.path())) {
        let own = file::read_json(&folder, MANIFEST)
            .map(|(_, mut manifest)| manifest["hooks"].take())
            .unwrap_or_default();
        files.push(folder.join("hooks/hooks.json"));
        for hooks in own
            .as_array()
            .map_or(std::slice::from_ref(&own), Vec::as_slice)
        {
            files.extend(
                hooks
                    .as_str()
                    .map(|path| folder.join(path).components().collect()),
            );
        }
        files.extend(own.is_object().then(|| folder.join(MANIFEST)));
    }
    files.sort();
    files.dedup();
    files
}

/// The file of the agent that runs the session, and its hooks as settings.
pub fn agent_hooks(settings: &[&Value], folders: &[&Path]) -> Option<(PathBuf, String)> {
    let name = settings
        .iter()
        .rev()
        .find_map(|own| own["agent"].as_str())?;
    let path = folders
        .iter()
        .map(|folder| folder.join("agents").join(format!("{name}.md")))
        .find(|path| path.is_file())?;
    let text = text::read(&path).ok()?;
    let head: Value =
        serde_saphyr::from_str(text.strip_prefix("---")?.split("\n---").next()?).ok()?;
    Some((path, json!({"hooks": head.get("hooks")?}).to_string()))
}
