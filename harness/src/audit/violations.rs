//! For each audit rule, an edit that breaks it and a like edit that does not. Both follow the harness's
//! own shape and words, so that its own scripts can read them too.

use lab_agents::model::Client;
use lab_stacks::node;
use serde_json::{Map, Value, json};

use super::{AuditRule, Harness, notes};
use crate::features::{
    DEPENDENCIES, EVIDENCE, FILE, Feature, FeatureList, ID, PASSES, STATUS, State, field,
};

/// Files to write, or with `None` to remove.
pub type Edit = Vec<(String, Option<String>)>;

/// An edit that breaks a rule, and one that does not.
pub struct Violation {
    /// What `breaking` does, in words.
    pub what: String,
    pub breaking: Edit,
    pub harmless: Edit,
}

/// The violation of `rule`, or why this harness has nothing that the rule speaks of.
pub fn of(rule: AuditRule, harness: &Harness) -> Result<Violation, String> {
    let layout = &harness.layout;
    if !layout.is_audited() {
        return Err("no feature list and no goal contract".into());
    }
    let append = |file: Option<&String>, what: &str, breaking: &str, harmless: &str| {
        let (file, text) = harness.texts(file).next()?;
        // The added line must not land inside a code block that was left open.
        let close = if text
            .lines()
            .filter(|line| line.trim_start().starts_with("```"))
            .count()
            % 2
            == 1
        {
            "\n```"
        } else {
            ""
        };
        let edit = |line: &str| vec![(file.to_owned(), Some(format!("{text}{close}\n\n{line}\n")))];
        Some(Violation {
            what: format!("{what} in {file}"),
            breaking: edit(breaking),
            harmless: edit(harmless),
        })
    };
    let rules = layout.instructions.first().or(layout.contract.as_ref());
    let list = || match &harness.list {
        Some(list) if list.features.is_empty() => Err(format!("{} has no features", list.file)),
        Some(list) => Ok(list),
        None => Err(layout
            .features
            .as_ref()
            .map_or("no feature list".into(), |file| {
                format!("{file} cannot be read")
            })),
    };
    match rule {
        AuditRule::Placeholder => append(
            rules.or(layout.progress.as_ref()),
            "a placeholder",
            "Owner: {{PROJECT_OWNER}}",
            "Owner: the team",
        )
        .ok_or_else(|| "no AGENTS.md, CLAUDE.md or progress notes".into()),
        AuditRule::MissingCommand => {
            let (_, package) = lab_base::file::read_json(&layout.root, node::MANIFEST)
                .map_err(|_| "no readable package.json")?;
            let mut scripts = package["scripts"]
                .as_object()
                .into_iter()
                .flat_map(Map::keys);
            let real = node::scripts::call(scripts.next().map(String::as_str));
            let file = rules.or(layout.handoff.as_ref());
            append(
                file,
                "a package script that does not exist",
                &format!("Run `{}`.", node::scripts::call(Some("lab-probe"))),
                &format!("Run `{real}`."),
            )
            .ok_or_else(|| "no AGENTS.md or CLAUDE.md that could name a script".into())
        }
        AuditRule::GhostId => {
            let list = list()?;
            let known = list
                .features
                .iter()
                .find_map(|feature| feature.id.as_ref())
                .ok_or("the features have no ids")?;
            let line = |id: &str| format!("Active feature: {id}");
            let ghost = new_id(list, 0)
                .as_str()
                .map_or_else(|| new_id(list, 0).to_string(), String::from);
            append(
                layout.progress.as_ref().or(layout.handoff.as_ref()),
                "an id that no feature has",
                &line(&ghost),
                &line(known),
            )
            .ok_or_else(|| "no progress notes".into())
        }
        AuditRule::MissingHooks => {
            layout
                .contract
                .as_ref()
                .ok_or("no goal contract, so nothing demands the hooks")?;
            let files: Vec<String> = Client::all()
                .flat_map(|client| client.project_settings(&layout.root).files)
                .map(|file| file.shown)
                .collect();
            let shared = files
                .first()
                .map_or(Client::usual().files.settings[0], String::as_str);
            let text =
                lab_base::file::read(&layout.root, shared).map_err(|_| format!("no {shared}"))?;
            let breaking = files.iter().map(|file| (file.clone(), None)).collect();
            Ok(Violation {
                what: format!("the removal of {shared}"),
                breaking,
                harmless: vec![(shared.into(), Some(text + "\n"))],
            })
        }
        AuditRule::DoneWithoutEvidence if list().is_ok() && !harness.wants_evidence() => {
            Err("this harness does not ask for evidence".into())
        }
        _ => in_list(rule, list()?),
    }
}

