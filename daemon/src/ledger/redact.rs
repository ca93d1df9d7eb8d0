//! Removing an event's text for good: from its row, the search index, free pages, the write-ahead log
//! and the views.

use std::fs;
use std::path::Path;

use lab_base::redact::MARK;
use lab_protocol::ledger::{Event, Redact, Redacted};
use lab_protocol::{Cause, Result};
use serde_json::json;

use super::views::Extent;
use super::{execution, markdown, record, review, sql, views};
use crate::core::Request;
use crate::core::store::removal;
use crate::ledger::LedgerJob;

pub fn redact(job: &LedgerJob, request: &Request, call: &Redact) -> Result<Redacted> {
    let project = request.project(&call.project)?;
    let key = project.key();
    job.memory(&project)
        .files
        .load(job, request, &project, super::Pace::Thorough)?;
    let stored = job
        .core
        .store
        .read(|db| record::existing(db, &key, call.id.trim()))?;
    let (session, event) = (&stored.entry.session, &stored.entry.event);
    let Event {
        id,
        timestamp,
        family,
        kind,
        status,
        supersedes,
        ..
    } = event.clone();
    let note = execution::entry(
        &execution::session(job, request),
        "event_redacted",
        &format!("Event {id} redacted"),
        json!({"event": id}),
    );
    let blank = Event {
        id,
        timestamp,
        family,
        kind,
        status,
        supersedes,
        summary: MARK.into(),
        ..Event::default()
    };
    // Copies that a person edited go first: once the event is blank, nobody knows what to look for in them.
    let copies = views::write(job, &key, session, Extent::Whole)
        .and_then(|()| purge_copies(&views::folder(&job.core.home, &key).join(session), event));
    let removal = job.core.store.write(|db| {
        sql::append(db, &key, &note)?;
        sql::blank(
            db,
            &key,
            &stored,
            &serde_json::to_string(&blank)?,
            &note.event.id,
        )?;
        removal::begin(db, &key, Some(session))
    })?;
    let finished = job
        .core
        .store
        .finish_removal(removal, purge_views(job, &key, session));
    finished.and(copies).map_err(|error| {
        error.hint("the event is blank, but copies of its text may remain: redact it again")
    })?;
    let shared = project.worktree.join(super::shared::path(&blank.id));
    if shared.is_file() {
        fs::remove_file(&shared).at("delete", &shared)?;
    }
    // The answer is kept only now, so that a repeat of a call that failed halfway finishes the job.
    job.after_write(&key, request.commit(|_| Ok(Redacted { id: blank.id })))
}

/// Writes a session's views afresh, and deletes the review page.
pub fn purge_views(job: &LedgerJob, project: &str, session: &str) -> Result<()> {
    let written = views::write(job, project, session, Extent::Whole);
    let page = views::folder(&job.core.home, project).join(review::PAGE);
    if page.exists() {
        fs::remove_file(&page).at("delete", &page)?;
    }
    written
}

/// Views that a person edited keep that person's words, and lose the event's.
fn purge_copies(folder: &Path, event: &Event) -> Result<()> {
    let lists = [
        &event.because,
        &event.evidence,
        &event.cited_lines,
        &event.related_files,
        &event.related_symbols,
    ];
    let texts = [&event.summary]
        .into_iter()
        .chain(lists.into_iter().flatten())
        .filter(|text| !text.is_empty());
    let in_json = |text: &String| json!(text).to_string().trim_matches('"').to_owned();
    let forms: Vec<String> = texts
        .flat_map(|text| [in_json(text), markdown::escape(text)])
        .collect();
    for entry in fs::read_dir(folder).at("list", folder)?.flatten() {
        if entry
            .file_name()
            .to_string_lossy()
            .starts_with(views::EDITED)
        {
            let path = entry.path();
            let text = lab_base::text::decode(&fs::read(&path).at("read", &path)?);
            fs::write(
                &path,
                forms
                    .iter()
                    .fold(text, |text, form| text.replace(form, MARK)),
            )
            .at("write", &path)?;
        }
    }
    Ok(())
}
