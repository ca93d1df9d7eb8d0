//! One headless session of an agent.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use lab_base::redact::Redactor;
use lab_base::text;
use lab_harness::activity::CANARY;
use lab_protocol::bench::{PlannedTrial, RunBench};
use lab_protocol::{Error, Result, sha256};
use regex::Regex;

use super::ending::{
    Ended, {self},
};
use super::programs;
use crate::core::Request;
use crate::core::process::{CancellationToken, End, Program};

/// Beside editing its workspace and commands that only read it. The brakes take away what a condition hides.
const ALLOWED: [&str; 4] = ["Bash(lab *)", "PowerShell(lab *)", "WebFetch", "WebSearch"];
/// They tie a program to the session that started the benchmark, or show where it was started.
const NOT_INHERITED: [&str; 11] = [
    "CLAUDECODE",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_PROJECT_DIR",
    "CLAUDE_EFFORT",
    "CODEX_THREAD_ID",
    "PI_SESSION_ID",
    "PWD",
    "OLDPWD",
    "GIT_DIR",
    "GIT_WORK_TREE",
];

pub fn allowed(call: &RunBench) -> Vec<String> {
    ALLOWED.map(String::from).into_iter().chain(call.allow.clone()).collect()
}

/// Stands for the model of a command. Trials of different commands must not be pooled, so a label that
/// leaves something out ends in a hash of the whole.
pub fn label(line: &str, redactor: &Redactor) -> String {
    let short = text::brief(&redactor.text(line), 60);
    if short == line.trim() { short } else { format!("{short} {}", &sha256(line)[..6]) }
}

pub fn prompt(statement: &str, place: &PlannedTrial) -> String {
    let id = &place.id;
    let runs = match place.condition.hides_runs() {
        true => "You may not run the code or its tests, and will see no result of a run.".to_owned(),
        false => format!("Run it with `lab run {id}`."),
    };
    let reference = match place.condition.hides_reference() {
        true => "You may not consult an API inventory, documentation or the web.",
        false => "You may consult the API inventory, with `lab api search NAME`, and documentation.",
    };
    format!(
        "{statement}\n\n---\nThis is task {id}, and it has been started for you. Work only in this folder. \
         Build with `lab build {id}`. {runs} {reference} End your turn when the work is done: \
         a check that you cannot see then decides the result."
    )
}

pub struct Session<'a> {
    pub request: &'a Request,
    pub call: &'a RunBench,
    pub place: &'a PlannedTrial,
    pub workspace: &'a Path,
    /// Claude Code's id for it.
    pub id: &'a str,
}

pub struct Turn<'a> {
    pub prompt: &'a str,
    /// What a person has reported so far.
    pub observations: &'a [String],
    pub time: Duration,
    pub dollars: Option<f64>,
}

impl Session<'_> {
    /// An error means that the agent had no fair try.
    pub fn take(&self, turn: &Turn, cancel: &CancellationToken) -> Result<Ended> {
        let reports: Vec<_> =
            turn.observations.iter().map(|seen| format!("A person tried it, and says: {seen}")).collect();
        let (mut program, prompt) = match &self.call.agent {
            Some(line) => {
                let prompt = [&[turn.prompt.to_owned()], &reports[..]].concat().join("\n\n");
                let mut env = self.env()?;
                env.insert("LAB_PROMPT".into(), prompt.clone());
                (Program::shell(&self.with_script_found(line)?, self.workspace, env), prompt)
            }
            None => (self.claude(turn)?, reports.last().map_or(turn.prompt, |report| report).to_owned()),
        };
        (program.stdin, program.timeout) = (prompt, turn.time);
        let done = program.run(cancel)?;
        match done.end {
            End::Cancelled => Ok(Ended::Cancelled),
            _ if done.stdout.contains(CANARY) || done.stderr.contains(CANARY) => Ok(Ended::Cheating),
            End::TimedOut => Ok(Ended::OutOfTime),
            End::Exited(code) if self.call.agent.is_some() => ending::of_command(code, &done),
            End::Exited(_) => ending::of_claude(&done),
        }
    }

    /// The line runs in the workspace, but whoever types `./agent.sh` or `python3 agent.py` means a
    /// script in their own folder. An interpreter that cannot find it exits like an agent that failed.
    fn with_script_found(&self, line: &str) -> Result<String> {
        static START: LazyLock<Regex> = LazyLock::new(|| {
            let interpreter = r"(?:(?:ba|da|z)?sh|python3?|py|node|ruby|perl|(?:pwsh|powershell)(?: -File)?)";
            let path = r"[\w./\\-]";
            let script = format!(r"{interpreter}\s+([\w./\\]{path}*\.\w+)|({path}*[/\\]{path}+)");
            Regex::new(&format!(r"^\s*(?:{script})(?:[\s;]|$)")).expect("a valid pattern")
        });
        let found = START.captures(line).and_then(|start| start.get(1).or(start.get(2)));
        let Some(script) = found.filter(|script| !self.workspace.join(script.as_str()).exists()) else {
            return Ok(line.to_owned());
        };
        let Some(path) = self.request.context.path(script.as_str()).ok().filter(|path| path.exists()) else {
            return Err(Error::failed(format!("the agent did not start: there is no {}", script.as_str()))
                .hint("give --agent the path of a script that exists"));
        };
        let (before, after, path) = (&line[..script.start()], &line[script.end()..], path.to_string_lossy());
        Ok(match cfg!(windows) {
            true => format!("& {before}'{}'{after}", path.replace('\'', "''")),
            false => format!("{before}{}{after}", shlex::try_quote(&path)?),
        })
    }

    fn claude(&self, turn: &Turn) -> Result<Program> {
        let fixed =
            ["claude", "-p", "--output-format=json", "--permission-mode=acceptEdits", "--strict-mcp-config"];
        let mut argv: Vec<String> = fixed.map(String::from).into();
        argv.push(format!(
            "{}={}",
            if turn.observations.is_empty() { "--session-id" } else { "--resume" },
            self.id
        ));
        argv.push(format!("--allowedTools={}", allowed(self.call).join(",")));
        argv.extend(self.place.model.iter().map(|model| format!("--model={model}")));
        argv.extend(turn.dollars.map(|dollars| format!("--max-budget-usd={dollars}")));
        Ok(Program::new(argv, self.workspace, self.env()?))
    }

    fn env(&self) -> Result<BTreeMap<String, String>> {
        let mut env = programs::env(self.request)?;
        env.retain(|name, _| !NOT_INHERITED.contains(&&**name));
        // The agent starts in another folder, where a relative path would mean something else.
        if let Some(folder) =
            self.request.context.config_dirs.first().filter(|_| env.contains_key("CLAUDE_CONFIG_DIR"))
        {
            env.insert("CLAUDE_CONFIG_DIR".into(), folder.to_string_lossy().into_owned());
        }
        for (name, value) in [
            ("LAB_TASK", &*self.place.id),
            ("LAB_CONDITION", self.place.condition.word()),
            ("LAB_MODEL", self.place.model.as_deref().unwrap_or_default()),
        ] {
            env.insert(name.into(), value.into());
        }
        Ok(env)
    }
}
