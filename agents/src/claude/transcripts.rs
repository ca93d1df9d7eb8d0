//! Claude Code's transcripts.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lab_protocol::Context;
use regex::bytes::Regex;
use serde::Deserialize;

use super::{Claude, FILES};
use crate::Action;
use crate::activity::Classes;
use crate::hooks::HookDialect;
use crate::transcripts::facts::{Call, Counts, Millis, Model, Response, Source, key};
use crate::transcripts::json::{Object, Raw, each_entry};
use crate::transcripts::{CallSite, Owner, Reader, Returned, Transcripts, line_pattern};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Entry<'a> {
    r#type: Raw<'a>,
    message: Object<Message<'a>>,
    request_id: Raw<'a>,
    uuid: Raw<'a>,
    timestamp: Raw<'a>,
    session_id: Raw<'a>,
    request_session_id: Raw<'a>,
    forked_from: Raw<'a>,
    cwd: Raw<'a>,
    is_sidechain: Raw<'a>,
    agent_id: Raw<'a>,
    subtype: Raw<'a>,
    is_meta: Raw<'a>,
    is_compact_summary: Raw<'a>,
    effort: Raw<'a>,
    attachment: Object<Box<Attachment<'a>>>,
    data: Object<Progress<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Message<'a> {
    id: Raw<'a>,
    model: Raw<'a>,
    content: Raw<'a>,
    usage: Object<Usage<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Usage<'a> {
    input_tokens: Raw<'a>,
    cache_creation_input_tokens: Raw<'a>,
    cache_read_input_tokens: Raw<'a>,
    output_tokens: Raw<'a>,
    cache_creation: Object<CacheWrites<'a>>,
    server_tool_use: Object<ServerTools<'a>>,
    speed: Raw<'a>,
    inference_geo: Raw<'a>,
    iterations: Raw<'a>,
    /// These two are an iteration's.
    r#type: Raw<'a>,
    model: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct CacheWrites<'a> {
    ephemeral_1h_input_tokens: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ServerTools<'a> {
    web_search_requests: Raw<'a>,
}

/// A call with no line of its own in the conversation, such as a compaction.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Attachment<'a> {
    sent: Object<Message<'a>>,
    came: Object<Came<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Came<'a> {
    request_id: Raw<'a>,
    usage: Object<Usage<'a>>,
}

/// Older versions wrap a subagent's entries in these.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Progress<'a> {
    message: Object<Box<Entry<'a>>>,
    #[serde(rename = "agentId")]
    agent_id: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Block<'a> {
    pub r#type: Raw<'a>,
    pub id: Raw<'a>,
    pub name: Raw<'a>,
    pub input: Raw<'a>,
    pub tool_use_id: Raw<'a>,
    pub is_error: Raw<'a>,
    pub content: Raw<'a>,
}

const DESKTOP: &str = "local-agent-mode-sessions";

impl Transcripts for Claude {
    fn folders(&self, caller: &Context) -> Vec<PathBuf> {
        let apps = match std::env::consts::OS {
            "windows" => caller.var("APPDATA").map(PathBuf::from),
            "macos" => caller
                .home_dir()
                .map(|home| home.join("Library/Application Support")),
            _ => caller
                .var("XDG_CONFIG_HOME")
                .map(PathBuf::from)
                .or(caller.home_dir().map(|home| home.join(".config"))),
        };
        let desktop = apps
            .map(|apps| apps.join("Claude").join(DESKTOP))
            .filter(|folder| folder.is_dir());
        caller.config_dirs.iter().cloned().chain(desktop).collect()
    }

