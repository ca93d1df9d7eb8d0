//! Checkpoints that travel with the repository, as files under `.lab/checkpoints`.

mod form;
mod load;

use lab_base::file;
use lab_protocol::ledger::{SHARED, Share, Shared, short_id};
use lab_protocol::{Cause, Error, Project, Result};
pub use load::{Loaded, read};

use super::anchor::{Cited, Quote, Seen, quoted};
use super::inquiry::Inquiry;
use super::sql::{self, Stored};
use super::{LedgerJob, Pace, execution, record};
use crate::core::Request;
use crate::core::git::Git;

/// An event's file, from the top of the checkout.
pub fn path(id: &str) -> String {
    format!("{SHARED}/{}.toml", execution::session_name(Some(id)))
}

pub fn share(job: &LedgerJob, request: &Request, call: Share) -> Result<Shared> {
    let project = request.project(execution::folder(job, request, &call.project)?)?;
    let (mut ids, mut notes) = (Vec::new(), Vec::new());
    job.inquire(request, &project, Pace::Thorough, |inquiry| {
        let (db, key, here) = (inquiry.db, inquiry.key.clone(), inquiry.here.clone());
        for id in &call.ids {
            let stored = record::checkpoint(db, &key, id.trim())?;
            let (id, counts) = (stored.entry.event.id.clone(), here.counts(stored.seq));
            if stored.entry.event.is_redacted() || stored.entry.event.known_kind().is_none() {
                return Err(Error::refused(format!(
                    "{} was redacted, or has a type that Lab does not know",
                    short_id(&id)
                ))
                .hint("record a new checkpoint"));
            }
            let confirmations = sql::confirmations(db, &key, &id)?
                .into_iter()
                .filter(|made| here.counts(made.seq) || !counts);
            ids.push(id.clone());
            ids.extend(confirmations.map(|made| made.entry.event.id));
            let conclusion = inquiry.conclusion(stored)?;
            if conclusion.stale {
                notes.push(format!(
                    "{} is stale here, and will be for others: confirm or supersede it",
                    short_id(&id)
                ));
            }
            for successor in conclusion
                .superseded_by
                .iter()
                .filter(|successor| !here.shared.contains(*successor))
            {
                if !call.ids.iter().any(|id| successor.starts_with(id.trim())) {
                    notes.push(format!(
                        "{} stands for others until you share {}, which supersedes it",
                        short_id(&id),
                        short_id(successor)
                    ));
                }
            }
        }
        Ok(())
    })?;
    let mut shared = write(job, request, &project, &ids)?;
    shared.notes.extend(notes);
    Ok(shared)
}

/// Writes the file of each event that has none here yet.
pub fn write(
    job: &LedgerJob,
    request: &Request,
    project: &Project,
    ids: &[String],
) -> Result<Shared> {
    let (git, mut shared) = (
        Git::new(request, &project.worktree),
        Shared {
            files: Vec::new(),
            notes: Vec::new(),
        },
    );
    let is_ignored = |path: &str| git.run(&["check-ignore", "--quiet", "--", path]).is_ok();
    let texts = job.inquire(request, project, Pace::Thorough, |inquiry| {
        let mut texts = Vec::new();
        for id in ids {
            shared.files.push(path(id));
            let Some(mut stored) = sql::find(inquiry.db, &inquiry.key, id)?
                .filter(|_| !inquiry.here.shared.contains(id))
            else {
                continue;
            };
            let mut cited = portable(inquiry, request, &stored)?;
            for cited in cited.iter_mut().filter(|cited| {
                lab_base::redact::is_kept_in(&cited.place.path) || is_ignored(&cited.place.path)
            }) {
                shared.notes.push(format!(
                    "{} is ignored or holds credentials, so only its name is shared",
                    cited.place.path
                ));
                *cited = Cited::unseen(cited.place.clone());
            }
            stored.entry.event.supersedes = all_replaced(inquiry, &stored)?;
            texts.push((
                path(id),
                form::write(&stored.entry, &cited, request.redactor())?,
            ));
        }
        Ok(texts)
    })?;
    for (path, text) in &texts {
        let file = project.worktree.join(path);
        if !lab_base::paths::real_path(&file).starts_with(&project.worktree) {
            return Err(
                Error::refused(format!("{path} leads out of the project")).hint("remove that link")
            );
        }
        file::replace(&file, text.as_bytes(), file::Kind::Shared).at("write", &file)?;
    }
    if texts.first().is_some_and(|(path, _)| is_ignored(path)) {
        shared.notes.push(format!(
            "git ignores {SHARED}, so nobody else will get these files: mend .gitignore"
        ));
    }
    job.memory(project)
        .files
        .load(job, request, project, Pace::Thorough)?;
    Ok(shared)
}

/// An event's anchors, in a form that needs neither this database nor this repository's objects.
fn portable(inquiry: &mut Inquiry, request: &Request, stored: &Stored) -> Result<Vec<Cited>> {
    let mut all: Vec<Cited> = sql::pins_made_by(inquiry.db, stored.seq)?
        .into_iter()
        .map(|pin| pin.cited)
        .collect();
    let quotes = quoted(request, inquiry.tree.root, &all.iter().collect::<Vec<_>>());
    for (cited, quote) in all.iter_mut().zip(quotes) {
        cited.quote = quote.map(Quote::Copy);
        if matches!(cited.seen, Seen::Snapshot { .. }) {
            *cited = inquiry.tree.renew(cited)?;
        }
    }
    Ok(all)
}

/// What a checkpoint supersedes, and what those did: one in between may never have been shared.
fn all_replaced(inquiry: &Inquiry, stored: &Stored) -> Result<Vec<String>> {
    let (mut ids, mut next) = (stored.entry.event.supersedes.clone(), 0);
    while let Some(id) = ids.get(next) {
        let private =
            sql::find(inquiry.db, &inquiry.key, id)?.filter(|_| !inquiry.here.shared.contains(id));
        for earlier in private
            .into_iter()
            .flat_map(|found| found.entry.event.supersedes)
        {
            if !ids.contains(&earlier) {
                ids.push(earlier);
            }
        }
        next += 1;
    }
    Ok(ids)
}
