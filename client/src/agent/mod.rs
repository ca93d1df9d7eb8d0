//! Lab inside an agent: what a client starts, and what puts it there.

pub mod guard;
pub mod hook;
pub mod mcp;
pub mod setup;
pub mod statusline;
pub mod version;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use lab_agents::{AGENTS, Agent};

/// Parses an agent's id. `help` says what a command does for each.
pub fn by_id(help: fn(&Agent) -> Option<String>) -> impl TypedValueParser<Value = &'static Agent> {
    let values = AGENTS
        .iter()
        .map(|agent| PossibleValue::new(agent.id).help(help(agent).unwrap_or_default()));
    PossibleValuesParser::new(values).try_map(|id| Agent::named(&id).map_err(|error| error.message))
}
