//! The one place that runs users' programs, with a time limit, bounded output and optional confinement.
//!
//! Each program runs under a supervisor, which is this executable again. The supervisor kills the
//! whole process tree when the program ends or when its pipe from the daemon closes, so not even
//! `kill -9` on the daemon leaves an orphan.

mod confine;
mod supervisor;

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::sync::{PoisonError, RwLock};
use std::time::{Duration, Instant};

pub use confine::{Confinement, Network, confinement_in_force};
use lab_protocol::{Cause, Error, Result};
use serde::{Deserialize, Serialize};
pub use supervisor::supervise;
pub use tokio_util::sync::CancellationToken;

/// How soon a cancellation is noticed.
const POLL: Duration = Duration::from_millis(25);
/// How long a killed tree gets to close its pipes.
const GRACE: Duration = Duration::from_secs(5);
/// Windows PowerShell runs no script by default, not even the one behind `npm`.
pub const ANY_SCRIPT: [&str; 2] = ["-ExecutionPolicy", "Bypass"];

/// A process that is being started holds a copy of every open file, and Linux refuses to execute a file
/// that anyone has open for writing.
static SPAWNING: RwLock<()> = RwLock::new(());

/// Creates a file that may be executed straight afterwards.
pub fn write_program(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let mut options = std::fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o755);
    let _not_spawning = SPAWNING.read().unwrap_or_else(PoisonError::into_inner);
    options
        .write(true)
        .create_new(true)
        .open(path)?
        .write_all(bytes)
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Program {
    /// The program, found on the `PATH` of `env` or from `cwd`, and its arguments.
    pub argv: Vec<String>,
    pub cwd: PathBuf,
    /// The whole environment: nothing is inherited.
    pub env: BTreeMap<String, String>,
    pub stdin: String,
    pub timeout: Duration,
    /// Bytes kept of each stream: half from its start and half from its end.
    pub keep: usize,
    pub confinement: Option<Confinement>,
    /// On Unix, give it sockets for its three streams, as Claude Code does: `/dev/stdin` then fails to open.
    pub stream_sockets: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// Death by signal N shows as 128 + N, as in a shell.
    Exited(i32),
    TimedOut,
    Cancelled,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pipe {
    Stdout,
    Stderr,
}

#[derive(Debug)]
pub struct Finished {
    pub end: End,
    pub stdout: String,
    pub stderr: String,
    /// Some output was dropped from the middle of a stream.
    pub truncated: bool,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.end == End::Exited(0)
    }
}

impl Program {
    /// No input, ten minutes, 1 MiB of each stream, unconfined.
    pub fn new<S: Into<String>>(
        argv: impl IntoIterator<Item = S>,
        cwd: &Path,
        env: BTreeMap<String, String>,
    ) -> Self {
        Self {
            argv: argv.into_iter().map(Into::into).collect(),
            cwd: cwd.to_owned(),
            env,
            stdin: String::new(),
            timeout: Duration::from_secs(600),
            keep: 1 << 20,
            confinement: None,
            stream_sockets: false,
        }
    }

    /// A command line for the platform's shell: `/bin/sh`, or PowerShell on Windows.
    pub fn shell(line: &str, cwd: &Path, env: BTreeMap<String, String>) -> Self {
        let shell: &[&str] = if cfg!(windows) {
            &[
                "powershell",
                "-NoProfile",
                ANY_SCRIPT[0],
                ANY_SCRIPT[1],
                "-Command",
            ]
        } else {
            &["/bin/sh", "-c"]
        };
        Self::new(shell.iter().copied().chain([line]), cwd, env)
    }

    pub fn run(&self, cancel: &CancellationToken) -> Result<Finished> {
        self.stream(cancel, |_, _| {})
    }

