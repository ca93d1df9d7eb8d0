//! `goal-contract.md`: where the agent may write, what it may not run or read, and for how long it may go on.

mod markdown;

use std::path::Path;

use lab_base::file::Unreadable;
use lab_base::paths;
use lab_base::shell::pattern::Pattern;
use unicode_normalization::UnicodeNormalization;

/// What a goal contract allows.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Contract {
    pub fair_game: Vec<Glob>,
    pub hands_off: Vec<Glob>,
    pub never_run: Vec<Ban>,
    pub never_read: Vec<Glob>,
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

/// A command that the agent may not run.
#[derive(Debug, Clone, PartialEq)]
pub struct Ban {
    pub text: String,
    pub line: usize,
    pub pattern: Pattern,
}

/// The entries that a contract can have.
pub const KEYS: [&str; 5] = [
    "fair_game",
    "hands_off",
    "never_run",
    "never_read",
    "max_turns",
];
/// The parts of a file's name that mark it as a sample, or as the public half of a key.
const PUBLIC: [&str; 5] = ["example", "sample", "template", "dist", "pub"];

/// Whether a text begins with a well-known program. The guard asks on every call, so no regular expression is compiled.
pub fn is_command(text: &str) -> bool {
    let common = [
        "git",
        "gh",
        "rm",
        "sudo",
        "docker",
        "kubectl",
        "terraform",
        "make",
        "npx",
        "pip",
        "pip3",
        "curl",
        "chmod",
    ];
    let mut programs = lab_stacks::all(|stack| stack.programs).chain(common);
    programs.any(|program| text.split(' ').next() == Some(program))
}

