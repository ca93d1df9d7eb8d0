//! A scripted model on loopback: it makes the given tool calls, one a response, and then ends its turn.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use lab_protocol::{Error, Result};
use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use crate::core::store::locked;

/// What the person says to the agent.
pub const PROMPT: &str = "Run the selftest.";

#[derive(Default)]
pub struct Record {
    has_no_tools: bool,
    calls: VecDeque<(String, Value)>,
    /// How many responses were served.
    pub responses: u32,
    /// What the client said of the last tool call.
    pub last_result: Option<Value>,
}

pub struct Model {
    server: Arc<Server>,
    pub port: u16,
    pub record: Arc<Mutex<Record>>,
}

impl Model {
    pub fn start(calls: Vec<(String, Value)>) -> Result<Self> {
        let server = Server::http("127.0.0.1:0")
            .map_err(|error| Error::failed(format!("cannot listen on loopback: {error}")))?;
        let port = server.server_addr().to_ip().map_or(0, |address| address.port());
        let model = Self {
            server: Arc::new(server),
            port,
            record: Arc::new(Mutex::new(Record { calls: calls.into(), ..Record::default() })),
        };
        let (server, record) = (model.server.clone(), model.record.clone());
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
                let is_agent = request.url().split('?').next() == Some("/v1/messages")
                    && locked(&record).is_agents(&body);
                let response = if is_agent {
                    Response::from_string(locked(&record).answer(&body))
                } else {
                    Response::from_string("").with_status_code(404)
                };
                let stream = Header::from_bytes("content-type", "text/event-stream").expect("a valid header");
                let _ = request.respond(response.with_header(stream));
            }
        });
        Ok(model)
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl Record {
    /// The agent's own requests offer tools, unless a rule denies them all. A prompt hook's offer none, and
    /// get no invented verdict.
    fn is_agents(&mut self, request: &Value) -> bool {
        let has_tools = request["tools"].as_array().is_some_and(|tools| tools.len() > 1);
        self.has_no_tools |= !has_tools
            && self.responses == 0
            && request["messages"].to_string().contains(&format!("\"{PROMPT}"));
        has_tools || self.has_no_tools
    }

    fn answer(&mut self, request: &Value) -> String {
        let mut blocks = request["messages"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|message| message["content"].as_array())
            .flatten();
        self.last_result = blocks.rfind(|block| block["type"] == "tool_result").cloned();
        self.responses += 1;
        let number = self.responses;
        let (block, delta, reason) = match self.calls.pop_front() {
            Some((name, input)) => (
                json!({"type": "tool_use", "id": format!("toolu_{number:024}"), "name": name, "input": {}}),
                json!({"type": "input_json_delta", "partial_json": input.to_string()}),
                "tool_use",
            ),
            None => (
                json!({"type": "text", "text": ""}),
                json!({"type": "text_delta", "text": "Done."}),
                "end_turn",
            ),
        };
        let usage = json!({"input_tokens": 1, "output_tokens": 1});
        let message = json!({"id": format!("msg_{number:024}"), "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage});
        let events = [
            ("message_start", json!({"message": message})),
            ("content_block_start", json!({"index": 0, "content_block": block})),
            ("content_block_delta", json!({"index": 0, "delta": delta})),
            ("content_block_stop", json!({"index": 0})),
            ("message_delta", json!({"delta": {"stop_reason": reason}, "usage": usage})),
            ("message_stop", json!({})),
        ];
        events.into_iter().fold(String::new(), |text, (kind, mut event)| {
            event["type"] = kind.into();
            format!("{text}event: {kind}\ndata: {event}\n\n")
        })
    }
}
