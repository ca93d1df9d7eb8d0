-- For an open trial, its source files as they were at its start, and what has changed since. Both are JSON.
CREATE TABLE task_sources (
    trial INTEGER PRIMARY KEY REFERENCES task_trials,
    since TEXT NOT NULL,
    start TEXT NOT NULL
) STRICT;
