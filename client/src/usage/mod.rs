//! Token counts and their cost.

mod doctor;
mod report;

use lab_protocol::Result;

use crate::agent::statusline;
use crate::{Answer, Session};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Tokens and cost, from your agents' transcripts
    #[command(after_help = report::EXAMPLES)]
    Usage(report::Args),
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
        Command::Doctor => doctor::run(session),
        Command::Statusline => statusline::run(session),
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
