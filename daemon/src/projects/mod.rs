//! Records are filed under a project's path, and stay with the project when the path changes hands.

mod history;
mod sql;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use history::Known;
use lab_protocol::project::{ForgetProject, ListProjects, MoveProject, Projects};
use lab_protocol::{Checkout, Error, Project, Result};

use crate::core::store::{Filing, locked, removal};
use crate::core::{Request, project};
use crate::ledger::LedgerJob;
use crate::rpc::Methods;

pub const FILING: Filing = Filing {
    refile: "UPDATE removals SET project = target() WHERE project = source(); DELETE FROM projects WHERE root = source()",
    forget: "DELETE FROM removals WHERE project = source(); DELETE FROM projects WHERE root = source()",
};

pub struct ProjectsJob {
    filings: &'static [Filing],
    ledger: Arc<LedgerJob>,
    /// Held from a look at who has which records until they have moved.
    moving: Mutex<()>,
}

impl ProjectsJob {
    pub fn start(ledger: &Arc<LedgerJob>, filings: &'static [Filing]) -> Arc<Self> {
        Arc::new(Self {
            filings,
            ledger: ledger.clone(),
            moving: Mutex::default(),
        })
    }

    pub fn register(self: &Arc<Self>, methods: &mut Methods) {
        methods.add(|request, ListProjects {}| list(request));
        methods.add_for(self, move_records);
        methods.add_for(self, forget);
    }

    /// Called before each request. Failing here must not fail a call that only reads.
    pub fn notice(&self, request: &Request) {
        if let Ok(project) = request.project(&request.folder)
            && let Err(error) = self.follow(request, &project)
        {
            tracing::warn!(cause = %error.message, "cannot check whether a project has moved");
        }
    }

    fn follow(&self, request: &Request, project: &Project) -> Result<()> {
        let (store, mut here) = (&request.core.store, Known::glance(project));
        // A worktree that had lost its repository for a while was a project of its own.
        let has_stray = |db: &_| {
            Ok(project.worktree != project.root
                && sql::is_plain_folder(db, &project.worktree.to_string_lossy())?)
        };
        let is_settled = || store.read(|db| Ok(sql::has_stamp(db, &here)? && !has_stray(db)?));
        if is_settled()? {
            return Ok(());
        }
        let _alone = locked(&self.moving);
        if is_settled()? {
            return Ok(());
        }
        let (own, others): (Vec<_>, Vec<_>) = store
            .read(sql::all)?
            .into_iter()
            .partition(|known| known.root == here.root);
        let mut own = own.into_iter().next();
        // Without git's word, nothing is taken from anyone.
        if here.ask_git(request, own.as_ref()).is_err() {
            let Known {
                first,
                head,
                origin,
                ..
            } = own.take().unwrap_or_default();
            (here.first, here.head, here.origin) = (first, head, origin);
            own = store
                .read(|db| sql::counted(db, &here.root))?
                .map(|_| here.clone());
        }
        if let Some(old) = own.take_if(|old| !keeps(request, &here, old)) {
            self.displace(request, old)?;
        }
        let is_new = own
            .as_ref()
            .is_none_or(|old| old.stamp.is_none() || old.repository != here.repository);
        if (own.is_none() || is_new && store.read(|db| sql::counted(db, &here.root))?.is_none())
            && let Some(old) = earlier_self(request, &here, &others)
        {
            let top = Project {
                root: project.root.clone(),
                worktree: project.root.clone(),
            };
            self.refile(request, &old.root, &project.root, &top)?;
            self.bring_submodules(
                request,
                project::last_path(&old.root),
                &project.root,
                &others,
            )?;
        }
        if is_new || store.read(has_stray)? {
            self.take_in_folders(request, project)?;
        }
        store.write(|db| sql::put(db, &here))
    }

    /// The repositories inside a project that has moved from `old` to `new`.
    fn bring_submodules(
        &self,
        request: &Request,
        old: &Path,
        new: &Path,
        others: &[Known],
    ) -> Result<()> {
        for inner in others
            .iter()
            .filter(|inner| !inner.first.is_empty() && !Path::new(&inner.root).exists())
        {
            let below = Path::new(&inner.root)
                .strip_prefix(old)
                .ok()
                .filter(|below| *below != Path::new(""));
            if let Some(now) = below.and_then(|below| Checkout::at(&new.join(below))) {
                let now = Project::of(&now.top);
                self.refile(request, &inner.root, &now.worktree, &now)?;
                request.core.store.write(|db| {
                    sql::put(
                        db,
                        &Known {
                            root: now.key(),
                            ..inner.clone()
                        },
                    )
                })?;
            }
        }
        Ok(())
    }

    /// Keeps a project's records apart from those of the one that has taken its path.
    fn displace(&self, request: &Request, old: Known) -> Result<()> {
        let root = project::displaced(&old.root);
        let aside = Project {
            root: root.clone().into(),
            worktree: root.clone().into(),
        };
        self.ledger.move_views(&old.root, &root, || {
            request.core.store.write(|db| {
                sql::refile(db, self.filings, &old.root, &aside.root, &aside)?;
                sql::put(
                    db,
                    &Known {
                        root: root.clone(),
                        ..old.clone()
                    },
                )
            })
        })
    }

