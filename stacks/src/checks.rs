//! The programs with which projects test, lint and build, of any stack.

use lab_base::pattern;

/// Programs that are checks whatever their arguments, besides those that each stack names.
pub const CHECKERS: &[&str] = &[
    "biome",
    "black",
    "eslint",
    "flake8",
    "golangci-lint",
    "jest",
    "just",
    "make",
    "mypy",
    "phpunit",
    "prettier",
    "pylint",
    "pyright",
    "pytest",
    "rspec",
    "rubocop",
    "ruff",
    "shellcheck",
    "swift",
    "tox",
    "tsc",
    "vitest",
];

/// Programs that start other things too, and so are checks only with a check among their arguments.
pub const LAUNCHERS: &[&str] = &[
    "bun", "bundle", "bunx", "deno", "node", "npx", "pipenv", "poetry", "python", "python3", "uv",
    "uvx",
];

/// Whether code runs a test, a linter or a build.
pub fn is_run_by(code: &str) -> bool {
    let check = pattern!(
        r#"(?-u:\b)(pytest|unittest|mypy|pyright|flake8|pylint|eslint|tsc|jest|vitest|rspec|rubocop|phpunit|clippy|shellcheck|golangci-lint|tox)(?-u:\b)|(?-u:\b)(np[mx]|pnpm|yarn|bun|deno|node|make|just|cargo|go|dotnet|mvnw?|gradlew?|ruff|biome|swift|mix)[ "'][^\n;|&]{0,40}?(test|check|lint|verify|vet|build|validate)(?-u:\b)"#
    );
    let only_says = pattern!(r"^(echo|printf|print\(|console\.)[^|&;]*$");
    code.lines()
        .any(|line| check.is_match(line) && !only_says.is_match(line))
}
