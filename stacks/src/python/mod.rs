//! Python projects.

pub mod causes;
pub mod tests;

use std::path::Path;

use crate::{Commands, Stack};

pub const STACK: Stack = Stack {
    name: "Python",
    markers: &[
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "requirements.txt",
        "pytest.ini",
        "tox.ini",
        "pipfile",
    ],
    traces: &["{test_*,*_test,conftest}.py", "{test,tests}/test_*.py"],
    generated: &[
        "__pycache__",
        ".pytest_cache",
        ".mypy_cache",
        ".ruff_cache",
        ".tox",
    ],
    dependencies: &[".venv", "venv"],
    toolchains: &[
        ".local/share/uv/python",
        ".local/share/uv/tools",
        ".local/share/pipx",
        ".config/uv",
        ".pyenv",
    ],
    offline_switches: &["UV_OFFLINE", "PYTHONDONTWRITEBYTECODE"],
    programs: &["pytest", "tox", "pip", "pip3", "poetry", "ruff", "mypy"],
    runs: &["{python,python3} {pytest,unittest}", "pytest"],
    looks_up: &["{pydoc,pydoc3}"],
    frameworks: &[tests::PYTEST.name],
    commands: |folder| Commands::of("", &format!("{} -m pytest", python(folder))),
    ..Stack::BLANK
};

/// The interpreter that has the project's packages. A package of a workspace has those of a folder above it.
fn python(folder: &Path) -> String {
    let (inside, usual) = if cfg!(windows) {
        ("Scripts/python.exe", "python")
    } else {
        ("bin/python", "python3")
    };
    for (up, dir) in folder.ancestors().take(4).enumerate() {
        let manifest = lab_base::text::read(&dir.join("pyproject.toml")).unwrap_or_default();
        let environment = [".venv", "venv", "env"]
            .into_iter()
            .find(|name| dir.join(name).join(inside).exists());
        if dir.join("uv.lock").exists() {
            return "uv run python".into();
        } else if let Some(name) = environment {
            return format!("{}{name}/{inside}", "../".repeat(up));
        } else if dir.join("poetry.lock").exists() || manifest.contains("[tool.poetry") {
            return "poetry run python".into();
        } else if dir.join("Pipfile").exists() {
            return "pipenv run python".into();
        } else if dir.join(".git").exists() {
            break;
        }
    }
    usual.into()
}
