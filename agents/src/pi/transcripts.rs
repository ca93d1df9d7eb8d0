//! Pi's sessions.

use std::path::{Path, PathBuf};

use lab_protocol::Context;
use regex::bytes::Regex;
use serde::Deserialize;

use crate::Action;
use crate::hooks::HookDialect;
use crate::model::written::Syntax;
use crate::model::{File, Layer};
use crate::transcripts::facts::{Counts, Response, Source, key};
use crate::transcripts::json::{Object, Raw, each_entry};
use crate::transcripts::{CallSite, Reader, Returned, Transcripts, line_pattern};

/// Also the `message` inside one, which has some of the same fields.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Entry<'a> {
    r#type: Raw<'a>,
    id: Raw<'a>,
    timestamp: Raw<'a>,
    cwd: Raw<'a>,
    model_id: Raw<'a>,
    message: Object<Box<Entry<'a>>>,
    role: Raw<'a>,
    model: Raw<'a>,
    thinking_level: Raw<'a>,
    content: Raw<'a>,
    tool_call_id: Raw<'a>,
    is_error: Raw<'a>,
    usage: Object<Usage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Usage<'a> {
    input: Raw<'a>,
    cache_write: Raw<'a>,
    cache_write1h: Raw<'a>,
    cache_read: Raw<'a>,
    output: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ToolCall<'a> {
    id: Raw<'a>,
    name: Raw<'a>,
    arguments: Raw<'a>,
}

impl Transcripts for super::Pi {
    fn folders(&self, caller: &Context) -> Vec<PathBuf> {
        let usual = || {
            let home = super::AGENT.folder(caller)?;
            let file = File::read(
                &home,
                Layer::User,
                &home.join("settings.json"),
                Syntax::LooseJson,
            );
            let settings = file.map(|file| file.document).unwrap_or_default();
            settings["sessionDir"]
                .as_str()
                .map_or(Ok(home.join("sessions")), |own| caller.path(own))
        };
        caller
            .var("PI_CODING_AGENT_SESSION_DIR")
            .map_or_else(usual, |given| caller.path(given))
            .into_iter()
            .collect()
    }

    fn trees(&self, _: &Path) -> &'static [&'static str] {
        &[""]
    }

    fn pattern(&self, _: &Reader) -> &'static Regex {
        line_pattern!(r#"(usage|session|model_change|toolResult)""#)
    }

    fn read(&self, reader: &mut Reader, line: &str, finished: bool) {
        each_entry(line, finished, |entry| read(reader, entry));
    }
}

fn read(reader: &mut Reader, entry: Entry) {
    let at = reader.time(entry.timestamp);
    let body = entry.message.0.as_deref().unwrap_or(&entry);
    if entry.r#type.is("session") {
        reader.memory.session = entry.id.string().unwrap_or_default();
        reader.memory.cwd = entry.cwd.string().unwrap_or_default();
    }
    if let Some(model) = entry
        .model_id
        .string()
        .or(body.model.string().filter(|_| body.role.is("assistant")))
    {
        reader.memory.model = model;
    }
    let (session, cwd) = (reader.memory.session.clone(), reader.memory.cwd.clone());
    let site = CallSite {
        session: &session,
        cwd: &cwd,
        at,
    };
    if let Some(id) = body
        .tool_call_id
        .text()
        .filter(|_| reader.memory.follows_calls)
    {
        let exit_code = (!body.is_error.is_true()).then_some(0);
        // A command that ran and failed says so at its end. Any other error is a refusal.
        let ran = lab_base::pattern!(
            r"Command (?:exited with code|timed out after|aborted|terminated without).*\s*\z"
        );
        let stopped = exit_code.is_none() && !ran.is_match(&body.content.all_text());
        reader.call_ended(
            &id,
            Returned {
                output: body.content,
                exit_code,
                stopped,
            },
            site,
        );
    }
    let Some(usage) = &body.usage.0 else { return };
    let counts = Counts {
        input: usage.input.count(),
        cache_write: usage.cache_write.count(),
        cache_write_1h: usage.cache_write1h.count().min(usage.cache_write.count()),
        cache_read: usage.cache_read.count(),
        output: usage.output.count(),
        searches: 0,
    };
    // A request that failed is recorded with zeros.
    if counts.tokens() == 0 {
        return;
    }
    // Ids are short, and unique only in a session. A fork copies both the id and the time.
    let key = key(&[b"pi", entry.id.json().as_bytes(), &at.to_le_bytes()]);
    if reader.wants_calls(at) {
        for call in body.content.objects::<ToolCall>() {
            if let (Some(id), Some(name)) = (call.id.text(), call.name.text()) {
                let made = crate::ToolCall {
                    tool: name.into(),
                    input: call.arguments.value(),
                };
                let call = reader.call(
                    (&id, &made.tool.clone()),
                    Some(key),
                    &[super::Pi.action(&made).unwrap_or(Action::Other(made))],
                    site,
                );
                reader.facts.calls.push(call);
            }
        }
    }
    let name = body
        .model
        .string()
        .unwrap_or_else(|| reader.memory.model.clone());
    let (is_summary, turn) = (entry.r#type.is("compaction"), !body.role.is("toolResult"));
    reader.add(
        (turn && !is_summary).then_some(""),
        Response {
            rebuilt: None,
            key,
            at,
            thread: reader.facts.thread(&session, &cwd, false),
            born: reader.born,
            model: reader.facts.model(
                &name,
                &body.thinking_level.text().unwrap_or_default(),
                false,
                false,
            ),
            counts,
            source: Source::Main,
            turn,
        },
    );
    if is_summary {
        reader.summarised("");
    }
}

#[cfg(test)]
mod tests {
    use crate::Agent;
    use crate::transcripts::{Interest, file};

    #[test]
    fn a_refused_call_is_told_from_one_that_ran_and_failed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("session.jsonl");
        for (text, is_error, stopped) in [
            ("ok", false, false),
            ("no\n\nCommand exited with code 1", true, false),
            ("Command timed out after 5 seconds", true, false),
            (
                "`git reset --hard` discards uncommitted changes.",
                true,
                true,
            ),
        ] {
            let call = serde_json::json!({"type": "message", "id": "1", "message": {"role": "assistant", "usage": {"input": 1},
                "content": [{"type": "toolCall", "id": "c", "name": "bash", "arguments": {"command": "ls"}}]}});
            let result = serde_json::json!({"type": "message", "id": "2", "message": {"role": "toolResult", "toolCallId": "c",
                "isError": is_error, "content": [{"type": "text", "text": text}]}});
            std::fs::write(&path, format!("{call}\n{result}\n")).unwrap();
            let format = Agent::named("pi").unwrap().transcripts;
            let read = file::read(format, &path, None, &Interest::default(), &mut Vec::new());
            let calls = read.unwrap().facts.calls;
            let ended = calls.iter().find(|call| call.ended.is_some()).unwrap();
            assert_eq!(ended.stopped, stopped, "{text}");
        }
    }
}
