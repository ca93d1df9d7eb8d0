//! Review sessions, their scores, and the opening of the key.

use std::path::Path;

use lab_protocol::study::{
    FinishReview, GetStudy, OpenFile, OpenKey, RecordScores, ReviewOutcome, ReviewSession,
    StartReview, StudyState, word,
};
use lab_protocol::{Error, Result};
use serde_json::{Value, json};

use super::facts::{self, Answers, Fact, Folder, Score, Study};
use super::json;
use crate::core::Request;
use crate::ledger::cite;

fn packet(request: &Request, path: &Path) -> Result<(Folder, String)> {
    Folder::of_packet(&request.context.folder(path)?)
}

fn not_now(review: &ReviewSession, hint: &str) -> Error {
    Error::refused(format!(
        "the review of {} is {}",
        review.packet_id,
        word(review.outcome).replace('_', " ")
    ))
    .hint(hint)
}

fn require_closed(study: &Study) -> Result<()> {
    study.key_opened_at().map_or(Ok(()), |at| {
        Err(Error::refused(format!("the key was opened at {at}"))
            .hint("answers and scores are frozen from then on"))
    })
}

pub fn start(request: &Request, call: StartReview) -> Result<ReviewSession> {
    let (folder, packet) = packet(request, &call.packet)?;
    request.commit(|db| {
        let mut study = folder.read(db)?;
        study.assigned(&packet)?;
        for review in study.state().reviews {
            if review.packet_id == packet && review.outcome != ReviewOutcome::NotStarted {
                return Err(not_now(&review, "a packet is reviewed once"));
            } else if review.packet_id < packet
                && matches!(
                    review.outcome,
                    ReviewOutcome::NotStarted | ReviewOutcome::Running
                )
            {
                return Err(not_now(
                    &review,
                    "review the packets one at a time, in order",
                ));
            }
        }
        study.add(
            db,
            Fact::Started {
                packet: packet.clone(),
            },
        )?;
        Ok(study.review(&packet))
    })
}

pub fn open_file(request: &Request, call: OpenFile) -> Result<String> {
    let (folder, packet) = packet(request, &call.packet)?;
    let dir = facts::packet_dir(&folder.dir, &packet);
    let absent = || {
        Error::invalid(format!("the packet has no file `{}`", call.path))
            .hint("give a path such as repository/src/main.rs")
    };
    let file = dunce::canonicalize(dir.join(&call.path))
        .ok()
        .filter(|real| real.starts_with(&dir))
        .ok_or_else(absent)?;
    let text = lab_base::text::read(&file).map_err(|_| absent())?;
    // Not through `commit`, which would store the file's text. Opening a file twice counts once.
    request.core.store.write(|db| {
        let mut study = folder.read(db)?;
        let review = study.review(&packet);
        if review.outcome != ReviewOutcome::Running {
            return Err(not_now(
                &review,
                "files can be opened from `lab study review-start` until the cap",
            ));
        }
        study.add(
            db,
            Fact::Opened {
                packet,
                path: cite::spelled(&dir, &file.to_string_lossy()),
            },
        )
    })?;
    Ok(text)
}

fn answers(request: &Request, file: &Path, packet: &str) -> Result<Answers> {
    let mut written: Value = json::read(file)?;
    if let Some(other) = written["packet_id"].as_str().filter(|id| *id != packet) {
        return Err(
            Error::refused(format!("{} answers {other}, not {packet}", file.display()))
                .hint(format!("name the file that the page of {packet} saved")),
        );
    }
    request.redactor().json(&mut written);
    let answers: Answers =
        serde_json::from_value(written).map_err(|error| json::malformed(file, error))?;
    if answers
        .texts
        .each()
        .iter()
        .any(|text| text.trim().is_empty())
    {
        Err(json::malformed(
            file,
            "each of the six questions needs an answer",
        ))
    } else if !answers
        .confidence
        .each()
        .iter()
        .all(|level| (1..=5).contains(*level))
        || !(1..=7).contains(&answers.cognitive_load)
    {
        Err(json::malformed(
            file,
            "confidence goes from 1 to 5, and cognitive_load from 1 to 7",
        ))
    } else {
        Ok(answers)
    }
}

