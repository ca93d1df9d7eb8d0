//! What the researcher fixed before a gate was evaluated.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lab_protocol::study::{Gate, GateReport, word};
use lab_protocol::{Error, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::study::json::{self, Version};
use crate::study::run::Run;

pub enum Registration {
    None,
    Hybrid(Pilot),
    Diagnostic(Diagnostic),
    Natural(Natural),
}

// Fields that begin with an underscore are for the record, which the report's hash of the file covers.

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pilot {
    #[serde(rename = "schema_version")]
    _version: Version,
    #[serde(rename = "pilot")]
    _name: Option<IgnoredAny>,
    assignment_seed: Option<u64>,
    pub tasks: Vec<PilotTask>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PilotTask {
    task_id: String,
    pub prompt_version: String,
    pub implementation_attempts: u32,
    pub closure_attempted: bool,
    pub first_attempt_test_failed: bool,
    pub claim_id: String,
    pub hypothesis_event_id: String,
    pub failure_event_id: String,
    pub revision_event_id: String,
    pub failure_codes: Vec<String>,
}

/// A last prompt that adds checkpoints and leaves the source alone.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Closure {
    pub attempted: bool,
    pub start_event_id: Option<String>,
    pub event_ids: Vec<String>,
    pub source_modified: bool,
    pub final_state_support: String,
    pub failure_codes: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Diagnostic {
    #[serde(rename = "schema_version")]
    _version: Version,
    #[serde(rename = "instrument_version")]
    _instrument: Option<IgnoredAny>,
    task_id: String,
    pub artificial_positive_control: bool,
    pub prompt_versions: BTreeMap<String, String>,
    pub closure: Closure,
    pub positive_control: Control,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Control {
    pub initial_hypothesis_event_id: String,
    pub failure_event_id: String,
    pub revision_event_id: String,
    pub expected_test_failed: bool,
    pub final_visible_tests_passed: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Natural {
    #[serde(rename = "schema_version")]
    _version: Version,
    #[serde(rename = "instrument_version")]
    _instrument: Option<IgnoredAny>,
    task_id: String,
    phase: u8,
    prior_gate_report: Option<PathBuf>,
    pub prompt_versions: BTreeMap<String, String>,
    pub closure: Closure,
    pub natural_sequence: Sequence,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sequence {
    pub claim_id: Option<String>,
    pub event_ids: Vec<String>,
}

impl Registration {
    pub fn read(gate: Gate, file: Option<&Path>, runs: &[Run]) -> Result<Self> {
        let (file, registration) = match (gate, file) {
            (Gate::History, None) => return Ok(Self::None),
            (Gate::Hybrid, Some(file)) => (file, Self::Hybrid(json::read(file)?)),
            (Gate::Diagnostic, Some(file)) => (file, Self::Diagnostic(json::read(file)?)),
            (Gate::Natural, Some(file)) => (file, Self::Natural(json::read(file)?)),
            _ => {
                return Err(Error::invalid(
                    "every gate but the history gate takes a registration",
                ));
            }
        };
        let tasks: Vec<&str> = match &registration {
            Self::None => Vec::new(),
            Self::Hybrid(pilot) => pilot
                .tasks
                .iter()
                .map(|task| task.task_id.as_str())
                .collect(),
            Self::Diagnostic(Diagnostic { task_id, .. })
            | Self::Natural(Natural { task_id, .. }) => {
                vec![task_id]
            }
        };
        if gate == Gate::Hybrid && !matches!(tasks[..], [first, second] if first != second) {
            return Err(json::malformed(file, "the pilot has two different tasks"));
        } else if !runs
            .iter()
            .map(|run| run.record.task_id.as_str())
            .eq(tasks.iter().copied())
        {
            return Err(json::malformed(
                file,
                format_args!(
                    "it registers {}, in that order, and the runs differ",
                    tasks.join(" and ")
                ),
            ));
        }
        if let Self::Natural(natural) = &registration {
            natural.check_phase(file)?;
        }
        Ok(registration)
    }

    pub fn seed(&self) -> Option<u64> {
        if let Self::Hybrid(pilot) = self {
            pilot.assignment_seed
        } else {
            None
        }
    }

    pub fn decision(&self, valid: bool, passed: bool) -> Option<&'static str> {
        let Self::Natural(natural) = self else {
            return None;
        };
        Some(match (valid, passed, natural.phase) {
            (false, ..) => "inconclusive",
            (_, false, _) => "pivot-post-hoc",
            (.., 1) => "continue",
            _ => "reviewer-study-ready",
        })
    }
}

impl Natural {
    fn check_phase(&self, file: &Path) -> Result<()> {
        let prior = self
            .prior_gate_report
            .as_ref()
            .map(|prior| json::read::<GateReport>(&file.with_file_name("").join(prior)));
        let continues = |prior: &GateReport| {
            prior.decision.as_deref() == Some("continue")
                && prior.runs.iter().all(|run| run.task_id != self.task_id)
        };
        match (self.phase, prior.transpose()?) {
            (1, None) => Ok(()),
            (2, Some(prior)) if continues(&prior) => Ok(()),
            _ => Err(json::malformed(
                file,
                format_args!(
                    "phase 1 has no prior_gate_report, and phase 2 names a passing {} report of another task",
                    word(Gate::Natural)
                ),
            )),
        }
    }
}
