-- Where both projects have an event, one copy is an import. The one that was redacted stays, or else the original.
CREATE TEMP TABLE twins AS
    SELECT CASE WHEN moving.line ->> 'summary' = '[redacted]' THEN kept.seq
                WHEN kept.line ->> 'summary' = '[redacted]' THEN moving.seq
                WHEN (kept.file IS NULL) <> (moving.file IS NULL) THEN iif(kept.file IS NULL, moving.seq, kept.seq)
                -- An original is recorded before its import.
                ELSE max(kept.seq, moving.seq) END AS seq
    FROM ledger_events kept CROSS JOIN ledger_events moving USING (id)
    WHERE kept.project = target() AND moving.project = source();
DELETE FROM ledger_anchors WHERE event IN twins OR replaced_by IN twins OR version IN twins;
DELETE FROM ledger_links WHERE event IN twins;
DELETE FROM ledger_events WHERE seq IN twins;
INSERT INTO ledger_words (ledger_words) SELECT 'delete-all' FROM twins LIMIT 1;
DROP TABLE twins;

UPDATE ledger_events SET project = target() WHERE project = source();
UPDATE ledger_links SET project = target() WHERE project = source();
UPDATE ledger_anchors SET project = target(), path = prefix() || path WHERE project = source();
UPDATE ledger_events SET current = 0
    WHERE project = target() AND current AND id IN (SELECT target FROM ledger_links WHERE project = target());
UPDATE ledger_origins SET project = target(), moment = json_set(moment, '$.worktree', checkout(moment ->> '$.worktree'))
    WHERE project = source();
DELETE FROM ledger_told WHERE project = source();
DELETE FROM ledger_counts WHERE project = source();

INSERT INTO ledger_sessions SELECT target(), session, latest, revision, behind FROM ledger_sessions WHERE project = source()
    ON CONFLICT DO UPDATE SET latest = max(latest, excluded.latest), revision = hex(randomblob(16)), behind = 1;
DELETE FROM ledger_sessions WHERE project = source();
