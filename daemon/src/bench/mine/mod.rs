//! `lab bench mine` and `lab bench add`: tasks from a repository's history.

mod flags;
mod start;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use lab_protocol::bench::{Dropped, Mine, Mined, MinedTask};
use lab_protocol::{Cause, Error, Progress, Result};
use lab_stacks::sources::{is_code, is_test_file};
use serde_json::{Value, json};

use super::check;
use super::dependencies::Dependencies;
use super::limits::interrupted;
use super::plan::Setting;
use super::suite::{Check, MAX_STATEMENT, Suite, Task};
use super::workspace::{self, Base};
use crate::core::Request;
use crate::core::git::{self, Git};
use crate::tasks::folder::TaskFolder;

/// A commit that changes more lines of code is no one task, unless a person chooses it.
const MAX_LINES: usize = 600;
/// The most lines of code for each difficulty but the last.
const DIFFICULTIES: [usize; 4] = [5, 20, 60, 200];
const SECONDS: u32 = 600;
/// A test may hang on code that lacks its fix. So a base has this many times what the solution took, and ten seconds
/// more. A trial's check has four times that, since other trials may run beside it.
const PATIENCE: u32 = 5;

struct Commit {
    id: String,
    parent: String,
    message: String,
    /// The paths that it changes, tests apart.
    tests: Vec<String>,
    others: Vec<String>,
    lines_of_code: usize,
}

impl Commit {
    fn read(git: &Git, id: &str) -> Result<Self> {
        let about = git.run(&[
            "show",
            "--no-patch",
            "--no-show-signature",
            "--format=%P%n%B",
            id,
        ])?;
        let (parents, message) = about.split_once('\n').unwrap_or_default();
        let parent = parents.split(' ').next().unwrap_or_default();
        let mut commit = Self {
            id: id.into(),
            parent: parent.into(),
            message: message.into(),
            tests: Vec::new(),
            others: Vec::new(),
            lines_of_code: 0,
        };
        if parent.is_empty() {
            return Ok(commit);
        }
        for change in git.fields(&[
            "diff-tree",
            "-r",
            "--numstat",
            "--no-renames",
            "--ignore-submodules",
            "-z",
            parent,
            id,
        ])? {
            let [added, removed, path] = change.splitn(3, '\t').collect::<Vec<_>>()[..] else {
                continue;
            };
            if is_test_file(path) {
                commit.tests.push(path.into());
            } else {
                commit.lines_of_code += [added, removed]
                    .iter()
                    .filter(|_| is_code(path))
                    .flat_map(|count| count.parse::<usize>())
                    .sum::<usize>();
                commit.others.push(path.into());
            }
        }
        Ok(commit)
    }

    fn subject(&self) -> String {
        lab_base::text::brief(self.message.lines().next().unwrap_or_default(), 100)
    }

    fn added_to(&self, git: &Git, paths: &[String]) -> Result<String> {
        let paths: Vec<String> = paths
            .iter()
            .filter(|path| is_code(path))
            .map(|path| format!(":(literal){path}"))
            .collect();
        let args = [
            "diff-tree",
            "--patch",
            "--unified=0",
            &self.parent,
            &self.id,
            "--",
        ]
        .into_iter()
        .chain(paths.iter().map(String::as_str));
        git.run(&args.collect::<Vec<_>>())
    }
}

pub fn mine(request: &Request, call: Mine) -> Result<Mined> {
    let (folder, project) = (
        request.context.path(&call.suite)?,
        TaskFolder::of(request, &call.project)?.project,
    );
    let git = Git::new(request, &project.worktree);
    let ids = match &call.commit {
        Some(name) => git.commit(name)?,
        None => git.run(&[
            "rev-list",
            "--no-merges",
            &format!("--max-count={}", call.depth.unwrap_or(500)),
            &git.commit("HEAD")?,
        ])?,
    };
    let is_new = !folder.join("suite.toml").exists();
    let installed = is_new
        .then(|| {
            git::create(&folder, |staged| {
                start::suite(request, staged, &project, call.install.as_deref())
            })
        })
        .transpose()?;
    let setting = Setting {
        suite: Suite::read_any(&request.context.folder(&folder)?, &[])?,
        project: project.clone(),
    };
    let shared = Arc::new(installed.map_or_else(|| Dependencies::of_suite(request, &setting), Ok)?);
    let (mut mined, limit) = (
        Mined {
            suite: setting.suite.folder.clone(),
            ..Mined::default()
        },
        call.limit.unwrap_or(10),
    );
    for id in ids.lines() {
        if mined.tasks.len() >= limit as usize {
            break;
        }
        let commit = Commit::read(&git, id)?;
        mined.commits += 1;
        let known = setting
            .suite
            .tasks
            .iter()
            .find(|task| task.commit.as_deref() == Some(id));
        let made = match known {
            Some(task) => Ok(Ok((task.id.clone(), task.flags.clone()))),
            None if commit.lines_of_code == 0 || commit.tests.is_empty() => match call.commit {
                Some(_) => Ok(Err("it does not change both code and tests".into())),
                None => continue,
            },
            None if commit.lines_of_code > MAX_LINES && call.commit.is_none() => Ok(Err(format!(
                "it changes more than {MAX_LINES} lines of code"
            ))),
            None => {
                request.progress(Progress::Step {
                    label: format!("Trying {id:.8}"),
                    done: mined.tasks.len() as u64,
                    total: limit.into(),
                });
                task_of(request, &git, &setting, &shared, &commit)
            }
        };
        if request.cancel.is_cancelled() {
            return Err(interrupted());
        }
        let (commit, subject) = (commit.id.clone(), commit.subject());
        match made.unwrap_or_else(|error| Err(error.message)) {
            Ok((id, flags)) => mined.tasks.push(MinedTask {
                id,
                commit,
                subject,
                flags,
            }),
            Err(reason) => mined.dropped.push(Dropped {
                commit,
                subject,
                reason,
            }),
        }
    }
    Ok(mined)
}

