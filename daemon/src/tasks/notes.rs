//! `lab nota`: notes and findings, and their images. The database holds an image, and a copy stands beside the
//! JSONL files, so that it travels with them.

use std::path::{Path, PathBuf};

use base64::prelude::*;
use jiff::Timestamp;
use lab_base::{file, pattern, text};
use lab_protocol::tasks::{AddNote, Note, Task};
use lab_protocol::{Cause, Error, Result, sha256};

use super::folder::TaskFolder;
use super::lifecycle::record;
use super::lookup::{checked_up_to, find};
use super::trial::{Fact, TrialId};
use super::{TasksJob, sql};
use crate::core::Request;
use crate::core::store::Connection;
use lab_protocol::tasks::VIEWS;

const MAX_NOTE: usize = 20_000;
const FOLDER: &str = "imagenes";

pub fn add(job: &TasksJob, request: &Request, call: AddNote) -> Result<Task> {
    let place = TaskFolder::consulted(job, request, &call.project)?;
    let text = checked_up_to(MAX_NOTE, &call.text, "the note", request.redactor())?;
    let image = call
        .image
        .map(|path| Image::read(&request.context.path(path)?))
        .transpose()?;
    let now = Timestamp::from_millisecond(Timestamp::now().as_millisecond())?;
    let note = Note {
        text: text.replace("\r\n", "\n"),
        at: Some(now),
        image: image.as_ref().map(|image| image.name.clone()),
    };
    record(job, request, |db| {
        let trial = find(db, &place.project, &call.id, call.trial)?;
        image
            .iter()
            .try_for_each(|image| image.keep(db, &trial.project))?;
        sql::append(db, trial.id, now, &Fact::Note(note))?;
        Ok(trial.id)
    })
}

/// Adds those of a row's notes that a trial lacks, and returns how many they were.
pub fn take_in(db: &Connection, trial: TrialId, notes: Vec<Note>) -> Result<usize> {
    let known = sql::get(db, trial)?.notes();
    // A cell of Lab's CSV has all of a trial's notes, and none of their times.
    let (mut new, as_one) = (
        notes,
        known
            .iter()
            .map(|note| &*note.text)
            .collect::<Vec<_>>()
            .join("\n\n"),
    );
    new.retain(|note| {
        !known.iter().any(|own| is_same(own, note))
            && (note.at.is_some() || !as_one.contains(&note.text))
    });
    for note in &new {
        sql::append(
            db,
            trial,
            note.at.unwrap_or_else(Timestamp::now),
            &Fact::Note(note.clone()),
        )?;
    }
    Ok(new.len())
}

/// A note goes by its time if it has one, since the files shorten the paths in its text.
pub fn is_same(one: &Note, other: &Note) -> bool {
    one.at == other.at && (one.at.is_some() || one.text == other.text)
}

pub struct Image {
    name: String,
    bytes: Vec<u8>,
}

impl Image {
    fn read(path: &Path) -> Result<Self> {
        let bytes = text::read_bytes(path).at("read", path)?;
        let kind = match bytes[..] {
            [0x89, b'P', b'N', b'G', ..] => "png",
            [0xFF, 0xD8, 0xFF, ..] => "jpeg",
            [b'G', b'I', b'F', b'8', ..] => "gif",
            [
                b'R',
                b'I',
                b'F',
                b'F',
                _,
                _,
                _,
                _,
                b'W',
                b'E',
                b'B',
                b'P',
                ..,
            ] => "webp",
            _ => {
                return Err(Error::invalid(format!(
                    "{} is no PNG, JPEG, GIF or WebP image",
                    path.display()
                ))
                .hint("save it as one of those"));
            }
        };
        Ok(Self {
            name: format!("{FOLDER}/{}.{kind}", &sha256(&bytes)[..16]),
            bytes,
        })
    }

    /// The image of a note in a file that stands in `folder`. A row is anyone's text, so it can name no other file.
    pub fn named_in(folder: &Path, name: &str) -> Option<Self> {
        kind_of(name)?;
        Self::read(&folder.join(name))
            .ok()
            .filter(|image| image.name == name)
    }

    pub fn keep(&self, db: &Connection, project: &str) -> Result<()> {
        let copy = views_of(project).join(&self.name);
        if !copy.exists() && Path::new(project).is_dir() {
            file::replace(&copy, &self.bytes, file::Kind::Shared).at("write", &copy)?;
        }
        sql::add_image(db, project, &self.name, &self.bytes)
    }
}

fn views_of(project: &str) -> PathBuf {
    Path::new(project).join(VIEWS)
}

fn kind_of(name: &str) -> Option<&str> {
    Some(
        pattern!(r"^imagenes/[0-9a-f]{16}\.(png|jpeg|gif|webp)$")
            .captures(name)?
            .get(1)?
            .as_str(),
    )
}

/// An image as a page can hold it. One that came with a pull is only among the project's files.
pub fn as_url(db: &Connection, project: &str, name: &str) -> Result<Option<String>> {
    let pulled = || Some(Image::named_in(&views_of(project), name)?.bytes);
    let bytes = sql::image(db, project, name)?.or_else(pulled);
    Ok(kind_of(name)
        .zip(bytes)
        .map(|(kind, bytes)| format!("data:image/{kind};base64,{}", BASE64_STANDARD.encode(bytes))))
}

pub fn remove_image(db: &Connection, project: &str, name: &str) -> Result<()> {
    let copy = views_of(project).join(name);
    if kind_of(name).is_some() && copy.exists() {
        std::fs::remove_file(&copy).at("delete", &copy)?;
    }
    sql::remove_image(db, project, name)
}
