//! Finds the response that made a task command. It may be read before the command runs, or after.

use lab_agents::activity::{Classes, StepKind};
use lab_agents::transcripts::facts::{MINUTE, Millis, step_word};

/// How much later than a command its response may be stamped.
pub const LATENESS: Millis = MINUTE;

/// More calls than this do not begin while one waits to run.
const MAX_LOOKBACK: usize = 200;

/// A response of the calling session near the command, once for each of its tool calls.
#[derive(Debug, Clone)]
pub struct Nearby {
    pub response: i64,
    pub at: Millis,
    pub thread: i64,
    pub classes: Classes,
    pub steps: String,
    pub ended: Option<Millis>,
}

pub struct Command<'a> {
    pub kind: StepKind,
    pub task: &'a str,
    pub ran: Millis,
    /// When this same command last ran: a response from before then made that one.
    pub last_ran: Millis,
}

/// `nearby` is in order of time.
pub fn caller<'a>(command: &Command, nearby: &'a [Nearby]) -> Option<&'a Nearby> {
    let (before, after) = nearby.split_at(nearby.partition_point(|call| call.at <= command.ran));
    let before = &before[before.len().saturating_sub(MAX_LOOKBACK)..];
    let [exact, vague] = [Some(command.task), None].map(|task| step_word(command.kind, task));
    let names = |call: &Nearby, word: &str| call.steps.split(' ').any(|step| step == word);
    let running = |call: &Nearby| call.ended.is_none_or(|ended| ended >= command.ran);
    let is_latest = |call: &Nearby| {
        !before
            .iter()
            .any(|later| later.thread == call.thread && later.at > call.at)
    };
    let latest_first = || before.iter().rev();

    let named = |call: &&Nearby| {
        call.at >= command.last_ran && names(call, &exact) && (running(call) || is_latest(call))
            || names(call, &vague) && running(call) && is_latest(call)
    };
    // A thread waits for its command, so only its very next response can be one that was stamped late.
    let is_next = |call: &Nearby| {
        after
            .iter()
            .find(|first| first.thread == call.thread)
            .is_some_and(|first| first.at == call.at)
    };
    let mut soon = after
        .iter()
        .take_while(|call| call.at <= command.ran + LATENESS);
    latest_first()
        .find(named)
        .or_else(|| soon.find(|call| names(call, &exact) && is_next(call)))
        // A script ran the command, so the call does not name it.
        .or_else(|| {
            latest_first()
                .find(|call| call.classes.has(Classes::SHELL) && running(call) && is_latest(call))
        })
}
