//! JSON as transcripts really hold it. A field of the wrong type reads as absent, and a damaged line
//! gives up whatever whole entries it holds.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::value::MapAccessDeserializer;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::transcripts::facts::Millis;

/// No real count comes near this, and sums of such counts cannot overflow.
const MAX_COUNT: u64 = 100_000_000_000;
/// How many times over a damaged line may be read in search of entries.
const SALVAGE_PASSES: usize = 64;

/// Any value, left unparsed until it is wanted.
#[derive(Default, Clone, Copy, Deserialize)]
pub struct Raw<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Raw<'a> {
    pub fn json(self) -> &'a str {
        self.0.map_or("", RawValue::get)
    }

    pub fn is_absent(self) -> bool {
        self.0.is_none()
    }

    /// The text of a string that is not empty.
    pub fn text(self) -> Option<Cow<'a, str>> {
        let inner = self
            .json()
            .strip_prefix('"')?
            .strip_suffix('"')
            .filter(|inner| !inner.is_empty())?;
        if memchr::memchr(b'\\', inner.as_bytes()).is_some() {
            self.value().as_str().map(|text| text.to_owned().into())
        } else {
            Some(inner.into())
        }
    }

    pub fn string(self) -> Option<String> {
        self.text().map(Cow::into_owned)
    }

    /// A string, or the texts of a list of blocks.
    pub fn all_text(self) -> String {
        match self.value() {
            Value::String(text) => text,
            blocks => {
                let texts = blocks
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|block| block["text"].as_str());
                texts.collect::<Vec<_>>().join("\n")
            }
        }
    }

    /// For the words of a format, which are never written with escapes.
    pub fn is(self, text: &str) -> bool {
        self.json()
            .strip_prefix('"')
            .and_then(|rest| rest.strip_suffix('"'))
            == Some(text)
    }

    pub fn is_true(self) -> bool {
        self.json() == "true"
    }

    pub fn count(self) -> u64 {
        let loosely = |_| {
            self.json()
                .trim_matches('"')
                .parse::<f64>()
                .unwrap_or_default() as u64
        };
        Some(self.json().parse().unwrap_or_else(loosely))
            .filter(|count| *count <= MAX_COUNT)
            .unwrap_or_default()
    }

    pub fn time(self) -> Option<Millis> {
        Some(
            self.text()?
                .parse::<jiff::Timestamp>()
                .ok()?
                .as_millisecond(),
        )
    }

    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.json()).ok()
    }

    /// The objects of a list.
    pub fn objects<T: Deserialize<'a>>(self) -> impl Iterator<Item = T> {
        self.parse::<Vec<Raw>>()
            .into_iter()
            .flatten()
            .filter_map(|item| item.parse::<Object<T>>()?.0)
    }

    /// JavaScript cuts strings between the halves of an emoji, which serde_json will not decode.
    pub fn value(self) -> Value {
        static SURROGATE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\\u[dD][89a-fA-F][0-9a-fA-F]{2}").expect("a valid pattern")
        });
        let whole = || serde_json::from_str(&SURROGATE.replace_all(self.json(), r"\ufffd")).ok();
        self.parse().or_else(whole).unwrap_or_default()
    }
}

/// An object, or nothing if the value is of another type.
pub struct Object<T>(pub Option<T>);

impl<T> Default for Object<T> {
    fn default() -> Self {
        Self(None)
    }
}

struct ObjectVisitor<T>(PhantomData<T>);

macro_rules! absent {
    ($($method:ident($($type:ty)?))*) => {
        $(fn $method<E>(self $(, _: $type)?) -> Result<Self::Value, E> { Ok(Object(None)) })*
    };
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for ObjectVisitor<T> {
    type Value = Object<T>;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("any value")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(|object| Object(Some(object)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        IgnoredAny.visit_seq(list).map(|_| Object(None))
    }

    absent! { visit_unit() visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64) visit_str(&str) }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Object<T> {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(ObjectVisitor(PhantomData))
    }
}

/// Passes each whole object of a line to `take`, and says whether nothing else was there. Two writers,
/// or a crash, can glue an entry to another or to the start of one. If the line is still being written,
/// what is nested in its unfinished entry is left alone.
pub fn each_entry<'a, T: Deserialize<'a>>(
    line: &'a str,
    finished: bool,
    mut take: impl FnMut(T),
) -> bool {
    let blank = |text: &str| text.chars().all(|c| c.is_whitespace() || c == '\u{feff}');
    let (mut rest, mut sound) = (line, true);
    let mut allowance = line.len() * SALVAGE_PASSES;
    while let Some(start) = rest.find('{') {
        sound &= blank(&rest[..start]);
        rest = &rest[start..];
        let mut entries = serde_json::Deserializer::from_str(rest).into_iter();
        match entries.next() {
            Some(Ok(entry)) => {
                rest = &rest[entries.byte_offset()..];
                // What goes on like this is nested in a damaged entry, such as a tool's result.
                if sound || !rest.trim_start().starts_with([',', '}', ']']) {
                    take(entry);
                }
            }
            Some(Err(error)) if (finished || !error.is_eof()) && error.column() < allowance => {
                allowance -= error.column();
                (rest, sound) = (&rest[1..], false);
            }
            _ => return false,
        }
    }
    sound && blank(rest)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn raw(json: &str) -> Raw<'_> {
        serde_json::from_str(json).unwrap()
    }

    /// The `n` of each entry that has one, and whether the line was sound.
    fn entries(line: &str, finished: bool) -> (Vec<u64>, bool) {
        let mut found = Vec::new();
        let sound = each_entry(line, finished, |entry: Value| {
            found.extend(entry["n"].as_u64())
        });
        (found, sound)
    }

    #[test]
    fn a_count_is_read_in_any_spelling_and_is_never_absurd() {
        let counts =
            ["7", "7.0", "\"7\"", "7e0", "null", "-7", "[7]", "1e30"].map(|json| raw(json).count());
        assert_eq!(counts, [7, 7, 7, 7, 0, 0, 0, 0]);
    }

    #[test]
    fn text_survives_escapes_and_half_an_emoji() {
        let texts = [r#""C:\\src""#, r#""a\ud83d""#, r#""""#, "1"].map(|json| raw(json).string());
        assert_eq!(
            texts,
            [Some(r"C:\src".into()), Some("a\u{fffd}".into()), None, None]
        );
    }

    #[test]
    fn what_is_nested_in_a_line_that_is_still_being_written_is_left_alone() {
        let line = r#"{"n":1}{"inner":{"n":2}"#;
        assert_eq!(
            [false, true].map(|finished| entries(line, finished)),
            [(vec![1], false), (vec![1, 2], false)]
        );
        assert_eq!(
            entries("\u{feff}{\"n\":1} {\"n\":2}\r", true),
            (vec![1, 2], true)
        );
    }

    #[test]
    fn what_a_damaged_entry_only_quotes_is_no_entry() {
        let line = r#"{"result":{"n":1},"list":[{"n":2}],"text":"cut sh{"n":3}"#;
        assert_eq!(entries(line, true), (vec![3], false));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_whole_entry_is_found_once_in_any_wreckage(
            before in r#"(\{"a":|[{}\[\]",:\\ñ\x00 1]){0,30}"#,
            // Whatever is glued on begins as an entry does, or with the zeros that a crash leaves.
            after in r#"([{\x00](\{"a":|[{\[\]",:\\ñ\x00 1]){0,30})?"#,
        ) {
            let line = format!(r#"{before}{{"n":7,"text":"{{\"n\":8}}"}}{after}"#);
            prop_assert_eq!(entries(&line, true).0, [7]);
        }
    }
}
