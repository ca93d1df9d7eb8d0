//! Pieces of terminal output that the commands share.

use std::fmt::Display;
use std::io::Write;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressStyle};
use lab_protocol::Progress;

fn styled(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

pub fn red(text: impl Display) -> String {
    styled(AnsiColor::Red.on_default().bold(), text)
}

pub fn green(text: impl Display) -> String {
    styled(AnsiColor::Green.on_default().bold(), text)
}

pub fn yellow(text: impl Display) -> String {
    styled(AnsiColor::Yellow.on_default(), text)
}

pub fn bold(text: impl Display) -> String {
    styled(Style::new().bold(), text)
}

pub fn dim(text: impl Display) -> String {
    styled(Style::new().dimmed(), text)
}

/// Text from a user or a program, without the control characters that could drive the terminal.
pub fn plain(text: &str) -> String {
    text.replace("\r\n", "\n").replace(
        |c: char| c.is_control() && c != '\n' && c != '\t',
        "\u{fffd}",
    )
}

/// A text for a CSV file. A spreadsheet would run one that begins like a formula.
pub fn inert(text: &str) -> String {
    let mark = if text.trim_start().starts_with(['=', '+', '-', '@']) {
        "'"
    } else {
        ""
    };
    format!("{mark}{}", plain(text))
}

/// An answer with nothing in it, and the project that may have what was asked for.
pub fn empty(answer: &str, likely_match: Option<&std::path::Path>) -> String {
    match likely_match {
        Some(other) => format!(
            "{answer}\n{}",
            plain(&lab_protocol::project::suggest(other))
        ),
        None => answer.to_owned(),
    }
}

/// `1234567` as `1,234,567`.
pub fn thousands(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `1 probe`, `2 probes`.
pub fn count(number: usize, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        thousands(number as u64),
        if number == 1 { "" } else { "s" }
    )
}

/// A bar of up to 20 cells, in eighths.
pub fn bar(value: f64, top: f64) -> String {
    let eighths = (value / top * 160.0).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// Aligned columns under a header. A column of numbers is aligned to the right.
pub fn table(header: &[&str], rows: &[Vec<String>]) -> String {
    let mut table = comfy_table::Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_header(header);
    table.add_rows(rows.iter().map(|row| row.iter().map(|cell| plain(cell))));
    let is_number = |cell: &String| {
        cell.chars()
            .all(|c| c.is_ascii_digit() || "$%.,+-—".contains(c))
    };
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if rows.iter().filter_map(|row| row.get(index)).all(is_number) {
            column.set_cell_alignment(comfy_table::CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// Shows a call's progress. Under `--json`, a program's output goes to standard error.
pub struct ProgressDisplay {
    json: bool,
    bar: Option<ProgressBar>,
}

impl ProgressDisplay {
    pub fn new(json: bool) -> Self {
        Self { json, bar: None }
    }

    pub fn show(&mut self, progress: Progress) {
        match progress {
            Progress::Output { text } => {
                self.clear();
                let mut out: Box<dyn Write> = if self.json {
                    Box::new(std::io::stderr())
                } else {
                    Box::new(std::io::stdout())
                };
                let _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
            }
            // indicatif draws only on a terminal.
            Progress::Step { label, done, total } => {
                let bar = self.bar.get_or_insert_with(|| {
                    let style = ProgressStyle::with_template("{msg} {bar:30} {percent}%");
                    ProgressBar::no_length().with_style(style.expect("a valid template"))
                });
                bar.set_message(label);
                bar.set_length(total);
                bar.set_position(done);
            }
        }
    }

    fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

impl Drop for ProgressDisplay {
    fn drop(&mut self) {
        self.clear();
    }
}
