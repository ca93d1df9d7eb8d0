//! The walk over PowerShell's syntax tree.

use tree_sitter::Node;

use super::{Dialect, Lines, MAX_VALUES, UNKNOWN, UNSET, Walk, children, parse};

pub(super) fn walk(walk: &mut Walk, text: &str) -> Lines {
    // The grammar wants every statement ended.
    let text = format!("{text}\n");
    let Some(tree) = parse(Dialect::PowerShell, &text) else {
        return Lines::new();
    };
    PowerShell { text: &text }.value(walk, tree.root_node())
}

/// The cmdlet behind a lower-case name.
pub(super) fn cmdlet(name: &str) -> &str {
    match name {
        "rm" | "ri" | "del" | "erase" | "rd" | "rmdir" => "remove-item",
        "cd" | "sl" | "chdir" | "pushd" | "push-location" => "set-location",
        "ls" | "dir" | "gci" => "get-childitem",
        "cp" | "copy" | "cpi" => "copy-item",
        "mv" | "move" | "mi" => "move-item",
        "ren" | "rni" => "rename-item",
        "ni" | "mkdir" | "md" => "new-item",
        "sc" => "set-content",
        "ac" => "add-content",
        "clc" => "clear-content",
        "tee" => "tee-object",
        "iex" => "invoke-expression",
        "iwr" | "irm" | "invoke-restmethod" => "invoke-webrequest",
        "gi" => "get-item",
        "pwd" | "gl" => "get-location",
        "write" | "write-output" => "echo",
        "%" | "foreach" => "foreach-object",
        "?" | "where" => "where-object",
        other => other,
    }
}

#[derive(Clone, Copy)]
struct PowerShell<'a> {
    text: &'a str,
}

