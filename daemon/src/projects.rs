//! Records are filed under a project's path. When its folder is renamed or moved, they follow.

use std::path::{Path, PathBuf};

use lab_protocol::{Project, Result};
use rusqlite::OptionalExtension;
use rusqlite::functions::FunctionFlags;

use crate::core::store::{Connection, Filed};
use crate::core::{Core, Request};
use crate::ledger;

/// Called before each request about `folder`. Failing to remember it must not fail a call that only reads.
pub fn notice(request: &Request, folder: &Path, filed: &[Filed]) {
    if let Ok(project) = request.project(folder)
        && let Err(error) = follow(&request.core, &project, filed)
    {
        tracing::warn!(cause = %error.message, "cannot check whether a project has moved");
    }
}

fn follow(core: &Core, project: &Project, filed: &[Filed]) -> Result<()> {
    let (root, Some(identity)) = (project.key(), identity(&project.root)) else {
        return Ok(());
    };
    let sql = "SELECT 1 FROM projects WHERE root = ? AND identity = ?";
    if core
        .store
        .read(|db| Ok(db.prepare_cached(sql)?.exists([&root, &identity])?))?
    {
        return Ok(());
    }
    let moved_from = core.store.write(|db| {
        let sql = "SELECT root FROM projects WHERE identity = ? AND root <> ? ORDER BY rowid DESC";
        let known: Option<String> = db
            .query_row(sql, [&identity, &root], |row| row.get(0))
            .optional()?;
        db.execute("REPLACE INTO projects VALUES (?, ?)", [&root, &identity])?;
        // A fresh clone at the old path keeps that path's records, and two histories are never mixed.
        match known.filter(|old| !dunce::canonicalize(old).is_ok_and(|real| real == Path::new(old)))
        {
            Some(old) if !has_records(db, &root, filed)? => {
                refile(db, &old, &root, filed).map(|()| Some(old))
            }
            _ => Ok(None),
        }
    })?;
    moved_from.map_or(Ok(()), |old| ledger::move_views(&core.home, &old, &root))
}

/// It survives a move within one file system. A copy has another.
fn identity(folder: &Path) -> Option<String> {
    let found = folder.metadata().ok()?;
    let born = found
        .created()
        .ok()?
        .duration_since(std::time::UNIX_EPOCH)
        .ok()?
        .as_nanos();
    #[cfg(unix)]
    return Some(format!(
        "{born} {}",
        std::os::unix::fs::MetadataExt::ino(&found)
    ));
    #[cfg(not(unix))]
    Some(born.to_string())
}

fn has_records(db: &Connection, root: &str, filed: &[Filed]) -> Result<bool> {
    let selects = filed
        .iter()
        .filter(|filed| filed.is_record)
        .map(|filed| format!("SELECT 1 FROM {} WHERE project = ?1", filed.table));
    Ok(db
        .prepare(&selects.collect::<Vec<_>>().join(" UNION ALL "))?
        .exists([root])?)
}

fn refile(db: &Connection, old: &str, new: &str, filed: &[Filed]) -> Result<()> {
    // A worktree outside the folder stays where it is.
    let (from, to) = (old.to_owned(), PathBuf::from(new));
    db.create_scalar_function("moved", 1, FunctionFlags::default(), move |call| {
        let path: String = call.get(0)?;
        let inside = Path::new(&path)
            .strip_prefix(&from)
            .map(|rest| to.iter().chain(rest).collect::<PathBuf>());
        Ok(inside.map_or(path.clone(), |moved| moved.to_string_lossy().into_owned()))
    })?;
    for Filed { table, moves, .. } in filed {
        let also = if moves.is_empty() { "" } else { ", " };
        db.execute(
            &format!("UPDATE {table} SET project = ?2{also}{moves} WHERE project = ?1"),
            [old, new],
        )?;
    }
    db.execute("DELETE FROM projects WHERE root = ?", [old])?;
    Ok(())
}
