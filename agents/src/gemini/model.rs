//! How it decides whether a call is blocked. `tests/selftest/cases` holds the observations.

use std::path::{Path, PathBuf};
use std::time::Duration;

use lab_base::file::Unreadable;
use lab_base::rewrite::Rewrite;
use lab_base::shell::Environment;
use lab_base::{paths, pattern};
use serde_json::{Value, json};

use super::{FILES, Gemini, policies, settings};
use crate::hooks::{Event, HookDialect};
use crate::model::*;
use crate::{Action, ToolCall};

const FIX: &str = "Print only {\"decision\": \"deny\", \"reason\": \"…\"}, or write the reason as plain text to stderr and exit 2.";
/// It takes longer than this to start a shell.
const INSTANT: Duration = Duration::from_millis(10);

impl ClientModel for Gemini {
    fn files(&self) -> &'static Files {
        &FILES
    }

    fn settings(&self, root: &Path, outside: Option<Outside>) -> Settings {
        settings::find(root, outside)
    }

    /// A Stop hook that cannot start would keep the agent going for ever.
    fn add_hook(&self, file: &mut Rewrite, event: Event, hook: &NewHook) -> Result<(), Unreadable> {
        let mut line = hook.line();
        if event == Event::Stop {
            line = format!("{}; exit 0", line.split(" #").next().unwrap_or_default());
        }
        file.append_json(
            &["hooks", self.event_name(event)],
            &json!({"hooks": [{"type": "command", "name": "lab-guard", "command": line}]}),
        )
    }

    fn selects(&self, hook: &Hook, tool: &str) -> bool {
        let matcher = hook.matcher.trim();
        matcher == "*"
            || regress::Regex::new(matcher)
                .map_or(matcher == tool, |regex| regex.find(tool).is_some())
    }

    fn payload(
        &self,
        session: &Session,
        event: Event,
        call: Option<&ToolCall>,
    ) -> (Value, PathBuf, String) {
        let path = session
            .config
            .join("tmp/project/chats")
            .join(format!("session-{}.jsonl", session.id));
        let mut payload = json!({
            "session_id": session.id, "transcript_path": path, "cwd": session.project,
            "hook_event_name": self.event_name(event), "timestamp": session.now(),
        });
        if call.is_none() {
            (payload["prompt"], payload["prompt_response"]) = (json!("Carry on."), json!("Done."));
        }
        session.add_call(&mut payload, call);
        let response =
            |turn: u32| json!({"id": turn.to_string(), "type": "gemini", "content": "Done."});
        (
            payload,
            path,
            session.transcript(
                &json!({"type": "user", "content": [{"text": "Carry on."}]}),
                response,
            ),
        )
    }

    /// It puts the quoted folder in place of the variable, before any shell sees the line.
    fn command_line(&self, hook: &Hook, session: &Session) -> Option<String> {
        let project = paths::text(session.project);
        let quoted = shlex::try_quote(&project).ok()?;
        Some(
            pattern!(r"\$(GEMINI|CLAUDE)_PROJECT_DIR")
                .replace_all(hook.command()?, regex::NoExpand(&quoted))
                .into_owned(),
        )
    }

    fn reaction(&self, hook: &Hook, answer: &Answer) -> Reaction {
        let said = [&answer.stdout, &answer.stderr]
            .into_iter()
            .map(|text| text.trim())
            .find(|text| !text.is_empty())
            .unwrap_or_default();
        let passes = |why: &str| Reaction::of(Effect::Passes, why, Some(FIX));
        let Some(exit) = answer
            .exit
            .filter(|_| hook.timeout().is_none_or(|time| time > INSTANT))
        else {
            return Reaction::timed_out();
        };
        let parsed = serde_json::from_str::<Value>(said).ok();
        let parsed = parsed.and_then(|value| {
            value
                .as_str()
                .map_or(Some(value.clone()), |text| serde_json::from_str(text).ok())
        });
        let Some(reply) = parsed else {
            return match exit {
                0 => Reaction::undecided(answer, FIX),
                1 => passes("it exited 1, which does not block"),
                _ if said.is_empty() => passes(&format!(
                    "it exited {exit} with no output, which does not block in Gemini CLI"
                )),
                _ => Reaction::blocks(&format!("it exited {exit}"), said),
            };
        };
        let (halts, is_stop) = (reply["continue"] == false, hook.event == Event::Stop);
        let reason = reply["reason"]
            .as_str()
            .or(reply["stopReason"].as_str())
            .unwrap_or_default();
        let reaction = match reply["decision"].as_str() {
            Some(word @ ("deny" | "block")) => {
                Reaction::blocks(&format!("it answered {word}"), reason)
            }
            Some("ask") if !is_stop => Reaction::of(Effect::Asks, "it answered ask", None),
            _ if halts && !is_stop => Reaction::blocks("it halts the agent", reason),
            _ if exit != 0 => passes(&format!(
                "it printed JSON, so Gemini CLI ignores its exit {exit}"
            )),
            _ => Reaction::undecided(answer, FIX),
        };
        Reaction { halts, ..reaction }
    }

    fn objections<'s>(
        &self,
        settings: &'s Settings,
        call: &ToolCall,
        _: &str,
        _: &Environment,
    ) -> Vec<Objection<'s>> {
        policies::objections(settings, call)
    }

    fn rule_for(&self, action: &Action) -> Option<String> {
        let Action::Shell { line, .. } = action else {
            return None;
        };
        Some(format!(
            "with `commandPrefix = {}` to a policy that `policyPaths` names",
            json!(line)
        ))
    }
}
