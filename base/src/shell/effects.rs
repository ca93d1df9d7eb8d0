//! Which files a command changes, for the programs whose arguments say so.

use std::path::Path;

use super::{Command, UNKNOWN};
use crate::paths;

/// What a command does to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    Write,
    /// Its mode or its owner, and with `recursive`, those of everything below it.
    Mode {
        recursive: bool,
    },
    Remove {
        recursive: bool,
    },
    /// It leaves its place, with everything below it.
    Move,
}

/// The arguments that `command` changes, as typed. They may hold wildcards.
pub fn of(command: &Command) -> Vec<(Change, String)> {
    with_copies(command, &mut Vec::new())
}

/// The files that `command` copies, moves or links, each with its new name.
pub fn copies(command: &Command) -> Vec<(String, String)> {
    let mut copies = Vec::new();
    with_copies(command, &mut copies);
    copies
}

fn with_copies(command: &Command, copies: &mut Vec<(String, String)>) -> Vec<(Change, String)> {
    let mut changes: Vec<_> = command
        .writes
        .iter()
        .map(|path| (Change::Write, path.clone()))
        .collect();
    let mut add = |change, paths: &[&str]| {
        changes.extend(paths.iter().map(|path| (change, path.to_string())))
    };
    let (name, args) = (command.name(), command.args());
    let options = |valued| Options::of(args, valued);
    let parameters = Parameters::of(args);
    let paths = || parameters.value(&["path", "literalpath", "filepath"], 0);
    match &*name {
        "rm" | "rmdir" | "unlink" | "shred" => {
            let rm = options(&["-n", "-s"]);
            add(
                Change::Remove {
                    recursive: name == "rm"
                        && (rm.has('r', "recursive") || rm.has('R', "recursive")),
                },
                &rm.operands,
            );
        }
        "rimraf" => add(Change::Remove { recursive: true }, &options(&[]).operands),
        "npx" | "bunx" | "pnpm" | "yarn" => {
            let operands = options(&[]).operands;
            let at = operands
                .iter()
                .take(2)
                .position(|word| word.split('@').next() == Some("rimraf"));
            if let Some(at) = at.filter(|at| *at == 0 || ["dlx", "exec"].contains(&operands[0])) {
                add(Change::Remove { recursive: true }, &operands[at + 1..]);
            }
        }
        "tee" | "touch" | "truncate" | "mkdir" | "sponge" => {
            add(
                Change::Write,
                &options(&["-s", "-d", "-t", "-r", "-m", "--size"]).operands,
            );
        }
        "chmod" | "chown" | "chgrp" => {
            let chmod = options(&[]);
            let mode_is_flag = args
                .iter()
                .any(|arg| ["-x", "-w", "-r", "-rwx"].contains(&arg.as_str()));
            let files = chmod
                .operands
                .get(usize::from(!mode_is_flag)..)
                .unwrap_or_default();
            add(
                Change::Mode {
                    recursive: chmod.has('R', "recursive"),
                },
                files,
            );
        }
        "icacls" | "takeown" => {
            let at = |flag: &str| args.iter().position(|arg| arg.eq_ignore_ascii_case(flag));
            let edits = [
                "/grant",
                "/deny",
                "/remove",
                "/reset",
                "/setowner",
                "/inheritance",
            ];
            let is_edit = |arg: &String| {
                edits
                    .iter()
                    .any(|edit| arg.to_lowercase().starts_with(edit))
            };
            let (file, descends) = if name == "takeown" {
                (at("/f").and_then(|at| args.get(at + 1)), "/r")
            } else {
                (args.first().filter(|_| args.iter().any(is_edit)), "/t")
            };
            let recursive = at(descends).is_some();
            add(
                Change::Mode { recursive },
                file.map(String::as_str).as_slice(),
            );
        }
        "sed" | "perl" => {
            let edit = options(&["-e", "-f", "-pe", "-ne", "--expression", "--file"]);
            let script_is_operand =
                edit.values.is_empty() && !args.iter().any(|arg| arg.starts_with("--expression="));
            let files: Vec<&str> = edit
                .operands
                .iter()
                .copied()
                .filter(|word| !word.is_empty())
                .skip(script_is_operand.into())
                .collect();
            if edit.has('i', "in-place") {
                add(Change::Write, &files);
            }
        }
        "awk" | "gawk" => {
            let awk = options(&["-i", "--include", "-f", "-v", "-F"]);
            if args
                .iter()
                .any(|arg| ["inplace", "-iinplace", "--include=inplace"].contains(&&**arg))
            {
                let script = usize::from(!args.iter().any(|arg| arg == "-f"));
                add(
                    Change::Write,
                    awk.operands.get(script..).unwrap_or_default(),
                );
            }
        }
        "tar" => {
            let mode = args
                .iter()
                .find(|arg| !arg.starts_with("--"))
                .map_or("", |arg| arg.trim_start_matches('-'));
            let long = options(&[]);
            let folder = args
                .iter()
                .find_map(|arg| arg.strip_prefix("--directory="))
                .or(options(&["-C", "--directory"]).values.pop());
            if (mode.len() < 7 && mode.contains('x') || long.has('x', "extract"))
                && !long.has('O', "to-stdout")
            {
                add(
                    Change::Write,
                    &[&format!("{}/{UNKNOWN}", folder.unwrap_or("."))],
                );
            }
        }
        "unzip" => {
            for folder in options(&["-d"]).values {
                add(Change::Write, &[&format!("{folder}/{UNKNOWN}")]);
            }
        }
        "dd" => add(
            Change::Write,
            &args
                .iter()
                .filter_map(|arg| arg.strip_prefix("of="))
                .collect::<Vec<_>>(),
        ),
        "curl" | "sort" => add(
            Change::Write,
            &options(&["-o", "--output", "-sSLo", "-Lo", "-so"]).values,
        ),
        "wget" => add(Change::Write, &options(&["-O", "--output-document"]).values),
        "cp" | "mv" | "ln" | "install" | "rsync" => {
            let copy = options(&[
                "-t",
                "-m",
                "-o",
                "-g",
                "-e",
                "--target-directory",
                "--exclude",
            ]);
            let folder = args
                .iter()
                .enumerate()
                .find_map(|(at, arg)| match arg.as_str() {
                    "-t" | "--target-directory" if name != "rsync" => {
                        args.get(at + 1).map(String::as_str)
                    }
                    arg => arg.strip_prefix("--target-directory="),
                });
            let mirrors = name == "rsync" && args.iter().any(|arg| arg.starts_with("--del"));
            if name == "rsync" && copy.has('n', "dry-run") {
                return changes;
            }
            let mut sources = copy.operands;
            let target = folder
                .or_else(|| sources.pop())
                .filter(|target| name != "rsync" || !target.contains(':'));
            if let Some(target) = target.filter(|_| mirrors) {
                let emptied = |source: &&str| format!("{target}/{}", paths::file_name(source));
                changes.extend(
                    sources
                        .iter()
                        .map(|source| (Change::Remove { recursive: true }, emptied(source))),
                );
            }
            return transfer(command, changes, copies, &sources, target, name == "mv");
        }
        "git" => {
            let Some((general, verb, rest)) = git_parts(command) else {
                return changes;
            };
            let folders = Options::of(general, &["-C"]).values;
            let placed = |path: &&str| match folders.last() {
                Some(folder) if !path.starts_with('/') && !paths::has_drive(path) => {
                    format!("{folder}/{path}")
                }
                _ => path.to_string(),
            };
            let given = Options::of(rest, &[]);
            let files: Vec<String> = given.operands.iter().map(placed).collect();
            let mut files: Vec<&str> = files.iter().map(String::as_str).collect();
            if verb == "rm" && !given.has('n', "dry-run") && !given.has(' ', "cached") {
                add(Change::Move, &files);
            } else if verb == "mv" {
                let target = files.pop();
                return transfer(command, changes, copies, &files, target, true);
            }
        }
        _ if parameters.switch("whatif") => {}
        "remove-item" => {
            let mut targets = parameters.named(&["path", "literalpath"]);
            targets.extend(parameters.operands.iter().flat_map(|list| list.lines()));
            let unix = args
                .iter()
                .any(|arg| ["-rf", "-fr"].contains(&arg.to_lowercase().as_str()));
            let change = Change::Remove {
                recursive: parameters.switch("recurse") || unix,
            };
            match parameters.named(&["include", "filter"]).first() {
                Some(only) => changes.extend(
                    targets
                        .iter()
                        .map(|path| (change, format!("{}/**/{only}", path.trim_end_matches('*')))),
                ),
                None => add(change, &targets),
            }
        }
        "set-content" | "add-content" | "clear-content" | "out-file" | "tee-object"
        | "export-csv" | "export-clixml" => {
            add(Change::Write, &paths());
        }
        "new-item" => match parameters.named(&["name"]).first() {
            Some(name) => add(
                Change::Write,
                &[&format!("{}/{name}", paths().first().unwrap_or(&"."))],
            ),
            None => add(Change::Write, &paths()),
        },
        "invoke-webrequest" => add(Change::Write, &parameters.named(&["outfile"])),
        "copy-item" | "move-item" | "rename-item" => {
            let sources = paths();
            let position = usize::from(parameters.named(&["path", "literalpath"]).is_empty());
            let target = parameters
                .value(&["destination", "newname"], position)
                .first()
                .map(|target| match sources.first() {
                    Some(source) if name == "rename-item" => format!("{source}/../{target}"),
                    _ => target.to_string(),
                });
            return transfer(
                command,
                changes,
                copies,
                &sources,
                target.as_deref(),
                name != "copy-item",
            );
        }
        _ => {}
    }
    changes
}

