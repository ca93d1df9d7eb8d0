//! What in a transcript is damaged, and what its client says that it spent.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use lab_protocol::usage::Skipped;
use regex::bytes::Regex;
use serde::Deserialize;

use super::json::{self, Object, Raw};
use super::{file, lines};

/// The most damaged lines that are named.
pub const MAX_LISTED: usize = 100;

/// What one file was found to hold.
pub struct Examined<'a> {
    path: &'a Path,
    lines: u64,
    pub skipped_lines: u64,
    pub skipped: Vec<Skipped>,
    /// The session and the tokens of the last `cost-state` line.
    pub claim: Option<(String, u64)>,
    /// The sessions whose responses it holds.
    pub inherits_from: BTreeSet<String>,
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

/// Reads every line of a transcript.
pub fn examine(path: &Path) -> std::io::Result<Examined<'_>> {
    let mut file = Examined {
        path,
        lines: 0,
        skipped_lines: 0,
        skipped: Vec::new(),
        claim: None,
        inherits_from: BTreeSet::new(),
    };
    lines::scan(
        file::contents(path, &std::fs::File::open(path)?)?,
        &mut Vec::new(),
        &mut file,
    )?;
    Ok(file)
}

impl Examined<'_> {
    fn skip(&mut self, line: u64, reason: &str) {
        self.skipped_lines += 1;
        if self.skipped.len() < MAX_LISTED {
            self.skipped.push(Skipped {
                file: self.path.to_owned(),
                line,
                reason: reason.to_owned(),
            });
        }
    }

    fn entry(&mut self, entry: Entry) {
        if entry.r#type.is("cost-state") {
            let kinds = [
                "inputTokens",
                "cacheCreationInputTokens",
                "cacheReadInputTokens",
                "outputTokens",
            ];
            let models = entry
                .model_usage
                .0
                .iter()
                .flatten()
                .filter_map(|(_, model)| model.0.as_ref());
            let tokens = models
                .flat_map(|model| kinds.iter().filter_map(|kind| model.get(*kind)))
                .map(|n| n.count());
            self.claim = entry
                .session_id
                .string()
                .map(|session| (session, tokens.sum()));
        } else if entry.r#type.is("assistant") {
            self.inherits_from.extend(
                entry
                    .request_session_id
                    .string()
                    .or(entry.session_id.string()),
            );
            let message = entry.message.0.unwrap_or_default();
            if !message.usage.json().starts_with('{') && !message.model.is("<synthetic>") {
                self.skip(self.lines, "a response with no usage");
            }
        }
    }
}

impl lines::Sink for Examined<'_> {
    fn pattern(&self) -> &'static Regex {
        super::line_pattern!("")
    }

    fn line(&mut self, line: &[u8], finished: bool) {
        self.lines += 1;
        if !json::each_entry(&super::text(line), finished, |entry| self.entry(entry)) {
            let damaged = "damaged JSON; any whole entry in the line was counted";
            self.skip(
                self.lines,
                if finished {
                    damaged
                } else {
                    "cut short, or still being written"
                },
            );
        }
    }

    fn too_long(&mut self) {
        self.skip(
            self.lines + 1,
            &format!("longer than the limit of {} MiB", lines::MAX_LINE >> 20),
        );
    }
}
