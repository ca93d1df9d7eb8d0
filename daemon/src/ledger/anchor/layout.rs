//! Takes out the tokens that formatters add and remove: trailing commas, optional semicolons, and brackets
//! that only let an expression span lines.

use super::hash;
use super::language::{Family, Language};
use super::symbols::{End, Symbol};
use super::tokens::{self, Kind, Token};

const OPENERS: &[&str] = &["(", "[", "{"];
const CLOSERS: &[&str] = &[")", "]", "}"];
/// A comma that makes a tuple, and so belongs to its line.
const TUPLE: &str = ",)";
/// Brackets after one of these are no call.
const KEYWORDS: &[&str] = &[
    "return", "if", "elif", "else", "while", "for", "in", "import", "assert", "yield", "del",
    "with", "and", "or", "not",
];

pub fn symbols(language: &Language, text: &str) -> Vec<Symbol> {
    let mut tokens = tokens::of(language, text);
    let code: Vec<usize> = (0..tokens.len())
        .filter(|at| tokens[*at].kind != Kind::Comment)
        .collect();
    let mut layout = Layout {
        family: language.family,
        tokens: &mut tokens,
        code,
        dropped: Vec::new(),
    };
    layout.dropped = vec![false; layout.code.len()];
    layout.tidy();
    layout.symbols()
}

struct Layout<'t, 'a> {
    family: Family,
    tokens: &'t mut [Token<'a>],
    /// The tokens that are no comment. Every other index here is one of this list.
    code: Vec<usize>,
    dropped: Vec<bool>,
}

/// A pair of brackets, and what stands directly inside it.
#[derive(Default)]
struct Group {
    open: usize,
    commas: usize,
    has_semicolon: bool,
}

