//! Whether a word of a tool call names a place that matters. Letter case and the kind of slash never
//! do: the call may come from Windows.

use std::path::Path;

use lab_base::pattern;

use super::{Classes, Marker};

/// `reads` is false for a call that only lists, writes or mentions what it names.
pub fn classify(word: &str, cwd: &Path, reads: bool, markers: &[&Marker]) -> Classes {
    let word = plain(word);
    let in_package =
        || lab_stacks::all(|stack| stack.caches).any(|cache| word.contains(&format!("{cache}/")));
    let mut classes = Classes::REFERENCE
        .when(reads && (pattern!(lab_stacks::api::USUAL_NAMES).is_match(&word) || in_package()));
    // A path can stand inside an option, or inside a script for an interpreter.
    let pieces = word
        .split(|c: char| c.is_whitespace() || "=,;()'\"".contains(c))
        .filter(|piece| piece.contains('/'));
    let paths: Vec<String> = std::iter::once(&*word)
        .chain(pieces)
        .map(|path| resolve(path, cwd))
        .collect();
    let names = |place: &Path| {
        let place = resolve(&plain(&place.to_string_lossy()), cwd);
        paths.iter().any(|path| is_within(path, &place))
    };
    for marker in markers {
        match marker {
            Marker::OffLimits(place) if names(place) => classes |= Classes::OFF_LIMITS,
            Marker::Reference(place)
                if reads
                    && (names(place)
                        || file_name(place).is_some_and(|name| word.contains(&plain(name)))) =>
            {
                classes |= Classes::REFERENCE;
            }
            _ => {}
        }
    }
    classes
}

/// The name of what looks like a file. A folder's name, such as `docs`, is too common to go by.
pub fn file_name(path: &Path) -> Option<&str> {
    path.extension().and(path.file_name()?.to_str())
}

fn plain(text: &str) -> String {
    text.to_lowercase().replace('\\', "/")
}

fn resolve(path: &str, cwd: &Path) -> String {
    let absolute = path.starts_with('/') || path.get(1..3) == Some(":/");
    let base = if absolute {
        String::new()
    } else {
        plain(&cwd.to_string_lossy())
    };
    let mut parts = Vec::new();
    for part in base.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            // Git Bash writes `C:` as `/c`.
            _ => parts.push(part.trim_end_matches(':')),
        }
    }
    parts.join("/")
}

/// `path` may be a glob. One that takes in everything, as `*` does, aims at nothing in particular.
fn is_within(path: &str, place: &str) -> bool {
    let depth = place.split('/').count();
    let head = path.split('/').take(depth).collect::<Vec<_>>().join("/");
    let aimed = path.contains(['*', '?', '['])
        && path
            .rsplit('/')
            .next()
            .is_some_and(|name| name != "*" && name != "**");
    let matches = |glob: &str| lab_base::wildcard::matches_path(glob, place);
    head == place || aimed && (matches(path) || !head.ends_with('*') && matches(&head))
}
