-- Events, in the order of recording. Only a redaction ever changes `line`.
CREATE TABLE ledger_events (
    seq INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    id TEXT NOT NULL,
    session TEXT NOT NULL,
    semantic INTEGER NOT NULL, -- 1 for a checkpoint, 0 for an execution event
    type TEXT NOT NULL,
    at INTEGER,                -- Unix milliseconds; NULL if an imported timestamp is none
    current INTEGER NOT NULL,  -- derived from the status and from ledger_links
    line TEXT NOT NULL,        -- the JSON object, as it stands in events.jsonl
    attempts TEXT,             -- JSON: the recorded builds and runs that it cites; an import brings none
    UNIQUE (project, id)
);
CREATE INDEX ledger_events_session ON ledger_events (project, session, semantic);
CREATE INDEX ledger_events_type ON ledger_events (project, current, type) WHERE semantic;

-- `event` supersedes `target`, which an imported ledger may lack.
CREATE TABLE ledger_links (
    project TEXT NOT NULL,
    target TEXT NOT NULL,
    event INTEGER NOT NULL REFERENCES ledger_events,
    PRIMARY KEY (project, target, event)
) WITHOUT ROWID;

-- A file as it was when cited: no text, only a 32-bit hash of each line, little-endian.
CREATE TABLE ledger_snapshots (
    id INTEGER PRIMARY KEY,
    sha256 TEXT NOT NULL UNIQUE,
    lines BLOB NOT NULL
);

-- The files and lines that a checkpoint cites.
CREATE TABLE ledger_anchors (
    id INTEGER PRIMARY KEY,
    event INTEGER NOT NULL REFERENCES ledger_events,
    project TEXT NOT NULL,
    path TEXT NOT NULL,
    first INTEGER,                               -- NULL for the file as a whole
    last INTEGER,
    snapshot INTEGER REFERENCES ledger_snapshots, -- NULL if Lab never saw the file
    quote TEXT,                                  -- the cited lines, less secrets, to show what changed
    longest INTEGER,                             -- the hash of the longest of them, to find them in another file
    identity INTEGER,                            -- the file's inode, or on Windows its time of creation
    at INTEGER NOT NULL,                         -- Unix milliseconds
    replaced_by INTEGER REFERENCES ledger_events -- the confirmation that took new anchors
);
CREATE INDEX ledger_anchors_event ON ledger_anchors (event);
CREATE INDEX ledger_anchors_path ON ledger_anchors (project, path, snapshot);
CREATE INDEX ledger_anchors_seen ON ledger_anchors (project, event) WHERE snapshot IS NOT NULL;
CREATE INDEX ledger_anchors_longest ON ledger_anchors (project, longest) WHERE longest IS NOT NULL;

-- One row for each pair of views.
CREATE TABLE ledger_sessions (
    project TEXT NOT NULL,
    session TEXT NOT NULL,
    latest INTEGER NOT NULL, -- its last event
    revision TEXT NOT NULL,  -- the id of the last event that changed what its views say
    PRIMARY KEY (project, session)
) WITHOUT ROWID;

-- The words of each checkpoint, by `seq`. It is filled when writes pause, and before a search.
CREATE VIRTUAL TABLE ledger_words USING fts5 (
    words, content = '', tokenize = 'porter unicode61 remove_diacritics 2'
);
