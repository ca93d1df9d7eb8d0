//! `lab hook`: the hook that keeps the ledger. It passes on names and paths, never what was said, and whatever goes
//! wrong, it exits 0 in time and the agent carries on.

use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use lab_agents::Action;
use lab_agents::hooks::{self, Decision, Event};
use lab_base::shell::Dialect;
use lab_protocol::ledger::{Details, GetBrief, Happening, Lines, Location, Observe};
use lab_protocol::{Checkout, Error, Result};
use serde_json::{Value, json};

use crate::Session;

const DEADLINE: Duration = Duration::from_millis(800);
/// A session's start may have to start the daemon, and happens once.
const START_DEADLINE: Duration = Duration::from_millis(1500);

enum Step {
    Starting,
    Tell(Value),
}

pub fn run(session: &Session) {
    let seconds = session
        .context
        .var("LAB_HOOK_TIMEOUT")
        .and_then(|seconds| seconds.parse().ok());
    let chosen = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let mut last_word = session.json.then(|| json!({}));
    let (mut session, (sender, steps)) = (session.fork(), mpsc::channel());
    std::thread::spawn(move || {
        if let Err(error) = handle(&mut session, &sender) {
            let _ = writeln!(std::io::stderr(), "lab hook: {}", error.message);
        }
    });
    let (began, mut deadline) = (std::time::Instant::now(), DEADLINE);
    while let Ok(step) =
        steps.recv_timeout(chosen.unwrap_or(deadline).saturating_sub(began.elapsed()))
    {
        match step {
            Step::Starting => deadline = START_DEADLINE,
            Step::Tell(output) => last_word = Some(output),
        }
    }
    if let Some(output) = last_word {
        let _ = writeln!(std::io::stdout(), "{output}");
    }
}

fn handle(session: &mut Session, steps: &Sender<Step>) -> Result<()> {
    let (client, call) = hooks::read(&lab_base::text::read_stdin()?).map_err(Error::invalid)?;
    let kind = match call.event {
        Event::SessionStart => Happening::SessionStarted,
        Event::Prompt => Happening::AgentStarted,
        Event::BeforeTool if call.tool.is_some() => Happening::ToolStarted,
        Event::AfterTool => Happening::ToolCompleted,
        Event::ToolFailed => Happening::ToolFailed,
        Event::Stop => Happening::AgentSettled,
        Event::SessionEnd => Happening::SessionShutdown,
        _ => return Ok(()),
    };
    let tell = |context: String| {
        client
            .hooks
            .reply(&Decision::Inform(call.event, context))
            .map(|reply| steps.send(Step::Tell(reply)));
    };
    let project = project(session, call.cwd.as_deref(), client.files.root_vars)?;
    session.context.session = call.session;
    if kind == Happening::SessionStarted {
        let _ = steps.send(Step::Starting);
        tell(
            session
                .call(&GetBrief {
                    project: project.clone(),
                })?
                .text,
        );
    }
    let (tool, action) = call
        .tool
        .map(|(tool, action)| (tool, action.unwrap_or(Action::Stop)))
        .unzip();
    let target = action.as_ref().and_then(Action::path).map(String::from);
    let data = Details {
        reason: call.reason,
        tool_call_id: call.call_id,
        target,
        tool_name: tool.clone(),
        ..Details::default()
    };
    let mut step = Observe {
        project,
        kind,
        data,
        command: None,
        powershell: false,
        reads: None,
        changes: Vec::new(),
        subagent: call.subagent,
    };
    match action {
        _ if call.interrupted => {}
        Some(Action::Shell { line, dialect }) => {
            (step.command, step.powershell) = (Some(line), dialect == Dialect::PowerShell)
        }
        Some(Action::Read { path }) => {
            step.reads = Some(Location {
                path,
                lines: call.lines.map(|(first, last)| Lines { first, last }),
            })
        }
        Some(Action::Search {
            folder: Some(path),
            pattern: Some(_),
            ..
        }) => step.reads = Some(Location { path, lines: None }),
        Some(Action::Change { paths }) => step.changes = paths,
        _ => {
            step.command =
                tool.filter(|tool| matches!(hooks::lab_tool(tool), Some("build" | "run")))
        }
    }
    let observed = session.call(&step)?;
    let text: String = observed.tell.into_iter().chain(observed.ask).collect();
    if !text.is_empty() {
        tell(text);
    }
    Ok(())
}

/// Where the agent works. Outside git, a `cd` into a subfolder must not begin another project.
fn project(session: &Session, cwd: Option<&str>, root_vars: &[&str]) -> Result<PathBuf> {
    let cwd = session.context.folder(cwd.unwrap_or("."))?;
    let top = root_vars
        .iter()
        .find_map(|name| session.context.var(name))
        .and_then(|top| session.context.folder(top).ok());
    let in_git = Checkout::above(&cwd).is_some();
    Ok(top
        .filter(|top| !in_git && cwd.starts_with(top))
        .unwrap_or(cwd))
}
