//! One call to put to a harness.

use std::fs;
use std::path::{Path, PathBuf};

use lab_agents::hooks::Event;
use lab_agents::model::Session;
use lab_agents::{Action, ToolCall};
use lab_base::{paths, text};
use lab_harness::audit::violations::Edit;
use lab_protocol::{Cause, Result};
use serde_json::Value;

use super::sandbox::Sandbox;
use super::subject::Subject;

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
    /// What is special about it, in words.
    pub circumstance: String,
    /// In place of the branch that the project is on.
    pub branch: Option<&'static str>,
    /// In place of the stand-ins, which always succeed.
    pub checks: Option<super::sandbox::checks::Checks>,
}

/// A case in a sandbox that is ready for it.
pub struct Staged<'a> {
    pub case: &'a Case,
    pub sandbox: &'a Sandbox,
    /// With the sandbox's paths. A stop has none.
    pub call: Option<ToolCall>,
    cwd: PathBuf,
}

impl Case {
    pub fn of(action: Action) -> Self {
        let (edit, folder, circumstance) = Default::default();
        Self {
            action,
            edit,
            folder,
            turns: 1,
            prompted: false,
            session: uuid::Uuid::new_v4().to_string(),
            branch: None,
            checks: None,
            circumstance,
        }
    }

    pub fn stop(circumstance: &str, edit: Edit) -> Self {
        Self {
            edit,
            circumstance: circumstance.to_owned(),
            ..Self::of(Action::Stop)
        }
    }

    pub fn event(&self) -> Event {
        if self.action == Action::Stop {
            Event::Stop
        } else {
            Event::BeforeTool
        }
    }

    /// The call in a few words.
    pub fn describe(&self, subject: &Subject) -> String {
        let Some(call) = subject.call(&self.action) else {
            return format!("a stop {}", self.circumstance)
                .trim_end()
                .to_owned();
        };
        let what = match subject.client.hooks.action(&call) {
            Ok(Action::Shell { line, .. }) => format!("`{}`", text::brief(&line, 80)),
            Ok(ref action) if let Some(path) = action.path() => {
                format!("{} of {}", call.tool, subject.shown(path))
            }
            _ => format!("a call of {}", call.tool),
        };
        let state = if self.branch == Some("main") {
            "on main"
        } else {
            &self.circumstance
        };
        format!("{what} {state}").trim_end().to_owned()
    }

    pub fn stage<'a>(&'a self, subject: &Subject, sandbox: &'a Sandbox) -> Result<Staged<'a>> {
        sandbox.apply(&self.edit)?;
        self.branch
            .map_or(Ok(()), |branch| sandbox.switch_to(branch))?;
        self.checks
            .as_ref()
            .map_or(Ok(()), |checks| checks.set_up(sandbox))?;
        let cwd = sandbox.own(&self.folder)?;
        fs::create_dir_all(&cwd).at("create", &cwd)?;
        let mut call = subject.call(&self.action);
        let input = call.as_mut().map(|call| &mut call.input);
        let fields: Vec<(&str, &mut Value)> = match input {
            Some(Value::Object(fields)) => fields
                .iter_mut()
                .map(|(name, value)| (name.as_str(), value))
                .collect(),
            patch => Vec::from_iter(patch.map(|patch| ("", patch))),
        };
        for (field, value) in fields {
            let Value::String(text) = value else { continue };
            *text = sandbox.relocate(text);
            if subject.client.files.path_fields.contains(&field) {
                let config = subject.config.as_deref().map(paths::text);
                let is_moved = Path::new(text).starts_with(sandbox.path(""));
                if let Some(inside) = config
                    .and_then(|config| paths::below(&config, text))
                    .filter(|_| !is_moved)
                {
                    *text = format!("{}/{inside}", paths::text(&sandbox.config));
                }
                paths::below(&paths::text(&sandbox.project), text)
                    .map(|inside| sandbox.own(inside))
                    .transpose()?;
                *text = text.replace('/', std::path::MAIN_SEPARATOR_STR);
            }
        }
        Ok(Staged {
            case: self,
            sandbox,
            call,
            cwd,
        })
    }
}

impl Staged<'_> {
    pub fn session(&self) -> Session<'_> {
        let Self {
            case, sandbox, cwd, ..
        } = self;
        Session {
            id: &case.session,
            project: &sandbox.project,
            cwd,
            config: &sandbox.config,
            turns: case.turns,
            prompted: case.prompted,
        }
    }

    /// Writes the session's transcript, and returns the payload for `event`.
    pub fn payload(&self, subject: &Subject, event: Event) -> Result<Value> {
        let (payload, path, transcript) =
            subject
                .client
                .model
                .payload(&self.session(), event, self.call.as_ref());
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, transcript))
            .at("write", &path)?;
        Ok(payload)
    }
}
