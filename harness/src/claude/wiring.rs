//! Does each hook load, match a real tool and start? Found by reading: a hook that notifies or commits
//! is not run just to see whether it would start.

use std::path::Path;

use serde_json::{Value, json};

use super::settings::{Hook, Layer, Origin, Rule, Settings, Unloaded};
use super::{matcher, rules, scripts};
use crate::shell::{Command, Dialect, Scene, UNKNOWN, UNSET};
use crate::{pattern, place};

const TOOL_EVENTS: &[&str] =
    &["PreToolUse", "PostToolUse", "PostToolUseFailure", "PermissionRequest", "PermissionDenied"];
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
    ".", ":", "[", "break", "cd", "command", "continue", "echo", "eval", "exec", "exit", "export", "false",
    "kill", "printf", "pwd", "read", "return", "set", "shift", "source", "test", "trap", "true", "type",
    "ulimit", "umask", "unset", "wait", "time", "hash",
];

#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    pub file: String,
    pub line: usize,
    pub message: String,
    pub fix: String,
    /// It works today, from the project's root and in this folder, and fails elsewhere.
    pub fragile: bool,
    /// The hooks or the rule that it disables.
    pub affects: Vec<Origin>,
    pub mend: Option<Mend>,
}

/// The one right answer, where there is one. Paths of scripts are absolute.
#[derive(Debug, Clone, PartialEq)]
pub enum Mend {
    MakeExecutable(String),
    /// LF line ends, and no byte order mark before the shebang.
    UnixText(String),
    Set {
        pointer: String,
        value: Value,
    },
    RenameEvent {
        from: String,
        to: String,
    },
}

/// `path` is the `PATH` that hooks get.
pub fn check(settings: &Settings, scene: &Scene, path: &str) -> Vec<Problem> {
    let mut problems: Vec<Problem> = Vec::new();
    let mut add = |problem: Problem| match problems.iter_mut().find(|seen| {
        (&seen.file, seen.line, &seen.message, &seen.mend)
            == (&problem.file, problem.line, &problem.message, &problem.mend)
    }) {
        Some(seen) => seen.affects.extend(problem.affects),
        None => problems.push(problem),
    };
    let not_loaded = |unloaded: &Unloaded, affects| {
        let Unloaded { file, line, cause, fix } = unloaded.clone();
        Problem { file, line, message: cause, fix, fragile: false, affects, mend: None }
    };
    settings
        .files
        .iter()
        .filter_map(|file| file.unloaded())
        .for_each(|unloaded| add(not_loaded(&unloaded, Vec::new())));
    let mut scene = scene.clone();
    scene.vars.extend(settings.env());
    for hook in settings.hooks.iter().filter(|hook| hook.origin.layer != Layer::Plugin) {
        if let Some(unloaded) = &hook.unloaded {
            add(not_loaded(unloaded, vec![hook.origin.clone()]));
        }
        let own_path = scene.vars.get("PATH").map_or(path, String::as_str);
        [layout(hook), matching(hook), Start { hook, scene: &scene, path: own_path }.problems()]
            .into_iter()
            .flatten()
            .for_each(&mut add);
    }
    settings.rules.iter().filter_map(|rule| idle_rule(rule, settings)).for_each(add);
    problems
}

fn problem(origin: &Origin, message: String, fix: &str, mend: Option<Mend>) -> Problem {
    Problem {
        file: origin.file.clone(),
        line: origin.line,
        message,
        fix: fix.into(),
        fragile: false,
        affects: vec![origin.clone()],
        mend,
    }
}

