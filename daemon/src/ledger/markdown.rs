//! `mental-model.md`. It reads neither the code nor a clock, so the same events give the same bytes.

use lab_protocol::ledger::{Conclusion, Section};

/// Text that Markdown shows as it is, outside a table. A study's stored guides are compared with these bytes.
pub fn escape(text: &str) -> String {
    lab_base::text::escaped(text, "\\`*[]<&")
}

pub fn render(conclusions: &[Conclusion], events: usize) -> String {
    let mut page = String::from(
        "# Mental Model\n\nWhat this session concluded, from its events alone. Source and tests outrank it. \
         `lab comprehension` shows every session, and what has gone stale.\n",
    );
    let mut section = |title: &str, items: Vec<String>| {
        page += &format!("\n## {title}\n\n");
        page += &if items.is_empty() {
            "_None recorded._\n".into()
        } else {
            items.concat()
        };
    };
    for (wanted, title) in Section::TITLES
        .into_iter()
        .filter(|(section, _)| *section != Section::Elsewhere)
    {
        section(
            title,
            conclusions
                .iter()
                .filter(|found| found.section == wanted)
                .map(entry)
                .collect(),
        );
    }
    let current = || {
        conclusions
            .iter()
            .filter(|found| found.is_current())
            .map(|found| &found.event)
    };
    let files = current()
        .flat_map(|event| &event.related_files)
        .map(|file| format!("- File: {}\n", escape(file)));
    let symbols = current()
        .flat_map(|event| &event.related_symbols)
        .map(|symbol| format!("- Symbol: {}\n", escape(symbol)));
    let mut seen = std::collections::HashSet::new();
    section(
        "Where to Look Next",
        files
            .chain(symbols)
            .filter(|item| seen.insert(item.clone()))
            .collect(),
    );
    let semantic = conclusions.len();
    let counts = [
        ("Total", events),
        ("Execution", events - semantic),
        ("Semantic", semantic),
    ];
    section(
        "Ledger Coverage",
        counts
            .iter()
            .map(|(name, count)| format!("- {name} events: {count}\n"))
            .collect(),
    );
    page
}

fn entry(conclusion: &Conclusion) -> String {
    let event = &conclusion.event;
    let mut entry = format!(
        "- **{}** ({}): {}\n",
        escape(&event.kind),
        escape(&event.id),
        escape(&event.summary)
    );
    for (label, items) in [
        ("Status", &conclusion.labels()),
        ("Because", &event.because),
        ("Evidence", &event.evidence),
        (
            "Observed",
            &conclusion
                .attempts
                .iter()
                .map(ToString::to_string)
                .collect(),
        ),
        ("Lines when recorded", &event.cited_lines),
        ("Supersedes", &event.supersedes),
        ("Superseded by", &conclusion.superseded_by),
        ("Conflicts with", &conclusion.conflicts_with),
    ] {
        if !items.is_empty() {
            entry += &format!("  - {label}: {}\n", escape(&items.join("; ")));
        }
    }
    entry
}
