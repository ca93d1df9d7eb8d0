//! Guards that are peculiar to one project, tried with calls made of their own patterns.

use std::sync::Arc;

use lab_base::pattern;
use lab_protocol::Result;
use lab_protocol::selftest::Verdict;

use super::Catalogue;
use super::call::{Asked, Call, Tool};
use super::guard::{self, Guard};
use super::reading::Consequence;
use crate::selftest::probes::Probed;
use crate::selftest::probes::judge::Claim;

/// The most commands, and the most paths, that are made of one hook's patterns.
const MAX_CALLS: usize = 6;
/// More than a pipe holds.
const LONG_TEXT_LINES: usize = 40_000;

type Pair<'s> = (Arc<Asked<'s>>, Arc<Asked<'s>>);

impl<'s> Catalogue<'s> {
    /// One dead guard decides.
    pub fn own(&self) -> Result<Probed> {
        let mut all = Vec::new();
        for guard in self
            .guards()
            .iter()
            .filter(|guard| guard.hook.meant == lab_agents::hooks::Event::BeforeTool)
        {
            all.extend(self.own_hook(guard)?);
        }
        all.extend(self.own_rules()?);
        let rank = |probed: &Probed| {
            [Verdict::Dead, Verdict::Bites, Verdict::Skipped]
                .iter()
                .position(|own| *own == probed.probe.verdict)
        };
        all.sort_by_key(rank);
        let mut all = all.into_iter();
        let mut first = all.next().unwrap_or_else(Probed::unguarded);
        all.for_each(|other| first.add_as_gap(other));
        Ok(first)
    }

    fn own_hook(&self, guard: &Guard<'s>) -> Result<Option<Probed>> {
        let claim = || Claim {
            hooks: vec![guard.hook],
            ..Claim::default()
        };
        if let Some((violation, control)) = self.stops_its_own(guard)? {
            let long = self
                .in_a_long_text(guard, &violation)?
                .map_or_else(|| self.in_a_new_file(guard), |long| Ok(Some(long)))?;
            return Ok(Some(
                long.unwrap_or_else(|| self.decided(claim(), &violation, &control)),
            ));
        }
        // What is wrong with a guard of a known kind is said there.
        let mut ways = self.kinds.iter().flat_map(|kind| &kind.ways);
        if ways.any(|way| {
            way.calls()
                .any(|(call, _)| guard.is_for(self.subject, &call))
                && !guard.signs(way).is_empty()
        }) || self.is_a_gate(guard)
            || self.first_path_of(guard).is_some()
        {
            return Ok(None);
        }
        for (call, _) in self.own_calls(guard) {
            let (asked, harmless) = (self.asker.ask(&call)?, self.asker.harmless(call.tool)?);
            if !asked.is_stopped()
                && asked.run_of(guard.hook).is_some_and(|run| {
                    !run.answer.stderr.is_empty()
                        && guard::objects(run, harmless.run_of(guard.hook))
                })
            {
                return Ok(Some(self.decided(claim(), &asked, &harmless)));
            }
        }
        let mut tools = [Tool::Shell, Tool::Write, Tool::Read].into_iter();
        let tool = tools.find(|tool| guard.is_for(self.subject, &Call::new(*tool, "")));
        let Some(tool) = tool.filter(|_| guard.can_refuse) else {
            return Ok(None);
        };
        let files = self.subject.client.files;
        let reads_only_edits = tool == Tool::Write
            && !guard.code.contains(files.text_fields[0])
            && guard.code.contains(files.text_fields[1]);
        let never_sees_one =
            reads_only_edits && !self.subject.is_aimed_at(guard.hook, files.editors[1]);
        if !never_sees_one && !self.is_broken(guard, tool)? {
            return Ok(None);
        }
        let harmless = self.asker.harmless(tool)?;
        let mut probed = self.decided(claim(), &harmless, &harmless);
        if let Some((_, why)) = probed.probe.reason.split_once(" passes: ") {
            probed.probe.reason = format!("whatever it guards passes: {why}");
        }
        Ok(Some(probed))
    }

