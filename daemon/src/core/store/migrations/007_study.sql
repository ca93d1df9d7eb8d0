-- All that has happened in each review study. The key is here, and not in the study's folder, until it is opened.
CREATE TABLE study_facts (
    seq INTEGER PRIMARY KEY,
    study TEXT NOT NULL, -- the study_id of reviewer/assignment.json
    at INTEGER NOT NULL, -- Unix milliseconds
    fact TEXT NOT NULL   -- JSON, named by its `kind`: built, started, opened, finished, scored or key_opened
);
CREATE INDEX study_facts_study ON study_facts (study);
