//! Tasks: builds, runs, causes and results.

mod amend;
pub mod api;
pub mod attempt;
mod commands;
pub mod folder;
mod import;
pub mod lifecycle;
mod lookup;
mod report;
mod runner;

pub mod sql;
mod summary;

pub mod trial;
mod underway;
mod verdict;
mod views;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use lab_protocol::Result;
use lab_protocol::tasks::OpenTasks;
use tokio_util::sync::CancellationToken;

use crate::Daemon;
use crate::rpc::Methods;
use crate::usage::span;

pub fn register(methods: &mut Methods) {
    methods.add(lifecycle::start);
    methods.add(attempt::build);
    methods.add(attempt::run);
    methods.add(attempt::cancel);
    methods.add(lifecycle::intervene);
    methods.add(lifecycle::finish);
    methods.add(lifecycle::show);
    methods.add(|request, call: OpenTasks| lifecycle::open_tasks(request, &call.project));
    methods.add(lifecycle::recount);
    methods.add(amend::amend);
    methods.add(import::import);
    methods.add(report::report);
    methods.add(runner::list);
    methods.add(api::list);
    methods.add(api::search);
}

#[derive(Default)]
pub struct State {
    /// By project, the trials whose rows are still to be written. Its lock is held while a file is rewritten.
    stale_views: Mutex<HashMap<String, BTreeSet<trial::TrialId>>>,
    /// What ends each attempt that is going, by its fact.
    underway: Mutex<HashMap<i64, CancellationToken>>,
}

/// Runs before the daemon listens.
pub fn start(daemon: &Arc<Daemon>) -> Result<()> {
    // What was running when the last daemon died is already on record as interrupted.
    for (fact, trial) in daemon.store.read(sql::running)? {
        daemon.store.write(|db| sql::set_running(db, fact, false))?;
        update_views(daemon, trial);
    }
    span::on_change(daemon, |daemon, span| {
        if let Ok(Some(trial)) = daemon.store.read(|db| sql::of_span(db, span)) {
            update_views(daemon, trial.id);
        }
    });
    Ok(())
}

fn update_views(daemon: &Daemon, trial: trial::TrialId) {
    if let Err(error) = views::update(daemon, &[trial]) {
        tracing::warn!(cause = %error.message, "cannot update a project's JSONL files");
    }
}
