//! The ledger of checkpoints.

mod anchor;
mod ask;
mod branch;
mod brief;
mod check;
mod confirm;
mod execution;
mod inquiry;
pub mod jsonl;
mod markdown;
mod notice;
mod presence;
mod record;
mod redact;
mod review;
mod shared;
mod sql;
mod views;
mod words;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use anchor::cite;
pub use check::in_process as check_in_process;
use inquiry::Inquiry;
use lab_protocol::ledger::{GetStatus, LedgerStatus};
use lab_protocol::{Project, Result};
pub use markdown::escape;
pub use redact::{purge_views, redact};
pub use sql::{all_lines, between};

use crate::core::store::{Connection, Filing, locked};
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
    watched: notice::Watched,
    checkouts: Mutex<HashMap<PathBuf, Arc<Memory>>>,
    /// Counts the writes that can change which checkpoints count in a checkout.
    writes: AtomicU64,
}

/// How many checkouts are remembered.
const REMEMBERED: usize = 32;

/// What is remembered of a checkout. Each part knows when it is out of date.
#[derive(Default)]
struct Memory {
    index: anchor::Index,
    positions: branch::Positions,
    files: shared::Loaded,
    presence: presence::Known,
}

#[derive(Clone, Copy, PartialEq)]
enum Pace {
    /// An agent is waiting on its hook.
    Hurried,
    Brief,
    Thorough,
}

impl Pace {
    /// How long code is looked for in other files.
    fn time(self) -> Duration {
        Duration::from_millis(match self {
            Self::Hurried => 400,
            Self::Brief => 700,
            Self::Thorough => 30_000,
        })
    }
}

impl LedgerJob {
    fn new(core: &Arc<Core>, find_attempt: FindAttempt) -> Self {
        let (views, recent, committed, watched, checkouts, writes) = Default::default();
        Self {
            core: core.clone(),
            find_attempt,
            views,
            recent,
            committed,
            watched,
            checkouts,
            writes,
        }
    }

    fn memory(&self, project: &Project) -> Arc<Memory> {
        let mut checkouts = locked(&self.checkouts);
        if checkouts.len() >= REMEMBERED && !checkouts.contains_key(&project.worktree) {
            checkouts.clear();
        }
        checkouts
            .entry(project.worktree.clone())
            .or_default()
            .clone()
    }

    fn inquire<T>(
        &self,
        request: &Request,
        project: &Project,
        pace: Pace,
        ask: impl FnOnce(&mut Inquiry) -> Result<T>,
    ) -> Result<T> {
        let memory = self.memory(project);
        let here = presence::of(self, request, project, &memory, pace)?;
        self.core.store.read(|db| {
            let tree = anchor::Tree::new(&project.worktree, request, &memory.index, pace.time());
            ask(&mut Inquiry {
                db,
                key: project.key(),
                here,
                tree,
            })
        })
    }

    /// Takes note of a write of checkpoints, and passes its result on.
    fn after_write<T>(&self, project: &str, result: Result<T>) -> Result<T> {
        self.writes.fetch_add(1, SeqCst);
        self.views.after_write(project, result)
    }

    pub fn start(core: &Arc<Core>, find_attempt: FindAttempt) -> Arc<Self> {
        let job = Arc::new(Self::new(core, find_attempt));
        let writer = job.clone();
        std::thread::spawn(move || views::follow(&writer));
        job
    }

    pub fn register(self: &Arc<Self>, methods: &mut Methods) {
        methods.add_for(self, record::record);
        methods.add_for(self, confirm::confirm);
        methods.add_for(self, shared::share);
        methods.add_for(self, check::check);
        methods.add_for(self, execution::observe);
        methods.add_for(self, jsonl::import);

        methods.add_for(self, ask::model);
        methods.add_for(self, ask::why);
        methods.add_for(self, ask::search);
        methods.add_for(self, brief::brief);
        methods.add_for(self, review::review);
        methods.add_for(self, status);
    }
}

fn status(job: &LedgerJob, request: &Request, call: GetStatus) -> Result<LedgerStatus> {
    let project = request.project(&call.project)?;
    let (current, damaged) = job.inquire(request, &project, Pace::Thorough, |inquiry| {
        Ok((inquiry.count_current()?, inquiry.here.damaged.clone()))
    })?;
    let (root, project) = (&project.root, project.key());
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
        current: current as u64,
        by_type,
        sessions,
        errors: [job.views.errors(&project), damaged].concat(),
    })
}
