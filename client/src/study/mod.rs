//! `lab study`: each step of a review study.

mod packet;
mod text;

use std::path::PathBuf;

use lab_protocol::study::{self, Gate, RunRecord, TrialStatus};
use lab_protocol::{Call, Result};

use crate::tasks::reply;
use crate::{Answer, Session, output};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run a masked study of how people review an agent's change
    #[command(
        subcommand,
        after_help = "Examples:
  lab study freeze . ../frozen
  lab study prepare tasks/small.json work      then let an agent work there
  lab study import-run tasks/small.json work lab runs/small
  lab study gate gate.json runs/small runs/medium runs/large"
    )]
    Study(Step),
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Step {
    /// Make a workspace for a task: its fixture and TASK.md, in one commit
    #[command(after_help = "Example:\n  lab study prepare tasks/small.json work/small")]
    Prepare { task: PathBuf, dir: PathBuf },
    /// Print a task's private rubric
    #[command(after_help = "Example:\n  lab study rubric tasks/small.json")]
    Rubric { task: PathBuf },
    /// Copy a checkout's tracked and untracked files, and its diff, into a plain folder
    #[command(after_help = "Example:\n  lab study freeze . ../frozen --base main")]
    Freeze {
        dir: PathBuf,
        out: PathBuf,
        /// The commit that the diff starts at [default: the root commit]
        #[arg(long, value_name = "REF")]
        base: Option<String>,
    },
    /// Freeze a finished workspace with its ledger, and run its tests
    #[command(
        after_help = "Example:\n  lab study import-run tasks/small.json work/small lab runs/small"
    )]
    ImportRun {
        task: PathBuf,
        dir: PathBuf,
        /// An events.jsonl file; `lab` for what Lab recorded in DIR; `-` for none
        ledger: PathBuf,
        run: PathBuf,
    },
    /// Validate a run's claims, and render its three guides
    #[command(
        after_help = "Example:\n  lab study register-artifacts runs/small current.json post-hoc.json runtime.json meta.json"
    )]
    RegisterArtifacts {
        run: PathBuf,
        current: PathBuf,
        post_hoc: PathBuf,
        runtime: PathBuf,
        metadata: PathBuf,
        /// A prompt that produced the claims, to seal with them (repeatable)
        #[arg(long, value_name = "FILE")]
        prompt: Vec<PathBuf>,
        /// The most words in a guide [default: 750]
        #[arg(long, value_name = "N")]
        max_words: Option<usize>,
        /// The most that the guides may differ in length [default: 0.1]
        #[arg(long, value_name = "SHARE")]
        max_imbalance: Option<f64>,
    },
    /// Show each claim beside the frozen text that it cites
    #[command(after_help = "Example:\n  lab study claims runs/small")]
    Claims { run: PathBuf },
    /// Record the audit of every claim
    #[command(after_help = "Example:\n  lab study audit-run runs/small audit.json")]
    AuditRun { run: PathBuf, audit: PathBuf },
    /// Evaluate the history gate over one run of each level
    #[command(
        after_help = "Example:\n  lab study gate gate.json runs/small runs/medium runs/large"
    )]
    Gate {
        out: PathBuf,
        #[arg(required = true)]
        runs: Vec<PathBuf>,
        #[command(flatten)]
        accuracy: Accuracy,
    },
    /// Evaluate the mixed-condition value gate over two registered runs
    #[command(
        after_help = "Example:\n  lab study hybrid-gate gate.json pilot.json runs/medium runs/large"
    )]
    HybridGate {
        out: PathBuf,
        registration: PathBuf,
        #[arg(required = true)]
        runs: Vec<PathBuf>,
    },
    /// Check that a staged trajectory was captured. Makes no run eligible
    #[command(
        after_help = "Example:\n  lab study diagnostic-gate runs/medium registration.json gate.json"
    )]
    DiagnosticGate(OneRun),
    /// Check that an unstaged run's ledger adds to its final state. Makes no run eligible
    #[command(
        after_help = "Example:\n  lab study natural-gate runs/medium registration.json gate.json"
    )]
    NaturalGate {
        #[command(flatten)]
        judged: OneRun,
        #[command(flatten)]
        accuracy: Accuracy,
    },
    /// Build a reviewer's three masked packets
    #[command(
        after_help = "Example:\n  lab study formative first R1 runs/small runs/medium runs/large"
    )]
    Formative {
        dir: PathBuf,
        reviewer: String,
        #[command(flatten)]
        design: Design,
    },
    /// Build a reviewer's two masked packets for the hybrid pilot
    #[command(
        after_help = "Example:\n  lab study hybrid-formative pilot R1 gate.json runs/medium runs/large"
    )]
    HybridFormative {
        dir: PathBuf,
        reviewer: String,
        gate: PathBuf,
        #[command(flatten)]
        design: Design,
    },
    /// Start a packet's clock, and print the address of its page
    #[command(after_help = "Example:\n  lab study review-start first/reviewer/packets/P01")]
    ReviewStart { packet: PathBuf },
    /// Print a file of a packet, and record that it was opened
    #[command(after_help = "Example:\n  lab study review-open first/reviewer/packets/P01 TASK.md")]
    ReviewOpen { packet: PathBuf, path: String },
    /// End a review with the answers that its page saved
    #[command(
        after_help = "Example:\n  lab study review-finish first/reviewer/packets/P01 answers-P01.json"
    )]
    ReviewFinish { packet: PathBuf, answers: PathBuf },
    /// Record scores for the completed reviews
    #[command(after_help = "Example:\n  lab study score first scores.json")]
    Score {
        dir: PathBuf,
        #[arg(required = true)]
        scores: Vec<PathBuf>,
    },
    /// Show how far a study has come, without its conditions
    #[command(after_help = "Example:\n  lab study status first")]
    Status { dir: PathBuf },
    /// Write the key, once every review is in and scored. The opening is recorded
    #[command(after_help = "Example:\n  lab study open-key first")]
    OpenKey { dir: PathBuf },
    /// Write results.json and report.md for one reviewer's study or for several
    #[command(alias = "analyse")]
    #[command(after_help = "Example:\n  lab study analyze results first second")]
    Analyze {
        out: PathBuf,
        #[arg(required = true)]
        dirs: Vec<PathBuf>,
    },
}

