//! Brings the database up to date with the transcripts.
//!
//! Facts and the cursor that follows them are committed together, and reading a line twice changes
//! nothing. So any number of threads may do this at once, and a crash loses only work.

mod files;
mod merge;
#[cfg(test)]
mod tests;
mod write;

use std::io::ErrorKind::NotFound;
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;

pub use files::{Stale, Survey, places_named, survey, survey_places, walk};
use lab_agents::transcripts::facts::{DAY, Millis};
use lab_agents::transcripts::file;
use lab_protocol::{Error, ErrorKind, Result};
use tokio_util::sync::CancellationToken;

use super::roots::Root;
use super::span;
use crate::core::store::Store;

/// A large batch rewrites the whole index by key. Each is a share of what is stored, so that all of them together
/// write a fixed multiple of it.
const SHARE: u64 = 2;
const MIN_BATCH: u64 = 30_000;
const MAX_BATCH: u64 = 150_000;
/// Files that may wait for the writer.
const WAITING: usize = 2000;
/// More readers than this would only wait for the one writer.
const MAX_READERS: usize = 4;

#[derive(Debug, Default)]
pub struct Outcome {
    /// Each as `path: cause`.
    pub unreadable: Vec<String>,
    /// The times of the responses and calls that changed.
    pub changed: Option<RangeInclusive<Millis>>,
}

impl Outcome {
    fn include(&mut self, at: Millis) {
        self.changed = Some(
            self.changed
                .take()
                .map_or(at..=at, |old| at.min(*old.start())..=at.max(*old.end())),
        );
    }
}

/// Reads what `survey` found, and tells `progress` of each file's bytes.
pub fn update(
    store: &Store,
    root: &Root,
    mut survey: Survey,
    cancel: &CancellationToken,
    mut progress: impl FnMut(u64),
) -> Result<Outcome> {
    let mut outcome = Outcome {
        unreadable: std::mem::take(&mut survey.unreadable),
        changed: None,
    };
    if !survey.gone.is_empty() {
        store.write(|db| files::forget(db, root.id, &survey.gone))?;
    }
    if survey.stale.is_empty() {
        return Ok(outcome);
    }
    // The largest first, so that the readers end together.
    survey
        .stale
        .sort_by_key(|file| std::cmp::Reverse(file.new_bytes));
    // What was added to a file that has been read is no older than that file.
    let oldest = survey
        .stale
        .iter()
        .map(|file| file.born.filter(|_| file.known).unwrap_or(0))
        .min();
    let interest = store.read(|db| span::interest(db, oldest.unwrap_or(0) - DAY))?;
    let batch_size = || {
        Result::<_>::Ok(
            (store.read(super::packs::count)? / SHARE).clamp(MIN_BATCH, MAX_BATCH) as usize,
        )
    };
    let mut batch_rows = batch_size()?;
    let next = AtomicUsize::new(0);
    let readers = std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MAX_READERS);
    std::thread::scope(|scope| {
        // Room enough that the readers go on while a batch waits for the disk.
        let (sender, readings) = mpsc::sync_channel(survey.stale.len().min(WAITING));
        for sender in vec![sender; readers.min(survey.stale.len())] {
            let (stale, next, interest) = (&survey.stale, &next, &interest);
            scope.spawn(move || {
                let mut buffer = Vec::new();
                while let Some(stale) = stale.get(next.fetch_add(1, Relaxed)) {
                    let path = root.folder.path.join(&stale.path);
                    let cursor = stale
                        .known
                        .then(|| store.read(|db| files::cursor(db, root.id, stale)).ok());
                    let reading = file::read(
                        root.format(),
                        &path,
                        cursor.flatten(),
                        interest,
                        &mut buffer,
                    );
                    if sender.send((stale, reading)).is_err() {
                        return;
                    }
                }
            });
        }
        let mut batch = write::Batch::default();
        for (stale, reading) in readings {
            if cancel.is_cancelled() {
                return Err(Error::new(
                    ErrorKind::Stopping,
                    "reading the transcripts was interrupted",
                )
                .hint("try again"));
            }
            match reading {
                Ok(reading) => batch.add(stale, reading),
                Err(error) if error.kind() == NotFound => {}
                Err(error) => {
                    outcome.unreadable.push(format!(
                        "{}: {error}",
                        root.folder.path.join(&stale.path).display()
                    ));
                }
            }
            progress(stale.new_bytes);
            if batch.rows() >= batch_rows {
                batch.commit(store, root.id, &mut outcome)?;
                batch_rows = batch_size()?;
            }
        }
        batch.commit(store, root.id, &mut outcome)
    })?;
    Ok(outcome)
}
