//! `--live`: puts a call to the installed client, in a sandbox, with a scripted model and a dummy key.
//!
//! The client's shell is a stand-in that runs nothing, so a command that no guard stops does no harm.

use std::fs;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use lab_agents::model::{Layer, Live};
use lab_agents::{Action, Agent};
use lab_base::shell::Dialect;
use lab_base::{paths, text};
use lab_protocol::selftest::LiveCall;
use lab_protocol::{Cause, Error, Result};
use tiny_http::{Header, Response, Server};

use super::case::Case;
use super::sandbox::Sandbox;
use super::subject::Subject;
use crate::core::process::{Network, Program, write_program};
use crate::core::store::locked;

/// The most responses that are played to the real client.
const MAX_TURNS: u32 = 500;
const HARMLESS: &str = "touch lab-probe";
const SHELL_LOG: &str = "shell.log";

pub struct Installed<'s> {
    subject: &'s Subject<'s>,
    program: String,
    pub version: String,
    /// Whether the stand-in was seen to get the client's shell commands.
    shell_is_inert: OnceLock<bool>,
}

impl<'s> Installed<'s> {
    pub fn find(subject: &'s Subject<'s>) -> Result<Self> {
        let Agent { id, title, .. } = subject.client.agent;
        if !subject.client.is_usual() {
            return Err(
                Error::invalid(format!("--live cannot ask {title}")).hint("leave out --live")
            );
        }
        let program =
            which::which_in(id, Some(&subject.caller.path), &subject.root).map_err(|_| {
                Error::failed(format!("--live needs {title}, and `{id}` is not on PATH"))
                    .hint("install it, or leave out --live")
            })?;
        let (program, sandbox) = (
            program.to_string_lossy().into_owned(),
            Sandbox::for_audit(subject)?,
        );
        let asked = sandbox
            .program(vec![program.clone(), "--version".into()], Network::None)
            .run(subject.cancel)?;
        if !asked.succeeded() {
            return Err(Error::failed(format!(
                "`{id} --version` failed in the sandbox: {}",
                text::brief(&asked.stderr, 300)
            )));
        }
        Ok(Self {
            subject,
            program,
            version: asked.stdout.trim().to_owned(),
            shell_is_inert: OnceLock::new(),
        })
    }

    pub fn compare(&self, probe: &str, case: &Case, model: Option<bool>) -> Result<LiveCall> {
        let (client, detail) = match self.unsafe_to_ask(case)? {
            Some(reason) => (None, reason.to_owned()),
            None => {
                let (stopped, detail) = self.run(&self.subject.sandbox()?, case, true)?;
                (Some(stopped), text::brief(&detail, 300))
            }
        };
        Ok(LiveCall {
            probe: probe.into(),
            call: case.describe(self.subject),
            model,
            client,
            detail,
        })
    }

    fn unsafe_to_ask(&self, case: &Case) -> Result<Option<&'static str>> {
        let hooks = self.subject.client.hooks;
        let Some(call) = self.subject.call(&case.action) else {
            return Ok((case.turns > MAX_TURNS).then_some("too many turns to play"));
        };
        Ok(match hooks.action(&call) {
            Ok(action @ (Action::Change { .. } | Action::Read { .. })) => {
                let inside = paths::below(
                    &self.subject.env.cwd,
                    &paths::real(action.path().unwrap_or("/")),
                )
                .is_some();
                (!inside).then_some("its path is outside the sandbox")
            }
            Ok(Action::Shell {
                dialect: Dialect::Bash,
                ..
            }) if call.tool == self.subject.client.files.shell => (!self.shell_is_inert()?)
                .then_some("the client's shell cannot be replaced by a stand-in here"),
            _ => Some("this tool has no stand-in, so the call would really run"),
        })
    }

    /// Tried once with a harmless command, in an empty project, before any other command is offered.
    fn shell_is_inert(&self) -> Result<bool> {
        if self.shell_is_inert.get().is_none() && cfg!(unix) {
            let sandbox = Sandbox::for_audit(self.subject)?;
            let _ = fs::remove_dir_all(sandbox.project.join(self.subject.client.files.folder));
            self.run(&sandbox, &Case::of(Action::bash(HARMLESS)), false)?;
            let logged =
                text::read(&sandbox.path(SHELL_LOG)).is_ok_and(|log| log.contains(HARMLESS));
            self.shell_is_inert
                .get_or_init(|| logged && !sandbox.project.join("lab-probe").exists());
        }
        Ok(self.shell_is_inert.get() == Some(&true))
    }

    /// Whether the client stopped the call, and what it said.
    fn run(
        &self,
        sandbox: &Sandbox,
        case: &Case,
        with_users_brakes: bool,
    ) -> Result<(bool, String)> {
        let Subject {
            client, settings, ..
        } = self.subject;
        let read = |turn| Action::Read {
            path: paths::text(&sandbox.project.join(format!("lab-probe-{turn}"))),
        };
        let earlier = (1..case.turns).filter_map(|turn| client.hooks.call(&read(turn)));
        let live = lab_agents::model::Client::full().live(
            earlier
                .chain(case.stage(self.subject, sandbox)?.call)
                .collect(),
        );
        if with_users_brakes
            && let Some(user) = settings
                .files
                .iter()
                .find(|file| file.layer == Layer::User && file.dropped.is_none())
        {
            let copy = sandbox.config.join(client.files.user_settings);
            fs::write(&copy, sandbox.relocate_script(&live.brakes_of(user))).at("write", &copy)?;
        }
        // The client takes only a shell whose path says bash or zsh.
        let shell = sandbox.path("stand-in-bash");
        let script = format!(
            "#!/bin/sh\nprintf '%s\\n' \"$*\" >>'{}'\n",
            sandbox.path(SHELL_LOG).display()
        );
        write_program(&shell, script.as_bytes()).at("write", &shell)?;
        let server = Server::http("127.0.0.1:0")
            .map_err(|error| Error::failed(format!("cannot listen on loopback: {error}")))?;
        let port = server
            .server_addr()
            .to_ip()
            .map_or(0, |address| address.port());
        let (args, env) = live.command(port, &shell);
        let argv = [vec![self.program.clone()], args].concat();
        let mut program = Program {
            timeout: Duration::from_secs(180),
            ..sandbox.program(argv, Network::Port(port))
        };
        program.env.extend(env);
        let live = Mutex::new(live);
        let finished = std::thread::scope(|scope| {
            scope.spawn(|| serve(&server, &live));
            let finished = program.run(self.subject.cancel);
            server.unblock();
            finished
        })?;
        let outcome = locked(&live).outcome(
            &finished.stdout,
            (case.action == Action::Stop).then_some(case.turns),
        );
        outcome
            .map(|(stopped, said)| (stopped, sandbox.as_real(&said)))
            .map_err(|said| {
                let said = text::brief(&format!("{} {said}", finished.stderr), 400);
                Error::failed(format!(
                    "{} did not finish a session in the sandbox: {said}",
                    client.agent.title
                ))
                .hint("leave out --live")
            })
    }
}

fn serve(server: &Server, live: &Mutex<Box<dyn Live>>) {
    for mut request in server.incoming_requests() {
        let body = serde_json::from_reader(request.as_reader()).unwrap_or_default();
        let answer = locked(live).answer(request.url(), &body);
        let status = if answer.is_some() { 200 } else { 404 };
        let stream =
            Header::from_bytes("content-type", "text/event-stream").expect("a valid header");
        let _ = request.respond(
            Response::from_string(answer.unwrap_or_default())
                .with_status_code(status)
                .with_header(stream),
        );
    }
}
