//! The formative analysis. A review that timed out is counted, and enters no mean.

use std::collections::BTreeSet;

use lab_protocol::study::{
    Analysis, Analyze, ConditionResult, Measures, ReviewOutcome, ReviewResult, word,
};
use lab_protocol::{Error, Result};

use super::facts::{Assigned, Folder, Study};
use super::json;
use crate::core::{Request, git};

pub fn analyze(request: &Request, call: Analyze) -> Result<Analysis> {
    let (mut reviews, mut seen) = (Vec::new(), BTreeSet::new());
    for dir in &call.dirs {
        let folder = Folder::open(request.context.folder(dir)?)?;
        let study = request.core.store.read(|db| folder.read(db))?;
        let Some(opened_at) = study.key_opened_at() else {
            return Err(
                Error::refused(format!("the key of {} is closed", dir.display()))
                    .hint("once every review is in and scored, run `lab study open-key`"),
            );
        };
        if seen.insert(study.key.study_id.clone()) {
            reviews.extend(
                study
                    .key
                    .packets
                    .iter()
                    .map(|assigned| result(&study, assigned, &opened_at)),
            );
        }
    }
    if reviews.is_empty() {
        return Err(Error::invalid("there is nothing to analyse").hint("name one study or more"));
    }
    let conditions: BTreeSet<_> = reviews.iter().map(|review| review.condition).collect();
    let conditions = conditions.into_iter().map(|condition| {
        let own = reviews
            .iter()
            .filter(|review| review.condition == condition);
        let (completed, late): (Vec<_>, Vec<_>) =
            own.partition(|review| review.outcome == ReviewOutcome::Completed);
        let of = |measure: fn(&Measures) -> Option<f64>| {
            mean(
                completed
                    .iter()
                    .filter_map(|review| measure(&review.measures)),
            )
        };
        let measures = Measures {
            correctness: of(|each| each.correctness),
            traceability: of(|each| each.traceability),
            calibration_error: of(|each| each.calibration_error),
            duration_seconds: of(|each| each.duration_seconds),
            cognitive_load: of(|each| each.cognitive_load),
            files_opened: of(|each| each.files_opened),
            unnecessary_files_opened: of(|each| each.unnecessary_files_opened),
        };
        ConditionResult {
            condition,
            completed: completed.len(),
            timed_out: late.len(),
            measures,
        }
    });
    let analysis = Analysis {
        verdict: "formative-only".into(),
        conditions: conditions.collect(),
        reviews,
    };
    git::create(&request.context.path(call.out)?, |staged| {
        json::write(&staged.join("results.json"), &analysis)?;
        json::put(&staged.join("report.md"), report(&analysis))
    })?;
    request.commit(|_| Ok(analysis))
}

fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values
        .into_iter()
        .fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

fn result(study: &Study, assigned: &Assigned, key_opened_at: &str) -> ReviewResult {
    let (review, scores) = (
        study.review(&assigned.packet_id),
        study.scores(&assigned.packet_id),
    );
    let total = |six: [&u8; 6]| six.into_iter().map(|value| f64::from(*value)).sum::<f64>();
    let correctness = mean(
        scores
            .values()
            .map(|score| total(score.points.each()) / 12.0 * 100.0),
    );
    let confidence = study
        .answers(&assigned.packet_id)
        .map(|(_, answers)| (total(answers.confidence.each()) / 6.0 - 1.0) * 25.0);
    let in_repository = review
        .files_opened
        .iter()
        .filter_map(|path| path.strip_prefix("repository/"));
    let unnecessary = in_repository
        .filter(|path| !assigned.necessary_files.iter().any(|needed| needed == path))
        .count();
    let defects: BTreeSet<String> = scores
        .values()
        .flat_map(|score| &score.artifact_defects)
        .map(word)
        .collect();
    ReviewResult {
        reviewer: study.key.reviewer.clone(),
        packet_id: review.packet_id,
        task_id: assigned.task_id.clone(),
        condition: assigned.condition,
        outcome: review.outcome,
        decision: review.decision,
        hidden_tests: assigned.hidden_tests,
        artifact_defects: defects.into_iter().collect(),
        key_opened_at: key_opened_at.to_owned(),
        measures: Measures {
            correctness,
            traceability: mean(
                scores
                    .values()
                    .map(|score| f64::from(score.evidence_traceability) * 50.0),
            ),
            calibration_error: confidence
                .zip(correctness)
                .map(|(confidence, correctness)| (confidence - correctness).abs()),
            duration_seconds: review.duration_seconds,
            cognitive_load: review.cognitive_load.map(f64::from),
            files_opened: Some(review.files_opened.len() as f64),
            unnecessary_files_opened: Some(unnecessary as f64),
        },
    }
}

fn report(analysis: &Analysis) -> String {
    let row = |cells: Vec<String>| {
        format!(
            "| {} |\n",
            cells
                .iter()
                .map(|cell| lab_base::text::markdown(cell))
                .collect::<Vec<_>>()
                .join(" | ")
        )
    };
    let head = |first: &[&str]| {
        let names: Vec<String> = first
            .iter()
            .chain(&Measures::NAMES)
            .map(|name| (*name).to_owned())
            .collect();
        let rule = "|-".repeat(names.len()) + "|\n";
        row(names) + &rule
    };
    let mut page = String::from(
        "# Formative analysis\n\nVerdict: formative-only. These figures describe these reviews. Each reviewer saw each \
         condition on a different task, so they show no effect of any condition.\n\n## By condition\n\nMeans of the \
         completed reviews. One that timed out is a result about the workflow, and holds no decision.\n\n",
    );
    page += &head(&["Condition", "Completed", "Timed out"]);
    for each in &analysis.conditions {
        page += &row([
            vec![
                word(each.condition),
                each.completed.to_string(),
                each.timed_out.to_string(),
            ],
            each.measures.cells(),
        ]
        .concat());
    }
    page += "\n## By review\n\n";
    page += &head(&[
        "Reviewer",
        "Packet",
        "Task",
        "Condition",
        "Outcome",
        "Defects",
    ]);
    for each in &analysis.reviews {
        let names = [&each.reviewer, &each.packet_id, &each.task_id].map(String::clone);
        let facts = [
            word(each.condition),
            word(each.outcome),
            each.artifact_defects.join(", "),
        ];
        page += &row([&names[..], &facts, &each.measures.cells()].concat());
    }
    page
}
