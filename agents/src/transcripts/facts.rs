//! What a transcript says about spend, in the same terms for every agent.

use std::collections::HashMap;
use std::sync::Arc;

use sha2::{Digest, Sha256};

pub use super::lanes::{Place, Rebuilt};
use crate::activity::{Activity, Classes, StepKind};

/// Unix milliseconds.
pub type Millis = i64;

/// In milliseconds.
pub const MINUTE: Millis = 60_000;
/// In milliseconds.
pub const HOUR: Millis = 60 * MINUTE;
/// In milliseconds.
pub const DAY: Millis = 24 * HOUR;

/// By the machine's clock.
pub fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}

/// The same time as a date.
pub fn timestamp(at: Millis) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(at).unwrap_or_default()
}

/// A name for `parts` that is the same in every release. Among a million keys, the chance that any
/// two collide is 3 in 100 million.
pub fn key(parts: &[&[u8]]) -> i64 {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update(part);
        hash.update([0]);
    }
    i64::from_be_bytes(*hash.finalize().first_chunk().expect("SHA-256 has 32 bytes"))
}

/// What one response is billed for.
#[derive(
    Debug,
    Default,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Serialize,
    serde::Deserialize,
)]
pub struct Counts {
    pub input: u64,
    pub cache_write: u64,
    /// The part of `cache_write` that is kept for an hour.
    pub cache_write_1h: u64,
    pub cache_read: u64,
    pub output: u64,
    pub searches: u64,
}

impl Counts {
    /// All the tokens that went in.
    pub fn prompt(&self) -> u64 {
        self.input + self.cache_write + self.cache_read
    }

    /// All the tokens, in and out.
    pub fn tokens(&self) -> u64 {
        self.prompt() + self.output
    }
}

/// Whose conversation a response is part of, and where it worked.
#[derive(Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Thread {
    pub subagent: bool,
    pub session: String,
    pub cwd: String,
}

/// A model, and the choices that go with it.
#[derive(Debug, Default, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Model {
    pub name: String,
    pub effort: String,
    pub fast: bool,
    pub us_only: bool,
}

/// How far a sighting's counts are believed, from least to most. Their order is stored.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub enum Source {
    /// A side conversation, which may be replaying its parent's response.
    Aside = 0,
    Main = 1,
    /// The response is counted under another key, so every sighting under this one is void.
    Alias = 2,
}

impl Source {
    /// That of a subagent's response, or of the main conversation's.
    pub fn of(subagent: bool) -> Self {
        if subagent { Self::Aside } else { Self::Main }
    }
}

/// One sighting of a billed response.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Response {
    pub key: i64,
    pub at: Millis,
    pub thread: Arc<Thread>,
    /// When the file was created. A copy has 0 if it names the session that made the response, and
    /// the greatest value if it says only that it is a copy.
    pub born: Millis,
    pub model: Arc<Model>,
    pub counts: Counts,
    pub source: Source,
    /// False for tokens that ride on another response.
    pub turn: bool,
    pub rebuilt: Option<Rebuilt>,
}

impl Response {
    /// Takes in another sighting of the same response. Each part is a minimum or a maximum in a total
    /// order, so neither the order of sightings nor their repetition can matter.
    pub fn merge(&mut self, other: &Self) {
        self.rebuilt = self.rebuilt.max(other.rebuilt);
        if other.origin() < self.origin() {
            (self.at, self.born, self.thread) = (other.at, other.born, other.thread.clone());
        }
        if other.credibility() > self.credibility() {
            (self.counts, self.source, self.turn) = (other.counts, other.source, other.turn);
            self.model = other.model.clone();
        }
    }

    /// A copy is never older than its original, and nor is its file.
    fn origin(&self) -> impl Ord + use<'_> {
        (self.at, self.thread.subagent, self.born, &self.thread)
    }

    /// Early lines of a response hold partial counts, and copies kept through a compaction hold zeros.
    fn credibility(&self) -> impl Ord + use<'_> {
        (
            self.counts.tokens() > 0,
            self.source,
            self.counts.tokens(),
            self.counts,
            self.turn,
            &self.model,
        )
    }
}

/// A tool call, its result, or both.
#[derive(Debug, Default, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Call {
    pub key: i64,
    pub response: Option<i64>,
    pub classes: Classes,
    /// Words made by [`step_word`].
    pub steps: String,
    pub ended: Option<Millis>,
    /// It was denied, or never ran.
    pub stopped: bool,
}

impl Call {
    /// The key of the call that a client knows by `id`.
    pub fn key_of(id: &str) -> i64 {
        key(&[b"call", id.as_bytes()])
    }

    /// A call whose result is not known yet.
    pub fn made(id: &str, response: Option<i64>, activity: &Activity) -> Self {
        let steps: Vec<_> = activity
            .steps
            .iter()
            .map(|step| step_word(step.kind, step.task.as_deref()))
            .collect();
        Self {
            key: Self::key_of(id),
            response,
            classes: activity.classes,
            steps: steps.join(" "),
            ..Self::default()
        }
    }
}

/// Stands for a task command without holding any of its text.
pub fn step_word(kind: StepKind, task: Option<&str>) -> String {
    match task {
        Some(task) => format!(
            "{}:{:x}",
            kind.name(),
            key(&[task.to_lowercase().as_bytes()])
        ),
        None => format!("{}:?", kind.name()),
    }
}

/// What was read from a part of a file.
#[derive(Debug, Default)]
pub struct Facts {
    pub responses: Vec<Response>,
    pub calls: Vec<Call>,
    /// The rest only for an explanation. Each response's key and place, in the file's order.
    pub places: Vec<(i64, Place)>,
    /// By the keys of calls: the tool, and the size of its result.
    pub tools: HashMap<i64, (String, u64)>,
}

impl Facts {
    /// Adds a response, or merges it with the last if it is the same.
    pub fn add(&mut self, response: Response) {
        match self.responses.last_mut() {
            Some(last) if last.key == response.key => last.merge(&response),
            _ => self.responses.push(response),
        }
    }

    /// Neighbours mostly agree, so the last response's is shared where it can be.
    pub fn thread(&self, session: &str, cwd: &str, subagent: bool) -> Arc<Thread> {
        let last = self.responses.last().map(|last| &last.thread);
        let same = last
            .filter(|last| (&*last.session, &*last.cwd, last.subagent) == (session, cwd, subagent));
        same.cloned().unwrap_or_else(|| {
            Arc::new(Thread {
                subagent,
                session: session.into(),
                cwd: cwd.into(),
            })
        })
    }

    /// The same for a model.
    pub fn model(&self, name: &str, effort: &str, fast: bool, us_only: bool) -> Arc<Model> {
        let last = self.responses.last().map(|last| &last.model);
        let same = last.filter(|last| {
            (&*last.name, &*last.effort, last.fast, last.us_only) == (name, effort, fast, us_only)
        });
        same.cloned().unwrap_or_else(|| {
            Arc::new(Model {
                name: name.into(),
                effort: effort.into(),
                fast,
                us_only,
            })
        })
    }
}
