//! The database's format: numbered migrations, and the refusal of files that this release must not touch.

use std::path::Path;

use lab_protocol::{Cause, Error, Result};
use rusqlite::{Connection, ErrorCode, OpenFlags};

/// "Lab1", so that another program's database is never taken for ours.
const APPLICATION_ID: i64 = 0x4C61_6231;

/// The format version is the number of these that were applied. A released one never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/001_requests.sql"),
    include_str!("migrations/002_selftest.sql"),
    include_str!("migrations/003_ledger.sql"),
    include_str!("migrations/004_usage.sql"),
    include_str!("migrations/005_tasks.sql"),
    include_str!("migrations/006_bench.sql"),
    include_str!("migrations/007_study.sql"),
    include_str!("migrations/008_projects.sql"),
    include_str!("migrations/009_growth.sql"),
    include_str!("migrations/010_sources.sql"),
    include_str!("migrations/011_branches.sql"),
    include_str!("migrations/012_notes.sql"),
    include_str!("migrations/013_packs.sql"),
];

pub fn migrate(db: &Connection) -> Result<()> {
    let version: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if version as usize >= MIGRATIONS.len() {
        return Ok(());
    }
    let transaction = db.unchecked_transaction()?;
    for (sql, number) in MIGRATIONS.iter().zip(1..).skip(version as usize) {
        db.execute_batch(sql)
            .cannot(format_args!("bring the database to format {number}"))?;
        db.pragma_update(None, "user_version", number)?;
    }
    db.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction
        .commit()
        .cannot("save the database's new format")
}

/// Reads a database without changing it, and returns its format version: 0 for an empty file.
pub fn inspect(path: &Path) -> Result<u32> {
    let read = || -> rusqlite::Result<(u32, i64, i64, String)> {
        let db = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let sql = "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema)
                   FROM pragma_user_version, pragma_application_id";
        let (version, owner, tables) = db.query_row(sql, [], |row| row.try_into())?;
        let health = if version as usize > MIGRATIONS.len() {
            String::new()
        } else {
            db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?
        };
        Ok((version, owner, tables, health))
    };
    let shown = path.display();
    let damaged = |cause: &dyn std::fmt::Display| {
        Error::failed(format!("the database {shown} is damaged: {cause}")).hint(
            "Lab left it untouched. Stop the daemon and move the file aside, with any -wal and -shm files beside it; \
             then `lab restore BACKUP`, or start afresh",
        )
    };
    match read() {
        Ok((version, ..)) if version as usize > MIGRATIONS.len() => Err(Error::failed(format!(
            "the database {shown} was written by a newer Lab: its format is {version}, and this release reads up to {}",
            MIGRATIONS.len()
        ))
        .hint("Lab left it untouched. Upgrade Lab, or set LAB_HOME to another folder")),
        Ok((_, owner, tables, _)) if tables > 0 && owner != APPLICATION_ID => {
            Err(Error::failed(format!("{shown} is another program's database")).hint("Lab left it untouched"))
        }
        Ok((version, .., health)) if health == "ok" => Ok(version),
        Ok((.., health)) => Err(damaged(&health.replace('\n', " "))),
        Err(error) => match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Err(damaged(&error)),
            _ => Err(error).at("read", path),
        },
    }
}
