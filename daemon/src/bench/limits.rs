//! The limits on a whole run, which its trials share.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use lab_protocol::bench::RunBench;
use lab_protocol::{Error, Result};

use crate::core::store::locked;

const RESUME: &str = "run the same command again to resume";

/// What is left of them.
pub struct Allowance {
    until: Option<Instant>,
    dollars: Option<f64>,
    /// By each trial's place in the plan, what it has cost so far.
    spent: Mutex<BTreeMap<usize, f64>>,
}

impl Allowance {
    pub fn of(call: &RunBench) -> Self {
        let until = call
            .max_minutes
            .map(|minutes| Instant::now() + Duration::from_secs_f64(minutes * 60.0));
        Self {
            until,
            dollars: call.max_cost,
            spent: Mutex::default(),
        }
    }

    pub fn time_left(&self) -> Duration {
        self.until.map_or(Duration::MAX, |until| {
            until.saturating_duration_since(Instant::now())
        })
    }

    pub fn dollars_left(&self) -> Option<f64> {
        Some(self.dollars? - locked(&self.spent).values().sum::<f64>())
    }

    pub fn exhausted(&self) -> Option<Error> {
        if self.time_left().is_zero() {
            return Some(limit_reached("time"));
        }
        self.dollars_left()
            .filter(|left| *left <= 0.0)
            .map(|_| limit_reached("cost"))
    }

    /// Sets all that a trial has cost.
    pub fn spend(&self, trial: usize, cost: Option<f64>) -> Result<()> {
        if cost.is_none() && self.dollars.is_some() {
            return Err(Error::refused("the last trial's cost is unknown, so --max-cost cannot be kept")
                .hint("give its model a price (`lab usage` says how), or limit the run with --max-minutes"));
        }
        locked(&self.spent).insert(trial, cost.unwrap_or(0.0));
        Ok(())
    }
}

pub fn limit_reached(kind: &str) -> Error {
    Error::refused(format!("the limit on {kind} was reached")).hint(RESUME)
}

pub fn interrupted() -> Error {
    Error::refused("it was interrupted").hint(RESUME)
}
