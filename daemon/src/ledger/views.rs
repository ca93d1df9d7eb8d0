//! `events.jsonl` and `mental-model.md` of each session. A write only marks its project; the files follow
//! once the writes pause, and before any answer that names them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use lab_base::file;
use lab_protocol::home::private_dir;
use lab_protocol::ledger::SessionViews;
use lab_protocol::{Cause, ErrorKind, Home, Result, sha256};
use serde::{Deserialize, Serialize};

use super::{conclusions, execution, markdown, sql, words};
use crate::core::store::locked;
use crate::ledger::LedgerJob;

const PAUSE: Duration = Duration::from_millis(300);
const EVENTS: &str = "events.jsonl";
const MODEL: &str = "mental-model.md";
const STAMP: &str = ".written.json";
/// How the name of a view that a person changed begins, once it is moved out of the way.
pub const EDITED: &str = "edited-";

#[derive(Default)]
pub struct Views {
    /// Projects with new events, and when the last came.
    marked: Mutex<(BTreeSet<String>, Option<Instant>)>,
    wake: Condvar,
    /// Held from reading a session to writing its files, so that older text never lands on newer.
    writing: Mutex<()>,
    /// By project and session. A failed write of an event stands under no session.
    errors: Mutex<BTreeMap<(String, String), String>>,
}

/// What Lab last wrote in a session's folder.
#[derive(Default, Serialize, Deserialize)]
struct Stamp {
    revision: String,
    sha256: BTreeMap<String, String>,
}

impl Views {
    /// Takes note of how a write went, and passes its result on.
    pub fn after_write<T>(&self, project: &str, result: Result<T>) -> Result<T> {
        match &result {
            Ok(_) => {
                let mut marked = locked(&self.marked);
                marked.1 = Some(Instant::now());
                if marked.0.insert(project.to_owned()) {
                    self.wake.notify_one();
                }
            }
            Err(error) if error.kind == ErrorKind::Failed => {
                let lost = format!(
                    "{}: an event was not recorded: {}",
                    execution::now(),
                    error.message
                );
                locked(&self.errors).insert((project.to_owned(), String::new()), lost);
            }
            Err(_) => {}
        }
        result
    }

    pub fn errors(&self, project: &str) -> Vec<String> {
        locked(&self.errors)
            .iter()
            .filter(|((of, _), _)| of == project)
            .map(|(_, error)| error.clone())
            .collect()
    }

    fn wait_for_marks(&self) {
        drop(
            self.wake
                .wait_while(locked(&self.marked), |marked| marked.0.is_empty())
                .unwrap_or_else(PoisonError::into_inner),
        );
    }
}

/// Runs for as long as the daemon does.
pub fn follow(job: &LedgerJob) {
    let views = &job.views;
    loop {
        views.wait_for_marks();
        let Ok(_work) = job.core.life.begin_work() else {
            return;
        };
        let is_busy = || {
            locked(&views.marked)
                .1
                .is_some_and(|last| last.elapsed() < PAUSE)
        };
        while is_busy() && !job.core.life.stopping.is_cancelled() {
            std::thread::sleep(PAUSE / 10);
        }
        let projects = std::mem::take(&mut locked(&views.marked).0);
        let written = projects
            .iter()
            .try_for_each(|project| refresh_all(job, project).map(drop));
        if written
            .and_then(|()| words::catch_up(&job.core.store))
            .is_err()
        {
            tracing::warn!("cannot bring the ledger's views and search index up to date");
        }
    }
}

/// The folder of a project's views. It is in Lab's home, so that no hook writes in anyone's repository.
pub fn folder(home: &Home, project: &str) -> PathBuf {
    let name = execution::session_name(
        Path::new(project)
            .file_name()
            .and_then(|name| name.to_str()),
    );
    home.path()
        .join("ledger")
        .join(format!("{name:.40}-{:.12}", sha256(project)))
}

/// The views follow a project that has moved, so that a redaction finds every copy.
pub fn move_views(home: &Home, old: &str, new: &str) -> Result<()> {
    let old = folder(home, old);
    if old.exists() {
        fs::rename(&old, folder(home, new)).at("move", &old)
    } else {
        Ok(())
    }
}

/// Brings every view of a project up to date. One that cannot be written shows in the status.
pub fn refresh_all(job: &LedgerJob, project: &str) -> Result<Vec<SessionViews>> {
    let top = folder(&job.core.home, project);
    let sessions = job
        .core
        .store
        .read(|db| sql::sessions(db, project))?
        .into_iter()
        .map(|(session, revision)| {
            let folder = top.join(&session);
            if !is_written(&folder, &revision) {
                refresh(job, project, &session);
            }
            SessionViews {
                session,
                events: folder.join(EVENTS),
                mental_model: folder.join(MODEL),
            }
        });
    Ok(sessions.collect())
}

pub fn refresh(job: &LedgerJob, project: &str, session: &str) {
    let (written, key) = (
        write(job, project, session),
        (project.to_owned(), session.to_owned()),
    );
    let mut errors = locked(&job.views.errors);
    match written {
        Ok(()) => errors.remove(&key),
        Err(error) => errors.insert(key, error.message),
    };
}

fn stamp(folder: &Path) -> Stamp {
    fs::read(folder.join(STAMP))
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok())
        .unwrap_or_default()
}

fn is_written(folder: &Path, revision: &str) -> bool {
    stamp(folder).revision == revision
        && [EVENTS, MODEL]
            .iter()
            .all(|name| folder.join(name).is_file())
}

pub fn write(job: &LedgerJob, project: &str, session: &str) -> Result<()> {
    let _turn = locked(&job.views.writing);
    let folder = folder(&job.core.home, project).join(session);
    let rendered = job.core.store.read(|db| {
        let Some(revision) =
            sql::revision(db, project, session)?.filter(|revision| !is_written(&folder, revision))
        else {
            return Ok(None);
        };
        let lines = sql::lines(db, project, session)?;
        let stored = sql::checkpoints(db, project, Some(session))?.into_iter();
        let model = stored
            .map(|stored| conclusions::from_events(db, project, stored))
            .collect::<Result<Vec<_>>>()?;
        Ok(Some((
            revision,
            [
                (EVENTS, lines.join("\n") + "\n"),
                (MODEL, markdown::render(&model, lines.len())),
            ],
        )))
    })?;
    let Some((revision, files)) = rendered else {
        return Ok(());
    };
    private_dir(&folder)?;
    let mut stamp = Stamp {
        revision,
        ..stamp(&folder)
    };
    for (name, text) in files {
        let (path, digest) = (folder.join(name), sha256(&text));
        let before = stamp.sha256.insert(name.into(), digest.clone());
        if let Ok(found) = fs::read(&path).map(sha256)
            && found != digest
            && Some(&found) != before.as_ref()
        {
            fs::rename(&path, folder.join(format!("{EDITED}{found:.8}-{name}")))
                .at("move aside", &path)?;
        }
        replace(&path, text.as_bytes())?;
    }
    replace(&folder.join(STAMP), &serde_json::to_vec(&stamp)?)
}

fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    file::replace(path, bytes, file::Kind::View).at("write", path)
}
