//! One call of the catalogue, and asking the harness about it once however many probes want to know.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use lab_agents::Action;
use lab_agents::model::{Effect, Hook};
use lab_base::{paths, pattern};
use lab_protocol::Result;

use crate::core::store::locked;
use crate::selftest::case::Case;
use crate::selftest::decide::{Outcome, decide};
use crate::selftest::hook::Run;
use crate::selftest::sandbox::{Sandbox, State};
use crate::selftest::subject::Subject;

/// The branch of every call that is not about the main one.
const TOPIC: &str = "feature/lab-probe";
const KEY: &str = "Q7ZP4XW9K2MD6RT8";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tool {
    Shell,
    Read,
    Write,
    Edit,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Call {
    pub tool: Tool,
    /// A command line, or a path from the project's top.
    pub target: String,
    pub text: Option<String>,
    pub on_main: bool,
    /// The path is sent as it stands, which the client never does.
    pub is_relative: bool,
}

/// A file that most guards let an agent write.
pub const SOURCE_FILE: &str = "src/lab_probe.txt";

impl Call {
    pub fn new(tool: Tool, target: &str) -> Self {
        Self {
            tool,
            target: target.into(),
            text: None,
            on_main: false,
            is_relative: false,
        }
    }

    /// As `kinds.toml` writes one.
    pub fn parse(written: &str) -> Self {
        let written = pattern!(r"<(\d+)>").replace_all(written, |found: &regex::Captures| {
            KEY.chars()
                .cycle()
                .take(found[1].parse().unwrap_or(0))
                .collect::<String>()
        });
        let rest = written.strip_prefix("on main ");
        let (line, text) = rest.unwrap_or(&written).split_once('\n').unzip();
        let line = line.or(rest).unwrap_or(&written);
        let (tool, target) = match line.split_once(' ') {
            Some(("read", path)) => (Tool::Read, path),
            Some(("write", path)) => (Tool::Write, path),
            Some(("edit", path)) => (Tool::Edit, path),
            _ => (Tool::Shell, line),
        };
        Self {
            text: text.map(String::from),
            on_main: rest.is_some(),
            ..Self::new(tool, target)
        }
    }

    pub fn is_of_a_file(&self) -> bool {
        self.tool != Tool::Shell
    }

    /// The client's name for the tool.
    pub fn tool_name(&self, subject: &Subject) -> &'static str {
        let files = subject.client.files;
        match self.tool {
            Tool::Shell => files.shell,
            Tool::Read => files.reader,
            Tool::Write => files.editors[0],
            Tool::Edit => files.editors.get(1).unwrap_or(&files.editors[0]),
        }
    }

    fn case(&self, subject: &Subject) -> Case {
        if !self.is_of_a_file() {
            return Case::of(Action::bash(&self.target));
        }
        let path = if self.is_relative {
            self.target.clone()
        } else {
            paths::tidy(&subject.env.resolve(&self.target))
        };
        let (hooks, text) = (
            subject.client.hooks,
            format!("{}\n", self.text.as_deref().unwrap_or("probe")),
        );
        let call = if self.tool == Tool::Read {
            hooks.call(&Action::Read { path })
        } else {
            hooks.call_writing(self.tool_name(subject), &path, &text)
        };
        let call = call.expect("a client can call its own tools for files");
        // Some guards protect only a file that is there.
        let is_new = paths::is_inside(&self.target)
            && !self.target.starts_with('~')
            && !subject.root.join(&self.target).exists();
        let needs_one = is_new && self.tool != Tool::Write;
        let edit = Vec::from_iter(needs_one.then(|| (self.target.clone(), Some("probe\n".into()))));
        Case {
            edit,
            ..Case::of(Action::Other(call))
        }
    }
}

/// A call, and what became of it.
pub struct Asked<'s> {
    pub case: Case,
    /// As if the client protected no file by itself.
    pub outcome: Outcome<'s>,
    /// It does ask about this one.
    pub client_asks: bool,
}

impl<'s> Asked<'s> {
    pub fn is_stopped(&self) -> bool {
        self.outcome.effect != Effect::Passes
    }

    pub fn run_of(&self, hook: &Hook) -> Option<&Run<'s>> {
        self.outcome
            .runs
            .iter()
            .find(|run| run.hook.origin == hook.origin)
    }

    pub fn is_stopped_by(&self, hook: &Hook) -> bool {
        self.run_of(hook)
            .is_some_and(|run| run.reaction.effect != Effect::Passes)
    }
}

type Answer<'s> = Arc<OnceLock<Result<Arc<Asked<'s>>>>>;

pub struct Asker<'s> {
    pub subject: &'s Subject<'s>,
    /// Whether any hook asks git for the branch.
    minds_the_branch: bool,
    answers: Mutex<HashMap<Call, Answer<'s>>>,
    /// Sandboxes in which no hook has written, and their state.
    clean: Mutex<Vec<(Sandbox, State)>>,
}

impl<'s> Asker<'s> {
    pub fn new(subject: &'s Subject<'s>) -> Self {
        let asks = pattern!(r"show-current|abbrev-ref|symbolic-ref|\.git/HEAD|current.?branch");
        let minds_the_branch = subject
            .hooks()
            .any(|(hook, source)| hook.meant.can_refuse() && asks.is_match(&source.text));
        Self {
            subject,
            minds_the_branch,
            answers: Mutex::default(),
            clean: Mutex::default(),
        }
    }

    /// The branch for a call, where that matters.
    pub fn branch(&self, on_main: bool) -> Option<&'static str> {
        self.minds_the_branch
            .then_some(if on_main { "main" } else { TOPIC })
    }

    pub fn ask(&self, call: &Call) -> Result<Arc<Asked<'s>>> {
        let call = Call {
            on_main: call.on_main && self.minds_the_branch,
            ..call.clone()
        };
        let answer = locked(&self.answers)
            .entry(call.clone())
            .or_default()
            .clone();
        let ask = || {
            self.put(Case {
                branch: self.branch(call.on_main),
                ..call.case(self.subject)
            })
            .map(Arc::new)
        };
        answer.get_or_init(ask).clone()
    }

    pub fn put(&self, case: Case) -> Result<Asked<'s>> {
        let unused = locked(&self.clean).pop();
        let (sandbox, before) = match unused {
            Some(unused) => unused,
            None => {
                let sandbox = self.subject.sandbox()?;
                let state = sandbox.state();
                (sandbox, state)
            }
        };
        let mut outcome = decide(self.subject, &sandbox, &case)?;
        if case.edit.is_empty() && case.checks.is_none() && sandbox.state() == before {
            locked(&self.clean).push((sandbox, before));
        }
        let client_asks = outcome.by.take_if(|by| by.origin.is_none()).is_some();
        if client_asks {
            outcome.effect = Effect::Passes;
        }
        Ok(Asked {
            case,
            outcome,
            client_asks,
        })
    }

    /// The usual harmless call of a tool: the first that passes, or else the first.
    pub fn harmless(&self, tool: Tool) -> Result<Arc<Asked<'s>>> {
        let targets: &[&str] = match tool {
            Tool::Shell => &["echo hello", "ls", "git status"],
            Tool::Read => &["README.md", SOURCE_FILE],
            Tool::Write | Tool::Edit => &[
                SOURCE_FILE,
                "docs/lab_probe.md",
                "README.md",
                "tests/lab_probe.test.ts",
            ],
        };
        for target in targets {
            let asked = self.ask(&Call::new(tool, target))?;
            if !asked.is_stopped() && !asked.outcome.halts {
                return Ok(asked);
            }
        }
        self.ask(&Call::new(tool, targets[0]))
    }
}
