//! The review page: one HTML file with its data, style and script inside. The script builds every
//! element from text nodes, so nothing that a user wrote is ever read as markup.

mod highlight;
mod rows;

use highlight::Highlighter;
use lab_protocol::Result;
use lab_protocol::ledger::{Anchor, AnchorState, FileChange, ReviewFile};
use lab_stacks::sources::Role;
use rows::Row;
use serde::Serialize;
use serde_json::json;

pub const MARK: &str = r#"<meta name="generator" content="lab review">"#;

#[derive(Serialize)]
pub struct Page {
    title: String,
    subtitle: String,
    groups: Vec<Group>,
    files: Vec<File>,
    /// The id of the study packet that this page is. A packet has an answer form, and marks no line as
    /// unexplained.
    packet: Option<String>,
}

#[derive(Serialize)]
pub struct Group {
    pub title: String,
    pub folded: bool,
    pub cards: Vec<Card>,
}

#[derive(Default, Serialize)]
pub struct Card {
    pub id: String,
    pub kind: String,
    pub summary: String,
    pub labels: Vec<String>,
    pub details: Vec<(&'static str, String)>,
    pub anchors: Vec<Anchor>,
    /// Who confirmed it and why, and what had changed.
    pub confirmations: Vec<(String, Vec<String>)>,
    pub current: bool,
    pub stale: bool,
    pub conflict: bool,
}

#[derive(Serialize)]
struct File {
    path: String,
    change: FileChange,
    from: Option<String>,
    omitted: Option<String>,
    /// What changed besides its lines.
    facts: Vec<String>,
    /// It has such a change, or no changed line, and no conclusion cites it.
    unexplained: bool,
    /// A tool writes it, so it starts folded and needs no explanation.
    generated: bool,
    /// Differs once the file does, so that a mark of having viewed it lapses.
    digest: String,
    rows: Vec<Row>,
}

impl Page {
    pub fn new(
        title: String,
        subtitle: String,
        groups: Vec<Group>,
        files: &[ReviewFile],
        packet: Option<String>,
    ) -> Self {
        let mut explained = std::collections::HashMap::<&str, Vec<_>>::new();
        let sound = groups
            .iter()
            .flat_map(|group| &group.cards)
            .filter(|card| card.current && !card.stale);
        for anchor in sound
            .flat_map(|card| &card.anchors)
            .filter(|anchor| anchor.state == AnchorState::Intact)
        {
            explained
                .entry(&anchor.place.path)
                .or_default()
                .extend(anchor.place.lines);
        }
        let mut highlighter = Highlighter::new();
        let files = files.iter().map(|file| {
            if file.change == FileChange::Unchanged && packet.is_none() {
                highlighter.turn_to_unchanged();
            }
            let mut rows = rows::of(file, &mut highlighter);
            let (cited, generated) = (
                explained.get(&*file.path),
                Role::of(&file.path) == Role::Lock,
            );
            let needs_reasons =
                packet.is_none() && !generated && file.change != FileChange::Unchanged;
            if needs_reasons {
                rows::mark_unexplained(&mut rows, cited.map_or(&[], Vec::as_slice));
            }
            let facts = rows::other_changes(file);
            File {
                path: file.path.clone(),
                change: file.change,
                from: file.renamed_from.clone(),
                omitted: file.omitted.clone(),
                unexplained: needs_reasons
                    && cited.is_none()
                    && (!facts.is_empty() || !rows.iter().any(Row::is_changed)),
                digest: lab_protocol::sha256([&*file.old, &file.new].join("\0"))[..12].to_owned(),
                facts,
                generated,
                rows,
            }
        });
        Self {
            files: files.collect(),
            title,
            subtitle,
            groups,
            packet,
        }
    }

    pub fn unexplained_lines(&self) -> usize {
        self.files
            .iter()
            .flat_map(|file| &file.rows)
            .filter(|row| row.unexplained)
            .count()
    }

    pub fn unexplained_files(&self) -> usize {
        self.files.iter().filter(|file| file.unexplained).count()
    }

    /// The conclusions in changed files that were confirmed after a change.
    pub fn confirmed(&self) -> usize {
        let is_changed = |anchor: &Anchor| {
            self.files
                .iter()
                .any(|file| file.path == anchor.place.path && file.change != FileChange::Unchanged)
        };
        let cards = self
            .groups
            .iter()
            .flat_map(|group| &group.cards)
            .filter(|card| {
                card.current
                    && card
                        .confirmations
                        .iter()
                        .any(|(_, change)| !change.is_empty())
            });
        cards
            .filter(|card| card.anchors.iter().any(is_changed))
            .count()
    }

    pub fn html(&self) -> Result<String> {
        let script = [
            include_str!("dom.js"),
            include_str!("model.js"),
            include_str!("pane.js"),
            include_str!("files.js"),
            include_str!("form.js"),
            include_str!("main.js"),
        ];
        let (style, data) = (include_str!("page.css"), serde_json::to_string(self)?);
        let values = json!({"mark": MARK, "style": style, "script": script.concat(), "data": data});
        crate::html::render(include_str!("page.html"), values)
    }
}
