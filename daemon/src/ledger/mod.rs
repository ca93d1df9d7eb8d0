//! The ledger of checkpoints.

mod anchor;
mod ask;
mod brief;
mod conclusions;
mod execution;
pub mod jsonl;
mod markdown;
mod record;
mod redact;
mod review;

mod sql;
mod views;
mod words;

use std::sync::Arc;

pub use anchor::cite;
use lab_protocol::ledger::{GetStatus, LedgerStatus};
use lab_protocol::{Project, Result};
pub use markdown::escape;
pub use redact::{purge_views, redact};
pub use sql::{all_lines, between};

use crate::core::store::{Connection, Filing};
use crate::core::{Core, Request};
use crate::rpc::Methods;

pub const FILING: Filing = Filing {
    refile: include_str!("refile.sql"),
    forget: include_str!("forget.sql"),
};

/// Finds the recorded build or run of a project that a name such as `run-12` means.
type FindAttempt = fn(&Connection, &str, &str) -> Result<Option<lab_protocol::tasks::Attempt>>;

pub struct LedgerJob {
    core: Arc<Core>,
    find_attempt: FindAttempt,
    views: views::Views,
    recent: execution::Recent,
    committed: anchor::Committed,
}

impl LedgerJob {
    pub fn start(core: &Arc<Core>, find_attempt: FindAttempt) -> Arc<Self> {
        let job = Arc::new(Self {
            core: core.clone(),
            find_attempt,
            views: Default::default(),
            recent: Default::default(),
            committed: Default::default(),
        });
        let writer = job.clone();
        std::thread::spawn(move || views::follow(&writer));
        job
    }

    pub fn register(self: &Arc<Self>, methods: &mut Methods) {
        methods.add_for(self, record::record);
        methods.add_for(self, record::confirm);
        methods.add_for(self, execution::observe);
        methods.add_for(self, jsonl::import);

        methods.add_for(self, ask::model);
        methods.add_for(self, ask::why);
        methods.add_for(self, ask::search);
        methods.add(brief::brief);
        methods.add(review::review);
        methods.add_for(self, status);
    }
}

fn status(job: &LedgerJob, request: &Request, call: GetStatus) -> Result<LedgerStatus> {
    let Project { root, .. } = &request.project(&call.project)?;
    let project = root.to_string_lossy();
    let sessions = job
        .core
        .store
        .read(|db| sql::sessions(db, &project, u32::MAX))?;
    let sessions = views::named(job, &project, sessions);
    let counts = job.core.store.read(|db| sql::counts(db, &project))?;
    let sum = |counted: fn(&sql::Count) -> bool| {
        counts
            .iter()
            .filter(|row| counted(row))
            .map(|row| row.events)
            .sum()
    };
    let mut by_type = std::collections::BTreeMap::new();
    counts
        .iter()
        .for_each(|row| *by_type.entry(row.kind.clone()).or_default() += row.events);
    Ok(LedgerStatus {
        project: root.clone(),
        database: job.core.home.database(),
        total: sum(|_| true),
        semantic: sum(|row| row.semantic),
        execution: sum(|row| !row.semantic),
        current: sum(|row| row.current),
        by_type,
        sessions,
        errors: job.views.errors(&project),
    })
}
