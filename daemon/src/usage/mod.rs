//! Token counts and their cost.
//!
//! `read` turns transcripts into facts, `index` merges them into the database, and `report` and `span`
//! sum them by period and by task.

mod facts;
mod health;
mod index;
mod prices;
mod read;
mod report;
mod roots;
mod rows;
pub mod span;
mod sum;
mod sync;
mod watch;

use std::sync::{Arc, Mutex, OnceLock, mpsc};

use lab_protocol::{Cause, Context, Result};

use crate::Daemon;
use crate::rpc::Methods;

pub fn register(methods: &mut Methods) {
    methods.add(report::report);
    methods.add(health::check);
}

#[derive(Default)]
pub struct State {
    turns: Mutex<roots::Turns>,
    cells: Mutex<report::Cache>,
    watcher: OnceLock<mpsc::Sender<watch::Message>>,
    listeners: Mutex<Vec<span::Listener>>,
}

impl State {
    fn tell(&self, message: watch::Message) {
        if let Some(watcher) = self.watcher.get() {
            // The watcher has ended only if the daemon is stopping.
            let _ = watcher.send(message);
        }
    }
}

/// Runs before the daemon listens.
pub fn start(daemon: &Arc<Daemon>) -> Result<()> {
    let (sender, messages) = mpsc::channel();
    daemon.usage.watcher.get_or_init(|| sender.clone());
    daemon.usage.tell(watch::Message::Roots);
    let daemon = daemon.clone();
    let watcher = std::thread::Builder::new().name("transcripts".into());
    watcher.spawn(move || watch::run(&daemon, sender, &messages)).map(drop).cannot("start a thread")
}

/// Sees the context of every call before its handler does. Only a new folder costs a write.
pub fn notice(daemon: &Arc<Daemon>, context: &Context) {
    let folders = roots::folders_of(context);
    if !folders.is_empty()
        && let Err(error) = sync::remember(daemon, &folders)
    {
        tracing::warn!(cause = %error.message, "cannot remember a folder of transcripts");
    }
}
