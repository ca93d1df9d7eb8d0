//! Its chats. A response is written again each time one of its tool calls moves on.

use std::path::{Path, PathBuf};

use lab_protocol::Context;
use regex::bytes::Regex;
use serde::Deserialize;

use super::{AGENT, FILES, Gemini};
use crate::hooks::HookDialect;
use crate::transcripts::facts::{Counts, key};
use crate::transcripts::json::{Object, Raw, each_entry};
use crate::transcripts::{CallSite, Owner, Reader, Returned, Transcripts, line_pattern};
use crate::{Action, ToolCall};

/// Also a tool call inside one, and a `$set`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Entry<'a> {
    session_id: Raw<'a>,
    id: Raw<'a>,
    timestamp: Raw<'a>,
    model: Raw<'a>,
    tokens: Object<Tokens<'a>>,
    tool_calls: Raw<'a>,
    name: Raw<'a>,
    args: Raw<'a>,
    status: Raw<'a>,
    result: Raw<'a>,
    #[serde(rename = "$set")]
    set: Object<Box<Entry<'a>>>,
    messages: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Tokens<'a> {
    input: Raw<'a>,
    cached: Raw<'a>,
    tool: Raw<'a>,
    output: Raw<'a>,
    thoughts: Raw<'a>,
}

impl Transcripts for Gemini {
    fn folders(&self, caller: &Context) -> Vec<PathBuf> {
        AGENT.folder(caller).into_iter().collect()
    }

    fn trees(&self, _: &Path) -> &'static [&'static str] {
        &[FILES.transcripts]
    }

    /// Earlier releases kept a chat as one JSON document.
    fn holds(&self, path: &Path) -> bool {
        chats(path).is_some()
            && path
                .extension()
                .is_some_and(|end| end == "jsonl" || end == "json")
    }

    /// A subagent's chat is in a folder that is named for its parent.
    fn owner(&self, path: &Path) -> Owner {
        let parent = path
            .parent()
            .filter(|folder| !folder.ends_with("chats"))
            .and_then(Path::file_name);
        Owner {
            session: parent.unwrap_or_default().to_string_lossy().into_owned(),
            subagent: parent.is_some(),
            summarises: false,
        }
    }

    fn is_lines(&self, path: &Path) -> bool {
        path.extension().is_none_or(|end| end != "json")
    }

    fn read_whole(&self, reader: &mut Reader) -> std::io::Result<()> {
        // One that is being written is read again when it next changes.
        if let Ok(chat) =
            serde_json::from_str(&lab_base::text::decode(&std::fs::read(reader.path)?))
        {
            read(reader, &chat);
        }
        Ok(())
    }

    fn pattern(&self, _: &Reader) -> &'static Regex {
        line_pattern!(r#"(tokens|sessionId)""#)
    }

    fn read(&self, reader: &mut Reader, line: &str, finished: bool) {
        each_entry(line, finished, |entry| read(reader, &entry));
    }
}

fn chats(path: &Path) -> Option<&Path> {
    path.ancestors()
        .skip(1)
        .take(3)
        .find(|folder| folder.ends_with("chats"))
}

fn read(reader: &mut Reader, entry: &Entry) {
    if let Some(own) = entry
        .session_id
        .string()
        .filter(|_| reader.memory.session.is_empty())
    {
        reader.memory.session = if reader.owner.subagent {
            reader.owner.session.clone()
        } else {
            own
        };
        let mark = chats(reader.path)
            .and_then(|chats| lab_base::text::read(&chats.with_file_name(".project_root")).ok());
        reader.memory.cwd = mark.unwrap_or_default().trim().to_owned();
    }
    for earlier in entry
        .set
        .0
        .as_deref()
        .unwrap_or(entry)
        .messages
        .objects::<Entry>()
    {
        read(reader, &earlier);
    }
    let Some(tokens) = &entry.tokens.0 else {
        return;
    };
    let (at, key) = (
        reader.time(entry.timestamp),
        key(&[b"gemini", entry.id.json().as_bytes()]),
    );
    let counts = Counts {
        input: tokens.input.count().saturating_sub(tokens.cached.count()) + tokens.tool.count(),
        cache_read: tokens.cached.count(),
        output: tokens.output.count() + tokens.thoughts.count(),
        ..Counts::default()
    };
    reader.billed(
        Some(""),
        (key, at),
        &entry.model.text().unwrap_or_default(),
        counts,
        reader.owner.subagent,
    );
    if !reader.wants_calls(at) {
        return;
    }
    let (session, cwd) = (reader.memory.session.clone(), reader.memory.cwd.clone());
    for made in entry.tool_calls.objects::<Entry>() {
        let (id, call) = (
            made.id.string().unwrap_or_default(),
            ToolCall {
                tool: made.name.string().unwrap_or_default(),
                input: made.args.value(),
            },
        );
        let site = CallSite {
            session: &session,
            cwd: &cwd,
            at,
        };
        let call = reader.call(
            (&id, &call.tool.clone()),
            Some(key),
            &[Gemini.action(&call).unwrap_or(Action::Other(call))],
            site,
        );
        reader.facts.calls.push(call);
        if !made.result.is_absent() {
            let succeeded = made.status.is("success");
            let site = CallSite {
                at: made.timestamp.time().unwrap_or(at),
                ..site
            };
            reader.call_ended(
                &id,
                Returned {
                    output: made.result,
                    exit_code: succeeded.then_some(0),
                    stopped: !succeeded,
                },
                site,
            );
        }
    }
}
