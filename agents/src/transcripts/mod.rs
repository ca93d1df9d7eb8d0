//! From the bytes of a transcript to facts about spend.

pub mod facts;
pub mod file;
pub mod health;
mod interest;
pub(crate) mod json;
mod lanes;
pub mod lines;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use facts::{Call, Counts, Facts, Millis, Place, Response, Source};
pub(crate) use interest::CallSite;
pub use interest::{Interest, Watched};
use lab_base::pattern;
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
    fn trees(&self, folder: &Path) -> &'static [&'static str];
    /// Whether a file's path says that it is one of them.
    fn holds(&self, path: &Path) -> bool {
        ends_with(path, &[".jsonl"])
    }
    /// Whether a file is lines to which more are added. Any other is given to [`Self::read_whole`] when it changes.
    fn is_lines(&self, _path: &Path) -> bool {
        true
    }
    /// Adds the facts of a document or a database.
    fn read_whole(&self, _reader: &mut Reader) -> std::io::Result<()> {
        Ok(())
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
    fn pattern(&self, _reader: &Reader) -> &'static Regex {
        line_pattern!("")
    }
    /// Adds the facts of one line. `finished` is false for a last line that has no line end yet.
    fn read(&self, _reader: &mut Reader, _line: &str, _finished: bool) {}
}

/// The session that a file belongs to.
#[derive(Default)]
pub struct Owner {
    pub(crate) session: String,
    pub(crate) subagent: bool,
    /// Its responses only make a compaction's summary.
    pub(crate) summarises: bool,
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
    pub last_at: Option<Millis>,
    /// Tool calls have been recorded, so their results matter.
    pub follows_calls: bool,
    /// The response that ended the agent's turn, if no prompt or result has followed it.
    pub last_word: Option<i64>,
    /// The builds and test runs whose result is still to come, by their calls' keys, and whether the exit code tells it.
    awaited: Vec<(i64, bool)>,
    pub lanes: lanes::Lanes,
    #[serde(skip_serializing_if = "is_default")]
    pub codex: codex::transcripts::Memory,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// About as many bytes of text cost what an image does.
const IMAGE_BYTES: u64 = 6000;

/// A call that has waited through more builds and runs than this will get no result.
const MAX_AWAITED: usize = 32;

/// What a tool call returned.
pub(crate) struct Returned<'a> {
    /// As JSON.
    pub output: json::Raw<'a>,
    /// Its exit code, if the output states none.
    pub exit_code: Option<i32>,
    /// It was denied, or never ran.
    pub stopped: bool,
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

    /// Adds a response. `lane` tells the conversations of one file apart, and one that is in none stands alone.
    pub(crate) fn add(&mut self, lane: Option<&str>, mut response: Response) {
        let place = lane.and_then(|lane| self.memory.lanes.follow(lane, &mut response));
        if self.interest.explains {
            self.facts.places.extend(
                place
                    .or(lane.is_none().then_some(Place::First))
                    .map(|place| (response.key, place)),
            );
        }
        self.facts.add(response);
    }

    /// The last response made a summary, from which a conversation now goes on.
    pub(crate) fn summarised(&mut self, lane: &str) {
        self.memory.lanes.compacted(lane);
        if let (Some(last), Some((key, place))) = (
            self.facts.responses.last_mut(),
            self.facts.places.last_mut(),
        ) && last.key == *key
        {
            *place = Place::Summary;
        }
    }

    /// Adds a response of the session in memory. A request that failed is recorded with zeros, and is none.
    pub(crate) fn billed(
        &mut self,
        lane: Option<&str>,
        (key, at): (i64, Millis),
        model: &str,
        counts: Counts,
        subagent: bool,
    ) {
        if counts.tokens() > 0 {
            let (thread, model) = (
                self.facts
                    .thread(&self.memory.session, &self.memory.cwd, subagent),
                self.facts.model(model, "", false, false),
            );
            self.add(
                lane,
                Response {
                    key,
                    at,
                    thread,
                    born: self.born,
                    model,
                    counts,
                    source: Source::of(subagent),
                    turn: true,
                    rebuilt: None,
                },
            );
        }
    }

    pub(crate) fn wants_calls(&self, at: Millis) -> bool {
        at >= self.interest.since
    }

    /// A call that does each of `actions`, and whose result is not known yet.
    pub(crate) fn call(
        &mut self,
        (id, tool): (&str, &str),
        response: Option<i64>,
        actions: &[Action],
        site: CallSite,
    ) -> Call {
        self.memory.follows_calls = true;
        if self.interest.explains {
            self.facts
                .tools
                .entry(Call::key_of(id))
                .or_insert((tool.into(), 0));
            return Call::made(id, response, &Activity::default());
        }
        let (mut whole, markers) = (Activity::default(), self.interest.markers(site));
        for action in actions {
            let part = activity::classify(action, Path::new(site.cwd), &markers);
            whole.classes |= part.classes;
            whole.steps.extend(part.steps);
            whole.exit_decides = part.exit_decides && actions.len() == 1;
        }
        let call = Call::made(id, response, &whole);
        let awaited = &mut self.memory.awaited;
        awaited.retain(|(key, _)| *key != call.key);
        if whole.is_attempt() {
            awaited.drain(..awaited.len().saturating_sub(MAX_AWAITED));
            awaited.push((call.key, whole.exit_decides));
        }
        call
    }

    pub(crate) fn call_ended(&mut self, id: &str, returned: Returned, site: CallSite) {
        let Returned {
            output,
            exit_code,
            stopped,
        } = returned;
        if self.interest.explains {
            if let Some((_, size)) = self.facts.tools.get_mut(&Call::key_of(id)) {
                *size = if output.json().contains("\"base64\"") {
                    IMAGE_BYTES
                } else {
                    output.json().len() as u64
                };
            }
            return;
        }
        let mut classes = activity::classify_output(output.json(), &self.interest.markers(site));
        let place = self
            .memory
            .awaited
            .iter()
            .position(|(key, _)| *key == Call::key_of(id));
        if let Some((_, exit_decides)) = place.map(|place| self.memory.awaited.remove(place)) {
            let text = output.all_text();
            // Each client words it in its own way, at the start of the result or at its end.
            let stated = pattern!(
                r#"\A(?:Error: )?Exit code:? ([0-9]+)|\A(?:.*\n){1,3}Process exited with code ([0-9]+)|Command exited with code ([0-9]+)\s*\z|\nExit Code: ([0-9]+)\n(?:.*\n)?Process Group PGID"#
            );
            let stated = stated
                .captures(&text)
                .and_then(|found| found.extract::<1>().1[0].parse().ok());
            let goes_on = pattern!(r"\ACommand (?:running in background|did not complete|was (?:manually )?(?:backgrounded|moved))").is_match(&text);
            classes |= activity::classify_result(
                exit_decides,
                stated.or(exit_code.filter(|_| !goes_on)),
                &text,
            );
        }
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

/// A pattern over bytes that is compiled on first use. If its words all began with a quote, the search would stop at each quote.
macro_rules! line_pattern {
    ($source:expr) => {{
        static COMPILED: std::sync::LazyLock<Regex> =
            std::sync::LazyLock::new(|| Regex::new($source).expect("a valid pattern"));
        &*COMPILED
    }};
}
pub(crate) use line_pattern;

pub(crate) fn ends_with(path: &Path, endings: &[&str]) -> bool {
    endings.iter().any(|ending| {
        path.as_os_str()
            .as_encoded_bytes()
            .ends_with(ending.as_bytes())
    })
}
