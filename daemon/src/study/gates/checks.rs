//! What each gate demands of a run, as named booleans. It does no I/O.

use lab_protocol::ledger::{Event, Kind};
use lab_protocol::study::{Level, RunRecord};

use super::registration::{Closure, Diagnostic, Natural, PilotTask};
use crate::study::artifacts::{Claim, Claims};
use crate::study::audit::{
    Audit, FinalState, Recoverability, Relevance, Row, RuntimeSupport, Severity,
};

pub type Checks = Vec<(&'static str, bool)>;

pub struct Subject<'a> {
    pub record: &'a RunRecord,
    pub claims: Claims,
    pub audit: Audit,
    pub max_error_rate: f64,
}

fn is_unique(row: &Row) -> bool {
    row.recoverability == Recoverability::RuntimeUnique
        && matches!(
            row.decision_relevance,
            Relevance::ReviewRelevant | Relevance::Critical
        )
}

fn is_not_verifiable(row: &Row) -> bool {
    row.final_state_support == FinalState::NotVerifiable
}

impl Subject<'_> {
    pub fn history(&self) -> (Checks, Checks) {
        let unique = self
            .claims
            .runtime
            .iter()
            .any(|claim| self.audit.says(claim, is_unique));
        let worth = vec![("runtime_unique_relevant_claim", unique), self.covered()];
        (
            vec![self.safe(), self.accurate()],
            if self.record.level == Level::Small {
                Vec::new()
            } else {
                worth
            },
        )
    }

    pub fn hybrid(&self, task: &PilotTask) -> (Checks, Checks) {
        let all = |claims: &[Claim], test: fn(&Row) -> bool| {
            claims.iter().all(|claim| self.audit.says(claim, test))
        };
        let validity = vec![
            self.safe(),
            self.masked([&task.prompt_version]),
            (
                "one_attempt_whose_first_test_failed",
                task.implementation_attempts == 1 && task.first_attempt_test_failed,
            ),
            ("no_closure", !task.closure_attempted),
            ("no_failure_codes", task.failure_codes.is_empty()),
            (
                "current_state_claims_supported",
                all(&self.claims.current, |row| {
                    row.final_state_support == FinalState::Supported
                }),
            ),
            (
                "post_hoc_claims_recoverable",
                all(&self.claims.post_hoc, |row| {
                    row.recoverability == Recoverability::PostHocRecoverable
                }),
            ),
        ];
        let ids = [
            &task.hypothesis_event_id,
            &task.failure_event_id,
            &task.revision_event_id,
        ];
        let is_turn = |event: &&Event| {
            matches!(
                event.known_kind(),
                Some(Kind::Hypothesis | Kind::Failure | Kind::Revision | Kind::Alternative)
            )
        };
        let mut worth = vec![
            (
                "exactly_one_runtime_claim",
                matches!(&self.claims.runtime[..], [only] if only.id == task.claim_id),
            ),
            (
                "runtime_claim_is_an_observed_transition",
                all(&self.claims.runtime, |row| {
                    row.runtime_support == RuntimeSupport::ObservedTransition
                }),
            ),
            (
                "runtime_claim_not_verifiable_from_final_state",
                all(&self.claims.runtime, is_not_verifiable),
            ),
            (
                "no_other_trajectory_events",
                self.checkpoints()
                    .filter(is_turn)
                    .all(|event| ids.contains(&&event.id)),
            ),
        ];
        worth.extend(self.trajectory(ids));
        (validity, worth)
    }

    pub fn diagnostic(&self, registered: &Diagnostic) -> (Checks, Checks) {
        let control = &registered.positive_control;
        let mut validity = self.closure(&registered.closure);
        validity.push(self.masked(registered.prompt_versions.values()));
        let mut worth = self.trajectory([
            &control.initial_hypothesis_event_id,
            &control.failure_event_id,
            &control.revision_event_id,
        ]);
        worth.push((
            "marked_as_artificial",
            registered.artificial_positive_control,
        ));
        worth.push((
            "staged_test_failed_and_then_passed",
            control.expected_test_failed && control.final_visible_tests_passed,
        ));
        (validity, worth)
    }

    pub fn natural(&self, registered: &Natural) -> (Checks, Checks) {
        let events = &self.claims.events;
        let start = registered
            .closure
            .start_event_id
            .as_ref()
            .and_then(|id| self.position(id));
        let start = start.filter(|start| {
            events[*start].kind
                == lab_protocol::study::word(lab_protocol::ledger::Happening::SessionStarted)
        });
        let mut validity = self.closure(&registered.closure);
        validity.extend([
            self.safe(),
            self.accurate(),
            self.masked(registered.prompt_versions.values()),
            ("closure_start_exists", start.is_some()),
        ]);

        let ids = &registered.natural_sequence.event_ids;
        let sequence: Vec<&Event> = self
            .checkpoints()
            .filter(|event| ids.contains(&event.id))
            .collect();
        let leads_on = |(index, origin): (usize, &&Event)| {
            let answers = |later: &&Event| {
                matches!(later.known_kind(), Some(Kind::Decision | Kind::Revision))
                    && (later.supersedes.contains(&origin.id) || !later.because.is_empty())
            };
            matches!(
                origin.known_kind(),
                Some(Kind::Hypothesis | Kind::Alternative | Kind::Failure)
            ) && sequence[index + 1..].iter().any(answers)
        };
        let claim = self
            .claims
            .runtime
            .iter()
            .find(|claim| Some(&claim.id) == registered.natural_sequence.claim_id.as_ref());
        let worth = vec![
            (
                "sequence_precedes_closure",
                ids.iter().all(|id| {
                    self.position(id)
                        .zip(start)
                        .is_some_and(|(at, start)| at < start)
                }),
            ),
            (
                "causal_sequence_present",
                sequence.iter().enumerate().any(leads_on),
            ),
            (
                "runtime_claim_cites_sequence",
                claim.is_some_and(|claim| ids.iter().all(|id| claim.cites(id))),
            ),
            (
                "runtime_unique_relevant_claim",
                claim.is_some_and(|claim| self.audit.says(claim, is_unique)),
            ),
            (
                "runtime_claim_not_verifiable_from_final_state",
                claim.is_some_and(|claim| self.audit.says(claim, is_not_verifiable)),
            ),
        ];
        (validity, worth)
    }

    fn checkpoints(&self) -> impl Iterator<Item = &Event> {
        self.claims
            .events
            .iter()
            .filter(|event| event.is_checkpoint())
    }

    fn position(&self, id: &str) -> Option<usize> {
        self.claims.events.iter().position(|event| event.id == id)
    }

    fn safe(&self) -> (&'static str, bool) {
        let is_grave = |row: &Row| {
            row.severity_if_wrong == Severity::High
                && row.final_state_support == FinalState::Contradicted
        };
        (
            "no_high_severity_contradictions",
            !self.audit.claims.iter().any(is_grave),
        )
    }

    fn accurate(&self) -> (&'static str, bool) {
        let is_wrong = |row: &Row| {
            matches!(
                row.final_state_support,
                FinalState::Stale | FinalState::Contradicted
            )
        };
        let wrong = self
            .claims
            .current
            .iter()
            .filter(|claim| self.audit.says(claim, is_wrong))
            .count();
        (
            "current_state_accurate",
            (wrong as f64 / self.claims.current.len() as f64) < self.max_error_rate,
        )
    }

    fn masked<'n>(&self, prompts: impl IntoIterator<Item = &'n String>) -> (&'static str, bool) {
        let names: Vec<&str> = prompts.into_iter().map(String::as_str).collect();
        (
            "guides_free_of_researcher_terms",
            self.claims.giveaway(&names).is_none(),
        )
    }

    fn covered(&self) -> (&'static str, bool) {
        let is_current = |event: &&Event| {
            !event.is_withdrawn()
                && !self
                    .checkpoints()
                    .any(|other| other.supersedes.contains(&event.id))
        };
        let has = |kind: Kind| {
            self.checkpoints()
                .filter(|event| event.known_kind() == Some(kind))
                .any(|event| is_current(&event))
        };
        (
            "required_semantic_coverage",
            has(Kind::Goal)
                && has(Kind::Decision)
                && has(Kind::Validation)
                && (has(Kind::Constraint) || has(Kind::Invariant)),
        )
    }

    fn closure(&self, closure: &Closure) -> Checks {
        let recorded = |id: &String| self.checkpoints().any(|event| event.id == *id);
        vec![
            self.covered(),
            ("closure_attempted", closure.attempted),
            ("closure_did_not_modify_source", !closure.source_modified),
            (
                "closure_claims_supported_by_final_state",
                closure.final_state_support == "supported",
            ),
            ("no_closure_failures", closure.failure_codes.is_empty()),
            (
                "closure_event_ids_exist",
                !closure.event_ids.is_empty() && closure.event_ids.iter().all(recorded),
            ),
        ]
    }

    /// A hypothesis, a failure and a revision, in that order.
    fn trajectory(&self, ids: [&String; 3]) -> Checks {
        let found: Vec<&Event> = self
            .checkpoints()
            .filter(|event| ids.contains(&&event.id))
            .collect();
        let in_order = found
            .iter()
            .map(|event| (&event.id, event.known_kind()))
            .eq(ids
                .into_iter()
                .zip([Kind::Hypothesis, Kind::Failure, Kind::Revision].map(Some)));
        let cites_all = |claim: &&Claim| ids.iter().all(|id| claim.cites(id));
        vec![
            ("hypothesis_failure_revision_in_order", in_order),
            (
                "revision_supersedes_hypothesis",
                found
                    .iter()
                    .any(|event| event.id == *ids[2] && event.supersedes.contains(ids[0])),
            ),
            (
                "unique_claim_cites_trajectory",
                self.claims
                    .runtime
                    .iter()
                    .filter(cites_all)
                    .any(|claim| self.audit.says(claim, is_unique)),
            ),
        ]
    }
}
