-- Run in a folder that holds one export in each subfolder, and then run report.sql.
CREATE VIEW pooled_responses AS SELECT * FROM file('*/responses.jsonl', JSONEachRow,
    'key String, at String, agent String, project String, session String, model String, input Int64, cache_write Int64,
    cache_read Int64, output Int64, responses Int64, cost_usd Nullable(Float64), rebuilt Int64, credence Int64');
CREATE VIEW pooled_trials AS SELECT * FROM file('*/trials.jsonl', JSONEachRow,
    'key String, revision Int64, project String, model Nullable(String), result Nullable(String), contaminated Bool, cost_usd Nullable(Float64)');
CREATE VIEW pooled_verdicts AS SELECT * FROM file('*/verdicts.jsonl', JSONEachRow,
    'key String, at String, project String, probe String, verdict String');
