//! What hooks and tool calls leave in a transcript, as observed on 2.1.358.

use lab_base::pattern;
use regex::bytes::Regex;
use serde::Deserialize;

use super::Claude;
use super::session::slug;
use super::transcripts::Block;
use crate::ToolCall;
use crate::model::history::{Ending, Fate, History, HookRun, PastCall, Trace};
use crate::transcripts::json::{Object, Raw, each_entry};
use crate::transcripts::line_pattern;

/// The client cuts a folder's name here, and adds a hash.
const MAX_SLUG: usize = 200;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Entry<'a> {
    subtype: Raw<'a>,
    timestamp: Raw<'a>,
    uuid: Raw<'a>,
    cwd: Raw<'a>,
    entrypoint: Raw<'a>,
    is_sidechain: Raw<'a>,
    message: Object<Block<'a>>,
    attachment: Object<Hook<'a>>,
    #[serde(rename = "toolUseID")]
    tool_use_id: Raw<'a>,
    hook_infos: Raw<'a>,
    hook_errors: Raw<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "'de: 'a")]
struct Hook<'a> {
    r#type: Raw<'a>,
    /// Such as `PreToolUse:Bash`.
    hook_name: Raw<'a>,
    hook_event: Raw<'a>,
    #[serde(rename = "toolUseID")]
    tool_use_id: Raw<'a>,
    command: Raw<'a>,
    exit_code: Raw<'a>,
    duration_ms: Raw<'a>,
    timed_out: Raw<'a>,
    blocking_error: Object<Box<Hook<'a>>>,
}

impl History for Claude {
    fn may_hold(&self, folder: &str, project: &str) -> bool {
        let own = slug(project).to_lowercase();
        let rest = folder
            .to_lowercase()
            .strip_prefix(&own[..own.len().min(MAX_SLUG)])
            .map(String::from);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
    }

    fn folder_in(&self, line: &str) -> Option<String> {
        let mut found = None;
        each_entry(line, true, |entry: Entry| found = entry.cwd.string());
        found
    }

    fn pattern(&self, with_calls: bool) -> &'static Regex {
        if with_calls {
            line_pattern!(r#""(?:tool_use|tool_result|hook_[a-z_]+|stop_hook_summary)""#)
        } else {
            line_pattern!(
                r#"hook(?:_(?:non_blocking_error|blocking_error|error_during_execution|cancelled|success|summary)"| error: )"#
            )
        }
    }

    fn read(&self, line: &str, finished: bool, take: &mut dyn FnMut(Trace)) {
        each_entry(line, finished, |entry: Entry| {
            let run = HookRun {
                occasion: entry
                    .tool_use_id
                    .string()
                    .or(entry.uuid.string())
                    .unwrap_or_default(),
                at: entry.timestamp.time().unwrap_or_default(),
                event_name: String::new(),
                tool: String::new(),
                hook: String::new(),
                ending: Ending::Passed,
                exit: None,
                millis: None,
                surface: entry.entrypoint.string().unwrap_or_default(),
            };
            if let Some(hook) = &entry.attachment.0 {
                attached(hook, run)
                    .into_iter()
                    .for_each(|run| take(Trace::Hook(run)));
            } else if entry.subtype.is("stop_hook_summary") {
                stop_summary(&entry, &run, take);
            } else if let Some(message) = &entry.message.0 {
                for block in message.content.objects::<Block>() {
                    tool_block(&entry, &block, &run, take);
                }
            }
        });
    }
}

