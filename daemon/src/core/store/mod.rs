//! The SQLite database. Writers take turns and share commits; readers never wait for them.

mod backup;
pub mod removal;
mod schema;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use lab_protocol::home::private_file;
use lab_protocol::{Cause, Error, Result};
pub use rusqlite::Connection;

type Write<'a> = Box<dyn FnOnce(&Connection) -> Result<()> + 'a>;

/// The most writes that wait for one commit.
const MAX_BATCH: usize = 64;
const IDLE_READERS: usize = 4;

pub struct Store {
    path: PathBuf,
    /// Of the file that is open.
    identity: Option<u64>,
    writer: Mutex<Writer>,
    /// Threads that are queueing for `writer`. The last in the queue commits for all.
    queued: AtomicUsize,
    readers: Mutex<Vec<Connection>>,
}

/// What a job does with its rows when a project moves or is forgotten: SQL, in which `source()` is the project
/// and `is_inside(path)` tells its folders.
pub struct Filing {
    /// `target()` is the project that they join, which may have rows of its own. A folder of the source is now at
    /// `moved(path)` and in the checkout `checkout(path)`, and a file that it cited at `prefix() || path`.
    pub refile: &'static str,

    pub forget: &'static str,
}

struct Writer {
    db: Connection,
    /// The outcome of the open transaction, which each of its writes holds and waits for.
    batch: Option<Arc<OnceLock<Result<()>>>>,
}

impl Store {
    /// Opens or creates the database and brings it up to this release's format.
    pub fn open(path: &Path) -> Result<Self> {
        // SQLite gives its side files the mode of this one.
        private_file().truncate(false).open(path).at("open", path)?;
        schema::inspect(path)?;
        let db = connect(path)?;
        db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 8388608")
            .at("open", path)?;
        schema::migrate(&db)?;
        let writer = Mutex::new(Writer { db, batch: None });
        Ok(Self {
            path: path.to_owned(),
            identity: identity(path),
            writer,
            queued: AtomicUsize::new(0),
            readers: Mutex::default(),
        })
    }

    /// Whether someone deleted or replaced the file. Nothing written from then on would be found again.
    pub fn is_gone(&self) -> bool {
        identity(&self.path) != self.identity
    }

    /// Runs `read` on one consistent snapshot of what is committed.
    pub fn read<T>(&self, read: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut result = None;
        self.read_with(Box::new(|db| result = Some(read(db))))?;
        result.expect("the read has run")
    }

    // This and `write_with` are not generic, so that each is compiled once and not for every caller.
    fn read_with(&self, read: Box<dyn FnOnce(&Connection) + '_>) -> Result<()> {
        let idle = locked(&self.readers).pop();
        let mut db = match idle {
            Some(db) => db,
            None => {
                let db = connect(&self.path)?;
                db.pragma_update(None, "query_only", true)?;
                db
            }
        };
        read(&*db.transaction()?);
        let mut readers = locked(&self.readers);
        if readers.len() < IDLE_READERS {
            readers.push(db);
        }
        Ok(())
    }

    /// Runs `write` atomically and returns once it is on disk; an error undoes it. Every other
    /// writer waits meanwhile, so do slow work before the call, and never nest two.
    pub fn write<T>(&self, write: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut written = None;
        self.write_with(Box::new(|db| write(db).map(|value| written = Some(value))))?;
        Ok(written.expect("the write has run"))
    }

    fn write_with(&self, write: Write) -> Result<()> {
        self.queued.fetch_add(1, SeqCst);
        let mut writer = locked(&self.writer);
        self.queued.fetch_sub(1, SeqCst);
        let is_first = writer.batch.is_none();
        if is_first {
            writer
                .db
                .execute_batch("BEGIN IMMEDIATE")
                .map_err(|error| self.unwritable(&error))?;
        }
        let batch = writer.batch.get_or_insert_default().clone();
        let result = atomically(&writer.db, is_first, write);
        // On a full disk or an I/O error, SQLite rolls back the whole transaction by itself.
        let lost = writer.db.is_autocommit();
        if lost || self.queued.load(SeqCst) == 0 || Arc::strong_count(&batch) > MAX_BATCH {
            self.commit(&mut writer, result.as_ref().err().filter(|_| lost));
        }
        drop(writer);
        batch.wait().clone()?;
        result
    }

