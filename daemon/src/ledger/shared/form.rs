//! A checkpoint or a confirmation as a file of the repository. It is written once, so two branches never conflict.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lab_base::redact::Redactor;
use lab_protocol::ledger::{Event, Location, MAX_LIST, MAX_TEXT};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::ledger::anchor::{Cited, Print, Quote, Seen, cite};
use crate::ledger::sql::Entry;
use crate::ledger::{confirm, jsonl};

const FORMAT: u32 = 1;
const HEADING: &str =
    "# From Lab's ledger. `lab why PATH` shows it, and `lab check` tests a change against it.\n";
/// The session that shared files are filed under.
const SESSION: &str = "shared";
/// Longer code is left to git.
const MAX_CODE: usize = 4000;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Form {
    format: u32,
    #[serde(rename = "type")]
    kind: String,
    summary: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    because: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    evidence: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    symbols: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    supersedes: Vec<String>,
    status: Option<String>,
    /// For a confirmation: its checkpoint, and whether it gave that other lines.
    confirms: Option<String>,
    recites: Option<bool>,
    author: Option<String>,
    branch: Option<String>,
    commit: Option<String>,
    timestamp: String,
    id: String,
    /// The places of `anchors`. Both are required, so that a file which was cut short is known as damaged.
    cites: Vec<String>,
    anchors: Vec<AnchorForm>,
}

#[derive(Serialize, Deserialize)]
struct AnchorForm {
    code: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    change: Vec<String>,
    /// Empty if the code was never seen.
    fingerprint: String,
}

/// What a file holds.
pub struct Content {
    pub entry: Entry,
    /// The checkpoint, if this is a confirmation.
    pub confirms: Option<String>,
    pub cited: Vec<Cited>,
}

pub fn write(entry: &Entry, cited: &[Cited], redactor: &Redactor) -> lab_protocol::Result<String> {
    let (event, object) = (
        entry.event.clone(),
        serde_json::from_str::<Value>(&entry.line)?,
    );
    let texts = |texts: &[String]| texts.iter().map(|text| redactor.text(text)).collect();
    let anchor = |cited: &Cited| AnchorForm {
        code: match &cited.quote {
            Some(Quote::Copy(code)) if code.len() <= MAX_CODE => Some(redactor.text(code)),
            _ => None,
        },
        change: texts(&cited.change),
        fingerprint: match &cited.seen {
            Seen::Print(bytes, _) => STANDARD.encode(bytes),
            _ => String::new(),
        },
    };
    let form = Form {
        format: FORMAT,
        summary: redactor.text(&event.summary),
        because: texts(&event.because),
        evidence: texts(&event.evidence),
        symbols: texts(&event.related_symbols),
        confirms: object["data"]["checkpoint"].as_str().map(String::from),
        recites: object["data"]["recites"].as_bool(),
        cites: cited.iter().map(|cited| cited.place.to_string()).collect(),
        anchors: cited.iter().map(anchor).collect(),
        kind: event.kind,
        supersedes: event.supersedes,
        status: event.status,
        author: event.author,
        branch: event.branch,
        commit: event.commit,
        timestamp: event.timestamp,
        id: event.id,
    };
    Ok(HEADING.to_owned() + &toml::to_string_pretty(&form)?)
}

pub fn read(text: &str, redactor: &Redactor) -> Result<Content, String> {
    let form: Form = toml::from_str(text).map_err(|error| {
        let line = error
            .span()
            .map_or(1, |span| lab_base::text::line_at(text, span.start));
        format!("line {line}: {}", error.message().trim())
    })?;
    let lists = [&form.because, &form.evidence, &form.symbols];
    let is_unfit = |text: &String| text.trim().is_empty() || text.chars().count() > MAX_TEXT;
    let has_unfit_text = lists
        .into_iter()
        .flatten()
        .chain([&form.summary, &form.id, &form.kind])
        .any(is_unfit);
    if form.format != FORMAT {
        return Err(format!(
            "its format is {}, and this Lab reads {FORMAT}: upgrade Lab",
            form.format
        ));
    } else if form.cites.len() != form.anchors.len() {
        return Err("it has not one anchor for each place that it cites".into());
    } else if has_unfit_text || lists.iter().any(|list| list.len() > MAX_LIST) {
        return Err(format!(
            "a text is blank or has over {MAX_TEXT} characters, or a list over {MAX_LIST} entries"
        ));
    }
    let cited = form
        .cites
        .iter()
        .zip(form.anchors)
        .map(|(place, anchor)| anchor.read(place, redactor))
        .collect::<Result<Vec<_>, _>>()?;
    let mut related_files: Vec<String> =
        cited.iter().map(|cited| cited.place.path.clone()).collect();
    related_files.dedup();
    let mut object = json!(Event {
        id: form.id,
        timestamp: form.timestamp,
        family: if form.kind == confirm::KIND {
            "execution"
        } else {
            "semantic"
        }
        .into(),
        kind: form.kind.to_lowercase(),
        summary: form.summary,
        status: form.status.map(|status| status.to_lowercase()),
        because: form.because,
        evidence: form.evidence,
        supersedes: form.supersedes,
        related_files,
        related_symbols: form.symbols,
        cited_lines: cited
            .iter()
            .filter(|cited| cited.place.lines.is_some())
            .map(|cited| cited.place.to_string())
            .collect(),
        branch: form.branch,
        commit: form.commit,
        author: form.author,
    });
    if let Some(checkpoint) = &form.confirms {
        object["data"] =
            json!({"checkpoint": checkpoint, "recites": form.recites.unwrap_or_default()});
    }
    let entry = Entry::new(SESSION, &jsonl::checked(object, redactor)?);
    if entry.event.is_checkpoint() && entry.event.known_kind().is_none() {
        return Err(format!(
            "`{:.40}` is no type of checkpoint",
            entry.event.kind
        ));
    }
    let file = Some(lab_protocol::sha256(text.replace("\r\n", "\n")));
    Ok(Content {
        confirms: form.confirms.filter(|_| !entry.event.is_checkpoint()),
        entry: Entry { file, ..entry },
        cited,
    })
}

impl AnchorForm {
    fn read(self, place: &str, redactor: &Redactor) -> Result<Cited, String> {
        let (path, lines) = cite::split(place);
        let place = Location {
            path: path.replace('\\', "/"),
            lines,
        };
        if !lab_base::paths::is_inside(path)
            || lines.is_some_and(|lines| {
                lines.first == 0 || lines.last < lines.first || lines.last > u32::MAX as usize
            })
        {
            return Err(format!("`{place}` names no lines of the project"));
        }
        let seen = match STANDARD.decode(self.fingerprint.trim()).ok() {
            Some(bytes) if bytes.is_empty() => Seen::Never,
            bytes => Seen::from(
                &bytes
                    .and_then(|bytes| Print::from_bytes(&bytes))
                    .ok_or_else(|| format!("the fingerprint of {place} is damaged"))?,
            ),
        };
        let change = self.change.iter().map(|line| redactor.text(line)).collect();
        Ok(Cited {
            place,
            seen,
            quote: self.code.map(|code| Quote::Copy(redactor.text(&code))),
            change,
        })
    }
}
