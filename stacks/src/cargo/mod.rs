//! Rust projects.

mod rustc;
pub mod tests;

pub(crate) use rustc::COMPILER;

use crate::{Commands, Stack};

pub const STACK: Stack = Stack {
    name: "Cargo",
    markers: &["cargo.toml"],
    generated: &["target"],
    caches: &[".cargo/registry"],
    toolchains: &[".cargo/bin"],
    locations: &["CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"],
    programs: &["cargo", "rustc"],
    builds: &[
        "cargo {build,b,check,c,clippy,test,t,run,r,nextest,bench}",
        "rustc",
    ],
    runs: &[
        "cargo {test,t,run,r,nextest,bench}",
        "**/target/{debug,release}/**",
    ],
    looks_up: &["{cargo,rustup} doc"],
    frameworks: &[tests::LIBTEST.name, tests::NEXTEST.name],
    commands: |folder| {
        let has_nextest = folder.join(".config/nextest.toml").is_file();
        let test = if has_nextest {
            "cargo nextest run"
        } else {
            "cargo test"
        };
        Commands {
            build: crate::words("cargo build --all-targets"),
            test: crate::words(&format!("{test} --no-fail-fast")),
            ..Commands::of("cargo build", test)
        }
    },
    ..Stack::BLANK
};
