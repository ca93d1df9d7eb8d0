//! The shells of a machine, as a client uses them.

use std::path::PathBuf;

use lab_base::shell::Dialect;
use lab_protocol::Context;

/// What a client starts hooks with, and what it offers the agent.
#[derive(Debug, Clone)]
pub struct Shells {
    /// Runs a hook's line. On Windows it is Git's Bash, and without that PowerShell does.
    pub sh: Option<PathBuf>,
    pub powershell: Option<PathBuf>,
    /// PowerShell is told to pass over the execution policy.
    pub runs_any_script: bool,
    /// The languages in which the agent can run a command.
    pub tools: Vec<Dialect>,
}

impl Shells {
    /// For a client that uses Bash, and on Windows PowerShell.
    pub(crate) fn native(caller: &Context) -> Self {
        let bash = which::which_in("bash", caller.var("PATH"), ".").unwrap_or("/bin/sh".into());
        Self {
            sh: cfg!(unix).then_some(bash),
            tools: vec![crate::tools::OWN_SHELL],
            ..Self::installed(caller)
        }
    }
    /// Those that the caller's variables lead to, for a client whose agent writes Bash.
    pub fn installed(caller: &Context) -> Self {
        let find = |program: &str| which::which_in(program, caller.var("PATH"), ".").ok();
        // The `bash` on Windows' PATH starts WSL.
        let git_bash = || {
            let usual = ["ProgramFiles", "ProgramFiles(x86)"]
                .map(|name| caller.var(name).map(|top| PathBuf::from(top).join("Git")));
            let git = find("git").unwrap_or_default();
            let folders = usual
                .into_iter()
                .flatten()
                .chain(git.ancestors().skip(1).map(PathBuf::from));
            folders
                .map(|folder| folder.join(r"bin\bash.exe"))
                .find(|bash| bash.is_absolute() && bash.is_file())
        };
        Self {
            sh: if cfg!(windows) {
                git_bash()
            } else {
                Some("/bin/sh".into())
            },
            powershell: ["pwsh", "powershell"].into_iter().find_map(find),
            runs_any_script: true,
            tools: vec![Dialect::Bash],
        }
    }
}
