//! What the steps of a study write and answer.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::{Location, ReviewFile};

/// A workspace that is ready for an agent.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Prepared {
    pub task_id: String,
    pub workspace: PathBuf,
    pub baseline_revision: String,
}

/// The evidence of a finished change.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Frozen {
    /// Null for a repository with no commit.
    pub baseline_revision: Option<String>,
    /// The SHA-256 of the paths, modes and contents under `repository/`.
    pub fingerprint: String,
    pub files: usize,
    pub changed: Vec<String>,
}

/// How hard a study's task is.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    Small,
    Medium,
    NonTrivial,
}

/// How a test command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TestOutcome {
    Passed,
    Failed,
    TimedOut,
    NotRun,
}

/// How far a run has come towards being reviewed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum TrialStatus {
    VisibleTestsFailed,
    CaptureMissing,
    AwaitingGuides,
    AwaitingAudit,
    AuditComplete,
    Eligible,
    GateFailed,
    HybridPilotEligible,
    HybridPilotGateFailed,
}

/// `run.json`.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunRecord {
    pub schema_version: u32,
    pub task_id: String,
    pub level: Level,
    pub title: String,
    #[serde(flatten)]
    pub frozen: Frozen,
    pub visible_tests: TestOutcome,
    /// For the researcher. It never decides a gate.
    pub hidden_tests: TestOutcome,
    pub trial_status: TrialStatus,
    /// Lines of the ledger that held no event.
    pub skipped_ledger_lines: Vec<usize>,
    pub guide_word_counts: BTreeMap<Condition, usize>,
    /// The SHA-256 of the report of each gate that has judged this run.
    pub gates: BTreeMap<Gate, String>,
}

/// What a reviewer gets beside the change.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "StudyCondition")]
pub enum Condition {
    Ordinary,
    PostHoc,
    Runtime,
    /// The runtime guide, in the two-run pilot.
    Hybrid,
}

/// A guide's claims, to be audited.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ClaimSheet {
    pub claim_id: String,
    pub summary: String,
    /// Where each piece of evidence is, and its text.
    pub evidence: Vec<(String, String)>,
}

/// A set of checks that runs must pass.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Gate {
    History,
    Hybrid,
    Diagnostic,
    Natural,
}

/// Whether the runs pass a gate.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GateReport {
    pub gate: Gate,
    pub passed: bool,
    pub reviewer_eligible: bool,
    /// The natural gate's: inconclusive, pivot-post-hoc, continue or reviewer-study-ready.
    pub decision: Option<String>,
    pub max_error_rate: f64,
    pub registration_sha256: Option<String>,
    /// The seed that a hybrid registration fixed. Only the report's file holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assignment_seed: Option<u64>,
    pub runs: Vec<GateRun>,
}

/// One run's part in that.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GateRun {
    pub task_id: String,
    pub passed: bool,
    pub checks: BTreeMap<String, bool>,
}

/// A guide as a reviewer sees it. Nothing in it says where a note came from.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GuideSection {
    pub title: String,
    pub notes: Vec<GuideNote>,
}

/// One note of a guide.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct GuideNote {
    pub id: String,
    pub status: String,
    pub summary: String,
    pub citations: Vec<Location>,
}

/// What a packet's page shows.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct PacketPage {
    pub packet_id: String,
    pub title: String,
    pub guide: Vec<GuideSection>,
    pub files: Vec<ReviewFile>,
}

/// How far a review has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReviewOutcome {
    NotStarted,
    Running,
    Completed,
    /// A result about the workflow. It holds no decision, and is not scored.
    TimedOut,
}

/// One reviewer's work on one packet.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReviewSession {
    pub packet_id: String,
    pub packet: PathBuf,
    pub outcome: ReviewOutcome,
    pub timed_out: bool,
    /// When the cap falls, in Unix milliseconds.
    pub until: Option<i64>,
    /// Until the answers came.
    pub elapsed_seconds: Option<f64>,
    /// The same, but no more than the cap.
    pub duration_seconds: Option<f64>,
    pub files_opened: Vec<String>,
    pub cognitive_load: Option<u8>,
    pub decision: Option<String>,
    pub scorers: Vec<String>,
}

/// How far a study has come.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct StudyState {
    pub dir: PathBuf,
    pub reviewer: String,
    pub cap_seconds: u32,
    /// In the order of review.
    pub reviews: Vec<ReviewSession>,
    pub key_opened_at: Option<String>,
}

/// The results of a study.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Analysis {
    /// Always `formative-only`: a study of this size shows no effect.
    pub verdict: String,
    pub conditions: Vec<ConditionResult>,
    pub reviews: Vec<ReviewResult>,
}

/// Means over the completed reviews of one condition.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ConditionResult {
    pub condition: Condition,
    pub completed: usize,
    pub timed_out: usize,
    #[serde(flatten)]
    pub measures: Measures,
}

/// One scored review.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReviewResult {
    pub reviewer: String,
    pub packet_id: String,
    pub task_id: String,
    pub condition: Condition,
    pub outcome: ReviewOutcome,
    pub decision: Option<String>,
    pub hidden_tests: TestOutcome,
    pub artifact_defects: Vec<String>,
    pub key_opened_at: String,
    #[serde(flatten)]
    pub measures: Measures,
}

/// Null where there is nothing to measure.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Measures {
    /// 0 to 100, like the next two.
    pub correctness: Option<f64>,
    pub traceability: Option<f64>,
    pub calibration_error: Option<f64>,
    pub duration_seconds: Option<f64>,
    pub cognitive_load: Option<f64>,
    pub files_opened: Option<f64>,
    /// Files of the repository that were opened and are not among the rubric's necessary ones.
    pub unnecessary_files_opened: Option<f64>,
}

impl Measures {
    /// The fields' names, in order.
    pub const NAMES: [&str; 7] = [
        "Correct",
        "Traceable",
        "Calibration error",
        "Seconds",
        "Load",
        "Files",
        "Unneeded",
    ];

    /// The values under [`Self::NAMES`].
    pub fn cells(&self) -> Vec<String> {
        let scores = [self.correctness, self.traceability, self.calibration_error];
        let effort = [
            self.duration_seconds,
            self.cognitive_load,
            self.files_opened,
            self.unnecessary_files_opened,
        ];
        scores
            .iter()
            .chain(&effort)
            .map(|value| value.map_or("—".into(), |value| format!("{value:.1}")))
            .collect()
    }
}

/// The word that stands for a value in JSON, such as `awaiting-audit`.
pub fn word(value: impl Serialize) -> String {
    serde_json::json!(value)
        .as_str()
        .unwrap_or_default()
        .to_owned()
}
