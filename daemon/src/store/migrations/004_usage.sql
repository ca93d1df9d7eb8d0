-- Token counts and their cost.

-- The stretch of agent work that belongs to one task.
CREATE TABLE usage_spans (
    id INTEGER PRIMARY KEY,
    task TEXT NOT NULL,
    project TEXT NOT NULL,
    worktree TEXT NOT NULL
);

-- Who opened, worked on or closed a span, and when.
CREATE TABLE usage_marks (
    id INTEGER PRIMARY KEY,
    span INTEGER NOT NULL REFERENCES usage_spans,
    kind TEXT NOT NULL,
    at INTEGER NOT NULL, -- Unix milliseconds
    session TEXT,
    tool_use_id TEXT
);
