//! Patterns with wildcards.

/// Whether `pattern` matches all of `text`. `*` stands for any text, and nothing else is special.
pub fn matches_text(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, end) = tail.rsplit_once('*').unwrap_or(("", tail));
    let between = text
        .strip_prefix(head)
        .and_then(|rest| rest.strip_suffix(end));
    between
        .and_then(|between| {
            middle
                .split('*')
                .try_fold(between, |rest, piece| Some(rest.split_once(piece)?.1))
        })
        .is_some()
}

/// Whether a shell's glob matches all of `path`. Only `**` crosses a `/`, and a leading `!` negates nothing.
pub fn matches_path(glob: &str, path: &str) -> bool {
    fast_glob::glob_match(glob.trim_start_matches('!'), path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_crosses_folders_in_text_and_not_in_a_path() {
        assert!(matches_text("git * main", "git push origin/x main"));
        assert!(!matches_text("a*a", "a"));
        assert!(!matches_text("a?[b]", "axb"));
        assert!(matches_path("src/**/*.{rs,md}", "src/a/b.rs"));
        assert!(!matches_path("src/*.rs", "src/a/b.rs"));
        assert!(!matches_path("!a", "b"));
    }
}
