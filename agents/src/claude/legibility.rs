//! How much of a Bash command line the client understands. Its rules see less of one that it cannot follow.

use lab_base::shell::{self, Dialect, children, descendants};
use tree_sitter::Node;

/// From the most that the client understands to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Legibility {
    /// Every word is known.
    Words,
    /// The programs are known, but not all of their arguments.
    Programs,
    /// Only the text of each command.
    Text,
}

pub fn of(line: &str) -> Legibility {
    let Some(tree) = shell::parse(Dialect::Bash, line) else {
        return Legibility::Text;
    };
    let nodes = descendants(tree.root_node());
    let source = |node: Node| &line[node.byte_range()];
    let is_set_by = |kind: &str, field: &str, name: &str| {
        let setters = nodes.iter().filter(|node| node.kind() == kind);
        setters
            .filter_map(|node| node.child_by_field_name(field))
            .any(|own| source(own) == name)
    };
    let of_node = |node: &Node| {
        let parent = node.parent().map_or("", |parent| parent.kind());
        match node.kind() {
            "case_statement"
            | "function_definition"
            | "compound_statement"
            | "brace_expression" => Legibility::Text,
            "heredoc_start" if !source(*node).contains(['\'', '"', '\\']) => Legibility::Text,
            "concatenation"
                if source(*node).contains(',')
                    && children(*node).into_iter().any(|part| source(part) == "{") =>
            {
                Legibility::Text
            }
            "command_substitution" if parent != "string" => Legibility::Programs,
            "simple_expansion" | "expansion" => {
                let name = source(*node).trim_matches([' ', '$', '{', '}']);
                let is_known = name == "HOME" || is_set_by("variable_assignment", "name", name);
                match parent {
                    _ if is_set_by("for_statement", "variable", name) => Legibility::Text,
                    "command_name" if !is_known => Legibility::Text,
                    _ if !is_known || parent == "file_redirect" => Legibility::Programs,
                    _ => Legibility::Words,
                }
            }
            _ => Legibility::Words,
        }
    };
    nodes.iter().map(of_node).max().unwrap_or(Legibility::Words)
}
