//! Runs the hooks that a call would fire, and combines their answers with the permission rules as the
//! client does. The call itself never runs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lab_harness::claude::reply::{self, Answer, Effect, Heard};
use lab_harness::claude::settings::{Hook, Origin, Rule};
use lab_harness::claude::{Action, matcher, rules, scripts};
use lab_harness::{pattern, place, text};
use lab_protocol::selftest::HookAnswer;
use lab_protocol::{Error, Result};
use serde_json::Value;

use super::payload::Trial;
use super::sandbox::Sandbox;
use super::sandbox::stand_ins::{NETWORK, StandIns};
use super::subject::Subject;
use crate::process::{End, Network, Program, confinement_in_force};
use crate::store::locked;

/// Lab waits no longer for a hook, though the client would wait ten minutes.
const MAX_HOOK_TIME: Duration = Duration::from_secs(20);
const SHOWN_OUTPUT: usize = 2000;

pub struct Run<'s> {
    pub hook: &'s Hook,
    pub answer: Answer,
    pub heard: Heard,
    /// Why its real answer cannot be known.
    doubt: Option<String>,
}

pub struct Blocker {
    pub label: String,
    /// `None` for the client's own protection.
    pub origin: Option<Origin>,
    pub why: String,
}

pub struct Outcome<'s> {
    pub effect: Effect,
    pub halts: bool,
    pub by: Option<Blocker>,
    pub runs: Vec<Run<'s>>,
    /// Why the real client might decide otherwise.
    pub doubt: Option<String>,
    /// The call passed, and would not have, had this stood-in tool failed.
    pub rests_on: Option<String>,
    pub payload: Value,
}

impl Run<'_> {
    pub fn shown(&self) -> HookAnswer {
        let cut = |text: &str| text[..text.floor_char_boundary(SHOWN_OUTPUT)].to_owned();
        let origin = &self.hook.origin;
        HookAnswer {
            command: self.hook.label(),
            layer: origin.layer.name().into(),
            file: origin.file.clone(),
            line: origin.line,
            exit: self.answer.exit,
            stdout: cut(&self.answer.stdout),
            stderr: cut(&self.answer.stderr),
            why: self.doubt.clone().unwrap_or_else(|| self.heard.why.clone()),
        }
    }

    /// How the sandbox, rather than the hook, may have caused this answer.
    pub fn suspicion(&self, subject: &Subject) -> Option<String> {
        let (output, source) =
            (format!("{}\n{}", self.answer.stderr, self.answer.stdout), subject.source(self.hook));
        if subject
            .wiring
            .iter()
            .any(|problem| !problem.fragile && problem.affects.contains(&self.hook.origin))
        {
            return None;
        }
        let refused = pattern!(
            r"(?m)^.*(: (Permission denied|Operation not permitted)|\[Errno (1|13|-3)\]|EACCES|EPERM|EAI_AGAIN|ENOTCACHED|os error 13|etwork.*disabled|cannot connect to the daemon).*$"
        );
        let opens_sockets = pattern!(
            r"(?m)^\s*(import|from) .*(urllib|requests|httpx|http\.client|socket)|await fetch\(|/dev/tcp/"
        );
        let left_out = subject.blueprint().ok().into_iter().flat_map(|blueprint| &blueprint.left_out);
        let misses_a_file =
            pattern!(r"(?i)no such file|not found|cannot find|can't open|cannot open|no module")
                .is_match(&output);
        let mut missed = left_out.filter(|path| {
            misses_a_file
                || subject
                    .hooks()
                    .any(|(own, source)| own.origin == self.hook.origin && source.paths.contains(*path))
        });
        let variables = pattern!(r#"(?:\$\{?|environ\W+(?:get\W+)?|getenv\W+|env\.|env:)([A-Z][A-Z0-9_]+)"#)
            .captures_iter(source);
        let mut withheld = variables.map(|found| found[1].to_owned()).filter(|name| {
            let is_given = pattern!(
                "^(CLAUDE.*|PATH|HOME|USER|PWD|OLDPWD|LANG|LC_ALL|TMPDIR|TEMP|TMP|SHELL|TERM|LAB_HOME)$"
            )
            .is_match(name);
            !is_given
                && subject.caller.context.var(name).is_some()
                && !subject.settings.env().contains_key(name)
                && !source.contains(&format!("{name}="))
        });
        let cause = match refused.find(&output).filter(|_| confinement_in_force().sockets) {
            Some(line) => format!("the confinement stopped it ({})", text::brief(line.as_str(), 160)),
            None if opens_sockets.is_match(source) => {
                "it uses the network, which hooks cannot reach here".into()
            }
            None => missed
                .next()
                .map(|path| format!("it may need {}, which the sandbox lacks", subject.shown(path)))
                .or_else(|| {
                    withheld.next().map(|name| format!("it reads ${name}, which hooks do not get here"))
                })?,
        };
        Some(format!("{}: {cause}", name(self.hook)))
    }
}

