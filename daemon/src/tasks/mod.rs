//! Tasks: builds, runs, causes and results.

mod amend;
pub mod api;
pub mod attempt;
mod batch;
pub mod build;
pub mod commands;
pub mod conditions;
pub mod folder;
mod import;
pub mod lifecycle;
mod lookup;
mod newer;
mod notes;
mod owed;
mod redact;
mod report;
mod runner;
mod sources;
mod texts;

mod sql;
mod summary;

pub mod trial;
mod underway;
mod verdict;
mod views;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use lab_protocol::Result;
use lab_protocol::tasks::OpenTasks;
pub use lifecycle::cited_attempt;
pub use redact::redact;
pub use report::contest::contests;
pub use report::each_trial;
pub use sql::{get as trial, has_company, is_open, trial_number, unfinished_bench_trials};
use tokio_util::sync::CancellationToken;
pub use views::update as update_views;

use crate::core::Core;
use crate::core::store::Filing;
use crate::rpc::Methods;
use crate::usage::{UsageJob, span};

pub const FILING: Filing = Filing {
    refile: include_str!("refile.sql"),
    forget: include_str!("forget.sql"),
};

pub struct TasksJob {
    pub core: Arc<Core>,
    pub usage: Arc<UsageJob>,
    /// Held while a condition's hook is put in a settings file, or taken out.
    settings: Mutex<()>,
    /// Held from a look at a project's files until they are written.
    writing_views: Mutex<()>,
    /// What ends each attempt that is going, by its fact.
    underway: Mutex<HashMap<i64, CancellationToken>>,
}

impl TasksJob {
    pub fn start(core: &Arc<Core>, usage: &Arc<UsageJob>) -> Result<Arc<Self>> {
        let (settings, writing_views, underway) = Default::default();
        let job = Arc::new(Self {
            core: core.clone(),
            usage: usage.clone(),
            settings,
            writing_views,
            underway,
        });
        // What was running when the last daemon died is already on record as interrupted.
        for (fact, trial) in core.store.read(sql::running)? {
            core.store.write(|db| sql::set_running(db, fact, false))?;
            job.update_views(
                &core.store.read(|db| sql::get(db, trial))?.project,
                &[trial],
            );
        }
        let listener = job.clone();
        span::on_change(
            usage,
            Box::new(move |spans| {
                let by_project = listener.core.store.read(|db| sql::of_spans(db, spans));
                for (project, trials) in by_project.unwrap_or_default() {
                    listener.update_views(&project, &trials);
                }
            }),
        );
        Ok(job)
    }

    pub fn register(self: &Arc<Self>, methods: &mut Methods) {
        methods.add_for(self, lifecycle::start);
        methods.add_for(self, build::build);
        methods.add_for(self, attempt::run);
        methods.add_for(self, attempt::cancel);
        methods.add_for(self, lifecycle::intervene);
        methods.add_for(self, notes::add);
        methods.add_for(self, lifecycle::finish);
        methods.add_for(self, lifecycle::show);
        methods.add(|request, call: OpenTasks| lifecycle::open_tasks(request, &call.project));
        methods.add_for(self, lifecycle::recount);
        methods.add_for(self, amend::amend);
        methods.add_for(self, import::import);
        methods.add_for(self, report::report);
        methods.add(runner::hosts::list);
        methods.add(api::list);
        methods.add(api::search);
    }

    fn update_views(&self, project: &str, trials: &[trial::TrialId]) {
        if let Err(error) = views::update(self, project, trials) {
            tracing::warn!(cause = %error.message, "cannot update a project's JSONL files");
        }
    }
}
