//! The settings files, layer by layer. Hooks that the client would never load are kept too, each with
//! the reason, because they show what the author meant.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use lab_base::{json, paths, text};
use serde_json::Value;

use super::{matcher, schema};
use crate::layout::{LOCAL_SETTINGS, SETTINGS};

/// In rising order of precedence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    /// A file that looks like settings, in a place that the client never reads.
    Stray,
    Plugin,
    User,
    Project,
    Local,
    Managed,
}

impl Layer {
    pub fn name(self) -> &'static str {
        match self {
            Self::Stray => "unread",
            Self::Plugin => "plugin",
            Self::User => "user",
            Self::Project => "project",
            Self::Local => "local",
            Self::Managed => "managed",
        }
    }

    pub fn is_in_project(self) -> bool {
        matches!(self, Self::Stray | Self::Project | Self::Local)
    }
}

#[derive(Debug, Clone)]
pub struct File {
    pub layer: Layer,
    pub path: PathBuf,
    /// From the project's root, if it is below it.
    pub shown: String,
    pub text: String,
    pub document: Value,
    /// The line and the cause for which the client ignores all of it.
    pub dropped: Option<(usize, String)>,
}

/// Where a hook or a rule is written.
#[derive(Debug, Clone, PartialEq)]
pub struct Origin {
    pub layer: Layer,
    pub path: PathBuf,
    pub file: String,
    pub line: usize,
    pub pointer: String,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Hook {
    pub origin: Origin,
    /// As it is typed.
    pub event: String,
    pub matcher: String,
    pub fields: Value,
    /// Why the client does not load it.
    pub unloaded: Option<Unloaded>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Unloaded {
    pub file: String,
    pub line: usize,
    pub cause: String,
    pub fix: String,
}

#[derive(Debug, Clone)]
pub struct Permission {
    pub origin: Origin,
    /// `ask`, as opposed to `deny`.
    pub asks: bool,
    pub text: String,
    pub unloaded: Option<Unloaded>,
}

#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub files: Vec<File>,
    pub hooks: Vec<Hook>,
    pub rules: Vec<Permission>,
}

impl Hook {
    pub fn command(&self) -> Option<&str> {
        self.fields["command"]
            .as_str()
            .filter(|_| self.fields["type"].as_str().is_none_or(|kind| kind == "command"))
    }

    /// With `args`, the command is a program and no shell is involved.
    pub fn args(&self) -> Option<Vec<&str>> {
        Some(self.fields["args"].as_array()?.iter().filter_map(Value::as_str).collect())
    }

    /// The command line, or the kind of hook where there is none.
    pub fn label(&self) -> String {
        let other = || format!("{} hook", self.fields["type"].as_str().unwrap_or("malformed"));
        self.command()
            .map_or_else(other, |command| [vec![command], self.args().unwrap_or_default()].concat().join(" "))
    }

    /// The event that the author meant, even if it is misspelt.
    pub fn meant_event(&self) -> &str {
        matcher::nearest(&self.event, schema::EVENTS.iter().copied()).unwrap_or(&self.event)
    }

    pub fn plugin_root(&self) -> Option<&Path> {
        self.origin.path.ancestors().nth(2).filter(|_| self.origin.layer == Layer::Plugin)
    }
}

impl Settings {
    /// The two files that a project can hold.
    pub fn of_project(root: &Path) -> Self {
        Self::read(root, project_files(root))
    }

    /// Every layer, and settings files that lie in the wrong place.
    pub fn all(root: &Path, config: Option<&Path>, managed: &Path) -> Self {
        let mut files = project_files(root);
        let user =
            config.map(|config| config.join("settings.json")).filter(|user| *user != root.join(SETTINGS));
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
        let loaded = Self::read(root, files.clone());
        files.extend(
            config
                .into_iter()
                .flat_map(|config| loaded.plugin_hooks(config))
                .map(|path| (Layer::Plugin, path)),
        );
        // Beside working hooks, such a file is a template or a backup.
        if !loaded.hooks.iter().any(|hook| hook.origin.layer.is_in_project()) {
            files.extend(strays(root).into_iter().map(|path| (Layer::Stray, path)));
        }
        Self::read(root, files)
    }

    /// The folder of the machine's managed settings.
    pub fn managed_folder() -> PathBuf {
        match std::env::consts::OS {
            "windows" => r"C:\Program Files\ClaudeCode",
            "macos" => "/Library/Application Support/ClaudeCode",
            _ => "/etc/claude-code",
        }
        .into()
    }

    fn read(root: &Path, mut paths: Vec<(Layer, PathBuf)>) -> Self {
        paths.sort_by_key(|(layer, _)| *layer);
        let files = paths
            .into_iter()
            .filter(|(_, path)| path.exists())
            .map(|(layer, path)| File::read(root, layer, path));
        Self::from_files(files.collect())
    }

