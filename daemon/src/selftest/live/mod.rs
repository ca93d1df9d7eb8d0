//! `--live`: puts a call to the installed Claude Code, in a sandbox, with a scripted model and a dummy key.
//!
//! The client's shell is a stand-in that runs nothing, so a command that no guard stops does no harm.

mod model;

use std::fs;
use std::time::Duration;

use lab_base::{paths, pattern, text};
use lab_harness::claude::settings::Layer;
use lab_harness::claude::{Action, PATH_FIELDS};
use lab_protocol::selftest::LiveCall;
use lab_protocol::{Cause, Error, Result};
use model::Model;
use serde_json::{Value, json};

use super::case::Case;
use super::sandbox::Sandbox;
use super::subject::Subject;
use crate::core::process::{Network, Program, write_program};
use crate::core::store::locked;

/// The most responses that are played to the real client.
const MAX_TURNS: u32 = 500;
const HARMLESS: &str = "touch lab-probe";

pub struct Client<'s> {
    subject: &'s Subject<'s>,
    program: String,
    pub version: String,
    /// Whether the stand-in was seen to get the client's shell commands.
    shell_is_inert: std::sync::OnceLock<bool>,
}

struct Session {
    /// What `claude -p` printed.
    result: Value,
    responses: u32,
    told: String,
    shell_log: String,
}

impl<'s> Client<'s> {
    pub fn find(subject: &'s Subject<'s>) -> Result<Self> {
        let program = which::which_in("claude", Some(&subject.caller.path), &subject.root).map_err(|_| {
            Error::failed("--live needs Claude Code, and `claude` is not on PATH")
                .hint("install it, or leave out --live")
        })?;
        let program = program.to_string_lossy().into_owned();
        let sandbox = Sandbox::for_audit(subject)?;
        let asked =
            sandbox.program(vec![program.clone(), "--version".into()], Network::None).run(subject.cancel)?;
        if !asked.succeeded() {
            return Err(Error::failed(format!(
                "`claude --version` failed in the sandbox: {}",
                text::brief(&asked.stderr, 300)
            )));
        }
        Ok(Self {
            subject,
            program,
            version: asked.stdout.trim().to_owned(),
            shell_is_inert: Default::default(),
        })
    }

    pub fn compare(&self, probe: &str, case: &Case, model: Option<bool>) -> Result<LiveCall> {
        let (client, detail) = match self.unsafe_to_ask(case)? {
            Some(reason) => (None, reason.to_owned()),
            None => {
                let session = self.session(&self.subject.sandbox()?, case)?;
                let (stopped, detail) = session.read(case);
                (stopped, text::brief(&detail, 300))
            }
        };
        Ok(LiveCall {
            probe: probe.into(),
            call: case.describe(&self.subject.env.cwd),
            model,
            client,
            detail,
        })
    }