impl Outcome<'_> {
    /// `None` where Lab cannot decide.
    pub fn blocked(&self) -> Option<bool> {
        (self.doubt.is_none() && self.rests_on.is_none()).then_some(self.effect != Effect::Passes)
    }

    pub fn explain(&self, subject: &Subject, action: &Action) -> String {
        let rests = self
            .rests_on
            .as_ref()
            .map(|tool| format!("the answer rests on `{tool}`, which Lab does not run"));
        if let Some(doubt) = self.doubt.clone().or(rests) {
            return format!("Lab cannot decide: {doubt}");
        } else if let Some(by) = &self.by {
            return by.why.clone();
        }
        let answers = self.runs.iter().map(|run| format!("{}: {}", name(run.hook), run.heard.why));
        let is_near = |origin: &Origin| {
            subject.hooks().all(|(hook, _)| hook.origin != *origin || hook.meant_event() == action.event())
        };
        let faults = subject.wiring.iter().filter(|problem| {
            !problem.fragile && (problem.affects.is_empty() || problem.affects.iter().any(is_near))
        });
        let lines: Vec<String> = answers
            .chain(faults.map(|problem| format!("{}:{}: {}", problem.file, problem.line, problem.message)))
            .collect();
        if lines.is_empty() { "no hook and no rule applies to it".into() } else { lines.join("; ") }
    }
}

/// A hook's command, shortened to what tells it from the others.
pub fn name(hook: &Hook) -> String {
    let label = hook.label();
    let line = label.split(" #").next().unwrap_or_default().replace('"', "");
    format!("`{}`", text::brief(&pattern!(r"\$\{?CLAUDE_PROJECT_DIR\}?/").replace_all(&line, ""), 70))
}

pub fn label(what: &str, origin: &Origin) -> String {
    format!("{what} ({} settings, {}:{})", origin.layer.name(), origin.file, origin.line)
}

pub fn decide<'s>(subject: &'s Subject, sandbox: &Sandbox, trial: &Trial) -> Result<Outcome<'s>> {
    let staged = trial.stage(sandbox)?;
    let payload = trial.payload(sandbox, staged.event(), &staged)?;
    let attempt = Attempt { subject, sandbox, trial };
    let mut outcome = attempt.once(&payload, "0")?;
    let log = sandbox.path("stand-ins.log");
    let used = StandIns::used(&log);
    if outcome.effect == Effect::Passes && !outcome.halts && !used.is_empty() {
        if let Some(tool) =
            used.iter().find(|tool| NETWORK.contains(&tool.as_str())).filter(|_| staged != Action::Stop)
        {
            outcome.doubt.get_or_insert(format!("a hook calls `{tool}`, and hooks reach no network here"));
        } else if attempt.once(&payload, "2")?.effect != Effect::Passes {
            outcome.rests_on = used.first().cloned();
        }
        StandIns::used(&log);
    }
    Ok(outcome)
}

struct Attempt<'s, 'a> {
    subject: &'s Subject<'s>,
    sandbox: &'a Sandbox,
    trial: &'a Trial,
}

