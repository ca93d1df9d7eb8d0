//! What goes into each sandbox. The harness, the hooks' files and small folders are copied. Where the
//! system keeps hooks from writing outside, the rest is linked, so a large project costs no more than a
//! small one and a hook still finds every file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lab_harness::claude::scripts;
use lab_harness::{place, text};
use lab_protocol::Result;

use super::stand_ins::StandIns;
use crate::process::confinement_in_force;
use crate::selftest::subject::Subject;

const HOOKS: &str = ".claude/hooks";
/// Never copied, and linked on every system: hooks need them, and they can be made again.
const DEPENDENCIES: &[&str] = &["node_modules", ".venv", "venv"];
const NEVER_COPIED: &[&str] = &["target", "obj", "worktrees", "__pycache__"];
/// What interpreters and their version managers keep in the home folder.
const TOOLCHAINS: &[&str] = &[
    ".local/bin",
    ".local/lib",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".local/share/mise",
    ".local/share/pipx",
    ".config/mise",
    ".pyenv",
    ".nvm",
    ".asdf",
    ".tool-versions",
    ".volta",
    ".bun",
    ".deno",
    ".rbenv",
    ".cargo/bin",
    ".npm/_npx",
    ".npm/_cacache",
];
const MAX_SPARE_FILE_BYTES: u64 = 256 << 10;
/// The most entries of one folder that are linked one by one.
pub const MAX_LINKS: usize = 200;
const MAX_CHECKED: usize = 100_000;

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

pub struct Blueprint {
    pub project: BTreeMap<String, Entry>,
    pub home: BTreeMap<String, Entry>,
    /// Real paths that hooks name or might need, and that no sandbox has.
    pub left_out: BTreeSet<String>,
    pub stand_ins: StandIns,
    before: Snapshot,
}

type Snapshot = BTreeMap<PathBuf, Option<(u64, Option<SystemTime>, fs::Permissions)>>;

impl Blueprint {
    pub fn of(subject: &Subject) -> Result<Self> {
        let stand_ins = StandIns::new(subject.scratch)?;
        let confined = confinement_in_force().writes;
        let named = || subject.hooks().flat_map(|(_, source)| &source.paths);
        let inside = named().filter_map(|path| place::below(&subject.scene.cwd, path)).map(String::from);
        let needed = subject.harness.files().into_iter().chain(inside).chain([HOOKS.into()]);
        // Where nothing can be linked safely, much more is copied.
        let (spare, looks) = if confined { (48, 600) } else { (3000, 20_000) };
        let mut planner = Planner {
            root: &subject.root,
            needed: needed.collect(),
            confined,
            spare,
            looks,
            ..Planner::at(&subject.root)
        };
        planner.own_folder = lab_protocol::Home::locate().ok().map(|home| home.path().to_owned());
        planner.folder("");
        let Planner { entries: project, mut left_out, .. } = planner;

        let mut home = BTreeMap::new();
        let places = [(subject.caller.config.as_deref(), ".claude/"), (subject.caller.home.as_deref(), "")];
        for (real, prefix) in places.into_iter().filter_map(|(real, prefix)| Some((real?, prefix))) {
            let toolchains = TOOLCHAINS.iter().filter(|name| prefix.is_empty() && real.join(name).exists());
            home.extend(toolchains.map(|name| (name.to_string(), Entry::Borrowed(real.join(name)))));
            let in_home = named().filter(|path| place::below(&subject.scene.cwd, path).is_none());
            for (path, inside) in
                in_home.filter_map(|path| Some((path, place::below(&place::text(real), path)?)))
            {
                let is_program = scripts::is_script(path) || which::which(path).is_ok();
                let folder = inside.rsplit_once('/').map_or("", |(folder, _)| folder);
                if TOOLCHAINS.iter().any(|name| place::below(name, inside).is_some()) {
                    continue;
                } else if !is_program {
                    left_out.insert(path.clone());
                } else if folder.is_empty() || folder == ".claude" {
                    // The neighbours here are credentials and history.
                    home.extend(copy(Path::new(path)).map(|file| (format!("{prefix}{inside}"), file)));
                } else {
                    let mut planner = Planner {
                        needed: [inside.to_owned()].into(),
                        confined,
                        spare: 200,
                        looks: 600,
                        ..Planner::at(real)
                    };
                    planner.folder(folder);
                    home.extend(
                        planner.entries.into_iter().map(|(path, entry)| (format!("{prefix}{path}"), entry)),
                    );
                }
            }
            left_out.retain(|path| {
                place::below(&place::text(real), path)
                    .is_none_or(|inside| !home.contains_key(&format!("{prefix}{inside}")))
            });
        }
        let mut blueprint = Self { project, home, left_out, stand_ins, before: Snapshot::new() };
        blueprint.before = blueprint.snapshot(&subject.root);
        Ok(blueprint)
    }

