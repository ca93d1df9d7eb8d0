//! Reaching the daemon: connect first, start one only if nobody listens, and replace an older one.

mod spawn;

use std::fs::{self, TryLockError};
use std::io::{self, BufRead, BufReader, Write};
use std::time::{Duration, Instant};

use interprocess::local_socket::Stream;
use interprocess::local_socket::prelude::*;
use lab_protocol::daemon::{GetStatus, Status, Stop};
use lab_protocol::home::has_own_rights;
use lab_protocol::{
    CLOSING, Call, Cause, Error, ErrorKind, Home, MAX_REQUEST_BYTES, Progress, Result, VERSION,
};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// Room for checking or migrating a large database.
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// A daemon answers its status at once, whatever else it is doing.
const GREETING_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Connection {
    /// `None` once it has broken.
    stream: Option<BufReader<Stream>>,
}

#[derive(Deserialize)]
struct Message {
    result: Option<Box<RawValue>>,
    error: Option<Failure>,
    method: Option<String>,
    params: Option<Value>,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
    data: Option<Value>,
}

impl Connection {
    fn is_open(&self) -> bool {
        self.stream.is_some()
    }

    pub fn call(
        &mut self,
        method: &str,
        params: &Value,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Box<RawValue>> {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
            .to_string()
            + "\n";
        if request.len() > MAX_REQUEST_BYTES {
            let limit = MAX_REQUEST_BYTES >> 20;
            return Err(Error::invalid(format!(
                "the request is longer than the limit of {limit} MiB"
            )));
        }
        let gone = || {
            Error::new(ErrorKind::Stopping, "the daemon closed the connection").hint("try again")
        };
        let mut stream = self.stream.take().ok_or_else(gone)?;
        stream
            .get_mut()
            .write_all(request.as_bytes())
            .map_err(|_| gone())?;
        let reply = loop {
            let mut line = String::new();
            if stream.read_line(&mut line).is_err() || !line.ends_with('\n') {
                return Err(Error::failed(format!("the daemon went away before it answered {method}"))
                    .hint("check whether the call took effect before you repeat it; `lab daemon status` names the log"));
            }
            match serde_json::from_str(&line).cannot("read the daemon's reply")? {
                Message {
                    method: Some(method),
                    ..
                } if method == CLOSING => return Err(gone()),
                Message {
                    params: Some(params),
                    ..
                } => serde_json::from_value(params)
                    .into_iter()
                    .for_each(&mut *progress),
                Message {
                    error: Some(Failure { message, data }),
                    ..
                } => {
                    let typed = data.and_then(|data| serde_json::from_value(data).ok());
                    break Err(
                        typed.unwrap_or_else(|| Error::failed(format!("{method}: {message}")))
                    );
                }
                Message { result, .. } => break Ok(result.unwrap_or_default()),
            }
        };
        self.stream = Some(stream);
        reply
    }

    fn ask<C: Call>(&mut self, call: &C) -> Result<C::Reply> {
        Ok(serde_json::from_str(
            self.call(C::METHOD, &json!(call), &mut drop)?.get(),
        )?)
    }
}

/// The daemon that listens now, if one does.
pub fn find(home: &Home) -> Result<Option<(Connection, Status)>> {
    use io::ErrorKind::{ConnectionRefused, ConnectionReset, NotADirectory, NotFound, TimedOut};
    let stream = match connect(home) {
        Ok(stream) => stream,
        Err(error)
            if matches!(
                error.kind(),
                NotFound | NotADirectory | ConnectionRefused | ConnectionReset | TimedOut
            ) =>
        {
            return Ok(None);
        }
        Err(error) => {
            return Err(error).at("connect to the daemon at", &home.endpoint()).map_err(|error| {
                error.hint(
                    "LAB_HOME may be another user's, or an agent's sandbox may forbid sockets. From a sandbox, use \
                     Lab's MCP tools (`lab setup claude` adds them), or `lab selftest --no-daemon`",
                )
            });
        }
    };
    if !is_own(&stream) {
        return Err(Error::failed(format!(
            "another user listens on {}",
            home.endpoint().display()
        ))
        .hint("set LAB_HOME to a folder of your own"));
    }
    // Named pipes have no timeouts, and go without.
    let _ = stream.set_recv_timeout(Some(GREETING_TIMEOUT));
    let mut connection = Connection {
        stream: Some(BufReader::new(stream)),
    };
    let began = Instant::now();
    match connection.ask(&GetStatus {}) {
        Ok(status) => {
            let _ = connection
                .stream
                .as_ref()
                .map(|stream| stream.get_ref().set_recv_timeout(None));
            Ok(Some((connection, status)))
        }
        Err(error) if connection.is_open() => Err(error),
        Err(_) if began.elapsed() < GREETING_TIMEOUT => Ok(None),
        Err(_) => Err(Error::failed(format!(
            "the daemon at {} does not answer",
            home.endpoint().display()
        ))
        .hint("end the `lab daemon run` process, then try again")),
    }
}

#[cfg(unix)]
fn connect(home: &Home) -> io::Result<Stream> {
    Stream::connect(home.endpoint_name()?)
}

/// A dead daemon's pipe looks busy for as long as any client holds it, so the wait has a limit.
#[cfg(windows)]
fn connect(home: &Home) -> io::Result<Stream> {
    use interprocess::os::windows::named_pipe::{DuplexPipeStream, local_socket};
    let wait = interprocess::ConnectWaitMode::Timeout(Duration::from_secs(2));
    let pipe = DuplexPipeStream::connect_by_path_with_wait_mode(home.endpoint().as_os_str(), wait)?;
    Ok(local_socket::Stream::from(pipe).into())
}

/// A connection to a daemon of this release or a later one, which runs programs with the caller's rights.
pub fn open(home: &Home) -> Result<Connection> {
    if let Some((connection, status)) = find(home)?
        && !is_older(&status.version, VERSION)
        && has_own_rights(status.pid)
    {
        return Ok(connection);
    }
    let turn = home.open_lock(&home.start_lock())?;
    turn.lock().at("lock", &home.start_lock())?;
    let mut deadline = Instant::now() + START_TIMEOUT;
    let mut started: Option<spawn::Child> = None;
    while Instant::now() < deadline {
        match find(home)? {
            Some((older, status)) if is_older(&status.version, VERSION) => {
                eprintln!(
                    "Replacing the daemon of Lab {} once its running work has ended.",
                    status.version
                );
                dismiss(home, older, status.pid, true)?;
                deadline = Instant::now() + START_TIMEOUT;
            }
            Some((other, status)) if !has_own_rights(status.pid) => {
                eprintln!(
                    "Only one of the daemon and this command runs as administrator. Replacing the daemon once its running work has ended."
                );
                dismiss(home, other, status.pid, true)?;
                deadline = Instant::now() + START_TIMEOUT;
            }
            Some((connection, _)) => return Ok(connection),
            None => match started.as_mut().map(spawn::Child::has_exited) {
                Some(true) => return Err(reason_for_exit(home)),
                // A daemon that holds the lock is starting, leaving, or about to put its socket back.
                None if !is_running(home)? => {
                    let _ = fs::remove_file(home.start_error());
                    started = Some(spawn::daemon(home).cannot("start the daemon")?);
                }
                _ => {}
            },
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Err(Error::failed(format!(
        "no daemon answered on {} within {START_TIMEOUT:?}",
        home.endpoint().display()
    ))
    .hint(format!("see {}", home.log().display())))
}

/// Stops the daemon, if one runs, and waits until it is gone.
pub fn stop(home: &Home, when_idle: bool) -> Result<Option<Status>> {
    let deadline = Instant::now() + START_TIMEOUT;
    while is_running(home)? {
        if let Some((connection, status)) = find(home)? {
            dismiss(home, connection, status.pid, when_idle)?;
            return Ok(Some(status));
        } else if Instant::now() > deadline {
            return Err(Error::failed("a daemon holds the lock and does not listen")
                .hint("end the `lab daemon run` process"));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(None)
}

/// Asks the daemon `pid` to stop, and waits until it is gone.
fn dismiss(home: &Home, mut connection: Connection, pid: u32, when_idle: bool) -> Result<()> {
    let _ = connection.ask(&Stop { when_idle });
    drop(connection);
    let mut pause = Duration::from_millis(1);
    while is_running(home)? && find(home)?.is_none_or(|(_, status)| status.pid == pid) {
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(100));
    }
    Ok(())
}

fn is_running(home: &Home) -> Result<bool> {
    let Ok(lock) = fs::File::open(home.daemon_lock()) else {
        return Ok(false);
    };
    match lock.try_lock_shared() {
        Ok(()) => Ok(false),
        Err(TryLockError::WouldBlock) => Ok(true),
        Err(TryLockError::Error(error)) => Err(error).at("lock", &home.daemon_lock()),
    }
}

fn reason_for_exit(home: &Home) -> Error {
    let left = fs::read(home.start_error())
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok());
    left.unwrap_or_else(|| {
        Error::failed("the daemon exited as it started, and could not record why").hint(format!(
            "check that the disk of {} has room; `lab daemon run` shows the reason. In an agent's sandbox, use Lab's MCP tools",
            home.path().display()
        ))
    })
}

/// The caller's environment goes over the connection, so the other end must be this user too.
/// `peer_creds` fails here for a daemon outside the caller's PID namespace, as it is from Codex's sandbox.
#[cfg(target_os = "linux")]
fn is_own(Stream::UdSocket(stream): &Stream) -> bool {
    use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
    getsockopt(stream, PeerCredentials)
        .is_ok_and(|peer| peer.uid() == lab_protocol::home::user_id())
}

#[cfg(not(target_os = "linux"))]
fn is_own(stream: &Stream) -> bool {
    let Ok(peer) = stream.peer_creds() else {
        return false;
    };
    #[cfg(unix)]
    return peer.euid() == Some(lab_protocol::home::user_id());
    #[cfg(windows)]
    {
        use lab_protocol::windows::user_sid;
        peer.pid()
            .and_then(|pid| user_sid(pid).ok())
            .is_some_and(|sid| user_sid(std::process::id()).is_ok_and(|own| own == sid))
    }
}

fn is_older(version: &str, than: &str) -> bool {
    matches!((semver::Version::parse(version), semver::Version::parse(than)), (Ok(a), Ok(b)) if a < b)
}
