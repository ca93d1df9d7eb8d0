//! Writing one session's files. Events are added at the end of theirs, so a write costs what is new.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;

use lab_base::file;
use lab_protocol::home::{private_dir, private_file};
use lab_protocol::{Cause, Result, sha256};
use serde::{Deserialize, Serialize};

use crate::core::store::locked;
use crate::ledger::{LedgerJob, inquiry, markdown, sql};

pub const EVENTS: &str = "events.jsonl";
pub const MODEL: &str = "mental-model.md";
const STAMP: &str = ".written.json";
/// How the name of a view that a person changed begins, once it is moved out of the way.
pub const EDITED: &str = "edited-";

#[derive(PartialEq)]
pub enum Extent {
    New,
    /// After a change to an event that was written.
    Whole,
}

/// What Lab last wrote in a session's folder.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stamp {
    revision: String,
    sha256: BTreeMap<String, String>,
    /// The file of events as it was left, how many it holds, and the id of the last.
    events: Option<String>,
    count: usize,
    last: String,
}

impl Stamp {
    fn read(folder: &Path) -> Self {
        let bytes = fs::read(folder.join(STAMP)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    fn has_events(&self, folder: &Path) -> bool {
        self.events.is_some() && self.events == file::stamp(&folder.join(EVENTS))
    }

    /// Moves the model aside if a person has changed it.
    fn keep_edited_model(&self, folder: &Path, fresh: &str) -> Result<()> {
        let is_own = |found: &[u8]| {
            found == fresh.as_bytes() || self.sha256.get(MODEL) == Some(&sha256(found))
        };
        keep_edited(folder, MODEL, is_own)
    }
}

pub fn is_written(folder: &Path, revision: &str) -> bool {
    Stamp::read(folder).revision == revision
        && [EVENTS, MODEL]
            .iter()
            .all(|name| folder.join(name).is_file())
}

pub fn write(job: &LedgerJob, project: &str, session: &str, extent: Extent) -> Result<()> {
    let _turn = locked(&job.views.writing);
    let folder = super::folder(&job.core.home, project).join(session);
    let before = Stamp::read(&folder);
    let is_untouched = before.has_events(&folder);
    let rendered = job.core.store.read(|db| {
        let revision = sql::revision(db, project, session)?;
        let Some(revision) =
            revision.filter(|revision| extent == Extent::Whole || !is_written(&folder, revision))
        else {
            return Ok(None);
        };
        // A restored database may lack the event that the file ends with.
        let after =
            sql::find(db, project, &before.last)?.filter(|_| is_untouched && extent == Extent::New);
        let (mut text, mut stamp) = (
            String::new(),
            Stamp {
                revision,
                ..Stamp::default()
            },
        );
        if after.is_some() {
            (stamp.count, stamp.last) = (before.count, before.last.clone());
        }
        sql::each_line(
            db,
            project,
            session,
            after.as_ref().map_or(0, |last| last.seq),
            |id, line| {
                text.extend([line, "\n"]);
                stamp.count += 1;
                id.clone_into(&mut stamp.last);
            },
        )?;
        let stored = sql::checkpoints(db, project, Some(session))?.into_iter();
        let model =
            stored.map(|stored| inquiry::from_events(db, project, &Default::default(), stored));
        let model = markdown::render(&model.collect::<Result<Vec<_>>>()?, stamp.count);
        Ok(Some((stamp, after.is_some(), text, model)))
    })?;
    let Some((mut stamp, adds, events, model)) = rendered else {
        return Ok(());
    };
    private_dir(&folder)?;
    let path = folder.join(EVENTS);
    if adds {
        let file = private_file().append(true).open(&path);
        file.and_then(|mut file| file.write_all(events.as_bytes()))
            .at("write", &path)?;
    } else {
        if !is_untouched {
            keep_edited(&folder, EVENTS, |found| {
                events.as_bytes().starts_with(found)
            })?;
        }
        replace(&path, events.as_bytes())?;
    }
    before.keep_edited_model(&folder, &model)?;
    replace(&folder.join(MODEL), model.as_bytes())?;
    stamp.events = file::stamp(&path);
    stamp.sha256.insert(MODEL.into(), sha256(model));
    replace(&folder.join(STAMP), &serde_json::to_vec(&stamp)?)
}

/// For a session that two projects had before they became one: only what a person wrote is kept, in `to`.
pub fn give_way(from: &Path, to: &Path) -> Result<()> {
    for folder in [from, to] {
        let stamp = Stamp::read(folder);
        stamp.keep_edited_model(folder, "")?;
        if stamp.has_events(folder) {
            fs::remove_file(folder.join(EVENTS)).at("delete in", folder)?;
        }
        keep_edited(folder, EVENTS, |_| false)?;
    }
    for entry in fs::read_dir(from).at("list", from)?.flatten() {
        if entry.file_name().to_string_lossy().starts_with(EDITED) {
            fs::rename(entry.path(), to.join(entry.file_name())).at("move", &entry.path())?;
        }
    }
    Ok(())
}

fn keep_edited(folder: &Path, name: &str, is_own: impl Fn(&[u8]) -> bool) -> Result<()> {
    let path = folder.join(name);
    if let Ok(found) = fs::read(&path)
        && !is_own(&found)
    {
        let aside = folder.join(format!("{EDITED}{:.8}-{name}", sha256(found)));
        fs::rename(&path, aside).at("move aside", &path)?;
    }
    Ok(())
}

fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    file::replace(path, bytes, file::Kind::View).at("write", path)
}
