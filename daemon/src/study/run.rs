//! A run's folder: frozen evidence, and what each later step adds. A manifest holds the hash of every
//! file, cited or not, and each step checks them all.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use lab_base::redact::Redactor;
use lab_protocol::ledger::Event;
use lab_protocol::study::{RunRecord, TrialStatus, word};
use lab_protocol::{Cause, Error, Result, sha256};

use super::json;
use crate::core::Request;
use crate::core::git::sources;
use crate::ledger::jsonl;

pub const REPOSITORY: &str = "repository";
/// What a reviewer gets beside the repository.
pub const DOCUMENTS: [&str; 3] = ["TASK.md", "visible-tests.txt", "diff.patch"];
pub const LEDGER: &str = "research/runtime-events.jsonl";
/// The changed files, with their text before and after.
pub const CHANGES: &str = "research/changes.json";
pub const RUBRIC: &str = "research/rubric.json";
const RECORD: &str = "run.json";
const MANIFEST: &str = "research/manifest.json";

type Hashes = BTreeMap<String, String>;

pub struct Run {
    pub dir: PathBuf,
    pub record: RunRecord,
    manifest: Hashes,
}

/// The hash of a file's content, or of a link's target.
fn digest(file: &Path) -> Result<String> {
    match fs::read_link(file) {
        Ok(target) => Ok(sha256(target.as_os_str().as_encoded_bytes())),
        Err(_) => fs::read(file).map(sha256).at("read", file),
    }
}

/// One hash of the paths, modes and contents under a folder.
pub fn fingerprint(folder: &Path) -> Result<String> {
    let lines = sources::all(folder)?.into_iter().map(|path| {
        let file = folder.join(&path);
        let found = file.symlink_metadata().at("read", &file)?;
        let mode = if found.is_symlink() {
            "link"
        } else if is_executable(&found) {
            "executable"
        } else {
            "file"
        };
        Ok(format!("{mode} {} {path}\0", digest(&file)?))
    });
    Ok(sha256(lines.collect::<Result<String>>()?))
}

#[cfg(unix)]
fn is_executable(file: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(file) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &fs::Metadata) -> bool {
    false
}

impl Run {
    pub fn new(dir: &Path, record: RunRecord) -> Self {
        Self {
            dir: dir.to_owned(),
            record,
            manifest: Hashes::new(),
        }
    }

    pub fn open(request: &Request, dir: &Path) -> Result<Self> {
        let dir = request.context.folder(dir)?;
        if !dir.join(RECORD).exists() {
            return Err(Error::invalid(format!("{} is not a run", dir.display()))
                .hint("make one with `lab study import-run`"));
        }
        Ok(Self {
            record: json::read(&dir.join(RECORD))?,
            manifest: json::read(&dir.join(MANIFEST))?,
            dir,
        })
    }

    pub fn require(&self, status: TrialStatus) -> Result<()> {
        if self.record.trial_status == status {
            return Ok(());
        }
        let (found, wanted) = (word(self.record.trial_status), word(status));
        Err(Error::refused(format!("{} is {found}, and this step needs {wanted}", self.dir.display()))
            .hint("each step is taken once, in order: import-run, register-artifacts, audit-run, a gate, packets"))
    }

    /// The first file that is not as it was sealed.
    pub fn altered(&self) -> Option<&str> {
        let changed = self
            .manifest
            .iter()
            .find(|(path, sealed)| digest(&self.dir.join(path)).ok().as_ref() != Some(sealed));
        let repository = || {
            fingerprint(&self.dir.join(REPOSITORY)).ok().as_ref()
                != Some(&self.record.frozen.fingerprint)
        };
        changed
            .map(|(path, _)| path.as_str())
            .or_else(|| repository().then_some(REPOSITORY))
    }

    pub fn require_intact(&self) -> Result<()> {
        self.altered().map_or(Ok(()), |path| {
            Err(Error::refused(format!(
                "{} has changed since it was sealed",
                self.dir.join(path).display()
            ))
            .hint("put it back, or import the run again"))
        })
    }

    /// Adds a file to the run. It counts from the next [`Self::save`].
    pub fn add(&mut self, path: &str, content: impl AsRef<[u8]>) -> Result<()> {
        self.manifest.insert(path.to_owned(), sha256(&content));
        json::put(&self.dir.join(path), content)
    }

    pub fn save(&self) -> Result<()> {
        json::write(&self.dir.join(MANIFEST), &self.manifest)?;
        json::write(&self.dir.join(RECORD), &self.record)
    }

    /// A file that Lab wrote, which may be larger than one that a person would.
    pub fn load<T: serde::de::DeserializeOwned>(&self, path: &str) -> Result<T> {
        let file = self.dir.join(path);
        serde_json::from_slice(&fs::read(&file).at("read", &file)?).at("read", &file)
    }

    pub fn events(&self) -> Result<Vec<Event>> {
        Ok(jsonl::read(&self.dir.join(LEDGER), &Redactor::default())?
            .events
            .iter()
            .map(|(_, object)| jsonl::event(object))
            .collect())
    }
}
