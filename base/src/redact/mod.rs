//! Takes credentials out of text before it is stored: those that it knows, and those that a shape or a name
//! gives away. Randomness alone never does, since commit hashes and ids are what checkpoints are made of.

mod known;
mod shapes;

use std::path::Path;

pub use known::is_kept_in;
use lab_protocol::Context;
pub use lab_protocol::REDACTED as MARK;
use serde_json::Value;
use shapes::by_shape;

/// Stands for a credential that is not the one that was there.
pub const CHANGED: &str = "[redacted, and changed]";

/// Takes out what looks like a credential, and the values that it knows to be one. A program's message may
/// quote such a value with nothing around it to give it away.
#[derive(Debug, Clone, Default)]
pub struct Redactor {
    /// The longest first, as one may hold another.
    values: Vec<String>,
}

impl Redactor {
    /// One that knows each of the caller's variables that is named like a credential.
    pub fn new(caller: &Context) -> Self {
        let mut redactor = Self::default();
        for (name, value) in &caller.env {
            redactor.learn(name, value);
        }
        redactor
    }

    /// Remembers a variable's value, if its name says that it is a credential.
    pub fn learn(&mut self, name: &str, value: &str) {
        self.remember(known::named(name, value));
    }

    /// Remembers the credentials in the `.env` files of `folder`, to `depth` levels, but not below a folder whose
    /// name it `skips`.
    pub fn learn_env_files(&mut self, folder: &Path, depth: usize, skips: fn(&str) -> bool) {
        let walk = walkdir::WalkDir::new(folder)
            .min_depth(1)
            .max_depth(depth)
            .into_iter();
        let entries = walk.filter_entry(|entry| {
            let name = entry.file_name().to_string_lossy();
            if entry.file_type().is_dir() {
                !name.starts_with('.') && !skips(&name)
            } else {
                known::is_env_file(&name)
            }
        });
        for entry in entries
            .flatten()
            .filter(|entry| !entry.file_type().is_dir())
        {
            let text = crate::text::read(entry.path()).unwrap_or_default();
            known::in_env_file(&text).for_each(|value| self.remember(Some(value)));
        }
    }

    fn remember(&mut self, value: Option<&str>) {
        if let Some(value) = value.filter(|value| !self.values.iter().any(|known| known == value)) {
            let place = self
                .values
                .partition_point(|known| known.len() >= value.len());
            self.values.insert(place, value.to_owned());
        }
    }

    /// `text` with each credential replaced by [`MARK`].
    pub fn text(&self, text: &str) -> String {
        by_shape(
            &self
                .values
                .iter()
                .fold(text.to_owned(), |text, value| known::without(&text, value)),
        )
    }

    /// Two versions of a text. A line in which only a credential has changed still differs.
    pub fn versions(&self, old: &str, new: &str) -> (String, String) {
        let (old_shown, new_shown) = (self.text(old), self.text(new));
        if !old_shown.contains(MARK) {
            return (old_shown, new_shown);
        }
        let [was, was_shown] =
            [old, &old_shown].map(|text| text.lines().collect::<std::collections::HashSet<_>>());
        let lines = new
            .lines()
            .zip(new_shown.split_inclusive('\n'))
            .map(|(line, shown)| {
                let is_hidden =
                    !was.contains(line) && was_shown.contains(shown.trim_end_matches(['\r', '\n']));
                if is_hidden {
                    shown.replace(MARK, CHANGED)
                } else {
                    shown.to_owned()
                }
            });
        let new_shown = lines.collect();
        (old_shown, new_shown)
    }

    /// Whether `text` holds a credential.
    pub fn finds(&self, text: &str) -> bool {
        self.text(text) != text
    }

    /// The same for every text in a JSON value.
    pub fn json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => fields
                .iter_mut()
                .for_each(|(name, value)| self.field(name, value)),
            _ => {}
        }
    }

    /// The same for one field, whose name can be all that gives a credential away.
    pub fn field(&self, name: &str, value: &mut Value) {
        self.json(value);
        let shown = value
            .is_string()
            .then(|| by_shape(&format!("{name}: {value}")));
        if shown.is_some_and(|shown| shown.replace('"', "") == format!("{name}: {MARK}")) {
            *value = MARK.into();
        }
    }
}
