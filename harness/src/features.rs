//! The feature list, in the shapes that people write it: an array, an object with `features`, a map by
//! id, or an index of files.

use std::path::Path;

use lab_base::file::{Unreadable, read_json};
use lab_base::{json, paths};
use serde_json::{Map, Value};

pub const ID: &[&str] = &["id", "feature_id"];
pub const STATUS: &[&str] = &["status", "state", "estado"];
pub const PASSES: &[&str] = &["passes", "passed", "done", "completed"];
pub const EVIDENCE: &[&str] = &["evidence", "evidencia"];
pub const DEPENDENCIES: &[&str] = &[
    "dependencies",
    "depends_on",
    "deps",
    "blocked_by",
    "dependencias",
];
pub const FILE: &[&str] = &["file", "path", "$ref"];

const DONE: &[&str] = &[
    "done",
    "completed",
    "complete",
    "pass",
    "passed",
    "passing",
    "verified",
    "finished",
    "shipped",
    "completado",
    "completada",
    "completo",
    "hecho",
    "hecha",
    "terminado",
    "terminada",
    "finalizado",
    "finalizada",
];
const ACTIVE: &[&str] = &[
    "inprogress",
    "active",
    "doing",
    "wip",
    "started",
    "analyzing",
    "implementing",
    "enprogreso",
    "encurso",
    "activa",
    "activo",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Done,
    Active,
    Other,
}

#[derive(Debug, Clone)]
pub struct Feature {
    pub id: Option<String>,
    pub state: State,
    /// The feature as it is written, with its own file's fields if it has one.
    pub fields: Map<String, Value>,
    pub file: String,
    pub line: usize,
    /// Its member of the list: the feature itself, or its entry in an index.
    pub entry: Value,
}

/// A harness's features, and the document that holds them.
#[derive(Debug, Clone)]
pub struct FeatureList {
    pub file: String,
    pub document: Value,
    /// The JSON pointer of the array or map of features.
    pub pointer: String,
    pub features: Vec<Feature>,
}

/// A word without its case and its separators: `In-Progress` and `in_progress` are one.
fn folded(word: &str) -> String {
    word.to_lowercase()
        .chars()
        .filter(|c| c.is_alphanumeric())
        .collect()
}

/// The first of `names` that the object has, however it spells it.
pub fn field<'a>(
    object: &'a Map<String, Value>,
    names: &[&str],
) -> Option<(&'a String, &'a Value)> {
    names
        .iter()
        .find_map(|name| object.iter().find(|(key, _)| folded(key) == folded(name)))
}

fn scalar(value: &Value) -> Option<String> {
    let text = match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    Some(text).filter(|text| !text.is_empty())
}

impl State {
    pub fn of(word: &str) -> Self {
        match folded(word).as_str() {
            word if DONE.contains(&word) => Self::Done,
            word if ACTIVE.contains(&word) => Self::Active,
            _ => Self::Other,
        }
    }
}

impl Feature {
    pub fn label(&self) -> String {
        let name = field(&self.fields, &["name", "title", "description"])
            .and_then(|(_, name)| scalar(name));
        self.id.clone().unwrap_or_else(|| {
            format!(
                "\"{}\"",
                lab_base::text::brief(&name.unwrap_or_default(), 40)
            )
        })
    }

    pub fn has_evidence(&self) -> bool {
        fn says_something(value: &Value) -> bool {
            match value {
                Value::String(text) => ![
                    "",
                    "todo",
                    "tbd",
                    "na",
                    "none",
                    "null",
                    "pending",
                    "pendiente",
                ]
                .contains(&&*folded(text)),
                Value::Array(items) => items.iter().any(says_something),
                Value::Object(map) => map.values().any(says_something),
                Value::Number(_) => true,
                Value::Null | Value::Bool(_) => false,
            }
        }
        field(&self.fields, EVIDENCE).is_some_and(|(_, evidence)| says_something(evidence))
    }

    /// The ids that it depends on. A sentence in that field is a note, and names none.
    pub fn dependencies(&self) -> Vec<String> {
        match field(&self.fields, DEPENDENCIES).map(|(_, value)| value) {
            Some(Value::Array(items)) => items
                .iter()
                .filter_map(|item| scalar(item.get("id").unwrap_or(item)))
                .collect(),
            Some(value) => {
                let text = scalar(value)
                    .filter(|text| !["", "none", "na"].contains(&&*folded(text)))
                    .unwrap_or_default();
                let ids: Vec<String> = text
                    .split([',', ';'])
                    .map(|id| id.trim().to_owned())
                    .filter(|id| !id.is_empty())
                    .collect();
                if ids.iter().any(|id| id.contains(' ')) {
                    Vec::new()
                } else {
                    ids
                }
            }
            None => Vec::new(),
        }
    }
}

