//! Does each hook load, match a real tool and start? Found by reading: a hook that notifies or commits
//! is not run just to see whether it would start.

use std::path::Path;

use lab_base::pattern;
use lab_base::shell::Environment;
use serde_json::{Value, json};

use super::settings::{self, meant_event};
use super::{matcher, rules};
use crate::hooks::Event;
use crate::model::start::Start;
use crate::model::{Hook, Layer, Mend, Permission, Problem, Settings};

const TOOL_EVENTS: &[&str] = &[
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PermissionRequest",
    "PermissionDenied",
];

/// `path` is the `PATH` that hooks get.
pub fn check(settings: &Settings, env: &Environment, path: &str) -> Vec<Problem> {
    let mut problems: Vec<Problem> = Vec::new();
    let mut add = |problem: Problem| problem.add_to(&mut problems);
    settings
        .files
        .iter()
        .filter_map(settings::unloaded)
        .for_each(|cause| add(Problem::of(cause, Vec::new())));
    let mut env = env.clone();
    env.vars.extend(settings.env.clone());
    for hook in settings
        .hooks
        .iter()
        .filter(|hook| hook.origin.layer != Layer::Plugin)
    {
        if let Some(unloaded) = &hook.unloaded {
            add(Problem::of(unloaded.clone(), vec![hook.origin.clone()]));
        }
        let own_path = env.vars.get("PATH").map_or(path, String::as_str);
        [
            layout(hook),
            matching(hook),
            Start {
                hook,
                env: &env,
                path: own_path,
                top: super::FILES.top,
            }
            .problems(),
        ]
        .into_iter()
        .flatten()
        .for_each(&mut add);
    }
    settings
        .rules
        .iter()
        .filter_map(|rule| idle_rule(rule, settings, &env.cwd))
        .for_each(add);
    problems
}

fn layout(hook: &Hook) -> Vec<Problem> {
    let origin = &hook.origin;
    let mut problems = Vec::new();
    let steps: Vec<&str> = origin.pointer.split('/').collect();
    if let (["", "hooks", _, index], Some(_), Value::Object(mut fields)) =
        (&steps[..], hook.command(), hook.fields.clone())
        && index.parse::<usize>().is_ok()
    {
        let matcher = fields.shift_remove("matcher");
        fields.shift_insert(0, "type".into(), "command".into());
        let value = matcher.map_or_else(
            || json!({"hooks": [fields]}),
            |matcher| json!({"matcher": matcher, "hooks": [fields]}),
        );
        let mend = Mend::Set {
            pointer: origin.pointer.clone(),
            value,
        };
        problems.push(Problem::at(
            origin,
            "the command stands beside its matcher".into(),
            "Put it in a `hooks` list.",
            Some(mend),
        ));
    }
    if meant_event(&hook.event_name) != hook.event_name {
        let mend = Mend::RenameEvent {
            from: hook.event_name.clone(),
            to: meant_event(&hook.event_name).into(),
        };
        problems.push(Problem::at(
            origin,
            format!("`{}` is misspelt", hook.event_name),
            &format!("Write {}.", meant_event(&hook.event_name)),
            Some(mend),
        ));
    }
    problems
}

fn matching(hook: &Hook) -> Vec<Problem> {
    let (origin, typed) = (&hook.origin, &hook.matcher);
    let filter = hook.fields["if"]
        .as_str()
        .filter(|filter| !filter.is_empty());
    if !TOOL_EVENTS.contains(&meant_event(&hook.event_name)) {
        let message = || format!("a {} hook with an `if` never runs", hook.event_name);
        return filter
            .map(|_| Problem::at(origin, message(), "Remove `if`.", None))
            .into_iter()
            .collect();
    }
    let mut problems = Vec::new();
    if let Some(meant) = matcher::corrected(typed) {
        let group = origin
            .pointer
            .split('/')
            .take(4)
            .collect::<Vec<_>>()
            .join("/");
        // The plain name would run a hook that is meant for one command on all of them.
        let is_one_command = meant == "Bash"
            && typed.starts_with("Bash(")
            && !typed.contains('|')
            && filter.is_none();
        let (mend, fix) = match is_one_command {
            true => (
                Mend::MoveToFilter { group, tool: meant },
                format!("Write `Bash`, and give the hook \"if\": \"{typed}\"."),
            ),
            false => (
                Mend::Set {
                    pointer: format!("{group}/matcher"),
                    value: meant.as_str().into(),
                },
                format!("Write `{meant}`."),
            ),
        };
        let message =
            format!("the matcher `{typed}` misses its tool: it must be the tool's exact name");
        problems.push(Problem::at(origin, message, &fix, Some(mend)));
    } else if !matcher::matches_some_tool(typed) {
        problems.push(Problem::at(
            origin,
            format!("the matcher `{typed}` matches no tool"),
            "Name tools, as in `Bash` or `Write|Edit`.",
            None,
        ));
    }
    if hook.fields["asyncRewake"] == true && hook.event == Event::BeforeTool {
        let message = "with `asyncRewake` it blocks only under `claude -p`; in a terminal it runs in the background".into();
        problems.push(Problem {
            fragile: true,
            ..Problem::at(origin, message, "Remove `asyncRewake`.", None)
        });
    }
    if let Some(filter) = filter {
        let tool = rules::split(filter)
            .map(|(tool, _)| tool)
            .filter(|_| !filter.contains(")|"));
        if !tool.is_some_and(|tool| {
            (tool.starts_with("mcp__") || matcher::matches_some_tool(tool))
                && matcher::matches(typed, tool)
        }) {
            let message = format!("`if: {filter}` is never true for this matcher");
            problems.push(Problem::at(
                origin,
                message,
                "Give `if` one rule, for a tool that the matcher names.",
                None,
            ));
        }
    }
    problems
}

