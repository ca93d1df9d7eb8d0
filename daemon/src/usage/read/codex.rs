//! Codex CLI's rollouts.

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Reader;
use super::json::{Object, Raw};
use crate::usage::facts::{Call, Counts, Millis, Response, key};

pub const PATTERN: &str =
    r#""(session_meta|turn_context|token_count|token_usage_record|(function|custom_tool)_call(_output)?)""#;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// The thread whose history this file goes on from: its own, unless it is a fork.
    lineage: String,
    subagent: bool,
    /// From its first `token_usage_record` on, a file has one for every response.
    has_records: bool,
    total: [u64; 4],
    /// Tool calls come before the line that bills their response.
    calls: Vec<Call>,
    first_call_at: Option<Millis>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub struct Entry<'a> {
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
    response_id: Raw<'a>,
    usage: Object<Usage<'a>>,
    info: Object<Info<'a>>,
    call_id: Raw<'a>,
    name: Raw<'a>,
    arguments: Raw<'a>,
    output: Raw<'a>,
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
        [self.input_tokens, self.cache_write_input_tokens, self.cached_input_tokens, self.output_tokens]
            .map(Raw::count)
    }
}

pub fn read(reader: &mut Reader, entry: Entry) {
    let Some(payload) = entry.payload.0 else { return };
    let at = reader.time(entry.timestamp);
    let memory = &mut reader.memory;
    match (&*entry.r#type.text().unwrap_or_default(), &*payload.r#type.text().unwrap_or_default()) {
        ("session_meta", _) => {
            let source = payload.source.value();
            let parent = source["subagent"]["thread_spawn"]["parent_thread_id"].as_str().map(String::from);
            // Later headers are replayed from ancestors, and so lead back to the first of them.
            let lineage = payload.forked_from_id.string().or(parent.clone()).or(payload.id.string());
            memory.codex.lineage = lineage.unwrap_or_default();
            if memory.session.is_empty() {
                memory.session =
                    payload.session_id.string().or(parent).or(payload.id.string()).unwrap_or_default();
                memory.cwd = payload.cwd.string().unwrap_or_default();
                memory.codex.subagent = source.get("subagent").is_some();
            }
        }
        ("turn_context", _) => {
            memory.effort = payload.effort.string().unwrap_or_default();
            for (known, new) in [(&mut memory.model, payload.model), (&mut memory.cwd, payload.cwd)] {
                new.string().into_iter().for_each(|new| *known = new);
            }
        }
        ("token_usage_record", _) => {
            let Some(usage) = &payload.usage.0 else { return };
            memory.codex.has_records = true;
            let id = payload.response_id.string().unwrap_or_else(|| format!("{at} {:?}", usage.numbers()));
            response(reader, key(&[b"codex", id.as_bytes()]), at, usage.numbers(), payload.model.string());
        }
        ("event_msg", "token_count") if !memory.codex.has_records => {
            payload.info.0.into_iter().for_each(|info| running_total(reader, &info, at));
        }
        ("response_item", "function_call" | "custom_tool_call") => {
            let (Some(id), Some(name)) = (payload.call_id.text(), payload.name.text()) else { return };
            memory.codex.first_call_at.get_or_insert(at);
            if reader.wants_calls(at) {
                let input =
                    serde_json::from_str(&payload.arguments.text().unwrap_or_default()).unwrap_or(json!({}));
                let activity = reader.classify(&name, &input, &reader.memory.cwd.clone(), at);
                reader.memory.codex.calls.push(Call::made(&id, None, &activity));
            }
        }
        ("response_item", "function_call_output" | "custom_tool_call_output") if memory.follows_calls => {
            payload
                .call_id
                .text()
                .into_iter()
                .for_each(|id| reader.call_ended(&id, payload.output.json(), false, at));
        }
        _ => {}
    }
}

/// Older files have no response ids. A replay is restamped, but repeats its parent's running total.
fn running_total(reader: &mut Reader, info: &Info, at: Millis) {
    let before = reader.memory.codex.total;
    let last = info.last_token_usage.0.as_ref().map(Usage::numbers);
    let total = info.total_token_usage.0.as_ref().map(Usage::numbers);
    let total = total.unwrap_or(std::array::from_fn(|i| before[i] + last.unwrap_or_default()[i]));
    let last = last.unwrap_or(std::array::from_fn(|i| total[i].saturating_sub(before[i])));
    reader.memory.codex.total = total;
    if total != before && last != [0; 4] {
        let numbers = format!("{total:?} {last:?}");
        response(reader, key(&[reader.memory.codex.lineage.as_bytes(), numbers.as_bytes()]), at, last, None);
    }
}

fn response(reader: &mut Reader, key: i64, at: Millis, numbers: [u64; 4], model: Option<String>) {
    let [prompt, cache_write, cache_read, output] = numbers;
    let input = prompt.saturating_sub(cache_write + cache_read);
    let memory = &mut reader.memory;
    reader.facts.calls.extend(memory.codex.calls.drain(..).map(|call| Call { response: Some(key), ..call }));
    let name = model.unwrap_or_else(|| memory.model.clone());
    let subagent = memory.codex.subagent;
    reader.facts.add(Response {
        key,
        at: memory.codex.first_call_at.take().unwrap_or(at),
        thread: reader.facts.thread(&memory.session, &memory.cwd, subagent),
        born: reader.born,
        model: reader.facts.model(&name, &memory.effort, false, false),
        counts: Counts { input, cache_write, cache_read, output, ..Counts::default() },
        aside: subagent,
        turn: true,
    });
}
