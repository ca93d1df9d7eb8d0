//! `lab informe`, in each of its formats.

pub mod contests;
mod page;
pub mod sections;
pub mod tables;
mod timeline;

use std::path::{Path, PathBuf};

use lab_protocol::tasks::{Condition, MakeReport, Report};
use lab_protocol::{Cause, Error, Result};

use crate::html::ensure_replaceable;
use crate::{Answer, Session, output};

#[derive(clap::Args)]
pub struct Args {
    /// Write one self-contained page, with charts and each trial's timeline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write Markdown to FILE, or print it
    #[arg(long, alias = "md", value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    markdown: Option<PathBuf>,
    /// Write one row for each trial to FILE, or print them
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    csv: Option<PathBuf>,
    /// Only this model's trials
    #[arg(long, alias = "model")]
    modelo: Option<String>,
    /// Only the trials under this condition
    #[arg(long, alias = "condition", value_name = "C")]
    condicion: Option<Condition>,
    /// Only the trials of the benchmark statement whose hash begins so
    #[arg(long, alias = "statement", value_name = "HASH")]
    enunciado: Option<String>,
    /// Only this task's trials
    #[arg(long, alias = "task", value_name = "ID")]
    tarea: Option<String>,
    /// Only the trials of the benchmark suite with this name
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
    /// Only the trials that began from this date or time on
    #[arg(long, alias = "since", value_name = "WHEN")]
    desde: Option<String>,
    /// Only those up to the end of this date, or up to this time
    #[arg(long, alias = "until", value_name = "WHEN")]
    hasta: Option<String>,
}

type Format = fn(&Report) -> Result<String>;

pub fn run(args: Args, session: &mut Session) -> Result<Answer> {
    let Args {
        html,
        markdown,
        csv,
        modelo,
        condicion,
        enunciado,
        tarea,
        suite,
        desde,
        hasta,
    } = args;
    let call = MakeReport {
        project: ".".into(),
        model: modelo,
        condition: condicion,
        version: enunciado,
        task: tarea,
        suite,
        since: desde,
        until: hasta,
        timelines: html.is_some(),
    };
    let formats: [(_, Format, _); 3] = [
        (html, page::html, page::MARK),
        (markdown, tables::markdown, tables::MARKDOWN_MARK),
        (csv, tables::csv, tables::CSV_MARK),
    ];
    let wanted: Vec<_> = formats
        .into_iter()
        .filter_map(|(path, format, mark)| Some((path?, format, mark)))
        .collect();
    let (printed, files): (Vec<_>, Vec<_>) = wanted
        .into_iter()
        .partition(|(path, ..)| path == Path::new("-"));
    if printed.len() + usize::from(session.json) > 1 {
        return Err(
            Error::invalid("only one format can be printed").hint("give the others a file name")
        );
    }
    files
        .iter()
        .try_for_each(|(path, _, mark)| ensure_replaceable(path, mark, "a report of Lab's"))?;
    let report = session.call(&call)?;
    let mut said = Vec::new();
    for (path, format, mark) in &files {
        // Without the mark, Excel reads a CSV file in the machine's own code page.
        let mark = if *mark == tables::CSV_MARK {
            "\u{feff}"
        } else {
            ""
        };
        std::fs::write(path, format!("{mark}{}", format(&report)?)).at("write", path)?;
        said.push(format!("Wrote {}", output::plain(&path.to_string_lossy())));
    }
    match printed.first() {
        Some((_, format, _)) => session.show_document(&format(&report)?, String::clone)?,
        None if files.is_empty() => session.show(&report, tables::terminal)?,
        None => session.show(&report, |_| said.join("\n"))?,
    }
    Ok(Answer::Yes)
}
