//! Which tool calls to classify, and against what.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use lab_harness::activity::Landmark;

use crate::usage::facts::Millis;

#[derive(Debug, Default)]
pub struct Interest {
    /// Older history is spared the work.
    pub since: Millis,
    pub tasks: Vec<Watched>,
}

/// One task's landmarks. They say nothing of another session in another folder, which may be at work
/// on the very files that are hidden from this task.
#[derive(Debug)]
pub struct Watched {
    pub time: RangeInclusive<Millis>,
    pub worktree: PathBuf,
    pub sessions: Vec<String>,
    pub landmarks: Vec<Landmark>,
}

/// Who made a tool call or got its result, where and when.
#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub session: &'a str,
    pub cwd: &'a str,
    pub at: Millis,
}

impl Interest {
    pub fn landmarks(&self, scene: Scene) -> Vec<&Landmark> {
        let applies = |task: &&Watched| {
            task.time.contains(&scene.at)
                && (task.sessions.iter().any(|session| session == scene.session)
                    || Path::new(scene.cwd).starts_with(&task.worktree))
        };
        self.tasks.iter().filter(applies).flat_map(|task| &task.landmarks).collect()
    }
}
