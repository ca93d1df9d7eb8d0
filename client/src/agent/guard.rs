//! The hooks that deny: `lab guard`, and that of a condition. They run before every tool call and need no
//! daemon. Exit 2 blocks the call, so every failure ends that way.

use std::io::ErrorKind::NotFound;
use std::io::Write;
use std::path::Path;

use lab_agents::activity::{self, Restrictions};
use lab_agents::hooks;
use lab_agents::model::Client;
use lab_base::text;
use lab_harness::guard;
use lab_protocol::{Cause, Error, Result};

use crate::Answer;

pub fn guard(always_json: bool) -> u8 {
    let decided = std::panic::catch_unwind(|| {
        let (client, call) = hooks::read(&text::read_stdin().map_err(|error| error.to_string())?)?;
        let env = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let decision = guard::decide(
            &call,
            client,
            env.collect(),
            &std::env::current_dir().unwrap_or_default(),
        )?;
        Ok::<_, String>(client.hooks.reply(&decision))
    });
    let (reply, code) = match decided.unwrap_or_else(|_| Err("Lab has a bug".into())) {
        Ok(reply) => (reply, 0),
        Err(cause) => {
            eprintln!(
                "lab guard cannot read this hook call, so it blocks it: {cause}. If this goes on, tell the person to upgrade Lab, \
                 or to remove the `lab guard` hook from the agent's settings, such as {}.",
                Client::usual().files.settings[0]
            );
            (None, 2)
        }
    };
    match reply.or(always_json.then(|| serde_json::json!({}))) {
        Some(reply) if writeln!(std::io::stdout(), "{reply}").is_err() => 2,
        _ => code,
    }
}

pub fn condition(file: &Path) -> Result<Answer> {
    let payload = text::read_stdin()?;
    let rules: Restrictions = match text::read(file) {
        // The task has closed, and the session has not reloaded its settings yet.
        Err(error) if error.kind() == NotFound => return Ok(Answer::Yes),
        text => serde_json::from_str(&text.at("read", file)?).at("read", file)?,
    };
    let unreadable = |cause| Error::failed(format!("cannot read the hook's payload: {cause}"));
    let (_, call) = hooks::read(&payload).map_err(unreadable)?;
    let action = call
        .tool
        .map_or(Err("it names no tool".into()), |(_, action)| action)
        .map_err(unreadable)?;
    let activity = activity::classify(
        &action,
        call.cwd.unwrap_or_default().as_ref(),
        &Vec::from_iter(&rules.markers),
    );
    let Some(objection) = rules.objection(&activity) else {
        return Ok(Answer::Yes);
    };
    eprintln!("{objection}");
    Ok(Answer::Code(2))
}
