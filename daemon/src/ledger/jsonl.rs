//! Reading `events.jsonl`, as Lab and the Pi comprehension extension write it, and importing it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lab_base::redact::Redactor;
use lab_protocol::ledger::{Event, Import, Imported, Location, SkippedLine, whole_characters};
use lab_protocol::{Error, Result};
use serde_json::Value;

use super::anchor::{Cited, cite};
use super::sql::{self, Entry};
use super::{execution, views};
use crate::core::Request;
use crate::ledger::LedgerJob;

const MAX_BYTES: u64 = 256 << 20;
/// How every event begins. Inside a JSON string its quotes would be escaped.
const EVENT_START: &str = "{\"id\":";

#[derive(Default)]
pub struct Ledger {
    /// Each event, less its secrets, with the number of its line.
    pub events: Vec<(usize, Value)>,
    pub skipped: Vec<SkippedLine>,
}

/// The known fields of an event. One of the wrong type counts as absent.
pub fn event(object: &Value) -> Event {
    let text = |key| object[key].as_str().map(String::from);
    let list = |key| {
        let items = object[key].as_array().into_iter().flatten();
        items.filter_map(Value::as_str).map(String::from).collect()
    };
    Event {
        id: text("id").unwrap_or_default(),
        timestamp: text("timestamp").unwrap_or_default(),
        family: text("family").unwrap_or_default(),
        kind: text("type").unwrap_or_default(),
        summary: text("summary").unwrap_or_default(),
        status: text("status"),
        because: list("because"),
        evidence: list("evidence"),
        supersedes: list("supersedes"),
        related_files: list("relatedFiles"),
        related_symbols: list("relatedSymbols"),
        cited_lines: list("citedLines"),
        branch: text("branch"),
        commit: text("commit"),
        author: text("author"),
    }
}

pub fn read(file: &Path, redactor: &Redactor) -> Result<Ledger> {
    let unreadable = |cause: &dyn std::fmt::Display| {
        Error::invalid(format!("cannot read {}: {cause}", file.display()))
            .hint("name an events.jsonl file")
    };
    let found = file.metadata().map_err(|error| unreadable(&error))?;
    if !found.is_file() || found.len() > MAX_BYTES {
        return Err(unreadable(&format_args!(
            "it is not a regular file of at most {} MiB",
            MAX_BYTES >> 20
        )));
    }
    let bytes = std::fs::read(file).map_err(|error| unreadable(&error))?;
    let ledger = parse(
        file,
        &whole_characters(&lab_base::text::decode(&bytes)),
        redactor,
    );
    match ledger.skipped.first() {
        Some(first) if ledger.events.is_empty() => Err(unreadable(&format_args!(
            "it holds no event (line {}: {})",
            first.line, first.reason
        ))),
        _ => Ok(ledger),
    }
}

fn parse(file: &Path, text: &str, redactor: &Redactor) -> Ledger {
    let mut ledger = Ledger::default();
    for (line, number) in text
        .split('\n')
        .map(|line| line.trim_start_matches('\u{feff}').trim())
        .zip(1..)
    {
        let objects = match serde_json::from_str(line) {
            Ok(object) => vec![Some(object)],
            // A write that was cut short has no line end, so the next event stands on the same line.
            Err(_) => pieces(line)
                .map(|piece| serde_json::from_str(piece).ok())
                .collect(),
        };
        for object in objects {
            match object
                .ok_or("torn, or not JSON")
                .and_then(|object| checked(object, redactor))
            {
                Ok(event) => ledger.events.push((number, event)),
                Err(reason) => ledger.skipped.push(SkippedLine {
                    file: file.into(),
                    line: number,
                    reason: reason.into(),
                }),
            }
        }
    }
    ledger
}

fn pieces(line: &str) -> impl Iterator<Item = &str> {
    let starts = line.match_indices(EVENT_START).map(|(start, _)| start);
    let ends = starts.clone().chain([line.len()]);
    [0].into_iter()
        .chain(starts)
        .zip(ends)
        .map(|(start, end)| &line[start..end])
        .filter(|piece| !piece.is_empty())
}

pub fn checked(mut object: Value, redactor: &Redactor) -> Result<Value, &'static str> {
    if !["id", "timestamp", "type", "summary"]
        .iter()
        .all(|key| object[key].is_string())
    {
        return Err("not an event: it lacks an id, timestamp, type or summary");
    }
    if object["family"] != "semantic" && object["family"] != "execution" {
        return Err("its family is neither semantic nor execution");
    }
    let fields = object.as_object_mut().into_iter().flatten();
    let fixed = ["id", "timestamp", "family", "supersedes", "commit"];
    fields
        .filter(|(key, _)| !fixed.contains(&key.as_str()))
        .for_each(|(key, value)| redactor.field(key, value));
    Ok(object)
}

