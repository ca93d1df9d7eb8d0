//! What goes into each sandbox. The harness, the hooks' files and small folders are copied. Where the
//! system keeps hooks from writing outside, the rest is linked, so a large project costs no more than a
//! small one and a hook still finds every file.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use lab_agents::model::scripts;
use lab_base::{paths, pattern};
use lab_protocol::Result;

use super::planner::{Entry, MAX_LINKS, Planner, copy};
use super::stand_ins::StandIns;
use crate::core::process::confinement_in_force;
use crate::selftest::subject::Subject;

const MAX_CHECKED: usize = 100_000;

pub struct Blueprint {
    pub project: BTreeMap<String, Entry>,
    pub home: BTreeMap<String, Entry>,
    /// The real path of each file there that a hook names, and its place in `home`.
    pub from_home: BTreeMap<String, String>,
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
        let inside = named()
            .filter_map(|path| paths::below(&subject.env.cwd, path))
            .map(String::from);
        let needed = subject
            .harness
            .files()
            .into_iter()
            .chain(inside)
            .chain([subject.client.files.hooks.into()]);
        // Where nothing can be linked safely, much more is copied.
        let (spare, looks) = if confined { (48, 600) } else { (3000, 20_000) };
        let mut planner = Planner {
            root: &subject.root,
            needed: needed.collect(),
            quoted: subject
                .hooks()
                .flat_map(|(_, source)| quoted_names(&source.text))
                .collect(),
            confined,
            spare,
            looks,
            ..Planner::at(&subject.root)
        };
        planner.own_folder = subject.scratch.home().map(Path::to_owned);
        planner.folder("");
        let Planner {
            entries: project,
            left_out,
            ..
        } = planner;

        let (home, from_home) = (BTreeMap::new(), BTreeMap::new());
        let mut blueprint = Self {
            project,
            home,
            from_home,
            left_out,
            stand_ins,
            before: Snapshot::new(),
        };
        let outside: Vec<&String> = named()
            .filter(|path| paths::below(&subject.env.cwd, path).is_none())
            .collect();
        let config = subject.client.agent.home.1;
        for (real, prefix) in [
            (&subject.config, &*format!("{config}/")),
            (&subject.caller.home, ""),
        ] {
            real.iter()
                .for_each(|real| blueprint.add_from_home(real, prefix, config, &outside));
        }
        blueprint.before = blueprint.snapshot(&subject.root);
        Ok(blueprint)
    }

    /// Adds what hooks need from `real`, the user's home or config folder, at `prefix` in the scratch home.
    fn add_from_home(&mut self, real: &Path, prefix: &str, config: &str, named: &[&String]) {
        if prefix.is_empty() {
            self.home.extend(
                toolchains(real).map(|name| (name.clone(), Entry::Borrowed(real.join(name)))),
            );
        }
        // Hooks take the client's folders for granted, and keep logs in them.
        let folders = fs::read_dir(real.join(if prefix.is_empty() { config } else { "" }))
            .into_iter()
            .flatten()
            .flatten();
        for folder in folders
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .take(MAX_LINKS)
        {
            self.home
                .entry(format!("{config}/{}", folder.file_name().display()))
                .or_insert(Entry::Folder);
        }
        for path in named {
            let Some(inside) = paths::below(&paths::text(real), path) else {
                continue;
            };
            let (own, folder) = (
                format!("{prefix}{inside}"),
                inside.rsplit_once('/').map_or("", |(folder, _)| folder),
            );
            let is_program = scripts::is_script(path) || which::which(path).is_ok();
            let is_private =
                pattern!(r"(?i)(^|/)\.[^/]*$|credential|secret|token|settings").is_match(inside);
            let is_rules =
                paths::below(config, &own).is_some() && scripts::is_policy(path) && !is_private;
            if toolchain_folders().any(|name| paths::below(name, inside).is_some()) {
                continue;
            } else if !is_program && !is_rules {
                // A hook may keep a log in a folder that it takes for granted.
                let folder = if Path::new(path).is_dir() {
                    own
                } else {
                    format!("{prefix}{folder}")
                };
                self.home.entry(folder).or_insert(Entry::Folder);
                self.left_out.extend(
                    (inside != config && may_be_read(inside, path)).then(|| path.to_string()),
                );
                continue;
            } else if is_rules || folder.is_empty() || folder == config {
                // The neighbours here are credentials and history.
                self.home
                    .extend(copy(Path::new(path)).map(|file| (own.clone(), file)));
            } else {
                let (needed, confined) =
                    ([inside.to_owned()].into(), confinement_in_force().writes);
                let mut planner = Planner {
                    needed,
                    confined,
                    spare: 200,
                    looks: 600,
                    ..Planner::at(real)
                };
                planner.folder(folder);
                self.home.extend(
                    planner
                        .entries
                        .into_iter()
                        .map(|(path, entry)| (format!("{prefix}{path}"), entry)),
                );
            }
            self.from_home.insert(path.to_string(), own);
        }
        self.left_out.retain(|path| {
            paths::below(&paths::text(real), path).is_none_or(|inside| {
                matches!(
                    self.home.get(&format!("{prefix}{inside}")),
                    None | Some(Entry::Folder)
                )
            })
        });
    }

    /// The real files that differ from when the blueprint was made.
    pub fn changed(&self, root: &Path) -> Vec<PathBuf> {
        let after = self.snapshot(root);
        let paths: BTreeSet<&PathBuf> = self.before.keys().chain(after.keys()).collect();
        paths
            .into_iter()
            .filter(|path| self.before.get(*path) != after.get(*path))
            .cloned()
            .collect()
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
            .take(if depth.is_some() {
                MAX_LINKS * 10
            } else {
                MAX_CHECKED
            })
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
        self.project
            .keys()
            .map(|path| root.join(path))
            .chain(walked)
            // Lab itself writes there whenever a task's tokens settle.
            .filter(|path| !path.starts_with(root.join(lab_protocol::tasks::VIEWS)))
            .map(state)
            .collect()
    }
}

