//! The report for a terminal, as Markdown, and as CSV.

use lab_protocol::Result;
use lab_protocol::tasks::{Note, Report};
use serde_json::{Value, json};

use super::sections::{self, Section};
use crate::output::{bold, inert, plain, table};

pub const MARKDOWN_MARK: &str = "<!-- Made by lab informe -->";
pub const CSV_MARK: &str = "id,ensayo,modelo,esfuerzo,";

const COLUMNS: &str = "id ensayo modelo esfuerzo condicion dificultad_prevista version inicio resultado motivo causa_fallos \
    compilaciones compilaciones_fallidas compilaciones_externas ejecuciones ejecuciones_fallidas intervenciones_humanas \
    consultas_referencia llamadas_api tokens_entrada tokens_cache_escritura tokens_cache_lectura tokens_salida \
    tokens_totales turnos_ia coste_usd tiempo_reloj tiempo_activo contaminada excluida visto notas";

fn all(report: &Report) -> Vec<Section> {
    [sections::trials(report), sections::headline(report)]
        .into_iter()
        .chain(report.contests.iter().map(super::contests::section))
        .chain(sections::aggregates(report))
        .collect()
}

/// The notes of each trial that has some, under its name.
fn notes(report: &Report) -> impl Iterator<Item = (String, &[Note])> {
    let noted = report.tasks.iter().filter(|task| !task.notes.is_empty());
    noted.map(|task| (sections::name(task), &task.notes[..]))
}

fn with_image(note: &Note) -> String {
    note.image.as_ref().map_or(note.text.clone(), |image| {
        format!("{} [{image}]", note.text)
    })
}

pub fn text(section: Section) -> String {
    let rows: Vec<Vec<String>> = section.rows.into_iter().map(|row| row.cells).collect();
    format!(
        "{}\n{}\n{}",
        bold(plain(&section.title)),
        table(&section.header, &rows),
        plain(&section.note)
    )
}

pub fn terminal(report: &Report) -> String {
    let basis = sections::basis(report);
    if report.tasks.is_empty() {
        let none = if report.filter.is_empty() {
            "No task is on record here. `lab inicio ID -dificultad N` starts one."
        } else {
            "No trial matches."
        };
        let none = crate::output::empty(none, report.likely_match.as_deref());
        return [&[none], &basis[1..]].concat().join("\n");
    }
    let noted = notes(report).map(|(name, notes)| {
        let item = |note| {
            format!(
                "\n- {}",
                with_image(note)
                    .lines()
                    .map(plain)
                    .collect::<Vec<_>>()
                    .join("\n  ")
            )
        };
        bold(format!("Notes on {}", plain(&name))) + &notes.iter().map(item).collect::<String>()
    });
    all(report)
        .into_iter()
        .map(text)
        .chain(noted)
        .chain([basis.join("\n")])
        .collect::<Vec<_>>()
        .join("\n\n")
}

pub fn markdown(report: &Report) -> Result<String> {
    let escaped = |cell: &str| lab_base::text::markdown(&plain(cell));
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut text = format!(
        "{MARKDOWN_MARK}\n# Task report\n\n{}\n",
        sections::basis(report).join("\n")
    );
    for Section {
        title,
        note,
        header,
        rows,
        ..
    } in all(report)
    {
        text += &format!(
            "\n## {}\n\n{}\n\n",
            escaped(&title),
            note.lines().map(escaped).collect::<Vec<_>>().join("\n")
        );
        text += &line(header.iter().map(|title| (*title).to_owned()).collect());
        text += &line(vec!["---".into(); header.len()]);
        text.extend(
            rows.iter()
                .map(|row| line(row.cells.iter().map(|cell| escaped(cell)).collect())),
        );
    }
    for (name, notes) in notes(report) {
        text += &format!("\n## Notes on {}\n\n", escaped(&name));
        for note in notes {
            let lines: Vec<String> = with_image(note).lines().map(escaped).collect();
            text += &format!("- {}\n", lines.join("\n  "));
        }
    }
    Ok(text)
}

pub fn csv(report: &Report) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(COLUMNS.split_whitespace())?;
    for task in &report.tasks {
        let mut fields = json!(task);
        fields["excluida"] = json!(report.left_out.get(&task.uid));
        fields["notas"] = task
            .notes
            .iter()
            .map(|note| &*note.text)
            .collect::<Vec<_>>()
            .join("\n\n")
            .into();
        writer.write_record(COLUMNS.split_whitespace().map(|name| match &fields[name] {
            count
                if name.starts_with("tokens_")
                    && sections::known_tokens(task, count.as_u64()).is_none() =>
            {
                String::new()
            }
            other => cell(other),
        }))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => inert(text),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}
