//! `lab usage`.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::time::Duration;

use lab_agents::Agent;
use lab_protocol::usage::{By, Report, Totals, Usage};
use lab_protocol::{Cause, Error, Home, Result};
use serde_json::json;

use super::{cost, explanation, page};
use crate::output::{self, thousands};
use crate::{Answer, Session};

pub const EXAMPLES: &str = "\
Examples:
  lab usage                                    By day, in your time zone
  lab usage --by model --since 2026-12-01
  lab usage --by task --project .              What each task of this project cost
  lab usage --by block --since today --live    The five-hour blocks, as they fill
  lab usage --by month --csv > usage.csv
  lab usage --explain --since yesterday        Why it cost that
  lab usage --html usage.html                  The same, with pictures

It exits 2, after the table, if some transcripts could not be read.";

const LIVE_INTERVAL: Duration = Duration::from_secs(1);
/// Clears the screen and goes to its top.
const REDRAW: &str = "\x1b[2J\x1b[H";

#[derive(clap::Args)]
pub struct Args {
    /// What each row is. A week begins on Monday, and a block is five hours
    #[arg(long, default_value = "day", ignore_case = true,
          value_parser = crate::cli::one_of::<By>())]
    by: By,
    /// From this date (2026-01-31, today, yesterday) or time (2026-01-31T14:30)
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Up to the end of this date, or up to this time
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    /// Only the project that holds this folder
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Only one agent's sessions
    #[arg(long, ignore_case = true, value_parser = crate::agent::by_id(|_| None))]
    agent: Option<&'static Agent>,
    /// Only the session whose id begins so
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only this task of the project
    #[arg(long, value_name = "ID")]
    task: Option<String>,
    /// Split the cost by its causes, and say what would have saved most
    #[arg(long, conflicts_with_all = ["csv", "live"])]
    explain: bool,
    /// Write one self-contained page, with charts
    #[arg(long, value_name = "FILE", conflicts_with_all = ["csv", "live"])]
    html: Option<PathBuf>,
    /// Every config folder that Lab has seen, not only this shell's
    #[arg(long)]
    all: bool,
    /// Count days in this zone, such as Europe/Madrid, and not in yours
    #[arg(long, value_name = "ZONE", alias = "tz")]
    timezone: Option<String>,
    /// Print the rows as CSV
    #[arg(long, conflicts_with = "live")]
    csv: bool,
    /// Show the table again whenever it changes, until Ctrl-C
    #[arg(long)]
    live: bool,
}

pub fn run(args: Args, session: &mut Session) -> Result<Answer> {
    let Args {
        by,
        since,
        until,
        project,
        agent,
        all,
        timezone,
        csv,
        live,
        session: only,
        task,
        explain,
        html,
    } = args;
    if session.json && (csv || live) {
        return Err(Error::invalid(
            "--json prints one JSON value, so it goes with neither --csv nor --live",
        )
        .hint("leave one of them out"));
    }
    session.context.time_zone = timezone.or(session.context.time_zone.take());
    let call = Usage {
        by,
        since,
        until,
        project,
        agent: agent.map(|agent| agent.id.into()),
        session: only,
        task,
        explain,
        pictures: html.is_some(),
        all,
    };
    if live {
        return follow(&call, session);
    }
    html.iter().try_for_each(|path| {
        crate::html::ensure_replaceable(path, page::MARK, "a page of Lab's")
    })?;
    let report = session.call(&call)?;
    if let Some(path) = html {
        let lines = [basis(&report)]
            .into_iter()
            .chain(filter(&call))
            .chain(notes(&report));
        std::fs::write(&path, page::html(&report, lines.collect())?).at("write", &path)?;
        session.show(&report, |_| {
            format!("Wrote {}", output::plain(&path.to_string_lossy()))
        })?;
    } else if csv {
        let text = as_csv(&report)?;
        session.show_document(&report, |_| text)?;
        notes(&report).iter().for_each(|note| eprintln!("{note}"));
    } else {
        session.show(&report, as_text)?;
    }
    Ok(if report.complete {
        Answer::Yes
    } else {
        Answer::Code(2)
    })
}

fn follow(call: &Usage, session: &mut Session) -> Result<Answer> {
    let redraw = if std::io::stdout().is_terminal() {
        REDRAW
    } else {
        ""
    };
    let mut shown = String::new();
    loop {
        let text = as_text(&session.call(call)?);
        if text != shown && writeln!(anstream::stdout(), "{redraw}{text}\n").is_err() {
            return Ok(Answer::Yes);
        }
        shown = text;
        std::thread::sleep(LIVE_INTERVAL);
    }
}

fn basis(report: &Report) -> String {
    format!(
        "Times are {}. Cost is at API prices of {}.",
        report.time_zone, report.prices_as_of
    )
}

