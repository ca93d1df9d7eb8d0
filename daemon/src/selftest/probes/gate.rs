//! The gate's `signal`: with every signal true the gate must pass, and with any one false it must fail.

use std::time::Duration;

use lab_base::{paths, text};
use lab_harness::gate::{
    Gate, UTILITIES, {self},
};
use lab_protocol::selftest::{Finding, Verdict};
use lab_protocol::{Cause, Error, Result};

use super::Probed;
use crate::core::process::{End, Finished, Network, Program};
use crate::selftest::hook::{posix_shell, powershell};
use crate::selftest::sandbox::{Sandbox, link};
use crate::selftest::subject::Subject;

const TIME_LIMIT: Duration = Duration::from_secs(20);
const MAX_SIGNALS: usize = 64;

/// Both gates are probed, since each is the only one on some system. A dead one decides.
pub fn probe(subject: &Subject) -> Result<Probed> {
    let layout = &subject.harness.layout;
    let probes = layout.gate.iter().chain(&layout.powershell_gate).map(|file| {
        match gate::disarm(&subject.root, file) {
            Ok(gate) => probe_one(subject, file, &gate),
            Err(reason) => Ok(Probed::skipped(reason)),
        }
    });
    let rank =
        |probed: &Probed| (probed.probe.verdict != Verdict::Dead, probed.probe.verdict != Verdict::Bites);
    let decisive = probes.collect::<Result<Vec<_>>>()?.into_iter().min_by_key(rank);
    Ok(decisive.unwrap_or_else(|| Probed::skipped("no init.sh")))
}

fn probe_one(subject: &Subject, file: &str, gate: &Gate) -> Result<Probed> {
    let path = &subject.caller.path;
    let (shell, options) = match gate.shell.split_first() {
        Some((shell, options)) => (posix_shell(shell, path), options.to_vec()),
        None => (powershell(path), ["-NoProfile", "-NonInteractive", "-File"].map(String::from).to_vec()),
    };
    let Some(shell) = shell else {
        return Ok(Probed::skipped(format!("the shell that {file} needs is not installed")));
    };
    let argv = [vec![shell.to_string_lossy().into_owned()], options, vec![format!("./{file}")]].concat();
    // Should a real command have slipped through, this PATH does not find it.
    let tools = subject.scratch.folder()?;
    // `pwsh` is often a shell script that needs some of these to find the real one.
    let used = UTILITIES.iter().filter(|name| {
        gate.shell.is_empty()
            || ["true", "false"].contains(name)
            || gate.files.iter().any(|(_, text)| text.contains(**name))
    });
    for name in used.filter(|_| cfg!(unix)) {
        let found = which::which_in(name, Some(format!("/usr/bin:/bin:{path}")), ".");
        found
            .into_iter()
            .try_for_each(|real| link(&real, &tools.path().join(name)))
            .at("write in", tools.path())?;
    }
    let exit = tools.path().join(if cfg!(windows) { "exit.cmd" } else { "exit" });
    crate::core::process::write_program(
        &exit,
        if cfg!(windows) { b"@exit /b %1\r\n" } else { b"#!/bin/sh\nexit \"$1\"\n" },
    )
    .at("write", &exit)?;
    let variables = [("PATH", tools.path()), ("LAB_EXIT", &exit)]
        .map(|(name, path)| (name.to_owned(), path.to_string_lossy().into_owned()));

    let mut sandbox = None;
    let mut run = |failing: Option<usize>| -> Result<(Finished, Vec<usize>)> {
        let (own, clean) = match sandbox.take() {
            Some(unused) => unused,
            None => {
                let own: Sandbox = subject.sandbox()?;
                own.apply(
                    &gate
                        .files
                        .iter()
                        .map(|(file, text)| (file.clone(), Some(own.relocate_script(text))))
                        .collect(),
                )?;
                let clean = own.state();
                (own, clean)
            }
        };
        let log = own.path("signals.log");
        let mut program = Program { timeout: TIME_LIMIT, ..own.program(argv.clone(), Network::None) };
        program.env.extend(variables.clone());
        program.env.insert("LAB_FAIL".into(), failing.map_or("none".into(), |number| number.to_string()));
        program.env.extend(
            [("LAB_SIGNALS", &log), ("LAB_GATE_ROOT", &own.project)]
                .map(|(name, path)| (name.to_owned(), paths::text(path))),
        );
        let finished = program.run(subject.cancel)?;
        let mut reached: Vec<usize> = text::read(&log)
            .unwrap_or_default()
            .split_whitespace()
            .filter_map(|number| number.parse().ok())
            .collect();
        reached.sort_unstable();
        reached.dedup();
        let _ = std::fs::remove_file(log);
        // A gate that keeps its count in a file must not meet the last run's.
        sandbox = (own.state() == clean).then_some((own, clean));
        if finished.end == End::Cancelled {
            Err(Error::failed("the selftest was interrupted"))
        } else {
            Ok((finished, reached))
        }
    };

    let (control, reached) = run(None)?;
    if !control.succeeded() {
        let said = text::brief(
            control
                .stderr
                .lines()
                .chain(control.stdout.lines().next_back())
                .next()
                .unwrap_or("it printed nothing"),
            160,
        );
        return Ok(Probed::skipped(format!(
            "{file} fails even with every signal true and its real commands taken out ({said})"
        )));
    } else if reached.is_empty() {
        return Ok(Probed::skipped(format!(
            "{file} reaches no `signal` when its real commands are taken out"
        )));
    } else if reached.len() > MAX_SIGNALS {
        return Ok(Probed::skipped(format!("{file} has more signals than the limit of {MAX_SIGNALS}")));
    }
    let mut unheard = Vec::new();
    for number in &reached {
        match run(Some(*number))?.0.end {
            End::Exited(0) => unheard.push(&gate.signals[*number]),
            End::Exited(_) => {}
            _ => {
                return Ok(Probed::skipped(format!(
                    "{file} did not end within {TIME_LIMIT:?} of a false signal"
                )));
            }
        }
    }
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
            return Ok(Probed::skipped(reason).at(&signal.file, signal.line));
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
            return Ok(Probed::skipped(format!(
                "the verdict of {file} may rest on `{command}`, which Lab does not run"
            )));
        }
        (Some(signal), None) => {
            let mut dead =
                Probed::new(Verdict::Dead, format!("{file} exits 0 when `{}` fails", signal.source));
            dead.probe.fix = Some(
                "Make the failure reach the gate's exit code: no `|| true`, no pipe without pipefail, no count kept in a subshell.".into(),
            );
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
    Ok(probed)
}
