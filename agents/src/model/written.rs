//! Reading settings files, for every client: their text, and whatever in them looks like a hook.

use std::fs;
use std::path::{Path, PathBuf};

use lab_base::{json, paths, text};
use serde_json::Value;

use super::{Cause, Client, File, Hook, Layer, Origin, Settings};
use crate::claude::matcher::nearest;
use crate::hooks::{Event, HookDialect};

/// A line, and what is wrong there.
pub type Fault = (usize, String);

/// How a client parses a file.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    Json,
    JsonWithComments,
    /// Trailing commas too.
    LooseJson,
    Toml,
    Text,
}

const SAVED_WRONG: &str = ", where it must be plain UTF-8";

/// Fails if a client could not read one of the user's files, so that adding to it would do nothing.
pub(crate) fn ensure_readable(path: &Path, syntax: Syntax) -> lab_protocol::Result<()> {
    let dropped = File::read("".as_ref(), Layer::User, path, syntax).and_then(|file| file.dropped);
    match dropped.filter(|(_, why)| why.ends_with(SAVED_WRONG)) {
        Some((line, why)) => {
            Err(lab_base::file::Unreadable::at(&path.to_string_lossy(), line, why).into())
        }
        None => Ok(()),
    }
}

impl File {
    /// The file, if there is one. What a broken one was meant to say still tells which brakes are claimed.
    pub(crate) fn read(root: &Path, layer: Layer, path: &Path, syntax: Syntax) -> Option<Self> {
        let bytes = path.is_file().then(|| text::read_bytes(path))?;
        let text = bytes.as_deref().map(text::decode).unwrap_or_default();
        let (document, fault) = parse(&text, syntax);
        let takes_a_mark = !matches!(syntax, Syntax::Json | Syntax::JsonWithComments);
        let unreadable = match &bytes {
            Err(error) => Some(format!("it cannot be read: {error}")),
            Ok(bytes) if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") => {
                Some(format!("it is UTF-16{SAVED_WRONG}"))
            }
            Ok(bytes) if bytes.starts_with(b"\xef\xbb\xbf") && !takes_a_mark => {
                Some(format!("it begins with a byte order mark{SAVED_WRONG}"))
            }
            Ok(_) => None,
        };
        let shown = paths::text(path.strip_prefix(root).unwrap_or(path));
        Some(Self {
            layer,
            path: path.to_owned(),
            shown,
            text,
            document,
            dropped: unreadable.map(|why| (1, why)).or(fault),
        })
    }

    /// Where the value at `pointer` is. In a file that is not JSON, that is the first line with `words`.
    pub(crate) fn origin(&self, pointer: String, words: &str) -> Origin {
        let text = json::without_comments(&self.text);
        let line = if text.trim_start().starts_with('{') {
            json::line(&text, &json::child(&pointer, "command"))
        } else {
            let start = words.split(['"', '\\', '\n']).next().unwrap_or_default();
            text::line_at(&self.text, self.text.find(start).unwrap_or(0))
        };
        Origin {
            layer: self.layer,
            path: self.path.clone(),
            file: self.shown.clone(),
            line,
            pointer,
        }
    }

    /// Why the client ignores it, or does not start. `effect` says which.
    pub(crate) fn fault(&self, effect: &str) -> Option<Cause> {
        let (line, cause) = self.dropped.as_ref()?;
        Some(Cause {
            file: self.shown.clone(),
            line: *line,
            why: format!("{effect}, because {cause}"),
            fix: if cause.ends_with(SAVED_WRONG) {
                "Save it so."
            } else {
                "Correct that line."
            }
            .into(),
        })
    }

    /// Its hooks as they are written. One under another client's name for its event is not loaded.
    pub(crate) fn hooks(&self, dialect: &dyn HookDialect, title: &str) -> Vec<Hook> {
        let mut found = Vec::new();
        gather(&self.document, String::new(), "", "", &mut found);
        let hook = |(pointer, event_name, matcher, fields): (String, String, String, Value)| {
            let origin = self.origin(pointer, fields["command"].as_str().unwrap_or_default());
            let event = dialect.event(&event_name);
            let near = |client: Client| {
                nearest(
                    &event_name,
                    client.hooks.events().iter().map(|(name, _)| *name),
                )
                .map(|name| client.hooks.event(name))
            };
            let meant = if event == Event::Other {
                Client::all().find_map(near).unwrap_or(event)
            } else {
                event
            };
            let own = dialect.event_name(meant);
            let unloaded = (event != meant && !own.is_empty()).then(|| {
                origin.cause(
                    format!("`{event_name}` is no event of {title}"),
                    format!("Name the event {own}."),
                )
            });
            Hook {
                origin,
                event_name,
                event,
                meant,
                matcher,
                fields,
                unloaded,
                folder: None,
            }
        };
        found.into_iter().map(hook).collect()
    }
}

