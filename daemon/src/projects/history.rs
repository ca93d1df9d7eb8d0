//! What a project is, apart from its path: its folder on the disk, and its commits.

use std::path::Path;
use std::time::UNIX_EPOCH;

use lab_base::pattern;
use lab_protocol::{Checkout, Project, Result};

use crate::core::Request;
use crate::core::git::{FIXED_EMAIL, Git};

/// A row of `projects`. What a project lacks is empty.
#[derive(Debug, Default, Clone)]
pub struct Known {
    pub root: String,
    /// Of its folder, and of its git folder. Each survives a move within one file system. A copy has another.
    pub identity: String,
    pub repository: String,
    pub stamp: Option<String>,
    /// Its root commit, and the one that was checked out.
    pub first: String,
    pub head: String,
    pub origin: String,
}

impl Known {
    /// What can be seen of a project without running git.
    pub fn glance(project: &Project) -> Self {
        let git_dir =
            Checkout::at(&project.worktree).map(|own| own.common_dir().unwrap_or(own.git_dir));
        let changed = |name: &str| {
            git_dir
                .as_ref()?
                .join(name)
                .metadata()
                .ok()?
                .modified()
                .ok()
        };
        let (identity, repository) = (
            identity(&project.root),
            git_dir.as_deref().map(identity).unwrap_or_default(),
        );
        let times = ["logs/HEAD", "config"].map(|name| changed(name).map(nanoseconds));
        Self {
            root: project.key(),
            stamp: Some(format!("{identity} {repository} {times:?}")),
            identity,
            repository,
            ..Self::default()
        }
    }

    /// It is the very folder and repository of `other`, wherever that was.
    pub fn is_on_disk(&self, other: &Self) -> bool {
        let is_the_repository = other.repository.is_empty() || self.repository == other.repository;
        !self.identity.is_empty() && self.identity == other.identity && is_the_repository
    }

    /// Its folder is still beside its old path, under another name, and will want its records.
    pub fn was_only_renamed(&self) -> bool {
        let beside = crate::core::project::last_path(&self.root)
            .parent()
            .and_then(|above| above.read_dir().ok());
        !self.identity.is_empty()
            && beside
                .into_iter()
                .flatten()
                .flatten()
                .any(|entry| identity(&entry.path()) == self.identity)
    }

    /// Asks git for the rest. The root commit costs a walk of the history, so one that is `known` is kept.
    pub fn ask_git(&mut self, request: &Request, known: Option<&Self>) -> Result<()> {
        if self.repository.is_empty() {
            return Ok(());
        }
        let git = self.git(request);
        self.head = git.line(&["rev-list", "--max-count=1", "--ignore-missing", "HEAD"])?;
        self.origin = address(
            &git.line(&["config", "--get", "remote.origin.url"])
                .unwrap_or_default(),
        );
        let known =
            known.filter(|known| known.repository == self.repository && !known.first.is_empty());
        if let Some(known) = known {
            self.first.clone_from(&known.first);
            if self.head.is_empty() {
                self.head.clone_from(&known.head);
            }
        } else if !self.head.is_empty() {
            let line = git.line(&[
                "log",
                "--no-show-signature",
                "--first-parent",
                "--max-parents=0",
                "--format=%H %ae",
                "HEAD",
            ])?;
            match line.split_once(' ') {
                // Workspaces that Lab makes of the same files have the same commit, and must share nothing.
                Some((_, FIXED_EMAIL)) | None => self.head.clear(),
                Some((first, _)) => first.clone_into(&mut self.first),
            }
        }
        Ok(())
    }

    /// Whether this repository goes on from `old`. A root commit does not settle that: all projects that were
    /// made from one template have the same.
    pub fn continues(&self, request: &Request, old: &Self) -> bool {
        if self.head.is_empty() || old.head.is_empty() {
            return false;
        }
        let (git, was) = (
            self.git(request),
            crate::core::project::last_path(&old.root),
        );
        let is_clone_of_it = self.origin == address(&was.to_string_lossy());
        let origins = [&self.origin, &old.origin];
        let has_other_origin = !is_clone_of_it
            && self.origin != old.origin
            && origins.iter().all(|origin| !origin.is_empty());
        let has_its_name = Path::new(&self.root).file_name() == was.file_name();
        if git.run(&["cat-file", "-e", &old.head]).is_ok() {
            return has_its_name || !has_other_origin;
        }
        // A fresh clone lacks commits that were never pushed, or were squashed. A shallow one lacks the root.
        let is_related =
            self.first == old.first || !self.origin.is_empty() && self.origin == old.origin;
        let is_named_as_origin = was.file_name().is_some_and(|name| {
            self.origin
                .ends_with(&format!("/{}", name.to_string_lossy().to_lowercase()))
        });
        is_related
            && !has_other_origin
            && (has_its_name || is_named_as_origin)
            && git
                .line(&["rev-list", "--max-count=1", "HEAD", "--not", "--remotes"])
                .is_ok_and(|own| own.is_empty())
    }

    fn git<'a>(&self, request: &'a Request) -> Git<'a> {
        Git::new(request, Path::new(&self.root))
    }
}

/// A remote's address, the same over any protocol and with no credential.
fn address(url: &str) -> String {
    let url = url.replace('\\', "/").to_lowercase();
    let bare = pattern!(r"^(?:[a-z+]+://)?(?:[^/]*@)?|(?:/\.|/?\.git)?/*$").replace_all(&url, "");
    bare.replace(':', "/")
}

fn nanoseconds(time: std::time::SystemTime) -> u128 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_nanos()
}

/// Empty on a file system that does not say when a folder was made.
fn identity(folder: &Path) -> String {
    let Ok((found, Ok(born))) = folder
        .metadata()
        .map(|found| (found.clone(), found.created()))
    else {
        return String::new();
    };
    #[cfg(unix)]
    return format!(
        "{} {}",
        nanoseconds(born),
        std::os::unix::fs::MetadataExt::ino(&found)
    );
    #[cfg(not(unix))]
    {
        let _ = found;
        nanoseconds(born).to_string()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_is_the_same_over_any_protocol_and_holds_no_credential() {
        for url in [
            "https://me:p%40ss@example.com/Team/Shop.git",
            "git@example.com:team/shop.git",
            "ssh://git@example.com/team/shop/",
        ] {
            assert_eq!(super::address(url), "example.com/team/shop", "{url}");
        }
        assert_eq!(super::address("/srv/shop/.git"), "/srv/shop");
    }
}
