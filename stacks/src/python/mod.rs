//! Python projects.

use std::path::Path;

use crate::test_output::TestFormat;
use crate::{Commands, Stack};

pub const STACK: Stack = Stack {
    name: "Python",
    markers: &[
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "requirements.txt",
    ],
    sources: &["pyproject.toml", "/requirements*.txt", "/*.py"],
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
    commands,
    ..Stack::BLANK
};

/// pytest and unittest.
pub const TESTS: TestFormat = TestFormat {
    results: &[
        r"^(?<id>\S+::\S+) (?:(?<ok>PASSED)|FAILED|ERROR)\b",
        r"^(?<id>\w+) \([\w.]+\) \.\.\. (?:(?<ok>ok)|FAIL|ERROR)$",
        r"^ERROR: (?<id>\w+) \([\w.]+\)$",
    ],
    skipped: &[
        r"^(\S+::\S+) SKIPPED\b",
        r"^(\w+) \([\w.]+\) \.\.\. skipped",
    ],
    headings: &["_{3,} |ERROR: "],
    counts_a_failure: &[
        r"FAILED \(\w+=",
        r"(?:=+ )?(?:\d+ \w+, )*[1-9]\d* (?:failed|errors?)\b.* in [\d.]+s",
    ],
    counts_some: &[r"\b[1-9]\d* (?:passed|failed)\b|^Ran [1-9]"],
    counts_none: &[
        r"no tests? (?:were )?(?:found|ran|to run|specified)|^Ran 0 tests|\b[1-9]\d* skipped",
    ],
    ..TestFormat::BLANK
};

fn commands(folder: &Path) -> Commands {
    let python: &[&str] = if folder.join("uv.lock").exists() {
        &["uv", "run", "python"]
    } else if cfg!(windows) {
        &["python"]
    } else {
        &["python3"]
    };
    let pytest = [python, &["-m", "pytest"]].concat();
    Commands {
        build: Vec::new(),
        checks: vec![("test", pytest.join(" "))],
        test: [pytest, vec!["-v"]].concat(),
    }
}