impl<'a> Layout<'_, 'a> {
    fn token(&self, at: usize) -> Option<&Token<'a>> {
        self.code.get(at).map(|at| &self.tokens[*at])
    }

    fn is(&self, at: usize, texts: &[&str]) -> bool {
        self.token(at).is_some_and(|token| token.is(texts))
    }

    fn is_kind(&self, at: usize, kind: Kind) -> bool {
        self.token(at).is_some_and(|token| token.kind == kind)
    }

    /// Whether a statement, an argument or a condition ends with the token at `at`.
    fn is_last(&self, at: usize) -> bool {
        let (Some(own), Some(next)) = (self.token(at), self.token(at + 1)) else {
            return true;
        };
        let goes_on =
            next.line == own.line || next.kind == Kind::Sign || self.family == Family::Python;
        !goes_on || next.kind == Kind::Indent || next.is(&[";", ",", ":"]) || next.is(CLOSERS)
    }

    fn tidy(&mut self) {
        let mut open: Vec<Group> = Vec::new();
        for at in 0..self.code.len() {
            if self.is(at, OPENERS) {
                open.push(Group {
                    open: at,
                    ..Group::default()
                });
            } else if self.is(at, CLOSERS) {
                open.pop()
                    .into_iter()
                    .for_each(|group| self.close(&group, at));
            } else if self.is(at, &[","])
                && self.family == Family::Python
                && open.is_empty()
                && self.is_last(at)
            {
                self.tokens[self.code[at]].text = TUPLE.into();
            } else if self.is(at, &[","]) {
                open.last_mut()
                    .into_iter()
                    .for_each(|group| group.commas += 1);
                let before = at.wrapping_sub(1);
                let follows_brace = self.is(before, &["}"])
                    || self.is(before, &[","])
                    || self.is(before, &[""]) && self.is(before - 1, &["}"]);
                self.dropped[at] |= self.family == Family::Rust && follows_brace;
            } else if self.is(at, &[";"]) {
                open.last_mut()
                    .into_iter()
                    .for_each(|group| group.has_semicolon = true);
                let is_in_loop = open.last().is_some_and(|group| self.is(group.open, &["("]));
                self.dropped[at] = self.family == Family::Script && !is_in_loop;
            } else if self.family == Family::Script {
                self.respell(at);
            }
        }
    }

    fn respell(&mut self, at: usize) {
        let is_key = self.is(at.wrapping_sub(1), &["{", ","]) && self.is(at + 1, &[":"]);
        let returns_nothing = self.is(at, &["return"])
            && self.token(at + 1).is_none_or(|next| {
                next.is(&[";", "}"]) || next.line > self.tokens[self.code[at]].line
            });
        let token = &mut self.tokens[self.code[at]];
        if returns_nothing {
            token.text = "return;".into();
        } else if let Some(name) = token.text.strip_prefix('"').filter(|_| is_key) {
            (token.text, token.kind) = (name.to_owned().into(), Kind::Word);
        }
    }

    fn close(&mut self, group: &Group, close: usize) {
        let (open, before) = (group.open, group.open.wrapping_sub(1));
        let is_call = self.is(before, CLOSERS)
            || self.is(before, &["!", ">"])
            || self.is_kind(before, Kind::Word) && !self.is(before, KEYWORDS);
        let has_trailing_comma = self.is(close - 1, &[","]);
        let may_be_tuple = match self.family {
            Family::Python => {
                self.is(open, if is_call { &["["] } else { &["("] })
                    && !self.is(before, &["import"])
            }
            Family::Rust => self.is(open, &["("]) && !is_call,
            Family::Script | Family::Other => false,
        };
        let is_tuple_of_one = may_be_tuple && has_trailing_comma && group.commas == 1;
        if is_tuple_of_one {
            self.tokens[self.code[close - 1]].text = TUPLE.into();
        } else if has_trailing_comma {
            self.dropped[close - 1] = true;
        }
        if close == open + 1 {
            return;
        }
        let is_idle = match self.family {
            Family::Python | Family::Script if self.is(open, &["("]) && !is_call => {
                self.only_wrap(group, close)
            }
            Family::Rust if self.is(open, &["{"]) => {
                !group.has_semicolon
                    && (self.is(before, &["=>"]) || self.is(before, &["|"]) && self.is_last(close))
            }
            _ => false,
        };
        if !is_idle {
            return;
        }
        (self.dropped[open], self.dropped[close]) = (true, true);
        if self.family == Family::Rust {
            // Without its braces, an arm of a `match` ends in a comma.
            let needs_comma = self.is(before, &["=>"])
                && !self.is(close - 1, &["}"])
                && !self.is(close + 1, &["}"]);
            self.tokens[self.code[close]].text = if needs_comma { "," } else { "" }.into();
            self.dropped[close] = !needs_comma;
        }
    }

    /// Whether round brackets hold a whole expression, or the one parameter of an arrow function.
    fn only_wrap(&self, group: &Group, close: usize) -> bool {
        let (open, before) = (group.open, group.open.wrapping_sub(1));
        if self.is(close + 1, &["=>"]) {
            return close == open + 2;
        }
        let is_comparison = self.is(open.wrapping_sub(2), &["=", "!", "<", ">"]);
        let is_assigned = self.is(before, &["="]) && !is_comparison;
        let begins_statement = self.is_kind(before, Kind::Indent);
        if self.family == Family::Python
            && (begins_statement && self.is(close + 1, &["="])
                || self.is(before, &["for"]) && self.is(close + 1, &["in"]))
        {
            return true;
        }
        let is_whole = if group.commas > 0 {
            let ends_statement =
                self.token(close + 1).is_none() || self.is_kind(close + 1, Kind::Indent);
            self.family == Family::Python
                && ends_statement
                && (is_assigned || self.is(before, &["return", "import", "yield"]))
        } else {
            let words: &[&str] = match self.family {
                Family::Python => &[
                    "return", "if", "elif", "while", "in", "import", "assert", "yield", "del",
                    "with",
                ],
                _ => &["return", "=>"],
            };
            is_assigned
                || begins_statement
                || self.is(before, words)
                || self.is(before, &[",", ":"])
                || self.is(before, OPENERS)
        };
        is_whole && self.is_last(close)
    }

    /// A comma goes with what follows it, after any comment, so that an item is the same whether or not it is the last.
    fn symbols(&self) -> Vec<Symbol> {
        let (mut symbols, mut has_comma, mut at) =
            (Vec::<Symbol>::with_capacity(self.tokens.len()), false, 0);
        for token in self.tokens.iter() {
            let symbol = |hash, end| Symbol {
                hash,
                line: token.line,
                end,
            };
            let own = hash(&token.text).wrapping_add(token.kind as u32);
            if token.kind == Kind::Comment {
                symbols.push(symbol(own, End::Open));
                continue;
            }
            let is_comma = token.is(&[","]);
            if !self.dropped[at] && !is_comma {
                if std::mem::take(&mut has_comma) {
                    symbols.push(symbol(hash(","), End::Comma));
                }
                let mut next = at;
                while self.dropped.get(next + 1) == Some(&true)
                    && !self.is(next + 1, OPENERS)
                    && !self.is(next + 1, &[";", ","])
                {
                    next += 1;
                }
                let is_marked =
                    next > at || self.is(next + 1, &[";", ","]) || self.family == Family::Python;
                let end = match (self.is_last(next), is_marked) {
                    (true, true) => End::Marked,
                    (true, false) => End::Unmarked,
                    (false, _) => End::Open,
                };
                symbols.push(symbol(own, end));
            }
            has_comma |= is_comma && !self.dropped[at];
            at += 1;
        }
        symbols
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hashes(path: &str, text: &str) -> Vec<u32> {
        let language = super::super::language::of(path).unwrap();
        symbols(language, text)
            .iter()
            .map(|symbol| symbol.hash)
            .collect()
    }

    #[test]
    fn a_formatter_changes_nothing() {
        for (path, old, new) in [
            (
                "a.py",
                "x = {'a':1,'it\\'s':u'b'} #note",
                "x = {\n    \"a\": 1,\n    \"it's\": \"b\",\n}  # note",
            ),
            (
                "a.py",
                "if a and \\\n  b:\n  return a, b",
                "if (\n    a\n    and b\n):\n    return (\n        a,\n        b,\n    )",
            ),
            (
                "a.py",
                "from a import b\nf(x)",
                "from a import (\n    b,\n)\nf(\n    x,\n)",
            ),
            (
                "a.py",
                "def f():\n  ''' Does\n  it. '''",
                "def f():\n    \"\"\"Does\n    it.\"\"\"",
            ),
            (
                "a.js",
                "var a = {'b': x => /['\"]/.test(x)}\nreturn",
                "var a = {\n  b: (x) => /['\"]/.test(x),\n};\nreturn;",
            ),
            ("a.ts", "return a && b", "return (\n  a &&\n  b\n);"),
            (
                "a.rs",
                "match a { A => f('a'), B => g::<'b>(), C => h() }",
                "match a {\n A => {\n f('a')\n }\n B => g::<'b>(),\n C => {\n h()\n }\n}",
            ),
            ("a.rs", "f(|x| g(x), 1)", "f(\n |x| {\n g(x)\n },\n 1,\n)"),
            (
                "a.cs",
                "if(a){ F(@\"c:\\\",1); }",
                "if (a)\n{\n    F(@\"c:\\\", 1);\n}",
            ),
        ] {
            assert_eq!(hashes(path, old), hashes(path, new), "{new}");
        }
    }

    #[test]
    fn what_looks_like_layout_and_has_meaning_is_a_change() {
        for (path, old, new) in [
            ("a.py", "x = 'a b'", "x = 'a  b'"),
            ("a.py", "x = (a,)", "x = (a)"),
            ("a.py", "x[a,]", "x[a]"),
            ("a.py", "x = a,", "x = a"),
            ("a.py", "x = ['a', 'b']", "x = ['a' 'b']"),
            ("a.py", "x = (a + b) * c", "x = a + b * c"),
            ("a.py", "x = a == (b or c)", "x = a == b or c"),
            ("a.py", "f((a, b))", "f(a, b)"),
            ("a.py", "assert (a, 'why')", "assert a, 'why'"),
            ("a.py", "if a:\n    b\n    c", "if a:\n    b\nc"),
            ("a.py", "x = b'a'", "x = 'a'"),
            ("a.py", "x = '''a\n  b'''", "x = '''a\nb'''"),
            ("a.py", "check()", "# check()"),
            ("a.js", "return a", "return\na"),
            ("a.js", "x = '${a}'", "x = `${a}`"),
            ("a.js", "x = / +/", "x = /+/"),
            ("a.js", "x = a - -b", "x = a--b"),
            ("a.rs", "{ f() }", "{ f(); }"),
            ("a.rs", "let a = (b,);", "let a = (b);"),
            ("a.cs", "F('a')", "F(\"a\")"),
            ("a.ps1", "echo '$a'", "echo \"$a\""),
        ] {
            assert_ne!(hashes(path, old), hashes(path, new), "{new}");
        }
    }

    #[test]
    fn any_text_gives_symbols_in_the_order_of_its_lines() {
        let pieces = [
            "(", ")", "{", "}", "[", ",", ";", "\n", " ", "'", "\"", "\"\"\"", "`", "\\", "/",
            "/*", "*/", "#", "r", "é", "=>", "=", "|", "@", "return",
        ];
        let mut random = fastrand::Rng::with_seed(16);
        for _ in 0..3000 {
            let text: String = (0..random.usize(..14))
                .map(|_| random.choice(pieces).unwrap())
                .collect();
            for path in ["a.py", "a.js", "a.rs", "a.cs"] {
                let found = symbols(super::super::language::of(path).unwrap(), &text);
                assert!(found.is_sorted_by_key(|symbol| symbol.line), "{text:?}");
                assert!(
                    found
                        .iter()
                        .all(|symbol| (symbol.line as usize) < text.split('\n').count()),
                    "{text:?}"
                );
            }
        }
    }
}
