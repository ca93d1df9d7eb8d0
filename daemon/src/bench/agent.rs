//! One headless session of an agent, and whether its end says anything about the agent.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use lab_protocol::bench::{RunBench, Trial};
use lab_protocol::{Error, Result};
use regex::Regex;
use serde_json::Value;

use super::workspace::{self, last_lines};
use crate::process::{End, Finished, Program};
use crate::rpc::Request;

/// Beside editing its workspace and commands that only read it. The brakes take away what a condition hides.
const ALLOWED: [&str; 4] = ["Bash(lab *)", "PowerShell(lab *)", "WebFetch", "WebSearch"];
/// They tie a program to the session that started the benchmark, or show where it was started.
const NOT_INHERITED: [&str; 9] = [
    "CLAUDECODE",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_PROJECT_DIR",
    "CLAUDE_EFFORT",
    "CODEX_THREAD_ID",
    "PI_SESSION_ID",
    "PWD",
    "OLDPWD",
];

pub fn allowed(call: &RunBench) -> Vec<String> {
    ALLOWED.map(String::from).into_iter().chain(call.allow.clone()).collect()
}

pub fn prompt(statement: &str, place: &Trial) -> String {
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
    pub place: &'a Trial,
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

#[derive(Debug, PartialEq)]
pub enum Ended {
    /// It stopped by itself, well or badly.
    Itself,
    OutOfTime,
    OutOfMoney,
}

impl Session<'_> {
    /// An error means that the agent had no fair try.
    pub fn take(&self, turn: &Turn) -> Result<Ended> {
        let reports: Vec<_> =
            turn.observations.iter().map(|seen| format!("A person tried it, and says: {seen}")).collect();
        let (mut program, prompt) = match &self.call.agent {
            Some(line) => {
                let prompt = [&[turn.prompt.to_owned()], &reports[..]].concat().join("\n\n");
                let mut env = self.env()?;
                env.insert("LAB_PROMPT".into(), prompt.clone());
                (Program::shell(line, self.workspace, env), prompt)
            }
            None => (self.claude(turn)?, reports.last().map_or(turn.prompt, |report| report).to_owned()),
        };
        (program.stdin, program.timeout) = (prompt, turn.time);
        let done = program.run(&self.request.cancel)?;
        match done.end {
            End::Cancelled => Err(Error::refused("it was interrupted")),
            End::TimedOut => Ok(Ended::OutOfTime),
            End::Exited(code) if self.call.agent.is_some() => command_ended(code, &done),
            End::Exited(_) => claude_ended(&done),
        }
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
        let mut env = workspace::env(self.request)?;
        env.retain(|name, _| {
            !NOT_INHERITED.contains(&&**name) && !["GIT_DIR", "GIT_WORK_TREE"].contains(&&**name)
        });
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

/// The hint holds the agent's own words, and so is shown but never stored.
fn no_fair_try(reason: &str, said: &str) -> Error {
    Error::failed(reason)
        .hint(format!("{}\nRun the same command again to resume.", last_lines(said)).trim_start())
}

fn command_ended(code: i32, done: &Finished) -> Result<Ended> {
    static LIMITED: LazyLock<Regex> = LazyLock::new(|| {
        let words = r"(?i)rate.?limit|usage limit|too many requests|quota|overloaded|(error|status|http)\W+(429|529)\b";
        Regex::new(words).expect("a valid pattern")
    });
    let said = last_lines(&format!("{}\n{}", done.stdout, done.stderr));
    match code {
        0 => Ok(Ended::Itself),
        _ if matches!(code, 126 | 127)
            || cfg!(windows) && done.stderr.contains("CommandNotFoundException") =>
        {
            Err(no_fair_try("the agent did not start", &said))
        }
        // EX_TEMPFAIL
        _ if code == 75 || LIMITED.is_match(&said) => Err(no_fair_try("the agent was rate-limited", &said)),
        _ => Ok(Ended::Itself),
    }
}

fn claude_ended(done: &Finished) -> Result<Ended> {
    let printed = done.stdout.lines().rev().find_map(|line| serde_json::from_str::<Value>(line).ok());
    // With `verbose` among the user's settings, the result is the last of a list.
    let result = printed.map(|value| value.as_array().and_then(|list| list.last().cloned()).unwrap_or(value));
    let Some(result) = result.filter(|result| result["type"] == "result") else {
        return Err(no_fair_try(
            "the agent did not start, or crashed",
            &format!("{}\n{}", done.stdout, done.stderr),
        ));
    };
    let said = result["result"].as_str().unwrap_or(&done.stderr);
    match (result["subtype"].as_str(), result["api_error_status"].as_u64()) {
        (Some("error_max_budget_usd"), _) => Ok(Ended::OutOfMoney),
        _ if result["is_error"] != true || result["subtype"] == "error_max_turns" => Ok(Ended::Itself),
        (_, Some(429 | 529)) => Err(no_fair_try("the agent was rate-limited", said)),
        _ => Err(no_fair_try("the agent could not reach its model", said)),
    }
}
