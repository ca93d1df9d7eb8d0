//! Reads a row as a person or another script wrote it.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use lab_base::pattern;
use lab_protocol::tasks::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::tasks::summary;
use crate::tasks::views::row::Row;

/// The fields that could not be read, each with the reason.
pub type Unread = Vec<(String, String)>;

/// A task's field in Lab's own form, and what could not be read of it.
pub fn read_field(name: &str, value: &Value) -> (Value, Vec<String>) {
    let text = match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Null => String::new(),
        other => other.to_string(),
    };
    let blank = json!(Task::default())[name].take();
    let is_count = blank.is_u64()
        || ["tokens_", "compilaciones", "ejecuciones"]
            .iter()
            .any(|start| name.starts_with(start))
        || [
            "intervenciones_humanas",
            "consultas_referencia",
            "turnos_ia",
            "dificultad_prevista",
            "llamadas_api",
        ]
        .contains(&name);
    let read = match name {
        _ if ["", "-", "—", "null"].contains(&text.as_str()) => Ok(blank),
        "causa_fallos" => return faults(value),
        "errores_compilacion" | "excepciones" => Ok(problems(value)),
        // `resuelto (3 iteraciones)`
        "resultado" => text
            .split('(')
            .next()
            .unwrap_or_default()
            .parse::<Outcome>()
            .map(|outcome| json!(outcome)),
        "tiempo_reloj" | "tiempo_activo" | "coste_usd" => {
            let is_grouped = pattern!(r"^\d{1,3}(?:,\d{3})+\.\d+$").is_match(&text);
            match text
                .replace(',', if is_grouped { "" } else { "." })
                .parse::<f64>()
            {
                Ok(number) if (0.0..1e9).contains(&number) => Ok(json!(number)),
                _ => Err(format!("`{text}` is not a number of 0 or more")),
            }
        }
        _ if is_count => count(value, &text),
        "modelo" | "esfuerzo" | "motivo" | "id" | "version" => Ok(json!(text)),
        "contaminada" => Ok(
            if ["false", "falso", "no"].contains(&&*text.to_lowercase()) {
                Value::Null
            } else {
                json!(text)
            },
        ),
        _ => Ok(value.clone()),
    };
    read.map_or_else(
        |problem| (json!(Task::default())[name].take(), vec![problem]),
        |value| (value, Vec::new()),
    )
}

/// A whole number. In text, `24.864` and `24,864` can only be thousands.
fn count(value: &Value, text: &str) -> Result<Value, String> {
    let grouped = value.is_string() && pattern!(r"^\d{1,3}(?:[., ]\d{3})+$").is_match(text);
    let digits = if grouped {
        text.replace(['.', ',', ' '], "")
    } else {
        text.to_owned()
    };
    match digits.parse::<f64>() {
        Ok(number) if number.fract() == 0.0 && (0.0..1e15).contains(&number) => {
            Ok(json!(number as u64))
        }
        _ => Err(format!("`{text}` is not a whole number of 0 or more")),
    }
}

/// From `["A1", "E1"]`, `{"E1": 2}` or `A1, E1 ×2 (a remark)`. A cause appears as often as it happened.
fn faults(value: &Value) -> (Value, Vec<String>) {
    let text = match value {
        Value::Object(times) => times
            .iter()
            .map(|(code, times)| format!("{code} ×{times} "))
            .collect(),
        other => other.to_string(),
    };
    let (mut faults, mut unread) = (Vec::new(), Vec::new());
    for found in pattern!(r"\b([A-Za-z]\d)\b(?:\s*[×x*]\s*(\d{1,3}))?").captures_iter(&text) {
        match found[1].parse::<FailureCause>() {
            Ok(fault) => faults.extend(std::iter::repeat_n(
                fault,
                found
                    .get(2)
                    .map_or(1, |times| times.as_str().parse().unwrap_or(1)),
            )),
            Err(problem) => unread.push(problem),
        }
    }
    if faults.is_empty()
        && unread.is_empty()
        && !pattern!(r"(?i)^\W*(?:ninguna|none)?\W*$").is_match(&text)
    {
        unread.push(format!("{text} names no cause in the taxonomy"));
    }
    (json!(faults), unread)
}

/// Errors as objects, as text such as `CS1061 SetHeight`, or as a list of those for each attempt.
fn problems(value: &Value) -> Value {
    fn gather(value: &Value, found: &mut Vec<Problem>) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| gather(item, found)),
            Value::String(text) => {
                let code = pattern!(r"\b[A-Z]+\d{4}\b|[\w.]+Exception")
                    .find(text)
                    .map_or("", |code| code.as_str());
                found.push(Problem {
                    code: code.into(),
                    message: text.clone(),
                    ..Problem::default()
                });
            }
            Value::Object(_) => found.push(serde_json::from_value(value.clone()).unwrap_or_else(
                |_| Problem {
                    message: value.to_string(),
                    ..Problem::default()
                },
            )),
            _ => {}
        }
    }
    let mut found = Vec::new();
    gather(value, &mut found);
    json!(found)
}

