-- The answer to each write that carried a request_id, so that a repeat gets it again.
CREATE TABLE requests (
    id TEXT PRIMARY KEY,
    fingerprint TEXT NOT NULL, -- SHA-256 of the method and its parameters
    reply TEXT NOT NULL,       -- JSON
    at INTEGER NOT NULL        -- Unix seconds
);
