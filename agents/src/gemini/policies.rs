//! Its policy files, and the settings that take tools away.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lab_base::pattern;
use serde_json::{Value, json};

use super::{FILES, Gemini};
use crate::ToolCall;
use crate::hooks::HookDialect;
use crate::model::written::{Syntax, files_in};
use crate::model::{Cause, Covers, File, Layer, Objection, Permission, Settings, commands};

/// Adds the rules to settings whose files have been read.
pub fn add(settings: &mut Settings, root: &Path, config: Option<&Path>, distrust: Option<&Cause>) {
    for file in &settings.files {
        let unloaded = distrust.filter(|_| file.layer == Layer::Project);
        settings.rules.extend(
            of_tools(file)
                .into_iter()
                .map(|rule| rule.unless(unloaded.cloned())),
        );
    }
    let home = config.and_then(Path::parent).unwrap_or(root);
    let read = settings
        .files
        .iter()
        .filter(|file| distrust.is_none() || file.layer == Layer::User);
    let named = read.flat_map(|file| texts(&file.document["policyPaths"]));
    let mut places: Vec<PathBuf> = named
        .map(|path| {
            path.strip_prefix("~/")
                .map_or(root.join(path), |rest| home.join(rest))
        })
        .collect();
    if places.is_empty() {
        places.extend(config.map(|config| config.join("policies")));
    }
    let loaded: Vec<PathBuf> = places
        .iter()
        .flat_map(|place| {
            files_in(place, &[".toml"])
                .into_iter()
                .chain([place.clone()])
        })
        .collect();
    let unread = files_in(&root.join(FILES.settings[1]), &[".toml"])
        .into_iter()
        .filter(|path| !loaded.contains(path));
    for (path, is_read) in loaded
        .iter()
        .map(|path| (path.clone(), true))
        .chain(unread.map(|path| (path, false)))
    {
        let layer = if path.starts_with(root) {
            Layer::Project
        } else {
            Layer::User
        };
        let Some(file) = File::read(root, layer, &path, Syntax::Toml) else {
            continue;
        };
        let entries = file.document["rule"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let mut rules: Vec<Permission> = entries
            .iter()
            .enumerate()
            .map(|(at, entry)| of_policy(&file, at, entry))
            .collect();
        let malformed = rules.iter().find_map(|rule| {
            Some(rule.origin.cause(
                format!(
                    "Gemini CLI drops this file, because a rule {}",
                    fault(&rule.detail)?
                ),
                "Correct that rule.",
            ))
        });
        let ignored = (!is_read).then(|| {
            let own = file.origin(String::new(), "[[rule]]").cause(
                "Gemini CLI ignores a project's policies unless its settings name them",
                format!(
                    "Add \"policyPaths\": [\"{}\"] to {}.",
                    FILES.settings[1], FILES.settings[0]
                ),
            );
            distrust.cloned().unwrap_or(own)
        });
        let broken = file.fault("Gemini CLI ignores this whole file");
        settings.unusable.extend(broken.clone());
        rules.iter_mut().for_each(|rule| {
            rule.unloaded = ignored.clone().or(broken.clone()).or(malformed.clone())
        });
        let (allowing, others): (Vec<_>, Vec<_>) = rules
            .into_iter()
            .partition(|rule| rule.detail["decision"] == "allow");
        settings.allowing.extend(allowing);
        settings.rules.extend(others);
        settings.files.push(file);
    }
}

fn texts(one_or_many: &Value) -> impl Iterator<Item = &str> {
    one_or_many
        .as_array()
        .map_or(std::slice::from_ref(one_or_many), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
}

fn fault(rule: &Value) -> Option<&'static str> {
    let of_commands = ["commandPrefix", "commandRegex"]
        .iter()
        .filter(|key| !rule[key].is_null())
        .count();
    if rule["priority"]
        .as_u64()
        .is_none_or(|priority| priority > 999)
    {
        Some("has no `priority` from 0 to 999")
    } else if !["allow", "deny", "ask_user"]
        .iter()
        .any(|word| rule["decision"] == *word)
    {
        Some("has a `decision` that is none of allow, deny and ask_user")
    } else if rule["toolName"].is_null() {
        Some("has no `toolName`")
    } else {
        (of_commands > 1).then_some("has both `commandPrefix` and `commandRegex`")
    }
}

fn of_policy(file: &File, at: usize, entry: &Value) -> Permission {
    let mut origin = file.origin(format!("/rule/{at}"), "");
    origin.line = file
        .text
        .match_indices("[[rule]]")
        .nth(at)
        .map_or(1, |(start, _)| lab_base::text::line_at(&file.text, start));
    let narrowed = ["commandPrefix", "commandRegex", "argsPattern"]
        .iter()
        .flat_map(|key| texts(&entry[key]));
    Permission {
        covers: texts(&entry["commandPrefix"])
            .next()
            .map_or(Covers::Other, |start| {
                Covers::Commands(format!("{start} *"))
            }),
        origin,
        asks: entry["decision"] == "ask_user",
        text: texts(&entry["toolName"])
            .chain(narrowed)
            .collect::<Vec<_>>()
            .join(" "),
        unloaded: None,
        detail: entry.clone(),
    }
}

/// `tools.exclude` and `tools.core`, which no policy overrides.
fn of_tools(file: &File) -> Vec<Permission> {
    let rule = |pointer: String, text: String, covers, detail| Permission {
        covers,
        origin: file.origin(pointer, ""),
        asks: false,
        text,
        unloaded: None,
        detail,
    };
    let excluded = texts(&file.document["tools"]["exclude"])
        .enumerate()
        .map(|(at, name)| {
            let start = name
                .strip_prefix("run_shell_command(")
                .map(|start| start.trim_end_matches(')'));
            let covers = start.map_or(Covers::Other, |start| {
                Covers::Commands(format!("{start} *"))
            });
            let rule = rule(
                format!("/tools/exclude/{at}"),
                format!("exclude {name}"),
                covers,
                json!({"toolName": name, "priority": 1000}),
            );
            let idle = start.map(|_| {
                rule.origin.cause(
                    "`tools.exclude` takes only whole tools away",
                    "Deny the command in a policy, with `commandPrefix`.",
                )
            });
            rule.unless(idle)
        });
    let core = Some(&file.document["tools"]["core"]).filter(|core| core.is_array());
    let core = core.map(|core| {
        rule(
            "/tools/core".into(),
            "tools.core".into(),
            Covers::Other,
            json!({"only": core, "priority": 1000}),
        )
    });
    excluded.chain(core).collect()
}

/// For each command of a line, the rule of the highest priority decides.
pub fn objections<'s>(settings: &'s Settings, call: &ToolCall) -> Vec<Objection<'s>> {
    let inputs = match call.input["command"]
        .as_str()
        .filter(|_| call.tool == FILES.shell)
    {
        Some(line) => parts(line, 0)
            .into_iter()
            .map(|command| json!({"command": command}))
            .collect(),
        None => vec![call.input.clone()],
    };
    let deciding = |input: &Value| {
        let loaded = settings
            .allowing
            .iter()
            .chain(&settings.rules)
            .filter(|rule| rule.unloaded.is_none());
        loaded
            .filter(|rule| applies(&rule.detail, &call.tool, input))
            .max_by_key(|rule| rule.detail["priority"].as_u64())
    };
    inputs
        .iter()
        .filter_map(deciding)
        .filter(|rule| rule.detail["decision"] != "allow")
        .map(Objection::by)
        .collect()
}

