//! The ledger's answers as text, for a terminal and for an agent.

use lab_protocol::ledger::{
    Conclusion, Found, Imported, LedgerStatus, Model, Recorded, Section, Shared, short_id,
};

use crate::output::{bold, count, dim, green, plain, red, thousands, yellow};

/// How many sessions, and how many skipped lines, are listed. `--json` has them all.
const LISTED: usize = 10;

fn notes(notes: &[String]) -> String {
    notes
        .iter()
        .map(|note| format!("\n{} {}", yellow("note:"), plain(note)))
        .collect()
}

/// A line for each shared file that cannot be read.
pub fn damaged(files: &[String]) -> String {
    files
        .iter()
        .map(|file| format!("{} {}\n", yellow("warning:"), plain(file)))
        .collect()
}

pub fn recorded(recorded: &Recorded) -> String {
    format!("Recorded {}{}", recorded.id, notes(&recorded.notes))
}

pub fn confirmed(confirmed: &Recorded) -> String {
    format!(
        "Confirmed {} for the code as it is now{}",
        plain(&confirmed.id),
        notes(&confirmed.notes)
    )
}

pub fn shared(shared: &Shared) -> String {
    let files: String = shared
        .files
        .iter()
        .map(|file| format!("\n  {}", plain(file)))
        .collect();
    format!(
        "Commit {} to share:{files}{}",
        count(shared.files.len(), "file"),
        notes(&shared.notes)
    )
}

/// Reasons, evidence and links, each under its label.
pub fn details(conclusion: &Conclusion) -> Vec<(&'static str, String)> {
    let event = &conclusion.event;
    let attempts = conclusion
        .attempts
        .iter()
        .map(ToString::to_string)
        .collect();
    let lists = [
        ("because", &event.because),
        ("evidence", &event.evidence),
        ("observed", &attempts),
        ("symbol", &event.related_symbols),
        ("supersedes", &event.supersedes),
        ("superseded by", &conclusion.superseded_by),
        ("conflicts with", &conclusion.conflicts_with),
        (
            if conclusion.shared {
                "shared, recorded"
            } else {
                "recorded"
            },
            &Vec::from_iter(event.provenance()),
        ),
    ];
    lists
        .iter()
        .flat_map(|(label, items)| items.iter().map(|item| (*label, short_id(item).to_owned())))
        .collect()
}

pub fn entry(conclusion: &Conclusion) -> String {
    let event = &conclusion.event;
    let one_line = |text: &str| plain(text).replace('\n', " ");
    let mut marks: Vec<String> = conclusion
        .labels()
        .iter()
        .map(|label| format!("[{}] ", one_line(label)))
        .collect();
    marks.extend(conclusion.stale.then(|| red("STALE ")));
    marks.extend((!conclusion.conflicts_with.is_empty()).then(|| red("CONFLICT ")));
    let (id, kind) = (dim(one_line(short_id(&event.id))), one_line(&event.kind));
    let mut text = format!(
        "  {id} {kind}: {}{}\n",
        marks.concat(),
        one_line(&event.summary)
    );
    for (label, item) in details(conclusion) {
        text += &format!("      {} {}\n", dim(label), one_line(&item));
    }
    let change = |lines: &[String]| {
        let coloured = lines.iter().map(|line| {
            if line.starts_with('+') {
                green(one_line(line))
            } else {
                red(one_line(line))
            }
        });
        coloured
            .map(|line| format!("        {line}\n"))
            .collect::<String>()
    };
    for anchor in &conclusion.anchors {
        // The code of another branch is not expected here.
        if conclusion.section == Section::Elsewhere && anchor.state.is_stale() {
            text += &format!(
                "      {} {}\n",
                dim("at"),
                one_line(anchor.was.as_ref().unwrap_or(&anchor.place.to_string()))
            );
            continue;
        }
        text += &format!("      {} {}\n", dim("at"), one_line(&anchor.to_string()));
        if conclusion.stale {
            text += &change(&anchor.change);
        }
    }
    for made in &conclusion.confirmations {
        text += &format!(
            "      {} {}\n{}",
            dim("confirmed"),
            one_line(&made.to_string()),
            change(&made.change)
        );
    }
    text
}

fn sections(current: &[Conclusion], history: &[Conclusion]) -> String {
    let sections = Section::TITLES.iter().filter_map(|(section, title)| {
        let entries: String = current
            .iter()
            .chain(history)
            .filter(|found| found.section == *section)
            .map(entry)
            .collect();
        (!entries.is_empty()).then(|| format!("{}\n{entries}\n", bold(title)))
    });
    sections.collect()
}

