//! What kind of project a folder holds: its checks, and where its work is done.

use std::path::Path;

use crate::guard::BUILD_OUTPUT;

#[derive(Debug, Default)]
pub struct Stack {
    pub kinds: Vec<&'static str>,
    /// A name and a command each.
    pub signals: Vec<(String, String)>,
    pub fair_game: Vec<String>,
}

impl Stack {
    pub fn of(root: &Path) -> Self {
        let entries = std::fs::read_dir(root).into_iter().flatten().flatten();
        let mut entries: Vec<(String, bool)> = entries
            .filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path().is_dir())))
            .collect();
        entries.retain(|(name, _)| !name.starts_with('.') && !name.contains(['`', '*', '{', '\n', '!']));
        entries.sort();
        let has = |name: &str| root.join(name).exists();
        let ends = |endings: &[&str]| {
            entries.iter().any(|(name, _)| endings.iter().any(|ending| name.ends_with(ending)))
        };
        let mut stack = Self::default();
        if has("Cargo.toml") {
            stack.add(
                "Cargo",
                &[("build", "cargo build"), ("test", "cargo test")],
                &["Cargo.toml", "Cargo.lock", "/*.rs"],
            );
        }
        if has("package.json") {
            let package = lab_base::file::read_json(root, "package.json").unwrap_or_default().1;
            let manager = if has("pnpm-lock.yaml") {
                "pnpm"
            } else if has("yarn.lock") {
                "yarn"
            } else {
                "npm"
            };
            // `npm init` writes a test script that only fails.
            let is_real = |name: &&str| {
                package["scripts"][name].as_str().is_some_and(|line| !line.contains("no test specified"))
            };
            let commands: Vec<_> = ["lint", "typecheck", "build", "test"]
                .into_iter()
                .filter(is_real)
                .map(|name| (name, format!("{manager} run {name}")))
                .collect();
            let signals: Vec<_> = commands.iter().map(|(name, command)| (*name, command.as_str())).collect();
            stack.add(
                "npm",
                &signals,
                &[
                    "package.json",
                    "package-lock.json",
                    "/*.js",
                    "/*.mjs",
                    "/*.cjs",
                    "/*.ts",
                    "/*.html",
                    "/*.css",
                    "/tsconfig*.json",
                ],
            );
        }
        if ends(&[".sln", ".slnx", ".csproj", ".fsproj"]) {
            let files = ["/*.cs", "/*.csproj", "/*.sln", "/*.slnx", "/*.props", "/*.xaml", "/*.addin"];
            stack.add(".NET", &[("build", "dotnet build"), ("test", "dotnet test")], &files);
        }
        if ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"].into_iter().any(has) {
            let python = if has("uv.lock") {
                "uv run python"
            } else if cfg!(windows) {
                "python"
            } else {
                "python3"
            };
            stack.add(
                "Python",
                &[("test", &format!("{python} -m pytest"))],
                &["pyproject.toml", "/requirements*.txt", "/*.py"],
            );
        }
        let is_source = |name: &str| {
            (!BUILD_OUTPUT.contains(&name) || name == "bin" && !stack.kinds.contains(&".NET"))
                && !["vendor", "secrets"].contains(&name)
        };
        let found = entries
            .iter()
            .filter(|(name, is_folder)| *is_folder && is_source(name))
            .map(|(name, _)| name.as_str());
        let mut folders: Vec<String> =
            found.chain(["src", "tests", "docs"]).map(|name| format!("{name}/**")).collect();
        folders.sort();
        folders.dedup();
        stack.fair_game.splice(0..0, folders);
        stack
    }

    fn add(&mut self, kind: &'static str, signals: &[(&str, &str)], files: &[&str]) {
        let prefix = if self.signals.is_empty() {
            String::new()
        } else {
            format!("{}-", kind.trim_start_matches('.').to_lowercase())
        };
        self.kinds.push(kind);
        self.signals
            .extend(signals.iter().map(|(name, command)| (format!("{prefix}{name}"), command.to_string())));
        self.fair_game.extend(files.iter().map(|file| file.to_string()));
    }
}