    /// `files` are in rising order of precedence.
    pub fn from_files(files: Vec<File>) -> Self {
        let mut settings = Self { files, ..Self::default() };
        for file in settings.files.clone() {
            settings.collect_hooks(&file);
            settings.collect_rules(&file);
        }
        settings
    }

    pub fn active_hooks(&self) -> impl Iterator<Item = &Hook> {
        self.hooks.iter().filter(|hook| hook.unloaded.is_none())
    }

    pub fn active_rules(&self) -> impl Iterator<Item = &Permission> {
        self.rules.iter().filter(|rule| rule.unloaded.is_none())
    }

    fn loaded(&self) -> impl DoubleEndedIterator<Item = &File> {
        self.files.iter().filter(|file| file.dropped.is_none() && file.layer >= Layer::User)
    }

    /// The variables that the settings give to hooks.
    pub fn env(&self) -> BTreeMap<String, String> {
        let entries = self.loaded().filter_map(|file| file.document["env"].as_object()).flatten();
        entries
            .map(|(name, value)| {
                (name.clone(), value.as_str().map_or_else(|| value.to_string(), String::from))
            })
            .collect()
    }

    /// The file whose value of a switch is in force, if that value is true.
    fn switch(&self, key: &str, from: Layer) -> Option<&File> {
        self.loaded()
            .rfind(|file| file.layer >= from && file.document.get(key).is_some())
            .filter(|file| file.document[key] == true)
    }

    fn switched_off(&self, file: &File, keys: &[(&str, Layer)]) -> Option<Unloaded> {
        keys.iter().find_map(|(key, from)| {
            // Only a managed file can turn off what a managed file sets, and then only all hooks.
            let by = self.switch(key, *from).filter(|by| {
                file.layer != Layer::Managed || by.layer == Layer::Managed && *key == "disableAllHooks"
            })?;
            let (line, cause) = (
                json::line(&by.text, &format!("/{key}")),
                format!("`{key}` in the {} settings turns it off", by.layer.name()),
            );
            Some(Unloaded { file: by.shown.clone(), line, cause, fix: format!("Remove `{key}`.") })
        })
    }

    fn collect_hooks(&mut self, file: &File) {
        let keys = [("disableAllHooks", Layer::User), ("allowManagedHooksOnly", Layer::Managed)];
        let whole = file.unloaded().or_else(|| self.switched_off(file, &keys));
        let mut found = Vec::new();
        gather(&file.document, String::new(), "", "", &mut found);
        for (pointer, event, matcher, fields) in found {
            let steps: Vec<&str> = pointer.split('/').collect();
            let group = file.document.pointer(&steps[..steps.len().min(4)].join("/")).unwrap_or(&Value::Null);
            let own = if !schema::EVENTS.contains(&event.as_str()) {
                let meant = matcher::nearest(&event, schema::EVENTS.iter().copied());
                Some((
                    format!("`{event}` is no event"),
                    format!("Name the event {}.", meant.unwrap_or("as the client does, such as PreToolUse")),
                ))
            } else {
                let misplaced = || {
                    (steps.len() != 6 || steps[1] != "hooks")
                        .then(|| format!("it is not at hooks.{event}[].hooks[]"))
                };
                let fault =
                    schema::group_fault(group).or_else(misplaced).or_else(|| schema::hook_fault(&fields));
                fault.map(|cause| (cause, "Correct the entry.".to_owned()))
            };
            let origin = file.origin(pointer);
            let own =
                own.map(|(cause, fix)| Unloaded { file: origin.file.clone(), line: origin.line, cause, fix });
            self.hooks.push(Hook { origin, event, matcher, fields, unloaded: whole.clone().or(own) });
        }
    }

    fn collect_rules(&mut self, file: &File) {
        let unloaded = file
            .unloaded()
            .or_else(|| self.switched_off(file, &[("allowManagedPermissionRulesOnly", Layer::Managed)]));
        for list in ["deny", "ask"].into_iter().filter(|_| file.layer != Layer::Plugin) {
            let rules = &file.document["permissions"][list];
            for (at, rule) in
                rules.as_array().map_or(std::slice::from_ref(rules), Vec::as_slice).iter().enumerate()
            {
                let Some(text) = rule.as_str() else { continue };
                let origin = file.origin(format!("/permissions/{list}/{at}"));
                self.rules.push(Permission {
                    origin,
                    asks: list == "ask",
                    text: text.to_owned(),
                    unloaded: unloaded.clone(),
                });
            }
        }
    }

