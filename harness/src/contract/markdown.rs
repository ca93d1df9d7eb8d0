//! Reads a contract from the Markdown that people write. A protection that it cannot read is an error,
//! never an empty list. The guard runs this on every call, so it compiles no regular expression.

use lab_base::shell::pattern::Pattern;

use super::{Ban, Contract, Glob, KEYS, is_command};

type ParseError = (usize, String);

/// A key, and the lines that belong to it.
struct Section<'t> {
    key: &'static str,
    line: usize,
    /// "Never run" is also plain English, and what does not read as patterns under it is advice.
    may_be_advice: bool,
    form: Form,
    /// Its items are not indented under their key.
    is_flat: bool,
    /// Each with its line: the key's own value, list items, table rows and lines of a code block.
    items: Vec<(&'t str, usize)>,
    /// Its paragraphs, which count only if it has no items.
    prose: Vec<(&'t str, usize)>,
}

#[derive(Clone, Copy)]
enum Form {
    /// With its level.
    Heading(usize),
    /// With its indentation.
    Item(usize),
    Label,
}

pub fn parse(text: &str) -> Result<Contract, ParseError> {
    let (mut contract, sections) = (Contract::default(), sections(text));
    for section in &sections {
        contract.keys.push(section.key);
        let telling = |(text, _): &&(&str, usize)| {
            text.contains('`') || text.starts_with(|c: char| c.is_ascii_digit())
        };
        let prose = section
            .prose
            .iter()
            .filter(|_| section.items.is_empty())
            .filter(telling);
        let most = if section.key == "max_turns" {
            1
        } else {
            usize::MAX
        };
        for (value, line) in section.items.iter().chain(prose).take(most) {
            if !section.may_be_advice {
                add(&mut contract, section.key, value, *line)
                    .map_err(|message| (*line, message))?;
            } else if is_plainly_an_entry(section.key, value)
                && add(&mut contract, section.key, value, *line).is_err()
            {
                // One entry that makes no sense does not take the others with it.
                let entries = value.split(", ").filter(|entry| {
                    is_plainly_an_entry(section.key, entry)
                        && !entry.trim_matches('`').contains('`')
                });
                for entry in entries {
                    let _ = add(
                        &mut contract,
                        section.key,
                        &format!("`{}`", entry.trim_matches('`')),
                        *line,
                    );
                }
                contract.never_run = lab_base::distinct(std::mem::take(&mut contract.never_run));
            }
        }
    }
    let is_lost = |section: &&Section| {
        let is_empty = match section.key {
            "max_turns" => false,
            "never_run" => contract.never_run.is_empty(),
            "never_read" => contract.never_read.is_empty(),
            "fair_game" => contract.fair_game.is_empty(),
            _ => contract.hands_off.is_empty(),
        };
        is_empty
            && !section.may_be_advice
            && section.items.is_empty()
            && section.prose.iter().any(|(text, _)| !is_none(text))
    };
    if let Some(section) = sections.iter().find(is_lost) {
        Err((
            section.line,
            format!(
                "{} names no pattern: put each between backticks, or write none",
                section.key
            ),
        ))
    } else if contract.keys.contains(&"max_turns") && contract.max_turns.is_none() {
        Err((1, "max_turns has no number".into()))
    } else if contract.keys.is_empty() {
        Err((1, format!("it has none of the entries {}", KEYS.join(", "))))
    } else {
        Ok(contract)
    }
}

/// Whether a text begins as an entry of that key does, and not as a sentence.
fn is_plainly_an_entry(key: &str, text: &str) -> bool {
    let is_path =
        |word: &str| !word.contains(' ') && word.trim_end_matches('.').contains(['.', '/', '*']);
    text.starts_with('`')
        || if key == "never_run" {
            is_command(text)
        } else {
            text.split([',', ';']).all(|word| is_path(word.trim()))
        }
}

fn sections(text: &str) -> Vec<Section<'_>> {
    let mut sections: Vec<Section> = Vec::new();
    let (mut is_open, mut in_comment, mut in_fence) = (false, false, false);
    for (line, number) in text.lines().zip(1..) {
        let was_in_comment = in_comment;
        in_comment = line
            .rfind("<!--")
            .map_or(in_comment && !line.contains("-->"), |at| {
                !line[at..].contains("-->")
            });
        let line = if was_in_comment {
            ""
        } else {
            line.split("<!--").next().unwrap_or_default()
        };
        let is_fence = line.trim_start().starts_with("```");
        in_fence ^= is_fence;
        if is_fence
            || line
                .chars()
                .all(|c| c.is_whitespace() || "-=|:".contains(c))
        {
            continue;
        }
        for part in entries_of(line) {
            if let Some(section) = Section::opened_by(part, number) {
                sections.push(section);
                is_open = true;
            } else if let Some(section) = sections.last_mut().filter(|_| is_open) {
                is_open = section.take(part, number, in_fence);
            }
        }
    }
    sections
}

