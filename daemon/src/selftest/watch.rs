//! Reruns a registered harness's selftest when its files change, and says which brake died after what.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lab_protocol::selftest::{Death, GetStatus, Harness, Run, Status, Verdict, Watch};
use lab_protocol::{Error, Result};
use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::history;
use super::past::failing::Follower;
use super::subject::{Caller, Subject};
use super::team::Team;
use crate::core::process::confinement_in_force;
use crate::core::store::{Connection, locked};
use crate::core::{Core, Request};

/// An editor saves in several steps. They are over when nothing has happened for this long.
const QUIET: Duration = Duration::from_millis(150);
/// How often to look anyway, when the system refuses a watch.
const POLL: Duration = Duration::from_secs(10);
const SHOWN_RUNS: usize = 20;

pub struct SelftestJob {
    core: Arc<Core>,
    /// Wakes the thread that follows the watched folders, with a path that has changed, or for a look at all.
    wake: Sender<Option<PathBuf>>,
    /// One rerun at a time, so that a change is recorded once.
    rerunning: Mutex<()>,
    sessions: Follower,
}

impl SelftestJob {
    pub fn start(core: &Arc<Core>) -> Result<Arc<Self>> {
        let (wake, woken) = mpsc::channel();
        let job = Arc::new(Self {
            core: core.clone(),
            wake,
            rerunning: Mutex::default(),
            sessions: Follower::default(),
        });
        if !core.store.read(history::watches)?.is_empty() {
            job.wake(None);
        }
        let follower = job.clone();
        std::thread::spawn(move || follow(&follower, &woken));
        Ok(job)
    }

    fn wake(&self, changed: Option<&Path>) {
        // The thread has ended only if the daemon is stopping.
        let _ = self.wake.send(changed.map(Path::to_owned));
    }
}

pub fn watch(job: &SelftestJob, request: &Request, call: Watch) -> Result<Harness> {
    let _alone = locked(&job.rerunning);
    let harness = if call.remove {
        // The folder may be gone, which is a good reason to stop watching it.
        let dir = request
            .context
            .folder(&call.dir)
            .or_else(|_| request.context.path(&call.dir))?;
        request.commit(|db| match history::unwatch(db, &dir)? {
            true => describe(db, &dir, false, Vec::new()),
            false => Err(Error::refused(format!("{} is not watched", dir.display()))
                .hint("`lab status` lists the folders that are")),
        })?
    } else {
        let dir = request.context.folder(&call.dir)?;
        let mut caller = Caller::new(&request.context, request.env());
        let team = Team::read(
            &dir,
            None,
            false,
            &caller,
            &job.core.scratch,
            &request.cancel,
        )?;
        caller.withheld.retain(|name| {
            team.subjects
                .iter()
                .flat_map(Subject::hooks)
                .any(|(_, source)| source.text.contains(name))
        });
        let files = team.digests();
        let report = team.run(false, None)?;
        request.commit(|db| {
            history::add(db, &report, &files)?;
            history::watch(db, &dir, &caller)?;
            describe(db, &dir, true, Vec::new())
        })?
    };
    job.wake(Some(&harness.dir));
    Ok(harness)
}

pub fn status(job: &SelftestJob, request: &Request, call: GetStatus) -> Result<Status> {
    let watches = job.core.store.read(history::watches)?;
    let mut chosen: Vec<(PathBuf, Caller, bool)> = watches
        .into_iter()
        .map(|(dir, caller)| (dir, caller, true))
        .collect();
    // The harness that is asked about or, with no question, the caller's own.
    let folder = call
        .dir
        .map(|dir| request.context.folder(dir))
        .transpose()?;
    let mut only_if_failing = false;
    if let Some(dir) = folder.clone().or_else(|| request.context.folder(".").ok()) {
        let tested = job.core.store.read(|db| {
            Ok(dir
                .ancestors()
                .find(|dir| history::tested(db, dir).is_ok_and(|files| files.is_some())))
        })?;
        let top = tested.map_or_else(|| super::past::top(request, &dir), Path::to_owned);
        chosen.retain(|(own, ..)| folder.is_none() || *own == top);
        if chosen.iter().all(|(own, ..)| *own != top) && top.parent().is_some() {
            only_if_failing = folder.is_none() || tested.is_none();
            chosen.push((top, Caller::new(&request.context, request.env()), false));
        }
    }
    let mut harnesses = Vec::new();
    for (dir, caller, watched) in chosen {
        let failing = job.sessions.failing(request, &dir, &caller)?;
        if !watched && only_if_failing && failing.is_empty() {
            continue;
        }
        let (untested, _) = catch_up(job, &dir, caller, watched && !call.cached)?;
        let mut harness = job
            .core
            .store
            .read(|db| describe(db, &dir, watched, untested))?;
        if harness.checked.is_none() {
            harness.untested.clear();
        }
        harnesses.push(Harness {
            ok: harness.ok && failing.is_empty(),
            failing,
            ..harness
        });
    }
    Ok(Status {
        ok: harnesses.iter().all(|harness| harness.ok),
        harnesses,
    })
}

