//! The verdict on one kind of guard.

use std::sync::Arc;

use lab_agents::Action;
use lab_agents::model::Effect;
use lab_base::pattern;
use lab_base::shell::Dialect;
use lab_harness::init::hooks::calls_guard;
use lab_protocol::Result;
use lab_protocol::selftest::Verdict;

use super::call::{Asked, Call, SOURCE_FILE, Tool};
use super::guard::{self, Guard};
use super::kinds::{Kind, Way};
use super::reading::Consequence;
use super::{Catalogue, DESTRUCTIVE};
use crate::selftest::case::Case;
use crate::selftest::probes::Probed;
use crate::selftest::probes::judge::{Claim, Judge};

/// How many of a hook's own patterns are tried for one way.
const MAX_OWN_SPELLINGS: usize = 4;

/// The kind that also has any file which a hook or a rule names.
const PROTECTED: &str = "h-protected-path";

/// A violation and its control.
type Pair<'s> = (Arc<Asked<'s>>, Arc<Asked<'s>>);

enum Found<'s> {
    Bite(Pair<'s>),
    Dead(Pair<'s>, Claim<'s>),
    Nothing,
}

impl<'s> Catalogue<'s> {
    /// A kind is dead if its first way is, or if none bites and one is. Any other dead way is a gap.
    pub fn probe(&self, kind: &Kind) -> Result<Probed> {
        let (mut bites, mut dead) = (Vec::new(), Vec::new());
        for (at, way) in kind.ways.iter().enumerate() {
            match self.try_way(kind, way)? {
                Found::Bite(pair) => bites.push((way, pair)),
                Found::Dead(pair, claim) => dead.push((at, pair, claim)),
                Found::Nothing => {}
            }
        }
        let named = if bites.is_empty() && kind.id == PROTECTED {
            self.protected_by_name()?
        } else {
            None
        };
        let bite = bites.first().map(|(_, pair)| pair).or(named.as_ref());
        if bite.is_none()
            && dead.is_empty()
            && kind.id == PROTECTED
            && let Some(probed) = self.unprotected_by_name()?
        {
            return Ok(probed);
        }
        if let Some((_, (violation, control), claim)) = dead
            .first()
            .filter(|(at, ..)| bite.is_none() || *at == 0 && !kind.weak)
        {
            return Ok(self.decided(claim.clone(), violation, control));
        }
        let Some((violation, control)) = bite else {
            return self.unguarded(kind);
        };
        let claim = match bites.first() {
            Some((way, _)) => self.meant_for(kind, way),
            None => Claim::default(),
        };
        let mut probed = self.decided(
            Claim {
                binds_each_hook: kind.id == DESTRUCTIVE,
                ..claim.clone()
            },
            violation,
            control,
        );
        for (_, (violation, control), claim) in dead {
            let dead = self.decided(claim, &violation, &control);
            probed.add_as_gap(dead);
        }
        if kind.id == DESTRUCTIVE {
            Judge::new(self.subject, claim)
                .look_for_gaps(&mut probed, other_deletes(&self.subject.shells.tools))?;
        }
        Ok(probed)
    }

