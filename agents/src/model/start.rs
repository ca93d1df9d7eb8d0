//! Whether a hook's programs can start.

use std::path::Path;

use lab_base::shell::{self, Command, Dialect, Environment, UNKNOWN, UNSET};
use lab_base::{paths, pattern};

use super::{Mend, Problem};
use crate::hooks::Event;
use crate::model::{Hook, scripts};

const INTERPRETERS: &[&str] = &[
    "sh",
    "bash",
    "zsh",
    "dash",
    "python",
    "python3",
    "node",
    "ruby",
    "perl",
    "php",
    "bun",
    "deno",
    "pwsh",
    "powershell",
    "uv",
    "npx",
    "tsx",
    "source",
    ".",
];
const BUILTINS: &[&str] = &[
    ".",
    ":",
    "[",
    "break",
    "cd",
    "command",
    "continue",
    "echo",
    "eval",
    "exec",
    "exit",
    "export",
    "false",
    "kill",
    "printf",
    "pwd",
    "read",
    "return",
    "set",
    "shift",
    "source",
    "test",
    "trap",
    "true",
    "type",
    "ulimit",
    "umask",
    "unset",
    "wait",
    "time",
    "hash",
    "alias",
    "bg",
    "builtin",
    "disown",
    "getopts",
    "jobs",
    "let",
    "mapfile",
    "popd",
    "pushd",
    "readarray",
    "shopt",
];

pub struct Start<'a> {
    pub hook: &'a Hook,
    pub env: &'a Environment,
    pub path: &'a str,
    /// How a hook's line names the project's top.
    pub top: &'a str,
}

