//! Whether a session has just rebuilt its cache.

use lab_agents::transcripts::facts::HOUR;
use lab_protocol::Result;
use lab_protocol::usage::{LatestRebuild, Rebuild};

use super::prices::{PriceList, Prices};
use super::rows::{self, Scope};
use super::{UsageJob, sync};
use crate::core::Request;

/// For how many requests a rebuild is news.
const RECENT: usize = 5;

pub fn rebuild(job: &UsageJob, request: &Request, call: LatestRebuild) -> Result<Option<Rebuild>> {
    let roots = sync::caller_roots(job, request)?;
    sync::catch_up_quickly(
        job,
        request,
        &roots,
        std::slice::from_ref(&call.session),
        true,
    )?;
    job.core.store.read(|db| {
        let threads = rows::threads_of(db, &call.session)?;
        let Some(last) = threads.values().max() else {
            return Ok(None);
        };
        let mut own = Vec::new();
        rows::each(db, &Scope::new(&roots), last - HOUR..last + 1, |response| {
            own.extend(threads.contains_key(&response.thread).then_some(response))
        })?;
        own.sort_by_key(|response| std::cmp::Reverse(response.at));
        let Some(rebuilt) = own
            .iter()
            .take(RECENT)
            .find(|response| response.rebuilt.is_some())
        else {
            return Ok(None);
        };
        Ok(
            PriceList::new(db, &Prices::load(job.core.home.path()).unwrap_or_default())?
                .rebuild(rebuilt, &call.session),
        )
    })
}
