//! Codex CLI's rollouts. Every file has running totals, and newer ones also a record of each response.

use std::path::{Path, PathBuf};

use lab_protocol::Context;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::calls;
use crate::Action;
use crate::transcripts::facts::{Call, Counts, Millis, Response, Source, key};
use crate::transcripts::json::{Object, Raw, each_entry};
use crate::transcripts::{CallSite, Reader, Returned, Transcripts, line_pattern};

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// The thread whose history this file goes on from: its own, unless it is a fork.
    lineage: String,
    subagent: bool,
    /// The priority tier is on.
    fast: bool,
    /// From its first `token_usage_record` on, a file has one for every response.
    has_records: bool,
    total: [u64; 4],
    /// The last response that was counted by its running total, and its counts.
    last_counted: Option<(i64, [u64; 4])>,
    /// Tool calls come before the line that bills their response.
    calls: Vec<Call>,
    first_call_at: Option<Millis>,
    /// The latest calls, oldest first: each one's id, and a key for each of its command lines.
    recent: Vec<(String, Vec<i64>)>,
}

/// A command that outlasts more calls than this is put down to the latest.
const MAX_RECENT: usize = 16;

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Entry<'a> {
    r#type: Raw<'a>,
    timestamp: Raw<'a>,
    payload: Object<Payload<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Payload<'a> {
    r#type: Raw<'a>,
    id: Raw<'a>,
    session_id: Raw<'a>,
    forked_from_id: Raw<'a>,
    source: Raw<'a>,
    cwd: Raw<'a>,
    model: Raw<'a>,
    effort: Raw<'a>,
    thread_settings: Raw<'a>,
    response_id: Raw<'a>,
    usage: Object<Usage<'a>>,
    info: Object<Info<'a>>,
    call_id: Raw<'a>,
    name: Raw<'a>,
    arguments: Raw<'a>,
    input: Raw<'a>,
    output: Raw<'a>,
    item: Object<Item<'a>>,
}

/// A command that has ended.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Item<'a> {
    r#type: Raw<'a>,
    command: Raw<'a>,
    aggregated_output: Raw<'a>,
    exit_code: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Info<'a> {
    total_token_usage: Object<Usage<'a>>,
    last_token_usage: Object<Usage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Usage<'a> {
    input_tokens: Raw<'a>,
    cache_write_input_tokens: Raw<'a>,
    cached_input_tokens: Raw<'a>,
    output_tokens: Raw<'a>,
}

impl Usage<'_> {
    fn numbers(&self) -> [u64; 4] {
        [
            self.input_tokens,
            self.cache_write_input_tokens,
            self.cached_input_tokens,
            self.output_tokens,
        ]
        .map(Raw::count)
    }
}

impl Transcripts for super::Codex {
    fn folders(&self, caller: &Context) -> Vec<PathBuf> {
        super::AGENT.folder(caller).into_iter().collect()
    }

    fn trees(&self, _: &Path) -> &'static [&'static str] {
        &["sessions", "archived_sessions"]
    }

    fn holds(&self, path: &Path) -> bool {
        crate::transcripts::ends_with(path, &[".jsonl", ".jsonl.zst"])
    }

    fn pattern(&self, _: &Reader) -> &'static Regex {
        line_pattern!(
            r#"(session_meta|turn_context|compacted|thread_settings_applied|token_count|token_usage_record|CommandExecution|(function|custom_tool)_call(_output)?)""#
        )
    }

    fn read(&self, reader: &mut Reader, line: &str, finished: bool) {
        each_entry(line, finished, |entry| read(reader, entry));
    }
}

