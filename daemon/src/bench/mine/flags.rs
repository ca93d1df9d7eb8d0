//! What makes a commit's message a poor statement of its task.

use std::collections::BTreeSet;

use lab_base::pattern;

/// Fewer words than this do not say what is wanted.
const FEWEST_WORDS: usize = 6;
/// A shorter line of code may stand in a message by chance.
const SHORTEST_QUOTE: usize = 12;
const MAX_NAMES: usize = 20;

/// The message without its trailers and the number of its pull request.
pub fn statement(message: &str) -> String {
    let trailers = pattern!(r"(?im)^([\w-]+-by|change-id|reviewed-on): .*$|^-{5,}$| \(#\d+\)$");
    pattern!(r"\n{3,}")
        .replace_all(trailers.replace_all(message, "").trim(), "\n\n")
        .into_owned()
}

/// `code` and `tests` are the lines that the commit adds to each. `is_known` says whether its base has a name.
pub fn of(
    statement: &str,
    code: &[&str],
    tests: &[&str],
    is_known: impl Fn(&str) -> bool,
) -> Vec<String> {
    let mut flags = Vec::new();
    let prose = pattern!(r"https?://\S+|#\d+|^\w+(\(.*?\))?!?:").replace_all(statement, "");
    if prose
        .split_whitespace()
        .filter(|word| word.contains(char::is_alphabetic))
        .count()
        < FEWEST_WORDS
    {
        flags.push("the statement is too thin".into());
    }
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let said = squeezed(statement);
    let is_quoted = |line: &&str| {
        let own = squeezed(
            line.trim()
                .trim_start_matches("return ")
                .trim_end_matches([';', '{', ':', ',']),
        );
        own.len() >= SHORTEST_QUOTE
            && pattern!(r"^\s*[^\s#/*].*[=(\[+*<>-]").is_match(line)
            && !pattern!(r"^\s*(export |pub |async )*(def|fn|func|function|class) ").is_match(line)
            && said.contains(&own)
    };
    if code.iter().any(is_quoted) || pattern!(r"(?m)^(diff --git|@@ -\d)").is_match(statement) {
        flags.push("the statement gives the answer away".into());
    }
    let defined =
        pattern!(r"\b(?:def|class|fn|func|function|struct|const|exports\.) *([A-Za-z]\w{2,})");
    let names: BTreeSet<&str> = code
        .iter()
        .flat_map(|line| defined.captures_iter(line))
        .filter_map(|found| Some(found.get(1)?.as_str()))
        .collect();
    let is_used = |name: &&str| {
        tests.iter().any(|line| {
            line.split(|c: char| !c.is_alphanumeric() && c != '_')
                .any(|word| word == *name)
                && defined.captures(line).is_none_or(|own| own[1] != **name)
        })
    };
    let unsaid: Vec<&str> = names
        .into_iter()
        .filter(|name| !statement.contains(name))
        .filter(is_used)
        .take(MAX_NAMES)
        .filter(|name| !is_known(name))
        .collect();
    if !unsaid.is_empty() {
        flags.push(format!(
            "the tests use a new name that the statement does not give: {}",
            unsaid.join(", ")
        ));
    }
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_is_flagged_for_too_little_too_much_or_a_name_that_it_keeps_back() {
        let flags = |message: &str| {
            of(
                &statement(message),
                &["def mean(xs):", "    return sum(xs) / len(xs)"],
                &["assert mean([2]) == 2"],
                |_| false,
            )
            .join("; ")
        };
        assert_eq!(
            flags("Add mean, which gives the average of a list (#12)"),
            ""
        );
        assert_eq!(
            flags("fix: mean\n\nSigned-off-by: A B C D E F <a@example.com>"),
            "the statement is too thin"
        );
        assert_eq!(
            flags("Add mean, which should be `sum(xs)/len(xs)` for a list"),
            "the statement gives the answer away"
        );
        assert!(flags("Add a function for the average of a list").ends_with("does not give: mean"));
    }
}
