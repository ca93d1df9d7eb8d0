//! npm scripts that the harness names and the project lacks.

use std::path::Path;

use lab_base::file::read_json;
use lab_base::{paths, pattern};
use lab_protocol::selftest::Finding;

use super::{AuditRule, Harness};

/// How many entries are looked at in search of a monorepo's packages.
const MAX_ENTRIES: usize = 2000;

pub fn missing(harness: &Harness) -> Vec<Finding> {
    let (layout, root) = (&harness.layout, &harness.layout.root);
    if !root.join("package.json").exists() {
        return Vec::new();
    }
    let package = match read_json(root, "package.json") {
        Ok((_, package)) => package,
        Err(problem) => return vec![super::unreadable(&problem)],
    };
    let call = pattern!(
        r"(?-u:\b)(?:(?:npm|pnpm|yarn|bun)(?: +-s| +--silent)? +run(?:-script)?(?: +-s| +--silent)? +([A-Za-z0-9_][A-Za-z0-9_:./*<{$-]*)|npm +(test)(?-u:\b))([^`;&|]*)"
    );
    let elsewhere = pattern!(r"--if-present|--prefix|--workspace|--filter| -w(?-u:\b)");
    let nested = std::cell::LazyCell::new(|| {
        nested_packages(root)
            .iter()
            .filter_map(|file| read_json(root, file).ok())
            .map(|(_, package)| package)
            .collect::<Vec<_>>()
    });
    let others =
        [&layout.contract, &layout.handoff, &layout.gate, &layout.powershell_gate].into_iter().flatten();
    let mut findings = Vec::new();
    for (file, text) in harness.texts(layout.instructions.iter().chain(others)) {
        let is_gate = file.ends_with(".sh") || file.ends_with(".ps1");
        for (line, number) in
            text.lines().zip(1..).filter(|(line, _)| !(is_gate && line.trim_start().starts_with('#')))
        {
            let mut at = 0;
            while let Some(found) = call.captures_at(line, at) {
                let Some(name) = found.get(1).or(found.get(2)) else { break };
                at = name.end();
                let name = name.as_str().trim_end_matches(['.', ':']);
                let defined = |package: &serde_json::Value| package["scripts"].get(name).is_some();
                let is_script = !name.contains(['*', '<', '{', '$', '/'])
                    && !name.ends_with(".ts")
                    && !name.ends_with(".js");
                if is_script
                    && !elsewhere.is_match(&found[3])
                    && !defined(&package)
                    && !nested.iter().any(defined)
                {
                    findings.push(AuditRule::MissingCommand.at(
                        file,
                        number,
                        format!("package.json has no script `{name}`"),
                    ));
                }
            }
        }
    }
    findings
}

/// The `package.json` files one and two folders down.
pub fn nested_packages(root: &Path) -> Vec<String> {
    let mut folders = vec![root.to_owned()];
    let (mut found, mut budget) =
        (Vec::new(), if root.join("package.json").exists() { MAX_ENTRIES } else { 0 });
    while let Some(folder) = folders.pop() {
        for entry in std::fs::read_dir(&folder).into_iter().flatten().flatten().take(budget) {
            budget -= 1;
            let name = entry.file_name().to_string_lossy().into_owned();
            if entry.file_type().is_ok_and(|kind| kind.is_dir())
                && !name.starts_with('.')
                && name != "node_modules"
            {
                let package = entry.path().join("package.json");
                found.extend(package.strip_prefix(root).ok().filter(|_| package.is_file()).map(paths::text));
                folders.extend(
                    (folder == root && ["packages", "apps", "libs", "services"].contains(&&*name))
                        .then(|| entry.path()),
                );
            }
        }
    }
    found
}
