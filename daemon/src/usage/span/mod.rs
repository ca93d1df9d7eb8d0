//! The stretch of agent work that belongs to one task.
//!
//! Only who called, and when, is stored. Which responses that makes the task's is worked out on every
//! reading, so a response that reaches the disk late finds its task with nothing to correct.

mod anchor;
mod claim;
mod sql;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use claim::Claim;
use jiff::Timestamp;
use lab_agents::activity::{Classes, Marker, StepKind};
use lab_agents::transcripts::facts::{DAY, Millis, now, timestamp};
use lab_protocol::usage::{Attribution, Moment, Outside, SpanUsage};
use lab_protocol::{Context, Project, Result};
pub(super) use sql::{interest, tasks};
pub use sql::{move_worktree, reopen};

use super::prices::{PriceList, Prices};
use super::roots::{self, Root};
use super::rows::{self, Scope, Stored, Workplaces};
use super::sum::Sum;
use super::sync;
use crate::core::store::Connection;
use crate::core::{Core, Request};
use crate::usage::UsageJob;

pub type SpanId = i64;
pub type Listener = Box<dyn Fn(BTreeSet<SpanId>) + Send + Sync>;

/// Begins a span at the response that is making this call. `at` is when the call arrived.
pub fn open(
    db: &Connection,
    task: &str,
    project: &Project,
    caller: &Context,
    at: Timestamp,
) -> Result<SpanId> {
    let span = sql::insert(db, task, project)?;
    sql::mark(db, span, StepKind::Open, caller, at.as_millisecond())?;
    Ok(span)
}

/// Notes that the caller's session works on the span's task.
pub fn touch(db: &Connection, span: SpanId, caller: &Context, at: Timestamp) -> Result<()> {
    sql::mark(db, span, StepKind::Touch, caller, at.as_millisecond())
}

/// Ends a span with the response that is making this call.
pub fn close(db: &Connection, span: SpanId, caller: &Context, at: Timestamp) -> Result<()> {
    sql::mark(db, span, StepKind::Close, caller, at.as_millisecond())
}

/// Has tool calls checked against these paths, such as the task's API inventory, while the span is open.
pub fn watch_for(db: &Connection, span: SpanId, markers: &[Marker]) -> Result<()> {
    sql::set_markers(db, span, markers)
}

/// What the index holds for a span. It reads no transcript, so it may be called inside a write.
pub fn read(core: &Core, db: &Connection, span: SpanId) -> Result<SpanUsage> {
    // A mistake in the price file leaves tokens unpriced, and does not stop a task. `lab usage` names it.
    let list = PriceList::new(db, &Prices::load(core.home.path()).unwrap_or_default())?;
    let claim = sql::claim(db, span)?;
    let responses = won(db, &claim, &roots_of(db, &claim)?)?;
    let (mut usage, mut total, mut places) =
        (SpanUsage::default(), Sum::default(), Workplaces::new(db));
    let (mut sessions, mut votes) = (BTreeSet::new(), BTreeMap::<i64, (u64, u64)>::new());
    let mut made = Vec::new();
    for response in &responses {
        let (place, sum) = (places.of(response.thread)?, list.charge(response));
        total.add(&sum);
        usage
            .rebuilds
            .extend(list.rebuild(response, &place.session));
        sessions.insert(place.session.clone());
        let (main, all) = votes.entry(response.model).or_default();
        (*main, *all) = (
            *main + u64::from(response.turn && !place.subagent),
            *all + 1,
        );
        let (at, model) = (timestamp(response.at), list.name(response.model).to_owned());
        usage.timeline.push(Moment {
            at,
            model,
            subagent: place.subagent,
            totals: sum.totals(),
        });
        for (classes, stopped, ended) in sql::calls(db, response)? {
            if let Some(answered) = ended.filter(|_| classes.has(Classes::WAIT)) {
                usage.waited_seconds +=
                    (answered.min(claim.end()) - response.at).max(0) as f64 / 1e3;
            }
            let forbidden =
                Classes::REFERENCE | Classes::LAB_SEARCH | Classes::RUN | Classes::OFF_LIMITS;
            usage.reached.denied += u64::from(stopped && classes.has(forbidden));
            let any = |wanted| u64::from(!stopped && classes.has(wanted));
            usage.outside_builds += any(Classes::BUILD | Classes::TEST);
            made.extend(ended.filter(|_| !stopped).map(|ended| (ended, classes)));
            usage.reference_lookups += any(Classes::REFERENCE | Classes::LAB_SEARCH);
            usage.reached.reference += any(Classes::REFERENCE);
            usage.reached.runs += any(Classes::RUN);
            usage.reached.off_limits += any(Classes::OFF_LIMITS);
        }
    }
    let model = votes
        .into_iter()
        .max_by_key(|(id, votes)| (*votes, list.model(*id)))
        .map(|(id, _)| list.model(id));
    let known = |text: &String| (!text.is_empty()).then(|| text.clone());
    let is_known = claim.open.response.is_some() || !responses.is_empty();
    Ok(SpanUsage {
        totals: if is_known {
            total.totals()
        } else {
            usage.totals
        },
        model: model.and_then(|model| known(&model.name)),
        effort: model.and_then(|model| known(&model.effort)),
        attribution: match claim.sessions().next() {
            _ if !is_known => Attribution::Unknown,
            Some(_) => Attribution::Session,
            None => Attribution::Project,
        },
        settled: claim.close.as_ref().is_some_and(|close| {
            close.session.is_none()
                || close.response.is_some()
                || now() > close.ran + anchor::LATENESS
        }),
        sessions: sessions.into_iter().collect(),
        outside: outside(made),
        ..usage
    })
}

