//! Paths as text, with `/` between their parts, so that a Windows path means the same on every system.

use std::path::{Component, Path, PathBuf};

/// A path in this form.
pub fn text(path: &Path) -> String {
    let text = path.to_string_lossy();
    if cfg!(windows) {
        text.replace('\\', "/")
    } else {
        text.into_owned()
    }
}

/// Whether it begins with a Windows drive.
pub fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [letter, b':'] | [letter, b':', b'/' | b'\\', ..] if letter.is_ascii_alphabetic())
}

/// `path` as seen from the absolute `folder`, with its `.` and `..` still in it.
pub fn join(folder: &str, path: &str) -> String {
    if !has_drive(folder) && !has_drive(path) && !cfg!(windows) {
        return if path.starts_with('/') {
            path.to_owned()
        } else {
            format!("{folder}/{path}")
        };
    }
    let path = path.replace('\\', "/");
    let path = path.strip_prefix("//?/").unwrap_or(&path);
    match path.as_bytes() {
        // Git Bash spells C:\ as /c/.
        [b'/', letter] | [b'/', letter, b'/', ..] if letter.is_ascii_alphabetic() => {
            format!("{}:{}", letter.to_ascii_uppercase() as char, &path[2..])
        }
        [b'/', ..] => path.to_owned(),
        _ if has_drive(path) => path.to_owned(),
        _ => format!("{}/{path}", folder.replace('\\', "/")),
    }
}

/// An absolute path without `.`, `..` or doubled separators. It does not look at the disk.
pub fn tidy(path: &str) -> String {
    let (root, rest) = match path {
        _ if has_drive(path) => (path[..2].to_uppercase(), &path[2..]),
        _ if cfg!(windows) && path.starts_with("//") => ("/".into(), path),
        _ => (String::new(), path),
    };
    let mut parts = Vec::new();
    for part in rest.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("{root}/{}", parts.join("/"))
}

/// The part of `path` below `folder`, or an empty text if they are the same. Both are tidy.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    let folder = folder.trim_end_matches('/');
    let (head, rest) = path.split_at_checked(folder.len())?;
    let same = head == folder || has_drive(folder) && head.to_lowercase() == folder.to_lowercase();
    if !same || rest.is_empty() {
        same.then_some(rest)
    } else {
        rest.strip_prefix('/')
    }
}

/// Its last part, after either separator.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Puts `short` in the place of a folder's path, wherever that is not a part of a longer name.
pub fn shorten(text: &mut String, folder: &Path, short: &str) {
    let is_in_a_name = |c: char| c.is_alphanumeric() || "-_".contains(c);
    for top in [folder.to_string_lossy().into_owned(), self::text(folder)]
        .iter()
        .filter(|_| folder.parent().is_some())
    {
        let starts: Vec<usize> = text.match_indices(top).map(|(start, _)| start).collect();
        for start in starts.into_iter().rev() {
            let end = start + top.len();
            if !text[..start].ends_with(|c| is_in_a_name(c) || c == '.')
                && !text[end..].starts_with(is_in_a_name)
            {
                text.replace_range(start..end, short);
            }
        }
    }
}

/// The same path before a folder is created, while it exists, and after it is deleted.
pub fn real_path(path: &Path) -> PathBuf {
    dunce::canonicalize(path).unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real_path(parent).join(name),
        _ => path.to_owned(),
    })
}

/// Where a write to `path` would land: every link followed, even one whose target does not exist yet.
pub fn real(path: &str) -> String {
    if has_drive(path) != cfg!(windows) && !path.starts_with("//") {
        return tidy(path);
    }
    // Windows removes `..` before it follows a link, and Unix after.
    let start = if cfg!(windows) {
        tidy(path)
    } else {
        path.to_owned()
    };
    tidy(&text(&follow(Path::new(&start), &mut 40)))
}

fn follow(path: &Path, links_left: &mut u32) -> PathBuf {
    if let Ok(real) = dunce::canonicalize(path) {
        return real;
    }
    let (Some(parent), Some(last)) = (path.parent(), path.components().next_back()) else {
        return path.to_owned();
    };
    let mut found = follow(parent, links_left);
    match last {
        Component::ParentDir => drop(found.pop()),
        Component::Normal(name) => match found.join(name).read_link() {
            Ok(target) if *links_left > 0 => {
                *links_left -= 1;
                return follow(&found.join(target), links_left);
            }
            // Windows drops a name's trailing dots and spaces, and reads `name:stream` as part of `name`.
            _ if cfg!(windows) => {
                found.push(
                    name.to_string_lossy()
                        .split(':')
                        .next()
                        .unwrap_or_default()
                        .trim_end_matches(['.', ' ']),
                );
            }
            _ => found.push(name),
        },
        _ => {}
    }
    found
}

/// Whether a path that a user's file gives stays below the folder that it starts from.
pub fn is_inside(path: &str) -> bool {
    !path.is_empty()
        && !path.starts_with('/')
        && !has_drive(path)
        && !path.split(['/', '\\']).any(|part| part == "..")
}

/// The file whose name is that of `path` in any letter case. Without one, it is `path`.
pub fn in_any_case(path: &Path) -> PathBuf {
    let is_it = |other: &PathBuf| other.as_os_str().eq_ignore_ascii_case(path);
    let namesake = || {
        path.parent()?
            .read_dir()
            .ok()?
            .flatten()
            .map(|entry| entry.path())
            .find(is_it)
    };
    if path.exists() {
        path.to_owned()
    } else {
        namesake().unwrap_or(path.to_owned())
    }
}

/// A path from a user's file, which may be written with either separator.
pub fn typed_in(folder: &Path, written: &str) -> PathBuf {
    folder.join(written.replace('\\', "/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_windows_path_comes_to_one() {
        for spelling in [
            r"src\a.cs",
            r"c:\Año nuevo\x\..\src\a.cs",
            "/c/Año nuevo/src/a.cs",
            r"\\?\C:\Año nuevo\src\a.cs",
        ] {
            let path = tidy(&join(r"C:\Año nuevo", spelling));
            assert_eq!(below("C:/AÑO NUEVO", &path), Some("src/a.cs"), "{spelling}");
        }
    }

    #[test]
    fn a_sibling_with_a_longer_name_is_not_below() {
        assert_eq!(below("/work/app", "/work/app-old/a"), None);
        assert_eq!(below("/", "/work"), Some("work"));
        assert_eq!(below("/work", "/work"), Some(""));
    }
}
