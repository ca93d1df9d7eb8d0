//! Text as the full-text index sees it. SQLite's tokenizer folds case and accents, and stems, but takes
//! a run of Chinese or Japanese for one word; so each such character is made a word, and sought as a phrase.

use lab_protocol::Result;
use lab_protocol::ledger::Event;
use unicode_normalization::UnicodeNormalization;

use super::sql;
use crate::core::store::Store;

/// Checkpoints are indexed this many at a time, so that no other write waits long.
const BATCH: u32 = 500;

/// Indexes what was recorded since the last time. Doing so with each write would slow them all.
pub fn catch_up(store: &Store) -> Result<()> {
    let mut is_behind = !store.read(|db| sql::unindexed(db, 1))?.is_empty();
    while is_behind {
        is_behind = store.write(|db| {
            let batch = sql::unindexed(db, BATCH)?;
            batch
                .iter()
                .try_for_each(|found| sql::index(db, found.seq, &indexed(&found.entry.event)))?;
            Ok(batch.len() == BATCH as usize)
        })?;
    }
    Ok(())
}

fn indexed(event: &Event) -> String {
    let lists = [
        &event.because,
        &event.evidence,
        &event.related_files,
        &event.related_symbols,
    ];
    let texts = [&event.kind, &event.summary]
        .into_iter()
        .chain(lists.into_iter().flatten());
    texts.map(|text| spaced(text)).collect::<Vec<_>>().join(" ")
}

/// An FTS5 query for all the words of `text`, each as the start of a word. None is read as an operator.
pub fn query(text: &str) -> Option<String> {
    let terms = text.split(|c: char| c.is_whitespace() || c.is_control() || "，。、".contains(c));
    let terms = terms.filter(|term| term.contains(char::is_alphanumeric));
    let phrases: Vec<String> = terms
        .map(|term| format!("\"{}\"*", spaced(term).replace('"', " ")))
        .collect();
    (!phrases.is_empty()).then(|| phrases.join(" "))
}

fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for c in text.nfkc() {
        if is_unspaced(c) {
            spaced.extend([' ', c, ' ']);
        } else {
            spaced.push(c);
        }
    }
    spaced
}

/// Han, kana and Hangul.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}')
}
