//! `lab statusline`: one line for the foot of Claude Code.

use std::io::IsTerminal;
use std::path::PathBuf;

use lab_protocol::Result;
use lab_protocol::selftest::{GetStatus, Harness};
use lab_protocol::tasks::{OpenTasks, ShowTask, Task};
use lab_protocol::usage::{LatestRebuild, Rebuild};
use serde::Serialize;

use crate::output::{self, count};
use crate::usage::dollars;
use crate::{Answer, Session};

pub const EXAMPLES: &str = r#"Examples:
  lab statusline    ELM-01 C0 · 2 builds, 1 run · $0.42 · brakes ok: 5 MUERDE

In .claude/settings.json:
  "statusLine": {"type": "command", "command": "lab statusline"}"#;

#[derive(Serialize)]
struct Status {
    /// The newest open task of this worktree.
    task: Option<Task>,
    open_tasks: usize,
    brakes: Option<Harness>,
    /// Among the session's last few requests.
    rebuild: Option<Rebuild>,
}

pub fn run(session: &mut Session) -> Result<Answer> {
    // A client runs this wherever it was started, and says on stdin where the agent is now.
    let payload = if std::io::stdin().is_terminal() {
        String::new()
    } else {
        lab_base::text::read_stdin()?
    };
    let (named, own) = lab_agents::hooks::read(&payload)
        .map(|(_, call)| (call.cwd.map(PathBuf::from), call.session))
        .unwrap_or_default();
    let folder = named.filter(|folder| folder.is_dir()).unwrap_or(".".into());
    match status(session, folder, own) {
        Ok(status) => session.show(&status, as_text)?,
        Err(error) if session.json => return Err(error),
        // Claude Code shows nothing for a command that fails.
        Err(error) => session.show(&(), |()| {
            output::red(output::plain(&format!("lab: {}", error.message)))
        })?,
    }
    Ok(Answer::Yes)
}

fn status(session: &mut Session, folder: PathBuf, own: Option<String>) -> Result<Status> {
    let tasks = session.call(&OpenTasks {
        project: folder.clone(),
    })?;
    // Only this call reads what is new in the task's transcripts.
    let show = |task: &Task| ShowTask {
        project: folder.clone(),
        id: task.id.clone(),
        trial: None,
    };
    let task = tasks
        .first()
        .map(|task| session.call(&show(task)))
        .transpose()?;
    let brakes = session
        .call(&GetStatus {
            dir: Some(folder),
            cached: true,
        })?
        .harnesses
        .pop();
    let rebuild = own
        .or(session.context.session.clone())
        .map(|own| session.call(&LatestRebuild { session: own }))
        .transpose()?
        .flatten();
    Ok(Status {
        rebuild,
        open_tasks: tasks.len(),
        task,
        brakes,
    })
}

fn as_text(status: &Status) -> String {
    let mut parts = Vec::new();
    match &status.task {
        None => parts.push("no open task".to_owned()),
        Some(task) => {
            let others = if status.open_tasks > 1 {
                format!(" (+{})", status.open_tasks - 1)
            } else {
                String::new()
            };
            parts.push(format!(
                "{} {}{others}",
                output::plain(&task.id),
                task.condition
            ));
            parts.push(format!(
                "{}, {}",
                count(task.builds.unwrap_or(0) as usize, "build"),
                count(task.runs.unwrap_or(0) as usize, "run")
            ));
            parts.push(match (task.cost_usd, task.tokens) {
                (Some(cost), _) => dollars(cost),
                (None, Some(tokens @ 1..)) => {
                    format!("{} tokens, unpriced", output::thousands(tokens))
                }
                (None, _) => "no tokens yet".into(),
            });
        }
    }
    if let Some(rebuild) = &status.rebuild {
        let cost = rebuild
            .cost_usd
            .map_or(String::new(), |cost| format!(", {}", dollars(cost)));
        parts.push(format!(
            "cache rebuilt ({}): {} tokens{cost}",
            lab_protocol::study::word(rebuild.reason),
            output::thousands(rebuild.tokens)
        ));
    }
    parts.push(
        match status
            .brakes
            .as_ref()
            .filter(|brakes| brakes.checked.is_some() || !brakes.failing.is_empty())
        {
            None => "brakes untested".into(),
            Some(Harness { failing, .. }) if !failing.is_empty() => {
                format!("brakes RED: {} is failing", output::plain(&failing[0].name))
            }
            Some(brakes) if brakes.ok => format!("brakes ok: {} MUERDE", brakes.biting),
            Some(brakes) if !brakes.untested.is_empty() => {
                "brakes changed since their selftest".into()
            }
            Some(_) => "brakes RED: run lab selftest".into(),
        },
    );
    parts.join(" · ")
}
