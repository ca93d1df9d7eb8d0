//! A row of the JSONL files. Each of Lab's carries `huella`, a digest of the rest.

use std::collections::BTreeMap;

use lab_protocol::sha256;
use lab_protocol::tasks::Task;
use serde_json::{Map, Value, json};

pub type Row = Map<String, Value>;

/// The same for a row whose keys were reordered, or whose 2.0 became 2, as PowerShell does.
pub fn digest(row: &Row) -> String {
    fn canonical(value: &Value) -> Value {
        match value {
            Value::Object(fields) => {
                json!(
                    fields
                        .iter()
                        .map(|(k, v)| (k, canonical(v)))
                        .collect::<BTreeMap<_, _>>()
                )
            }
            Value::Array(items) => items.iter().map(canonical).collect(),
            Value::Number(number) => json!(format!("{:.6}", number.as_f64().unwrap_or_default())),
            other => other.clone(),
        }
    }
    let mut row = row.clone();
    row.remove("huella");
    sha256(canonical(&Value::Object(row)).to_string())[..16].to_owned()
}

/// PowerShell's users write `Id` as readily as `id`.
pub fn lower_case(row: Row) -> Row {
    row.into_iter()
        .map(|(name, value)| (name.trim().to_lowercase(), value))
        .collect()
}

/// Lab wrote the row, here or on another machine, and nobody has edited it.
pub fn is_intact(row: &Row) -> bool {
    row.get("huella").is_some_and(|mark| *mark == digest(row))
}

pub fn parse(line: &[u8]) -> Option<Row> {
    serde_json::from_slice(line).ok().map(lower_case)
}

pub fn uid(row: &Row) -> Option<&str> {
    row.get("uid")?.as_str()
}

pub fn stamped(row: Value, task: &Task) -> Row {
    let Value::Object(mut row) = row else {
        return Row::new();
    };
    row.shift_remove("intentos");
    row.insert("ensayo".into(), task.trial.into());
    row.insert("uid".into(), task.uid.clone().into());
    row.insert("huella".into(), digest(&row).into());
    row
}

/// The trial that a task's row is about. One that a person wrote has no uid, so its id, start,
/// condition and model name it, or failing that its whole content.
pub fn identity(row: &Row) -> String {
    match (
        row.get("uid").and_then(Value::as_str),
        row.get("id"),
        row.get("inicio"),
    ) {
        (Some(uid), ..) if !uid.is_empty() => uid.to_owned(),
        (_, Some(id), Some(start)) if !start.is_null() => {
            sha256(json!([id, start, row.get("condicion"), row.get("modelo")]).to_string())[..16]
                .to_owned()
        }
        _ => digest(row),
    }
}