impl FeatureList {
    pub fn read(root: &Path, file: &str) -> Result<Self, Unreadable> {
        let (text, document) = read_json(root, file)?;
        let unreadable = |line, message: &str| Unreadable {
            file: file.into(),
            line,
            message: message.into(),
        };
        let is_feature = |value: &Value| {
            value
                .as_object()
                .is_some_and(|map| field(map, STATUS).or(field(map, PASSES)).is_some())
        };
        let pointer = match &document {
            Value::Array(_) => Some(String::new()),
            Value::Object(top) => match field(
                top,
                &[
                    "features",
                    "feature_list",
                    "funcionalidades",
                    "tasks",
                    "items",
                    "feature_files",
                ],
            ) {
                Some((key, list)) => {
                    (list.is_array() || list.is_object()).then(|| json::child("", key))
                }
                None => top.values().any(is_feature).then(String::new),
            },
            _ => None,
        };
        let pointer = pointer.ok_or_else(|| {
            unreadable(
                1,
                "it holds no list of features: expected an array, or an object with `features`",
            )
        })?;
        let members: Vec<(String, &Value)> = match document.pointer(&pointer) {
            Some(Value::Object(map)) => map
                .iter()
                .filter(|(_, value)| !pointer.is_empty() || is_feature(value))
                .map(|(id, value)| (id.clone(), value))
                .collect(),
            list => list
                .and_then(Value::as_array)
                .into_iter()
                .flatten()
                .enumerate()
                .map(|(at, value)| (at.to_string(), value))
                .collect(),
        };
        let by_id = document.pointer(&pointer).is_some_and(Value::is_object);
        let lines = json::member_lines(&text, &pointer);
        let mut features = Vec::new();
        for (key, entry) in members {
            let (mut source, mut line) = (file.to_owned(), lines.get(&key).copied().unwrap_or(1));
            let mut fields = entry.as_object().cloned().unwrap_or_default();
            let named = entry
                .as_str()
                .or(field(&fields, FILE).and_then(|(_, name)| name.as_str()));
            match named.and_then(|name| own_file(root, file, name)) {
                Some(own) => {
                    fields.extend(
                        read_json(root, &own)?
                            .1
                            .as_object()
                            .cloned()
                            .unwrap_or_default(),
                    );
                    (source, line) = (own, 1);
                }
                None if entry.is_null()
                    || entry == ""
                    || entry.as_object().is_some_and(Map::is_empty) =>
                {
                    continue;
                }
                None if !entry.is_object() => {
                    return Err(unreadable(
                        line,
                        &format!("{entry} is neither a feature nor a JSON file of this project"),
                    ));
                }
                None => {}
            }
            let is_yes = |(_, value): (_, &Value)| {
                let word = value.as_str().map_or_else(|| value.to_string(), folded);
                ["true", "yes", "si", "sí", "1"].contains(&&*word)
            };
            let passes = field(&fields, PASSES).is_some_and(is_yes)
                || field(&fields, STATUS).is_some_and(|(_, status)| status == true);
            let word = field(&fields, STATUS).and_then(|(_, word)| word.as_str());
            let state = if passes {
                State::Done
            } else {
                word.map_or(State::Other, State::of)
            };
            let id = field(&fields, ID)
                .and_then(|(_, id)| scalar(id))
                .or(by_id.then_some(key));
            features.push(Feature {
                id,
                state,
                fields,
                file: source,
                line,
                entry: entry.clone(),
            });
        }
        Ok(Self {
            file: file.into(),
            document,
            pointer,
            features,
        })
    }

    /// How this list spells a field, if any feature has it.
    pub fn spelling(&self, names: &[&str]) -> Option<&String> {
        self.features
            .iter()
            .find_map(|feature| field(&feature.fields, names))
            .map(|(key, _)| key)
    }

    /// The word that this list uses or declares for a state. A list that declares none gets the usual one.
    pub fn word_for(&self, state: State) -> Option<String> {
        self.spelling(STATUS)?;
        let places = [&self.document, &self.document["rules"]]
            .into_iter()
            .filter_map(Value::as_object);
        let declared = places.filter_map(|place| {
            field(
                place,
                &[
                    "valid_status",
                    "valid_statuses",
                    "allowed_statuses",
                    "status_legend",
                ],
            )
        });
        let declared: Vec<&str> = declared
            .flat_map(|(_, words)| {
                let keys = words
                    .as_object()
                    .into_iter()
                    .flat_map(Map::keys)
                    .map(String::as_str);
                keys.chain(
                    words
                        .as_array()
                        .into_iter()
                        .flatten()
                        .filter_map(Value::as_str),
                )
            })
            .collect();
        let usual: &[&str] = if declared.is_empty() {
            &["done", "in_progress", "pending"]
        } else {
            &[]
        };
        let used = self
            .features
            .iter()
            .filter_map(|feature| field(&feature.fields, STATUS)?.1.as_str());
        used.chain(declared)
            .chain(usual.iter().copied())
            .find(|word| State::of(word) == state)
            .map(String::from)
    }

    pub fn allows_several_active(&self) -> bool {
        self.document["rules"]["one_feature_at_a_time"] == false
    }

    pub fn find(&self, id: &str) -> Option<&Feature> {
        self.features.iter().find(|feature| {
            feature
                .id
                .as_deref()
                .is_some_and(|own| own.eq_ignore_ascii_case(id))
        })
    }
}

/// The file that an index entry names, from the list's folder or from the root.
fn own_file(root: &Path, list: &str, name: &str) -> Option<String> {
    let name = name.replace('\\', "/");
    let name = name.trim_start_matches("./");
    let beside = list
        .rsplit_once('/')
        .map(|(folder, _)| format!("{folder}/{name}"));
    let mut candidates = beside.into_iter().chain([name.to_owned()]);
    candidates
        .find(|path| path.ends_with(".json") && paths::is_inside(path) && root.join(path).is_file())
}
