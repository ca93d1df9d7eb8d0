//! What a person saw, on its way to a trial that hides run results.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;
use std::time::Duration;

use lab_protocol::Result;
use lab_protocol::bench::Observe;

use crate::bench::BenchJob;
use crate::core::Request;
use crate::core::store::locked;

const POLL: Duration = Duration::from_millis(100);

/// By observer. `None` stays at the head once the person has left.
pub type Mailboxes = Mutex<HashMap<String, VecDeque<Option<String>>>>;

pub fn observe(job: &BenchJob, _: &Request, call: Observe) -> Result<()> {
    locked(&job.observations)
        .entry(call.observer)
        .or_default()
        .push_back(call.text);
    Ok(())
}

/// The next report, or `None` if there is nothing more to say about this trial.
pub fn next(job: &BenchJob, request: &Request, observer: &str) -> Option<String> {
    while !request.cancel.is_cancelled() {
        if let Some(mailbox) = locked(&job.observations).get_mut(observer)
            && !mailbox.is_empty()
        {
            return mailbox
                .pop_front_if(|text| text.is_some())
                .flatten()
                .filter(|text| !text.trim().is_empty());
        }
        std::thread::sleep(POLL);
    }
    None
}
