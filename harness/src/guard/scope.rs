//! What the contract lets the agent change, read and run.

use std::cell::LazyCell;
use std::path::Path;

use lab_agents::model::{Client, Files, scripts};
use lab_base::shell::effects::Change;
use lab_base::shell::{Script, UNKNOWN, UNSET};
use lab_base::{paths, wildcard};

use super::Folders;
use crate::contract::{Contract, Glob};
use crate::layout::{self, Layout};

/// How many entries are looked at below a folder that is removed, or for a wildcard.
pub const MAX_ENTRIES: usize = 20_000;

pub struct Scope<'a> {
    files: &'static Files,
    folders: &'a Folders,
    contract: &'a Contract,
    contract_file: &'a str,
    /// The contract, the settings and the hooks' scripts, which take some reading to list.
    binding: LazyCell<Vec<Glob>, Box<dyn FnOnce() -> Vec<Glob> + 'a>>,
    ignore_case: bool,
}

impl<'a> Scope<'a> {
    pub fn new(
        folders: &'a Folders,
        layout: &'a Layout,
        contract: &'a Contract,
        client: Client,
    ) -> Self {
        let contract_file = layout.contract.as_deref().unwrap_or("goal-contract.md");
        let binding = move || {
            // No agent may loosen what binds another.
            let configured = Client::all().filter(|other| {
                other.agent.id == client.agent.id || other.is_configured(&layout.root)
            });
            let settings: Vec<_> = configured
                .map(|client| client.project_settings(&layout.root))
                .collect();
            let env = scripts::environment(&folders.root, folders.home.as_deref());
            let scripts = settings
                .iter()
                .flat_map(|settings| settings.active_hooks())
                .flat_map(|hook| scripts::started_by(hook, &env));
            let scripts =
                scripts.filter_map(|path| paths::below(&folders.root, &path).map(String::from));
            let of_clients = Client::all().flat_map(|client| {
                client
                    .files
                    .settings
                    .iter()
                    .copied()
                    .chain([client.files.hooks])
            });
            let fixed = of_clients.chain([contract_file]).map(String::from);
            // A new file of either name, wherever Lab looks for one, could take the real contract's place.
            let rivals = ["goal[-_]contract.md", layout::MANIFEST]
                .map(|name| layout::folders().map(move |folder| format!("{folder}/{name}")));
            fixed
                .chain(rivals.into_iter().flatten())
                .chain(scripts)
                .map(|path| Glob::new(&format!("/{path}"), 0))
                .collect()
        };
        let ignore_case = ignores_case(&layout.root, contract_file);
        Self {
            files: client.files,
            folders,
            contract,
            contract_file,
            binding: LazyCell::new(Box::new(binding)),
            ignore_case,
        }
    }

    /// The objection to an editing tool's write, if there is one.
    pub fn edit(&self, path: &str) -> Option<String> {
        let spellings = self.spellings(path, true);
        let mut new = spellings
            .iter()
            .enumerate()
            .filter(|(at, path)| !spellings[..*at].contains(path));
        new.find_map(|(at, path)| {
            self.protected(path)
                .or_else(|| self.unfair(path).filter(|_| at < 2))
        })
    }

    /// The objection to showing a file, if there is one. `pattern` may hold wildcards.
    pub fn read(&self, pattern: &str) -> Option<String> {
        if !self.hides_anything() {
            return None;
        }
        expand(pattern)
            .iter()
            .flat_map(|path| self.spellings(path, true))
            .find_map(|path| self.hidden(&path))
    }

    pub fn hides_anything(&self) -> bool {
        !self.contract.never_read.is_empty()
    }

    /// The objection to showing the file at a real path, if there is one.
    pub fn hidden(&self, path: &str) -> Option<String> {
        let shown = self
            .relative(path)
            .or_else(|| self.in_worktree(path))
            .unwrap_or(path);
        let hiding = |shown| {
            self.contract
                .never_read
                .iter()
                .find(|glob| glob.hides(shown, self.ignore_case))
        };
        let glob = hiding(shown).or_else(|| {
            // Only a pattern with a folder in it can tell a worktree's copy from any other file.
            let has_folder = self
                .contract
                .never_read
                .iter()
                .any(|glob| !glob.text.starts_with('~') && glob.text.contains('/'));
            has_folder.then(|| hiding(self.in_worktree(path)?))?
        })?;
        Some(format!(
            "{} is never_read (`{}`, {}:{}). Work without it, or from a sample such as .env.example; if the task needs it, ask the person.",
            lab_base::text::brief(shown, 200),
            glob.text,
            self.contract_file,
            glob.line
        ))
    }

