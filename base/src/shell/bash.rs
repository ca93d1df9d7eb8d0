//! The walk over Bash's syntax tree.

use tree_sitter::Node;

use super::{Command, Dialect, Lines, MAX_VALUES, UNKNOWN, UNSET, Walk, children, parse};
use crate::pattern;

pub(super) fn walk(walk: &mut Walk, text: &str, input: &[String]) -> Lines {
    // The grammar joins a line that starts with a backslash, as in `\rm`, to the line before.
    let text = &text.replace("\n\\", "\n \\");
    let Some(tree) = parse(Dialect::Bash, text) else {
        return Lines::new();
    };
    if tree.root_node().has_error() {
        // It also loses what follows a `;` on the line that opens a here-document.
        let opening = pattern!(r#"<<-? *['"]?[A-Za-z_]+['"]?([^\n;]*;[^\n]*)"#);
        for found in opening.captures_iter(text) {
            walk.apart(|walk| walk.text(Dialect::Bash, &format!(": {}", &found[1]), &[]));
        }
    }
    Bash { text, walked: 0 }.statement(walk, tree.root_node(), input)
}

#[derive(Clone, Copy)]
struct Bash<'a> {
    text: &'a str,
    /// Where the links of a chain end that have been walked.
    walked: usize,
}

impl<'a> Bash<'a> {
    fn source(self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn statement(self, walk: &mut Walk, node: Node, input: &[String]) -> Lines {
        walk.step(|walk| match node.kind() {
            "command" => self.command(walk, node, &[], input),
            _ if earlier_links(node).is_some_and(|links| links.end_byte() > self.walked) => {
                self.chain(walk, node, input)
            }
            "redirected_statement" => self.redirected(
                walk,
                node.child_by_field_name("body"),
                &redirects_of(node),
                input,
            ),
            "pipeline" => self.pipeline(walk, node, &[], input),
            "subshell" | "command_substitution" | "process_substitution" => {
                walk.apart(|walk| self.each(walk, node, input))
            }
            "variable_assignment" => {
                let values = node
                    .child_by_field_name("value")
                    .map(|value| self.words(walk, value));
                if let Some(name) = node.child_by_field_name("name") {
                    walk.set(self.source(name), values.unwrap_or_default().join(" "));
                }
                Lines::new()
            }
            "for_statement" => {
                let list: Vec<Node> = node
                    .children_by_field_name("value", &mut node.walk())
                    .collect();
                let values: Vec<String> = list
                    .into_iter()
                    .flat_map(|value| self.words(walk, value))
                    .collect();
                let name = node
                    .child_by_field_name("variable")
                    .map_or("", |name| self.source(name));
                self.repeat(walk, name, values, node.child_by_field_name("body"))
            }
            "while_statement" => {
                let head = node.child_by_field_name("condition");
                head.into_iter()
                    .for_each(|head| drop(self.statement(walk, head, input)));
                let reads = head
                    .map(|head| self.source(head))
                    .filter(|head| head.contains("read "));
                let name = reads.and_then(|head| head.split_whitespace().last());
                let values = name.map(|_| input.to_vec()).unwrap_or_default();
                self.repeat(
                    walk,
                    name.unwrap_or_default(),
                    values,
                    node.child_by_field_name("body"),
                )
            }
            "function_definition" => {
                let name = node
                    .child_by_field_name("name")
                    .map_or("", |name| self.source(name));
                let body: String = self.source(node).split_whitespace().collect();
                walk.script.fork_bomb |= body.contains(&format!("{name}|{name}&"));
                walk.apart(|walk| self.each(walk, node, &[]));
                Lines::new()
            }
            "list" => self.list(walk, node, &[], input),
            "file_redirect" => self.redirected(walk, None, &[node], input),
            _ => self.each(walk, node, input),
        })
    }

    /// `a && b && c` is a tree as deep as it is long, so it is walked from its first link up, with no recursion.
    fn chain(mut self, walk: &mut Walk, node: Node, input: &[String]) -> Lines {
        let links: Vec<Node> =
            std::iter::successors(Some(node), |link| earlier_links(*link)).collect();
        let mut lines = Lines::new();
        for link in links.into_iter().rev() {
            lines.extend(self.statement(walk, link, input));
            self.walked = link.end_byte();
        }
        lines
    }

    fn list(self, walk: &mut Walk, node: Node, redirects: &[Node], input: &[String]) -> Lines {
        let mut parts = children(node);
        parts.retain(|part| part.is_named() && part.end_byte() > self.walked);
        let last = parts.pop();
        let mut lines: Lines = parts
            .into_iter()
            .flat_map(|part| self.statement(walk, part, input))
            .collect();
        lines.extend(self.redirected(walk, last, redirects, input));
        lines
    }

    fn each(self, walk: &mut Walk, node: Node, input: &[String]) -> Lines {
        children(node)
            .into_iter()
            .filter(Node::is_named)
            .flat_map(|child| self.statement(walk, child, input))
            .collect()
    }

    fn repeat(self, walk: &mut Walk, name: &str, mut values: Lines, body: Option<Node>) -> Lines {
        if values.is_empty() {
            values.push(UNKNOWN.into());
        }
        let once = |value| {
            walk.set(name, value);
            body.map(|body| self.statement(walk, body, &[]))
                .unwrap_or_default()
        };
        values.into_iter().take(MAX_VALUES).flat_map(once).collect()
    }

    fn pipeline(self, walk: &mut Walk, node: Node, redirects: &[Node], input: &[String]) -> Lines {
        let stages: Vec<Node> = children(node)
            .into_iter()
            .filter(|n| n.is_named() && n.kind() != "comment")
            .collect();
        let first = walk.script.commands.len();
        stages
            .iter()
            .enumerate()
            .fold(input.to_vec(), |lines, (index, stage)| {
                let redirects = if index + 1 == stages.len() {
                    redirects
                } else {
                    &[]
                };
                walk.stage(first, |walk| {
                    walk.apart(|walk| self.redirected(walk, Some(*stage), redirects, &lines))
                })
            })
    }

    /// The grammar hangs a redirection on a whole list or pipeline, where the shell gives it to the last command.
    fn redirected(
        self,
        walk: &mut Walk,
        body: Option<Node>,
        redirects: &[Node],
        input: &[String],
    ) -> Lines {
        walk.step(|walk| match body {
            Some(body) if redirects.is_empty() => self.statement(walk, body, input),
            Some(body) if body.kind() == "command" => self.command(walk, body, redirects, input),
            Some(body) if body.kind() == "pipeline" => self.pipeline(walk, body, redirects, input),
            Some(body) if body.kind() == "list" => self.list(walk, body, redirects, input),
            _ => {
                let mut bare = walk.command(Dialect::Bash, Vec::new(), "");
                let mut input = input.to_vec();
                let after = self.redirect(walk, &mut bare, redirects, &mut input);
                walk.script.commands.push(bare);
                let lines = body
                    .map(|body| self.statement(walk, body, &input))
                    .unwrap_or_default();
                after
                    .into_iter()
                    .fold(lines, |lines, next| self.statement(walk, next, &lines))
            }
        })
    }

    fn command(self, walk: &mut Walk, node: Node, outer: &[Node], input: &[String]) -> Lines {
        let (mut words, mut redirects, mut start) = (Vec::new(), Vec::new(), None);
        let (before, mut settings) = (walk.script.commands.len(), Vec::new());
        for child in children(node) {
            if child.kind() == "variable_assignment" {
                settings.push(self.source(child).to_owned());
            }
            match child.kind() {
                "variable_assignment" | "subshell" => {
                    drop(walk.apart(|walk| self.statement(walk, child, &[])))
                }
                "comment" => {}
                kind if kind.ends_with("_redirect") => redirects.push(child),
                _ => {
                    start.get_or_insert(child.start_byte());
                    words.extend(self.words(walk, child));
                }
            }
        }
        redirects.extend(outer);
        let source = self
            .text
            .get(start.unwrap_or(node.start_byte())..node.end_byte())
            .unwrap_or_default();
        let mut command = walk.command(Dialect::Bash, words, source);
        let mut input = input.to_vec();
        let after = self.redirect(walk, &mut command, &redirects, &mut input);
        (command.settings, command.fed_by[1]) = (settings, before..walk.script.commands.len());
        let lines = walk.run(command, &input);
        after
            .into_iter()
            .fold(lines, |lines, next| self.statement(walk, next, &lines))
    }

    /// Applies redirections to `command` and its input. Returns what follows `<<END` on the same line,
    /// which the grammar puts inside the redirection.
    fn redirect<'t>(
        self,
        walk: &mut Walk,
        command: &mut Command,
        redirects: &[Node<'t>],
        input: &mut Lines,
    ) -> Vec<Node<'t>> {
        let mut after = Vec::new();
        for redirect in redirects {
            let parts = children(*redirect);
            let operator = parts
                .iter()
                .find(|part| !part.is_named())
                .map_or("", |part| part.kind());
            let mut operands = parts
                .into_iter()
                .filter(|part| part.is_named() && part.kind() != "file_descriptor");
            match redirect.kind() {
                "file_redirect" => {
                    let target = operands
                        .next()
                        .map(|target| self.words(walk, target))
                        .unwrap_or_default();
                    let is_file = |word: &String| {
                        !operator.ends_with('&') || word.parse::<u8>().is_err() && word != "-"
                    };
                    let list = if operator.contains('>') {
                        &mut command.writes
                    } else {
                        &mut command.reads
                    };
                    list.extend(target.into_iter().filter(is_file));
                    operands.for_each(|argument| command.words.extend(self.words(walk, argument)));
                }
                "herestring_redirect" => {
                    *input = operands.flat_map(|word| self.words(walk, word)).collect()
                }
                _ => operands.for_each(|part| match part.kind() {
                    "heredoc_start" | "heredoc_end" => {}
                    "heredoc_body" => {
                        self.each(walk, part, &[]);
                        *input = vec![self.source(part).to_owned()];
                    }
                    kind if kind.ends_with("_redirect") => {
                        drop(self.redirect(walk, command, &[part], input))
                    }
                    "word" | "string" | "raw_string" | "concatenation" => {
                        command.words.extend(self.words(walk, part))
                    }
                    _ => after.push(part),
                }),
            }
        }
        after
    }