/// Writes a commit's task, and gives its id and flags, or why the commit makes none.
fn task_of(
    request: &Request,
    git: &Git,
    setting: &Setting,
    shared: &Arc<Dependencies>,
    commit: &Commit,
) -> Result<Result<(String, Vec<String>), String>> {
    let (draft, statement) = (
        request.core.scratch.folder()?,
        flags::statement(&commit.message),
    );
    if statement.is_empty() || statement.len() > MAX_STATEMENT {
        return Ok(Err("its message is empty or too long".into()));
    }
    let mut kept = Vec::new();
    for (name, paths) in [("check", &commit.tests), ("solution", &commit.others)] {
        let files = git::export_some(
            request,
            &setting.project.worktree,
            &commit.id,
            &paths.iter().cloned().collect(),
        )?;
        git::copy_all(files.path(), &draft.path().join(name))?;
        kept.push(
            paths
                .iter()
                .cloned()
                .partition::<Vec<_>, _>(|path| files.path().join(path).symlink_metadata().is_ok()),
        );
    }
    let task = Task {
        id: commit.id[..8].to_owned(),
        folder: draft.path().to_owned(),
        statement,
        version: String::new(),
        difficulty: 1 + DIFFICULTIES
            .iter()
            .filter(|most| commit.lines_of_code > **most)
            .count() as u8,
        base: Some(commit.parent.clone()),
        check: Check::default(),
        solution_removes: kept[1].1.clone(),
        commit: None,
        flags: Vec::new(),
    };
    let base = Base::make(request, setting, &task, shared)?;
    let solved = base.solved(request, &task)?;
    let command = start::command(solved.path(), shared, &kept[0].0)?;
    let run = |work: &Path, seconds| {
        check::by_results(
            request,
            &command,
            workspace::for_check(request, setting, &task, &base, work)?.path(),
            seconds,
        )
    };
    let patience = Cell::new(0);
    let after = || {
        let began = Instant::now();
        let verdict = run(solved.path(), SECONDS);
        patience.set(
            patience
                .get()
                .max(10 + PATIENCE * began.elapsed().as_secs() as u32),
        );
        verdict
    };
    let passes = match vet(|| run(base.path(), patience.get()), after)? {
        Ok(passes) => passes,
        Err(reason) => return Ok(Err(reason)),
    };

    let [code, tests] = [
        commit.added_to(git, &commit.others)?,
        commit.added_to(git, &commit.tests)?,
    ];
    let [code, tests] = [&code, &tests].map(|patch| {
        patch
            .lines()
            .filter(|line| !line.starts_with("+++"))
            .filter_map(|line| line.strip_prefix('+'))
            .collect::<Vec<_>>()
    });
    let flags = flags::of(&task.statement, &code, &tests, |name| {
        git.run(&[
            "grep",
            "--quiet",
            "--word-regexp",
            "-e",
            name,
            &commit.parent,
        ])
        .is_ok()
    });
    let file = json!({
        "difficulty": task.difficulty, "base": commit.parent, "commit": commit.id, "flags": flags, "solution_removes": task.solution_removes,
        "check": {"command": command, "passes": passes, "timeout": 4 * patience.get()},
    });
    write_toml(&task.folder.join("task.toml"), &file)?;
    fs::write(task.folder.join("statement.md"), task.statement + "\n")
        .at("write in", &task.folder)?;
    git::create(&setting.suite.folder.join(&task.id), |staged| {
        fs::create_dir_all(staged.join("solution")).at("write in", staged)?;
        git::copy_all(&task.folder, staged)
    })?;
    Ok(Ok((task.id, flags)))
}

/// The tests that a check may demand, or none where only an exit code tells. Each side is run twice.
fn vet(
    before: impl Fn() -> Result<check::Verdict>,
    after: impl Fn() -> Result<check::Verdict>,
) -> Result<Result<BTreeSet<String>, String>> {
    const UNSTEADY: &str = "its tests give different results from run to run";
    let solved = after()?;
    let named = solved.passes.filter(|passes| !passes.is_empty());
    if named.is_none() && !solved.passed {
        return Ok(Err(format!(
            "its tests do not pass after it: {}",
            lab_base::text::brief(solved.said.lines().last().unwrap_or_default(), 200)
        )));
    }
    let first = before()?;
    let Some(passes) = named else {
        return Ok(match first.passed {
            true => Err("its tests pass before it".into()),
            false if after()?.passed && !before()?.passed => Ok(BTreeSet::new()),
            false => Err(UNSTEADY.into()),
        });
    };
    let already = first.passes.unwrap_or_default();
    if passes.is_subset(&already) {
        return Ok(Err(if solved.passed {
            "its tests pass before it"
        } else {
            "no test that fails before it passes after it"
        }
        .into()));
    }
    let (passes_again, already_again) = (
        after()?.passes.unwrap_or_default(),
        before()?.passes.unwrap_or_default(),
    );
    let steady = &(&passes & &passes_again) - &(&already ^ &already_again);
    Ok(if steady.is_subset(&already) {
        Err(UNSTEADY.into())
    } else {
        Ok(steady)
    })
}

fn write_toml(path: &Path, table: &Value) -> Result<()> {
    let text = toml::to_string_pretty(table).map_err(|error| Error::failed(error.to_string()))?;
    fs::write(path, text).at("write", path)
}
