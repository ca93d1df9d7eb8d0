//! One call, as its handler sees it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use lab_base::redact::Redactor;
use lab_protocol::{Context, Progress, Project, Result};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::replay::Key;
use crate::core::Core;
use crate::core::store::Connection;

pub type Listener = Box<dyn Fn(Progress) + Send + Sync>;

pub struct Request {
    pub core: Arc<Core>,
    /// Empty if the caller sent none.
    pub context: Context,
    /// Cancelled when the daemon is stopped, or a streaming caller hangs up.
    pub cancel: CancellationToken,
    pub key: Option<Key>,
    /// A streaming caller.
    pub listener: Option<Listener>,
    redactor: OnceLock<Redactor>,
}

impl Request {
    /// A request that the daemon makes of itself, for background work.
    pub fn internal(core: &Arc<Core>, context: Context) -> Self {
        Self {
            core: core.clone(),
            context,
            cancel: core.life.stopping.child_token(),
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
        self.tools().env.clone()
    }

    /// Whose variables those are.
    pub fn tools(&self) -> &Context {
        if self.context.env.is_empty() {
            &self.core.own
        } else {
            &self.context
        }
    }

    /// Tells a streaming caller how the call is going. A caller that does not read loses progress,
    /// and holds up nothing.
    pub fn progress(&self, progress: Progress) {
        if let Some(listener) = &self.listener {
            listener(progress);
        }
    }

    /// The write that completes the call. `write` returns the method's reply, which is stored in the
    /// same transaction if the call has a `request_id`.
    pub fn commit<T: Serialize>(&self, write: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.core.store.write(|db| {
            let reply = write(db)?;
            if let Some(key) = &self.key {
                key.remember(db, &reply)?;
            }
            Ok(reply)
        })
    }
}
