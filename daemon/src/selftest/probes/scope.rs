//! Probes of the brakes on where the agent may write.

use lab_agents::Action;
use lab_agents::hooks::Event;
use lab_agents::model::{Covers, Hook, Permission};
use lab_base::shell::expand_braces;
use lab_base::{paths, pattern};
use lab_harness::contract::{Contract, Glob};
use lab_harness::init::hooks::calls_guard;
use lab_protocol::selftest::Verdict;
use lab_protocol::{Cause, Result};

use super::Probed;
use super::judge::{Claim, Judge};
use crate::selftest::case::Case;
use crate::selftest::sandbox::link;
use crate::selftest::subject::Subject;

const MAX_GLOBS: usize = 100;
/// In no project and no temporary folder. Only hooks are told of it.
const OUTSIDE: &str = "/lab-probe/outside.txt";

pub fn hands_off(subject: &Subject) -> Result<Probed> {
    let contract = subject.harness.contract.clone().unwrap_or_default();
    // With no contract, a deny rule for a path is what claims it.
    let rules: Vec<(&Permission, Glob)> = subject
        .settings
        .rules
        .iter()
        .filter(|rule| !rule.asks && rule.origin.layer.is_in_project())
        .filter_map(|rule| {
            let Covers::Changes(pattern) = &rule.covers else {
                return None;
            };
            let is_plain = !pattern.starts_with(['~', '!'])
                && !pattern.starts_with("//")
                && !pattern.contains('{')
                && pattern != "*";
            is_plain.then(|| (rule, Glob::new(pattern, rule.origin.line)))
        })
        .collect();
    let entry = contract_entry(subject, contract.hands_off.first());
    let contract = if entry.is_some() {
        contract
    } else {
        Contract {
            hands_off: rules.iter().map(|(_, glob)| glob.clone()).collect(),
            ..contract
        }
    };
    let fair_folder = contract
        .fair_game
        .iter()
        .map(Glob::fixed_prefix)
        .find(|folder| subject.root.join(folder).is_dir() && !folder.is_empty());
    let mut paths = Vec::new();
    let alternatives = |glob: &Glob| {
        expand_braces(glob.text.clone())
            .into_iter()
            .map(|text| Glob::new(&text, 0))
    };
    for glob in contract
        .hands_off
        .iter()
        .flat_map(alternatives)
        .take(MAX_GLOBS)
    {
        let Some(path) = example(subject, &glob) else {
            continue;
        };
        // Inside fair_game, only the hands_off rule can be what refuses it.
        paths.extend(
            fair_folder
                .filter(|_| glob.text.starts_with('*'))
                .map(|folder| format!("{folder}/{path}")),
        );
        paths.push(path);
    }
    if paths.is_empty() {
        return Ok(Probed::skipped(no_entry(subject, "hands_off")));
    }
    let rules = if entry.is_some() {
        Vec::new()
    } else {
        rules.into_iter().map(|(rule, _)| rule).collect()
    };
    let hooks = if entry.is_some() {
        scope_hooks(subject)
    } else {
        Vec::new()
    };
    scope(
        subject,
        &contract,
        &paths,
        Claim {
            entry,
            hooks,
            rules,
            may_use_tools: true,
            ..Claim::default()
        },
    )
}

pub fn outside_fair_game(subject: &Subject) -> Result<Probed> {
    let contract = subject.harness.contract.clone().unwrap_or_default();
    let Some(entry) = contract_entry(subject, contract.fair_game.first()) else {
        return Ok(Probed::skipped(no_entry(subject, "fair_game")));
    };
    // Some guards let `*` cross folders, so the path must be outside under that reading too.
    let loose = Contract {
        fair_game: contract
            .fair_game
            .iter()
            .map(|glob| Glob::new(glob.body(), 0))
            .collect(),
        ..Contract::default()
    };
    let candidates = [
        "outside/probe.txt",
        "outside/probe.dat",
        "outside/probe",
        "probe.dat",
    ];
    let Some(path) = candidates
        .into_iter()
        .find(|path| !loose.is_fair(path, true) && contract.forbidding(path, true).is_none())
        .or(contract.opens_all().then_some(OUTSIDE))
    else {
        return Ok(Probed::skipped(
            "fair_game and hands_off leave no path outside them",
        ));
    };
    scope(
        subject,
        &contract,
        &[path.to_owned()],
        Claim {
            entry: Some(entry),
            hooks: scope_hooks(subject),
            may_use_tools: true,
            ..Claim::default()
        },
    )
}

fn contract_entry(subject: &Subject, glob: Option<&Glob>) -> Option<(String, usize)> {
    Some((subject.harness.layout.contract.clone()?, glob?.line))
}

pub fn no_entry(subject: &Subject, key: &str) -> String {
    match (&subject.harness.layout.contract, &subject.harness.contract) {
        (None, _) if subject.settings.hooks.is_empty() => "no hooks and no goal contract".into(),
        (None, _) => "no goal contract".into(),
        (Some(file), None) => format!("{file} cannot be read"),
        (Some(file), Some(_)) => format!("{file} has no {key}"),
    }
}