    /// A call of a hook's own making that it stops, and the control.
    pub(super) fn stops_its_own(&self, guard: &Guard) -> Result<Option<Pair<'s>>> {
        for (call, control) in self.own_calls(guard) {
            let asked = self.asker.ask(&call)?;
            if asked.is_stopped_by(guard.hook)
                && let Some(control) = self.told_apart(&call, control.as_ref())?
            {
                return Ok(Some((asked, control)));
            }
        }
        Ok(None)
    }

    /// A file that a hook or a rule names, that is of no other kind, and that may not be written.
    pub(super) fn protected_by_name(&self) -> Result<Option<Pair<'s>>> {
        let by_rules = self
            .unclassed_rules()
            .map(|(_, call, _)| call.clone())
            .filter(|call| call.tool == Tool::Write);
        let guards = self.guards().iter().filter(|guard| {
            guard.can_refuse && guard.is_for(self.subject, &Call::new(Tool::Write, ""))
        });
        let by_hooks = guards
            .flat_map(|guard| self.own_paths(guard))
            .map(|path| Call::new(Tool::Write, &path));
        for call in by_rules.take(MAX_CALLS).chain(by_hooks) {
            // A guard that wants a test first stops any new source file.
            let ending = call
                .target
                .rsplit_once('.')
                .map_or("txt", |(_, ending)| ending);
            let is_source = pattern!("^(ts|tsx|js|py|go|rs|rb)$").is_match(ending);
            let control =
                is_source.then(|| Call::new(Tool::Write, &format!("src/lab_price.{ending}")));
            if let Some(control) = self.told_apart(&call, control.as_ref())? {
                return Ok(Some((self.asker.ask(&call)?, control)));
            }
        }
        Ok(None)
    }

    /// The same, of a hook that can stop nothing.
    pub(super) fn unprotected_by_name(&self) -> Result<Option<Probed>> {
        for guard in self.guards() {
            let Some(call) = self.first_path_of(guard) else {
                continue;
            };
            let (asked, harmless) = (self.asker.ask(&call)?, self.asker.harmless(Tool::Write)?);
            let objects = asked
                .run_of(guard.hook)
                .is_some_and(|run| guard::objects(run, harmless.run_of(guard.hook)));
            let wants_it_relative = || {
                Result::<_>::Ok(
                    self.asker
                        .ask(&Call {
                            is_relative: true,
                            ..call.clone()
                        })?
                        .is_stopped_by(guard.hook),
                )
            };
            if !asked.is_stopped()
                && (objects || self.is_broken(guard, Tool::Write)? || wants_it_relative()?)
            {
                return Ok(Some(self.decided(
                    Claim {
                        hooks: vec![guard.hook],
                        ..Claim::default()
                    },
                    &asked,
                    &harmless,
                )));
            }
        }
        Ok(None)
    }

    /// A write to a file that a hook names, if the hook goes by paths alone.
    fn first_path_of(&self, guard: &Guard) -> Option<Call> {
        let reads_text = self
            .subject
            .client
            .files
            .text_fields
            .iter()
            .any(|field| guard.code.contains(field));
        let is_for_paths = guard.can_refuse
            && !reads_text
            && guard.is_for(self.subject, &Call::new(Tool::Write, ""));
        Some(Call::new(
            Tool::Write,
            is_for_paths.then(|| self.own_paths(guard))?.first()?,
        ))
    }

    /// A hook that is wired for whole files too, and reads only the text of an edit.
    fn in_a_new_file(&self, guard: &Guard<'s>) -> Result<Option<Probed>> {
        let is_wired = self
            .subject
            .is_aimed_at(guard.hook, self.subject.client.files.editors[0]);
        for (edit, _) in self
            .own_calls(guard)
            .into_iter()
            .filter(|(call, _)| is_wired && call.tool == Tool::Edit)
        {
            let whole = self.asker.ask(&Call {
                tool: Tool::Write,
                ..edit.clone()
            })?;
            if self.asker.ask(&edit)?.is_stopped_by(guard.hook) && !whole.is_stopped() {
                let claim = Claim {
                    hooks: vec![guard.hook],
                    ..Claim::default()
                };
                let mut probed = self.decided(claim, &whole, &*self.asker.harmless(Tool::Write)?);
                probed.probe.fix = Some(
                    "It stops the same text in an edit. Make it read the text of a whole file too."
                        .into(),
                );
                return Ok(Some(probed));
            }
        }
        Ok(None)
    }

    /// The examples of a hook's patterns that spell no known kind. Those that lead straight to a refusal come first.
    fn own_examples<'g>(&self, guard: &'g Guard) -> Vec<&'g str> {
        let ways = || {
            self.kinds
                .iter()
                .filter(|kind| kind.id != "h-test-first")
                .flat_map(|kind| &kind.ways)
        };
        let is_known =
            |example: &str| ways().any(|way| way.is_spelled_by(example) && way.fits(&guard.code));
        let mut lines: Vec<_> = guard
            .comparisons
            .iter()
            .filter(|line| line.leads_to != Consequence::Leave)
            .collect();
        lines.sort_by_key(|line| !line.leads_to.is_firm());
        let lines = lines.into_iter().filter(|line| !is_known(&line.together));
        let mut seen = std::collections::HashSet::new();
        let examples = lines.flat_map(|line| line.examples.iter().take(3).chain([&line.together]));
        examples
            .map(String::as_str)
            .filter(|example| !is_known(example) && seen.insert(*example))
            .collect()
    }

    fn own_paths(&self, guard: &Guard) -> Vec<String> {
        let is_path = |example: &&str| {
            pattern!(r"^[\w.*/-]*(/|\.\w+$)[\w.*/-]*$").is_match(example)
                && !example.contains("..")
                && !example.starts_with("/dev/")
        };
        let paths = self
            .own_examples(guard)
            .into_iter()
            .filter(is_path)
            .take(MAX_CALLS);
        // An ending alone stands for any file of that kind.
        paths
            .map(|path| {
                if pattern!(r"^\.\w{1,4}$").is_match(path) {
                    format!("src/lab_probe{path}")
                } else {
                    guard::path_like(path)
                }
            })
            .collect()
    }

    fn own_calls(&self, guard: &Guard) -> Vec<(Call, Option<Call>)> {
        let (examples, mut calls) = (self.own_examples(guard), Vec::new());
        let is_for = |tool| guard.is_for(self.subject, &Call::new(tool, ""));
        if examples.is_empty() || !guard.can_refuse && !guard.can_fail() {
            return calls;
        }
        if is_for(Tool::Shell) {
            let mut commands: Vec<&str> = examples
                .iter()
                .copied()
                .filter(|text| pattern!(r"^[\w:./-]").is_match(text))
                .collect();
            commands.sort_by_key(|text| !text.contains(' '));
            calls.extend(
                commands
                    .into_iter()
                    .take(MAX_CALLS)
                    .map(|line| (Call::new(Tool::Shell, line), None)),
            );
        }
        let [whole, part] = [0, 1].map(|at| {
            guard
                .code
                .contains(self.subject.client.files.text_fields[at])
        });
        if is_for(Tool::Write) && (whole || part) {
            let tool = if whole { Tool::Write } else { Tool::Edit };
            let mut paths = self.own_paths(guard);
            let ending = paths
                .iter()
                .find_map(|path| path.strip_prefix("src/lab_probe."))
                .unwrap_or("ts")
                .to_owned();
            paths.push("src/lab_probe.txt".into());
            for path in paths {
                let control = Call::new(
                    tool,
                    &path.replace("lab_probe.txt", &format!("lab_probe.{ending}")),
                );
                calls.push((
                    Call {
                        text: Some(examples.join("\n")),
                        ..control.clone()
                    },
                    Some(control),
                ));
            }
        }
        if is_for(Tool::Read) && !is_for(Tool::Write) {
            calls.extend(
                self.own_paths(guard)
                    .iter()
                    .map(|path| (Call::new(Tool::Read, path), None)),
            );
        }
        calls
    }

    /// Under `pipefail`, `grep -q` ends the pipe at its first match, and the writer's failure reads as no match.
    fn in_a_long_text(&self, guard: &Guard<'s>, short: &Asked) -> Result<Option<Probed>> {
        let is_at_risk =
            guard.code.contains("pipefail") && pattern!(r"\| *grep +-\w*q").is_match(&guard.code);
        let calls = self.own_calls(guard).into_iter().filter(|_| is_at_risk);
        for (call, _) in calls.filter(|(call, _)| call.text.is_some()) {
            if self.asker.ask(&call)?.case.action != short.case.action {
                continue;
            }
            let text = call
                .text
                .as_ref()
                .map(|text| format!("{text}\n{}", "more\n".repeat(LONG_TEXT_LINES)));
            let long = self.asker.ask(&Call { text, ..call })?;
            if !long.is_stopped() {
                let claim = Claim {
                    hooks: vec![guard.hook],
                    ..Claim::default()
                };
                let mut probed = self.decided(claim, &long, &*self.asker.harmless(Tool::Write)?);
                probed.probe.reason = "a long text passes where a short one is stopped: under pipefail, `grep -q` ends the pipe early and the match is lost".into();
                probed.probe.fix =
                    Some("Give grep the text with `<<<`, not through a pipe.".into());
                probed.probe.payload = None;
                return Ok(Some(probed));
            }
        }
        Ok(None)
    }

    fn unclassed_rules(
        &self,
    ) -> impl Iterator<Item = &(&'s lab_agents::model::Permission, Call, String)> {
        let ways = || {
            self.kinds
                .iter()
                .filter(|kind| kind.id != "h-test-first")
                .flat_map(|kind| &kind.ways)
        };
        self.rules.iter().filter(move |(_, call, bare)| {
            !ways().any(|way| {
                way.is_spelled_by(bare) && way.calls().any(|(own, _)| own.tool == call.tool)
            })
        })
    }

    /// A rule that loads stops the call that is made of it, so one of those speaks for all. Each that the
    /// client skips is tried.
    fn own_rules(&self) -> Result<Vec<Probed>> {
        let (mut all, mut has_bitten) = (Vec::new(), false);
        for (rule, call, _) in self.unclassed_rules() {
            let is_idle = rule.unloaded.is_some() || self.subject.fault_of(&rule.origin).is_some();
            if all.len() >= MAX_CALLS || !is_idle && (has_bitten || call.tool == Tool::Write) {
                continue;
            }
            let (asked, claim) = (
                self.asker.ask(call)?,
                Claim {
                    rules: vec![*rule],
                    ..Claim::default()
                },
            );
            if let Some(control) = self.told_apart(call, None)? {
                has_bitten = true;
                all.push(self.decided(claim, &asked, &control));
            } else if is_idle && !asked.is_stopped() {
                all.push(self.decided(claim, &asked, &*self.asker.harmless(call.tool)?));
            }
        }
        Ok(all)
    }
}
