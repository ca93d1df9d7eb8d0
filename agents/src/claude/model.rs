//! The parts of the model, put together.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lab_base::file::Unreadable;
use lab_base::pattern;
use lab_base::rewrite::Rewrite;
use lab_base::shell::Environment;
use serde_json::Value;

use super::{Claude, FILES, edit, live, matcher, reply, rules, session, settings, wiring};
use crate::hooks::{Event, HookDialect};
use crate::model::*;
use crate::{Action, ToolCall};

impl ClientModel for Claude {
    fn files(&self) -> &'static Files {
        &FILES
    }

    fn shells(&self, caller: &lab_protocol::Context) -> Shells {
        super::shells::find(caller)
    }

    fn settings(&self, root: &Path, outside: Option<Outside>) -> Settings {
        settings::find(root, outside)
    }

    fn wiring(
        &self,
        _: Client,
        settings: &Settings,
        env: &Environment,
        path: &str,
    ) -> Vec<Problem> {
        wiring::check(settings, env, path)
    }

    fn add_hook(&self, file: &mut Rewrite, event: Event, hook: &NewHook) -> Result<(), Unreadable> {
        edit::add_hook(file, event, hook)
    }

    fn meant_tool(&self, name: &str) -> Option<&'static str> {
        matcher::meant_tool(name)
    }

    fn selects(&self, hook: &Hook, tool: &str) -> bool {
        matcher::matches(&hook.matcher, tool)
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

    fn objections<'s>(
        &self,
        settings: &'s Settings,
        call: &ToolCall,
        root: &str,
        env: &Environment,
    ) -> Vec<Objection<'s>> {
        let call = rules::Call::new(&call.tool, &call.input, root, env);
        let by_rule = [false, true].into_iter().filter_map(|asks| {
            let rules: Vec<&Permission> = settings
                .active_rules()
                .filter(|rule| rule.asks == asks)
                .collect();
            call.covered_by(&rules).map(Objection::by)
        });
        let own = call.protected_path().map(|path| Objection {
            effect: Effect::Asks,
            rule: None,
            why: format!("the client asks before any change to {path}"),
        });
        by_rule.chain(own).collect()
    }

    fn command_line(&self, hook: &Hook, _: &Session) -> Option<String> {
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

    fn passes_filter(&self, filter: &str, call: &ToolCall, root: &str, env: &Environment) -> bool {
        rules::Call::new(&call.tool, &call.input, root, env).passes_filter(filter)
    }

    fn rule_for(&self, action: &Action) -> Option<String> {
        let rule = match action {
            Action::Shell { line, .. } => format!("Bash({line} *)"),
            Action::Read { path } => format!("Read({path})"),
            _ => format!("Edit({})", action.path()?),
        };
        Some(format!("`{rule}` to {}", FILES.settings[0]))
    }
}

impl FullModel for Claude {
    fn history(&self) -> &'static dyn history::History {
        &Claude
    }

    fn lacks(&self, version: &str) -> Option<String> {
        let version = version.split_whitespace().next()?;
        let numbers: Vec<u32> = version
            .split('.')
            .map(|number| number.parse().ok())
            .collect::<Option<_>>()?;
        (numbers[..] < [2, 1, 295][..])
            .then(|| format!("{version} ignores `onFailure`, so a call goes through when its guard cannot start. Upgrade to 2.1.295 or later."))
    }

    fn managed_folder(&self) -> PathBuf {
        match std::env::consts::OS {
            "windows" => r"C:\Program Files\ClaudeCode",
            "macos" => "/Library/Application Support/ClaudeCode",
            _ => "/etc/claude-code",
        }
        .into()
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

    fn mend(&self, file: &mut Rewrite, mend: &Mend) -> bool {
        edit::mend(file, mend).is_some()
    }

    fn remove_hooks(&self, file: &mut Rewrite, argument: &str) -> Result<(), Unreadable> {
        edit::remove_hooks(file, argument)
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

    fn live(&self, calls: Vec<ToolCall>) -> Box<dyn Live> {
        Box::new(live::Script::new(calls))
    }
}
