//! Its sessions' events. A subagent's are in its parent's file, and the totals at a shutdown only repeat the rest.

use std::path::{Path, PathBuf};

use lab_protocol::Context;
use regex::bytes::Regex;
use serde::Deserialize;

use super::{AGENT, Copilot, FILES};
use crate::hooks::HookDialect;
use crate::transcripts::facts::{Counts, key};
use crate::transcripts::json::{Object, Raw, each_entry};
use crate::transcripts::{CallSite, Reader, Returned, Transcripts, line_pattern};
use crate::{Action, ToolCall};

/// Also each object inside one.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Entry<'a> {
    r#type: Raw<'a>,
    id: Raw<'a>,
    timestamp: Raw<'a>,
    agent_id: Raw<'a>,
    data: Object<Box<Entry<'a>>>,
    session_id: Raw<'a>,
    context: Object<Box<Entry<'a>>>,
    cwd: Raw<'a>,
    usage: Object<Usage<'a>>,
    compaction_tokens_used: Object<Usage<'a>>,
    api_call_id: Raw<'a>,
    tool_requests: Raw<'a>,
    tool_call_id: Raw<'a>,
    name: Raw<'a>,
    arguments: Raw<'a>,
    success: Raw<'a>,
    result: Raw<'a>,
    shell_execution: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Usage<'a> {
    model: Raw<'a>,
    api_call_id: Raw<'a>,
    input_tokens: Raw<'a>,
    cache_read_tokens: Raw<'a>,
    cache_write_tokens: Raw<'a>,
    output_tokens: Raw<'a>,
}

impl Transcripts for Copilot {
    fn folders(&self, caller: &Context) -> Vec<PathBuf> {
        AGENT.folder(caller).into_iter().collect()
    }

    fn trees(&self, _: &Path) -> &'static [&'static str] {
        &[FILES.transcripts]
    }

    fn holds(&self, path: &Path) -> bool {
        path.ends_with("events.jsonl")
    }

    fn pattern(&self, _: &Reader) -> &'static Regex {
        line_pattern!(
            r#"(session\.(start|resume|context_changed|usage_record|compaction_complete)|toolRequests|tool\.execution_complete)""#
        )
    }

    fn read(&self, reader: &mut Reader, line: &str, finished: bool) {
        each_entry(line, finished, |entry| read(reader, &entry));
    }
}

fn read(reader: &mut Reader, entry: &Entry) {
    let Some(data) = entry.data.0.as_deref() else {
        return;
    };
    let at = reader.time(entry.timestamp);
    if entry.r#type.is("session.start") {
        reader.memory.session = data.session_id.string().unwrap_or_default();
    }
    if let Some(cwd) = data.context.0.as_deref().unwrap_or(data).cwd.string() {
        reader.memory.cwd = cwd;
    }
    let key_of = |call: Raw| {
        key(&[
            b"copilot",
            if call.is_absent() { entry.id } else { call }
                .json()
                .as_bytes(),
        ])
    };
    if let Some(usage) = data
        .usage
        .0
        .as_ref()
        .filter(|_| entry.r#type.is("session.usage_record"))
        .or(data.compaction_tokens_used.0.as_ref())
    {
        let (cache_read, cache_write) = (
            usage.cache_read_tokens.count(),
            usage.cache_write_tokens.count(),
        );
        let input = usage
            .input_tokens
            .count()
            .saturating_sub(cache_read + cache_write);
        let counts = Counts {
            input,
            cache_read,
            cache_write,
            output: usage.output_tokens.count(),
            ..Counts::default()
        };
        let (lane, is_summary) = (
            entry.agent_id.text().unwrap_or_default(),
            data.usage.0.is_none(),
        );
        reader.billed(
            (!is_summary).then_some(&lane),
            (key_of(usage.api_call_id), at),
            &usage.model.text().unwrap_or_default(),
            counts,
            !lane.is_empty(),
        );
        if is_summary {
            reader.summarised(&lane);
        }
    }
    if !reader.wants_calls(at) {
        return;
    }
    let (session, cwd) = (reader.memory.session.clone(), reader.memory.cwd.clone());
    let site = CallSite {
        session: &session,
        cwd: &cwd,
        at,
    };
    for made in data.tool_requests.objects::<Entry>() {
        let call = ToolCall {
            tool: made.name.string().unwrap_or_default(),
            input: made.arguments.value(),
        };
        let action = Copilot.action(&call).unwrap_or(Action::Other(call));
        let call = reader.call(
            (
                &made.tool_call_id.text().unwrap_or_default(),
                &made.name.text().unwrap_or_default(),
            ),
            Some(key_of(data.api_call_id)),
            &[action],
            site,
        );
        reader.facts.calls.push(call);
    }
    if let Some(id) = data
        .tool_call_id
        .text()
        .filter(|_| entry.r#type.is("tool.execution_complete"))
    {
        let exit_code = data.shell_execution.value()["exitCode"]
            .as_i64()
            .map(|code| code as i32);
        reader.call_ended(
            &id,
            Returned {
                output: data.result,
                exit_code,
                stopped: !data.success.is_true(),
            },
            site,
        );
    }
}
