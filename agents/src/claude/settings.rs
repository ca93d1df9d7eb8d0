//! The settings files, layer by layer.

use std::fs;
use std::path::{Path, PathBuf};

use lab_base::{json, paths, text};
use serde_json::Value;

use super::{Claude, FILES, matcher, plugins, schema};
use crate::hooks::HookDialect;
use crate::model::written::gather;
use crate::model::{Cause, Covers, File, Hook, Layer, Outside, Permission, Settings};

const SETTINGS: &str = FILES.settings[0];

pub fn find(root: &Path, outside: Option<Outside>) -> Settings {
    let mut files = vec![
        (Layer::Project, root.join(SETTINGS)),
        (Layer::Local, root.join(FILES.settings[1])),
    ];
    let Some(Outside {
        config, managed, ..
    }) = outside
    else {
        return read(root, files);
    };
    let user = config
        .map(|config| config.join("settings.json"))
        .filter(|user| *user != root.join(SETTINGS));
    files.extend(user.map(|user| (Layer::User, user)));
    let mut drop_ins: Vec<PathBuf> = entries(&managed.join("managed-settings.d"))
        .filter(|path| path.extension().is_some_and(|end| end == "json"))
        .collect();
    drop_ins.sort();
    files.extend(
        [managed.join("managed-settings.json")]
            .into_iter()
            .chain(drop_ins)
            .map(|path| (Layer::Managed, path)),
    );
    // A session in a subfolder or a worktree has the local settings of the repository's top too.
    let top = lab_protocol::Project::of(root).root;
    if top != root && cfg!(unix) && config.is_none_or(|config| config != top.join(FILES.folder)) {
        files.insert(0, (Layer::Local, top.join(FILES.settings[1])));
    }
    let first = read(root, files.clone());
    let documents: Vec<&Value> = loaded(&first.files).map(|file| &file.document).collect();
    files.extend(
        config
            .into_iter()
            .flat_map(|config| plugins::hook_files(&documents, config))
            .map(|path| (Layer::Plugin, path)),
    );
    // Beside working hooks, such a file is a template or a backup.
    if !first
        .hooks
        .iter()
        .any(|hook| hook.origin.layer.is_in_project())
    {
        files.extend(strays(root).into_iter().map(|path| (Layer::Stray, path)));
    }
    let mut files = read(root, files).files;
    let own = root.join(FILES.folder);
    if let Some((path, text)) = plugins::agent_hooks(
        &documents,
        &Vec::from_iter([&*own].into_iter().chain(config)),
    ) {
        let layer = if path.starts_with(&own) {
            Layer::Project
        } else {
            Layer::User
        };
        let shown = paths::text(path.strip_prefix(root).unwrap_or(&path));
        files.insert(
            files.partition_point(|file| file.layer <= layer),
            parse(layer, path, shown, text),
        );
    }
    from_files(files)
}

fn read(root: &Path, mut paths: Vec<(Layer, PathBuf)>) -> Settings {
    paths.sort_by_key(|(layer, _)| *layer);
    let files = paths
        .into_iter()
        .filter(|(_, path)| path.exists())
        .map(|(layer, path)| read_file(root, layer, path));
    from_files(files.collect())
}

/// `files` are in rising order of precedence.
pub fn from_files(files: Vec<File>) -> Settings {
    let hooks = files
        .iter()
        .flat_map(|file| collect_hooks(&files, file))
        .collect();
    let rules = files
        .iter()
        .flat_map(|file| collect_rules(&files, file))
        .collect();
    let variables = loaded(&files)
        .filter_map(|file| file.document["env"].as_object())
        .flatten();
    let env = variables
        .map(|(name, value)| {
            (
                name.clone(),
                value
                    .as_str()
                    .map_or_else(|| value.to_string(), String::from),
            )
        })
        .collect();
    Settings {
        files,
        hooks,
        rules,
        env,
        ..Settings::default()
    }
}

fn loaded(files: &[File]) -> impl DoubleEndedIterator<Item = &File> {
    files
        .iter()
        .filter(|file| file.dropped.is_none() && file.layer >= Layer::User)
}

/// The file whose value of a switch is in force, if that value is true.
fn switch<'a>(files: &'a [File], key: &str, from: Layer) -> Option<&'a File> {
    loaded(files)
        .rfind(|file| file.layer >= from && file.document.get(key).is_some())
        .filter(|file| file.document[key] == true)
}

