//! What Lab knows of kinds of project, of their compilers and of their test frameworks. Nothing here starts a
//! program: it says what to run, and reads what that printed.
#![deny(clippy::disallowed_methods)]

pub mod api;
mod cargo;
pub mod checks;
pub mod compilers;
pub mod dotnet;
pub mod exceptions;
mod go;
mod jvm;
pub mod node;
mod python;
pub mod sources;
mod syntax;
pub mod test_output;

use std::path::Path;

use lab_base::wildcard;

/// In a folder that holds several, a task takes the first that has tests.
pub static STACKS: &[Stack] = &[
    dotnet::STACK,
    cargo::STACK,
    node::STACK,
    python::STACK,
    go::STACK,
    jvm::MAVEN,
    jvm::GRADLE,
];

/// Folders that projects of any stack fill with output, and that some keep sources in.
const OFTEN_GENERATED: &[&str] = &[
    "dist", "build", "out", "coverage", ".cache", ".gradle", "tmp",
];

/// A kind of project.
pub struct Stack {
    pub name: &'static str,
    /// A folder with a file of one of these names is such a project. They are globs, in lower case.
    pub markers: &'static [&'static str],
    /// The same for files that any of its folders may hold. They count only where no stack has a marker.
    pub traces: &'static [&'static str],
    /// The folders that its builds and tests make.
    pub generated: &'static [&'static str],
    /// The folders of a project that it fetches packages into.
    pub dependencies: &'static [&'static str],
    /// The same in the home folder.
    pub caches: &'static [&'static str],
    /// Where in the home folder its interpreters and their version managers are.
    pub toolchains: &'static [&'static str],
    /// The variables that say where its tools are.
    pub locations: &'static [&'static str],
    /// Variables for a build or a run whose output Lab reads.
    pub recording_env: &'static [(&'static str, &'static str)],
    /// Variables that, set to 1, keep its tools from the network and from writing caches.
    pub offline_switches: &'static [&'static str],
    /// Its programs that build, test, lint or install.
    pub programs: &'static [&'static str],
    /// How commands begin that compile: a glob for each word, options aside.
    pub builds: &'static [&'static str],
    /// The same for those that run the code or its tests.
    pub runs: &'static [&'static str],
    /// The same for those that show documentation.
    pub looks_up: &'static [&'static str],
    /// The test frameworks that a script of such a project may start.
    pub frameworks: &'static [&'static str],
    /// The line that puts a project's dependencies in one of those folders, if it declares any.
    pub install: fn(&Path) -> Option<String>,
    /// Once they are there, the command that runs the tests of the files that are added to it.
    pub tests_of_files: fn(&Path) -> Option<Vec<String>>,
    /// What to run in a folder that has one of its markers.
    pub commands: fn(&Path) -> Commands,
}

/// A project's usual commands.
#[derive(Default)]
pub struct Commands {
    /// For `lab build`. Empty if there is nothing to build.
    pub build: Vec<String>,
    /// For `lab run`. Empty if the project shows no tests.
    pub test: Vec<String>,
    /// For a gate: each a name and a command line.
    pub checks: Vec<(&'static str, String)>,
}

impl Commands {
    /// For a task and a gate alike. `build` may be empty.
    fn of(build: &str, test: &str) -> Self {
        let checks = [("build", build), ("test", test)]
            .into_iter()
            .filter(|(_, line)| !line.is_empty());
        Self {
            build: words(build),
            test: words(test),
            checks: checks.map(|(name, line)| (name, line.to_owned())).collect(),
        }
    }

    /// Those of a task in `folder`.
    pub fn usual(folder: &Path) -> Self {
        let mut all: Vec<Self> = Stack::or_traced(folder)
            .map(|stack| (stack.commands)(folder))
            .collect();
        all.sort_by_key(|commands| commands.test.is_empty());
        all.into_iter().next().unwrap_or_default()
    }
}

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(String::from).collect()
}

impl Stack {
    /// An entry says only what it has.
    const BLANK: Self = Self {
        name: "",
        markers: &[],
        traces: &[],
        generated: &[],
        dependencies: &[],
        caches: &[],
        toolchains: &[],
        locations: &[],
        recording_env: &[],
        offline_switches: &[],
        programs: &[],
        builds: &[],
        runs: &[],
        looks_up: &[],
        frameworks: &[],
        commands: |_| Commands::default(),
        install: |_| None,
        tests_of_files: |_| None,
    };

    /// The stacks of `folder` by their markers or, if it has none, by their traces.
    pub fn or_traced(folder: &Path) -> impl Iterator<Item = &'static Self> {
        let mut stacks: Vec<_> = Self::of(folder).collect();
        if stacks.is_empty() {
            let is_there = |trace: &&str| !sources::matching(folder, trace).is_empty();
            stacks.extend(
                STACKS
                    .iter()
                    .filter(|stack| stack.traces.iter().any(is_there)),
            );
        }
        stacks.into_iter()
    }

    /// The stacks of the project whose top is `folder`.
    pub fn of(folder: &Path) -> impl Iterator<Item = &'static Self> + use<> {
        let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
        let names: Vec<String> = entries
            .map(|entry| entry.file_name().to_string_lossy().to_lowercase())
            .collect();
        STACKS.iter().filter(move |stack| {
            stack.markers.iter().any(|marker| {
                names
                    .iter()
                    .any(|name| wildcard::matches_text(marker, name))
            })
        })
    }
}

/// One list of every stack, end to end.
pub fn all<T: Copy>(list: fn(&Stack) -> &'static [T]) -> impl Iterator<Item = T> + Clone {
    STACKS.iter().flat_map(list).copied()
}

/// Whether a folder of this name holds what some stack fetched.
pub fn is_dependency(name: &str) -> bool {
    all(|stack| stack.dependencies).any(|own| own == name)
}

/// Whether installing makes a file or folder of this name that a project cannot run without.
pub fn is_installed(name: &str) -> bool {
    is_dependency(name) || python::is_written_by_installing(name)
}

/// Whether a file among a project's dependencies may hold the project's own absolute path.
pub fn may_name_its_project(path: &str) -> bool {
    python::may_name_its_project(path) || path.contains("/.bin/")
}

/// Whether a folder of this name holds what some stack built or fetched.
pub fn is_generated(name: &str) -> bool {
    is_dependency(name) || all(|stack| stack.generated).any(|own| own == name)
}

/// Whether tools usually make a folder of this name again, so that deleting it is no change to the project.
pub fn is_disposable(name: &str) -> bool {
    is_generated(name) || OFTEN_GENERATED.contains(&name)
}

/// Whether a command's words, options aside, begin as one of `beginnings` says.
pub fn begins_as(words: &[&str], mut beginnings: impl Iterator<Item = &'static str>) -> bool {
    beginnings.any(|beginning| {
        let mut words = words.iter();
        beginning.split(' ').all(|glob| {
            words
                .next()
                .is_some_and(|word| wildcard::matches_path(glob, word))
        })
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_stack() {
        let manual = include_str!("../../docs/tasks.md");
        for stack in super::STACKS {
            assert!(
                manual.contains(&format!("\n| {} |", stack.name)),
                "{}",
                stack.name
            );
        }
    }
}
