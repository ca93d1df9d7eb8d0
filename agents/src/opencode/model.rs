//! Its tools, and how it decides whether a call is blocked. `tests/selftest/cases` holds the observations.

use std::path::{Path, PathBuf};

use lab_base::file::Unreadable;
use lab_base::rewrite::Rewrite;
use lab_base::shell::Environment;
use serde_json::{Value, json};

use super::{AGENT, FILES, OpenCode, permissions};
use crate::hooks::{Decision, Event, HookDialect, Payload, plain_reply};
use crate::model::plugin::{self, Plugins};
use crate::model::written::{Syntax, files_in};
use crate::model::*;
use crate::tools::{Does, OWN_SHELL, Tool};
use crate::{Action, ToolCall};

const TOOLS: &[Tool] = &[
    Tool::new("bash", Does::Run(OWN_SHELL), &["command"]),
    Tool::new("write", Does::Change("content"), &["filePath"]),
    Tool::new("edit", Does::Change("newString"), &["filePath"])
        .like(r#"{"filePath": "", "oldString": ""}"#),
    Tool::new("multiedit", Does::Change("newString"), &["filePath"]),
    Tool::new("apply_patch", Does::Patch, &["patchText"]),
    Tool::new("read", Does::Read, &["filePath"]),
    Tool::new("glob", Does::List, &["path"]),
    Tool::new("grep", Does::Grep("include"), &["path"]),
    Tool::new("webfetch", Does::Web, &["url"]),
    Tool::new("websearch", Does::Web, &[]),
    Tool::new("question", Does::Ask, &[]),
];

const PLUGINS: Plugins = Plugins {
    guard: include_str!("../../../packaging/opencode-plugin/guard.js"),
    asks_for: &[("tool.execute.before", Event::BeforeTool)],
};

impl HookDialect for OpenCode {
    fn sent(&self, payload: &Payload) -> bool {
        payload.client.is(AGENT.id)
    }

    fn events(&self) -> &'static [(&'static str, Event)] {
        &[
            ("session.created", Event::SessionStart),
            ("tool.execute.before", Event::BeforeTool),
            ("tool.execute.after", Event::AfterTool),
            ("session.idle", Event::Stop),
        ]
    }

    fn tools(&self) -> &'static [Tool] {
        TOOLS
    }

    fn reply(&self, decision: &Decision) -> Option<Value> {
        plain_reply(self, decision)
    }
}

impl ClientModel for OpenCode {
    fn files(&self) -> &'static Files {
        &FILES
    }

    fn settings(&self, root: &Path, outside: Option<Outside>) -> Settings {
        let mut settings = Settings::default();
        let user = outside
            .and_then(|outside| outside.config)
            .map(|config| (Layer::User, config.to_owned()));
        for (layer, folder) in user.into_iter().chain([
            (Layer::Project, root.to_owned()),
            (Layer::Project, root.join(FILES.folder)),
        ]) {
            for file in ["opencode.json", "opencode.jsonc"]
                .iter()
                .filter_map(|name| File::read(root, layer, &folder.join(name), Syntax::LooseJson))
            {
                permissions::add(&mut settings, file);
            }
            let plugins = ["plugin", "plugins"]
                .iter()
                .filter(|_| folder != root)
                .flat_map(|name| files_in(&folder.join(name), &[".js", ".ts"]));
            for file in plugins.filter_map(|path| File::read(root, layer, &path, Syntax::Text)) {
                settings.hooks.extend(PLUGINS.hooks(&file));
                settings.files.push(file);
            }
        }
        permissions::settle(&mut settings);
        settings
    }

    fn add_hook(&self, file: &mut Rewrite, _: Event, hook: &NewHook) -> Result<(), Unreadable> {
        PLUGINS.add_guard(file, hook)
    }

    fn payload(
        &self,
        session: &Session,
        event: Event,
        call: Option<&ToolCall>,
    ) -> (Value, PathBuf, String) {
        plugin::payload(AGENT.id, session, self.event_name(event), call)
    }

    fn reaction(&self, hook: &Hook, answer: &Answer) -> Reaction {
        plugin::reaction(hook, answer)
    }

    fn objections<'s>(
        &self,
        settings: &'s Settings,
        call: &ToolCall,
        root: &str,
        env: &Environment,
    ) -> Vec<Objection<'s>> {
        permissions::objections(settings, call, root, env)
    }

    fn rule_for(&self, action: &Action) -> Option<String> {
        let (key, pattern) = match action {
            Action::Shell { line, .. } => ("bash", format!("{line} *")),
            Action::Read { path } => ("read", path.clone()),
            _ => ("edit", action.path()?.into()),
        };
        Some(format!(
            "`{}` to `permission` in opencode.json",
            json!({key: {pattern: "deny"}})
        ))
    }
}
