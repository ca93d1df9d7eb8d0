//! `permission` in its configuration. The last entry that matches a call decides.

use lab_base::shell::Environment;
use lab_base::{json, paths, pattern};
use serde_json::{Value, json};

use super::OpenCode;
use crate::hooks::{Event, HookDialect};
use crate::model::{Covers, Effect, File, Hook, Objection, Permission, Settings, commands};
use crate::{Action, ToolCall};

/// Adds a file's entries to `allowing`, which holds all of them, in order, until [`settle`].
pub fn add(settings: &mut Settings, mut file: File) {
    let mut entries = Vec::new();
    for (tool, is_on) in file.document["tools"].as_object().into_iter().flatten() {
        let key = if ["write", "patch", "multiedit"].contains(&tool.as_str()) {
            "edit"
        } else {
            tool
        };
        entries.push(entry(
            &file,
            json::child("/tools", tool),
            key,
            "*",
            &json!(if *is_on == true { "allow" } else { "deny" }),
        ));
    }
    for top in ["/permission", "/agent/build/permission"] {
        for (key, pointer, patterns) in
            members(file.document.pointer(top).unwrap_or(&Value::Null), top)
        {
            entries.extend(
                members(patterns, &pointer)
                    .into_iter()
                    .map(|(pattern, pointer, action)| entry(&file, pointer, key, pattern, action)),
            );
        }
    }
    let wrong = entries.iter().find(|entry| {
        !["allow", "ask", "deny"]
            .iter()
            .any(|word| entry.detail["action"] == *word)
    });
    if let Some(wrong) = wrong {
        file.dropped.get_or_insert((
            wrong.origin.line,
            format!("{} is none of allow, ask and deny", wrong.detail["action"]),
        ));
    } else if file.document.get("permissions").is_some() {
        let line = file.origin("/permissions".into(), "").line;
        file.dropped.get_or_insert((
            line,
            "its key is `permission`, and not `permissions`".into(),
        ));
    }
    settings.refuse(file.fault("OpenCode does not start"));
    // A later file's entry takes the place of an earlier one's.
    for entry in entries {
        let is_same = |earlier: &Permission| {
            earlier.text == entry.text && !entry.origin.pointer.starts_with("/agent")
        };
        match settings.allowing.iter().position(is_same) {
            Some(at) => settings.allowing[at] = entry,
            None => settings.allowing.push(entry),
        }
    }
    for mut hook in file.hooks(&OpenCode, "OpenCode") {
        hook.unloaded = Some(hook.origin.cause(
            "OpenCode runs no command hooks",
            "Write a permission or a plugin.",
        ));
        settings.hooks.push(hook);
    }
    for (at, package) in file.document["plugin"]
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
    {
        settings.hooks.push(Hook {
            origin: file.origin(format!("/plugin/{at}"), ""),
            event_name: OpenCode.event_name(Event::BeforeTool).into(),
            event: Event::BeforeTool,
            meant: Event::BeforeTool,
            matcher: String::new(),
            fields: json!({"type": "code", "name": package.as_str().or(package[0].as_str())}),
            unloaded: None,
            folder: None,
        });
    }
    settings.files.push(file);
}

/// A plain word stands for `{"*": word}`.
fn members<'v>(value: &'v Value, pointer: &str) -> Vec<(&'v str, String, &'v Value)> {
    match value {
        Value::Null => Vec::new(),
        Value::Object(members) => members
            .iter()
            .map(|(key, inner)| (key.as_str(), json::child(pointer, key), inner))
            .collect(),
        _ => vec![("*", pointer.to_owned(), value)],
    }
}

fn entry(file: &File, pointer: String, key: &str, pattern: &str, action: &Value) -> Permission {
    let covers = match &*key.to_lowercase() {
        "bash" => Covers::Commands(pattern.into()),
        "edit" | "write" => Covers::Changes(pattern.into()),
        "read" => Covers::Reads(pattern.into()),
        _ => Covers::Other,
    };
    let detail = json!({"key": key, "pattern": pattern, "action": action});
    Permission {
        covers,
        origin: file.origin(pointer, ""),
        asks: action == "ask",
        text: format!("{key}: {pattern}"),
        unloaded: None,
        detail,
    }
}

