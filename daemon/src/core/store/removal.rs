//! Text that is removed for good leaves copies in free pages, the write-ahead log and the views. The write
//! that removes it says so in the database, so that the next daemon finishes what a kill has cut short.

use lab_protocol::{Error, Result};

use super::{Connection, Store};

/// Notes that a session's views, or with none the project's task files, may still hold removed text.
pub fn begin(db: &Connection, project: &str, session: Option<&str>) -> Result<i64> {
    let mut insert = db.prepare("INSERT INTO removals VALUES (NULL, ?, ?)")?;
    Ok(insert.insert((project, session))?)
}

/// Each removal that is not finished: its id, project and session.
pub fn unfinished(db: &Connection) -> Result<Vec<(i64, String, Option<String>)>> {
    let mut query = db.prepare("SELECT id, project, session FROM removals")?;
    let rows = query.query_map([], |row| row.try_into())?;
    Ok(rows.collect::<Result<_, _>>()?)
}

impl Store {
    /// Rewrites the file without its free space and empties the log. The removal is finished if that works and
    /// `views`, the outcome of writing them again, is good.
    pub fn finish_removal(&self, id: i64, views: Result<()>) -> Result<()> {
        self.exclusively(|db| {
            db.execute_batch("VACUUM")?;
            views.and(empty_log(db))?;
            db.execute("DELETE FROM removals WHERE id = ?", [id])?;
            Ok(())
        })
    }
}

fn empty_log(db: &Connection) -> Result<()> {
    let is_held: bool = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    if is_held {
        return Err(Error::failed(
            "a reader is holding on to the write-ahead log",
        ));
    }
    Ok(())
}
