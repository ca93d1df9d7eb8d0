//! What Codex's tool calls do. Its current models make them in code mode: one call of `exec`, with JavaScript
//! that calls the real tools.

use lab_base::pattern;
use serde_json::{Value, json};

use crate::Action;

/// `input` is JSON for a function, and plain text for a custom tool.
pub fn actions(tool: &str, input: &str) -> Vec<Action> {
    match tool {
        "exec" => of_script(input),
        "apply_patch" => vec![patch(input)],
        _ => vec![action(
            tool,
            &serde_json::from_str(input).unwrap_or_default(),
        )],
    }
}

fn action(tool: &str, input: &Value) -> Action {
    if !["exec_command", "shell", "shell_command"].contains(&tool) {
        return Action::other(tool, input);
    }
    let line = input["cmd"].as_str().or(input["command"].as_str());
    Action::bash(&line.map_or_else(|| command_line(&input["command"]), String::from))
}

/// A program and its arguments as one line. For a shell that is given a line, that line.
pub fn command_line(argv: &Value) -> String {
    let argv: Vec<&str> = argv
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
        .collect();
    match argv[..] {
        [_, "-c" | "-lc", line] => line.into(),
        _ => shlex::try_join(argv).unwrap_or_default(),
    }
}

/// The patch may still have the escapes of a string.
fn patch(text: &str) -> Action {
    Action::Change {
        paths: crate::patched(&text.replace("\\n", "\n")),
    }
}

/// The calls that a script spells out. A command that it computes shows once it has run, in an event of its own.
fn of_script(script: &str) -> Vec<Action> {
    let calls: Vec<_> = pattern!(r#"tools(?:\.(\w+)|\[["'](\w+)["']\])\s*\("#)
        .captures_iter(script)
        .collect();
    let field =
        pattern!(r#"(?s)(\w+)["']?\s*:\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`(?:[^`\\]|\\.)*`)"#);
    let action_of = |(at, call): (usize, &regex::Captures)| {
        let (tool, end) = (
            call.extract::<1>().1[0],
            calls
                .get(at + 1)
                .map_or(script.len(), |next| next.get_match().start()),
        );
        if tool == "apply_patch" {
            return patch(script);
        }
        let mut input = json!({});
        for found in field.captures_iter(&script[call.get_match().end()..end]) {
            if input.get(&found[1]).is_none() {
                input[&found[1]] = unquoted(&found[2]).into();
            }
        }
        action(tool, &input)
    };
    calls.iter().enumerate().map(action_of).collect()
}

/// The text of a JavaScript string.
fn unquoted(literal: &str) -> String {
    let plain = |escape: &regex::Captures| match &escape[1] {
        "n" => "\n".to_owned(),
        "t" => "\t".to_owned(),
        other => other.to_owned(),
    };
    pattern!(r"(?s)\\(.)")
        .replace_all(&literal[1..literal.len() - 1], plain)
        .into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_gives_each_call_that_it_spells_out() {
        let script = r#"const patch = "*** Begin Patch\n*** Update File: src/a.py\n@@";
            await tools.apply_patch(patch);
            const [a, b] = await Promise.all([tools.exec_command({workdir: '.', cmd: 'echo \'a\'\npytest'}),
                tools.mcp__lab__fin({"id": `T-1`})]);"#;
        assert_eq!(
            actions("exec", script),
            [
                Action::change("src/a.py"),
                Action::bash("echo 'a'\npytest"),
                Action::other("mcp__lab__fin", &json!({"id": "T-1"}))
            ]
        );
    }
}
