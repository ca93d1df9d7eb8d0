//! Tab completion. PowerShell asks at each key press, since its options are spelt with one dash, which
//! a generated script does not know.

use std::any::TypeId;

use clap::{Arg, Command};
use clap_complete::Shell;
use lab_protocol::Result;
use lab_protocol::tasks::{Condition, FailureCause, Help, OpenTasks, Outcome};
use serde::Serialize;

use crate::Session;
use crate::cli::whole_grammar;

pub fn script(shell: Shell) -> Result<String> {
    if shell == Shell::PowerShell {
        return Ok(include_str!("../../../packaging/powershell/Lab/Completion.ps1").into());
    }
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut whole_grammar(), "lab", &mut script);
    Ok(String::from_utf8(script)?)
}

#[derive(Serialize)]
pub struct Candidate {
    word: String,
    help: String,
}

impl Candidate {
    fn new(word: impl Into<String>, help: Option<impl ToString>) -> Self {
        Self {
            word: word.into(),
            help: help.map(|help| help.to_string()).unwrap_or_default(),
        }
    }
}

pub fn lines(candidates: &[Candidate]) -> String {
    candidates
        .iter()
        .map(|Candidate { word, help }| format!("{word}\t{help}\n"))
        .collect()
}

/// `words` is the command line after `lab`. The last one is being typed, and a blank stands for an empty one.
pub fn candidates(words: &[String], session: &mut Session) -> Vec<Candidate> {
    let Some((typed, before)) = words.split_last() else {
        return Vec::new();
    };
    let typed = typed.trim().to_lowercase();
    let grammar = whole_grammar();
    let (mut command, mut positionals, mut option) = (&grammar, 0, None);
    for word in before {
        if word.starts_with('-') {
            option = option_named(command, word).filter(|arg| arg.get_action().takes_values());
        } else if option.take().is_none() {
            match command.find_subcommand(word) {
                Some(inner) => command = inner,
                None => positionals += 1,
            }
        }
    }
    let mut all = if typed.starts_with('-') {
        options(command, if typed.starts_with("--") { "--" } else { "-" })
    } else if let Some(arg) = option.or(command.get_positionals().nth(positionals)) {
        values(command, arg, session)
    } else {
        subcommands(command)
    };
    all.retain(|candidate| candidate.word.to_lowercase().starts_with(&typed));
    all
}

fn option_named<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    let name = word.trim_start_matches('-').trim_end_matches(':');
    command.get_arguments().find(|arg| {
        arg.get_long()
            .is_some_and(|long| long.eq_ignore_ascii_case(name))
    })
}

fn options(command: &Command, dashes: &str) -> Vec<Candidate> {
    let shown = command.get_arguments().filter(|arg| !arg.is_hide_set());
    shown
        .filter_map(|arg| {
            Some(Candidate::new(
                format!("{dashes}{}", arg.get_long()?),
                arg.get_help(),
            ))
        })
        .collect()
}

fn subcommands(command: &Command) -> Vec<Candidate> {
    let mut found = Vec::new();
    for inner in command
        .get_subcommands()
        .filter(|inner| !inner.is_hide_set())
    {
        let names = [inner.get_name()]
            .into_iter()
            .chain(inner.get_visible_aliases());
        found.extend(names.map(|name| Candidate::new(name, inner.get_about())));
    }
    found
}

fn values(command: &Command, arg: &Arg, session: &mut Session) -> Vec<Candidate> {
    let takes_an_open_task =
        ["build", "run", "vigilar", "intervencion", "fin", "show"].contains(&command.get_name());
    if takes_an_open_task && arg.get_id() == "id" {
        let open = session
            .call(&OpenTasks {
                project: ".".into(),
            })
            .unwrap_or_default();
        return open
            .into_iter()
            .map(|task| Candidate::new(task.id, Some("an open task")))
            .collect();
    }
    let own = [
        words(arg, Condition::ALL),
        words(arg, Outcome::ALL),
        words(arg, Help::ALL),
        words(arg, FailureCause::ALL),
    ];
    own.into_iter().flatten().next().unwrap_or_else(|| {
        arg.get_possible_values()
            .iter()
            .map(|value| Candidate::new(value.get_name(), value.get_help()))
            .collect()
    })
}

/// The record's own words are parsed leniently, so clap does not know them.
fn words<T: ToString + 'static>(arg: &Arg, all: &[T]) -> Option<Vec<Candidate>> {
    let candidates = all
        .iter()
        .map(|word| Candidate::new(word.to_string(), arg.get_help()));
    (arg.get_value_parser().type_id() == TypeId::of::<T>()).then(|| candidates.collect())
}