    fn trees(&self, folder: &Path) -> &'static [&'static str] {
        if folder.ends_with(DESKTOP) {
            &[""]
        } else {
            &[FILES.transcripts]
        }
    }

    /// The desktop app keeps a session's own folder beside its audit log and the files that it made.
    fn holds(&self, path: &Path) -> bool {
        let within = |name| path.ancestors().any(|folder| folder.ends_with(name));
        crate::transcripts::ends_with(path, &[".jsonl", ".jsonl.record"])
            && (!within(DESKTOP) || within(".claude/projects"))
    }

    fn mark_of(&self, project: &str) -> Option<String> {
        Some(super::session::slug(project))
    }

    /// `<session>.jsonl`, or anything under `<session>/subagents`.
    fn owner(&self, path: &Path) -> Owner {
        let below_projects = path
            .ancestors()
            .take_while(|folder| !folder.ends_with(FILES.transcripts));
        let parent = below_projects
            .filter(|folder| folder.ends_with("subagents"))
            .find_map(Path::parent);
        let session = parent
            .unwrap_or(path)
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        Owner {
            session,
            subagent: parent.is_some(),
            summarises: path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"agent-acompact")),
        }
    }

    fn pattern(&self, reader: &Reader) -> &'static Regex {
        if reader.memory.follows_calls || is_record(reader.path) {
            line_pattern!(r#"(usage|user|model_call|compact_boundary)""#)
        } else {
            line_pattern!(r#"(usage|compact_boundary|isCompactSummary)""#)
        }
    }

    fn read(&self, reader: &mut Reader, line: &str, finished: bool) {
        each_entry(line, finished, |entry| read(reader, entry, line));
    }
}

fn is_record(path: &Path) -> bool {
    path.as_os_str()
        .as_encoded_bytes()
        .ends_with(b".jsonl.record")
}

fn read(reader: &mut Reader, entry: Entry, line: &str) {
    if entry.subtype.is("compact_boundary") || entry.is_compact_summary.is_true() {
        lane(reader, &entry)
            .iter()
            .for_each(|lane| reader.memory.lanes.compacted(lane));
    }
    match entry.r#type.text().as_deref() {
        Some("assistant") => {
            response(
                reader,
                &entry,
                &entry,
                reader.owner.subagent || entry.is_sidechain.is_true(),
            );
            skip_repeats(reader, &entry, line);
        }
        Some("progress") => {
            let inner = entry
                .data
                .0
                .as_ref()
                .and_then(|data| data.message.0.as_deref());
            if let Some(inner) = inner.filter(|inner| inner.r#type.is("assistant")) {
                response(reader, inner, &entry, true);
            }
        }
        Some("attachment") if is_record(reader.path) => side_call(reader, &entry),
        Some("user") if reader.memory.follows_calls => {
            prompt(reader, &entry);
            tool_results(reader, &entry);
        }
        _ => {}
    }
}

/// The file's own conversation has no name. A subagent's inside it can be followed only if it has one.
fn lane<'a>(reader: &Reader, entry: &Entry<'a>) -> Option<Cow<'a, str>> {
    match &entry.data.0 {
        Some(progress) => progress.agent_id.text(),
        None if entry.is_sidechain.is_true() && !reader.owner.subagent => entry.agent_id.text(),
        None => Some("".into()),
    }
}

/// `outer` says where and when, if `entry` is nested in it.
fn response(reader: &mut Reader, entry: &Entry, outer: &Entry, aside: bool) {
    let Some(message) = &entry.message.0 else {
        return;
    };
    let Some(usage) = message
        .usage
        .0
        .as_ref()
        .filter(|_| !message.model.is("<synthetic>"))
    else {
        return;
    };
    let at = reader.time(if entry.timestamp.text().is_some() {
        entry.timestamp
    } else {
        outer.timestamp
    });
    let counts = usage.counts();
    let Some(key) = identify(entry, message, &counts, at) else {
        return;
    };
    let model = usage.model(
        reader,
        &message.model.text().unwrap_or_default(),
        entry.effort,
    );
    let response = sighting(reader, outer, key, at, model, counts, aside);
    if reader.wants_calls(at) {
        reader.memory.follows_calls = true;
        reader.memory.last_word = if aside {
            reader.memory.last_word
        } else {
            Some(key)
        };
        let site = CallSite {
            session: &response.thread.session,
            cwd: &response.thread.cwd,
            at,
        };
        for block in message.content.objects::<Block>() {
            if let (Some(id), Some(name)) = (block.id.text(), block.name.text()) {
                let made = crate::ToolCall {
                    tool: name.into(),
                    input: block.input.value(),
                };
                let call = reader.call(
                    (&id, &made.tool),
                    Some(key),
                    &[Claude.action(&made).unwrap_or(Action::Stop)],
                    site,
                );
                reader.facts.calls.push(call);
            }
        }
    }
    add_with_advisors(reader, lane(reader, outer).as_deref(), response, usage);
    if reader.owner.summarises {
        reader.summarised("");
    }
}