fn layout(hook: &Hook) -> Vec<Problem> {
    let origin = &hook.origin;
    let mut problems = Vec::new();
    let steps: Vec<&str> = origin.pointer.split('/').collect();
    if let (["", "hooks", _, index], Some(_), Value::Object(mut fields)) =
        (&steps[..], hook.command(), hook.fields.clone())
        && index.parse::<usize>().is_ok()
    {
        let matcher = fields.shift_remove("matcher");
        fields.shift_insert(0, "type".into(), "command".into());
        let value = matcher.map_or_else(
            || json!({"hooks": [fields]}),
            |matcher| json!({"matcher": matcher, "hooks": [fields]}),
        );
        let mend = Mend::Set { pointer: origin.pointer.clone(), value };
        problems.push(problem(
            origin,
            "the command stands beside its matcher".into(),
            "Put it in a `hooks` list.",
            Some(mend),
        ));
    }
    if hook.meant_event() != hook.event {
        let mend = Mend::RenameEvent { from: hook.event.clone(), to: hook.meant_event().into() };
        problems.push(problem(
            origin,
            format!("`{}` is misspelt", hook.event),
            &format!("Write {}.", hook.meant_event()),
            Some(mend),
        ));
    }
    problems
}

fn matching(hook: &Hook) -> Vec<Problem> {
    let (origin, typed) = (&hook.origin, &hook.matcher);
    let filter = hook.fields["if"].as_str().filter(|filter| !filter.is_empty());
    if !TOOL_EVENTS.contains(&hook.meant_event()) {
        let message = || format!("a {} hook with an `if` never runs", hook.event);
        return filter.map(|_| problem(origin, message(), "Remove `if`.", None)).into_iter().collect();
    }
    let mut problems = Vec::new();
    if let Some(meant) = matcher::corrected(typed) {
        let group = origin.pointer.split('/').take(4).collect::<Vec<_>>().join("/");
        let mend = Mend::Set { pointer: format!("{group}/matcher"), value: meant.as_str().into() };
        let message = format!("the matcher `{typed}` misses its tool: it must be the tool's exact name");
        problems.push(problem(origin, message, &format!("Write `{meant}`."), Some(mend)));
    } else if !matcher::matches_some_tool(typed) {
        problems.push(problem(
            origin,
            format!("the matcher `{typed}` matches no tool"),
            "Name tools, as in `Bash` or `Write|Edit`.",
            None,
        ));
    }
    if hook.fields["asyncRewake"] == true && hook.event == "PreToolUse" {
        let message =
            "with `asyncRewake` it blocks only under `claude -p`; in a terminal it runs in the background"
                .into();
        problems.push(Problem { fragile: true, ..problem(origin, message, "Remove `asyncRewake`.", None) });
    }
    if let Some(filter) = filter {
        let tool = rules::split(filter).map(|(tool, _)| tool).filter(|_| !filter.contains(")|"));
        if !tool.is_some_and(|tool| matcher::matches_some_tool(tool) && matcher::matches(typed, tool)) {
            let message = format!("`if: {filter}` is never true for this matcher");
            problems.push(problem(
                origin,
                message,
                "Give `if` one rule, for a tool that the matcher names.",
                None,
            ));
        }
    }
    problems
}

fn idle_rule(rule: &Rule, settings: &Settings) -> Option<Problem> {
    let (tool, content) = match rules::split(&rule.text) {
        Some(parts) => parts,
        None => {
            return Some(problem(
                &rule.origin,
                format!("the rule `{}` is malformed, and is skipped", rule.text),
                "Write Tool or Tool(pattern).",
                None,
            ));
        }
    };
    let spelt = matcher::meant_tool(tool).unwrap_or(tool);
    let meant = if content.is_some() && ["Write", "MultiEdit", "NotebookEdit"].contains(&spelt) {
        "Edit"
    } else {
        spelt
    };
    let rest = &rule.text[tool.len()..];
    // Many settings list Write(x) beside an Edit(x) or a Read(x) that does the work.
    let covering = [meant, if meant == "Edit" && !rule.asks { "Read" } else { meant }]
        .map(|tool| format!("{tool}{rest}"));
    if meant == tool
        || settings.rules.iter().any(|other| {
            covering.contains(&other.text) && (rule.asks || !other.asks) && other.unloaded == rule.unloaded
        })
    {
        return None;
    }
    let mend = Mend::Set { pointer: rule.origin.pointer.clone(), value: covering[0].as_str().into() };
    Some(problem(
        &rule.origin,
        format!("the rule `{}` does nothing", rule.text),
        &format!("Write `{}`.", covering[0]),
        Some(mend),
    ))
}

