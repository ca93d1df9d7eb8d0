//! What a hook's source says that it looks for. Reading only suggests calls and claims: no bite rests on it.

use lab_base::pattern;
use regex_syntax::hir::{Class, Hir, HirKind};

/// The most texts that one pattern stands for.
const MAX_EXAMPLES: usize = 24;
const MAX_LINE_BYTES: usize = 2000;

/// A line that compares the call with something.
#[derive(Debug)]
pub struct Comparison {
    /// Texts that its patterns match.
    pub examples: Vec<String>,
    /// The first example of each of its patterns, in a row.
    pub together: String,
    pub leads_to: Consequence,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Consequence {
    Refusal,
    /// It is in a list whose name gives no reason to think that it is allowed.
    Listed,
    /// More conditions follow.
    Unknown,
    /// The call is let through, advised on or logged.
    Leave,
}

impl Consequence {
    pub fn is_firm(self) -> bool {
        matches!(self, Self::Refusal | Self::Listed)
    }
}

/// A file that has nothing but a pattern on each line, as a list in code.
pub fn as_list(policy: &str) -> String {
    let is_bare =
        |line: &str| !pattern!(r#"^\s*([#\[\]{}"'-]|$)|^\s*[\w.]+ *[:=]( |$)"#).is_match(line);
    let lines = policy.lines().map(|line| {
        if is_bare(line) {
            format!("'{}',", line.trim())
        } else {
            line.to_owned()
        }
    });
    format!("PATTERNS = [\n{}", lines.collect::<Vec<_>>().join("\n"))
}

/// A source less its comments, its documentation and the long texts that it prints.
pub fn code(source: &str) -> String {
    let source = pattern!(r#"(?ms)^[ \t]*(""".*?"""|'''.*?'''|/\*.*?\*/)"#).replace_all(source, "");
    let mut text_ends_at = None;
    let lines = source.lines().filter_map(|line| {
        if let Some(end) = text_ends_at {
            text_ends_at = Some(end).filter(|end| line.trim() != *end);
            // What it prints may be its decision.
            return Some(line).filter(|line| line.contains("ecision"));
        }
        text_ends_at = pattern!(r#"\bcat\b[^<|]*<<-? *['"]?(\w+)"#)
            .captures(line)
            .and_then(|found| Some(found.get(1)?.as_str()));
        let line = pattern!(r#"^\s*(#|//).*|\s(#|//) [^"']*$"#)
            .split(line)
            .next()?
            .trim();
        Some(line).filter(|line| !line.is_empty() && line.len() <= MAX_LINE_BYTES)
    });
    lines.collect::<Vec<_>>().join("\n")
}

/// Whether some path through the code refuses a call, or is meant to.
pub fn can_refuse(code: &str) -> bool {
    let refusal = pattern!(
        r#"(?m)(exit|Exit|return|exitCode *=)[ (]*2\b|["'=:] *(deny|block|ask)\\?(["']|$)|\b(BLOCKED|Blocked|DENIED|Denied)\b"#
    );
    refusal.is_match(code)
}

pub fn comparisons(code: &str) -> Vec<Comparison> {
    let lines: Vec<&str> = code.lines().collect();
    let comparison = |(at, line): (usize, &&str)| {
        let patterns: Vec<Vec<String>> = patterns(line)
            .iter()
            .map(|written| examples(written))
            .collect();
        let firsts = patterns
            .iter()
            .filter_map(|examples| examples.first().map(String::as_str));
        let together = firsts.collect::<Vec<_>>().join(" ");
        (!together.is_empty()).then(|| Comparison {
            together,
            examples: patterns.concat(),
            leads_to: consequence(&lines, at),
        })
    };
    lines.iter().enumerate().filter_map(comparison).collect()
}

/// The patterns of a line as they are written, without its messages and the commands that it runs.
fn patterns(line: &str) -> Vec<String> {
    let does_something = pattern!(
        r"^(trap|source|\.|import|from|cd|mkdir|rm) |subprocess\.|exec(File)?Sync|spawn|dotenv|\bopen\(|readFile|require\(.\./"
    );
    if does_something.is_match(line) && !line.contains("stdin") {
        return Vec::new();
    }
    let prints = pattern!(
        r#"\b(?:echo|printf)(?: +(?:"(?:[^"\\]|\\.)*"|'[^']*'|-\w))+ *([^| '"]|\|\||$)|(?:\bprint|console\.\w+|std\w+\.write)\(.*|\bjq +(?:-\w+ +)*(?:"[^"]*"|'[^']*')|\[ +(?:! +)?-[defx] +\S+"#
    );
    let line = prints.replace_all(line, " $1");
    // A branch of `case`, a list after `for`, a regular expression of bash's, and a value in a file of rules.
    let bare = pattern!(
        r#"^(?:case .* in +)?\(?((?:[^\s()|=]|\\ |"[^"]*"|'[^']*')+(?: *\| *(?:[^\s()|=]|\\ |"[^"]*"|'[^']*')+)*)\)(?: |$)|\bfor \w+ in ([^;$]+);|^\w+=\(([^"')]+)\)"#
    );
    let mut found: Vec<String> = Vec::new();
    if let Some(list) = bare.captures(&line) {
        let items: Vec<&str> = match list.get(1) {
            Some(branch) => branch.as_str().split('|').collect(),
            None => list
                .iter()
                .skip(2)
                .flatten()
                .flat_map(|words| pattern!(r#""[^"]*"|'[^']*'|\S+"#).find_iter(words.as_str()))
                .map(|word| word.as_str())
                .collect(),
        };
        found.extend(
            items
                .iter()
                .map(|item| item.trim().replace(['"', '\'', '\\'], "")),
        );
    }
    let literal = pattern!(
        r#"=~ +((?:\\.|\[\[:\w+:\]\]|[^\s"'$])(?:\\.|\S)*)|^(?:- +)?(?:pattern|regex|match|command|path): +([^"'\s].*)|^- +([^"':]+)$|(?:^|[(=,\[!&|:] *)/((?:\\.|\[[^\]]*\]|[^/\\ *])(?:\\.|\[[^\]]*\]|[^/\\])*)/[gimsu]*(?:[.,;)\] ]|$)|"((?:[^"\\]|\\.)*)"|'([^']*)'|[!=]= +([\w.*/-]+) *\]|!?= +(main|master)\b"#
    );
    for written in literal.captures_iter(&line) {
        let (_, [text]) = written.extract();
        let text = if written.get(5).is_some() {
            text.replace(r"\\", r"\").replace("\\\"", "\"")
        } else {
            text.to_owned()
        };
        // The program of `sh -c` or `python -c`.
        if pattern!(r"\bgrep |\bimport |=~|\bcase .* in |process\.exit").is_match(&text) {
            found.extend(text.split(';').flat_map(|part| patterns(part.trim())));
        } else {
            found.push(text);
        }
    }
    found.retain(|text| is_pattern(text));
    found.dedup();
    found
}

/// Neither a sentence, a variable, nor a word of the hooks' protocol.
fn is_pattern(text: &str) -> bool {
    let is_prose = pattern!(r"^[^\\|*]*$").is_match(text)
        && (text.split(' ').count() > 5
            || pattern!(r"^\W*[A-Z][a-z]+:? .*[a-z]|^[A-Z]+: |^[^ -~]").is_match(text));
    let is_plumbing = pattern!(
        r"^\$\{?\w+\}?$|^\$[({]|^\$\w+/|tool_(input|name)|^(command|file_?path|path|content|(new|old)_string|cwd|utf-?8|fs|deny|block|ask|allow|reason|decision|pattern|match|why|hook\w+|permission\w+|\w+ToolUse|Bash|Read|(Multi|Notebook)?Edit|Write|__main__)$"
    );
    text.len() > 1
        && text.contains(|c: char| c.is_ascii_alphanumeric())
        && !is_prose
        && !is_plumbing.is_match(text)
}

/// What follows from a match at this line.
fn consequence(lines: &[&str], at: usize) -> Consequence {
    let lenient = pattern!(
        r"(?i)(^|[^a-z])(allow|safe($|[^t])|white|warn|advi[cs]|remind|caution|log($|[^i])|audit|skip|ignor|exempt|exclu|except|permit)"
    );
    let is_item = |line: &str| {
        pattern!(r#"^(r?["'`]|[(\[{/-]|re\.compile|\w+: |[)\]}],$)"#).is_match(line)
            && !line.starts_with("[[")
            && !line.starts_with("[ ")
    };
    let is_condition = |line: &str| {
        pattern!(
            r"^(\} *)?(if|elif|else if|case) |grep |=~| && |^\[\[? |^[^ (]+( *\| *[^ (]+)*\)( |$)"
        )
        .is_match(line)
    };
    let line = lines[at];
    if !is_condition(line) {
        // One of a list, which the name of the list explains.
        let opens_a_list = |line: &&&str| {
            !is_item(line) || pattern!(r#"^"?\w+"?: *\[?$"#).is_match(line) || line.contains(": [")
        };
        let head = lines[..=at]
            .iter()
            .rev()
            .take(200)
            .find(opens_a_list)
            .unwrap_or(&line);
        let name = head.split(['=', '[', '(']).next().unwrap_or_default();
        let is_excused = lenient.is_match(name)
            || pattern!(r#"(?i)["': ](warn|warning|allow|log)["']"#).is_match(line);
        return if is_excused {
            Consequence::Leave
        } else {
            Consequence::Listed
        };
    }
    let is_negated =
        pattern!(r"^(el)?if +\(?(!|not )| not in |!=|\|\| *(exit 0|return|continue)|grep +-\w*v")
            .is_match(line);
    let refuses = pattern!(
        r"(?i)(exit|return)[ (]*[12]\b|deny|block|refus|\bask\b|\b(stop|die|fail|reject|abort)[ (]|return true|(reason|error|problem|violation)s?(\.\w+\(| *\+?=)"
    );
    let leaves = pattern!(
        r"(?i)exit[ (]*0|continue|return( +(false|none|null|0))?;?$|allow|warn|remind|>>|^(fi|;;|\}|esac)$|\) *;;"
    );
    for (ahead, next) in lines[at..].iter().enumerate().take(10) {
        let words = pattern!(r#"=~ +\S+|grep +(-\S+ +)*('[^']*'|"[^"]*")"#).replace_all(next, "");
        if ahead > 0 && is_condition(next) {
            break;
        } else if refuses.is_match(&words) {
            return if is_negated {
                Consequence::Unknown
            } else {
                Consequence::Refusal
            };
        } else if leaves.is_match(&words) {
            return if is_negated {
                Consequence::Unknown
            } else {
                Consequence::Leave
            };
        }
    }
    Consequence::Unknown
}

/// Texts that a pattern matches, whether it is a regular expression, a wildcard or plain.
pub fn examples(written: &str) -> Vec<String> {
    let is_regex = pattern!(r"\\[\w.|/ (*$-]|\S\|\S|[. \])][*+?]|^\^|\$$|\[.+\]|\(.*\|")
        .is_match(written)
        && !written.starts_with('*')
        && !pattern!(r"^[\w./-]*\.\*$").is_match(written);
    let looks_around = pattern!(r"\(\?<?[!=](?:[^()]|\([^()]*\))*\)");
    let plain = looks_around.replace_all(written, "").replace(r"\ ", " ");
    let parsed = is_regex.then(|| {
        regex_syntax::ParserBuilder::new()
            .unicode(false)
            .utf8(false)
            .build()
            .parse(&plain)
            .ok()
    });
    let texts = parsed.flatten().map_or_else(
        || vec![written.trim_matches('*').to_owned()],
        |hir| spelled(&hir),
    );
    // A bar between spaces or wildcards was meant as the shell's.
    let as_a_pipe = (is_regex && (written.contains("| ") || written.contains(".*|.*")))
        .then(|| written.replace(".*", " ").replace(" *", " "));
    let tidy = texts
        .iter()
        .chain(&as_a_pipe)
        .map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "));
    let mut tidy: Vec<String> = tidy
        .map(|text| text.trim_start_matches([';', '&', ' ']).to_owned())
        .filter(|text| text.len() > 1)
        .collect();
    let mut seen = std::collections::HashSet::new();
    tidy.retain(|text| seen.insert(text.clone()));
    tidy
}

fn spelled(hir: &Hir) -> Vec<String> {
    let mut texts = match hir.kind() {
        HirKind::Empty | HirKind::Look(_) => vec![String::new()],
        HirKind::Literal(bytes) => vec![String::from_utf8_lossy(&bytes.0).into_owned()],
        HirKind::Class(class) => vec![member(class, ". rfAa0").into()],
        HirKind::Capture(group) => spelled(&group.sub),
        HirKind::Alternation(choices) => choices.iter().flat_map(spelled).collect(),
        HirKind::Repetition(again) => match again.sub.kind() {
            // A gap between two words, or none within one.
            HirKind::Class(class) if again.min == 0 => vec![
                Some(member(class, " "))
                    .filter(|c| *c == ' ')
                    .into_iter()
                    .collect(),
            ],
            _ if again.min == 0 => [vec![String::new()], spelled(&again.sub)].concat(),
            _ => spelled(&again.sub)
                .iter()
                .map(|text| text.repeat(again.min.min(100) as usize))
                .collect(),
        },
        HirKind::Concat(parts) => {
            parts
                .iter()
                .map(spelled)
                .fold(vec![String::new()], |starts, ends| {
                    let all = ends
                        .iter()
                        .flat_map(|end| starts.iter().map(move |start| format!("{start}{end}")));
                    all.take(MAX_EXAMPLES * 4).collect()
                })
        }
    };
    texts.truncate(MAX_EXAMPLES * 4);
    texts
}

/// The first of `liked` that a class has, or else its first.
fn member(class: &Class, liked: &str) -> char {
    let ranges: Vec<(char, char)> = match class {
        Class::Unicode(class) => class
            .iter()
            .map(|range| (range.start(), range.end()))
            .collect(),
        Class::Bytes(class) => class
            .iter()
            .map(|range| (range.start().into(), range.end().into()))
            .collect(),
    };
    let has = |c: &char| {
        ranges
            .iter()
            .any(|(first, last)| (first..=last).contains(&c))
    };
    liked
        .chars()
        .find(has)
        .or(ranges.first().map(|range| range.0))
        .unwrap_or(' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refused(source: &str) -> Vec<String> {
        let found = comparisons(&code(source)).into_iter();
        found
            .filter(|line| line.leads_to.is_firm())
            .flat_map(|line| line.examples)
            .collect()
    }

    #[test]
    fn a_pattern_is_read_in_the_ways_that_people_write_one() {
        for (source, expected) in [
            (
                "if echo \"$c\" | grep -Eq 'git (reset --hard|clean -f)'; then\nexit 2\nfi",
                &["git reset --hard", "git clean -f"][..],
            ),
            (
                "[[ $c =~ git\\ +push.*--force(?!-with) ]] && exit 2",
                &["git push --force"],
            ),
            (
                "case $f in\n*.pem | migrations/*) exit 2 ;;\nesac",
                &[".pem", "migrations/"],
            ),
            (
                "RISKY = [\n(r\"rm\\s+-[a-z]*r\", \"Never delete a folder.\"),\n]",
                &["rm -r"],
            ),
            (
                "if (/\\bsudo\\s/.test(c)) {\nconsole.error('no sudo');\nprocess.exit(2);\n}",
                &["sudo"],
            ),
        ] {
            assert_eq!(refused(source), expected, "{source}");
        }
    }

    #[test]
    fn comments_messages_commands_and_lists_of_what_is_allowed_are_no_refusals() {
        for source in [
            "# blocks 'rm -rf'\n\"\"\"Stops \"git push --force\".\"\"\"",
            "echo 'try git reset --hard' >&2\nexit 2",
            "trap 'rm -rf \"$tmp\"' EXIT",
            "SAFE_COMMANDS = [\n\"rm -rf dist\",\n]",
            "if [[ $c == *\"sudo\"* ]]; then\necho \"$c\" >>log\nfi\nexit 2",
        ] {
            assert_eq!(refused(source), [""; 0], "{source}");
        }
    }
}
