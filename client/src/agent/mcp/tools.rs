//! The tools. Each takes its description and schema from the type of its method's parameters.

use std::sync::Arc;

use lab_protocol::ledger::{Confirm, GetBrief, GetModel, GetStatus, Record, Search, Why};
use lab_protocol::selftest::Selftest;
use lab_protocol::tasks::{
    AddNote, Attempted, BuildTask, CancelAttempt, FinishTask, Intervene, RunTask, SearchApi,
    ShowTask, StartTask,
};
use lab_protocol::{Call, Context, Error, Progress, Project, Result};
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, MetaObject, Tool, ToolAnnotations};
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde_json::{Value, json};

use crate::Session;
use crate::ledger::text;

/// The most bytes of a text, and of a program's output, that go into an agent's context.
const MAX_TEXT: usize = 24_000;
const MAX_OUTPUT: usize = 6000;

type Run = dyn Fn(&mut Session, Value) -> Result<CallToolResult> + Send + Sync;

#[derive(Clone)]
pub struct Entry {
    pub tool: Tool,
    /// One that is not listed can still be called.
    pub is_listed: bool,
    run: Arc<Run>,
}

/// Each listed tool costs tokens in every request, so those of tasks and of .NET are listed only where they serve.
pub fn all(caller: &Context) -> Vec<Entry> {
    let top = Project::of(&caller.folder(".").unwrap_or_default()).worktree;
    let has_tasks = ["lab.toml", lab_protocol::tasks::VIEWS]
        .iter()
        .any(|name| top.join(name).exists());
    let is_dotnet = lab_stacks::Stack::of(&top).any(|stack| stack.name == ".NET");
    let is_asked = caller.var("LAB_MCP_TOOLS") == Some("all");
    let mut tools = of_tasks();
    for entry in &mut tools {
        entry.is_listed = is_asked
            || if entry.tool.name == "api_search" {
                is_dotnet
            } else {
                has_tasks
            };
    }
    [of_the_ledger(), tools].concat()
}

/// The ledger's tools that start no program.
pub fn harmless() -> Vec<String> {
    of_the_ledger()
        .into_iter()
        .filter(|entry| {
            entry
                .tool
                .annotations
                .as_ref()
                .is_some_and(|hints| hints.destructive_hint != Some(true))
        })
        .map(|entry| entry.tool.name.into_owned())
        .collect()
}

fn of_the_ledger() -> Vec<Entry> {
    vec![
        entry::<Record>("record_comprehension_event", |reply, _| data(reply))
            .without("project")
            .always_loaded(),
        entry::<Confirm>("confirm_checkpoint", |reply, _| data(reply))
            .requiring(&["id", "because"]),
        entry::<Why>("why", |found, _| prose(&text::reasons(found)))
            .read_only()
            .always_loaded(),
        entry::<Search>("search_checkpoints", |found, _| {
            prose(&text::matches(found))
        })
        .read_only(),
        entry::<GetBrief>("brief", |brief, _| prose(&brief.text)).read_only(),
        entry::<GetModel>("comprehension", |model, _| prose(&text::model(model)))
            .read_only()
            .always_loaded(),
        entry::<GetStatus>("comprehension_status", |status, _| {
            prose(&text::status(status))
        })
        .read_only()
        .always_loaded(),
        entry::<Selftest>("selftest", |report, _| data(report))
            .requiring(&[])
            .running_programs(),
    ]
}

fn of_tasks() -> Vec<Entry> {
    vec![
        // Under a condition it changes the project's settings, and tries its hooks.
        entry::<StartTask>("inicio", |task, _| data(task))
            .requiring(&["id"])
            .running_programs(),
        // With `vigilar`, an agent could keep its failures from counting toward the cutoff.
        entry::<BuildTask>("build", attempted)
            .requiring(&["id"])
            .without("vigilar")
            .running_programs(),
        entry::<RunTask>("run", attempted)
            .requiring(&["id"])
            .without("vigilar")
            .running_programs(),
        entry::<Intervene>("intervencion", |task, _| data(task)).requiring(&["id", "motivo"]),
        entry::<AddNote>("nota", |task, _| data(task)).requiring(&["id", "texto"]),
        entry::<FinishTask>("fin", |task, _| data(task)).requiring(&["id"]),
        entry::<ShowTask>("show", |task, _| data(task))
            .requiring(&["id"])
            .read_only(),
        entry::<SearchApi>("api_search", |matches, _| data(matches))
            .requiring(&["name"])
            .read_only(),
    ]
}

