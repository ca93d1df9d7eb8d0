//! Programs that run another command: `sudo`, `xargs`, `sh -c` and their kind.

use super::{Command, Dialect, Lines, MAX_VALUES, UNKNOWN, Walk, find};
use crate::paths;

/// A wrapper, its options that take a value, and how many operands come before the command.
const PREFIXES: &[(&str, &[&str], usize)] = &[
    (
        "sudo",
        &[
            "-u", "-g", "-h", "-p", "-C", "-D", "-R", "-T", "-U", "--user", "--group", "--chdir",
        ],
        0,
    ),
    ("doas", &["-u", "-C"], 0),
    ("env", &["-u", "-C", "--unset", "--chdir"], 0),
    ("timeout", &["-k", "-s", "--kill-after", "--signal"], 1),
    ("nice", &["-n", "--adjustment"], 0),
    ("ionice", &["-c", "-n"], 0),
    ("stdbuf", &["-i", "-o", "-e"], 0),
    ("time", &["-f", "-o"], 0),
    ("watch", &["-n", "--interval"], 0),
    ("flock", &["-w", "-E"], 1),
    ("exec", &["-a"], 0),
    ("chrt", &[], 1),
    ("taskset", &[], 1),
    ("strace", &["-o", "-e", "-s"], 0),
    ("noglob", &[], 0),
    ("nohup", &[], 0),
    ("setsid", &[], 0),
    ("command", &[], 0),
    ("builtin", &[], 0),
    ("busybox", &[], 0),
    ("wsl", &["-d", "-u"], 0),
    (
        "xargs",
        &[
            "-I",
            "-n",
            "-P",
            "-L",
            "-d",
            "-s",
            "-a",
            "-E",
            "--max-args",
            "--max-procs",
            "--delimiter",
        ],
        0,
    ),
];

/// Walks what `command` runs in turn and returns its output. `None` if it is no wrapper.
pub(super) fn enter(walk: &mut Walk, command: &Command, input: &[String]) -> Option<Lines> {
    let (name, args) = (command.name(), command.args());
    let after = |is_flag: &dyn Fn(&str) -> bool| {
        args.iter()
            .position(|arg| is_flag(&arg.to_lowercase()))
            .map(|at| &args[at + 1..])
    };
    match &*name {
        "command"
            if args
                .first()
                .is_some_and(|flag| flag.eq_ignore_ascii_case("-v")) =>
        {
            None
        }
        "eval" => Some(script(walk, Dialect::Bash, &args.join(" "), &[], input)),
        "trap" => Some(script(walk, Dialect::Bash, args.first()?, &[], &[])),
        "sh" | "bash" | "zsh" | "dash" | "ksh" | "su" => {
            let is_c =
                |arg: &String| arg.starts_with('-') && !arg.starts_with("--") && arg.contains('c');
            let (text, parameters) = match args.iter().position(is_c).map(|at| &args[at + 1..]) {
                Some([dashes, text, rest @ ..]) if dashes == "--" => (text.clone(), rest),
                Some([text, rest @ ..]) => (text.clone(), rest),
                _ if args.iter().any(|arg| arg.contains('.'))
                    && !args.iter().any(|arg| arg == "-s") =>
                {
                    return None;
                }
                _ => (input.join("\n"), &[][..]),
            };
            Some(script(walk, Dialect::Bash, &text, parameters, &[]))
        }
        "invoke-expression" => {
            let text = args
                .iter()
                .find(|arg| !arg.starts_with('-'))
                .cloned()
                .unwrap_or_else(|| input.join("\n"));
            Some(script(walk, Dialect::PowerShell, &text, &[], &[]))
        }
        "pwsh" | "powershell" => {
            let bare = args
                .iter()
                .position(|arg| arg.contains(' ') && !arg.ends_with(".ps1"))
                .map(|at| &args[at..]);
            let text = after(&|flag| flag.len() > 1 && "-command".starts_with(flag)).or(bare)?;
            Some(script(walk, Dialect::PowerShell, &text.join(" "), &[], &[]))
        }
        "cmd" => {
            batch(walk, after(&|flag| ["/c", "//c", "/k"].contains(&flag))?);
            Some(Lines::new())
        }
        "git" if args.first()? == "submodule" => {
            let line: Vec<&str> = after(&|word| word == "foreach")?
                .iter()
                .map(String::as_str)
                .skip_while(|word| word.starts_with('-'))
                .collect();
            Some(script(walk, Dialect::Bash, &line.join(" "), &[], &[]))
        }
        "find" => Some(walk.apart(|walk| find::enter(walk, command))),
        _ => {
            let (_, valued, operands) = PREFIXES.iter().find(|(wrapper, ..)| *wrapper == name)?;
            let mut at = 0;
            while let Some(arg) = args
                .get(at)
                .filter(|arg| arg.starts_with('-') || is_assignment(arg))
            {
                at += if valued.contains(&arg.as_str()) { 2 } else { 1 };
            }
            let (options, words) = args.split_at_checked(at + operands)?;
            let mut inner = Command {
                words: words.to_vec(),
                source: words.join(" "),
                writes: vec![],
                ..command.clone()
            };
            inner.via.push(name.clone());
            inner
                .settings
                .extend(options.iter().filter(|word| is_assignment(word)).cloned());
            if let Some(folder) = option(options, "-C", "--chdir=").filter(|_| name == "env") {
                inner.cwd = command
                    .path(folder)
                    .map_or(UNKNOWN.into(), |folder| paths::tidy(&folder));
            }
            Some(match words {
                _ if name == "xargs" => {
                    xargs(walk, &inner, option(options, "-I", "--replace="), input)
                }
                [line] if line.contains(' ') => {
                    walk.apart(|walk| walk.text(Dialect::Bash, line, input))
                }
                _ => walk.run(inner, input),
            })
        }
    }
}