impl<'a> PowerShell<'a> {
    fn source(self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    /// Walks any node and returns the objects that it yields, as text.
    fn value(self, walk: &mut Walk, mut node: Node) -> Lines {
        // An expression is wrapped once for each level of precedence.
        while node.child_count() == 1
            && node.kind().ends_with("expression")
            && let Some(only) = node.child(0)
        {
            node = only;
        }
        let source = self.source(node);
        let named = || children(node).into_iter().filter(Node::is_named);
        walk.step(|walk| match node.kind() {
            "comment" => Lines::new(),
            "command" => self.command(walk, node, &[]),
            "pipeline_chain" => {
                let first = walk.script.commands.len();
                named().fold(Lines::new(), |input, stage| {
                    walk.stage(first, |walk| match stage.kind() {
                        "command" => self.command(walk, stage, &input),
                        _ => self.value(walk, stage),
                    })
                })
            }
            "redirection" => {
                let mut bare = walk.command(Dialect::PowerShell, Vec::new(), "");
                bare.writes = self.redirection(walk, node);
                walk.script.commands.push(bare);
                Lines::new()
            }
            "assignment_expression" => {
                let values = named()
                    .next_back()
                    .map(|value| self.value(walk, value))
                    .unwrap_or_default();
                let name = named().next().map_or("", |name| self.source(name));
                walk.set(
                    &key(name),
                    if values.is_empty() {
                        UNKNOWN.into()
                    } else {
                        values.join("\n")
                    },
                );
                Lines::new()
            }
            "foreach_statement" => match &named().collect::<Vec<_>>()[..] {
                [.., name, list, body] => {
                    let values = self.value(walk, *list);
                    self.repeat(walk, &key(self.source(*name)), values, *body)
                }
                _ => Lines::new(),
            },
            "variable" | "braced_variable" => {
                variable(walk, source).lines().map(String::from).collect()
            }
            "verbatim_string_characters" => vec![inner(source, 1).replace("''", "'")],
            "verbatim_here_string_characters" => vec![inner(source, 2).to_owned()],
            "expandable_string_literal" | "expandable_here_string_literal" => {
                let quote = if source.starts_with('@') { 2 } else { 1 };
                let (mut text, mut at) = (String::new(), node.start_byte() + quote);
                for part in named().filter(|part| part.kind() == "sub_expression") {
                    text += &interpolate(
                        walk,
                        self.text.get(at..part.start_byte()).unwrap_or_default(),
                    );
                    text += &self.value(walk, part).join(" ");
                    at = part.end_byte();
                }
                let rest = self
                    .text
                    .get(at..node.end_byte().saturating_sub(quote))
                    .unwrap_or_default();
                vec![text + &interpolate(walk, rest)]
            }
            "member_access"
                if [".fullname", ".path"]
                    .iter()
                    .any(|path| source.to_lowercase().ends_with(path)) =>
            {
                named()
                    .next()
                    .map(|object| self.value(walk, object))
                    .unwrap_or_default()
            }
            "invokation_expression" => {
                let arguments = named()
                    .next_back()
                    .map(|list| self.value(walk, list))
                    .unwrap_or_default();
                if let Some(words) = dotnet_call(&source.to_lowercase(), &arguments) {
                    let command = walk.command(Dialect::PowerShell, words, source);
                    walk.run(command, &[]);
                }
                vec![UNKNOWN.into()]
            }
            "member_access" | "element_access" | "additive_expression" => {
                named().for_each(|part| drop(self.value(walk, part)));
                vec![UNKNOWN.into()]
            }
            _ if node.child_count() == 0 && node.is_named() && node.kind() != "empty_statement" => {
                Some(interpolate(walk, source.trim()))
                    .into_iter()
                    .filter(|word| !word.is_empty())
                    .collect()
            }
            _ => named().flat_map(|child| self.value(walk, child)).collect(),
        })
    }

    fn repeat(self, walk: &mut Walk, name: &str, mut values: Lines, body: Node) -> Lines {
        if values.is_empty() {
            values.push(UNKNOWN.into());
        }
        let once = |value| {
            walk.set(name, value);
            self.value(walk, body)
        };
        values.into_iter().take(MAX_VALUES).flat_map(once).collect()
    }

    fn redirection(self, walk: &mut Walk, node: Node) -> Lines {
        let target = children(node)
            .into_iter()
            .filter(|part| part.kind() == "redirected_file_name");
        target
            .flat_map(|name| self.words(walk, children(name)))
            .collect()
    }

    fn command(self, walk: &mut Walk, node: Node, input: &[String]) -> Lines {
        let mut words = match node.child_by_field_name("command_name") {
            Some(name) if name.kind() == "command_name" => vec![self.source(name).to_owned()],
            Some(name) => self.value(walk, name),
            None => Vec::new(),
        };
        let elements = children(node)
            .into_iter()
            .flat_map(|part| match part.kind() {
                "command_elements" => children(part),
                "ERROR" => vec![part],
                _ => Vec::new(),
            });
        let (redirects, elements): (Vec<Node>, Vec<Node>) =
            elements.partition(|part| part.kind() == "redirection");
        let (blocks, elements): (Vec<Node>, Vec<Node>) = elements
            .into_iter()
            .partition(|part| self.source(*part).starts_with('{'));
        let before = walk.script.commands.len();
        words.extend(self.words(walk, elements));
        let mut command = walk.command(Dialect::PowerShell, words, self.source(node));
        command.fed_by[1] = before..walk.script.commands.len();
        command.writes = redirects
            .into_iter()
            .flat_map(|redirect| self.redirection(walk, redirect))
            .collect();
        let each = command.name() == "foreach-object";
        if command.name() == "remove-item" && !input.is_empty() {
            command.words.push(input.join("\n"));
        }
        let lines = walk.run(command, input);
        let from_blocks = blocks
            .into_iter()
            .flat_map(|block| self.repeat(walk, "_", input.to_vec(), block))
            .collect();
        if each { from_blocks } else { lines }
    }

    /// Joins the pieces that no blank separates, as the grammar splits `$HOME\x` in two. A list stays one
    /// word, with a line for each item.
    fn words(self, walk: &mut Walk, pieces: Vec<Node>) -> Vec<String> {
        let (mut words, mut end) = (Vec::<String>::new(), None);
        for piece in pieces {
            let source = self.source(piece);
            let text = match piece.kind() {
                "command_argument_sep" if source.trim() != ":" => continue,
                "command_argument_sep" | "command_parameter" | "stop_parsing" => {
                    source.trim().to_owned()
                }
                "ERROR" => interpolate(walk, source.trim()),
                _ if source.starts_with(['"', '\'', '(', '@']) || source.starts_with("$(") => {
                    self.value(walk, piece).join("\n")
                }
                _ if piece.descendant_count() > 1 && !source.contains(['\\', '/']) => {
                    self.value(walk, piece).join("\n")
                }
                _ => interpolate(walk, source.trim())
                    .split(',')
                    .map(str::trim)
                    .collect::<Vec<_>>()
                    .join("\n"),
            };
            let joined =
                end == Some(piece.start_byte()) && !source.starts_with(char::is_whitespace);
            match words.last_mut() {
                Some(word) if joined || word.ends_with('\n') => word.push_str(&text),
                _ => words.push(text),
            }
            end = Some(piece.end_byte());
        }
        let at_home = |word: String| {
            word.split('\n')
                .map(|item| walk.with_home(item.into()))
                .collect::<Vec<_>>()
                .join("\n")
        };
        words.into_iter().map(at_home).collect()
    }
}

/// The cmdlet that does what a .NET file call does.
fn dotnet_call(call: &str, arguments: &[String]) -> Option<Vec<String>> {
    if call.contains(".downloadstring(") {
        return Some(vec!["Invoke-WebRequest".into()]);
    }
    let (kind, method) = call.split_once("]::")?;
    let cmdlet: &[&str] = match (kind.rsplit_once("io.")?.1, method) {
        ("directory", _) if method.starts_with("delete") => &["Remove-Item", "-Recurse"],
        ("file", _) if method.starts_with("delete") => &["Remove-Item"],
        ("file", _) if method.starts_with("write") || method.starts_with("append") => {
            &["Set-Content"]
        }
        _ => return None,
    };
    Some(
        cmdlet
            .iter()
            .map(|word| word.to_string())
            .chain(arguments.first().cloned())
            .collect(),
    )
}

fn inner(quoted: &str, quote: usize) -> &str {
    quoted
        .get(quote..quoted.len().saturating_sub(quote))
        .unwrap_or_default()
}

fn key(variable: &str) -> String {
    let name = variable
        .trim()
        .trim_start_matches('$')
        .trim_matches(['{', '}'])
        .to_uppercase();
    name.trim_start_matches("ENV:").to_owned()
}

fn variable(walk: &Walk, source: &str) -> String {
    match &*key(source) {
        "PWD" => walk.env.cwd.clone(),
        "NULL" => "/dev/null".into(),
        "TRUE" | "FALSE" => source.to_lowercase(),
        name => {
            let mut known = walk
                .env
                .vars
                .iter()
                .filter(|(key, _)| key.eq_ignore_ascii_case(name));
            known
                .next()
                .map_or(UNSET.into(), |(_, value)| value.clone())
        }
    }
}

/// Replaces the variables in a bare word or a double-quoted text.
fn interpolate(walk: &Walk, text: &str) -> String {
    let (mut result, mut rest) = (String::new(), text);
    while let Some(at) = rest.find(['$', '`']) {
        result += &rest[..at];
        let tail = &rest[at + 1..];
        let length = if rest[at..].starts_with('`') {
            tail.chars()
                .next()
                .inspect(|escaped| result.push(*escaped))
                .map_or(0, char::len_utf8)
        } else {
            let scope = if tail
                .get(..4)
                .is_some_and(|scope| scope.eq_ignore_ascii_case("env:"))
            {
                4
            } else {
                0
            };
            let name = tail[scope..]
                .find(|c: char| !c.is_alphanumeric() && c != '_')
                .map_or(tail.len(), |end| end + scope);
            let length = tail
                .find('}')
                .filter(|_| tail.starts_with('{'))
                .map_or(name, |end| end + 1);
            result += &if length == 0 {
                "$".into()
            } else {
                variable(walk, &tail[..length])
            };
            length
        };
        rest = &tail[length..];
    }
    result + rest
}