    /// The real files that differ from when the blueprint was made.
    pub fn changed(&self, root: &Path) -> Vec<PathBuf> {
        let after = self.snapshot(root);
        let paths: BTreeSet<&PathBuf> = self.before.keys().chain(after.keys()).collect();
        paths.into_iter().filter(|path| self.before.get(*path) != after.get(*path)).cloned().collect()
    }

    /// Under confinement the system vouches for the rest of the tree. Without it, all that git does not ignore is checked.
    fn snapshot(&self, root: &Path) -> Snapshot {
        let depth = confinement_in_force().writes.then_some(1);
        let walk = ignore::WalkBuilder::new(root)
            .hidden(false)
            .git_global(false)
            .max_depth(depth)
            .filter_entry(|entry| entry.file_name() != ".git")
            .build();
        let walked = walk
            .flatten()
            .take(if depth.is_some() { MAX_LINKS * 10 } else { MAX_CHECKED })
            .map(ignore::DirEntry::into_path);
        let state = |path: PathBuf| {
            let found = path.symlink_metadata().ok();
            let state = found.map(|found| {
                if found.is_dir() {
                    (0, None, found.permissions())
                } else {
                    (found.len(), found.modified().ok(), found.permissions())
                }
            });
            (path, state)
        };
        self.project.keys().map(|path| root.join(path)).chain(walked).map(state).collect()
    }
}

pub fn copy(path: &Path) -> Option<Entry> {
    Some(Entry::File {
        bytes: text::read_bytes(path).ok()?,
        executable: cfg!(unix) && which::which(path).is_ok(),
    })
}

struct Planner<'a> {
    root: &'a Path,
    needed: BTreeSet<String>,
    confined: bool,
    /// How many more files that nothing names may be copied, and how many more entries may be counted.
    spare: usize,
    looks: usize,
    /// `LAB_HOME`, in case it is inside the project.
    own_folder: Option<PathBuf>,
    entries: BTreeMap<String, Entry>,
    left_out: BTreeSet<String>,
}

impl<'a> Planner<'a> {
    fn at(root: &'a Path) -> Self {
        Self {
            root,
            needed: BTreeSet::new(),
            confined: false,
            spare: 0,
            looks: 0,
            own_folder: None,
            entries: BTreeMap::new(),
            left_out: BTreeSet::new(),
        }
    }

    fn folder(&mut self, folder: &str) {
        let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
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
        let limit = if self.confined { MAX_LINKS } else { self.looks.max(MAX_LINKS) };
        let mut others: Vec<String> = listed.filter(|name| !needed.contains(name)).take(limit + 1).collect();
        if others.len() > limit {
            self.left_out.insert(place::text(&self.root.join(folder)));
        }
        others.sort();
        for (name, is_needed) in
            needed.into_iter().map(|name| (name, true)).chain(others.into_iter().map(|name| (name, false)))
        {
            let (inside, real) = (format!("{prefix}{name}"), self.root.join(folder).join(&name));
            let Ok(found) = real.symlink_metadata() else { continue };
            let is_dependency = DEPENDENCIES.contains(&&*name);
            let entry = if name.is_empty() || name == ".git" || self.own_folder.as_ref() == Some(&real) {
                continue;
            } else if let Ok(target) = real.read_link() {
                self.link(&inside, &real, target, is_needed)
            } else if found.is_dir()
                && !is_dependency
                && !NEVER_COPIED.contains(&&*name)
                && if is_needed { !self.is_better_linked(&inside) } else { self.is_small(&real) }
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
            match entry.or_else(|| (self.confined || is_dependency).then(|| Entry::Borrowed(real.clone()))) {
                Some(entry) => drop(self.entries.insert(inside, entry)),
                None => drop(self.left_out.insert(place::text(&real))),
            }
        }
    }

    /// A link within the project stays within the sandbox. What one leads to outside is copied if it is needed.
    fn link(&mut self, inside: &str, real: &Path, target: PathBuf, is_needed: bool) -> Option<Entry> {
        let resolved = place::real(&place::text(real));
        match place::below(&place::text(self.root), &resolved) {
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
    fn is_better_linked(&self, inside: &str) -> bool {
        let holds = |path: &String| place::below(inside, path).is_some_and(|rest| !rest.is_empty());
        self.confined
            && inside != HOOKS
            && !self.needed.iter().any(holds)
            && fs::read_dir(self.root.join(inside)).is_ok_and(|mut entries| entries.nth(MAX_LINKS).is_some())
    }

    fn is_small(&mut self, folder: &Path) -> bool {
        let limit = self.spare.min(self.looks);
        let count = walkdir::WalkDir::new(folder).into_iter().take(limit + 1).count();
        self.looks = self.looks.saturating_sub(count);
        let small = count <= limit;
        self.spare -= usize::from(small);
        small
    }
}