#[derive(clap::Args)]
pub struct OneRun {
    run: PathBuf,
    registration: PathBuf,
    out: PathBuf,
}

#[derive(clap::Args)]
pub struct Accuracy {
    /// The share of wrong current claims from which a run is inaccurate [default: 0.05]
    #[arg(long, value_name = "SHARE")]
    max_error_rate: Option<f64>,
}

#[derive(clap::Args)]
pub struct Design {
    #[arg(required = true)]
    runs: Vec<PathBuf>,
    /// Fixes conditions and order, so keep it from reviewers and scorers [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// The time for each review [default: 1200]
    #[arg(long, value_name = "SECONDS")]
    cap: Option<u32>,
}

pub fn run(Command::Study(step): Command, session: &mut Session) -> Result<Answer> {
    match step {
        Step::Prepare { task, dir } => reply(session, &study::Prepare { task, dir }, |prepared| {
            output::plain(&format!(
                "Prepared {} at the baseline {:.7}.",
                prepared.task_id, prepared.baseline_revision
            ))
        }),
        Step::Rubric { task } => reply(session, &study::GetRubric { task }, |rubric| {
            format!("{rubric:#}")
        }),
        Step::Freeze { dir, out, base } => {
            reply(session, &study::Freeze { dir, out, base }, text::frozen)
        }
        Step::ImportRun {
            task,
            dir,
            ledger,
            run,
        } => advance(
            session,
            study::ImportRun {
                task,
                dir,
                ledger,
                run,
            },
        ),
        Step::RegisterArtifacts {
            run,
            current,
            post_hoc,
            runtime,
            metadata,
            prompt: prompts,
            max_words,
            max_imbalance,
        } => advance(
            session,
            study::RegisterArtifacts {
                run,
                current,
                post_hoc,
                runtime,
                metadata,
                prompts,
                max_words,
                max_imbalance,
            },
        ),
        Step::Claims { run } => reply(session, &study::GetClaims { run }, |sheets| {
            text::claims(sheets)
        }),
        Step::AuditRun { run, audit } => advance(session, study::AuditRun { run, audit }),
        Step::Gate {
            out,
            runs,
            accuracy: Accuracy { max_error_rate },
        } => gate(
            session,
            study::Evaluate {
                gate: Gate::History,
                out,
                runs,
                registration: None,
                max_error_rate,
            },
        ),
        Step::HybridGate {
            out,
            registration,
            runs,
        } => gate(
            session,
            study::Evaluate {
                gate: Gate::Hybrid,
                out,
                runs,
                registration: Some(registration),
                max_error_rate: None,
            },
        ),
        Step::DiagnosticGate(judged) => gate(session, judged.by(Gate::Diagnostic, None)),
        Step::NaturalGate { judged, accuracy } => {
            gate(session, judged.by(Gate::Natural, accuracy.max_error_rate))
        }
        Step::Formative {
            dir,
            reviewer,
            design,
        } => design.build(session, dir, reviewer, None),
        Step::HybridFormative {
            dir,
            reviewer,
            gate,
            design,
        } => design.build(session, dir, reviewer, Some(gate)),
        Step::ReviewStart { packet } => packet::start(session, packet),
        Step::ReviewOpen { packet, path } => {
            reply(session, &study::OpenFile { packet, path }, |text| {
                output::plain(text)
            })
        }
        Step::ReviewFinish { packet, answers } => reply(
            session,
            &study::FinishReview { packet, answers },
            text::review,
        ),
        Step::Score { dir, scores } => {
            reply(session, &study::RecordScores { dir, scores }, text::study)
        }
        Step::Status { dir } => reply(session, &study::GetStudy { dir }, text::study),
        Step::OpenKey { dir } => reply(session, &study::OpenKey { dir }, text::study),
        Step::Analyze { out, dirs } => {
            reply(session, &study::Analyze { out, dirs }, text::analysis)
        }
    }
}

