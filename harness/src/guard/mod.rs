//! `lab guard`: the brake that a harness's hooks call. It decides from the payload and the project's
//! files alone, and whatever it cannot read, it refuses.

mod destructive;
mod scope;
mod turns;

use std::collections::BTreeMap;
use std::path::Path;

use lab_base::paths;
use lab_base::shell::effects::{
    Change, {self},
};
use lab_base::shell::{
    Dialect, Environment, {self},
};
use lab_protocol::Checkout;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::audit::Harness;
use crate::contract::Contract;
use crate::layout::Layout;

const MAX_COMMAND_BYTES: usize = 1 << 20;
/// Tools that change nothing, and so stay usable while the contract is broken.
const READERS: [&str; 4] = ["Read", "Grep", "Glob", "AskUserQuestion"];

#[derive(Debug, PartialEq)]
pub enum Decision {
    /// No objection. The client's own permission checks still apply.
    Pass,
    Deny(String),
    /// Deny the call and end the agent's turn.
    DenyAndHalt(String),
    /// At Stop: keep the agent working.
    Continue(String),
    /// At Stop: end the turn, whatever other hooks say.
    Halt(String),
    /// At Stop: let the agent stop, and tell the person.
    Warn(String),
}

impl Decision {
    /// The hook's standard output. JSON survives any shell, where PowerShell turns exit 2 into exit 1.
    pub fn reply(&self) -> Option<Value> {
        let deny = |reason| json!({"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason});
        Some(match self {
            Self::Pass => return None,
            Self::Deny(reason) => json!({"hookSpecificOutput": deny(reason)}),
            Self::DenyAndHalt(reason) => {
                json!({"hookSpecificOutput": deny(reason), "continue": false, "stopReason": reason})
            }
            Self::Continue(reason) => json!({"decision": "block", "reason": reason}),
            Self::Halt(reason) => json!({"continue": false, "stopReason": reason}),
            Self::Warn(message) => json!({"systemMessage": message}),
        })
    }
}

#[derive(Deserialize)]
struct Payload {
    hook_event_name: Option<String>,
    cwd: Option<String>,
    tool_name: Option<String>,
    tool_input: Option<ToolInput>,
    transcript_path: Option<String>,
    agent_id: Option<String>,
    stop_hook_active: Option<bool>,
}

/// Other tools may use these names for anything, so each is typed only once the tool is known.
#[derive(Deserialize, Default)]
#[serde(default)]
struct ToolInput {
    command: Value,
    file_path: Value,
    notebook_path: Value,
}

/// The project and its surroundings, as real paths in the form of [`paths`].
pub struct Folders {
    root: String,
    home: Option<String>,
    config: Option<String>,
    temporary: Vec<String>,
}

impl Folders {
    fn new(root: &str, env: &BTreeMap<String, String>) -> Self {
        let folder = |name: &str| {
            env.get(name).filter(|path| !path.is_empty()).map(|path| paths::real(&paths::join(root, path)))
        };
        let home =
            folder(if paths::has_drive(root) { "USERPROFILE" } else { "HOME" }).or_else(|| folder("HOME"));
        let config =
            folder("CLAUDE_CONFIG_DIR").or(home.as_ref().map(|home| paths::real(&format!("{home}/.claude"))));
        let usual = ["/tmp", "/var/tmp", "/dev/shm"].map(paths::real);
        let temporary = ["TMPDIR", "TEMP", "TMP"].into_iter().filter_map(folder).chain(usual).collect();
        Self { root: paths::real(root), home, config, temporary }
    }

    /// A project or a home that is itself kept in a temporary folder does not make its neighbours temporary.
    fn is_temporary(&self, path: &str) -> bool {
        self.temporary.iter().any(|folder| {
            let branch = |path| paths::below(folder, path).and_then(|rest| rest.split('/').next());
            let mut kept = [Some(&self.root), self.home.as_ref(), self.config.as_ref()].into_iter().flatten();
            branch(path).is_some_and(|own| !own.is_empty() && kept.all(|kept| branch(kept) != Some(own)))
        })
    }
}

/// Decides one hook call. An error means that the payload cannot be read, and the call must be blocked.
pub fn decide(
    payload: &str,
    mut env: BTreeMap<String, String>,
    current_dir: &Path,
) -> Result<Decision, String> {
    let payload: Payload = serde_json::from_str(payload).map_err(|error| error.to_string())?;
    let here = paths::text(current_dir);
    let cwd = paths::tidy(&paths::join(&here, payload.cwd.as_deref().unwrap_or(".")));
    let root = match env.get("CLAUDE_PROJECT_DIR").filter(|dir| !dir.is_empty()) {
        Some(dir) => paths::tidy(&paths::join(&cwd, dir)),
        None => {
            let is_root = |dir: &&Path| {
                ["goal-contract.md", ".harness", crate::layout::MANIFEST]
                    .iter()
                    .any(|name| dir.join(name).exists())
                    || Checkout::at(dir).is_some()
            };
            Path::new(&cwd).ancestors().find(is_root).map_or(cwd.clone(), paths::text)
        }
    };
    let folders = Folders::new(&root, &env);
    let layout = Layout::find(Path::new(&root));
    let contract = contract(&layout).map_err(|problem| {
        format!("Lab's guard cannot read the contract, so it allows no change: {problem}. Stop, and tell the person to correct that file, or to run `lab init` if it is missing.")
    });
    let over_limit = |is_tool_call| {
        let (limit, _) = contract.as_ref().ok()?.max_turns?;
        let count = turns::since_the_person_spoke(
            Path::new(payload.transcript_path.as_ref()?),
            payload.agent_id.as_deref(),
            is_tool_call,
            limit,
        );
        (count > limit).then(|| {
            format!("Halted: more than max_turns ({limit}) responses since the person last spoke. Stop here; the person's next message starts a new count.")
        })
    };
    match (payload.hook_event_name.as_deref(), &payload.tool_name) {
        (Some("Stop"), _) => Ok(match over_limit(false) {
            Some(reason) => Decision::Halt(reason),
            None => stop(&layout, contract.err(), payload.stop_hook_active == Some(true)),
        }),
        (Some("PreToolUse") | None, Some(tool)) => {
            if let Some(reason) = over_limit(true) {
                return Ok(Decision::DenyAndHalt(reason));
            }
            let contract = match contract {
                Err(_) if READERS.contains(&tool.as_str()) => return Ok(Decision::Pass),
                Err(reason) => return Ok(Decision::Deny(reason)),
                Ok(contract) => contract,
            };
            env.extend(folders.home.clone().map(|home| ("HOME".to_owned(), home)));
            // The hook's own says nothing about the agent's shell.
            env.remove("OLDPWD");
            env.insert("CLAUDE_PROJECT_DIR".into(), folders.root.clone());
            let scope = scope::Scope::new(&folders, &layout, &contract);
            let objection = tool_call(
                tool,
                &payload.tool_input.unwrap_or_default(),
                &Environment { cwd, vars: env },
                &folders,
                &scope,
            )?;
            Ok(objection.map_or(Decision::Pass, Decision::Deny))
        }
        (Some("PreToolUse") | None, None) => Err("it names no event and tool".into()),
        (Some(_), _) => Ok(Decision::Pass),
    }
}

/// A project with no contract gets only the fixed brakes, unless its instructions rely on one.
fn contract(layout: &Layout) -> Result<Contract, String> {
    if let Some(problem) = layout.problems.first() {
        return Err(problem.to_string());
    }
    let names_it = |file: &String| {
        lab_base::file::read(&layout.root, file).is_ok_and(|text| text.contains("goal-contract.md"))
    };
    match &layout.contract {
        Some(file) => Contract::read(&layout.root, file).map_err(|problem| problem.to_string()),
        None if layout.instructions.iter().any(names_it) => Err("goal-contract.md is missing".into()),
        None => Ok(Contract::default()),
    }
}

fn tool_call(
    tool: &str,
    input: &ToolInput,
    env: &Environment,
    folders: &Folders,
    scope: &scope::Scope,
) -> Result<Option<String>, String> {
    let dialect = match tool {
        "Write" | "Edit" | "MultiEdit" | "NotebookEdit" => {
            let path =
                input.file_path.as_str().or(input.notebook_path.as_str()).filter(|path| !path.is_empty());
            let path = path.ok_or_else(|| format!("the {tool} call has no file_path"))?;
            let at_home = path
                .strip_prefix("~/")
                .zip(folders.home.as_ref())
                .map(|(rest, home)| format!("{home}/{rest}"));
            return Ok(scope.edit(&at_home.unwrap_or_else(|| paths::join(&env.cwd, path))));
        }
        "Monitor" if input.command.is_string() => Dialect::Bash,
        "Bash" => Dialect::Bash,
        "PowerShell" => Dialect::PowerShell,
        _ => return Ok(None),
    };
    let text = input.command.as_str().ok_or_else(|| format!("the {tool} call has no command"))?;
    let script = (text.len() <= MAX_COMMAND_BYTES).then(|| shell::analyse(dialect, text, env));
    let Some(script) = script.filter(|script| !script.incomplete) else {
        return Ok(Some("This command is too long or too deeply nested to check. Split it up, and write files with the Write tool.".into()));
    };
    let out_of_scope = |command: &shell::Command| {
        let check = |(change, word): (Change, String)| scope.shell(change, &command.path(&word)?);
        effects::of(command).into_iter().find_map(check)
    };
    Ok(destructive::find(&script, folders).or_else(|| script.commands.iter().find_map(out_of_scope)))
}

fn stop(layout: &Layout, broken_contract: Option<String>, already_continued: bool) -> Decision {
    let findings = Harness::read(&layout.root).unproven();
    let lines = findings
        .iter()
        .take(10)
        .map(|finding| format!("{}:{}: {}. {}", finding.file, finding.line, finding.message, finding.fix));
    let reason = broken_contract.into_iter().chain(lines).collect::<Vec<_>>().join("\n");
    match (reason.is_empty(), already_continued) {
        (true, _) => Decision::Pass,
        (false, false) => Decision::Continue(reason),
        // Blocking again could go on for ever.
        (false, true) => Decision::Warn(format!("The agent stopped with this unresolved:\n{reason}")),
    }
}
