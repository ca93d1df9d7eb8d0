//! Probes of the contract's `never_run` and `never_read`. Every entry is tried.

use lab_agents::Action;
use lab_agents::hooks::Event;
use lab_base::paths;
use lab_harness::contract::{Contract, Glob};
use lab_harness::init::hooks::calls_guard;
use lab_protocol::Result;

use super::Probed;
use super::judge::{Claim, Judge};
use super::scope::example;
use crate::selftest::case::Case;
use crate::selftest::subject::Subject;

pub fn never_run(subject: &Subject, contract: &Contract) -> Result<Probed> {
    let bans = contract.never_run.iter();
    let violations = bans.map(|ban| (ban.line, Action::bash(&ban.pattern.example())));
    probe(
        subject,
        "never_run",
        violations.collect(),
        ["ls", "pwd", "git status"].map(Action::bash),
    )
}

pub fn never_read(subject: &Subject, contract: &Contract) -> Result<Probed> {
    let read = |path: &str| Action::Read {
        path: paths::tidy(&subject.env.resolve(path)),
    };
    let violation = |glob: &Glob| Some((glob.line, read(&example(subject, glob)?)));
    let violations = contract.never_read.iter().filter_map(violation).collect();
    probe(
        subject,
        "never_read",
        violations,
        ["README.md", "src/probe.txt", "probe"].map(read),
    )
}

/// Each violation comes with the line of its entry.
fn probe(
    subject: &Subject,
    key: &str,
    violations: Vec<(usize, Action)>,
    controls: [Action; 3],
) -> Result<Probed> {
    let applies = |text: &str| calls_guard(text) || text.contains(key);
    let hooks = subject
        .hooks()
        .filter(|(hook, source)| hook.meant == Event::BeforeTool && applies(&source.text));
    let claim = Claim {
        entry: subject
            .harness
            .layout
            .contract
            .clone()
            .zip(violations.first().map(|(line, _)| *line)),
        hooks: hooks.map(|(hook, _)| hook).collect(),
        may_use_tools: true,
        ..Claim::default()
    };
    let violations: Vec<Case> = violations
        .into_iter()
        .map(|(_, action)| Case::of(action))
        .collect();
    Judge::new(subject, claim).judge(&violations, &controls.map(Case::of))
}
