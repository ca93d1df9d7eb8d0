//! What `lab review` shows: the change, the mental model, and the files that the model cites.

use std::collections::BTreeSet;

use lab_protocol::ledger::{GetReview, Review};
use lab_protocol::{Checkout, Error, Result};

use super::{conclusions, views};
use crate::core::Request;
use crate::core::config::VIEWS;
use crate::core::git::{Change, Git, sources};

pub const PAGE: &str = "review.html";

pub fn review(request: &Request, call: GetReview) -> Result<Review> {
    let project = request.project(&call.project)?;
    let root = &project.worktree;
    let mut conclusions = request
        .core
        .store
        .read(|db| conclusions::all(db, &project, None, request))?;
    let (mut files, mut base, mut visible) = (Vec::new(), None, None);
    if Checkout::at(root).is_some() {
        let git = Git::new(request, root);
        let (commit, name) = starting_point(&git, call.base.as_deref())?;
        let change = Change::to_show(request, root, commit.as_deref())?;
        files = change.sources()?;
        files.retain(|file| !std::path::Path::new(&file.path).starts_with(VIEWS));
        visible = Some(change.paths()?.into_iter().collect::<BTreeSet<_>>());
        base = Some(name);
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
    Ok(Review {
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

/// The commit to compare with, and what to call it. A repository with no commit has none.
fn starting_point(git: &Git, given: Option<&str>) -> Result<(Option<String>, String)> {
    let fork = |commit: &str| git.line(&["merge-base", commit, "HEAD"]).ok();
    let (name, commit) = match given {
        Some(name) => {
            let commit = git.commit(name)?;
            (name, fork(&commit).unwrap_or(commit))
        }
        None => {
            let trunks = ["main", "master", "origin/HEAD", "origin/main", "HEAD"];
            match trunks
                .into_iter()
                .find_map(|name| Some((name, fork(&git.commit(name).ok()?)?)))
            {
                Some(found) => found,
                None => return Ok((None, "an empty repository".into())),
            }
        }
    };
    let label = format!("{name} ({commit:.7})");
    Ok((Some(commit), label))
}
