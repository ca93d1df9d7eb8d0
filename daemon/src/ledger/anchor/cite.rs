//! From `PATH:FIRST-LAST`, as a person or an agent writes it, to the code that it means.

use std::path::{Component, Path, PathBuf};

use lab_base::redact::Redactor;
use lab_protocol::ledger::{Lines, Location};
use lab_protocol::{Error, Result};

use super::{Cited, hash, hashes, listing};

/// The most bytes of cited code that are kept to show what changed.
const MAX_QUOTE: usize = 32 << 10;

/// Takes `:12`, `:12-30` or `#L12-L30` off the end, or a compiler's `:12:5` or `(12,5)`.
pub fn split(text: &str) -> (&str, Option<Lines>) {
    let number = |digits: &str| digits.trim().trim_start_matches('L').parse().ok();
    let with_column = text
        .strip_suffix(')')
        .and_then(|text| text.rsplit_once(',')?.0.rsplit_once('('))
        .or_else(|| {
            text.rsplit_once(':')
                .filter(|(_, column)| number(column).is_some())?
                .0
                .rsplit_once(':')
        });
    if let Some((path, Some(line))) = with_column.map(|(path, line)| (path, number(line))) {
        return (
            path,
            Some(Lines {
                first: line,
                last: line,
            }),
        );
    }
    let numbered = text.rsplit_once([':', '#']).and_then(|(path, range)| {
        let (first, last) = range.split_once(['-', '–']).unwrap_or((range, range));
        Some((
            path,
            Some(Lines {
                first: number(first)?,
                last: number(last)?,
            }),
        ))
    });
    numbered.unwrap_or((text, None))
}

/// `path` from the top of the checkout, if it lies there, without a look at the disk.
pub fn spelled(worktree: &Path, path: &str) -> String {
    inside(worktree, &worktree.join(path.replace('\\', "/"))).unwrap_or_else(|| path.to_owned())
}

fn inside(worktree: &Path, path: &Path) -> Option<String> {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    let parts: Vec<_> = plain
        .strip_prefix(worktree)
        .ok()?
        .iter()
        .map(|part| part.to_string_lossy())
        .collect();
    Some(if parts.is_empty() {
        ".".into()
    } else {
        parts.join("/")
    })
}

/// The place that `text` names, from `folder` or else from the top of the checkout.
pub fn place(worktree: &Path, folder: &Path, text: &str) -> Result<Location> {
    let (path, lines) = split(text);
    if lines.is_some_and(|lines| lines.first == 0 || lines.last < lines.first) {
        return Err(Error::invalid(format!("`{text}` names no lines"))
            .hint("write PATH:FIRST-LAST, counting from 1"));
    }
    let written = path.replace('\\', "/");
    let real = [folder, worktree]
        .iter()
        .find_map(|start| dunce::canonicalize(start.join(&written)).ok());
    match inside(worktree, &real.unwrap_or_else(|| folder.join(&written))) {
        Some(path) => Ok(Location { path, lines }),
        None if lines.is_none() => Ok(Location {
            path: path.to_owned(),
            lines,
        }),
        None => Err(Error::invalid(format!(
            "{path} is outside the project {}",
            worktree.display()
        ))
        .hint("cite lines of the project's own files")),
    }
}

/// Whether a stored path stays inside the checkout.
pub fn is_inside(path: &str) -> bool {
    Path::new(path)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// Reads the code at a place. A file with no lines named need not exist.
pub fn take(worktree: &Path, place: Location, redactor: &Redactor) -> Result<Cited> {
    let file = worktree.join(&place.path);
    let text = is_inside(&place.path).then(|| super::read(&file));
    let identity = file.metadata().ok().as_ref().and_then(listing::identity);
    let (text, Lines { first, last }) = match (text, place.lines) {
        (Some(Ok(text)), Some(lines)) => (text, lines),
        (Some(Ok(text)), None) => {
            return Ok(Cited {
                snapshot: Some(hashes(&place.path, &text)),
                identity,
                ..Cited::unseen(place)
            });
        }
        (Some(Err(error)), Some(_)) => {
            return Err(Error::invalid(format!("cannot cite {place}: {error}"))
                .hint("name a text file of this project"));
        }
        _ => return Ok(Cited::unseen(place)),
    };
    let snapshot = hashes(&place.path, &text);
    if last > snapshot.len() {
        return Err(Error::invalid(format!(
            "cannot cite {place}: the file ends at line {}",
            snapshot.len()
        ))
        .hint("cite lines that exist"));
    }
    let cited = super::significant(&place.path, &text)
        .take(last)
        .skip(first - 1);
    let longest = cited.max_by_key(|line| line.len()).map(hash);
    let quote = quote(&place.path, &text, first - 1..last, redactor).map(super::Quote::Copy);
    Ok(Cited {
        place,
        snapshot: Some(snapshot),
        quote,
        longest,
        identity,
    })
}

/// Lines of a file, less their secrets. A file that is made of secrets is never quoted.
pub fn quote(
    path: &str,
    text: &str,
    lines: std::ops::Range<usize>,
    redactor: &Redactor,
) -> Option<String> {
    let holds_secrets = lab_base::redact::is_kept_in(path) || text.contains("PRIVATE KEY-----");
    let quoted: String = text
        .lines()
        .take(lines.end)
        .skip(lines.start)
        .flat_map(|line| [line, "\n"])
        .collect();
    (!holds_secrets && quoted.len() <= MAX_QUOTE && !quoted.contains('\0'))
        .then(|| redactor.text(&quoted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drive_letter_is_no_line_number() {
        assert_eq!(split(r"C:\a\b.cs"), (r"C:\a\b.cs", None));
        assert_eq!(
            split(r"C:\a\b.cs:7"),
            (r"C:\a\b.cs", Some(Lines { first: 7, last: 7 }))
        );
        for compilers in [r"C:\a\b.cs:7:15", r"C:\a\b.cs(7,15)"] {
            assert_eq!(split(compilers), split(r"C:\a\b.cs:7"));
        }
        assert_eq!(
            split("C#/b.cs#L3-L9"),
            ("C#/b.cs", Some(Lines { first: 3, last: 9 }))
        );
    }
}