/// A step that moves a run on. The answer is no if the run can go no further.
fn advance(session: &mut Session, call: impl Call<Reply = RunRecord>) -> Result<Answer> {
    let record = session.call(&call)?;
    session.show(&record, text::run)?;
    Ok((!matches!(
        record.trial_status,
        TrialStatus::VisibleTestsFailed | TrialStatus::CaptureMissing
    ))
    .into())
}

fn gate(session: &mut Session, call: study::Evaluate) -> Result<Answer> {
    let report = session.call(&call)?;
    session
        .show(&report, text::gate)
        .map(|()| report.passed.into())
}

impl OneRun {
    fn by(self, gate: Gate, max_error_rate: Option<f64>) -> study::Evaluate {
        study::Evaluate {
            gate,
            out: self.out,
            runs: vec![self.run],
            registration: Some(self.registration),
            max_error_rate,
        }
    }
}

impl Design {
    fn build(
        self,
        session: &mut Session,
        dir: PathBuf,
        reviewer: String,
        hybrid_gate: Option<PathBuf>,
    ) -> Result<Answer> {
        let Self { runs, seed, cap } = self;
        let state = session.call(&study::BuildPackets {
            dir,
            reviewer,
            runs,
            hybrid_gate,
            seed,
            cap,
        })?;
        state
            .reviews
            .iter()
            .try_for_each(|review| packet::write_page(session, &review.packet))?;
        session.show(&state, text::study).map(|()| Answer::Yes)
    }
}
