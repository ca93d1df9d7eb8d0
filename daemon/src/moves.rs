//! Records are filed under a project's path. When its folder is renamed or moved, they follow.

use std::path::{MAIN_SEPARATOR_STR, Path};

use lab_protocol::{Project, Result};
use rusqlite::OptionalExtension;

use crate::store::Connection;
use crate::{Daemon, ledger};

/// Every table with a `project` column.
const FILED: [&str; 9] = [
    "ledger_events",
    "ledger_links",
    "ledger_anchors",
    "ledger_sessions",
    "task_trials",
    "task_rows",
    "bench_trials",
    "usage_threads",
    "usage_spans",
];

/// Called before each request about `folder`. Failing to remember it must not fail a call that only reads.
pub fn notice(daemon: &Daemon, folder: &Path) {
    if let Err(error) = follow(daemon, &Project::of(folder)) {
        tracing::warn!(cause = %error.message, "cannot check whether a project has moved");
    }
}

fn follow(daemon: &Daemon, project: &Project) -> Result<()> {
    let (root, Some(identity)) = (project.key(), identity(&project.root)) else { return Ok(()) };
    let sql = "SELECT 1 FROM projects WHERE root = ? AND identity = ?";
    if daemon.store.read(|db| Ok(db.prepare_cached(sql)?.exists([&root, &identity])?))? {
        return Ok(());
    }
    let moved_from = daemon.store.write(|db| {
        let sql = "SELECT root FROM projects WHERE identity = ? AND root <> ? ORDER BY rowid DESC";
        let known: Option<String> = db.query_row(sql, [&identity, &root], |row| row.get(0)).optional()?;
        db.execute("REPLACE INTO projects VALUES (?, ?)", [&root, &identity])?;
        // A fresh clone at the old path keeps that path's records, and two histories are never mixed.
        match known.filter(|old| !dunce::canonicalize(old).is_ok_and(|real| real == Path::new(old))) {
            Some(old) if !has_records(db, &root)? => refile(db, &old, &root).map(|()| Some(old)),
            _ => Ok(None),
        }
    })?;
    moved_from.map_or(Ok(()), |old| ledger::move_views(&daemon.home, &old, &root))
}

/// It survives a move within one file system. A copy has another.
fn identity(folder: &Path) -> Option<String> {
    let found = folder.metadata().ok()?;
    let born = found.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?.as_nanos();
    #[cfg(unix)]
    return Some(format!("{born} {}", std::os::unix::fs::MetadataExt::ino(&found)));
    #[cfg(not(unix))]
    Some(born.to_string())
}

fn has_records(db: &Connection, root: &str) -> Result<bool> {
    let sql = "SELECT 1 FROM ledger_events WHERE project = ?1 UNION ALL SELECT 1 FROM task_trials WHERE project = ?1";
    Ok(db.prepare(sql)?.exists([root])?)
}

fn refile(db: &Connection, old: &str, new: &str) -> Result<()> {
    // A worktree outside the folder stays where it is.
    let moved = |path: &str| {
        format!("iif(instr({path} || ?3, ?1 || ?3) = 1, ?2 || substr({path}, length(?1) + 1), {path})")
    };
    let (worktree, folder) = (moved("worktree"), moved("(terms ->> 'folder')"));
    for (table, change) in [
        ("task_trials", format!("worktree = {worktree}, terms = json_set(terms, '$.folder', {folder})")),
        ("usage_threads", format!("worktree = {worktree}")),
        ("usage_spans", format!("worktree = {worktree}")),
    ] {
        db.execute(
            &format!("UPDATE {table} SET {change} WHERE project = ?1"),
            [old, new, MAIN_SEPARATOR_STR],
        )?;
    }
    for table in FILED {
        db.execute(&format!("UPDATE {table} SET project = ?2 WHERE project = ?1"), [old, new])?;
    }
    db.execute("DELETE FROM projects WHERE root = ?", [old])?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_table_with_a_project_is_forgotten() {
        let folder = tempfile::tempdir().unwrap();
        let store = crate::store::Store::open(&folder.path().join("lab.db")).unwrap();
        let sql = "SELECT t.name FROM pragma_table_list t, pragma_table_info(t.name) c
                   WHERE t.type = 'table' AND c.name = 'project' ORDER BY 1";
        let names =
            |db: &Connection| Ok(db.prepare(sql)?.query_map([], |row| row.get(0))?.flatten().collect());
        let tables: Vec<String> = store.read(names).unwrap();
        let mut filed = FILED;
        filed.sort();
        assert_eq!(tables, filed);
    }
}
