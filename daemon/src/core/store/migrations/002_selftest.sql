-- Each selftest's verdicts. What the hooks printed is not kept.
CREATE TABLE selftest_runs (
    id INTEGER PRIMARY KEY,
    dir TEXT NOT NULL,
    run TEXT NOT NULL,  -- JSON: lab_protocol::selftest::Run
    files TEXT NOT NULL -- JSON: the digest of each file that was tested, by path
);
CREATE INDEX selftest_runs_by_dir ON selftest_runs (dir, id);

-- The only folders whose hooks the daemon runs unasked.
CREATE TABLE selftest_watches (
    dir TEXT PRIMARY KEY,
    places TEXT NOT NULL -- JSON: where the registering caller's tools, home and settings are
);
