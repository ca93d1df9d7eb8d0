//! The rules of docs/architecture.md that no compiler enforces.

use std::path::{Path, PathBuf};

use lab_testkit::repository;

/// Each source file under a folder, with its code: no comments and no tests.
fn code(folder: &Path) -> Vec<(PathBuf, String)> {
    if folder.is_dir() {
        return folder
            .read_dir()
            .unwrap()
            .flat_map(|entry| code(&entry.unwrap().path()))
            .collect();
    } else if folder.extension().is_none_or(|end| end != "rs") || folder.ends_with("tests.rs") {
        return Vec::new();
    }
    let text = std::fs::read_to_string(folder).unwrap();
    let lines = text
        .lines()
        .take_while(|line| *line != "mod tests {")
        .filter(|line| !line.trim_start().starts_with("//"));
    vec![(folder.to_owned(), lines.collect::<Vec<_>>().join("\n"))]
}

/// The modules at the crate's top that a file's code names. `depth` is how many `super::` lead there.
fn named_modules(code: &str, depth: usize) -> Vec<&str> {
    let word = |text| {
        str::split(text, |c: char| !c.is_alphanumeric() && c != '_')
            .next()
            .unwrap()
    };
    let starts = ["crate::".to_owned(), "super::".repeat(depth)];
    let paths = starts
        .iter()
        .flat_map(|start| code.split(start.as_str()).skip(1));
    let words = paths.flat_map(|path| match path.strip_prefix('{') {
        Some(list) => list
            .split(';')
            .next()
            .unwrap()
            .split(',')
            .map(|item| word(item.trim()))
            .collect(),
        None => vec![word(path)],
    });
    words.collect()
}

#[test]
fn each_row_of_the_daemon_uses_only_the_rows_above_it() {
    let rows: [&[&str]; 6] = [
        &["core"],
        &["rpc"],
        &["selftest", "usage", "ledger"],
        &["tasks", "study"],
        &["bench", "projects", "export"],
        &["app", "lib"],
    ];
    let row = |module: &str| rows.iter().position(|row| row.contains(&module));
    let top = repository().join("daemon/src");
    for (path, code) in code(&top) {
        let inside = path.strip_prefix(&top).unwrap().with_extension("");
        let own = inside.iter().next().unwrap().to_str().unwrap();
        let own_row = row(own).unwrap_or_else(|| panic!("{own} is in no row"));
        let depth = inside.iter().count() - usize::from(inside.ends_with("mod"));
        for other in named_modules(&code, depth)
            .into_iter()
            .filter(|other| *other != own)
        {
            assert!(
                row(other).is_none_or(|row| row < own_row),
                "{} uses {other}",
                path.display()
            );
        }
    }
}

#[test]
fn a_use_of_another_module_is_seen_in_any_spelling() {
    assert_eq!(
        named_modules(
            "use crate::{a, b::C};\ncrate::d::e(); super::super::f; super::g",
            2
        ),
        ["a", "b", "d", "f"]
    );
}

#[test]
fn each_crate_depends_only_on_those_before_it() {
    let order = ["protocol", "base", "stacks", "agents", "harness"];
    for (at, name) in order.into_iter().chain(["daemon", "client"]).enumerate() {
        let manifest = std::fs::read_to_string(repository().join(name).join("Cargo.toml")).unwrap();
        for used in manifest
            .lines()
            .filter_map(|line| line.strip_prefix("lab-")?.split('.').next())
        {
            assert!(
                order.iter().take(at).any(|earlier| *earlier == used),
                "{name} depends on {used}"
            );
        }
        if at < order.len() {
            assert!(
                // One client keeps its sessions in a database of its own.
                !manifest.contains("tokio") && (!manifest.contains("rusqlite") || name == "agents"),
                "{name} is no plain library"
            );
            for (path, code) in code(&repository().join(name).join("src")) {
                assert!(
                    !code.contains("process::Command"),
                    "{} starts a program",
                    path.display()
                );
            }
        }
    }
}

#[test]
fn only_its_own_crate_spells_a_client_or_a_stack() {
    let words = [
        (
            "agents",
            &[
                "\"CLAUDE",
                "\"CODEX_",
                "\"PI_",
                "\".claude",
                "\".codex",
                "\"Bash\"",
                "\"Write\"",
                "\"tool_input\"",
                "\"PostToolUse",
            ][..],
        ),
        (
            "stacks",
            &[
                "\"cargo\"",
                "\"npm\"",
                "\"dotnet\"",
                "\"node_modules\"",
                "\"package.json\"",
                "\"pytest\"",
            ],
        ),
    ];
    for (owner, words) in words {
        for name in [
            "protocol", "base", "stacks", "agents", "harness", "daemon", "client",
        ]
        .into_iter()
        .filter(|name| *name != owner)
        {
            for (path, code) in code(&repository().join(name).join("src")) {
                let found = words.iter().find(|word| code.contains(**word));
                assert!(
                    found.is_none(),
                    "{} spells {found:?}, which belongs in {owner}/",
                    path.display()
                );
            }
        }
    }
}
