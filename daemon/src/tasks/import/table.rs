//! Tables of trials that people keep in a spreadsheet or in a Markdown document, as rows.

use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use lab_base::{pattern, text};
use lab_protocol::tasks::Task;
use lab_protocol::{Cause, Error, Result};
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;

use crate::tasks::views::row::Row;

/// Headings that people use, and the fields that they mean.
const HEADINGS: &[(&str, &str)] = &[
    ("dif_prevista", "dificultad_prevista"),
    ("dificultad", "dificultad_prevista"),
    ("interv", "intervenciones_humanas"),
    ("intervenciones", "intervenciones_humanas"),
    ("causas", "causa_fallos"),
    ("causa", "causa_fallos"),
    ("nota", "notas"),
    ("notes", "notas"),
    ("result", "resultado"),
    ("model", "modelo"),
    ("difficulty", "dificultad_prevista"),
    ("builds", "compilaciones"),
    ("runs", "ejecuciones"),
    ("causes", "causa_fallos"),
];

/// Each row with its line, and what was left out.
#[derive(Default)]
pub struct Table {
    pub rows: Vec<(usize, Row)>,
    pub unread: Vec<(usize, String)>,
}

/// `None` for a file whose name says that it is no table.
pub fn read(path: &Path) -> Result<Option<Table>> {
    let parse = match &*path
        .extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase()
    {
        "md" | "markdown" => markdown,
        "csv" | "tsv" => csv,
        "xlsx" | "xls" | "ods" => {
            return Err(Error::invalid(format!("{} is a workbook", path.display()))
                .hint("save its sheet as CSV"));
        }
        _ => return Ok(None),
    };
    let bytes = text::read_bytes(path).at("read", path)?;
    // Excel saves in the machine's code page, and nothing marks it.
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes, true);
    let table = parse(
        &detector
            .guess(Some(b"es"), Utf8Detection::Allow)
            .decode(&bytes)
            .0,
    );
    table.map(Some).ok_or_else(|| {
        Error::invalid(format!(
            "{} has no table with the columns ID and Resultado",
            path.display()
        ))
        .hint("docs/task-records.md lists the columns")
    })
}

/// The field that a heading names, or else the heading as it stands.
fn field(heading: &str) -> String {
    let bare: String = heading
        .to_lowercase()
        .nfd()
        .filter(char::is_ascii)
        .collect();
    let name = bare
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_");
    match HEADINGS.iter().find(|(own, _)| *own == name) {
        Some((_, field)) => (*field).into(),
        None if is_field(&name) => name,
        // Every trial would otherwise count as C0.
        None if name == "cond" || name.starts_with("condi") && name.len() <= 10 => {
            "condicion".into()
        }
        None => heading.trim().into(),
    }
}

fn is_field(name: &str) -> bool {
    ["notas", "visto", "excluida"].contains(&name) || json!(Task::default()).get(name).is_some()
}

/// The fields of a row of headings, if they are those of a table of trials.
fn fields(cells: &[String]) -> Option<Vec<String>> {
    let fields: Vec<String> = cells.iter().map(|cell| field(cell)).collect();
    ["id", "resultado"]
        .iter()
        .all(|name| fields.iter().any(|own| own == name))
        .then_some(fields)
}

impl Table {
    /// `decimal` is the mark of decimals where the kind of file tells it.
    fn add(&mut self, line: usize, fields: &[String], cells: &[String], decimal: char) {
        let (mut cells, at) = (cells.to_vec(), |name| {
            fields.iter().position(|own| own == name)
        });
        let cell = |name| {
            at(name)
                .and_then(|at| cells.get(at))
                .map_or("", |cell| cell.trim())
        };
        if cell("resultado").is_empty()
            && pattern!(r"(?i)^\W*((sub)?total(e?s)?|sum|suma|```\w*)\W*$").is_match(cell("id"))
        {
            return;
        }
        for (cell, name) in cells
            .iter_mut()
            .zip(fields)
            .filter(|(_, name)| has_decimals(name))
        {
            if pattern!(r"^[1-9]\d{0,2}[.,]\d{3}$").is_match(cell.trim()) && !cell.contains(decimal)
            {
                let typed = std::mem::take(cell);
                self.unread.push((
                    line,
                    format!("{name}: cannot tell whether `{typed}` has thousands or decimals"),
                ));
            }
        }
        if cells
            .iter()
            .skip(fields.len())
            .any(|cell| !cell.trim().is_empty())
        {
            self.unread.push((
                line,
                format!(
                    "it has {} cells, and the table {} columns",
                    cells.len(),
                    fields.len()
                ),
            ));
        } else if cells.iter().any(|cell| !cell.trim().is_empty()) {
            self.rows.push((line, row(fields, &cells)));
        }
    }
}

