//! Recording a checkpoint, and confirming one.

use lab_base::redact::Redactor;
use lab_protocol::ledger::{
    AnchorState, CitedAttempt, Confirm, Event, Kind, MAX_LIST, MAX_TEXT, Record, Recorded, short_id,
};
use lab_protocol::study::word;
use lab_protocol::tasks::Ending;
use lab_protocol::{Error, Project, Result};
use serde_json::json;

use super::anchor::{Cited, Tree, cite};
use super::execution;
use super::sql::{self, Entry, Stored};
use crate::core::Request;
use crate::core::store::Connection;
use crate::ledger::LedgerJob;

pub fn record(job: &LedgerJob, request: &Request, call: Record) -> Result<Recorded> {
    let folder = execution::folder(job, request, &call.project)?;
    let project = request.project(&folder)?;
    let key = project.key();
    let mut cited = cite_all(
        &project,
        &folder,
        "relatedFiles",
        &call.related_files,
        request.redactor(),
    )?;
    for cited in &mut cited {
        job.committed.spare_copy(request, &project.worktree, cited);
    }
    let lines = cited.iter().filter(|cited| cited.place.lines.is_some());
    let redact = |text: &str| request.redactor().text(text);
    let list = |field, items| {
        Result::<_>::Ok(distinct(
            lines_of(field, items)?.iter().map(|item| redact(item)),
        ))
    };
    let mut event = Event {
        id: format!("sem-{}", uuid::Uuid::new_v4()),
        timestamp: execution::now(),
        family: "semantic".into(),
        kind: word(call.kind),
        summary: redact(&one_line("summary", &call.summary)?),
        status: call.status.map(word),
        because: list("because", &call.because)?,
        evidence: list("evidence", &call.evidence)?,
        supersedes: list("supersedes", &call.supersedes)?,
        related_files: distinct(cited.iter().map(|cited| cited.place.path.clone())),
        related_symbols: list("relatedSymbols", &call.related_symbols)?,
        cited_lines: lines.map(|cited| cited.place.to_string()).collect(),
    };
    let mut notes = Vec::new();
    let texts = [&event.summary]
        .into_iter()
        .chain(&event.because)
        .chain(&event.evidence);
    if texts
        .into_iter()
        .any(|text| text.contains(lab_base::redact::MARK))
    {
        notes.push("what looked like a secret was redacted".to_owned());
    }
    let mut attempts = Vec::new();
    if !event.supersedes.is_empty() || !event.evidence.is_empty() {
        request.core.store.read(|db| {
            let targets = event
                .supersedes
                .iter()
                .map(|id| Ok(checkpoint(db, &key, id)?.entry.event.id));
            event.supersedes = distinct(targets.collect::<Result<Vec<_>>>()?);
            for evidence in &mut event.evidence {
                if looks_like_an_id(evidence) {
                    *evidence = existing(db, &key, evidence)?.entry.event.id;
                }
                attempts.extend(cited_attempts(job, db, &key, evidence)?);
            }
            Ok(())
        })?;
    }
    if call.kind == Kind::Validation && attempts.is_empty() {
        notes.push(
            "it shows as claimed, since its evidence names no build or run that Lab recorded"
                .to_owned(),
        );
    }
    let entry = Entry {
        session: execution::session(job, request),
        line: serde_json::to_string(&event)?,
        event,
        attempts,
    };
    let recorded = request.commit(|db| {
        for target in &entry.event.supersedes {
            for (rival, _) in sql::successors(db, &key, target)?
                .iter()
                .filter(|(_, current)| *current)
            {
                if !entry.event.supersedes.contains(rival) {
                    let (rival, target) = (short_id(rival), short_id(target));
                    notes.push(format!(
                        "conflict: {rival} supersedes {target} too; supersede whichever is wrong"
                    ));
                }
            }
        }
        let seq = sql::append(db, &key, &entry)?;
        cited
            .iter()
            .try_for_each(|cited| sql::pin(db, &key, seq, cited))?;
        Ok(Recorded {
            id: entry.event.id.clone(),
            notes,
        })
    });
    job.views.after_write(&key, recorded)
}

/// The recorded builds and runs that a piece of evidence names. One that is still running or was cut off,
/// or whose result is withheld, shows nothing.
fn cited_attempts(
    job: &LedgerJob,
    db: &Connection,
    project: &str,
    evidence: &str,
) -> Result<Vec<CitedAttempt>> {
    let is_name = |word: &&str| {
        word.split_once('-').is_some_and(|(step, number)| {
            ["build", "run"].contains(&step) && number.parse::<u64>().is_ok()
        })
    };
    let (evidence, mut attempts) = (evidence.to_lowercase(), Vec::new());
    // A part of a path or an address is no name.
    let words = evidence.split(|c: char| !c.is_ascii_alphanumeric() && !"-_./\\#=".contains(c));
    for name in words.map(|word| word.trim_end_matches('.')).filter(is_name) {
        match (job.find_attempt)(db, project, name)? {
            Some(found) if found.ending == Ending::Interrupted => {}
            Some(found) => attempts.extend(found.ok.map(|ok| CitedAttempt {
                label: format!("{name} of {}", found.id),
                ok,
            })),
            None if name == evidence => {
                return Err(
                    Error::refused(format!("this project has recorded no {name}"))
                        .hint("`lab show TASK` lists a task's builds and runs"),
                );
            }
            None => {}
        }
    }
    Ok(attempts)
}

