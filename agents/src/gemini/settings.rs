//! Its settings, which it reads from the folder where it starts, if that is trusted.

use std::path::Path;

use lab_base::paths;
use serde_json::Value;

use super::{AGENT, FILES, Gemini, TRUST_VARIABLE, policies};
use crate::model::written::Syntax;
use crate::model::{Cause, File, Layer, Outside, Settings};

/// No script starts in less than this many milliseconds, and few hooks are given more seconds.
const TOO_SHORT: f64 = 100.0;

pub fn find(root: &Path, outside: Option<Outside>) -> Settings {
    let config = outside
        .as_ref()
        .and_then(|outside| outside.config)
        .filter(|config| *config != root.join(FILES.folder));
    let user = config.map(|config| (Layer::User, config.join(FILES.user_settings)));
    let paths = user
        .into_iter()
        .chain([(Layer::Project, root.join(FILES.settings[0]))]);
    let files: Vec<File> = paths
        .filter_map(|(layer, path)| File::read(root, layer, &path, Syntax::JsonWithComments))
        .collect();
    let is_trusted = outside
        .as_ref()
        .is_none_or(|outside| trusts(root, outside, &files));
    let mut settings = Settings::default();
    let distrust = (!is_trusted).then(|| Cause {
        file: FILES.settings[0].into(),
        line: 1,
        why: "this folder is not trusted, so Gemini CLI runs none of its hooks, and with no terminal does not start".into(),
        fix: FILES.how_to_trust(),
    });
    let off = files
        .iter()
        .rfind(|file| file.document["hooksConfig"]["enabled"].is_boolean())
        .filter(|file| file.document["hooksConfig"]["enabled"] == false);
    let off = off.map(|file| {
        file.origin("/hooksConfig".into(), "")
            .cause("`hooksConfig.enabled` turns every hook off", "Remove it.")
    });
    let disabled: Vec<&Value> = files
        .iter()
        .filter_map(|file| file.document["hooksConfig"]["disabled"].as_array())
        .flatten()
        .collect();
    for file in &files {
        let broken = file.fault("Gemini CLI does not start");
        settings.refuse(broken.clone());
        for mut hook in file.hooks(&Gemini, AGENT.title) {
            let fields = &hook.fields;
            let own = if hook.origin.pointer.split('/').count() != 6
                || fields["type"] != "command"
                || hook.command().is_none()
            {
                Some((
                    "Gemini CLI drops this entry",
                    "Write {\"hooks\": [{\"type\": \"command\", \"command\": …}]}.",
                ))
            } else {
                disabled
                    .contains(&fields.get("name").unwrap_or(&fields["command"]))
                    .then_some((
                        "`hooksConfig.disabled` turns it off",
                        "Take it off that list.",
                    ))
            };
            let own = own.map(|(why, fix)| hook.origin.cause(why, fix));
            if let Some(time) = fields["timeout"]
                .as_f64()
                .or_else(|| fields["timeout"].as_str()?.parse().ok())
            {
                hook.fields["timeout"] = (time / 1000.0).into();
                if time < TOO_SHORT {
                    let why = format!(
                        "`timeout` is in milliseconds, so the hook is killed after {time} ms and the tool runs"
                    );
                    settings.note(
                        hook.origin.cause(why, format!("Write {}.", time * 1000.0)),
                        &hook.origin,
                    );
                }
            }
            hook.unload(broken.clone().or(distrust.clone()).or(off.clone()).or(own));
            hook.keep(&["env"], AGENT.title, &mut settings);
            hook.folder = Some(String::new());
            settings.hooks.push(hook);
        }
    }
    settings.files = files;
    policies::add(&mut settings, root, config, distrust.as_ref());
    settings.refusal = settings.refusal.or(distrust);
    settings
}

/// The entry with the longest path decides.
fn trusts(root: &Path, outside: &Outside, files: &[File]) -> bool {
    let asks = !files.iter().any(|file| {
        file.layer == Layer::User && file.document["security"]["folderTrust"]["enabled"] == false
    });
    if outside.trusted
        || !asks
        || outside
            .vars
            .get(TRUST_VARIABLE)
            .is_some_and(|value| value == "true")
    {
        return true;
    }
    let list = outside.config.and_then(|config| {
        File::read(
            root,
            Layer::User,
            &config.join("trustedFolders.json"),
            Syntax::JsonWithComments,
        )
    });
    let entries = list
        .iter()
        .filter_map(|list| list.document.as_object())
        .flatten();
    let covers = |(path, level): &(&String, &Value)| {
        let folder = paths::real_path(Path::new(path));
        root.starts_with(
            folder
                .parent()
                .filter(|_| *level == "TRUST_PARENT")
                .unwrap_or(&folder),
        )
    };
    entries
        .filter(covers)
        .max_by_key(|(path, _)| path.len())
        .is_some_and(|(_, level)| level != "DO_NOT_TRUST")
}