fn in_list(rule: AuditRule, list: &FeatureList) -> Result<Violation, String> {
    let proven = list
        .features
        .iter()
        .find(|feature| feature.state == State::Done && feature.has_evidence());
    let model = proven.unwrap_or(&list.features[0]);
    // Features of one list may differ in their fields.
    let spelt = |names| {
        field(&model.fields, names)
            .map(|(key, _)| key)
            .or(list.spelling(names))
    };
    let key = |names: &'static [&str]| spelt(names).map_or(names[0], String::as_str).to_owned();
    let new = |n, state, dependencies: &[usize]| {
        let mut fields = model.fields.clone();
        let set = [
            (ID, new_id(list, n)),
            (
                STATUS,
                list.word_for(state).map_or("pending".into(), Value::from),
            ),
            (PASSES, (state == State::Done).into()),
            (
                DEPENDENCIES,
                dependencies
                    .iter()
                    .map(|other| new_id(list, *other))
                    .collect(),
            ),
        ];
        fields.extend(
            set.into_iter()
                .filter_map(|(names, value)| Some((spelt(names)?.clone(), value))),
        );
        fields
    };
    let (what, breaking, harmless) = match rule {
        AuditRule::DoneWithoutEvidence => {
            if list.word_for(State::Done).is_none() && list.spelling(PASSES).is_none() {
                return Err("the list has no word for done".into());
            }
            let (mut with, mut without) = (new(0, State::Done, &[]), new(0, State::Done, &[]));
            let is_list = with.get(&key(EVIDENCE)).is_some_and(Value::is_array);
            if proven.is_none() {
                let text = "the tests pass, 1 of 1";
                with.insert(
                    key(EVIDENCE),
                    if is_list { json!([text]) } else { json!(text) },
                );
            }
            without.insert(key(EVIDENCE), if is_list { json!([]) } else { json!("") });
            (
                "a feature that is done without evidence",
                vec![without],
                vec![with],
            )
        }
        AuditRule::DoubleActive => {
            list.word_for(State::Active)
                .ok_or("the list has no word for an active feature")?;
            if list.allows_several_active() {
                return Err("the list's rules allow several active features".into());
            }
            let both = |state| vec![new(0, state, &[]), new(1, state, &[])];
            (
                "two active features",
                both(State::Active),
                both(State::Other),
            )
        }
        _ => {
            model.id.as_ref().ok_or("the features have no ids")?;
            list.spelling(DEPENDENCIES)
                .ok_or("the features declare no dependencies")?;
            let pair =
                |second: &[usize]| vec![new(0, State::Other, &[1]), new(1, State::Other, second)];
            match rule {
                AuditRule::DependencyCycle => ("a dependency cycle", pair(&[0]), pair(&[])),
                _ => ("a dependency on no feature", pair(&[2]), pair(&[])),
            }
        }
    };
    Ok(Violation {
        what: format!("{what} in {}", list.file),
        breaking: added(list, model, breaking),
        harmless: added(list, model, harmless),
    })
}

/// The list with more features, each stored the way that `model` is.
fn added(list: &FeatureList, model: &Feature, features: Vec<Map<String, Value>>) -> Edit {
    let pretty = |value: &Value| Some(format!("{value:#}\n"));
    let (mut document, mut edit) = (list.document.clone(), Edit::new());
    for (n, fields) in features.into_iter().enumerate() {
        let mut entry = Value::Object(fields);
        if model.file != list.file {
            let renamed =
                |path: &str| format!("{}-lab-probe-{n}.json", path.trim_end_matches(".json"));
            let index_key = model.entry.as_object().and_then(|entry| field(entry, FILE));
            if let Some((key, path)) = index_key {
                entry[key] = renamed(path.as_str().unwrap_or_default()).into();
            }
            edit.push((renamed(&model.file), pretty(&entry)));
            entry = model
                .entry
                .as_str()
                .map_or(entry, |path| renamed(path).into());
        }
        match document.pointer_mut(&list.pointer) {
            Some(Value::Array(items)) => items.push(entry),
            Some(Value::Object(map)) => {
                let id = new_id(list, n);
                map.insert(
                    id.as_str().map_or_else(|| id.to_string(), String::from),
                    entry,
                );
            }
            _ => {}
        }
    }
    edit.push((list.file.clone(), pretty(&document)));
    edit
}

/// The `n`th id that no feature has, in the style of the list's own.
fn new_id(list: &FeatureList, n: usize) -> Value {
    let model = list.features.iter().find(|feature| feature.id.is_some());
    let id = model
        .and_then(|feature| feature.id.as_deref())
        .unwrap_or_default();
    let prefix = match notes::series(id) {
        Some(prefix) => prefix,
        None if id.parse::<u64>().is_ok() => "",
        None if id.contains('-') => "lab-probe-",
        None => "probe",
    };
    let number = (901..)
        .filter(|number| list.find(&format!("{prefix}{number}")).is_none())
        .nth(n)
        .unwrap_or_default();
    let is_number = model
        .and_then(|feature| field(&feature.fields, ID))
        .is_some_and(|(_, id)| id.is_number());
    if is_number {
        json!(number)
    } else {
        json!(format!("{prefix}{number}"))
    }
}
