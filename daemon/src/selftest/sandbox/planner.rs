//! Walks a real folder and decides, entry by entry, what a sandbox copies, links or leaves out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use lab_base::{paths, text};

const MAX_SPARE_FILE_BYTES: u64 = 256 << 10;
/// The most entries of one folder that are linked one by one.
pub const MAX_LINKS: usize = 200;

pub enum Entry {
    Folder,
    File {
        bytes: Vec<u8>,
        executable: bool,
    },
    /// A link of the project's own, with its target.
    Link(PathBuf),
    /// A link to the real thing.
    Borrowed(PathBuf),
}

pub fn copy(path: &Path) -> Option<Entry> {
    Some(Entry::File {
        bytes: text::read_bytes(path).ok()?,
        executable: cfg!(unix) && which::which(path).is_ok(),
    })
}

pub struct Planner<'a> {
    pub root: &'a Path,
    /// Paths that must be the sandbox's own.
    pub needed: BTreeSet<String>,
    /// The same for any file or folder of one of these names that the planner comes across.
    pub quoted: BTreeSet<String>,
    pub confined: bool,
    /// How many more files that nothing names may be copied, and how many more entries may be counted.
    pub spare: usize,
    pub looks: usize,
    /// `LAB_HOME`, in case it is inside the project.
    pub own_folder: Option<PathBuf>,
    pub entries: BTreeMap<String, Entry>,
    pub left_out: BTreeSet<String>,
}

impl<'a> Planner<'a> {
    pub fn at(root: &'a Path) -> Self {
        Self {
            root,
            needed: BTreeSet::new(),
            quoted: BTreeSet::new(),
            confined: false,
            spare: 0,
            looks: 0,
            own_folder: None,
            entries: BTreeMap::new(),
            left_out: BTreeSet::new(),
        }
    }

    pub fn folder(&mut self, folder: &str) {
        let prefix = if folder.is_empty() {
            String::new()
        } else {
            format!("{folder}/")
        };
        let needed: BTreeSet<String> = self
            .needed
            .iter()
            .filter_map(|path| path.strip_prefix(&prefix)?.split('/').next())
            .map(String::from)
            .collect();
        let listed = fs::read_dir(self.root.join(folder))
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| entry.file_name().into_string().ok());
        let limit = if self.confined {
            MAX_LINKS
        } else {
            self.looks.max(MAX_LINKS)
        };
        let mut others: Vec<String> = listed
            .filter(|name| !needed.contains(name))
            .take(limit + 1)
            .collect();
        if others.len() > limit {
            self.left_out.insert(paths::text(&self.root.join(folder)));
        }
        others.sort();
        for (name, is_needed) in needed
            .into_iter()
            .map(|name| (name, true))
            .chain(others.into_iter().map(|name| (name, false)))
        {
            let (inside, real) = (
                format!("{prefix}{name}"),
                self.root.join(folder).join(&name),
            );
            let Ok(found) = real.symlink_metadata() else {
                continue;
            };
            let is_needed = is_needed || self.quoted.contains(&name);
            // Never copied, and linked on every system: hooks need them, and they can be made again.
            let is_dependency = lab_stacks::is_dependency(&name);
            let entry =
                if name.is_empty() || name == ".git" || self.own_folder.as_ref() == Some(&real) {
                    continue;
                } else if let Ok(target) = real.read_link() {
                    self.link(&inside, &real, target, is_needed)
                } else if found.is_dir()
                    && !is_dependency
                    && name != "worktrees"
                    && (name == "bin" || !lab_stacks::is_generated(&name))
                    && if is_needed {
                        !self.is_better_linked(&inside)
                    } else {
                        self.is_small(&real)
                    }
                {
                    self.folder(&inside);
                    Some(Entry::Folder)
                } else if found.is_file()
                    && (is_needed
                        || folder.contains("hooks")
                        || found.len() <= MAX_SPARE_FILE_BYTES && self.spare > 0)
                {
                    self.spare = self.spare.saturating_sub((!is_needed).into());
                    copy(&real)
                } else {
                    None
                };
            match entry
                .or_else(|| (self.confined || is_dependency).then(|| Entry::Borrowed(real.clone())))
            {
                Some(entry) => drop(self.entries.insert(inside, entry)),
                None => drop(self.left_out.insert(paths::text(&real))),
            }
        }
    }

    /// A link within the project stays within the sandbox. What one leads to outside is copied if it is needed.
    fn link(
        &mut self,
        inside: &str,
        real: &Path,
        target: PathBuf,
        is_needed: bool,
    ) -> Option<Entry> {
        let resolved = paths::real(&paths::text(real));
        match paths::below(&paths::text(self.root), &resolved) {
            Some(own) if cfg!(unix) && (!is_needed || real.is_dir()) => {
                Some(Entry::Link(if target.is_relative() {
                    target
                } else {
                    format!("{}{own}", "../".repeat(inside.matches('/').count())).into()
                }))
            }
            _ if is_needed && real.is_dir() && inside.matches('/').count() < 16 => {
                self.folder(inside);
                Some(Entry::Folder)
            }
            _ => copy(real).filter(|_| is_needed),
        }
    }

    /// A crowded folder that holds nothing to copy is linked whole, so that none of its files is left out.
    /// Hooks write in their own folder and in `logs`.
    fn is_better_linked(&self, inside: &str) -> bool {
        let holds = |path: &String| paths::below(inside, path).is_some_and(|rest| !rest.is_empty());
        self.confined
            && !["hooks", "logs"].contains(&paths::file_name(inside))
            && !self.needed.iter().any(holds)
            && fs::read_dir(self.root.join(inside))
                .is_ok_and(|mut entries| entries.nth(MAX_LINKS).is_some())
    }

    fn is_small(&mut self, folder: &Path) -> bool {
        let limit = self.spare.min(self.looks);
        let count = walkdir::WalkDir::new(folder)
            .into_iter()
            .take(limit + 1)
            .count();
        self.looks = self.looks.saturating_sub(count);
        let small = count <= limit;
        self.spare -= usize::from(small);
        small
    }
}