pub fn confirm(job: &LedgerJob, request: &Request, call: Confirm) -> Result<Recorded> {
    let folder = execution::folder(job, request, &call.project)?;
    let project = request.project(&folder)?;
    let key = project.key();
    let mut cited = cite_all(&project, &folder, "files", &call.files, request.redactor())?;
    let stored = request.core.store.read(|db| {
        let stored = checkpoint(db, &key, call.id.trim())?;
        let id = short_id(&stored.entry.event.id);
        if !stored.current || stored.entry.event.is_redacted() {
            return Err(Error::refused(format!("{id} was superseded, refuted or redacted"))
                .hint("record a new checkpoint"));
        }
        let mut tree = Tree::new(db, &project.worktree, request);
        for pin in sql::pins_of(db, stored.seq)?.iter().filter(|_| call.files.is_empty()) {
            let (place, state) = tree.locate(pin)?;
            if matches!(state, AnchorState::Removed | AnchorState::Unchecked) {
                return Err(Error::refused(format!("{id} cites {}, which is gone", pin.place))
                    .hint("name the lines that it is about now (--file PATH:FIRST-LAST), or supersede it"));
            }
            cited.push(cite::take(&project.worktree, place, request.redactor())?);
        }
        Ok(stored)
    })?;
    for cited in &mut cited {
        job.committed.spare_copy(request, &project.worktree, cited);
    }
    let id = stored.entry.event.id;
    let summary = format!("Checkpoint {id} confirmed");
    let entry = execution::entry(
        &execution::session(job, request),
        "checkpoint_confirmed",
        &summary,
        json!({"checkpoint": id}),
    );
    let recorded = request.commit(|db| {
        sql::replace_pins(db, stored.seq, sql::append(db, &key, &entry)?)?;
        cited
            .iter()
            .try_for_each(|cited| sql::pin(db, &key, stored.seq, cited))?;
        Ok(Recorded {
            id,
            notes: Vec::new(),
        })
    });
    job.views.after_write(&key, recorded)
}

fn cite_all(
    project: &Project,
    folder: &std::path::Path,
    field: &str,
    files: &[String],
    redactor: &Redactor,
) -> Result<Vec<Cited>> {
    // A path is checked like any text, but keeps its own spaces.
    lines_of(field, files)?;
    let places = files
        .iter()
        .map(|file| cite::place(&project.worktree, folder, &redactor.text(file.trim())));
    distinct(places.collect::<Result<Vec<_>>>()?)
        .into_iter()
        .map(|place| cite::take(&project.worktree, place, redactor))
        .collect()
}

pub fn within_limit(field: &str, text: &str) -> Result<()> {
    match text.chars().count() {
        ..=MAX_TEXT => Ok(()),
        length => Err(Error::invalid(format!(
            "{field} has {length} characters, and the limit is {MAX_TEXT}"
        ))
        .hint("shorten it")),
    }
}

fn one_line(field: &str, text: &str) -> Result<String> {
    within_limit(field, text)?;
    let words: Vec<&str> = text
        .split(|c: char| c.is_whitespace() || c == '\u{feff}')
        .filter(|word| !word.is_empty())
        .collect();
    if words.is_empty() {
        return Err(Error::invalid(format!("{field} is blank")).hint("say what was concluded"));
    }
    Ok(words.join(" "))
}

fn lines_of(field: &str, items: &[String]) -> Result<Vec<String>> {
    if items.len() > MAX_LIST {
        return Err(Error::invalid(format!(
            "{field} has {} entries, and the limit is {MAX_LIST}",
            items.len()
        ))
        .hint("record several checkpoints"));
    }
    let field = format!("an entry of {field}");
    items.iter().map(|item| one_line(&field, item)).collect()
}

fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

fn looks_like_an_id(text: &str) -> bool {
    let rest = text.strip_prefix("sem-").or(text.strip_prefix("exec-"));
    rest.is_some_and(|rest| {
        rest.contains(|c: char| c.is_ascii_digit())
            && rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    })
}

/// The event with this id, or with this short form of one. No other prefix will do: it may be a slip.
pub fn lookup(db: &Connection, project: &str, id: &str) -> Result<Option<Stored>> {
    if let Some(found) = sql::find(db, project, id)? {
        return Ok(Some(found));
    }
    if id.len() != "sem-12345678".len() {
        return Ok(None);
    }
    match &sql::ids_beginning(db, project, id)?[..] {
        [only] if short_id(only) == id => sql::find(db, project, only),
        _ => Ok(None),
    }
}

pub fn existing(db: &Connection, project: &str, id: &str) -> Result<Stored> {
    if let Some(found) = lookup(db, project, id)? {
        return Ok(found);
    }
    let bare = |id: &str| {
        id.to_lowercase()
            .trim_start_matches("sem-")
            .chars()
            .take(40)
            .collect::<String>()
    };
    let typed = bare(id);
    let mut near = Vec::new();
    for known in sql::checkpoint_ids(db, project)? {
        let start: String = bare(&known).chars().take(typed.chars().count()).collect();
        let distance = strsim::levenshtein(&typed, &start);
        if distance * 2 < typed.len() {
            near.push((distance, known));
        }
    }
    near.sort();
    let mut hint = Vec::new();
    for (_, id) in near.iter().take(3) {
        hint.extend(
            sql::find(db, project, id)?
                .map(|found| format!("{id} ({:.60})", found.entry.event.summary)),
        );
    }
    let error = Error::refused(format!("no checkpoint of this project has the id `{id}`"));
    Err(match hint.is_empty() {
        true => error.hint("`lab comprehension` and `lab search WORDS` show the ids"),
        false => error.hint(format!("near matches: {}", hint.join("; "))),
    })
}

fn checkpoint(db: &Connection, project: &str, id: &str) -> Result<Stored> {
    let found = existing(db, project, id)?;
    if !found.entry.event.is_checkpoint() {
        return Err(Error::refused(format!("{id} is an execution event"))
            .hint("name a checkpoint: its id begins with sem-"));
    }
    Ok(found)
}
