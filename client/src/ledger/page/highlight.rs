//! Syntax highlighting, reduced to a few classes that the page colours for light and for dark.

use std::path::Path;

use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

/// A class, which is empty for plain text, and the text.
pub type Token = (&'static str, String);

/// After this many lines, the rest of a page's files stay plain. The changed ones come first.
const MAX_LINES: usize = 60_000;
const MAX_UNCHANGED_LINES: usize = 3000;
/// A file with a longer line is generated, and slow to parse.
const MAX_LINE_BYTES: usize = 2000;

/// The first that fits the innermost scope wins.
const CLASSES: [(&str, &str); 15] = [
    ("comment", "c"),
    ("string", "s"),
    ("constant", "n"),
    ("keyword.operator", ""),
    ("keyword", "k"),
    ("storage", "k"),
    ("variable.language", "k"),
    ("entity.name.function", "f"),
    ("support.function", "f"),
    ("support.macro", "f"),
    ("variable.function", "f"),
    ("entity", "t"),
    ("support", "t"),
    ("markup.heading", "f"),
    ("markup.raw", "s"),
];

pub struct Highlighter {
    syntaxes: SyntaxSet,
    classes: Vec<(Scope, &'static str)>,
    lines_left: usize,
}

impl Highlighter {
    pub fn new() -> Self {
        let classes = CLASSES
            .iter()
            .filter_map(|(scope, class)| Some((Scope::new(scope).ok()?, *class)))
            .collect();
        Self {
            syntaxes: two_face::syntax::extra_newlines(),
            classes,
            lines_left: MAX_LINES,
        }
    }

    /// Files that are only cited get less, since a long ledger cites most of a project.
    pub fn turn_to_unchanged(&mut self) {
        self.lines_left = self.lines_left.min(MAX_UNCHANGED_LINES);
    }

    pub fn tokens(&mut self, path: &str, lines: &[&str]) -> Vec<Vec<Token>> {
        self.parse(Path::new(path), lines).unwrap_or_else(|| {
            lines
                .iter()
                .map(|line| vec![("", (*line).to_owned())])
                .collect()
        })
    }

    fn parse(&mut self, path: &Path, lines: &[&str]) -> Option<Vec<Vec<Token>>> {
        let mut names = [path.file_name(), path.extension()].into_iter().flatten();
        let syntax =
            names.find_map(|name| self.syntaxes.find_syntax_by_extension(name.to_str()?))?;
        if lines.iter().any(|line| line.len() > MAX_LINE_BYTES) {
            return None;
        }
        self.lines_left = self.lines_left.checked_sub(lines.len())?;
        let (mut state, mut stack) = (ParseState::new(syntax), ScopeStack::new());
        let parsed = lines.iter().map(|line| {
            let line = format!("{line}\n");
            let changes = state.parse_line(&line, &self.syntaxes).ok()?;
            let mut tokens: Vec<Token> = Vec::new();
            for (text, change) in ScopeRegionIterator::new(&changes, &line) {
                stack.apply(change).ok()?;
                let (class, text) = (self.class(&stack), text.trim_end_matches('\n'));
                match tokens.last_mut() {
                    Some((last, joined)) if *last == class || text.trim().is_empty() => {
                        joined.push_str(text)
                    }
                    _ if text.is_empty() => {}
                    _ => tokens.push((class, text.to_owned())),
                }
            }
            Some(tokens)
        });
        parsed.collect()
    }

    fn class(&self, stack: &ScopeStack) -> &'static str {
        let mut inside_out = stack.as_slice().iter().rev();
        let found = inside_out.find_map(|scope| {
            self.classes
                .iter()
                .find(|(prefix, _)| prefix.is_prefix_of(*scope))
        });
        found.map_or("", |(_, class)| class)
    }
}
