//! Responses as the rows of an export.

use lab_agents::transcripts::facts::{Counts, Millis, Source, timestamp};
use lab_protocol::usage::Usage;
use lab_protocol::{Error, Result};
use serde_json::{Value, json};

use super::prices::{PriceList, Prices};
use super::rows::{self, Scope, Stored, Workplaces};
use super::{UsageJob, report, sync};
use crate::core::Request;

pub fn responses(
    job: &UsageJob,
    request: &Request,
    all: bool,
    mut write: impl FnMut(Value) -> Result<()>,
) -> Result<()> {
    let (roots, _) = report::wanted_roots(
        job,
        request,
        &Usage {
            all,
            ..Usage::default()
        },
    )?;
    if let Some(file) = sync::catch_up(job, request, &roots)?.first() {
        return Err(Error::failed(format!(
            "the export would be incomplete: cannot read {file}"
        )));
    }
    let prices = Prices::load(job.core.home.path())?;
    job.core.store.read(|db| {
        let (list, mut places, mut written) = (PriceList::new(db, &prices)?, Workplaces::new(db), Ok(()));
        let mut row = |mut response: Stored| {
            let credence = if response.counts.tokens() == 0 { 0 } else { 1 + response.source as u8 };
            // Another machine may have counted a replay under this key.
            if response.source == Source::Alias {
                (response.counts, response.turn) = (Counts::default(), false);
            }
            let (place, counts, totals) = (places.of(response.thread)?, response.counts, list.charge(&response).totals());
            write(json!({
                "key": format!("{:016x}", response.key),
                "at": format!("{:.3}", timestamp(response.at)),
                "agent": roots.iter().find(|root| root.id == response.root).map(|root| &root.folder.agent),
                "project": lab_base::paths::file_name(&place.project),
                "session": place.session,
                "subagent": place.subagent,
                "model": list.name(response.model),
                "input": counts.input, "cache_write": counts.cache_write, "cache_read": counts.cache_read, "output": counts.output,
                "responses": totals.responses,
                "cost_usd": totals.cost_usd,
                "rebuilt": response.rebuilt.map_or(0, |rebuilt| rebuilt.tokens),
                "rebuild_reason": response.rebuilt.map(|rebuilt| rebuilt.reason),
                "credence": credence,
            }))
        };
        rows::each_with_aliases(db, &Scope::new(&roots), Millis::MIN..Millis::MAX, |response| {
            if written.is_ok() {
                written = row(response);
            }
        })?;
        written
    })
}
