//! The claims that guides are made of: their form, and their registration with a run.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use lab_protocol::ledger::{Event, MAX_TEXT};
use lab_protocol::study::{Condition, RegisterArtifacts, RunRecord, TrialStatus, word};
use lab_protocol::{Cause, Error, Result};
use regex::Regex;
use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use super::evidence::Evidence;
use super::guide::{self, SECTIONS};
use super::json::{self, Version};
use super::run::Run;
use crate::core::Request;

const FILES: [&str; 3] = [
    "research/artifacts/current-state.json",
    "research/artifacts/post-hoc-history.json",
    "research/artifacts/runtime-history.json",
];
const METADATA: &str = "research/artifacts/generation-metadata.json";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Artifact {
    schema_version: Version,
    task_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    condition: Option<Condition>,
    claims: Vec<Claim>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Claim {
    pub id: String,
    /// A current claim has one, and a claim of history has a status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    pub summary: String,
    pub evidence: Vec<Evidence>,
}

impl Claim {
    pub fn cites(&self, event: &str) -> bool {
        self.evidence
            .iter()
            .any(|evidence| evidence.event_id() == Some(event))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Metadata {
    schema_version: Version,
    generator: Generator,
    steps: Steps,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Generator {
    provider: String,
    model: String,
    prompt_version: String,
    settings: serde_json::Map<String, serde_json::Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Steps {
    current_state: Step,
    post_hoc: Step,
    runtime: Step,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Step {
    input_tokens: Option<u64>,
    output_tokens: Option<u64>,
    wall_time_ms: Option<u64>,
    retries: Option<u64>,
    failure_codes: Vec<String>,
}

/// All the claims of a run, and the events that they may cite.
pub struct Claims {
    pub current: Vec<Claim>,
    pub post_hoc: Vec<Claim>,
    pub runtime: Vec<Claim>,
    pub events: Vec<Event>,
}

impl Claims {
    pub fn of(run: &Run) -> Result<Self> {
        let [current, post_hoc, runtime] =
            FILES.map(|file| run.load::<Artifact>(file).map(|artifact| artifact.claims));
        Ok(Self {
            current: current?,
            post_hoc: post_hoc?,
            runtime: runtime?,
            events: run.events()?,
        })
    }

    pub fn all(&self) -> impl Iterator<Item = &Claim> {
        self.current
            .iter()
            .chain(&self.post_hoc)
            .chain(&self.runtime)
    }

    /// A claim whose words would tell a reviewer how the study works or where the claim came from, and
    /// those words.
    pub fn giveaway(&self, names: &[&str]) -> Option<(&str, String)> {
        static TERMS: LazyLock<Regex> = LazyLock::new(|| {
            let terms = r"(?i)hidden[ -]tests?|private rubric|researcher[ -]key|\.pi/|events\.jsonl|mental-model\.md|record_comprehension_event|post[ _-]hoc|runtime[ _-](history|guide|ledger|checkpoint|condition)|runtime:\S|(?-u:\b)((sem|exec)-[0-9a-f]{8}|(cur|post|run)-[0-9]{3})";
            Regex::new(terms).expect("a valid pattern")
        });
        // A short id may be a plain word too.
        let ids = self.events.iter().map(|event| event.id.as_str());
        let names: Vec<&str> = ids
            .chain(names.iter().copied())
            .filter(|name| name.len() > 4 && name.contains('-'))
            .collect();
        self.all().find_map(|claim| {
            let named = || {
                names
                    .iter()
                    .copied()
                    .find(|name| claim.summary.contains(name))
            };
            let term = TERMS
                .find(&claim.summary)
                .map(|found| found.as_str())
                .or_else(named)?;
            Some((claim.id.as_str(), term.to_owned()))
        })
    }
}

/// Each Chinese or Japanese ideograph counts as a word.
fn words<'a>(claims: impl IntoIterator<Item = &'a Claim>) -> usize {
    claims
        .into_iter()
        .map(|claim| claim.summary.unicode_words().count())
        .sum()
}

fn read(
    file: &Path,
    condition: Option<Condition>,
    run: &Run,
    events: &[Event],
) -> Result<Artifact> {
    let artifact: Artifact = json::read(file)?;
    let fault = |cause: String| Err(json::malformed(file, cause));
    let most = if condition.is_none() { 20 } else { 10 };
    let lacks = |(section, _): &&(&str, &str)| {
        artifact
            .claims
            .iter()
            .all(|claim| claim.section.as_deref() != Some(section))
    };
    if artifact.task_id != run.record.task_id {
        return fault(format!("its task_id is not {}", run.record.task_id));
    } else if artifact.condition != condition {
        return fault(format!(
            "its condition must be {}",
            condition.map_or("absent".into(), word)
        ));
    } else if artifact.claims.len() > most {
        return fault(format!("it has more than {most} claims"));
    }
    let mut ids = HashSet::new();
    for claim in &artifact.claims {
        let checked = if ids.insert(&claim.id) {
            check(claim, condition, run, events)
        } else {
            Err("its id is used twice".into())
        };
        checked.map_err(|cause| json::malformed(file, format_args!("{}: {cause}", claim.id)))?;
    }
    match SECTIONS.iter().find(lacks).filter(|_| condition.is_none()) {
        Some((section, _)) => fault(format!("no claim is in the section {section}")),
        None => Ok(artifact),
    }
}

fn check(
    claim: &Claim,
    condition: Option<Condition>,
    run: &Run,
    events: &[Event],
) -> Result<(), String> {
    let demand = |holds: bool, rule: &str| if holds { Ok(()) } else { Err(rule.to_owned()) };
    let prefix = match condition {
        None => "cur-",
        Some(Condition::PostHoc) => "post-",
        Some(_) => "run-",
    };
    let is_numbered = claim
        .id
        .strip_prefix(prefix)
        .is_some_and(|n| n.len() == 3 && n.bytes().all(|byte| byte.is_ascii_digit()));
    demand(
        is_numbered,
        &format!("its id must have the form {prefix}001"),
    )?;
    let summary = &claim.summary;
    let is_one_line = summary.trim() == summary && !summary.contains(char::is_control);
    demand(
        is_one_line && (1..=MAX_TEXT).contains(&summary.chars().count()),
        "its summary must be one trimmed line of 1 to 500 characters",
    )?;
    match (condition, claim.section.as_deref(), claim.status.as_deref()) {
        (None, Some(section), None) if SECTIONS.iter().any(|(name, _)| *name == section) => {}
        (None, ..) => {
            return Err(
                "it needs no status, and a section: change, flow, invariants, impact or validation"
                    .into(),
            );
        }
        (Some(_), None, Some("current" | "historical" | "uncertain")) => {}
        (Some(_), ..) => {
            return Err(
                "it needs no section, and a status: current, historical or uncertain".into(),
            );
        }
    }
    demand(
        (1..=5).contains(&claim.evidence.len()),
        "it needs 1 to 5 pieces of evidence",
    )?;
    claim.evidence.iter().try_for_each(|evidence| {
        demand(
            evidence.event_id().is_none() || condition == Some(Condition::Runtime),
            "only the runtime history may cite the ledger",
        )?;
        evidence.resolve(run, events).map(drop)
    })
}

pub fn register(request: &Request, call: RegisterArtifacts) -> Result<RunRecord> {
    let mut run = Run::open(request, &call.run)?;
    run.require(TrialStatus::AwaitingGuides)?;
    run.require_intact()?;
    let events = run.events()?;
    let given = [
        (&call.current, None),
        (&call.post_hoc, Some(Condition::PostHoc)),
        (&call.runtime, Some(Condition::Runtime)),
    ];
    let [current, post_hoc, runtime] =
        given.map(|(file, condition)| read(&request.context.path(file)?, condition, &run, &events));
    let artifacts = [current?, post_hoc?, runtime?];
    let metadata: Metadata = json::read(&request.context.path(&call.metadata)?)?;
    let [current, post_hoc, runtime] = artifacts.each_ref().map(|artifact| artifact.claims.clone());
    let claims = Claims {
        current,
        post_hoc,
        runtime,
        events,
    };

    if let Some((id, term)) = claims.giveaway(&[&metadata.generator.prompt_version]) {
        return Err(Error::refused(format!(
            "{id} says `{term}`, which would give the study away to a reviewer"
        ))
        .hint("reword its summary"));
    }
    let [post_hoc, runtime] = [&claims.post_hoc, &claims.runtime]
        .map(|history| words(claims.current.iter().chain(history)));
    let (max_words, max_imbalance) = (
        call.max_words.unwrap_or(750),
        call.max_imbalance.unwrap_or(0.1),
    );
    let longer = post_hoc.max(runtime);
    if longer > max_words || post_hoc.abs_diff(runtime) as f64 / longer as f64 > max_imbalance {
        return Err(Error::refused(format!(
            "the guides are not matched: post_hoc has {post_hoc} words, and runtime {runtime}"
        ))
        .hint(format!(
            "keep each within {max_words} words, and within {:.0}% of the longer",
            max_imbalance * 100.0
        )));
    }

    let mut files = vec![(METADATA.to_owned(), json::text(&metadata)?)];
    for (file, artifact) in FILES.iter().zip(&artifacts) {
        files.push(((*file).to_owned(), json::text(artifact)?));
    }
    for (prompt, number) in call.prompts.iter().zip(1..) {
        let file = request.context.path(prompt)?;
        let name = format!(
            "research/prompts/{number}-{}",
            file.file_name().unwrap_or_default().display()
        );
        files.push((name, lab_base::text::read(&file).at("read", &file)?));
    }
    for condition in guide::CONDITIONS {
        files.push((
            guide::file(condition),
            guide::markdown(&guide::compose(&run, &claims, condition)?),
        ));
    }
    files
        .iter()
        .try_for_each(|(path, content)| run.add(path, content))?;
    run.record.guide_word_counts = [
        (Condition::PostHoc, post_hoc),
        (Condition::Runtime, runtime),
    ]
    .into();
    run.record.trial_status = TrialStatus::AwaitingAudit;
    run.save()?;
    request.commit(|_| Ok(run.record))
}
