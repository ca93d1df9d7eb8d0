//! `lab check`, for a terminal, a pull request and code scanning.

use std::path::PathBuf;

use lab_base::text::markdown;
use lab_protocol::ledger::{Check, Checked, Conclusion, short_id};
use lab_protocol::{Cause, Home, Result};

use super::text;
use crate::output::{bold, count, green, plain, red};
use crate::{Answer, Session, connection, sarif};

const ADVICE: &str = "If one must hold, restore the code. If it still holds: `lab confirm ID --because WHY`. \
                      If not, supersede it and share the successor.";

#[derive(clap::Args)]
pub struct Args {
    /// Check what changed since this branch left REF [default: main or master, or else HEAD]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Print Markdown, for a comment on a pull request
    #[arg(long)]
    markdown: bool,
    /// Also write SARIF, for code scanning
    #[arg(long, value_name = "FILE")]
    sarif: Option<PathBuf>,
}

pub fn run(args: Args, session: &mut Session) -> Result<Answer> {
    let call = Check {
        project: super::here(),
        base: args.base,
    };
    let has_daemon = Home::locate()
        .and_then(|home| connection::find(&home))
        .is_ok_and(|found| found.is_some());
    let checked = if has_daemon {
        session.call(&call)?
    } else {
        session.call_in_process(&call)?
    };
    if let Some(file) = args.sarif {
        std::fs::write(&file, format!("{:#}\n", as_sarif(&checked))).at("write", &file)?;
    }
    if args.markdown {
        session.show_document(&checked, as_markdown)?;
    } else {
        session.show(&checked, as_text)?;
    }
    // A damaged file may hold a rule that the change breaks.
    if checked.stale.is_empty() && !checked.ok {
        return Ok(Answer::Code(2));
    }
    Ok(checked.ok.into())
}

fn groups(checked: &Checked) -> impl Iterator<Item = (&'static str, &Vec<Conclusion>)> {
    let groups = [
        ("Made stale by this change", &checked.stale),
        ("Confirmed for this change", &checked.confirmed),
        ("Superseded for this change", &checked.superseded),
        ("Not checked", &checked.unchecked),
    ];
    groups.into_iter().filter(|(_, list)| !list.is_empty())
}

fn verdict(checked: &Checked) -> String {
    match checked.stale.len() {
        0 => "This change makes no constraint or invariant stale".into(),
        1 => "This change makes 1 constraint or invariant stale".into(),
        many => format!("This change makes {many} constraints or invariants stale"),
    }
}

fn basis(checked: &Checked) -> String {
    let older = match checked.already_stale.len() {
        0 => String::new(),
        older => format!("; {older} stale before it"),
    };
    format!(
        "Since {}. In the files that it touches, it leaves {} fresh{older}.",
        checked.base,
        count(checked.fresh, "rule")
    )
}

fn as_text(checked: &Checked) -> String {
    let lists = groups(checked).map(|(title, list)| {
        format!(
            "{}\n{}\n",
            bold(title),
            list.iter().map(text::entry).collect::<String>()
        )
    });
    let (verdict, advice) = if checked.stale.is_empty() {
        (green(verdict(checked)), "")
    } else {
        (red(verdict(checked)), ADVICE)
    };
    format!(
        "{}{}{verdict}.\n{}\n{advice}",
        lists.collect::<String>(),
        text::damaged(&checked.damaged),
        plain(&basis(checked))
    )
}

fn as_markdown(checked: &Checked) -> String {
    let mut page = format!(
        "### Lab: {}\n\n{}\n",
        verdict(checked),
        markdown(&basis(checked))
    );
    for (title, list) in groups(checked) {
        page += &format!("\n#### {title}\n");
        for found in list {
            let event = &found.event;
            page += &format!(
                "\n**{}** {} ({})\n\n",
                markdown(&event.kind),
                markdown(&event.summary),
                markdown(short_id(&event.id))
            );
            page.extend(
                text::details(found)
                    .iter()
                    .map(|(label, item)| format!("- {label} {}\n", markdown(item))),
            );
            for anchor in &found.anchors {
                page += &format!(
                    "- at {}\n{}",
                    markdown(&anchor.to_string()),
                    diff(&anchor.change)
                );
            }
            for made in &found.confirmations {
                page += &format!(
                    "- confirmed {}\n{}",
                    markdown(&made.to_string()),
                    diff(&made.change)
                );
            }
        }
    }
    page.extend(
        checked
            .damaged
            .iter()
            .map(|file| format!("\n**Warning:** {}\n", markdown(file))),
    );
    if !checked.stale.is_empty() {
        page += &format!("\n{ADVICE}\n");
    }
    page
}

/// In a fence that no line of it can close.
fn diff(lines: &[String]) -> String {
    let Some(longest) = lines.iter().map(|line| line.matches('`').count()).max() else {
        return String::new();
    };
    let (fence, lines) = (
        "`".repeat(longest.max(2) + 1),
        lines
            .iter()
            .map(|line| format!("  {}\n", plain(line).replace('\n', " "))),
    );
    format!("\n  {fence}diff\n{}  {fence}\n", lines.collect::<String>())
}

fn as_sarif(checked: &Checked) -> serde_json::Value {
    let rules = [
        (
            "stale",
            "error",
            &checked.stale,
            "A constraint or an invariant is stale",
            "This change alters code that it cites.",
        ),
        (
            "confirmed",
            "note",
            &checked.confirmed,
            "A rule was confirmed after a change",
            "Someone vouched for it over the changed code.",
        ),
        (
            "unchecked",
            "warning",
            &checked.unchecked,
            "A rule was not checked",
            "Lab never saw the code that it cites, or ran out of time.",
        ),
    ];
    let mut results = Vec::new();
    for (id, level, list, ..) in rules {
        for found in list {
            let event = &found.event;
            let reasons = event
                .because
                .iter()
                .map(|reason| format!("Because: {reason}"))
                .chain(
                    found
                        .confirmations
                        .iter()
                        .map(|made| format!("Confirmed {made}")),
                );
            let message = [format!(
                "{} {}: {}",
                event.kind,
                short_id(&event.id),
                event.summary
            )]
            .into_iter()
            .chain(reasons);
            let anchor = found
                .anchors
                .iter()
                .find(|anchor| anchor.state.is_stale())
                .or(found.anchors.first());
            results.extend(anchor.map(|anchor| {
                let line = anchor.place.lines.map_or(1, |lines| lines.first);
                sarif::result(
                    id,
                    level,
                    message.collect::<Vec<_>>().join("\n"),
                    &anchor.place.path,
                    line,
                )
            }));
        }
    }
    for damaged in &checked.damaged {
        let path = damaged.split(" is damaged").next().unwrap_or(damaged);
        results.push(sarif::result(
            "damaged",
            "warning",
            damaged.clone(),
            path,
            1,
        ));
    }
    sarif::document(results, |id| {
        let found = rules.iter().find(|(own, ..)| *own == id);
        let (short, full) = found.map_or(
            ("A shared checkpoint cannot be read", "It is left out."),
            |(.., short, full)| (short, full),
        );
        sarif::rule(
            id,
            short,
            full,
            "Run `lab check` for the lines that changed.",
        )
    })
}
