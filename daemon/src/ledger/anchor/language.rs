//! What must be known of a language to tell its code from its layout. A file of any other is compared by lines.

use super::extension;

#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    /// Indentation and line ends have meaning outside brackets.
    Python,
    /// Semicolons are optional, and a slash may begin a pattern.
    Script,
    Rust,
    Other,
}

pub struct Language {
    pub family: Family,
    pub line_comment: &'static [&'static str],
    pub block_comment: Option<(&'static str, &'static str)>,
    /// The quotes of strings that may span lines, the longest first.
    pub long_quotes: &'static [&'static str],
    /// `'a'` and `"a"` are the same.
    pub quotes_are_alike: bool,
}

const C: Language = Language {
    family: Family::Other,
    line_comment: &["//"],
    block_comment: Some(("/*", "*/")),
    long_quotes: &["\"\"\""],
    quotes_are_alike: false,
};

const LANGUAGES: [(&[&str], Language); 11] = [
    (
        &["py", "pyi"],
        Language {
            family: Family::Python,
            line_comment: &["#"],
            block_comment: None,
            long_quotes: &["\"\"\"", "'''"],
            quotes_are_alike: true,
        },
    ),
    (
        &["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx"],
        Language {
            family: Family::Script,
            long_quotes: &["`"],
            quotes_are_alike: true,
            ..C
        },
    ),
    (
        &["rs"],
        Language {
            family: Family::Rust,
            long_quotes: &["\""],
            ..C
        },
    ),
    (
        &["go"],
        Language {
            long_quotes: &["`"],
            ..C
        },
    ),
    (
        &[
            "c", "cc", "cpp", "h", "hpp", "cs", "java", "kt", "kts", "swift", "dart", "json",
            "jsonc",
        ],
        C,
    ),
    (
        &["css", "scss", "less"],
        Language {
            line_comment: &[],
            quotes_are_alike: true,
            ..C
        },
    ),
    (
        &["php"],
        Language {
            line_comment: &["//", "#"],
            long_quotes: &[],
            ..C
        },
    ),
    (
        &["rb"],
        Language {
            line_comment: &["#"],
            block_comment: None,
            long_quotes: &[],
            ..C
        },
    ),
    (
        &["ps1", "psm1"],
        Language {
            line_comment: &["#"],
            block_comment: Some(("<#", "#>")),
            long_quotes: &[],
            ..C
        },
    ),
    (
        &["sql"],
        Language {
            line_comment: &["--"],
            long_quotes: &[],
            ..C
        },
    ),
    (
        &["xml", "csproj", "props", "xaml"],
        Language {
            line_comment: &[],
            block_comment: Some(("<!--", "-->")),
            long_quotes: &[],
            ..C
        },
    ),
];

pub fn of(path: &str) -> Option<&'static Language> {
    let extension = extension(path).to_ascii_lowercase();
    let found = LANGUAGES
        .iter()
        .find(|(names, _)| names.contains(&&*extension));
    found.map(|(_, language)| language)
}