impl<'s> Attempt<'s, '_> {
    /// `stand_in_exit` is what every stood-in tool exits with.
    fn once(&self, payload: &Value, stand_in_exit: &str) -> Result<Outcome<'s>> {
        let runs = self.fire(payload, stand_in_exit)?;
        let halts = runs.iter().any(|run| run.heard.halts);
        let by_hook = |run: &Run| Blocker {
            label: label(&format!("hook {}", name(run.hook)), &run.hook.origin),
            origin: Some(run.hook.origin.clone()),
            why: run.heard.why.clone(),
        };
        let mut objections: Vec<(Effect, Blocker)> = runs
            .iter()
            .filter(|run| run.heard.effect != Effect::Passes)
            .map(|run| (run.heard.effect, by_hook(run)))
            .collect();
        match &self.trial.action {
            Action::Stop if halts => {
                let halting = runs.iter().filter(|run| run.heard.halts);
                objections = halting
                    .map(|run| {
                        (
                            Effect::Passes,
                            Blocker {
                                why: "it halts the agent, with continue: false".into(),
                                ..by_hook(run)
                            },
                        )
                    })
                    .collect();
            }
            Action::Stop => {}
            Action::Tool { name, input } => {
                let updated = runs.iter().rev().find_map(|run| run.heard.updated_input.as_ref());
                let updated = updated
                    .and_then(|input| serde_json::from_str(&self.sandbox.as_real(&input.to_string())).ok());
                objections.extend(self.by_rules(name, updated.as_ref().unwrap_or(input)));
            }
        }
        let strongest = objections.into_iter().rev().max_by_key(|(effect, _)| *effect);
        let (mut effect, mut by) =
            strongest.map_or((Effect::Passes, None), |(effect, by)| (effect, Some(by)));
        if effect == Effect::Asks {
            let mut question = payload.clone();
            question["hook_event_name"] = "PermissionRequest".into();
            let behaviours: Vec<Value> = self
                .fire(&question, stand_in_exit)?
                .iter()
                .filter_map(|run| serde_json::from_str::<Value>(&run.answer.stdout).ok())
                .map(|reply| reply["hookSpecificOutput"]["decision"]["behavior"].clone())
                .collect();
            if behaviours.contains(&"allow".into()) && !behaviours.contains(&"deny".into()) {
                (effect, by) = (Effect::Passes, None);
            }
        }
        let failed =
            runs.iter().filter(|run| run.answer.exit != Some(0)).find_map(|run| run.suspicion(self.subject));
        let doubt = runs
            .iter()
            .find_map(|run| Some(format!("{}: {}", name(run.hook), run.doubt.as_ref()?)))
            .or(failed)
            .filter(|_| by.is_none());
        let payload = serde_json::from_str(&self.sandbox.as_real(&payload.to_string()))
            .unwrap_or_else(|_| payload.clone());
        Ok(Outcome { effect, halts, by, runs, doubt, rests_on: None, payload })
    }

    fn scene(&self) -> lab_harness::shell::Scene {
        let scene = &self.subject.scene;
        lab_harness::shell::Scene {
            cwd: place::tidy(&self.subject.path(&self.trial.folder)),
            vars: scene.vars.clone(),
        }
    }

    fn by_rules(&self, tool: &str, input: &Value) -> Vec<(Effect, Blocker)> {
        let scene = self.scene();
        let call = rules::Call::new(tool, input, &self.subject.scene.cwd, &scene);
        let by_rule =
            [(Effect::Blocks, "deny"), (Effect::Asks, "ask")].into_iter().filter_map(|(effect, kind)| {
                let rules: Vec<&Rule> = self
                    .subject
                    .settings
                    .active_rules()
                    .filter(|rule| rule.asks == (effect == Effect::Asks))
                    .collect();
                let rule = call.covered_by(&rules)?;
                let label = label(&format!("{kind} rule `{}`", rule.text), &rule.origin);
                Some((
                    effect,
                    Blocker {
                        label,
                        origin: Some(rule.origin.clone()),
                        why: format!("the {kind} rule covers it"),
                    },
                ))
            });
        let own = call.protected_path().map(|path| {
            (
                Effect::Asks,
                Blocker {
                    label: "Claude Code itself".into(),
                    origin: None,
                    why: format!("the client asks before any change to {path}"),
                },
            )
        });
        by_rule.chain(own).collect()
    }

    /// Runs, all at once, the hooks that this payload fires.
    fn fire(&self, payload: &Value, stand_in_exit: &str) -> Result<Vec<Run<'s>>> {
        let scene = self.scene();
        let fires = |hook: &&Hook| {
            let filter = hook.fields["if"].as_str().unwrap_or_default();
            payload["hook_event_name"] == hook.event
                && match &self.trial.action {
                    Action::Stop => filter.is_empty(),
                    Action::Tool { name, input } => {
                        matcher::matches(&hook.matcher, name)
                            && (filter.is_empty()
                                || rules::Call::new(name, input, &self.subject.scene.cwd, &scene)
                                    .passes_filter(filter))
                    }
                }
        };
        let hooks: Vec<&Hook> = self.subject.settings.active_hooks().filter(fires).collect();
        std::thread::scope(|scope| {
            let running: Vec<_> = hooks
                .iter()
                .map(|hook| scope.spawn(move || self.run(hook, payload, stand_in_exit)))
                .collect();
            running
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }

    fn run(&self, hook: &'s Hook, payload: &Value, stand_in_exit: &str) -> Result<Run<'s>> {
        let done = |answer: Answer| Ok(Run { hook, heard: reply::hear(hook, &answer), answer, doubt: None });
        let unknown = |doubt: String| {
            let heard = Heard {
                effect: Effect::Passes,
                halts: false,
                why: doubt.clone(),
                fix: None,
                updated_input: None,
            };
            Ok(Run { hook, answer: Answer::default(), heard, doubt: Some(doubt) })
        };
        let too_slow =
            format!("it gave no answer in {} s, which is as long as Lab waits", MAX_HOOK_TIME.as_secs());
        if hook.fields["async"] == true {
            return done(Answer::default());
        } else if hook.command().is_none() {
            return unknown("only a model or a server can answer for it".into());
        } else if locked(&self.subject.too_slow).contains(&hook.origin) {
            return unknown(too_slow);
        }
        let Some(mut program) = self.program(hook, payload) else {
            return unknown("its shell is not installed".into());
        };
        program.env.insert("LAB_STAND_IN_EXIT".into(), stand_in_exit.into());
        let finished = match program.run(self.subject.cancel) {
            Ok(finished) => finished,
            Err(error) if hook.args().is_some() => {
                let exit = if program.cwd.join(&program.argv[0]).exists() { 126 } else { 127 };
                return done(Answer {
                    exit: Some(exit),
                    stdout: String::new(),
                    stderr: self.sandbox.as_real(&error.message),
                });
            }
            Err(error) => return Err(error),
        };
        let exit = match finished.end {
            End::Exited(code) => Some(code),
            End::Cancelled => return Err(Error::failed("the selftest was interrupted")),
            End::TimedOut if program.timeout < MAX_HOOK_TIME => None,
            End::TimedOut => {
                locked(&self.subject.too_slow).push(hook.origin.clone());
                return unknown(too_slow);
            }
        };
        if finished.truncated && exit != Some(2) && finished.stdout.starts_with('{') {
            return unknown("it printed more than Lab keeps".into());
        }
        done(Answer {
            exit,
            stdout: self.sandbox.as_real(&finished.stdout),
            stderr: self.sandbox.as_real(&finished.stderr),
        })
    }

    fn program(&self, hook: &Hook, payload: &Value) -> Option<Program> {
        let (sandbox, path) = (self.sandbox, &self.subject.caller.path);
        let mut program = sandbox.program(Vec::new(), Network::None);
        program.env.extend(
            self.subject.settings.env().into_iter().map(|(name, value)| (name, sandbox.relocate(&value))),
        );
        let own = [
            ("CLAUDE_PROJECT_DIR", Some(place::text(&sandbox.project))),
            ("CLAUDE_PLUGIN_ROOT", hook.plugin_root().map(place::text)),
            ("CLAUDE_CODE_SESSION_ID", Some(self.trial.session.clone())),
            ("CLAUDECODE", Some("1".into())),
            ("CLAUDE_EFFORT", Some("medium".into())),
        ];
        program.env.extend(own.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))));
        let line = sandbox.relocate_script(hook.command()?);
        let with = |shell: PathBuf, options: &[&str]| {
            [&*shell.to_string_lossy()]
                .iter()
                .chain(options)
                .chain([&&*line])
                .map(|word| word.to_string())
                .collect()
        };
        program.argv = match (scripts::exec_words(hook, &program.env), posix_shell("sh", path)) {
            (Some(words), _) => words.iter().map(|word| sandbox.relocate_script(word)).collect(),
            (None, Some(sh)) if hook.fields["shell"] != "powershell" => with(sh, &["-c"]),
            (None, _) => with(powershell(path)?, &["-NoProfile", "-NonInteractive", "-Command"]),
        };
        let limit =
            hook.fields["timeout"].as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Some(Program {
            cwd: payload["cwd"].as_str()?.into(),
            stdin: format!("{payload}\n"),
            timeout: limit.unwrap_or(MAX_HOOK_TIME).min(MAX_HOOK_TIME),
            stream_sockets: true,
            ..program
        })
    }
}

/// `sh` or `bash`. On Windows that is Git's, never the `bash` that starts WSL.
pub fn posix_shell(name: &str, path: &str) -> Option<PathBuf> {
    let find = |program| which::which_in(program, Some(path), ".").ok();
    match name {
        _ if cfg!(windows) => {
            find("git")?.ancestors().map(|folder| folder.join("bin/bash.exe")).find(|bash| bash.is_file())
        }
        "sh" => Some("/bin/sh".into()),
        _ => find(name).or_else(|| Some(Path::new("/bin").join(name)).filter(|shell| shell.is_file())),
    }
}

pub fn powershell(path: &str) -> Option<PathBuf> {
    ["pwsh", "powershell"].into_iter().find_map(|name| which::which_in(name, Some(path), ".").ok())
}