/// For a call of git: the options before its verb, the verb, and what follows it.
pub fn git_parts(command: &Command) -> Option<(&[String], &str, &[String])> {
    let (args, mut at) = (command.args(), 0);
    if command.name() != "git" {
        return None;
    }
    while args.get(at)?.starts_with('-') {
        at += if ["-C", "-c", "--git-dir", "--work-tree"].contains(&&*args[at]) {
            2
        } else {
            1
        };
    }
    Some((&args[..at], &args[at], &args[at + 1..]))
}

/// A copy or a move. Into a folder, it writes one file for each source.
fn transfer(
    command: &Command,
    mut changes: Vec<(Change, String)>,
    copies: &mut Vec<(String, String)>,
    sources: &[&str],
    target: Option<&str>,
    moves: bool,
) -> Vec<(Change, String)> {
    let Some(target) = target.filter(|_| !sources.is_empty()) else {
        return changes;
    };
    let is_folder = target.ends_with(['/', '\\'])
        || sources.len() > 1
        || command
            .path(target)
            .is_some_and(|path| Path::new(&path).is_dir());
    for source in sources {
        let name = paths::file_name(source.trim_end_matches(['/', '\\']));
        let copy = if is_folder {
            format!("{target}/{name}")
        } else {
            target.to_owned()
        };
        changes.push((Change::Write, copy.clone()));
        copies.push((source.to_string(), copy));
        changes.extend(moves.then(|| (Change::Move, source.to_string())));
    }
    changes
}