fn has_decimals(field: &str) -> bool {
    field.starts_with("tiempo_") || field == "coste_usd"
}

/// What a cell says beyond its field's value is kept as a note.
fn row(fields: &[String], cells: &[String]) -> Row {
    let (mut row, mut notes) = (Row::new(), Vec::new());
    for (name, cell) in fields.iter().zip(cells.iter().map(|cell| cell.trim())) {
        let mut value = cell.to_owned();
        let says_more = match &**name {
            _ if ["", "-", "—"].contains(&cell) || name == "excluida" => continue,
            "notas" => {
                notes.push(value);
                continue;
            }
            _ if !is_field(name) => {
                notes.push(format!("{name}: {cell}"));
                continue;
            }
            "id" => {
                value = cell.split(" (").next().unwrap_or(cell).to_owned();
                value != cell
            }
            "compilaciones" | "ejecuciones" if let Some((made, failed)) = counts(cell) => {
                value = made.to_string();
                row.extend(failed.map(|failed| (format!("{name}_fallidas"), json!(failed))));
                !pattern!(r"^\d+(?: *\(\d+(?: fallidas?)?\))?$").is_match(cell)
            }
            "causa_fallos" => {
                let cell =
                    &*pattern!(r"(?i)\b(\d+) *[×x] *([a-z]\d)\b").replace_all(cell, "$2 ×$1");
                let codes = pattern!(r"(?i)\b[a-z]\d\b(?:\s*[×x*]\s*\d+)?");
                value = codes
                    .find_iter(cell)
                    .map(|code| code.as_str())
                    .collect::<Vec<_>>()
                    .join(", ");
                codes.replace_all(cell, "").contains(char::is_alphabetic)
                    && !cell.eq_ignore_ascii_case("ninguna")
            }
            _ => false,
        };
        notes.extend(says_more.then(|| format!("{name}: {cell}")));
        row.insert(name.clone(), value.into());
    }
    if !notes.is_empty() {
        row.insert("notas".into(), notes.into());
    }
    row
}

/// How many were made and how many failed, from `3 (1 fallida)`, `5+ (2 crashes)` or `2+9 manuales (7)`.
fn counts(cell: &str) -> Option<(u64, Option<u64>)> {
    let found = pattern!(r"^(\d{1,9})(?: *\+ *(\d{1,9})?)?[^\d(.,]*(?:\((\d{1,9})[^\d)]*\))?$")
        .captures(cell)?;
    let number = |group| found.get(group)?.as_str().parse::<u64>().ok();
    Some((number(1)? + number(2).unwrap_or(0), number(3)))
}

fn csv(text: &str) -> Option<Table> {
    // Where `;` parts the cells, a comma marks decimals and the day comes before the month.
    b",;\t".iter().find_map(|separator| {
        let mut builder = csv::ReaderBuilder::new();
        let reader = builder
            .delimiter(*separator)
            .has_headers(false)
            .flexible(true)
            .from_reader(text.as_bytes());
        let mut records = reader.into_records().flatten().map(|record| {
            let line = record.position().map_or(0, |place| place.line() as usize);
            (line, record.iter().map(String::from).collect::<Vec<_>>())
        });
        let (fields, mut table) = (
            records.find_map(|(_, cells)| fields(&cells))?,
            Table::default(),
        );
        for (line, mut cells) in records {
            if *separator == b';' {
                cells
                    .iter_mut()
                    .zip(&fields)
                    .for_each(|(cell, field)| from_spanish(cell, field));
            }
            table.add(
                line,
                &fields,
                &cells,
                if *separator == b';' { ',' } else { '.' },
            );
        }
        Some(table)
    })
}

