-- Benchmarks of agents under conditions.

-- Which place in a benchmark's plan each trial was run for. Its result is the task's own.
CREATE TABLE bench_trials (
    trial INTEGER PRIMARY KEY, -- task_trials.id
    project TEXT NOT NULL,
    suite TEXT NOT NULL,
    task TEXT NOT NULL,
    version TEXT NOT NULL,
    condition TEXT NOT NULL,
    agent TEXT NOT NULL,       -- SHA-256 of the command line, or '' for Claude Code
    model TEXT NOT NULL,       -- '' for the agent's own choice
    repeat INTEGER NOT NULL
);
CREATE INDEX bench_trials_by_task ON bench_trials (project, task);
