//! Whether the work of each origin is in a checkout.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use lab_protocol::{Checkout, Result};

use super::history::{self, Head, Patch, Step};
use super::{Moment, Origin};
use crate::core::Request;
use crate::core::git::{Git, TRUNKS};

#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Here,
    Away,
    /// It is of a later commit of a trunk. A checkpoint counts if this branch began with the lines that it cites.
    IfInherited,
    /// Its work was never seen to be committed. A checkpoint counts if the lines that it cites are here.
    IfCarried,
}

/// Brings each origin's fate up to date, and returns their verdicts in order.
pub fn judge(
    request: &Request,
    root: &Path,
    head: &Head,
    origins: &mut [Origin],
) -> Result<Vec<Verdict>> {
    let mut judge = Judge {
        request,
        root,
        git: Git::new(request, root),
        head,
        reflogs: HashMap::new(),
        branches: None,
    };
    let known = origins
        .iter()
        .flat_map(|origin| origin.fate.landed.iter().chain([&origin.moment.commit]));
    let inside = history::ancestors(&judge.git, &head.commit, known)?;
    let is_about_commit =
        |origin: &Origin| origin.moment.is_trunk && origin.moment.pending.is_empty();
    let has_landed = |origin: &Origin| {
        origin
            .fate
            .landed
            .iter()
            .any(|commit| inside.contains(commit))
    };
    let mut open: Vec<&mut Origin> = origins
        .iter_mut()
        .filter(|origin| !is_about_commit(origin) && !has_landed(origin))
        .collect();
    judge.learn(&mut open);
    let work = open
        .iter()
        .flat_map(|origin| origin.fate.work.iter().map(|(commit, _)| commit));
    let merged = history::ancestors(&judge.git, &head.commit, work)?;

    let mut here = HashSet::new();
    for origin in &mut open {
        let Origin { moment, fate, id } = origin;
        if let Some((commit, _)) = fate.work.iter().find(|(commit, _)| merged.contains(commit)) {
            // On its own branch, more work may yet follow the commit at which it was recorded.
            if *commit != moment.commit || moment.branch != head.branch {
                fate.landed.push(commit.clone());
            }
            here.insert(*id);
        } else if judge.is_on_its_branch(origin) {
            here.insert(origin.id);
        }
    }
    open.retain(|origin| !here.contains(&origin.id));
    here.extend(judge.search(&mut open));

    let verdict = |origin: &Origin| match &origin.moment {
        _ if here.contains(&origin.id) || has_landed(origin) => Verdict::Here,
        moment
            if is_about_commit(origin)
                && (inside.contains(&moment.commit)
                    || moment.branch == head.branch && !head.branch.is_empty()) =>
        {
            Verdict::Here
        }
        _ if is_about_commit(origin) => Verdict::IfInherited,
        moment if !moment.pending.is_empty() && origin.fate.work.is_empty() => Verdict::IfCarried,
        _ => Verdict::Away,
    };
    let mut verdicts: Vec<Verdict> = origins.iter().map(verdict).collect();
    // Where git has forgotten the work, that of a checkpoint from the same commit or a later one speaks for it.
    let mut later = HashSet::new();
    for (origin, verdict) in origins
        .iter()
        .zip(&mut verdicts)
        .rev()
        .filter(|(origin, _)| !origin.moment.is_trunk)
    {
        let line = (&origin.moment.worktree, &origin.moment.branch);
        if *verdict == Verdict::Here && origin.moment.branch != head.branch {
            later.insert(line);
        } else if *verdict == Verdict::Away && origin.fate.work.is_empty() && later.contains(&line)
        {
            *verdict = Verdict::Here;
        }
    }
    Ok(verdicts)
}

struct Judge<'a> {
    request: &'a Request,
    root: &'a Path,
    git: Git<'a>,
    head: &'a Head,
    reflogs: HashMap<(PathBuf, String), Rc<[Step]>>,
    branches: Option<String>,
}

/// What a reflog says of the time after a moment.
#[derive(Default)]
struct Sequel {
    commits: Vec<String>,
    /// The branch's new name.
    renamed: Option<String>,
    /// The branch that its uncommitted work may have been taken to, and the first commit there.
    carried: Option<(String, Option<String>)>,
}

