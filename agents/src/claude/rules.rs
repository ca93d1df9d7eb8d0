//! Permission rules, a hook's `if`, and the paths that the client protects by itself.

use std::path::Path;

use ignore::gitignore::GitignoreBuilder;
use lab_base::shell::effects::{self, Options};
use lab_base::shell::{self, Command, Dialect, Environment};
use lab_base::{paths, wildcard};
use serde_json::Value;

use super::FILES;
use super::legibility::{self, Legibility};
use crate::model::{Layer, Permission};

/// Programs whose file arguments the client checks against `Edit` rules, and against `Read` rules.
const EDITORS: &[&str] = &["tee", "cp", "mv", "rm", "rmdir", "touch", "mkdir", "sed"];
const READERS: &[&str] = &[
    "cat",
    "grep",
    "rg",
    "head",
    "tail",
    "sed",
    "awk",
    "wc",
    "ls",
    "cp",
    "sort",
    "uniq",
    "cut",
    "diff",
    "stat",
    "file",
    "jq",
    "base64",
    "strings",
    "od",
    "hexdump",
    "nl",
    "tac",
    "paste",
    "column",
    "cmp",
    "md5sum",
    "sha256sum",
    "find",
    "mv",
];
/// Wrappers through which the client still checks those arguments.
const CLEAR_WRAPPERS: &[&str] = &[
    "env", "timeout", "nice", "nohup", "time", "stdbuf", "command", "builtin",
];
/// Wrappers that the client does not know.
const OPAQUE_WRAPPERS: &[&str] = &["busybox", "wsl"];

const PROTECTED_FOLDERS: &[&str] = &[
    ".claude",
    ".git",
    ".vscode",
    ".idea",
    ".husky",
    ".devcontainer",
    ".cargo",
];
const PROTECTED_FILES: &[&str] = &[
    ".mcp.json",
    ".claude.json",
    ".bashrc",
    ".bash_profile",
    ".zshrc",
    ".zprofile",
    ".profile",
    ".gitconfig",
    ".gitmodules",
    ".npmrc",
    ".yarnrc",
    ".envrc",
    ".pre-commit-config.yaml",
];

/// One tool call, and where it is made. Paths are in the form of [`paths`].
pub struct Call<'a> {
    tool: &'a str,
    input: &'a Value,
    root: &'a str,
    env: &'a Environment,
    commands: Vec<Command>,
    legibility: Legibility,
}

/// `Tool` or `Tool(content)`. `None` for a rule that the client skips as malformed.
pub fn split(rule: &str) -> Option<(&str, Option<&str>)> {
    let current = |tool| if tool == "Task" { "Agent" } else { tool };
    let Some((tool, rest)) = rule.split_once('(') else {
        return Some((current(rule), None));
    };
    let tool = current(tool);
    match rest.strip_suffix(')')?.trim() {
        "" => None,
        "*" => Some((tool, None)),
        content => Some((tool, Some(content))),
    }
}

impl<'a> Call<'a> {
    pub fn new(tool: &'a str, input: &'a Value, root: &'a str, env: &'a Environment) -> Self {
        let dialect = if tool == "PowerShell" {
            Dialect::PowerShell
        } else {
            Dialect::Bash
        };
        let text = input["command"]
            .as_str()
            .filter(|_| ["Bash", "PowerShell"].contains(&tool));
        let mut commands = text
            .map(|text| shell::analyse(dialect, text, env).commands)
            .unwrap_or_default();
        commands.retain(|command| {
            !command.quoted
                && !command
                    .via
                    .iter()
                    .any(|name| OPAQUE_WRAPPERS.contains(&name.as_str()))
        });
        let legibility = text
            .filter(|_| tool == "Bash")
            .map_or(Legibility::Words, legibility::of);
        Self {
            tool,
            input,
            root,
            env,
            commands,
            legibility,
        }
    }

