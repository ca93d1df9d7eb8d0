//! Is the installed client new enough for the harness that `lab init` writes?

use std::process::{Command, Stdio};
use std::time::Duration;

use lab_agents::model::Client;
use lab_protocol::Context;

const PATIENCE: Duration = Duration::from_secs(5);

/// What it lacks. Nothing if it is not installed, or does not tell its version.
pub fn shortfall(context: &Context) -> Option<String> {
    let client = Client::usual();
    let program = which::which_in(client.agent.id, context.var("PATH"), ".").ok()?;
    let (sender, answer) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        sender.send(
            Command::new(program)
                .arg("--version")
                .stdin(Stdio::null())
                .output(),
        )
    });
    let printed = answer.recv_timeout(PATIENCE).ok()?.ok()?.stdout;
    let lack = Client::full().lacks(&lab_base::text::decode(&printed))?;
    Some(format!("{} {lack}", client.agent.title))
}
