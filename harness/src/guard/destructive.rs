//! Commands that destroy what cannot be rebuilt.

use lab_base::paths;
use lab_base::shell::effects::{self, Change, Options, Parameters};
use lab_base::shell::{Command, Script, UNSET};

use super::Folders;

/// Why the script must not run, and what to do instead.
pub fn find(script: &Script, folders: &Folders) -> Option<String> {
    if script.fork_bomb {
        return Some(
            "This is a fork bomb, which would take the machine down. Leave it out.".into(),
        );
    }
    script.commands.iter().find_map(|command| {
        let (harm, instead) = git(command)
            .or_else(|| disk(command))
            .or_else(|| files(command, folders))?;
        let shown = if command.source.is_empty() {
            "This redirection".into()
        } else {
            format!("`{}`", lab_base::text::brief(&command.source, 120))
        };
        Some(format!("{shown} {harm}. {instead}."))
    })
}

type Harm = (String, &'static str);

const ASK: &str = "If that is really wanted, ask the person to run it";

fn files(command: &Command, folders: &Folders) -> Option<Harm> {
    effects::of(command).into_iter().find_map(|(change, word)| {
        let from_root = word
            .strip_prefix(UNSET)
            .filter(|rest| ["/", "/*", "\\*"].contains(rest));
        let path = command.path(from_root.unwrap_or(&word))?;
        let instead = "Delete only paths inside the project or a temporary folder, and name them";
        // A recursive listing has done the descending.
        let change = if matches!(change, Change::Remove { .. }) && path.ends_with("/**/*") {
            Change::Remove { recursive: true }
        } else {
            change
        };
        match change {
            Change::Write if is_disk(&paths::tidy(&path)) => {
                Some(("overwrites a disk".into(), ASK))
            }
            Change::Remove { .. } if is_disk(&paths::tidy(&path)) => {
                Some(("destroys a disk".into(), ASK))
            }
            Change::Remove { recursive: true } if from_root.is_some() => Some((
                "deletes from the root folder, because its variable is not set".into(),
                "Write the path out",
            )),
            Change::Remove { recursive: true } => Some((
                format!("deletes {}", precious(&path, folders, true)?),
                instead,
            )),
            Change::Mode { recursive: true } => Some((
                format!(
                    "changes the permissions of {}",
                    precious(&path, folders, false)?
                ),
                ASK,
            )),
            _ => None,
        }
    })
}

/// What stands at `path`, if losing it would be a disaster.
fn precious(path: &str, folders: &Folders, removes: bool) -> Option<String> {
    // Removing a link removes only the link, unless a separator follows it.
    let path = match path.rsplit_once('/') {
        Some((parent, name)) if !["", ".", ".."].contains(&name) => {
            paths::tidy(&format!("{}/{name}", paths::real(&format!("{parent}/"))))
        }
        _ => paths::real(path),
    };
    let everything = |name: &str| ["*", "**", ".*", "*.*", ".[!.]*", ".??*"].contains(&name);
    let mut folder = path.as_str();
    while let Some((parent, _)) = folder.rsplit_once('/').filter(|(_, name)| everything(name)) {
        folder = parent;
    }
    let folder = paths::tidy(folder);
    let in_worktree = || {
        folders
            .in_worktree(&folder)
            .filter(|inside| !inside.is_empty())
    };
    match paths::below(&folders.root, &folder).or_else(in_worktree) {
        Some(_) if !removes => None,
        Some("") => Some("the whole project".into()),
        Some(inside) => {
            let mut parts = inside.trim_start_matches("**/").split('/');
            let history = parts.next().is_some_and(|name| {
                name.starts_with('.') && lab_base::wildcard::matches_path(name, ".git")
            }) && matches!(
                (parts.next(), parts.next()),
                (None | Some("objects" | "refs" | "logs"), None)
            );
            history.then(|| "the project's git history".into())
        }
        None if folder.len() <= 3 && folder.ends_with('/') => Some("the root folder".into()),
        None if folders
            .home
            .as_ref()
            .is_some_and(|home| paths::below(home, &folder) == Some("")) =>
        {
            Some("the home folder".into())
        }
        None if folders
            .home
            .as_ref()
            .and_then(|home| paths::below(home, &folder))
            .is_some_and(is_cache)
            && paths::below(&folder, &folders.root).is_none() =>
        {
            None
        }
        None if folders.is_temporary(&path) && paths::below(&folder, &folders.root).is_none() => {
            None
        }
        None => Some(format!(
            "{}, which is outside the project",
            lab_base::text::brief(&folder, 120)
        )),
    }
}

/// What package managers download again, from the home folder.
fn is_cache(inside: &str) -> bool {
    let others = [
        ".cache",
        ".gradle/caches",
        ".m2/repository",
        "Library/Caches",
        "Library/Developer/Xcode/DerivedData",
    ];
    lab_stacks::all(|stack| stack.caches)
        .chain(others)
        .any(|cache| paths::below(cache, inside).is_some())
}

fn is_disk(path: &str) -> bool {
    let disks = [
        "sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "mapper/", "md", "dm-",
    ];
    path.strip_prefix("/dev/")
        .is_some_and(|device| disks.iter().any(|disk| device.starts_with(disk)))
        || path.to_lowercase().contains("/physicaldrive")
}

fn disk(command: &Command) -> Option<Harm> {
    let (name, args) = (command.name(), command.args());
    let options = Options::of(args, &[]);
    let on_disk = options.operands.iter().any(|path| is_disk(path));
    let has = |words: &[&str]| {
        args.iter()
            .any(|arg| words.contains(&arg.to_lowercase().as_str()))
    };
    let erases = match &*name {
        "mke2fs" | "mkswap" | "blkdiscard" => on_disk,
        "wipefs" => on_disk && options.has('a', "all") && !options.has('n', "no-act"),
        "sgdisk" => on_disk && has(&["-z", "--zap", "--zap-all", "-o", "--clear"]),
        "parted" => on_disk && has(&["mklabel", "rm"]),
        "cryptsetup" => on_disk && has(&["luksformat", "erase"]),
        "diskutil" => has(&["erasedisk", "erasevolume", "zerodisk"]),
        "format" => args.iter().any(|arg| paths::has_drive(arg)),
        "format-volume" | "clear-disk" | "remove-partition" => {
            !Parameters::of(args).switch("whatif")
        }
        _ => name.starts_with("mkfs") && on_disk,
    };
    erases.then(|| ("erases a disk".into(), ASK))
}

fn git(command: &Command) -> Option<Harm> {
    let (_, verb, args) = effects::git_parts(command)?;
    let options = Options::of(
        args,
        &["-b", "-B", "-c", "-m", "-e", "-s", "--source", "--exclude"],
    );
    let exactly = |flag: &str| args.iter().any(|arg| arg == flag);
    let (force, first) = (options.has('f', "force"), options.operands.first().copied());
    let dry = options.has('n', "dry-run");
    let uncommitted = (
        "discards uncommitted changes",
        "Run `git stash` to set them aside, or undo your own edit with the Edit tool",
    );
    let (harm, instead) = match verb {
        _ if exactly("--help") || exactly("-h") => return None,
        "reset" if options.has(' ', "hard") => uncommitted,
        "checkout" | "switch" if force || exactly("--discard-changes") => uncommitted,
        "checkout"
            if !options.has('p', "patch")
                && !exactly("--ours")
                && !exactly("--theirs")
                && names_files(command, args, &options) =>
        {
            uncommitted
        }
        "restore"
            if !options.has('p', "patch")
                && (!options.has('S', "staged") || options.has('W', "worktree")) =>
        {
            uncommitted
        }
        "clean" if force && !dry => (
            "deletes untracked files",
            "List them with `git clean -n`, and delete the ones that you made by name",
        ),
        "stash" if matches!(first, Some("drop" | "clear")) => (
            "discards stashed work",
            "Use `git stash pop`, or leave the stash",
        ),
        "branch" if options.has('D', "-") || options.has('d', "delete") && force => (
            "deletes a branch even if it is not merged",
            "Use `git branch -d`, which checks",
        ),
        "push"
            if !dry
                && (force
                    || exactly("--mirror")
                    || options.operands.iter().any(|name| name.starts_with('+'))) =>
        {
            (
                "overwrites the remote's history",
                "Use `git push --force-with-lease`",
            )
        }
        "push" if !dry && deletes_main_branch(&options) => {
            ("deletes the remote's main branch", ASK)
        }
        "reflog" if matches!(first, Some("expire" | "delete")) && !dry => {
            ("erases the means to recover lost commits", ASK)
        }
        "worktree" if first == Some("remove") && force => (
            "discards that worktree's changes",
            "Leave out --force, so that git checks",
        ),
        _ => return None,
    };
    Some((harm.into(), instead))
}

/// Deleting a feature branch after its merge is routine.
fn deletes_main_branch(push: &Options) -> bool {
    let deleted = push.operands.iter().filter_map(|name| {
        name.strip_prefix(':')
            .or(push.has('d', "delete").then_some(name))
    });
    deleted
        .map(|name| name.trim_start_matches("refs/heads/"))
        .any(|name| ["main", "master", "trunk", "develop"].contains(&name))
}

/// Whether `git checkout` is given files rather than a branch.
fn names_files(command: &Command, args: &[String], options: &Options) -> bool {
    let is_file = |word: &&str| {
        word.starts_with('.')
            || word.contains('*')
            || command
                .path(word)
                .is_some_and(|path| std::path::Path::new(&path).is_file())
    };
    let after_dashes = args.iter().skip_while(|arg| *arg != "--").count() > 1;
    after_dashes
        || options.operands.len() > 1
        || options.values.is_empty() && options.operands.iter().any(is_file)
}
