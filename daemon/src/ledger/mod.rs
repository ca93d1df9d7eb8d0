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

pub use anchor::cite;
use lab_protocol::ledger::{GetStatus, LedgerStatus};
use lab_protocol::{Project, Result};
pub use markdown::escape;
pub use sql::{all_lines, between};
pub use views::{move_views, start};

use crate::rpc::{Methods, Request};

pub fn register(methods: &mut Methods) {
    methods.add(record::record);
    methods.add(record::confirm);
    methods.add(execution::observe);
    methods.add(jsonl::import);
    methods.add(redact::redact);
    methods.add(ask::model);
    methods.add(ask::why);
    methods.add(ask::search);
    methods.add(brief::brief);
    methods.add(review::review);
    methods.add(status);
}

#[derive(Default)]
pub struct State {
    views: views::Views,
    recent: execution::Recent,
}

fn status(request: &Request, call: GetStatus) -> Result<LedgerStatus> {
    let Project { root, .. } = &request.project(&call.project)?;
    let (daemon, project) = (&request.daemon, root.to_string_lossy());
    let sessions = views::refresh_all(daemon, &project)?;
    let counts = daemon.store.read(|db| sql::counts(db, &project))?;
    let sum = |counted: fn(&sql::Count) -> bool| {
        counts.iter().filter(|row| counted(row)).map(|row| row.events).sum()
    };
    let mut by_type = std::collections::BTreeMap::new();
    counts.iter().for_each(|row| *by_type.entry(row.kind.clone()).or_default() += row.events);
    Ok(LedgerStatus {
        project: root.clone(),
        database: daemon.home.database(),
        total: sum(|_| true),
        semantic: sum(|row| row.semantic),
        execution: sum(|row| !row.semantic),
        current: sum(|row| row.current),
        by_type,
        sessions,
        errors: daemon.ledger.views.errors(&project),
    })
}
