-- Token counts and their cost. Times are Unix milliseconds.

-- Every folder of transcripts that a caller has named.
CREATE TABLE usage_roots (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL,
    path TEXT NOT NULL,
    UNIQUE (agent, path)
);

-- How far each transcript has been read. Losing a row only costs reading the file again.
CREATE TABLE usage_files (
    root INTEGER NOT NULL,
    path TEXT NOT NULL,    -- below the root
    size INTEGER NOT NULL,
    stamp INTEGER NOT NULL, -- of the file's times
    cursor TEXT NOT NULL,  -- JSON
    PRIMARY KEY (root, path)
) WITHOUT ROWID;
-- Every answer compares every file's stamp, and so is spared the cursors.
CREATE INDEX usage_files_stamps ON usage_files (root, path, size, stamp);

CREATE TABLE usage_threads (
    id INTEGER PRIMARY KEY,
    session TEXT NOT NULL,
    cwd TEXT NOT NULL,
    subagent INTEGER NOT NULL,
    project TEXT NOT NULL,
    worktree TEXT NOT NULL,
    UNIQUE (session, cwd, subagent)
);

CREATE TABLE usage_models (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    effort TEXT NOT NULL,
    fast INTEGER NOT NULL,
    us_only INTEGER NOT NULL,
    UNIQUE (name, effort, fast, us_only)
);

-- One row for each billed response of each root, however many lines and files repeat it. Rows outlive
-- their transcripts. Foreign keys are left undeclared, as checking them would slow the first indexing.
CREATE TABLE usage_responses (
    id INTEGER PRIMARY KEY,    -- the UTC day << 32, plus a serial: a day's rows lie together, and new ones at its end
    at INTEGER NOT NULL,
    key INTEGER NOT NULL,      -- 64 bits of the SHA-256 of what identifies the response
    root INTEGER NOT NULL,
    thread INTEGER NOT NULL,
    model INTEGER NOT NULL,
    born INTEGER NOT NULL,     -- when the file that gave `thread` was created
    source INTEGER NOT NULL,   -- of the counts: 0 a side conversation, 1 the main one, 2 void (counted under another key)
    turn INTEGER NOT NULL,     -- 0 for tokens that ride on another response, such as an advisor's
    input INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cache_write_1h INTEGER NOT NULL, -- a part of cache_write
    cache_read INTEGER NOT NULL,
    output INTEGER NOT NULL,
    searches INTEGER NOT NULL
);
CREATE UNIQUE INDEX usage_responses_by_key ON usage_responses (key, root);

-- A new random revision whenever a UTC day's responses change, so that its sums can be cached.
CREATE TABLE usage_days (
    day INTEGER PRIMARY KEY,
    revision INTEGER NOT NULL
);

-- What kind of thing each tool call did, from a day before the first task on. Never its text.
CREATE TABLE usage_calls (
    key INTEGER NOT NULL,
    root INTEGER NOT NULL,
    response INTEGER,          -- null while only the result has been read
    classes INTEGER NOT NULL,  -- bits
    steps TEXT NOT NULL,       -- task commands, each as kind:hash of the task id
    ended INTEGER,
    stopped INTEGER NOT NULL,  -- it was denied, or never ran
    PRIMARY KEY (key, root)
) WITHOUT ROWID;
CREATE INDEX usage_calls_by_response ON usage_calls (response, root);

-- The stretch of agent work that belongs to one task.
CREATE TABLE usage_spans (
    id INTEGER PRIMARY KEY,
    task TEXT NOT NULL,
    project TEXT NOT NULL,
    worktree TEXT NOT NULL,
    landmarks TEXT NOT NULL DEFAULT '[]' -- JSON: what its tool calls are checked against
);
CREATE INDEX usage_spans_by_worktree ON usage_spans (worktree);

-- Who opened, worked on or closed a span, and when.
CREATE TABLE usage_marks (
    id INTEGER PRIMARY KEY,
    span INTEGER NOT NULL REFERENCES usage_spans,
    kind TEXT NOT NULL,
    at INTEGER NOT NULL,
    session TEXT,
    tool_use_id TEXT,
    folders TEXT NOT NULL -- JSON: the caller's transcript folders
);
CREATE INDEX usage_marks_by_span ON usage_marks (span);

CREATE VIEW usage_span_times AS
SELECT span, min(at) AS opened, max(CASE kind WHEN 'close' THEN at END) AS closed,
    json_group_array(DISTINCT session) FILTER (WHERE session NOT NULL) AS sessions
FROM usage_marks GROUP BY span;
