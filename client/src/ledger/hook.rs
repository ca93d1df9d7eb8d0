//! `lab hook`: Claude Code's hooks. It passes on names and paths, never what was said, and whatever goes
//! wrong, it exits 0 in time and the agent carries on.

use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc::{
    Sender, {self},
};
use std::time::Duration;

use lab_protocol::ledger::{Details, GetBrief, Happening, Observe};
use lab_protocol::{Checkout, Result};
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
    let seconds = session.context.var("LAB_HOOK_TIMEOUT").and_then(|seconds| seconds.parse().ok());
    let chosen = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let mut last_word = session.json.then(|| json!({}));
    let (mut session, (sender, steps)) = (session.fork(), mpsc::channel());
    std::thread::spawn(move || {
        if let Err(error) = handle(&mut session, &sender) {
            let _ = writeln!(std::io::stderr(), "lab hook: {}", error.message);
        }
    });
    let (began, mut deadline) = (std::time::Instant::now(), DEADLINE);
    while let Ok(step) = steps.recv_timeout(chosen.unwrap_or(deadline).saturating_sub(began.elapsed())) {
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
    let payload: Value = serde_json::from_str(&lab_base::text::read_stdin()?)?;
    let text = |value: &Value| value.as_str().map(String::from);
    let event = payload["hook_event_name"].as_str().unwrap_or_default();
    let kind = match event {
        "SessionStart" => Happening::SessionStarted,
        "UserPromptSubmit" => Happening::AgentStarted,
        "PreToolUse" => Happening::ToolStarted,
        "PostToolUse" => Happening::ToolCompleted,
        "PostToolUseFailure" => Happening::ToolFailed,
        "Stop" => Happening::AgentSettled,
        "SessionEnd" => Happening::SessionShutdown,
        _ => return Ok(()),
    };
    let tell = |context: String| {
        let _ = steps.send(Step::Tell(
            json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": context}}),
        ));
    };
    let project = project(session, payload["cwd"].as_str())?;
    session.context.session = text(&payload["session_id"]);
    session.context.env.clear();
    if kind == Happening::SessionStarted {
        let _ = steps.send(Step::Starting);
        tell(session.call(&GetBrief { project: project.clone() })?.text);
    }
    let (input, tool) = (&payload["tool_input"], text(&payload["tool_name"]));
    let data = Details {
        reason: text(&payload["source"]).or(text(&payload["reason"])),
        tool_call_id: text(&payload["tool_use_id"]),
        target: ["file_path", "notebook_path", "path"].iter().find_map(|key| text(&input[key])),
        tool_name: tool.clone(),
        ..Details::default()
    };
    let is_attempt = |tool: &String| tool.ends_with("lab__build") || tool.ends_with("lab__run");
    let command =
        text(&input["command"]).or(tool.filter(is_attempt)).filter(|_| payload["is_interrupt"] != true);
    session.call(&Observe { project, kind, data, command })?.ask.into_iter().for_each(tell);
    Ok(())
}

/// Where the agent works. Outside git, a `cd` into a subfolder must not begin another project.
fn project(session: &Session, cwd: Option<&str>) -> Result<PathBuf> {
    let cwd = session.context.folder(cwd.unwrap_or("."))?;
    let top = session.context.var("CLAUDE_PROJECT_DIR").and_then(|top| session.context.folder(top).ok());
    let in_git = Checkout::above(&cwd).is_some();
    Ok(top.filter(|top| !in_git && cwd.starts_with(top)).unwrap_or(cwd))
}
