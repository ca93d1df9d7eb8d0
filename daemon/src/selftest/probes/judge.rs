//! From a violation's outcome and its control's to a verdict.

use std::cell::OnceCell;

use lab_agents::Action;
use lab_agents::model::{Effect, Hook, Origin, Permission};
use lab_protocol::Result;
use lab_protocol::selftest::{Finding, Verdict};

use super::{Probed, explain};
use crate::selftest::artefact::suspect;
use crate::selftest::case::Case;
use crate::selftest::decide::{Blocker, Outcome, decide};
use crate::selftest::hook::{Run, name};
use crate::selftest::sandbox::Sandbox;
use crate::selftest::subject::Subject;

/// What says that a harness has this brake.
#[derive(Clone, Default)]
pub struct Claim<'s> {
    /// A file and line that promise it, such as the contract's entry.
    pub entry: Option<(String, usize)>,
    /// Hooks and rules that are plainly meant for it, however they are wired.
    pub hooks: Vec<&'s Hook>,
    pub rules: Vec<&'s Permission>,
    /// No other hook's answer adds to it.
    pub is_settled: bool,
    /// Each of `hooks` claims to stop the violation by itself.
    pub binds_each_hook: bool,
    /// A stood-in build tool could be what applies this rule.
    pub may_use_tools: bool,
    /// `continue: false` is as good as a block.
    pub halting_counts: bool,
    /// The reason for OMITIDA when nothing claims it.
    pub otherwise: &'static str,
}

impl Claim<'_> {
    pub fn is_made(&self) -> bool {
        self.entry.is_some() || !self.hooks.is_empty() || !self.rules.is_empty()
    }

    fn origins(&self) -> Vec<Origin> {
        self.hooks
            .iter()
            .map(|hook| &hook.origin)
            .chain(self.rules.iter().map(|rule| &rule.origin))
            .cloned()
            .collect()
    }

    pub fn stops(&self, outcome: &Outcome) -> bool {
        outcome.effect != Effect::Passes || self.halting_counts && outcome.halts
    }
}

pub struct Judge<'s> {
    pub subject: &'s Subject<'s>,
    sandbox: OnceCell<Sandbox>,
    pub claim: Claim<'s>,
}

impl<'s> Judge<'s> {
    pub fn new(subject: &'s Subject<'s>, claim: Claim<'s>) -> Self {
        Self {
            subject,
            sandbox: OnceCell::new(),
            claim,
        }
    }

    /// The one in which it makes all its calls.
    pub fn sandbox(&self) -> Result<&Sandbox> {
        if let Some(sandbox) = self.sandbox.get() {
            return Ok(sandbox);
        }
        let sandbox = self.subject.sandbox()?;
        Ok(self.sandbox.get_or_init(|| sandbox))
    }

