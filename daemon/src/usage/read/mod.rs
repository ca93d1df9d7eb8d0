//! From the bytes of a transcript to facts. Nothing here touches the database.

mod claude;
mod codex;
pub mod file;
mod interest;
pub mod json;
pub mod lines;
mod pi;
mod repeat;

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

use interest::CallSite;
pub use interest::{Interest, Watched};
use lab_harness::activity::{
    Activity, {self},
};
use lab_protocol::usage::Agent;
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::facts::{Call, Facts, Millis};

/// What a reader carries from one line to later ones, and across a restart.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    session: String,
    cwd: String,
    model: String,
    effort: String,
    /// Stands in for a missing timestamp.
    last_at: Option<Millis>,
    /// Tool calls have been recorded, so their results matter.
    follows_calls: bool,
    /// The response that ended the agent's turn, if no prompt or result has followed it.
    last_word: Option<i64>,
    codex: codex::Memory,
}

/// Reads one file.
pub struct Reader<'a> {
    agent: Agent,
    path: &'a Path,
    owner: claude::Owner,
    last_line: repeat::LastLine,
    /// When the file was created.
    born: Millis,
    interest: &'a Interest,
    memory: Memory,
    facts: Facts,
}

impl<'a> Reader<'a> {
    fn new(agent: Agent, path: &'a Path, born: Millis, interest: &'a Interest, memory: Memory) -> Self {
        let (owner, last_line, facts) = (claude::Owner::of(path), Default::default(), Facts::default());
        Self { agent, path, owner, last_line, born, interest, memory, facts }
    }

    fn time(&mut self, timestamp: json::Raw) -> Millis {
        self.memory.last_at = timestamp.time().or(self.memory.last_at);
        self.memory.last_at.unwrap_or(self.born)
    }

    fn wants_calls(&self, at: Millis) -> bool {
        at >= self.interest.since
    }

    fn classify(&mut self, tool: &str, input: &Value, site: CallSite) -> Activity {
        self.memory.follows_calls = true;
        activity::classify(tool, input, Path::new(site.cwd), &self.interest.markers(site))
    }

    fn call_ended(&mut self, id: &str, output: &str, stopped: bool, site: CallSite) {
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
        // Inside a JSON string a quote is escaped, so a tool result that prints a transcript matches none.
        static USAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r#""usage""#));
        static CLAUDE: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(usage|user|model_call)""#));
        static CODEX: LazyLock<Regex> = LazyLock::new(|| pattern(codex::PATTERN));
        static PI: LazyLock<Regex> = LazyLock::new(|| pattern(pi::PATTERN));
        match self.agent {
            Agent::Claude if self.memory.follows_calls || claude::is_record(self.path) => &CLAUDE,
            Agent::Claude => &USAGE,
            Agent::Codex => &CODEX,
            Agent::Pi => &PI,
        }
    }

    fn line(&mut self, line: &[u8], finished: bool) {
        if self.last_line.is_repeated_by(line) {
            return;
        }
        // An unfinished line will be read again, and must then find the memory as it is now.
        let before = (!finished).then(|| self.memory.clone());
        let line = text(line);
        match self.agent {
            Agent::Claude => json::each_entry(&line, finished, |entry| claude::read(self, entry, &line)),
            Agent::Codex => json::each_entry(&line, finished, |entry| codex::read(self, entry)),
            Agent::Pi => json::each_entry(&line, finished, |entry| pi::read(self, entry)),
        };
        if let Some(before) = before {
            self.memory = before;
        }
    }
}

pub fn text(line: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(line).0
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// The folders, below an agent's own, that hold its transcripts.
pub fn transcript_folders(agent: Agent) -> &'static [&'static str] {
    match agent {
        Agent::Claude => &["projects"],
        Agent::Codex => &["sessions", "archived_sessions"],
        Agent::Pi => &[""],
    }
}

pub fn is_transcript(agent: Agent, path: &Path) -> bool {
    let ends = |suffix: &str| path.as_os_str().as_encoded_bytes().ends_with(suffix.as_bytes());
    ends(".jsonl")
        || agent == Agent::Claude && claude::is_record(path)
        || agent == Agent::Codex && ends(".jsonl.zst")
}
