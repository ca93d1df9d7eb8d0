//! Finds what a claim cites in a run's frozen evidence.

use lab_protocol::ledger::{Event, Lines, Location};
use serde::{Deserialize, Serialize};

use super::run::{DOCUMENTS, REPOSITORY, Run};
use crate::ledger::cite;

const MAX_LOCATOR: usize = 300;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Evidence {
    pub source: String,
    /// Line numbers, such as `12-20`, or text that the source holds.
    pub locator: String,
}

pub struct Resolved {
    /// An event of the ledger has no place.
    pub place: Option<Location>,
    pub text: String,
}

impl Evidence {
    pub fn event_id(&self) -> Option<&str> {
        self.source.strip_prefix("runtime:")
    }

    pub fn resolve(&self, run: &Run, events: &[Event]) -> Result<Resolved, String> {
        let (source, locator) = (&self.source, self.locator.trim());
        if locator.is_empty() || self.locator.chars().count() > MAX_LOCATOR {
            return Err(format!("a locator has 1 to {MAX_LOCATOR} characters"));
        }
        if let Some(id) = self.event_id() {
            // The id has found the event, so its locator is only a label.
            let event = events
                .iter()
                .find(|event| event.id == id)
                .ok_or(format!("the ledger has no event {id}"))?;
            return Ok(Resolved {
                place: None,
                text: format!("{}: {}", event.kind, event.summary),
            });
        }
        let file = run.dir.join(source);
        let real = dunce::canonicalize(&file).ok();
        let in_repository = source.starts_with("repository/")
            && lab_base::paths::is_inside(source)
            && real.is_some_and(|real| real.starts_with(run.dir.join(REPOSITORY)));
        if !in_repository && !DOCUMENTS.contains(&source.as_str()) {
            return Err(format!(
                "`{source}` is not {}, or a file inside repository/",
                DOCUMENTS.join(", ")
            ));
        }
        let text = lab_base::text::read(&file)
            .map_err(|error| format!("cannot read {source}: {error}"))?;
        let lines = locate(&text, locator).ok_or(format!("`{locator}` is not in {source}; give line numbers, such as 12-20, or text that it holds"))?;
        let text = text
            .lines()
            .take(lines.last)
            .skip(lines.first - 1)
            .collect::<Vec<_>>()
            .join("\n");
        Ok(Resolved {
            place: Some(Location {
                path: source.clone(),
                lines: Some(lines),
            }),
            text,
        })
    }
}

fn locate(text: &str, locator: &str) -> Option<Lines> {
    let numbers = locator
        .trim_start_matches("lines ")
        .trim_start_matches("line ");
    if let ("", Some(lines)) = cite::split(&format!(":{numbers}")) {
        return (1 <= lines.first
            && lines.first <= lines.last
            && lines.last <= text.lines().count())
        .then_some(lines);
    }
    let first = lab_base::text::line_at(text, text.find(locator)?);
    Some(Lines {
        first,
        last: first + locator.matches('\n').count(),
    })
}
