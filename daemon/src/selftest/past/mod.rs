//! What really happened: a project's sessions, as their transcripts tell them.

pub mod failing;
pub mod hooks;
pub mod replay;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use lab_agents::model::Client;
use lab_agents::model::history::{History, Trace};
use lab_agents::transcripts::facts::Millis;
use lab_agents::transcripts::file::Stamp;
use lab_agents::transcripts::lines;
use lab_base::{paths, text};
use lab_protocol::{Cause, Checkout, Project, Result};
use rayon::prelude::*;
use regex::bytes::Regex;

use super::subject::Subject;
use crate::core::{Request, dates};

/// Where one project's sessions are.
struct Sessions {
    history: &'static dyn History,
    /// The project's folder, then its linked worktrees.
    tops: Vec<String>,
    folders: Vec<PathBuf>,
}

struct Transcript {
    path: PathBuf,
    stamp: Stamp,
    modified: Millis,
}

/// The harness that holds a folder, or else the top of its project.
pub fn top(request: &Request, dir: &Path) -> PathBuf {
    lab_harness::layout::holding(dir, request.context.home_dir().as_deref())
        .map_or_else(|| Project::of(dir).worktree, Path::to_owned)
}

/// The harness that holds a folder.
fn subject<'a>(request: &'a Request, dir: &Path) -> Result<Subject<'a>> {
    let caller = super::Caller::new(&request.context, request.env());
    Subject::read(
        &top(request, &request.context.folder(dir)?),
        caller,
        &request.core.scratch,
        &request.cancel,
    )
}

/// The start of the time that a caller asks about.
fn start(request: &Request, since: Option<&str>) -> Result<Millis> {
    Ok(dates::bounds(since, None, &request.context.zone()?)?.start)
}

impl Sessions {
    fn of(root: &Path, configs: &[PathBuf]) -> Self {
        let client = Client::usual();
        let (history, mut tops) = (Client::full().history(), vec![paths::text(root)]);
        let linked =
            Checkout::at(root).and_then(|own| fs::read_dir(own.git_dir.join("worktrees")).ok());
        for entry in linked.into_iter().flatten().flatten() {
            if let Ok(link) = text::read(&entry.path().join("gitdir")) {
                tops.push(paths::tidy(&paths::join(
                    &paths::text(&entry.path()),
                    &format!("{}/..", link.trim()),
                )));
            }
        }
        let entries = configs
            .iter()
            .flat_map(|config| fs::read_dir(config.join(client.files.transcripts)))
            .flatten()
            .flatten();
        let folders = entries
            .filter(|entry| {
                tops.iter()
                    .any(|top| history.may_hold(&entry.file_name().to_string_lossy(), top))
            })
            .map(|entry| entry.path())
            .collect();
        Self {
            history,
            tops,
            folders,
        }
    }

    /// The files that were written to since then. Some may be those of a project with a like name.
    fn files(&self, since: Millis) -> Vec<Transcript> {
        let entries = self
            .folders
            .iter()
            .flat_map(|folder| walkdir::WalkDir::new(folder).sort_by_file_name())
            .flatten();
        let transcript = |entry: walkdir::DirEntry| {
            entry
                .path()
                .extension()
                .filter(|ending| *ending == "jsonl")?;
            let metadata = fs::metadata(entry.path()).ok()?;
            let modified = jiff::Timestamp::try_from(metadata.modified().ok()?)
                .ok()?
                .as_millisecond();
            (metadata.is_file() && modified >= since).then(|| Transcript {
                path: entry.into_path(),
                stamp: Stamp::of(&metadata),
                modified,
            })
        };
        entries.filter_map(transcript).collect()
    }

    /// The project's checkout that holds a folder.
    fn top_of(&self, folder: &str) -> Option<&str> {
        let holders = self
            .tops
            .iter()
            .filter(|top| paths::below(top, folder).is_some());
        holders.max_by_key(|top| top.len()).map(String::as_str)
    }

    /// The folder in which a file's session began, if that is in this project.
    fn beginning(&self, path: &Path) -> io::Result<Option<String>> {
        let head = BufReader::new(File::open(path)?.take(lines::MAX_LINE as u64));
        let folder = head
            .split(b'\n')
            .map_while(io::Result::ok)
            .find_map(|line| self.history.folder_in(&text::decode(&line)));
        let folder = folder.map(|folder| paths::tidy(&paths::join(&self.tops[0], &folder)));
        Ok(folder.filter(|folder| self.top_of(folder).is_some()))
    }

    /// Returns the length of the finished lines.
    fn read(
        &self,
        text: impl Read,
        with_calls: bool,
        take: &mut dyn FnMut(Trace),
    ) -> io::Result<u64> {
        let mut sink = Sink {
            history: self.history,
            with_calls,
            take,
        };
        lines::scan(text, &mut Vec::new(), &mut sink)
    }

    /// What `keep` makes of the traces, for each of the project's transcripts.
    fn collect<T: Send>(
        &self,
        since: Millis,
        with_calls: bool,
        keep: impl Fn(Trace) -> Option<T> + Sync,
    ) -> Result<Vec<Vec<T>>> {
        let read = |path: &Path| {
            let mut kept = Vec::new();
            if self.beginning(path)?.is_none() {
                return Ok(None);
            }
            self.read(File::open(path)?, with_calls, &mut |trace| {
                kept.extend(keep(trace))
            })?;
            io::Result::Ok(Some(kept))
        };
        let files = self.files(since).into_par_iter();
        files
            .filter_map(|file| read(&file.path).at("read", &file.path).transpose())
            .collect()
    }
}

struct Sink<'a> {
    history: &'static dyn History,
    with_calls: bool,
    take: &'a mut dyn FnMut(Trace),
}

impl lines::Sink for Sink<'_> {
    fn pattern(&self) -> &'static Regex {
        self.history.pattern(self.with_calls)
    }

    fn line(&mut self, line: &[u8], finished: bool) {
        self.history
            .read(&String::from_utf8_lossy(line), finished, self.take);
    }
}
