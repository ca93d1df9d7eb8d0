//! Rules about what the harness's prose says.

use std::collections::{BTreeSet, HashSet};

use lab_base::pattern;
use lab_protocol::selftest::Finding;
use serde_json::Value;

use super::{AuditRule, Harness};
use crate::features::{EVIDENCE, STATUS, field};

pub fn placeholders(harness: &Harness) -> Vec<Finding> {
    let layout = &harness.layout;
    let finding = |file: &str, line, text: &str| {
        AuditRule::Placeholder.at(file, line, format!("`{}` was never filled in", text.trim()))
    };
    let mut findings = Vec::new();
    let notes = [
        &layout.progress,
        &layout.handoff,
        &layout.gate,
        &layout.powershell_gate,
    ]
    .into_iter()
    .flatten();
    for (file, text) in harness.texts(
        layout
            .instructions
            .iter()
            .chain(&layout.contract)
            .chain(notes),
    ) {
        // In notes and scripts, a TODO is a note like any other.
        let is_rules = layout
            .instructions
            .iter()
            .chain(&layout.contract)
            .any(|rules| rules == file);
        let mut fenced = false;
        for (line, number) in text.lines().zip(1..) {
            fenced ^= line.trim_start().starts_with("```");
            let prose = line.split('`').step_by(2).collect::<Vec<_>>().join("`");
            let found =
                template_field(line).or_else(|| unfinished(&prose).filter(|_| is_rules && !fenced));
            findings.extend(found.map(|found| finding(file, number, found)));
        }
    }
    for feature in harness.list.iter().flat_map(|list| &list.features) {
        let exempt =
            [STATUS, EVIDENCE].map(|names| field(&feature.fields, names).map(|(key, _)| key));
        let values = feature.fields.iter().flat_map(|(key, value)| {
            let items = value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice);
            items
                .iter()
                .filter_map(Value::as_str)
                .map(move |text| (key, text))
        });
        let mut found = values.filter_map(|(key, text)| {
            let marker = || {
                pattern!(r"^\s*(TODO|TBD|FIXME)\s*(:|$)").is_match(text)
                    && !exempt.contains(&Some(key))
            };
            template_field(text).or(marker().then_some(text))
        });
        findings.extend(
            found
                .next()
                .map(|found| finding(&feature.file, feature.line, found)),
        );
    }
    if let Some(list) = &harness.list {
        for (key, value) in list.document.as_object().into_iter().flatten() {
            findings.extend(value.as_str().and_then(template_field).map(|found| {
                let text = lab_base::file::read(&layout.root, &list.file).unwrap_or_default();
                finding(
                    &list.file,
                    lab_base::json::line(&text, &lab_base::json::child("", key)),
                    found,
                )
            }));
        }
    }
    findings
}

/// A field in capitals, which is no example of a template language even inside code.
fn template_field(text: &str) -> Option<&str> {
    let field = pattern!(
        r"(?:^|[^$])(\{\{ *[A-Z][A-Z0-9_ -]+\}\}|[<\[]PLACEHOLDER[^>\]]*[>\]]|(?-u:\b)REPLACE_ME(?-u:\b))"
    );
    Some(field.captures(text)?.get(1)?.as_str())
}

/// TODO as a marker. As a plain word it is Spanish for "everything", or the subject of a rule.
fn unfinished(prose: &str) -> Option<&str> {
    let marker = pattern!(
        r"(?x) (?:^[\ \t>*\#0-9.+-]*|:[\ *]*|<!--\ *) ((?:TODO|TBD|FIXME)\ *(?::.*|\.?$|-->))
        | (\[(?:TODO|TBD)[^\]]*\])(?:[^(]|$)
        | (?:^|[^$])(\{\{\ *[a-z][a-zA-Z0-9_\ -]*\}\})
        | ((?i-u)<(?:fill|insert|replace|describe|your)[\ -][a-z\ -]+>|lorem\ ipsum)"
    );
    marker
        .captures(prose.trim_end())?
        .iter()
        .skip(1)
        .flatten()
        .next()
        .map(|found| found.as_str())
}

/// The text before the number in ids such as `feat-001`.
pub(super) fn series(id: &str) -> Option<&str> {
    let prefix = id.trim_end_matches(|c: char| c.is_ascii_digit());
    (prefix.len() < id.len() && prefix.starts_with(char::is_alphabetic)).then_some(prefix)
}

pub fn ghosts(harness: &Harness) -> Vec<Finding> {
    let Some(list) = &harness.list else {
        return Vec::new();
    };
    let ids: HashSet<String> = list
        .features
        .iter()
        .filter_map(|feature| Some(feature.id.as_ref()?.to_lowercase()))
        .collect();
    let prefixes: HashSet<&str> = list
        .features
        .iter()
        .filter_map(|feature| series(feature.id.as_ref()?))
        .collect();
    // One letter keeps its case, or every v2 would look like a feature V2.
    let in_series = |word: &str| {
        series(word).is_some_and(|own| {
            prefixes
                .iter()
                .any(|prefix| *prefix == own || own.len() > 1 && prefix.eq_ignore_ascii_case(own))
        })
    };
    let labelled = pattern!(
        r"(?i-u)^[ >*#-]*(?:active |current )?feature(?: activa| actual| en curso)?[ *]*:[ *`#_]*([a-z0-9._-]*[0-9-][a-z0-9._-]*)(?:[`*, ]|$)"
    );
    let (mut findings, mut seen) = (Vec::new(), BTreeSet::new());
    for (file, text) in harness
        .texts(
            harness
                .layout
                .progress
                .iter()
                .chain(&harness.layout.handoff),
        )
        .filter(|_| !ids.is_empty())
    {
        for (line, number) in text.lines().zip(1..) {
            let words = line
                .split(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c))
                .map(|word| word.trim_matches(['-', '_', '.']));
            let named = labelled
                .captures(line)
                .and_then(|found| found.get(1))
                .map(|id| id.as_str().trim_matches(['-', '.']));
            let like_an_id = |id: &&str| {
                ids.iter().any(|own| own.contains('-') == id.contains('-')) && !id.is_empty()
            };
            for id in words
                .filter(|word| in_series(word))
                .chain(named.filter(like_an_id))
            {
                if !ids.contains(&id.to_lowercase()) && seen.insert((file, id.to_lowercase())) {
                    findings.push(AuditRule::GhostId.at(
                        file,
                        number,
                        format!("{id} is named here, and no feature has that id"),
                    ));
                }
            }
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markers_are_told_from_prose() {
        let found = |text| template_field(text).or_else(|| unfinished(text));
        for text in [
            "# {{PROJECT_NAME}}",
            "TODO: describe",
            "- Goal: TBD",
            "Run {{test_command}}",
            "<fill in>",
            "[TODO] x",
            "<!-- TODO -->",
        ] {
            assert!(found(text).is_some(), "{text}");
        }
        for text in [
            "Revisa TODO antes",
            "todo: bien",
            "Leave no TODO comments",
            "${{ SECRET_NAME }}",
            "See [TODO](TODO.md)",
            "<br>",
        ] {
            assert_eq!(found(text), None, "{text}");
        }
    }
}
