//! Whether a search through folders would print a line of a file that is `never_read`.

use std::path::Path;

use ignore::WalkBuilder;
use ignore::overrides::OverrideBuilder;
use lab_base::shell::shown::Search;
use lab_base::shell::{UNKNOWN, UNSET};
use lab_base::{paths, text};

use super::scope::{MAX_ENTRIES, Scope};

/// The objection to searching `folder`, if there is one.
pub fn objection(scope: &Scope, search: &Search, folder: &str) -> Option<String> {
    if !search.recurses || !scope.hides_anything() || !Path::new(folder).is_dir() {
        return None;
    }
    let mut globs = OverrideBuilder::new(folder);
    for glob in &search.globs {
        let _ = globs.add(glob);
    }
    let walk = WalkBuilder::new(paths::real(folder))
        .standard_filters(search.skips_ignored)
        .hidden(search.skips_hidden)
        .overrides(globs.build().ok()?)
        .filter_entry(|entry| {
            let name = entry.file_name().to_string_lossy();
            name != ".git" && !lab_stacks::is_generated(&name)
        })
        .build();
    let mut files = walk
        .flatten()
        .take(MAX_ENTRIES)
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file()));
    files.find_map(|file| {
        let why = scope.hidden(&paths::text(file.path()))?;
        finds(search, &text::read(file.path()).ok()?).then(|| {
            format!("This search would print a line of a file that it must leave out. {why}")
        })
    })
}

/// Programs differ on whether `(`, `|` and their kind need a backslash, so each reading is tried.
fn finds(search: &Search, text: &str) -> bool {
    let is_found = |pattern: &&str| {
        let extended = lab_base::pattern!(r"\\([|(){}+?])").replace_all(pattern, "$1");
        let matches = |regex: &str| {
            regex::Regex::new(&format!("(?im){regex}")).is_ok_and(|regex| regex.is_match(text))
        };
        pattern.contains([UNKNOWN, UNSET])
            || text.contains(pattern)
            || matches(pattern)
            || matches(&extended)
    };
    search.patterns.is_empty() || search.patterns.iter().any(is_found)
}
