//! The real Claude Code client, offline: a cleared environment, a dummy key and a scripted model on
//! loopback. Tool calls in the script really run, so keep them harmless.

use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use crate::wire::{self, unique};
use crate::{Output, World, tool};

/// One response of the model.
#[derive(Clone, Default)]
pub struct Turn {
    /// Tool names and inputs. With none, the model ends its turn.
    pub tools: Vec<(String, Value)>,
    pub text: Option<String>,
    /// Serve this only in a conversation whose first user message holds the text, such as a subagent's.
    pub first: String,
    /// Answer with this HTTP error.
    pub status: Option<u16>,
}

impl Turn {
    pub fn tool(name: &str, input: Value) -> Self {
        Self {
            tools: vec![(name.to_owned(), input)],
            ..Self::default()
        }
    }

    pub fn bash(command: &str) -> Self {
        Self::tool("Bash", json!({"command": command}))
    }

    pub fn text(text: &str) -> Self {
        Self {
            text: Some(text.to_owned()),
            ..Self::default()
        }
    }

    #[must_use]
    pub fn in_conversation(self, first: &str) -> Self {
        Self {
            first: first.to_owned(),
            ..self
        }
    }
}

#[derive(Default)]
struct Record {
    script: Vec<Turn>,
    requests: Vec<Value>,
    served: Vec<[u64; 4]>,
    pause: std::time::Duration,
    /// A request that offers no tools, as for a title, takes no turn and costs nothing.
    asides_are_free: bool,
}

/// A model that plays a script, and says "done" once it runs out.
pub struct Model {
    server: Arc<Server>,
    record: Arc<Mutex<Record>>,
}

impl Model {
    pub fn new(script: Vec<Turn>) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").unwrap());
        let record = Arc::new(Mutex::new(Record {
            script,
            ..Record::default()
        }));
        let (listener, shared) = (server.clone(), record.clone());
        std::thread::spawn(move || {
            listener
                .incoming_requests()
                .for_each(|request| answer(request, &shared))
        });
        Self { server, record }
    }

    /// Takes a moment over each response, as a real model does. The client writes its transcript some tens
    /// of milliseconds late, so an instant model can be a whole turn ahead of it.
    #[must_use]
    pub fn unhurried(self) -> Self {
        self.record.lock().unwrap().pause = std::time::Duration::from_millis(700);
        self
    }

    /// Its address, for a client other than Claude Code.
    pub(crate) fn url(&self) -> String {
        self.record.lock().unwrap().asides_are_free = true;
        format!("http://{}", self.server.server_addr())
    }

    /// The variables that point the client at this model and keep it off the network.
    pub fn env(&self) -> [(&'static str, String); 4] {
        [
            (
                "ANTHROPIC_BASE_URL",
                format!("http://{}", self.server.server_addr()),
            ),
            ("ANTHROPIC_API_KEY", "dummy".into()),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
            ("SHELL", "/bin/bash".into()),
        ]
    }

    /// `claude -p PROMPT` in the world's project. Add `--allowedTools=…` and run it.
    pub fn client(&self, world: &World, prompt: &str) -> Command {
        let mut command = world.command(tool("LAB_TEST_CLAUDE"));
        command.envs(self.env()).args([
            "-p",
            prompt,
            "--output-format",
            "json",
            "--permission-mode",
            "default",
        ]);
        command
    }

    /// Runs one session with the given tools approved, and returns what the client printed.
    #[track_caller]
    pub fn run(&self, world: &World, allowed_tools: &str) -> Value {
        Output::of(
            self.client(world, "go")
                .arg(format!("--allowedTools={allowed_tools}")),
        )
        .exits(0)
        .json()
    }

    pub fn requests(&self) -> Vec<Value> {
        self.record.lock().unwrap().requests.clone()
    }

    /// Input, cache write, cache read and output of each response, in order. No two responses are alike.
    pub fn served(&self) -> Vec<[u64; 4]> {
        self.record.lock().unwrap().served.clone()
    }

    /// Every `tool_result` block that the client sent back, once each.
    pub fn tool_results(&self) -> Vec<Value> {
        let mut results: Vec<Value> = Vec::new();
        for request in self.requests() {
            let messages = request["messages"].as_array().into_iter().flatten();
            for block in messages
                .filter_map(|message| message["content"].as_array())
                .flatten()
            {
                if block["type"] == "tool_result"
                    && results
                        .iter()
                        .all(|seen| seen["tool_use_id"] != block["tool_use_id"])
                {
                    results.push(block.clone());
                }
            }
        }
        results
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn answer(mut request: tiny_http::Request, record: &Mutex<Record>) {
    let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
    let mut record = record.lock().unwrap();
    std::thread::sleep(record.pause);
    let api = wire::api(request.url());
    let offers_tools = body["tools"].get(0).is_some() || body["input"][0].get("tools").is_some();
    let is_aside = record.asides_are_free && !offers_tools;
    let turn = if api.is_some() && is_aside {
        Turn::text("done")
    } else if api.is_some() {
        let first = body["messages"][0].to_string();
        record.requests.push(body.clone());
        let next = record
            .script
            .iter()
            .position(|turn| first.contains(&turn.first));
        next.map_or_else(|| Turn::text("done"), |index| record.script.remove(index))
    } else {
        Turn {
            status: Some(404),
            ..Turn::default()
        }
    };
    let (status, kind, text) = if let Some(status) = turn.status {
        let error =
            json!({"type": "error", "error": {"type": "api_error", "message": "scripted error"}});
        (status, "application/json", error.to_string())
    } else {
        let n = record.served.len() as u64 + 1;
        let writes = u64::from(!request.url().contains("enerateContent"));
        let counts =
            [3 * n, 101 * n * writes, 1009 * n, 17 * n].map(|count| count * u64::from(!is_aside));
        record.served.extend((!is_aside).then_some(counts));
        let events = api.unwrap_or(wire::messages)(&turn, counts, &body["model"]);
        (200, "text/event-stream", wire::stream(&events))
    };
    drop(record);
    let header = |name: &str, value: &str| Header::from_bytes(name, value).unwrap();
    let response = Response::from_string(text)
        .with_status_code(status)
        .with_header(header("content-type", kind));
    let _ = request.respond(response.with_header(header("request-id", &unique("req"))));
}