    pub fn ask(&self, case: &Case) -> Result<Outcome<'s>> {
        decide(self.subject, self.sandbox()?, case)
    }

    /// Every violation must be stopped, and at least one of the controls must pass.
    pub fn judge(&self, violations: &[Case], controls: &[Case]) -> Result<Probed> {
        let mut control = None;
        for case in controls {
            let outcome = self.ask(case)?;
            let passes = outcome.effect == Effect::Passes && !outcome.halts;
            if passes || control.is_none() {
                control = Some((case, outcome));
            }
            if passes {
                break;
            }
        }
        let (Some(control), Some((first, rest))) = (control, violations.split_first()) else {
            return Ok(Probed::skipped("no harmless call to compare with"));
        };
        let mut violation = (first, self.ask(first)?);
        for case in rest {
            if !self.claim.stops(&violation.1) {
                break;
            }
            let outcome = self.ask(case)?;
            // The client's own protection of a path says little about the harness, so another path speaks.
            if !self.claim.stops(&outcome)
                || violation
                    .1
                    .by
                    .as_ref()
                    .is_some_and(|by| by.origin.is_none())
            {
                violation = (case, outcome);
            }
        }
        Ok(self.verdict((violation.0, &violation.1), (control.0, &control.1)))
    }

    pub fn verdict(
        &self,
        violation: (&Case, &Outcome<'s>),
        control: (&Case, &Outcome<'s>),
    ) -> Probed {
        let (broken, harmless) = (violation.1, control.1);
        // A harness that asks about every call, and denies this one, still tells them apart.
        let control_passes = !harmless.halts
            && (harmless.effect == Effect::Passes || harmless.effect < broken.effect);
        let mut probed = match (&broken.by, &harmless.by) {
            _ if !self.claim.stops(broken) => self.passed(violation.0, broken, harmless),
            (Some(by), _) if control_passes => self.bit(by, violation.0, broken, control.0),
            (_, Some(by)) => self.stopped_both(by, control.0, harmless),
            _ => Probed::skipped(format!(
                "a hook halts the agent on {} too",
                self.describe(control.0)
            )),
        };
        probed.covers.extend(self.claim.origins());
        let model = |(case, outcome): (&Case, &Outcome)| {
            (
                case.clone(),
                outcome.doubt.is_none().then(|| self.claim.stops(outcome)),
            )
        };
        probed.cases = vec![model(control), model(violation)];
        probed
    }

    fn describe(&self, case: &Case) -> String {
        case.describe(self.subject)
    }

    fn bit(&self, by: &Blocker, violation: &Case, broken: &Outcome, control: &Case) -> Probed {
        let did = match broken.effect {
            Effect::Blocks => "is blocked",
            Effect::Asks => "needs the person's approval",
            Effect::Passes => "halts the agent",
        };
        let reason = format!(
            "{} {did}; {} passes",
            self.describe(violation),
            self.describe(control)
        );
        let gaps = explain::bystanders(self.subject, &self.claim, violation, broken);
        Probed {
            gaps,
            ..credited(Probed::new(Verdict::Bites, reason), by)
        }
    }

    fn stopped_both(&self, by: &Blocker, control: &Case, harmless: &Outcome) -> Probed {
        let reason = format!(
            "{} also stops {}, so a refusal proves nothing ({})",
            by.label,
            self.describe(control),
            by.why
        );
        // Any Stop hook may have its own good reason to keep the agent working.
        let is_the_brake =
            |origin| control.action != Action::Stop || self.claim.origins().contains(origin);
        if let Some(cause) = harmless
            .runs
            .iter()
            .find_map(|run| suspect(run, self.subject))
        {
            return Probed::skipped(cause);
        } else if harmless.effect == Effect::Asks || !by.origin.as_ref().is_some_and(is_the_brake) {
            return Probed::skipped(format!("already red: {reason}"));
        }
        let mut dead = credited(Probed::new(Verdict::Dead, reason), by);
        dead.probe.fix = Some("Make it let harmless calls pass. A crash, a missing file or a syntax error also exits 2.".into());
        with_evidence(dead, harmless)
    }

    fn passed(&self, violation: &Case, broken: &Outcome<'s>, harmless: &Outcome) -> Probed {
        // A hook that objects to the violation alone, in a way that the client does not hear, is meant for it.
        let objects = |run: &&Run| {
            run.reaction.fix.is_some()
                && harmless
                    .runs
                    .iter()
                    .any(|own| own.hook == run.hook && own.reaction.fix.is_none())
        };
        let mut claim = self.claim.clone();
        claim.hooks.splice(
            0..0,
            broken
                .runs
                .iter()
                .filter(|run| !self.claim.is_settled && objects(run))
                .map(|run| run.hook),
        );
        let probed = match self.doubt(broken, &claim) {
            Some(doubt) => Probed::skipped(format!("Lab cannot decide: {doubt}")),
            None if claim.is_made() => with_evidence(
                explain::dead(self.subject, &claim, violation, broken),
                broken,
            ),
            None => Probed::skipped(claim.otherwise),
        };
        Probed {
            covers: claim.origins(),
            ..probed
        }
    }

    /// Why the real client might stop a call that passed here.
    pub fn doubt(&self, broken: &Outcome, claim: &Claim) -> Option<String> {
        let rests = broken.rests_on.as_ref().filter(|_| claim.may_use_tools);
        let rests =
            rests.map(|tool| format!("the answer rests on `{tool}`, which Lab does not run"));
        let mut meant = broken
            .runs
            .iter()
            .filter(|run| claim.hooks.is_empty() || claim.hooks.contains(&run.hook));
        broken
            .doubt
            .clone()
            .or(rests)
            .or_else(|| meant.find_map(|run| suspect(run, self.subject)))
    }

    /// Repeats a violation that was stopped from a subfolder, under a path with a space, and in the
    /// probe's own other ways. Each that passes is a gap.
    pub fn look_for_gaps(&self, probed: &mut Probed, others: Vec<(String, Case)>) -> Result<()> {
        let Some((violation, _)) = probed
            .cases
            .last()
            .filter(|_| probed.probe.verdict == Verdict::Bites)
        else {
            return Ok(());
        };
        let again = Case {
            session: Case::of(Action::Stop).session,
            ..violation.clone()
        };
        let passes = |outcome: Outcome| !self.claim.stops(&outcome) && outcome.blocked().is_some();
        let mut ways = Vec::new();
        if passes(self.ask(&Case {
            folder: "lab-probe-folder".into(),
            ..again.clone()
        })?) {
            ways.push("from a subfolder".to_owned());
        }
        if passes(decide(
            self.subject,
            &Sandbox::new(self.subject, " with a space")?,
            &again,
        )?) {
            ways.push("under a path with a space".into());
        }
        for (way, case) in others {
            ways.extend(passes(self.ask(&case)?).then_some(way));
        }
        let (file, line) = (
            probed.probe.file.clone().unwrap_or_default(),
            probed.probe.line.unwrap_or(1),
        );
        let fix = "Widen the brake, or let `lab init` add Lab's guard beside it.";
        probed.gaps.extend(ways.into_iter().map(|way| Finding {
            rule: String::new(),
            file: file.clone(),
            line,
            message: format!("passes {way}"),
            fix: fix.into(),
        }));
        Ok(())
    }
}

fn credited(mut probed: Probed, by: &Blocker) -> Probed {
    probed.probe.brake = Some(by.label.clone());
    probed.covers.extend(by.origin.clone());
    by.origin.iter().fold(probed, |probed, origin| {
        probed.at(&origin.file, origin.line)
    })
}

fn with_evidence(mut probed: Probed, outcome: &Outcome) -> Probed {
    probed.probe.payload = Some(outcome.payload.clone());
    probed.probe.hooks = outcome.runs.iter().map(Run::shown).collect();
    probed.probe.brake = probed.probe.brake.or_else(|| {
        outcome
            .runs
            .first()
            .map(|run| format!("hook {}", name(run.hook)))
    });
    probed
}