/// From a text, or a list of texts or of notes.
fn notes(value: &Value) -> Vec<Note> {
    let note = |text: String| {
        vec![Note {
            text,
            ..Note::default()
        }]
    };
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(notes).collect(),
        Value::String(text) if text.trim().is_empty() => Vec::new(),
        Value::String(text) => note(text.trim().replace("\r\n", "\n")),
        other => match serde_json::from_value::<Note>(other.clone()) {
            Ok(own) if !own.text.is_empty() => vec![own],
            _ => note(other.to_string()),
        },
    }
}

/// A time with no offset is in the caller's zone.
fn time(value: &Value, zone: &TimeZone) -> Option<Timestamp> {
    let text = pattern!(r"^(\d{4})/(\d\d)/(\d\d)").replace(value.as_str()?.trim(), "$1-$2-$3");
    text.parse()
        .ok()
        .or_else(|| zone.to_timestamp(text.parse().ok()?).ok())
}

/// Takes each field that fits, and says which did not. Fields that Lab does not have are passed over.
fn record<T: Default + Serialize + DeserializeOwned>(
    row: &Row,
    zone: &TimeZone,
    read: impl Fn(&str, &Value) -> (Value, Vec<String>),
) -> (T, Unread) {
    let (mut fields, mut unread) = (json!(T::default()), Vec::new());
    for (name, written) in row.iter().filter(|(_, value)| !value.is_null()) {
        // A field that Lab leaves out while it is empty is not among those of a blank record.
        if fields.get(name).is_none() {
            if serde_json::from_value::<T>(json!({name: written})).is_ok() {
                fields[name] = written.clone();
            }
            continue;
        }
        let (value, problems) = match name.as_str() {
            "inicio" | "fin" | "fecha" => match time(written, zone) {
                Some(at) => (json!(at), Vec::new()),
                None => (
                    Value::Null,
                    vec![format!("{written} is not a time such as 2026-10-18T10:00")],
                ),
            },
            _ => read(name, written),
        };
        unread.extend(problems.into_iter().map(|problem| (name.clone(), problem)));
        match serde_json::from_value::<T>(json!({name: value})) {
            Ok(_) => fields[name] = value,
            Err(error) => unread.push((name.clone(), error.to_string())),
        }
    }
    (serde_json::from_value(fields).unwrap_or_default(), unread)
}

pub fn read_task(row: &Row, zone: &TimeZone) -> (Task, Unread) {
    let (mut task, mut unread): (Task, _) = record(row, zone, read_field);
    if let Some(level) = task.difficulty.take_if(|level| !(1..=5).contains(level)) {
        unread.push((
            "dificultad_prevista".into(),
            format!("{level} is not 1 to 5"),
        ));
    }
    task.active_minutes = task.active_minutes.or(task.minutes);
    task.notes = ["notas", "nota"]
        .iter()
        .filter_map(|name| row.get(*name))
        .flat_map(notes)
        .collect();
    task.attempts.clear();
    task.tallies
        .retain(|tally| task.faults.contains(&tally.fault));
    let faults = task.faults.clone();
    summary::declare(&mut task, &faults);
    (task, unread)
}

pub fn read_attempt(row: &Row, zone: &TimeZone) -> (Attempt, Unread) {
    let (mut attempt, unread): (Attempt, _) = record(row, zone, |name, value| match name {
        "errores" => (problems(value), Vec::new()),
        "segundos" | "segundos_dialogo" | "minuto" => read_field("tiempo_reloj", value),
        "ok" if let Some(Ok(ok)) = value
            .as_str()
            .map(|text| text.trim().to_lowercase().parse::<bool>()) =>
        {
            (json!(ok), Vec::new())
        }
        "intento" | "id" if !value.is_string() => (json!(value.to_string()), Vec::new()),
        _ => (value.clone(), Vec::new()),
    });
    if let Some(ok) = attempt.ok.filter(|_| {
        attempt.ending == Ending::Interrupted
            && row
                .get("estado")
                .is_none_or(|state| state != "interrumpido")
    }) {
        attempt.ending = if ok { Ending::Passed } else { Ending::Failed };
    }
    (attempt, unread)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_that_cannot_be_read_costs_no_other() {
        let texts = [
            "",
            "—",
            "3",
            "-1",
            "1e99",
            "24.864",
            "3,6",
            "A1 x999",
            "D2",
            "c0",
            "ñ(",
            "2026-10-18",
            "9999-12-31T23:59",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        let mut value = || {
            let text = random.choice(texts).unwrap();
            let forms = [
                json!(text),
                json!([text, [1]]),
                json!({text: text}),
                json!(random.f64() * 1e3),
                json!(-1),
                json!(u64::MAX),
                json!(true),
            ];
            random.choice(forms).unwrap()
        };
        let mut row = |blank: Value| {
            let mut row: Row = blank
                .as_object()
                .unwrap()
                .keys()
                .map(|name| (name.clone(), value()))
                .collect();
            row["id"] = json!("A");
            row
        };
        for _ in 0..40 {
            assert_eq!(
                read_task(&row(json!(Task::default())), &TimeZone::UTC).0.id,
                "A"
            );
            assert_eq!(
                read_attempt(&row(json!(Attempt::default())), &TimeZone::UTC)
                    .0
                    .id,
                "A"
            );
        }
    }
}
