//! Disarming `init.sh`. A command stays only if it is known to be inert.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use lab_base::shell::{self, Dialect, Environment, children, descendants};
use lab_base::{paths, pattern, text};
use tree_sitter::{Node, Tree};

use super::{Edits, Gate, Signal, apply, read};

const BUILTINS: &[&str] = &[
    ":", "[", "break", "cd", "continue", "echo", "exit", "false", "getopts", "let", "popd",
    "printf", "pushd", "pwd", "read", "return", "set", "shift", "shopt", "test", "true", "umask",
    "wait",
];
/// The only programs that a disarmed gate may start: what a gate needs to keep its log and its count.
pub const UTILITIES: &[&str] = &[
    "true", "false", "basename", "cat", "cut", "date", "dirname", "expr", "grep", "head", "mkdir",
    "mktemp", "readlink", "realpath", "seq", "tail", "tee", "touch", "tr", "uniq", "wc", "timeout",
    "time", "env", "nice", "stdbuf", "sh", "bash",
];
/// These run another command, so they stay only around the command that `signal` was given.
const WRAPPERS: &[&str] = &[
    "timeout", "time", "env", "nice", "stdbuf", "sh", "bash", "eval", "command",
];
/// Programs that could be what reads the count of failures.
const READERS: &[&str] = &[
    "awk", "sed", "jq", "sort", "find", "ls", "python", "python3", "node", "perl", "eval",
];
const MAX_FILES: usize = 16;
const MAX_DEPTH: usize = 200;

struct Script {
    file: String,
    text: String,
    tree: Tree,
}

impl Script {
    fn source(&self, node: Node) -> &str {
        &self.text[node.byte_range()]
    }

    fn name(&self, node: Node) -> &str {
        node.child_by_field_name("name")
            .map_or("", |name| self.source(name))
    }

