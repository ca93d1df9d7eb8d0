//! The audit: one judgement of each claim against the frozen evidence.

use lab_protocol::study::{AuditRun, ClaimSheet, GetClaims, RunRecord, TrialStatus};
use lab_protocol::{Error, Result};
use serde::{Deserialize, Serialize};

use super::artifacts::{Claim, Claims};
use super::guide;
use super::json::{self, Version};
use super::run::Run;
use crate::core::Request;

pub const FILE: &str = "research/artifacts/claim-audit.json";

macro_rules! ratings {
    ($($name:ident: $($value:ident)|*;)*) => {
        $(
            #[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
            #[serde(rename_all = "kebab-case")]
            pub enum $name { $($value),* }
        )*
    };
}

ratings! {
    FinalState: Supported | Contradicted | Stale | NotVerifiable;
    RuntimeSupport: ObservedTransition | AgentReported | NotPresent;
    Recoverability: PostHocRecoverable | RuntimeUnique | Uncertain;
    Relevance: None | Contextual | ReviewRelevant | Critical;
    Target: Architecture | Workflow | Invariant | Impact | Defect | ReviewDecision;
    Severity: Low | Medium | High;
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Audit {
    schema_version: Version,
    task_id: String,
    pub claims: Vec<Row>,
    instrument: Instrument,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    claim_id: String,
    pub final_state_support: FinalState,
    pub runtime_support: RuntimeSupport,
    pub recoverability: Recoverability,
    pub decision_relevance: Relevance,
    target_outcome: Target,
    pub severity_if_wrong: Severity,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Instrument {
    duplicate_semantic_event_rate: f64,
    generic_semantic_event_rate: f64,
    capture_failures: Vec<String>,
    renderer_failures: Vec<String>,
    prohibited_data_findings: Vec<String>,
    unaccounted_failures: Vec<String>,
    added_tool_calls: Option<u64>,
    added_turns: Option<u64>,
    capture_tokens: Option<u64>,
    capture_wall_time_ms: Option<u64>,
    storage_bytes: Option<u64>,
}

impl Audit {
    /// Whether the claim's row passes a test. A claim with no row passes none.
    pub fn says(&self, claim: &Claim, test: impl Fn(&Row) -> bool) -> bool {
        self.claims
            .iter()
            .any(|row| row.claim_id == claim.id && test(row))
    }

    pub fn found_no_failure(&self) -> bool {
        let found = &self.instrument;
        let lists = [
            &found.capture_failures,
            &found.renderer_failures,
            &found.prohibited_data_findings,
            &found.unaccounted_failures,
        ];
        lists.iter().all(|list| list.is_empty())
    }

    fn check(&self, run: &Run, claims: &Claims) -> Result<(), String> {
        let rates = [
            self.instrument.duplicate_semantic_event_rate,
            self.instrument.generic_semantic_event_rate,
        ];
        if self.task_id != run.record.task_id {
            return Err(format!("its task_id is not {}", run.record.task_id));
        } else if !rates.iter().all(|rate| (0.0..=1.0).contains(rate)) {
            return Err("a rate lies between 0 and 1".into());
        } else if let Some(row) = self
            .claims
            .iter()
            .find(|row| claims.all().all(|claim| claim.id != row.claim_id))
        {
            return Err(format!("the run has no claim {}", row.claim_id));
        }
        for claim in claims.all() {
            let rows = self
                .claims
                .iter()
                .filter(|row| row.claim_id == claim.id)
                .count();
            let cites_ledger = claim
                .evidence
                .iter()
                .any(|evidence| evidence.event_id().is_some());
            let is_unique = |row: &Row| row.recoverability == Recoverability::RuntimeUnique;
            if rows != 1 {
                return Err(format!("{} has {rows} rows, and needs one", claim.id));
            } else if self.says(claim, |row| {
                is_unique(row)
                    && (!cites_ledger || row.runtime_support == RuntimeSupport::NotPresent)
            }) {
                return Err(format!(
                    "{} is rated runtime-unique, but does not rest on the ledger",
                    claim.id
                ));
            }
        }
        Ok(())
    }
}

pub fn claims(request: &Request, call: GetClaims) -> Result<Vec<ClaimSheet>> {
    let run = Run::open(request, &call.run)?;
    if run.record.guide_word_counts.is_empty() {
        run.require(TrialStatus::AwaitingAudit)?;
    }
    let claims = guide::verified(&run)?;
    let sheets = claims.all().map(|claim| {
        let evidence = claim.evidence.iter().map(|evidence| {
            let found = evidence
                .resolve(&run, &claims.events)
                .map_err(Error::failed)?;
            Ok((
                found
                    .place
                    .map_or(evidence.source.clone(), |place| place.to_string()),
                found.text,
            ))
        });
        Ok(ClaimSheet {
            claim_id: claim.id.clone(),
            summary: claim.summary.clone(),
            evidence: evidence.collect::<Result<_>>()?,
        })
    });
    sheets.collect()
}

pub fn record(request: &Request, call: AuditRun) -> Result<RunRecord> {
    let mut run = Run::open(request, &call.run)?;
    run.require(TrialStatus::AwaitingAudit)?;
    let claims = guide::verified(&run)?;
    let file = request.context.path(call.audit)?;
    let audit: Audit = json::read(&file)?;
    audit
        .check(&run, &claims)
        .map_err(|cause| json::malformed(&file, cause))?;
    run.add(FILE, json::text(&audit)?)?;
    run.record.trial_status = TrialStatus::AuditComplete;
    run.save()?;
    request.commit(|_| Ok(run.record))
}
