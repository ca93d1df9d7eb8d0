//! Which tools a hook's `matcher` selects.

/// The client's own tools, and names that it had until lately and that settings still list.
pub const TOOLS: &[&str] = &[
    "Bash",
    "PowerShell",
    "Write",
    "Edit",
    "NotebookEdit",
    "Read",
    "Glob",
    "Grep",
    "WebFetch",
    "WebSearch",
    "Agent",
    "Task",
    "Skill",
    "TodoWrite",
    "AskUserQuestion",
    "EnterPlanMode",
    "ExitPlanMode",
    "EnterWorktree",
    "ExitWorktree",
    "Monitor",
    "LSP",
    "ToolSearch",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskUpdate",
    "TaskStop",
    "TaskOutput",
    "SendMessage",
    "ListAgents",
    "Workflow",
    "CronCreate",
    "CronDelete",
    "CronList",
    "ScheduleWakeup",
    "RemoteTrigger",
    "PushNotification",
    "Artifact",
    "ReportFindings",
    "ListMcpResourcesTool",
    "ReadMcpResourceTool",
];
const RETIRED: &[&str] = &[
    "MultiEdit",
    "LS",
    "NotebookRead",
    "BashOutput",
    "KillShell",
    "SlashCommand",
];

/// The names in a matcher that is a plain list. Anything else is a regular expression.
pub fn names(matcher: &str) -> Option<Vec<&str>> {
    let plain = matcher
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_|, -".contains(c));
    plain.then(|| {
        matcher
            .split(['|', ','])
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .collect()
    })
}

pub fn matches(matcher: &str, tool: &str) -> bool {
    let spellings = if tool == "Agent" {
        &["Agent", "Task"][..]
    } else {
        &[tool]
    };
    match names(matcher) {
        _ if matcher.is_empty() || matcher == "*" => true,
        Some(names) => spellings.iter().any(|tool| names.contains(tool)),
        None => regress::Regex::new(matcher)
            .is_ok_and(|regex| spellings.iter().any(|tool| regex.find(tool).is_some())),
    }
}

pub fn matches_some_tool(matcher: &str) -> bool {
    // A plain name must be a whole one: `mcp__server__tool`.
    let names_mcp = names(matcher).map_or(matcher.contains("mcp_"), |names| {
        names
            .iter()
            .any(|name| name.starts_with("mcp__") && name.matches("__").count() > 1)
    });
    names_mcp || TOOLS.iter().any(|tool| matches(matcher, tool))
}

/// Whether a rule's name, which may hold wildcards, is that of some tool.
pub fn is_tool(name: &str) -> bool {
    let mut known = TOOLS.iter().chain(RETIRED);
    name.starts_with("mcp_") || known.any(|tool| lab_base::wildcard::matches_text(name, tool))
}

/// The tool that `name` is a misspelling of.
pub fn meant_tool(name: &str) -> Option<&'static str> {
    if TOOLS.contains(&name) || RETIRED.contains(&name) {
        return None;
    }
    nearest(name, TOOLS.iter().chain(RETIRED).copied())
}

/// The one candidate that differs from `name` only by case, separators, or a single slip.
pub fn nearest<'a>(
    name: &str,
    candidates: impl Iterator<Item = &'a str> + Clone,
) -> Option<&'a str> {
    let name = name.to_lowercase().replace(['_', '-', ' '], "");
    let within = |slips| {
        let mut near = candidates
            .clone()
            .filter(|candidate| strsim::osa_distance(&name, &candidate.to_lowercase()) <= slips);
        near.next().filter(|_| near.next().is_none())
    };
    within(0).or_else(|| within(1).filter(|_| name.len() > 2))
}

/// The matcher as it was meant, if it is misspelt or written as a permission rule.
pub fn corrected(matcher: &str) -> Option<String> {
    let is_rule = !matches_some_tool(matcher);
    let parts = matcher.split(['|', ',']).flat_map(|part| {
        if is_rule && !part.contains('(') {
            part.split(' ').collect()
        } else {
            vec![part]
        }
    });
    let (mut tools, mut changed) = (Vec::new(), is_rule);
    for part in parts.map(str::trim).filter(|part| !part.is_empty()) {
        let head = part.split('(').next()?;
        let is_missed = TOOLS.contains(&head) && !matches(matcher, head);
        let name = if is_rule || is_missed { head } else { part };
        let meant = names(name).and_then(|_| meant_tool(name));
        changed |= is_missed || meant.is_some_and(|tool| !matches(matcher, tool));
        if !tools.contains(&meant.unwrap_or(name)) {
            tools.push(meant.unwrap_or(name));
        }
    }
    Some(tools.join("|")).filter(|fixed| {
        changed && names(fixed).is_some_and(|names| !names.is_empty()) && matches_some_tool(fixed)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_matcher_with_one_reading_is_corrected() {
        for (typed, meant) in [
            ("bash", Some("Bash")),
            ("Bahs", Some("Bash")),
            ("Write|edit", Some("Write|Edit")),
            ("Write Edit", Some("Write|Edit")),
            ("Write(src/*)|Edit(src/*)", Some("Write|Edit")),
            ("Write(src/*)|Edit", Some("Write|Edit")),
            ("Bash(Output)?", None),
            ("Write|Edit|MultiEdit", None),
            ("Bash|bash", None),
            ("^Bash$", None),
            ("mcp__db__.*", None),
            ("Terminal", None),
        ] {
            assert_eq!(corrected(typed).as_deref(), meant, "{typed}");
        }
    }
}
