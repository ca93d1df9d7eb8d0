//! Review studies: from a task, through frozen runs and gates, to masked packets and their analysis.

mod record;

use std::path::PathBuf;

pub use record::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Declares a method's parameters.
macro_rules! parameters {
    ($($(#[$doc:meta])* $name:ident = $method:literal => $reply:ty { $($(#[$meta:meta])* $field:ident: $kind:ty,)* })*) => {
        $(
            $(#[$doc])*
            #[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
            #[serde(deny_unknown_fields)]
            pub struct $name { $($(#[$meta])* pub $field: $kind,)* }

            crate::calls! { $name = $method => $reply; }
        )*
    };
}

parameters! {
    /// Makes a workspace for a task: its fixture and TASK.md, in one commit.
    Prepare = "study.prepare" => Prepared {
        task: PathBuf,
        dir: PathBuf,
    }

    /// A task's private rubric, for whoever scores the answers.
    GetRubric = "study.rubric" => Value {
        task: PathBuf,
    }

    /// Copies a checkout's tracked and untracked files, and its diff, into a plain folder.
    Freeze = "study.freeze" => Frozen {
        dir: PathBuf,
        out: PathBuf,
        /// The default is the root commit.
        #[serde(default)]
        base: Option<String>,
    }

    /// Freezes a finished workspace with its ledger, and runs the visible and the hidden tests on copies.
    ImportRun = "study.import_run" => RunRecord {
        task: PathBuf,
        dir: PathBuf,
        /// An events.jsonl file; `lab` for what Lab recorded in the workspace; `-` for none.
        ledger: PathBuf,
        run: PathBuf,
    }

    /// Validates a run's claims against its frozen evidence, and renders the three guides.
    RegisterArtifacts = "study.register_artifacts" => RunRecord {
        run: PathBuf,
        current: PathBuf,
        post_hoc: PathBuf,
        runtime: PathBuf,
        metadata: PathBuf,
        /// The prompts that produced the claims, to be sealed with them.
        #[serde(default)]
        prompts: Vec<PathBuf>,
        /// The most words in a guide. The default is 750.
        #[serde(default)]
        max_words: Option<usize>,
        /// The most that the two written guides may differ in length, as a share of the longer. The default is 0.1.
        #[serde(default)]
        max_imbalance: Option<f64>,
    }

    /// Each claim of a run beside the frozen text that it cites, for the auditor.
    GetClaims = "study.claims" => Vec<ClaimSheet> {
        run: PathBuf,
    }

    /// Records the audit of every claim of a run.
    AuditRun = "study.audit_run" => RunRecord {
        run: PathBuf,
        audit: PathBuf,
    }

    /// Evaluates a gate over audited runs, once, and writes its report.
    Evaluate = "study.gate" => GateReport {
        gate: Gate,
        out: PathBuf,
        runs: Vec<PathBuf>,
        /// Every gate but the history gate has one.
        #[serde(default)]
        registration: Option<PathBuf>,
        /// The share of stale or contradicted current claims from which a run is inaccurate. The default is 0.05.
        #[serde(default)]
        max_error_rate: Option<f64>,
    }

    /// Builds one reviewer's masked packets. The key stays in Lab's database until it is opened.
    BuildPackets = "study.packets" => StudyState {
        dir: PathBuf,
        reviewer: String,
        runs: Vec<PathBuf>,
        /// The report of the hybrid gate, for the two-run pilot.
        #[serde(default)]
        hybrid_gate: Option<PathBuf>,
        /// The default is random and secret.
        #[serde(default)]
        seed: Option<u64>,
        /// Seconds for each review. The default is 1200.
        #[serde(default)]
        cap: Option<u32>,
    }

    /// What a packet's page shows.
    GetPacket = "study.packet" => PacketPage {
        packet: PathBuf,
    }

    /// Starts the clock of a packet's review.
    StartReview = "study.review_start" => ReviewSession {
        packet: PathBuf,
    }

    /// The text of a file in a packet whose review is running. The opening is recorded.
    OpenFile = "study.review_open" => String {
        packet: PathBuf,
        path: String,
    }

    /// Ends a review with its answers. One that ends after the cap has timed out, and gives no decision.
    FinishReview = "study.review_finish" => ReviewSession {
        packet: PathBuf,
        answers: PathBuf,
    }

    /// Records scores for completed reviews, while the key is closed.
    RecordScores = "study.score" => StudyState {
        dir: PathBuf,
        scores: Vec<PathBuf>,
    }

    /// How far a study has come. It tells no condition.
    GetStudy = "study.status" => StudyState {
        dir: PathBuf,
    }

    /// Writes researcher-key.json, once every review is in and scored, and records the opening.
    OpenKey = "study.open_key" => StudyState {
        dir: PathBuf,
    }

    /// Joins keys, reviews and scores, and writes results.json and report.md.
    Analyze = "study.analyze" => Analysis {
        out: PathBuf,
        dirs: Vec<PathBuf>,
    }
}
