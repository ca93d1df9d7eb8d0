//! Token counts and their cost.
//!
//! `index` merges what the agents' transcripts say into the database, and `report` and `span`
//! sum them by period and by task.

pub mod export;
mod health;
mod index;
mod latest;
mod packs;
mod prices;

mod report;
mod roots;
mod rows;
pub mod span;
mod sum;
mod sync;
mod watch;

use std::sync::{Arc, Mutex, OnceLock, mpsc};

use lab_protocol::{Cause, Context, Result};

use crate::core::Core;
use crate::core::store::{Connection, Filing};
use crate::rpc::Methods;

/// What a forgotten project cost still counts in the totals, under no name.
pub const FILING: Filing = Filing {
    refile: "UPDATE usage_threads SET project = target(), worktree = checkout(worktree) WHERE project = source();
             UPDATE usage_spans SET project = target(), worktree = checkout(worktree) WHERE project = source()",
    forget: "UPDATE usage_threads SET project = '(forgotten)', worktree = '', cwd = id WHERE project = source();
             DELETE FROM usage_marks WHERE span IN (SELECT id FROM usage_spans WHERE project = source());
             DELETE FROM usage_spans WHERE project = source()",
};

/// Which trial of its task a span is.
type TrialNumber = fn(&Connection, span::SpanId) -> Result<u32>;

pub struct UsageJob {
    core: Arc<Core>,
    trial_number: TrialNumber,
    turns: Mutex<roots::Turns>,
    cells: Mutex<report::Cache>,
    watcher: mpsc::Sender<watch::Message>,
    /// Whether every folder of transcripts has its watch.
    is_watching: std::sync::atomic::AtomicBool,
    listener: OnceLock<span::Listener>,
}

impl UsageJob {
    pub fn start(core: &Arc<Core>, trial_number: TrialNumber) -> Result<Arc<Self>> {
        let (watcher, messages) = mpsc::channel();
        let (turns, cells, listener, is_watching) = Default::default();
        let job = Arc::new(Self {
            core: core.clone(),
            trial_number,
            turns,
            cells,
            watcher,
            listener,
            is_watching,
        });
        job.tell(watch::Message::Roots);
        let (thread, follower) = (
            std::thread::Builder::new().name("transcripts".into()),
            job.clone(),
        );
        thread
            .spawn(move || watch::run(&follower, &messages))
            .cannot("start a thread")?;
        Ok(job)
    }

    pub fn register(self: &Arc<Self>, methods: &mut Methods) {
        methods.add_for(self, report::report);
        methods.add_for(self, health::check);
        methods.add_for(self, latest::rebuild);
    }

    /// Sees the context of every call before its handler does. Only a new folder costs a write.
    pub fn notice(&self, context: &Context) {
        let folders = roots::folders_of(context);
        if !folders.is_empty()
            && let Err(error) = sync::remember(self, &folders)
        {
            tracing::warn!(cause = %error.message, "cannot remember a folder of transcripts");
        }
    }

    fn turn(&self, root: &roots::Root) -> Arc<roots::Turn> {
        crate::core::store::locked(&self.turns)
            .entry(root.id)
            .or_default()
            .clone()
    }

    fn tell(&self, message: watch::Message) {
        // The watcher has ended only if the daemon is stopping.
        let _ = self.watcher.send(message);
    }
}
