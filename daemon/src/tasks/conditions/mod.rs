//! The brakes of a condition: a hook that denies what the condition hides. They are put in
//! the folder's local settings while a task is open, and seen to bite before it starts.

mod markers;
mod selftest;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lab_agents::activity::{Marker, Restrictions};
use lab_agents::hooks::Event;
use lab_agents::model::{Client, NewHook};
use lab_base::file;
use lab_base::rewrite::Rewrite;
use lab_protocol::home::private_dir;
use lab_protocol::tasks::Condition;
use lab_protocol::{Cause, Context, Error, Result, sha256};
pub use markers::{markers, references};

use crate::core::Request;
use crate::core::config::Config;
use crate::core::store::locked;
use crate::tasks::TasksJob;
use crate::tasks::folder::TaskFolder;

/// The folder of the rules, in `LAB_HOME`.
const RULES: &str = "conditions";
/// A running client takes up changed settings after about a second.
const RELOAD: Duration = Duration::from_secs(2);

pub struct Terms<'a> {
    /// Another than the usual one only in a workspace that is thrown away, since its hook is not taken out again.
    pub client: Client,
    pub task: &'a str,
    pub condition: Condition,
    /// Where the inventory can be read, even if the workspace has none.
    pub api_folder: &'a Path,
    /// Places that the agent has no business in.
    pub hidden: Vec<PathBuf>,
}

/// Takes the brakes off again when dropped, unless they are [kept](Self::keep).
pub struct Engaged<'a> {
    job: &'a TasksJob,
    worktree: PathBuf,
    rules: Restrictions,
    kept: bool,
}

impl Engaged<'_> {
    /// What the trial's transcripts are checked against.
    pub fn markers(&self) -> &[Marker] {
        &self.rules.markers
    }

    /// Leaves them on until [`release`], and returns once the caller's own session is under them.
    pub fn keep(mut self, caller: &Context) {
        self.kept = true;
        if caller.session.is_some() {
            std::thread::sleep(RELOAD);
        }
    }
}

impl Drop for Engaged<'_> {
    fn drop(&mut self) {
        if !self.kept {
            release(self.job, &self.worktree, &self.rules.task);
        }
    }
}

pub fn engage<'a>(
    job: &'a TasksJob,
    request: &Request,
    place: &TaskFolder,
    config: &Config,
    terms: Terms,
) -> Result<Engaged<'a>> {
    let (worktree, client) = (&place.project.worktree, terms.client);
    let rules = rules(request, place, config, terms)?;
    let file = rules_file(job, worktree, &rules.task);
    private_dir(file.parent().unwrap_or(&file))?;
    fs::write(&file, serde_json::to_string(&rules)?).at("write", &file)?;
    let engaged = Engaged {
        job,
        worktree: worktree.clone(),
        rules,
        kept: false,
    };
    let command = request.own_program()?.to_string_lossy().into_owned();
    let args = ["bench", "guard", &file.to_string_lossy()].map(String::from);
    set_hook(
        job,
        client,
        worktree,
        &file,
        Some(NewHook {
            command,
            args: Some(args.into()),
        }),
    )?;
    selftest::run(request, client, worktree, &engaged.rules)?;
    Ok(engaged)
}

/// Takes a task's brakes off, if it has any.
pub fn release(job: &TasksJob, worktree: &Path, task: &str) {
    let file = rules_file(job, worktree, task);
    // Without its rules the hook lets everything pass, even if it cannot be taken out of the settings.
    if fs::remove_file(&file).is_ok()
        && set_hook(job, Client::usual(), worktree, &file, None).is_err()
    {
        tracing::warn!("cannot take a condition's hook out of the settings");
    }
}

/// Where the hook stands, from the worktree's top.
pub fn settings_file(client: Client) -> &'static str {
    client.files.settings[usize::from(client.is_usual())]
}

/// Replaces the hook that names `rules_file`, and leaves the rest of the settings alone.
fn set_hook(
    job: &TasksJob,
    client: Client,
    worktree: &Path,
    rules_file: &Path,
    hook: Option<NewHook>,
) -> Result<()> {
    let _turn = locked(&job.settings);
    let (model, path) = (client.model, worktree.join(settings_file(client)));
    let edited = Rewrite::open(worktree, settings_file(client)).and_then(|mut file| {
        if client.is_usual() {
            Client::full().remove_hooks(&mut file, &rules_file.to_string_lossy())?;
        }
        hook.iter()
            .try_for_each(|hook| model.add_hook(&mut file, Event::BeforeTool, hook))?;
        Ok(file)
    });
    let file = edited.map_err(|problem| {
        Error::invalid(format!(
            "cannot put a condition's hook in {}: {}",
            path.display(),
            problem.message
        ))
        .hint("mend the file")
    })?;
    if file.after.trim() != "{}" || path.is_symlink() {
        return file.apply(worktree, file::Kind::Private).at("write", &path);
    }
    fs::remove_file(&path).at("remove", &path)?;
    // It goes only if it is empty.
    let _ = path.parent().map(fs::remove_dir);
    Ok(())
}

/// Outside the workspace, because the rules name what is hidden.
fn rules_file(job: &TasksJob, worktree: &Path, task: &str) -> PathBuf {
    let name = sha256(format!("{}\n{}", worktree.display(), task.to_lowercase()));
    job.core
        .home
        .path()
        .join(RULES)
        .join(format!("{}.json", &name[..20]))
}

fn rules(
    request: &Request,
    place: &TaskFolder,
    config: &Config,
    terms: Terms,
) -> Result<Restrictions> {
    let mut markers = markers(&place.folder, terms.api_folder, config, request.redactor());
    // The database holds the results of runs, and the rules say where the check is.
    let (database, home) = (request.core.home.database(), request.core.home.path());
    let own = [
        database.with_extension("db-wal"),
        database,
        home.join(RULES),
        place.project.worktree.join(settings_file(terms.client)),
    ];
    let hidden = terms
        .hidden
        .into_iter()
        .chain(own)
        .filter(|hidden| !place.project.worktree.starts_with(hidden));
    markers.extend(hidden.map(Marker::OffLimits));
    let (hides_reference, hides_runs) = (
        terms.condition.hides_reference(),
        terms.condition.hides_runs(),
    );
    Ok(Restrictions {
        task: terms.task.to_owned(),
        hides_reference,
        hides_runs,
        markers,
    })
}