fn parse(text: &str, syntax: Syntax) -> (Value, Option<Fault>) {
    let strict = match syntax {
        _ if text.trim().is_empty() => return (Value::Null, None),
        Syntax::Text => return (Value::Null, None),
        Syntax::Toml => {
            let line = |error: &toml::de::Error| {
                text::line_at(text, error.span().unwrap_or_default().start)
            };
            return match toml::from_str(text) {
                Ok(document) => (document, None),
                Err(error) => (
                    Value::Null,
                    Some((
                        line(&error),
                        format!("it is not valid TOML: {}", error.message()),
                    )),
                ),
            };
        }
        Syntax::Json => serde_json::from_str(text),
        Syntax::JsonWithComments | Syntax::LooseJson => {
            serde_json::from_str(&json::without_comments(text))
        }
    };
    match strict.map_err(|error| (error, json5::from_str(text))) {
        Ok(document) => (document, None),
        Err((error, Ok(document)))
            if syntax == Syntax::LooseJson && error.to_string().starts_with("trailing comma") =>
        {
            (document, None)
        }
        Err((error, meant)) => (
            meant.unwrap_or_default(),
            Some((error.line(), format!("it is not valid JSON: {error}"))),
        ),
    }
}

/// The files in a folder whose names end so, in order.
pub fn files_in(folder: &Path, endings: &[&str]) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    let mut found: Vec<PathBuf> = paths
        .filter(|path| {
            endings
                .iter()
                .any(|ending| path.to_string_lossy().ends_with(ending))
        })
        .collect();
    found.sort();
    found
}

impl Hook {
    /// Keeps only the fields that its client reads, and notes the `args` that it passes over.
    pub(crate) fn keep(&mut self, known: &[&str], title: &str, settings: &mut Settings) {
        if self.args().is_some_and(|args| !args.is_empty()) {
            let why = format!(
                "{title} ignores `args`, and so starts `{}` with none",
                self.command().unwrap_or_default()
            );
            settings.note(
                self.origin
                    .cause(why, "Write the whole command line in `command`."),
                &self.origin,
            );
        }
        if let Some(fields) = self.fields.as_object_mut() {
            fields.retain(|name, _| {
                ["type", "command", "timeout", "prompt"].contains(&&**name)
                    || known.contains(&&**name)
            });
        }
    }

    /// Keeps the first reason that the client has not to load it.
    pub(crate) fn unload(&mut self, cause: Option<Cause>) {
        self.unloaded = self.unloaded.take().or(cause);
    }
}

/// Finds everything that looks like a hook, in whatever layout: its pointer, event, matcher and fields.
pub fn gather(
    value: &Value,
    pointer: String,
    event: &str,
    matcher: &str,
    found: &mut Vec<(String, String, String, Value)>,
) {
    let is_event =
        |key: &str| nearest(key, crate::claude::schema::EVENTS.iter().copied()).is_some();
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .for_each(|(at, item)| gather(item, format!("{pointer}/{at}"), event, matcher, found)),
        Value::String(command) if is_event(event) => found.push((
            pointer,
            event.into(),
            matcher.into(),
            serde_json::json!({"command": command}),
        )),
        Value::Object(object) => {
            let event = value["event"].as_str().unwrap_or(event);
            let own = object
                .get("matcher")
                .map(|own| own.as_str().map_or_else(|| own.to_string(), String::from));
            let matcher = own.as_deref().unwrap_or(matcher);
            if !event.is_empty()
                && !object.contains_key("hooks")
                && ["command", "type", "bash", "powershell"]
                    .iter()
                    .any(|key| object.contains_key(*key))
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
