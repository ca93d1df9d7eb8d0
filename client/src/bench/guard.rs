//! The PreToolUse hook of a condition. It needs no daemon, and an error exits 2, which denies the call.

use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use lab_base::text;
use lab_harness::activity::{
    Restrictions, {self},
};
use lab_protocol::{Cause, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::Answer;

#[derive(Deserialize)]
struct Payload {
    tool_name: String,
    tool_input: Value,
    cwd: PathBuf,
}

pub fn run(rules: &Path) -> Result<Answer> {
    let payload = text::read_stdin()?;
    let rules: Restrictions = match text::read(rules) {
        // The task has closed, and the session has not reloaded its settings yet.
        Err(error) if error.kind() == NotFound => return Ok(Answer::Yes),
        text => serde_json::from_str(&text.at("read", rules)?).at("read", rules)?,
    };
    let Payload { tool_name, tool_input, cwd } =
        serde_json::from_str(&payload).cannot("read the hook's payload")?;
    let activity =
        activity::classify(&tool_name, &tool_input, &cwd, &rules.markers.iter().collect::<Vec<_>>());
    let Some(objection) = rules.objection(&activity) else { return Ok(Answer::Yes) };
    eprintln!("{objection}");
    Ok(Answer::Code(2))
}