/// Whether a hook's programs can start.
struct Start<'a> {
    hook: &'a Hook,
    scene: &'a Scene,
    path: &'a str,
}

impl Start<'_> {
    fn problems(&self) -> Vec<Problem> {
        let commands = scripts::commands(self.hook, self.scene);
        // `[ -f x ] && x` and `command -v x && x` make a program optional.
        let is_tested = |word: &str| {
            let asks = pattern!(r"(?:\[|test) +(?:! +)?-[efx] |command +-v|which |type ");
            asks.is_match(&self.hook.label()) && self.hook.label().matches(place::file_name(word)).count() > 1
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
                    let inline = command.args()[..*at]
                        .iter()
                        .any(|flag| ["-c", "-lc", "-e", "-m", "-command"].contains(&&*flag.to_lowercase()));
                    is_interpreter
                        && !inline
                        && command.args()[*at..].iter().any(|arg| scripts::has_script_ending(arg))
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
                problems.push(self.problem(
                    format!("`{program}` is not on PATH"),
                    "Install it, or correct its name.",
                    None,
                ));
            }
            if let Some(at) = script.filter(|at| !is_tested(&command.args()[*at])) {
                problems.extend(self.file(command, at + 1));
            }
        }
        problems
    }

    fn is_installed(&self, program: &str) -> bool {
        // Git Bash brings tools that Windows' own PATH does not show.
        let in_git_bash = cfg!(windows)
            && ["sh", "bash", "cat", "grep", "sed", "awk", "tail", "head", "tee", "xargs", "env"]
                .contains(&program);
        in_git_bash
            || self.hook.label().contains(&format!("{program}()"))
            || which::which_in(program, Some(self.path), &self.scene.cwd).is_ok()
    }

    fn problem(&self, message: String, fix: &str, mend: Option<Mend>) -> Problem {
        problem(&self.hook.origin, message, fix, mend)
    }

    /// Checks the script that word `at` names. As word 0 it is executed; otherwise an interpreter reads it.
    fn file(&self, command: &Command, at: usize) -> Vec<Problem> {
        let (word, root) = (&command.words[at], &self.scene.cwd);
        let Some(named) =
            command.path(word).map(|path| place::tidy(&path)).filter(|path| !path.contains([UNKNOWN, UNSET]))
        else {
            return Vec::new();
        };
        let exists = |path: &String| {
            Path::new(path).is_file() || cfg!(windows) && Path::new(&format!("{path}.exe")).is_file()
        };
        let rejoined =
            (at + 2..=command.words.len()).filter_map(|end| command.path(&command.words[at..end].join(" ")));
        let unbraced = word.strip_prefix("$CLAUDE_PROJECT_DIR").map(|rest| format!("{root}{rest}"));
        let moved = named
            .find("/.claude/")
            .map(|at| format!("{root}{}", &named[at..]))
            .filter(|_| !self.hook.label().contains(['~', '$']));
        let candidates = [
            (Some(named.clone()), ""),
            (
                rejoined.map(|path| place::tidy(&path)).find(exists),
                "its path holds a space and is not quoted",
            ),
        ];
        let others = [
            (unbraced, "with `args`, only ${CLAUDE_PROJECT_DIR} in braces is replaced"),
            (moved, "its path is on another computer"),
        ];
        let Some((path, broken)) = candidates
            .into_iter()
            .chain(others)
            .find_map(|(path, cause)| Some((path.filter(exists)?, cause)))
        else {
            let shown = place::below(root, &named).unwrap_or(&named);
            return vec![self.problem(
                format!("{shown} does not exist"),
                "Restore the script, or correct its path.",
                None,
            )];
        };
        let inside = place::below(root, &path);
        let shown = inside.unwrap_or(&path);
        let mut problems = Vec::new();
        let label = self.hook.label();
        let unquoted = self.hook.args().is_none()
            && label.split('"').step_by(2).any(|bare| pattern!(r"\$\{?CLAUDE_PROJECT_DIR").is_match(bare));
        let fragile = match inside {
            Some(_) if unquoted => "$CLAUDE_PROJECT_DIR is not quoted, so it fails under a path with a space",
            Some(_) if command.cwd == *root && place::join("/", word) != *word && !label.contains("cd ") => {
                "its path is relative, so it fails once the agent changes folder"
            }
            _ => "",
        };
        if !broken.is_empty() || !fragile.is_empty() {
            let fix = inside.map_or("Quote the path.".into(), |inside| {
                format!("Write \"$CLAUDE_PROJECT_DIR/{inside}\".")
            });
            let message = format!("{shown}: {}", if broken.is_empty() { fragile } else { broken });
            let mend = inside
                .filter(|_| command.dialect == Dialect::Bash)
                .and_then(|inside| self.anchored(inside, command.quoted));
            problems.push(Problem { fragile: broken.is_empty(), ..self.problem(message, &fix, mend) });
        }
        if cfg!(unix) {
            problems.extend(self.contents(&path, shown, at == 0, &command.name()));
        }
        problems
    }

    /// The hook with the script's path quoted and rooted at the project.
    fn anchored(&self, inside: &str, in_nested_shell: bool) -> Option<Mend> {
        let tail = regex::escape(inside).replace(' ', r"\\? ");
        let pointer = |key: &str| format!("{}/{key}", self.hook.origin.pointer);
        if let Some(args) = self.hook.args() {
            let at = [self.hook.command()?].iter().chain(&args).position(|word| word.ends_with(inside))?;
            let key = if at == 0 { "command".into() } else { format!("args/{}", at - 1) };
            return Some(Mend::Set {
                pointer: pointer(&key),
                value: format!("${{CLAUDE_PROJECT_DIR}}/{inside}").into(),
            });
        }
        let line = self.hook.command().filter(|_| !in_nested_shell && !inside.contains(['"', '$', '`']))?;
        let spelled = regex::Regex::new(&format!(
            r#"(^|[\s;&|(])(?:"(?:[^"]*/)?{tail}"|'(?:[^']*/)?{tail}'|(?:[^\s;&|(]*/)?{tail})($|[\s;&|)])"#
        ))
        .ok()?;
        let fixed = spelled.replace_all(line, |found: &regex::Captures| {
            format!("{}\"$CLAUDE_PROJECT_DIR/{inside}\"{}", &found[1], &found[2])
        });
        (fixed != line).then(|| Mend::Set { pointer: pointer("command"), value: fixed.into() })
    }

    fn contents(&self, path: &str, shown: &str, is_executed: bool, runner: &str) -> Vec<Problem> {
        let bytes = if scripts::is_script(path) {
            crate::text::read_bytes(Path::new(path)).unwrap_or_default()
        } else {
            Vec::new()
        };
        let first = String::from_utf8_lossy(bytes.split(|byte| *byte == b'\n').next().unwrap_or_default());
        let in_script = |message: &str, fix, mend| Problem {
            file: shown.into(),
            line: 1,
            ..self.problem(format!("{shown} {message}"), fix, mend)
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
        if first.ends_with('\r') && (is_executed || ["sh", "bash", "dash", "zsh"].contains(&runner)) {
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
            let mut words = shebang
                .split_whitespace()
                .filter(|word| !word.starts_with('-') && !word.contains('=') && !word.ends_with("/env"));
            if let Some(missing) = words.next().filter(|interpreter| !self.is_installed(interpreter)) {
                problems.push(in_script(
                    &format!("needs `{missing}`, which is not installed"),
                    "Install it, or change the shebang.",
                    None,
                ));
            }
        }
        problems
    }
}
