//! A file's text, and the ways in which it is compared.

use std::cell::OnceCell;
use std::path::Path;

use super::symbols::{Grain, Symbols};
use super::{extension, hash, language, layout};

/// Languages in which, compared by lines, indentation does not count. Stored line hashes depend on this list.
const FREE_FORM: [&str; 26] = [
    "c", "cc", "cjs", "cpp", "cs", "css", "dart", "go", "h", "hpp", "java", "js", "json", "jsx",
    "kt", "mjs", "php", "ps1", "psm1", "rb", "rs", "sql", "swift", "ts", "tsx", "xml",
];

pub struct Source {
    pub path: String,
    pub text: String,
    /// Equal texts have the same.
    pub digest: i64,
    tokens: OnceCell<Symbols>,
    lines: OnceCell<Symbols>,
    words: OnceCell<Vec<u16>>,
}

impl Source {
    pub fn new(path: &str, text: String) -> Self {
        let digest = xxhash_rust::xxh3::xxh3_64(text.as_bytes()) as i64;
        Self {
            path: path.to_owned(),
            text,
            digest,
            tokens: OnceCell::new(),
            lines: OnceCell::new(),
            words: OnceCell::new(),
        }
    }

    /// Bytes that are not UTF-8 are spelt out, so that a change among them is a change.
    pub fn read(root: &Path, path: &str) -> std::io::Result<Self> {
        let bytes = lab_base::text::read_bytes(&root.join(path))?;
        let text = match encoding_rs::Encoding::for_bom(&bytes) {
            Some(_) => lab_base::text::decode(&bytes),
            None => String::from_utf8(bytes).unwrap_or_else(|error| {
                let runs = error.as_bytes().utf8_chunks();
                runs.map(|run| format!("{}{}", run.valid(), run.invalid().escape_ascii()))
                    .collect()
            }),
        };
        Ok(Self::new(path, text))
    }

    /// The hashes of its words, sorted.
    pub fn words(&self) -> &[u16] {
        self.words.get_or_init(|| {
            let mut hashes: Vec<u16> = words(&self.text).map(word_hash).collect();
            hashes.sort_unstable();
            hashes.dedup();
            hashes
        })
    }

    /// The finest that its language allows.
    pub fn grain(&self) -> Grain {
        language::of(&self.path).map_or(Grain::Lines, |_| Grain::Tokens)
    }

    pub fn symbols(&self, grain: Grain) -> &Symbols {
        match language::of(&self.path).filter(|_| grain == Grain::Tokens) {
            Some(language) => self
                .tokens
                .get_or_init(|| Symbols::new(grain, layout::symbols(language, &self.text))),
            None => self
                .lines
                .get_or_init(|| Symbols::of_lines(significant(&self.path, &self.text).map(hash))),
        }
    }
}

/// The part of each line that counts. Line ends and trailing space never do.
pub fn significant<'a>(path: &str, text: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
    let free_form = FREE_FORM.contains(&extension(path).to_ascii_lowercase().as_str());
    text.lines().map(move |line| {
        if free_form {
            line.trim()
        } else {
            line.trim_end()
        }
    })
}

/// The words that are long enough to tell files apart.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_')
        .filter(|word| word.len() >= 3)
}

pub fn word_hash(word: &str) -> u16 {
    xxhash_rust::xxh3::xxh3_64(word.as_bytes()) as u16
}
