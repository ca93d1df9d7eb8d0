//! A task's own build and run commands, however an agent spells them.

use lab_base::shell::Command;
use lab_stacks::checks::LAUNCHERS;

use super::commands::{MENTIONS, program_name};
use super::{Classes, Marker};

const INTERPRETERS: &[&str] = &[
    "python", "python3", "py", "node", "deno", "bun", "ruby", "perl",
];
const SHELLS: &[&str] = &["sh", "bash", "dash", "pwsh", "powershell", "source", "."];
/// They stand around the program in a command line, and an agent has other uses for them.
const PLUMBING: &[&str] = &[
    "true", "false", "exit", "set", "export", "sleep", "cat", "grep", "head", "tail", "tee", "cp",
    "mv", "chmod",
];

/// A marker for each program that the task's build or run would start.
pub fn command_markers(build: &[Command], run: &[Command]) -> Vec<Marker> {
    let (build, mut run) = (programs(build), programs(run));
    run.retain(|words| !build.contains(words));
    build
        .into_iter()
        .map(Marker::Build)
        .chain(run.into_iter().map(Marker::Run))
        .collect()
}

fn programs(commands: &[Command]) -> Vec<Vec<String>> {
    // As `timeout 60 ./app` is followed by `./app`.
    let wraps = |outer: &Command, inner: &Command| {
        !inner.words.is_empty() && outer.args().ends_with(&inner.words)
    };
    let matters = |command: &&Command| {
        let name = command.name();
        let minor = name.is_empty() || MENTIONS.contains(&&*name) || PLUMBING.contains(&&*name);
        !minor && !commands.iter().any(|inner| wraps(command, inner))
    };
    commands
        .iter()
        .filter(matters)
        .map(|command| command.words.clone())
        .collect()
}

pub fn classify(words: &[String], markers: &[&Marker]) -> Classes {
    let is = |command: &[String]| {
        let wanted = essence(command);
        command == words || !wanted.is_empty() && essence(words).starts_with(&wanted)
    };
    let builds = markers
        .iter()
        .any(|marker| matches!(marker, Marker::Build(command) if is(command)));
    // In an interpreted project, to start the interpreter is to run the code.
    let interprets = |command: &[String]| {
        !builds && language(words).is_some_and(|own| language(command) == Some(own))
    };
    let runs = |holds: &dyn Fn(&[String]) -> bool| {
        markers
            .iter()
            .any(|marker| matches!(marker, Marker::Run(command) if holds(command)))
    };
    let tests = runs(&is);
    Classes::BUILD.when(builds)
        | Classes::RUN.when(tests || runs(&interprets))
        | Classes::TEST.when(tests)
}

/// The first words that say what a command does: `sh ./test.sh` and `./test.sh` are one command.
fn essence(words: &[String]) -> Vec<String> {
    let names = words
        .iter()
        .filter(|word| !word.starts_with('-'))
        .map(|word| program_name(word));
    let launches = |name: &String| {
        name == "run"
            || [SHELLS, INTERPRETERS, LAUNCHERS]
                .iter()
                .any(|list| list.contains(&&**name))
    };
    let names: Vec<String> = names.skip_while(launches).collect();
    // The script that a package manager runs is a part of the command.
    let count = if names.get(1).is_some_and(|verb| verb == "run") {
        3
    } else {
        2
    };
    names.into_iter().take(count).collect()
}

fn language(words: &[String]) -> Option<&'static str> {
    let program = program_name(words.first()?);
    match *INTERPRETERS.iter().find(|name| **name == program)? {
        "python3" | "py" => Some("python"),
        "deno" | "bun" => Some("node"),
        name => Some(name),
    }
}
