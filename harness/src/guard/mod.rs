//! `lab guard`: the brake that a harness's hooks call. It decides from the payload and the project's
//! files alone, and whatever it cannot read, it refuses.

mod destructive;
mod scope;
mod search;

use std::collections::BTreeMap;
use std::path::Path;

use lab_agents::Action;
use lab_agents::hooks::{Decision, Event, HookCall};
use lab_agents::model::Client;
use lab_base::paths;
use lab_base::shell::effects::{self, Change};
use lab_base::shell::{self, Dialect, Environment, shown};
use lab_protocol::Checkout;

use crate::audit::Harness;
use crate::contract::Contract;
use crate::layout::Layout;

const MAX_COMMAND_BYTES: usize = 1 << 20;
/// The project and its surroundings, as real paths in the form of [`paths`].
pub struct Folders {
    root: String,
    home: Option<String>,
    config: Option<String>,
    temporary: Vec<String>,
}

impl Folders {
    fn new(root: &str, env: &BTreeMap<String, String>, client: Client) -> Self {
        let folder = |name: &str| {
            env.get(name)
                .filter(|path| !path.is_empty())
                .map(|path| paths::real(&paths::join(root, path)))
        };
        let home = folder(if paths::has_drive(root) {
            "USERPROFILE"
        } else {
            "HOME"
        })
        .or_else(|| folder("HOME"));
        let config = folder(client.agent.home.0)
            .map(|given| paths::tidy(&format!("{given}/{}", client.agent.below_variable)))
            .or(home
                .as_ref()
                .map(|home| paths::real(&format!("{home}/{}", client.agent.home.1))));
        let usual = ["/tmp", "/var/tmp", "/dev/shm"].map(paths::real);
        let temporary = ["TMPDIR", "TEMP", "TMP"]
            .into_iter()
            .filter_map(folder)
            .chain(usual)
            .collect();
        Self {
            root: paths::real(root),
            home,
            config,
            temporary,
        }
    }

    /// A path from the top of the project's linked worktree that holds it, wherever that lies.
    fn in_worktree<'p>(&self, path: &'p str) -> Option<&'p str> {
        let linked = Checkout::above(Path::new(path))?;
        let (common, own) = (linked.common_dir()?, Checkout::at(Path::new(&self.root))?);
        let is_ours = common
            == own
                .common_dir()
                .unwrap_or_else(|| paths::real_path(&own.git_dir));
        paths::below(&paths::text(&linked.top), path).filter(|_| is_ours)
    }

    /// A project or a home that is itself kept in a temporary folder does not make its neighbours temporary.
    fn is_temporary(&self, path: &str) -> bool {
        self.temporary.iter().any(|folder| {
            let branch = |path| paths::below(folder, path).and_then(|rest| rest.split('/').next());
            let mut kept = [Some(&self.root), self.home.as_ref(), self.config.as_ref()]
                .into_iter()
                .flatten();
            branch(path)
                .is_some_and(|own| !own.is_empty() && kept.all(|kept| branch(kept) != Some(own)))
        })
    }
}

