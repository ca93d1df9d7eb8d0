//! The rows of a file to import, as people and their tools write them.

use std::collections::HashMap;
use std::path::Path;

use lab_base::text;
use lab_protocol::{Cause, Result, sha256};
use serde_json::Value;

use crate::tasks::views::file;
use crate::tasks::views::row::{self, Row};

pub struct Line {
    /// `file:line`
    pub place: String,
    pub row: Row,
    /// Lab wrote it, and nobody has edited it.
    pub intact: bool,
    /// Equal rows in one file are separate facts, such as two builds that both passed.
    pub digest: String,
    /// Which trial a task's row is about.
    pub identity: String,
    /// A later row of the same identity is a later state of that trial.
    pub is_named: bool,
    pub is_edited: bool,
    pub is_attempt: bool,
}

/// Visits each row, and returns what is wrong with the lines that hold none.
pub fn each_line(path: &Path, mut visit: impl FnMut(Line) -> Result<()>) -> Result<Vec<String>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (mut repeats, mut results) = (HashMap::<String, u32>::new(), HashMap::<String, u32>::new());
    let mut skipped = Vec::new();
    let table = super::table::read(path)?;
    let (is_table, mut seen) = (table.is_some(), HashMap::<String, u32>::new());
    let mut take = |value: serde_json::Result<Value>, number: usize| {
        let place = format!("{name}:{number}");
        let row = match value {
            Ok(Value::Object(row)) => row::lower_case(row),
            other => {
                let why = other.map_or_else(
                    |error| format!("not JSON: {error}"),
                    |_| "not a JSON object".into(),
                );
                skipped.push(format!("{place}: {why}"));
                return Ok(());
            }
        };
        let (mut digest, mut identity) = (row::digest(&row), row::identity(&row));
        let intact = row.get("huella").is_some_and(|mark| *mark == digest);
        if !row.contains_key("uid") {
            let repeat = *repeats
                .entry(digest.clone())
                .and_modify(|count| *count += 1)
                .or_default();
            if repeat > 0 {
                digest = sha256(format!("{digest}{repeat}"));
            } else if row.get("resultado").is_some_and(Value::is_string) {
                // Two results of one task and day are two trials, not two states of one.
                let earlier = *results
                    .entry(identity.clone())
                    .and_modify(|count| *count += 1)
                    .or_default();
                identity.extend((earlier > 0).then(|| format!("-{earlier}")));
            }
        }
        // A table is kept and edited, so a row with no start goes by its place among those of its task.
        if is_table && !row.contains_key("uid") && !row.contains_key("inicio") {
            let kind =
                serde_json::json!([name, row.get("id"), row.get("condicion"), row.get("modelo")])
                    .to_string();
            let earlier = *seen
                .entry(kind.clone())
                .and_modify(|count| *count += 1)
                .or_default();
            identity = sha256(format!("{kind}{earlier}"))[..16].to_owned();
        }
        let has = |names: &[&str]| names.iter().any(|name| row.contains_key(*name));
        let is_attempt = has(&["tipo", "ok", "intento"])
            && !has(&["compilaciones", "dificultad_prevista", "condicion"]);
        visit(Line {
            is_edited: has(&["huella"]) && !intact,
            is_named: is_table || row.contains_key("uid"),
            is_attempt,
            place,
            row,
            intact,
            digest,
            identity,
        })
    };
    let Some(table) = table else {
        each_value(path, take)?;
        return Ok(skipped);
    };
    table
        .rows
        .into_iter()
        .try_for_each(|(number, row)| take(Ok(row.into()), number))?;
    Ok(table
        .unread
        .iter()
        .map(|(number, why)| format!("{name}:{number}: {why}"))
        .collect())
}

/// A file of one row a line may have any size.
fn each_value(
    path: &Path,
    mut visit: impl FnMut(serde_json::Result<Value>, usize) -> Result<()>,
) -> Result<()> {
    if let Some(values) = spread_values(path)? {
        return values
            .into_iter()
            .zip(1..)
            .try_for_each(|(value, number)| visit(Ok(value), number));
    }
    for (line, number) in file::lines(path).at("read", path)?.zip(1..) {
        let line = text::decode(&line.at("read", path)?);
        if !file::is_filler(line.as_bytes()) {
            visit(serde_json::from_str(&line), number)?;
        }
    }
    Ok(())
}

/// PowerShell's ConvertTo-Json spreads an object, or a list of them, over many lines.
fn spread_values(path: &Path) -> Result<Option<Vec<Value>>> {
    let found = path.metadata().at("read", path)?;
    if found.is_file() && found.len() > text::MAX_BYTES {
        return Ok(None);
    }
    let text = text::read(path).at("read", path)?;
    let is_one_row = |line: &str| {
        line.starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(line).is_ok()
    };
    if text
        .lines()
        .map(str::trim)
        .all(|line| line.is_empty() || is_one_row(line))
    {
        return Ok(None);
    }
    let values = serde_json::Deserializer::from_str(&text)
        .into_iter()
        .collect::<Result<Vec<Value>, _>>();
    let flat = |value| {
        if let Value::Array(items) = value {
            items
        } else {
            vec![value]
        }
    };
    Ok(values
        .ok()
        .map(|values| values.into_iter().flat_map(flat).collect()))
}
