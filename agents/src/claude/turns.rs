//! Counts the model's responses since the person last spoke, reading the transcript from its end, so
//! that its length does not matter.

use std::collections::HashSet;
use std::path::Path;

use memchr::memmem;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::transcripts::lines::lines_backwards;

/// The client writes what kind of line it is within this many bytes.
const HEAD: usize = 512;

/// Counts no further than `limit + 1`. A subagent's own responses count on top of its parent's.
pub fn since_the_person_spoke(
    transcript: &Path,
    agent: Option<&str>,
    is_tool_call: bool,
    limit: u32,
) -> u32 {
    let own = agent.map(|id| {
        transcript
            .with_extension("")
            .join(format!("subagents/agent-{id}.jsonl"))
    });
    let parent = count(transcript, is_tool_call && own.is_none(), limit);
    parent + own.map_or(0, |own| count(&own, is_tool_call, limit))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    #[serde(rename = "type")]
    kind: Option<&'a str>,
    #[serde(borrow)]
    message: Option<Message<'a>>,
    is_meta: Option<bool>,
    is_compact_summary: Option<bool>,
    #[serde(borrow)]
    attachment: Option<Attachment<'a>>,
}

#[derive(Deserialize, Default)]
struct Message<'a> {
    id: Option<&'a str>,
    model: Option<&'a str>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Attachment<'a> {
    #[serde(rename = "type")]
    kind: Option<&'a str>,
    command_mode: Option<&'a str>,
}

fn count(transcript: &Path, is_tool_call: bool, limit: u32) -> u32 {
    let (mut ids, mut count) = (HashSet::new(), 0);
    // The response that makes this call may not be on disk yet. It is, if it comes after the last result.
    let mut unwritten = is_tool_call;
    let result = memmem::Finder::new(br#""type":"tool_result""#);
    // A session's transcript does not exist until its first response is written.
    let _ = lines_backwards(transcript, |bytes| {
        if result.find(&bytes[..bytes.len().min(HEAD)]).is_some() {
            count += u32::from(std::mem::take(&mut unwritten));
            return true;
        }
        let Ok(line) = serde_json::from_slice::<Line>(bytes) else {
            return true;
        };
        let message = line.message.unwrap_or_default();
        match line.kind {
            Some("assistant") if message.model != Some("<synthetic>") => {
                unwritten = false;
                count += u32::from(message.id.is_none_or(|id| ids.insert(id.to_owned())));
                count <= limit
            }
            Some("user") if line.is_meta != Some(true) && line.is_compact_summary != Some(true) => {
                let content = message.content.map_or("", RawValue::get);
                let automatic = [
                    "\"tool_result\"",
                    "\"<task-notification>",
                    "\"Stop hook feedback",
                ];
                automatic.iter().any(|mark| content.contains(mark))
            }
            // A message that the person typed while the agent was working.
            _ => !line.attachment.is_some_and(|typed| {
                typed.kind == Some("queued_command") && typed.command_mode == Some("prompt")
            }),
        }
    });
    count + u32::from(unwritten)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn counted(lines: &[Value], is_tool_call: bool, limit: u32) -> u32 {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            &file,
            lines
                .iter()
                .map(|line| format!("{line}\n"))
                .collect::<String>(),
        )
        .unwrap();
        since_the_person_spoke(file.path(), None, is_tool_call, limit)
    }

    #[test]
    fn only_responses_since_the_person_spoke_count() {
        let user = |content: Value| json!({"type": "user", "message": {"content": content}});
        let response = |id: &str| json!({"type": "assistant", "message": {"id": id, "content": "x".repeat(70_000)}});
        let result = user(json!([{"type": "tool_result", "content": "y".repeat(300_000)}]));
        let mut lines = vec![user("go".into()), response("old"), user("again".into())];
        assert_eq!(
            (counted(&lines, false, 9), counted(&lines, true, 9)),
            (0, 1)
        );
        lines.extend([response("a"), response("a"), result.clone(), response("b")]);
        assert_eq!(
            (counted(&lines, false, 9), counted(&lines, true, 9)),
            (2, 2)
        );
        lines.extend([
            json!({"type": "user", "isMeta": true, "message": {"content": "a reminder"}}),
            json!({"type": "user", "isCompactSummary": true, "message": {"content": "so far"}}),
            json!({"type": "assistant", "message": {"id": "e", "model": "<synthetic>"}}),
            user("<task-notification>done".into()),
            response("c"),
            result,
        ]);
        assert_eq!(
            (
                counted(&lines, false, 9),
                counted(&lines, true, 9),
                counted(&lines, false, 1)
            ),
            (3, 4, 2)
        );
        lines.extend([
            json!({"type": "attachment", "attachment": {"type": "queued_command", "commandMode": "prompt"}}),
            response("d"),
        ]);
        assert_eq!(counted(&lines, false, 9), 1);
    }
}
