//! Its hooks and rules, and the two kinds of trust without which it passes over them.

use std::path::Path;

use lab_base::{paths, pattern};
use serde_json::{Value, json};

use super::{AGENT, Codex, FILES, rules};
use crate::hooks::Event;
use crate::model::written::{Syntax, files_in};
use crate::model::{Cause, File, Hook, Layer, Outside, Settings};

pub fn find(root: &Path, outside: Option<Outside>) -> Settings {
    let own = root.join(FILES.folder);
    let user = outside
        .as_ref()
        .and_then(|outside| outside.config)
        .filter(|config| *config != own);
    let mut settings = Settings::default();
    for (layer, folder) in user
        .map(|user| (Layer::User, user))
        .into_iter()
        .chain([(Layer::Project, &*own)])
    {
        let named = [
            (folder.join("config.toml"), Syntax::Toml),
            (folder.join("hooks.json"), Syntax::Json),
        ];
        let rules = files_in(&folder.join("rules"), &[".rules"])
            .into_iter()
            .map(|path| (path, Syntax::Text));
        settings.files.extend(
            named
                .into_iter()
                .chain(rules)
                .filter_map(|(path, syntax)| File::read(root, layer, &path, syntax)),
        );
    }
    let mut files = std::mem::take(&mut settings.files);
    let config = files
        .iter()
        .find(|file| file.layer == Layer::User && is_config(file))
        .map_or(Value::Null, |file| file.document.clone());
    let asks_trust = outside.is_some_and(|outside| !outside.trusted);
    let is_trusted = !asks_trust || trusts(&config, root);
    let off = switched_off(&files, is_trusted);
    for file in &mut files {
        let distrust = (file.layer == Layer::Project && !is_trusted)
            .then(|| FILES.distrust(AGENT.title, file));
        let mut hooks = file.hooks(&Codex, AGENT.title);
        if file.dropped.is_none() {
            file.dropped = malformed(file, &hooks);
        }
        if file.path.extension().is_some_and(|end| end == "rules") {
            let (rules, unread) = rules::read(file);
            settings
                .rules
                .extend(rules.into_iter().map(|rule| rule.unless(distrust.clone())));
            hooks.extend(unread);
        }
        let ignored = if file.path.ends_with("hooks.json") {
            file.fault("Codex ignores this whole file")
        } else {
            None
        };
        if ignored.is_none() && distrust.is_none() {
            settings.refuse(file.fault("Codex does not start"));
        }
        settings.unusable.extend(ignored.clone());
        for mut hook in hooks {
            let unreviewed = (asks_trust && hook.command().is_some() && !is_reviewed(&config, &hook)).then(|| {
                hook.origin.cause(
                    "nobody has trusted this hook as it now stands, so Codex skips it and says nothing",
                    format!("Start `codex` here, and trust it in /hooks. {}", crate::model::ASSUME_TRUST),
                )
            });
            let is_supported = matches!(
                hook.fields["type"].as_str(),
                Some("command" | "code" | "mcp_tool")
            );
            let unsupported = if hook.origin.pointer.split('/').count() != 6 && !hook.is_code() {
                Some(hook.origin.cause(
                    "Codex passes over a hook that is in no `hooks` list",
                    "Write {\"matcher\": …, \"hooks\": [{\"type\": \"command\", \"command\": …}]}.",
                ))
            } else {
                (!is_supported).then(|| {
                    hook.origin
                        .cause("Codex does not run this type of hook", "Make it a command.")
                })
            };
            if hook.fields["timeout"] == 0 {
                hook.fields["timeout"] = 1.into();
            }
            hook.unload(
                ignored
                    .clone()
                    .or(distrust.clone())
                    .or(off.clone())
                    .or(unsupported)
                    .or(unreviewed),
            );
            if pattern!(r"\$\{?\w+_PROJECT_DIR([^\w:-]|$)").is_match(&hook.label()) {
                let fix = format!("Write \"{}\" in its place.", FILES.top);
                settings.note(
                    hook.origin.cause("Codex sets no variable for the project's folder, so the hook's path is wrong", fix),
                    &hook.origin,
                );
            }
            if let Some(own) = hook.fields.get("commandWindows").filter(|_| cfg!(windows)) {
                hook.fields["command"] = own.clone();
            }
            hook.keep(&["async", "onFailure", "name"], AGENT.title, &mut settings);
            settings.hooks.push(hook);
        }
    }
    Settings { files, ..settings }
}

