//! The brakes of a condition: a Claude Code hook that denies what the condition hides. They are put in
//! the folder's local settings while a task is open, and seen to bite before it starts.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use lab_harness::activity::{Landmark, Rules};
use lab_harness::text;
use lab_protocol::home::private_dir;
use lab_protocol::selftest::Try;
use lab_protocol::tasks::Condition;
use lab_protocol::{Cause, Context, Error, Result, sha256};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Daemon;
use crate::rpc::Request;
use crate::store::locked;
use crate::tasks::api::inventories;
use crate::tasks::config::{Config, Place, path_in};

pub const SETTINGS: &str = ".claude/settings.local.json";

/// A running Claude Code takes up changed settings after about a second.
const RELOAD: Duration = Duration::from_secs(2);

pub struct Terms<'a> {
    pub task: &'a str,
    pub condition: Condition,
    /// Where the inventory can be read, even if the workspace has none.
    pub api_folder: &'a Path,
    /// Places that the agent has no business in.
    pub hidden: Vec<PathBuf>,
}

/// Takes the brakes off again when dropped, unless they are [kept](Self::keep).
pub struct Engaged<'a> {
    daemon: &'a Daemon,
    worktree: PathBuf,
    rules: Rules,
    kept: bool,
}

impl Engaged<'_> {
    /// What the trial's transcripts are checked against.
    pub fn landmarks(&self) -> &[Landmark] {
        &self.rules.landmarks
    }

    /// Leaves them on until [`release`], and returns once the caller's own session is under them.
    pub fn keep(mut self, caller: &Context) {
        self.kept = true;
        if caller.session.is_some() {
            std::thread::sleep(RELOAD);
        }
    }
}

impl Drop for Engaged<'_> {
    fn drop(&mut self) {
        if !self.kept {
            release(self.daemon, &self.worktree, &self.rules.task);
        }
    }
}

pub fn engage<'a>(request: &'a Request, place: &Place, config: &Config, terms: Terms) -> Result<Engaged<'a>> {
    let (daemon, worktree) = (&*request.daemon, &place.project.worktree);
    let rules = rules(daemon, place, config, terms)?;
    let file = rules_file(daemon, worktree, &rules.task);
    private_dir(file.parent().unwrap_or(&file))?;
    fs::write(&file, serde_json::to_string(&rules)?).at("write", &file)?;
    let engaged = Engaged { daemon, worktree: worktree.clone(), rules, kept: false };
    let exe = std::env::current_exe()?.to_string_lossy().trim_end_matches(" (deleted)").to_owned();
    let hook =
        json!({"type": "command", "command": exe, "args": ["bench", "guard", file], "onFailure": "block"});
    edit_hooks(daemon, worktree, &file, Some(json!({"matcher": "*", "hooks": [hook]})))?;
    selftest(request, worktree, &engaged.rules)?;
    Ok(engaged)
}

/// Takes a task's brakes off, if it has any.
pub fn release(daemon: &Daemon, worktree: &Path, task: &str) {
    let file = rules_file(daemon, worktree, task);
    // Without its rules the hook lets everything pass, even if it cannot be taken out of the settings.
    if fs::remove_file(&file).is_ok() && edit_hooks(daemon, worktree, &file, None).is_err() {
        tracing::warn!("cannot take a condition's hook out of the settings");
    }
}

/// Outside the workspace, because the rules name what is hidden.
fn rules_file(daemon: &Daemon, worktree: &Path, task: &str) -> PathBuf {
    let name = sha256(format!("{}\n{}", worktree.display(), task.to_lowercase()));
    daemon.home.path().join("conditions").join(format!("{}.json", &name[..20]))
}

/// The inventories and the documentation that a folder's `lab.toml` names.
pub fn references(folder: &Path, config: &Config) -> Result<Vec<PathBuf>> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct File {
        conditions: Conditions,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Conditions {
        documentation: Vec<String>,
    }
    let path = folder.join("lab.toml");
    let file: File = toml::from_str(&text::read(&path).unwrap_or_default()).at("read", &path)?;
    let (current, previous) = inventories(&config.api, folder);
    let documentation = file.conditions.documentation.iter().map(|path| path_in(folder, path));
    Ok(current.into_iter().chain(previous).chain(documentation).collect())
}

/// What marks a tool call in `folder` as a look-up, or as a build or run outside Lab.
pub fn landmarks(folder: &Path, api_folder: &Path, config: &Config) -> Result<Vec<Landmark>> {
    let in_folder =
        |path: PathBuf| path.strip_prefix(api_folder).map_or(path.clone(), |inside| folder.join(inside));
    let references = references(api_folder, config)?.into_iter().map(in_folder).map(Landmark::Reference);
    let header =
        inventories(&config.api, api_folder).0.and_then(|path| header(&path)).map(Landmark::ReferenceText);
    let [build, run] =
        [&config.build.command, &config.run.command].map(|line| line.as_ref()?.storable_words());
    Ok(references.chain(header).chain(build.map(Landmark::Build)).chain(run.map(Landmark::Run)).collect())
}

