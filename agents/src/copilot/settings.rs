//! Its own hook files, and those of Claude Code, whose hooks it runs and whose permissions it ignores.

use std::path::Path;

use lab_base::paths;
use serde_json::Value;

use super::{AGENT, Copilot, FILES};
use crate::hooks::Event;
use crate::model::written::{Syntax, files_in};
use crate::model::{Client, File, Hook, Layer, Outside, Settings};

pub fn find(root: &Path, outside: Option<Outside>) -> Settings {
    let config = outside.as_ref().and_then(|outside| outside.config);
    let mut files = Vec::new();
    for (layer, folder) in config
        .map(|config| (Layer::User, config.join("hooks")))
        .into_iter()
        .chain([(Layer::Project, root.join(FILES.hooks))])
    {
        files.extend(
            files_in(&folder, &[".json"])
                .iter()
                .filter_map(|path| File::read(root, layer, path, Syntax::Json)),
        );
    }
    files.extend(config.and_then(|config| {
        File::read(
            root,
            Layer::User,
            &config.join(FILES.user_settings),
            Syntax::LooseJson,
        )
    }));
    for (names, syntax) in [
        (Client::usual().files.settings, Syntax::Json),
        (&FILES.settings[2..], Syntax::LooseJson),
    ] {
        files.extend(
            names
                .iter()
                .zip([Layer::Project, Layer::Local])
                .filter_map(|(name, layer)| File::read(root, layer, &root.join(name), syntax)),
        );
    }
    let is_trusted = outside.is_none_or(|outside| outside.trusted || trusts(root, config));
    let mut settings = Settings::default();
    let off = files.iter().find(|file| {
        file.document["disableAllHooks"] == true
            && !file
                .path
                .parent()
                .is_some_and(|folder| folder.ends_with("hooks"))
    });
    let off = off.map(|file| {
        file.origin("/disableAllHooks".into(), "")
            .cause("`disableAllHooks` turns every hook off", "Remove it.")
    });
    for file in &mut files {
        let mut hooks = file.hooks(&Copilot, AGENT.title);
        hooks.iter_mut().for_each(in_common_terms);
        let is_malformed = |hook: &Hook| {
            hook.event != Event::Other
                && hook.command().is_none()
                && hook.fields["type"] != "http"
                && hook.event != Event::SessionStart
        };
        let is_own = !file.shown.starts_with(Client::usual().files.folder);
        if let Some(hook) = hooks.iter().find(|hook| !is_own && is_malformed(hook)) {
            file.dropped
                .get_or_insert((hook.origin.line, "a hook has no command".into()));
        } else if is_own
            && file.document["version"]
                .as_u64()
                .is_some_and(|version| version != 1)
        {
            file.dropped.get_or_insert((
                file.origin("/version".into(), "").line,
                "its `version` is not 1".into(),
            ));
        }
        let ignored = file.fault("Copilot CLI ignores this whole file");
        settings.unusable.extend(ignored.clone());
        let distrust =
            (!is_trusted && file.layer != Layer::User).then(|| FILES.distrust(AGENT.title, file));
        for mut hook in hooks {
            let own = is_malformed(&hook).then(|| {
                hook.origin
                    .cause("this hook has no command", "Give it `bash` or `command`.")
            });
            hook.unload(ignored.clone().or(distrust.clone()).or(off.clone()).or(own));
            hook.keep(&["env", "shell"], AGENT.title, &mut settings);
            settings.hooks.push(hook);
        }
    }
    Settings { files, ..settings }
}

fn in_common_terms(hook: &mut Hook) {
    let Some(fields) = hook.fields.as_object_mut() else {
        return;
    };
    fields.shift_remove("shell");
    fields.entry("type").or_insert("command".into());
    let order = if cfg!(windows) {
        ["powershell", "command", "bash"]
    } else {
        ["bash", "command", "powershell"]
    };
    if let Some(key) = order.into_iter().find(|key| fields.contains_key(*key)) {
        fields.insert("command".into(), fields[key].clone());
        if key == "powershell" {
            fields.insert("shell".into(), key.into());
        }
    }
    let seconds = ["timeoutSec", "timeout"]
        .iter()
        .find_map(|key| fields.get(*key))
        .cloned();
    fields.insert("timeout".into(), seconds.unwrap_or(30.into()));
    hook.folder = Some(
        fields
            .get("cwd")
            .and_then(Value::as_str)
            .unwrap_or_default()
            .to_owned(),
    );
}

fn trusts(root: &Path, config: Option<&Path>) -> bool {
    let state = config.and_then(|config| {
        File::read(
            root,
            Layer::User,
            &config.join("config.json"),
            Syntax::LooseJson,
        )
    });
    let lists = state.iter().flat_map(|state| {
        ["trustedFolders", "trusted_folders"].map(|key| state.document[key].as_array())
    });
    lists
        .flatten()
        .flatten()
        .filter_map(Value::as_str)
        .any(|folder| root.starts_with(paths::real_path(Path::new(folder))))
}