/// A Unix program's arguments.
pub struct Options<'a> {
    flags: Vec<&'a str>,
    /// The values of the options that take one.
    pub values: Vec<&'a str>,
    pub operands: Vec<&'a str>,
}

impl<'a> Options<'a> {
    /// `valued` are the options that take a value.
    pub fn of(args: &'a [String], valued: &[&str]) -> Self {
        let mut options = Self {
            flags: Vec::new(),
            values: Vec::new(),
            operands: Vec::new(),
        };
        let mut args = args.iter().map(String::as_str);
        while let Some(arg) = args.next() {
            match arg {
                "--" => options.operands.extend(&mut args),
                _ if valued.contains(&arg) => options.values.extend(args.next()),
                _ if arg.starts_with('-') && arg.len() > 1 => options.flags.push(arg),
                _ => options.operands.push(arg),
            }
        }
        options
    }

    /// Whether `-x` is there, alone or among others, or `--long` or an abbreviation of it.
    pub fn has(&self, short: char, long: &str) -> bool {
        self.flags.iter().any(|flag| match flag.strip_prefix("--") {
            Some(name) => long.starts_with(name.split('=').next().unwrap_or(name)),
            None => flag
                .chars()
                .skip(1)
                .take_while(char::is_ascii_alphanumeric)
                .any(|letter| letter == short),
        })
    }
}

/// A cmdlet's arguments. A parameter's name may be abbreviated, and a list has a line for each item.
pub struct Parameters<'a> {
    named: Vec<(String, &'a str)>,
    operands: Vec<&'a str>,
}

const SWITCHES: &[&str] = &[
    "recurse",
    "force",
    "whatif",
    "confirm",
    "verbose",
    "append",
    "nonewline",
    "noclobber",
    "passthru",
    "file",
    "directory",
    "hidden",
    "notypeinformation",
    "usebasicparsing",
    "rf",
    "fr",
];

impl<'a> Parameters<'a> {
    /// Sorts the arguments into parameters and operands.
    pub fn of(args: &'a [String]) -> Self {
        let (mut named, mut operands) = (Vec::new(), Vec::new());
        let mut args = args.iter().map(String::as_str);
        while let Some(arg) = args.next() {
            let Some(parameter) = arg.strip_prefix('-') else {
                operands.push(arg);
                continue;
            };
            let (name, joined) = parameter.split_once(':').unwrap_or((parameter, ""));
            let name = name.to_lowercase();
            let is_switch = name != "p" && SWITCHES.iter().any(|switch| switch.starts_with(&name));
            let value = if is_switch || !joined.is_empty() {
                joined
            } else {
                args.next().unwrap_or_default()
            };
            named.push((name, value));
        }
        Self { named, operands }
    }

    /// Whether a switch is on.
    pub fn switch(&self, name: &str) -> bool {
        self.named.iter().any(|(given, value)| {
            !given.is_empty() && name.starts_with(given.as_str()) && *value != "$false"
        })
    }

    /// The values of the parameters with these names.
    pub fn named(&self, names: &[&str]) -> Vec<&'a str> {
        let wanted = self
            .named
            .iter()
            .filter(|(given, _)| names.iter().any(|name| name.starts_with(given.as_str())));
        wanted.flat_map(|(_, value)| value.lines()).collect()
    }

    /// The items of the operand at a position.
    pub fn positional(&self, at: usize) -> Vec<&'a str> {
        self.operands
            .get(at)
            .into_iter()
            .flat_map(|list| list.lines())
            .collect()
    }

    /// A parameter that may be given by name or by position.
    pub fn value(&self, names: &[&str], at: usize) -> Vec<&'a str> {
        Some(self.named(names))
            .filter(|values| !values.is_empty())
            .unwrap_or_else(|| self.positional(at))
    }
}
