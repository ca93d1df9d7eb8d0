//! The gate's `signal`: with every signal true the gate must pass, and with any one false it must fail.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use lab_base::{paths, text};
use lab_harness::gate::{self, Gate, UTILITIES};
use lab_protocol::selftest::{Finding, Verdict};
use lab_protocol::{Cause, Error, Result};
use tempfile::TempDir;

use super::Probed;
use crate::core::process::{End, Finished, Network, Program, write_program};
use crate::selftest::sandbox::{Sandbox, link};
use crate::selftest::subject::Subject;

const TIME_LIMIT: Duration = Duration::from_secs(20);
const MAX_SIGNALS: usize = 64;

/// Both gates are probed, since each is the only one on some system. A dead one decides.
pub fn probe(subject: &Subject) -> Result<Probed> {
    let layout = &subject.harness.layout;
    let probes = layout
        .gate
        .iter()
        .chain(&layout.powershell_gate)
        .map(|file| match gate::disarm(&subject.root, file) {
            Ok(gate) => probe_one(subject, file, &gate),
            Err(reason) => Ok(Probed::skipped(reason)),
        });
    let rank = |probed: &Probed| {
        (
            probed.probe.verdict != Verdict::Dead,
            probed.probe.verdict != Verdict::Bites,
        )
    };
    let decisive = probes
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .min_by_key(rank);
    Ok(decisive.unwrap_or_else(|| Probed::skipped("no init.sh")))
}

/// The shell that a shebang names.
fn posix_shell(subject: &Subject, name: &str) -> Option<String> {
    let found = if cfg!(windows) || name == "sh" {
        subject.shells.sh.clone()
    } else {
        which::which_in(name, Some(format!("{}:/bin", subject.caller.path)), ".").ok()
    };
    Some(found?.to_string_lossy().into_owned())
}

/// Runs a disarmed gate again and again.
struct Runner<'a> {
    subject: &'a Subject<'a>,
    gate: &'a Gate,
    argv: Vec<String>,
    /// The whole `PATH`. Should a real command have slipped through, it is not found.
    tools: TempDir,
    /// A sandbox that no run has changed, and its state.
    unused: Option<(Sandbox, Vec<(PathBuf, u64)>)>,
}

const EXIT: (&str, &str) = if cfg!(windows) {
    ("exit.cmd", "@exit /b %1\r\n")
} else {
    ("exit", "#!/bin/sh\nexit \"$1\"\n")
};

impl<'a> Runner<'a> {
    /// `None` if the gate's shell is not installed.
    fn new(subject: &'a Subject<'a>, file: &str, gate: &'a Gate) -> Result<Option<Self>> {
        let path = &subject.caller.path;
        let shell = match gate.shell.split_first() {
            Some((name, options)) => {
                posix_shell(subject, name).map(|shell| [&[shell], options].concat())
            }
            None => subject
                .powershell()
                .map(|words| [words, vec!["-File".into()]].concat()),
        };
        let Some(mut argv) = shell else {
            return Ok(None);
        };
        argv.push(format!("./{file}"));
        let tools = subject.scratch.folder()?;
        for name in UTILITIES {
            // `pwsh` is often a shell script that needs some of these to find the real one.
            let is_used = gate.shell.is_empty()
                || ["true", "false"].contains(name)
                || gate.files.iter().any(|(_, text)| text.contains(name));
            let own = tools.path().join(name);
            if cfg!(windows) && is_used && !gate.shell.is_empty() {
                write_program(
                    &own,
                    format!("#!/bin/sh\nexec /usr/bin/{name} \"$@\"\n").as_bytes(),
                )
                .at("write", &own)?;
            } else if cfg!(unix)
                && is_used
                && let Ok(real) = which::which_in(name, Some(format!("/usr/bin:/bin:{path}")), ".")
            {
                link(&real, &own).at("write", &own)?;
            }
        }
        write_program(&tools.path().join(EXIT.0), EXIT.1.as_bytes())
            .at("write in", tools.path())?;
        Ok(Some(Self {
            subject,
            gate,
            argv,
            tools,
            unused: None,
        }))
    }

    fn sandbox(&self) -> Result<(Sandbox, Vec<(PathBuf, u64)>)> {
        let own = self.subject.sandbox()?;
        own.apply(
            &self
                .gate
                .files
                .iter()
                .map(|(file, text)| (file.clone(), Some(own.relocate_script(text))))
                .collect(),
        )?;
        own.set_bash_path(&[self.tools.path()], false)?;
        let clean = own.state();
        Ok((own, clean))
    }

