//! One call, as its handler sees it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use lab_base::redact::Redactor;
use lab_protocol::{Context, Progress, Project, Result};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::connection::Caller;
use super::replay::Key;
use crate::Daemon;
use crate::store::Connection;

pub struct Request {
    pub daemon: Arc<Daemon>,
    /// Empty if the caller sent none.
    pub context: Context,
    /// Cancelled when the daemon is stopped, or a streaming caller hangs up.
    pub cancel: CancellationToken,
    pub(super) key: Option<Key>,
    pub(super) redactor: OnceLock<Redactor>,
    pub(super) listener: Option<Caller>,
}

impl Request {
    /// A request that the daemon makes of itself, for background work.
    pub fn internal(daemon: &Arc<Daemon>, context: Context) -> Self {
        Self {
            daemon: daemon.clone(),
            context,
            cancel: daemon.life.stopping.child_token(),
            key: None,
            redactor: OnceLock::new(),
            listener: None,
        }
    }

    /// What every text of this call passes before it is stored.
    pub fn redactor(&self) -> &Redactor {
        self.redactor.get_or_init(|| Redactor::new(&self.context))
    }

    /// The project that holds `folder`.
    pub fn project(&self, folder: impl AsRef<Path>) -> Result<Project> {
        Ok(Project::of(&self.context.folder(folder)?))
    }

    /// The environment for a user's program: the caller's, or for a caller that sent none, the
    /// daemon's own, which says only where tools are.
    pub fn env(&self) -> BTreeMap<String, String> {
        if self.context.env.is_empty() { Context::capture().env } else { self.context.env.clone() }
    }

    /// Tells a streaming caller how the call is going. A caller that does not read loses progress,
    /// and holds up nothing.
    pub fn progress(&self, progress: Progress) {
        if let Some(caller) = &self.listener {
            caller.notify(progress);
        }
    }

    /// The write that completes the call. `write` returns the method's reply, which is stored in the
    /// same transaction if the call has a `request_id`.
    pub fn commit<T: Serialize>(&self, write: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.daemon.store.write(|db| {
            let reply = write(db)?;
            if let Some(key) = &self.key {
                key.remember(db, &reply)?;
            }
            Ok(reply)
        })
    }
}