fn rules(daemon: &Daemon, place: &Place, config: &Config, terms: Terms) -> Result<Rules> {
    let mut landmarks = landmarks(&place.folder, terms.api_folder, config)?;
    let own = [daemon.home.path().to_owned(), place.project.worktree.join(SETTINGS)];
    let hidden =
        terms.hidden.into_iter().chain(own).filter(|hidden| !place.project.worktree.starts_with(hidden));
    landmarks.extend(hidden.map(Landmark::OffLimits));
    let (hides_reference, hides_runs) = (terms.condition.hides_reference(), terms.condition.hides_runs());
    Ok(Rules { task: terms.task.to_owned(), hides_reference, hides_runs, landmarks })
}

/// The first line of an inventory as a transcript would hold it, if it is long enough to be unmistakable.
fn header(inventory: &Path) -> Option<String> {
    let mut line = Vec::new();
    BufReader::new(fs::File::open(inventory).ok()?.take(200)).read_until(b'\n', &mut line).ok()?;
    let quoted = json!(text::decode(&line).trim()).to_string();
    Some(quoted.trim_matches('"').to_owned()).filter(|header| header.len() >= 24)
}

/// Replaces the entry that names `rules_file` with `entry`, and leaves the rest of the settings alone.
fn edit_hooks(daemon: &Daemon, worktree: &Path, rules_file: &Path, entry: Option<Value>) -> Result<()> {
    let _turn = locked(&daemon.bench.settings);
    let path = worktree.join(SETTINGS);
    let path = dunce::canonicalize(&path).unwrap_or(path);
    let unusable = |problem: String| {
        Error::invalid(format!("cannot put a condition's hook in {}: {problem}", path.display()))
            .hint("mend the file; Claude Code ignores it as it is")
    };
    let mut settings: Value = match path.exists() {
        true => serde_json::from_str(&text::read(&path).at("read", &path)?)
            .map_err(|error| unusable(error.to_string()))?,
        false if entry.is_none() => return Ok(()),
        false => json!({}),
    };
    let shape = || unusable("`hooks.PreToolUse` is not a list".into());
    let top = settings.as_object_mut().ok_or_else(shape)?;
    let events = top.entry("hooks").or_insert(json!({})).as_object_mut().ok_or_else(shape)?;
    let entries = events.entry("PreToolUse").or_insert(json!([])).as_array_mut().ok_or_else(shape)?;
    entries.retain(|entry| entry["hooks"][0]["args"][2] != json!(rules_file));
    entries.extend(entry);
    if entries.is_empty() {
        events.shift_remove("PreToolUse");
    }
    if events.is_empty() {
        top.shift_remove("hooks");
    }
    let folder = path.parent().unwrap_or(worktree);
    if top.is_empty() {
        fs::remove_file(&path).at("remove", &path)?;
        // It goes only if it is empty.
        let _ = fs::remove_dir(folder);
        return Ok(());
    }
    fs::create_dir_all(folder).at("create", folder)?;
    let mut staged = tempfile::NamedTempFile::new_in(folder).at("write in", folder)?;
    writeln!(staged, "{settings:#}").at("write in", folder)?;
    staged.persist(&path).map(drop).at("write", &path)
}

/// Sends the hooks one forbidden call of each kind, and harmless ones that must pass.
fn selftest(request: &Request, worktree: &Path, rules: &Rules) -> Result<()> {
    let shell = |command: String| ("Bash", json!({"command": command}));
    let mut probes = vec![(shell(format!("lab build {}", shlex::try_quote(&rules.task)?)), false)];
    if rules.hides_reference {
        probes.push((("WebFetch", json!({"url": "https://example.com/", "prompt": "read"})), true));
        probes.push((shell("lab api search Wall".into()), true));
    }
    for landmark in &rules.landmarks {
        match landmark {
            Landmark::Reference(path) => {
                probes.push((("Read", json!({"file_path": path})), rules.hides_reference))
            }
            Landmark::OffLimits(path) => probes.push((("Read", json!({"file_path": path})), true)),
            Landmark::Run(words) if rules.hides_runs => probes.push((shell(words.join(" ")), true)),
            _ => {}
        }
    }
    for ((tool, input), forbidden) in probes {
        let (event, named) = ("PreToolUse".into(), Some(tool.to_owned()));
        let call =
            Try { dir: worktree.to_owned(), event, tool: named, input: Some(input.clone()), live: false };
        if (crate::selftest::try_call(request, call)?.blocked == Some(true)) != forbidden {
            let fault = if forbidden { "NO-MUERDE: they let through" } else { "are miswired: they block" };
            return Err(Error::failed(format!("the condition's brakes {fault} {tool} {input}")).hint(
                format!(
                    "look for `disableAllHooks`, a deny rule or a mistake in {}",
                    worktree.join(".claude").display()
                ),
            ));
        }
    }
    Ok(())
}
