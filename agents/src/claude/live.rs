//! `claude -p` against a scripted model, which makes the given tool calls, one a response, and then ends its turn.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;

use lab_base::pattern;
use serde_json::{Value, json};

use crate::ToolCall;
use crate::model::{File, Live};

/// What the person says to the agent.
const PROMPT: &str = "Run the selftest.";

#[derive(Default)]
pub struct Script {
    has_no_tools: bool,
    calls: VecDeque<ToolCall>,
    /// How many responses were served.
    responses: u32,
    /// What the client said of the last tool call.
    last_result: Value,
}

impl Live for Script {
    fn command(&self, port: u16, shell: &Path) -> (Vec<String>, BTreeMap<String, String>) {
        let (url, shell) = (format!("http://127.0.0.1:{port}"), shell.to_string_lossy());
        let cleared = [
            "ANTHROPIC_AUTH_TOKEN",
            "CLAUDE_CODE_USE_BEDROCK",
            "CLAUDE_CODE_USE_VERTEX",
            "CLAUDE_CODE_USE_FOUNDRY",
            "CLAUDE_CODE_SHELL_PREFIX",
        ];
        let forced = [
            ("ANTHROPIC_BASE_URL", &*url),
            ("ANTHROPIC_API_KEY", "dummy"),
            ("NO_PROXY", "*"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("CLAUDE_CODE_MAX_RETRIES", "0"),
            ("CLAUDE_CODE_SHELL", &shell),
            ("SHELL", &shell),
        ];
        let env: BTreeMap<String, String> = forced
            .into_iter()
            .chain(cleared.map(|name| (name, "")))
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        // As flag settings too, since those outrank the project's own `env`.
        let settings =
            json!({"env": env, "apiKeyHelper": "", "sandbox": {"enabled": false}}).to_string();
        let tool = self.calls.front().map_or("Read", |call| &call.tool);
        let args = [
            "-p",
            PROMPT,
            "--output-format=json",
            "--permission-mode=default",
            "--strict-mcp-config",
            "--settings",
            &settings,
            "--allowedTools",
            tool,
        ];
        (args.map(String::from).into(), env)
    }

    fn brakes_of(&self, user: &File) -> String {
        let keys = ["hooks", "permissions", "disableAllHooks"].into_iter();
        Value::from_iter(keys.filter_map(|key| Some((key, user.document.get(key)?.clone()))))
            .to_string()
    }

    fn answer(&mut self, url: &str, body: &Value) -> Option<String> {
        (url.split('?').next() == Some("/v1/messages") && self.is_agents(body))
            .then(|| self.respond(body))
    }

    fn outcome(&self, stdout: &str, stop_after: Option<u32>) -> Result<(bool, String), String> {
        let result = super::headless::result(stdout).unwrap_or_default();
        if self.responses == 0 || result.is_null() {
            return Err(result["result"].as_str().unwrap_or_default().to_owned());
        } else if let Some(turns) = stop_after {
            let halted = turns > 1
                && result["terminal_reason"]
                    .as_str()
                    .is_some_and(|reason| reason.contains("hook"));
            let continued = self.responses.saturating_sub(turns);
            return Ok((
                halted || continued > 0,
                if halted {
                    "halted".into()
                } else {
                    format!("forced continuations: {continued}")
                },
            ));
        }
        let told = match &self.last_result["content"] {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            blocks => blocks.to_string(),
        };
        let denied = result["permission_denials"]
            .as_array()
            .is_some_and(|denials| !denials.is_empty());
        let by_rule =
            pattern!("denied by your permission settings|deny rule|No such tool available")
                .is_match(&told);
        if denied && !by_rule && pattern!(r"^(?i)dangerous rm").is_match(&told) {
            return Ok((
                false,
                format!("no hook or rule stopped it; the client's own check did: {told}"),
            ));
        }
        Ok((
            denied || by_rule || result["stop_reason"] == "tool_deferred",
            told,
        ))
    }
}

impl Script {
    pub fn new(calls: Vec<ToolCall>) -> Self {
        Self {
            calls: calls.into(),
            ..Self::default()
        }
    }

    /// The agent's own requests offer tools, unless a rule denies them all. A prompt hook's offer none, and
    /// get no invented verdict.
    fn is_agents(&mut self, request: &Value) -> bool {
        let has_tools = request["tools"]
            .as_array()
            .is_some_and(|tools| tools.len() > 1);
        self.has_no_tools |= !has_tools
            && self.responses == 0
            && request["messages"]
                .to_string()
                .contains(&format!("\"{PROMPT}"));
        has_tools || self.has_no_tools
    }

    fn respond(&mut self, request: &Value) -> String {
        let mut blocks = request["messages"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|message| message["content"].as_array())
            .flatten();
        self.last_result = blocks
            .rfind(|block| block["type"] == "tool_result")
            .cloned()
            .unwrap_or_default();
        self.responses += 1;
        let number = self.responses;
        let (block, delta, reason) = match self.calls.pop_front() {
            Some(ToolCall { tool: name, input }) => (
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
            (
                "content_block_start",
                json!({"index": 0, "content_block": block}),
            ),
            ("content_block_delta", json!({"index": 0, "delta": delta})),
            ("content_block_stop", json!({"index": 0})),
            (
                "message_delta",
                json!({"delta": {"stop_reason": reason}, "usage": usage}),
            ),
            ("message_stop", json!({})),
        ];
        events
            .into_iter()
            .fold(String::new(), |text, (kind, mut event)| {
                event["type"] = kind.into();
                format!("{text}event: {kind}\ndata: {event}\n\n")
            })
    }
}
