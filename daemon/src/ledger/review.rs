//! What `lab review` shows: the change, the mental model, and the files that the model cites.

use std::collections::BTreeSet;

use lab_protocol::ledger::{FileChange, GetReview, Review, SHARED};
use lab_protocol::{Checkout, Error, Result};

use super::{LedgerJob, Pace, sql, views};
use crate::core::Request;
use crate::core::git::{Base, Change, Git, sources};
use lab_protocol::tasks::VIEWS;

pub const PAGE: &str = "review.html";

pub fn review(job: &LedgerJob, request: &Request, call: GetReview) -> Result<Review> {
    let project = request.project(&call.project)?;
    let root = &project.worktree;
    let mut conclusions = job.inquire(request, &project, Pace::Thorough, |inquiry| {
        let mut all = sql::checkpoints(inquiry.db, &inquiry.key, None)?;
        all.retain(|stored| inquiry.here.counts(stored.seq));
        inquiry.conclusions(all)
    })?;
    let head = job
        .memory(&project)
        .positions
        .now(request, &project)
        .head
        .clone();
    let (mut files, mut base, mut visible) = (Vec::new(), None, None);
    if Checkout::at(root).is_some() {
        let start = Base::find(&Git::new(request, root), call.base.as_deref())?;
        let change = Change::to_show(request, root, start.as_ref().map(|start| &*start.commit))?;
        files = change.sources()?;
        // The cards show what a new shared file says.
        files.retain(|file| {
            let path = std::path::Path::new(&file.path);
            let is_a_card = path.starts_with(SHARED) && file.change == FileChange::Added;
            !path.starts_with(VIEWS) && !is_a_card
        });
        visible = Some(change.paths()?.into_iter().collect::<BTreeSet<_>>());
        base = Some(start.map_or("an empty repository".into(), |start| start.label()));
    } else if call.base.is_some() {
        return Err(
            Error::invalid(format!("{} is not a git repository", root.display()))
                .hint("leave out --base"),
        );
    }
    // A page gets passed around, so a file that git ignores stays out even if it is cited.
    let visible = match visible {
        Some(paths) => paths,
        None => sources::unignored(root)?.into_iter().collect(),
    };
    let cited: BTreeSet<&String> = conclusions
        .iter()
        .flat_map(|found| &found.anchors)
        .map(|anchor| &anchor.place.path)
        .collect();
    let unchanged = cited
        .into_iter()
        .filter(|path| visible.contains(*path) && files.iter().all(|file| file.path != **path));
    let unchanged: Vec<_> = unchanged
        .map(|path| sources::unchanged(root, path))
        .collect();
    files.extend(unchanged);
    for file in &mut files {
        if [&file.path]
            .into_iter()
            .chain(&file.renamed_from)
            .any(|path| lab_base::redact::is_kept_in(path))
        {
            (file.old, file.new) = Default::default();
            file.omitted = Some("its name says that it holds credentials".into());
        }
        (file.old, file.new) = request.redactor().versions(&file.old, &file.new);
    }
    let shown: BTreeSet<&String> = files.iter().map(|file| &file.path).collect();
    let anchors = conclusions.iter_mut().flat_map(|found| &mut found.anchors);
    anchors
        .filter(|anchor| !shown.contains(&anchor.place.path))
        .for_each(|anchor| anchor.change.clear());
    for found in conclusions.iter_mut().filter(|found| {
        found
            .anchors
            .iter()
            .any(|anchor| !shown.contains(&anchor.place.path))
    }) {
        found
            .confirmations
            .iter_mut()
            .for_each(|made| made.change.retain(|line| !line.starts_with(['+', '-'])));
    }
    Ok(Review {
        head: head.map(|head| {
            format!("{} ({:.7})", head.branch, head.commit)
                .trim()
                .to_owned()
        }),
        title: project
            .root
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned(),
        page: views::folder(&request.core.home, &project.key()).join(PAGE),
        base,
        files,
        conclusions,
    })
}
