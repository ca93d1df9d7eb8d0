//! Where a value stands in a JSON text, for messages and for edits that keep the rest as it was.

use std::collections::HashMap;
use std::ops::Range;

use serde_json::value::RawValue;

/// The bytes of the value that a JSON pointer names, or of its nearest parent that exists.
pub fn span(text: &str, pointer: &str) -> Range<usize> {
    let mut found = text.trim();
    for step in pointer.split('/').skip(1) {
        let step = step.replace("~1", "/").replace("~0", "~");
        let next = match found.as_bytes().first() {
            Some(b'[') => step
                .parse()
                .ok()
                .and_then(|at: usize| items(found).get(at).copied()),
            _ => serde_json::from_str::<HashMap<String, &RawValue>>(found)
                .ok()
                .and_then(|map| map.get(&step).map(|raw| raw.get())),
        };
        let Some(next) = next else { break };
        found = next;
    }
    let start = offset(text, found);
    start..start + found.len()
}

/// The text with spaces in place of its comments, so that everything else stays where it is.
pub fn without_comments(text: &str) -> std::borrow::Cow<'_, str> {
    if !text.contains("//") && !text.contains("/*") {
        return text.into();
    }
    crate::pattern!(r#"(?s)"(?:[^"\\]|\\.)*"|//[^\n]*|/\*.*?\*/"#).replace_all(
        text,
        |found: &regex::Captures| {
            let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
            if found[0].starts_with('"') {
                found[0].to_owned()
            } else {
                found[0].bytes().map(blank).collect()
            }
        },
    )
}

/// The line on which [`span`] begins.
pub fn line(text: &str, pointer: &str) -> usize {
    crate::text::line_at(text, span(text, pointer).start)
}

/// The line of each member of the array or object at `pointer`, by its index or its key.
pub fn member_lines(text: &str, pointer: &str) -> HashMap<String, usize> {
    let whole = &text[span(text, pointer)];
    let mut members: Vec<(String, &str)> =
        match serde_json::from_str::<HashMap<String, &RawValue>>(whole) {
            Ok(map) => map.into_iter().map(|(key, raw)| (key, raw.get())).collect(),
            Err(_) => items(whole)
                .into_iter()
                .enumerate()
                .map(|(at, item)| (at.to_string(), item))
                .collect(),
        };
    members.sort_by_key(|(_, member)| offset(text, member));
    let (mut line, mut counted) = (1, 0);
    let locate = |(key, member)| {
        let start = offset(text, member);
        line += text[counted..start].matches('\n').count();
        counted = start;
        (key, line)
    };
    members.into_iter().map(locate).collect()
}

/// The pointer to a member of the object at `pointer`.
pub fn child(pointer: &str, key: &str) -> String {
    format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"))
}

fn items(array: &str) -> Vec<&str> {
    serde_json::from_str::<Vec<&RawValue>>(array)
        .unwrap_or_default()
        .into_iter()
        .map(RawValue::get)
        .collect()
}

fn offset(text: &str, part: &str) -> usize {
    part.as_ptr() as usize - text.as_ptr() as usize
}
