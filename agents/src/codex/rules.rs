//! `prefix_rule`s. A file of them is a Starlark program, of which Lab reads the literal calls.

use std::collections::HashMap;

use lab_base::{paths, pattern};
use serde_json::{Value, json};

use crate::hooks::Event;
use crate::model::{Covers, File, Hook, Permission, commands};

/// The rules that deny or ask, and a stand-in for those that the program computes. Marks a file that Codex refuses.
pub fn read(file: &mut File) -> (Vec<Permission>, Option<Hook>) {
    let text = file.text.clone();
    let Some(statements) = statements(&text) else {
        file.dropped.get_or_insert((
            text.trim_end().lines().count(),
            "a bracket or a quote is not closed".into(),
        ));
        return (Vec::new(), None);
    };
    let (mut rules, mut computed, mut names) = (Vec::new(), None, HashMap::new());
    for (start, tokens) in statements {
        let mut origin = file.origin(format!("/{start}"), "");
        origin.line = lab_base::text::line_at(&text, start);
        let given = match &tokens[..] {
            [name, "=", value @ ..] => {
                names.insert(*name, literal(value, &names));
                continue;
            }
            ["prefix_rule", "(", "[", ..] => literal(
                &[&["{", "pattern", "="], &tokens[2..tokens.len() - 1], &["}"]].concat(),
                &names,
            ),
            ["prefix_rule", "(", arguments @ .., ")"] => {
                literal(&[&["{"], arguments, &["}"]].concat(), &names)
            }
            ["host_executable" | "network_rule", "(", ..] => continue,
            _ => None,
        };
        let Some(mut given) = given else {
            computed.get_or_insert(origin);
            continue;
        };
        if let Some(why) = fault(&given) {
            file.dropped.get_or_insert((origin.line, why));
        } else if given["decision"] == "prompt" || given["decision"] == "forbidden" {
            let words = given["pattern"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|word| word.as_str().or(word[0].as_str()));
            rules.push(Permission {
                covers: Covers::Commands(format!("{} *", words.collect::<Vec<_>>().join(" "))),
                origin,
                asks: given["decision"] == "prompt",
                text: format!("prefix_rule({})", given["pattern"]),
                unloaded: None,
                detail: given["pattern"].take(),
            });
        }
    }
    let unread = computed.map(|origin| Hook {
        origin,
        event_name: "PreToolUse".into(),
        event: Event::BeforeTool,
        meant: Event::BeforeTool,
        matcher: "Bash".into(),
        fields: json!({"type": "code", "name": file.shown}),
        unloaded: None,
        folder: None,
    });
    (rules, unread)
}

/// Where each statement starts, and its tokens.
fn statements(text: &str) -> Option<Vec<(usize, Vec<&str>)>> {
    let tokens =
        pattern!(r#"(?s)#[^\n]*|""".*?"""|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\w+|\n|\S"#);
    let (mut statements, mut depth, mut is_new) = (Vec::<(usize, Vec<&str>)>::new(), 0_usize, true);
    for token in tokens
        .find_iter(text)
        .filter(|token| !token.as_str().starts_with('#'))
    {
        match token.as_str() {
            "\n" | ";" => {
                is_new |= depth == 0;
                continue;
            }
            "\"" | "'" => return None,
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth = depth.checked_sub(1)?,
            _ => {}
        }
        if std::mem::take(&mut is_new) {
            statements.push((token.start(), Vec::new()));
        }
        statements.last_mut()?.1.push(token.as_str());
    }
    (depth == 0).then_some(statements)
}

/// Texts and lists are written as in JSON5, and so are named arguments but for their `=`.
fn literal(tokens: &[&str], names: &HashMap<&str, Option<Value>>) -> Option<Value> {
    let mut text = String::new();
    for (at, token) in tokens.iter().enumerate() {
        text += &match names
            .get(token)
            .filter(|_| tokens.get(at + 1) != Some(&"="))
        {
            Some(value) => value.as_ref()?.to_string(),
            None if *token == "=" => ":".into(),
            None if token.starts_with("\"\"\"") => json!(token.trim_matches('"')).to_string(),
            None => (*token).into(),
        };
        if text.len() > 1 << 20 {
            return None;
        }
    }
    json5::from_str(&text).ok()
}

/// Codex checks each rule against its own examples.
fn fault(given: &Value) -> Option<String> {
    let fits = |example: &Value| {
        let words = example
            .as_str()
            .and_then(shlex::split)
            .or_else(|| serde_json::from_value(example.clone()).ok());
        begins(&words.unwrap_or_default(), &given["pattern"])
    };
    let examples = |key: &str| given[key].as_array().into_iter().flatten();
    if !given["decision"].is_null()
        && !["allow", "prompt", "forbidden"]
            .iter()
            .any(|word| given["decision"] == *word)
    {
        Some(format!(
            "the decision {} is none of allow, prompt and forbidden",
            given["decision"]
        ))
    } else if given["pattern"].get(0).is_none() {
        Some("a `pattern` is no list of words".into())
    } else if !examples("match").all(fits) || examples("not_match").any(fits) {
        Some("a rule fails one of its own examples".into())
    } else {
        None
    }
}

fn begins(words: &[String], pattern: &Value) -> bool {
    pattern
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .all(|(at, wanted)| {
            let is = |word: &str| {
                wanted == word
                    || wanted
                        .as_array()
                        .is_some_and(|any| any.contains(&word.into()))
            };
            words.get(at).is_some_and(|word| {
                is(word) || at == 0 && word.starts_with('/') && is(paths::file_name(word))
            })
        })
}

/// A line with a redirection, a variable or a wildcard is one opaque call of the shell.
pub fn covers(rule: &Permission, line: &str) -> bool {
    let opaque = || vec![["/bin/bash", "-lc", line].map(String::from).to_vec()];
    commands::plain(line)
        .unwrap_or_else(opaque)
        .iter()
        .any(|words| begins(words, &rule.detail))
}
