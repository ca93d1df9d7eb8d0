//! The daemon from start to exit: one per home, and no reply lost on the way out.

use std::fs::{
    File, TryLockError, {self},
};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use lab_protocol::home::{private_dir, private_file};
use lab_protocol::{Cause, Error, ErrorKind, Home, Result};
use serde_json::json;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::scratch::Scratch;
use crate::store::Store;
use crate::{Daemon, bench, ledger, rpc, selftest, tasks, usage};

const LOG_BYTES: usize = 2 << 20;
/// How long a daemon that is on its way out may keep the lock from its successor.
const LOCK_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    Foreground,
    /// In the foreground, under `--json`: it prints its status once it listens.
    Json,
    /// By a client, which reads the reason for a failure from a file.
    Detached,
}

#[derive(Default)]
pub struct Life {
    /// Cancelled to interrupt all running work. Background threads end when they see it.
    pub stopping: CancellationToken,
    /// Closed once the daemon is asked to go.
    work: TaskTracker,
}

impl Life {
    /// Keeps the daemon from exiting until the token is dropped.
    pub fn begin_work(&self) -> Result<TaskTrackerToken> {
        let token = self.work.token();
        if self.stopping.is_cancelled() {
            return Err(Error::new(ErrorKind::Stopping, "the daemon is shutting down").hint("try again"));
        }
        Ok(token)
    }

    pub fn stop(&self, when_idle: bool) {
        self.work.close();
        if !when_idle {
            self.stopping.cancel();
        }
    }

    /// Resolves once the daemon was asked to go and no work is left.
    pub async fn ended(&self) {
        self.work.wait().await;
        self.stopping.cancel();
        self.work.wait().await;
    }
}

pub fn run(start: Start) -> ExitCode {
    let home = Home::locate();
    let Err(error) = home.clone().and_then(|home| serve(home, start)) else { return ExitCode::SUCCESS };
    tracing::error!(cause = %error.message, "the daemon cannot run");
    if let (Start::Detached, Ok(home)) = (start, home) {
        // If even this fails, the client says that the daemon exited and how to see why.
        let _ =
            private_file().truncate(true).open(home.start_error()).map(|f| serde_json::to_writer(f, &error));
    }
    if start == Start::Json {
        println!("{}", json!({"ok": false, "error": error}));
    }
    eprintln!("error: {error}");
    ExitCode::from(error.kind.exit_code())
}

fn serve(home: Home, start: Start) -> Result<()> {
    let _lock = lock(&home)?;
    start_log(&home)?;
    if let Some(root) = home.path().ancestors().last() {
        std::env::set_current_dir(root).at("move to", root)?;
    }
    let daemon = Arc::new(Daemon {
        store: Store::open(&home.database())?,
        scratch: Scratch::of(&home),
        life: Life::default(),
        selftest: Default::default(),
        ledger: Default::default(),
        usage: Default::default(),
        tasks: Default::default(),
        bench: Default::default(),
        home,
    });
    daemon.scratch.clear();
    for start in [selftest::start, ledger::start, usage::start, tasks::start, bench::start] {
        start(&daemon)?;
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let served = runtime.block_on(async {
        let server = rpc::Server::bind(daemon.clone())?;
        tracing::info!(version = lab_protocol::VERSION, pid = std::process::id(), "ready");
        match start {
            Start::Foreground => eprintln!("Lab is listening on {}", daemon.home.endpoint().display()),
            Start::Json => println!("{}", json!(rpc::status(&daemon))),
            Start::Detached => {}
        }
        let signalled = daemon.clone();
        tokio::spawn(async move {
            if interrupted().await.is_ok() {
                signalled.life.stop(false);
            }
        });
        server.serve().await;
        Ok(())
    });
    runtime.shutdown_background();
    if !daemon.store.is_gone() {
        daemon.scratch.clear();
        daemon.store.close();
    }
    tracing::info!("stopped");
    served
}

fn lock(home: &Home) -> Result<File> {
    let file = home.open_lock(&home.daemon_lock())?;
    let began = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error).at("lock", &home.daemon_lock()),
            Err(TryLockError::WouldBlock) if began.elapsed() < LOCK_WAIT => {
                std::thread::sleep(Duration::from_millis(10));
            }
            Err(TryLockError::WouldBlock) => {
                return Err(Error::failed(format!("a daemon already runs for {}", home.path().display()))
                    .hint("see it with `lab daemon status`, or end it with `lab daemon stop`"));
            }
        }
    }
}

fn start_log(home: &Home) -> Result<()> {
    let path = home.log();
    private_dir(path.parent().unwrap_or(home.path()))?;
    let mut options = private_file();
    options.append(true);
    let limit = ContentLimit::BytesSurpassed(LOG_BYTES);
    let file = FileRotate::new(&path, AppendCount::new(1), limit, Compression::None, Some(options));
    // Below INFO, jsonrpsee logs whole requests, and with them the caller's environment.
    tracing_subscriber::fmt()
        .with_max_level(tracing::Level::INFO)
        .log_internal_errors(false)
        .with_writer(Mutex::new(file))
        .init();
    std::panic::set_hook(Box::new(|panic| {
        // The message of a panic can quote the text that was being read, so only its place is logged.
        tracing::error!(at = ?panic.location(), "panic");
    }));
    let _ = fs::remove_file(home.start_error());
    Ok(())
}

#[cfg(unix)]
async fn interrupted() -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::select! {
        _ = terminate.recv() => Ok(()),
        interrupt = tokio::signal::ctrl_c() => interrupt,
    }
}

#[cfg(not(unix))]
async fn interrupted() -> std::io::Result<()> {
    tokio::signal::ctrl_c().await
}
