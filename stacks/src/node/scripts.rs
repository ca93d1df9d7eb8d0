//! The scripts of a `package.json`, and the calls of them in commands and prose.

use std::path::Path;

use lab_base::{file, paths, pattern};

use super::MANIFEST;

/// How many entries are looked at in search of a monorepo's packages.
const MAX_ENTRIES: usize = 2000;

/// What the script `name` of the package in `folder` runs.
pub fn named(folder: &Path, name: &str) -> Option<String> {
    file::read_json(folder, MANIFEST).ok()?.1["scripts"][name]
        .as_str()
        .map(String::from)
}

/// What each script runs that `text` may be calling.
pub fn reached_by(text: &str, folder: &Path) -> Vec<String> {
    let calls = pattern!(r"(?:npm|pnpm|yarn|bun +run)(?: +-[a-z-]+| +run)* +([a-z][a-z0-9:_-]*)")
        .captures_iter(text);
    calls.filter_map(|call| named(folder, &call[1])).collect()
}

/// A command line, the scripts that it calls, those that they call, and so on.
pub fn with_all_reached(line: &str, folder: &Path) -> Vec<String> {
    let (mut lines, mut next) = (vec![line.to_owned()], 0);
    while let Some(line) = lines.get(next) {
        let mut reached = reached_by(line, folder);
        reached.retain(|script| !lines.contains(script));
        lines.extend(reached);
        next += 1;
    }
    lines
}

/// What the script runs that a command line is one call of.
pub fn behind(line: &str, folder: &Path) -> Option<String> {
    named(
        folder,
        &pattern!(r"^\s*(?:npm|pnpm|yarn|bun\s+run)\s+(?:run\s+)?(\S+)").captures(line)?[1],
    )
}

/// The command that runs the script `name`, or with none, one that needs no script.
pub fn call(name: Option<&str>) -> String {
    name.map_or("npm install".into(), |name| format!("npm run {name}"))
}

/// The scripts that a line of prose or of shell can only mean in this package.
pub fn demanded_by(line: &str) -> Vec<&str> {
    let call = pattern!(
        r"(?-u:\b)(?:(?:npm|pnpm|yarn|bun)(?: +-s| +--silent)? +run(?:-script)?(?: +-s| +--silent)? +([A-Za-z0-9_][A-Za-z0-9_:./*<{$-]*)|npm +(test)(?-u:\b))([^`;&|]*)"
    );
    let elsewhere = pattern!(r"--if-present|--prefix|--workspace|--filter| -w(?-u:\b)");
    let (mut names, mut at) = (Vec::new(), 0);
    while let Some(found) = call.captures_at(line, at)
        && let Some(name) = found.get(1).or(found.get(2))
    {
        at = name.end();
        let name = name.as_str().trim_end_matches(['.', ':']);
        let is_script = !name.contains(['*', '<', '{', '$', '/'])
            && !name.ends_with(".ts")
            && !name.ends_with(".js");
        if is_script && !elsewhere.is_match(&found[3]) {
            names.push(name);
        }
    }
    names
}

/// The `package.json` files one and two folders down.
pub fn nested_packages(root: &Path) -> Vec<String> {
    let mut folders = vec![root.to_owned()];
    let (mut found, mut budget) = (
        Vec::new(),
        if root.join(MANIFEST).exists() {
            MAX_ENTRIES
        } else {
            0
        },
    );
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .take(budget)
        {
            budget -= 1;
            let name = entry.file_name().to_string_lossy().into_owned();
            if entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !name.starts_with('.')
                && !crate::is_dependency(&name)
            {
                let package = entry.path().join(MANIFEST);
                if package.is_file() {
                    found.extend(package.strip_prefix(root).map(paths::text));
                }
                if folder == root && ["packages", "apps", "libs", "services"].contains(&&*name) {
                    folders.push(entry.path());
                }
            }
        }
    }
    found
}