/// Later lines matter if their tool calls do, or if the id may be a relay's.
fn skip_repeats(reader: &mut Reader, entry: &Entry, line: &str) {
    let Some(message) = &entry.message.0 else {
        return;
    };
    let was_counted = message.usage.0.is_some() && !message.model.is("<synthetic>");
    if was_counted && !reader.memory.follows_calls && message.id.json().starts_with("\"msg_") {
        reader
            .last_line
            .set(line.as_bytes(), message.id.json(), entry.timestamp.json());
    }
}

/// Every line and every copy of a response has its message id. A relay may give one id to all.
fn identify(entry: &Entry, message: &Message, counts: &Counts, at: Millis) -> Option<i64> {
    let id = message.id.text().unwrap_or_default();
    let prompt = || {
        format!(
            "{} {} {}",
            counts.input, counts.cache_write, counts.cache_read
        )
    };
    let qualifier = match entry.request_id.text() {
        _ if id.starts_with("msg_") => String::new(),
        Some(request) => request.into_owned(),
        None if counts.tokens() == 0 => return None,
        None if id.is_empty() => entry
            .uuid
            .string()
            .unwrap_or_else(|| format!("{at} {}", prompt())),
        None => prompt(),
    };
    Some(key(&[id.as_bytes(), qualifier.as_bytes()]))
}

fn side_call(reader: &mut Reader, entry: &Entry) {
    let Some(attachment) = &entry.attachment.0 else {
        return;
    };
    if let Some(model) = attachment
        .sent
        .0
        .as_ref()
        .and_then(|sent| sent.model.string())
    {
        reader.memory.model = model;
    }
    let Some(Came {
        request_id,
        usage: Object(Some(usage)),
    }) = &attachment.came.0
    else {
        return;
    };
    let at = reader.time(entry.timestamp);
    let id = request_id
        .string()
        .or(entry.uuid.string())
        .unwrap_or_else(|| at.to_string());
    let model = usage.model(reader, &reader.memory.model, Raw::default());
    let response = sighting(
        reader,
        entry,
        key(&[b"side", id.as_bytes()]),
        at,
        model,
        usage.counts(),
        true,
    );
    add_with_advisors(reader, None, response, usage);
    reader.summarised("");
}

fn sighting(
    reader: &Reader,
    entry: &Entry,
    key: i64,
    at: Millis,
    model: Arc<Model>,
    counts: Counts,
    aside: bool,
) -> Response {
    let session = entry
        .request_session_id
        .text()
        .or_else(|| entry.session_id.text());
    let session = session.unwrap_or_else(|| reader.owner.session.as_str().into());
    let cwd = entry.cwd.text().unwrap_or_default();
    let born = match session == reader.owner.session {
        // A line that names another session than its file's is a fork's copy, and knows its original.
        false => 0,
        true if entry.forked_from.json().starts_with('{') => Millis::MAX,
        true => reader.born,
    };
    let thread = reader.facts.thread(&session, &cwd, aside);
    Response {
        key,
        at,
        thread,
        born,
        model,
        counts,
        source: Source::of(aside),
        turn: true,
        rebuilt: None,
    }
}

