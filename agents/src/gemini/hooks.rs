//! Its events, its tools, and the replies that it reads.

use serde_json::Value;

use super::Gemini;
use crate::hooks::{Decision, Event, HookCall, HookDialect, Payload, plain_reply};
use crate::tools::{Does, OWN_SHELL, Tool};
use crate::transcripts::lines::{Turn, turns};

const FOLDER: &[&str] = &["dir_path", "path"];
const TOOLS: &[Tool] = &[
    Tool::new("run_shell_command", Does::Run(OWN_SHELL), &["command"]),
    Tool::new("write_file", Does::Change("content"), &["file_path"]),
    Tool::new("replace", Does::Change("new_string"), &["file_path"])
        .like(r#"{"file_path": "", "old_string": "", "new_string": "", "instruction": "probe"}"#),
    Tool::new("read_file", Does::Read, &["file_path", "absolute_path"]),
    Tool::new("read_many_files", Does::ReadMany, &["include", "paths"]),
    Tool::new("glob", Does::List, FOLDER),
    Tool::new("list_directory", Does::List, FOLDER),
    Tool::new("grep_search", Does::Grep("include_pattern"), FOLDER),
    Tool::new("search_file_content", Does::Grep("include"), FOLDER),
    Tool::new("web_fetch", Does::Web, &["prompt"]),
    Tool::new("google_web_search", Does::Web, &[]),
    Tool::new("ask_user", Does::Ask, &[]),
];

impl HookDialect for Gemini {
    /// Copilot's payloads have a time too, and at a session's start and end no transcript.
    fn sent(&self, payload: &Payload) -> bool {
        match payload
            .hook_event_name
            .as_deref()
            .map(|name| self.event(name))
        {
            Some(Event::SessionStart | Event::SessionEnd) => {
                !payload.timestamp.is_absent() && !payload.transcript_path.is_absent()
            }
            event => event.is_some_and(|event| event != Event::Other),
        }
    }

    fn events(&self) -> &'static [(&'static str, Event)] {
        &[
            ("SessionStart", Event::SessionStart),
            ("BeforeAgent", Event::Prompt),
            ("BeforeTool", Event::BeforeTool),
            ("AfterTool", Event::AfterTool),
            ("AfterAgent", Event::Stop),
            ("SessionEnd", Event::SessionEnd),
        ]
    }

    fn tools(&self) -> &'static [Tool] {
        TOOLS
    }

    fn reply(&self, decision: &Decision) -> Option<Value> {
        plain_reply(self, decision)
    }

    fn turns(&self, call: &HookCall, limit: u32, _: Option<&str>) -> u32 {
        let kind = |line: &Value| match line["type"].as_str() {
            Some("gemini") => Turn::Response(line["id"].to_string()),
            Some("user") if line["content"][0]["functionResponse"].is_null() => Turn::Person,
            _ => Turn::Neither,
        };
        call.transcript
            .as_deref()
            .map_or(0, |path| turns(path, limit, kind))
    }
}
