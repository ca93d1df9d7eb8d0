//! From the bytes of a transcript to facts about spend.

pub mod facts;
pub mod file;
pub mod health;
mod interest;
pub(crate) mod json;
pub mod lines;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use facts::{Call, Facts, Millis};
pub(crate) use interest::CallSite;
pub use interest::{Interest, Watched};
use lab_protocol::Context;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use crate::activity::{self, Activity};
use crate::{Action, claude, codex};

/// Where one client keeps its transcripts, and how they read.
pub trait Transcripts: Sync {
    /// The caller's folders of them, whether or not they exist yet.
    fn folders(&self, caller: &Context) -> Vec<PathBuf>;
    /// The folders below one of those that hold the files.
    fn trees(&self) -> &'static [&'static str];
    /// The ends of the files' names.
    fn endings(&self) -> &'static [&'static str] {
        &[".jsonl"]
    }
    /// What the paths of a project's transcripts hold, if they tell their project.
    fn mark_of(&self, _project: &str) -> Option<String> {
        None
    }
    /// What the path of a file says of it.
    fn owner(&self, _path: &Path) -> Owner {
        Owner::default()
    }
    /// Matches each line that can matter now. Inside a JSON string a quote is escaped, so a pattern that has
    /// quotes passes over a tool's result that prints a transcript.
    fn pattern(&self, reader: &Reader) -> &'static Regex;
    /// Adds the facts of one line. `finished` is false for a last line that has no line end yet.
    fn read(&self, reader: &mut Reader, line: &str, finished: bool);
}

/// The session that a file belongs to.
#[derive(Default)]
pub struct Owner {
    pub(crate) session: String,
    pub(crate) subagent: bool,
}

/// What a reader carries from one line to later ones, and across a restart.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Memory {
    pub session: String,
    pub cwd: String,
    pub model: String,
    pub effort: String,
    /// Stands in for a missing timestamp.
    last_at: Option<Millis>,
    /// Tool calls have been recorded, so their results matter.
    pub follows_calls: bool,
    /// The response that ended the agent's turn, if no prompt or result has followed it.
    pub last_word: Option<i64>,
    pub codex: codex::transcripts::Memory,
}

/// Reads one file.
pub struct Reader<'a> {
    format: &'a dyn Transcripts,
    pub(crate) path: &'a Path,
    pub(crate) owner: Owner,
    pub(crate) last_line: claude::repeat::LastLine,
    /// When the file was created.
    pub(crate) born: Millis,
    interest: &'a Interest,
    pub(crate) memory: Memory,
    pub(crate) facts: Facts,
}

impl<'a> Reader<'a> {
    fn new(
        format: &'a dyn Transcripts,
        path: &'a Path,
        born: Millis,
        interest: &'a Interest,
        memory: Memory,
    ) -> Self {
        let (last_line, facts) = Default::default();
        Self {
            format,
            path,
            owner: format.owner(path),
            last_line,
            born,
            interest,
            memory,
            facts,
        }
    }

    pub(crate) fn time(&mut self, timestamp: json::Raw) -> Millis {
        self.memory.last_at = timestamp.time().or(self.memory.last_at);
        self.memory.last_at.unwrap_or(self.born)
    }

    pub(crate) fn wants_calls(&self, at: Millis) -> bool {
        at >= self.interest.since
    }

    pub(crate) fn classify(&mut self, action: &Action, site: CallSite) -> Activity {
        self.memory.follows_calls = true;
        activity::classify(action, Path::new(site.cwd), &self.interest.markers(site))
    }

    pub(crate) fn call_ended(&mut self, id: &str, output: &str, stopped: bool, site: CallSite) {
        let classes = activity::classify_output(output, &self.interest.markers(site));
        self.facts.calls.push(Call {
            key: Call::key_of(id),
            classes,
            ended: Some(site.at),
            stopped,
            ..Call::default()
        });
    }
}

impl lines::Sink for Reader<'_> {
    fn pattern(&self) -> &'static Regex {
        self.format.pattern(self)
    }

    fn line(&mut self, line: &[u8], finished: bool) {
        if self.last_line.is_repeated_by(line) {
            return;
        }
        // An unfinished line will be read again, and must then find the memory as it is now.
        let before = (!finished).then(|| self.memory.clone());
        self.format.read(self, &text(line), finished);
        if let Some(before) = before {
            self.memory = before;
        }
    }
}

fn text(line: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(line).0
}

/// A pattern over bytes that is compiled on first use.
macro_rules! line_pattern {
    ($source:expr) => {{
        static COMPILED: std::sync::LazyLock<Regex> =
            std::sync::LazyLock::new(|| Regex::new($source).expect("a valid pattern"));
        &*COMPILED
    }};
}
pub(crate) use line_pattern;

/// Whether a file's name says that it is one of a client's transcripts.
pub fn is_transcript(format: &dyn Transcripts, path: &Path) -> bool {
    format.endings().iter().any(|ending| {
        path.as_os_str()
            .as_encoded_bytes()
            .ends_with(ending.as_bytes())
    })
}