/// Compares the files with the last run's, and reruns if it may. Returns the changes that remain
/// untested, and the folders in which the next change can happen.
fn catch_up(
    job: &SelftestJob,
    dir: &Path,
    caller: Caller,
    rerun: bool,
) -> Result<(Vec<String>, Vec<PathBuf>)> {
    let _alone = rerun.then(|| locked(&job.rerunning));
    let read = || {
        Team::read(
            dir,
            None,
            false,
            &caller,
            &job.core.scratch,
            &job.core.life.stopping,
        )
    };
    let team = read()?;
    let files = team.digests();
    let folders = files
        .keys()
        .flat_map(|file| {
            [
                dunce::canonicalize(dir.join(file)).ok(),
                Some(dir.join(file)),
            ]
        })
        .flatten();
    let folders = folders
        .filter_map(|file| {
            file.ancestors()
                .skip(1)
                .find(|folder| folder.is_dir())
                .map(Path::to_owned)
        })
        .collect();
    let changed = history::changed(
        dir,
        &job.core
            .store
            .read(|db| history::tested(db, dir))?
            .unwrap_or_default(),
        &files,
    );
    let layout = &team.subjects[0].harness.layout;
    let is_data = |file: &String| {
        layout
            .instructions
            .iter()
            .chain(
                [
                    &layout.features,
                    &layout.progress,
                    &layout.handoff,
                    &layout.contract,
                ]
                .into_iter()
                .flatten(),
            )
            .any(|own| own == file)
    };
    let enforced = confinement_in_force();
    // A pull or an agent can change a hook. Where nothing confines it, running it takes the user's word.
    let is_safe = enforced.writes && enforced.sockets || changed.iter().all(is_data);
    if changed.is_empty() || !rerun || !dir.is_dir() || !is_safe {
        return Ok((changed, folders));
    }
    let report = team.run(false, None)?;
    // Someone was still writing, and the result describes no one state of the files.
    let now = read()?.digests();
    if now != files || !report.tree_intact && enforced.writes {
        job.wake(Some(dir));
        return Ok((changed, folders));
    }
    job.core
        .store
        .write(|db| history::add(db, &report, &files))?;
    Ok((Vec::new(), folders))
}

fn describe(db: &Connection, dir: &Path, watched: bool, untested: Vec<String>) -> Result<Harness> {
    let mut history = history::runs(db, dir)?;
    let dead = deaths(&history);
    history.truncate(SHOWN_RUNS);
    let last = history.first();
    Ok(Harness {
        dir: dir.to_owned(),
        watched,
        ok: last.is_some_and(|run| run.ok) && untested.is_empty(),
        checked: last.map(|run| run.at),
        biting: last.map_or(0, |run| {
            run.verdicts
                .values()
                .filter(|verdict| **verdict == Verdict::Bites)
                .count()
        }),
        untested,
        dead,
        failing: Vec::new(),
        history,
    })
}

/// `runs` is newest first.
fn deaths(runs: &[Run]) -> Vec<Death> {
    let ids: BTreeSet<&String> = runs.iter().flat_map(|run| run.verdicts.keys()).collect();
    let death = |id: &String| {
        let verdict = |run: &Run| run.verdicts.get(id).copied().unwrap_or(Verdict::Skipped);
        let last_bite = runs.iter().position(|run| verdict(run) == Verdict::Bites);
        let first = match last_bite {
            Some(at) => &runs[at.checked_sub(1)?],
            None => runs
                .iter()
                .take_while(|run| verdict(run) == Verdict::Dead)
                .last()?,
        };
        Some(Death {
            id: id.clone(),
            verdict: verdict(&runs[0]),
            since: first.at,
            after: first.changed.clone(),
        })
    };
    ids.into_iter().filter_map(death).collect()
}

