//! Its tools, and its guards, which are extensions.

use std::path::{Path, PathBuf};

use lab_base::file::Unreadable;
use lab_base::rewrite::Rewrite;
use lab_base::shell::Dialect;
use serde_json::Value;

use super::{AGENT, FILES, Pi};
use crate::ToolCall;
use crate::hooks::{Decision, Event, HookDialect, Payload, plain_reply};
use crate::model::plugin::{self, Plugins};
use crate::model::written::{Syntax, files_in};
use crate::model::*;
use crate::tools::{Does, Tool};

const TOOLS: &[Tool] = &[
    Tool::new("bash", Does::Run(Dialect::Bash), &["command"]),
    Tool::new("powershell", Does::Run(Dialect::PowerShell), &["command"]),
    Tool::new("write", Does::Change("content"), &["path"]),
    Tool::new("edit", Does::Change("newText"), &["path"]),
    Tool::new("read", Does::Read, &["path"]),
    Tool::new("find", Does::List, &["path"]),
    Tool::new("ls", Does::List, &["path"]),
    Tool::new("grep", Does::Grep("glob"), &["path"]),
];

const EXTENSIONS: Plugins = Plugins {
    guard: include_str!("../../../packaging/pi-extension/guard.ts"),
    asks_for: &[("tool_call", Event::BeforeTool), ("agent_end", Event::Stop)],
};

impl HookDialect for Pi {
    fn sent(&self, payload: &Payload) -> bool {
        payload.client.is(AGENT.id)
    }

    fn events(&self) -> &'static [(&'static str, Event)] {
        EXTENSIONS.asks_for
    }

    fn tools(&self) -> &'static [Tool] {
        TOOLS
    }

    fn reply(&self, decision: &Decision) -> Option<Value> {
        plain_reply(self, decision)
    }
}

impl ClientModel for Pi {
    fn files(&self) -> &'static Files {
        &FILES
    }

    fn settings(&self, root: &Path, outside: Option<Outside>) -> Settings {
        let config = outside.as_ref().and_then(|outside| outside.config);
        let is_trusted = outside.is_none_or(|outside| outside.trusted || trusts(root, config));
        let mut settings = Settings::default();
        for (layer, folder) in config
            .map(|config| (Layer::User, config.join("extensions")))
            .into_iter()
            .chain([(Layer::Project, root.join(FILES.hooks))])
        {
            let nested = files_in(&folder, &[""])
                .into_iter()
                .flat_map(|inner| files_in(&inner, &["index.ts", "index.js"]));
            for file in files_in(&folder, &[".ts", ".js"])
                .into_iter()
                .chain(nested)
                .filter_map(|path| File::read(root, layer, &path, Syntax::Text))
            {
                let unloaded = (!is_trusted && layer == Layer::Project)
                    .then(|| FILES.distrust(AGENT.title, &file));
                settings
                    .hooks
                    .extend(EXTENSIONS.hooks(&file).into_iter().map(|hook| Hook {
                        unloaded: unloaded.clone(),
                        ..hook
                    }));
                settings.files.push(file);
            }
        }
        settings
    }

    fn add_hook(&self, file: &mut Rewrite, _: Event, hook: &NewHook) -> Result<(), Unreadable> {
        EXTENSIONS.add_guard(file, hook)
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
}

/// The nearest folder with a decision decides.
fn trusts(root: &Path, config: Option<&Path>) -> bool {
    let read = |name| {
        Some(File::read(root, Layer::User, &config?.join(name), Syntax::LooseJson)?.document)
    };
    let decisions = read("trust.json").unwrap_or_default();
    let decided = root
        .ancestors()
        .find_map(|folder| decisions[&*folder.to_string_lossy()].as_bool());
    decided.unwrap_or_else(|| {
        read("settings.json").is_some_and(|own| own["defaultProjectTrust"] == "always")
    })
}
