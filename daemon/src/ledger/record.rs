//! Recording a checkpoint.

use std::path::Path;

use lab_base::distinct;
use lab_protocol::ledger::{
    CitedAttempt, Event, Kind, Location, MAX_LIST, MAX_TEXT, Record, Recorded, short_id,
};
use lab_protocol::study::word;
use lab_protocol::tasks::Ending;
use lab_protocol::{Error, Project, Result};

use super::anchor::{Cited, Quote, Tree, cite};
use super::branch::{self, Moment};
use super::sql::{self, Entry, Stored};
use super::{Pace, execution};
use crate::core::Request;
use crate::core::store::Connection;
use crate::ledger::LedgerJob;

/// How long the other files are searched for the like of cited code.
const TWIN_TIME: std::time::Duration = std::time::Duration::from_secs(5);

pub fn record(job: &LedgerJob, request: &Request, call: Record) -> Result<Recorded> {
    let folder = execution::folder(job, request, &call.project)?;
    let (project, places) = places(request, &folder, "relatedFiles", &call.related_files)?;
    let key = project.key();
    let Citation {
        cited,
        moment,
        stamp,
        echo,
    } = Citation::take(job, request, &project, places)?;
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
        ..stamp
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
        job.inquire(request, &project, Pace::Thorough, |inquiry| {
            let (db, here) = (inquiry.db, &inquiry.here);
            let targets = event.supersedes.iter().map(|id| Ok(checkpoint(db, &key, id)?.entry.event.id));
            event.supersedes = distinct(targets.collect::<Result<Vec<_>>>()?);
            for target in &event.supersedes {
                let mut rivals = here.successors(db, &key, target)?;
                rivals.retain(|rival| here.is_current(rival) && !event.supersedes.contains(&rival.entry.event.id));
                let (own, old) = (short_id(&event.id), short_id(target));
                for rival in rivals {
                    notes.push(format!(
                        "conflict: {} supersedes {old} too; supersede whichever is wrong",
                        short_id(&rival.entry.event.id)
                    ));
                }
                if here.shared.contains(target) {
                    notes.push(format!(
                        "{old} is shared, and stands for others until you share this one: lab comprehension share {own}"
                    ));
                }
            }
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
        ..Entry::default()
    };
    let recorded = request.commit(|db| {
        let seq = sql::append_from(db, &key, &entry, moment.as_ref())?;
        cited
            .iter()
            .try_for_each(|cited| sql::pin(db, &key, seq, None, cited))?;
        Ok(Recorded {
            id: entry.event.id.clone(),
            notes,
            cited: Vec::new(),
        })
    });
    Ok(Recorded {
        cited: echo,
        ..job.after_write(&key, recorded)?
    })
}

/// The places that a call names, and their checkout, which may be another worktree than the caller's.
pub fn places(
    request: &Request,
    folder: &Path,
    field: &str,
    files: &[String],
) -> Result<(Project, Vec<Location>)> {
    // A path is checked like any text, but keeps its own spaces.
    lines_of(field, files)?;
    let (own, mut named) = (request.project(folder)?, Vec::new());
    for file in files {
        for place in cite::places(&own, folder, &request.redactor().text(file))? {
            named.extend(cite::existing(place)?);
        }
    }
    let project = named.first().map_or(own, |(project, _)| project.clone());
    if let Some((other, place)) = named.iter().find(|(other, _)| *other != project) {
        let (first, other) = (project.worktree.display(), other.worktree.display());
        return Err(Error::invalid(format!(
            "{place} is in the worktree {other}, and the first file in {first}"
        ))
        .hint("cite the files of one worktree"));
    }
    Ok((project, distinct(named.into_iter().map(|(_, place)| place))))
}

/// Code as it is now, and the state of its checkout.
pub struct Citation {
    pub cited: Vec<Cited>,
    pub moment: Option<Moment>,
    /// An event that has only the branch, the commit and the author.
    pub stamp: Event,
    /// For the reply, but not for the copy of it that a commit stores where a redaction does not look.
    pub echo: Vec<String>,
}

impl Citation {
    pub fn take(
        job: &LedgerJob,
        request: &Request,
        project: &Project,
        places: Vec<Location>,
    ) -> Result<Self> {
        let (memory, root) = (job.memory(project), &project.worktree);
        let mut tree = Tree::new(root, request, &memory.index, TWIN_TIME);
        let mut cited = places
            .into_iter()
            .map(|place| tree.cite(place))
            .collect::<Result<Vec<_>>>()?;
        let echo = cited.iter().filter_map(|cited| match &cited.quote {
            Some(Quote::Copy(text)) => Some(format!(
                "{}: {:.120}",
                cited.place,
                text.trim().lines().next()?
            )),
            _ => None,
        });
        let (echo, position) = (echo.collect(), memory.positions.now(request, project));
        let mut moment = position.moment(request, project);
        if let Some(moment) = &mut moment {
            let mut pending = Vec::new();
            for cited in &mut cited {
                let lines = job
                    .committed
                    .spare_copy(request, root, &moment.commit, cited);
                let path = &cited.place.path;
                pending.extend(
                    lines
                        .iter()
                        .filter(|_| !lab_base::redact::is_kept_in(path))
                        .filter_map(|line| branch::mark(path, '+', line)),
                );
            }
            moment.pending = branch::sample(pending);
        }
        let stamp = Event {
            branch: moment
                .as_ref()
                .map(|moment| moment.branch.clone())
                .filter(|branch| !branch.is_empty()),
            commit: moment.as_ref().map(|moment| moment.commit.clone()),
            author: position.author(request, project),
            ..Event::default()
        };
        Ok(Self {
            cited,
            moment,
            stamp,
            echo,
        })
    }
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

pub fn within_limit(field: &str, text: &str) -> Result<()> {
    match text.chars().count() {
        ..=MAX_TEXT => Ok(()),
        length => Err(Error::invalid(format!(
            "{field} has {length} characters, and the limit is {MAX_TEXT}"
        ))
        .hint("shorten it")),
    }
}

pub fn one_line(field: &str, text: &str) -> Result<String> {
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

pub fn checkpoint(db: &Connection, project: &str, id: &str) -> Result<Stored> {
    let found = existing(db, project, id)?;
    if !found.entry.event.is_checkpoint() {
        return Err(Error::refused(format!("{id} is an execution event"))
            .hint("name a checkpoint: its id begins with sem-"));
    }
    Ok(found)
}
