-- What a project is, beyond its folder. All are empty for one that is no repository.
ALTER TABLE projects ADD repository TEXT NOT NULL DEFAULT ''; -- as `identity`, of its git folder
ALTER TABLE projects ADD stamp TEXT;                          -- differs once any of these may have changed
ALTER TABLE projects ADD first TEXT NOT NULL DEFAULT '';      -- its root commit
ALTER TABLE projects ADD head TEXT NOT NULL DEFAULT '';
ALTER TABLE projects ADD origin TEXT NOT NULL DEFAULT '';     -- host and path, with no credential
INSERT OR IGNORE INTO projects (root, identity)
    SELECT project, '' FROM ledger_sessions UNION SELECT project, '' FROM task_trials;

-- Text was removed from these, and copies of it may remain until the row is gone.
CREATE TABLE removals (
    id INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    session TEXT -- of the ledger; NULL for the project's tasks
) STRICT;

-- Whether a session's views are still to be written.
ALTER TABLE ledger_sessions ADD behind INTEGER NOT NULL DEFAULT 0;
CREATE INDEX ledger_sessions_behind ON ledger_sessions (project) WHERE behind;
CREATE INDEX ledger_sessions_latest ON ledger_sessions (project, latest);
CREATE INDEX ledger_events_asked ON ledger_events (project, session) WHERE type = 'checkpoint_requested';

-- In place of `quote`, for lines that git holds: the blob, and the line of it at which they begin, from 0.
ALTER TABLE ledger_anchors ADD blob TEXT;
ALTER TABLE ledger_anchors ADD blob_line INTEGER;
CREATE INDEX ledger_anchors_replaced ON ledger_anchors (replaced_by) WHERE replaced_by IS NOT NULL;
CREATE INDEX ledger_links_event ON ledger_links (event);

CREATE TABLE ledger_counts (
    project TEXT NOT NULL,
    type TEXT NOT NULL,
    semantic INTEGER NOT NULL,
    current INTEGER NOT NULL,
    events INTEGER NOT NULL,
    PRIMARY KEY (project, type, semantic, current)
) WITHOUT ROWID;
INSERT INTO ledger_counts SELECT project, type, semantic, current, count(*) FROM ledger_events GROUP BY 1, 2, 3, 4;
CREATE TRIGGER ledger_counts_insert AFTER INSERT ON ledger_events BEGIN
    INSERT INTO ledger_counts VALUES (new.project, new.type, new.semantic, new.current, 1)
        ON CONFLICT DO UPDATE SET events = events + 1;
END;
CREATE TRIGGER ledger_counts_delete AFTER DELETE ON ledger_events BEGIN
    UPDATE ledger_counts SET events = events - 1
        WHERE (project, type, semantic, current) = (old.project, old.type, old.semantic, old.current);
END;
CREATE TRIGGER ledger_counts_update AFTER UPDATE OF project, current, type ON ledger_events BEGIN
    UPDATE ledger_counts SET events = events - 1
        WHERE (project, type, semantic, current) = (old.project, old.type, old.semantic, old.current);
    INSERT INTO ledger_counts VALUES (new.project, new.type, new.semantic, new.current, 1)
        ON CONFLICT DO UPDATE SET events = events + 1;
END;

-- The digest of the row that a trial last got in tareas.jsonl, and whether the record has changed since.
ALTER TABLE task_trials ADD written TEXT;
ALTER TABLE task_trials ADD behind INTEGER NOT NULL DEFAULT 1;
CREATE INDEX task_trials_behind ON task_trials (project) WHERE behind;

-- A project's two JSONL files as Lab last saw them. Losing a row only costs reading them again.
CREATE TABLE task_files (
    project TEXT PRIMARY KEY,
    seen TEXT NOT NULL -- JSON
) STRICT;

-- The times of a span's first mark and of its closing one, so that spans are found by time in an index.
ALTER TABLE usage_spans ADD opened INTEGER;
ALTER TABLE usage_spans ADD closed INTEGER;
UPDATE usage_spans SET (opened, closed) =
    (SELECT min(at), max(CASE kind WHEN 'close' THEN at END) FROM usage_marks WHERE span = usage_spans.id);
DROP VIEW usage_span_times;
CREATE INDEX usage_spans_by_opening ON usage_spans (opened);
CREATE INDEX usage_spans_by_closing ON usage_spans (closed, opened);
CREATE INDEX usage_marks_by_session ON usage_marks (session, kind, at);