/// What interpreters and their version managers keep in the home folder.
fn toolchain_folders() -> impl Iterator<Item = &'static str> {
    let shared = [
        ".local/bin",
        ".local/lib",
        ".local/share/mise",
        ".config/mise",
        ".asdf",
        ".tool-versions",
        ".rbenv",
    ];
    lab_stacks::all(|stack| stack.toolchains).chain(shared)
}

/// The parts of the home folder that interpreters need, and the packages that uv has downloaded. The rest
/// of uv's cache must be writable.
fn toolchains(home: &Path) -> impl Iterator<Item = String> {
    let buckets = fs::read_dir(home.join(".cache/uv"))
        .into_iter()
        .flatten()
        .flatten();
    let buckets = buckets.filter_map(|entry| entry.file_name().into_string().ok());
    let downloads = buckets.filter(|name| {
        ["simple-", "wheels-", "archive-"]
            .iter()
            .any(|kind| name.starts_with(kind))
    });
    let present = toolchain_folders()
        .filter(|name| home.join(name).exists())
        .map(|name| name.to_string());
    present.chain(downloads.map(|name| format!(".cache/uv/{name}")))
}

/// Guards name keys and shell profiles to protect them, and logs to write them. They read neither.
fn may_be_read(inside: &str, path: &str) -> bool {
    let is_no_input = pattern!(
        r"^\.(ssh|aws|gnupg|kube|docker|netrc|npmrc|gitconfig|profile|bash\w*|z\w*)(/|$)|(^|[/._-])logs?([/._-]|$)|\.jsonl$|^(\.config|)$"
    );
    !is_no_input.is_match(inside) && Path::new(path).exists()
}

/// Words in quotes, such as the `"logs"` of `Path.cwd() / "logs"`.
fn quoted_names(source: &str) -> impl Iterator<Item = String> {
    pattern!(r#"["']([A-Za-z0-9_.-]+)["']"#)
        .captures_iter(source)
        .map(|found| found[1].to_owned())
}
