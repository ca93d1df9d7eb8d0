//! Token counts and their cost.
//!
//! `index` merges what the agents' transcripts say into the database, and `report` and `span`
//! sum them by period and by task.

mod health;
mod index;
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
use crate::core::store::{Connection, Filed};
use crate::rpc::Methods;

pub const FILED: &[Filed] = &[
    Filed {
        moves: "worktree = moved(worktree)",
        ..Filed::table("usage_threads")
    },
    Filed {
        moves: "worktree = moved(worktree)",
        ..Filed::table("usage_spans")
    },
];

/// Which trial of its task a span is.
type TrialNumber = fn(&Connection, span::SpanId) -> Result<u32>;

pub struct UsageJob {
    core: Arc<Core>,
    trial_number: TrialNumber,
    turns: Mutex<roots::Turns>,
    cells: Mutex<report::Cache>,
    watcher: mpsc::Sender<watch::Message>,
    listener: OnceLock<span::Listener>,
}

impl UsageJob {
    pub fn start(core: &Arc<Core>, trial_number: TrialNumber) -> Result<Arc<Self>> {
        let (watcher, messages) = mpsc::channel();
        let (turns, cells, listener) = Default::default();
        let job = Arc::new(Self {
            core: core.clone(),
            trial_number,
            turns,
            cells,
            watcher,
            listener,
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

    fn tell(&self, message: watch::Message) {
        // The watcher has ended only if the daemon is stopping.
        let _ = self.watcher.send(message);
    }
}
