-- One trial of a task. `terms` is what was fixed at its start, as JSON.
CREATE TABLE task_trials (
    id       INTEGER PRIMARY KEY,
    uid      TEXT NOT NULL,
    project  TEXT NOT NULL,
    worktree TEXT NOT NULL,
    task     TEXT NOT NULL COLLATE NOCASE,
    number   INTEGER NOT NULL,
    span     INTEGER,
    open     INTEGER NOT NULL,
    terms    TEXT NOT NULL,
    UNIQUE (project, uid),
    UNIQUE (project, task, number)
) STRICT;
CREATE INDEX task_trials_open ON task_trials (worktree) WHERE open;
CREATE INDEX task_trials_span ON task_trials (span);

-- What happened in a trial. The order is that of `id`, since a clock can step back. An attempt is
-- written as interrupted before it begins, and completed in place when it ends.
CREATE TABLE task_facts (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    trial   INTEGER NOT NULL REFERENCES task_trials,
    at      INTEGER NOT NULL,
    running INTEGER NOT NULL DEFAULT 0,
    fact    TEXT NOT NULL
) STRICT;
CREATE INDEX task_facts_trial ON task_facts (trial);
CREATE INDEX task_facts_running ON task_facts (id) WHERE running;

-- For an open trial, a 64-bit hash of each C# line seen so far, to tell which lines are new.
CREATE TABLE task_lines (
    trial  INTEGER PRIMARY KEY REFERENCES task_trials,
    hashes BLOB NOT NULL
) STRICT;

-- Rows of the JSONL files, by digest. One that Lab wrote keeps its amendable fields, to tell later
-- which of them a person edited. One that Lab imported has none.
CREATE TABLE task_rows (
    project TEXT NOT NULL,
    digest  TEXT NOT NULL,
    fields  TEXT,
    PRIMARY KEY (project, digest)
) STRICT, WITHOUT ROWID;