    /// The words that one argument becomes.
    fn words(self, walk: &mut Walk, node: Node) -> Vec<String> {
        walk.step(|walk| match node.kind() {
            "command_name" | "array" => children(node)
                .into_iter()
                .filter(Node::is_named)
                .flat_map(|child| self.words(walk, child))
                .collect(),
            "command_substitution" => {
                let lines = self.statement(walk, node, &[]);
                if lines.is_empty() {
                    vec![UNKNOWN.into()]
                } else {
                    lines
                }
            }
            "simple_expansion" | "expansion" => self
                .piece(walk, node)
                .split_whitespace()
                .map(String::from)
                .collect(),
            _ => {
                let text = self.piece(walk, node);
                let bare = |part: &Node| part.kind() == "word";
                let has_braces = children(node)
                    .iter()
                    .filter(|part| bare(part))
                    .any(|part| self.source(*part).contains('{'));
                let words = if has_braces {
                    expand_braces(text)
                } else {
                    vec![text]
                };
                let at_home = self.source(node).starts_with(['~', '{']);
                words
                    .into_iter()
                    .map(|word| if at_home { walk.with_home(word) } else { word })
                    .collect()
            }
        })
    }

    fn piece(self, walk: &mut Walk, node: Node) -> String {
        let source = self.source(node);
        walk.step(|walk| match node.kind() {
            "word" => unescape(source, |_| true),
            "raw_string" => source.trim_matches('\'').to_owned(),
            "ansi_c_string" => source
                .trim_start_matches('$')
                .trim_matches('\'')
                .replace("\\n", "\n"),
            "concatenation" => children(node)
                .into_iter()
                .map(|part| self.piece(walk, part))
                .collect(),
            "string" => {
                let literal = |from, to| {
                    unescape(self.text.get(from..to).unwrap_or_default(), |c| {
                        "$`\"\\\n".contains(c)
                    })
                };
                let (mut text, mut at) = (String::new(), node.start_byte() + 1);
                for part in children(node)
                    .into_iter()
                    .filter(|part| part.is_named() && part.kind() != "string_content")
                {
                    // The grammar counts blanks before an expansion as part of it.
                    let blanks = self.source(part).len() - self.source(part).trim_start().len();
                    text += &literal(at, part.start_byte() + blanks);
                    text += &self.piece(walk, part);
                    at = part.end_byte();
                }
                text + &literal(at, node.end_byte() - 1)
            }
            "simple_expansion" | "expansion" => self.variable(walk, node),
            "command_substitution" => self.words(walk, node).join(" "),
            "process_substitution" | "arithmetic_expansion" => {
                self.statement(walk, node, &[]);
                if source.starts_with('$') {
                    UNKNOWN.into()
                } else {
                    "/dev/fd/63".into()
                }
            }
            _ => source.to_owned(),
        })
    }