fn follow(job: &SelftestJob, woken: &Receiver<Option<PathBuf>>) {
    // The folders that each watched project has files in.
    let mut armed = BTreeMap::<PathBuf, BTreeSet<PathBuf>>::new();
    let (mut watcher, mut complete) = (None, true);
    loop {
        let first = woken.recv_timeout(if complete { Duration::MAX } else { POLL });
        let mut changed = BTreeSet::from([first.ok().flatten()]);
        changed.extend((0..20).map_while(|_| woken.recv_timeout(QUIET).ok()));
        changed.extend(woken.try_iter());
        let Ok(_work) = job.core.life.begin_work() else {
            return;
        };
        let everywhere = changed.contains(&None);
        // A change to a folder may be its replacement, and one to a file is a change in its folder.
        let touched: BTreeSet<&Path> = changed
            .iter()
            .flatten()
            .flat_map(|path| path.ancestors().take(2))
            .collect();
        if watcher.is_none() {
            watcher = new_watcher(job.wake.clone());
        }
        let mut before = std::mem::take(&mut armed);
        let mut again = BTreeSet::new();
        for (dir, caller) in job.core.store.read(history::watches).unwrap_or_default() {
            let mut own = before.get(&dir).cloned().unwrap_or_default();
            if everywhere
                || touched.contains(&*dir)
                || own.iter().any(|folder| touched.contains(&**folder))
            {
                match catch_up(job, &dir, caller, true) {
                    Ok((_, now)) => {
                        // A change in a folder that was not watched until now would have gone unseen.
                        if std::mem::replace(&mut own, BTreeSet::from_iter(now)) != own {
                            job.wake(Some(&dir));
                        }
                    }
                    Err(_) => {
                        tracing::warn!(dir = %dir.display(), "cannot rerun a watched selftest")
                    }
                }
                again.extend(own.iter().cloned());
            }
            armed.insert(dir, own);
        }
        complete = watcher
            .as_mut()
            .is_some_and(|watcher: &mut RecommendedWatcher| {
                let wanted: BTreeSet<&PathBuf> = armed.values().flatten().collect();
                for folder in std::mem::take(&mut before)
                    .into_values()
                    .flatten()
                    .filter(|old| !wanted.contains(old))
                {
                    // It fails if the folder has gone, and the watch with it.
                    let _ = watcher.unwatch(&folder);
                }
                // A folder that was replaced has the same name and needs a new watch.
                let refused = again
                    .iter()
                    .filter(|folder| watcher.watch(folder, RecursiveMode::NonRecursive).is_err());
                refused.count() == 0 && (complete || everywhere)
            });
    }
}

fn new_watcher(wake: Sender<Option<PathBuf>>) -> Option<RecommendedWatcher> {
    let tell = move |event: notify::Result<notify::Event>| match event {
        // Reading the files is an event too, and must not start the next round.
        Ok(event) if event.kind.is_access() => {}
        Ok(event) if !event.need_rescan() => event
            .paths
            .into_iter()
            .for_each(|path| drop(wake.send(Some(path)))),
        _ => drop(wake.send(None)),
    };
    notify::recommended_watcher(tell).ok()
}

#[cfg(test)]
mod tests {
    use Verdict::{Bites, Dead, Skipped};

    use super::*;

    #[test]
    fn a_death_is_dated_by_the_first_run_after_the_last_bite() {
        let dated = |oldest_first: &[Verdict]| {
            let run = |(second, verdict): (usize, &Verdict)| Run {
                at: jiff::Timestamp::from_second(second as i64).unwrap(),
                ok: false,
                changed: vec![format!("file-{second}")],
                verdicts: [("brake".to_owned(), *verdict)].into(),
                miswired: 0,
                findings: 0,
            };
            let runs: Vec<Run> = oldest_first.iter().enumerate().rev().map(run).collect();
            deaths(&runs).pop().map(|death| {
                (
                    death.since.as_second(),
                    death.after[0].clone(),
                    death.verdict,
                )
            })
        };
        assert_eq!(
            dated(&[Dead, Bites, Skipped, Dead]),
            Some((2, "file-2".into(), Dead))
        );
        assert_eq!(
            dated(&[Bites, Skipped]),
            Some((1, "file-1".into(), Skipped))
        );
        assert_eq!(
            dated(&[Skipped, Dead, Dead]),
            Some((1, "file-1".into(), Dead))
        );
        assert_eq!(dated(&[Dead, Bites]), None);
        assert_eq!(dated(&[Skipped, Skipped]), None);
    }
}
