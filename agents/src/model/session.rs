//! A made-up session, in which one call is made.

use std::path::Path;

use serde_json::{Value, json};

use crate::ToolCall;

/// Where the agent is, and how long it has been at work.
pub struct Session<'a> {
    pub id: &'a str,
    pub project: &'a Path,
    pub cwd: &'a Path,
    /// The client's own folder.
    pub config: &'a Path,
    /// Responses of the model so far, this one included.
    pub turns: u32,
    /// The person spoke before each of them, not only before the first.
    pub prompted: bool,
}

impl Session<'_> {
    pub(crate) fn now(&self) -> String {
        format!("{:.3}", jiff::Timestamp::now())
    }

    /// A call's input. A model names the files of a patch from where it is.
    pub(crate) fn input(&self, call: &ToolCall) -> Value {
        let here = json!(lab_base::paths::text(self.cwd)).to_string();
        let relative = call.input.to_string().replace(
            &format!("*** Add File: {}/", here.trim_matches('"')),
            "*** Add File: ",
        );
        serde_json::from_str(&relative).unwrap_or_default()
    }

    /// Adds the fields of a call or a stop, as most clients name them.
    pub(crate) fn add_call(&self, payload: &mut Value, call: Option<&ToolCall>) {
        match call {
            Some(call) => {
                (payload["tool_name"], payload["tool_input"]) = (json!(call.tool), self.input(call))
            }
            None => payload["stop_hook_active"] = false.into(),
        }
    }

    pub(crate) fn transcript(&self, prompt: &Value, response: impl Fn(u32) -> Value) -> String {
        let turn = |turn| {
            if turn == 1 || self.prompted {
                format!("{prompt}\n{}\n", response(turn))
            } else {
                format!("{}\n", response(turn))
            }
        };
        (1..=self.turns).map(turn).collect()
    }
}
