-- Run in a folder that holds one export in each subfolder, and then run report.sql.
CREATE VIEW pooled_responses AS SELECT * FROM read_json('*/responses.jsonl', format = 'newline_delimited', columns = {
    key: 'TEXT', "at": 'TEXT', agent: 'TEXT', project: 'TEXT', session: 'TEXT', model: 'TEXT', input: 'BIGINT', cache_write: 'BIGINT',
    cache_read: 'BIGINT', output: 'BIGINT', responses: 'BIGINT', cost_usd: 'DOUBLE', rebuilt: 'BIGINT', credence: 'BIGINT'});
CREATE VIEW pooled_trials AS SELECT * FROM read_json('*/trials.jsonl', format = 'newline_delimited', columns = {
    key: 'TEXT', revision: 'BIGINT', project: 'TEXT', model: 'TEXT', result: 'TEXT', contaminated: 'BOOLEAN', cost_usd: 'DOUBLE'});
CREATE VIEW pooled_verdicts AS SELECT * FROM read_json('*/verdicts.jsonl', format = 'newline_delimited', columns = {
    key: 'TEXT', "at": 'TEXT', project: 'TEXT', probe: 'TEXT', verdict: 'TEXT'});
