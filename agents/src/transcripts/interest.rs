//! Which tool calls to classify, and against what.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use crate::activity::Marker;
use crate::transcripts::facts::Millis;

/// The tasks whose tool calls are wanted.
#[derive(Debug, Default)]
pub struct Interest {
    /// Older history is spared the work.
    pub since: Millis,
    pub tasks: Vec<Watched>,
    /// Calls are not classified, and their tools and sizes are wanted.
    pub explains: bool,
}

/// One task's markers. They say nothing of another session in another folder, which may be at work
/// on the very files that are hidden from this task.
#[derive(Debug)]
pub struct Watched {
    pub time: RangeInclusive<Millis>,
    pub worktree: PathBuf,
    pub sessions: Vec<String>,
    pub markers: Vec<Marker>,
}

/// Who made a tool call or got its result, where and when.
#[derive(Clone, Copy)]
pub struct CallSite<'a> {
    pub session: &'a str,
    pub cwd: &'a str,
    pub at: Millis,
}

impl Interest {
    /// Those of the tasks that a call may belong to.
    pub fn markers(&self, site: CallSite) -> Vec<&Marker> {
        let applies = |task: &&Watched| {
            task.time.contains(&site.at)
                && (task.sessions.iter().any(|session| session == site.session)
                    || Path::new(site.cwd).starts_with(&task.worktree))
        };
        self.tasks
            .iter()
            .filter(applies)
            .flat_map(|task| &task.markers)
            .collect()
    }
}
