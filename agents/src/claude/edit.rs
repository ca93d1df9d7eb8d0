//! Changes to a settings file. Only the smallest part that holds one is written anew.

use lab_base::file::Unreadable;
use lab_base::json;
use lab_base::rewrite::Rewrite;
use serde_json::{Value, json};

use super::{Claude, settings};
use crate::hooks::{Event, HookDialect};
use crate::model::{Layer, Mend, NewHook};

pub fn add_hook(file: &mut Rewrite, event: Event, new: &NewHook) -> Result<(), Unreadable> {
    let name = Claude.event_name(event);
    file.json()?;
    if let Some(cause) = settings::unloaded(&settings::parse(
        Layer::Project,
        (&file.file).into(),
        file.file.clone(),
        file.after.clone(),
    )) {
        return Err(Unreadable::at(&file.file, cause.line, cause.why));
    }
    let mut hook = json!({"type": "command", "command": new.command});
    if let Some(args) = &new.args {
        hook["args"] = json!(args);
    }
    if event == Event::Stop {
        return file.append_json(&["hooks", name], &json!({"hooks": [hook]}));
    }
    hook["onFailure"] = "block".into();
    file.append_json(&["hooks", name], &json!({"matcher": "*", "hooks": [hook]}))
}

pub fn remove_hooks(file: &mut Rewrite, argument: &str) -> Result<(), Unreadable> {
    let document = file.json()?;
    let groups = document["hooks"]["PreToolUse"]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    let has_it = |group: &&Value| {
        group["hooks"][0]["args"]
            .as_array()
            .is_some_and(|args| args.contains(&argument.into()))
    };
    let kept: Vec<Value> = groups
        .iter()
        .filter(|group| !has_it(group))
        .cloned()
        .collect();
    if kept.len() < groups.len() {
        set_groups(file, &document, "PreToolUse", kept);
    }
    Ok(())
}

/// An event that is left with no groups goes, and so does `hooks` with no event.
fn set_groups(file: &mut Rewrite, before: &Value, event: &str, groups: Vec<Value>) {
    let mut after = before.clone();
    if groups.is_empty() {
        after["hooks"]
            .as_object_mut()
            .map(|events| events.shift_remove(event));
    } else {
        after["hooks"][event] = groups.into();
    }
    if after["hooks"] == json!({}) {
        after.as_object_mut().map(|top| top.shift_remove("hooks"));
    }
    let own = format!("/hooks/{event}");
    let stays =
        |pointer: &&str| before.pointer(pointer).is_some() && after.pointer(pointer).is_some();
    let pointer = [&own, "/hooks"].into_iter().find(stays).unwrap_or_default();
    file.set_json(pointer, after.pointer(pointer).unwrap_or(&after));
}

pub fn mend(file: &mut Rewrite, mend: &Mend) -> Option<()> {
    let document = file.json().ok()?;
    match mend {
        Mend::Set { pointer, value } if document.pointer(pointer).is_some() => {
            file.set_json(pointer, value)
        }
        Mend::MoveToFilter {
            group: pointer,
            tool,
        } => {
            let mut group = document
                .pointer(pointer)
                .filter(|group| group["hooks"].is_array())?
                .clone();
            let rule = std::mem::replace(&mut group["matcher"], tool.as_str().into());
            for hook in group["hooks"]
                .as_array_mut()?
                .iter_mut()
                .filter_map(Value::as_object_mut)
            {
                hook.entry("if").or_insert(rule.clone());
            }
            file.set_json(pointer, &group);
        }
        Mend::RenameEvent { from, to }
            if document["hooks"].get(from).is_some() && document["hooks"].get(to).is_none() =>
        {
            let value = json::span(&file.after, &json::child("/hooks", from)).start;
            let key = file.after[..value].rfind(from.as_str())?;
            file.after.replace_range(key..key + from.len(), to);
        }
        _ => return None,
    }
    Some(())
}