fn is_config(file: &File) -> bool {
    file.path.ends_with("config.toml")
}

/// A linked worktree has the trust of its repository.
fn trusts(config: &Value, root: &Path) -> bool {
    let level = |folder: &Path| {
        let mut projects = config["projects"].as_object()?.iter();
        projects
            .find(|(path, _)| paths::real_path(Path::new(path)) == folder)?
            .1["trust_level"]
            .as_str()
    };
    level(root).or_else(|| level(&lab_protocol::Project::of(root).root)) == Some("trusted")
}

fn switched_off(files: &[File], is_trusted: bool) -> Option<Cause> {
    let switch = |file: &File| {
        ["hooks", "codex_hooks"]
            .iter()
            .find_map(|key| file.document["features"][key].as_bool())
    };
    let mut read = files
        .iter()
        .filter(|file| is_config(file) && (is_trusted || file.layer == Layer::User));
    let by = read
        .rfind(|file| switch(file).is_some())
        .filter(|file| switch(file) == Some(false))?;
    Some(by.origin(String::new(), "[features]").cause(
        "`hooks = false` under [features] turns every hook off",
        "Remove that line.",
    ))
}

/// What makes a whole file unreadable to Codex, though it parses.
fn malformed(file: &File, hooks: &[Hook]) -> Option<(usize, String)> {
    let mut keys = file
        .document
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| key);
    if let Some(key) =
        keys.find(|key| !is_config(file) && !["hooks", "description"].contains(&key.as_str()))
    {
        return Some((
            file.origin(lab_base::json::child("", key), key).line,
            format!("it has the key `{key}`"),
        ));
    }
    hooks
        .iter()
        .filter(|hook| hook.event != Event::Other)
        .find_map(|hook| {
            let fields = &hook.fields;
            let why = match fields["type"].as_str() {
                _ if hook.origin.pointer.split('/').count() != 6 => return None,
                None => "a hook has no `type`",
                Some("command") if !fields["command"].is_string() => "a hook has no `command`",
                _ if !fields["timeout"].is_null() && !fields["timeout"].is_u64() => {
                    "a `timeout` is not a whole number"
                }
                _ if !fields["async"].is_null() && !fields["async"].is_boolean() => {
                    "`async` is not true or false"
                }
                _ => return None,
            };
            Some((hook.origin.line, why.to_owned()))
        })
}

/// A person's review is recorded as a hash of the hook, under its place in its file.
fn is_reviewed(config: &Value, hook: &Hook) -> bool {
    let event = pattern!("([a-z])([A-Z])")
        .replace_all(&hook.event_name, "${1}_${2}")
        .to_lowercase();
    let steps: Vec<&str> = hook.origin.pointer.split('/').collect();
    let [_, _, _, group, _, at] = steps[..] else {
        return false;
    };
    let state =
        &config["hooks"]["state"][format!("{}:{event}:{group}:{at}", hook.origin.path.display())];
    let seconds = if hook.event == Event::SessionEnd {
        1
    } else {
        600
    };
    let mut fields = json!({"async": false, "timeout": seconds});
    for key in [
        "type",
        "command",
        "timeout",
        "async",
        "statusMessage",
        "onFailure",
    ] {
        if !hook.fields[key].is_null() {
            fields[key] = hook.fields[key].clone();
        }
    }
    let mut identity = json!({"event_name": event, "hooks": [fields]});
    let is_hashed = |identity: &mut Value| {
        identity.sort_all_objects();
        state["trusted_hash"] == format!("sha256:{}", lab_protocol::sha256(identity.to_string()))
    };
    // Events that take no matcher leave it out.
    let without = (hook.matcher.is_empty() || !hook.event.is_of_tool()) && is_hashed(&mut identity);
    identity["matcher"] = hook.matcher.as_str().into();
    state["enabled"] != false && (without || is_hashed(&mut identity))
}