    /// How the gate ends with this signal false, and which signals it reaches.
    fn run(&mut self, failing: Option<usize>) -> Result<(Finished, BTreeSet<usize>)> {
        let (own, clean) = self.unused.take().map_or_else(|| self.sandbox(), Ok)?;
        let (log, tools) = (own.path("signals.log"), self.tools.path());
        let mut program = Program {
            timeout: TIME_LIMIT,
            ..own.program(self.argv.clone(), Network::None)
        };
        let variables = [
            ("PATH", tools.to_string_lossy().into_owned()),
            (
                "LAB_EXIT",
                tools.join(EXIT.0).to_string_lossy().into_owned(),
            ),
            (
                "LAB_FAIL",
                failing.map_or("none".into(), |number| number.to_string()),
            ),
            ("LAB_SIGNALS", paths::text(&log)),
            ("LAB_GATE_ROOT", paths::text(&own.project)),
        ];
        program
            .env
            .extend(variables.map(|(name, value)| (name.into(), value)));
        let finished = program.run(self.subject.cancel)?;
        let reached = text::read(&log)
            .unwrap_or_default()
            .split_whitespace()
            .flat_map(str::parse)
            .collect();
        let _ = std::fs::remove_file(log);
        // A gate that keeps its count in a file must not meet the last run's.
        self.unused = (own.state() == clean).then_some((own, clean));
        if finished.end == End::Cancelled {
            Err(Error::failed("the selftest was interrupted"))
        } else {
            Ok((finished, reached))
        }
    }
}

/// A gate that builds and tests nothing passes whatever the code does.
pub fn idle(subject: &Subject) -> Option<Finding> {
    let layout = &subject.harness.layout;
    let file = layout.gate.as_ref().or(layout.powershell_gate.as_ref())?;
    Some(Finding {
        rule: "idle-gate".into(),
        line: lab_harness::gate::lacks_checks(&subject.root, file)?,
        file: file.clone(),
        message: "the gate has no build or test command".into(),
        fix: "Add a `signal NAME COMMAND` line for each check.".into(),
    })
}

fn probe_one(subject: &Subject, file: &str, gate: &Gate) -> Result<Probed> {
    let skipped = |why: String| Ok(Probed::skipped(format!("{file} {why}")));
    let Some(mut runner) = Runner::new(subject, file, gate)? else {
        return Ok(Probed::skipped(format!(
            "the shell that {file} needs is not installed"
        )));
    };
    let (control, reached) = runner.run(None)?;
    if !control.succeeded() {
        let said = control
            .stderr
            .lines()
            .next()
            .or(control.stdout.lines().next_back())
            .unwrap_or("it printed nothing");
        return skipped(format!(
            "fails even with every signal true and its real commands taken out ({})",
            text::brief(said, 160)
        ));
    } else if reached.is_empty() {
        return skipped("reaches no `signal` when its real commands are taken out".into());
    } else if reached.len() > MAX_SIGNALS {
        return skipped(format!("has more signals than the limit of {MAX_SIGNALS}"));
    }
    let mut unheard = Vec::new();
    for number in &reached {
        // A shell that crashes under load may exit 0, so that is believed only the second time.
        let mut end = runner.run(Some(*number))?.0.end;
        if end == End::Exited(0) {
            end = runner.run(Some(*number))?.0.end;
        }
        match end {
            End::Exited(0) => unheard.push(&gate.signals[*number]),
            End::Exited(_) => {}
            _ => {
                return skipped(format!(
                    "did not end within {TIME_LIMIT:?} of a false signal"
                ));
            }
        }
    }
    Ok(verdict(file, gate, &reached, &unheard))
}

/// `unheard` are the signals whose failure left the gate green.
fn verdict(
    file: &str,
    gate: &Gate,
    reached: &BTreeSet<usize>,
    unheard: &[&gate::Signal],
) -> Probed {
    let (home, line) = &gate.definition;
    let unreached = || {
        gate.signals
            .iter()
            .enumerate()
            .filter(|(number, _)| !reached.contains(number))
            .map(|(_, signal)| signal)
    };
    let mut probed = match (unheard.first(), gate.blind.first()) {
        (None, _) if let Some(signal) = unreached().find(|signal| signal.in_subshell) => {
            let reason = format!(
                "`{}` stands in a subshell that Lab could not reach, so its failure may be lost",
                signal.source
            );
            return Probed::skipped(reason).at(&signal.file, signal.line);
        }
        (None, _) => Probed::new(
            Verdict::Bites,
            format!(
                "{file} fails on each false signal ({} of {}) and passes when all are true",
                reached.len(),
                gate.signals.len()
            ),
        ),
        (Some(_), Some(command)) => {
            return Probed::skipped(format!(
                "the verdict of {file} may rest on `{command}`, which Lab does not  run"
            ));
        }
        (Some(signal), None) => {
            let mut dead = Probed::new(
                Verdict::Dead,
                format!("{file} exits 0 when `{}` fails", signal.source),
            );
            dead.probe.fix = Some("Make the failure reach the gate's exit code: no `|| true`, no pipe without pipefail, no count kept in a subshell.".into());
            if unheard.len() == reached.len() {
                dead.at(home, *line)
            } else {
                dead.at(&signal.file, signal.line)
            }
        }
    };
    probed.gaps.extend(unreached().map(|signal| Finding {
        rule: String::new(),
        file: signal.file.clone(),
        line: signal.line,
        message: format!("never reached `{}`", signal.source),
        fix: "Check that the real gate runs it.".into(),
    }));
    probed.probe.brake = Some(format!("signal ({home}:{line})"));
    probed
}