    fn nodes(&self, kind: &'static str) -> impl Iterator<Item = Node<'_>> {
        descendants(self.tree.root_node())
            .into_iter()
            .filter(move |node| node.kind() == kind)
    }

    /// The project file that a `source` command names.
    fn sourced(&self, root: &Path, command: Node) -> Option<String> {
        let word = self.source(
            command
                .child_by_field_name("argument")
                .filter(|_| [".", "source"].contains(&self.name(command)))?,
        );
        let tail = pattern!(r#"([\w./-]+)["']?$"#)
            .captures(word)?
            .get(1)?
            .as_str();
        let tail = if word.contains('$') {
            tail.split_once('/')?.1
        } else {
            tail.trim_start_matches("./")
        };
        let beside = self
            .file
            .rsplit_once('/')
            .map(|(folder, _)| format!("{folder}/{tail}"));
        let found = beside
            .into_iter()
            .chain([tail.to_owned()])
            .find(|path| paths::is_inside(path) && root.join(path).is_file());
        found.filter(|path| path.ends_with("sh"))
    }
}

pub fn disarm(root: &Path, file: &str) -> Result<Gate, String> {
    let (mut scripts, mut open) = (Vec::<Script>::new(), vec![file.to_owned()]);
    while let Some(file) = open.pop() {
        if scripts.len() < MAX_FILES && scripts.iter().all(|script| script.file != file) {
            let text = read(root, &file)?;
            let tree = shell::parse(Dialect::Bash, &text).ok_or("the shell parser failed")?;
            let script = Script { file, text, tree };
            open.extend(
                script
                    .nodes("command")
                    .filter_map(|command| script.sourced(root, command)),
            );
            scripts.push(script);
        }
    }
    let mut functions: BTreeMap<&str, Vec<(&Script, Node)>> = BTreeMap::new();
    for script in &scripts {
        script.nodes("function_definition").for_each(|node| {
            functions
                .entry(script.name(node))
                .or_default()
                .push((script, node))
        });
    }
    let (home, definition) = *functions
        .get("signal")
        .and_then(|all| all.last())
        .ok_or_else(|| format!("{file} defines no `signal`"))?;
    if let Some(script) = scripts.iter().find(|script| !is_understood(script)) {
        return Err(format!(
            "{} has shell syntax that Lab cannot follow, so it cannot be sure that no real command would run",
            script.file
        ));
    }

    let mut machinery = BTreeSet::from(["signal"]);
    let mut open = vec!["signal"];
    while let Some(name) = open.pop() {
        for (script, body) in &functions[name] {
            let called = descendants(*body)
                .into_iter()
                .filter(|node| node.kind() == "command")
                .map(|node| script.name(node));
            open.extend(
                called
                    .filter(|name| functions.contains_key(name) && machinery.insert(name))
                    .collect::<Vec<_>>(),
            );
        }
    }
    let shebang = scripts[0]
        .text
        .lines()
        .next()
        .and_then(|line| line.strip_prefix("#!"))
        .unwrap_or("bash");
    let shell = if shebang.contains("bash") || shebang.contains("zsh") {
        "bash"
    } else {
        "sh"
    };
    let options = shebang
        .split(' ')
        .filter(|word| pattern!("^-[eux]+$").is_match(word));
    let gate = Gate {
        definition: (home.file.clone(), definition.start_position().row + 1),
        shell: [shell]
            .into_iter()
            .chain(options)
            .map(String::from)
            .collect(),
        ..Gate::default()
    };
    let mut disarmer = Disarmer {
        root,
        given: given_variables(&scripts, &functions, &machinery),
        functions,
        machinery,
        gate,
        sourced: &scripts,
    };
    for script in &scripts {
        let mut edits = Edits::new();
        disarmer.top_level(script, &mut edits)?;
        disarmer
            .gate
            .files
            .push((script.file.clone(), apply(&script.text, edits)));
    }
    Ok(disarmer.gate)
}

/// The grammar leaves a substitution unparsed in a few places, such as backticks in a here-document.
fn is_understood(script: &Script) -> bool {
    let hides_a_command = |node: &Node| {
        let quoted = node.parent().is_some_and(|parent| {
            children(parent).iter().any(|part| {
                part.kind() == "heredoc_start" && script.source(*part).contains(['\'', '"', '\\'])
            })
        });
        let is_text = [
            "word",
            "string_content",
            "heredoc_content",
            "regex",
            "extglob_pattern",
        ]
        .contains(&node.kind());
        let is_body = node.kind() == "heredoc_body" && !quoted;
        let unparsed = if is_body && node.child_count() > 0 {
            pattern!(r"(^|[^\\])`")
        } else {
            pattern!(r"(^|[^\\])(`|\$\()")
        };
        // It also takes a line that starts with a backslash for more arguments of the line before.
        node.kind() == "word" && script.source(*node).starts_with('\n')
            || (is_text || is_body) && unparsed.is_match(script.source(*node))
    };
    !script.tree.root_node().has_error()
        && !descendants(script.tree.root_node())
            .iter()
            .any(hides_a_command)
}

/// The variables that only ever hold what `signal` was given.
fn given_variables(
    scripts: &[Script],
    functions: &BTreeMap<&str, Vec<(&Script, Node)>>,
    machinery: &BTreeSet<&str>,
) -> BTreeSet<String> {
    let bodies = || machinery.iter().flat_map(|name| &functions[name]);
    let mut assignments = Vec::new();
    for script in scripts {
        for node in script.nodes("variable_assignment") {
            let inside = bodies().any(|(own, body)| {
                own.file == script.file && body.byte_range().contains(&node.start_byte())
            });
            let value = node
                .child_by_field_name("value")
                .map_or("", |value| script.source(value));
            assignments.push((script.name(node), value, inside));
        }
    }
    let mut given: BTreeSet<String> = assignments
        .iter()
        .map(|(name, ..)| name.to_string())
        .collect();
    while let Some((name, ..)) = assignments.iter().find(|(name, value, inside)| {
        given.contains(*name) && !(*inside && is_given(value, &given))
    }) {
        given.remove(*name);
    }
    given
}

/// `text` with `true` in the place of each of `signal`'s arguments.
fn with_true(text: &str, given: &BTreeSet<String>) -> String {
    let expansion =
        pattern!(r"\$([1-9@*]|[A-Za-z_]\w*)|\$\{([1-9@*]|[A-Za-z_]\w*)(?:\[[@*]\])?(?::\d)?\}");
    let replace = |found: &regex::Captures| {
        let name = found
            .get(1)
            .or(found.get(2))
            .map_or("", |name| name.as_str());
        if given.contains(name) || !name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
            "true".into()
        } else {
            found[0].to_owned()
        }
    };
    expansion.replace_all(text, replace).into_owned()
}

fn is_given(text: &str, given: &BTreeSet<String>) -> bool {
    with_true(text, given)
        .split(['"', '(', ')', ' '])
        .all(|word| ["", "true"].contains(&word))
}

fn is_within(node: Node, kinds: &[&str]) -> bool {
    std::iter::successors(node.parent(), Node::parent).any(|above| kinds.contains(&above.kind()))
}

struct Disarmer<'a> {
    root: &'a Path,
    sourced: &'a [Script],
    functions: BTreeMap<&'a str, Vec<(&'a Script, Node<'a>)>>,
    /// `signal` and the functions that it calls.
    machinery: BTreeSet<&'a str>,
    given: BTreeSet<String>,
    gate: Gate,
}

