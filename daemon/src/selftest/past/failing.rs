//! Which guards are failing in real sessions. The status line asks all the time, so only what is new in the past
//! week's transcripts is read, and only the last word on each hook is kept.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use lab_agents::model::history::{Ending, Fate, HookRun, Trace};
use lab_agents::transcripts::facts::{HOUR, Millis, timestamp};
use lab_agents::transcripts::file::Cursor;
use lab_protocol::Result;
use lab_protocol::selftest::Failing;
use rayon::prelude::*;

use super::{Sessions, Transcript, hooks};
use crate::core::Request;
use crate::core::store::locked;
use crate::selftest::hook::short;
use crate::selftest::subject::{Caller, Subject};

const WEEK: Millis = 7 * 24 * HOUR;

/// What has been read so far, by project and by file.
#[derive(Default)]
pub struct Follower(Mutex<HashMap<PathBuf, HashMap<PathBuf, Tail>>>);

#[derive(Default)]
struct Tail {
    cursor: Cursor,
    with_calls: bool,
    /// Where its session began, if that is in the project.
    folder: Option<String>,
    /// The last run of each hook, by its event, its name and the surface.
    runs: HashMap<[String; 3], HookRun>,
    /// When the last call began that hooks have finished with, by its tool and the surface.
    calls: HashMap<[String; 2], Millis>,
    /// The same for those with no result yet, by their ids.
    open: HashMap<String, ([String; 2], Millis)>,
}

impl Tail {
    fn catch_up(&mut self, sessions: &Sessions, file: &Transcript, with_calls: bool) {
        let with_calls = with_calls || self.with_calls;
        if with_calls == self.with_calls && file.stamp == self.cursor.stamp {
            return;
        }
        let cursor = if with_calls == self.with_calls {
            self.cursor.clone()
        } else {
            Cursor::default()
        };
        let advanced = cursor.advance(&file.path, |text, _, is_afresh| {
            if is_afresh {
                let folder = sessions.beginning(&file.path)?;
                *self = Self {
                    with_calls,
                    folder,
                    ..Self::default()
                };
            }
            if self.folder.is_none() {
                return Ok(0);
            }
            sessions.read(text, with_calls, &mut |trace| self.take(trace))
        });
        // One that cannot be read is tried again from its start, and `lab doctor` names it.
        self.cursor = advanced.unwrap_or_default();
    }

    fn take(&mut self, trace: Trace) {
        match trace {
            Trace::Hook(run) => {
                let key = [
                    run.event_name.clone(),
                    run.hook.clone(),
                    run.surface.clone(),
                ];
                match self.runs.get_mut(&key) {
                    Some(known) if known.occasion == run.occasion => hooks::merge(known, &run),
                    _ => drop(self.runs.insert(key, run)),
                }
            }
            Trace::Call(past) => drop(
                self.open
                    .insert(past.id, ([past.call.tool, past.surface], past.at)),
            ),
            Trace::Result(id, fate) => self
                .calls
                .extend(self.open.remove(&id).filter(|_| fate != Fate::Invalid)),
        }
    }
}

impl Follower {
    pub fn failing(&self, request: &Request, root: &Path, caller: &Caller) -> Result<Vec<Failing>> {
        let since = jiff::Timestamp::now().as_millisecond() - WEEK;
        let sessions = Sessions::of(root, caller.config.as_slice());
        let mut projects = locked(&self.0);
        let mut known = projects.remove(root).unwrap_or_default();
        let with_tail = |file: Transcript| (known.remove(&file.path).unwrap_or_default(), file);
        let mut files: Vec<(Tail, Transcript)> =
            sessions.files(since).into_iter().map(with_tail).collect();
        files
            .par_iter_mut()
            .for_each(|(tail, file)| tail.catch_up(&sessions, file, false));
        let has_failed = |run: &HookRun| run.ending >= Ending::Failed && run.at >= since;
        let mut failing = Vec::new();
        if files
            .iter()
            .any(|(tail, _)| tail.runs.values().any(has_failed))
        {
            let subject =
                Subject::read(root, caller.clone(), &request.core.scratch, &request.cancel)?;
            let redactor = subject.redactor(&request.context);
            for (folder, run) in last_runs(&subject, &files)
                .into_iter()
                .filter(|(_, run)| has_failed(run))
            {
                let is_it = |hook: &&lab_agents::model::Hook| {
                    hook.event_name == run.event_name && hook.label() == run.hook
                };
                let Some(hook) = subject
                    .settings
                    .active_hooks()
                    .find(is_it)
                    .filter(|hook| subject.guards(hook))
                else {
                    continue;
                };
                // A hook that passes in silence leaves no trace, but the call that it passed does.
                let has_passed_since = |(tail, file): &mut (Tail, Transcript)| {
                    if file.modified < run.at || tail.folder.as_ref() != Some(&folder) {
                        return false;
                    }
                    tail.catch_up(&sessions, file, true);
                    tail.calls
                        .get(&[run.tool.clone(), run.surface.clone()])
                        .is_some_and(|began| *began > run.at)
                };
                let is_known = failing
                    .iter()
                    .any(|known: &Failing| known.command == redactor.text(&run.hook));
                if is_known
                    || !run.tool.is_empty()
                        && hook.filter().is_empty()
                        && files.par_iter_mut().any(has_passed_since)
                {
                    continue;
                }
                let command = redactor.text(&run.hook);
                failing.push(Failing {
                    name: short(&command),
                    command,
                    at: timestamp(run.at),
                    timed_out: run.ending == Ending::TimedOut,
                    exit: run.exit,
                });
            }
        }
        if !files.is_empty() {
            projects.insert(
                root.to_owned(),
                files
                    .into_iter()
                    .map(|(tail, file)| (file.path, tail))
                    .collect(),
            );
        }
        Ok(failing)
    }
}

/// The last run of each hook on each surface, in each folder that still exists. The newest comes first.
fn last_runs(subject: &Subject, files: &[(Tail, Transcript)]) -> Vec<(String, HookRun)> {
    let mut by_folder = HashMap::<&String, Vec<HookRun>>::new();
    for (tail, _) in files {
        if let Some(folder) = &tail.folder {
            by_folder
                .entry(folder)
                .or_default()
                .extend(tail.runs.values().cloned());
        }
    }
    let mut last = HashMap::new();
    for (folder, runs) in by_folder
        .into_iter()
        .filter(|(folder, _)| Path::new(folder).is_dir())
    {
        for run in hooks::distinct(subject, runs.into_iter()) {
            let key = (
                folder,
                run.event_name.clone(),
                run.hook.clone(),
                run.surface.clone(),
            );
            last.insert(key, (folder.clone(), run));
        }
    }
    let mut last: Vec<_> = last.into_values().collect();
    last.sort_by_key(|(_, run)| std::cmp::Reverse(run.at));
    last
}
