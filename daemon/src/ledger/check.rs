//! `lab check`: which constraints and invariants a change makes stale.

use std::collections::BTreeSet;
use std::sync::Arc;

use lab_protocol::ledger::{Check, Checked, Conclusion, SHARED, Section};
use lab_protocol::{Checkout, Context, Error, Home, Result};

use super::anchor::{Pin, Tree};
use super::inquiry::{Inquiry, Version};
use super::sql::{self, Seq};
use super::{LedgerJob, Pace, shared};
use crate::core::git::{self, Base, Git};
use crate::core::{Core, Request};

/// With no daemon: on the database of `home` if there is one, or else on one that lasts for this call.
pub fn in_process(home: Option<Home>, context: Context, call: Check) -> Result<Checked> {
    let folder = tempfile::Builder::new().prefix("lab-").tempdir()?;
    let own = Home::at(folder.path())?;
    let mut core = Core::open(
        home.filter(|home| home.database().exists()).unwrap_or(own),
        Context::default(),
    )?;
    core.scratch = crate::core::scratch::Scratch::at(folder.path().join("scratch"));
    let core = Arc::new(core);
    check(
        &LedgerJob::new(&core, |_, _, _| Ok(None)),
        &Request::internal(&core, context),
        call,
    )
}

pub fn check(job: &LedgerJob, request: &Request, call: Check) -> Result<Checked> {
    let project = request.project(&call.project)?;
    let (root, git) = (&project.worktree, Git::new(request, &project.worktree));
    let base = Checkout::at(root)
        .map(|_| Base::find(&git, call.base.as_deref()))
        .transpose()?
        .flatten();
    let base = base.ok_or_else(|| {
        Error::invalid(format!("{} has no commit to compare with", root.display()))
            .hint("run it in a git repository")
    })?;
    let changed = git.fields(&[
        "diff",
        "--name-only",
        "--no-renames",
        "--no-ext-diff",
        "-z",
        &base.commit,
        "--",
    ])?;
    let untracked = git.fields(&["ls-files", "--others", "--exclude-standard", "-z"])?;
    let (files, changed): (BTreeSet<String>, BTreeSet<String>) = changed
        .into_iter()
        .chain(untracked)
        .partition(|path| path.starts_with(SHARED));
    // A change cannot free itself of a rule by deleting or editing its file.
    let earlier_files = git::export_some(request, root, &base.commit, &files)?;
    let earlier: Vec<_> = files
        .iter()
        .filter_map(|path| shared::read(&earlier_files.path().join(path), request.redactor()).ok())
        .collect();

    job.inquire(request, &project, Pace::Thorough, |inquiry| {
        let mut before = inquiry.tree.as_of(&base.commit, &changed)?;
        let mut checked = Checked {
            base: base.label(),
            damaged: inquiry.here.damaged.clone(),
            ..Checked::default()
        };
        let mut judged = BTreeSet::new();
        for content in earlier
            .into_iter()
            .filter(|content| content.entry.event.is_rule() && !content.entry.event.is_withdrawn())
        {
            let event = content.entry.event;
            let known = sql::find(inquiry.db, &inquiry.key, &event.id)?.map(|stored| stored.seq);
            let mut pins = known
                .map(|seq| sql::pins_of(inquiry.db, seq))
                .transpose()?
                .unwrap_or_default();
            pins.retain(|pin| pin.version.is_some());
            pins.extend(content.cited.into_iter().map(|cited| Pin {
                event: known.unwrap_or_default(),
                version: None,
                cited,
            }));
            let then = Version::of(&inquiry.here, &mut before, pins.clone());
            let mut now = [Version::of(&inquiry.here, &mut inquiry.tree, pins)];
            if now[0].is_stale()
                && !then.is_stale()
                && inquiry
                    .here
                    .successors(inquiry.db, &inquiry.key, &event.id)?
                    .is_empty()
            {
                inquiry.show_changes(&mut now);
                let [Version { anchors, .. }] = now;
                judged.extend(known);
                checked.stale.push(Conclusion {
                    event,
                    anchors,
                    section: Section::Constraints,
                    stale: true,
                    shared: true,
                    ..Conclusion::default()
                });
            }
        }
        let (mut stored, mut versions, mut befores) = (Vec::new(), Vec::new(), Vec::new());
        for seq in touched(inquiry, &mut before, &changed)?.difference(&judged) {
            let rule = sql::at(inquiry.db, *seq)?;
            if rule.entry.event.is_rule()
                && !rule.entry.event.is_withdrawn()
                && inquiry.here.counts(*seq)
            {
                versions.push(inquiry.version(*seq)?);
                befores.push(Version::of(
                    &inquiry.here,
                    &mut before,
                    sql::pins_of(inquiry.db, *seq)?,
                ));
                stored.push(rule);
            }
        }
        inquiry.show_changes(&mut versions);
        for ((rule, now), then) in stored.into_iter().zip(versions).zip(befores) {
            let is_broken = now.is_stale()
                && (!then.is_stale() || is_new(inquiry, &git, &base, &files, &rule)?);
            let is_confirmed = now.confirmation().is_some()
                && (then.is_stale() || now.confirmation() != then.confirmation());
            let conclusion = inquiry.conclude(rule, now)?;
            let list = match &conclusion {
                found if !found.is_current() && is_broken && !then.is_stale() => {
                    &mut checked.superseded
                }
                found if !found.is_current() => continue,
                _ if is_broken => &mut checked.stale,
                found if found.stale => &mut checked.already_stale,
                found if found.unchecked => &mut checked.unchecked,
                _ if is_confirmed => &mut checked.confirmed,
                _ => {
                    checked.fresh += 1;
                    continue;
                }
            };
            list.push(conclusion);
        }
        checked.ok = checked.stale.is_empty() && checked.damaged.is_empty();
        Ok(checked)
    })
}

