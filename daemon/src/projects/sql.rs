//! The table of projects, and the SQL that moves or forgets every job's rows.

use std::path::{Path, PathBuf};

use lab_protocol::project::KnownProject;
use lab_protocol::{Project, Result};
use rusqlite::functions::FunctionFlags;
use rusqlite::types::ToSql;

use super::history::Known;
use crate::core::store::{Connection, Filing};

pub fn has_stamp(db: &Connection, seen: &Known) -> Result<bool> {
    let mut query = db.prepare_cached("SELECT 1 FROM projects WHERE root = ? AND stamp = ?")?;
    Ok(query.exists((&seen.root, &seen.stamp))?)
}

/// Whether a folder is known as a project with no commits.
pub fn is_plain_folder(db: &Connection, root: &str) -> Result<bool> {
    Ok(db
        .prepare_cached("SELECT 1 FROM projects WHERE root = ? AND first = ''")?
        .exists([root])?)
}

pub fn all(db: &Connection) -> Result<Vec<Known>> {
    let mut query = db.prepare_cached(
        "SELECT root, identity, repository, stamp, first, head, origin FROM projects ORDER BY root",
    )?;
    let rows = query.query_map([], |row| {
        let (root, identity, repository, stamp, first, head, origin) = row.try_into()?;
        Ok(Known {
            root,
            identity,
            repository,
            stamp,
            first,
            head,
            origin,
        })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

pub fn put(db: &Connection, known: &Known) -> Result<()> {
    let Known {
        root,
        identity,
        repository,
        stamp,
        first,
        head,
        origin,
    } = known;
    let row = (root, identity, repository, stamp, first, head, origin);
    db.execute("REPLACE INTO projects VALUES (?, ?, ?, ?, ?, ?, ?)", row)?;
    Ok(())
}

/// `None` for a project that was only seen in passing.
pub fn counted(db: &Connection, root: &str) -> Result<Option<KnownProject>> {
    let mut query = db.prepare_cached(
        "SELECT (SELECT coalesce(sum(events), 0) FROM ledger_counts WHERE project = ?1 AND semantic),
                (SELECT count(*) FROM ledger_sessions WHERE project = ?1),
                (SELECT count(*) FROM task_trials WHERE project = ?1),
                (SELECT count(*) FROM selftest_runs WHERE dir = ?1)",
    )?;
    let (checkpoints, sessions, trials, selftests) =
        query.query_row([root], |row| row.try_into())?;
    let path = PathBuf::from(root);
    let known = KnownProject {
        exists: path.is_dir(),
        path,
        checkpoints,
        sessions,
        trials,
        selftests,
    };
    Ok((sessions + trials + selftests > 0).then_some(known))
}

/// A task that is open in both projects.
pub fn open_in_both(db: &Connection, roots: [&str; 2]) -> Result<Option<String>> {
    let sql = "SELECT max(a.task) FROM task_trials a JOIN task_trials b USING (task) WHERE a.open AND b.open AND a.project = ? AND b.project = ?";
    Ok(db.query_row(sql, roots, |row| row.get(0))?)
}

pub fn has_open_task(db: &Connection, root: &str) -> Result<bool> {
    Ok(db
        .prepare("SELECT 1 FROM task_trials WHERE project = ? AND open")?
        .exists([root])?)
}

/// Files the records of `old` under `target`. Its top is now `folder`, which is in the target's checkout.
pub fn refile(
    db: &Connection,
    filings: &[Filing],
    old: &str,
    folder: &Path,
    target: &Project,
) -> Result<()> {
    let text = |path: &Path| path.to_string_lossy().into_owned();
    let below = folder.strip_prefix(&target.worktree)?.iter();
    constant(
        db,
        "prefix",
        below
            .map(|part| format!("{}/", part.to_string_lossy()))
            .collect(),
    )?;
    set_source(db, old)?;
    constant(db, "target", target.key())?;
    for (name, top) in [
        ("moved", text(folder)),
        ("checkout", text(&target.worktree)),
    ] {
        let (from, to) = (PathBuf::from(old), folder.to_owned());
        of_path(db, name, move |path| match path.strip_prefix(&from) {
            Ok(rest) if rest.as_os_str().is_empty() => top.clone(),
            Ok(rest) => text(&to.join(rest)),
            // A worktree outside the folder stays where it is.
            Err(_) => text(path),
        })?;
    }
    Ok(filings
        .iter()
        .try_for_each(|filing| db.execute_batch(filing.refile))?)
}

pub fn forget(db: &Connection, filings: &[Filing], root: &str) -> Result<()> {
    set_source(db, root)?;
    Ok(filings
        .iter()
        .try_for_each(|filing| db.execute_batch(filing.forget))?)
}

fn set_source(db: &Connection, root: &str) -> Result<()> {
    constant(db, "source", root.to_owned())?;
    let top = PathBuf::from(root);
    // A folder below may be a project of its own.
    let others: Vec<Known> = all(db)?
        .into_iter()
        .filter(|other| other.root.len() > root.len())
        .collect();
    of_path(db, "is_inside", move |path| {
        path.starts_with(&top) && !others.iter().any(|other| path.starts_with(&other.root))
    })?;
    Ok(())
}

fn constant(db: &Connection, name: &str, value: String) -> Result<()> {
    Ok(
        db.create_scalar_function(name, 0, FunctionFlags::SQLITE_DETERMINISTIC, move |_| {
            Ok(value.clone())
        })?,
    )
}

fn of_path<T: ToSql>(
    db: &Connection,
    name: &str,
    answer: impl Fn(&Path) -> T + Send + 'static,
) -> Result<()> {
    Ok(
        db.create_scalar_function(name, 1, FunctionFlags::default(), move |call| {
            Ok(answer(Path::new(&call.get::<String>(0)?)))
        })?,
    )
}
