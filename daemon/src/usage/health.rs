//! What the counts leave out: damaged lines, and spend that only the client's own total knows of.
//! Indexing never looks at most lines, so this reads them all again.

use std::collections::HashMap;

use lab_agents::transcripts::facts::Millis;
use lab_agents::transcripts::health::{MAX_LISTED, examine};
use lab_protocol::usage::{CheckTranscripts, Gap, Health};
use lab_protocol::{Error, Progress, Result};
use rayon::prelude::*;

use super::rows::{self, Scope, Workplaces};
use super::{index, sync};
use crate::core::Request;
use crate::usage::UsageJob;

pub fn check(job: &UsageJob, request: &Request, _: CheckTranscripts) -> Result<Health> {
    let roots = sync::caller_roots(job, request)?;
    let mut health = Health {
        unreadable: sync::catch_up(job, request, &roots)?,
        ..Health::default()
    };
    let mut paths = Vec::new();
    for root in roots.iter().filter(|root| root.exists()) {
        health.folders.push(root.folder.clone());
        index::walk(root, |path, _| {
            paths.extend(
                root.format()
                    .is_lines(path)
                    .then(|| root.folder.path.join(path)),
            )
        });
    }
    paths.sort();
    let mut claims = Vec::new();
    for some in paths.chunks(64) {
        if request.cancel.is_cancelled() {
            return Err(Error::failed("the check was interrupted"));
        }
        let (done, total) = (health.files, paths.len() as u64);
        request.progress(Progress::Step {
            label: "Checking transcripts".into(),
            done,
            total,
        });
        // A file that cannot be opened is already among the unreadable.
        for file in some
            .par_iter()
            .filter_map(|path| examine(path).ok())
            .collect::<Vec<_>>()
        {
            health.files += 1;
            health.skipped_lines += file.skipped_lines;
            health.skipped.extend(
                file.skipped
                    .into_iter()
                    .take(MAX_LISTED - health.skipped.len()),
            );
            claims.extend(
                file.claim
                    .map(|(session, tokens)| (session, tokens, file.inherits_from)),
            );
        }
    }
    let counted = request.core.store.read(|db| {
        let (mut threads, mut sessions) =
            (HashMap::<i64, u64>::new(), HashMap::<String, u64>::new());
        rows::each(
            db,
            &Scope::new(&roots),
            Millis::MIN..Millis::MAX,
            |response| {
                *threads.entry(response.thread).or_default() += response.counts.tokens();
            },
        )?;
        let mut places = Workplaces::new(db);
        for (thread, tokens) in threads {
            *sessions
                .entry(places.of(thread)?.session.clone())
                .or_default() += tokens;
        }
        Ok(sessions)
    })?;
    for (session, cost_state_tokens, mut sessions) in claims {
        // A fork's total starts from its parent's.
        sessions.insert(session.clone());
        let counted_tokens = sessions
            .iter()
            .filter_map(|session| counted.get(session))
            .sum();
        if let Some(missing_tokens @ 1..) = cost_state_tokens.checked_sub(counted_tokens) {
            health.gaps.push(Gap {
                session,
                cost_state_tokens,
                counted_tokens,
                missing_tokens,
            });
        }
    }
    health
        .gaps
        .sort_by_key(|gap| std::cmp::Reverse(gap.missing_tokens));
    Ok(health)
}
