//! When transcripts are read on a caller's behalf, and who waits for whom.

use std::path::PathBuf;
use std::sync::TryLockError;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use lab_protocol::usage::Folder;
use lab_protocol::{Progress, Result};

use super::index::{self, Survey};
use super::roots::{self, Root};
use super::watch::Message;
use crate::core::Request;
use crate::core::store::locked;
use crate::usage::UsageJob;

/// Less than this is read in a blink: with no progress bar, and even by a command that must not wait.
const LITTLE: u64 = 32 << 20;
/// More transcripts than this take over a millisecond or two just to look at.
const MANY: usize = 500;
const POLL: Duration = Duration::from_millis(2);

/// The roots of `folders`, which from now on are remembered and watched.
pub fn remember(job: &UsageJob, folders: &[Folder]) -> Result<Vec<Root>> {
    let known = job.core.store.read(|db| roots::among(db, folders))?;
    if known.len() >= folders.len() {
        return Ok(known);
    }
    let known = job
        .core
        .store
        .write(|db| roots::remember(db, folders).and_then(|()| roots::among(db, folders)))?;
    job.tell(Message::Roots);
    Ok(known)
}

pub fn caller_roots(job: &UsageJob, request: &Request) -> Result<Vec<Root>> {
    remember(job, &roots::folders_of(&request.context))
}

/// Returns once all that `roots` held at the call has been read, with what could not be.
pub fn catch_up(job: &UsageJob, request: &Request, roots: &[Root]) -> Result<Vec<String>> {
    let mut unreadable = Vec::new();
    for root in roots {
        let turn = job.turn(root);
        let mut shown = 0;
        let mut show = || {
            let (done, total) = (
                turn.bytes_read.load(Relaxed),
                turn.bytes_to_read.load(Relaxed),
            );
            if total > LITTLE && done.abs_diff(shown) > total / 100 {
                shown = done;
                request.progress(Progress::Step {
                    label: "Reading transcripts".into(),
                    done,
                    total,
                });
            }
        };
        let _turn = loop {
            match turn.lock.try_lock() {
                Ok(turn) => break turn,
                Err(TryLockError::Poisoned(turn)) => break turn.into_inner(),
                Err(TryLockError::WouldBlock) => std::thread::sleep(POLL),
            }
            show();
        };
        let survey = index::survey(&request.core.store, root)?;
        let files = survey.files;
        turn.bytes_read.store(0, Relaxed);
        turn.bytes_to_read.store(survey.new_bytes(), Relaxed);
        unreadable.extend(read(job, request, root, survey, |bytes| {
            turn.bytes_read.fetch_add(bytes, Relaxed);
            show();
        })?);
        turn.files.store(files, Relaxed);
    }
    Ok(unreadable)
}

/// Waits for no one. If much is unread, or the root is large and watched, it reads only files whose path holds one
/// of `names`, and leaves the rest to the watcher.
pub fn catch_up_quickly(
    job: &UsageJob,
    request: &Request,
    roots: &[Root],
    names: &[String],
    are_sessions: bool,
) -> Result<()> {
    let store = &request.core.store;
    let is_large =
        |root: &Root| job.turn(root).files.load(Relaxed) > MANY && job.is_watching.load(Relaxed);
    let (mut places, mut all_found) = (vec![Vec::new(); roots.len()], true);
    for name in names.iter().filter(|_| roots.iter().any(is_large)) {
        let mut is_found = !are_sessions;
        for (root, places) in roots.iter().zip(&mut places) {
            let own = if are_sessions {
                places_of_session(job, root, name)?
            } else {
                folders_named(root, name)
            };
            is_found |= !own.is_empty();
            places.extend(own);
        }
        // A transcript that has never been read may be anywhere.
        all_found &= is_found;
    }
    for (root, places) in roots.iter().zip(places) {
        let mut survey = if all_found && is_large(root) {
            index::survey_places(store, root, places.into_iter())?
        } else {
            index::survey(store, root)?
        };
        if survey.new_bytes() > LITTLE {
            survey.stale.retain(|file| {
                names
                    .iter()
                    .any(|name| file.path.to_string_lossy().contains(name))
            });
        }
        read(job, request, root, survey, drop)?;
    }
    Ok(())
}

fn places_of_session(job: &UsageJob, root: &Root, session: &str) -> Result<Vec<PathBuf>> {
    let turn = job.turn(root);
    let mut known = locked(&turn.places);
    if !known.contains_key(session) {
        known.insert(
            session.to_owned(),
            job.core
                .store
                .read(|db| index::places_named(db, root, session))?,
        );
    }
    Ok(known[session].clone())
}

fn folders_named(root: &Root, name: &str) -> Vec<PathBuf> {
    let entries = root.trees().flat_map(std::fs::read_dir).flatten().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().contains(name))
        .map(|entry| entry.path())
        .collect()
}

pub fn read(
    job: &UsageJob,
    request: &Request,
    root: &Root,
    survey: Survey,
    progress: impl FnMut(u64),
) -> Result<Vec<String>> {
    let has_new_files = survey.stale.iter().any(|file| !file.known);
    let outcome = index::update(&request.core.store, root, survey, &request.cancel, progress)?;
    if has_new_files {
        locked(&job.turn(root).places).clear();
    }
    outcome
        .changed
        .into_iter()
        .for_each(|time| job.tell(Message::Indexed(time)));
    Ok(outcome.unreadable)
}