fn read(reader: &mut Reader, entry: Entry) {
    let Some(payload) = entry.payload.0 else {
        return;
    };
    let at = reader.time(entry.timestamp);
    match (
        &*entry.r#type.text().unwrap_or_default(),
        &*payload.r#type.text().unwrap_or_default(),
    ) {
        ("session_meta", _) => header(&mut reader.memory, &payload),
        ("turn_context", _) => {
            let memory = &mut reader.memory;
            memory.effort = payload.effort.string().unwrap_or_default();
            for (known, new) in [
                (&mut memory.model, payload.model),
                (&mut memory.cwd, payload.cwd),
            ] {
                new.string().into_iter().for_each(|new| *known = new);
            }
        }
        ("event_msg", "thread_settings_applied") => {
            reader.memory.codex.fast = matches!(
                payload.thread_settings.value()["service_tier"].as_str(),
                Some("priority" | "fast")
            );
        }
        ("compacted", _) => reader.summarised(""),
        ("token_usage_record", _) => record(reader, &payload, at),
        ("event_msg", "token_count") => payload
            .info
            .0
            .iter()
            .for_each(|info| running_total(reader, info, at)),
        ("event_msg", "item_completed") => payload
            .item
            .0
            .iter()
            .for_each(|item| command_ended(reader, item, at)),
        ("response_item", kind) => tool_call(reader, kind, &payload, at),
        _ => {}
    }
}

fn header(memory: &mut crate::transcripts::Memory, payload: &Payload) {
    let source = payload.source.value();
    let parent = source["subagent"]["thread_spawn"]["parent_thread_id"]
        .as_str()
        .map(String::from);
    // Later headers are replayed from ancestors, and so lead back to the first of them.
    let lineage = payload
        .forked_from_id
        .string()
        .or(parent.clone())
        .or(payload.id.string());
    memory.codex.lineage = lineage.unwrap_or_default();
    if memory.session.is_empty() {
        memory.session = payload
            .session_id
            .string()
            .or(parent)
            .or(payload.id.string())
            .unwrap_or_default();
        memory.cwd = payload.cwd.string().unwrap_or_default();
        memory.codex.subagent = source.get("subagent").is_some();
    }
}

fn tool_call(reader: &mut Reader, kind: &str, payload: &Payload, at: Millis) {
    let Some(id) = payload.call_id.text() else {
        return;
    };
    let (session, cwd) = (reader.memory.session.clone(), reader.memory.cwd.clone());
    let site = CallSite {
        session: &session,
        cwd: &cwd,
        at,
    };
    if kind.ends_with("_output") {
        if reader.memory.follows_calls {
            reader.call_ended(
                &id,
                Returned {
                    output: payload.output,
                    exit_code: None,
                    stopped: lab_base::pattern!(
                        r#"^"(Command|Tool call) blocked by PreToolUse hook: "#
                    )
                    .is_match(payload.output.json()),
                },
                site,
            );
        }
    } else if let Some(name) = payload.name.text() {
        reader.memory.codex.first_call_at.get_or_insert(at);
        if reader.wants_calls(at) {
            let input = payload
                .arguments
                .text()
                .or(payload.input.text())
                .unwrap_or_default();
            let actions = calls::actions(&name, &input);
            let call = reader.call((&id, &name), None, &actions, site);
            let lines = actions.iter().filter_map(|action| match action {
                Action::Shell { line, .. } => Some(key(&[line.as_bytes()])),
                _ => None,
            });
            let memory = &mut reader.memory.codex;
            memory.calls.push(call);
            memory
                .recent
                .drain(..memory.recent.len().saturating_sub(MAX_RECENT));
            memory.recent.push((id.into_owned(), lines.collect()));
        }
    }
}

/// Only this event has the exit code of a command that a script ran, or that outlasted its call.
fn command_ended(reader: &mut Reader, item: &Item, at: Millis) {
    let recent = &reader.memory.codex.recent;
    let Some(latest) = recent.last().filter(|_| item.r#type.is("CommandExecution")) else {
        return;
    };
    let line = calls::command_line(&item.command.value());
    let own = recent
        .iter()
        .rfind(|(_, lines)| lines.contains(&key(&[line.as_bytes()])));
    let own_has_steps = own.is_some();
    let (id, session, cwd) = (
        own.unwrap_or(latest).0.clone(),
        reader.memory.session.clone(),
        reader.memory.cwd.clone(),
    );
    let site = CallSite {
        session: &session,
        cwd: &cwd,
        at,
    };
    let call = reader.call((&id, ""), None, &[Action::bash(&line)], site);
    // Its own call has the steps of all its commands, which this must not replace.
    let steps = if own_has_steps {
        String::new()
    } else {
        call.steps.clone()
    };
    reader.facts.calls.push(Call { steps, ..call });
    reader.call_ended(
        &id,
        Returned {
            output: item.aggregated_output,
            exit_code: item.exit_code.parse(),
            stopped: false,
        },
        site,
    );
}