pub fn finish(request: &Request, call: FinishReview) -> Result<ReviewSession> {
    let (folder, packet) = packet(request, &call.packet)?;
    let answers = answers(request, &request.context.path(call.answers)?, &packet)?;
    request.commit(|db| {
        let mut study = folder.read(db)?;
        require_closed(&study)?;
        let review = study.review(&packet);
        if review.outcome == ReviewOutcome::NotStarted || study.answers(&packet).is_some() {
            return Err(not_now(
                &review,
                "a review is started once and finished once",
            ));
        }
        study.add(
            db,
            Fact::Finished {
                packet: packet.clone(),
                answers: answers.clone(),
            },
        )?;
        let review = study.review(&packet);
        let view = json!({"reviewer": study.key.reviewer, "session": review, "answers": answers});
        json::write(
            &folder.dir.join("sessions").join(format!("{packet}.json")),
            &view,
        )
        .map(|()| review)
    })
}

fn scores(file: &Path) -> Result<Vec<Score>> {
    let written: Value = json::read(file)?;
    let list = if written.is_array() {
        written
    } else {
        json!([written])
    };
    let scores: Vec<Score> =
        serde_json::from_value(list).map_err(|error| json::malformed(file, error))?;
    let is_sound = |score: &Score| {
        !score.scorer.trim().is_empty()
            && score
                .points
                .each()
                .into_iter()
                .chain([&score.evidence_traceability])
                .all(|points| *points <= 2)
    };
    if scores.iter().all(is_sound) {
        Ok(scores)
    } else {
        Err(json::malformed(
            file,
            "a score names its scorer, and gives 0, 1 or 2",
        ))
    }
}

pub fn score(request: &Request, call: RecordScores) -> Result<StudyState> {
    let folder = Folder::open(request.context.folder(call.dir)?)?;
    let scores = call
        .scores
        .iter()
        .map(|file| scores(&request.context.path(file)?))
        .collect::<Result<Vec<_>>>()?;
    request.commit(|db| {
        let mut study = folder.read(db)?;
        require_closed(&study)?;
        for score in scores.into_iter().flatten() {
            let review = study.review(&study.assigned(&score.packet_id)?.packet_id);
            if score.reviewer != study.key.reviewer {
                return Err(Error::invalid(format!(
                    "a score is for {}, and this study's reviewer is {}",
                    score.reviewer, study.key.reviewer
                )));
            } else if review.outcome != ReviewOutcome::Completed {
                return Err(not_now(
                    &review,
                    "only a review that was completed in time is scored",
                ));
            }
            study.add(db, Fact::Scored { score })?;
        }
        Ok(study.state())
    })
}

pub fn status(request: &Request, call: GetStudy) -> Result<StudyState> {
    let folder = Folder::open(request.context.folder(call.dir)?)?;
    request.core.store.read(|db| Ok(folder.read(db)?.state()))
}

pub fn open_key(request: &Request, call: OpenKey) -> Result<StudyState> {
    let folder = Folder::open(request.context.folder(call.dir)?)?;
    // The opening is on disk before the key is.
    let study = request.core.store.write(|db| {
        let mut study = folder.read(db)?;
        for review in study.state().reviews {
            match review.outcome {
                ReviewOutcome::NotStarted | ReviewOutcome::Running => {
                    return Err(not_now(
                        &review,
                        "the key stays closed until every review is in",
                    ));
                }
                ReviewOutcome::Completed if review.scorers.is_empty() => {
                    return Err(
                        Error::refused(format!("{} has no score", review.packet_id)).hint(
                            "the key stays closed until the answers are scored: `lab study score`",
                        ),
                    );
                }
                ReviewOutcome::Completed | ReviewOutcome::TimedOut => {}
            }
        }
        study.add(db, Fact::KeyOpened).map(|()| study)
    })?;
    let mut key = json!(study.key);
    key["opened_at"] = json!(study.key_opened_at());
    json::write(&folder.dir.join("researcher-key.json"), &key)?;
    request.commit(|_| Ok(study.state()))
}
