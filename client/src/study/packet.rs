//! A packet's page, which is the page of `lab review`.

use std::path::{Path, PathBuf};

use lab_protocol::ledger::{Anchor, AnchorState};
use lab_protocol::study::{GetPacket, GuideNote, StartReview};
use lab_protocol::{Cause, Result};
use serde_json::json;

use crate::ledger::page::{Card, Group, Page};
use crate::{Answer, Session};

const PAGE: &str = "review.html";

pub fn write_page(session: &mut Session, packet: &Path) -> Result<()> {
    let content = session.call(&GetPacket {
        packet: packet.to_owned(),
    })?;
    let groups = content.guide.into_iter().map(|section| Group {
        title: section.title,
        folded: false,
        cards: section.notes.into_iter().map(card).collect(),
    });
    let subtitle = format!("packet {}", content.packet_id);
    let page = Page::new(
        content.title,
        subtitle,
        groups.collect(),
        &content.files,
        Some(content.packet_id),
    );
    std::fs::write(packet.join(PAGE), page.html()?).at("write the page of", packet)
}

fn card(note: GuideNote) -> Card {
    let anchor = |place| Anchor {
        place,
        state: AnchorState::Intact,
        was: None,
        change: Vec::new(),
    };
    Card {
        id: note.id,
        summary: note.summary,
        labels: vec![note.status],
        anchors: note.citations.into_iter().map(anchor).collect(),
        current: true,
        ..Card::default()
    }
}

pub fn start(session: &mut Session, packet: PathBuf) -> Result<Answer> {
    // Packets that were built over the raw protocol have no page yet.
    if !packet.join(PAGE).exists() {
        write_page(session, &packet)?;
    }
    let review = session.call(&StartReview { packet })?;
    let address = format!(
        "{}?until={}",
        file_url(&review.packet.join(PAGE)),
        review.until.unwrap_or_default()
    );
    let mut shown = json!(review);
    shown["page"] = json!(address);
    session.show(&shown, |_| {
        format!(
            "The clock of {} is running. Open:\n{address}",
            review.packet_id
        )
    })?;
    Ok(Answer::Yes)
}

fn file_url(path: &Path) -> String {
    let path = path
        .to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/");
    let encoded = urlencoding::encode(path.trim_start_matches('/'));
    format!(
        "file:///{}",
        encoded.replace("%2F", "/").replace("%3A", ":")
    )
}