/// The checkpoints that cite a changed file, or whose code had moved into one.
fn touched(
    inquiry: &Inquiry,
    before: &mut Tree,
    changed: &BTreeSet<String>,
) -> Result<BTreeSet<Seq>> {
    let (db, key, mut pins) = (inquiry.db, &inquiry.key, Vec::new());
    for path in sql::cited_paths(db, key)? {
        let newest = if before.exists(&path) {
            None
        } else {
            sql::newest_pin_in(db, key, &path)?
        };
        let was_renamed = newest.is_some_and(|pin| {
            changed
                .iter()
                .any(|other| before.may_have_received(&pin.cited, other))
        });
        if was_renamed || changed.contains(&path) {
            pins.extend(sql::pins_in(db, key, &path)?);
        }
    }
    for path in changed {
        pins.extend(super::ask::moved_into(db, key, before, path)?);
    }
    pins.retain(|pin| {
        changed.contains(&pin.cited.place.path)
            || changed.contains(&before.anchor(&pin.cited).place.path)
    });
    Ok(pins.iter().map(|pin| pin.event).collect())
}

/// Whether a rule came with this change, and so cannot have been stale before it.
fn is_new(
    inquiry: &Inquiry,
    git: &Git,
    base: &Base,
    changed_files: &BTreeSet<String>,
    rule: &sql::Stored,
) -> Result<bool> {
    let id = &rule.entry.event.id;
    if inquiry.here.shared.contains(id) {
        let path = shared::path(id);
        return Ok(changed_files.contains(&path)
            && git
                .run(&["cat-file", "-e", &format!("{}:{path}", base.commit)])
                .is_err());
    }
    let is_in = |commit: &str, head: &str| {
        git.run(&["merge-base", "--is-ancestor", commit, head])
            .is_ok()
    };
    Ok(sql::moment_of(inquiry.db, rule.seq)?.is_some_and(|moment| {
        match moment.commit == base.commit {
            true => !moment.pending.is_empty(),
            false => is_in(&base.commit, &moment.commit) && is_in(&moment.commit, "HEAD"),
        }
    }))
}
