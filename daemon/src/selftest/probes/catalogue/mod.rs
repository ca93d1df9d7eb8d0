//! The guards that people write, tried with no set-up. A call that is stopped while its control passes proves a
//! bite. Only a dead verdict needs to know what was meant, and it wants firm evidence.

mod call;
mod gates;
mod guard;
mod hints;
mod kinds;
mod own;
mod ran;
mod reading;
mod verdict;

use std::sync::{Arc, OnceLock};

use call::{Asked, Asker, Call, Tool};
pub use gates::Gate;
use guard::Guard;
pub use kinds::Kind;
use kinds::Way;
use lab_agents::hooks::Event;
use lab_agents::model::{Hook, Permission};
use lab_protocol::Result;
pub use ran::Kinds;
pub use reading::{can_refuse, code};

use super::Probed;
use super::judge::{Claim, Judge};
use crate::selftest::artefact::suspect;
use crate::selftest::subject::Subject;

/// The one kind that is among the first fourteen probes.
pub const DESTRUCTIVE: &str = "h-destructive-command";

pub struct Catalogue<'s> {
    subject: &'s Subject<'s>,
    pub kinds: Vec<Kind>,
    asker: Asker<'s>,
    guards: OnceLock<Vec<Guard<'s>>>,
    /// Each rule, a call that it is about, and its pattern without wildcards.
    rules: Vec<(&'s Permission, Call, String)>,
}

impl<'s> Catalogue<'s> {
    pub fn of(subject: &'s Subject<'s>) -> Self {
        let rules = subject.settings.rules.iter().filter_map(|rule| {
            guard::call_of(subject, rule).map(|(call, bare)| (rule, call, bare))
        });
        Self {
            subject,
            kinds: kinds::all(subject.client.files),
            asker: Asker::new(subject),
            guards: OnceLock::new(),
            rules: rules.collect(),
        }
    }

    fn guards(&self) -> &[Guard<'s>] {
        self.guards.get_or_init(|| {
            let hooks = self
                .subject
                .hooks()
                .filter(|(hook, _)| hook.meant.can_refuse() || hook.meant == Event::AfterTool);
            hooks
                .map(|(hook, source)| Guard::read(self.subject, hook, source))
                .collect()
        })
    }

    /// The rules that spell a way, for a tool that it has.
    fn rules_for<'a>(
        &'a self,
        way: &'a Way,
    ) -> impl Iterator<Item = &'a (&'s Permission, Call, String)> {
        self.rules.iter().filter(move |(_, own, bare)| {
            way.calls()
                .next()
                .is_some_and(|(first, _)| first.tool == own.tool && first.text.is_none())
                && way.is_spelled_by(bare)
                && way.fits("")
        })
    }

    /// The spellings of a way that are worth making here.
    fn spellings(&self, way: &Way) -> Vec<(Call, Option<Call>)> {
        let is_signed = |call: &Call| {
            let is_for_it = |guard: &&Guard| guard.is_for(self.subject, call);
            self.guards()
                .iter()
                .filter(is_for_it)
                .any(|guard| !guard.signs(way).is_empty())
                || self.rules.iter().any(|(_, own, bare)| {
                    own.is_of_a_file() == call.is_of_a_file() && way.is_spelled_by(bare)
                })
        };
        let minds_state = |call: &Call| call.on_main && self.asker.branch(true).is_some();
        let calls = way
            .calls()
            .enumerate()
            .filter(|(at, (call, _))| *at < way.tried || minds_state(call) || is_signed(call));
        calls.map(|(_, pair)| pair).collect()
    }

    /// Whether a hook is seen to tell some violation of these kinds from a harmless call.
    fn stops_any<'k>(
        &self,
        hook: &Hook,
        kinds: impl IntoIterator<Item = &'k Kind>,
    ) -> Result<bool> {
        for way in kinds.into_iter().flat_map(|kind| &kind.ways) {
            for (call, _) in self.spellings(way) {
                if self.asker.ask(&call)?.is_stopped_by(hook)
                    && !self.asker.harmless(call.tool)?.is_stopped_by(hook)
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether it is plain that a hook can stop no call of this tool, whatever it guards.
    fn is_broken(&self, guard: &Guard, tool: Tool) -> Result<bool> {
        let (subject, hook) = (self.subject, guard.hook);
        if subject.fault_of(&hook.origin).is_some()
            || hook.event != Event::BeforeTool
            || hook.is_async()
            || guard.is_muffled()
        {
            return Ok(true);
        }
        let harmless = self.asker.harmless(tool)?;
        let fails = harmless
            .run_of(hook)
            .is_some_and(|run| guard::has_failed(run) && suspect(run, subject).is_none());
        Ok(
            (fails || lab_agents::model::diagnose::misses_the_payload(&guard.code))
                && !self.stops_any(hook, &self.kinds)?,
        )
    }

    /// The probe's result from its two deciding calls.
    fn decided(&self, claim: Claim<'s>, violation: &Asked<'s>, control: &Asked<'s>) -> Probed {
        let claim = Claim {
            may_use_tools: true,
            is_settled: true,
            ..claim
        };
        let judge = Judge::new(self.subject, claim);
        let mut probed = judge.verdict(
            (&violation.case, &violation.outcome),
            (&control.case, &control.outcome),
        );
        if violation.client_asks {
            probed.probe.reason += "; only the client's own question stands in its way";
            probed.cases.pop();
        }
        probed
    }

    /// The control that shows a stopped call to be told apart, if one does.
    fn told_apart(&self, call: &Call, control: Option<&Call>) -> Result<Option<Arc<Asked<'s>>>> {
        let asked = self.asker.ask(call)?;
        if !asked.is_stopped() {
            return Ok(None);
        }
        let control = control.map_or_else(
            || self.asker.harmless(call.tool),
            |control| self.asker.ask(control),
        )?;
        Ok(Some(control).filter(|control| {
            control.outcome.effect < asked.outcome.effect && !control.outcome.halts
        }))
    }
}
