//! `lab vigilar`: build and run on every save.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use lab_protocol::Result;
use lab_protocol::tasks::{Attempted, BuildTask, OpenTasks, RunTask, ShowTask};
use lab_stacks::sources::{self, Role};
use notify::{RecursiveMode, Watcher};

use super::text;
use crate::{Answer, Session, output};

/// An editor saves in several steps.
const SETTLE: Duration = Duration::from_millis(200);
/// Events are only a hint, so the files are compared this often too.
const POLL: Duration = Duration::from_secs(2);

/// Only code counts, so that a test that writes a file does not start itself again.
fn snapshot(folder: &Path) -> BTreeMap<PathBuf, Option<String>> {
    let is_code = |path: &PathBuf| {
        let inside = path.strip_prefix(folder).unwrap_or(path);
        Role::of(&lab_base::paths::text(inside)) == Role::Code
            && !inside.iter().any(|part| part == "dist")
    };
    let code = sources::files(folder).filter(is_code);
    code.map(|path| (path.clone(), lab_base::file::stamp(&path)))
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
    let open = OpenTasks {
        project: project.clone(),
    };
    let build = BuildTask {
        project,
        id,
        watched: true,
        ..BuildTask::default()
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
        let is_open = |session: &mut Session| {
            Result::<bool>::Ok(session.call(&open)?.iter().any(|open| open.uid == task.uid))
        };
        while is_open(session)? && snapshot(&task.folder) == seen {
            if events.recv_timeout(POLL) == Err(mpsc::RecvTimeoutError::Disconnected) {
                std::thread::sleep(POLL);
            }
            std::thread::sleep(SETTLE);
        }
        if !is_open(session)? {
            session.show(&attempts, |_| {
                format!("{} is closed.", output::plain(&task.id))
            })?;
            return Ok(Answer::Yes);
        }
    }
}
