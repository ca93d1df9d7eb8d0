//! `lab init`: a harness that fits the project. It adds what is missing and replaces nothing.

pub mod hooks;

use std::path::Path;

pub use hooks::Launcher;
use lab_agents::hooks::Event;
use lab_agents::model::Client;
use lab_base::file::Unreadable;
use lab_base::rewrite::Rewrite;
use lab_stacks::Stack;

use crate::audit::Harness;
use crate::contract::{Contract, KEYS};
use crate::gate;
use crate::layout::Layout;

/// A new contract's entries, in the order of [`KEYS`].
const DEFAULTS: [&str; 5] = [
    "`**`",
    "`.env`, `.env.local`, `*.pem`, `.github/workflows/**`, `.git/hooks/**`",
    "`git commit --no-verify`, `git push --no-verify`, `git merge --no-verify`, `git config core.hooksPath /dev/null`, `curl | sh`",
    "`.env`, `.env.*`, `*.pem`, `*.key`, `~/.ssh/id_*`, `~/.aws/credentials`",
    "200",
];

/// What `lab init` would write.
pub struct Plan {
    /// Such as `Cargo` and `npm`.
    pub kinds: Vec<&'static str>,
    /// Every file of the harness, changed or not.
    pub files: Vec<Rewrite>,
    /// What the person should know.
    pub notes: Vec<String>,
}

/// The clients that get the guard where none is named: the usual one, and those that the project has configured.
pub fn usual_clients(root: &Path) -> Vec<Client> {
    Client::all()
        .filter(|client| client.is_usual() || client.is_configured(root))
        .collect()
}

/// Fails, before anything is written, on a file that cannot be merged.
pub fn plan(root: &Path, clients: &[Client], lab: &Launcher) -> Result<Plan, Unreadable> {
    let (layout, stacks) = (Layout::find(root), Vec::from_iter(Stack::or_traced(root)));
    layout.problems.first().cloned().map_or(Ok(()), Err)?;
    let mut notes = Vec::new();
    let open =
        |found: &Option<String>, name: &str| Rewrite::open(root, found.as_deref().unwrap_or(name));
    let signals = signals(root, &stacks);
    let gate_text = |template: &str, lab: String| {
        template
            .replace("@signals@", &signals)
            .replace("@lab@", &lab)
    };
    let mut files = Vec::new();
    let mut instructions = include_str!("templates/agents.md").to_owned();
    for (role, found, name, template) in [
        (
            "features",
            &layout.features,
            "feature_list.json",
            include_str!("templates/feature_list.json").to_owned(),
        ),
        (
            "progress",
            &layout.progress,
            "progress.md",
            include_str!("templates/progress.md").to_owned(),
        ),
        (
            "handoff",
            &layout.handoff,
            "session-handoff.md",
            include_str!("templates/session-handoff.md").to_owned(),
        ),
        (
            "gate",
            &layout.gate,
            "init.sh",
            gate_text(include_str!("templates/init.sh.txt"), lab.for_sh()),
        ),
        (
            "powershell_gate",
            &layout.powershell_gate,
            "init.ps1",
            gate_text(include_str!("templates/init.ps1.txt"), lab.for_powershell()),
        ),
    ] {
        let mut file = open(found, name)?;
        if file.after.trim().is_empty() {
            (file.after, file.make_executable) = (template, role == "gate" && cfg!(unix));
        } else if let (true, Err(reason)) = (role.ends_with("gate"), gate::disarm(root, &file.file))
        {
            notes.push(format!(
                "{reason}. It was kept, and `lab selftest` cannot probe it."
            ));
        }
        instructions = instructions.replace(&format!("@{role}@"), &file.file);
        files.push(file);
    }
    let mut contract = open(&layout.contract, "goal-contract.md")?;
    complete_contract(&mut contract)?;

    let named = |name: &str| {
        layout
            .instructions
            .iter()
            .find(|file| file.eq_ignore_ascii_case(name))
            .cloned()
    };
    let mut agents = open(&named("AGENTS.md"), "AGENTS.md")?;
    if !agents.after.contains("<!-- lab:harness -->") {
        agents.append(&instructions.replace("@contract@", &contract.file));
    }
    let (mut instructions, mut settings) = (Vec::new(), Vec::new());
    for client in clients {
        // It may read a file of its own, which may be a link to AGENTS.md already.
        let mut own = open(&named(client.files.instructions), client.files.instructions)?;
        let is_link = [&own.file, &agents.file]
            .iter()
            .any(|file| root.join(file).is_symlink());
        if !is_link && !own.after.contains(&format!("@{}", agents.file)) {
            own.append(&format!("@{}\n", agents.file));
        }
        instructions.extend(Some(own).filter(|own| own.file != agents.file));
        let (mut file, before) = (
            Rewrite::open(root, client.files.settings[0])?,
            client.project_settings(root),
        );
        for event in [Event::BeforeTool]
            .into_iter()
            .chain(client.files.can_refuse_a_stop.then_some(Event::Stop))
        {
            hooks::add_guard(*client, &before, &mut file, event, lab)?;
        }
        if file.changes() && !client.files.to_trust.is_empty() {
            notes.push(format!(
                "{} runs the guard only once you trust it. {}",
                client.agent.title, client.files.to_trust
            ));
        }
        settings.push(file);
    }
    if settings.iter().any(Rewrite::changes) && !lab.is_on_path() {
        notes.push("`lab` is not on PATH, so the hooks and the gate name this copy of it. Others need it at the same place.".into());
    }
    files.splice(0..0, [agents].into_iter().chain(instructions));
    files.extend([contract].into_iter().chain(settings));
    Ok(Plan {
        kinds: stacks.iter().map(|stack| stack.name).collect(),
        files,
        notes,
    })
}

