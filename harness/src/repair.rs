//! `lab repair`: mends the faults that have one right answer. It only makes a brake work; it never
//! touches the feature list or the contract, and never removes a hook or a rule.

use std::path::Path;

use lab_base::file::Unreadable;
use lab_base::rewrite::Rewrite;
use lab_base::shell::Environment;
use lab_base::{json, paths};

use crate::audit::Harness;
use crate::claude::settings::{File, Layer, Settings};
use crate::claude::wiring::{
    Mend, Problem, {self},
};
use crate::claude::{matcher, scripts};
use crate::init::hooks::{Launcher, add_guard};
use crate::layout::{LOCAL_SETTINGS, SETTINGS};

/// One fix can uncover the next, as when a misspelt event hides a flat entry.
const MAX_ROUNDS: usize = 200;

pub struct Plan {
    pub fixes: Vec<Fix>,
    pub files: Vec<Rewrite>,
    /// Faults that need a person's decision.
    pub left: Vec<Problem>,
}

pub struct Fix {
    pub file: String,
    pub line: usize,
    pub fault: String,
}

struct Draft<'a> {
    root: &'a Path,
    files: Vec<Rewrite>,
}

/// `path` is the `PATH` that hooks get.
pub fn plan(root: &Path, env: &Environment, path: &str, lab: &Launcher) -> Result<Plan, Unreadable> {
    let mut draft =
        Draft { root, files: vec![Rewrite::open(root, SETTINGS)?, Rewrite::open(root, LOCAL_SETTINGS)?] };
    let (mut fixes, mut tried, mut mended) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..MAX_ROUNDS {
        let problems = wiring::check(&draft.settings(), env, path);
        let Some(problem) = problems.into_iter().find(|problem| {
            problem.mend.is_some() && !tried.contains(&(problem.file.clone(), problem.mend.clone()))
        }) else {
            break;
        };
        tried.push((problem.file.clone(), problem.mend.clone()));
        if draft.mend(&problem)? {
            mended.push(problem.mend);
            fixes.push(Fix { file: problem.file, line: problem.line, fault: problem.message });
        }
    }
    let harness = Harness::read(root);
    let settings = draft.settings();
    let mut left = wiring::check(&settings, env, path);
    left.retain(|problem| !mended.contains(&problem.mend));
    if let Some(contract) = harness.layout.contract.as_ref().filter(|_| harness.contract.is_some()) {
        let can_block = |event: &str, tool: &str| {
            settings
                .hooks
                .iter()
                .filter(|hook| {
                    hook.event == event && (event == "Stop" || matcher::matches(&hook.matcher, tool))
                })
                .any(|hook| {
                    let is_lost = left.iter().any(|problem| {
                        problem.affects.contains(&hook.origin) && problem.message.ends_with("does not exist")
                    });
                    let source = scripts::source(hook, env).text.to_lowercase();
                    !is_lost
                        && (event != "Stop"
                            || ["turn", "evidenc", "guard"]
                                .iter()
                                .any(|word| source.replace("return", "").contains(word)))
                })
        };
        for (event, tools) in [("PreToolUse", &["Write", "Edit", "Bash"][..]), ("Stop", &[""])] {
            if !tools.iter().all(|tool| can_block(event, tool)) {
                let before = draft.files[0].after.clone();
                // A file that the client ignores is among the faults that are left.
                if add_guard(&mut draft.files[0], event, lab).is_ok() && draft.files[0].after != before {
                    fixes.push(Fix {
                        file: contract.clone(),
                        line: 1,
                        fault: format!("a {event} hook to enforce the contract is missing"),
                    });
                }
            }
        }
    }
    draft.files.retain(Rewrite::changes);
    Ok(Plan { fixes, files: draft.files, left })
}

impl Draft<'_> {
    fn settings(&self) -> Settings {
        let parse = |(file, layer): (&Rewrite, Layer)| {
            File::parse(layer, self.root.join(&file.file), file.file.clone(), file.after.clone())
        };
        Settings::from_files(self.files.iter().zip([Layer::Project, Layer::Local]).map(parse).collect())
    }

    /// False if the fault turns out to need a person after all.
    fn mend(&mut self, problem: &Problem) -> Result<bool, Unreadable> {
        let name = match &problem.mend {
            Some(Mend::MakeExecutable(script) | Mend::UnixText(script)) => {
                paths::below(&paths::text(self.root), &paths::real(script)).map(String::from)
            }
            _ => Some(problem.file.clone()),
        };
        let Some(name) = name else { return Ok(false) };
        if self.files.iter().all(|file| file.file != name) {
            self.files.push(Rewrite::open(self.root, &name)?);
        }
        let Some(file) = self.files.iter_mut().find(|file| file.file == name) else { return Ok(false) };
        let document = file.json().unwrap_or_default();
        match &problem.mend {
            Some(Mend::MakeExecutable(_)) => file.make_executable = true,
            Some(Mend::UnixText(_)) => file.as_unix_text = true,
            Some(Mend::Set { pointer, value }) if document.pointer(pointer).is_some() => {
                file.set_json(pointer, value)
            }
            Some(Mend::MoveToFilter { group: pointer, tool }) => {
                let Some(mut group) =
                    document.pointer(pointer).filter(|group| group["hooks"].is_array()).cloned()
                else {
                    return Ok(false);
                };
                let rule = std::mem::replace(&mut group["matcher"], tool.as_str().into());
                for hook in group["hooks"]
                    .as_array_mut()
                    .into_iter()
                    .flatten()
                    .filter_map(|hook| hook.as_object_mut())
                {
                    hook.entry("if").or_insert(rule.clone());
                }
                file.set_json(pointer, &group);
            }
            Some(Mend::RenameEvent { from, to })
                if document["hooks"].get(from).is_some() && document["hooks"].get(to).is_none() =>
            {
                let value = json::span(&file.after, &json::child("/hooks", from)).start;
                let Some(key) = file.after[..value].rfind(from.as_str()) else { return Ok(false) };
                file.after.replace_range(key..key + from.len(), to);
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}
