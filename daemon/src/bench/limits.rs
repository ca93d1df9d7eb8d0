//! The limits on a whole run.

use std::time::{Duration, Instant};

use lab_protocol::bench::{PlannedTrial, RunBench};
use lab_protocol::{Error, Result};

const RESUME: &str = "run the same command again to resume";

/// What is left of them.
pub struct Allowance {
    until: Option<Instant>,
    pub dollars: Option<f64>,
}

impl Allowance {
    pub fn of(call: &RunBench) -> Self {
        let until = call
            .max_minutes
            .map(|minutes| Instant::now() + Duration::from_secs_f64(minutes * 60.0));
        Self {
            until,
            dollars: call.max_cost,
        }
    }

    pub fn time_left(&self) -> Duration {
        self.until.map_or(Duration::MAX, |until| {
            until.saturating_duration_since(Instant::now())
        })
    }

    pub fn exhausted(&self) -> Option<Error> {
        if self.time_left().is_zero() {
            return Some(limit_reached("time"));
        }
        self.dollars
            .filter(|left| *left <= 0.0)
            .map(|_| limit_reached("cost"))
    }

    pub fn spend(&mut self, trial: &PlannedTrial) -> Result<()> {
        if let Some(left) = &mut self.dollars {
            *left -= trial.cost_usd.ok_or_else(|| {
                Error::refused("the last trial's cost is unknown, so --max-cost cannot be kept").hint(
                    "give its model a price (`lab usage` says how), or limit the run with --max-minutes",
                )
            })?;
        }
        Ok(())
    }
}

pub fn limit_reached(kind: &str) -> Error {
    Error::refused(format!("the limit on {kind} was reached")).hint(RESUME)
}

pub fn interrupted() -> Error {
    Error::refused("it was interrupted").hint(RESUME)
}
