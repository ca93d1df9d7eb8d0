//! The JSON files of a study.

use std::path::Path;

use lab_protocol::{Cause, Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The value of `schema_version`, which must be 1.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Version;

impl TryFrom<u32> for Version {
    type Error = &'static str;

    fn try_from(number: u32) -> Result<Self, Self::Error> {
        if number == 1 {
            Ok(Self)
        } else {
            Err("schema_version must be 1")
        }
    }
}

impl From<Version> for u32 {
    fn from(_: Version) -> Self {
        1
    }
}

pub fn malformed(file: &Path, cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("{}: {cause}", file.display()))
        .hint("docs/study.md gives each file's form, and examples/study has one of each")
}

pub fn read<T: DeserializeOwned>(file: &Path) -> Result<T> {
    let text = lab_base::text::read_settings(file).map_err(|error| malformed(file, error))?;
    serde_json::from_str(&text).map_err(|error| malformed(file, error))
}

/// With sorted keys, so that equal values give equal bytes.
pub fn text(value: &impl Serialize) -> Result<String> {
    let mut value = serde_json::to_value(value)?;
    value.sort_all_objects();
    Ok(serde_json::to_string_pretty(&value)? + "\n")
}

pub fn write(file: &Path, value: &impl Serialize) -> Result<()> {
    put(file, text(value)?)
}

/// Writes a whole file or none of it, and the folders above it.
pub fn put(file: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    lab_base::file::replace(file, content.as_ref(), lab_base::file::Kind::Shared).at("write", file)
}