    /// The objection to running a script's commands, if there is one.
    pub fn run(&self, script: &Script) -> Option<String> {
        let ban = self
            .contract
            .never_run
            .iter()
            .find(|ban| ban.pattern.find(script).is_some())?;
        Some(format!(
            "`{}` is never_run ({}:{}). Do without it, and do not work around this; if the task needs it, ask the person to run it.",
            ban.text, self.contract_file, ban.line
        ))
    }

    /// The objection to a shell command's change, if there is one. `pattern` may hold wildcards.
    pub fn shell(&self, change: Change, pattern: &str) -> Option<String> {
        let whole = matches!(
            change,
            Change::Move | Change::Remove { recursive: true } | Change::Mode { recursive: true }
        );
        let removes = matches!(change, Change::Move | Change::Remove { .. });
        let known = !pattern.contains([UNKNOWN, UNSET]);
        expand(pattern).iter().find_map(|path| {
            let spellings = self.spellings(path, !removes);
            let real = &spellings[0];
            let inside = self.relative(real);
            let disposable =
                inside.is_some_and(|inside| inside.split('/').any(lab_stacks::is_disposable));
            let below = || self.protected_below(real, disposable).filter(|_| whole);
            let unfair = || {
                let idle = if removes {
                    disposable || Path::new(real).symlink_metadata().is_err()
                } else {
                    Path::new(real).is_dir()
                };
                // With a part unknown, the path might yet be one that fair_game names.
                let may_be_fair = !known
                    && inside.is_some_and(|inside| {
                        let start = inside.split([UNKNOWN, UNSET]).next().unwrap_or_default();
                        self.contract
                            .fair_game
                            .iter()
                            .any(|glob| glob.fixed_prefix().starts_with(start))
                    });
                let ignored = || inside.is_some_and(|inside| self.is_ignored(inside));
                self.unfair(real)
                    .filter(|_| !idle && !may_be_fair && !ignored())
            };
            spellings
                .iter()
                .find_map(|path| self.protected(path))
                .or_else(below)
                .or_else(unfair)
        })
    }

    /// Where the change lands; where it lands if `..` is resolved first, as the client's tools do; and
    /// the name that it goes by, so that a protected link is protected too.
    fn spellings(&self, path: &str, follow_last: bool) -> [String; 3] {
        let tidy = paths::tidy(path);
        let real = follow_last.then(|| paths::real(path));
        if real.as_ref() == Some(&tidy) && path == tidy {
            return [tidy.clone(), tidy.clone(), tidy];
        }
        let (parent, name) = tidy.rsplit_once('/').unwrap_or_default();
        let named = paths::tidy(&format!("{}/{name}", paths::real(&format!("{parent}/"))));
        match real {
            Some(real) => [real, paths::real(&tidy), named],
            None => [named.clone(), named.clone(), named],
        }
    }