impl Judge<'_> {
    fn reflog(&mut self, folder: &Path, name: &str) -> Rc<[Step]> {
        let read = || history::reflog(&Git::new(self.request, folder), name).into();
        self.reflogs
            .entry((folder.to_owned(), name.to_owned()))
            .or_insert_with(read)
            .clone()
    }

    fn branch_log(&mut self, branch: &str) -> Rc<[Step]> {
        let list = || {
            self.git
                .run(&["for-each-ref", "--format=%(refname)", "refs/heads"])
                .unwrap_or_default()
        };
        let name = format!("refs/heads/{branch}");
        if self
            .branches
            .get_or_insert_with(list)
            .lines()
            .any(|known| known == name)
        {
            self.reflog(self.root, &name)
        } else {
            Rc::default()
        }
    }

    fn sequel(&mut self, moment: &Moment) -> Sequel {
        let mut sequel = Sequel::default();
        if Checkout::at(&moment.worktree).is_none() {
            let steps = self.branch_log(&moment.branch);
            let later = steps
                .iter()
                .skip_while(|step| step.commit != moment.commit)
                .skip(1);
            sequel.commits = later
                .filter(|step| step.is_commit())
                .map(|step| step.commit.clone())
                .collect();
            return sequel;
        }
        let steps = self.reflog(&moment.worktree, "HEAD");
        let (mut branch, mut tip, mut is_on_it, mut has_stayed) =
            (&*moment.branch, &moment.commit, true, true);
        for step in steps
            .iter()
            .filter(|step| step.at >= moment.at)
            .skip(moment.steps)
        {
            if let Some((_, name)) = step.renamed().filter(|(old, _)| *old == branch) {
                (branch, sequel.renamed) = (name, Some(name.to_owned()));
            } else if let Some(name) = step.switched_to() {
                is_on_it = name == branch;
                has_stayed &= step.commit == moment.commit;
                if is_on_it && step.commit != *tip {
                    // It is another branch of the same name.
                    break;
                } else if has_stayed && sequel.carried.is_none() && !is_on_it {
                    sequel.carried = Some((name.to_owned(), None));
                }
            } else if is_on_it && !step.commit.chars().all(|digit| digit == '0') {
                sequel
                    .commits
                    .extend(step.is_commit().then(|| step.commit.clone()));
                (tip, has_stayed) = (&step.commit, has_stayed && step.commit == moment.commit);
            } else if let Some((_, first)) = sequel
                .carried
                .as_mut()
                .filter(|_| has_stayed && step.is_commit())
            {
                (*first, has_stayed) = (Some(step.commit.clone()), false);
            }
        }
        sequel
    }

    fn learn(&mut self, origins: &mut [&mut Origin]) {
        let sequels: Vec<Sequel> = origins
            .iter()
            .map(|origin| self.sequel(&origin.moment))
            .collect();
        let candidates = |origin: &Origin, sequel: &Sequel| {
            let is_pending = !origin.moment.pending.is_empty();
            let carried = sequel
                .carried
                .iter()
                .filter(|_| is_pending)
                .filter_map(|(_, first)| first.clone())
                .next();
            let mut own: Vec<String> = sequel
                .commits
                .first()
                .into_iter()
                .chain(sequel.commits.last())
                .cloned()
                .collect();
            own.dedup();
            own.extend(
                (own.is_empty() && origin.moment.is_own && !is_pending)
                    .then(|| origin.moment.commit.clone()),
            );
            (carried, own)
        };
        let all: Vec<_> = origins
            .iter()
            .zip(&sequels)
            .map(|(origin, sequel)| candidates(origin, sequel))
            .collect();
        let is_new = |origin: &Origin, commit: &String| {
            origin.fate.work.iter().all(|(known, _)| known != commit)
        };
        let wanted = origins
            .iter()
            .zip(&all)
            .flat_map(|(origin, (carried, own))| {
                carried
                    .iter()
                    .chain(own)
                    .filter(|commit| is_new(origin, commit))
            });
        let patches = history::patches_of(&self.git, &wanted.collect::<Vec<_>>());
        for ((origin, sequel), (carried, own)) in origins.iter_mut().zip(sequels).zip(all) {
            let Origin { moment, fate, .. } = origin;
            let carried = carried.filter(|commit| {
                fate.work.iter().any(|(known, _)| known == commit)
                    || patches
                        .get(commit)
                        .is_some_and(|patch| patch.has(&moment.pending))
            });
            let (branch, commits) = match carried {
                Some(commit) => (sequel.carried.map(|(branch, _)| branch), vec![commit]),
                None => (sequel.renamed, own),
            };
            // A reflog that has lost the later commits says nothing new.
            let is_forgotten = commits
                .first()
                .is_none_or(|first| *first == moment.commit && !fate.work.is_empty());
            fate.branch = branch.or(fate.branch.take());
            if !is_forgotten && fate.work.iter().map(|(commit, _)| commit).ne(&commits) {
                let known = |commit: &String| {
                    fate.work
                        .iter()
                        .find(|(known, _)| known == commit)
                        .map(|(_, marks)| marks.clone())
                };
                let marks = |commit: &String| {
                    known(commit)
                        .or(patches.get(commit).map(Patch::marks))
                        .unwrap_or_default()
                };
                fate.work = commits
                    .iter()
                    .map(|commit| (commit.clone(), marks(commit)))
                    .collect();
                fate.searched = None;
            }
        }
    }

    /// Whether the checkout is on the branch of the work, and not on a later one that has its name.
    fn is_on_its_branch(&mut self, Origin { moment, fate, .. }: &Origin) -> bool {
        let (head, branch) = (self.head, fate.branch.as_ref().unwrap_or(&moment.branch));
        if head.branch.is_empty() {
            return branch.is_empty() && moment.worktree == self.root && fate.work.is_empty();
        }
        let steps = self.branch_log(&head.branch);
        if *branch == head.branch {
            let commit = fate
                .work
                .first()
                .map_or(&moment.commit, |(commit, _)| commit);
            return TRUNKS.contains(&&**branch)
                || steps.is_empty()
                || steps.iter().any(|step| step.commit == *commit);
        }
        // A branch that was made there and then goes on with the work.
        let is_born_of_it = steps.first().is_some_and(|first| {
            first.commit == moment.commit
                && first.at >= moment.at
                && first.said.starts_with("branch: Created")
        });
        let has_no_work = fate.work.iter().all(|(commit, _)| *commit == moment.commit);
        is_born_of_it
            && has_no_work
            && moment.worktree == self.root
            && self
                .sequel(moment)
                .carried
                .is_some_and(|(name, _)| name == head.branch)
    }

    /// Looks for the work among the commits that this checkout has gained since the last look. Returns the origins found.
    fn search(&mut self, origins: &mut [&mut Origin]) -> Vec<i64> {
        let (head, mut found) = (&self.head.commit, Vec::new());
        let merges = if origins.is_empty() {
            Rc::default()
        } else {
            self.reflog(self.root, "HEAD")
        };
        let since = |origin: &Origin| {
            origin
                .fate
                .searched
                .clone()
                .unwrap_or(origin.moment.commit.clone())
        };
        origins.sort_by_key(|origin| since(origin));
        for group in origins
            .chunk_by_mut(|a, b| since(a) == since(b))
            .filter(|group| since(group[0]) != *head)
        {
            let earliest = group
                .iter()
                .map(|origin| origin.moment.at)
                .min()
                .unwrap_or_default();
            let patches = history::patches_since(&self.git, head, &since(group[0]), earliest);
            for Origin { id, moment, fate } in group.iter_mut().map(|origin| &mut **origin) {
                let branch = fate.branch.as_ref().unwrap_or(&moment.branch);
                let is_merge_of_it = |patch: &Patch| {
                    let mut names = patch
                        .subject
                        .split([' ', '\''])
                        .take_while(|word| *word != "into");
                    let is_named = patch.subject.starts_with("Merge ")
                        && names
                            .any(|name| name == branch || name.ends_with(&format!("/{branch}")));
                    let said = format!("merge {branch}:");
                    !branch.is_empty()
                        && (is_named
                            || merges.iter().any(|step| {
                                step.commit == patch.commit && step.said.starts_with(&said)
                            }))
                };
                let has_the_work = |patch: &&Patch| match &fate.work[..] {
                    [] => patch.has(&moment.pending) || !moment.is_trunk && is_merge_of_it(patch),
                    work => work.iter().any(|(_, marks)| patch.has(marks)),
                };
                let landing = patches
                    .iter()
                    .rev()
                    .filter(|patch| patch.at >= moment.at)
                    .find(has_the_work)
                    .map(|patch| patch.commit.clone());
                found.extend(landing.is_some().then_some(*id));
                fate.landed.extend(landing);
                fate.searched = Some(head.clone());
            }
        }
        found
    }
}
