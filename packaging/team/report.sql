-- A team's report, for DuckDB and ClickHouse alike. Days are in UTC.

-- Each response once, with its most credible counts.
CREATE VIEW team_responses AS SELECT * FROM (
    SELECT *, min("at") OVER (PARTITION BY key) AS began,
        row_number() OVER (PARTITION BY key ORDER BY credence DESC, input + cache_write + cache_read + output DESC, "at") AS place
    FROM pooled_responses) AS ranked WHERE place = 1 AND credence < 3;

-- Each trial as it last stood. One that was imported elsewhere has no cost of its own there.
CREATE VIEW team_trials AS SELECT * FROM (
    SELECT *, row_number() OVER (PARTITION BY key ORDER BY revision DESC, cost_usd DESC NULLS LAST) AS place
    FROM pooled_trials) AS ranked WHERE place = 1;

CREATE VIEW spend AS
SELECT substring(r.began, 1, 10) AS day, r.project AS project, r.agent AS agent, r.model AS model,
    sum(r.input) AS input, sum(r.cache_write) AS cache_write, sum(r.cache_read) AS cache_read, sum(r.output) AS output,
    sum(r.responses) AS responses, sum(coalesce(r.cost_usd, 0)) AS priced_cost_usd, sum(r.rebuilt) AS rebuilt,
    sum(CASE WHEN r.cost_usd IS NULL THEN r.input + r.cache_write + r.cache_read + r.output ELSE 0 END) AS unpriced_tokens
FROM team_responses AS r GROUP BY 1, 2, 3, 4;

CREATE VIEW results AS
SELECT t.project AS project, t.model AS model, count(*) AS trials,
    sum(CASE WHEN t.result IN ('primer_intento', 'resuelto') THEN 1 ELSE 0 END) AS solved, sum(t.cost_usd) AS cost_usd
FROM team_trials AS t WHERE t.result IN ('primer_intento', 'resuelto', 'resuelto_con_ayuda', 'no_resuelto') AND NOT t.contaminated GROUP BY 1, 2;

-- The brakes whose latest verdict, on any machine, is that they are dead.
CREATE VIEW dead_brakes AS SELECT project, probe, "at" FROM (
    SELECT *, row_number() OVER (PARTITION BY project, probe ORDER BY "at" DESC) AS place
    FROM pooled_verdicts) AS ranked WHERE place = 1 AND verdict = 'NO-MUERDE';
