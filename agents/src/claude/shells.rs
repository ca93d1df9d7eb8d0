//! Which shells the client has, found as it finds them.

use std::path::{Path, PathBuf};

use lab_base::shell::Dialect;
use lab_protocol::Context;

use crate::model::Shells;

const GIT_BASH: &str = "CLAUDE_CODE_GIT_BASH_PATH";
const POWERSHELL_TOOL: &str = "CLAUDE_CODE_USE_POWERSHELL_TOOL";
const RESPECT_POLICY: &str = "CLAUDE_CODE_POWERSHELL_RESPECT_EXECUTION_POLICY";
pub const SWITCHES: &[&str] = &[GIT_BASH, POWERSHELL_TOOL, RESPECT_POLICY];

pub fn find(caller: &Context) -> Shells {
    let switch = |name| {
        caller
            .var(name)
            .map(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()))
    };
    let mut shells = Shells::installed(caller);
    if cfg!(windows) {
        shells.sh = caller
            .var(GIT_BASH)
            .map(PathBuf::from)
            .filter(|bash| Path::is_file(bash))
            .or(shells.sh);
    }
    let has_powershell =
        shells.powershell.is_some() && switch(POWERSHELL_TOOL).unwrap_or(cfg!(windows));
    let tools = [
        (Dialect::Bash, shells.sh.is_some()),
        (Dialect::PowerShell, has_powershell),
    ];
    shells.tools = tools
        .into_iter()
        .filter(|(_, has)| *has)
        .map(|(dialect, _)| dialect)
        .collect();
    shells.runs_any_script = switch(RESPECT_POLICY) != Some(true);
    shells
}
