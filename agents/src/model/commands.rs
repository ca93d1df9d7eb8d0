//! A command line as permission rules see it: by its syntax, with nothing expanded.

use lab_base::shell::{self, Dialect};

/// The text of each simple command, wherever it stands, with its redirections.
pub fn written(line: &str) -> Vec<&str> {
    let Some(tree) = shell::parse(Dialect::Bash, line) else {
        return vec![line];
    };
    let commands = shell::descendants(tree.root_node())
        .into_iter()
        .filter(|node| node.kind() == "command");
    let whole = commands.map(|node| {
        node.parent()
            .filter(|parent| parent.kind() == "redirected_statement")
            .unwrap_or(node)
    });
    whole.map(|node| &line[node.byte_range()]).collect()
}

/// The words of each command, if the line is only literal words joined by `&&`, `||`, `;` and `|`.
pub fn plain(line: &str) -> Option<Vec<Vec<String>>> {
    const KINDS: &[&str] = &[
        "program",
        "list",
        "pipeline",
        "command",
        "string",
        "string_content",
        "raw_string",
        "number",
        "concatenation",
        "&&",
        "||",
        ";",
        "|",
        "\"",
    ];
    let tree = shell::parse(Dialect::Bash, line)?;
    let is_plain = |node: tree_sitter::Node| match node.kind() {
        "word" => !line[node.byte_range()].contains(['*', '?', '[', '{', '~', '\\']),
        "command_name" => node.child(0).is_some_and(|name| name.kind() == "word"),
        kind => KINDS.contains(&kind),
    };
    if !shell::descendants(tree.root_node())
        .into_iter()
        .all(is_plain)
    {
        return None;
    }
    written(line).into_iter().map(shlex::split).collect()
}