fn filter(call: &Usage) -> Option<String> {
    let project = call.project.as_ref().map(|folder| {
        std::path::absolute(folder)
            .unwrap_or_default()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned()
    });
    let named = [
        ("since", &call.since),
        ("until", &call.until),
        ("the project", &project),
        ("the agent", &call.agent),
        ("the session", &call.session),
        ("the task", &call.task),
    ];
    let given: Vec<String> = named
        .iter()
        .filter_map(|(what, value)| Some(format!("{what} {}", value.as_ref()?)))
        .collect();
    (!given.is_empty()).then(|| format!("Filtered: only {}.", given.join(", ")))
}

fn heading(by: By) -> String {
    json!(by).as_str().unwrap_or_default().to_owned()
}

fn numbers(totals: &Totals) -> [u64; 5] {
    [
        totals.input,
        totals.cache_write,
        totals.cache_read,
        totals.output,
        totals.responses,
    ]
}

fn as_text(report: &Report) -> String {
    let mut lines = Vec::new();
    if report.rows.is_empty() {
        lines.push("No responses found in:".to_owned());
        lines.extend(
            report
                .folders
                .iter()
                .map(|folder| output::plain(&format!("  {}", folder.path.display()))),
        );
    } else if let Some(why) = &report.explanation {
        lines.push(explanation::text(why, &report.totals));
    } else {
        let has_projects = report.rows.iter().any(|row| row.project.is_some());
        let cells = |key: &str, project: Option<&String>, totals: &Totals| {
            let name = project.map_or("", |path| lab_base::paths::file_name(path));
            let mut cells = vec![key.to_owned()];
            cells.extend(has_projects.then(|| name.to_owned()));
            cells.extend(numbers(totals).map(thousands));
            cells.push(cost(totals).replace("unpriced", "—"));
            cells
        };
        let mut rows: Vec<_> = report
            .rows
            .iter()
            .map(|row| cells(&row.key, row.project.as_ref(), &row.totals))
            .collect();
        let top = report
            .rows
            .iter()
            .map(|row| row.totals.priced_cost_usd)
            .fold(0.0, f64::max);
        for (cells, row) in rows
            .iter_mut()
            .zip(&report.rows)
            .filter(|_| report.rows.len() > 1)
        {
            cells.push(output::bar(row.totals.priced_cost_usd, top));
        }
        rows.push(cells("total", None, &report.totals));
        let first = heading(report.by);
        let mut header = vec![&*first];
        header.extend(has_projects.then_some("project"));
        header.extend([
            "input",
            "cache write",
            "cache read",
            "output",
            "responses",
            "cost",
        ]);
        lines.push(output::table(&header, &rows));
        lines.push(output::dim(output::plain(&basis(report))));
    }
    lines.extend(notes(report).iter().map(output::yellow));
    lines.join("\n")
}

fn notes(report: &Report) -> Vec<String> {
    let mut notes: Vec<_> = report
        .unreadable
        .iter()
        .map(|file| format!("INCOMPLETE: cannot read {file}"))
        .collect();
    if !report.unpriced_models.is_empty() {
        let file =
            Home::locate().map_or("prices.toml".into(), |home| home.path().join("prices.toml"));
        notes.push(format!(
            "The cost leaves out {} unpriced tokens of {}. Give a price in {}.",
            thousands(report.totals.unpriced_tokens),
            report.unpriced_models.join(", "),
            file.display()
        ));
    }
    if report.other_folders > 0 {
        notes.push(format!(
            "Lab also follows {}; --all includes every one.",
            output::count(report.other_folders, "other folder")
        ));
    }
    notes.iter().map(|note| output::plain(note)).collect()
}

fn as_csv(report: &Report) -> Result<String> {
    let has_projects = matches!(report.by, By::Session | By::Task);
    let mut out = csv::Writer::from_writer(Vec::new());
    let first = [
        Some(heading(report.by)),
        has_projects.then(|| "project".to_owned()),
    ];
    let rest = [
        "input",
        "cache_write",
        "cache_read",
        "output",
        "responses",
        "cost_usd",
        "unpriced_tokens",
        "models",
    ];
    out.write_record(first.into_iter().flatten().chain(rest.map(String::from)))?;
    for row in &report.rows {
        let mut cells = vec![output::inert(&row.key)];
        cells.extend(
            has_projects.then(|| output::inert(row.project.as_deref().unwrap_or_default())),
        );
        cells.extend(numbers(&row.totals).map(|number| number.to_string()));
        cells.push(
            row.totals
                .cost_usd
                .map(|cost| cost.to_string())
                .unwrap_or_default(),
        );
        cells.extend([
            row.totals.unpriced_tokens.to_string(),
            output::inert(&row.models.join(" ")),
        ]);
        out.write_record(cells)?;
    }
    Ok(String::from_utf8(out.into_inner()?)?)
}