/// The session that a ledger says it is of, or else its folder's name.
fn session_of(file: &Path, ledger: &Ledger) -> String {
    let declared = ledger
        .events
        .iter()
        .find_map(|(_, event)| event["data"]["sessionId"].as_str());
    let folder = file
        .parent()
        .and_then(Path::file_name)
        .and_then(|name| name.to_str());
    execution::session_name(declared.or(folder))
}

fn ledgers_at(path: PathBuf) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path]);
    }
    let entries = walkdir::WalkDir::new(&path)
        .max_depth(4)
        .sort_by_file_name()
        .into_iter()
        .flatten();
    let found: Vec<_> = entries
        .filter(|entry| entry.file_name() == "events.jsonl")
        .map(|entry| entry.into_path())
        .collect();
    if found.is_empty() {
        return Err(
            Error::invalid(format!("{} holds no events.jsonl", path.display()))
                .hint("try .pi/comprehension"),
        );
    }
    Ok(found)
}

pub fn import(job: &LedgerJob, request: &Request, call: Import) -> Result<Imported> {
    let project = request.project(&call.project)?;
    let key = project.key();
    let mut report = Imported::default();
    let mut ledgers = Vec::new();
    for given in &call.files {
        for file in ledgers_at(request.context.path(given)?)? {
            let mut ledger = read(&file, request.redactor())?;
            report.skipped.append(&mut ledger.skipped);
            let session = session_of(&file, &ledger);
            let entries = ledger
                .events
                .into_iter()
                .map(|(line, object)| (line, Entry::new(&session, &object)));
            ledgers.push((file, entries.collect::<Vec<_>>()));
        }
    }
    let report = request.commit(|db| {
        let mut targets = BTreeSet::new();
        for (file, entries) in &ledgers {
            for (line, entry) in entries {
                let Event { id, supersedes, .. } = &entry.event;
                match sql::find(db, &key, id)?.map(|stored| stored.entry.event) {
                    Some(known) if known == entry.event || known.is_redacted() => {
                        report.already_present += 1
                    }
                    Some(_) => {
                        let reason = format!("a different event already has the id {id}");
                        report.skipped.push(SkippedLine {
                            file: file.clone(),
                            line: *line,
                            reason,
                        });
                    }
                    None => {
                        let seq = sql::append(db, &key, entry)?;
                        for place in places(&project.worktree, &entry.event) {
                            sql::pin(db, &key, seq, None, &Cited::unseen(place))?;
                        }
                        targets.extend(supersedes);
                        report.imported += 1;
                    }
                }
            }
        }
        for target in targets {
            if sql::find(db, &key, target)?.is_none() {
                report.dangling.push(target.clone());
            }
        }
        Ok(report)
    })?;
    for (_, entries) in &ledgers {
        if let Some((_, entry)) = entries.first() {
            views::refresh(job, &key, &entry.session);
        }
    }
    job.after_write(&key, Ok(report))
}

/// What an imported checkpoint cites. Nobody knows what those files held then, so it cannot be checked.
fn places(worktree: &Path, event: &Event) -> Vec<Location> {
    let mut places: Vec<Location> = Vec::new();
    for named in event
        .cited_lines
        .iter()
        .chain(&event.related_files)
        .filter(|_| event.is_checkpoint())
    {
        let (path, lines) = cite::split(named);
        let (path, lines) = (
            cite::spelled(worktree, path),
            lines.filter(|lines| 0 < lines.first && lines.first <= lines.last),
        );
        if places
            .iter()
            .all(|known| known.path != path || lines.is_some() && known.lines != lines)
        {
            places.push(Location { path, lines });
        }
    }
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_torn_anywhere_costs_no_other_event() {
        let line = |id: &str| {
            format!(
                r#"{{"id":"{id}","timestamp":"t","family":"semantic","type":"goal","summary":"{{\"id\":"}}"#
            )
        };
        let torn = line("b");
        for cut in 1..=torn.len() {
            let ledger = parse(
                "f".as_ref(),
                &format!("{}\r\n\n{}{}\n", line("a"), &torn[..cut], line("c")),
                &Redactor::default(),
            );
            let ids: String = ledger
                .events
                .iter()
                .map(|(_, object)| event(object).id)
                .collect();
            let skipped: Vec<usize> = ledger.skipped.iter().map(|skipped| skipped.line).collect();
            assert_eq!(
                (&*ids, skipped),
                if cut == torn.len() {
                    ("abc", vec![])
                } else {
                    ("ac", vec![3])
                }
            );
        }
    }
}
