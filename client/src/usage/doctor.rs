//! `lab doctor`.

use lab_agents::AGENTS;
use lab_protocol::daemon::GetStatus;
use lab_protocol::usage::{CheckTranscripts, Health, Usage};
use lab_protocol::{Error, Result};
use serde::Serialize;

use crate::output::{self, count, thousands};
use crate::{Answer, Session};

pub const EXAMPLES: &str = "\
Examples:
  lab doctor
  lab doctor --json    Also lists every gap, and up to 100 skipped lines

It exits 1 if something is broken. A warning leaves it at 0.";

/// Items shown under one check.
const SHOWN: usize = 10;

#[derive(Serialize)]
struct Diagnosis {
    ok: bool,
    checks: Vec<Check>,
    transcripts: Option<Health>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Ok,
    Warning,
    Broken,
}

#[derive(Serialize)]
struct Check {
    name: String,
    state: State,
    detail: String,
    items: Vec<String>,
    hint: Option<String>,
}

impl Check {
    fn fine(name: &str, detail: String) -> Self {
        Self {
            name: name.to_owned(),
            state: State::Ok,
            detail,
            items: Vec::new(),
            hint: None,
        }
    }

    fn failed(name: &str, error: Error) -> Self {
        Self {
            state: State::Broken,
            hint: error.hint,
            ..Self::fine(name, error.message)
        }
    }

    /// Takes `state` if there are any `items`.
    fn unless(mut self, state: State, items: impl Iterator<Item = String>, hint: &str) -> Self {
        self.items = items.take(SHOWN).collect();
        if !self.items.is_empty() {
            (self.state, self.hint) = (state, Some(hint.to_owned()));
        }
        self
    }
}

pub fn run(session: &mut Session) -> Result<Answer> {
    let mut checks = Vec::new();
    let mut transcripts = None;
    match session.call(&GetStatus {}) {
        Err(error) => checks.push(Check::failed("daemon", error)),
        Ok(status) => {
            checks.push(Check::fine(
                "daemon",
                format!("Lab {}, process {}", status.version, status.pid),
            ));
            match session.call(&CheckTranscripts {}) {
                Ok(health) => checks.extend(transcript_checks(transcripts.insert(health))),
                Err(error) => checks.push(Check::failed("transcripts", error)),
            }
            checks.push(prices(session).unwrap_or_else(|error| Check::failed("prices", error)));
        }
    }

    checks.extend(
        crate::agent::setup::checks(&session.context)
            .into_iter()
            .map(|check| Check {
                state: if check.ok { State::Ok } else { State::Broken },
                hint: check.hint,
                ..Check::fine(check.name, check.detail)
            }),
    );
    checks.extend(
        crate::agent::version::shortfall(&session.context).map(|lack| Check {
            state: State::Warning,
            ..Check::fine("version", lack)
        }),
    );
    let ok = checks.iter().all(|check| check.state != State::Broken);
    session.show(
        &Diagnosis {
            ok,
            checks,
            transcripts,
        },
        as_text,
    )?;
    Ok(ok.into())
}

fn transcript_checks(health: &Health) -> [Check; 3] {
    let folders: Vec<String> = health
        .folders
        .iter()
        .map(|folder| folder.path.display().to_string())
        .collect();
    let found = match health.files {
        0 => {
            let variables: Vec<&str> = AGENTS
                .iter()
                .map(|agent| agent.home.0)
                .filter(|name| !name.starts_with("XDG"))
                .collect();
            format!(
                "none yet; if an agent keeps them elsewhere, set its variable: {}",
                variables.join(", ")
            )
        }
        files => format!(
            "{} in {}",
            count(files as usize, "file"),
            folders.join(", ")
        ),
    };
    let skipped = health
        .skipped
        .iter()
        .map(|line| format!("{}:{}: {}", line.file.display(), line.line, line.reason));
    let gaps = health.gaps.iter().map(|gap| {
        let [missing, claimed] = [gap.missing_tokens, gap.cost_state_tokens].map(thousands);
        format!(
            "session {}: a gap of {missing} of its {claimed} tokens",
            gap.session
        )
    });
    let missing = thousands(health.gaps.iter().map(|gap| gap.missing_tokens).sum());
    let shortfall = match health.gaps.len() {
        0 => "no session falls short of Claude Code's own total".to_owned(),
        sessions => {
            format!(
                "{missing} tokens short of Claude Code's own total, in {}",
                count(sessions, "session")
            )
        }
    };
    [
        Check::fine("transcripts", found).unless(
            State::Broken,
            health.unreadable.iter().map(|file| format!("cannot read {file}")),
            "totals are incomplete until these can be read",
        ),
        Check::fine("lines", format!("{} skipped", count(health.skipped_lines as usize, "line"))).unless(
            State::Warning,
            skipped,
            "a response is lost only if every one of its lines is damaged",
        ),
        Check::fine("cost-state", shortfall).unless(
            State::Warning,
            gaps,
            "titles, recaps and prompt hooks are billed with no line in a transcript, so a small gap is normal",
        ),
    ]
}

fn prices(session: &mut Session) -> Result<Check> {
    let report = session.call(&Usage::default())?;
    Ok(
        Check::fine("prices", format!("as of {}", report.prices_as_of)).unless(
            State::Warning,
            report
                .unpriced_models
                .iter()
                .map(|model| format!("{model} is unpriced")),
            "give a price in prices.toml, in LAB_HOME",
        ),
    )
}

fn as_text(diagnosis: &Diagnosis) -> String {
    let mut lines = Vec::new();
    for check in &diagnosis.checks {
        let state = match check.state {
            State::Ok => output::green("ok     "),
            State::Warning => output::yellow("warning"),
            State::Broken => output::red("BROKEN "),
        };
        lines.push(format!(
            "{state}  {:<12} {}",
            check.name,
            output::plain(&check.detail)
        ));
        let below = check
            .items
            .iter()
            .cloned()
            .chain(check.hint.iter().map(|hint| format!("hint: {hint}")));
        lines.extend(below.map(|line| format!("{:22}{}", "", output::plain(&line))));
    }
    lines.join("\n")
}