    fn variable(self, walk: &mut Walk, node: Node) -> String {
        let parts = children(node);
        let Some(at) = parts.iter().position(Node::is_named) else {
            return UNKNOWN.into();
        };
        let name = self.source(parts[at]).trim_end_matches("[@]");
        let value = if name == "PWD" {
            Some(walk.env.cwd.clone())
        } else {
            walk.env.vars.get(name).cloned()
        };
        let operator = parts.get(at + 1).map_or("}", |operator| operator.kind());
        let operand: String = parts[at + 1..]
            .iter()
            .filter(|part| part.is_named())
            .map(|part| self.piece(walk, *part))
            .collect();
        match (value, operator) {
            _ if at > 1 => UNKNOWN.into(),
            (Some(value), "}" | ":-" | "-" | ":=" | "=" | ":?" | "?") => value,
            (Some(value), "%") if operand == "/" => value.trim_end_matches('/').to_owned(),
            (None, ":-" | "-" | ":=" | "=") => walk.with_home(operand),
            (None, "}") if name.starts_with(char::is_alphabetic) => UNSET.into(),
            _ => UNKNOWN.into(),
        }
    }
}

/// What stands before the last `&&` or `||`. The grammar also puts it inside a later pipeline or redirection.
fn earlier_links(mut node: Node<'_>) -> Option<Node<'_>> {
    while ["pipeline", "redirected_statement"].contains(&node.kind()) {
        node = node.child(0)?;
    }
    node.child(0).filter(|_| node.kind() == "list")
}

fn redirects_of(statement: Node<'_>) -> Vec<Node<'_>> {
    let mut parts = children(statement);
    parts.retain(|part| part.kind().ends_with("_redirect"));
    parts
}

fn unescape(text: &str, escapes: impl Fn(char) -> bool) -> String {
    let mut result = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match chars.next_if(|next| c == '\\' && escapes(*next)) {
            Some('\n') => {}
            escaped => result.push(escaped.unwrap_or(c)),
        }
    }
    result
}

/// `a{b,c}` as `ab` and `ac`.
pub fn expand_braces(word: String) -> Vec<String> {
    let (mut open, mut done) = (vec![word], Vec::new());
    while let Some(word) = open.pop() {
        let group = word
            .split_once('}')
            .and_then(|(start, tail)| Some((start.rsplit_once('{')?, tail)));
        match group {
            Some(((head, list), tail))
                if list.contains(',') && open.len() + done.len() < MAX_VALUES =>
            {
                open.extend(
                    list.rsplit(',')
                        .map(|choice| format!("{head}{choice}{tail}")),
                );
            }
            _ => done.push(word),
        }
    }
    done
}