/// The `true` that stands for a command that was taken out.
const REMOVED: &str = "true";
/// The same where the gate writes to the command. A writer whose reader is gone dies of SIGPIPE.
const REMOVED_READER: &str = "{ while read -r _; do :; done; }";

/// Whether a command's input is a pipe of the gate's own.
fn reads_a_pipe(command: Node) -> bool {
    std::iter::successors(Some(command), Node::parent).any(|node| {
        let before = node.prev_sibling().map(|before| before.kind());
        matches!(before, Some("|" | "|&" | ">("))
    })
}

impl Disarmer<'_> {
    fn top_level(&mut self, script: &Script, edits: &mut Edits) -> Result<(), String> {
        let mut signalled = false;
        for statement in children(script.tree.root_node()) {
            let mut own = Edits::new();
            self.visit(script, statement, (false, 0), &mut own)?;
            let nodes = descendants(statement);
            let calls = |node: &Node| {
                node.kind() == "command"
                    && (self.reaches_signal(script.name(*node))
                        || script.sourced(self.root, *node).is_some())
            };
            let defines = nodes
                .iter()
                .any(|node| node.kind() == "function_definition");
            signalled |= !defines && nodes.iter().any(calls);
            // A check of the machine before the first signal, such as for a tool's version, would fail
            // on the stand-ins, so it goes as a whole.
            let is_check = !signalled
                && !defines
                && ["if_statement", "case_statement", "list"].contains(&statement.kind());
            let is_removal = |new: &str| [REMOVED, REMOVED_READER].contains(&new);
            if is_check && own.iter().any(|(_, new)| is_removal(new)) {
                own = vec![(statement.byte_range(), REMOVED.into())];
            }
            edits.extend(own);
        }
        Ok(())
    }

    fn reaches_signal(&self, name: &str) -> bool {
        let body = self.functions.get(name).into_iter().flatten();
        name == "signal"
            || body
                .map(|(script, node)| script.source(*node))
                .any(|text| pattern!(r"\bsignal\s").is_match(text))
    }

    fn visit(
        &mut self,
        script: &Script,
        node: Node,
        (mut in_machinery, depth): (bool, usize),
        edits: &mut Edits,
    ) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("{} is nested too deeply", script.file));
        }
        let source = script.source(node);
        match node.kind() {
            "function_definition" => in_machinery = self.machinery.contains(script.name(node)),
            "variable_assignment" if ["PATH", "BASH_ENV", "ENV"].contains(&script.name(node)) => {
                edits.push((node.byte_range(), "LAB_UNUSED=".into()));
                return Ok(());
            }
            "command" => {
                if let Some(new) = self.command(script, node, in_machinery) {
                    edits.push((node.byte_range(), new));
                    return Ok(());
                }
            }
            // A log at a fixed place outside the project goes to the sandbox instead.
            "word" | "string" | "raw_string"
                if pattern!(r#"^["']?/[\w./-]+["']?$"#).is_match(source) =>
            {
                let parent = node.parent().filter(|parent| {
                    parent.kind() == "file_redirect"
                        || parent.kind() == "command" && UTILITIES.contains(&script.name(*parent))
                });
                if parent.is_some() && !pattern!(r#"^["']?/(dev|tmp)/"#).is_match(source) {
                    edits.push((
                        node.byte_range(),
                        format!("\"$TMPDIR\"/{}", source.replace('/', "_")),
                    ));
                }
                return Ok(());
            }
            _ => {}
        }
        children(node)
            .into_iter()
            .try_for_each(|child| self.visit(script, child, (in_machinery, depth + 1), edits))
    }

    /// What replaces a command. `None` keeps it.
    fn command(&mut self, script: &Script, node: Node, in_machinery: bool) -> Option<String> {
        let (name, source) = (script.name(node), script.source(node));
        let args: Vec<&str> = node
            .children_by_field_name("argument", &mut node.walk())
            .map(|arg| script.source(arg))
            .collect();
        let keep = match name {
            "signal" if !in_machinery => return Some(self.signal(script, node, &args)),
            "." | "source" => match script
                .sourced(self.root, node)
                .filter(|file| self.sourced.iter().any(|known| known.file == *file))
            {
                Some(file) => return Some(format!(". \"$LAB_GATE_ROOT/{file}\"")),
                None => false,
            },
            "trap" => args
                .first()
                .is_some_and(|handler| self.is_inert(handler.trim_matches(['\'', '"']), false)),
            "exec" => args.is_empty(),
            "set" => {
                !in_machinery
                    || args.iter().all(|arg| {
                        *arg != "--"
                            && (arg.starts_with(['-', '+'])
                                || ["pipefail", "errexit"].contains(arg))
                    })
            }
            _ if self.runs_its_arguments(name) => {
                in_machinery && args.iter().all(|arg| is_given(arg, &self.given))
            }
            _ if self.functions.contains_key(name) || BUILTINS.contains(&name) => true,
            _ if UTILITIES.contains(&name) && !WRAPPERS.contains(&name) => true,
            _ => in_machinery && self.is_inert(&with_true(source, &self.given), true),
        };
        let handles_signal = in_machinery
            && with_true(source, &self.given) != source
            && !["sed", "rm"].contains(&name);
        let reads_count = READERS.contains(&name)
            && !self.gate.signals.is_empty()
            && !source.contains(".py")
            && !source.contains(".js");
        let computes = in_machinery && is_within(node, &["variable_assignment"]);
        if !keep
            && (handles_signal
                || computes
                || reads_count
                || name == "trap" && source.contains("exit"))
        {
            self.gate.blind.push(text::brief(source, 60));
        }
        if keep {
            None
        } else if reads_a_pipe(node) && !is_within(node, &["do_group", "command_substitution"]) {
            Some(REMOVED_READER.into())
        } else {
            Some(REMOVED.into())
        }
    }

    /// Whether a function of the machinery may execute what it is passed, rather than only print it.
    fn runs_its_arguments(&self, name: &str) -> bool {
        let bodies = self
            .functions
            .get(name)
            .into_iter()
            .flatten()
            .filter(|_| self.machinery.contains(name));
        bodies.into_iter().any(|(script, body)| {
            let mut called = descendants(*body)
                .into_iter()
                .filter(|node| node.kind() == "command")
                .map(|node| script.name(node));
            called.any(|called| {
                called.contains('$')
                    || WRAPPERS.contains(&called)
                    || self.functions.contains_key(called)
            })
        })
    }

    /// Whether a line of shell runs nothing but inert commands.
    fn is_inert(&self, line: &str, with_wrappers: bool) -> bool {
        let script = shell::analyse(Dialect::Bash, line, &Environment::default());
        let inert = |command: &shell::Command| {
            let Some(name) = command.words.first().map(String::as_str) else {
                return true;
            };
            match name {
                "sh" | "bash" => with_wrappers && command.args().iter().any(|arg| arg == "-c"),
                _ if WRAPPERS.contains(&name) => with_wrappers,
                _ if self.functions.contains_key(name) => !self.runs_its_arguments(name),
                _ => BUILTINS.contains(&name) || UTILITIES.contains(&name),
            }
        };
        !script.incomplete && !script.commands.is_empty() && script.commands.iter().all(inert)
    }

    fn signal(&mut self, script: &Script, node: Node, args: &[&str]) -> String {
        let number = self.gate.signals.len();
        let (file, line) = (script.file.clone(), node.start_position().row + 1);
        let in_subshell = is_within(node, &["pipeline", "subshell", "command_substitution"]);
        self.gate.signals.push(Signal {
            file,
            line,
            source: text::brief(script.source(node), 80),
            in_subshell,
        });
        let synthetic = format!(
            r#""$(echo {number} >>"$LAB_SIGNALS"; [ "$LAB_FAIL" = {number} ] && echo false || echo true)""#
        );
        // The first argument is a name only by convention, so it stays only if it could not be run.
        let label = args
            .first()
            .map(|name| name.trim_matches(['"', '\'']))
            .filter(|name| {
                pattern!(r"^[\w-]+$").is_match(name)
                    && which::which(name).is_err()
                    && !self.functions.contains_key(name)
            });
        let rest = vec![synthetic.as_str(); args.len().saturating_sub(1).clamp(1, 3)];
        format!("signal {} {}", label.unwrap_or(&synthetic), rest.join(" "))
    }
}