    /// Runs the program to its end and shows `watch` all of its output as it comes, in pieces that
    /// end anywhere but inside a character. An error means that it never started.
    pub fn stream(
        &self,
        cancel: &CancellationToken,
        mut watch: impl FnMut(Pipe, &str),
    ) -> Result<Finished> {
        let mut order = self.clone();
        let program = self.locate()?;
        order.argv[0] = program.to_string_lossy().into_owned();
        let began = Instant::now();
        let mut child = {
            let _alone = SPAWNING.write().unwrap_or_else(PoisonError::into_inner);
            supervisor_command()?
                .spawn()
                .cannot("start a supervisor process")?
        };
        let mut lifeline = child.stdin.take();
        let (sender, pieces) = mpsc::sync_channel(64);
        child
            .stdout
            .take()
            .into_iter()
            .for_each(|pipe| forward(pipe, Pipe::Stdout, sender.clone()));
        child
            .stderr
            .take()
            .into_iter()
            .for_each(|pipe| forward(pipe, Pipe::Stderr, sender.clone()));
        drop(sender);
        if let Some(pipe) = &mut lifeline {
            // A supervisor that died at once shows in its exit code.
            let _ = pipe.write_all((serde_json::to_string(&order)? + "\n").as_bytes());
        }

        let (mut stdout, mut stderr) = (Kept::new(self.keep), Kept::new(self.keep));
        let mut cut_off: Option<(End, Instant)> = None;
        loop {
            match pieces.recv_timeout(POLL) {
                Ok((pipe, text)) => {
                    watch(pipe, &text);
                    if pipe == Pipe::Stdout {
                        &mut stdout
                    } else {
                        &mut stderr
                    }
                    .push(&text);
                }
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) => {}
            }
            match cut_off {
                None if cancel.is_cancelled() => cut_off = Some((End::Cancelled, Instant::now())),
                None if began.elapsed() > self.timeout => {
                    cut_off = Some((End::TimedOut, Instant::now()))
                }
                None => continue,
                Some((_, at)) if at.elapsed() > GRACE => {
                    let _ = child.kill();
                    break;
                }
                Some(_) => {}
            }
            lifeline = None;
        }
        let status = child.wait().cannot("wait for a supervisor process")?;
        drop(lifeline);
        Ok(Finished {
            end: cut_off.map_or(End::Exited(supervisor::exit_code(status)), |(end, _)| end),
            truncated: stdout.dropped || stderr.dropped,
            stdout: stdout.into_text(),
            stderr: stderr.into_text(),
        })
    }

    /// Starts a program that is meant to outlive the call and the daemon, as a host is. It has no supervisor and no
    /// streams, and the receiver gets its exit code if it ends.
    pub fn detach(&self) -> Result<mpsc::Receiver<i32>> {
        let mut command = Command::new(self.locate()?);
        command
            .args(&self.argv[1..])
            .current_dir(&self.cwd)
            .env_clear()
            .envs(&self.env);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        set_apart(&mut command);
        let _alone = SPAWNING.write().unwrap_or_else(PoisonError::into_inner);
        let mut child = command
            .spawn()
            .cannot(format_args!("start `{}`", self.argv[0]))?;
        let (sender, exit) = mpsc::channel();
        std::thread::spawn(move || {
            child
                .wait()
                .map(|status| sender.send(supervisor::exit_code(status)))
        });
        Ok(exit)
    }

    fn locate(&self) -> Result<PathBuf> {
        let name = self
            .argv
            .first()
            .ok_or_else(|| Error::invalid("the command is empty"))?;
        if !self.cwd.is_dir() {
            return Err(Error::failed(format!(
                "cannot run `{name}`: the folder {} is gone",
                self.cwd.display()
            )));
        }
        let path = self
            .env
            .iter()
            .find(|(key, _)| *key == "PATH" || cfg!(windows) && key.eq_ignore_ascii_case("PATH"));
        which::which_in(name, path.map(|(_, value)| value), &self.cwd).map_err(|_| {
            Error::failed(format!(
                "cannot run `{name}`: no such program, or it is not executable"
            ))
            .hint("install it, or put its folder on PATH")
        })
    }
}

fn supervisor_command() -> Result<Command> {
    // On Linux this still names the running executable after an upgrade has replaced its file.
    let own = if cfg!(target_os = "linux") {
        "/proc/self/exe".into()
    } else {
        std::env::current_exe()?
    };
    let mut command = Command::new(own);
    command
        .args(["daemon", "supervise"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    set_apart(&mut command);
    Ok(command)
}

/// Gives a program no window and its own group, so that Ctrl-C at a foreground caller does not end it.
fn set_apart(command: &mut Command) {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(
        command,
        windows_sys::Win32::System::Threading::CREATE_NO_WINDOW,
    );
}

fn forward(mut pipe: impl Read + Send + 'static, name: Pipe, sender: SyncSender<(Pipe, String)>) {
    std::thread::spawn(move || {
        let mut decoder = encoding_rs::UTF_8.new_decoder_without_bom_handling();
        let mut bytes = [0; 16 << 10];
        loop {
            let count = pipe.read(&mut bytes).unwrap_or(0);
            let mut text = String::with_capacity(count * 3 + 8);
            let _ = decoder.decode_to_string(&bytes[..count], &mut text, count == 0);
            if !text.is_empty() && sender.send((name, text)).is_err() || count == 0 {
                return;
            }
        }
    });
}

/// The start and the end of a stream.
struct Kept {
    text: String,
    limit: usize,
    dropped: bool,
}

impl Kept {
    fn new(limit: usize) -> Self {
        Self {
            text: String::new(),
            limit,
            dropped: false,
        }
    }

    fn push(&mut self, piece: &str) {
        self.text.push_str(piece);
        self.dropped |= self.text.len() > self.limit;
        if self.text.len() > self.limit.saturating_mul(2) {
            self.trim();
        }
    }

    fn trim(&mut self) {
        let head = self.text.floor_char_boundary(self.limit / 2);
        let tail = self
            .text
            .ceil_char_boundary(self.text.len() - self.limit / 2);
        self.text.replace_range(head..tail, "");
    }

    fn into_text(mut self) -> String {
        if self.text.len() > self.limit {
            self.trim();
        }
        self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_stream_keeps_its_start_and_its_end() {
        let mut kept = Kept::new(8);
        ["abcd", "ñññññññññññ", "ññ", "wxyz"]
            .iter()
            .for_each(|piece| kept.push(piece));
        assert!(kept.dropped);
        assert_eq!(kept.into_text(), "abcdwxyz");
    }
}
