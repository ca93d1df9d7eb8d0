//! Disarms a gate: keeps its `signal` machinery and its control flow, and takes out every real command.
//!
//! In the disarmed script each call of `signal` runs `true`, or `false` if its number is in `LAB_FAIL`,
//! and appends that number to the file that `LAB_SIGNALS` names.

mod powershell;
mod sh;

use std::ops::Range;
use std::path::Path;

pub use sh::UTILITIES;

/// A gate with its real commands taken out.
#[derive(Debug, Default)]
pub struct Gate {
    /// The gate and the files that it sources, each with its disarmed text.
    pub files: Vec<(String, String)>,
    pub signals: Vec<Signal>,
    /// Where `signal` is defined.
    pub definition: (String, usize),
    /// Commands that were taken out although the gate's verdict may rest on them.
    pub blind: Vec<String>,
    /// The shell and its options, from the shebang.
    pub shell: Vec<String>,
}

/// One call of `signal`.
#[derive(Debug)]
pub struct Signal {
    pub file: String,
    pub line: usize,
    pub source: String,
    /// It stands in a subshell, from which a count of failures would not come back.
    pub in_subshell: bool,
}

/// The line of the gate's last signal, if the audit is all that it checks.
pub fn lacks_checks(root: &Path, file: &str) -> Option<usize> {
    let gate = disarm(root, file).ok()?;
    let only_audit = gate
        .signals
        .iter()
        .all(|signal| signal.source.trim_end().ends_with(" audit"));
    let runs_a_check =
        lab_base::file::read(root, file).is_ok_and(|text| lab_stacks::checks::is_run_by(&text));
    gate.signals
        .last()
        .map(|signal| signal.line)
        .filter(|_| only_audit && !runs_a_check)
}

/// Fails with the reason why this gate cannot be probed.
pub fn disarm(root: &Path, file: &str) -> Result<Gate, String> {
    if cfg!(unix)
        && !file.ends_with(".ps1")
        && lab_base::file::read(root, file).is_ok_and(|text| text.contains("\r\n"))
    {
        return Err(format!(
            "{file} has CRLF line ends, so no shell here can run it"
        ));
    }
    let gate = if file.ends_with(".ps1") {
        powershell::disarm(root, file)
    } else {
        sh::disarm(root, file)
    }?;
    if gate.signals.is_empty() {
        Err(format!("{file} never calls `signal`"))
    } else {
        Ok(gate)
    }
}

fn read(root: &Path, file: &str) -> Result<String, String> {
    lab_base::file::read(root, file)
        .map(|text| text.replace("\r\n", "\n"))
        .map_err(|problem| problem.to_string())
}

/// Replacements that do not overlap, in the order of the text.
type Edits = Vec<(Range<usize>, String)>;

fn apply(text: &str, edits: Edits) -> String {
    let mut text = text.to_owned();
    edits
        .into_iter()
        .rev()
        .for_each(|(range, new)| text.replace_range(range, &new));
    text
}
