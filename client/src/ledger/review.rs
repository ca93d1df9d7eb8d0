//! `lab review`: the ledger's conclusions as the cards of a page.

use std::path::PathBuf;

use lab_protocol::home::{private_dir, private_file};
use lab_protocol::ledger::{Conclusion, FileChange, GetReview, Section, short_id};
use lab_protocol::{Cause, Project, Result};
use serde::Serialize;

use super::page::{Card, Group, MARK, Page};
use super::text;
use crate::{Session, html, output};

#[derive(clap::Args)]
pub struct Args {
    /// Show what changed since this branch left REF [default: main or master, or else HEAD]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Where to write the page [default: beside the project's other views]
    #[arg(long, short, aliases = ["output", "html"], value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Serialize)]
struct Written {
    path: PathBuf,
    base: Option<String>,
    changed_files: usize,
    unexplained_lines: usize,
    /// Files with a change that is in no line, such as a rename or a new mode, that no conclusion cites.
    unexplained_files: usize,
    current: usize,
    stale: usize,
    /// Those in changed files that were confirmed after a change.
    confirmed: usize,
}

pub fn run(args: Args, session: &mut Session) -> Result<()> {
    let mut review = session.call(&GetReview {
        project: super::here(),
        base: args.base,
    })?;
    let path = match args.out {
        Some(out) => session.context.path(out)?,
        None => review
            .page
            .parent()
            .map_or(Ok(()), private_dir)
            .map(|()| review.page)?,
    };
    html::ensure_replaceable(&path, MARK, "a review page")?;
    // A page that was saved in the project is no part of the change.
    let top = Project::of(&session.context.folder(".")?).worktree;
    review.files.retain(|file| {
        !html::has_mark(&top.join(&file.path), MARK).unwrap_or(false)
            || !file.new.is_empty() && !file.new.starts_with("<!doctype")
    });
    let groups = Section::TITLES.iter().map(|(section, title)| Group {
        title: (*title).to_owned(),
        folded: *section == Section::History,
        cards: review
            .conclusions
            .iter()
            .filter(|found| found.section == *section)
            .map(card)
            .collect(),
    });
    let subtitle = match (&review.head, &review.base) {
        (Some(head), Some(base)) => {
            format!(
                "{head} since {base}, on {}",
                jiff::Timestamp::now()
                    .to_zoned_datetime(session.context.zone()?)
                    .date()
            )
        }
        (None, Some(base)) => format!("since {base}"),
        (_, None) => "not a git repository, so there is no diff".into(),
    };
    let page = Page::new(
        review.title,
        subtitle,
        groups.collect(),
        &review.files,
        None,
    );
    let html = page.html()?;
    let file = private_file().truncate(true).open(&path);
    file.and_then(|mut file| std::io::Write::write_all(&mut file, html.as_bytes()))
        .at("write", &path)?;
    let written = Written {
        path,
        base: review.base,
        changed_files: review
            .files
            .iter()
            .filter(|file| file.change != FileChange::Unchanged)
            .count(),
        unexplained_lines: page.unexplained_lines(),
        unexplained_files: page.unexplained_files(),
        confirmed: page.confirmed(),
        current: review
            .conclusions
            .iter()
            .filter(|found| found.is_current())
            .count(),
        stale: review
            .conclusions
            .iter()
            .filter(|found| found.stale)
            .count(),
    };
    session.show(&written, |written| {
        let files = if written.unexplained_files > 0 {
            format!(
                " and {}",
                output::count(written.unexplained_files, "other change")
            )
        } else {
            String::new()
        };
        let confirmed = if written.confirmed > 0 {
            format!(", {} confirmed after a change", written.confirmed)
        } else {
            String::new()
        };
        format!(
            "{}, {}{files} that no conclusion explains; {}, {} stale{confirmed}.\n{}",
            output::count(written.changed_files, "changed file"),
            output::count(written.unexplained_lines, "line"),
            output::count(written.current, "current conclusion"),
            written.stale,
            output::plain(&written.path.to_string_lossy()),
        )
    })
}

fn card(conclusion: &Conclusion) -> Card {
    Card {
        id: short_id(&conclusion.event.id).to_owned(),
        kind: conclusion.event.kind.clone(),
        summary: conclusion.event.summary.clone(),
        labels: conclusion.labels(),
        details: text::details(conclusion),
        anchors: conclusion.anchors.clone(),
        confirmations: conclusion
            .confirmations
            .iter()
            .map(|made| (made.to_string(), made.change.clone()))
            .collect(),
        current: conclusion.is_current(),
        stale: conclusion.stale,
        conflict: !conclusion.conflicts_with.is_empty(),
    }
}
