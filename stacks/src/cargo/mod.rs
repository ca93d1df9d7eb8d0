//! Rust projects.

mod rustc;

pub(crate) use rustc::COMPILER;

use crate::test_output::TestFormat;
use crate::{Commands, Stack};

pub const STACK: Stack = Stack {
    name: "Cargo",
    markers: &["cargo.toml"],
    sources: &["Cargo.toml", "Cargo.lock", "/*.rs"],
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
    commands: |_| Commands {
        build: vec!["cargo", "build", "--all-targets"],
        test: vec!["cargo", "test", "--no-fail-fast"],
        checks: vec![
            ("build", "cargo build".into()),
            ("test", "cargo test".into()),
        ],
    },
    ..Stack::BLANK
};

/// `cargo test` and nextest.
pub const TESTS: TestFormat = TestFormat {
    results: &[
        r"^test (?<id>.+?)(?: - should panic)? \.\.\. (?:(?<ok>ok)|FAILED)\b",
        r"^\s+(?:(?<ok>PASS)|FAIL) \[ *[\d.]+s\] (?:\([ \d/]+\) )?\S+ (?<id>\S+)$",
    ],
    skipped: &[r"^test (.+?) \.\.\. ignored\b"],
    headings: &["---- "],
    counts_a_failure: &["test result: FAILED"],
    counts_none: &[r"^test result: ok\. 0 passed|^running 0 tests"],
    always_counts: &[r"cargo(?:\.exe)? test"],
    ..TestFormat::BLANK
};
