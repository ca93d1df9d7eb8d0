//! Where a checkpoint was recorded, and whether its work is in a checkout.
//!
//! A checkpoint is usually recorded before its commit, so the commit that was checked out says little. Its work is the
//! next commit on its branch, which the reflog names. That is in a checkout if it is an ancestor, or if a commit there
//! changes the same lines. Git forgets both in time, so what it showed is stored.

mod history;
mod judge;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};

use history::Marks;
pub use history::{Head, mark, sample};
pub use judge::{Verdict, judge};
use lab_protocol::{Checkout, Project};
use serde::{Deserialize, Serialize};

use crate::core::Request;
use crate::core::git::{Git, TRUNKS};
use crate::core::store::locked;

/// The state of a checkout when something was recorded in it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Moment {
    worktree: PathBuf,
    /// Empty if it was detached.
    pub branch: String,
    pub commit: String,
    /// Work is merged into this branch, so what is recorded on it is about the code as committed.
    is_trunk: bool,
    /// The commit is the branch's own work, and not only where it began.
    is_own: bool,
    /// The time of the reflog's last entry, and how many entries had that time.
    at: i64,
    steps: usize,
    /// The cited lines that the commit lacked.
    pub pending: Marks,
}

/// What git has shown of the work of a moment.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fate {
    /// The branch that the work went on in, if it has another name.
    branch: Option<String>,
    /// The first commit of the work and the latest, and the lines of each.
    work: Vec<(String, Marks)>,
    /// Commits that have the work in them.
    landed: Vec<String>,
    /// The commit whose history was last searched for it.
    searched: Option<String>,
}

pub struct Origin {
    pub id: i64,
    pub moment: Moment,
    pub fate: Fate,
}

/// What is known of a checkout until its HEAD moves.
pub struct Position {
    pub stamp: String,
    pub head: Option<Head>,
    recording: OnceLock<Option<Moment>>,
    author: OnceLock<Option<String>>,
}

#[derive(Default)]
pub struct Positions(Mutex<Option<Arc<Position>>>);

impl Positions {
    pub fn now(&self, request: &Request, project: &Project) -> Arc<Position> {
        let checkout = Checkout::at(&project.worktree);
        let (stamp, mut last) = (
            checkout.as_ref().map(Head::stamp).unwrap_or_default(),
            locked(&self.0),
        );
        last.take_if(|last| last.stamp != stamp);
        let ask = || {
            let head = checkout
                .and_then(|checkout| Head::ask(&Git::new(request, &project.worktree), &checkout));
            Arc::new(Position {
                stamp,
                head,
                recording: OnceLock::new(),
                author: OnceLock::new(),
            })
        };
        last.get_or_insert_with(ask).clone()
    }
}

impl Position {
    /// `None` outside git, and before the first commit.
    pub fn moment(&self, request: &Request, project: &Project) -> Option<Moment> {
        let ask = || {
            let (git, Head { commit, branch }) =
                (Git::new(request, &project.worktree), self.head.clone()?);
            let steps = history::reflog(&git, "HEAD");
            let at = steps.last().map_or(0, |last| last.at);
            let is_trunk = if branch.is_empty() {
                project.worktree == project.root
            } else {
                is_trunk(&git, &branch)
            };
            let own = if branch.is_empty() {
                "HEAD".to_owned()
            } else {
                format!("refs/heads/{branch}")
            };
            let is_own = !is_trunk
                && history::reflog(&git, &own).last().is_some_and(|last| {
                    match last.said.strip_prefix("branch: Created from ") {
                        Some(start) => start.ends_with(&format!("/{branch}")),
                        None => !branch.is_empty() || last.is_commit(),
                    }
                });
            let steps = steps.iter().filter(|step| step.at >= at).count();
            Some(Moment {
                worktree: project.worktree.clone(),
                branch,
                commit,
                is_trunk,
                is_own,
                at,
                steps,
                pending: Vec::new(),
            })
        };
        self.recording.get_or_init(ask).clone()
    }

    /// The name that git would put on a commit.
    pub fn author(&self, request: &Request, project: &Project) -> Option<String> {
        let configured = || {
            Git::new(request, &project.worktree)
                .line(&["config", "--get", "user.name"])
                .ok()
        };
        match request.context.var("GIT_AUTHOR_NAME") {
            _ if self.stamp.is_empty() => None,
            Some(name) => Some(name.to_owned()),
            None => self.author.get_or_init(configured).clone(),
        }
    }
}

fn is_trunk(git: &Git, branch: &str) -> bool {
    TRUNKS.contains(&branch)
        || git
            .trunks()
            .is_ok_and(|trunks| trunks.contains(&format!("origin/{branch}")))
}