/// A line, cut before each key that follows a `;` or a `,`.
fn entries_of(line: &str) -> Vec<&str> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (at, _) in line.match_indices([';', ',']) {
        let next = &line[at + 1..line.floor_char_boundary(at + 40)];
        if entry(&line[start..at]).is_some()
            && entry(next).is_some_and(|(_, value)| !value.is_empty())
        {
            parts.push(&line[start..at]);
            start = at + 1;
        }
    }
    parts.push(&line[start..]);
    parts
}

impl<'t> Section<'t> {
    fn opened_by(line: &'t str, number: usize) -> Option<Self> {
        let (key, value) = entry(line)?;
        let form = match (heading_level(line), without_bullet(line).1) {
            (0, true) => Form::Item(indentation(line)),
            (0, false) => Form::Label,
            (level, _) => Form::Heading(level),
        };
        let items = Some((value, number))
            .into_iter()
            .filter(|_| !value.is_empty())
            .collect();
        Some(Self {
            key,
            line: number,
            may_be_advice: key.starts_with("never")
                && !line
                    .to_lowercase()
                    .replace('-', "_")
                    .replace('\\', "")
                    .contains(key),
            form,
            is_flat: false,
            items,
            prose: Vec::new(),
        })
    }

    /// False if the line ends this section.
    fn take(&mut self, line: &'t str, number: usize, in_fence: bool) -> bool {
        let ((text, is_bullet), level) = (without_bullet(line), heading_level(line));
        let cell = text.strip_prefix('|').map(|row| {
            row.split('|')
                .find(|cell| cell.contains('`'))
                .unwrap_or_default()
        });
        let only_globs = text.starts_with('`') && (!is_bullet || self.items.is_empty());
        let is_item = match self.form {
            _ if level > 0 => {
                return in_fence || matches!(self.form, Form::Heading(own) if level > own);
            }
            _ if cell == Some("") => false,
            Form::Item(depth) if indentation(line) > depth => true,
            Form::Item(_) if is_bullet && (self.is_flat || self.items.is_empty()) => {
                self.is_flat = true;
                is_plainly_an_entry(self.key, text)
            }
            Form::Item(_) => only_globs,
            _ => {
                is_bullet
                    || indentation(line) > 0
                    || only_globs
                    || cell.is_some()
                    || in_fence && !text.contains(':')
            }
        };
        match self.form {
            _ if is_item => self.items.push((cell.unwrap_or(text), number)),
            Form::Item(_) => return false,
            Form::Label if !self.items.is_empty() => return false,
            _ => self.prose.push((text, number)),
        }
        true
    }
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn heading_level(line: &str) -> usize {
    line.trim_start()
        .bytes()
        .take_while(|byte| *byte == b'#')
        .count()
}

fn without_bullet(line: &str) -> (&str, bool) {
    let is_number = |mark: &str| {
        mark.strip_suffix(['.', ')'])
            .is_some_and(|number| number.parse::<u8>().is_ok())
    };
    match line.trim().split_once([' ', '\t']) {
        Some((mark, rest)) if ["-", "*", "+", "•"].contains(&mark) || is_number(mark) => {
            (rest.trim(), true)
        }
        _ => (line.trim(), false),
    }
}

/// `- **Hands-off**: value`, in any case and with any emphasis, or the key alone on its line.
fn entry(line: &str) -> Option<(&'static str, &str)> {
    let item = without_bullet(line).0.trim_matches('|');
    let item = ["[x] ", "[X] ", "[ ] "]
        .iter()
        .find_map(|mark| item.strip_prefix(mark))
        .unwrap_or(item);
    if let Some(key) = KEYS.into_iter().find(|key| {
        item.strip_prefix(key)
            .is_some_and(|rest| rest.starts_with(" `"))
    }) {
        return Some((key, item[key.len()..].trim()));
    }
    let separated = item
        .split_once([':', '=', '：', '—', '–', '|'])
        .or(item.split_once(" - "));
    let (label, value) = separated.unwrap_or((item, ""));
    let words = label.split('(').next()?;
    let name = || {
        words
            .chars()
            .filter(|c| c.is_alphabetic())
            .map(|c| c.to_ascii_lowercase())
    };
    // With its underscore, a word that is one letter off can be nothing else.
    let is_slip = |key: &str| {
        let typed = words.trim_matches([' ', '#', '*', '`']);
        typed.contains('_')
            && typed.len() < 12
            && strsim::osa_distance(&typed.to_lowercase(), key) <= 1
    };
    let key = KEYS
        .into_iter()
        .find(|key| key.chars().filter(|c| *c != '_').eq(name()) || is_slip(key))?;
    let unclosed = ["**", "`"]
        .into_iter()
        .find(|mark| label.matches(mark).count() % 2 == 1);
    Some((
        key,
        unclosed
            .and_then(|mark| value.strip_prefix(mark))
            .unwrap_or(value)
            .trim(),
    ))
}

fn add(contract: &mut Contract, key: &str, value: &str, line: usize) -> Result<(), String> {
    if key != "max_turns" {
        let with_key = |cause| format!("{key}: {cause}");
        let mut value = as_meant(value);
        if key == "never_run" {
            value = with_backticks(&value).map_err(with_key)?;
        }
        let mut texts = globs(&value).map_err(with_key)?;
        if key != "never_run" {
            texts = texts.into_iter().flat_map(apart).collect();
        }
        for text in texts {
            match key {
                "never_run" => contract.never_run.push(Ban {
                    pattern: Pattern::new(text).map_err(with_key)?,
                    text: text.trim().into(),
                    line,
                }),
                "never_read" => contract.never_read.push(Glob::new(text, line)),
                "fair_game" => contract.fair_game.push(Glob::new(text, line)),
                _ => contract.hands_off.push(Glob::new(text, line)),
            }
        }
        return Ok(());
    }
    let word = value
        .split_whitespace()
        .next()
        .unwrap_or_default()
        .trim_matches(['`', '*', '"', '\'', '.', ',', ';']);
    let thousands = value
        .split_whitespace()
        .nth(1)
        .filter(|next| next.len() == 3 && next.parse::<u16>().is_ok());
    let word = thousands.map_or(word.to_owned(), |rest| format!("{word} {rest}"));
    let limit = word.parse().ok().filter(|limit| *limit > 0);
    let limit =
        limit.ok_or_else(|| format!("max_turns must be a whole number above 0, not `{word}`"))?;
    if contract
        .max_turns
        .is_some_and(|(earlier, _)| earlier != limit)
    {
        return Err("max_turns is given twice, with different numbers".into());
    }
    contract.max_turns = Some((limit, line));
    Ok(())
}

/// A list with no backticks, less the punctuation of a sentence and Markdown's escapes, and with `, ` between commands.
fn as_meant(value: &str) -> String {
    if value.contains('`') {
        return value.to_owned();
    }
    let mut list = value
        .split(" - ")
        .next()
        .unwrap_or(value)
        .replace("\",\"", "\", \"");
    if list
        .strip_suffix('.')
        .is_some_and(|rest| !rest.is_empty() && !rest.ends_with(['.', ' ', '/']))
    {
        list.pop();
    }
    if list.starts_with("\\*") || list.contains("/\\*") || list.contains(" \\*") {
        list = list.replace("\\*", "*");
    }
    for joint in [",", "; ", " and ", " y "] {
        let mut parts = list.split(joint);
        let first = parts.next().unwrap_or_default().to_owned();
        list = parts.fold(first, |list, part| {
            list + if is_command(part) { ", " } else { joint } + part
        });
    }
    list
}

/// Several patterns that stand between one pair of backticks.
fn apart(text: &str) -> Vec<&str> {
    let words: Vec<&str> = text
        .split([',', ' '])
        .filter(|word| !word.is_empty())
        .collect();
    let is_pattern =
        |word: &&str| word.contains('*') || word.starts_with('.') || word.ends_with('/');
    let is_a_list = if text.contains(' ') {
        words.iter().all(is_pattern)
    } else {
        words.iter().all(|word| word.contains(['.', '/', '*']))
    };
    if is_a_list && !text.contains(['{', '[']) {
        words
    } else {
        vec![text]
    }
}

/// A list of commands, with those that were typed bare put between backticks.
fn with_backticks(value: &str) -> Result<String, String> {
    let (mut items, mut in_remark) = (Vec::<String>::new(), false);
    for item in value.trim_matches(['[', ']']).split(", ") {
        let item = if value.contains('`') {
            item
        } else {
            item.trim_matches(['"', '“', '”'])
        };
        let is_inside = items.concat().matches('`').count() % 2 == 1;
        let is_bare = !in_remark && !is_inside && !item.contains('`') && !is_none(item);
        if is_bare && is_command(item) && !item.contains(['(', '—']) && !item.contains(": ") {
            items.push(format!("`{item}`"));
        } else if is_bare && item.contains(' ') {
            return Err(format!(
                "cannot tell whether \"{item}\" is a command: put each between backticks, and a remark in brackets"
            ));
        } else {
            items.push(if is_bare {
                format!("`{item}`")
            } else {
                item.to_owned()
            });
        }
        in_remark |= !is_inside
            && item
                .split('`')
                .step_by(2)
                .any(|gap| gap.contains(['(', ':', '—', '–']) || gap.contains(" - "));
    }
    Ok(items.join(", "))
}

fn is_none(text: &str) -> bool {
    ["none", "nothing", "ninguno", "nada", ""].contains(
        &&*text
            .trim_matches(|c: char| !c.is_alphanumeric() && c != '*')
            .to_lowercase(),
    )
}

fn globs(value: &str) -> Result<Vec<&str>, String> {
    let found = if value.contains('`') {
        in_backticks(value)?
    } else {
        bare(value)?
    };
    if let Some(garbled) = found
        .iter()
        .find(|glob| glob.contains(char::REPLACEMENT_CHARACTER))
    {
        return Err(format!(
            "`{garbled}` could match no file: save the contract as UTF-8"
        ));
    }
    match found.iter().find(|glob| glob.starts_with('!')) {
        Some(negated) => Err(format!(
            "`{negated}` is negated: list it under hands_off instead, which wins"
        )),
        None => Ok(found
            .into_iter()
            .filter(|glob| !glob.trim().is_empty())
            .collect()),
    }
}

fn bare(value: &str) -> Result<Vec<&str>, String> {
    let words = value.trim_matches(['[', ']', '(', ')']).split([',', ';']);
    let words = words.map(|glob| glob.trim().trim_matches(['"', '\'', '“', '”', '‘', '’']));
    let words: Vec<&str> = words
        .filter(|glob| *glob == "." || !is_none(glob))
        .collect();
    match words.iter().find(|glob| glob.contains([' ', '{'])) {
        Some(words) => Err(format!(
            "cannot tell the patterns in `{words}`: put each between backticks"
        )),
        None => Ok(words),
    }
}

/// What stands in brackets, or after a colon or a dash, is a remark.
fn in_backticks(value: &str) -> Result<Vec<&str>, String> {
    if value.matches('`').count() % 2 == 1 {
        return Err("a backtick is not closed".into());
    }
    let (mut found, mut brackets, mut pieces) = (Vec::new(), 0, value.split('`'));
    while let Some(gap) = pieces.next() {
        if !found.is_empty()
            && brackets == 0
            && gap.trim_start().starts_with([':', '-', '—', '–', '#'])
        {
            break;
        }
        let is_path = |word: &&str| {
            !word.contains([' ', '(', ')'])
                && word.trim_end_matches('.').contains(['/', '.'])
                && word.contains(char::is_alphabetic)
        };
        found.extend(
            gap.split([',', ';'])
                .map(str::trim)
                .filter(is_path)
                .filter(|_| brackets == 0),
        );
        brackets = (brackets + gap.matches('(').count()).saturating_sub(gap.matches(')').count());
        let Some(quoted) = pieces.next().filter(|_| brackets == 0) else {
            continue;
        };
        let link = gap
            .rsplit([',', ';', ')'])
            .next()
            .unwrap_or_default()
            .trim();
        if !found.is_empty()
            && !["", "and", "or", "y", "e", "o", "&", "+", "/", "|"].contains(&link)
        {
            return Err(format!(
                "cannot tell whether `{quoted}` is a pattern or a remark: put a comma before it, or brackets around it"
            ));
        }
        found.extend(quoted.split(", "));
    }
    Ok(found)
}
