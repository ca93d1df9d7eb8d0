//! Benchmarks of agents under conditions.
//!
//! A `suite` and a call make a `plan`. `run` takes each `trial` of it through a fresh `workspace`, with
//! `brakes`, an `agent` and a hidden `check`. What a trial measured is recorded as any task's is.

mod agent;
pub mod brakes;
mod check;
mod ending;
mod limits;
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

use crate::Daemon;
use crate::rpc::Methods;

pub fn register(methods: &mut Methods) {
    methods.add(plan::show);
    methods.add(run::run);
    methods.add(check::suite);
    methods.add(observer::observe);
}

#[derive(Default)]
pub struct State {
    /// The projects in which a benchmark is running.
    running: Mutex<HashSet<String>>,
    observations: observer::Mailboxes,
    /// Held while a settings file is changed.
    settings: Mutex<()>,
}

/// Runs before the daemon listens.
pub fn start(daemon: &Arc<Daemon>) -> Result<()> {
    trial::abandon_unfinished(daemon)
}
