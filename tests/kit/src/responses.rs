//! A scripted OpenAI Responses API on loopback, for the real Codex and Pi.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use crate::claude::Turn;
use crate::{World, wire};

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
    let turn = if n % 2 == 1 {
        Turn::tool(tool, arguments.clone())
    } else {
        Turn::text("done")
    };
    wire::stream(&wire::responses(
        &turn,
        [870 * n, 30 * n, 100 * n, 10 * n],
        &json!("gpt-5.1"),
    ))
}