fn switched_off(files: &[File], file: &File, keys: &[(&str, Layer)]) -> Option<Cause> {
    keys.iter().find_map(|(key, from)| {
        // Only a managed file can turn off what a managed file sets, and then only all hooks.
        let by = switch(files, key, *from).filter(|by| {
            file.layer != Layer::Managed || by.layer == Layer::Managed && *key == "disableAllHooks"
        })?;
        let (line, cause) = (
            json::line(&by.text, &format!("/{key}")),
            format!("`{key}` in the {} settings turns it off", by.layer.name()),
        );
        Some(Cause {
            file: by.shown.clone(),
            line,
            why: cause,
            fix: format!("Remove `{key}`."),
        })
    })
}

/// A managed policy under which hooks come only from plugins and from the policy. The client takes a value that is
/// neither a switch nor a list for true.
fn left_to_plugins(files: &[File], file: &File) -> Option<Cause> {
    let key = "strictPluginOnlyCustomization";
    let by = loaded(files).rfind(|by| by.layer == Layer::Managed && !by.document[key].is_null())?;
    let locks = match &by.document[key] {
        Value::Array(kinds) => kinds.iter().any(|kind| kind == "hooks"),
        value => *value != false,
    };
    (locks && ![Layer::Plugin, Layer::Managed].contains(&file.layer)).then(|| Cause {
        file: by.shown.clone(),
        line: json::line(&by.text, &format!("/{key}")),
        why: format!("`{key}` in the managed settings turns it off"),
        fix: "Move the hook into a plugin.".into(),
    })
}

/// Modes in which the client runs no hook. It takes these variables from no project's files.
fn in_a_bare_mode(files: &[File]) -> Option<Cause> {
    ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"]
        .iter()
        .find_map(|name| {
            let by = loaded(files).rfind(|file| {
                !file.layer.is_in_project() && file.document["env"].get(name).is_some()
            })?;
            let value = by.document["env"][name].to_string().to_lowercase();
            ["1", "true", "yes", "on"]
                .contains(&value.trim_matches('"'))
                .then(|| Cause {
                    file: by.shown.clone(),
                    line: json::line(&by.text, &format!("/env/{name}")),
                    why: format!(
                        "`{name}` in the {} settings turns every hook off",
                        by.layer.name()
                    ),
                    fix: format!("Remove `{name}`."),
                })
        })
}

fn collect_hooks(files: &[File], file: &File) -> Vec<Hook> {
    let mut hooks = Vec::new();
    let keys = [
        ("disableAllHooks", Layer::User),
        ("allowManagedHooksOnly", Layer::Managed),
    ];
    let whole = unloaded(file)
        .or_else(|| switched_off(files, file, &keys))
        .or_else(|| left_to_plugins(files, file))
        .or_else(|| in_a_bare_mode(files));
    let mut found = Vec::new();
    gather(&file.document, String::new(), "", "", &mut found);
    for (pointer, event, matcher, fields) in found {
        let steps: Vec<&str> = pointer.split('/').collect();
        let group = file
            .document
            .pointer(&steps[..steps.len().min(4)].join("/"))
            .unwrap_or(&Value::Null);
        let own = if !schema::EVENTS.contains(&event.as_str()) {
            let meant = matcher::nearest(&event, schema::EVENTS.iter().copied());
            Some((
                format!("`{event}` is no event"),
                format!(
                    "Name the event {}.",
                    meant.unwrap_or("as the client does, such as PreToolUse")
                ),
            ))
        } else {
            let misplaced = || {
                (steps.len() != 6 || steps[1] != "hooks")
                    .then(|| format!("it is not at hooks.{event}[].hooks[]"))
            };
            let fault = schema::group_fault(group)
                .or_else(misplaced)
                .or_else(|| schema::hook_fault(&fields));
            fault.map(|cause| (cause, "Correct the entry.".to_owned()))
        };
        let origin = file.origin(pointer, "");
        let unloaded = whole
            .clone()
            .or(own.map(|(why, fix)| origin.cause(why, fix)));
        let is_invented =
            lab_base::pattern!(r"(?i)^(pre|before)[_-]?(bash|command|edit|write|tool.?call)")
                .is_match(&event);
        let meant = if is_invented {
            crate::hooks::Event::BeforeTool
        } else {
            Claude.event(meant_event(&event))
        };
        let event_name = event;
        hooks.push(Hook {
            origin,
            event: Claude.event(&event_name),
            event_name,
            meant,
            matcher,
            fields,
            unloaded,
            folder: None,
        });
    }
    hooks
}

/// The event that the author meant, even if it is misspelt.
pub fn meant_event(typed: &str) -> &str {
    matcher::nearest(typed, schema::EVENTS.iter().copied()).unwrap_or(typed)
}

