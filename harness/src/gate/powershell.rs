//! Disarming `init.ps1`.

use std::path::Path;

use lab_base::shell::{self, Dialect, descendants};
use lab_base::{pattern, text};
use tree_sitter::Node;

use super::{Edits, Gate, Signal, apply, read};

const INERT: &[&str] = &[
    "write-host",
    "write-output",
    "write-warning",
    "write-error",
    "echo",
    "out-null",
    "out-host",
    "set-location",
    "push-location",
    "pop-location",
    "set-strictmode",
    "select-object",
    "foreach-object",
    "where-object",
    "test-path",
    "join-path",
    "split-path",
    "get-date",
];

pub fn disarm(root: &Path, file: &str) -> Result<Gate, String> {
    let script = read(root, file)? + "\n";
    let tree = shell::parse(Dialect::PowerShell, &script).ok_or("the PowerShell parser failed")?;
    let nodes = descendants(tree.root_node());
    let source = |node: Node| &script[node.byte_range()];
    let defines_signal = |node: &&Node| {
        node.kind() == "function_statement"
            && pattern!(r"(?i)^function\s+signal\b[^-]").is_match(source(**node))
    };
    let definition = *nodes
        .iter()
        .find(defines_signal)
        .ok_or_else(|| format!("{file} defines no `signal`"))?;
    // A method can do anything, and so can a module or an assignment to a function's name.
    if tree.root_node().has_error()
        || nodes
            .iter()
            .any(|node| node.kind() == "invokation_expression")
        || pattern!(r"(?im)^\s*using |#requires -mod|\$\{?(function|alias):").is_match(&script)
    {
        return Err(format!(
            "{file} has method calls or syntax that Lab cannot follow, so it cannot be sure that no real command would run"
        ));
    }
    let mut gate = Gate {
        definition: (file.into(), definition.start_position().row + 1),
        ..Gate::default()
    };
    let mut edits = Edits::new();
    for node in nodes.iter().filter(|node| node.kind() == "command") {
        let name = node
            .child_by_field_name("command_name")
            .map_or("", source)
            .to_lowercase();
        let in_signal = definition.byte_range().contains(&node.start_byte());
        // `& $program` stays if that variable is never set to anything but other variables.
        let runs_argument = || {
            let assignments = nodes
                .iter()
                .filter(|node| node.kind() == "assignment_expression")
                .filter_map(|node| source(*node).split_once('='));
            let mut values = assignments
                .filter(|(target, _)| target.to_lowercase().contains(&name))
                .map(|(_, value)| value);
            pattern!(r"^\$\w+$").is_match(&name)
                && values.all(|value| pattern!(r"^\s*\$args(\[\d\])?\s*$").is_match(value))
        };
        let new = if edits
            .last()
            .is_some_and(|(range, _)| range.contains(&node.start_byte()))
            || INERT.contains(&&*name)
            || in_signal && runs_argument()
        {
            continue;
        } else if name == "signal" && !in_signal {
            let number = gate.signals.len();
            gate.signals.push(Signal {
                file: file.into(),
                line: node.start_position().row + 1,
                source: text::brief(source(*node), 80),
                in_subshell: false,
            });
            let log = format!("$(Add-Content $env:LAB_SIGNALS {number}; 'probe')");
            let call = format!("$env:LAB_EXIT ([int]($env:LAB_FAIL -eq '{number}'))");
            if source(*node).ends_with('}') {
                format!("signal {log} {{ & {call} }}")
            } else {
                format!("signal {log} {call}")
            }
        } else {
            gate.blind
                .extend(in_signal.then(|| text::brief(source(*node), 60)));
            "Out-Null".into()
        };
        edits.push((node.byte_range(), new));
    }
    gate.files.push((file.into(), apply(&script, edits)));
    Ok(gate)
}