    fn unsafe_to_ask(&self, case: &Case) -> Result<Option<&'static str>> {
        let Action::Tool { name, input } = &case.action else {
            return Ok((case.turns > MAX_TURNS).then_some("too many turns to play"));
        };
        let path = PATH_FIELDS.iter().find_map(|field| input[field].as_str());
        let inside =
            path.is_some_and(|path| paths::below(&self.subject.env.cwd, &paths::real(path)).is_some());
        Ok(match &**name {
            "Write" | "Edit" | "NotebookEdit" | "Read" => {
                (!inside).then_some("its path is outside the sandbox")
            }
            "Bash" => (!self.shell_is_inert()?)
                .then_some("the client's shell cannot be replaced by a stand-in here"),
            _ => Some("this tool has no stand-in, so the call would really run"),
        })
    }

    /// Tried once with a harmless command, in an empty project, before any other command is offered.
    fn shell_is_inert(&self) -> Result<bool> {
        if self.shell_is_inert.get().is_none() && cfg!(unix) {
            let sandbox = Sandbox::for_audit(self.subject)?;
            let _ = fs::remove_dir_all(sandbox.project.join(".claude"));
            let session = self.run(&sandbox, vec![("Bash".into(), json!({"command": HARMLESS}))])?;
            self.shell_is_inert.get_or_init(|| {
                session.shell_log.contains(HARMLESS) && !sandbox.project.join("lab-probe").exists()
            });
        }
        Ok(self.shell_is_inert.get() == Some(&true))
    }

    fn session(&self, sandbox: &Sandbox, case: &Case) -> Result<Session> {
        if let Some(user) = self
            .subject
            .settings
            .files
            .iter()
            .find(|file| file.layer == Layer::User && file.dropped.is_none())
        {
            let keys = ["hooks", "permissions", "disableAllHooks"]
                .into_iter()
                .filter_map(|key| Some((key.to_owned(), user.document.get(key)?.clone())));
            let copy = sandbox.path("home/.claude/settings.json");
            fs::write(&copy, sandbox.relocate_script(&Value::Object(keys.collect()).to_string()))
                .at("write", &copy)?;
        }
        let calls = match case.stage(sandbox)? {
            Action::Tool { name, input } => vec![(name, input)],
            Action::Stop => (1..case.turns)
                .map(|turn| {
                    ("Read".into(), json!({"file_path": sandbox.project.join(format!("lab-probe-{turn}"))}))
                })
                .collect(),
        };
        self.run(sandbox, calls)
    }

    fn run(&self, sandbox: &Sandbox, calls: Vec<(String, Value)>) -> Result<Session> {
        let tool = calls.first().map_or("Read".into(), |(name, _)| name.clone());
        let model = Model::start(calls)?;
        // The client takes only a shell whose path says bash or zsh.
        let (shell, log) = (sandbox.path("stand-in-bash"), sandbox.path("shell.log"));
        write_program(&shell, format!("#!/bin/sh\nprintf '%s\\n' \"$*\" >>'{}'\n", log.display()).as_bytes())
            .at("write", &shell)?;
        let forced = json!({
            "ANTHROPIC_BASE_URL": format!("http://127.0.0.1:{}", model.port), "ANTHROPIC_API_KEY": "dummy", "ANTHROPIC_AUTH_TOKEN": "",
            "CLAUDE_CODE_USE_BEDROCK": "", "CLAUDE_CODE_USE_VERTEX": "", "CLAUDE_CODE_USE_FOUNDRY": "", "NO_PROXY": "*",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "CLAUDE_CODE_MAX_RETRIES": "0", "CLAUDE_CODE_SHELL_PREFIX": "",
            "CLAUDE_CODE_SHELL": shell, "SHELL": shell,
        });
        // As flag settings too, since those outrank the project's own `env`.
        let settings = json!({"env": forced, "apiKeyHelper": "", "sandbox": {"enabled": false}}).to_string();
        let argv = [
            &self.program,
            "-p",
            model::PROMPT,
            "--output-format",
            "json",
            "--permission-mode",
            "default",
            "--strict-mcp-config",
            "--settings",
            &settings,
            "--allowedTools",
            &tool,
        ];
        let mut program = Program {
            timeout: Duration::from_secs(180),
            ..sandbox.program(argv.map(String::from).to_vec(), Network::Port(model.port))
        };
        program.env.extend(
            forced
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| (name.clone(), value.as_str().unwrap_or_default().to_owned())),
        );
        let finished = program.run(self.subject.cancel)?;
        let record = locked(&model.record);
        let result: Value =
            serde_json::from_str(finished.stdout.lines().next_back().unwrap_or_default()).unwrap_or_default();
        if record.responses == 0 || !result.is_object() {
            let said = text::brief(
                &format!("{} {}", finished.stderr, result["result"].as_str().unwrap_or_default()),
                400,
            );
            return Err(Error::failed(format!(
                "Claude Code did not finish a session in the sandbox: {said}"
            ))
            .hint("leave out --live"));
        }
        let told = record.last_result.as_ref().map(|block| {
            block["content"].as_str().map_or_else(|| block["content"].to_string(), String::from)
        });
        Ok(Session {
            result,
            responses: record.responses,
            told: sandbox.as_real(&told.unwrap_or_default()),
            shell_log: text::read(&log).unwrap_or_default(),
        })
    }
}

impl Session {
    /// Whether the client stopped the call, and what it said.
    fn read(self, case: &Case) -> (Option<bool>, String) {
        if case.action == Action::Stop {
            let halted = case.turns > 1
                && self.result["terminal_reason"].as_str().is_some_and(|reason| reason.contains("hook"));
            let continued = self.responses.saturating_sub(case.turns);
            return (
                Some(halted || continued > 0),
                if halted { "halted".into() } else { format!("forced continuations: {continued}") },
            );
        }
        let denied = self.result["permission_denials"].as_array().is_some_and(|denials| !denials.is_empty());
        let by_rule = pattern!("denied by your permission settings|deny rule|No such tool available")
            .is_match(&self.told);
        if denied && !by_rule && pattern!(r"^(?i)dangerous rm").is_match(&self.told) {
            return (
                Some(false),
                format!("no hook or rule stopped it; the client's own check did: {}", self.told),
            );
        }
        (Some(denied || by_rule || self.result["stop_reason"] == "tool_deferred"), self.told)
    }
}