/// What ends the program of a tool call, if it runs one.
pub fn cancellation(tool: &str, arguments: &JsonObject) -> Option<CancelAttempt> {
    let text = |name: &str| {
        arguments
            .get(name)
            .and_then(Value::as_str)
            .unwrap_or_default()
    };
    let cancel = || CancelAttempt {
        project: text("project").into(),
        id: text("id").into(),
    };
    ["build", "run"].contains(&tool).then(cancel)
}

/// `answer` gets the reply, and the end of what the call's program printed.
fn entry<C: Call>(name: &'static str, answer: fn(&C::Reply, &str) -> CallToolResult) -> Entry {
    let generator = SchemaSettings::draft2020_12()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator();
    let mut schema = generator
        .into_root_schema_for::<C>()
        .as_object()
        .cloned()
        .unwrap_or_default();
    let description = schema
        .shift_remove("description")
        .and_then(|text| Some(text.as_str()?.replace('\n', " ")));
    schema.retain(|key, _| key != "title" && key != "$schema");
    let run = move |session: &mut Session, arguments| {
        let call: C = serde_json::from_value(arguments)
            .map_err(|error| Error::invalid(format!("bad arguments: {error}")))?;
        let mut output = String::new();
        let reply = session.call_with(&call, &mut |progress| {
            if let Progress::Output { text } = progress {
                output.push_str(&text);
                output.drain(..output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT)));
            }
        })?;
        Ok(answer(&reply, &output))
    };
    let hints = ToolAnnotations::new().destructive(false).open_world(false);
    Entry {
        tool: Tool::new(name, description.unwrap_or_default(), schema).with_annotations(hints),
        run: Arc::new(run),
        is_listed: true,
    }
}

impl Entry {
    pub fn call(&self, session: &mut Session, mut arguments: JsonObject) -> Result<CallToolResult> {
        let known = &self.tool.input_schema["properties"];
        if let Some(unknown) = arguments.keys().find(|key| known.get(key).is_none()) {
            return Err(Error::invalid(format!(
                "{} has no parameter `{unknown}`",
                self.tool.name
            )));
        }
        if self.tool.name == "confirm_checkpoint"
            && arguments.get("because").is_none_or(Value::is_null)
        {
            return Err(Error::invalid(
                "confirm_checkpoint needs `because`: the reason that it still holds",
            ));
        }
        if known.get("dir").is_some() {
            arguments.entry("dir").or_insert(json!("."));
        }
        (self.run)(session, arguments.into())
    }

    fn without(mut self, parameter: &str) -> Self {
        Arc::make_mut(&mut self.tool.input_schema)["properties"]
            .as_object_mut()
            .map(|known| known.shift_remove(parameter));
        self
    }

    fn requiring(mut self, parameters: &[&str]) -> Self {
        Arc::make_mut(&mut self.tool.input_schema).insert("required".into(), json!(parameters));
        self
    }

    /// It runs what the project names, outside the agent's sandbox, and so can do anything. A client asks first.
    fn running_programs(mut self) -> Self {
        self.tool.annotations = Some(
            ToolAnnotations::new()
                .read_only(false)
                .destructive(true)
                .open_world(true),
        );
        self
    }

    fn read_only(mut self) -> Self {
        self.tool.annotations = self.tool.annotations.map(|hints| hints.read_only(true));
        self
    }

    /// Some clients otherwise hide a tool until the model searches for it.
    fn always_loaded(mut self) -> Self {
        let keys = lab_agents::AGENTS
            .iter()
            .filter_map(|agent| agent.mcp.always_load);
        self.tool.meta = Some(MetaObject(
            keys.map(|key| (key.into(), json!(true))).collect(),
        ));
        self
    }
}

fn data(reply: &impl Serialize) -> CallToolResult {
    CallToolResult::structured(json!(reply))
}

fn prose(styled: &str) -> CallToolResult {
    let mut text = anstream::adapter::strip_str(styled).to_string();
    if text.len() > MAX_TEXT {
        let (head, tail) = (
            text.floor_char_boundary(MAX_TEXT - 1000),
            text.ceil_char_boundary(text.len() - 900),
        );
        text.replace_range(
            head..tail,
            "\n[… cut short: ask `why` or `search_checkpoints` for the rest …]\n",
        );
    }
    CallToolResult::success(vec![ContentBlock::text(text)])
}

fn attempted(made: &Attempted, output: &str) -> CallToolResult {
    let mut reply = json!(made);
    reply["salida"] = json!(output);
    if made.attempt.ok == Some(false) {
        CallToolResult::structured_error(reply)
    } else {
        CallToolResult::structured(reply)
    }
}
