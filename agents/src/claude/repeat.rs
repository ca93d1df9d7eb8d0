//! Claude Code writes a line for each block of a response, and many say nothing new about its spend.
//! Telling so from a few bytes is much faster than parsing them.

use std::sync::LazyLock;

use memchr::memmem::{self, Finder};

static USAGE: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""usage""#));
static TIMESTAMP: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""timestamp""#));

/// The JSON of three fields of the last response that was parsed.
#[derive(Default)]
pub struct LastLine {
    id: Vec<u8>,
    usage: Vec<u8>,
    timestamp: Vec<u8>,
}

impl LastLine {
    /// `id` and `timestamp` are those of a response in `line`.
    pub fn set(&mut self, line: &[u8], id: &str, timestamp: &str) {
        let usage = split_at_usage(line).and_then(|(_, rest)| leading_object(rest));
        usage.unwrap_or_default().clone_into(&mut self.usage);
        self.id = [br#""id":"#, id.as_bytes()].concat();
        timestamp.as_bytes().clone_into(&mut self.timestamp);
    }

    /// Whether the one usage in `line` is this same response's, unchanged and stamped later.
    pub fn is_repeated_by(&self, line: &[u8]) -> bool {
        let repeats = || {
            let (head, rest) = split_at_usage(line)?;
            let tail = rest.strip_prefix(&*self.usage)?;
            let stamped = split_at_key(tail, &TIMESTAMP)?
                .1
                .get(..self.timestamp.len())?;
            let later = stamped.ends_with(b"Z\"") && *stamped > *self.timestamp;
            Some(later && memmem::find(head, &self.id).is_some())
        };
        !self.usage.is_empty() && repeats() == Some(true)
    }
}

/// Nothing for a line with two, which may be glued entries or a tool's input.
fn split_at_usage(line: &[u8]) -> Option<(&[u8], &[u8])> {
    split_at_key(line, &USAGE).filter(|(_, rest)| USAGE.find(rest).is_none())
}

/// What comes before the first `key`, and what comes from its value on.
fn split_at_key<'a>(text: &'a [u8], key: &Finder) -> Option<(&'a [u8], &'a [u8])> {
    let (before, rest) = text.split_at(key.find(text)?);
    Some((before, rest[key.needle().len()..].strip_prefix(b":")?))
}

/// No string in a usage holds a brace.
fn leading_object(json: &[u8]) -> Option<&[u8]> {
    let mut depth = 0;
    let end = memchr::memchr2_iter(b'{', b'}', json).find(|at| {
        depth += if json[*at] == b'{' { 1 } else { -1 };
        depth == 0
    })?;
    Some(&json[..=end])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_a_repeat_only_if_it_can_change_nothing() {
        let first = r#"{"message":{"id":"msg_1","usage":{"split":{"a":1},"out":5}},"timestamp":"10:00:01Z"}"#;
        let mut last = LastLine::default();
        last.set(first.as_bytes(), r#""msg_1""#, r#""10:00:01Z""#);
        let later = first.replace(":01Z", ":02Z");
        assert!(last.is_repeated_by(later.as_bytes()));
        for line in [
            first.to_owned(),
            first.replace(":01Z", ":01Zulu"),
            later.replace(":5}", ":50}"),
            later.replace("msg_1", "msg_11"),
            later.replace(r#""id":"msg_1""#, r#""after":"msg_1","id":"msg_2""#),
            later.clone() + &later.replace("msg_1", "msg_2"),
        ] {
            assert!(!last.is_repeated_by(line.as_bytes()), "{line}");
        }
    }
}
