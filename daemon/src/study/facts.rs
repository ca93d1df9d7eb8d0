//! A study as its facts tell it: the key, and how each review went.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use lab_protocol::study::{Condition, ReviewOutcome, ReviewSession, StudyState, TestOutcome};
use lab_protocol::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{json, sql};
use crate::core::store::Connection;

pub const ASSIGNMENT: &str = "reviewer/assignment.json";

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Fact {
    Built { key: Key },
    Started { packet: String },
    Opened { packet: String, path: String },
    Finished { packet: String, answers: Answers },
    Scored { score: Score },
    KeyOpened,
}

/// `researcher-key.json`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Key {
    pub study_id: String,
    pub reviewer: String,
    pub seed: u64,
    pub cap_seconds: u32,
    pub packets: Vec<Assigned>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Assigned {
    pub packet_id: String,
    pub task_id: String,
    pub condition: Condition,
    pub run: PathBuf,
    pub hidden_tests: TestOutcome,
    pub necessary_files: Vec<String>,
}

/// One value for each of the six questions.
#[derive(Clone, Serialize, Deserialize)]
pub struct Six<T> {
    component_model: T,
    control_data_flow: T,
    invariants: T,
    impact_prediction: T,
    defects: T,
    review_decision: T,
}

impl<T> Six<T> {
    pub fn each(&self) -> [&T; 6] {
        [
            &self.component_model,
            &self.control_data_flow,
            &self.invariants,
            &self.impact_prediction,
            &self.defects,
            &self.review_decision,
        ]
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Answers {
    #[serde(flatten)]
    pub texts: Six<String>,
    pub confidence: Six<u8>,
    pub evidence_traces: Vec<Trace>,
    pub cognitive_load: u8,
    /// The files that the page showed.
    #[serde(default)]
    pub opened: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trace {
    claim: String,
    source: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Score {
    pub packet_id: String,
    pub reviewer: String,
    pub scorer: String,
    #[serde(flatten)]
    pub points: Six<u8>,
    pub evidence_traceability: u8,
    pub artifact_defects: Vec<Defect>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Defect {
    MissingEvidence,
    UnsupportedRationale,
    ContradictedCurrentState,
    StaleHistory,
    SemanticCompression,
    ReadingOrder,
    ExcessiveDetail,
    RuntimeNoise,
    FalseConfidenceRisk,
}

/// A study's folder, and the id that its facts are filed under.
pub struct Folder {
    pub dir: PathBuf,
    id: String,
}

impl Folder {
    pub fn open(dir: PathBuf) -> Result<Self> {
        if !dir.join(ASSIGNMENT).exists() {
            return Err(Error::invalid(format!("{} is not a study", dir.display()))
                .hint("name the folder that `lab study formative` made"));
        }
        let assignment: serde_json::Value = json::read(&dir.join(ASSIGNMENT))?;
        Ok(Self {
            id: assignment["study_id"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
            dir,
        })
    }

    /// The study that holds a packet, and the packet's id.
    pub fn of_packet(packet: &Path) -> Result<(Self, String)> {
        match packet
            .ancestors()
            .nth(3)
            .filter(|_| packet.join("packet.json").exists())
        {
            Some(dir) => Ok((
                Self::open(dir.to_owned())?,
                packet
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned(),
            )),
            None => Err(
                Error::invalid(format!("{} is not a packet", packet.display()))
                    .hint("name one such as STUDY/reviewer/packets/P01"),
            ),
        }
    }

    pub fn read(&self, db: &Connection) -> Result<Study> {
        let facts = sql::facts(db, &self.id)?;
        let Some((_, Fact::Built { key })) = facts.first().cloned() else {
            return Err(Error::refused(format!(
                "this Lab does not hold the key of {}",
                self.dir.display()
            ))
            .hint("use the LAB_HOME that built the packets, or restore its backup"));
        };
        // A clock that steps back must not give a review more time, or reopen one.
        let now = facts
            .iter()
            .map(|(at, _)| *at)
            .fold(Timestamp::now().as_millisecond(), i64::max);
        Ok(Study {
            dir: self.dir.clone(),
            key,
            facts,
            now,
        })
    }
}

pub struct Study {
    pub dir: PathBuf,
    pub key: Key,
    facts: Vec<(i64, Fact)>,
    now: i64,
}

pub fn packet_dir(study: &Path, packet: &str) -> PathBuf {
    study.join("reviewer").join("packets").join(packet)
}

impl Study {
    pub fn add(&mut self, db: &Connection, fact: Fact) -> Result<()> {
        sql::append(db, &self.key.study_id, self.now, &fact)?;
        self.facts.push((self.now, fact));
        Ok(())
    }

    pub fn assigned(&self, packet: &str) -> Result<&Assigned> {
        let found = self
            .key
            .packets
            .iter()
            .find(|assigned| assigned.packet_id == packet);
        found.ok_or_else(|| {
            Error::invalid(format!("this study has no packet `{packet}`"))
                .hint("`lab study status` lists them")
        })
    }

    pub fn key_opened_at(&self) -> Option<String> {
        let (at, _) = self
            .facts
            .iter()
            .find(|(_, fact)| matches!(fact, Fact::KeyOpened))?;
        Some(Timestamp::from_millisecond(*at).ok()?.to_string())
    }

    /// The answers to a packet, and when they came.
    pub fn answers(&self, wanted: &str) -> Option<(i64, &Answers)> {
        self.facts.iter().find_map(|(at, fact)| match fact {
            Fact::Finished { packet, answers } if packet == wanted => Some((*at, answers)),
            _ => None,
        })
    }

    /// Each scorer's latest score of a packet.
    pub fn scores(&self, packet: &str) -> BTreeMap<&str, &Score> {
        let scores = self.facts.iter().filter_map(|(_, fact)| match fact {
            Fact::Scored { score } if score.packet_id == packet => {
                Some((score.scorer.as_str(), score))
            }
            _ => None,
        });
        scores.collect()
    }

    pub fn review(&self, wanted: &str) -> ReviewSession {
        let (mut started, mut files_opened) = (None, Vec::new());
        for (at, fact) in &self.facts {
            match fact {
                Fact::Started { packet } if packet == wanted => started = Some(*at),
                Fact::Opened { packet, path } if packet == wanted => {
                    files_opened.push(path.clone())
                }
                _ => {}
            }
        }
        let (finished, answers) = self.answers(wanted).unzip();
        files_opened.extend(
            answers
                .into_iter()
                .flat_map(|answers| answers.opened.clone()),
        );
        files_opened.sort();
        files_opened.dedup();
        let until = started.map(|at| at + i64::from(self.key.cap_seconds) * 1000);
        let outcome = match until {
            None => ReviewOutcome::NotStarted,
            Some(until) if finished.unwrap_or(self.now) > until => ReviewOutcome::TimedOut,
            Some(_) if finished.is_some() => ReviewOutcome::Completed,
            Some(_) => ReviewOutcome::Running,
        };
        let timed_out = outcome == ReviewOutcome::TimedOut;
        let elapsed_seconds = started
            .zip(finished)
            .map(|(from, to)| (to - from) as f64 / 1000.0);
        ReviewSession {
            packet_id: wanted.to_owned(),
            packet: packet_dir(&self.dir, wanted),
            outcome,
            timed_out,
            until,
            elapsed_seconds,
            duration_seconds: if timed_out {
                Some(self.key.cap_seconds.into())
            } else {
                elapsed_seconds
            },
            files_opened,
            cognitive_load: answers.map(|answers| answers.cognitive_load),
            decision: answers
                .filter(|_| !timed_out)
                .map(|answers| answers.texts.review_decision.clone()),
            scorers: self.scores(wanted).into_keys().map(String::from).collect(),
        }
    }

    pub fn state(&self) -> StudyState {
        StudyState {
            dir: self.dir.clone(),
            reviewer: self.key.reviewer.clone(),
            cap_seconds: self.key.cap_seconds,
            reviews: self
                .key
                .packets
                .iter()
                .map(|assigned| self.review(&assigned.packet_id))
                .collect(),
            key_opened_at: self.key_opened_at(),
        }
    }
}
