//! Token counts and their cost.

mod doctor;
mod explanation;
mod page;
mod report;

use lab_protocol::Result;
use lab_protocol::study::word;
use lab_protocol::usage::{Export, Reason, Rebuild};

use crate::agent::statusline;
use crate::output::{count, plain, thousands};
use crate::{Answer, Session};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Tokens and cost, from your agents' transcripts
    #[command(after_help = report::EXAMPLES)]
    Usage(report::Args),
    /// Write responses, trials and verdicts as tables that a team can pool. They hold no text
    #[command(after_help = "Example:\n  lab export ../team/ana-laptop")]
    Export {
        dir: std::path::PathBuf,
        /// Responses from every config folder that Lab has seen, not only this shell's
        #[arg(long)]
        all: bool,
    },
    /// Check the installation, and show what the token counts leave out
    #[command(after_help = doctor::EXAMPLES)]
    Doctor,
    /// One line for Claude Code's status line: the open task, its cost and the state of the brakes
    #[command(after_help = statusline::EXAMPLES)]
    Statusline,
}

pub fn run(command: Command, session: &mut Session) -> Result<Answer> {
    match command {
        Command::Usage(args) => report::run(args, session),
        Command::Export { dir, all } => {
            let done = session.call(&Export { dir, all })?;
            let rows = [
                (done.responses, "response"),
                (done.trials, "trial"),
                (done.verdicts, "verdict"),
            ]
            .map(|(rows, noun)| count(rows as usize, noun));
            session.show(&done, |done| {
                format!(
                    "Wrote {} to {}",
                    rows.join(", "),
                    plain(&done.dir.to_string_lossy())
                )
            })?;
            Ok(Answer::Yes)
        }
        Command::Doctor => doctor::run(session),
        Command::Statusline => statusline::run(session),
    }
}

/// Such as `3 cache rebuilds paid for 410,000 tokens again (2 idle, 1 model)`.
pub fn rebuilds(all: &[Rebuild]) -> String {
    let times = |reason| {
        (
            all.iter()
                .filter(|rebuild| rebuild.reason == reason)
                .count(),
            word(reason),
        )
    };
    let reasons = [Reason::Idle, Reason::Model, Reason::Other].map(times);
    let reasons: Vec<String> = reasons
        .iter()
        .filter(|(times, _)| *times > 0)
        .map(|(times, reason)| format!("{times} {reason}"))
        .collect();
    let tokens = thousands(all.iter().map(|rebuild| rebuild.tokens).sum());
    if all.is_empty() {
        "none".into()
    } else {
        format!(
            "{} paid for {tokens} tokens again ({})",
            count(all.len(), "cache rebuild"),
            reasons.join(", ")
        )
    }
}

/// Cents, or for a small amount enough digits that it does not look free.
pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.1 {
        format!("${:.4}", amount.max(0.0001))
    } else {
        format!("${amount:.2}")
    }
}

pub fn cost(totals: &lab_protocol::usage::Totals) -> String {
    match totals.cost_usd {
        Some(cost) => dollars(cost),
        None if totals.unpriced_tokens == totals.tokens() => "unpriced".into(),
        None => dollars(totals.priced_cost_usd) + "+",
    }
}
