//! Which transcripts have changed since they were read.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::Metadata;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};

use lab_agents::transcripts::file::{Cursor, Stamp};
use lab_protocol::Result;
use rusqlite::{OptionalExtension, params};

use crate::core::store::{Connection, Store};
use crate::usage::roots::Root;

#[derive(Debug, Default)]
pub struct Survey {
    pub stale: Vec<Stale>,
    /// How many were looked at.
    pub files: usize,
    pub(super) gone: Vec<String>,
    pub(super) unreadable: Vec<String>,
}

#[derive(Debug)]
pub struct Stale {
    /// Below the root.
    pub path: PathBuf,
    /// An estimate: a file that was rewritten is read whole.
    pub new_bytes: u64,
    pub known: bool,
    pub(super) born: Option<i64>,
}

impl Survey {
    pub fn new_bytes(&self) -> u64 {
        self.stale.iter().map(|file| file.new_bytes).sum()
    }

    fn compare(&mut self, path: &Path, file: &Metadata, read: Option<Stamp>) {
        self.files += 1;
        let stamp = Stamp::of(file);
        if read != Some(stamp) {
            let new_bytes = stamp.size.abs_diff(read.unwrap_or_default().size);
            self.stale.push(Stale {
                path: path.to_owned(),
                new_bytes,
                known: read.is_some(),
                born: file
                    .created()
                    .ok()
                    .and_then(|born| Some(jiff::Timestamp::try_from(born).ok()?.as_millisecond())),
            });
        }
    }
}

/// Visits every transcript of a root, by its path below the root, and returns what could not be listed.
pub fn walk(root: &Root, visit: impl FnMut(&Path, &Metadata)) -> Vec<String> {
    walk_in(root, root.trees(), visit)
}

fn walk_in(
    root: &Root,
    places: impl Iterator<Item = PathBuf>,
    mut visit: impl FnMut(&Path, &Metadata),
) -> Vec<String> {
    let mut unreadable = Vec::new();
    let mut failed = |path: &Path, cause: &std::io::Error| {
        // A file that has just gone hides nothing.
        if !matches!(cause.kind(), NotFound | NotADirectory) {
            unreadable.push(format!("{}: {cause}", path.display()));
        }
    };
    for entry in places.flat_map(|tree| walkdir::WalkDir::new(tree).follow_links(true)) {
        match entry {
            Ok(entry) if entry.file_type().is_file() && root.format().holds(entry.path()) => {
                // Not the entry's own metadata: on Windows that lags behind a file that is held open.
                match entry.path().metadata() {
                    Ok(file) => visit(
                        entry
                            .path()
                            .strip_prefix(&root.folder.path)
                            .unwrap_or(entry.path()),
                        &file,
                    ),
                    Err(cause) => failed(entry.path(), &cause),
                }
            }
            Ok(_) => {}
            // A loop of links has no cause, and hides nothing either.
            Err(error) => {
                error
                    .io_error()
                    .into_iter()
                    .for_each(|cause| failed(error.path().unwrap_or(&root.folder.path), cause));
            }
        }
    }
    unreadable
}

/// Looks at the whole root, trusting no watch event.
pub fn survey(store: &Store, root: &Root) -> Result<Survey> {
    let mut read: HashMap<String, Stamp> = store.read(|db| {
        let mut query = db.prepare_cached("SELECT size, stamp, path FROM usage_files INDEXED BY usage_files_stamps WHERE root = ?")?;
        Ok(query.query_map([root.id], |row| Ok((row.get(2)?, stamp(row)?)))?.collect::<Result<_, _>>()?)
    })?;
    let mut survey = Survey::default();
    survey.unreadable = walk(root, |path, file| {
        survey.compare(path, file, read.remove(&*path.to_string_lossy()))
    });
    survey.gone = read.into_keys().collect();
    Ok(survey)
}

/// Looks only at some files and folders, given by their whole paths.
pub fn survey_places(
    store: &Store,
    root: &Root,
    places: impl Iterator<Item = PathBuf>,
) -> Result<Survey> {
    let (mut survey, mut found) = (Survey::default(), BTreeMap::new());
    survey.unreadable = walk_in(root, places, |path, file| {
        found.insert(path.to_owned(), file.clone());
    });
    store.read(|db| {
        let mut query =
            db.prepare_cached("SELECT size, stamp FROM usage_files WHERE root = ? AND path = ?")?;
        for (path, file) in &found {
            let read = query
                .query_row(params![root.id, path.to_string_lossy()], stamp)
                .optional()?;
            survey.compare(path, file, read);
        }
        Ok(survey)
    })
}

/// The files and folders of a root that have `name` in theirs, among those that were read.
pub fn places_named(db: &Connection, root: &Root, name: &str) -> Result<Vec<PathBuf>> {
    let mut query = db.prepare_cached("SELECT path FROM usage_files INDEXED BY usage_files_stamps WHERE root = ? AND instr(path, ?)")?;
    let mut places = BTreeSet::new();
    for path in query.query_map(params![root.id, name], |row| row.get::<_, String>(0))? {
        let path = PathBuf::from(path?);
        let named = path
            .ancestors()
            .filter(|part| part.to_string_lossy().contains(name))
            .last();
        // A session's subagents may write in a folder of its file's name.
        places.extend(
            named
                .into_iter()
                .flat_map(|place| [place.to_owned(), place.with_extension("")]),
        );
    }
    Ok(places
        .into_iter()
        .map(|place| root.folder.path.join(place))
        .collect())
}

fn stamp(row: &rusqlite::Row) -> rusqlite::Result<Stamp> {
    Ok(Stamp {
        size: row.get(0)?,
        times: row.get(1)?,
    })
}

pub fn cursor(db: &Connection, root: i64, file: &Stale) -> Result<Cursor> {
    let mut query =
        db.prepare_cached("SELECT cursor FROM usage_files WHERE root = ? AND path = ?")?;
    let json: String =
        query.query_row(params![root, file.path.to_string_lossy()], |row| row.get(0))?;
    Ok(serde_json::from_str(&json)?)
}

pub fn advance(db: &Connection, root: i64, path: &Path, cursor: &Cursor) -> Result<()> {
    let row = params![
        root,
        path.to_string_lossy(),
        cursor.stamp.size,
        cursor.stamp.times,
        serde_json::to_string(cursor)?
    ];
    db.prepare_cached("INSERT OR REPLACE INTO usage_files VALUES (?, ?, ?, ?, ?)")?
        .execute(row)?;
    Ok(())
}

/// Their responses stay.
pub fn forget(db: &Connection, root: i64, paths: &[String]) -> Result<()> {
    let mut delete = db.prepare_cached("DELETE FROM usage_files WHERE root = ? AND path = ?")?;
    paths
        .iter()
        .try_for_each(|path| delete.execute(params![root, path]).map(drop))?;
    Ok(())
}