fn is_assignment(word: &str) -> bool {
    word.split_once('=')
        .is_some_and(|(name, _)| name.chars().all(|c| c.is_alphanumeric() || c == '_'))
}

/// The value of `-X value`, `-Xvalue` or `--long=value`.
fn option<'a>(options: &'a [String], short: &str, long: &str) -> Option<&'a str> {
    options.iter().enumerate().find_map(|(at, arg)| {
        match arg.strip_prefix(short).or(arg.strip_prefix(long))? {
            "" => options.get(at + 1).map(String::as_str),
            joined => Some(joined),
        }
    })
}

fn xargs(walk: &mut Walk, inner: &Command, mark: Option<&str>, input: &[String]) -> Lines {
    let items: Vec<String> = input
        .iter()
        .flat_map(|line| line.split([' ', '\n']))
        .filter(|item| !item.is_empty())
        .map(String::from)
        .collect();
    let items = if items.is_empty() {
        vec![UNKNOWN.into()]
    } else {
        items
    };
    let Some(mark) = mark else {
        return walk.run(
            Command {
                words: [inner.words.clone(), items].concat(),
                ..inner.clone()
            },
            &[],
        );
    };
    let once = |item: String| {
        let words = inner
            .words
            .iter()
            .map(|word| word.replace(mark, &item))
            .collect();
        walk.run(
            Command {
                words,
                ..inner.clone()
            },
            &[],
        )
    };
    items.into_iter().take(MAX_VALUES).flat_map(once).collect()
}

fn script(
    walk: &mut Walk,
    dialect: Dialect,
    text: &str,
    parameters: &[String],
    input: &[String],
) -> Lines {
    walk.apart(|walk| {
        walk.quoted = true;
        parameters
            .iter()
            .enumerate()
            .for_each(|(at, value)| walk.set(&at.to_string(), value.clone()));
        if let [_, rest @ ..] = parameters {
            walk.set("@", rest.join(" "));
        }
        walk.text(dialect, text, input)
    })
}

/// `cmd /c …`, whose deleting commands are restated as PowerShell's.
fn batch(walk: &mut Walk, args: &[String]) {
    let split = |line: &str| {
        let pieces = line.split('"').enumerate();
        let words = pieces.flat_map(|(at, piece)| {
            if at % 2 == 1 {
                vec![piece]
            } else {
                piece.split_whitespace().collect()
            }
        });
        words.map(String::from).collect()
    };
    let words: Vec<String> = if let [line] = args {
        split(line)
    } else {
        args.to_vec()
    };
    walk.apart(|walk| {
        walk.quoted = true;
        for part in words.split(|word| ["&", "&&", "||", "|"].contains(&word.as_str())) {
            let restate = |word: &String| match word.to_lowercase().replace("//", "/").as_str() {
                "/s" | "/s/q" | "/q/s" => "-Recurse".to_owned(),
                "/q" | "/f" => "-Force".to_owned(),
                _ => {
                    let value = |name: &str| {
                        walk.env
                            .vars
                            .iter()
                            .find(|(key, _)| key.eq_ignore_ascii_case(name))
                    };
                    let piece = |(at, piece): (usize, &str)| match at % 2 {
                        0 => piece.to_owned(),
                        _ => value(piece).map_or(UNKNOWN.into(), |(_, value)| value.clone()),
                    };
                    word.split('%').enumerate().map(piece).collect()
                }
            };
            let command = walk.command(
                Dialect::PowerShell,
                part.iter().map(restate).collect(),
                &part.join(" "),
            );
            walk.run(command, &[]);
        }
    });
}
