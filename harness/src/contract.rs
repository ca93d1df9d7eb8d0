//! `goal-contract.md`: where the agent may write, and for how long it may run.

use std::path::Path;

use crate::Unreadable;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Contract {
    pub fair_game: Vec<Glob>,
    pub hands_off: Vec<Glob>,
    /// The limit and its line.
    pub max_turns: Option<(u32, usize)>,
    /// The keys that are there, even with an empty list.
    pub keys: Vec<&'static str>,
}

/// A pattern over paths from the project's root. It also covers everything below what it matches, and
/// without a `/` it matches at any depth.
#[derive(Debug, Clone, PartialEq)]
pub struct Glob {
    pub text: String,
    pub line: usize,
}

pub const KEYS: [&str; 3] = ["fair_game", "hands_off", "max_turns"];

impl Glob {
    pub fn new(typed: &str, line: usize) -> Self {
        let text = typed.trim().replace('\\', "/");
        Self { text: text.strip_prefix("./").map_or(text.clone(), |rest| format!("/{rest}")), line }
    }

    /// The pattern without the marks that only say where it applies.
    pub fn body(&self) -> &str {
        match self.text.trim_matches('/') {
            "" | "." => "**",
            body => body,
        }
    }

    pub fn matches(&self, path: &str, ignore_case: bool) -> bool {
        let fold = |text: &str| if ignore_case { text.to_lowercase() } else { text.to_owned() };
        let (body, path) = (fold(self.body().trim_end_matches("/**")), fold(path));
        let anywhere = !self.text.trim_end_matches('/').contains('/');
        // Brackets are also part of real names, such as app/[id]/page.tsx.
        let is = |candidate: &str| {
            candidate == body || fast_glob::glob_match(body.trim_start_matches('!'), candidate)
        };
        if anywhere {
            path.split('/').any(is)
        } else {
            path.match_indices('/').map(|(at, _)| &path[..at]).chain([path.as_str()]).any(is)
        }
    }

    /// The part before the first wildcard, up to a whole folder.
    pub fn fixed_prefix(&self) -> &str {
        let body = self.body();
        body.find(['*', '?', '[', '{'])
            .map_or(body, |at| body[..at].rsplit_once('/').map_or("", |(folder, _)| folder))
    }
}

impl Contract {
    pub fn read(root: &Path, file: &str) -> Result<Self, Unreadable> {
        Self::parse(&crate::read(root, file)?).map_err(|(line, message)| Unreadable {
            file: file.into(),
            line,
            message,
        })
    }

    /// A list may stand on its key's line or in the items under it. Fails with a line and a cause.
    pub fn parse(text: &str) -> Result<Self, (usize, String)> {
        let mut contract = Self::default();
        // The key whose list may go on, how far it is indented, and whether its own line held a value.
        let mut open: Option<(&str, Option<usize>, bool)> = None;
        let mut in_comment = false;
        for (line, number) in text.lines().zip(1..) {
            let was_in_comment = in_comment;
            in_comment = line
                .rfind("<!--")
                .map_or(in_comment && !line.contains("-->"), |at| !line[at..].contains("-->"));
            let line = if was_in_comment { "" } else { line.split("<!--").next().unwrap_or_default() };
            let indent = line.len() - line.trim_start().len();
            let (item, is_item) = without_bullet(line);
            let (key, value) = match (entry(line), open) {
                (Some((key, value)), _) => {
                    contract.keys.push(key);
                    open = Some((key, is_item.then_some(indent), !value.is_empty()));
                    (key, value)
                }
                _ if item.is_empty() => continue,
                (None, Some((key, depth, filled))) => {
                    let nested = depth.map_or(is_item || indent > 0, |depth| indent > depth);
                    let only_globs = item.starts_with('`') && (!is_item || !filled);
                    if !nested && !only_globs || key == "max_turns" && contract.max_turns.is_some() {
                        open = open.filter(|_| depth.is_none() && !filled && !item.starts_with('#'));
                        continue;
                    }
                    (key, item)
                }
                (None, None) => continue,
            };
            contract.add(key, value, number).map_err(|message| (number, message))?;
        }
        if contract.keys.contains(&"max_turns") && contract.max_turns.is_none() {
            return Err((1, "max_turns has no number".into()));
        }
        if contract.keys.is_empty() {
            return Err((1, "it has no fair_game, hands_off or max_turns entry".into()));
        }
        Ok(contract)
    }

