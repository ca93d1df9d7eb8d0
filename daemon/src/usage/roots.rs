//! The folders of transcripts that callers have named.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use lab_agents::transcripts::Transcripts;
use lab_agents::{AGENTS, Agent};
use lab_protocol::usage::Folder;
use lab_protocol::{Context, Result};
use rusqlite::params;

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
        let below = self.format().trees(&self.folder.path).iter();
        below.map(|name| self.folder.path.join(name).components().collect())
    }

    pub fn format(&self) -> &'static dyn Transcripts {
        format_of(&self.folder.agent).expect("a root is of an agent whose transcripts Lab reads")
    }

    pub fn exists(&self) -> bool {
        self.trees().any(|tree| tree.exists())
    }
}

/// Keeps two threads from both reading a whole folder, and lets the second show the first's progress.
#[derive(Default)]
pub struct Turn {
    pub lock: Mutex<()>,
    pub bytes_read: AtomicU64,
    pub bytes_to_read: AtomicU64,
    /// How many transcripts it had when it was last read whole.
    pub files: AtomicUsize,
    /// Where the transcripts of each session that was lately asked about are.
    pub places: Mutex<std::collections::HashMap<String, Vec<PathBuf>>>,
}

pub type Turns = std::collections::HashMap<i64, Arc<Turn>>;

/// The caller's folders, whether or not they exist yet.
pub fn folders_of(caller: &Context) -> Vec<Folder> {
    let mut folders = Vec::new();
    for agent in AGENTS {
        for path in agent
            .transcripts
            .folders(caller)
            .into_iter()
            .flat_map(|path| caller.path(path))
        {
            let folder = Folder {
                agent: agent.id.into(),
                path: lab_base::paths::real_path(&path),
            };
            if folder.path.to_str().is_some() && !folders.contains(&folder) {
                folders.push(folder);
            }
        }
    }
    folders.sort_by(|a: &Folder, b| a.agent.cmp(&b.agent));
    folders
}

fn format_of(agent: &str) -> Option<&'static dyn Transcripts> {
    Some(Agent::named(agent).ok()?.transcripts)
}

pub fn all(db: &Connection) -> Result<Vec<Root>> {
    let mut query = db.prepare_cached("SELECT id, agent, path FROM usage_roots ORDER BY id")?;
    let mut roots = Vec::new();
    for row in query.query_map([], |row| <(i64, String, String)>::try_from(row))? {
        let (id, agent, path) = row?;
        if format_of(&agent).is_some() {
            roots.push(Root {
                id,
                folder: Folder {
                    agent,
                    path: path.into(),
                },
            });
        }
    }
    Ok(roots)
}

/// The known roots among `folders`; all of them for a caller that named none.
pub fn among(db: &Connection, folders: &[Folder]) -> Result<Vec<Root>> {
    Ok(all(db)?
        .into_iter()
        .filter(|root| folders.is_empty() || folders.contains(&root.folder))
        .collect())
}

pub fn remember(db: &Connection, folders: &[Folder]) -> Result<()> {
    let mut insert =
        db.prepare_cached("INSERT OR IGNORE INTO usage_roots (agent, path) VALUES (?, ?)")?;
    for folder in folders {
        insert.execute(params![folder.agent, folder.path.to_string_lossy()])?;
    }
    Ok(())
}
