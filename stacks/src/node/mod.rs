//! JavaScript and TypeScript projects.

pub mod scripts;
pub(crate) mod tests;
mod typescript;

use std::path::Path;

pub(crate) use typescript::COMPILER;

use crate::{Commands, Stack};

/// The file that describes such a project.
pub const MANIFEST: &str = "package.json";

pub(crate) const STACK: Stack = Stack {
    name: "npm",
    markers: &[MANIFEST],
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
        "{npm,pnpm,yarn,bun} run build",
        "{npm,pnpm,yarn,bun} build",
        "npx tsc",
        "tsc",
    ],
    runs: &[
        "{npm,pnpm,yarn,bun} run {test,start}",
        "{npm,pnpm,yarn,bun} {test,t,start}",
        "npx {jest,vitest}",
        "{jest,vitest}",
    ],
    traces: &["*.test.{js,mjs,cjs}"],
    frameworks: &[tests::JEST.name, tests::VITEST.name],
    commands,
    // Its own scripts would build the newest code, which is an answer to every task.
    install: |folder| {
        let manifest = lab_base::file::read_json(folder, MANIFEST).ok()?.1;
        let has_any = ["dependencies", "devDependencies"].iter().any(|key| {
            manifest[key]
                .as_object()
                .is_some_and(|list| !list.is_empty())
        });
        has_any.then(|| format!("{} install --ignore-scripts", manager(folder)))
    },
    tests_of_files: |folder| {
        let script = scripts::named(folder, "test")?;
        let takes_files =
            lab_base::pattern!(r"^(jest|vitest|node (\S+ )*--test)( +--?\S+| +run)*$")
                .is_match(&script);
        let separator = if manager(folder) == "npm" { " --" } else { "" };
        takes_files.then(|| crate::words(&format!("{} run test{separator}", manager(folder))))
    },
    ..Stack::BLANK
};

/// The one that the manifest names, or else the one whose lock file is here or at the workspace's top.
fn manager(folder: &Path) -> &'static str {
    let locks = [
        ("pnpm-lock.yaml", "pnpm"),
        ("yarn.lock", "yarn"),
        ("bun.lock", "bun"),
        ("bun.lockb", "bun"),
        ("package-lock.json", "npm"),
    ];
    for dir in folder.ancestors().take(4) {
        let manifest = lab_base::file::read_json(dir, MANIFEST)
            .map(|(_, value)| value)
            .unwrap_or_default();
        let named = manifest["packageManager"]
            .as_str()
            .and_then(|named| named.split('@').next());
        let found = locks.iter().find(|(lock, manager)| {
            named.map_or(dir.join(lock).exists(), |named| named == *manager)
        });
        if let Some((_, manager)) = found {
            return manager;
        } else if dir.join(".git").exists() {
            break;
        }
    }
    "npm"
}

/// For a package with no `test` script: the framework that it has installed, or else the runtime's own.
fn bare_tests(folder: &Path, manager: &str) -> &'static str {
    let has = |program: &str| folder.join("node_modules/.bin").join(program).exists();
    if has("vitest") {
        "npx --no-install vitest run"
    } else if has("jest") {
        "npx --no-install jest"
    } else if crate::sources::matching(folder, "**/*.test.{js,mjs,cjs,ts}").is_empty() {
        ""
    } else if manager == "bun" {
        "bun test"
    } else {
        "node --test"
    }
}

fn commands(folder: &Path) -> Commands {
    let manager = manager(folder);
    // `npm init` writes a test script that only fails.
    let is_real = |name: &&str| {
        scripts::named(folder, name).is_some_and(|line| !line.contains("no test specified"))
    };
    let build = if is_real(&"build") {
        format!("{manager} run build")
    } else if folder.join("tsconfig.json").is_file() {
        "npx --no-install tsc".into()
    } else {
        String::new()
    };
    // `bun test` is Bun's own framework, and not the script.
    let test = match manager {
        _ if !is_real(&"test") => bare_tests(folder, manager).into(),
        "bun" => "bun run test".into(),
        _ => format!("{manager} test"),
    };
    let checks = ["lint", "typecheck", "build", "test"]
        .into_iter()
        .filter(is_real);
    Commands {
        build: crate::words(&build),
        test: crate::words(&test),
        checks: checks
            .map(|name| (name, format!("{manager} run {name}")))
            .chain((!is_real(&"test") && !test.is_empty()).then_some(("test", test)))
            .collect(),
    }
}