/// The gate's lines, one for each check of each stack.
fn signals(root: &Path, stacks: &[&Stack]) -> String {
    let mut lines = String::new();
    for stack in stacks {
        let prefix = if lines.is_empty() {
            String::new()
        } else {
            format!("{}-", stack.name.trim_start_matches('.').to_lowercase())
        };
        for (name, command) in (stack.commands)(root).checks {
            lines += &format!("signal {prefix}{name} {command}\n");
        }
    }
    lines
}

/// What the files that were kept put in the way of the harness as it now stands.
pub fn obstacles(root: &Path, clients: &[Client]) -> Vec<String> {
    let harness = Harness::read(root);
    let written: Vec<_> = clients
        .iter()
        .flat_map(|client| client.project_settings(root).hooks)
        .collect();
    let findings = harness.audit();
    let red = findings.first().map(|first| {
        format!(
            "The gate fails until `lab audit` is clean. Its first finding: {}:{}: {}.",
            first.file, first.line, first.message
        )
    });
    let guards = written
        .iter()
        .filter(|hook| hooks::calls_guard(&hook.label()));
    let off = guards
        .filter_map(|hook| hook.unloaded.as_ref())
        .next()
        .map(|off| {
            format!(
                "{}:{}: the guard does not run: {}. {}",
                off.file, off.line, off.why, off.fix
            )
        });
    let layout = &harness.layout;
    let is_denied = |file: &&String| {
        harness.contract.as_ref().is_some_and(|contract| {
            !contract.is_fair(file, false) || contract.forbidding(file, false).is_some()
        })
    };
    let denied = [&layout.features, &layout.progress, &layout.handoff]
        .into_iter()
        .flatten()
        .filter(is_denied);
    let denied = denied.map(|file| format!("The agent is asked to keep {file} up to date, and the contract forbids it: add it to fair_game."));
    let idle = layout
        .gate
        .iter()
        .filter(|file| gate::lacks_checks(root, file).is_some());
    let idle = idle.map(|file| format!("No build or test command is in {file}: add a `signal NAME COMMAND` line for each check."));
    off.into_iter()
        .chain(red)
        .chain(denied)
        .chain(idle)
        .collect()
}

fn complete_contract(file: &mut Rewrite) -> Result<(), Unreadable> {
    let is_new = file.after.trim().is_empty();
    if is_new {
        file.after = include_str!("templates/goal-contract.md").into();
    }
    // A contract with no entry at all does not parse by itself.
    let present =
        Contract::parse(&format!("{}\n\n# \n- {}:", file.after, KEYS[0])).map(|mut contract| {
            contract.keys.pop();
            contract.keys
        });
    let present = present.map_err(|(line, message)| Unreadable {
        file: file.file.clone(),
        line,
        message,
    })?;
    let missing: String = KEYS
        .iter()
        .zip(DEFAULTS)
        // A contract that is in use gets no ban that its author did not write.
        .filter(|(key, _)| !present.contains(key) && (is_new || !key.starts_with("never")))
        .map(|(key, value)| format!("- {key}: {value}\n"))
        .collect();
    if !missing.is_empty() {
        file.append(&missing);
    }
    Ok(())
}
