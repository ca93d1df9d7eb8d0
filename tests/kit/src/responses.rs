//! A scripted OpenAI Responses API on loopback, for the real Codex and Pi.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use crate::World;

/// It answers each prompt with a tool call and then a word.
pub struct Mock {
    server: Arc<Server>,
    served: Arc<Mutex<u64>>,
}

impl Mock {
    /// Arguments that are a text go to a tool that takes code.
    pub fn new(tool: &'static str, arguments: Value) -> Self {
        let mock = Self {
            server: Arc::new(Server::http("127.0.0.1:0").unwrap()),
            served: Arc::default(),
        };
        let (server, served) = (mock.server.clone(), mock.served.clone());
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                std::io::copy(request.as_reader(), &mut std::io::sink()).unwrap();
                let mut n = served.lock().unwrap();
                *n += 1;
                let kind = Header::from_bytes("content-type", "text/event-stream").unwrap();
                request
                    .respond(Response::from_string(events(*n, tool, &arguments)).with_header(kind))
                    .unwrap();
            }
        });
        mock
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.server.server_addr())
    }

    pub fn served(&self) -> u64 {
        *self.served.lock().unwrap()
    }

    /// Has Codex talk to it as `model`, and to nothing else.
    pub fn serve_codex(&self, world: &mut World, model: &str) {
        let config = format!(
            "model = '{model}'\nmodel_provider = 'mock'\nsandbox_mode = 'read-only'\n\
             check_for_update_on_startup = false\nanalytics.enabled = false\nfeatures.plugins = false\n\
             [model_providers.mock]\nname = 'mock'\nbase_url = '{}'\nwire_api = 'responses'\n",
            self.url()
        );
        world.write(world.root.join("codex/config.toml"), config);
        world.set("CODEX_HOME", world.root.join("codex"));
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn events(n: u64, tool: &str, arguments: &Value) -> String {
    let item = match n % 2 {
        1 if arguments.is_string() => {
            json!({"type": "custom_tool_call", "id": format!("fc_{n}"), "call_id": format!("call_{n}"),
                    "name": tool, "input": arguments})
        }
        1 => {
            json!({"type": "function_call", "id": format!("fc_{n}"), "call_id": format!("call_{n}"),
                    "name": tool, "arguments": arguments.to_string()})
        }
        _ => json!({"type": "message", "id": format!("m_{n}"), "role": "assistant",
                    "content": [{"type": "output_text", "text": "done"}]}),
    };
    let usage = json!({
        "input_tokens": 1000 * n, "input_tokens_details": {"cached_tokens": 100 * n, "cache_write_tokens": 30 * n},
        "output_tokens": 10 * n, "output_tokens_details": {"reasoning_tokens": n}, "total_tokens": 1010 * n,
    });
    let id = format!("resp_{n}");
    let events = [
        json!({"type": "response.created", "response": {"id": id}}),
        json!({"type": "response.output_item.added", "output_index": 0, "item": item}),
        json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
        json!({"type": "response.completed", "response": {"id": id, "status": "completed", "usage": usage}}),
    ];
    events
        .map(|event| {
            format!(
                "event: {}\ndata: {event}\n\n",
                event["type"].as_str().unwrap()
            )
        })
        .concat()
}