fn from_spanish(cell: &mut String, field: &str) {
    let date =
        pattern!(r"^(\d\d?)/(\d\d?)/(\d{4})(?: +(\d\d?)(:\d\d(?::\d\d)?))?$").captures(cell.trim());
    if let Some(date) = date.filter(|date| {
        ["inicio", "fin"].contains(&field) && date[2].parse::<u8>().is_ok_and(|month| month <= 12)
    }) {
        let [hour, rest] = [(4, "0"), (5, ":00")]
            .map(|(group, usual)| date.get(group).map_or(usual, |part| part.as_str()));
        *cell = format!(
            "{}-{:0>2}-{:0>2}T{hour:0>2}{rest}",
            &date[3], &date[2], &date[1]
        );
    } else if has_decimals(field) && pattern!(r"^\d{1,3}(?:\.\d{3})+,\d+$").is_match(cell.trim()) {
        *cell = cell.replace('.', "");
    }
}

/// A table may go on after blank lines, paragraphs and headings. One that begins `Notas sobre X:` is a note on X.
fn markdown(text: &str) -> Option<Table> {
    let (mut table, mut columns, mut is_found) = (Table::default(), None, false);
    let (mut notes, mut in_note) = (Vec::<(usize, String)>::new(), false);
    let text = pattern!(r"(?s)<!--.*?-->").replace_all(text, |comment: &regex::Captures| {
        "\n".repeat(comment[0].matches('\n').count())
    });
    let mut lines = text.lines().zip(1..).peekable();
    while let Some((line, number)) = lines.next() {
        let is_rule = |line: &str| pattern!(r"^\s*\|?(?:\s*:?-+:?\s*\|)+[\s:-]*$").is_match(line);
        if lines.next_if(|(next, _)| is_rule(next)).is_some() {
            columns = fields(&cells(line));
            is_found |= columns.is_some();
        } else if line.trim_start().starts_with('|')
            || columns
                .as_ref()
                .is_some_and(|all| line.contains('|') && cells(line).len() == all.len())
        {
            columns
                .iter()
                .for_each(|fields| table.add(number, fields, &cells(line), '.'));
        } else if pattern!(r"(?i)^\W*notas? sobre ").is_match(line) {
            notes.push((number, line.trim_end().to_owned()));
            in_note = true;
            continue;
        } else if let Some((_, note)) = notes
            .last_mut()
            .filter(|_| in_note && !line.trim().is_empty() && !line.starts_with('#'))
        {
            *note += &format!("\n{}", line.trim_end());
            continue;
        }
        in_note = false;
    }
    for (line, note) in notes {
        table.attach(line, &note);
    }
    is_found.then_some(table)
}

fn cells(line: &str) -> Vec<String> {
    let line = line.trim().replace("\\|", "\0");
    let inner = line.strip_prefix('|').unwrap_or(&line);
    let cell = |cell: &str| {
        cell.trim()
            .trim_matches(['*', '`'])
            .replace("\\_", "_")
            .replace('\0', "|")
    };
    inner
        .strip_suffix('|')
        .unwrap_or(inner)
        .split('|')
        .map(cell)
        .collect()
}

impl Table {
    /// Gives a note to each row that its first words name: `PAR/VIS` names `LOTE-PARVIS`.
    fn attach(&mut self, line: usize, note: &str) {
        let key = |name: &str| {
            name.to_uppercase()
                .replace(|c: char| !c.is_alphanumeric(), "")
        };
        let subject = note.split(['(', ':']).next().unwrap_or(note);
        let keys: Vec<String> = subject.split([' ', ',']).map(key).collect();
        let mut is_placed = false;
        for (_, row) in &mut self.rows {
            let id = row
                .get("id")
                .and_then(Value::as_str)
                .unwrap_or_default()
                .to_uppercase();
            if [&*id, id.trim_start_matches("LOTE-")]
                .iter()
                .any(|name| keys.contains(&key(name)))
                && let Value::Array(notes) = row.entry("notas").or_insert(json!([]))
            {
                notes.push(note.into());
                is_placed = true;
            }
        }
        if !is_placed {
            self.unread.push((
                line,
                format!("`{}` names no row of the table", text::brief(subject, 80)),
            ));
        }
    }
}
