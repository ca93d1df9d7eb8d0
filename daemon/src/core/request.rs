//! One call, as its handler sees it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use lab_base::redact::Redactor;
use lab_protocol::{Context, Error, Progress, Project, Result};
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
    /// The folder that the call is about, as the caller named it.
    pub folder: PathBuf,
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
            folder: ".".into(),
            redactor: OnceLock::new(),
            listener: None,
        }
    }

    /// What every text of this call passes before it is stored.
    pub fn redactor(&self) -> &Redactor {
        self.redactor.get_or_init(|| {
            let mut redactor = Redactor::new(&self.context);
            if let Ok(folder) = self.context.folder(&self.folder) {
                let Project { root, worktree } = super::project::of(&self.context, &folder);
                // A linked worktree has no copy of the files that git ignores.
                let main = (root != worktree).then_some(&*root);
                let above = folder
                    .ancestors()
                    .take_while(|dir| dir.starts_with(&worktree));
                above
                    .chain(main)
                    .for_each(|dir| redactor.learn_env_files(dir, 1, |_| false));
            }
            redactor
        })
    }

    /// The project that holds `folder`.
    pub fn project(&self, folder: impl AsRef<Path>) -> Result<Project> {
        Ok(super::project::of(
            &self.context,
            &self.context.folder(folder)?,
        ))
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

    /// A `lab` for hooks and agents to run: the daemon's own, or if that was deleted, the caller's.
    pub fn own_program(&self) -> Result<PathBuf> {
        // Linux names a replaced executable so.
        let own = PathBuf::from(
            std::env::current_exe()?
                .to_string_lossy()
                .trim_end_matches(" (deleted)"),
        );
        if own.is_file() {
            return Ok(own);
        }
        which::which_in("lab", self.tools().var("PATH"), "/").map_err(|_| {
            Error::failed(format!(
                "{}, which started the daemon, is gone, and no `lab` is on PATH",
                own.display()
            ))
            .hint("run `lab daemon stop`, and try again")
        })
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
