-- Responses are kept some hundreds to a row, which makes a first indexing many times faster.

-- `responses` is a list of `(rows::Stored, roots)`, where `roots` are the others that hold a more credible copy. Lab
-- writes it as a postcard blob, and this migration as JSON text.
CREATE TABLE usage_packs (
    id INTEGER PRIMARY KEY,
    day INTEGER NOT NULL, -- in UTC
    root INTEGER NOT NULL,
    size INTEGER NOT NULL,
    responses NOT NULL
);
CREATE INDEX usage_packs_by_day ON usage_packs (day, root, size);

-- Where each response is. An entry is its key and its pack, in 8 and 4 big-endian bytes, and they are in order.
CREATE TABLE usage_keys (
    bucket INTEGER PRIMARY KEY, -- the key's top ten bits, with its sign
    entries BLOB NOT NULL
);

CREATE TEMP TABLE packed AS
SELECT id, dense_rank() OVER (ORDER BY day, root, part) AS pack, day FROM (
    SELECT id, id >> 32 AS day, root, row_number() OVER (PARTITION BY id >> 32, root ORDER BY id) / 500 AS part FROM usage_responses);

INSERT INTO usage_packs
SELECT pack, day, root, count(*), json_group_array(json_array(
    json_array(key, at, born, thread, model, CASE source WHEN 0 THEN 'Aside' WHEN 1 THEN 'Main' ELSE 'Alias' END,
        json(iif(turn, 'true', 'false')), json_array(input, cache_write, cache_write_1h, cache_read, output, searches), NULL),
    json((SELECT json_group_array(c.root) FROM usage_responses c WHERE c.key = r.key AND c.root <> r.root
        AND (c.input + c.cache_write + c.cache_read + c.output > 0, c.source, c.input + c.cache_write + c.cache_read + c.output, -c.at, -c.root)
          > (r.input + r.cache_write + r.cache_read + r.output > 0, r.source, r.input + r.cache_write + r.cache_read + r.output, -r.at, -r.root)))))
FROM packed JOIN usage_responses r USING (id) GROUP BY pack;

INSERT INTO usage_keys
SELECT key >> 54, unhex(group_concat(printf('%016x%08x', key, pack), '' ORDER BY key, pack))
FROM packed JOIN usage_responses USING (id) GROUP BY key >> 54;

-- No response of a thread is later than this.
ALTER TABLE usage_threads ADD last INTEGER NOT NULL DEFAULT 0;
UPDATE usage_threads SET last = latest.at FROM (SELECT thread, max(at) AS at FROM usage_responses GROUP BY thread) latest WHERE id = thread;

DROP TABLE packed;
DROP TABLE usage_responses;
-- The transcripts that are still there are read again, for their rebuilds of the cache and Codex's tier.
DELETE FROM usage_files;

CREATE INDEX usage_calls_with_steps ON usage_calls (coalesce(ended, 1 << 62)) WHERE steps <> '';
