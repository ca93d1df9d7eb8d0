//! The API that a project programs against: its current inventory, and those of older versions.

mod inventory;
pub mod table;

use std::path::{Path, PathBuf};

pub use inventory::Inventory;
pub(crate) use inventory::{Member, Type, likeness, simple};
use lab_base::paths;
use lab_protocol::Result;
use serde::Deserialize;

/// Matches the usual names of an inventory and of an API's documentation, in lower case.
pub const USUAL_NAMES: &str = r"api-surface[^/\s]*\.tsv|revitapi\w*\.xml|\.chm\b";

/// A project's inventories.
#[derive(Default)]
pub struct Api {
    pub current: Option<Inventory>,
    /// Newest first.
    pub previous: Vec<Inventory>,
}

/// The inventories that a project names.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ApiTable {
    inventory: Option<String>,
    previous: Vec<String>,
}

impl ApiTable {
    /// Reads the inventories of the project in `folder`.
    pub fn read(&self, folder: &Path) -> Result<Api> {
        let (current, previous) = self.files(folder);
        let mut previous: Vec<Inventory> = previous
            .iter()
            .map(|path| table::read(path))
            .collect::<Result<_>>()?;
        previous.sort_by_key(|older| std::cmp::Reverse(numbers(&older.version)));
        Ok(Api {
            current: current.map(|path| table::read(&path)).transpose()?,
            previous,
        })
    }

    /// The current inventory and the older ones: those that are named, or else the folder's
    /// `api-surface*.tsv`, of which the highest is current.
    pub fn files(&self, folder: &Path) -> (Option<PathBuf>, Vec<PathBuf>) {
        let mut previous: Vec<PathBuf> = self
            .previous
            .iter()
            .map(|path| paths::typed_in(folder, path))
            .collect();
        let mut current = self
            .inventory
            .as_ref()
            .map(|path| paths::typed_in(folder, path));
        if current.is_none() && previous.is_empty() {
            let name = |path: &PathBuf| {
                path.file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .to_lowercase()
            };
            let files = std::fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path());
            previous = files
                .filter(|path| lab_base::wildcard::matches_text("api-surface*.tsv", &name(path)))
                .collect();
            previous.sort_by_key(|path| numbers(&name(path)));
            current = previous.pop();
        }
        (current, previous)
    }
}

fn numbers(text: &str) -> Vec<u64> {
    text.split(|c: char| !c.is_ascii_digit())
        .filter_map(|digits| digits.parse().ok())
        .collect()
}
