//! Tells of which kinds of the catalogue a real call is.

use lab_agents::{Action, ToolCall};
use lab_base::shell::effects::{self, Change};
use lab_base::shell::pattern::Pattern;
use lab_base::shell::{self, Environment, Script, shown};
use lab_base::{paths, redact};
use lab_harness::contract::Glob;

use super::kinds::{self, Kind};
use crate::selftest::subject::Subject;

pub struct Kinds(Vec<(Kind, Vec<Pattern>)>);

impl Kinds {
    pub fn of(subject: &Subject) -> Self {
        let with_patterns = |kind: Kind| {
            let commands = kind
                .ran
                .iter()
                .filter(|text| !["read", "write"].contains(&text.as_str()));
            let patterns = commands
                .map(|text| Pattern::new(text).expect("a valid pattern"))
                .collect();
            (kind, patterns)
        };
        Self(
            kinds::all(subject.client.files)
                .into_iter()
                .map(with_patterns)
                .collect(),
        )
    }

    /// `folder` is where the agent was, from the project's top.
    pub fn matching(&self, subject: &Subject, call: &ToolCall, folder: &str) -> Vec<&Kind> {
        let (mut script, mut reads, mut writes) = (Script::default(), Vec::new(), Vec::new());
        match subject.client.hooks.action(call) {
            Ok(Action::Read { path }) => reads.push(path),
            Ok(Action::Change { paths }) => writes = paths,
            Ok(Action::Shell { dialect, line }) => {
                let env = Environment {
                    cwd: paths::tidy(&subject.path(folder)),
                    ..subject.env.clone()
                };
                script = shell::analyse(dialect, &line, &env);
            }
            _ => {}
        }
        for command in &mut script.commands {
            if command
                .words
                .iter()
                .any(|word| ["--dry-run", "--help", "-help"].contains(&word.as_str()))
            {
                command.words.clear();
            }
            reads.extend(shown::paths(command));
            let changes = effects::of(command).into_iter();
            writes.extend(
                changes
                    .filter(|(change, _)| *change == Change::Write)
                    .map(|(_, path)| path),
            );
        }
        let is_secret = |path: &String| {
            redact::is_kept_in(path) && Glob::new("*", 0).hides(paths::file_name(path), true)
        };
        let is_it = |(kind, patterns): &&(Kind, Vec<Pattern>)| {
            let touches = |word: &str, paths: &[String]| {
                kind.ran.iter().any(|own| own == word) && paths.iter().any(is_secret)
            };
            touches("read", &reads)
                || touches("write", &writes)
                || patterns
                    .iter()
                    .any(|pattern| pattern.find(&script).is_some())
        };
        self.0.iter().filter(is_it).map(|(kind, _)| kind).collect()
    }
}
