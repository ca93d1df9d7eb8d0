//! What each step of a study prints.

use lab_protocol::study::{
    Analysis, ClaimSheet, Frozen, GateReport, Measures, ReviewOutcome, ReviewSession, RunRecord,
    StudyState, word,
};

use crate::output::{bold, count, dim, green, plain, red, table};

pub fn frozen(frozen: &Frozen) -> String {
    let since = frozen
        .baseline_revision
        .as_ref()
        .map(|commit| format!(" since {commit:.7}"))
        .unwrap_or_default();
    format!(
        "Froze {}, {} changed{since}.",
        count(frozen.files, "file"),
        frozen.changed.len()
    )
}

pub fn run(record: &RunRecord) -> String {
    let (visible, hidden) = (word(record.visible_tests), word(record.hidden_tests));
    let mut text = format!(
        "{}: {} (visible tests {visible}, hidden tests {hidden})",
        plain(&record.task_id),
        word(record.trial_status)
    );
    if !record.skipped_ledger_lines.is_empty() {
        text += &format!(
            "\nLines of the ledger that held no event: {:?}",
            record.skipped_ledger_lines
        );
    }
    text
}

pub fn claims(sheets: &[ClaimSheet]) -> String {
    let mut text = String::new();
    for sheet in sheets {
        text += &format!("{} {}\n", bold(&sheet.claim_id), plain(&sheet.summary));
        for (place, cited) in &sheet.evidence {
            text += &format!(
                "  {}\n    {}\n",
                dim(plain(place)),
                plain(cited).replace('\n', "\n    ")
            );
        }
    }
    text
}

pub fn gate(report: &GateReport) -> String {
    let mut text = String::new();
    for run in &report.runs {
        let failed: Vec<&str> = run
            .checks
            .iter()
            .filter(|(_, holds)| !**holds)
            .map(|(name, _)| name.as_str())
            .collect();
        let said = if run.passed {
            format!("all {} checks hold", run.checks.len())
        } else {
            format!("fails {}", failed.join(", "))
        };
        text += &format!("{}: {said}\n", plain(&run.task_id));
    }
    let decision = report
        .decision
        .as_ref()
        .map(|decision| format!(": {decision}"))
        .unwrap_or_default();
    text + &format!(
        "The {} gate {}{decision}.",
        word(report.gate),
        if report.passed {
            green("passed")
        } else {
            red("failed")
        }
    )
}

pub fn review(review: &ReviewSession) -> String {
    match review.outcome {
        ReviewOutcome::TimedOut => {
            format!(
                "{} timed out. Its answers are kept, and count as no decision.",
                review.packet_id
            )
        }
        _ => format!(
            "{} completed, with {} opened.",
            review.packet_id,
            count(review.files_opened.len(), "file")
        ),
    }
}

pub fn study(state: &StudyState) -> String {
    let rows = state.reviews.iter().map(|review| {
        vec![
            review.packet_id.clone(),
            word(review.outcome),
            review.scorers.join(", "),
        ]
    });
    let key = match &state.key_opened_at {
        Some(at) => format!("The key was opened at {at}: researcher-key.json"),
        None => "The key is closed.".into(),
    };
    format!(
        "{}\n{key}",
        table(
            &["Packet", "Review", "Scored by"],
            &rows.collect::<Vec<_>>()
        )
    )
}

pub fn analysis(analysis: &Analysis) -> String {
    let rows = analysis.conditions.iter().map(|each| {
        [
            vec![
                word(each.condition),
                each.completed.to_string(),
                each.timed_out.to_string(),
            ],
            each.measures.cells(),
        ]
        .concat()
    });
    let header = [
        &["Condition", "Completed", "Timed out"],
        &Measures::NAMES[..],
    ]
    .concat();
    format!(
        "{}\nVerdict: {}. These figures show no effect of any condition.",
        table(&header, &rows.collect::<Vec<_>>()),
        analysis.verdict
    )
}