/// Other iterations are already in the response's own counts.
fn add_with_advisors(reader: &mut Reader, lane: Option<&str>, response: Response, usage: &Usage) {
    if usage.iterations.json().contains("advisor_message") {
        let advice = usage
            .iterations
            .objects::<Usage>()
            .filter(|step| step.r#type.is("advisor_message"));
        for (advice, index) in advice.zip(0u64..) {
            let name = advice
                .model
                .string()
                .unwrap_or_else(|| response.model.name.clone());
            reader.add(
                None,
                Response {
                    key: key(&[
                        b"advisor",
                        &response.key.to_le_bytes(),
                        &index.to_le_bytes(),
                    ]),
                    model: Arc::new(Model {
                        name,
                        us_only: response.model.us_only,
                        ..Model::default()
                    }),
                    counts: advice.counts(),
                    turn: false,
                    ..response.clone()
                },
            );
        }
    }
    reader.add(lane, response);
}

/// The wait for a person's prompt is recorded as if the response before it had asked for one.
fn prompt(reader: &mut Reader, entry: &Entry) {
    if entry.is_sidechain.is_true() {
        return;
    }
    let Some((response, message)) = reader.memory.last_word.take().zip(entry.message.0.as_ref())
    else {
        return;
    };
    let automatic = entry.is_meta.is_true()
        || entry.is_compact_summary.is_true()
        || message.content.json().starts_with("\"<task-notification")
        || message
            .content
            .objects::<Block>()
            .any(|block| block.r#type.is("tool_result"));
    if !automatic {
        let (key, ended) = (
            key(&[b"prompt", &response.to_le_bytes()]),
            entry.timestamp.time(),
        );
        reader.facts.calls.push(Call {
            key,
            response: Some(response),
            classes: Classes::WAIT,
            ended,
            ..Call::default()
        });
    }
}

fn tool_results(reader: &mut Reader, entry: &Entry) {
    let Some(message) = &entry.message.0 else {
        return;
    };
    let Some(at) = entry.timestamp.time() else {
        return;
    };
    let [session, cwd] =
        [entry.session_id, entry.cwd].map(|field| field.text().unwrap_or_default());
    for block in message
        .content
        .objects::<Block>()
        .filter(|block| block.r#type.is("tool_result"))
    {
        let Some(id) = block.tool_use_id.text() else {
            continue;
        };
        let output = block.content.json();
        // A command that ran and failed is an error too, but says how it exited.
        let ran = output[..output.floor_char_boundary(64)].contains("Exit code");
        reader.call_ended(
            &id,
            Returned {
                output: block.content,
                exit_code: (!block.is_error.is_true()).then_some(0),
                stopped: block.is_error.is_true() && !ran,
            },
            CallSite {
                session: &session,
                cwd: &cwd,
                at,
            },
        );
    }
}

impl Usage<'_> {
    /// The split of cache writes by lifetime can add up to less or more than their number.
    fn counts(&self) -> Counts {
        let cache_write = self.cache_creation_input_tokens.count();
        let hour = self
            .cache_creation
            .0
            .as_ref()
            .map_or(0, |split| split.ephemeral_1h_input_tokens.count());
        Counts {
            input: self.input_tokens.count(),
            cache_write,
            cache_write_1h: hour.min(cache_write),
            cache_read: self.cache_read_input_tokens.count(),
            output: self.output_tokens.count(),
            searches: self
                .server_tool_use
                .0
                .as_ref()
                .map_or(0, |tools| tools.web_search_requests.count()),
        }
    }

    fn model(&self, reader: &Reader, name: &str, effort: Raw) -> Arc<Model> {
        let effort = effort.text().unwrap_or_default();
        reader.facts.model(
            name,
            &effort,
            self.speed.is("fast"),
            self.inference_geo.is("us"),
        )
    }
}