/// From the calls that ran to their end, each with the time of that.
fn outside(mut calls: Vec<(Millis, Classes)>) -> Outside {
    calls.sort_by_key(|(ended, _)| *ended);
    let (mut outside, mut is_untouched) = (Outside::default(), true);
    for (ended, classes) in calls {
        is_untouched &= !classes.has(Classes::EDIT);
        let has_failed = classes.has(Classes::FAILED);
        if classes.has(Classes::TEST) {
            outside.failed_runs += u64::from(has_failed);
            outside.unseen += u64::from(!classes.has(Classes::FAILED | Classes::NO_FAILURE));
            if is_untouched && has_failed {
                outside.failed_unedited = Some(timestamp(ended));
            }
            is_untouched &= !classes.has(Classes::FAILED | Classes::NO_FAILURE);
        } else if classes.has(Classes::BUILD) {
            outside.failed_builds += u64::from(has_failed);
        }
    }
    outside
}

/// A span's responses that are in `roots`.
pub(super) fn responses(db: &Connection, span: SpanId, roots: &[Root]) -> Result<Vec<Stored>> {
    won(db, &sql::claim(db, span)?, roots)
}

fn won(db: &Connection, claim: &Claim, roots: &[Root]) -> Result<Vec<Stored>> {
    let mut in_time = Vec::new();
    let time = claim.start()..claim.end().saturating_add(1);
    rows::each(db, &Scope::new(roots), time, |response| {
        in_time.push(response)
    })?;
    let (mut covered, mut places) = (Vec::new(), Workplaces::new(db));
    for response in in_time {
        if claim.covers(&response, places.of(response.thread)?) {
            covered.push(response);
        }
    }
    if covered.is_empty() {
        return Ok(covered);
    }
    covered.sort_by_key(|response| (response.at, response.key));
    let mut claims = vec![claim.clone()];
    let closed = claim.close.as_ref().map_or(Millis::MAX, |close| close.ran);
    for (rival, _) in sql::spans(db, closed, claim.start())? {
        if rival != claim.span {
            claims.push(sql::claim(db, rival)?);
        }
    }
    let mut won = Vec::new();
    for response in covered {
        if claim::owner(&claims, &response, places.of(response.thread)?) == Some(claim.span) {
            won.push(response);
        }
    }
    Ok(won)
}

fn roots_of(db: &Connection, claim: &Claim) -> Result<Vec<Root>> {
    Ok(roots::all(db)?
        .into_iter()
        .filter(|root| claim.roots.contains(&root.id))
        .collect())
}

/// Reads what is new in the transcripts of the caller's and the span's sessions. It does not wait for
/// other indexing. Never call it inside a write.
pub fn refresh(job: &UsageJob, request: &Request, span: SpanId) -> Result<()> {
    let claim = request.core.store.read(|db| sql::claim(db, span))?;
    let mut roots = request.core.store.read(|db| roots_of(db, &claim))?;
    let callers: Vec<Root> = sync::caller_roots(job, request)?
        .into_iter()
        .filter(|root| !roots.contains(root))
        .collect();
    roots.extend(callers);
    let mut names: Vec<String> = claim
        .sessions()
        .map(String::from)
        .chain(request.context.session.clone())
        .collect();
    let are_sessions = !names.is_empty();
    if !are_sessions {
        names.extend(
            roots
                .iter()
                .filter_map(|root| root.format().mark_of(&claim.worktree)),
        );
    }
    sync::catch_up_quickly(job, request, &roots, &names, are_sessions)
}

/// Waits until every transcript is read. Never call it inside a write.
pub fn catch_up(job: &UsageJob, request: &Request) -> Result<()> {
    sync::catch_up(job, request, &request.core.store.read(roots::all)?).map(drop)
}

/// Calls `listener`, on a background thread and outside any transaction, with closed spans whose
/// usage may have changed.
pub fn on_change(job: &UsageJob, listener: Listener) {
    job.listener.get_or_init(|| listener);
}

/// Tells the listener of the closed spans that responses in these times may belong to.
pub(super) fn announce(job: &UsageJob, times: &[RangeInclusive<Millis>]) -> Result<()> {
    let mut closed = BTreeSet::new();
    for time in times {
        let spans = job
            .core
            .store
            .read(|db| sql::spans(db, time.end() + DAY, *time.start()))?;
        closed.extend(
            spans
                .into_iter()
                .filter(|(_, closed)| *closed)
                .map(|(span, _)| span),
        );
    }
    if let Some(listener) = job.listener.get().filter(|_| !closed.is_empty()) {
        listener(closed);
    }
    Ok(())
}
