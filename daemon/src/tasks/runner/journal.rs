//! The lines of Revit's journal that explain a run. The format has no specification, so this goes by
//! the markers that are not translated.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use lab_base::pattern;

const MAX_BYTES: u64 = 4 << 20;
const MAX_LINES: usize = 20;

/// Where a journal ended before a run.
pub struct Mark(Option<(PathBuf, u64)>);

impl Mark {
    pub fn of(journal: Option<&Path>) -> Self {
        Self(journal.and_then(|path| {
            Some((
                path.to_owned(),
                path.metadata().ok().filter(|found| found.is_file())?.len(),
            ))
        }))
    }

    /// The last lines about dialogs, crashes and add-in errors that were written since.
    pub fn relevant_lines(&self) -> Vec<String> {
        let Some((path, start)) = &self.0 else {
            return Vec::new();
        };
        let mut bytes = Vec::new();
        let _ = File::open(path).and_then(|mut file| {
            file.seek(SeekFrom::Start(
                (*start).max(file.metadata()?.len().saturating_sub(MAX_BYTES)),
            ))?;
            file.take(MAX_BYTES).read_to_end(&mut bytes)
        });
        let marker = pattern!(
            r"TaskDialog|MessageBox|ExceptionCode=|program terminated|API_ERROR|AddInLoadFailureMessage|finished recording journal"
        );
        let text = lab_base::text::decode(&bytes);
        let lines: Vec<&str> = text
            .lines()
            .filter(|line| marker.is_match(line) && !line.contains("NoError"))
            .collect();
        lines[lines.len().saturating_sub(MAX_LINES)..]
            .iter()
            .map(|line| line.trim().to_owned())
            .collect()
    }
}
