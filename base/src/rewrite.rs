//! Changes to a user's files: planned first, shown as a diff, and written so that nothing else is lost.

use std::io;
use std::path::Path;

use serde_json::{Value, json};

use crate::file::{self, Kind, Unreadable};
use crate::text;

/// One file, before and after. Texts have LF line ends; the file keeps its own when it is written.
#[derive(Debug, Clone)]
pub struct Rewrite {
    pub file: String,
    pub before: Option<String>,
    pub after: String,
    pub make_executable: bool,
    /// Write LF and plain UTF-8, whatever the file had.
    pub as_unix_text: bool,
    original: Vec<u8>,
}

impl Rewrite {
    /// The file as it is now, unchanged so far.
    pub fn open(root: &Path, file: &str) -> Result<Self, Unreadable> {
        let unreadable = |message| Unreadable::at(file, 1, message);
        let original = match text::read_bytes(&root.join(file)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            read => Some(read.map_err(|error| unreadable(format!("cannot be read: {error}")))?),
        };
        if original
            .as_ref()
            .is_some_and(|bytes| encoding_rs::UTF_8.decode(bytes).2)
        {
            return Err(unreadable(
                "is not UTF-8, so changing it would damage its text; save it as UTF-8".into(),
            ));
        }
        let before = original
            .as_ref()
            .map(|bytes| text::decode(bytes).replace("\r\n", "\n"));
        let after = before.clone().unwrap_or_default();
        Ok(Self {
            file: file.into(),
            before,
            after,
            make_executable: false,
            as_unix_text: false,
            original: original.unwrap_or_default(),
        })
    }

    /// Whether the text differs.
    pub fn changes_text(&self) -> bool {
        self.before.as_deref().unwrap_or_default() != self.after
    }

    /// Whether there is anything to write.
    pub fn changes(&self) -> bool {
        self.changes_text() || self.make_executable || self.as_unix_text
    }

    /// Adds a paragraph at the end.
    pub fn append(&mut self, paragraph: &str) {
        while !self.after.is_empty() && !self.after.ends_with("\n\n") {
            self.after.push('\n');
        }
        self.after += paragraph;
    }

    /// The text as it now stands, parsed. An empty file is an empty object.
    pub fn json(&self) -> Result<Value, Unreadable> {
        let text = if self.after.trim().is_empty() {
            "{}"
        } else {
            &self.after
        };
        file::parse_json(&self.file, text)
    }

    /// Replaces the value at `pointer`, which exists, and leaves every other byte as it is.
    pub fn set_json(&mut self, pointer: &str, value: &Value) {
        let span = crate::json::span(&self.after, pointer);
        let line = self.after[..span.start]
            .rsplit('\n')
            .next()
            .unwrap_or_default();
        let margin = format!("\n{}", &line[..line.len() - line.trim_start().len()]);
        self.after
            .replace_range(span, &format!("{value:#}").replace('\n', &margin));
        if !self.after.ends_with('\n') {
            self.after.push('\n');
        }
    }

    /// Adds an item to the list that `keys` lead to, making what is missing. Every other byte stays, comments too.
    pub fn append_json(&mut self, keys: &[&str], item: &Value) -> Result<(), Unreadable> {
        if self.after.trim().is_empty() {
            self.after = "{}\n".into();
        }
        let bare = crate::json::without_comments(&self.after).into_owned();
        let (document, mut pointer) = (file::parse_json(&self.file, &bare)?, String::new());
        let (mut holder, mut missing) = (&document, keys);
        while let [key, rest @ ..] = missing
            && let Some(inner) = holder.get(key)
        {
            (holder, missing, pointer) = (inner, rest, crate::json::child(&pointer, key));
        }
        let added = match missing {
            [] if holder.is_array() => format!("{item:#}"),
            [key, inner @ ..] if holder.is_object() => {
                let value = inner
                    .iter()
                    .rfold(json!([item]), |value, key| json!({*key: value}));
                format!("{}: {value:#}", json!(key))
            }
            _ => {
                return Err(Unreadable::at(
                    &self.file,
                    1,
                    format!("`{}` is not a list", keys.join(".")),
                ));
            }
        };
        let span = crate::json::span(&bare, &pointer);
        let line = bare[..span.start].rsplit('\n').next().unwrap_or_default();
        let margin = format!("\n{}", &line[..line.len() - line.trim_start().len()]);
        let [last, end] = [&bare, &self.after].map(|text| text[..span.end - 1].trim_end().len());
        self.after.replace_range(
            end..span.end - 1,
            &(format!("\n{added}").replace('\n', &format!("{margin}  ")) + &margin),
        );
        if last > span.start + 1 {
            self.after.insert(last, ',');
        }
        Ok(())
    }

    /// The change as a unified diff.
    pub fn diff(&self) -> String {
        let mut diff = String::new();
        if self.changes_text() {
            let old = if self.before.is_some() {
                format!("a/{}", self.file)
            } else {
                "/dev/null".into()
            };
            diff = crate::diff::unified(
                (&old, self.before.as_deref().unwrap_or_default()),
                (&format!("b/{}", self.file), &self.after),
            );
        }
        let notes = [
            (self.as_unix_text, "LF line ends, no byte order mark"),
            (self.make_executable, "mode +x"),
        ];
        diff + &notes
            .iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, note)| format!("{}: {note}\n", self.file))
            .collect::<String>()
    }

    /// Writes the file in one step, through a link if it is one.
    pub fn apply(&self, root: &Path, kind: Kind) -> io::Result<()> {
        let path = root.join(&self.file);
        if self.changes_text() || self.as_unix_text {
            file::replace(&path, &self.bytes(), kind)?;
        }
        #[cfg(unix)]
        if self.make_executable {
            use std::fs;
            use std::os::unix::fs::PermissionsExt;
            let mode = fs::metadata(&path)?.permissions().mode();
            fs::set_permissions(
                &path,
                fs::Permissions::from_mode(mode | (mode & 0o444) >> 2),
            )?;
        }
        Ok(())
    }

    fn bytes(&self) -> Vec<u8> {
        let original = if self.as_unix_text {
            &[][..]
        } else {
            &self.original
        };
        let text = if text::decode(original).contains("\r\n") {
            self.after.replace('\n', "\r\n")
        } else {
            self.after.clone()
        };
        let marked = format!("\u{feff}{text}");
        match encoding_rs::Encoding::for_bom(original).map(|(encoding, _)| encoding.name()) {
            Some("UTF-16LE") => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Some("UTF-16BE") => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Some(_) => marked.into_bytes(),
            // Windows PowerShell reads a script with no mark in the machine's code page.
            None if original.is_empty() && !self.as_unix_text && self.file.ends_with(".ps1") => {
                marked.into_bytes()
            }
            None => text.into_bytes(),
        }
    }
}
