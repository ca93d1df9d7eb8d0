//! Copies of the database, made and put back while the daemon runs.

use std::fs;
use std::path::Path;

use lab_protocol::daemon::Snapshot;
use lab_protocol::{Cause, Error, Result};
use rusqlite::backup::Progress;
use rusqlite::{Connection, MAIN_DB};

use super::{Store, connect, locked, schema};

impl Store {
    pub fn backup(&self, file: &Path) -> Result<Snapshot> {
        copy(&connect(&self.path)?, file)?;
        Ok(Snapshot {
            file: file.to_owned(),
            bytes: fs::metadata(file).at("read", file)?.len(),
            previous: None,
        })
    }

    pub fn restore(&self, file: &Path) -> Result<Snapshot> {
        let bytes = fs::metadata(file).at("read", file)?.len();
        let unusable = |cause| {
            Error::invalid(cause).hint("nothing was restored; give a file that `lab backup` wrote")
        };
        if schema::inspect(file).map_err(|error| unusable(error.message))? == 0 {
            return Err(unusable(format!("{} holds no Lab data", file.display())));
        }
        let now = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3f");
        let previous = self.path.with_file_name(format!("before-restore-{now}.db"));
        self.exclusively(|db| {
            copy(db, &previous)?;
            let counters = "SELECT json_group_object(name, seq) FROM sqlite_sequence";
            let counters: String = db.query_row(counters, [], |row| row.get(0))?;
            db.restore(MAIN_DB, file, None::<fn(Progress)>).at("restore", file)?;
            schema::migrate(db)?;
            // A number such as that of `run-12` is in files and checkpoints by now, and is never given out again.
            let higher = "FROM json_each(?) WHERE value > coalesce((SELECT max(seq) FROM sqlite_sequence WHERE name = key), 0)";
            db.execute(&format!("INSERT INTO sqlite_sequence SELECT key, value {higher}"), [counters])?;
            db.execute(
                "DELETE FROM sqlite_sequence WHERE rowid NOT IN (SELECT max(rowid) FROM sqlite_sequence GROUP BY name)",
                [],
            )?;
            Ok(())
        })?;
        locked(&self.readers).clear();
        Ok(Snapshot {
            file: file.to_owned(),
            bytes,
            previous: Some(previous),
        })
    }
}

/// The copy gets its name only once it is whole, and never the name of a file that exists.
fn copy(db: &Connection, file: &Path) -> Result<()> {
    if file.exists() {
        return Err(
            Error::refused(format!("{} already exists", file.display())).hint("name a new file")
        );
    }
    let folder = file.parent().unwrap_or(file);
    let staged = tempfile::NamedTempFile::new_in(folder).at("write in", folder)?;
    db.execute("VACUUM INTO ?", [staged.path().to_string_lossy()])
        .at("write", file)?;
    staged.as_file().sync_all().at("write", file)?;
    staged.persist_noclobber(file).at("write", file)?;
    Ok(())
}
