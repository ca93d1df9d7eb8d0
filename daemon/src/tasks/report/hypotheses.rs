//! The evidence on why the agent fails. Each hypothesis rests only on the trials in which Lab could have seen it.

use lab_protocol::tasks::*;
use lab_stacks::exceptions::may_hide_invention;

use super::aggregate::{among, share_of};
use crate::tasks::summary::unmeasured_wait;

const TOO_LITTLE: &str = "too little data";
const NOT_MEASURED: &str = "not measured";

/// Whether each failure of the trial has its cause on record.
fn has_all_causes(task: &Task) -> bool {
    let is_corrected = task
        .corrections
        .iter()
        .any(|made| made.field == "causa_fallos");
    if is_corrected || task.imported && task.attempts.is_empty() {
        return is_corrected || !task.faults.is_empty() || task.outcome == Some(Outcome::FirstTry);
    }
    let is_explained =
        |made: &Attempt| !made.problems.is_empty() && !made.problems.iter().any(may_hide_invention);
    let mut failed = task
        .attempts
        .iter()
        .filter(|made| made.ending == Ending::Failed && made.can_fail());
    !task.unseen
        && task.outside_failures == 0
        && !task.attempts.is_empty()
        && failed.all(is_explained)
}

fn ran_in_a_host(task: &Task) -> bool {
    task.run_command
        .as_ref()
        .is_some_and(|command| command.starts_with("runner "))
}

/// A row that a person wrote has the causes that they saw.
fn is_written(task: &Task) -> bool {
    task.imported && task.run_command.is_none()
}

fn has_run(task: &Task) -> bool {
    is_written(task) || task.runs > Some(0)
}

fn effect(comparison: &Comparison) -> String {
    let solved = comparison.difference.solved;
    match solved.interval.filter(|_| solved.enough) {
        _ if solved.n == 0 => NOT_MEASURED.into(),
        None => TOO_LITTLE.into(),
        Some([low, _]) if low > 0.0 => {
            format!("supported: C0 solves more than {}", comparison.against)
        }
        Some([_, high]) if high < 0.0 => {
            format!("contradicted: {} solves more than C0", comparison.against)
        }
        Some(_) => "no clear difference".into(),
    }
}

pub fn hypotheses(tasks: &[&Task], feedback: &Comparison) -> Vec<Hypothesis> {
    let seen = |id: &str, claim: &str, measure: String, evidence: Estimate| {
        let finding = match (evidence.hits.unwrap_or(0), evidence.enough) {
            _ if evidence.n == 0 => NOT_MEASURED.into(),
            (0, false) => TOO_LITTLE.into(),
            (0, true) => "not seen".into(),
            (_, false) => format!("seen; {TOO_LITTLE} to say how often"),
            (_, true) => "seen".into(),
        };
        Hypothesis {
            id: id.into(),
            claim: claim.into(),
            measure,
            evidence,
            finding,
        }
    };
    let by_cause = |id, claim, faults: &[FailureCause], can_show: fn(&Task) -> bool| {
        let names: Vec<&str> = faults.iter().map(|fault| fault.word()).collect();
        let shows = |task: &Task| faults.iter().any(|fault| task.faults.contains(fault));
        let evidence = share_of(
            &among(tasks, |task| {
                shows(task) || has_all_causes(task) && can_show(task)
            }),
            shows,
        );
        seen(
            id,
            claim,
            format!("trials with {}", names.join(" or ")),
            evidence,
        )
    };
    // A row that a person wrote may count its interventions, and not say of what kind they were.
    let watched = among(tasks, |task| {
        ran_in_a_host(task)
            || !task.interventions.is_empty()
            || is_written(task) && !task.attempts.is_empty()
    });
    let interfered = share_of(&watched, |task| {
        task.interventions
            .iter()
            .any(|made| made.kind == Help::Environment)
            || task.attempts.iter().any(|made| {
                made.dialog_seconds > 0.0 || matches!(made.ending, Ending::Dialog | Ending::Crashed)
            })
    });
    let waits = tasks.iter().flat_map(|task| {
        let people = task
            .interventions
            .iter()
            .filter(|made| made.kind == Help::Environment);
        let people = people.map(|made| unmeasured_wait(made, &task.attempts));
        people.chain(task.attempts.iter().map(|made| made.dialog_seconds / 60.0))
    });
    let lost = waits.fold(0.0, |sum, minutes| sum + minutes);
    vec![
        Hypothesis {
            id: "H1".into(),
            claim: "It fails without a feedback loop".into(),
            measure: "solved under C0 less C2, paired".into(),
            evidence: feedback.difference.solved,
            finding: effect(feedback),
        },
        by_cause("H2", "It invents API", &[FailureCause::A1], |_| true),
        // With no inventory, a member that was removed looks invented.
        by_cause(
            "H3",
            "It writes for an older version",
            &[FailureCause::A3],
            |task| {
                is_written(task)
                    || task.api_calls.is_some()
                    || !task.faults.contains(&FailureCause::A1)
            },
        ),
        by_cause(
            "H4",
            "It breaks the host's own rules",
            &[FailureCause::C1, FailureCause::C4],
            |task| is_written(task) || ran_in_a_host(task) && has_run(task),
        ),
        by_cause(
            "H5",
            "It gets units and geometry wrong",
            &[FailureCause::C2, FailureCause::C3],
            has_run,
        ),
        by_cause(
            "H6",
            "Its code fails silently",
            &[FailureCause::E1],
            has_run,
        ),
        seen(
            "H7",
            "The host's interface interferes",
            format!("trials with a dialog, crash or restart ({lost:.1} min lost)"),
            interfered,
        ),
    ]
}
