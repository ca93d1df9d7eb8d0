//! `lab vigilar`: build and run on every save.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use lab_protocol::Result;
use lab_protocol::tasks::{Attempted, BuildTask, RunTask, ShowTask};
use notify::{RecursiveMode, Watcher};

use super::text;
use crate::{Answer, Session, output};

/// An editor saves in several steps.
const SETTLE: Duration = Duration::from_millis(200);
/// Events are only a hint, so the files are compared this often too.
const POLL: Duration = Duration::from_secs(2);
/// Only what people edit counts, so that a test that writes a file does not start itself again.
const SOURCES: &str = "cs csproj props targets sln slnx xaml resx addin fs fsproj vb vbproj rs toml ts tsx mts js jsx mjs cjs py go c cpp h java sh ps1";

fn snapshot(folder: &Path) -> BTreeMap<PathBuf, (Option<SystemTime>, u64)> {
    let mut walk = ignore::WalkBuilder::new(folder);
    let is_made = |name: &str| name == "dist" || lab_stacks::is_generated(name);
    walk.require_git(false).filter_entry(move |entry| {
        entry.depth() == 0 || !is_made(&entry.file_name().to_string_lossy())
    });
    let is_source = |path: &Path| {
        path.extension()
            .is_some_and(|end| SOURCES.split(' ').any(|own| end.eq_ignore_ascii_case(own)))
    };
    let files = walk
        .build()
        .flatten()
        .filter(|entry| is_source(entry.path()));
    files
        .filter_map(|entry| {
            entry
                .metadata()
                .ok()
                .map(|found| (entry.into_path(), (found.modified().ok(), found.len())))
        })
        .collect()
}

/// Ends when the task is closed. Under `--json` it prints its attempts then, as one list.
pub fn run(session: &mut Session, run: &RunTask) -> Result<Answer> {
    let (project, id) = (run.project.clone(), run.id.clone());
    let show = ShowTask {
        project: project.clone(),
        id: id.clone(),
        trial: None,
    };
    let build = BuildTask {
        project,
        id,
        timeout: None,
        watched: true,
    };
    let task = session.call(&show)?;
    let (sender, events) = mpsc::sync_channel(1);
    let notice = move |event: notify::Result<notify::Event>| {
        if !event.is_ok_and(|event| event.kind.is_access()) {
            let _ = sender.try_send(());
        }
    };
    let mut watcher = notify::recommended_watcher(notice).ok();
    let _ = watcher
        .as_mut()
        .map(|watcher| watcher.watch(&task.folder, RecursiveMode::Recursive));

    let mut attempts = Vec::new();
    loop {
        let seen = snapshot(&task.folder);
        let mut tell = |session: &Session, made: Attempted| {
            let passed = made.attempt.ok == Some(true);
            if session.json {
                attempts.push(made)
            } else {
                session.show(&made, text::attempted)?
            }
            Result::<bool>::Ok(passed)
        };
        let can_build = task.build_command.is_some() || task.run_command.is_none();
        let built = if can_build {
            session.call(&build).and_then(|made| tell(session, made))
        } else {
            Ok(true)
        };
        let ran = built.and_then(|built| {
            if built {
                session.call(run).and_then(|made| tell(session, made))
            } else {
                Ok(false)
            }
        });
        match ran {
            Err(error) if task.outcome.is_some() => return Err(error),
            Err(error) => {
                anstream::eprintln!(
                    "{} {}",
                    output::red("error:"),
                    output::plain(&error.to_string())
                )
            }
            Ok(_) => {}
        }
        eprintln!(
            "Watching {} for changes. Ctrl-C ends it.",
            task.folder.display()
        );
        while snapshot(&task.folder) == seen {
            if events.recv_timeout(POLL) == Err(mpsc::RecvTimeoutError::Disconnected) {
                std::thread::sleep(POLL);
            }
            std::thread::sleep(SETTLE);
        }
        if session.call(&show)?.outcome.is_some() {
            session.show(&attempts, |_| {
                format!("{} is closed.", output::plain(&task.id))
            })?;
            return Ok(Answer::Yes);
        }
    }
}
