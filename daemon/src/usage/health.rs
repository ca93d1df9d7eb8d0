//! What the counts leave out: damaged lines, and spend that only the client's own total knows of.
//! Indexing never looks at most lines, so this reads them all again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::path::Path;
use std::sync::LazyLock;

use lab_protocol::usage::{CheckTranscripts, Gap, Health, Skipped};
use lab_protocol::{Error, Progress, Result};
use rayon::prelude::*;
use regex::bytes::Regex;
use serde::Deserialize;

use super::facts::Millis;
use super::read::json::{
    Object, Raw, {self},
};
use super::read::{
    lines, {self},
};
use super::rows::{
    Scope, Workplaces, {self},
};
use super::{index, sync};
use crate::core::Request;
use crate::usage::UsageJob;

const MAX_LISTED: usize = 100;

pub fn check(job: &UsageJob, request: &Request, _: CheckTranscripts) -> Result<Health> {
    let roots = sync::caller_roots(job, request)?;
    let mut health = Health { unreadable: sync::catch_up(job, request, &roots)?, ..Health::default() };
    let mut paths = Vec::new();
    for root in roots.iter().filter(|root| root.exists()) {
        health.folders.push(root.folder.clone());
        index::walk(root, |path, _| paths.push(root.folder.path.join(path)));
    }
    paths.sort();
    let mut claims = Vec::new();
    for some in paths.chunks(64) {
        if request.cancel.is_cancelled() {
            return Err(Error::failed("the check was interrupted"));
        }
        let (done, total) = (health.files, paths.len() as u64);
        request.progress(Progress::Step { label: "Checking transcripts".into(), done, total });
        // A file that cannot be opened is already among the unreadable.
        for file in some.par_iter().filter_map(|path| examine(path).ok()).collect::<Vec<_>>() {
            health.files += 1;
            health.skipped_lines += file.skipped_lines;
            health.skipped.extend(file.skipped.into_iter().take(MAX_LISTED - health.skipped.len()));
            claims.extend(file.claim.map(|(session, tokens)| (session, tokens, file.inherits_from)));
        }
    }
    let counted = request.core.store.read(|db| {
        let (mut threads, mut sessions) = (HashMap::<i64, u64>::new(), HashMap::<String, u64>::new());
        rows::each(db, Scope::new(&roots).sql(), Millis::MIN..Millis::MAX, |response| {
            *threads.entry(response.thread).or_default() += response.counts.tokens();
        })?;
        let mut places = Workplaces::new(db);
        for (thread, tokens) in threads {
            *sessions.entry(places.of(thread)?.session.clone()).or_default() += tokens;
        }
        Ok(sessions)
    })?;
    for (session, cost_state_tokens, mut sessions) in claims {
        // A fork's total starts from its parent's.
        sessions.insert(session.clone());
        let counted_tokens = sessions.iter().filter_map(|session| counted.get(session)).sum();
        if let Some(missing_tokens @ 1..) = cost_state_tokens.checked_sub(counted_tokens) {
            health.gaps.push(Gap { session, cost_state_tokens, counted_tokens, missing_tokens });
        }
    }
    health.gaps.sort_by_key(|gap| std::cmp::Reverse(gap.missing_tokens));
    Ok(health)
}

struct Examined<'a> {
    path: &'a Path,
    lines: u64,
    skipped_lines: u64,
    skipped: Vec<Skipped>,
    /// The session and the tokens of the last `cost-state` line.
    claim: Option<(String, u64)>,
    inherits_from: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Entry<'a> {
    r#type: Raw<'a>,
    session_id: Raw<'a>,
    request_session_id: Raw<'a>,
    model_usage: Object<BTreeMap<String, Object<BTreeMap<String, Raw<'a>>>>>,
    message: Object<Message<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Message<'a> {
    model: Raw<'a>,
    usage: Raw<'a>,
}

fn examine(path: &Path) -> std::io::Result<Examined<'_>> {
    let mut file = Examined {
        path,
        lines: 0,
        skipped_lines: 0,
        skipped: Vec::new(),
        claim: None,
        inherits_from: BTreeSet::new(),
    };
    lines::scan(read::file::contents(path, &File::open(path)?)?, &mut Vec::new(), &mut file)?;
    Ok(file)
}

impl Examined<'_> {
    fn skip(&mut self, line: u64, reason: &str) {
        self.skipped_lines += 1;
        if self.skipped.len() < MAX_LISTED {
            self.skipped.push(Skipped { file: self.path.to_owned(), line, reason: reason.to_owned() });
        }
    }

    fn entry(&mut self, entry: Entry) {
        if entry.r#type.is("cost-state") {
            let kinds = ["inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens"];
            let models = entry.model_usage.0.iter().flatten().filter_map(|(_, model)| model.0.as_ref());
            let tokens =
                models.flat_map(|model| kinds.iter().filter_map(|kind| model.get(*kind))).map(|n| n.count());
            self.claim = entry.session_id.string().map(|session| (session, tokens.sum()));
        } else if entry.r#type.is("assistant") {
            self.inherits_from.extend(entry.request_session_id.string().or(entry.session_id.string()));
            let message = entry.message.0.unwrap_or_default();
            if !message.usage.json().starts_with('{') && !message.model.is("<synthetic>") {
                self.skip(self.lines, "a response with no usage");
            }
        }
    }
}

impl lines::Sink for Examined<'_> {
    fn pattern(&self) -> &'static Regex {
        static EVERY_LINE: LazyLock<Regex> = LazyLock::new(|| Regex::new("").expect("a valid pattern"));
        &EVERY_LINE
    }

    fn line(&mut self, line: &[u8], finished: bool) {
        self.lines += 1;
        if !json::each_entry(&read::text(line), finished, |entry| self.entry(entry)) {
            let damaged = "damaged JSON; any whole entry in the line was counted";
            self.skip(self.lines, if finished { damaged } else { "cut short, or still being written" });
        }
    }

    fn too_long(&mut self) {
        self.skip(self.lines + 1, &format!("longer than the limit of {} MiB", lines::MAX_LINE >> 20));
    }
}