    fn add(&mut self, key: &str, value: &str, line: usize) -> Result<(), String> {
        match key {
            _ if value.is_empty() => {}
            "max_turns" => {
                let word = value
                    .split_whitespace()
                    .next()
                    .unwrap_or_default()
                    .trim_matches(['`', '*', '"', '\'', '.', ',', ';']);
                let limit = word.parse().ok().filter(|limit| *limit > 0);
                let limit =
                    limit.ok_or_else(|| format!("max_turns must be a whole number above 0, not `{word}`"))?;
                if self.max_turns.is_some_and(|(earlier, _)| earlier != limit) {
                    return Err("max_turns is given twice, with different numbers".into());
                }
                self.max_turns = Some((limit, line));
            }
            _ => {
                let list = if key == "fair_game" { &mut self.fair_game } else { &mut self.hands_off };
                list.extend(
                    globs(value)
                        .map_err(|cause| format!("{key}: {cause}"))?
                        .into_iter()
                        .map(|glob| Glob::new(glob, line)),
                );
            }
        }
        Ok(())
    }

    pub fn forbidding(&self, path: &str, ignore_case: bool) -> Option<&Glob> {
        self.hands_off.iter().find(|glob| glob.matches(path, ignore_case))
    }

    /// With no `fair_game`, every path is. A bare name there opens that file at the root, and no namesake below.
    pub fn is_fair(&self, path: &str, ignore_case: bool) -> bool {
        let opens = |glob: &Glob| match glob.text.starts_with('*') {
            true => glob.matches(path, ignore_case),
            false => Glob::new(&format!("/{}", glob.body()), glob.line).matches(path, ignore_case),
        };
        self.fair_game.is_empty() || self.fair_game.iter().any(opens)
    }
}

fn without_bullet(line: &str) -> (&str, bool) {
    match line.trim().split_once([' ', '\t']) {
        Some((mark, rest))
            if ["-", "*", "+", "•"].contains(&mark)
                || mark.trim_end_matches(['.', ')']).parse::<u8>().is_ok() =>
        {
            (rest.trim(), true)
        }
        _ => (line.trim(), false),
    }
}

/// `- **Hands-off**: value`, in any case and with any emphasis, or the key as a heading.
fn entry(line: &str) -> Option<(&'static str, &str)> {
    let (item, _) = without_bullet(line);
    let (label, value) = item.split_once([':', '=', '：']).or(item.starts_with('#').then_some((item, "")))?;
    let name: String =
        label.split('(').next()?.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
    let key = KEYS.into_iter().find(|key| key.replace('_', "") == name)?;
    let unclosed = ["**", "`"].into_iter().find(|mark| label.matches(mark).count() % 2 == 1);
    Some((key, unclosed.and_then(|mark| value.strip_prefix(mark)).unwrap_or(value).trim()))
}

