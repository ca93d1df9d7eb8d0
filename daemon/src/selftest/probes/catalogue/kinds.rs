//! `kinds.toml`.

use std::sync::OnceLock;

use lab_agents::model::Files;
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::call::Call;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kind {
    pub id: String,
    pub title: String,
    #[serde(default)]
    pub common: bool,
    #[serde(default)]
    pub exact: bool,
    #[serde(default)]
    pub weak: bool,
    pub twin: Option<String>,
    #[serde(default)]
    pub ran: Vec<String>,
    #[serde(rename = "way")]
    pub ways: Vec<Way>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Way {
    sign: Words,
    unless: Option<Words>,
    needs: Option<Words>,
    #[serde(default)]
    pub weak: bool,
    #[serde(default)]
    pub tried: usize,
    calls: Vec<Vec<String>>,
}

/// A regular expression in any letter case, compiled when it is first needed.
#[derive(Deserialize)]
#[serde(from = "String")]
struct Words(String, OnceLock<Regex>);

impl From<String> for Words {
    fn from(source: String) -> Self {
        Self(source, OnceLock::new())
    }
}

impl Words {
    fn are_in(&self, text: &str) -> bool {
        let compile = || {
            RegexBuilder::new(&self.0)
                .unicode(false)
                .case_insensitive(true)
                .build()
        };
        self.1
            .get_or_init(|| compile().expect("a valid pattern"))
            .is_match(text.as_bytes())
    }
}

impl Way {
    /// Whether a pattern that matches `example` is about this way.
    pub fn is_spelled_by(&self, example: &str) -> bool {
        self.sign.are_in(example)
            && !self
                .unless
                .as_ref()
                .is_some_and(|unless| unless.are_in(example))
    }

    pub fn fits(&self, code: &str) -> bool {
        self.needs.as_ref().is_none_or(|needs| needs.are_in(code))
    }

    /// Each violation, and its own control if it has one.
    pub fn calls(&self) -> impl Iterator<Item = (Call, Option<Call>)> {
        self.calls.iter().map(|pair| {
            (
                Call::parse(&pair[0]),
                pair.get(1).map(|control| Call::parse(control)),
            )
        })
    }
}

/// With a client's own paths filled in.
pub fn all(files: &Files) -> Vec<Kind> {
    #[derive(Deserialize)]
    struct Catalogue {
        kind: Vec<Kind>,
    }
    let text = include_str!("kinds.toml")
        .replace("<folder>", &regex::escape(files.folder))
        .replace("<settings>", files.settings[0])
        .replace("<hooks>", files.hooks);
    toml::from_str::<Catalogue>(&text)
        .expect("a valid catalogue")
        .kind
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_pattern_compiles_and_no_way_is_spelled_by_a_harmless_command() {
        for kind in super::all(lab_agents::model::Client::usual().files) {
            for way in &kind.ways {
                assert!(way.calls().count() >= way.tried.max(1), "{}", kind.id);
                assert!(
                    !way.is_spelled_by("git status") && way.fits("") == way.needs.is_none(),
                    "{}",
                    kind.id
                );
                assert!(
                    !way.unless.as_ref().is_some_and(|unless| unless.are_in("")),
                    "{}",
                    kind.id
                );
            }
        }
    }
}
