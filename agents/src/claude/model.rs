//! The parts of the model, put together.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lab_base::file::Unreadable;
use lab_base::pattern;
use lab_base::rewrite::Rewrite;
use lab_base::shell::Environment;
use serde_json::Value;

use super::{
    Claude, FILES, diagnose, edit, live, matcher, reply, rules, session, settings, wiring,
};
use crate::ToolCall;
use crate::hooks::{Event, HookDialect};
use crate::model::*;

impl ClientModel for Claude {
    fn files(&self) -> &'static Files {
        &FILES
    }

    fn history(&self) -> &'static dyn history::History {
        &Claude
    }

    fn lacks(&self, version: &str) -> Option<String> {
        let version = version.split_whitespace().next()?;
        let numbers: Vec<u32> = version
            .split('.')
            .map(|number| number.parse().ok())
            .collect::<Option<_>>()?;
        (numbers[..] < [2, 1, 295][..]).then(|| {
            format!("{version} ignores `onFailure`, so a call goes through when its guard cannot start. Upgrade to 2.1.295 or later.")
        })
    }

    fn managed_folder(&self) -> PathBuf {
        match std::env::consts::OS {
            "windows" => r"C:\Program Files\ClaudeCode",
            "macos" => "/Library/Application Support/ClaudeCode",
            _ => "/etc/claude-code",
        }
        .into()
    }

    fn shells(&self, caller: &lab_protocol::Context) -> Shells {
        super::shells::find(caller)
    }

    fn settings(&self, root: &Path, outside: Option<Outside>) -> Settings {
        settings::find(root, outside)
    }

    fn settings_in(&self, root: &Path, files: &[Rewrite]) -> Settings {
        let parse = |(file, layer): (&Rewrite, Layer)| {
            settings::parse(
                layer,
                root.join(&file.file),
                file.file.clone(),
                file.after.clone(),
            )
        };
        settings::from_files(
            files
                .iter()
                .zip([Layer::Project, Layer::Local])
                .map(parse)
                .collect(),
        )
    }

    fn wiring(&self, settings: &Settings, env: &Environment, path: &str) -> Vec<Problem> {
        wiring::check(settings, env, path)
    }

    fn mend(&self, file: &mut Rewrite, mend: &Mend) -> bool {
        edit::mend(file, mend).is_some()
    }

    fn add_hook(&self, file: &mut Rewrite, event: Event, hook: &NewHook) -> Result<(), Unreadable> {
        edit::add_hook(file, event, hook)
    }

    fn remove_hooks(&self, file: &mut Rewrite, argument: &str) -> Result<(), Unreadable> {
        edit::remove_hooks(file, argument)
    }

    fn meant_tool(&self, name: &str) -> Option<&'static str> {
        matcher::meant_tool(name)
    }

    fn selects(&self, hook: &Hook, tool: &str) -> bool {
        matcher::matches(&hook.matcher, tool)
    }

    fn idleness(
        &self,
        hook: &Hook,
        event: Event,
        call: Option<&ToolCall>,
        root: &str,
        env: &Environment,
    ) -> Option<Cause> {
        let filter = hook.filter();
        let passes = |call: &ToolCall| {
            rules::Call::new(&call.tool, &call.input, root, env).passes_filter(filter)
        };
        let (why, fix) = match call {
            _ if hook.event != event => (
                format!("its hook is on {}, which cannot stop it", hook.event_name),
                format!("Move the hook to {}.", self.event_name(event)),
            ),
            Some(ToolCall { tool, .. }) if !self.selects(hook, tool) => (
                format!("the matcher `{}` leaves out {tool}", hook.matcher),
                format!("Add {tool} to the matcher."),
            ),
            _ if filter.is_empty() || call.is_some_and(passes) => return None,
            _ => (
                format!("the hook's `if: {filter}` leaves it out"),
                "Widen or remove `if`.".into(),
            ),
        };
        Some(hook.origin.cause(why, fix))
    }

    fn payload(
        &self,
        session: &Session,
        event: Event,
        call: Option<&ToolCall>,
    ) -> (Value, PathBuf, String) {
        session::payload(session, self.event_name(event), call)
    }

    fn hook_env(&self, hook: &Hook, session: &Session) -> BTreeMap<String, String> {
        session::env(hook, session)
    }

    fn reaction(&self, hook: &Hook, answer: &Answer) -> Reaction {
        reply::reaction(hook, answer)
    }

    fn approves(&self, answers: &[&Answer]) -> bool {
        let replies: Vec<Value> = answers
            .iter()
            .flat_map(|answer| serde_json::from_str(&answer.stdout))
            .collect();
        let says = |word: &str| {
            replies
                .iter()
                .any(|reply| reply["hookSpecificOutput"]["decision"]["behavior"] == word)
        };
        says("allow") && !says("deny")
    }

    fn objections<'s>(
        &self,
        settings: &'s Settings,
        call: &ToolCall,
        root: &str,
        env: &Environment,
    ) -> Vec<Objection<'s>> {
        let call = rules::Call::new(&call.tool, &call.input, root, env);
        let by_rule = [(Effect::Blocks, "deny"), (Effect::Asks, "ask")]
            .into_iter()
            .filter_map(|(effect, kind)| {
                let rules: Vec<&Permission> = settings
                    .active_rules()
                    .filter(|rule| rule.asks == (effect == Effect::Asks))
                    .collect();
                Some(Objection {
                    effect,
                    rule: Some(call.covered_by(&rules)?),
                    why: format!("the {kind} rule covers it"),
                })
            });
        let own = call.protected_path().map(|path| Objection {
            effect: Effect::Asks,
            rule: None,
            why: format!("the client asks before any change to {path}"),
        });
        by_rule.chain(own).collect()
    }

    fn command_line(&self, hook: &Hook) -> Option<String> {
        let line = hook.command()?;
        let as_variables = || {
            pattern!(r"\$\{(CLAUDE_(?:PROJECT_DIR|PLUGIN_ROOT|PLUGIN_DATA))\}")
                .replace_all(line, "$${env:$1}")
        };
        Some(if hook.is_powershell() {
            as_variables().into_owned()
        } else {
            line.to_owned()
        })
    }

    fn misses_the_payload(&self, code: &str) -> bool {
        diagnose::misses_the_payload(code)
    }

    fn may_approve(&self, code: &str) -> bool {
        code.contains("ecision")
            && pattern!(r#"(?m)["'=] *(allow|approve)\\?(["']|$)"#).is_match(code)
    }

    fn grants(&self, file: &File) -> bool {
        let permissions = &file.document["permissions"];
        ["allow", "additionalDirectories"]
            .iter()
            .any(|list| permissions[list].get(0).is_some())
            || permissions["defaultMode"]
                .as_str()
                .is_some_and(|mode| !["default", "plan"].contains(&mode))
    }

    fn rule_for(&self, tool: &str, pattern: &str) -> String {
        match tool {
            "Bash" | "PowerShell" => format!("{tool}({pattern} *)"),
            "Read" => format!("Read({pattern})"),
            _ => format!("Edit({pattern})"),
        }
    }

    fn diagnose(&self, failure: &Failure) -> Cause {
        diagnose::cause(failure)
    }

    fn live(&self, calls: Vec<ToolCall>) -> Box<dyn Live> {
        Box::new(live::Script::new(calls))
    }
}
