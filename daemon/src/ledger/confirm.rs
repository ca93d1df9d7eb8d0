//! Vouching for a checkpoint over code that has changed. It adds a version, and takes none away.

use lab_protocol::ledger::{AnchorState, Confirm, Recorded, short_id};
use lab_protocol::{Error, Result};
use serde_json::json;

use super::record::{self, Citation};
use super::sql::{self, Entry};
use super::{LedgerJob, Pace, execution, shared};
use crate::core::Request;

pub const KIND: &str = "checkpoint_confirmed";

pub fn confirm(job: &LedgerJob, request: &Request, call: Confirm) -> Result<Recorded> {
    let folder = execution::folder(job, request, &call.project)?;
    let (project, mut places) = record::places(request, &folder, "files", &call.files)?;
    let (key, recites) = (project.key(), !places.is_empty());
    let because = call
        .because
        .map(|text| record::one_line("because", &text))
        .transpose()?;
    if because.is_none()
        && (request.context.session.is_some() || request.context.tool_use_id.is_some())
    {
        return Err(
            Error::invalid("an agent must say why a checkpoint still holds")
                .hint("give `because` (--because TEXT)"),
        );
    }
    let (stored, version, is_shared) =
        job.inquire(request, &project, Pace::Thorough, |inquiry| {
            let stored = record::checkpoint(inquiry.db, &key, call.id.trim())?;
            let event = &stored.entry.event;
            let is_open = inquiry.here.is_current(&stored)
                || !inquiry.here.counts(stored.seq) && stored.current;
            if !is_open || event.is_redacted() {
                return Err(Error::refused(format!(
                    "{} was superseded, refuted or redacted",
                    short_id(&event.id)
                ))
                .hint("record a new checkpoint"));
            }
            let mut version = [inquiry.version(stored.seq)?];
            inquiry.show_changes(&mut version);
            let ([version], is_shared) = (version, inquiry.here.shared.contains(&event.id));
            Ok((stored, version, is_shared))
        })?;
    let id = stored.entry.event.id;
    for (pin, anchor) in version
        .pins
        .iter()
        .zip(&version.anchors)
        .filter(|_| !recites)
    {
        if matches!(anchor.state, AnchorState::Removed | AnchorState::Missing) {
            return Err(Error::refused(format!(
                "{} cites {}, which is gone",
                short_id(&id),
                pin.cited.place
            ))
            .hint(
                "name the lines that it is about now (--file PATH:FIRST-LAST), or supersede it",
            ));
        }
        places.push(anchor.place.clone());
    }
    let Citation {
        mut cited,
        moment,
        stamp,
        echo,
    } = Citation::take(job, request, &project, places)?;
    let stale = version
        .anchors
        .into_iter()
        .filter(|anchor| anchor.state.is_stale());
    let change = stale.flat_map(|anchor| {
        if anchor.change.is_empty() {
            vec![format!("… {anchor}")]
        } else {
            anchor.change
        }
    });
    if let Some(first) = cited.first_mut() {
        first.change = change.collect();
    }
    let mut object = execution::object(
        KIND,
        &format!("Checkpoint {id} confirmed"),
        json!({"checkpoint": id, "recites": recites.then_some(true)}),
    );
    let because = because.map(|text| [request.redactor().text(&text)]);
    for (name, value) in [
        ("because", json!(because)),
        ("branch", json!(stamp.branch)),
        ("commit", json!(stamp.commit)),
        ("author", json!(stamp.author)),
    ] {
        if !value.is_null() {
            object[name] = value;
        }
    }
    let entry = Entry::new(&execution::session(job, request), &object);
    let notes = Vec::from_iter(
        is_shared.then(|| format!("it is shared, so commit {}", shared::path(&entry.event.id))),
    );
    let recorded = request.commit(|db| {
        let version = sql::append_from(db, &key, &entry, moment.as_ref())?;
        cited
            .iter()
            .try_for_each(|cited| sql::pin(db, &key, stored.seq, Some(version), cited))?;
        Ok(Recorded {
            id,
            notes,
            cited: Vec::new(),
        })
    });
    let recorded = job.after_write(&key, recorded)?;
    if is_shared {
        shared::write(
            job,
            request,
            &project,
            std::slice::from_ref(&entry.event.id),
        )?;
    }
    Ok(Recorded {
        cited: echo,
        ..recorded
    })
}
