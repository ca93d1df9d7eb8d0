//! `tareas.jsonl` and `intentos.jsonl`: views of the database that people also write in.
//!
//! Each row of Lab's carries `huella`, a digest of the rest. Only a row whose digest still fits is ever
//! replaced; every other line stays as it is, byte for byte.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use lab_base::file;
use lab_protocol::tasks::Task;
use lab_protocol::{Cause, Progress, Result, sha256};
use serde_json::{Map, Value, json};

use super::lifecycle::task_of;
use super::trial::TrialId;
use super::{amend, sql};
use crate::core::Request;
use crate::core::config::VIEWS;
use crate::core::store::{Connection, locked};
use crate::tasks::TasksJob;

pub const TASKS: &str = "tareas.jsonl";
pub const ATTEMPTS: &str = "intentos.jsonl";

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

/// Updates the files after a change. The change is already safe, so a failure is only a warning.
pub fn follow(job: &TasksJob, request: &Request, changed: &[TrialId]) {
    if let Err(error) = update(job, changed) {
        let text = format!(
            "warning: it is recorded, but {}; the next change will catch the file up\n",
            error.message
        );
        request.progress(Progress::Output { text });
    }
}

/// Rewrites the rows of `changed`, which are trials of one project, and any that are missing or behind.
pub fn update(job: &TasksJob, changed: &[TrialId]) -> Result<()> {
    let Some(&first) = changed.first() else {
        return Ok(());
    };
    let mut behind = locked(&job.stale_views);
    let project = job.core.store.read(|db| sql::get(db, first))?.project;
    let behind = behind.entry(project.clone()).or_default();
    behind.extend(changed);
    if !Path::new(&project).is_dir() {
        return Ok(());
    }
    let folder = Path::new(&project).join(VIEWS);
    let (tasks, attempts) = (
        View::read(&folder.join(TASKS))?,
        View::read(&folder.join(ATTEMPTS))?,
    );
    let (mut task_rows, mut attempt_rows) = (Vec::new(), Vec::new());
    job.core.store.read(|db| {
        let (present, with_attempts) = (tasks.uids(), attempts.uids());
        for (id, uid, _) in sql::index(db, &project)? {
            let whole = present
                .get(&*uid)
                .is_some_and(|tried| !tried || with_attempts.contains_key(&*uid));
            if whole && !behind.contains(&id) {
                continue;
            }
            let trial = sql::get(db, id)?;
            let task = task_of(&job.core, db, &trial)?;
            // A row that was imported from this very file needs no twin.
            if task.imported && trial.changes().next().is_none() && tasks.holds_source_of(&uid) {
                continue;
            }
            attempt_rows.push((
                uid.clone(),
                task.attempts
                    .iter()
                    .map(|made| stamped(json!(made), &task))
                    .collect(),
            ));
            task_rows.push((uid, vec![stamped(json!(task), &task)]));
        }
        Ok(())
    })?;
    job.core.store.write(|db| {
        task_rows
            .iter()
            .flat_map(|(_, rows)| rows)
            .try_for_each(|row| {
                let fields = amend::FIELDS
                    .iter()
                    .filter_map(|name| Some(((*name).to_owned(), row.get(*name)?.clone())));
                sql::note_row(db, &project, &digest(row), Some(&fields.collect())).map(drop)
            })
    })?;

    attempts.write(&folder.join(ATTEMPTS), attempt_rows)?;
    tasks.write(&folder.join(TASKS), task_rows)?;
    behind.clear();
    Ok(())
}

/// How many lines of the project's `tareas.jsonl` the record has never seen.
pub fn unimported(db: &Connection, project: &str) -> Result<u64> {
    let lines = View::read(&Path::new(project).join(VIEWS).join(TASKS))
        .map(|view| view.lines)
        .unwrap_or_default();
    let mut count = 0;
    for row in lines.iter().filter_map(|line| line.row.as_ref()) {
        count += u64::from(sql::row(db, project, &digest(row))?.is_none());
    }
    Ok(count)
}

fn stamped(row: Value, task: &Task) -> Row {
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

struct View {
    bytes: Vec<u8>,
    lines: Vec<Line>,
}

struct Line {
    bytes: Vec<u8>,
    row: Option<Row>,
    intact: bool,
}

impl View {
    fn read(path: &Path) -> Result<Self> {
        let bytes = match path.metadata() {
            Ok(found) if found.is_file() => std::fs::read(path).at("read", path)?,
            Ok(_) => {
                return Err(std::io::Error::other("it is not a regular file")).at("write", path);
            }
            Err(_) => Vec::new(),
        };
        // Without a byte order mark the lines stay bytes, so that text in an old code page survives.
        let text = match encoding_rs::Encoding::for_bom(&bytes) {
            Some((encoding, mark)) if encoding == encoding_rs::UTF_8 => bytes[mark..].to_vec(),
            Some(_) => lab_base::text::decode(&bytes).into_bytes(),
            None => bytes.clone(),
        };
        let line = |bytes: &[u8]| {
            let row = serde_json::from_slice(bytes).ok().map(lower_case);
            Line {
                bytes: bytes.to_vec(),
                intact: row.as_ref().is_some_and(is_intact),
                row,
            }
        };
        let lines = text
            .split(|byte| *byte == b'\n')
            .filter(|line| !line.trim_ascii().is_empty())
            .map(line);
        Ok(Self {
            lines: lines.collect(),
            bytes,
        })
    }

    /// The trials that have a row, and whether that row tells of any attempt.
    fn uids(&self) -> HashMap<&str, bool> {
        let rows = self.lines.iter().filter_map(|line| line.row.as_ref());
        let tried = |row: &Row| {
            ["compilaciones", "ejecuciones"]
                .iter()
                .any(|name| row.get(*name).is_some_and(|n| *n != 0))
        };
        rows.filter_map(|row| Some((row.get("uid")?.as_str()?, tried(row))))
            .collect()
    }

    fn holds_source_of(&self, uid: &str) -> bool {
        self.lines
            .iter()
            .any(|line| !line.intact && line.row.as_ref().is_some_and(|row| identity(row) == uid))
    }

    /// Puts each trial's rows where its old ones stood, or else at the end.
    fn write(mut self, path: &Path, fresh: Vec<(String, Vec<Row>)>) -> Result<()> {
        // A person may have saved the file while the rows were being made.
        if std::fs::read(path).unwrap_or_default() != self.bytes {
            self = Self::read(path)?;
        }
        let mut text = Vec::new();
        let mut placed = HashSet::new();
        let mut place = |index: usize, text: &mut Vec<u8>| {
            if placed.insert(index) {
                fresh[index]
                    .1
                    .iter()
                    .for_each(|row| text.extend(format!("{}\n", json!(row)).bytes()));
            }
        };
        let positions: HashMap<&str, usize> = fresh
            .iter()
            .enumerate()
            .map(|(index, (uid, _))| (&**uid, index))
            .collect();
        for line in &self.lines {
            let uid = line
                .row
                .as_ref()
                .filter(|_| line.intact)
                .and_then(|row| row.get("uid")?.as_str());
            match uid.and_then(|uid| positions.get(uid)) {
                Some(&index) => place(index, &mut text),
                None => text.extend(line.bytes.iter().chain(b"\n")),
            }
        }
        (0..fresh.len()).for_each(|index| place(index, &mut text));
        if text == self.bytes {
            return Ok(());
        }
        file::replace(path, &text, file::Kind::Shared).at("write", path)
    }
}
