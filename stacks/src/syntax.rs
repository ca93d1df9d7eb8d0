//! Just enough of the syntax that C# and TypeScript share to find the call that an error is about.

use lab_base::pattern;

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    offset: usize,
}

impl Token<'_> {
    pub fn is_name(&self) -> bool {
        self.text
            .starts_with(|c: char| c.is_alphabetic() || c == '_')
    }
}

/// Names, literals and single marks. Comments are dropped, and the holes of `$"…{x}…"` count as code.
pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let mut found = Vec::new();
    scan(text, 0, &mut found);
    found
}

fn scan<'a>(text: &'a str, base: usize, found: &mut Vec<Token<'a>>) {
    let token = pattern!(
        r#"(?s)//[^\n]*|/\*.*?\*/|""".*?"""|@"(?:[^"]|"")*"|\$?"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|\d[\w]*(?:\.\d\w*)?|\w+|=>|\S"#
    );
    for piece in token
        .find_iter(text)
        .filter(|piece| !piece.as_str().starts_with("//") && !piece.as_str().starts_with("/*"))
    {
        let (text, offset) = (piece.as_str(), base + piece.start());
        if text.starts_with("$\"") {
            found.push(Token {
                text: "\"\"",
                offset,
            });
            pattern!(r"\{[^{}]*\}")
                .find_iter(text)
                .for_each(|hole| scan(hole.as_str(), offset + hole.start(), found));
        } else {
            found.push(Token { text, offset });
        }
    }
}

/// The token at a compiler's line and column, which count from 1, the column in UTF-16 units.
pub fn index_at(text: &str, tokens: &[Token], line: u32, column: u32) -> Option<usize> {
    let start: usize = text
        .split_inclusive('\n')
        .take((line as usize).checked_sub(1)?)
        .map(str::len)
        .sum();
    let mut units = 1;
    let (inside, _) = text[start..].char_indices().find(|(_, c)| {
        units += c.len_utf16();
        units > column as usize
    })?;
    tokens
        .partition_point(|token| token.offset <= start + inside)
        .checked_sub(1)
}

/// The bracket that opens the one at `close`.
pub fn opening(tokens: &[Token], close: usize) -> Option<usize> {
    partner(tokens, (0..=close).rev(), [")", "]", "}"], ["(", "[", "{"])
}

pub fn closing(tokens: &[Token], open: usize) -> Option<usize> {
    partner(tokens, open..tokens.len(), ["(", "[", "{"], [")", "]", "}"])
}

fn partner(
    tokens: &[Token],
    mut way: impl Iterator<Item = usize>,
    deeper: [&str; 3],
    back: [&str; 3],
) -> Option<usize> {
    let mut depth = 0;
    way.find(|&at| {
        depth += i32::from(deeper.contains(&tokens[at].text))
            - i32::from(back.contains(&tokens[at].text));
        depth == 0
    })
}

/// The name that ends at `end`, which may be the `>` of its type arguments.
pub fn name_ending_at(tokens: &[Token], end: usize) -> Option<usize> {
    let name = match tokens[end].text {
        ">" => partner(
            tokens,
            (end.saturating_sub(40)..=end).rev(),
            [">"; 3],
            ["<"; 3],
        )?
        .checked_sub(1)?,
        _ => end,
    };
    tokens[name].is_name().then_some(name)
}

/// The token after the name at `name` and its type arguments.
pub fn after_name(tokens: &[Token], name: usize) -> usize {
    let generic = tokens.get(name + 1).is_some_and(|next| next.text == "<");
    let end = generic
        .then(|| {
            partner(
                tokens,
                name + 1..tokens.len().min(name + 40),
                ["<"; 3],
                [">"; 3],
            )
        })
        .flatten();
    end.unwrap_or(name) + 1
}

/// The innermost bracket that is still open at `at`, within its statement.
pub fn enclosing(tokens: &[Token], mut at: usize) -> Option<usize> {
    loop {
        at = at.checked_sub(1)?;
        match tokens[at].text {
            ")" | "]" | "}" => at = opening(tokens, at)?,
            ";" => return None,
            "(" | "[" | "{" => return Some(at),
            _ => {}
        }
    }
}

/// The name of the innermost call that has the token at `at` among its arguments.
pub fn enclosing_call(tokens: &[Token], at: usize) -> Option<usize> {
    let brackets = std::iter::successors(enclosing(tokens, at), |&open| enclosing(tokens, open));
    brackets
        .filter(|&open| tokens[open].text == "(")
        .find_map(|open| name_ending_at(tokens, open.checked_sub(1)?))
}

/// How many arguments the call whose name is at `name` has.
pub fn argument_count(tokens: &[Token], name: usize) -> Option<usize> {
    let open = Some(after_name(tokens, name))
        .filter(|&open| tokens.get(open).is_some_and(|token| token.text == "("))?;
    let (close, mut at, mut commas) = (closing(tokens, open)?, open + 1, 0);
    while at < close {
        commas += usize::from(tokens[at].text == ",");
        at = match tokens[at].text {
            "(" | "[" | "{" => closing(tokens, at)? + 1,
            _ if tokens[at].is_name() => after_name(tokens, at),
            _ => at + 1,
        };
    }
    Some(if close == open + 1 { 0 } else { commas + 1 })
}

/// The last name in the chain `a.b(c).d` that starts at `start`.
pub fn chain_end(tokens: &[Token], start: usize) -> Option<usize> {
    let mut last = start + usize::from(tokens.get(start)?.text == "new");
    let mut at = after_name(tokens, last);
    loop {
        match tokens.get(at).map(|token| token.text) {
            Some("(") => at = closing(tokens, at)? + 1,
            Some("[") => return None,
            Some("?" | "!") if tokens.get(at + 1).is_some_and(|next| next.text == ".") => at += 1,
            Some(".") => (last, at) = (at + 1, after_name(tokens, at + 1)),
            _ => {
                return tokens
                    .get(last)
                    .filter(|token| token.is_name())
                    .map(|_| last);
            }
        }
    }
}