    /// The first of `rules`, all of one kind, that covers this call.
    pub fn covered_by<'r>(&self, rules: &[&'r Permission]) -> Option<&'r Permission> {
        let negations: Vec<(&str, &str)> = rules
            .iter()
            .filter_map(|rule| {
                let (tool, content) = split(&rule.text)?;
                Some((tool, content?.strip_prefix('!')?))
            })
            .collect();
        rules.iter().copied().find(|rule| {
            let Some((tool, content)) = split(&rule.text) else {
                return false;
            };
            let anchor = if rule.origin.layer == Layer::User {
                rule.origin.path.parent().map(paths::text)
            } else {
                None
            };
            let covers = |pattern, path: &str| {
                self.path_matches(pattern, path, anchor.as_deref().unwrap_or(self.root), true)
            };
            let in_files = |pattern, paths: Vec<String>| {
                paths.iter().any(|path| {
                    covers(pattern, path)
                        && !negations
                            .iter()
                            .any(|(own, negated)| *own == tool && covers(negated, path))
                })
            };
            match (tool, content) {
                ("Read", None) if !rule.asks && ["Edit", "Write"].contains(&self.tool) => true,
                (_, None) => {
                    wildcard::matches_text(tool, self.tool)
                        || tool.starts_with("mcp__") && self.tool.starts_with(&format!("{tool}__"))
                }
                ("Edit", Some(pattern)) => in_files(pattern, self.written()),
                ("Read", Some(pattern)) => in_files(pattern, self.read(!rule.asks)),
                (_, Some(_)) if tool != self.tool => false,
                ("Agent", Some(kind)) => {
                    self.input["subagent_type"]
                        .as_str()
                        .unwrap_or("general-purpose")
                        == kind
                }
                ("WebFetch", Some(domain)) => {
                    let host = self.input["url"]
                        .as_str()
                        .and_then(|url| url.split("://").nth(1)?.split(['/', ':', '?']).next());
                    domain
                        .strip_prefix("domain:")
                        .zip(host)
                        .is_some_and(|(domain, host)| {
                            wildcard::matches_text(domain, &host.to_lowercase())
                        })
                }
                (_, Some(pattern)) => self.command_matches(pattern, true),
            }
        })
    }

    /// Whether a hook's `if` lets it run for this call.
    pub fn passes_filter(&self, filter: &str) -> bool {
        match split(filter) {
            _ if filter.is_empty() => true,
            Some((tool, content)) if tool == self.tool => {
                content.is_none_or(|pattern| match self.file() {
                    Some(path) => self.path_matches(pattern, &path, self.root, false),
                    None => self.may_hide(pattern) || self.command_matches(pattern, false),
                })
            }
            _ => false,
        }
    }

    /// The client runs a hook whenever it cannot tell that its `if` is false.
    fn may_hide(&self, pattern: &str) -> bool {
        let names_arguments = pattern.trim_end_matches(['*', ':', ' ']).contains(' ');
        self.legibility == Legibility::Text
            || self.legibility == Legibility::Programs && names_arguments
    }

    /// The commands whose files the client checks.
    fn checked(&self) -> impl Iterator<Item = &Command> {
        let is_clear = |command: &&Command| {
            command
                .via
                .iter()
                .all(|name| CLEAR_WRAPPERS.contains(&name.as_str()))
        };
        self.commands
            .iter()
            .filter(|_| self.legibility == Legibility::Words)
            .filter(is_clear)
    }

    /// A file of this call that the client asks about even with no rule.
    pub fn protected_path(&self) -> Option<String> {
        self.written().into_iter().find_map(|path| {
            let inside = paths::below(self.root, &path)
                .unwrap_or(&path)
                .to_lowercase();
            let rest = FILES
                .worktrees
                .and_then(|folder| inside.strip_prefix(folder))
                .unwrap_or(&inside);
            let protected = rest
                .split('/')
                .any(|part| PROTECTED_FOLDERS.contains(&part))
                || PROTECTED_FILES.contains(&paths::file_name(rest));
            protected.then_some(inside)
        })
    }

    fn file(&self) -> Option<String> {
        FILES
            .path_fields
            .iter()
            .find_map(|field| self.input[field].as_str())
            .map(|path| paths::join(&self.env.cwd, path))
    }

    fn written(&self) -> Vec<String> {
        let by_tool = self.file().filter(|_| FILES.editors.contains(&self.tool));
        let by_shell = self.checked().flat_map(|command| {
            let known = EDITORS.contains(&&*command.name());
            // The client takes `sed` for an edit even without `-i`, unless it only prints.
            let words = if command.name() == "sed" && command.args().iter().all(|arg| arg != "-n") {
                files_read(command)
                    .into_iter()
                    .map(String::from)
                    .chain(command.writes.clone())
                    .collect()
            } else if known {
                effects::of(command)
                    .into_iter()
                    .map(|(_, word)| word)
                    .collect()
            } else {
                command.writes.clone()
            };
            words.into_iter().filter_map(|word| command.path(&word))
        });
        with_real(by_tool.into_iter().chain(by_shell))
    }

    fn read(&self, edits_too: bool) -> Vec<String> {
        let by_tool = self.file().filter(|_| self.tool == "Read" || edits_too);
        let by_shell = self.checked().flat_map(|command| {
            let redirected = command.reads.iter().map(String::as_str);
            files_read(command)
                .into_iter()
                .chain(redirected)
                .filter_map(|word| command.path(word))
        });
        with_real(by_tool.into_iter().chain(by_shell))
    }

    /// As in .gitignore, without regard to case. In a deny or ask rule, `folder/**` matches at any depth.
    fn path_matches(&self, pattern: &str, path: &str, anchor: &str, is_rule: bool) -> bool {
        let home = self.env.vars.get("HOME").map_or("", String::as_str);
        let (base, pattern) = match pattern.as_bytes() {
            [b'/', b'/', ..] => ("/", &pattern[1..]),
            [b'/', ..] => (anchor, pattern),
            [b'~', b'/', ..] => (home, &pattern[1..]),
            _ => (self.root, pattern.trim_start_matches("./")),
        };
        // The client spells C:\x as /c/x here.
        let path = if base == "/" && paths::has_drive(path) {
            format!("/{}{}", &path[..1], &path[2..])
        } else {
            path.to_owned()
        };
        let Some(inside) = paths::below(base, &path).filter(|inside| !inside.is_empty()) else {
            return false;
        };
        let folder = pattern
            .strip_suffix("/**")
            .filter(|folder| !folder.is_empty());
        let pattern = folder
            .filter(|folder| is_rule || folder.contains('/'))
            .unwrap_or(pattern)
            .replace('{', "\\{")
            .replace('}', "\\}");
        let mut builder = GitignoreBuilder::new("");
        let built = builder
            .case_insensitive(true)
            .and_then(|builder| builder.add_line(None, &pattern)?.build());
        built.is_ok_and(|rules| {
            rules
                .matched_path_or_any_parents(inside, Path::new(&path).is_dir())
                .is_ignore()
        })
    }

    fn command_matches(&self, pattern: &str, is_rule: bool) -> bool {
        let fold = |text: &str| {
            let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
            if self.tool == "PowerShell" {
                text.to_lowercase()
            } else {
                text
            }
        };
        let pattern = fold(pattern);
        let is = |text: &str| match pattern.strip_suffix(":*") {
            Some(prefix) => text
                .strip_prefix(prefix)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(' ')),
            None => {
                wildcard::matches_text(&pattern, text)
                    || pattern
                        .strip_suffix(" *")
                        .is_some_and(|bare| !bare.contains('*') && bare == text)
            }
        };
        let line = fold(self.input["command"].as_str().unwrap_or_default());
        let matches = |command: &Command| {
            let (typed, is_literal) = (
                fold(&command.source),
                self.legibility == Legibility::Words
                    && command.via.iter().all(|name| name != "xargs"),
            );
            // The client removes quotes and fills in the line's own variables, but not the home folder.
            let arguments = match is_literal && !typed.contains('~') && !typed.contains("HOME") {
                true => command.args().join(" "),
                false => typed
                    .split_once(' ')
                    .map_or("", |(_, arguments)| arguments)
                    .replace(['"', '\''], ""),
            };
            let as_named = |name: &str| is(&fold(&format!("{name} {arguments}")));
            is(&typed) || as_named(&command.words[0]) || is_rule && as_named(&command.name())
        };
        is_rule && (line == pattern || self.is_checked_whole(&line) && is(&line))
            || self
                .commands
                .iter()
                .filter(|command| !command.words.is_empty())
                .any(matches)
    }

    /// A rule's wildcard also spans a whole pipeline that does more than read, and a list that changes files.
    fn is_checked_whole(&self, line: &str) -> bool {
        let commands: Vec<&Command> = self
            .commands
            .iter()
            .filter(|command| !command.words.is_empty())
            .collect();
        let counts = |command: &&Command| match line.replace("||", "").contains('|') {
            true => !only_reads(command),
            false => EDITORS.contains(&&*command.name()),
        };
        commands.len() > 1 && commands.iter().any(counts)
    }
}

fn files_read(command: &Command) -> Vec<&str> {
    let options = Options::of(command.args(), &["-e", "--regexp", "--expression"]);
    let skipped = match &*command.name() {
        // A pattern or a script comes first.
        "grep" | "rg" | "sed" | "awk" | "jq" => options.values.is_empty().into(),
        "git" if options.operands.first() == Some(&"diff") => 1,
        name if READERS.contains(&name) => 0,
        _ => usize::MAX,
    };
    options.operands.into_iter().skip(skipped).collect()
}

fn only_reads(command: &Command) -> bool {
    match &*command.name() {
        "git" => command
            .args()
            .first()
            .is_some_and(|verb| ["log", "diff", "show", "status"].contains(&verb.as_str())),
        name => name == "echo" || READERS.contains(&name) && !["cp", "mv"].contains(&name),
    }
}

/// Each path as it is named and as its links resolve.
fn with_real(paths: impl Iterator<Item = String>) -> Vec<String> {
    paths
        .flat_map(|path| [paths::tidy(&path), paths::real(&path)])
        .collect()
}
