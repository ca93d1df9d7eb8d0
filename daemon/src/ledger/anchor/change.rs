//! Cited lines as text, and how they differ from those that stand there now.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::Path;

use lab_base::diff::{self, DiffTag};
use lab_base::redact::{self, Redactor};

use super::source::significant;
use super::{Cited, Quote, range};
use crate::core::Request;
use crate::core::git::Git;

/// The most bytes of cited code that are kept.
const MAX_QUOTE: usize = 32 << 10;
const MAX_LINES: usize = 24;
const MAX_CHARACTERS: usize = 200;

/// Lines of a file, less their secrets. A file that is made of secrets is never quoted.
pub fn quote(path: &str, text: &str, lines: Range<usize>, redactor: &Redactor) -> Option<String> {
    let holds_secrets = redact::is_kept_in(path) || text.contains("PRIVATE KEY-----");
    let quoted: String = text
        .lines()
        .take(lines.end)
        .skip(lines.start)
        .flat_map(|line| [line, "\n"])
        .collect();
    (!holds_secrets && quoted.len() <= MAX_QUOTE && !quoted.contains('\0'))
        .then(|| redactor.text(&quoted))
}

/// The lines that each of these cited, from its copy or from git, for as long as git keeps them.
pub fn quoted(request: &Request, root: &Path, all: &[&Cited]) -> Vec<Option<String>> {
    let ids = all.iter().filter_map(|cited| match &cited.quote {
        Some(Quote::InGit { blob, .. }) => Some(blob.as_str()),
        _ => None,
    });
    let ids = Vec::from_iter(ids.collect::<BTreeSet<_>>());
    let mut blobs = HashMap::new();
    if !ids.is_empty() {
        blobs.extend(Git::new(request, root).blobs(&ids).into_iter().flatten());
    }
    let text = |cited: &&Cited| match cited.quote.as_ref()? {
        Quote::Copy(text) => Some(text.clone()),
        Quote::InGit { blob, line } => {
            let lines = *line as usize..*line as usize + range(cited.place.lines?).len();
            quote(
                &cited.place.path,
                blobs.get(blob)?,
                lines,
                request.redactor(),
            )
        }
    };
    all.iter().map(text).collect()
}

/// Lines that begin with `-` or `+`.
pub fn between(path: &str, then: &str, now: &str) -> Vec<String> {
    let now = &if now == then {
        now.replace(redact::MARK, redact::CHANGED)
    } else {
        now.to_owned()
    };
    let [old, new] = [then, now].map(|text| significant(path, text).collect::<Vec<_>>());
    let [then, now] = [then, now].map(|text| text.lines().collect::<Vec<_>>());
    let mut change = Vec::new();
    let [old, new] = [&old, &new].map(|lines| lines.iter().map(|line| &**line).collect::<Vec<_>>());
    for op in diff::steps(&old, &new, None)
        .iter()
        .filter(|op| op.tag() != DiffTag::Equal)
    {
        let (gone, come) = (&then[op.old_range()], &now[op.new_range()]);
        for (sign, lines, others) in [('-', gone, come), ('+', come, gone)] {
            let shown = lines
                .iter()
                .enumerate()
                .map(|(at, line)| cut(line, others.get(at).unwrap_or(&"")));
            change.extend(shown.map(|line| format!("{sign}{line}")));
        }
    }
    if change.len() > MAX_LINES {
        let more = change.split_off(MAX_LINES).len();
        change.push(format!("… and {more} more"));
    }
    change
}

/// A long line from a little before it parts from `other`.
fn cut(line: &str, other: &str) -> String {
    let same = line
        .chars()
        .zip(other.chars())
        .take_while(|(a, b)| a == b)
        .count();
    let skipped = if same > MAX_CHARACTERS / 2
        && line.chars().count().max(other.chars().count()) > MAX_CHARACTERS
    {
        same - 40
    } else {
        0
    };
    let mut rest = line.chars().skip(skipped);
    let shown: String = rest.by_ref().take(MAX_CHARACTERS).collect();
    let dots = |is_cut| if is_cut { "…" } else { "" };
    format!(
        "{}{shown}{}",
        dots(skipped > 0),
        dots(rest.next().is_some())
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_long_line_is_cut_around_what_changed() {
        let line = |value| format!("{}{value}{}", "a".repeat(300), "b".repeat(300));
        let shown = |sign, value| format!("{sign}…{}{value}{}…", "a".repeat(40), "b".repeat(159));
        assert_eq!(
            super::between("a.txt", &line(3), &line(5)),
            [shown('-', 3), shown('+', 5)]
        );
    }
}
