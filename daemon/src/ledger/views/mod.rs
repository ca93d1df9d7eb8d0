//! `events.jsonl` and `mental-model.md` of each session. A write only marks its session; the files follow
//! once the writes pause, and before any answer that names them.

mod files;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

pub use files::{EDITED, Extent, write};
use lab_protocol::home::private_dir;
use lab_protocol::ledger::SessionViews;
use lab_protocol::{Cause, ErrorKind, Home, Result, sha256};

use super::{execution, sql, words};
use crate::core::store::locked;
use crate::ledger::LedgerJob;

const PAUSE: Duration = Duration::from_millis(300);
/// Writes that never pause hold the views back no longer than this.
const LONGEST_WAIT: Duration = Duration::from_millis(600);

#[derive(Default)]
pub struct Views {
    /// When the first and the last write came that the views have not followed.
    marked: Mutex<Option<(Instant, Instant)>>,
    wake: Condvar,
    /// Held from reading a session to writing its files, so that older text never lands on newer.
    writing: Mutex<()>,
    /// By project and session. A failed write of an event stands under no session.
    errors: Mutex<BTreeMap<(String, String), String>>,
}

impl Views {
    /// Takes note of how a write went, and passes its result on.
    pub fn after_write<T>(&self, project: &str, result: Result<T>) -> Result<T> {
        match &result {
            Ok(_) => self.mark(),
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

    fn mark(&self) {
        let (mut marked, now) = (locked(&self.marked), Instant::now());
        if marked.is_none() {
            self.wake.notify_one();
        }
        marked.get_or_insert((now, now)).1 = now;
    }

    fn wait_for_marks(&self) {
        let marked = self
            .wake
            .wait_while(locked(&self.marked), |marked| marked.is_none());
        drop(marked.unwrap_or_else(PoisonError::into_inner));
    }
}

/// Runs for as long as the daemon does.
pub fn follow(job: &LedgerJob) {
    let views = &job.views;
    if job
        .core
        .store
        .read(sql::behind)
        .is_ok_and(|left| !left.is_empty())
    {
        views.mark();
    }
    loop {
        views.wait_for_marks();
        let Ok(_work) = job.core.life.begin_work() else {
            return;
        };
        let is_busy = || {
            locked(&views.marked).is_some_and(|(first, last)| {
                last.elapsed() < PAUSE && first.elapsed() < LONGEST_WAIT
            })
        };
        while is_busy() && !job.core.life.stopping.is_cancelled() {
            std::thread::sleep(PAUSE / 10);
        }
        *locked(&views.marked) = None;
        if catch_up(job)
            .and_then(|()| words::catch_up(&job.core.store))
            .is_err()
        {
            tracing::warn!("cannot bring the ledger's views and search index up to date");
        }
    }
}

fn catch_up(job: &LedgerJob) -> Result<()> {
    let mut written = job.core.store.read(sql::behind)?;
    written.retain(|(project, session, _)| refresh(job, project, session));
    job.core.store.write(|db| {
        written.iter().try_for_each(|(project, session, revision)| {
            sql::caught_up(db, project, session, revision)
        })
    })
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

impl LedgerJob {
    /// Has the views follow records that `refile` moves, so that a redaction finds every copy.
    pub fn move_views(
        &self,
        old: &str,
        new: &str,
        refile: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let _turn = locked(&self.views.writing);
        refile()?;
        locked(&self.checkouts).clear();
        let [old, new] = [old, new].map(|project| folder(&self.core.home, project));
        for entry in fs::read_dir(&old)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.path().is_dir())
        {
            let (from, to) = (entry.path(), new.join(entry.file_name()));
            private_dir(&new)?;
            if to.exists() {
                files::give_way(&from, &to)?;
            } else {
                fs::rename(&from, &to).at("move", &from)?;
            }
        }
        self.views.mark();
        remove(&old)
    }

    /// Deletes a project's views, and then has `forget` delete what they were made of.
    pub fn remove_views<T>(&self, project: &str, forget: impl FnOnce() -> Result<T>) -> Result<T> {
        let _turn = locked(&self.views.writing);
        remove(&folder(&self.core.home, project))?;
        let forgotten = forget();
        locked(&self.checkouts).clear();
        forgotten
    }
}

fn remove(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder).at("delete", folder)?;
    }
    Ok(())
}

/// The views of some sessions, each given with its revision, brought up to date.
pub fn named(job: &LedgerJob, project: &str, sessions: Vec<(String, String)>) -> Vec<SessionViews> {
    let top = folder(&job.core.home, project);
    let views = sessions.into_iter().map(|(session, revision)| {
        let folder = top.join(&session);
        if !files::is_written(&folder, &revision) {
            refresh(job, project, &session);
        }
        SessionViews {
            session,
            events: folder.join(files::EVENTS),
            mental_model: folder.join(files::MODEL),
        }
    });
    views.collect()
}

/// False if the views cannot be written, which then shows in the status.
pub fn refresh(job: &LedgerJob, project: &str, session: &str) -> bool {
    let (written, key) = (
        write(job, project, session, Extent::New),
        (project.to_owned(), session.to_owned()),
    );
    let mut errors = locked(&job.views.errors);
    match &written {
        Ok(()) => errors.remove(&key),
        Err(error) => errors.insert(key, error.message.clone()),
    };
    written.is_ok()
}
