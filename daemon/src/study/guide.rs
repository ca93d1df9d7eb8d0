//! The three guides. They have the same sections, numbering and markup, so that only what a note says
//! differs between conditions.

use lab_protocol::ledger::{FileChange, Location, ReviewFile};
use lab_protocol::study::{Condition, GuideNote, GuideSection, word};
use lab_protocol::{Error, Result};

use super::artifacts::Claims;
use super::run::{self, REPOSITORY, Run};
use crate::ledger::escape;

pub const CONDITIONS: [Condition; 3] =
    [Condition::Ordinary, Condition::PostHoc, Condition::Runtime];
/// The sections of the current state, and their titles. History follows them.
pub const SECTIONS: [(&str, &str); 5] = [
    ("change", "What changed"),
    ("flow", "Control and data flow"),
    ("invariants", "Invariants"),
    ("impact", "Impact"),
    ("validation", "Validation"),
];

pub fn file(condition: Condition) -> String {
    format!("guides/{}/review-guide.md", word(condition))
}

pub fn compose(run: &Run, claims: &Claims, condition: Condition) -> Result<Vec<GuideSection>> {
    let note = |summary: &str, status: &str, citations| GuideNote {
        id: String::new(),
        status: status.into(),
        summary: summary.into(),
        citations,
    };
    let titles = SECTIONS.iter().map(|(_, title)| *title).chain(["History"]);
    let mut guide: Vec<_> = titles
        .map(|title| GuideSection {
            title: title.into(),
            notes: Vec::new(),
        })
        .collect();
    let [change, .., validation, history] = &mut guide[..] else {
        unreachable!("there are six sections")
    };
    if condition == Condition::Ordinary {
        // Only what the diff and the test output say themselves.
        let whole = |path: String| vec![Location { path, lines: None }];
        for file in run.load::<Vec<ReviewFile>>(run::CHANGES)? {
            let place = if file.change == FileChange::Deleted {
                "diff.patch".into()
            } else {
                format!("{REPOSITORY}/{}", file.path)
            };
            change.notes.push(note(
                &format!("{} was {}.", file.path, word(file.change)),
                "current",
                whole(place),
            ));
        }
        validation.notes.push(note(
            "The visible tests pass.",
            "current",
            whole("visible-tests.txt".into()),
        ));
    } else {
        // History cites nothing in any guide: a citation of the ledger, or the gap where one was, would tell.
        let past = if condition == Condition::PostHoc {
            &claims.post_hoc
        } else {
            &claims.runtime
        };
        history.notes.extend(past.iter().map(|claim| {
            note(
                &claim.summary,
                claim.status.as_deref().unwrap_or_default(),
                Vec::new(),
            )
        }));
        for ((name, _), section) in SECTIONS.iter().zip(&mut guide) {
            for claim in claims
                .current
                .iter()
                .filter(|claim| claim.section.as_deref() == Some(name))
            {
                let found = claim
                    .evidence
                    .iter()
                    .map(|evidence| evidence.resolve(run, &claims.events).map_err(Error::failed));
                let places = found
                    .collect::<Result<Vec<_>>>()?
                    .into_iter()
                    .filter_map(|found| found.place);
                section
                    .notes
                    .push(note(&claim.summary, "current", places.collect()));
            }
        }
    }
    for (note, number) in guide
        .iter_mut()
        .flat_map(|section| &mut section.notes)
        .zip(1..)
    {
        note.id = format!("N{number}");
    }
    Ok(guide)
}

pub fn markdown(guide: &[GuideSection]) -> String {
    let mut page = String::from("# Review guide\n\nSource and tests outrank these notes.\n");
    for GuideSection { title, notes } in guide {
        page += &format!(
            "\n## {title}\n\n{}",
            if notes.is_empty() { "No notes.\n" } else { "" }
        );
        for GuideNote {
            id,
            status,
            summary,
            citations,
        } in notes
        {
            page += &format!("- {id} ({status}): {}\n", escape(summary));
            page.extend(
                citations
                    .iter()
                    .map(|place| format!("  - {}\n", escape(&place.to_string()))),
            );
        }
    }
    page
}

/// The run's claims, if no file has changed and the guides come out of them again byte for byte.
pub fn verified(run: &Run) -> Result<Claims> {
    run.require_intact()?;
    let claims = Claims::of(run)?;
    for condition in CONDITIONS {
        let path = run.dir.join(file(condition));
        if std::fs::read_to_string(&path).ok() != Some(markdown(&compose(run, &claims, condition)?))
        {
            return Err(Error::refused(format!(
                "{} is not what the run's claims give",
                path.display()
            ))
            .hint("import the run again"));
        }
    }
    Ok(claims)
}
