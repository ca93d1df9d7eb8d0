//! Bringing the database in step with a checkout's shared files. An event that was recorded here stays as it is.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex};

use lab_base::file::stamp;
use lab_base::redact::Redactor;
use lab_protocol::ledger::SHARED;
use lab_protocol::{Project, Result};

use super::form::{self, Content};
use crate::core::Request;
use crate::core::store::{Connection, locked};
use crate::ledger::{LedgerJob, Pace, sql};

const MAX_BYTES: u64 = 1 << 20;

/// What a checkout's files hold.
#[derive(Default)]
pub struct Files {
    pub ids: HashSet<String>,
    /// Each with its cause.
    pub damaged: Vec<String>,
}

#[derive(Default)]
pub struct Loaded(Mutex<Last>);

#[derive(Default)]
struct Last {
    folder: Option<String>,
    /// By name: its stamp, and its id or why it has none.
    names: BTreeMap<String, (Option<String>, Result<String, String>)>,
    files: Arc<Files>,
}

pub fn read(file: &Path, redactor: &Redactor) -> Result<Content, String> {
    let found = file.symlink_metadata().map_err(|error| error.to_string())?;
    if !found.is_file() || found.len() > MAX_BYTES {
        return Err(format!(
            "it is no plain file of at most {} MiB",
            MAX_BYTES >> 20
        ));
    }
    form::read(
        &lab_base::text::read(file).map_err(|error| error.to_string())?,
        redactor,
    )
}

impl Loaded {
    /// In a hurry, it sees files that came or went, which is how git changes one, and no edit in place.
    pub(in crate::ledger) fn load(
        &self,
        job: &LedgerJob,
        request: &Request,
        project: &Project,
        pace: Pace,
    ) -> Result<Arc<Files>> {
        let (folder, mut last) = (project.worktree.join(SHARED), locked(&self.0));
        let folder_stamp = stamp(&folder);
        if pace == Pace::Hurried && last.folder == folder_stamp {
            return Ok(last.files.clone());
        }
        let names = folder
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name().to_string_lossy().into_owned());
        let is_ours = |name: &String| {
            !name.starts_with('.')
                && !name.to_lowercase().starts_with("readme")
                && !name.ends_with(".writing")
        };
        let stamps: BTreeMap<String, _> = names
            .filter(is_ours)
            .map(|name| (name.clone(), stamp(&folder.join(name))))
            .collect();
        if stamps
            .iter()
            .ne(last.names.iter().map(|(name, (stamp, _))| (name, stamp)))
        {
            let (mut names, mut new) = (BTreeMap::new(), Vec::new());
            for (name, stamp) in stamps {
                let id = match last.names.get(&name) {
                    Some((known, Ok(id))) if *known == stamp => Ok(id.clone()),
                    _ => read(&folder.join(&name), request.redactor()).map(|content| {
                        let id = content.entry.event.id.clone();
                        new.push((name.clone(), content));
                        id
                    }),
                };
                names.insert(name, (stamp, id));
            }
            // Checkpoints come before their confirmations, and each in the order of its making.
            new.sort_by_cached_key(|(_, content)| {
                (
                    content.confirms.is_some(),
                    content.entry.event.timestamp.clone(),
                )
            });
            let key = project.key();
            let stored = request.core.store.write(|db| {
                for (name, content) in &new {
                    if !store(db, &key, content)? {
                        names.entry(name.clone()).and_modify(|(_, id)| {
                            *id = Err("the checkpoint that it confirms is not here".into())
                        });
                    }
                }
                Ok(())
            });
            job.after_write(&key, stored)?;
            let mut files = Files::default();
            for (name, (_, id)) in &names {
                match id {
                    Ok(id) => drop(files.ids.insert(id.clone())),
                    Err(cause) => files
                        .damaged
                        .push(format!("{SHARED}/{name} is damaged: {cause}")),
                }
            }
            (last.names, last.files) = (names, Arc::new(files));
        }
        last.folder = folder_stamp;
        Ok(last.files.clone())
    }
}

/// False for a confirmation of an unknown checkpoint.
fn store(
    db: &Connection,
    project: &str,
    Content {
        entry,
        confirms,
        cited,
    }: &Content,
) -> Result<bool> {
    let checkpoint = match confirms
        .as_ref()
        .map(|id| sql::find(db, project, id))
        .transpose()?
    {
        Some(None) => return Ok(false),
        found => found.flatten().map(|found| found.seq),
    };
    let seq = match sql::find(db, project, &entry.event.id)? {
        None => sql::append(db, project, entry)?,
        Some(known)
            if known.entry.file.is_none()
                || known.entry.file == entry.file
                || known.entry.event.is_redacted() =>
        {
            return Ok(true);
        }
        Some(known) => sql::rewrite(db, project, known.seq, entry).map(|()| known.seq)?,
    };
    cited.iter().try_for_each(|cited| {
        sql::pin(
            db,
            project,
            checkpoint.unwrap_or(seq),
            checkpoint.map(|_| seq),
            cited,
        )
    })?;
    Ok(true)
}