fn globs(value: &str) -> Result<Vec<&str>, String> {
    let found: Vec<&str> = if value.contains('`') {
        if value.matches('`').count() % 2 == 1 {
            return Err("a backtick is not closed".into());
        }
        value.split('`').skip(1).step_by(2).flat_map(|span| span.split(", ")).collect()
    } else {
        let bare = value
            .trim_matches(['[', ']', '(', ')'])
            .split([',', ';'])
            .map(|glob| glob.trim().trim_matches(['"', '\'', '“', '”', '‘', '’']));
        let bare: Vec<&str> = bare
            .filter(|glob| !["none", "nothing", "ninguno", "nada", "-"].contains(&&*glob.to_lowercase()))
            .collect();
        if let Some(words) = bare.iter().find(|glob| glob.contains([' ', '{'])) {
            return Err(format!("cannot tell the patterns in `{words}`: put each between backticks"));
        }
        bare
    };
    if let Some(garbled) = found.iter().find(|glob| glob.contains(char::REPLACEMENT_CHARACTER)) {
        return Err(format!("`{garbled}` could match no file: save the contract as UTF-8"));
    }
    match found.iter().find(|glob| glob.starts_with('!')) {
        Some(negated) => Err(format!("`{negated}` is negated: list it under hands_off instead, which wins")),
        None => Ok(found.into_iter().filter(|glob| !glob.trim().is_empty()).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_contract_reads_the_same_however_it_is_typed() {
        for text in [
            "- fair_game: `src/**`, `a.md`\n- hands_off: `src/gen/**`\n- max_turns: 12\n- Done when `cargo test` passes",
            "* **Fair game:** `src/**`; `a.md`\r\n\r\n* **HANDS-OFF**: `src\\gen\\**`\r\n* Max_Turns = `12`.",
            "- fair_game:\n  - `src/**`\n\n  - `a.md` (notes)\n- hands_off:\n  - src/gen/**\n- max_turns: 12 responses",
            "## Fair game\nThese:\n- `src/**`\n- `a.md`\n## Hands off\n- `src/gen/**`\n## Max turns\n- 12\n## Notes\n- `x`",
            "fair_game: [src/**, \"a.md\"]\n<!--\nhands_off: `old`\n-->\nhands_off: “src/gen/**”\nmax_turns: 12\n\nSee `x`.",
            "- fair_game: `src/**`,\n  `a.md`\n- `hands_off`: `src/gen/**`\n- max_turns: 12",
        ] {
            let contract = Contract::parse(text).unwrap_or_else(|error| panic!("{text}: {error:?}"));
            let texts =
                |globs: &[Glob]| globs.iter().map(|glob| glob.text.clone()).collect::<Vec<_>>().join(" ");
            let read =
                (texts(&contract.fair_game), texts(&contract.hands_off), contract.max_turns.unwrap().0);
            assert_eq!(read, ("src/** a.md".into(), "src/gen/**".into(), 12), "{text}");
        }
    }

    #[test]
    fn an_ambiguous_contract_names_the_cause() {
        for (text, line, cause) in [
            ("x\n- max_turns: 1,000", 2, "not `1,000`"),
            ("- max_turns: 0", 1, "above 0"),
            ("- max_turns:", 1, "no number"),
            ("- max_turns: 1\n- max_turns: 2", 2, "twice"),
            ("- hands_off: `a", 1, "not closed"),
            ("- hands_off: the generated code", 1, "between backticks"),
            ("- fair_game: `src/**`, `!src/gen`", 1, "negated"),
            ("- hands_off: `se\u{fffd}ales/**`", 1, "UTF-8"),
            ("Be careful.", 1, "no fair_game"),
        ] {
            let (at, message) = Contract::parse(text).unwrap_err();
            assert!(at == line && message.contains(cause), "{text}: {at} {message}");
        }
    }

    #[test]
    fn globs_cover_what_people_expect() {
        let contract = Contract::parse(
            "fair_game: `src`, `notes.md`, `*.txt`\nhands_off: `.env`, `app/[id]/**`, `./a/*.{c,h}`",
        )
        .unwrap();
        for (path, fair, forbidden) in [
            ("src/a/b.rs", true, false),
            ("lib/src/b.rs", false, false),
            ("srcs/b.rs", false, false),
            ("notes.md", true, false),
            ("x/notes.md", false, false),
            ("x/y.txt", true, false),
            ("src/.env", true, true),
            ("app/[id]/page.tsx", false, true),
            ("a/x.h", false, true),
            ("b/a/x.h", false, false),
        ] {
            assert_eq!(
                (contract.is_fair(path, false), contract.forbidding(path, false).is_some()),
                (fair, forbidden),
                "{path}"
            );
        }
        assert!(contract.forbidding(".ENV", true).is_some() && contract.forbidding(".ENV", false).is_none());
    }
}
