//! Source text as tokens. Stored fingerprints depend on how it is cut.

use std::borrow::Cow;

use super::language::{Family, Language};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Word,
    Sign,
    /// A string, or one line of a long one.
    Text,
    /// A word of a comment or of a docstring.
    Comment,
    /// Begins a statement of Python. Its text is a space for each level.
    Indent,
}

#[derive(Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: Cow<'a, str>,
    /// Counted from 0.
    pub line: u32,
}

impl Token<'_> {
    /// Whether it is one of these words or signs.
    pub fn is(&self, texts: &[&str]) -> bool {
        matches!(self.kind, Kind::Word | Kind::Sign) && texts.contains(&&*self.text)
    }
}

pub fn of<'a>(language: &'a Language, text: &'a str) -> Vec<Token<'a>> {
    let mut lexer = Lexer {
        language,
        rest: text,
        line: 0,
        depth: 0,
        indents: vec![0],
        tokens: Vec::with_capacity(text.len() / 4),
    };
    lexer.indent();
    while let Some(next) = lexer.rest.chars().next() {
        lexer.step(next);
    }
    lexer.tokens
}

struct Lexer<'a> {
    language: &'a Language,
    rest: &'a str,
    line: u32,
    /// Of open brackets.
    depth: u32,
    /// The widths of Python's open blocks.
    indents: Vec<usize>,
    tokens: Vec<Token<'a>>,
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

