//! Go modules.

mod compiler;
pub mod tests;

pub use compiler::COMPILER;

use crate::{Commands, Stack};

pub const STACK: Stack = Stack {
    name: "Go",
    markers: &["go.mod"],
    programs: &["go"],
    builds: &["go {build,test,run}"],
    runs: &["go {test,run}"],
    looks_up: &["go doc"],
    frameworks: &[tests::GO.name],
    // With one `main` package, a plain build would leave its program in the project.
    commands: |_| {
        let nowhere = if cfg!(windows) { "NUL" } else { "/dev/null" };
        Commands {
            build: crate::words(&format!("go build -o {nowhere} ./...")),
            ..Commands::of("go build ./...", "go test ./...")
        }
    },
    ..Stack::BLANK
};
