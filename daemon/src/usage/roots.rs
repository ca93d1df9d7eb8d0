//! The folders of transcripts that callers have named.

use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};

use lab_protocol::usage::{Agent, Folder};
use lab_protocol::{Context, Result};
use rusqlite::params;

use super::read::transcript_folders;
use crate::core::store::Connection;

/// A folder as the database knows it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Root {
    pub id: i64,
    pub folder: Folder,
}

impl Root {
    /// The folders that hold the transcripts themselves.
    pub fn trees(&self) -> impl Iterator<Item = PathBuf> {
        let below = transcript_folders(self.folder.agent).iter();
        below.map(|name| self.folder.path.join(name).components().collect())
    }

    pub fn exists(&self) -> bool {
        self.trees().any(|tree| tree.is_dir())
    }
}

/// Keeps two threads from both reading a whole folder, and lets the second show the first's progress.
#[derive(Default)]
pub struct Turn {
    pub lock: Mutex<()>,
    pub bytes_read: AtomicU64,
    pub bytes_to_read: AtomicU64,
}

pub type Turns = std::collections::HashMap<i64, Arc<Turn>>;

/// The caller's folders, whether or not they exist yet.
pub fn folders_of(caller: &Context) -> Vec<Folder> {
    let named = |variable| {
        let text = caller.var(variable)?;
        text.strip_prefix("~/").map_or(Some(text.into()), |rest| Some(caller.home_dir()?.join(rest)))
    };
    let in_home = |path: &str| Some(caller.home_dir()?.join(path));
    let codex = named("CODEX_HOME").or_else(|| in_home(".codex"));
    let pi = named("PI_CODING_AGENT_SESSION_DIR")
        .or_else(|| Some(named("PI_CODING_AGENT_DIR").or_else(|| in_home(".pi/agent"))?.join("sessions")));
    let claude = caller.config_dirs.iter().map(|path| (Agent::Claude, Some(path.clone())));
    let mut folders = Vec::new();
    for (agent, path) in claude.chain([(Agent::Codex, codex), (Agent::Pi, pi)]) {
        let folder =
            path.and_then(|path| caller.path(path).ok()).map(|path| Folder { agent, path: real(&path) });
        folders.extend(folder.filter(|folder| folder.path.to_str().is_some() && !folders.contains(folder)));
    }
    folders
}

/// The same path before a folder is created, while it exists, and after it is deleted.
pub fn real(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real(parent).join(name),
        _ => path.to_owned(),
    })
}

pub fn all(db: &Connection) -> Result<Vec<Root>> {
    let mut query = db.prepare_cached("SELECT id, agent, path FROM usage_roots ORDER BY id")?;
    let mut roots = Vec::new();
    for row in query.query_map([], |row| <(i64, String, String)>::try_from(row))? {
        let (id, name, path) = row?;
        let agent = Agent::ALL.into_iter().find(|agent| agent.name() == name);
        roots.extend(agent.map(|agent| Root { id, folder: Folder { agent, path: path.into() } }));
    }
    Ok(roots)
}

/// The known roots among `folders`; all of them for a caller that named none.
pub fn among(db: &Connection, folders: &[Folder]) -> Result<Vec<Root>> {
    Ok(all(db)?.into_iter().filter(|root| folders.is_empty() || folders.contains(&root.folder)).collect())
}

pub fn remember(db: &Connection, folders: &[Folder]) -> Result<()> {
    let mut insert = db.prepare_cached("INSERT OR IGNORE INTO usage_roots (agent, path) VALUES (?, ?)")?;
    for folder in folders {
        insert.execute(params![folder.agent.name(), folder.path.to_string_lossy()])?;
    }
    Ok(())
}