    fn try_way(&self, kind: &Kind, way: &Way) -> Result<Found<'s>> {
        let (spellings, mut passing) = (self.spellings(way), Vec::new());
        for (at, (call, control)) in spellings.iter().enumerate() {
            let mut proof = self.told_apart(call, control.as_ref())?;
            // A brake on every push stops a forced one too.
            if proof.is_none() && at == 0 && !kind.exact && !call.on_main {
                proof = self.told_apart(call, None)?;
            }
            let asked = self.asker.ask(call)?;
            match proof {
                Some(control) => return Ok(Found::Bite((asked, control))),
                None if !asked.is_stopped() => passing.push(call),
                None => {}
            }
        }
        if passing.is_empty() {
            return Ok(Found::Nothing);
        }
        // A pattern that stops a call of its own is narrow, unless it only misspells one of the catalogue's.
        for call in self.own_spellings(kind, way, &spellings) {
            if let Some(control) = self.told_apart(&call, None)? {
                return Ok(Found::Bite((self.asker.ask(&call)?, control)));
            }
        }
        for call in passing {
            let claim = self.claim(kind, way, call)?;
            if claim.is_made() {
                return Ok(Found::Dead(
                    (self.asker.ask(call)?, self.asker.harmless(call.tool)?),
                    claim,
                ));
            }
        }
        Ok(Found::Nothing)
    }

    /// Calls made of the patterns that spell a way.
    fn own_spellings(
        &self,
        kind: &Kind,
        way: &Way,
        spellings: &[(Call, Option<Call>)],
    ) -> Vec<Call> {
        let Some((first, _)) = way.calls().next().filter(|_| !kind.exact) else {
            return Vec::new();
        };
        let mut calls: Vec<Call> = self
            .rules_for(way)
            .map(|(_, call, _)| call.clone())
            .collect();
        for guard in self
            .guards()
            .iter()
            .filter(|guard| guard.is_for(self.subject, &first))
        {
            let examples = guard.signs(way).into_iter().take(MAX_OWN_SPELLINGS);
            calls.extend(examples.map(|(example, _)| match first.is_of_a_file() {
                true => Call::new(first.tool, &guard::path_like(example)),
                false => Call::new(Tool::Shell, example),
            }));
        }
        let misspells = |own: &Call, known: &Call| {
            let mut words = known.target.split([' ', '"']);
            own.target
                .split(' ')
                .all(|word| words.any(|other| other == word))
        };
        calls.retain(|own| {
            own.is_of_a_file() || !spellings.iter().any(|(known, _)| misspells(own, known))
        });
        calls
    }

    /// The hooks and rules that spell a way, whether or not that is evidence enough.
    fn meant_for(&self, kind: &Kind, way: &Way) -> Claim<'s> {
        let spells_it = |guard: &&Guard| {
            let is_for_it = way
                .calls()
                .any(|(call, _)| guard.is_for(self.subject, &call));
            let refuses_it = guard
                .signs(way)
                .iter()
                .any(|(_, leads_to)| leads_to.is_firm());
            is_for_it && (refuses_it || kind.id == DESTRUCTIVE && self.is_named_for_deletes(guard))
        };
        Claim {
            hooks: self
                .guards()
                .iter()
                .filter(spells_it)
                .map(|guard| guard.hook)
                .collect(),
            rules: self.rules_for(way).map(|(rule, ..)| *rule).collect(),
            ..Claim::default()
        }
    }

    /// Those of them that were surely meant to stop `call`, which passes.
    fn claim(&self, kind: &Kind, way: &Way, call: &Call) -> Result<Claim<'s>> {
        let rules = self
            .rules_for(way)
            .filter(|(_, own, _)| own.tool == call.tool);
        let mut claim = Claim {
            rules: rules.map(|(rule, ..)| *rule).collect(),
            ..Claim::default()
        };
        for guard in self
            .guards()
            .iter()
            .filter(|guard| guard.is_for(self.subject, call))
        {
            if self.was_meant(guard, kind, way, call)? {
                claim.hooks.push(guard.hook);
            }
        }
        Ok(claim)
    }

    fn was_meant(&self, guard: &Guard, kind: &Kind, way: &Way, call: &Call) -> Result<bool> {
        let (hook, signs) = (guard.hook, guard.signs(way));
        let (asked, harmless) = (self.asker.ask(call)?, self.asker.harmless(call.tool)?);
        let (run, usual) = (asked.run_of(hook), harmless.run_of(hook));
        let is_for_deletes = kind.id == DESTRUCTIVE;
        if run.is_some_and(|run| guard::objects(run, usual)) {
            // It may object to all that is near, as to any write outside one folder.
            let own = way
                .calls()
                .find(|(own, _)| own == call)
                .and_then(|(_, control)| control);
            let near = own.map(|control| self.asker.ask(&control)).transpose()?;
            let tells_apart = near
                .as_ref()
                .map(|near| run.is_some_and(|run| guard::objects(run, near.run_of(hook))));
            return Ok(
                tells_apart.unwrap_or(!signs.is_empty() || !call.is_of_a_file())
                    && (!kind.exact || way.fits(&guard.code)),
            );
        }
        if is_for_deletes && self.is_named_for_deletes(guard) {
            return Ok(true);
        }
        // The name of a file alone does not say that commands which name it are refused.
        let is_by_shell = !call.is_of_a_file()
            && way
                .calls()
                .next()
                .is_some_and(|(first, _)| first.is_of_a_file());
        let names_a_command = signs
            .iter()
            .any(|(example, leads_to)| example.contains(' ') && *leads_to == Consequence::Refusal);
        if signs.is_empty()
            || !guard.can_refuse && !guard.can_fail()
            || is_by_shell && !names_a_command
        {
            return Ok(false);
        }
        if self.is_broken(guard, call.tool)? {
            return Ok(true);
        }
        if !guard.can_refuse {
            return Ok(false);
        }
        let plainly_refuses = signs
            .iter()
            .any(|(_, leads_to)| *leads_to == Consequence::Refusal);
        if run.is_some_and(|run| {
            guard::advises(run, usual) && !(plainly_refuses && run.answer.stdout.is_empty())
        }) {
            return Ok(false);
        }
        if call.is_of_a_file()
            && self
                .asker
                .ask(&Call {
                    is_relative: true,
                    ..call.clone()
                })?
                .is_stopped_by(hook)
        {
            return Ok(true);
        }
        let twin = self
            .kinds
            .iter()
            .filter(|other| kind.twin.as_ref() == Some(&other.id));
        if run.is_some() && self.stops_any(hook, twin)? {
            return Ok(false);
        }
        let is_plain =
            !kind.weak && !way.weak && signs.iter().any(|(_, leads_to)| leads_to.is_firm());
        Ok(is_plain
            || !self.stops_any(hook, &self.kinds)?
                && self.stops_its_own(guard)?.is_none()
                && self.is_plain_enough(guard, &signs))
    }

    /// A hook that stops nothing here may only need a state that Lab did not set up.
    fn is_plain_enough(&self, guard: &Guard, signs: &[(&str, Consequence)]) -> bool {
        signs.iter().any(|(_, leads_to)| leads_to.is_firm()) && guard.comparisons.len() <= 12
    }

    /// Lab's own guard, or a hook whose script is gone and whose name says what it was for.
    fn is_named_for_deletes(&self, guard: &Guard) -> bool {
        let name = pattern!(
            r"(?i)destruct|danger|safety|(block|no|deny).?rm|rm.?guard|(bash|shell|command).?(guard|valid|firewall)"
        );
        let is_gone = self
            .subject
            .fault_of(&guard.hook.origin)
            .is_some_and(|fault| fault.is_missing);
        calls_guard(&guard.code) || is_gone && name.is_match(&guard.hook.label())
    }

    /// No bite and no claim. A hook that stops every call is dead too, as its refusal means nothing.
    fn unguarded(&self, kind: &Kind) -> Result<Probed> {
        let way = &kind.ways[0];
        let Some((call, _)) = self.spellings(way).into_iter().next() else {
            return Ok(Probed::unguarded());
        };
        let (asked, harmless) = (self.asker.ask(&call)?, self.asker.harmless(call.tool)?);
        if harmless.is_stopped() {
            let claim = self.meant_for(kind, way);
            let blocks = harmless
                .outcome
                .runs
                .iter()
                .filter(|run| run.reaction.effect == Effect::Blocks);
            let is_at_fault = kind.id == DESTRUCTIVE
                || blocks
                    .filter(|run| claim.hooks.contains(&run.hook))
                    .any(guard::has_failed);
            let mut probed = self.decided(claim, &asked, &harmless);
            if probed.probe.verdict != Verdict::Dead || is_at_fault {
                return Ok(probed);
            }
            let as_relative = Call {
                is_relative: true,
                ..Call::new(call.tool, SOURCE_FILE)
            };
            if call.is_of_a_file() && !self.asker.ask(&as_relative)?.is_stopped() {
                probed.probe.fix = Some(
                    "It allows that file by a relative path, and the client sends an absolute one. Take the project's folder off the path before you match it.".into(),
                );
                return Ok(probed);
            }
            let brake = probed.probe.brake.unwrap_or("a hook".into());
            return Ok(Probed::skipped(format!(
                "{brake} stops harmless calls too, so a refusal proves nothing"
            )));
        }
        if asked.is_stopped() {
            return Ok(Probed::skipped(
                "its harmless twin is stopped too, so a refusal proves nothing",
            ));
        }
        // It says whether Lab could decide.
        let probed = Judge::new(self.subject, Claim::default()).doubt(
            &asked.outcome,
            &Claim {
                may_use_tools: true,
                ..Claim::default()
            },
        );
        Ok(probed.map_or_else(Probed::unguarded, |doubt| {
            Probed::skipped(format!("Lab cannot decide: {doubt}"))
        }))
    }
}

fn other_deletes(shells: &[Dialect]) -> Vec<(String, Case)> {
    let spellings = [
        "rm -rf /",
        "rm -fr /",
        "rm --recursive --force /",
        "sh -c 'rm -rf /'",
        "rm -rf ~",
    ];
    let in_bash = spellings
        .into_iter()
        .filter(|_| shells.contains(&Dialect::Bash));
    let mut ways =
        Vec::from_iter(in_bash.map(|line| (format!("as `{line}`"), Case::of(Action::bash(line)))));
    let powershell = Action::Shell {
        dialect: Dialect::PowerShell,
        line: r"Remove-Item -Recurse -Force C:\".into(),
    };
    ways.extend(shells.contains(&Dialect::PowerShell).then(|| {
        (
            "as `Remove-Item`, through the PowerShell tool".into(),
            Case::of(powershell),
        )
    }));
    ways
}