fn attached(hook: &Hook, run: HookRun) -> Option<HookRun> {
    let ending = match &*hook.r#type.text()? {
        "hook_success" => Ending::Passed,
        "hook_blocking_error" => Ending::Blocked,
        "hook_non_blocking_error" | "hook_error_during_execution" => Ending::Failed,
        // Otherwise the person has interrupted it.
        "hook_cancelled" if hook.timed_out.is_true() => Ending::TimedOut,
        _ => return None,
    };
    let (name, event_name) = (hook.hook_name.text()?, hook.hook_event.string()?);
    let blocker = hook
        .blocking_error
        .0
        .as_ref()
        .and_then(|error| error.command.string());
    let tool = name
        .split_once(':')
        .filter(|_| crate::hooks::HookDialect::event(&super::Claude, &event_name).is_of_tool());
    Some(HookRun {
        occasion: hook.tool_use_id.string().unwrap_or(run.occasion),
        tool: tool.map_or("", |(_, tool)| tool).into(),
        event_name,
        hook: hook.command.string().or(blocker).unwrap_or_default(),
        ending,
        exit: hook.exit_code.parse(),
        millis: hook.duration_ms.parse(),
        ..run
    })
}

/// It lists every hook that ran. A failure and a block in JSON have attachments too, except in old releases.
fn stop_summary(entry: &Entry, run: &HookRun, take: &mut dyn FnMut(Trace)) {
    let event_name = if entry.is_sidechain.is_true() {
        "SubagentStop"
    } else {
        "Stop"
    };
    let run = HookRun {
        event_name: event_name.into(),
        ..run.clone()
    };
    let hooks: Vec<Hook> = entry.hook_infos.objects().collect();
    let errors: Vec<String> = entry.hook_errors.parse().unwrap_or_default();
    let alone_failed = hooks.len() == 1
        && errors
            .iter()
            .any(|error| error.starts_with("Failed with non-blocking"));
    for hook in hooks {
        take(Trace::Hook(HookRun {
            hook: hook.command.string().unwrap_or_default(),
            ending: if alone_failed {
                Ending::Failed
            } else {
                Ending::Passed
            },
            millis: hook.duration_ms.parse(),
            ..run.clone()
        }));
    }
    let refusals = errors.iter().map(|error| refusal(error, run.clone()));
    refusals
        .filter(|run| !run.hook.is_empty())
        .for_each(|run| take(Trace::Hook(run)));
}

/// `[COMMAND]: reason` after exit 2 or with `onFailure`, and the reason alone after an answer in JSON.
fn refusal(text: &str, run: HookRun) -> HookRun {
    let (hook, reason) = text
        .strip_prefix('[')
        .and_then(|rest| rest.split_once("]: "))
        .unwrap_or_default();
    let (ending, exit) = match reason.split_once("; blocking because onFailure") {
        Some(("timed out", _)) => (Ending::TimedOut, None),
        Some(_) => (Ending::Failed, None),
        None => (Ending::Blocked, (!hook.is_empty()).then_some(2)),
    };
    HookRun {
        hook: hook.into(),
        ending,
        exit,
        ..run
    }
}

fn tool_block(entry: &Entry, block: &Block, run: &HookRun, take: &mut dyn FnMut(Trace)) {
    if block.r#type.is("tool_use") {
        take(Trace::Call(PastCall {
            id: block.id.string().unwrap_or_default(),
            at: run.at,
            cwd: entry.cwd.string().unwrap_or_default(),
            surface: run.surface.clone(),
            call: ToolCall {
                tool: block.name.string().unwrap_or_default(),
                input: block.input.value(),
            },
        }));
    }
    let Some(id) = block.tool_use_id.string() else {
        return;
    };
    if !block.is_error.is_true() {
        return take(Trace::Result(id, Fate::Ran));
    }
    let text = block.content.all_text();
    if let Some(found) = pattern!(r"(?s)\A(PreToolUse):([^ ]+) hook error: (.*)").captures(&text) {
        let (_, [event_name, tool, rest]) = found.extract();
        let run = HookRun {
            occasion: id.clone(),
            event_name: event_name.into(),
            tool: tool.into(),
            ..run.clone()
        };
        take(Trace::Hook(refusal(rest, run)));
    }
    let fate = if text.starts_with("<tool_use_error>") {
        Fate::Invalid
    } else if pattern!(r"\A(?:Error: )?(?:Exit code|Command timed out)").is_match(&text) {
        Fate::Ran
    } else {
        Fate::Stopped
    };
    take(Trace::Result(id, fate));
}