fn record(reader: &mut Reader, payload: &Payload, at: Millis) {
    let Some(numbers) = payload.usage.0.as_ref().map(Usage::numbers) else {
        return;
    };
    reader.memory.codex.has_records = true;
    // The running total may come before the record of the same response.
    if let Some((key, _)) = reader
        .memory
        .codex
        .last_counted
        .take()
        .filter(|(_, last)| *last == numbers)
    {
        alias(reader, key, at, numbers);
    }
    let id = payload
        .response_id
        .string()
        .unwrap_or_else(|| format!("{at} {numbers:?}"));
    count(
        reader,
        key(&[b"codex", id.as_bytes()]),
        at,
        numbers,
        payload.model.string(),
    );
}

/// These have no response id. A replay is restamped, but repeats its parent's running total.
fn running_total(reader: &mut Reader, info: &Info, at: Millis) {
    let memory = &mut reader.memory.codex;
    let before = memory.total;
    let last = info.last_token_usage.0.as_ref().map(Usage::numbers);
    let total = info.total_token_usage.0.as_ref().map(Usage::numbers);
    let total = total.unwrap_or(std::array::from_fn(|i| {
        before[i] + last.unwrap_or_default()[i]
    }));
    let last = last.unwrap_or(std::array::from_fn(|i| total[i].saturating_sub(before[i])));
    memory.total = total;
    if total == before || last == [0; 4] {
        return;
    }
    let key = key(&[
        memory.lineage.as_bytes(),
        format!("{total:?} {last:?}").as_bytes(),
    ]);
    if memory.has_records {
        // A subagent's file replays this line without its record, and must not have it counted.
        alias(reader, key, at, last);
    } else {
        memory.last_counted = Some((key, last));
        count(reader, key, at, last, None);
    }
}

fn count(reader: &mut Reader, key: i64, at: Millis, numbers: [u64; 4], model: Option<String>) {
    let memory = &mut reader.memory.codex;
    reader
        .facts
        .calls
        .extend(memory.calls.drain(..).map(|call| Call {
            response: Some(key),
            ..call
        }));
    let at = memory.first_call_at.take().unwrap_or(at);
    let response = sighting(reader, key, at, numbers, model);
    reader.add(Some(""), response);
}

fn alias(reader: &mut Reader, key: i64, at: Millis, numbers: [u64; 4]) {
    let response = Response {
        source: Source::Alias,
        ..sighting(reader, key, at, numbers, None)
    };
    reader.facts.add(response);
}

fn sighting(
    reader: &Reader,
    key: i64,
    at: Millis,
    numbers: [u64; 4],
    model: Option<String>,
) -> Response {
    let [prompt, cache_write, cache_read, output] = numbers;
    let (memory, input) = (
        &reader.memory,
        prompt.saturating_sub(cache_write + cache_read),
    );
    Response {
        key,
        at,
        thread: reader
            .facts
            .thread(&memory.session, &memory.cwd, memory.codex.subagent),
        born: reader.born,
        model: reader.facts.model(
            model.as_ref().unwrap_or(&memory.model),
            &memory.effort,
            memory.codex.fast,
            false,
        ),
        counts: Counts {
            input,
            cache_write,
            cache_read,
            output,
            ..Counts::default()
        },
        source: Source::of(memory.codex.subagent),
        turn: true,
        rebuilt: None,
    }
}
