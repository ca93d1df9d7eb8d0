//! The functions and types of a file, by their headers and their indentation.

use std::ops::Range;

use lab_base::pattern;

const NO_HEADERS: &[&str] = &[
    "if", "elif", "else", "for", "foreach", "while", "switch", "catch", "using", "lock", "with",
    "match", "return", "new", "await", "assert", "throw", "raise", "yield", "function", "func",
    "not", "and", "or", "except", "defer", "go",
];

/// The name of the function or type that a line begins.
pub fn header(line: &str) -> Option<&str> {
    let line = line.trim();
    let by_keyword = pattern!(
        r"^(?:(?-u:[\w()])+ ){0,4}?(?:def|fn|fun|func|[fF]unction\*?|class|struct|enum|trait|interface|impl|record|type|module) +(?:\([^)]*\) *)?([^\s(<:{\[=;]+)"
    );
    let assigned = pattern!(
        r"^(?:(?:export|const|let|var|static) )*([^\s=:(]+) *[=:] *(?:async )?(?:function(?-u:\b)|\(.*=> *\{$)"
    );
    if let Some(found) = by_keyword
        .captures(line)
        .or_else(|| assigned.captures(line))
    {
        return found.get(1)?.as_str().rsplit('.').next();
    }
    let method = pattern!(
        r"^((?:(?-u:[\w<>\[\],.?*&:])+ +)*)[*&]?(?:(?-u:\w)+::)*([^\s(<.=!]+)(?:<[^(]*>)? *\([^;]*$"
    )
    .captures(line)?;
    let (types, name) = (method.get(1)?.as_str(), method.get(2)?.as_str());
    let is_declared = !types.is_empty() && line.starts_with(char::is_alphabetic)
        || line.ends_with(") {") && !line.contains("function");
    let first = types.split(' ').next().unwrap_or_default();
    (is_declared
        && !NO_HEADERS.contains(&first)
        && !NO_HEADERS.contains(&name)
        && !first.ends_with(':'))
    .then_some(name)
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Whether a line goes on with the header above it, at the same indentation.
fn continues(line: &str) -> bool {
    let line = line.trim();
    line.starts_with([')', '{', '>']) || line == "where"
}

/// The innermost definition that holds a line: its header's line, and its name.
pub fn around<'a>(lines: &[&'a str], line: usize) -> Option<(usize, &'a str)> {
    let mut limit = indent(lines.get(line)?)
        + usize::from(continues(lines[line]) || lines[line].trim_start().starts_with('}'));
    for (at, above) in lines[..line].iter().enumerate().rev() {
        if above.trim().is_empty() || indent(above) >= limit {
            continue;
        } else if let Some(name) = header(above) {
            return Some((at, name));
        }
        limit = indent(above) + usize::from(continues(above));
    }
    None
}

/// The lines of the definition whose header is at `start`.
pub fn extent(lines: &[&str], start: usize) -> Range<usize> {
    let (depth, mut last) = (indent(lines[start]), start);
    for (at, line) in lines
        .iter()
        .enumerate()
        .skip(start + 1)
        .filter(|(_, line)| !line.trim().is_empty())
    {
        let closes = indent(line) == depth
            && (line.trim_start().starts_with(['}', ']']) || line.trim() == "end");
        if indent(line) > depth || indent(line) == depth && continues(line) || closes {
            last = at;
        }
        if last != at || closes {
            break;
        }
    }
    start..last + 1
}

/// Each definition of a name such as `pause` or `Context.invoke`. Failing that, each line that gives it a value.
pub fn find(text: &str, name: &str) -> Vec<Range<usize>> {
    let lines: Vec<&str> = text.lines().collect();
    let mut parts = name
        .trim_end_matches("()")
        .rsplit(['.', ':', '#'])
        .filter(|part| !part.is_empty());
    let (name, owner) = (parts.next().unwrap_or_default(), parts.next());
    let is_owned = |at: usize| {
        owner.is_none_or(|owner| {
            lines[at].contains(owner)
                || around(&lines, at).is_some_and(|(above, _)| lines[above].contains(owner))
        })
    };
    let mentions = || (0..lines.len()).filter(|at| lines[*at].contains(name) && is_owned(*at));
    let mut found: Vec<usize> = mentions()
        .filter(|at| header(lines[*at]) == Some(name))
        .collect();
    if found.is_empty() {
        let assigned = pattern!(r"^\s*(?:[^\s=:#/]+ +)*?([^\s=:]+) *(?::[^=]*)?=(?:[^=]|$)");
        found.extend(mentions().filter(|at| {
            assigned
                .captures(lines[*at])
                .is_some_and(|found| &found[1] == name)
        }));
    }
    found.into_iter().map(|at| extent(&lines, at)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_is_told_from_a_call() {
        for line in [
            "async def pause(n):",
            "pub(crate) fn pause<T>(",
            "func (r *Retry) pause(n int) error {",
            "export const pause = async (n) => {",
            "Retry.prototype.pause = function (n) {",
            "  pause(n) {",
            "public static Task<int> pause(int n)",
            "void Retry::pause(int n) {",
        ] {
            assert_eq!(header(line), Some("pause"), "{line}");
        }
        for line in [
            "pause(n)",
            "if (pause(n)) {",
            "return pause(",
            "x = pause(",
            "} else if (a) {",
            "# def pause():",
        ] {
            assert_eq!(header(line), None, "{line}");
        }
    }

    #[test]
    fn a_name_is_found_in_its_owner() {
        let text = "LIMIT: int = 3\nclass A:\n    def run(\n        self,\n    ):\n        pass\n\nclass B:\n    def run(self):\n        pass\n";
        assert_eq!(find(text, "run"), [2..6, 8..10]);
        assert_eq!(find(text, "B.run").pop(), Some(8..10));
        assert_eq!(find(text, "LIMIT").pop(), Some(0..1));
        assert_eq!(
            around(&text.lines().collect::<Vec<_>>(), 5),
            Some((2, "run"))
        );
    }
}