impl Start<'_> {
    pub fn problems(&self) -> Vec<Problem> {
        let is_broken = |line: &str| {
            shlex::split(line).is_none()
                && shell::parse(Dialect::Bash, line)
                    .is_some_and(|tree| tree.root_node().has_error())
        };
        if self.hook.args().is_none()
            && !self.hook.is_powershell()
            && self.hook.command().is_some_and(is_broken)
        {
            return vec![self.problem(
                "its command has a quote that is not closed".into(),
                "Close the quote.",
                None,
            )];
        }
        let commands = scripts::commands(self.hook, self.env);
        // `[ -f x ] && x` and `command -v x && x` make a program optional.
        let is_tested = |word: &str| {
            let asks = pattern!(r"(?:\[|test) +(?:! +)?-[efx] |command +-v|which |type ");
            asks.is_match(&self.hook.label())
                && self.hook.label().matches(paths::file_name(word)).count() > 1
        };
        let mut problems = Vec::new();
        for command in commands.iter().filter(|command| !command.words.is_empty()) {
            let program = &command.words[0];
            let is_interpreter = INTERPRETERS.contains(&&*command.name());
            let script = command
                .args()
                .iter()
                .position(|arg| !arg.starts_with('-') && !["run", "tsx"].contains(&arg.as_str()))
                .filter(|at| {
                    let inline = command.args()[..*at].iter().any(|flag| {
                        ["-c", "-lc", "-e", "-m", "-command"].contains(&&*flag.to_lowercase())
                    });
                    is_interpreter
                        && !inline
                        && command.args()[*at..]
                            .iter()
                            .any(|arg| scripts::has_script_ending(arg))
                        && command.args()[*at].contains(['/', '\\', '.'])
                });
            if program.contains([UNKNOWN, UNSET]) || is_tested(program) {
                continue;
            } else if program.contains(['/', '\\']) {
                problems.extend(self.file(command, 0));
            } else if command.dialect == Dialect::Bash
                && !BUILTINS.contains(&program.as_str())
                && !self.is_installed(program)
            {
                problems.extend(self.not_on_path(program));
            }
            if let Some(at) = script.filter(|at| !is_tested(&command.args()[*at])) {
                problems.extend(self.file(command, at + 1));
            }
        }
        problems
    }

    fn not_on_path(&self, program: &str) -> Option<Problem> {
        let line = self.hook.label();
        let sets_its_own = pattern!(r"PATH=|(^|[;&'\x22] *)(source|\.|eval) ").is_match(&line);
        // Hooks that notify try one program for each system. A guard has no such excuse.
        let is_one_of_several =
            self.hook.meant != Event::BeforeTool && pattern!(r"\|\||\b(if|case) ").is_match(&line);
        let problem = self.problem(
            format!("`{program}` is not on PATH"),
            "Install it, or correct its name.",
            None,
        );
        (!sets_its_own).then_some(Problem {
            fragile: is_one_of_several,
            is_of_this_computer: true,
            ..problem
        })
    }

    fn is_installed(&self, program: &str) -> bool {
        // Git Bash brings tools that Windows' own PATH does not show.
        let in_git_bash = cfg!(windows)
            && [
                "sh", "bash", "cat", "grep", "sed", "awk", "tail", "head", "tee", "xargs", "env",
            ]
            .contains(&program);
        in_git_bash
            || self.hook.label().contains(&format!("{program}()"))
            || which::which_in(program, Some(self.path), &self.env.cwd).is_ok()
    }

    fn problem(&self, message: String, fix: &str, mend: Option<Mend>) -> Problem {
        Problem::at(&self.hook.origin, message, fix, mend)
    }

    /// Checks the script that word `at` names. As word 0 it is executed; otherwise an interpreter reads it.
    fn file(&self, command: &Command, at: usize) -> Vec<Problem> {
        let (word, root) = (&command.words[at], &self.env.cwd);
        let Some(named) = command
            .path(word)
            .map(|path| paths::tidy(&path))
            .filter(|path| !path.contains([UNKNOWN, UNSET]))
        else {
            return Vec::new();
        };
        let exists = |path: &String| {
            Path::new(path).is_file()
                || cfg!(windows) && Path::new(&format!("{path}.exe")).is_file()
        };
        let rejoined = (at + 2..=command.words.len())
            .filter_map(|end| command.path(&command.words[at..end].join(" ")));
        let unbraced = word
            .strip_prefix("$CLAUDE_PROJECT_DIR")
            .map(|rest| format!("{root}{rest}"));
        let moved = named
            .find("/.claude/")
            .map(|at| format!("{root}{}", &named[at..]))
            .filter(|_| !self.hook.label().contains(['~', '$']));
        let candidates = [
            (Some(named.clone()), ""),
            (
                rejoined.map(|path| paths::tidy(&path)).find(exists),
                "its path holds a space and is not quoted",
            ),
        ];
        let others = [
            (
                unbraced,
                "with `args`, only ${CLAUDE_PROJECT_DIR} in braces is replaced",
            ),
            (moved, "its path is on another computer"),
        ];
        let Some((path, broken)) = candidates
            .into_iter()
            .chain(others)
            .find_map(|(path, cause)| Some((path.filter(exists)?, cause)))
        else {
            let shown = paths::below(root, &named).unwrap_or(&named);
            let gone = self.problem(
                format!("{shown} does not exist"),
                "Restore the script, or correct its path.",
                None,
            );
            return vec![Problem {
                is_missing: true,
                ..gone
            }];
        };
        let inside = paths::below(root, &path);
        let shown = inside.unwrap_or(&path);
        let mut problems = Vec::new();
        let label = self.hook.label();
        let unquoted = self.hook.args().is_none()
            && label
                .split('"')
                .step_by(2)
                .any(|bare| pattern!(r"\$\{?CLAUDE_PROJECT_DIR").is_match(bare));
        let fragile = match inside {
            Some(_) if unquoted => {
                "$CLAUDE_PROJECT_DIR is not quoted, so it fails under a path with a space"
            }
            Some(_)
                if command.cwd == *root
                    && self.hook.folder.is_none()
                    && paths::join("/", word) != *word
                    && !label.contains("cd ") =>
            {
                "its path is relative, so it fails once the agent changes folder"
            }
            _ => "",
        };
        if !broken.is_empty() || !fragile.is_empty() {
            let fix = inside.map_or("Quote the path.".into(), |inside| {
                format!("Write \"{}/{inside}\".", self.top)
            });
            let message = format!(
                "{shown}: {}",
                if broken.is_empty() { fragile } else { broken }
            );
            let mend = inside
                .filter(|_| command.dialect == Dialect::Bash)
                .and_then(|inside| self.anchored(inside, command.quoted));
            problems.push(Problem {
                fragile: broken.is_empty(),
                ..self.problem(message, &fix, mend)
            });
        }
        if cfg!(unix) && !(command.dialect == Dialect::PowerShell && path.ends_with(".ps1")) {
            problems.extend(self.contents(&path, shown, at == 0, &command.name()));
        }
        problems
    }

    /// The hook with the script's path quoted and rooted at the project.
    fn anchored(&self, inside: &str, in_nested_shell: bool) -> Option<Mend> {
        let tail = regex::escape(inside).replace(' ', r"\\? ");
        let pointer = |key: &str| format!("{}/{key}", self.hook.origin.pointer);
        if let Some(args) = self.hook.args() {
            let at = [self.hook.command()?]
                .iter()
                .chain(&args)
                .position(|word| word.ends_with(inside))?;
            let key = if at == 0 {
                "command".into()
            } else {
                format!("args/{}", at - 1)
            };
            return Some(Mend::Set {
                pointer: pointer(&key),
                value: format!("${{CLAUDE_PROJECT_DIR}}/{inside}").into(),
            });
        }
        let line = self
            .hook
            .command()
            .filter(|_| !in_nested_shell && !inside.contains(['"', '$', '`']))?;
        let spelled = regex::Regex::new(&format!(
            r#"(^|[\s;&|(])(?:"(?:[^"]*/)?{tail}"|'(?:[^']*/)?{tail}'|(?:[^\s;&|(]*/)?{tail})($|[\s;&|)])"#
        ))
        .ok()?;
        let fixed = spelled.replace_all(line, |found: &regex::Captures| {
            format!("{}\"$CLAUDE_PROJECT_DIR/{inside}\"{}", &found[1], &found[2])
        });
        (fixed != line).then(|| Mend::Set {
            pointer: pointer("command"),
            value: fixed.into(),
        })
    }

    fn contents(&self, path: &str, shown: &str, is_executed: bool, runner: &str) -> Vec<Problem> {
        let bytes = if scripts::is_script(path) {
            lab_base::text::read_bytes(Path::new(path)).unwrap_or_default()
        } else {
            Vec::new()
        };
        let first = String::from_utf8_lossy(
            bytes
                .split(|byte| *byte == b'\n')
                .next()
                .unwrap_or_default(),
        );
        let in_script = |message: &str, fix, mend| {
            let mut problem = self.problem(format!("{shown} {message}"), fix, mend);
            (problem.cause.file, problem.cause.line) = (shown.into(), 1);
            problem
        };
        let mut problems = Vec::new();
        if is_executed && which::which(path).is_err() {
            problems.push(in_script(
                "is not executable",
                "Run chmod +x on it.",
                Some(Mend::MakeExecutable(path.into())),
            ));
        }
        let unix = Some(Mend::UnixText(path.into()));
        if first.ends_with('\r') && (is_executed || ["sh", "bash", "dash", "zsh"].contains(&runner))
        {
            problems.push(in_script(
                "has CRLF line ends, which break its shebang and its shell code",
                "Save it with LF line ends.",
                unix,
            ));
        } else if is_executed && first.starts_with("\u{feff}#!") {
            problems.push(in_script(
                "has a byte order mark before its shebang",
                "Save it without the mark.",
                unix,
            ));
        } else if let Some(shebang) = first.strip_prefix("#!").filter(|_| is_executed) {
            let mut words = shebang.split_whitespace().filter(|word| {
                !word.starts_with('-') && !word.contains('=') && !word.ends_with("/env")
            });
            if let Some(missing) = words
                .next()
                .filter(|interpreter| !self.is_installed(interpreter))
            {
                let message = format!("needs `{missing}`, which is not installed");
                problems.push(Problem {
                    is_of_this_computer: true,
                    ..in_script(&message, "Install it, or change the shebang.", None)
                });
            }
        }
        problems
    }
}
