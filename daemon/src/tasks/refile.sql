-- Where both projects have a trial, the copy that was imported gives way.
CREATE TEMP TABLE twins AS
    SELECT iif(kept.span IS NULL, kept.id, moving.id) AS id
    FROM task_trials moving JOIN task_trials kept USING (uid)
    WHERE moving.project = source() AND kept.project = target();
DELETE FROM task_facts WHERE trial IN twins;
DELETE FROM task_lines WHERE trial IN twins;
DELETE FROM task_sources WHERE trial IN twins;
DELETE FROM bench_trials WHERE trial IN twins;
DELETE FROM task_trials WHERE id IN twins;
DROP TABLE twins;

-- The target's trials of a task are numbered after those that join them. The sign keeps numbers unique meanwhile.
UPDATE task_trials AS kept
    SET behind = 1,
        number = -number - (SELECT max(number) FROM task_trials WHERE project = source() AND task = kept.task)
    WHERE project = target() AND task IN (SELECT task FROM task_trials WHERE project = source());
UPDATE task_trials SET number = -number WHERE project = target() AND number < 0;

UPDATE task_trials
    SET project = target(),
        worktree = checkout(worktree),
        terms = json_set(terms, '$.folder', moved(terms ->> 'folder'))
    WHERE project = source();
UPDATE OR REPLACE task_rows SET project = target() WHERE project = source();
DELETE FROM task_files WHERE project IN (source(), target());
UPDATE OR REPLACE task_images SET project = target() WHERE project = source();
