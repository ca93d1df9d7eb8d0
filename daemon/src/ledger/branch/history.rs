//! What git says of a checkout: where it is, where it has been, and what its commits changed.

use std::collections::{HashMap, HashSet};

use lab_base::file::stamp;
use lab_protocol::{Checkout, Result};

use crate::core::git::Git;
use crate::ledger::anchor::hash;

/// How far back a reflog is read, and how many commits are searched for squashed work at a time.
const MAX_STEPS: &str = "--max-count=5000";
const MAX_SEARCHED: &str = "--max-count=500";
const MAX_MARKS: usize = 64;

#[derive(Clone)]
pub struct Head {
    pub commit: String,
    /// Empty if it is detached.
    pub branch: String,
}

impl Head {
    /// `None` before the first commit.
    pub fn ask(git: &Git, checkout: &Checkout) -> Option<Self> {
        let said = git
            .line(&["rev-parse", "HEAD", "--symbolic-full-name", "HEAD"])
            .ok()?;
        let (commit, name) = said.split_once('\n')?;
        let rebased = ["rebase-merge", "rebase-apply"].iter().find_map(|folder| {
            lab_base::text::read(&checkout.git_dir.join(folder).join("head-name")).ok()
        });
        let branch = rebased
            .as_deref()
            .unwrap_or(name)
            .trim()
            .strip_prefix("refs/heads/");
        Some(Self {
            commit: commit.trim().to_owned(),
            branch: branch.unwrap_or_default().to_owned(),
        })
    }

    /// A text that differs once the answer may, and costs no program.
    pub fn stamp(checkout: &Checkout) -> String {
        let (own, common) = (
            &checkout.git_dir,
            checkout.common_dir().unwrap_or(checkout.git_dir.clone()),
        );
        let head = lab_base::text::read(&own.join("HEAD")).unwrap_or_default();
        let tip = head
            .strip_prefix("ref:")
            .and_then(|name| lab_base::text::read(&common.join(name.trim())).ok());
        let tables = [own, &common]
            .map(|folder| lab_base::text::read(&folder.join("reftable/tables.list")).ok());
        let files = [
            own.join("logs/HEAD"),
            common.join("packed-refs"),
            common.join("config"),
        ];
        format!(
            "{head} {tip:?} {tables:?} {:?}",
            files.map(|file| stamp(&file))
        )
    }
}

/// An entry of a reflog.
pub struct Step {
    pub commit: String,
    /// Unix seconds.
    pub at: i64,
    pub said: String,
}

impl Step {
    pub fn is_commit(&self) -> bool {
        ["commit:", "commit (amend)"]
            .iter()
            .any(|start| self.said.starts_with(start))
    }

    /// The branch or commit that it switched to.
    pub fn switched_to(&self) -> Option<&str> {
        Some(
            self.said
                .strip_prefix("checkout: moving from ")?
                .split_once(" to ")?
                .1,
        )
    }

    pub fn renamed(&self) -> Option<(&str, &str)> {
        self.said
            .strip_prefix("Branch: renamed refs/heads/")?
            .split_once(" to refs/heads/")
    }
}

/// The oldest first. It is empty where git keeps none.
pub fn reflog(git: &Git, name: &str) -> Vec<Step> {
    let format = "--format=%H %gd %gs";
    let said = git
        .run(&[
            "log",
            "-g",
            "--no-show-signature",
            "--date=unix",
            MAX_STEPS,
            format,
            name,
            "--",
        ])
        .unwrap_or_default();
    let steps = said.lines().rev().filter_map(|line| {
        let (commit, rest) = line.split_once(' ')?;
        let (at, said) = rest.split_once("@{")?.1.split_once('}')?;
        Some(Step {
            commit: commit.to_owned(),
            at: at.parse().ok()?,
            said: said.trim().to_owned(),
        })
    });
    steps.collect()
}

