//! Clients whose guards are code that they load. Lab can speak only for its own, which calls `lab guard`.

use std::path::{Path, PathBuf};

use lab_base::file::Unreadable;
use lab_base::pattern;
use lab_base::rewrite::Rewrite;
use serde_json::{Value, json};

use super::{Answer, Effect, File, Hook, NewHook, Reaction, Session};
use crate::ToolCall;
use crate::hooks::Event;

const PROGRAM: &str = "const LAB = ";

pub struct Plugins {
    /// Lab's own.
    pub guard: &'static str,
    /// The words by which a plugin asks for each event at which it can refuse something.
    pub asks_for: &'static [(&'static str, Event)],
}

impl Plugins {
    /// The program that a plugin starts, if it is Lab's and unchanged.
    fn program(&self, text: &str) -> Option<String> {
        let program = pattern!(r#"const LAB = (".*");"#).captures(text)?;
        let program: String = serde_json::from_str(&program[1]).ok()?;
        (text.replace("\r\n", "\n") == self.starting(&program)).then_some(program)
    }

    fn starting(&self, program: &str) -> String {
        self.guard.replace(
            &format!("{PROGRAM}\"lab\""),
            &format!("{PROGRAM}{}", json!(program)),
        )
    }

    pub fn hooks(&self, file: &File) -> Vec<Hook> {
        let fields = match self.program(&file.text) {
            Some(program) => json!({"type": "command", "command": program, "args": ["guard"]}),
            // What `lab setup` installs only listens.
            None if file.text.starts_with("// Lab's ledger inside") => return Vec::new(),
            None => json!({"type": "code", "name": file.shown, "prompt": file.text}),
        };
        let hook = |(name, event): &(&str, Event)| Hook {
            origin: file.origin(format!("/{name}"), name),
            event_name: (*name).into(),
            event: *event,
            meant: *event,
            matcher: String::new(),
            fields: fields.clone(),
            unloaded: None,
            folder: None,
        };
        self.asks_for
            .iter()
            .filter(|(name, _)| file.text.contains(name))
            .map(hook)
            .collect()
    }

    pub fn add_guard(&self, file: &mut Rewrite, hook: &NewHook) -> Result<(), Unreadable> {
        if !file.after.trim().is_empty() && self.program(&file.after).is_none() {
            return Err(Unreadable::at(
                &file.file,
                1,
                "is not the guard that Lab writes; rename or delete it",
            ));
        }
        let first_word = || shlex::split(&hook.command)?.into_iter().next();
        let program = if hook.args.is_some() {
            None
        } else {
            first_word()
        };
        file.after = self.starting(program.as_ref().unwrap_or(&hook.command));
        Ok(())
    }
}

/// What Lab's plugin sends.
pub fn payload(
    client: &str,
    session: &Session,
    event: &str,
    call: Option<&ToolCall>,
) -> (Value, PathBuf, String) {
    let mut payload = json!({"client": client, "hook_event_name": event, "session_id": session.id, "cwd": session.cwd, "turns": session.turns});
    session.add_call(&mut payload, call);
    (
        payload,
        Path::join(session.config, "session"),
        String::new(),
    )
}

/// What Lab's plugin makes of the guard's answer.
pub fn reaction(hook: &Hook, answer: &Answer) -> Reaction {
    let reply: Value = serde_json::from_str(&answer.stdout).unwrap_or_default();
    let mut reaction = if reply["decision"] == "block" {
        Reaction::blocks(
            "it answered block",
            reply["reason"].as_str().unwrap_or_default(),
        )
    } else if answer.exit != Some(0) && hook.event != Event::Stop {
        Reaction::blocks("the guard failed", &answer.stderr)
    } else {
        Reaction::of(Effect::Passes, "it had no objection", None)
    };
    reaction.halts = reply["continue"] == false;
    reaction
}
