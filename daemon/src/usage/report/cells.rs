//! Sums small enough to make any row from, kept for each day until its responses change.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use lab_agents::transcripts::facts::{DAY, MINUTE, Millis};
use lab_protocol::Result;

use crate::core::store::{Connection, locked};
use crate::usage::prices::{PriceList, Prices};
use crate::usage::rows::{self, Scope, Stored};
use crate::usage::sum::Sum;

/// Every time zone's day begins at a multiple of this.
const SLOT: Millis = 15 * MINUTE;
const MAX_SCOPES: usize = 4;

/// What one thread spent on one model in a quarter of an hour.
pub struct Cell {
    pub at: Millis,
    pub root: i64,
    pub thread: i64,
    pub model: i64,
    pub sum: Sum,
}

#[derive(Default)]
pub struct Cache {
    prices: Prices,
    scopes: HashMap<Scope, Days>,
}

/// By day: its revision, and its cells.
type Days = HashMap<i64, (i64, Arc<[Cell]>)>;

/// The cells in `time`, in order of time.
pub fn load(
    db: &Connection,
    cache: &Mutex<Cache>,
    scope: &Scope,
    time: &Range<Millis>,
    prices: &Prices,
    list: &PriceList,
) -> Result<Vec<Arc<[Cell]>>> {
    let mut cache = locked(cache);
    if cache.prices != *prices
        || cache.scopes.len() >= MAX_SCOPES && !cache.scopes.contains_key(scope)
    {
        *cache = Cache {
            prices: prices.clone(),
            scopes: HashMap::new(),
        };
    }
    let cached = cache.scopes.entry(scope.clone()).or_default();
    let mut query = db.prepare_cached(
        "SELECT day, revision FROM usage_days WHERE day BETWEEN ? AND ? ORDER BY day",
    )?;
    let mut days = Vec::new();
    for row in query.query_map(
        [time.start.div_euclid(DAY), time.end.div_euclid(DAY)],
        |row| row.try_into(),
    )? {
        let (day, revision): (i64, i64) = row?;
        let whole = day * DAY..(day + 1) * DAY;
        let wanted = whole.start.max(time.start)..whole.end.min(time.end);
        if wanted != whole {
            days.push(sum(db, scope, wanted, list)?);
            continue;
        }
        if cached
            .get(&day)
            .is_none_or(|(summed, _)| *summed != revision)
        {
            cached.insert(day, (revision, sum(db, scope, whole, list)?));
        }
        days.push(cached[&day].1.clone());
    }
    Ok(days)
}

fn sum(
    db: &Connection,
    scope: &Scope,
    time: Range<Millis>,
    list: &PriceList,
) -> Result<Arc<[Cell]>> {
    let mut responses = Vec::new();
    rows::each(db, scope, time, |response| responses.push(response))?;
    Ok(of(&responses, list))
}

pub fn of(responses: &[Stored], list: &PriceList) -> Arc<[Cell]> {
    let cell = |response: &Stored| {
        (
            response.at.div_euclid(SLOT) * SLOT,
            response.thread,
            response.model,
            response.root,
        )
    };
    let mut order: Vec<_> = responses
        .iter()
        .map(|response| (cell(response), response))
        .collect();
    order.sort_unstable_by_key(|(cell, _)| *cell);
    let summed = |same: &[(_, &Stored)]| {
        let ((at, thread, model, root), mut sum) = (same[0].0, Sum::default());
        same.iter()
            .for_each(|(_, response)| sum.add(&list.charge(response)));
        Cell {
            at,
            root,
            thread,
            model,
            sum,
        }
    };
    order.chunk_by(|a, b| a.0 == b.0).map(summed).collect()
}