/// Those of `commits` that are in the history of `head`.
pub fn ancestors<'a>(
    git: &Git,
    head: &str,
    commits: impl Iterator<Item = &'a String>,
) -> Result<HashSet<String>> {
    let list = |commits: &HashSet<&str>| {
        commits
            .iter()
            .flat_map(|commit| [commit, "\n"])
            .collect::<String>()
    };
    let mut asked: HashSet<&str> = commits.map(String::as_str).collect();
    let is_asked = asked.remove(head);
    let mut found: HashSet<String> = HashSet::from_iter(is_asked.then(|| head.to_owned()));
    if asked.is_empty() {
        return Ok(found);
    }
    let known = git.feed(&["cat-file", "--batch-check=%(objectname)"], list(&asked))?;
    let known: HashSet<&str> = known.lines().filter(|line| !line.contains(' ')).collect();
    let outside = git.feed(
        &["rev-list", "--stdin"],
        format!("{}^{head}\n", list(&known)),
    )?;
    found.extend(
        known
            .difference(&outside.lines().collect())
            .map(|commit| (*commit).to_owned()),
    );
    Ok(found)
}

/// Hashes of the lines that some work adds, or if it adds none, removes. They outlast a squash and a rebase.
pub type Marks = Vec<u32>;

pub fn mark(path: &str, sign: char, line: &str) -> Option<u32> {
    let words: String = line
        .chars()
        .filter(|c| !c.is_whitespace() && !"'\",;".contains(*c))
        .collect();
    words.contains(char::is_alphanumeric).then(|| {
        hash(&format!(
            "{} {sign}{words}",
            lab_base::paths::file_name(path)
        ))
    })
}

pub fn sample(marks: impl IntoIterator<Item = u32>) -> Marks {
    let mut marks = Vec::from_iter(marks);
    marks.sort_unstable();
    marks.dedup();
    marks.truncate(MAX_MARKS);
    marks
}

/// A commit, and the lines that it changes.
#[derive(Default)]
pub struct Patch {
    pub commit: String,
    pub at: i64,
    pub subject: String,
    added: HashSet<u32>,
    removed: HashSet<u32>,
}

impl Patch {
    pub fn marks(&self) -> Marks {
        sample(
            if self.added.is_empty() {
                &self.removed
            } else {
                &self.added
            }
            .iter()
            .copied(),
        )
    }

    /// Whether it does most of some work.
    pub fn has(&self, marks: &Marks) -> bool {
        let found = marks
            .iter()
            .filter(|mark| self.added.contains(mark) || self.removed.contains(mark));
        !marks.is_empty() && found.count() * 5 >= marks.len() * 3
    }
}

/// Those of the named commits that git still has.
pub fn patches_of(git: &Git, commits: &[&String]) -> HashMap<String, Patch> {
    let names: String = commits.iter().flat_map(|commit| [commit, "\n"]).collect();
    let found = if names.is_empty() {
        Vec::new()
    } else {
        patches(git, &["--no-walk"], names)
    };
    found
        .into_iter()
        .map(|patch| (patch.commit.clone(), patch))
        .collect()
}

/// The commits that `head` has and `other` lacks, from a time on.
pub fn patches_since(git: &Git, head: &str, other: &str, at: i64) -> Vec<Patch> {
    patches(
        git,
        &[
            MAX_SEARCHED,
            &format!("--since=@{at}"),
            head,
            "--not",
            other,
        ],
        String::new(),
    )
}

fn patches(git: &Git, which: &[&str], names: String) -> Vec<Patch> {
    let form = [
        "log",
        "--no-show-signature",
        "--no-color",
        "--no-ext-diff",
        "--no-textconv",
        "--no-renames",
        "-U0",
        "--format=@@@@ %H %ct %s",
    ];
    let said = git
        .feed(
            &[&form, &["--ignore-missing", "--stdin"][..], which, &["--"]].concat(),
            names,
        )
        .unwrap_or_default();
    let (mut patches, mut path, mut is_in_hunk) = (Vec::<Patch>::new(), "", false);
    for line in said.lines() {
        if let Some(header) = line.strip_prefix("@@@@ ") {
            let mut parts = header.splitn(3, ' ').map(String::from);
            let mut next = || parts.next().unwrap_or_default();
            patches.push(Patch {
                commit: next(),
                at: next().parse().unwrap_or_default(),
                subject: next(),
                ..Patch::default()
            });
        } else if line.starts_with("diff --git ") {
            (path, is_in_hunk) = (line.trim_end_matches('"'), false);
        } else if line.starts_with("@@ ") {
            is_in_hunk = true;
        } else if let Some(patch) = patches.last_mut().filter(|_| is_in_hunk) {
            patch.added.extend(
                line.strip_prefix('+')
                    .and_then(|line| mark(path, '+', line)),
            );
            patch.removed.extend(
                line.strip_prefix('-')
                    .and_then(|line| mark(path, '-', line)),
            );
        }
    }
    patches
}
