-- The folder that each project's path led to when last seen, to recognise it after a move.
CREATE TABLE projects (
    root TEXT PRIMARY KEY,
    identity TEXT NOT NULL -- the folder's time of creation and, on Unix, its inode
) STRICT;
CREATE INDEX projects_by_identity ON projects (identity);