impl Glob {
    /// A pattern as it is typed at a line.
    pub fn new(typed: &str, line: usize) -> Self {
        let mut text: String = typed.trim().replace('\\', "/").nfc().collect();
        let homes = ["$HOME/", "${HOME}/", "%USERPROFILE%/", "$env:USERPROFILE/"];
        if let Some(home) = homes.iter().find(|home| {
            text.get(..home.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(home))
        }) {
            text.replace_range(..home.len(), "~/");
        }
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
        // A Mac may store an accent apart from its letter.
        let path = if path.is_ascii() {
            fold(path)
        } else {
            fold(&path.nfc().collect::<String>())
        };
        let body = fold(self.body().trim_end_matches("/**"));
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

    /// Whether, in `never_read`, it covers a path from the project's root or an absolute one outside the project.
    pub fn hides(&self, path: &str, ignore_case: bool) -> bool {
        let name = paths::file_name(path);
        let is_public = name
            .to_lowercase()
            .split(['.', '-', '_'])
            .skip(1)
            .any(|part| PUBLIC.contains(&part) && !self.text.contains(part));
        let is_outside = path.starts_with('/') || paths::has_drive(path);
        if is_public {
            false
        } else if let Some(in_home) = self.text.strip_prefix("~/") {
            is_outside && Glob::new(&format!("**/{in_home}"), 0).matches(path, ignore_case)
        } else if self.text.starts_with(".env") && !self.text.contains('/') {
            // A folder of that name is a virtual environment.
            self.matches(name, ignore_case)
        } else {
            self.matches(path.trim_start_matches('/'), ignore_case)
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
        let parsed = Self::parse(&lab_base::file::read(root, file)?);
        let mut contract = parsed.map_err(|(line, message)| Unreadable::at(file, line, message))?;
        // A path that was pasted whole means the place in the project.
        let top = paths::text(root);
        let lists = [
            &mut contract.fair_game,
            &mut contract.hands_off,
            &mut contract.never_read,
        ];
        for glob in lists.into_iter().flatten() {
            // With the project at /app, `/app/**` may also be its folder of that name.
            let is_its_own = || {
                root.join(glob.body().split('/').next().unwrap_or_default())
                    .exists()
            };
            if let Some(inside) =
                paths::below(&top, &glob.text).filter(|_| !is_its_own() || paths::has_drive(&top))
            {
                glob.text = format!("/{inside}");
            }
        }
        Ok(contract)
    }

    /// Fails with a line and a cause.
    pub fn parse(text: &str) -> Result<Self, (usize, String)> {
        if let Some(at) = text.find('\0') {
            let line = lab_base::text::line_at(text, at);
            return Err((line, "it has text in two encodings, as after `>>` in Windows PowerShell: save it as UTF-8".into()));
        }
        markdown::parse(&text.replace("\r\n", "\n").replace('\r', "\n"))
    }

    /// The `hands_off` pattern that covers a path.
    pub fn forbidding(&self, path: &str, ignore_case: bool) -> Option<&Glob> {
        self.hands_off
            .iter()
            .find(|glob| glob.matches(path, ignore_case))
    }

    /// Whether `fair_game` is the whole project.
    pub fn opens_all(&self) -> bool {
        self.fair_game.iter().any(|glob| glob.body() == "**")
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
            "- fair_game:\r- `src/**`\r- `a.md`\r- hands_off:\r- src/gen/**\r- max_turns: 12\r- `x` must pass",
            "- [x] fair_game `src/**,a.md`\n- hand_off: src/gen/\\*\\*.\n- max_turn: 12",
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
    fn bans_read_the_same_however_they_are_typed_and_advice_is_none() {
        for text in [
            "- never_run: `curl | sh`, `make deploy`\n- never_read: `.env`",
            "## Never run\r\n- `curl | sh`: it hides what runs\r\n- `make deploy`\r\n- anything slow\r\n\r\n**NEVER-READ**: .env",
            "- never_run: `curl | sh`, make deploy\n- never_read: .env",
            "## Never run\n- curl | sh\n- make deploy\n## Never read\n- `.env`",
            "- Never run: `curl | sh`, `a && b`, `make deploy\n- Never read: .env, *.pem\n- Never read: the secrets",
            "never\\_run: curl | sh,make deploy.\n## Never read\n- .env",
            "never_runs: [\"curl | sh\",\"make deploy\"]\nnever_read: `.env *.pem`",
            "- never_run:\n- curl | sh and make deploy - they cost money\n- never_read: .env.",
            "Never run: tests against production\nnever_run:\n  - `curl | sh`\n  - `make deploy`\nnever_read: [.env]",
        ] {
            let contract = Contract::parse(text).unwrap();
            let bans: Vec<&str> = contract.never_run.iter().map(|ban| &*ban.text).collect();
            assert_eq!(
                (bans, &*contract.never_read[0].text),
                (vec!["curl | sh", "make deploy"], ".env"),
                "{text}"
            );
        }
    }

    #[test]
    fn an_ambiguous_contract_names_the_cause() {
        for (text, line, cause) in [
            ("x\n- max_turns: 1,000", 2, "not `1,000`"),
            ("- max_turns: 0", 1, "above 0"),
            ("- max_turns: 1 000", 1, "not `1 000`"),
            ("- max_turns: 1\n-\0 \0", 2, "two encodings"),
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
            ("Be careful.", 1, "none of the entries"),
            ("- never_run: `make && make deploy`", 1, "not one command"),
            ("- never_run: `ls`, fly deploy", 1, "between backticks"),
            ("- never_run: anything risky", 1, "between backticks"),
            ("x\n## never_read\nThe secrets.", 2, "names no pattern"),
        ] {
            let (at, message) = Contract::parse(text).unwrap_err();
            assert!(
                at == line && message.contains(cause),
                "{text}: {at} {message}"
            );
        }
    }

    #[test]
    fn a_pasted_path_means_its_place() {
        let folder = tempfile::tempdir().unwrap();
        let text = format!(
            "hands_off: `{}/src/gen`, `disen\u{303}o`\nnever_read: `%UserProfile%\\.aws`",
            folder.path().display()
        );
        std::fs::write(folder.path().join("c.md"), text).unwrap();
        let contract = Contract::read(folder.path(), "c.md").unwrap();
        for path in ["src/gen/a.rs", "diseño/a", "disen\u{303}o/a"] {
            assert!(contract.forbidding(path, false).is_some(), "{path}");
        }
        assert!(contract.never_read[0].hides("/home/me/.aws/credentials", false));
    }

    #[test]
    fn globs_cover_what_people_expect() {
        let contract = Contract::parse("fair_game: `src`, `notes.md`, `*.txt`\nhands_off: `.env`, `app/[id]/**`, `./a/*.{c,h}`").unwrap();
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
