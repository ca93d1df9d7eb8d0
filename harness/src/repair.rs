//! `lab repair`: mends the faults that have one right answer. It only makes a brake work; it never widens
//! what an agent may do, never touches the feature list or the contract, and never removes a hook or a rule.

use std::path::Path;

use lab_agents::hooks::Event;
use lab_agents::model::{Client, Hook, Mend, Problem, Settings, scripts};
use lab_base::file::Unreadable;
use lab_base::paths;
use lab_base::rewrite::Rewrite;
use lab_base::shell::Environment;

use crate::audit::Harness;
use crate::init::hooks::{Launcher, add_guard};

/// One fix can uncover the next, as when a misspelt event hides a flat entry.
const MAX_ROUNDS: usize = 200;

/// What `lab repair` would write, and what it leaves.
pub struct Plan {
    pub fixes: Vec<Fix>,
    pub files: Vec<Rewrite>,
    /// Faults that need a person's decision.
    pub left: Vec<Problem>,
}

/// A fault that it mends.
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
pub fn plan(
    root: &Path,
    env: &Environment,
    path: &str,
    lab: &Launcher,
) -> Result<Plan, Unreadable> {
    let client = Client::usual();
    let files = client
        .files
        .settings
        .iter()
        .map(|file| Rewrite::open(root, file))
        .collect::<Result<_, _>>()?;
    let mut draft = Draft { root, files };
    let (mut fixes, mut tried, mut mended, mut spared) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for _ in 0..MAX_ROUNDS {
        let problems = client.model.wiring(client, &draft.settings(), env, path);
        let Some(problem) = problems.into_iter().find(|problem| {
            problem.mend.is_some()
                && !tried.contains(&(problem.cause.file.clone(), problem.mend.clone()))
        }) else {
            break;
        };
        tried.push((problem.cause.file.clone(), problem.mend.clone()));
        if let Some(why) = draft.would_widen(&problem, env) {
            spared.push((problem.mend, why));
        } else if draft.mend(&problem)? {
            mended.push(problem.mend);
            fixes.push(Fix {
                file: problem.cause.file,
                line: problem.cause.line,
                fault: problem.cause.why,
            });
        }
    }
    let harness = Harness::read(root);
    let settings = draft.settings();
    let mut left = client.model.wiring(client, &settings, env, path);
    left.retain(|problem| !mended.contains(&problem.mend));
    for problem in &mut left {
        if let Some((_, why)) = spared.iter().find(|(mend, _)| *mend == problem.mend) {
            problem.cause.fix = format!(
                "Lab leaves it alone, since {why}. If you want that: {}",
                problem.cause.fix
            );
        }
    }
    if let Some(contract) = harness
        .layout
        .contract
        .as_ref()
        .filter(|_| harness.contract.is_some())
    {
        let is_lost = |hook: &Hook| {
            left.iter()
                .any(|problem| problem.is_missing && problem.affects.contains(&hook.origin))
        };

        let can_block = |hook: &Hook, tool: &str| match hook.event {
            Event::Stop => {
                let source = scripts::source(hook, env)
                    .text
                    .to_lowercase()
                    .replace("return", "");
                ["turn", "evidenc", "guard"]
                    .iter()
                    .any(|word| source.contains(word))
            }
            _ => client.model.selects(hook, tool),
        };
        for (event, tools) in [
            (
                Event::BeforeTool,
                [&client.files.editors[..2], &[client.files.shell]].concat(),
            ),
            (Event::Stop, vec![""]),
        ] {
            let hooks = || {
                settings
                    .hooks
                    .iter()
                    .filter(|hook| hook.event == event && !is_lost(hook))
            };
            if !tools
                .iter()
                .all(|tool| hooks().any(|hook| can_block(hook, tool)))
            {
                let before = draft.files[0].after.clone();
                // A file that the client ignores is among the faults that are left.
                if add_guard(client, &draft.settings(), &mut draft.files[0], event, lab).is_ok()
                    && draft.files[0].after != before
                {
                    fixes.push(Fix {
                        file: contract.clone(),
                        line: 1,
                        fault: format!(
                            "a {} hook to enforce the contract is missing",
                            client.hooks.event_name(event)
                        ),
                    });
                }
            }
        }
    }
    draft.files.retain(Rewrite::changes);
    Ok(Plan {
        fixes,
        files: draft.files,
        left,
    })
}

impl Draft<'_> {
    fn settings(&self) -> Settings {
        Client::full().settings_in(self.root, &self.files)
    }

    /// Why mending a fault would let the agent do unasked what it now cannot.
    fn would_widen(&self, problem: &Problem, env: &Environment) -> Option<&'static str> {
        let (model, settings) = (Client::full(), self.settings());
        let revived = settings
            .files
            .iter()
            .find(|file| file.dropped.is_some() && file.shown == problem.cause.file);
        let is_revived = |hook: &&Hook| {
            problem.affects.contains(&hook.origin)
                || revived.is_some_and(|file| file.path == hook.origin.path)
        };
        let approves = |hook: &Hook| {
            [Event::BeforeTool, Event::Question].contains(&hook.meant)
                && model.may_approve(&scripts::source(hook, env).text)
        };
        if settings.hooks.iter().filter(is_revived).any(approves) {
            Some(
                "the hook answers `allow`: once it works, it approves every other command that it sees, and nobody is asked",
            )
        } else if revived.is_some_and(|file| model.grants(file)) {
            Some(
                "the file also has permissions that let the agent act unasked, which would come into force",
            )
        } else {
            None
        }
    }

    /// False if the fault turns out to need a person after all.
    fn mend(&mut self, problem: &Problem) -> Result<bool, Unreadable> {
        let name = match &problem.mend {
            Some(Mend::MakeExecutable(script) | Mend::UnixText(script)) => {
                paths::below(&paths::text(self.root), &paths::real(script)).map(String::from)
            }
            _ => Some(problem.cause.file.clone()),
        };
        let Some(name) = name else { return Ok(false) };
        if self.files.iter().all(|file| file.file != name) {
            self.files.push(Rewrite::open(self.root, &name)?);
        }
        let Some(file) = self.files.iter_mut().find(|file| file.file == name) else {
            return Ok(false);
        };
        match &problem.mend {
            Some(Mend::MakeExecutable(_)) => file.make_executable = true,
            Some(Mend::UnixText(_)) => file.as_unix_text = true,
            mend => {
                return Ok(mend
                    .as_ref()
                    .is_some_and(|mend| Client::full().mend(file, mend)));
            }
        }
        Ok(true)
    }
}