    fn relative<'p>(&self, path: &'p str) -> Option<&'p str> {
        let root = &self.folders.root;
        let same_root = path
            .get(..root.len())
            .filter(|head| self.ignore_case && head.to_lowercase() == root.to_lowercase());
        let inside = paths::below(same_root.unwrap_or(root), path)?;
        // The client's own worktrees are copies of the project, under the same contract.
        let in_worktree = self
            .files
            .worktrees
            .and_then(|folder| inside.strip_prefix(folder))
            .and_then(|rest| rest.split_once('/'));
        Some(in_worktree.map_or(inside, |(_, inside)| inside))
    }

    /// A contract that opens the whole project opens its worktrees, and binds in them.
    fn in_worktree<'p>(&self, path: &'p str) -> Option<&'p str> {
        self.contract
            .opens_all()
            .then(|| self.folders.in_worktree(path))?
    }

    fn protected(&self, path: &str) -> Option<String> {
        self.protected_as(path, self.relative(path))
            .or_else(|| self.protected_as(path, Some(self.in_worktree(path)?)))
    }

    fn protected_as(&self, path: &str, inside: Option<&str>) -> Option<String> {
        let in_config = self
            .folders
            .config
            .as_ref()
            .and_then(|config| paths::below(config, path));
        let binds = |inside| self.binding.iter().any(|glob| glob.matches(inside, true));
        if inside.is_some_and(binds)
            || in_config.is_some_and(|file| {
                file == self.files.user_settings || file.starts_with(self.files.user_hooks)
            })
        {
            let shown = inside.unwrap_or(path);
            return Some(format!(
                "{shown} is part of the contract and hooks that bind you. Leave it, and tell the person what you would change."
            ));
        }
        let glob = self.contract.forbidding(inside?, self.ignore_case)?;
        Some(format!(
            "{} is hands_off (`{}`, {}:{}). Leave it as it is; if the task needs it changed, ask the person.",
            lab_base::text::brief(inside?, 200),
            glob.text,
            self.contract_file,
            glob.line
        ))
    }

    fn protected_below(&self, folder: &str, disposable: bool) -> Option<String> {
        let prefixes = self
            .contract
            .hands_off
            .iter()
            .chain(self.binding.iter())
            .map(|glob| format!("{}/{}", self.folders.root, glob.fixed_prefix()));
        let named = prefixes
            .filter(|path| paths::below(folder, path).is_some() && Path::new(path).exists());
        let walk = walkdir::WalkDir::new(folder)
            .follow_root_links(false)
            .into_iter()
            .flatten()
            .map(|entry| paths::text(entry.path()));
        let searched = if disposable || self.relative(folder).is_none() {
            0
        } else {
            MAX_ENTRIES
        };
        named
            .chain(walk.take(searched))
            .find_map(|path| self.protected(&path))
    }

    fn unfair(&self, path: &str) -> Option<String> {
        let fair = match self.relative(path) {
            Some(inside) => {
                self.contract.is_fair(inside, self.ignore_case)
                    || self
                        .files
                        .own_notes
                        .iter()
                        .any(|notes| wildcard::matches_text(notes, inside))
            }
            None => {
                self.contract.fair_game.is_empty()
                    || self.is_scratch(path)
                    || self.in_worktree(path).is_some()
            }
        };
        let globs = self.contract.fair_game.iter().map(|glob| {
            if glob.body() == "**" {
                "the project"
            } else {
                &glob.text
            }
        });
        (!fair && !paths::file_name(path).eq_ignore_ascii_case("nul")).then(|| {
            format!(
                "{} is outside fair_game. Work in {}, or in a temporary folder; if the task needs more, ask the person, who can change {}.",
                lab_base::text::brief(self.relative(path).unwrap_or(path), 200),
                globs.collect::<Vec<_>>().join(", "),
                self.contract_file
            )
        })
    }

    fn is_scratch(&self, path: &str) -> bool {
        let in_config = self
            .folders
            .config
            .as_ref()
            .and_then(|config| paths::below(config, path));
        let clients = in_config.is_some_and(|inside| {
            self.files
                .user_notes
                .iter()
                .any(|notes| wildcard::matches_path(notes, inside))
        });
        clients
            || path.starts_with("/dev/")
            || path.starts_with("/proc/")
            || self.folders.is_temporary(path)
    }

    /// Logs and build output that git ignores are no part of the project.
    fn is_ignored(&self, inside: &str) -> bool {
        let (rules, _) =
            ignore::gitignore::Gitignore::new(Path::new(&self.folders.root).join(".gitignore"));
        !inside.is_empty()
            && rules
                .matched_path_or_any_parents(
                    inside,
                    Path::new(&self.folders.root).join(inside).is_dir(),
                )
                .is_ignore()
    }
}

/// Asks the file system, since a Mac or a mounted drive may go either way.
fn ignores_case(root: &Path, file: &str) -> bool {
    let other = if file.to_uppercase() == file {
        file.to_lowercase()
    } else {
        file.to_uppercase()
    };
    cfg!(windows) || root.join(other).exists()
}

/// The files that a wildcard names, or else the text itself, as in a shell.
fn expand(pattern: &str) -> Vec<String> {
    let whole = paths::tidy(pattern);
    let Some(wildcard) = whole.find(['*', '?', '[']) else {
        return vec![pattern.to_owned()];
    };
    let folder = &whole[..=whole[..wildcard].rfind('/').unwrap_or(0)];
    let depth = if whole.contains("**") {
        usize::MAX
    } else {
        whole[folder.len()..].split('/').count()
    };
    let wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || depth != usize::MAX
                && (!name.starts_with('.') || whole[folder.len() - 1..].contains("/."))
            || depth == usize::MAX
                && name != ".git"
                && (name == "bin" || !lab_stacks::is_generated(&name))
    };
    let entries = walkdir::WalkDir::new(folder)
        .min_depth(1)
        .max_depth(depth)
        .into_iter()
        .filter_entry(wanted)
        .flatten();
    let found: Vec<String> = entries
        .take(MAX_ENTRIES)
        .map(|entry| paths::text(entry.path()))
        .filter(|path| lab_base::wildcard::matches_path(&whole, path))
        .collect();
    if found.is_empty() {
        vec![pattern.to_owned()]
    } else {
        found
    }
}
