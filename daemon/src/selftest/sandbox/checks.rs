//! A project's checks that fail or pass on demand, and the uncommitted work that makes a gate run them.

use std::fs;

use lab_protocol::{Cause, Result};
pub use lab_stacks::checks::is_run_by;
use lab_stacks::checks::{CHECKERS, LAUNCHERS};

use super::Sandbox;
use crate::core::process::write_program;

const ENDINGS: [&str; 8] = ["ts", "js", "py", "rs", "go", "cs", "rb", "java"];
const LOG: &str = "checks.log";

#[derive(Debug, Clone)]
pub struct Checks {
    pass: bool,
    programs: Vec<&'static str>,
    /// The hook asks git what has changed.
    needs_work: bool,
}

/// A script in the language of `path` that passes or fails.
pub fn in_place_of(path: &str, pass: bool) -> String {
    let code = u8::from(!pass);
    match path.rsplit_once('.').map_or("", |(_, ending)| ending) {
        "py" => format!("#!/usr/bin/env python3\nraise SystemExit({code})\n"),
        "js" | "mjs" | "cjs" | "ts" => format!("#!/usr/bin/env node\nprocess.exit({code});\n"),
        _ => script(pass),
    }
}

fn script(pass: bool) -> String {
    let fill = [
        ("PASSES", pass.to_string()),
        ("LAUNCHERS", LAUNCHERS.join(" | ")),
        ("CHECKERS", CHECKERS.join(" | ")),
        ("LOG_NAME", LOG.into()),
    ];
    fill.iter().fold(
        include_str!("check.sh.in").to_owned(),
        |text, (name, value)| text.replace(name, value),
    )
}

impl Checks {
    /// For the programs that `code` names.
    pub fn of(code: &str, pass: bool) -> Self {
        let known = lab_stacks::all(|stack| stack.programs).chain([CHECKERS, LAUNCHERS].concat());
        let words: std::collections::HashSet<&str> = code
            .split(|c: char| !c.is_alphanumeric() && c != '-')
            .collect();
        let needs_work = words.contains("git")
            && ["diff", "status", "ls-files"]
                .iter()
                .any(|word| words.contains(word));
        Self {
            pass,
            programs: known.filter(|name| words.contains(name)).collect(),
            needs_work,
        }
    }

    pub fn set_up(&self, sandbox: &Sandbox) -> Result<()> {
        let folder = sandbox.path("checks");
        fs::create_dir_all(&folder).at("create", &folder)?;
        for name in &self.programs {
            let path = folder.join(name);
            let _ = fs::remove_file(&path);
            write_program(&path, script(self.pass).as_bytes()).at("write", &path)?;
        }
        if self.needs_work {
            // Both staged and changed since, as gates ask for either.
            let files = ENDINGS.map(|ending| format!("src/lab_probe.{ending}"));
            let write = |text: &str| {
                sandbox.apply(
                    &files
                        .iter()
                        .map(|file| (file.clone(), Some(text.into())))
                        .collect(),
                )
            };
            write("1\n")?;
            sandbox.git(
                &[
                    &["add", "--force", "--"],
                    &files.each_ref().map(String::as_str)[..],
                ]
                .concat(),
            )?;
            write("1\n2\n")?;
        }
        Ok(())
    }
}

/// Whether a hook has run one.
pub fn were_run(sandbox: &Sandbox) -> bool {
    fs::remove_file(sandbox.path(LOG)).is_ok()
}
