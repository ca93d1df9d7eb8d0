//! What the client makes of a hook's exit code and output.

use serde_json::Value;

use super::schema::{EVENTS, mistyped};
use crate::hooks::Event;
use crate::model::{Answer, Effect, Hook, Reaction};

const EXIT_2: &str = "To block, write the reason to stderr and exit 2.";
const DENY_JSON: &str = "Exit 2, or print only {\"hookSpecificOutput\": {\"hookEventName\": \"PreToolUse\", \"permissionDecision\": \"deny\"}}.";
const BLOCK_JSON: &str = "Exit 2, or print only {\"decision\": \"block\", \"reason\": \"…\"}.";

pub fn reaction(hook: &Hook, answer: &Answer) -> Reaction {
    let is_stop = hook.event == Event::Stop;
    let reply_fix = if is_stop { BLOCK_JSON } else { DENY_JSON };
    let react = Reaction::of;
    let failed = |why: &str, fix| match hook.fields["onFailure"] == "block" && !is_stop {
        true => react(
            Effect::Blocks,
            &format!("{why}, and onFailure is \"block\""),
            None,
        ),
        false => react(
            Effect::Passes,
            &format!("{why}, which does not block"),
            Some(fix),
        ),
    };
    let stdout = answer
        .stdout
        .trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    let first_line = stdout
        .lines()
        .next()
        .and_then(|line| serde_json::from_str::<Value>(line).ok());
    if hook.is_async() || first_line.is_some_and(|line| line["async"] == true) {
        return Reaction::not_awaited();
    }
    let Some(exit) = answer.exit else {
        return failed("it timed out", "Make it faster, or raise its `timeout`.");
    };

    let parsed =
        (stdout.starts_with('{') && stdout.ends_with('}') && !is_several(stdout)).then(|| {
            let reply: Value = serde_json::from_str(stdout).map_err(|error| error.to_string())?;
            invalid(&reply).map_or(Ok(reply), Err)
        });
    let reply = parsed.clone().and_then(Result::ok).unwrap_or_default();
    let specific = &reply["hookSpecificOutput"];
    let for_this_event = specific["hookEventName"] == hook.event_name.as_str();
    let decision = specific["permissionDecision"]
        .as_str()
        .filter(|_| for_this_event && !is_stop);
    let said = [&specific["permissionDecisionReason"], &reply["reason"]]
        .into_iter()
        .find_map(Value::as_str)
        .unwrap_or(&answer.stderr);
    let missing_file = ["no such file", "can't open"]
        .iter()
        .any(|words| answer.stderr.to_lowercase().contains(words));
    let meant_to_block = ["deny", "block"].iter().any(|word| {
        stdout.contains(&format!("\"{word}\"")) || answer.stderr.contains(&format!("\"{word}\""))
    });

    let mut result = match (exit, decision) {
        (2, _) if is_stop && stdout.is_empty() && missing_file => react(
            Effect::Passes,
            "it exited 2 about a missing file, which the client ignores at Stop",
            Some("Correct the path of that file."),
        ),
        (2, _) => Reaction::blocks("it exited 2", said),
        _ if reply["decision"] == "block" => Reaction::blocks("it answered block", said),
        (_, Some(word @ ("deny" | "defer"))) => {
            Reaction::blocks(&format!("it answered {word}"), said)
        }
        (_, Some("ask")) => Reaction {
            effect: Effect::Asks,
            ..Reaction::blocks("it answered ask", said)
        },
        _ if is_stop
            && for_this_event
            && specific["additionalContext"]
                .as_str()
                .is_some_and(|text| !text.is_empty()) =>
        {
            react(
                Effect::Blocks,
                "it answered with more context, which keeps the agent going",
                None,
            )
        }
        (126, _) => failed(
            "its program is not executable (exit 126)",
            "Run `lab repair`, or chmod +x the script.",
        ),
        (127, _) => failed(
            "its program was not found (exit 127)",
            "Correct the path, or install the program.",
        ),
        (0, _) => match parsed {
            Some(Err(cause)) => failed(&format!("its JSON is rejected ({cause})"), reply_fix),
            Some(Ok(_)) if specific.is_object() && !for_this_event => {
                failed("its JSON names another event", reply_fix)
            }
            Some(Ok(_)) if meant_to_block => react(
                Effect::Passes,
                "its decision is not where the client reads it",
                Some(reply_fix),
            ),
            None if meant_to_block => react(
                Effect::Passes,
                "its decision counts only if stdout is one JSON object and nothing else",
                Some(reply_fix),
            ),
            _ => react(Effect::Passes, "it exited 0 with no decision", None),
        },
        _ => failed(&format!("it exited {exit}"), EXIT_2),
    };
    result.halts = reply["continue"] == false;
    result.updated_input = specific
        .get("updatedInput")
        .filter(|_| for_this_event)
        .cloned();
    result
}

/// Several JSON values in a row are plain text to the client.
fn is_several(stdout: &str) -> bool {
    serde_json::Deserializer::from_str(stdout)
        .into_iter::<Value>()
        .take_while(Result::is_ok)
        .count()
        > 1
}

fn invalid(reply: &Value) -> Option<String> {
    let check = |object: &Value, fields: &[(&str, &str)]| {
        fields
            .iter()
            .find_map(|(key, kind)| mistyped(key, object.get(key)?, kind))
    };
    let top = [
        ("continue", "switch"),
        ("suppressOutput", "switch"),
        ("stopReason", "text"),
        ("reason", "text"),
        ("systemMessage", "text"),
        ("decision", "=approve|block"),
        ("hookSpecificOutput", "object"),
    ];
    let for_tools = [
        ("additionalContext", "text"),
        ("permissionDecision", "=allow|deny|ask|defer"),
        ("permissionDecisionReason", "text"),
        ("updatedInput", "object"),
    ];
    check(reply, &top).or_else(|| {
        let specific = reply.get("hookSpecificOutput")?;
        match specific["hookEventName"].as_str() {
            Some("PreToolUse") => check(specific, &for_tools),
            Some(event) if EVENTS.contains(&event) => check(specific, &for_tools[..1]),
            _ => Some("`hookEventName` is missing or is no event".into()),
        }
    })
}
