//! The daemon from start to exit: it builds each job, hands it the jobs that it uses, and serves. There is one per home, and no reply lost on the way out.

use std::fs::{self, File, TryLockError};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use file_rotate::compression::Compression;
use file_rotate::suffix::AppendCount;
use file_rotate::{ContentLimit, FileRotate};
use lab_protocol::daemon::{Backup, Echo, GetStatus, Ping, Restore, Status, Stop};
use lab_protocol::home::{private_dir, private_file};
use lab_protocol::ledger::Redact;
use lab_protocol::{Cause, Context, Error, Home, Result};
use serde_json::json;

use crate::bench::BenchJob;
use crate::core::Core;
use crate::core::store::{Filing, removal};
use crate::ledger::LedgerJob;
use crate::projects::ProjectsJob;
use crate::rpc::Methods;
use crate::selftest::SelftestJob;
use crate::tasks::TasksJob;
use crate::usage::UsageJob;
use crate::{bench, ledger, projects, rpc, selftest, study, tasks, usage};

/// Of every job that files rows under a project.
const FILINGS: &[Filing] = &[
    ledger::FILING,
    usage::FILING,
    bench::FILING,
    tasks::FILING,
    selftest::FILING,
    projects::FILING,
];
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

#[expect(
    clippy::disallowed_methods,
    reason = "the one look at the daemon's own process"
)]
pub fn run(start: Start) -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    give_large_blocks_back();
    let home = Home::locate();
    let Err(error) = home
        .clone()
        .and_then(|home| serve(home, Context::capture(), start))
    else {
        return ExitCode::SUCCESS;
    };
    tracing::error!(cause = %error.message, "the daemon cannot run");
    if let (Start::Detached, Ok(home)) = (start, home) {
        // If even this fails, the client says that the daemon exited and how to see why.
        let _ = private_file()
            .truncate(true)
            .open(home.start_error())
            .map(|f| serde_json::to_writer(f, &error));
    }
    if start == Start::Json {
        println!("{}", json!({"ok": false, "error": error}));
    }
    eprintln!("error: {error}");
    ExitCode::from(error.kind.exit_code())
}

/// By default glibc raises these limits after each large block, and every thread then keeps the memory of its largest report.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn give_large_blocks_back() {
    // SAFETY: `mallopt` only sets numbers of the allocator, and no other thread runs yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 1 << 20);
    }
}

fn serve(home: Home, own: Context, start: Start) -> Result<()> {
    let _lock = lock(&home)?;
    start_log(&home)?;
    if let Some(root) = home.path().ancestors().last() {
        std::env::set_current_dir(root).at("move to", root)?;
    }
    let core = Arc::new(Core::open(home, own)?);
    core.scratch.clear();
    let methods = jobs(&core)?;
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let served = runtime.block_on(async {
        let server = rpc::Server::bind(core.clone())?;
        tracing::info!(
            version = lab_protocol::VERSION,
            pid = std::process::id(),
            "ready"
        );
        match start {
            Start::Foreground => {
                eprintln!("Lab is listening on {}", core.home.endpoint().display())
            }
            Start::Json => println!("{}", json!(status(&core))),
            Start::Detached => {}
        }
        let signalled = core.clone();
        tokio::spawn(async move {
            if interrupted().await.is_ok() {
                signalled.life.stop(false);
            }
        });
        server.serve(methods).await;
        Ok(())
    });
    runtime.shutdown_background();
    if !core.store.is_gone() {
        core.scratch.clear();
        core.store.close();
    }
    tracing::info!("stopped");
    served
}

/// Starts the jobs, and returns their methods.
fn jobs(core: &Arc<Core>) -> Result<Methods> {
    let selftest = SelftestJob::start(core)?;
    let ledger = LedgerJob::start(core, tasks::cited_attempt);
    let usage = UsageJob::start(core, tasks::trial_number)?;
    let tasks = TasksJob::start(core, &usage)?;
    let bench = BenchJob::start(&tasks)?;

    let projects = ProjectsJob::start(&ledger, FILINGS);
    finish_removals(core, &ledger, &tasks)?;
    let (follower, counter) = (projects.clone(), usage.clone());
    let mut methods = Methods::new(core, move |request| {
        follower.notice(request);
        counter.notice(&request.context);
    });
    register_own(&mut methods);
    selftest.register(&mut methods);
    ledger.register(&mut methods);
    usage.register(&mut methods);
    tasks.register(&mut methods);
    bench.register(&mut methods);
    crate::export::register(&tasks, &mut methods);
    projects.register(&mut methods);
    study::register(&mut methods);
    methods.add(
        move |request, call: Redact| match tasks::redact(&tasks, request, &call)? {
            Some(redacted) => Ok(redacted),
            None => ledger::redact(&ledger, request, &call),
        },
    );
    Ok(methods)
}

/// Removes the last copies of text whose removal a kill has cut short.
fn finish_removals(core: &Core, ledger: &LedgerJob, tasks: &TasksJob) -> Result<()> {
    for (id, project, session) in core.store.read(removal::unfinished)? {
        let views = match session {
            Some(session) => ledger::purge_views(ledger, &project, &session),
            None => tasks::update_views(tasks, &project, &[]),
        };
        if let Err(error) = core.store.finish_removal(id, views) {
            tracing::warn!(cause = %error.message, "cannot finish a redaction; the next start tries again");
        }
    }
    Ok(())
}

fn register_own(methods: &mut Methods) {
    methods.add_instant(|_, Ping {}| "pong".to_owned());
    methods.add_instant(|_, Echo { text }| text);
    methods.add_instant(|core, GetStatus {}| status(core));
    methods.add_instant(|core, Stop { when_idle }| {
        core.life.stop(when_idle);
        status(core)
    });
    methods.add(|request, Backup { file }| request.core.store.backup(&request.context.path(file)?));
    methods.add(|request, Restore { file }| {
        let restored = request.core.store.restore(&request.context.path(file)?)?;
        // What this process holds in memory describes the old database, so the next call gets a new one.
        request.core.life.stop(false);
        Ok(restored)
    });
}

fn status(core: &Core) -> Status {
    Status {
        pid: std::process::id(),
        endpoint: core.home.endpoint(),
        version: lab_protocol::VERSION.to_owned(),
        home: core.home.path().to_owned(),
        log: core.home.log(),
    }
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
                return Err(Error::failed(format!(
                    "a daemon already runs for {}",
                    home.path().display()
                ))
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
    let file = FileRotate::new(
        &path,
        AppendCount::new(1),
        limit,
        Compression::None,
        Some(options),
    );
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_table_that_is_filed_by_project_is_moved_and_forgotten() {
        let folder = tempfile::tempdir().unwrap();
        let store = crate::core::store::Store::open(&folder.path().join("lab.db")).unwrap();
        let sql = "SELECT t.name FROM pragma_table_list t, pragma_table_info(t.name) c WHERE c.name IN ('project', 'dir')";
        let tables: Vec<String> = store
            .read(|db| {
                Ok(db
                    .prepare(sql)?
                    .query_map([], |row| row.get(0))?
                    .collect::<Result<_, _>>()?)
            })
            .unwrap();
        assert!(tables.len() > 10, "{tables:?}");
        for table in tables {
            let has =
                |filing: &Filing| filing.refile.contains(&table) && filing.forget.contains(&table);
            assert!(FILINGS.iter().any(has), "{table}");
        }
    }
}