    /// Runs `work` outside any transaction while no one else writes: for `VACUUM` and the like.
    pub fn exclusively<T>(&self, work: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let mut writer = locked(&self.writer);
        self.commit(&mut writer, None);
        work(&mut writer.db)
    }

    /// Folds the write-ahead log into the main file, so that a stopped daemon's database is one file.
    pub fn close(&self) {
        if let Err(error) =
            self.exclusively(|db| Ok(db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?))
        {
            tracing::warn!(cause = %error.message, "cannot fold the write-ahead log");
        }
    }

    fn commit(&self, writer: &mut Writer, lost_to: Option<&Error>) {
        let Some(batch) = writer.batch.take() else {
            return;
        };
        let outcome = match lost_to {
            Some(error) => Err(self.unwritable(&error.message)),
            None => writer
                .db
                .execute_batch("COMMIT")
                .map_err(|error| self.unwritable(&error)),
        };
        if !writer.db.is_autocommit() {
            let _ = writer.db.execute_batch("ROLLBACK");
        }
        batch.get_or_init(|| outcome);
    }

    fn unwritable(&self, cause: &dyn std::fmt::Display) -> Error {
        Error::failed(format!("cannot write to {}: {cause}", self.path.display())).hint(
            "nothing was recorded; check that its disk has room and can be written, then try again",
        )
    }
}

/// A transaction's first write needs no savepoint, which would copy each page that it changes to a temporary file.
fn atomically(db: &Connection, is_first: bool, write: Write) -> Result<()> {
    if !is_first {
        db.prepare_cached("SAVEPOINT write")?.execute([])?;
    }
    let result = catch_unwind(AssertUnwindSafe(|| write(db))).unwrap_or_else(|_| {
        Err(Error::failed(
            "Lab has a bug: a write panicked and was undone",
        ))
    });
    if result.is_ok() && !is_first {
        db.prepare_cached("RELEASE write")?.execute([])?;
    } else if result.is_err() && !db.is_autocommit() {
        db.execute_batch(if is_first {
            "ROLLBACK; BEGIN IMMEDIATE"
        } else {
            "ROLLBACK TO write; RELEASE write"
        })?;
    }
    result
}

/// It does not open the file, since closing it again would drop SQLite's locks.
#[cfg(unix)]
fn identity(path: &Path) -> Option<u64> {
    path.metadata()
        .ok()
        .map(|file| std::os::unix::fs::MetadataExt::ino(&file))
}

/// Windows lets nobody delete a file that SQLite has open.
#[cfg(windows)]
fn identity(_: &Path) -> Option<u64> {
    None
}

fn connect(path: &Path) -> Result<Connection> {
    let db = Connection::open(path).at("open", path)?;
    db.busy_timeout(Duration::from_secs(10))?;
    db.set_prepared_statement_cache_capacity(128);
    db.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON")
        .at("open", path)?;
    Ok(db)
}

/// Locks a mutex whose contents stay valid if a holder panics.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_is_undone_and_spares_the_writes_that_share_its_commit() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("lab.db")).unwrap();
        store
            .write(|db| Ok(db.execute_batch("CREATE TABLE n (n INTEGER)")?))
            .unwrap();
        std::thread::scope(|scope| {
            for thread in 0..8 {
                let store = &store;
                scope.spawn(move || {
                    for n in thread * 20..thread * 20 + 20 {
                        let written = store.write(|db| {
                            db.execute("INSERT INTO n VALUES (?)", [n])?;
                            if n % 2 == 0 {
                                Ok(())
                            } else {
                                Err(Error::refused("odd"))
                            }
                        });
                        let sql = "SELECT count(*) FROM n WHERE n = ?";
                        let seen: i64 = store
                            .read(|db| Ok(db.query_row(sql, [n], |row| row.get(0))?))
                            .unwrap();
                        assert_eq!((written.is_ok(), seen), (n % 2 == 0, 1 - n % 2));
                    }
                });
            }
        });
    }
}
