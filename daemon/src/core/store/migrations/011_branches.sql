-- The state of a checkout in which checkpoints were recorded.
CREATE TABLE ledger_origins (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project TEXT NOT NULL,
    moment TEXT NOT NULL,              -- JSON: the checkout, its branch and its commit
    fate TEXT NOT NULL DEFAULT '{}'    -- JSON: what git has since shown of the work, and may forget
) STRICT;
CREATE INDEX ledger_origins_moment ON ledger_origins (project, moment);

-- An event with neither of these counts in every checkout.
ALTER TABLE ledger_events ADD origin INTEGER;
ALTER TABLE ledger_events ADD file TEXT; -- the digest of the shared file that it was read from
CREATE INDEX ledger_events_origin ON ledger_events (origin) WHERE origin IS NOT NULL;
CREATE INDEX ledger_events_file ON ledger_events (project) WHERE file IS NOT NULL;

ALTER TABLE ledger_events ADD confirms TEXT
    AS (CASE type WHEN 'checkpoint_confirmed' THEN line ->> '$.data.checkpoint' END);
CREATE INDEX ledger_events_confirms ON ledger_events (project, confirms) WHERE confirms IS NOT NULL;

-- How much a checkpoint matters among those of its type: it has reasons, lines or evidence, or corrects another.
ALTER TABLE ledger_events ADD weight INTEGER NOT NULL DEFAULT 0;
CREATE VIEW ledger_weights AS
    SELECT seq, 2 * (line -> '$.because[0]' NOTNULL) + 2 * (line -> '$.citedLines[0]' NOTNULL) + (line -> '$.evidence[0]' NOTNULL)
                + (line -> '$.supersedes[0]' NOTNULL) + (line ->> '$.status' IS 'confirmed') AS weight
    FROM ledger_events;
UPDATE ledger_events SET weight = (SELECT weight FROM ledger_weights w WHERE w.seq = ledger_events.seq) WHERE semantic;
DROP INDEX ledger_events_type;
CREATE INDEX ledger_events_type ON ledger_events (project, current, type, weight) WHERE semantic;

-- New anchors have a fingerprint in place of a snapshot.
ALTER TABLE ledger_anchors ADD print BLOB;
ALTER TABLE ledger_anchors ADD digest INTEGER NOT NULL DEFAULT 0;  -- of the file's text, if there is a fingerprint
ALTER TABLE ledger_anchors ADD version INTEGER;                    -- the confirmation that vouched for it
ALTER TABLE ledger_anchors ADD change TEXT;                        -- JSON: what that confirmation found changed
CREATE INDEX ledger_anchors_version ON ledger_anchors (version) WHERE version IS NOT NULL;
DROP INDEX ledger_anchors_seen;
DROP INDEX ledger_anchors_path;
CREATE INDEX ledger_anchors_path ON ledger_anchors (project, path, digest);

-- The hashes of a few lines of each anchor, by which a file finds the code that has moved into it.
CREATE TABLE ledger_keys (
    key INTEGER NOT NULL,
    anchor INTEGER NOT NULL,
    PRIMARY KEY (key, anchor)
) WITHOUT ROWID;
INSERT INTO ledger_keys SELECT longest, id FROM ledger_anchors WHERE longest IS NOT NULL;
DROP INDEX ledger_anchors_longest;
ALTER TABLE ledger_anchors DROP longest;
ALTER TABLE ledger_anchors DROP identity;

-- The checkpoints that an agent was given as it read. A subagent is a reader of its own.
CREATE TABLE ledger_told (
    project TEXT NOT NULL,
    reader TEXT NOT NULL,
    event INTEGER NOT NULL,
    PRIMARY KEY (project, reader, event)
) WITHOUT ROWID;