    /// Folders that were projects of their own until `git init` above them, or the like, made them a part.
    fn take_in_folders(&self, request: &Request, project: &Project) -> Result<()> {
        // A repository of dotfiles is no part of the projects below it.
        let holds_home = request
            .context
            .home_dir()
            .is_some_and(|home| home.starts_with(&project.root));
        for known in request.core.store.read(sql::all)? {
            let folder = Path::new(&known.root);
            let is_near =
                !holds_home && folder.starts_with(&project.root) || folder == project.worktree;
            if is_near && folder != project.root && known.first.is_empty() && folder.is_dir() {
                let now = project::of(&request.context, folder);
                if now.root == project.root {
                    self.refile(request, &known.root, folder, &now)?;
                }
            }
        }
        Ok(())
    }

    fn refile(&self, request: &Request, old: &str, folder: &Path, target: &Project) -> Result<()> {
        let write = || {
            request
                .core
                .store
                .write(|db| sql::refile(db, self.filings, old, folder, target))
        };
        self.ledger.move_views(old, &target.key(), write)
    }
}

/// Whether what is `now` at a path is the project that was there. With no commits to go by, it is.
fn keeps(request: &Request, now: &Known, old: &Known) -> bool {
    let has_only_lost_git = now.identity == old.identity && now.repository.is_empty();
    old.head.is_empty() || now.is_on_disk(old) || has_only_lost_git || now.continues(request, old)
}

/// The one project that has left its path, and that `here` is or goes on from.
fn earlier_self<'a>(request: &Request, here: &Known, others: &'a [Known]) -> Option<&'a Known> {
    let has_left = |old: &&Known| {
        let path = Path::new(&old.root);
        if !dunce::canonicalize(path).is_ok_and(|real| real == path) {
            return true;
        }
        let mut now = Known::glance(&Project {
            root: path.into(),
            worktree: path.into(),
        });
        if now.identity == old.identity {
            return false;
        }
        // An editor makes a folder again, for its own files. A copy or a clone there keeps the records.
        if old.head.is_empty() {
            return now.repository.is_empty();
        }
        now.ask_git(request, None).is_ok() && !now.continues(request, old)
    };
    let is_same_folder = |old: &&Known| {
        !here.identity.is_empty() && old.identity == here.identity && keeps(request, here, old)
    };
    if let Some(old) = others.iter().filter(is_same_folder).find(has_left) {
        return Some(old);
    }
    let is_related = |old: &&Known| {
        !old.first.is_empty()
            && (old.first == here.first || !old.origin.is_empty() && old.origin == here.origin)
    };
    let has_records = |old: &&Known| {
        request
            .core
            .store
            .read(|db| sql::counted(db, &old.root))
            .is_ok_and(|found| found.is_some())
    };
    let related = others
        .iter()
        .filter(is_related)
        .filter(has_records)
        .filter(has_left);
    let mut continued: Vec<&Known> = related
        .filter(|old| !old.was_only_renamed() && here.continues(request, old))
        .collect();
    if continued.len() > 1 {
        continued.retain(|old| {
            project::last_path(&old.root).file_name() == Path::new(&here.root).file_name()
        });
    }
    continued.pop().filter(|_| continued.is_empty())
}

fn list(request: &Request) -> Result<Projects> {
    request.core.store.read(|db| {
        let mut projects = Vec::new();
        for known in sql::all(db)? {
            projects.extend(sql::counted(db, &known.root)?);
        }
        Ok(Projects { projects })
    })
}

/// The project that is filed under exactly this path, which may be gone.
fn filed_under(request: &Request, typed: &Path) -> Result<String> {
    let path: PathBuf = request.context.path(typed)?.components().collect();
    for path in [lab_base::paths::real_path(&path), path] {
        let root = path.to_string_lossy().into_owned();
        if request
            .core
            .store
            .read(|db| sql::counted(db, &root))?
            .is_some()
        {
            return Ok(root);
        }
    }
    Err(
        Error::refused(format!("no records are filed under {}", typed.display()))
            .hint("`lab projects` lists the paths that have some"),
    )
}

fn move_records(job: &ProjectsJob, request: &Request, call: MoveProject) -> Result<Projects> {
    let (old, folder) = (
        filed_under(request, &call.old)?,
        request.context.folder(&call.new)?,
    );
    let target = project::of(&request.context, &folder);
    // That alone may bring the records.
    job.follow(request, &target)?;
    let _alone = locked(&job.moving);
    if old == target.key() {
        return Err(
            Error::refused(format!("the records of {old} are there already"))
                .hint("name the folder of another project"),
        );
    }
    if let Some(task) = request
        .core
        .store
        .read(|db| sql::open_in_both(db, [&old, &target.key()]))?
    {
        return Err(Error::refused(format!("{task} is open in both projects"))
            .hint(format!("close one with `lab fin {task}`")));
    }
    job.refile(request, &old, &folder, &target)?;
    list(request)
}

fn forget(job: &ProjectsJob, request: &Request, call: ForgetProject) -> Result<Projects> {
    let (_alone, store) = (locked(&job.moving), &request.core.store);
    let root = filed_under(request, &call.path)?;
    if Path::new(&root).is_dir() && store.read(|db| sql::has_open_task(db, &root))? {
        return Err(Error::refused(format!("{root} has an open task"))
            .hint("close it there with `lab fin`"));
    }
    let removal = job.ledger.remove_views(&root, || {
        store.write(|db| {
            sql::forget(db, job.filings, &root)?;
            removal::begin(db, "", None)
        })
    })?;
    store.finish_removal(removal, Ok(()))?;
    list(request)
}
