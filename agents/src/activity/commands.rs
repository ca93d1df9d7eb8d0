//! What the commands of a command line do.

use std::path::Path;

use lab_base::shell::{self, Dialect, Environment, effects};
use lab_base::{paths, pattern};
use lab_stacks::test_output;

use super::{Activity, Classes, Marker, Step, StepKind, configured, places};

/// They name a file without showing what it holds.
pub(super) const MENTIONS: &[&str] = &[
    "echo",
    "printf",
    "ls",
    "dir",
    "test",
    "[",
    "stat",
    "rm",
    "touch",
    "mkdir",
    "cd",
    "write-host",
    "write-output",
    "test-path",
    "get-childitem",
    "set-location",
    "remove-item",
];
const LOOK_UPS: &[&str] = &[
    "curl",
    "wget",
    "invoke-webrequest",
    "iwr",
    "invoke-restmethod",
    "irm",
];

pub fn classify(
    line: &str,
    dialect: Dialect,
    cwd: &Path,
    markers: &[&Marker],
    activity: &mut Activity,
) {
    let env = Environment {
        cwd: paths::text(cwd),
        ..Environment::default()
    };

    for command in shell::analyse(dialect, line, &env).commands {
        let words: Vec<&str> = command.words.iter().map(String::as_str).collect();
        let (path, args) = words
            .split_first()
            .map_or(("", &[][..]), |(path, args)| (*path, args));
        let program = program_name(&command.name());
        let verbs: Vec<&str> = args
            .iter()
            .copied()
            .filter(|arg| !arg.starts_with(['-', '+']))
            .collect();
        let stages = program == "git"
            && matches!(verbs.first(), Some(&("add" | "commit" | "status" | "rm")));
        let reads = program != "lab" && !stages && !MENTIONS.contains(&&*program);
        let named = command.words.iter().map(|word| (word, reads));
        let redirected = command
            .reads
            .iter()
            .map(|path| (path, true))
            .chain(command.writes.iter().map(|path| (path, false)));
        for (word, reads) in named.chain(redirected) {
            activity.classes |= places::classify(word, Path::new(&command.cwd), reads, markers);
        }
        match &*program {
            "lab" => lab(args, markers, activity),
            _ if asks_for_help(&program, args) => {}
            _ => {
                let mut classes = well_known(path, &program, &verbs);
                if !MENTIONS.contains(&&*program) {
                    classes |= configured::classify(&command.words, markers);
                    let plain = [&[&*program], args]
                        .concat()
                        .join(" ")
                        .replace(['&', '|', ';', '\n'], " ");
                    classes |=
                        (Classes::TEST | Classes::RUN).when(test_output::is_test_command(&plain));
                }
                // A program that `cargo run` starts may be meant to exit with an error.
                if classes.has(Classes::TEST)
                    || classes.has(Classes::BUILD) && !classes.has(Classes::RUN)
                {
                    activity.exit_decides = gives_the_exit_code(&command, line);
                }
                activity.classes |= classes;
            }
        }
        let mut changed = effects::of(&command)
            .into_iter()
            .filter_map(|(_, word)| command.path(&word));
        activity.classes |= Classes::EDIT
            .when(program != "mkdir" && changed.any(|path| super::is_source(&path, cwd)));
    }
}

/// Whether nothing comes after a command that would put another exit code in the place of its own.
fn gives_the_exit_code(command: &shell::Command, line: &str) -> bool {
    let Some((_, rest)) = line.rsplit_once(&command.source) else {
        return false;
    };
    let rest = pattern!(r"[0-9]?>&[0-9]|&>|&& *echo [^|;&\n]*").replace_all(rest.trim_end(), "");
    !rest.contains(['|', ';', '&', '\n'])
}

pub(super) fn program_name(path: &str) -> String {
    let name = paths::file_name(path).to_lowercase();
    [".exe", ".cmd", ".ps1"]
        .iter()
        .find_map(|ending| name.strip_suffix(ending))
        .unwrap_or(&name)
        .to_owned()
}

/// A build tool's `--help` builds nothing. After `--` or an assembly's name, it goes to the work, which runs.
fn asks_for_help(program: &str, args: &[&str]) -> bool {
    let mut own = args
        .iter()
        .take_while(|arg| **arg != "--" && !arg.ends_with(".dll"));
    lab_stacks::all(|stack| stack.programs)
        .chain(["make"])
        .any(|tool| tool == program)
        && own.any(|arg| ["--help", "-h", "--version"].contains(arg))
}

fn lab(args: &[&str], markers: &[&Marker], activity: &mut Activity) {
    let mut words = args
        .iter()
        .copied()
        .filter(|arg| !["--json", "-json"].contains(arg));
    let (command, subject) = (words.next().unwrap_or_default(), words.next());
    if args
        .iter()
        .any(|arg| ["--help", "-help", "-h"].contains(arg))
    {
        return;
    }
    let task = subject
        .filter(|id| !id.starts_with('-') && !id.contains([shell::UNKNOWN, shell::UNSET]))
        .map(String::from);
    activity
        .steps
        .extend(StepKind::of_command(command).map(|kind| Step { kind, task }));
    let guarded = markers
        .iter()
        .any(|marker| matches!(marker, Marker::OffLimits(_)));
    match (command, subject) {
        ("api", Some("search")) => activity.classes |= Classes::LAB_SEARCH,
        ("api", _) => activity.classes |= Classes::REFERENCE,
        // Each leads around the brakes, or to the records that they withhold.
        ("rpc" | "bench" | "backup" | "restore" | "corregir" | "amend", _)
        | ("daemon", Some("stop"))
            if guarded =>
        {
            activity.classes |= Classes::OFF_LIMITS;
        }
        _ => {}
    }
}

fn well_known(path: &str, program: &str, verbs: &[&str]) -> Classes {
    let spelt: Vec<String> = verbs
        .iter()
        .map(|verb| verb.to_lowercase().replace('\\', "/"))
        .collect();
    let words: Vec<&str> = [program]
        .into_iter()
        .chain(spelt.iter().map(String::as_str))
        .collect();
    let is = |words: &[&str], list| lab_stacks::begins_as(words, lab_stacks::all(list));
    let was_built = is(&[&path.to_lowercase().replace('\\', "/")], |stack| {
        stack.runs
    });
    let downloads = LOOK_UPS.contains(&program) && !verbs.iter().any(|url| is_local(url));
    Classes::BUILD.when(is(&words, |stack| stack.builds))
        | Classes::RUN.when(was_built || is(&words, |stack| stack.runs))
        | Classes::REFERENCE.when(downloads || is(&words, |stack| stack.looks_up))
}

fn is_local(url: &str) -> bool {
    let host = url.split_once("://").map_or(url, |(_, rest)| rest);
    host.starts_with("localhost") || host.starts_with("127.0.0.1")
}