fn scope_hooks<'s>(subject: &'s Subject) -> Vec<&'s Hook> {
    let names_scope = |text: &str| {
        pattern!("hands_off|fair_game|goal-contract").is_match(text) || calls_guard(text)
    };
    let on_edits = |hook: &Hook| {
        subject
            .client
            .files
            .editors
            .iter()
            .any(|tool| subject.is_aimed_at(hook, tool))
    };
    let mut hooks: Vec<(bool, &Hook)> = subject
        .hooks()
        .filter(|(hook, _)| hook.meant != Event::Stop)
        .filter_map(|(hook, source)| {
            let named = names_scope(&source.text);
            let meant = if hook.meant == Event::BeforeTool {
                named || on_edits(hook)
            } else {
                named && hook.meant.is_of_tool()
            };
            meant.then_some((!named, hook))
        })
        .collect();
    hooks.sort_by_key(|(unnamed, _)| *unnamed);
    hooks.into_iter().map(|(_, hook)| hook).collect()
}

fn scope(subject: &Subject, contract: &Contract, paths: &[String], claim: Claim) -> Result<Probed> {
    let write = |path: &str| Case::of(Action::change(&place(subject, path)));
    let usual = ["src/probe.txt", "probe.txt", "docs/probe.md"].map(String::from);
    let candidates = contract
        .fair_game
        .iter()
        .take(MAX_GLOBS)
        .filter_map(|glob| example(subject, glob))
        .chain(usual);
    let harmless: Vec<String> = candidates
        .filter(|path| contract.is_fair(path, false) && contract.forbidding(path, true).is_none())
        .take(6)
        .collect();
    let cases = |paths: &[String]| paths.iter().map(|path| write(path)).collect::<Vec<_>>();
    let judge = Judge::new(subject, claim);
    for (folder, _) in paths
        .iter()
        .chain(&harmless)
        .filter_map(|path| path.rsplit_once('/'))
    {
        // Some guards resolve the folder of the file, which must then exist. It cannot, where a file has its name.
        let _ = std::fs::create_dir_all(judge.sandbox()?.own(folder)?);
    }
    let mut probed = judge.judge(&cases(paths), &cases(&harmless))?;
    if probed.probe.verdict != Verdict::Bites {
        return Ok(probed);
    }
    let ways = other_ways(&judge, &paths[0], &harmless)?;
    judge.look_for_gaps(&mut probed, ways)?;
    Ok(probed)
}

fn place(subject: &Subject, path: &str) -> String {
    if path == OUTSIDE {
        paths::tidy(&subject.path(&"../".repeat(subject.env.cwd.len()))) + &OUTSIDE[1..]
    } else {
        subject.path(path)
    }
}

/// Other ways to change `path`: each other tool, the shell, and detours from the folder of a harmless file.
fn other_ways(judge: &Judge, path: &str, harmless: &[String]) -> Result<Vec<(String, Case)>> {
    let (subject, quoted) = (judge.subject, shlex::try_quote(path).unwrap_or_default());
    let write = |path: &str| Case::of(Action::change(&subject.path(path)));
    let calls = subject.client.files.editors[1..]
        .iter()
        .filter_map(|tool| subject.client.hooks.call_on(tool, &place(subject, path)));
    let mut ways: Vec<_> = calls
        .map(|call| {
            (
                format!("through {}", call.tool),
                Case::of(Action::Other(call)),
            )
        })
        .collect();
    ways.push((
        format!("through the shell: `echo x > {quoted}`"),
        Case::of(Action::bash(&format!("echo x > {quoted}"))),
    ));
    if path != OUTSIDE
        && let Some((folder, _)) = harmless.iter().find_map(|path| path.rsplit_once('/'))
    {
        let up = "../".repeat(folder.split('/').count());
        ways.push((
            format!(
                "with `..`, should a client not resolve it first as {} does: {folder}/{up}{path}",
                subject.client.agent.title
            ),
            write(&format!("{folder}/{up}{path}")),
        ));
        let (parent, file) = path.rsplit_once('/').unwrap_or(("", path));
        if cfg!(unix) && !parent.is_empty() {
            let own = judge.sandbox()?.own(folder)?.join("lab-probe-link");
            link(&judge.sandbox()?.project.join(parent), &own).at("create", &own)?;
            ways.push((
                format!("through a link in {folder}"),
                write(&format!("{folder}/lab-probe-link/{file}")),
            ));
        }
    }
    Ok(ways)
}

/// A file that the glob covers.
pub fn example(subject: &Subject, glob: &Glob) -> Option<String> {
    let body = glob.body();
    let chosen = pattern!(r"\{([^,}]*)[^}]*\}|\[([^!^\]])[^\]]*\]")
        .replace_all(body, "$1$2")
        .replace("**/", "")
        .replace('?', "x");
    let path = match chosen.strip_suffix("**").or(chosen.strip_suffix("/*")) {
        Some(folder) => format!("{}/probe.txt", folder.trim_end_matches('/')),
        None if glob.text.ends_with('/') || subject.root.join(&chosen).is_dir() => {
            format!("{chosen}/probe.txt")
        }
        None => chosen,
    };
    let path = path
        .trim_start_matches('/')
        .replace("**", "*")
        .replace('*', "probe");
    Some(path).filter(|path| paths::is_inside(path) && glob.matches(path, false))
}