/// It also looks inside `bash -c`.
fn parts(line: &str, depth: usize) -> Vec<String> {
    let mut all = Vec::new();
    for command in commands::written(line) {
        match shlex::split(command).as_deref() {
            Some([shell, flag, inner])
                if flag == "-c" && pattern!("^(.*/)?(ba|z)?sh$").is_match(shell) && depth < 8 =>
            {
                all.extend(parts(inner, depth + 1))
            }
            _ => {}
        }
        all.push(command.to_owned());
    }
    all
}

fn applies(rule: &Value, tool: &str, input: &Value) -> bool {
    let command = input["command"].as_str().unwrap_or_default();
    let begins = |start: &str| {
        command
            .strip_prefix(start)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '"']))
    };
    if rule["only"].is_array() {
        let allows = |entry: &str| {
            entry
                .strip_prefix(tool)
                .is_some_and(|rest| rest.is_empty() || begins(rest.trim_matches(['(', ')'])))
        };
        return Gemini.tool(tool).is_some() && !texts(&rule["only"]).any(allows);
    }
    let sorted: BTreeMap<_, _> = input.as_object().into_iter().flatten().collect();
    let finds = |source: &str, text: &str| {
        regress::Regex::new(source).is_ok_and(|regex| regex.find(text).is_some())
    };
    let whole = json!(sorted).to_string();
    texts(&rule["toolName"]).any(|name| name == tool || name == "*")
        && (rule["modes"].is_null() || texts(&rule["modes"]).any(|mode| mode == "default"))
        && (rule["commandPrefix"].is_null() || texts(&rule["commandPrefix"]).any(begins))
        && texts(&rule["commandRegex"])
            .all(|source| finds(&format!("\"command\":\"{source}"), &whole))
        && texts(&rule["argsPattern"]).all(|source| finds(source, &whole))
}
