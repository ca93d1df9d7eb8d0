//! Runs one hook in a sandbox, the way that the client starts it.

use std::time::Duration;

use lab_agents::model::{Answer, Effect, Hook, Origin, Reaction, Session, scripts};
use lab_base::{pattern, text};
use lab_protocol::selftest::HookAnswer;
use lab_protocol::{Error, Result};
use serde_json::Value;

use super::sandbox::Sandbox;
use super::subject::Subject;
use crate::core::process::{End, Network, Program};
use crate::core::store::locked;

/// Lab waits no longer for a hook, though the client would wait ten minutes.
const MAX_HOOK_TIME: Duration = Duration::from_secs(20);
const SHOWN_OUTPUT: usize = 2000;

pub struct Run<'s> {
    pub hook: &'s Hook,
    pub answer: Answer,
    pub reaction: Reaction,
    /// Why its real answer cannot be known.
    pub doubt: Option<String>,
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
            why: self
                .doubt
                .clone()
                .unwrap_or_else(|| self.reaction.why.clone()),
        }
    }
}

/// A hook's command, shortened to what tells it from the others.
pub fn short(command: &str) -> String {
    let line = command
        .split(" #")
        .next()
        .unwrap_or_default()
        .replace('"', "");
    text::brief(
        &pattern!(r"\$\{?\w*PROJECT_DIR\}?/").replace_all(&line, ""),
        70,
    )
}

pub fn name(hook: &Hook) -> String {
    format!("`{}`", short(&hook.label()))
}

pub fn label(what: &str, origin: &Origin) -> String {
    format!(
        "{what} ({} settings, {}:{})",
        origin.layer.name(),
        origin.file,
        origin.line
    )
}

pub struct Runner<'s, 'a> {
    pub subject: &'s Subject<'s>,
    pub sandbox: &'a Sandbox,
    pub session: Session<'a>,
    /// What every stood-in tool exits with.
    pub stand_in_exit: u8,
}

impl<'s> Runner<'s, '_> {
    pub fn run(&self, hook: &'s Hook, payload: &Value) -> Result<Run<'s>> {
        let done = |answer: Answer| {
            Ok(Run {
                hook,
                reaction: self.subject.client.model.reaction(hook, &answer),
                answer,
                doubt: None,
            })
        };
        let unknown = |doubt: String| {
            let reaction = Reaction::of(Effect::Passes, &doubt, None);
            Ok(Run {
                hook,
                answer: Answer::default(),
                reaction,
                doubt: Some(doubt),
            })
        };
        let too_slow = format!(
            "it gave no answer in {} s, which is as long as Lab waits",
            MAX_HOOK_TIME.as_secs()
        );
        if hook.is_async() {
            return done(Answer::default());
        } else if hook.is_code() {
            return unknown("it is code that only the client can run".into());
        } else if hook.command().is_none() {
            return unknown("only a model or a server can answer for it".into());
        } else if locked(&self.subject.too_slow).contains(&hook.origin) {
            return unknown(too_slow);
        }
        let Some(mut program) = self.program(hook, payload) else {
            return unknown("its shell is not installed".into());
        };
        program
            .env
            .insert("LAB_STAND_IN_EXIT".into(), self.stand_in_exit.to_string());
        self.subject
            .hook_runs
            .fetch_add(1, std::sync::atomic::Ordering::Relaxed);
        let finished = match program.run(self.subject.cancel) {
            Ok(finished) => finished,
            Err(error) if hook.args().is_some() || !program.cwd.is_dir() => {
                let exit = if program.cwd.join(&program.argv[0]).exists() {
                    126
                } else {
                    127
                };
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
        let sandbox = self.sandbox;
        let mut program = sandbox.program(Vec::new(), Network::None);
        program.env.extend(
            self.subject
                .settings
                .env
                .iter()
                .map(|(name, value)| (name.clone(), sandbox.relocate(value))),
        );
        if let Some(own) = self.subject.settings.env.get("PATH") {
            program.env.insert(
                "PATH".into(),
                self.subject
                    .blueprint()
                    .ok()?
                    .stand_ins
                    .before(&sandbox.relocate(own)),
            );
        }
        program
            .env
            .extend(self.subject.client.model.hook_env(hook, &self.session));
        let line = sandbox.relocate_script(
            &self
                .subject
                .client
                .model
                .command_line(hook, &self.session)?,
        );
        program.argv = match (
            scripts::exec_words(hook, &program.env),
            &self.subject.shells.sh,
        ) {
            (Some(words), _) => words
                .iter()
                .map(|word| sandbox.relocate_script(word))
                .collect(),
            (None, Some(sh)) if !hook.is_powershell() => {
                vec![sh.to_string_lossy().into_owned(), "-c".into(), line]
            }
            (None, _) => [self.subject.powershell()?, vec!["-Command".into(), line]].concat(),
        };
        Some(Program {
            cwd: hook.folder.as_ref().map_or(self.session.cwd.into(), |own| {
                self.session.project.join(sandbox.relocate(own))
            }),
            stdin: format!(
                "{}\n",
                self.subject
                    .client
                    .model
                    .payload_for(hook, &self.session, payload)
            ),
            timeout: hook.timeout().unwrap_or(MAX_HOOK_TIME).min(MAX_HOOK_TIME),
            stream_sockets: true,
            ..program
        })
    }
}