    fn plugin_hooks(&self, config: &Path) -> Vec<PathBuf> {
        let enabled: BTreeMap<_, _> =
            self.loaded().filter_map(|file| file.document["enabledPlugins"].as_object()).flatten().collect();
        let installed = lab_base::file::read_json(config, "plugins/installed_plugins.json")
            .map(|(_, list)| list)
            .unwrap_or_default();
        let folders = enabled
            .into_iter()
            .filter(|(_, on)| **on == true)
            .filter_map(|(name, _)| installed["plugins"][name][0]["installPath"].as_str());
        folders.map(|folder| Path::new(folder).join("hooks/hooks.json")).collect()
    }
}

impl File {
    fn read(root: &Path, layer: Layer, path: PathBuf) -> Self {
        let shown = paths::text(path.strip_prefix(root).unwrap_or(&path));
        // The client reads the UTF-16 that Windows writes, and not the big-endian kind.
        let read = text::read_bytes(&path).and_then(|bytes| match bytes.starts_with(b"\xfe\xff") {
            true => Err(std::io::Error::other("it is big-endian UTF-16")),
            false => Ok(text::decode(&bytes)),
        });
        match read {
            Ok(text) => Self::parse(layer, path, shown, text),
            Err(error) => Self {
                dropped: Some((1, format!("it cannot be read: {error}"))),
                ..Self::parse(layer, path, shown, String::new())
            },
        }
    }

    pub fn parse(layer: Layer, path: PathBuf, shown: String, text: String) -> Self {
        let (document, dropped) = match serde_json::from_str::<Value>(&text) {
            _ if text.trim().is_empty() => (Value::Null, None),
            Ok(document) => {
                let dropped =
                    schema::fatal(&document).map(|(pointer, cause)| (json::line(&text, &pointer), cause));
                (document, dropped)
            }
            // What it was meant to say still tells which brakes are claimed.
            Err(error) => (
                json5::from_str(&text).unwrap_or_default(),
                Some((error.line(), format!("it is not valid JSON: {error}"))),
            ),
        };
        Self { layer, path, shown, text, document, dropped }
    }

    pub fn unloaded(&self) -> Option<Unloaded> {
        let (line, cause, fix) = match &self.dropped {
            _ if self.layer == Layer::Stray => {
                (1, "Claude Code never reads this file".into(), format!("Move it to {SETTINGS}."))
            }
            Some((line, cause)) => (
                *line,
                format!("Claude Code ignores this whole file, because {cause}"),
                "Correct that line.".into(),
            ),
            None => return None,
        };
        Some(Unloaded { file: self.shown.clone(), line, cause, fix })
    }

    fn origin(&self, pointer: String) -> Origin {
        let line = json::line(&self.text, &json::child(&pointer, "command"));
        Origin { layer: self.layer, path: self.path.clone(), file: self.shown.clone(), line, pointer }
    }
}

/// Finds everything that looks like a hook, in whatever layout: its pointer, event, matcher and fields.
fn gather(
    value: &Value,
    pointer: String,
    event: &str,
    matcher: &str,
    found: &mut Vec<(String, String, String, Value)>,
) {
    let is_event = |key: &str| matcher::nearest(key, schema::EVENTS.iter().copied()).is_some();
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(at, item)| gather(item, format!("{pointer}/{at}"), event, matcher, found)),
        Value::String(command) if is_event(event) => {
            found.push((pointer, event.into(), matcher.into(), serde_json::json!({"command": command})))
        }
        Value::Object(object) => {
            let event = value["event"].as_str().unwrap_or(event);
            let own =
                object.get("matcher").map(|own| own.as_str().map_or_else(|| own.to_string(), String::from));
            let matcher = own.as_deref().unwrap_or(matcher);
            if !event.is_empty()
                && !object.contains_key("hooks")
                && ["command", "type"].iter().any(|key| object.contains_key(*key))
            {
                return found.push((pointer, event.into(), matcher.into(), value.clone()));
            }
            for (key, inner) in object {
                if key == "hooks" {
                    gather(inner, json::child(&pointer, key), event, matcher, found);
                } else if event.is_empty() && (pointer.starts_with("/hooks") || is_event(key)) {
                    gather(inner, json::child(&pointer, key), key, matcher, found);
                }
            }
        }
        _ => {}
    }
}

fn project_files(root: &Path) -> Vec<(Layer, PathBuf)> {
    vec![(Layer::Project, root.join(SETTINGS)), (Layer::Local, root.join(LOCAL_SETTINGS))]
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn strays(root: &Path) -> Vec<PathBuf> {
    let in_claude = entries(&root.join(".claude")).flat_map(|path| entries(&path).take(200).chain([path]));
    let beside = ["settings.json", "claude/settings.json", ".claude.json"].map(|name| root.join(name));
    let looks_like_settings = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_read = [SETTINGS, LOCAL_SETTINGS].iter().any(|read| root.join(read) == *path);
        let named =
            name.contains(".json") && ["setting", "hook", "claude"].iter().any(|word| name.contains(word));
        named
            && !is_read
            && text::read(path).is_ok_and(|text| text.contains("\"PreToolUse\"") || text.contains("\"Stop\""))
    };
    let mut found: Vec<PathBuf> = in_claude.chain(beside).filter(looks_like_settings).collect();
    found.sort();
    found
}
