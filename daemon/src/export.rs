//! `lab export`: the tables that a team pools. docs/export.md has their columns.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use lab_agents::transcripts::facts::key;
use lab_base::paths::file_name;
use lab_protocol::usage::{Export, Exported};
use lab_protocol::{Cause, Error, Result};
use serde_json::{Value, json};

use crate::core::Request;
use crate::rpc::Methods;
use crate::tasks::{self, TasksJob};
use crate::{selftest, usage};

const TABLES: [&str; 3] = ["responses.jsonl", "trials.jsonl", "verdicts.jsonl"];

pub fn register(job: &Arc<TasksJob>, methods: &mut Methods) {
    methods.add_for(job, export);
}

fn export(job: &TasksJob, request: &Request, call: Export) -> Result<Exported> {
    let dir = request.context.path(&call.dir)?;
    std::fs::create_dir_all(&dir).at("create", &dir)?;
    let [responses, trials, verdicts] = TABLES.map(|name| dir.join(name));
    [&responses, &trials, &verdicts]
        .into_iter()
        .try_for_each(|path| ensure_replaceable(path))?;
    let responses = table(&responses, |write| {
        usage::export::responses(&job.usage, request, call.all, write)
    })?;
    let trials = table(&trials, |write| {
        tasks::each_trial(request, |project, task| {
            write(json!({
                "key": task.uid, "revision": task.revision, "project": file_name(project), "task": task.id, "suite": task.suite,
                "agent": task.agent, "variant": task.variant, "model": task.model, "condition": task.condition,
                "started": task.started.map(|at| format!("{at:.3}")), "result": task.outcome, "contaminated": task.contaminated.is_some(),
                "builds": task.builds, "failed_builds": task.failed_builds, "runs": task.runs, "failed_runs": task.failed_runs,
                "interventions": task.intervention_count, "minutes": task.minutes, "tokens": task.tokens, "cost_usd": task.cost_usd, "causes": task.faults,
            }))
        })
    })?;
    let verdicts = table(&verdicts, |write| {
        for (dir, run) in request.core.store.read(selftest::all_runs)? {
            for (probe, verdict) in &run.verdicts {
                let key = key(&[&run.at.as_nanosecond().to_le_bytes(), probe.as_bytes()]);
                write(
                    json!({"key": format!("{key:016x}"), "at": format!("{:.3}", run.at), "project": file_name(&dir), "probe": probe, "verdict": verdict}),
                )?;
            }
        }
        Ok(())
    })?;
    Ok(Exported {
        dir,
        responses,
        trials,
        verdicts,
    })
}

/// A table takes the place of an earlier export's, never of a person's file.
fn ensure_replaceable(path: &Path) -> Result<()> {
    let mut start = [0; 8];
    let is_ours = std::fs::File::open(path)
        .and_then(|mut file| std::io::Read::read(&mut file, &mut start))
        .map_or(true, |read| read == 0 || &start == b"{\"key\":\"");
    if is_ours {
        return Ok(());
    }
    Err(Error::refused(format!(
        "{} exists, and is no export of Lab's",
        path.display()
    ))
    .hint("choose another folder, or delete that file"))
}

/// Writes the rows that `fill` gives, all or none, and counts them.
fn table(
    path: &Path,
    fill: impl FnOnce(&mut dyn FnMut(Value) -> Result<()>) -> Result<()>,
) -> Result<u64> {
    let (mut rows, mut filled) = (0, Ok(()));
    let written = lab_base::file::replace_with(path, lab_base::file::Kind::Shared, |file| {
        let mut out = BufWriter::new(file);
        filled = fill(&mut |row| {
            rows += 1;
            serde_json::to_writer(&mut out, &row)?;
            out.write_all(b"\n").at("write", path)
        });
        out.flush()?;
        filled
            .as_ref()
            .map_err(|error| std::io::Error::other(error.message.clone()))
            .copied()
    });
    filled?;
    written.at("write", path).map(|_| rows)
}
