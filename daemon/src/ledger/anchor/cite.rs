//! From `PATH:FIRST-LAST`, as a person or an agent writes it, to the code that it means.

use std::path::{Component, Path, PathBuf};

use lab_base::{pattern, wildcard};
use lab_protocol::ledger::{Lines, Location, MAX_LIST};
use lab_protocol::{Error, Project, Result};

use super::{file_name, numbered, outline};
use crate::core::git::sources;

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
    inside(worktree, &lab_base::paths::typed_in(worktree, path)).unwrap_or_else(|| path.to_owned())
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

/// A place, and the checkout that it is in.
pub type Named = (Project, Location);

/// The places that a citation names, from `folder` or else from the top of the checkout. They need not exist.
pub fn places(project: &Project, folder: &Path, text: &str) -> Result<Vec<Named>> {
    let text = text.trim().trim_matches(['`', '"']);
    let find = |path: &str| {
        let written = path.trim().replace('\\', "/");
        [folder, &project.worktree]
            .iter()
            .find_map(|start| dunce::canonicalize(start.join(&written)).ok())
    };
    let (path, ranges) = match find(text) {
        Some(_) => (text, Vec::new()),
        None => ranges(text),
    };
    if ranges
        .iter()
        .any(|lines| lines.first == 0 || lines.last < lines.first)
    {
        return Err(Error::invalid(format!("`{text}` names no lines"))
            .hint("write PATH:FIRST-LAST, counting from 1"));
    }
    let mut separators = path
        .match_indices([':', '#'])
        .map(|(at, _)| path.split_at(at));
    let (file, ranges) = if let Some(file) = find(path) {
        (file, ranges)
    } else if let Some((file, name)) =
        separators.find_map(|(path, name)| Some((find(path).filter(|file| file.is_file())?, name)))
    {
        let ranges = if ranges.is_empty() {
            definition(&file, name.trim_start_matches([':', '#']).trim())?
        } else {
            ranges
        };
        (file, ranges)
    } else {
        (lab_base::paths::typed_in(folder, path.trim()), ranges)
    };
    let other = Project::of(&file);
    let checkout = if other.root == project.root {
        other
    } else {
        project.clone()
    };
    let Some(path) = inside(&checkout.worktree, &file) else {
        return Err(Error::invalid(format!(
            "{path} is outside the project {}",
            project.worktree.display()
        ))
        .hint("name the project's own files"));
    };
    let lines: Vec<Option<Lines>> = if ranges.is_empty() {
        vec![None]
    } else {
        ranges.into_iter().map(Some).collect()
    };
    Ok(lines
        .into_iter()
        .map(|lines| {
            (
                checkout.clone(),
                Location {
                    path: path.clone(),
                    lines,
                },
            )
        })
        .collect())
}

/// Takes `:1-2,4-5` or ` (lines 1 to 2)` off the end, besides what [`split`] does.
fn ranges(text: &str) -> (&str, Vec<Lines>) {
    let list = pattern!(
        r"(?i)^(.+?)(?:[:#,]? *\(?(?-u:\b)lines? +|[:#] *| +\(?L)(L?[0-9]+(?: *(?:[-–,]|\.\.|to|and) *L?[0-9]+)*)\)?$"
    );
    let Some(found) = list
        .captures(text)
        .filter(|found| split(&found[1]).1.is_none())
    else {
        let (path, lines) = split(text);
        return (path, Vec::from_iter(lines));
    };
    let ranges = pattern!(r"(?i)([0-9]+)(?: *(?:[-–]|\.\.|to) *L?([0-9]+))?")
        .captures_iter(&found[2])
        .map(|range| {
            let number = |group| {
                range
                    .get(group)
                    .map(|digits| digits.as_str().parse().unwrap_or(usize::MAX))
            };
            let first = number(1).unwrap_or_default();
            Lines {
                first,
                last: number(2).unwrap_or(first),
            }
        });
    (&text[..found[1].len()], ranges.collect())
}

/// The lines of the one definition of a name.
fn definition(file: &Path, name: &str) -> Result<Vec<Lines>> {
    let text = lab_base::text::read(file).unwrap_or_default();
    let found: Vec<Lines> = outline::find(&text, name).iter().map(numbered).collect();
    let file = file.file_name().unwrap_or_default().to_string_lossy();
    let starts: Vec<String> = found
        .iter()
        .map(|lines| format!("{}-{}", lines.first, lines.last))
        .collect();
    match found.len() {
        1 => Ok(found),
        0 => Err(
            Error::invalid(format!("Lab finds no definition of `{name}` in {file}"))
                .hint("write PATH:FIRST-LAST"),
        ),
        _ => Err(Error::invalid(format!(
            "{file} defines `{name}` at lines {}",
            starts.join(" and ")
        ))
        .hint("write PATH:FIRST-LAST, or PATH::OWNER.NAME")),
    }
}

/// The same place if its file exists, or the files that its wildcards match.
pub fn existing((project, place): Named) -> Result<Vec<Named>> {
    if project.worktree.join(&place.path).exists() {
        return Ok(vec![(project, place)]);
    }
    let all = sources::unignored(&project.worktree).unwrap_or_default();
    let matches: Vec<&String> = all
        .iter()
        .filter(|path| wildcard::matches_path(&place.path, path))
        .collect();
    if matches.len() > MAX_LIST {
        return Err(Error::invalid(format!(
            "{place} matches {} files, and the limit is {MAX_LIST}",
            matches.len()
        ))
        .hint("cite their folder"));
    } else if !matches.is_empty() {
        return Ok(matches
            .into_iter()
            .map(|path| {
                (
                    project.clone(),
                    Location {
                        path: path.clone(),
                        lines: place.lines,
                    },
                )
            })
            .collect());
    }
    let distance = |a: &str, b: &str| strsim::levenshtein(&a.to_lowercase(), &b.to_lowercase());
    let nearest = all.iter().min_by_key(|path| {
        (
            distance(file_name(path), file_name(&place.path)),
            distance(path, &place.path),
        )
    });
    let error = Error::invalid(format!("cannot cite {place}: there is no such file"));
    Err(error.hint(
        nearest.map_or("name a file of this project".into(), |path| {
            format!("the nearest is {path}")
        }),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_read_as_people_write_them() {
        let spelt = |text| {
            let (path, ranges) = ranges(text);
            (
                path,
                ranges
                    .iter()
                    .map(|lines| (lines.first, lines.last))
                    .collect::<Vec<_>>(),
            )
        };
        for text in [
            "a.py (lines 1-2)",
            "a.py, lines 1 to 2",
            "a.py:1..2",
            "a.py#L1-L2",
            "a.py L1-2",
            "a.py: 1–2",
        ] {
            assert_eq!(spelt(text), ("a.py", vec![(1, 2)]), "{text}");
        }
        assert_eq!(spelt("a.py:1-2, 4"), ("a.py", vec![(1, 2), (4, 4)]));
        assert_eq!(spelt("a.py:7:15"), ("a.py", vec![(7, 7)]));
    }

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
