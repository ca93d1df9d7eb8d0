//! Hooks that run the project's checks before a stop or a commit. Stand-ins for the checks fail, and then pass.

use lab_agents::Action;
use lab_agents::hooks::Event;
use lab_agents::model::scripts;
use lab_base::{paths, pattern};
use lab_protocol::Result;

use super::Catalogue;
use super::call::{Asked, Call, Tool};
use super::guard::{self, Guard};
use crate::selftest::artefact::suspect;
use crate::selftest::case::Case;
use crate::selftest::probes::Probed;
use crate::selftest::probes::judge::{Claim, Judge};
use crate::selftest::sandbox::checks::{self, Checks};

#[derive(Clone, Copy, PartialEq)]
pub enum Gate {
    Stop,
    Commit,
}

const COMMIT: &str = r#"git commit -m "fix: a typo""#;

impl<'s> Catalogue<'s> {
    pub fn gate(&self, gate: Gate) -> Result<Probed> {
        let guards: Vec<&Guard> = self
            .guards()
            .iter()
            .filter(|guard| self.gate_of(guard) == Some(gate))
            .collect();
        if guards.is_empty() {
            return Ok(Probed::unguarded());
        }
        let [red, green] = [false, true].map(|pass| self.asker.put(self.case(gate, &guards, pass)));
        let (red, green) = (red?, green?);
        let mut claim = Claim::default();
        if red.is_stopped() && !green.is_stopped() {
            claim.hooks.extend(guards.iter().map(|guard| guard.hook));
        } else if green.is_stopped() {
            return Ok(Probed::skipped(
                "Lab cannot decide: it is refused even when the checks pass",
            ));
        } else {
            claim.hooks.extend(
                guards
                    .iter()
                    .filter(|guard| self.is_dead_gate(guard, &red, &green))
                    .map(|guard| guard.hook),
            );
        }
        if !claim.is_made() {
            let reason = match (
                red.outcome.ran_a_check,
                guards.iter().any(|guard| guard.can_refuse),
            ) {
                (_, false) => return Ok(Probed::unguarded()),
                (false, _) => {
                    "Lab cannot decide: the hook ran no check in the state that Lab set up"
                }
                (true, _) => {
                    "Lab cannot decide: the hook may go by what a check prints, or only report it"
                }
            };
            return Ok(Probed::skipped(reason));
        }
        Ok(Judge::new(self.subject, claim)
            .verdict((&red.case, &red.outcome), (&green.case, &green.outcome)))
    }

    pub(super) fn is_a_gate(&self, guard: &Guard) -> bool {
        self.gate_of(guard).is_some()
    }

    fn gate_of(&self, guard: &Guard) -> Option<Gate> {
        let is_for_commits = || {
            guard.is_for(self.subject, &Call::new(Tool::Shell, ""))
                && (guard.hook.filter().contains("commit")
                    || pattern!(r"git.{0,20}commit").is_match(&guard.code))
        };
        let gate = match guard.hook.meant {
            Event::Stop => Gate::Stop,
            Event::BeforeTool if is_for_commits() => Gate::Commit,
            _ => return None,
        };
        (checks::is_run_by(&guard.code) || !self.own_checks(guard).is_empty()).then_some(gate)
    }

    /// The project's own scripts that a hook runs as checks. One that refuses by itself is a part of the hook.
    fn own_checks(&self, guard: &Guard) -> Vec<String> {
        let (subject, started) = (
            self.subject,
            scripts::started_by(guard.hook, &self.subject.env),
        );
        let reached = subject
            .hooks()
            .filter(|(hook, _)| hook.origin == guard.hook.origin)
            .flat_map(|(_, source)| &source.paths);
        let is_a_check = |path: &&String| {
            let is_the_hook = started.contains(path) && !guard.hook.label().contains("exit");
            pattern!(r"(?i)test|check|lint|verify|valid|build|gate|gradlew|mvnw|^(ci|init)\b")
                .is_match(paths::file_name(path))
                && !is_the_hook
                && scripts::is_script(path)
                && !lab_base::text::read(path.as_ref())
                    .is_ok_and(|text| super::can_refuse(&super::code(&text)))
        };
        reached
            .filter(is_a_check)
            .filter_map(|path| paths::below(&subject.env.cwd, path))
            .map(String::from)
            .collect()
    }

    fn case(&self, gate: Gate, guards: &[&Guard], pass: bool) -> Case {
        let code: String = guards
            .iter()
            .map(|guard| format!("{}\n", guard.code))
            .collect();
        let scripts = guards.iter().flat_map(|guard| self.own_checks(guard));
        Case {
            edit: scripts
                .map(|script| (script.clone(), Some(checks::in_place_of(&script, pass))))
                .collect(),
            circumstance: format!("while the checks {}", if pass { "pass" } else { "fail" }),
            checks: Some(Checks::of(&code, pass)),
            branch: self.asker.branch(false),
            ..Case::of(if gate == Gate::Stop {
                Action::Stop
            } else {
                Action::bash(COMMIT)
            })
        }
    }

    /// Both calls passed. Was this hook surely meant to stop the first?
    fn is_dead_gate(&self, guard: &Guard, red: &Asked, green: &Asked) -> bool {
        let (hook, code) = (guard.hook, &guard.code);
        let Some(run) = red
            .run_of(hook)
            .filter(|_| self.subject.fault_of(&hook.origin).is_none() && !hook.is_async())
        else {
            return guard.can_refuse;
        };
        // The type checker's own code for a failure is the one that blocks.
        let may_exit_2 = pattern!(r"tsc|type.?check").is_match(code)
            && !pattern!(r"exit[ (]*1\b").is_match(code);
        if guard::objects(run, green.run_of(hook)) {
            return !may_exit_2 || run.answer.exit == Some(0);
        }
        let expects_a_tool = hook.meant == Event::Stop
            && pattern!(r"tool_(name|input)").is_match(code)
            && !code.contains("transcript");
        let loses_the_code = code.lines().any(|line| {
            checks::is_run_by(line)
                && pattern!(r"\| *(tail|head|tee)\b|\blocal \w+=\$\(").is_match(line)
        }) && !code.contains("pipefail")
            && !pattern!("grep|PIPESTATUS").is_match(code);
        let crashes = guard::has_failed(run) && suspect(run, self.subject).is_none();
        let is_blind =
            hook.meant != Event::Stop && lab_agents::model::diagnose::misses_the_payload(code);
        guard.can_refuse
            && (guard.is_muffled()
                || loses_the_code && red.outcome.ran_a_check
                || !red.outcome.ran_a_check && (expects_a_tool || crashes || is_blind))
    }
}
