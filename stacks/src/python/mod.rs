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
    install,
    tests_of_files: |folder| {
        let own = format!(".venv/{INTERPRETER}");
        Some(crate::words(&format!(
            "{} -m pytest",
            if folder.join(&own).exists() {
                own
            } else {
                python(folder)
            }
        )))
    },
    ..Stack::BLANK
};

const INTERPRETER: &str = if cfg!(windows) {
    "Scripts/python.exe"
} else {
    "bin/python"
};
const SYSTEM: &str = if cfg!(windows) { "python" } else { "python3" };

pub fn is_written_by_installing(name: &str) -> bool {
    name == "_version.py" || name.ends_with(".egg-info")
}

/// An environment's scripts, and what an editable install points with.
pub fn may_name_its_project(path: &str) -> bool {
    lab_base::pattern!(
        r"\.(pth|egg-link)$|/(__editable__|_editable_)[^/]*\.py$|venv/(bin|Scripts)/[^/]+$"
    )
    .is_match(path)
}

/// The package itself, editable, and what it lists for its tests or else for development.
fn install(folder: &Path) -> Option<String> {
    let manifest: serde_json::Value = lab_base::text::read(&folder.join("pyproject.toml"))
        .ok()
        .and_then(|text| toml::from_str(&text).ok())
        .unwrap_or_default();
    let names = ["test", "tests", "testing", "dev"];
    let mut wanted = Vec::new();
    if folder.join("setup.py").exists()
        || ["project", "build-system"]
            .iter()
            .any(|table| manifest.get(table).is_some())
    {
        wanted.push(format!(
            "-e '.[{}]'",
            names
                .iter()
                .find(|name| manifest["project"]["optional-dependencies"]
                    .get(name)
                    .is_some())
                .unwrap_or(&names[0])
        ));
    }
    let group = names
        .iter()
        .find_map(|name| manifest["dependency-groups"][name].as_array());
    wanted.extend(
        group
            .into_iter()
            .flatten()
            .filter_map(|entry| Some(format!("'{}'", entry.as_str()?.replace('\'', "\"")))),
    );
    let lists = names.iter().flat_map(|name| {
        [
            format!("requirements/{name}.txt"),
            format!("requirements-{name}.txt"),
            format!("requirements_{name}.txt"),
            format!("{name}-requirements.txt"),
        ]
    });
    let own = lists.into_iter().find(|list| folder.join(list).is_file());
    wanted.extend(
        ["requirements.txt".into()]
            .into_iter()
            .chain(own)
            .filter(|list: &String| folder.join(list).is_file())
            .map(|list| format!("-r {list}")),
    );
    (!wanted.is_empty()).then(|| {
        format!(
            "{SYSTEM} -m venv .venv; .venv/{INTERPRETER} -m pip install -q pytest {}",
            wanted.join(" ")
        )
    })
}

/// The interpreter that has the project's packages. A package of a workspace has those of a folder above it.
fn python(folder: &Path) -> String {
    let (inside, usual) = (INTERPRETER, SYSTEM);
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