/// Lists the entries that deny or ask as rules, with the reason for which one can never decide.
pub fn settle(settings: &mut Settings) {
    let all = &settings.allowing;
    for (at, rule) in all
        .iter()
        .enumerate()
        .filter(|(_, rule)| rule.detail["action"] != "allow")
    {
        let [key, pattern] =
            ["key", "pattern"].map(|name| rule.detail[name].as_str().unwrap_or_default());
        let meant_key = if key.eq_ignore_ascii_case("write") {
            "edit".into()
        } else {
            key.to_lowercase()
        };
        let meant = format!(
            "{meant_key}: {}",
            pattern.trim_start_matches("./").replace(":*", " *")
        );
        let is_misspelt = rule.covers != Covers::Other
            && all.iter().all(|other| other.text != meant)
            && !pattern!(r"\w:\*.| \w+:\*$").is_match(pattern);
        let cancels = |later: &&Permission| {
            later.detail["action"] == "allow"
                && later.detail["pattern"] == "*"
                && (later.detail["key"] == key || later.detail["key"] == "*")
        };
        let idle = if is_misspelt {
            Some(rule.origin.cause(
                format!("the rule `{}` matches no call", rule.text),
                format!("Write `{meant}`."),
            ))
        } else {
            let later = all[at + 1..].iter().find(cancels);
            later.map(|later| {
                later.origin.cause(
                    "the last match wins, so this `*` cancels the rules before it",
                    "Move it to the top.",
                )
            })
        };
        settings.rules.push(rule.clone().unless(idle));
    }
}

/// `*` crosses folders, `?` is one character, and a last ` *` may be nothing.
fn matches(pattern: &str, text: &str) -> bool {
    let (body, end) = pattern
        .strip_suffix(" *")
        .map_or((pattern, ""), |body| (body, "( .*)?"));
    let body = regex::escape(&body.replace('\\', "/"))
        .replace(r"\*", ".*")
        .replace(r"\?", ".");
    regex::Regex::new(&format!("(?s)^{body}{end}$"))
        .is_ok_and(|regex| regex.is_match(&text.replace('\\', "/")))
}

pub fn objections<'s>(
    settings: &'s Settings,
    call: &ToolCall,
    root: &str,
    env: &Environment,
) -> Vec<Objection<'s>> {
    let mut asked = Vec::new();
    let mut add_path = |key, path: &str| {
        let path = paths::tidy(&env.resolve(path));
        match paths::below(root, &path) {
            Some(inside) => asked.push((key, inside.to_owned())),
            None => asked.extend([
                (
                    "external_directory",
                    format!("{}/*", path.rsplit_once('/').unwrap_or_default().0),
                ),
                (key, path),
            ]),
        }
    };
    match OpenCode.action(call) {
        Ok(Action::Change { paths }) => paths.iter().for_each(|path| add_path("edit", path)),
        Ok(Action::Read { path }) => add_path("read", &path),
        Ok(Action::Shell { line, .. }) => {
            asked.extend(
                commands::written(&line)
                    .into_iter()
                    .filter(|command| !command.starts_with("cd "))
                    .map(|command| ("bash", command.to_owned())),
            );
        }
        _ => asked.push((&call.tool, "*".into())),
    }
    let objection = |(key, text): &(&str, String)| {
        let fits = |entry: &&Permission| {
            [("key", *key), ("pattern", text)]
                .iter()
                .all(|(name, text)| matches(entry.detail[name].as_str().unwrap_or_default(), text))
        };
        let is_private = *key == "external_directory"
            || *key == "read"
                && pattern!(r"\.env(\..*)?$").is_match(text)
                && !text.ends_with(".env.example");
        match settings.allowing.iter().rfind(fits) {
            Some(last) => settings
                .rules
                .iter()
                .find(|rule| rule.origin == last.origin)
                .map(Objection::by),
            None => is_private.then(|| Objection {
                effect: Effect::Asks,
                rule: None,
                why: format!("the client asks before it touches {text}"),
            }),
        }
    };
    asked.iter().filter_map(objection).collect()
}
