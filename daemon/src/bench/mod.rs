//! Benchmarks of agents under conditions.
//!
//! A `suite` and a call make a `plan`. `run` takes each `trial` of it through a fresh `workspace`, with
//! a condition's brakes, an `agent` and a hidden `check`. What a trial measured is recorded as any task's is.

mod agent;

mod check;
mod dependencies;
mod ending;
mod limits;
mod mine;
mod observer;
mod plan;
mod programs;
mod run;
mod sql;
mod suite;
mod trial;
mod workspace;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use lab_protocol::Result;

use crate::core::store::Filing;
use crate::rpc::Methods;
use crate::tasks::TasksJob;

pub const FILING: Filing = Filing {
    refile: "UPDATE bench_trials SET project = target() WHERE project = source()",
    forget: "DELETE FROM bench_trials WHERE project = source()",
};

pub struct BenchJob {
    tasks: Arc<TasksJob>,
    /// The projects in which a benchmark is running.
    running: Mutex<HashSet<String>>,
    observations: observer::Mailboxes,
}

impl BenchJob {
    pub fn start(tasks: &Arc<TasksJob>) -> Result<Arc<Self>> {
        trial::abandon_unfinished(tasks)?;
        Ok(Arc::new(Self {
            tasks: tasks.clone(),
            running: Default::default(),
            observations: Default::default(),
        }))
    }

    pub fn register(self: &Arc<Self>, methods: &mut Methods) {
        methods.add(plan::show);
        methods.add(mine::mine);
        methods.add_for(self, run::run);
        methods.add_for(&self.tasks, check::suite);
        methods.add_for(self, observer::observe);
    }
}
