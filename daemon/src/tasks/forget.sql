DELETE FROM requests WHERE reply ->> 'id' IN (SELECT task FROM task_trials WHERE project = source());
DELETE FROM task_facts WHERE trial IN (SELECT id FROM task_trials WHERE project = source());
DELETE FROM task_lines WHERE trial IN (SELECT id FROM task_trials WHERE project = source());
DELETE FROM task_sources WHERE trial IN (SELECT id FROM task_trials WHERE project = source());
DELETE FROM task_trials WHERE project = source();
DELETE FROM task_rows WHERE project = source();
DELETE FROM task_files WHERE project = source();
DELETE FROM task_images WHERE project = source();
