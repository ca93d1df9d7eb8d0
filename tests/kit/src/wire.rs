//! One response in the form of each API. Counts are input, cache write, cache read and output.

use serde_json::{Value, json};

use crate::claude::Turn;

type Api = fn(&Turn, [u64; 4], &Value) -> Vec<Value>;

pub fn api(url: &str) -> Option<Api> {
    match url.split('?').next()? {
        "/v1/messages" => Some(messages),
        "/v1/responses" => Some(responses),
        path if path.ends_with(":streamGenerateContent") => Some(gemini),
        _ => None,
    }
}

pub fn unique(prefix: &str) -> String {
    format!("{prefix}_{:024x}", fastrand::u128(..) >> 32)
}

pub fn stream(events: &[Value]) -> String {
    let name = |event: &Value| {
        event["type"]
            .as_str()
            .map_or(String::new(), |name| format!("event: {name}\n"))
    };
    events
        .iter()
        .map(|event| format!("{}data: {event}\n\n", name(event)))
        .collect()
}

pub fn messages(turn: &Turn, counts: [u64; 4], model: &Value) -> Vec<Value> {
    let usage = |output| {
        json!({"input_tokens": counts[0], "cache_creation_input_tokens": counts[1],
                   "cache_read_input_tokens": counts[2], "output_tokens": output})
    };
    let mut events = vec![json!({"type": "message_start", "message": {
            "id": unique("msg"), "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage(1)}})];
    let text = turn.text.iter().map(|text| {
        (
            json!({"type": "text", "text": ""}),
            json!({"type": "text_delta", "text": text}),
        )
    });
    let tools = turn.tools.iter().map(|(name, input)| {
        let start = json!({"type": "tool_use", "id": unique("toolu"), "name": name, "input": {}});
        (
            start,
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
        )
    });
    for (index, (start, delta)) in text.chain(tools).enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": start}));
        events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = if turn.tools.is_empty() {
        "end_turn"
    } else {
        "tool_use"
    };
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage(counts[3])}));
    events.push(json!({"type": "message_stop"}));
    events
}

/// An input that is a text goes to a tool that takes code.
pub fn responses(
    turn: &Turn,
    [input, written, read, output]: [u64; 4],
    model: &Value,
) -> Vec<Value> {
    let call = |(name, input): &(String, Value)| {
        let (kind, field, text) = input
            .as_str()
            .map_or(("function_call", "arguments", input.to_string()), |code| {
                ("custom_tool_call", "input", code.into())
            });
        let mut item = json!({"type": kind, "id": unique("fc"), "call_id": unique("call"), "name": name, field: text, "status": "completed"});
        if let Some((namespace, name)) = name.split_once('/') {
            (item["namespace"], item["name"]) = (json!(namespace), json!(name));
        }
        item
    };
    let said = turn
        .text
        .iter()
        .map(|text| json!({"type": "message", "id": unique("m"), "role": "assistant", "content": [{"type": "output_text", "text": text, "annotations": []}]}));
    let items: Vec<Value> = said.chain(turn.tools.iter().map(call)).collect();
    let usage = json!({
        "input_tokens": input + written + read, "input_tokens_details": {"cached_tokens": read, "cache_write_tokens": written},
        "output_tokens": output, "output_tokens_details": {"reasoning_tokens": output / 10}, "total_tokens": input + written + read + output,
    });
    let id = unique("resp");
    let mut events = vec![
        json!({"type": "response.created", "response": {"id": id, "model": model, "created_at": 1}}),
    ];
    for (index, item) in items.iter().enumerate() {
        events.extend(["added", "done"].map(|step| json!({"type": format!("response.output_item.{step}"), "output_index": index, "item": item})));
    }
    events.push(json!({"type": "response.completed", "response": {"id": id, "model": model, "status": "completed", "output": items, "usage": usage}}));
    events
}

fn gemini(turn: &Turn, [input, _, read, output]: [u64; 4], _: &Value) -> Vec<Value> {
    let calls = turn
        .tools
        .iter()
        .map(|(name, input)| json!({"functionCall": {"name": name, "args": input}}));
    let parts: Vec<Value> = turn
        .text
        .iter()
        .map(|text| json!({"text": text}))
        .chain(calls)
        .collect();
    let usage = json!({
        "promptTokenCount": input + read, "cachedContentTokenCount": read, "candidatesTokenCount": output - output / 10,
        "thoughtsTokenCount": output / 10, "totalTokenCount": input + read + output,
    });
    vec![
        json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}], "usageMetadata": usage, "responseId": unique("resp")}),
    ]
}
