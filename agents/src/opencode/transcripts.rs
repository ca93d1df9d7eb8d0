//! Its database, which also holds the user's credentials. It is opened read-only, and only usage is selected.

use std::io;
use std::path::{Path, PathBuf};

use lab_protocol::Context;
use rusqlite::{Connection, OpenFlags};

use super::OpenCode;
use crate::transcripts::facts::{Counts, HOUR, Millis, key};
use crate::transcripts::{Reader, Transcripts};

const DATABASE: &str = "opencode.db";
const LOG: &str = "opencode.db-wal";

/// A subagent's session counts under the one at the top of its tree.
const RESPONSES: &str = "
    WITH RECURSIVE tree(id, top) AS (
        SELECT id, id FROM session WHERE parent_id IS NULL OR parent_id NOT IN (SELECT id FROM session)
        UNION SELECT s.id, top FROM session s JOIN tree ON s.parent_id = tree.id)
    SELECT m.time_updated, top, top <> s.id, coalesce(data ->> '$.path.cwd', directory), s.time_created,
        coalesce(data ->> '$.time.created', m.time_created), coalesce(data ->> '$.modelID', ''),
        data ->> '$.tokens.input', data ->> '$.tokens.cache.write', data ->> '$.tokens.cache.read',
        data ->> '$.tokens.output', data ->> '$.tokens.reasoning', s.id, data ->> '$.summary' IS 1
    FROM tree JOIN session s ON s.id = tree.id JOIN message m ON m.session_id = s.id
    WHERE m.time_updated >= ? AND CASE WHEN json_valid(data) THEN data ->> '$.role' = 'assistant' END
    ORDER BY s.time_updated, s.id, m.time_created";

impl Transcripts for OpenCode {
    fn folders(&self, caller: &Context) -> Vec<PathBuf> {
        let data = caller
            .var("XDG_DATA_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(caller.home_dir()?.join(".local/share")));
        data.map(|data| data.join("opencode")).into_iter().collect()
    }

    fn trees(&self, _: &Path) -> &'static [&'static str] {
        &[DATABASE, LOG]
    }

    fn holds(&self, path: &Path) -> bool {
        path.ends_with(DATABASE) || path.ends_with(LOG)
    }

    fn is_lines(&self, _: &Path) -> bool {
        false
    }

    fn read_whole(&self, reader: &mut Reader) -> io::Result<()> {
        read(reader).map_err(io::Error::other)
    }
}

fn read(reader: &mut Reader) -> rusqlite::Result<()> {
    let path = lab_base::paths::text(&reader.path.with_file_name(DATABASE));
    // With no log nobody has it open, and SQLite would make one.
    let options = if reader.path.with_file_name(LOG).exists() {
        ""
    } else {
        "?immutable=1"
    };
    let escaped = path
        .replace('%', "%25")
        .replace('?', "%3f")
        .replace('#', "%23");
    let db = Connection::open_with_flags(
        format!("file:{escaped}{options}"),
        OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI,
    )?;
    // What was read before is passed over. An hour is left for writers that commit late, and for the clock.
    let since = reader
        .memory
        .last_at
        .map_or(0, |last| last.min(crate::transcripts::facts::now()) - HOUR);
    let mut query = db.prepare(RESPONSES)?;
    let mut rows = query.query([since])?;
    while let Some(row) = rows.next()? {
        let count = |column| {
            row.get::<_, i64>(column)
                .map_or(0, |count| count.clamp(0, 1 << 36).cast_unsigned())
        };
        let counts = Counts {
            input: count(7),
            cache_write: count(8),
            cache_read: count(9),
            output: count(10) + count(11),
            ..Counts::default()
        };
        let (at, model): (Millis, String) = (row.get(5)?, row.get(6)?);
        reader.memory.last_at = reader.memory.last_at.max(row.get(0)?);
        (reader.memory.session, reader.memory.cwd, reader.born) =
            (row.get(1)?, row.get(3)?, row.get(4)?);
        // A fork copies a message under a new id.
        let copied = format!(
            "{at} {model} {} {} {} {}",
            counts.input, counts.cache_write, counts.cache_read, counts.output
        );
        let (lane, is_summary): (String, bool) = (row.get(12)?, row.get(13)?);
        reader.billed(
            (!is_summary).then_some(&lane),
            (key(&[b"opencode", copied.as_bytes()]), at),
            &model,
            counts,
            row.get(2)?,
        );
        if is_summary {
            reader.summarised(&lane);
        }
    }
    Ok(())
}
