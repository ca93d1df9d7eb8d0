//! `lab build`.

use std::path::{Path, PathBuf};

use lab_base::paths;
use lab_protocol::tasks::*;
use lab_protocol::{Error, Result};
use lab_stacks::dotnet::projects::Projects;
use lab_stacks::{compilers, dotnet};

use super::attempt::{no_command, prepare, time_limit};
use super::commands::{self, Commands};
use super::lifecycle::{sources_of, task_of};
use super::trial::{Built, Trial};
use super::underway::{Executed, Underway};
use super::{TasksJob, sql};
use crate::core::Request;
use crate::core::config::{CommandLine, Config};

/// A project other than the task's own.
struct Second {
    folder: PathBuf,
    config: Config,
    /// Its path and its arguments, for the record.
    shown: String,
}

impl Second {
    fn of(request: &Request, trial: &Trial, call: &BuildTask) -> Result<Option<Self>> {
        let named = call
            .other
            .as_ref()
            .map(|path| request.context.path(path))
            .transpose()?;
        let path = paths::real_path(named.as_ref().unwrap_or(&trial.terms.folder));
        if path == trial.terms.folder && call.arguments.is_empty() {
            return Ok(None);
        }
        if !path.exists() {
            return Err(Error::invalid(format!("{} does not exist", path.display()))
                .hint("name a project's folder or file"));
        }
        let folder = if path.is_dir() {
            &*path
        } else {
            path.parent().unwrap_or(&path)
        };
        // Arguments could have the task's own assembly made of other code.
        if folder == trial.terms.folder && !call.arguments.is_empty() {
            return Err(
                Error::refused(format!("the build of {} is fixed", trial.task))
                    .hint("arguments are for a second project, in a folder of its own"),
            );
        }
        if trial.terms.condition.hides_runs() || trial.terms.bench.is_some() {
            return Err(Error::refused(format!(
                "{} is open under an experiment's terms",
                trial.task
            ))
            .hint("build only the task's own project"));
        }
        let mut config = Config::read(folder)?;
        let file = path.is_file().then(|| path.to_string_lossy().into_owned());
        let more: Vec<String> = file.into_iter().chain(call.arguments.clone()).collect();
        match &mut config.build.command {
            None => return Err(no_command("build", folder)),
            Some(CommandLine::Words(words)) => words.extend(more),
            Some(CommandLine::Shell(_)) if more.is_empty() => {}
            Some(CommandLine::Shell(_)) => {
                return Err(Error::refused(format!(
                    "{} builds with a line for the shell, which takes no arguments",
                    folder.display()
                ))
                .hint("name its folder alone, or write the command as a list of words"));
            }
        }
        let shown = [
            vec![from(&trial.terms.folder, &path)],
            call.arguments.clone(),
        ]
        .concat()
        .join(" ");
        Ok(Some(Self {
            folder: folder.to_owned(),
            config,
            shown,
        }))
    }
}

/// The way from a folder to a path.
fn from(folder: &Path, path: &Path) -> String {
    let mut steps = folder.ancestors().enumerate();
    let way = steps.find_map(|(up, above)| {
        Some("../".repeat(up) + &paths::text(path.strip_prefix(above).ok()?))
    });
    way.unwrap_or_else(|| paths::text(path))
}

pub fn build(job: &TasksJob, request: &Request, call: BuildTask) -> Result<Attempted> {
    let (trial, own) = prepare(job, request, &call.project, &call.id)?;
    let second = Second::of(request, &trial, &call)?;
    let (folder, config, commands) = match &second {
        Some(Second { folder, config, .. }) => (
            folder,
            config,
            &Commands::fix(config, folder, request.redactor()),
        ),
        None => (&trial.terms.folder, &own, trial.commands()),
    };
    let Some(command) = &commands.build else {
        return nothing_to_build(request, &trial);
    };
    let launch = command.launch(config.build.command.as_ref(), folder, request.env())?;
    let program = commands::program(launch, folder, time_limit(call.timeout, 1800.0)?);
    let mut files = sources_of(request, &trial)?;
    let made_from = commands
        .runner
        .is_some()
        .then(|| Projects::read(folder).digest());
    let api = super::api::of_trial(&trial)?;
    let sources = dotnet::sources(folder);

    let other = second
        .as_ref()
        .map(|second| request.redactor().text(&second.shown));
    let blank = Attempt {
        step: Step::Build,
        watched: call.watched,
        other,
        ..Attempt::default()
    };
    let underway = Underway::begin(job, request, &trial, blank, |_| Ok(()))?;
    let Executed {
        mut attempt,
        output,
        ..
    } = underway.execute(&program, |_, text| text.into())?;
    if attempt.ending == Ending::Passed && compilers::says_that_it_failed(&output) {
        attempt.ending = Ending::Failed;
        attempt.detail =
            Some("the command exited with 0, but the compiler says that it failed".into());
    }
    if attempt.ending == Ending::Failed {
        attempt.problems = compilers::of_build(&output, &sources, &api);
    }
    let mut seen = request.core.store.read(|db| sql::lines(db, trial.id))?;
    // Lab has not seen how a project outside the task's folder began, so it cannot tell which lines are new.
    if attempt.ending != Ending::Interrupted && folder.starts_with(&trial.terms.folder) {
        let new_lines: Vec<&str> = sources
            .lines()
            .filter(|line| seen.insert(line.hash))
            .map(|line| line.text)
            .collect();
        attempt.api_calls = api
            .current
            .as_ref()
            .filter(|_| !sources.files.is_empty())
            .map(|inventory| {
                dotnet::api_calls(&new_lines, inventory)
                    + compilers::newly_invented(&attempt, &trial.attempts())
            });
    }
    files.after_build();
    let built = Built {
        assemblies: dotnet::assemblies_in(&output),
        sources: made_from.unwrap_or_default(),
        edits: Some(files.edits()),
    };
    underway.end(attempt, built, |db| {
        sql::set_sources(db, trial.id, &files)?;
        sql::set_lines(db, trial.id, &seen)
    })
}

/// A project that has tests and no build, as in Python, may be built all the same. That is no attempt.
fn nothing_to_build(request: &Request, trial: &Trial) -> Result<Attempted> {
    if trial.commands().run.is_none() {
        return Err(no_command("build", &trial.terms.folder));
    }
    let task = request
        .core
        .store
        .read(|db| task_of(&request.core, db, trial))?;
    let attempt = Attempt {
        id: task.id,
        ok: Some(true),
        ending: Ending::Passed,
        detail: Some(format!(
            "There is nothing to build. `lab run {}` runs the tests.",
            trial.task
        )),
        ..Attempt::default()
    };
    Ok(Attempted {
        attempt,
        left: task.left,
        green: task.green,
        outcome: None,
    })
}
