DELETE FROM ledger_anchors WHERE project = source();
DELETE FROM ledger_snapshots WHERE id NOT IN (SELECT snapshot FROM ledger_anchors WHERE snapshot NOTNULL);
DELETE FROM ledger_links WHERE project = source();
DELETE FROM ledger_events WHERE project = source();
DELETE FROM ledger_counts WHERE project = source();
DELETE FROM ledger_sessions WHERE project = source();
INSERT INTO ledger_words (ledger_words) VALUES ('delete-all');