impl<'a> Lexer<'a> {
    fn step(&mut self, next: char) {
        let (language, rest) = (self.language, self.rest);
        if next == '\n' {
            self.take(1);
            self.line += 1;
            self.indent();
        } else if next.is_whitespace() || next == '\u{feff}' {
            self.take(next.len_utf8());
        } else if is_in_word(next) {
            self.word();
        } else if let Some((open, close)) = language.block_comment
            && rest.starts_with(open)
        {
            self.take(open.len());
            let body = self.take(self.rest.find(close).unwrap_or(self.rest.len()));
            self.take(close.len().min(self.rest.len()));
            self.comment(body, "*");
        } else if let Some(mark) = language
            .line_comment
            .iter()
            .find(|mark| rest.starts_with(**mark))
        {
            let body = self.take(self.own_line().len());
            self.comment(body, mark);
        } else if next == '\\' && self.own_line().trim_end() == "\\" {
            self.take((self.own_line().len() + 1).min(rest.len()));
            self.line += 1;
        } else if !self.string("") && !self.pattern() {
            match next {
                '(' | '[' | '{' => self.depth += 1,
                ')' | ']' | '}' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            let is_pair = ["++", "--", "=>"].iter().any(|pair| rest.starts_with(pair));
            let sign = self.take(if is_pair { 2 } else { next.len_utf8() });
            self.push(Kind::Sign, sign);
        }
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    fn own_line(&self) -> &'a str {
        self.rest.split('\n').next().unwrap_or_default()
    }

    fn push(&mut self, kind: Kind, text: impl Into<Cow<'a, str>>) {
        self.tokens.push(Token {
            kind,
            text: text.into(),
            line: self.line,
        });
    }

    /// The level counts and not the width, so two spaces may become four.
    fn indent(&mut self) {
        if self.language.family != Family::Python || self.depth > 0 {
            return;
        }
        let line = self.own_line();
        let code = line.trim_start();
        if code.is_empty() || code.starts_with('#') {
            return;
        }
        let width = line.len() - code.len();
        self.indents.retain(|open| *open < width);
        self.indents.push(width);
        self.push(Kind::Indent, " ".repeat(self.indents.len()));
    }

    fn word(&mut self) {
        let word = self.take(
            self.rest
                .find(|c| !is_in_word(c))
                .unwrap_or(self.rest.len()),
        );
        let is_prefix = word.len() <= 2
            && word.chars().all(|c| "rbufRBUF".contains(c))
            && matches!(self.language.family, Family::Python | Family::Rust);
        if is_prefix && self.string(word) {
            return;
        }
        if word.starts_with(|c: char| c.is_ascii_digit()) {
            self.push(Kind::Word, word.to_ascii_lowercase());
        } else {
            self.push(Kind::Word, word);
        }
    }

    /// Only the words count, so a comment may be wrapped anew.
    fn comment(&mut self, body: &'a str, mark: &str) {
        for line in body.split_inclusive('\n') {
            let words = line.trim_start().trim_start_matches(|c| mark.contains(c));
            for word in words.split_whitespace() {
                self.push(Kind::Comment, word);
            }
            self.line += u32::from(line.ends_with('\n'));
        }
    }

    /// Takes the string that begins here, if one does.
    fn string(&mut self, prefix: &str) -> bool {
        let (language, rest) = (self.language, self.rest);
        let is_raw = language.family == Family::Rust && prefix.contains('r');
        let hashes = if is_raw {
            rest.len() - rest.trim_start_matches('#').len()
        } else {
            0
        };
        let opened = &rest[hashes..];
        if !opened.starts_with(['"', '\'', '`']) {
            return false;
        }
        let is_verbatim =
            opened.starts_with('"') && self.tokens.last().is_some_and(|last| last.is(&["@"]));
        let long = language
            .long_quotes
            .iter()
            .find(|quote| opened.starts_with(**quote));
        let quote = long
            .filter(|_| !is_verbatim)
            .copied()
            .unwrap_or(&opened[..1]);
        let close = format!("{quote}{}", &rest[..hashes]);
        let inside = &opened[quote.len()..];
        let escapes = !(is_raw || is_verbatim || quote == "`" && language.family != Family::Script);
        let Some(length) = closing(inside, &close, escapes, long.is_some() || is_verbatim) else {
            return false;
        };
        let body = &inside[..length];
        let is_lifetime = language.family == Family::Rust
            && quote == "'"
            && body.chars().count() > 1
            && !body.starts_with('\\');
        if is_lifetime {
            return false;
        }
        self.take(hashes + quote.len() + length + close.len());
        let is_docstring = quote.len() == 3
            && self
                .tokens
                .last()
                .is_some_and(|last| last.kind == Kind::Indent);
        if is_docstring {
            self.comment(body, "");
            return true;
        }
        let quote = if language.quotes_are_alike && quote != "`" {
            "\""
        } else {
            quote
        };
        let mut start = prefix.to_ascii_lowercase().replace('u', "") + quote;
        for line in body.split('\n') {
            let mut text = line.trim_end_matches('\r').to_owned();
            if language.quotes_are_alike && !prefix.contains(['r', 'R']) && text.contains('\\') {
                text = text.replace("\\'", "'").replace("\\\"", "\"");
            }
            self.push(Kind::Text, std::mem::take(&mut start) + &text);
            self.line += 1;
        }
        self.line -= 1;
        true
    }

    /// Takes a regular expression of JavaScript, if one begins here.
    fn pattern(&mut self) -> bool {
        let Some(inside) = self.rest.strip_prefix('/') else {
            return false;
        };
        let expects_value =
            |last: &Token| last.is(&["(", ",", "=", ":", "[", "!", "&", "|", "?", "=>", "return"]);
        if self.language.family != Family::Script || !self.tokens.last().is_some_and(expects_value)
        {
            return false;
        }
        let Some(length) = closing(inside, "/", true, false) else {
            return false;
        };
        let pattern = self.take(length + 2);
        self.push(Kind::Text, pattern);
        true
    }
}

/// Where `close` first stands in `text`.
fn closing(text: &str, close: &str, escapes: bool, spans_lines: bool) -> Option<usize> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    while at < bytes.len() && (spans_lines || bytes[at] != b'\n') {
        if bytes[at..].starts_with(close.as_bytes()) {
            return Some(at);
        }
        let is_escape =
            escapes && bytes[at] == b'\\' && (spans_lines || bytes.get(at + 1) != Some(&b'\n'));
        at += 1 + usize::from(is_escape);
    }
    None
}
