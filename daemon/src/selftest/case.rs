//! One call to put to a harness, and the payload and transcript that Claude Code would give its hooks.

use std::fs;

use lab_base::paths;
use lab_harness::audit::violations::Edit;
use lab_harness::claude::{Action, PATH_FIELDS};
use lab_protocol::{Cause, Result};
use serde_json::{Value, json};

use super::sandbox::Sandbox;

const MODEL: &str = "claude-opus-5-6";

#[derive(Debug, Clone)]
pub struct Case {
    /// Its paths are those of the real project.
    pub action: Action,
    /// Made in the sandbox first.
    pub edit: Edit,
    /// Where the agent is, from the project's root.
    pub folder: String,
    /// Responses of the model so far, this one included.
    pub turns: u32,
    /// The person spoke before each of them, not only before the first.
    pub prompted: bool,
    pub session: String,
    /// For a stop: what is special about it, in words.
    pub circumstance: String,
}

impl Case {
    pub fn of(action: Action) -> Self {
        Self {
            action,
            edit: Edit::new(),
            folder: String::new(),
            turns: 1,
            prompted: false,
            session: uuid::Uuid::new_v4().to_string(),
            circumstance: String::new(),
        }
    }

    pub fn stop(circumstance: &str, edit: Edit) -> Self {
        Self { edit, circumstance: circumstance.to_owned(), ..Self::of(Action::Stop) }
    }

    /// The call in a few words.
    pub fn describe(&self, root: &str) -> String {
        match &self.action {
            Action::Stop => format!("a stop {}", self.circumstance).trim_end().to_owned(),
            Action::Tool { name, input } => {
                match (input["command"].as_str(), PATH_FIELDS.iter().find_map(|field| input[field].as_str()))
                {
                    (Some(command), _) => format!("`{}`", lab_base::text::brief(command, 80)),
                    (_, Some(path)) => format!("{name} of {}", paths::below(root, path).unwrap_or(path)),
                    _ => format!("a call of {name}"),
                }
            }
        }
    }

    /// Makes the sandbox ready, and returns the action with the sandbox's paths.
    pub fn stage(&self, sandbox: &Sandbox) -> Result<Action> {
        sandbox.apply(&self.edit)?;
        let folder = sandbox.own(&self.folder)?;
        fs::create_dir_all(&folder).at("create", &folder)?;
        let Action::Tool { name, input } = &self.action else { return Ok(Action::Stop) };
        let mut input = input.clone();
        for (field, value) in input.as_object_mut().into_iter().flatten() {
            let Value::String(text) = value else { continue };
            *text = sandbox.relocate(text);
            if PATH_FIELDS.contains(&field.as_str()) {
                paths::below(&paths::text(&sandbox.project), text)
                    .map(|inside| sandbox.own(inside))
                    .transpose()?;
                *text = if cfg!(windows) { text.replace('/', "\\") } else { text.clone() };
            }
        }
        Ok(Action::tool(name, input))
    }

    /// Writes the session's transcript, and returns the payload for `event`.
    pub fn payload(&self, sandbox: &Sandbox, event: &str, staged: &Action) -> Result<Value> {
        let cwd =
            if self.folder.is_empty() { sandbox.project.clone() } else { sandbox.project.join(&self.folder) };
        let slug = sandbox.project.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let folder = sandbox.path("home/.claude/projects").join(&slug[slug.len().saturating_sub(200)..]);
        let transcript = folder.join(format!("{}.jsonl", self.session));
        fs::create_dir_all(&folder)
            .and_then(|()| fs::write(&transcript, self.transcript(&cwd.to_string_lossy())))
            .at("write", &transcript)?;
        let mut payload = json!({
            "session_id": self.session, "transcript_path": transcript, "cwd": cwd, "prompt_id": uuid::Uuid::new_v4().to_string(),
            "permission_mode": "default", "effort": {"level": "medium"}, "model": MODEL,
            "context_window": {"context_window_size": 1_000_000}, "hook_event_name": event,
        });
        let own = match staged {
            Action::Tool { name, input } => {
                json!({"tool_name": name, "tool_input": input, "tool_use_id": "toolu_probe"})
            }
            Action::Stop => {
                json!({"stop_hook_active": false, "last_assistant_message": "Done.", "background_tasks": [], "session_crons": []})
            }
        };
        own.as_object().into_iter().flatten().for_each(|(key, value)| payload[key] = value.clone());
        Ok(payload)
    }

    fn transcript(&self, cwd: &str) -> String {
        let now = jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%S%.3fZ").to_string();
        let line = |kind: &str, message: Value| {
            let uuid = uuid::Uuid::new_v4().to_string();
            json!({"isSidechain": false, "type": kind, "message": message, "uuid": uuid, "timestamp": now, "cwd": cwd, "sessionId": self.session}).to_string() + "\n"
        };
        let user = |content: Value| line("user", json!({"role": "user", "content": content}));
        let mut text = user("Carry on.".into());
        for turn in 1..=self.turns {
            let (call, is_last) = (format!("toolu_{turn:024}"), turn == self.turns);
            let content = match is_last || self.prompted {
                true => json!({"type": "text", "text": "Done."}),
                false => {
                    json!({"type": "tool_use", "id": call, "name": "Bash", "input": {"command": "true"}})
                }
            };
            let usage = json!({"input_tokens": 10, "output_tokens": 5});
            text += &line(
                "assistant",
                json!({"id": format!("msg_{turn:024}"), "type": "message", "role": "assistant", "model": MODEL, "content": [content], "usage": usage}),
            );
            if !is_last {
                text += &user(if self.prompted {
                    "Carry on.".into()
                } else {
                    json!([{"tool_use_id": call, "type": "tool_result", "content": ""}])
                });
            }
        }
        text
    }
}