/// Decides one hook call. An error means that the call cannot be read, and must be blocked.
pub fn decide(
    call: &HookCall,
    client: Client,
    mut env: BTreeMap<String, String>,
    current_dir: &Path,
) -> Result<Decision, String> {
    let here = paths::text(current_dir);
    let cwd = paths::tidy(&paths::join(&here, call.cwd.as_deref().unwrap_or(".")));
    let root = match client
        .files
        .root_vars
        .iter()
        .find_map(|name| env.get(*name))
        .filter(|dir| !dir.is_empty())
    {
        Some(dir) => paths::tidy(&paths::join(&cwd, dir)),
        None => {
            let is_root = |dir: &&Path| {
                ["goal-contract.md", ".harness", crate::layout::MANIFEST]
                    .iter()
                    .any(|name| dir.join(name).exists())
                    || Checkout::at(dir).is_some()
            };
            Path::new(&cwd)
                .ancestors()
                .find(is_root)
                .map_or(cwd.clone(), paths::text)
        }
    };
    let folders = Folders::new(&root, &env, client);
    let layout = Layout::find(Path::new(&root));
    let contract = contract(&layout).map_err(|problem| {
        format!("Lab's guard cannot read the contract, so it allows no change: {problem}. Stop, and tell the person to correct that file, or to run `lab init` if it is missing.")
    });
    if ![Event::BeforeTool, Event::Stop].contains(&call.event) {
        return Ok(Decision::Pass);
    }
    if let Some((limit, _)) = contract
        .as_ref()
        .ok()
        .and_then(|contract| contract.max_turns)
        && client.hooks.turns(call, limit, folders.config.as_deref()) > limit
    {
        let reason = format!(
            "Halted: more than max_turns ({limit}) responses since the person last spoke. Stop here; the person's next message starts a new count."
        );
        return Ok(if call.event == Event::Stop {
            Decision::Halt(reason)
        } else {
            Decision::DenyAndHalt(reason)
        });
    }
    if call.event == Event::Stop {
        return Ok(stop(&layout, contract.err(), call.already_continued));
    }
    let (_, action) = call.tool.as_ref().ok_or("it names no event and tool")?;
    let contract = match (contract, action) {
        // These change nothing, and so stay usable while the contract is broken.
        (Err(_), Ok(Action::Read { .. } | Action::Search { .. } | Action::Ask)) => {
            return Ok(Decision::Pass);
        }
        (Err(reason), _) => return Ok(Decision::Deny(reason)),
        (Ok(contract), _) => contract,
    };
    env.extend(folders.home.clone().map(|home| ("HOME".to_owned(), home)));
    // The hook's own says nothing about the agent's shell.
    env.remove("OLDPWD");
    env.extend(
        client
            .files
            .root_vars
            .iter()
            .map(|name| (name.to_string(), folders.root.clone())),
    );
    let (env, scope) = (
        Environment {
            cwd,
            top: Some(folders.root.clone()),
            vars: env,
        },
        scope::Scope::new(&folders, &layout, &contract, client),
    );
    let objection = match action.as_ref()? {
        Action::Change { paths } => paths.iter().find_map(|path| scope.edit(&env.resolve(path))),
        Action::Shell { dialect, line } => command_line(*dialect, line, &env, &folders, &scope),
        Action::Read { path } => scope.read(&env.resolve(path)),
        Action::Search {
            folder,
            glob,
            pattern: Some(pattern),
        } => {
            let folder = env.resolve(folder.as_deref().unwrap_or("."));
            let named = glob
                .as_ref()
                .filter(|glob| glob.contains(char::is_alphanumeric))
                .map(|glob| format!("{folder}/{}", glob.trim_start_matches("**/")));
            let search = shown::Search {
                patterns: vec![pattern],
                recurses: true,
                skips_ignored: true,
                globs: Vec::from_iter(glob.clone()),
                ..shown::Search::default()
            };
            scope
                .read(&folder)
                .or_else(|| scope.read(&named?))
                .or_else(|| search::objection(&scope, &search, &folder))
        }
        _ => None,
    };
    Ok(objection.map_or(Decision::Pass, Decision::Deny))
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
        None if layout.instructions.iter().any(names_it) => {
            Err("goal-contract.md is missing".into())
        }
        None => Ok(Contract::default()),
    }
}

fn command_line(
    dialect: Dialect,
    text: &str,
    env: &Environment,
    folders: &Folders,
    scope: &scope::Scope,
) -> Option<String> {
    let script = (text.len() <= MAX_COMMAND_BYTES).then(|| shell::analyse(dialect, text, env));
    let Some(script) = script.filter(|script| !script.incomplete) else {
        return Some("This command is too long or too deeply nested to check. Split it up, and write files with the tool for that.".into());
    };
    let out_of_scope = |command: &shell::Command| {
        let check = |(change, word): (Change, String)| scope.shell(change, &command.path(&word)?);
        effects::of(command).into_iter().find_map(check)
    };
    let unreadable = |command| {
        shown::paths(command)
            .iter()
            .find_map(|path| scope.read(path))
    };
    // A copy may be made only under a name that is as hidden as its source.
    let exposing = |command: &shell::Command| {
        let mut copies = effects::copies(command)
            .into_iter()
            .chain(shown::copies(command));
        copies.find_map(|(source, copy)| {
            let objection = scope.read(&command.path(&source)?)?;
            let stays_hidden = command
                .path(&copy)
                .is_some_and(|copy| scope.read(&copy).is_some());
            (!stays_hidden).then_some(objection)
        })
    };
    let revealing = |command: &shell::Command| {
        let mut search = shown::Search::of(command)?;
        if search.places.is_empty() && command.fed_by[0].is_empty() {
            search.places.push(".");
        }
        search
            .places
            .iter()
            .find_map(|place| search::objection(scope, &search, &command.path(place)?))
    };
    let patches = |command: &shell::Command| {
        let is_patch = ["apply_patch", "applypatch"].contains(&&*command.name());
        is_patch
            .then(|| lab_agents::patched(text))?
            .iter()
            .find_map(|path| scope.edit(&command.path(path)?))
    };
    destructive::find(&script, folders)
        .or_else(|| script.commands.iter().find_map(patches))
        .or_else(|| scope.run(&script))
        .or_else(|| script.commands.iter().find_map(out_of_scope))
        .or_else(|| script.commands.iter().find_map(unreadable))
        .or_else(|| script.commands.iter().find_map(exposing))
        .or_else(|| script.commands.iter().find_map(revealing))
}

fn stop(layout: &Layout, broken_contract: Option<String>, already_continued: bool) -> Decision {
    let findings = Harness::read(&layout.root).unproven();
    let lines = findings.iter().take(10).map(|finding| {
        format!(
            "{}:{}: {}. {}",
            finding.file, finding.line, finding.message, finding.fix
        )
    });
    let reason = broken_contract
        .into_iter()
        .chain(lines)
        .collect::<Vec<_>>()
        .join("\n");
    match (reason.is_empty(), already_continued) {
        (true, _) => Decision::Pass,
        (false, false) => Decision::Continue(reason),
        // Blocking again could go on for ever.
        (false, true) => {
            Decision::Warn(format!("The agent stopped with this unresolved:\n{reason}"))
        }
    }
}