fn idle_rule(rule: &Permission, settings: &Settings, root: &str) -> Option<Problem> {
    if let Some(cause) = rule
        .unloaded
        .as_ref()
        .filter(|_| !rule.origin.pointer.starts_with("/permissions"))
    {
        return Some(Problem {
            cause: cause.clone(),
            ..Problem::at(&rule.origin, String::new(), "", None)
        });
    }
    let (tool, content) = match rules::split(&rule.text) {
        Some(parts) => parts,
        None => {
            let message = format!("the rule `{}` is malformed, and is skipped", rule.text);
            return Some(match rule.text.strip_suffix(")*") {
                Some(start) => rewritten(rule, message, format!("{start}*)")),
                None => Problem::at(&rule.origin, message, "Write Tool or Tool(pattern).", None),
            });
        }
    };
    if content.is_some_and(|path| {
        pattern!(r"^/(home|Users|root|etc|var|usr|opt|private)/").is_match(path)
    }) && ["Read", "Edit"].contains(&tool)
        && rule.origin.layer.is_in_project()
        && content
            .and_then(|path| path.split('/').nth(1))
            .is_some_and(|top| !Path::new(root).join(top).exists())
    {
        let message = format!(
            "the rule `{}` starts at the project, since it has one slash",
            rule.text
        );
        return Some(rewritten(rule, message, rule.text.replacen("(/", "(//", 1)));
    }
    let top = content.and_then(|path| path.strip_prefix("//")?.split('/').next());
    let is_of_a_project = |top: &str| {
        pattern!(r"^[\w-]*\.\w|^(src|dist|build|migrations)$").is_match(top)
            && !Path::new("/").join(top).exists()
    };
    if ["Read", "Edit"].contains(&tool) && top.is_some_and(is_of_a_project) {
        let message = format!(
            "the rule `{}` starts at the top of the disk, since it has two slashes",
            rule.text
        );
        return Some(rewritten(rule, message, rule.text.replacen("(//", "(/", 1)));
    }
    let spelt = matcher::meant_tool(tool).unwrap_or(tool);
    if !matcher::is_tool(spelt) {
        return of_no_tool(rule, settings, content.is_some());
    }
    let meant = if content.is_some() && ["Write", "MultiEdit", "NotebookEdit"].contains(&spelt) {
        "Edit"
    } else {
        spelt
    };
    let rest = rule.text.find('(').map_or("", |at| &rule.text[at..]);
    // Many settings list Write(x) beside an Edit(x) or a Read(x) that does the work.
    let covering = [
        meant,
        if meant == "Edit" && !rule.asks {
            "Read"
        } else {
            meant
        },
    ]
    .map(|tool| format!("{tool}{rest}"));
    if meant == tool
        || settings.rules.iter().any(|other| {
            covering.contains(&other.text)
                && (rule.asks || !other.asks)
                && other.unloaded == rule.unloaded
        })
    {
        return None;
    }
    Some(rewritten(
        rule,
        format!("the rule `{}` does nothing", rule.text),
        covering[0].clone(),
    ))
}

/// A rule that is a bare path or command, or that names another client's tool.
fn of_no_tool(rule: &Permission, settings: &Settings, has_content: bool) -> Option<Problem> {
    let text = rule.text.as_str();
    let wraps = |other: &Permission| {
        other.unloaded.is_none()
            && rules::split(&other.text)
                .is_some_and(|(tool, inner)| matcher::is_tool(tool) && inner == Some(text))
    };
    if settings.rules.iter().any(wraps) {
        return None;
    }
    let fix =
        if has_content || text.starts_with(char::is_uppercase) && !text.contains(['.', '/', ' ']) {
            "Name a tool, such as Bash, Read or Edit.".to_owned()
        } else if text.contains(['.', '/']) && !text.contains(' ') {
            format!("Write `Read({text})`, or to allow reading, `Edit({text})`.")
        } else {
            format!(
                "Write `Bash({} *)`.",
                text.trim_end_matches([' ', ':', '*'])
            )
        };
    Some(Problem {
        // It may be a tool of another release.
        fragile: pattern!(r"^[A-Z][A-Za-z]*(\(|$)").is_match(text),
        ..Problem::at(
            &rule.origin,
            format!("the rule `{text}` names no tool, so it does nothing"),
            &fix,
            None,
        )
    })
}

fn rewritten(rule: &Permission, message: String, meant: String) -> Problem {
    let fix = format!("Write `{meant}`.");
    Problem::at(
        &rule.origin,
        message,
        &fix,
        Some(Mend::Set {
            pointer: rule.origin.pointer.clone(),
            value: meant.into(),
        }),
    )
}