fn covers(rule: &str) -> Covers {
    let Some((tool, rest)) = rule.split_once('(') else {
        return Covers::Other;
    };
    let pattern = rest
        .strip_suffix(')')
        .map_or_else(|| rest.replace(")*", "*"), String::from)
        .trim()
        .to_owned();
    match matcher::meant_tool(tool).unwrap_or(tool) {
        "Bash" => Covers::Commands(pattern),
        "Edit" | "Write" => Covers::Changes(pattern),
        "Read" => Covers::Reads(pattern),
        _ => Covers::Other,
    }
}

fn collect_rules(files: &[File], file: &File) -> Vec<Permission> {
    let mut found = Vec::new();
    let unloaded = unloaded(file).or_else(|| {
        switched_off(
            files,
            file,
            &[("allowManagedPermissionRulesOnly", Layer::Managed)],
        )
    });
    let lists = ["/permissions/deny", "/permissions/ask", "/deny", "/ask"];
    for list in lists.into_iter().filter(|_| file.layer != Layer::Plugin) {
        let rules = file.document.pointer(list).unwrap_or(&Value::Null);
        let misplaced = (!list.starts_with("/permissions")).then(|| {
            file.origin(list.into(), "").cause(
                format!(
                    "`{}` is not under `permissions`, and is never read",
                    &list[1..]
                ),
                "Move it there.",
            )
        });
        let unloaded = unloaded.clone().or(misplaced);
        for (at, rule) in rules
            .as_array()
            .map_or(std::slice::from_ref(rules), Vec::as_slice)
            .iter()
            .enumerate()
        {
            let Some(text) = rule.as_str() else { continue };
            let origin = file.origin(format!("{list}/{at}"), "");
            found.push(Permission {
                covers: covers(text),
                origin,
                asks: list.ends_with("ask"),
                text: text.to_owned(),
                detail: Value::Null,
                unloaded: unloaded.clone(),
            });
        }
    }
    found
}

fn read_file(root: &Path, layer: Layer, path: PathBuf) -> File {
    let shown = paths::text(path.strip_prefix(root).unwrap_or(&path));
    // The client reads the UTF-16 that Windows writes, and not the big-endian kind.
    let read = text::read_bytes(&path).and_then(|bytes| match bytes.starts_with(b"\xfe\xff") {
        true => Err(std::io::Error::other("it is big-endian UTF-16")),
        false => Ok(text::decode(&bytes)),
    });
    match read {
        Ok(text) => parse(layer, path, shown, text),
        Err(error) => File {
            dropped: Some((1, format!("it cannot be read: {error}"))),
            ..parse(layer, path, shown, String::new())
        },
    }
}

pub fn parse(layer: Layer, path: PathBuf, shown: String, text: String) -> File {
    let (document, dropped) = match serde_json::from_str::<Value>(&text) {
        _ if text.trim().is_empty() => (Value::Null, None),
        Ok(document) => {
            let dropped = schema::fatal(&document)
                .map(|(pointer, cause)| (json::line(&text, &pointer), cause));
            (document, dropped)
        }
        // What it was meant to say still tells which brakes are claimed.
        Err(error) => (
            json5::from_str(&text).unwrap_or_default(),
            Some((error.line(), format!("it is not valid JSON: {error}"))),
        ),
    };
    File {
        layer,
        path,
        shown,
        text,
        document,
        dropped,
    }
}

pub fn unloaded(file: &File) -> Option<Cause> {
    let (line, why, fix) = match &file.dropped {
        _ if file.layer == Layer::Stray => (
            1,
            "Claude Code never reads this file".into(),
            format!("Move it to {SETTINGS}."),
        ),
        Some((line, cause)) => (
            *line,
            format!("Claude Code ignores this whole file, because {cause}"),
            "Correct that line.".into(),
        ),
        None => return None,
    };
    Some(Cause {
        file: file.shown.clone(),
        line,
        why,
        fix,
    })
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

fn strays(root: &Path) -> Vec<PathBuf> {
    let in_claude =
        entries(&root.join(".claude")).flat_map(|path| entries(&path).take(200).chain([path]));
    let beside =
        ["settings.json", "claude/settings.json", ".claude.json"].map(|name| root.join(name));
    let looks_like_settings = |path: &PathBuf| {
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let is_read = FILES.settings.iter().any(|read| root.join(read) == *path);
        let named = name.contains(".json")
            && ["setting", "hook", "claude"]
                .iter()
                .any(|word| name.contains(word));
        named
            && !is_read
            && text::read(path)
                .is_ok_and(|text| text.contains("\"PreToolUse\"") || text.contains("\"Stop\""))
    };
    let mut found: Vec<PathBuf> = in_claude
        .chain(beside)
        .filter(looks_like_settings)
        .collect();
    found.sort();
    found
}