const IF_STALE: &str = "If a stale one still holds: `lab confirm ID --because WHY`. If not: `lab checkpoint revision TEXT --supersedes ID`.\n";

/// Of a model that has only its stale checkpoints.
pub fn stale(model: &Model) -> String {
    let advice = if model.current.is_empty() {
        "No checkpoint is stale."
    } else {
        IF_STALE
    };
    sections(&model.current, &[]) + &damaged(&model.damaged) + advice
}

pub fn model(model: &Model) -> String {
    if model.current.is_empty() && model.history.is_empty() {
        let none = "This project has no checkpoint yet. Record one with `lab checkpoint`, or let an agent: `lab setup`.";
        return damaged(&model.damaged)
            + &crate::output::empty(none, model.likely_match.as_deref());
    }
    let stale = model.current.iter().filter(|found| found.stale).count();
    let mut text = sections(&model.current, &model.history) + &damaged(&model.damaged);
    let unchecked = model.current.iter().filter(|found| found.unchecked).count();
    let elsewhere = model
        .history
        .iter()
        .filter(|found| found.section == Section::Elsewhere)
        .count();
    let some = |count: usize, what: &str| {
        if count > 0 {
            format!(", {count} {what}")
        } else {
            String::new()
        }
    };
    text += &format!(
        "{} current ({stale} stale{}), {} in history{}.\n",
        model.current.len(),
        some(unchecked, "unchecked"),
        model.history.len() - elsewhere,
        some(elsewhere, "from other branches"),
    );
    if stale > 0 {
        text += IF_STALE;
    }
    for conflict in &model.conflicts {
        let rivals: Vec<&str> = conflict.by.iter().map(|id| short_id(id)).collect();
        let said = format!(
            "{} each supersede {}",
            rivals.join(" and "),
            short_id(&conflict.superseded)
        );
        text += &format!(
            "{} {}. Supersede whichever is wrong.\n",
            red("Conflict:"),
            plain(&said)
        );
    }
    let path = model.views.iter().map(|views| {
        format!(
            "Session {}: {}",
            views.session,
            views.mental_model.display()
        )
    });
    text + &dim(plain(&path.collect::<String>()))
}

fn or_nothing(found: &Found, text: String, nothing: &str) -> String {
    let text = match found.more {
        0 if text.is_empty() => crate::output::empty(nothing, found.likely_match.as_deref()),
        0 => text,
        more => format!(
            "{text}{} more; raise the limit to see them.",
            thousands(more as u64)
        ),
    };
    damaged(&found.damaged) + &text
}

pub fn reasons(found: &Found) -> String {
    or_nothing(
        found,
        sections(&found.current, &found.history),
        "No checkpoint cites this code.",
    )
}

pub fn matches(found: &Found) -> String {
    or_nothing(
        found,
        found
            .current
            .iter()
            .chain(&found.history)
            .map(entry)
            .collect(),
        "No checkpoint matches.",
    )
}

pub fn status(status: &LedgerStatus) -> String {
    let [total, semantic, execution, current] = [
        status.total,
        status.semantic,
        status.execution,
        status.current,
    ]
    .map(thousands);
    let by_type: Vec<String> = status
        .by_type
        .iter()
        .map(|(kind, events)| format!("{kind} {events}"))
        .collect();
    let mut text = format!(
        "Project   {}\nDatabase  {}\nEvents    {total}: {semantic} semantic ({current} current), {execution} execution\n\
         By type   {}\nSessions  {}\n",
        status.project.display(),
        status.database.display(),
        if by_type.is_empty() {
            "none".into()
        } else {
            by_type.join(", ")
        },
        status.sessions.len(),
    );
    for views in status.sessions.iter().take(LISTED) {
        text += &format!(
            "  {}\n    {}\n    {}\n",
            views.session,
            views.events.display(),
            views.mental_model.display()
        );
    }
    let errors = if status.errors.is_empty() {
        "none".into()
    } else {
        red(plain(&status.errors.join("\n          ")))
    };
    format!("{}Errors    {errors}", plain(&text))
}

pub fn imported(report: &Imported) -> String {
    let mut text = format!(
        "Imported {}; {} already present.\n",
        count(report.imported, "event"),
        report.already_present
    );
    if !report.skipped.is_empty() {
        text += &format!("Skipped {}:\n", count(report.skipped.len(), "line"));
    }
    for skipped in report.skipped.iter().take(LISTED) {
        text += &format!(
            "  {} line {}: {}\n",
            skipped.file.display(),
            skipped.line,
            skipped.reason
        );
    }
    if !report.dangling.is_empty() {
        text += &format!(
            "Kept dangling links to unknown ids: {}\n",
            report.dangling.join(", ")
        );
    }
    plain(&text)
}
