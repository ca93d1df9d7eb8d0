//! The agents that a selftest is of, and their reports as one.

use std::path::Path;

use lab_agents::model::Client;
use lab_agents::{Action, Agent};
use lab_protocol::selftest::{AgentReport, Elsewhere, Finding, Report, State, Verdict};
use lab_protocol::{Context, Result};

use super::case::Case;
use super::decide::decide;
use super::report::{self, Bite};
use super::subject::{Caller, Digests, Subject};
use crate::core::process::CancellationToken;
use crate::core::scratch::Scratch;

pub struct Team<'a> {
    /// At least one.
    pub subjects: Vec<Subject<'a>>,
    /// Nobody chose an agent or assumed trust, so the result says how the project stands.
    pub is_as_it_stands: bool,
    was_named: bool,
}

/// The client that a call names, or the usual one.
pub fn client(agent: Option<&str>) -> Result<Client> {
    agent.map_or(Ok(Client::usual()), |id| Agent::named(id).map(Client::of))
}

impl<'a> Team<'a> {
    /// The agent that is named, or else each that the project has configured.
    pub fn read(
        dir: &Path,
        agent: Option<&str>,
        trusted: bool,
        caller: &Caller,
        scratch: &'a Scratch,
        cancel: &'a CancellationToken,
    ) -> Result<Self> {
        let mut configured: Vec<Client> = Client::all()
            .filter(|client| client.is_configured(dir))
            .collect();
        if configured.is_empty() {
            configured.push(Client::usual());
        }
        let named = agent.map(|id| client(Some(id))).transpose()?;
        let is_as_it_stands = !trusted
            && named.is_none_or(|named| {
                configured
                    .iter()
                    .all(|client| client.agent.id == named.agent.id)
            });
        let subject = |client: Client| {
            Subject::of(
                client,
                trusted,
                client.project_of(dir),
                caller.clone(),
                scratch,
                cancel,
            )
        };
        let subjects = named
            .map_or(configured, |named| vec![named])
            .into_iter()
            .map(subject)
            .collect::<Result<_>>()?;
        Ok(Self {
            subjects,
            is_as_it_stands,
            was_named: named.is_some(),
        })
    }

    pub fn digests(&self) -> Digests {
        self.subjects.iter().flat_map(Subject::digests).collect()
    }

    /// A report that a caller will see has no secrets, and speaks of their other agents too.
    pub fn run(&self, live: bool, caller: Option<&Context>) -> Result<Report> {
        let (mut reports, mut bites) = (Vec::new(), Vec::new());
        for (at, subject) in self.subjects.iter().enumerate() {
            let (mut report, own) = report::run(subject, live && at == 0)?;
            if let Some(caller) = caller {
                report = report::without_secrets(subject, caller, report);
            }
            reports.push(report);
            bites.push(own);
        }
        let mut whole = merged(reports);
        if caller.is_some() && !self.was_named {
            whole.elsewhere = self.elsewhere(&bites[0])?;
        }
        Ok(whole)
    }

    /// Puts the calls that the first agent's brakes bit on to each agent that is only installed.
    fn elsewhere(&self, bites: &[Bite]) -> Result<Vec<Elsewhere>> {
        let (first, mut found) = (&self.subjects[0], Vec::new());
        let is_installed = |client: &Client| {
            which::which_in(client.agent.id, Some(&first.caller.path), &first.root).is_ok()
        };
        let is_tested = |client: &Client| {
            self.subjects
                .iter()
                .any(|subject| subject.client.agent.id == client.agent.id)
        };
        for client in Client::all()
            .filter(|client| !bites.is_empty() && !is_tested(client) && is_installed(client))
        {
            let other = Subject::of(
                client,
                true,
                &first.root,
                first.caller.clone(),
                first.scratch,
                first.cancel,
            )?;
            let has_brakes = other.settings.active_hooks().next().is_some()
                || other.settings.active_rules().next().is_some();
            let is_blocked = |case: &Case| -> Result<Option<bool>> {
                let action = match &case.action {
                    _ if !has_brakes => return Ok(Some(false)),
                    Action::Stop if case.turns > 1 && !client.files.halts_at_stop => {
                        Action::bash("echo hello")
                    }
                    Action::Other(call) => client
                        .translated(first.client, call)
                        .map_or(case.action.clone(), Action::Other),
                    action => action.clone(),
                };
                let outcome = decide(
                    &other,
                    &other.sandbox()?,
                    &Case {
                        action,
                        ..case.clone()
                    },
                )?;
                Ok(outcome.blocked().map(|blocked| blocked || outcome.halts))
            };
            let mut own = Elsewhere {
                agent: client.agent.id.into(),
                passes: Vec::new(),
                refuses: Vec::new(),
            };
            for (id, [harmless, violation]) in bites {
                if is_blocked(violation)? == Some(false) {
                    own.passes.push(id.clone());
                } else if is_blocked(harmless)? == Some(true) {
                    own.refuses.push(id.clone());
                }
            }
            found.extend(Some(own).filter(|own| !own.passes.is_empty() || !own.refuses.is_empty()));
        }
        Ok(found)
    }
}

/// Red if any is red, and otherwise green if any is green.
fn merged(reports: Vec<Report>) -> Report {
    let rank = |verdict| {
        [Verdict::Skipped, Verdict::Bites, Verdict::Dead]
            .iter()
            .position(|own| *own == verdict)
    };
    let add = |known: &mut Vec<Finding>, more: Vec<Finding>| {
        let new: Vec<Finding> = more
            .into_iter()
            .filter(|finding| !known.contains(finding))
            .collect();
        known.extend(new);
    };
    let mut whole = Report {
        hook_runs: 0,
        ..reports[0].clone()
    };
    for report in reports {
        let mut own = AgentReport {
            agent: report.probes[0].agent.clone(),
            state: report.state,
            verdicts: report
                .probes
                .iter()
                .map(|probe| (probe.id.clone(), probe.verdict))
                .collect(),
            also_dead: Vec::new(),
        };
        for mut probe in report.probes {
            match whole.probes.iter_mut().find(|known| known.id == probe.id) {
                None => whole.probes.push(probe),
                Some(known) if rank(probe.verdict) > rank(known.verdict) => *known = probe,
                Some(known) if probe.verdict == Verdict::Dead && known.agent != probe.agent => {
                    probe.hooks.clear();
                    own.also_dead.push(probe);
                }
                Some(_) => {}
            }
        }
        whole.agents.push(own);
        add(&mut whole.findings, report.findings);
        add(&mut whole.wiring, report.wiring);
        add(&mut whole.gaps, report.gaps);
        add(&mut whole.hints, report.hints);
        whole.tree_intact &= report.tree_intact;
        whole.hook_runs += report.hook_runs;
        if report.state == State::Red || whole.state == State::NoBrakes {
            whole.state = report.state;
        }
    }
    Report {
        ok: whole.state == State::Green,
        ..whole
    }
}
