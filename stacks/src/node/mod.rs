//! JavaScript and TypeScript projects.

pub mod scripts;
mod typescript;

use std::path::Path;

pub(crate) use typescript::COMPILER;

use crate::test_output::TestFormat;
use crate::{Commands, Stack};

/// The file that describes such a project.
pub const MANIFEST: &str = "package.json";

pub(crate) const STACK: Stack = Stack {
    name: "npm",
    markers: &[MANIFEST],
    sources: &[
        MANIFEST,
        "package-lock.json",
        "/*.js",
        "/*.mjs",
        "/*.cjs",
        "/*.ts",
        "/*.html",
        "/*.css",
        "/tsconfig*.json",
    ],
    generated: &[".next", ".turbo"],
    dependencies: &["node_modules"],
    caches: &[".npm", ".pnpm-store"],
    toolchains: &[".nvm", ".volta", ".bun", ".deno", ".npm/_npx"],
    offline_switches: &["npm_config_offline"],
    programs: &[
        "npm",
        "pnpm",
        "yarn",
        "corepack",
        "tsc",
        "eslint",
        "prettier",
        "jest",
        "vitest",
        "playwright",
    ],
    builds: &[
        "{npm,pnpm,yarn} run build",
        "{npm,pnpm,yarn} build",
        "npx tsc",
        "tsc",
    ],
    runs: &[
        "{npm,pnpm,yarn} run {test,start}",
        "{npm,pnpm,yarn} {test,t,start}",
        "npx {jest,vitest}",
        "{jest,vitest}",
    ],
    commands,
    ..Stack::BLANK
};

/// TAP, `node --test`, Jest, Vitest and Mocha.
pub(crate) const TESTS: TestFormat = TestFormat {
    results: &[
        r"^\s*(?:(?<ok>ok)|not ok) \d+ (?:- )?(?<id>[^#]+?)\s*$",
        r"^\s*(?:(?<ok>[✔✓√])|[✖✕×]) (?<id>.+?)(?: \(?[\d.]+ ?m?s\)?)?$",
    ],
    skipped: &[
        r"^\s*(?:○ skipped|↓) (\S.*?)(?: [\[(][^\[(]*[\])])?$",
        r"^\s*(?:ok \d+ (?:- )?|[﹣✔] )(.+?)(?: \([\d.]+ms\))? # (?i:skip)",
    ],
    headings: &[r"not ok |ok \d|[✖●] "],
    counts_a_failure: &[
        r"Bail out!|[#ℹ] fail [1-9]|\s*Tests:?\s+[1-9]\d* failed|\s+[1-9]\d* failing$",
    ],
    counts_some: &[r"\b[1-9]\d* (?:passing|failing)\b|^[\Wℹ]*(?:pass|fail) [1-9]"],
    counts_none: &[r"No test files found|^[\Wℹ]*(?:tests|pass) 0$|^1\.\.0|\b0 passing"],
    ..TestFormat::BLANK
};

fn commands(folder: &Path) -> Commands {
    let locked = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")]
        .into_iter()
        .find(|(lock, _)| folder.join(lock).exists());
    let manager = locked.map_or("npm", |(_, manager)| manager);
    // `npm init` writes a test script that only fails.
    let is_real = |name: &&str| {
        scripts::named(folder, name).is_some_and(|line| !line.contains("no test specified"))
    };
    let build = if is_real(&"build") {
        vec![manager, "run", "build"]
    } else if folder.join("tsconfig.json").is_file() {
        vec!["npx", "--no-install", "tsc"]
    } else {
        Vec::new()
    };
    let checks = ["lint", "typecheck", "build", "test"]
        .into_iter()
        .filter(is_real);
    Commands {
        build,
        test: vec![manager, "test"],
        checks: checks
            .map(|name| (name, format!("{manager} run {name}")))
            .collect(),
    }
}
