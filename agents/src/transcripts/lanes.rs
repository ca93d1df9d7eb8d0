//! Follows each conversation of a transcript from one request to the next, to see when its cache was rebuilt.

use lab_protocol::usage::Reason;
use serde::{Deserialize, Serialize};

use super::facts::{HOUR, MINUTE, Millis, Response};

/// No provider caches fewer tokens than this, and a cache may trail its prompt by one part in this many.
const LEAST: u64 = 1024;
const SLACK: u64 = 20;
/// A file has at most a few subagents at work at once.
const MAX_LANES: usize = 24;

/// What the previous request held, and this one paid for again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rebuilt {
    pub tokens: u64,
    pub reason: Reason,
}

/// Where a request stands in its conversation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    First,
    /// It follows the response with this key.
    After(i64),
    /// The same, with a summary in place of most that went before.
    Compacted(i64),
    /// It makes that summary.
    Summary,
}

/// The last request of one conversation.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
struct Last {
    lane: String,
    key: i64,
    at: Millis,
    prompt: u64,
    model: String,
    was_cached: bool,
    lasts_an_hour: bool,
    was_compacted: bool,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(crate) struct Lanes(Vec<Last>);

impl Lanes {
    pub fn compacted(&mut self, lane: &str) {
        self.0
            .iter_mut()
            .filter(|last| last.lane == lane)
            .for_each(|last| last.was_compacted = true);
    }

    /// Sets what a response rebuilt. A line that repeats an earlier response has no place.
    pub fn follow(&mut self, lane: &str, response: &mut Response) -> Option<Place> {
        let (counts, prompt) = (response.counts, response.counts.prompt());
        let known = self.0.iter().position(|last| last.lane == lane);
        if prompt == 0
            || known.is_some_and(|at| self.0[at].key == response.key || response.at < self.0[at].at)
        {
            return None;
        }
        let at = known.unwrap_or_else(|| {
            self.0
                .drain(..self.0.len().saturating_sub(MAX_LANES))
                .for_each(drop);
            self.0.push(Last {
                lane: lane.into(),
                ..Last::default()
            });
            self.0.len() - 1
        });
        let last = &mut self.0[at];
        // Not every client marks a compaction, and nothing else halves a prompt.
        let place = match known {
            None => Place::First,
            Some(_) if last.was_compacted || prompt < last.prompt / 2 => Place::Compacted(last.key),
            Some(_) => Place::After(last.key),
        };
        let reason = if last.model != response.model.name {
            last.model.clone_from(&response.model.name);
            Reason::Model
        } else if response.at - last.at > if last.lasts_an_hour { HOUR } else { 5 * MINUTE } {
            Reason::Idle
        } else {
            Reason::Other
        };
        let tokens = last.prompt.min(prompt).saturating_sub(counts.cache_read);
        let is_rebuilt = matches!(place, Place::After(_))
            && tokens >= LEAST.max(last.prompt / SLACK)
            && (last.was_cached || reason != Reason::Other);
        response.rebuilt = is_rebuilt.then_some(Rebuilt { tokens, reason });
        (last.key, last.at, last.prompt, last.was_compacted) =
            (response.key, response.at, prompt, false);
        last.was_cached = counts.cache_read + counts.cache_write > 0;
        if counts.cache_write > 0 {
            last.lasts_an_hour = counts.cache_write_1h > 0;
        }
        Some(place)
    }
}
