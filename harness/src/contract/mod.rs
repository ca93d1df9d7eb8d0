//! `goal-contract.md`: where the agent may write, and for how long it may run.

mod markdown;

use std::path::Path;

use lab_base::file::Unreadable;

/// What a goal contract allows.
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

/// The entries that a contract can have.
pub const KEYS: [&str; 3] = ["fair_game", "hands_off", "max_turns"];

impl Glob {
    /// A pattern as it is typed at a line.
    pub fn new(typed: &str, line: usize) -> Self {
        let text = typed.trim().replace('\\', "/");
        Self {
            text: text
                .strip_prefix("./")
                .map_or(text.clone(), |rest| format!("/{rest}")),
            line,
        }
    }

    /// The pattern without the marks that only say where it applies.
    pub fn body(&self) -> &str {
        match self.text.trim_matches('/') {
            "" | "." => "**",
            body => body,
        }
    }

    /// Whether it covers a path from the project's root.
    pub fn matches(&self, path: &str, ignore_case: bool) -> bool {
        let fold = |text: &str| {
            if ignore_case {
                text.to_lowercase()
            } else {
                text.to_owned()
            }
        };
        let (body, path) = (fold(self.body().trim_end_matches("/**")), fold(path));
        let anywhere = !self.text.trim_end_matches('/').contains('/');
        // Brackets are also part of real names, such as app/[id]/page.tsx.
        let is = |candidate: &str| {
            candidate == body || lab_base::wildcard::matches_path(&body, candidate)
        };
        if anywhere {
            path.split('/').any(is)
        } else {
            path.match_indices('/')
                .map(|(at, _)| &path[..at])
                .chain([path.as_str()])
                .any(is)
        }
    }

    /// The part before the first wildcard, up to a whole folder.
    pub fn fixed_prefix(&self) -> &str {
        let body = self.body();
        body.find(['*', '?', '[', '{']).map_or(body, |at| {
            body[..at].rsplit_once('/').map_or("", |(folder, _)| folder)
        })
    }
}

impl Contract {
    /// Reads the contract `file` of the project at `root`.
    pub fn read(root: &Path, file: &str) -> Result<Self, Unreadable> {
        Self::parse(&lab_base::file::read(root, file)?).map_err(|(line, message)| Unreadable {
            file: file.into(),
            line,
            message,
        })
    }

    /// Fails with a line and a cause.
    pub fn parse(text: &str) -> Result<Self, (usize, String)> {
        markdown::parse(text)
    }

    /// The `hands_off` pattern that covers a path.
    pub fn forbidding(&self, path: &str, ignore_case: bool) -> Option<&Glob> {
        self.hands_off
            .iter()
            .find(|glob| glob.matches(path, ignore_case))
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
            "- fair_game: `src/**` for code, a.md; hands_off: `src/gen/**` (run `make`); max_turns: 12",
            "**Fair game**\n- `src/**`: see `x`\n- `a.md`\n\nStart in:\n- `y`\n\n- hands_off — `src/gen/**`\n- max_turns: 12",
            "Fair game\n---\n| Path | Why |\n|-|-|\n| `src/**` | `x` |\n| `a.md` | |\n## 2. hands_off\nNever edit `src/gen/**`.\n## Max turns\n12",
            "## fair_game\n```\nsrc/**\na.md\n```\n## hands_off\nSee `x`.\n### Generated\n- `src/gen/**`\n## Limits\n- `y`\n- max_turns: 12",
            "```yaml\nfair_game:\n  - src/**\n  - a.md\nhands_off: [src/gen/**]\nmax_turns: 12\n```",
        ] {
            let contract =
                Contract::parse(text).unwrap_or_else(|error| panic!("{text}: {error:?}"));
            let texts = |globs: &[Glob]| {
                globs
                    .iter()
                    .map(|glob| glob.text.clone())
                    .collect::<Vec<_>>()
                    .join(" ")
            };
            let read = (
                texts(&contract.fair_game),
                texts(&contract.hands_off),
                contract.max_turns.unwrap().0,
            );
            assert_eq!(
                read,
                ("src/** a.md".into(), "src/gen/**".into(), 12),
                "{text}"
            );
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
            (
                "x\n## Hands off\nThe generated code.",
                2,
                "names no pattern",
            ),
            ("- fair_game: `src/**` except `src/gen`", 1, "a remark"),
            ("Be careful.", 1, "no fair_game"),
        ] {
            let (at, message) = Contract::parse(text).unwrap_err();
            assert!(
                at == line && message.contains(cause),
                "{text}: {at} {message}"
            );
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
                (
                    contract.is_fair(path, false),
                    contract.forbidding(path, false).is_some()
                ),
                (fair, forbidden),
                "{path}"
            );
        }
        assert!(
            contract.forbidding(".ENV", true).is_some()
                && contract.forbidding(".ENV", false).is_none()
        );
    }
}
