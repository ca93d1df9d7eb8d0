//! What makes the client ignore a settings file, or one hook in it.

use lab_base::json::child;
use serde_json::Value;

pub const EVENTS: &[&str] = &[
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "PermissionRequest",
    "PermissionDenied",
    "Notification",
    "UserPromptSubmit",
    "UserPromptExpansion",
    "SessionStart",
    "SessionEnd",
    "Stop",
    "StopFailure",
    "Interrupt",
    "SubagentStart",
    "SubagentStop",
    "PreCompact",
    "PostCompact",
    "PreModelSwitch",
    "PostModelSwitch",
    "Setup",
    "TeammateIdle",
    "TaskCreated",
    "TaskCompleted",
    "Elicitation",
    "ElicitationResult",
    "ConfigChange",
    "WorktreeCreate",
    "WorktreeRemove",
    "InstructionsLoaded",
    "CwdChanged",
    "FileChanged",
    "DirectoryAdded",
    "MessageDisplay",
    "PreSkillShellCommand",
];

/// A fault under one of these costs the whole file. Under another event it costs only that hook.
const GUARDING: [&str; 2] = ["PreToolUse", "PermissionRequest"];

/// A JSON pointer, and what is wrong there.
pub type SchemaError = (String, String);

/// The fault for which the client ignores the whole file.
pub fn fatal(document: &Value) -> Option<SchemaError> {
    if !document.is_object() {
        return Some((String::new(), "it is not a JSON object".into()));
    }
    wrong_key(document)
        .or_else(|| misplaced_guard(document))
        .or_else(|| {
            GUARDING.iter().find_map(|event| {
                let pointer = child("/hooks", event);
                match &document["hooks"][event] {
                    Value::Null => None,
                    Value::Array(groups) => groups.iter().enumerate().find_map(|(at, group)| {
                        let mut hooks = group["hooks"].as_array().into_iter().flatten().enumerate();
                        let in_group =
                            group_fault(group).map(|cause| (format!("{pointer}/{at}"), cause));
                        in_group.or_else(|| {
                            hooks.find_map(|(n, hook)| {
                                Some((format!("{pointer}/{at}/hooks/{n}"), hook_fault(hook)?))
                            })
                        })
                    }),
                    _ => Some((pointer, format!("`{event}` must be a list"))),
                }
            })
        })
}

fn wrong_key(document: &Value) -> Option<SchemaError> {
    let mut known = include_str!("known_keys.txt")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| line.split_once(' '));
    let wrong = known.find_map(|(kind, keys)| {
        keys.split(' ').find_map(|key| {
            let value = key
                .split('.')
                .try_fold(document, |object, name| object.get(name))?;
            let is_rules =
                ["permissions.allow", "permissions.ask", "permissions.deny"].contains(&key);
            let cause = mistyped(key, value, if is_rules { "list" } else { kind })?;
            Some((format!("/{}", key.replace('.', "/")), cause))
        })
    });
    let status_line = document["statusLine"]
        .as_object()
        .filter(|line| !line.contains_key("type") || !line.contains_key("command"));
    wrong.or(status_line.map(|_| {
        (
            "/statusLine".into(),
            "`statusLine` needs a `type` and a `command`".into(),
        )
    }))
}

fn misplaced_guard(document: &Value) -> Option<SchemaError> {
    let filled = |place: &Value| {
        GUARDING.into_iter().find(|event| {
            place[event]
                .as_array()
                .is_some_and(|groups| !groups.is_empty())
        })
    };
    if document["hooks"]
        .as_array()
        .is_some_and(|list| !list.is_empty())
    {
        return Some((
            "/hooks".into(),
            "`hooks` must be an object whose keys are events".into(),
        ));
    }
    let at_top = filled(document).map(|event| {
        (
            child("", event),
            format!("`{event}` belongs inside `hooks`"),
        )
    });
    at_top.or_else(|| {
        filled(&document["hooks"]["hooks"]).map(|_| {
            (
                "/hooks/hooks".into(),
                "`hooks` is nested inside `hooks`".into(),
            )
        })
    })
}

pub fn group_fault(group: &Value) -> Option<String> {
    if !group["hooks"].is_array() {
        return Some("an entry has no `hooks` list: write {\"matcher\": …, \"hooks\": [{\"type\": \"command\", \"command\": …}]}".into());
    }
    mistyped("matcher", group.get("matcher")?, "text")
}

pub fn hook_fault(hook: &Value) -> Option<String> {
    let required: &[&str] = match hook["type"].as_str() {
        Some("command") => &["command"],
        Some("prompt" | "agent") => &["prompt"],
        Some("http") => &["url"],
        Some("mcp_tool") => &["server", "tool"],
        _ => {
            return Some("a hook's `type` must be command, prompt, agent, http or mcp_tool".into());
        }
    };
    let optional = [
        ("timeout", "positive"),
        ("if", "text"),
        ("statusMessage", "text"),
        ("once", "switch"),
        ("args", "texts"),
        ("async", "switch"),
        ("asyncRewake", "switch"),
        ("shell", "=bash|powershell"),
        ("onFailure", "=continue|block"),
    ];
    let checked = &optional[..if hook["type"] == "command" {
        optional.len()
    } else {
        4
    }];
    let missing = required
        .iter()
        .find_map(|key| mistyped(key, &hook[key], if *key == "url" { "url" } else { "text" }));
    missing.or_else(|| {
        checked
            .iter()
            .find_map(|(key, kind)| mistyped(key, hook.get(key)?, kind))
    })
}

pub fn mistyped(key: &str, value: &Value, kind: &str) -> Option<String> {
    let (fits, wanted) = match kind {
        "text" => (value.is_string(), "a string".into()),
        "url" => (
            value.as_str().is_some_and(|url| url.contains(':')),
            "a URL".into(),
        ),
        "switch" => (value.is_boolean(), "true or false".into()),
        "number" => (value.is_number(), "a number".into()),
        "positive" => (
            value.as_f64().is_some_and(|number| number > 0.0),
            "a number above 0".into(),
        ),
        "count" => (
            value
                .as_f64()
                .is_some_and(|number| number >= 1.0 && number.fract() == 0.0),
            "a whole number above 0".into(),
        ),
        "object" => (value.is_object(), "an object".into()),
        "list" => (value.is_array(), "a list".into()),
        "texts" => (
            value
                .as_array()
                .is_some_and(|list| list.iter().all(Value::is_string)),
            "a list of strings".into(),
        ),
        words => {
            let words = words.trim_start_matches('=');
            (
                words.split('|').any(|word| value == word),
                format!("one of {}", words.replace('|', ", ")),
            )
        }
    };
    (!fits).then(|| format!("`{key}` must be {wanted}"))
}
