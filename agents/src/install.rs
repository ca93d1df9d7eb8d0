//! Putting Lab in an agent's configuration, and taking it out.

use std::fs;
use std::path::{Path, PathBuf};

use lab_base::file;
use lab_base::rewrite::Rewrite;
use lab_protocol::{Cause, Result};
use serde_json::{Map, Value, json};

/// What stands in an agent's configuration.
pub enum Found {
    Nothing,
    /// Lab's, and the executable that it runs. It is `whole` if it is what this release would write.
    Ours {
        lab: PathBuf,
        whole: bool,
    },
    /// Something of the user's, in Lab's place.
    Foreign,
}

/// One way of being installed.
pub trait Installation {
    /// The file or the folder that it changes.
    fn path(&self) -> &Path;
    /// What is there now.
    fn find(&self) -> Result<Found>;
    /// `lab` is the path of the executable.
    fn install(&self, lab: &str) -> Result<()>;
    /// Takes out what is Lab's, and nothing else.
    fn remove(&self) -> Result<()>;
}

/// Files under packaging/, each with its text.
#[doc(hidden)]
#[macro_export]
macro_rules! packaged {
    ($folder:literal: $($name:literal),*) => {
        &[$(($name, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../packaging/", $folder, "/", $name)))),*]
    };
}

/// A line that starts a program, for the shell that most clients give their hooks on this system.
pub(crate) fn line(program: &str, arguments: &[String]) -> String {
    let words = [program]
        .into_iter()
        .chain(arguments.iter().map(String::as_str));
    if cfg!(windows) {
        let quoted = |word: &str| {
            if word.chars().all(|c| c.is_ascii_lowercase()) {
                format!(" {word}")
            } else {
                format!(" {}", lab_base::shell::Dialect::PowerShell.quoted(word))
            }
        };
        "&".to_owned() + &words.map(quoted).collect::<String>()
    } else {
        shlex::try_join(words).unwrap_or_default()
    }
}

pub(crate) fn hook_line(lab: &str) -> String {
    line(lab, &["hook".into()])
}

/// Entries in one of the user's JSON files, beside an installation that tells which executable they start.
pub(crate) struct WithEntries {
    pub main: Box<dyn Installation>,
    pub file: PathBuf,
    /// A key at the top, and Lab's members of it. The one item of a list joins the user's.
    pub entries: fn(&str) -> (&'static str, Map<String, Value>),
}

impl WithEntries {
    fn open(&self) -> Result<(Rewrite, Value)> {
        crate::model::written::ensure_readable(&self.file, crate::model::written::Syntax::Json)?;
        let file = Rewrite::open("".as_ref(), &self.file.to_string_lossy())?;
        let document = file.json()?;
        let (top, ours) = (self.entries)("");
        let fits = |(name, own): (&String, &Value)| {
            document[top][name].is_null() || document[top][name].is_array() == own.is_array()
        };
        if !document.is_object()
            || !(document[top].is_null() || document[top].is_object())
            || !ours.iter().all(fits)
        {
            return Err(file::Unreadable::at(
                &file.file,
                1,
                format!("`{top}` is not in the form that its client reads"),
            )
            .into());
        }
        Ok((file, document))
    }

    /// Puts the entries for `lab` in place of those that are there.
    fn change(&self, lab: Option<&str>) -> Result<()> {
        let (mut file, mut document) = self.open()?;
        let old = match self.main.find()? {
            Found::Ours { lab, .. } => lab.to_string_lossy().into_owned(),
            _ => String::new(),
        };
        let (top, old) = (self.entries)(&old);
        let mut members = document[top].as_object().cloned().unwrap_or_default();
        for (name, own) in old {
            let new = lab.map(|lab| (self.entries)(lab).1[&name].clone());
            let mut items = members
                .get(&name)
                .and_then(Value::as_array)
                .cloned()
                .unwrap_or_default();
            items.retain(|item| *item != own[0]);
            items.extend(new.as_ref().and_then(|new| new.get(0)).cloned());
            match if items.is_empty() {
                new
            } else {
                Some(items.into())
            } {
                Some(value) => members.insert(name, value),
                None => members.shift_remove(&name),
            };
        }
        document[top] = members.into();
        if document == json!({top: {}}) && !self.file.is_symlink() {
            return file.before.map_or(Ok(()), |_| {
                fs::remove_file(&self.file).at("delete", &self.file)
            });
        }
        file.set_json("", &document);
        file.apply("".as_ref(), file::Kind::Private)
            .at("write", &self.file)
    }
}

impl Installation for WithEntries {
    fn path(&self) -> &Path {
        self.main.path()
    }

    fn find(&self) -> Result<Found> {
        let (found, (_, document)) = (self.main.find()?, self.open()?);
        let Found::Ours { lab, whole } = found else {
            return Ok(if document[(self.entries)("").0]["lab"].is_null() {
                found
            } else {
                Found::Foreign
            });
        };
        let (top, ours) = (self.entries)(&lab.to_string_lossy());
        let has = |(name, own): (&String, &Value)| {
            document[top][name]
                .as_array()
                .map_or(document[top][name] == *own, |items| items.contains(&own[0]))
        };
        Ok(Found::Ours {
            whole: whole && ours.iter().all(has),
            lab,
        })
    }

    fn install(&self, lab: &str) -> Result<()> {
        self.change(Some(lab))?;
        self.main.install(lab)
    }

    fn remove(&self) -> Result<()> {
        self.change(None)?;
        self.main.remove()
    }
}

/// Marks a folder as Lab's, and holds the path that was filled in.
const MARK: &str = ".lab-setup";

/// For a client that loads whatever stands in a certain folder, so that no settings file is touched.
pub(crate) struct Folder {
    pub path: PathBuf,
    pub files: &'static [(&'static str, &'static str)],
    /// What stands before `"lab"` where that is the program to run.
    pub before_program: &'static str,
}

fn write(path: &Path, text: &str) -> Result<()> {
    file::replace(path, text.as_bytes(), file::Kind::Private).at("write", path)
}

impl Folder {
    fn filled(&self, lab: &str) -> impl Iterator<Item = (PathBuf, String)> {
        let [plain, filled] =
            ["lab", lab].map(|program| format!("{}{}", self.before_program, json!(program)));
        let hook = json!(hook_line(lab)).to_string();
        self.files.iter().map(move |(name, text)| {
            (
                self.path.join(name),
                text.replace(&plain, &filled).replace("\"lab hook\"", &hook),
            )
        })
    }
}

impl Installation for Folder {
    fn path(&self) -> &Path {
        &self.path
    }

    fn find(&self) -> Result<Found> {
        let Ok(lab) = fs::read_to_string(self.path.join(MARK)) else {
            let is_taken = self.path.join("SKILL.md").exists()
                || self.filled("").any(|(path, _)| path.exists());
            return Ok(if is_taken {
                Found::Foreign
            } else {
                Found::Nothing
            });
        };
        let whole = self
            .filled(&lab)
            .all(|(path, text)| fs::read_to_string(path).is_ok_and(|found| found == text));
        Ok(Found::Ours {
            lab: lab.into(),
            whole,
        })
    }

    fn install(&self, lab: &str) -> Result<()> {
        write(&self.path.join(MARK), lab)?;
        self.filled(lab)
            .try_for_each(|(path, text)| write(&path, &text))
    }

    fn remove(&self) -> Result<()> {
        for name in self.files.iter().map(|(name, _)| *name).chain([MARK]) {
            let path = self.path.join(name);
            if path.exists() {
                fs::remove_file(&path).at("delete", &path)?;
            }
            // Only empty folders go, up to the one that holds Lab's.
            for folder in path.ancestors().skip(1).take(name.split('/').count() + 1) {
                let _ = fs::remove_dir(folder);
            }
        }
        Ok(())
    }
}
