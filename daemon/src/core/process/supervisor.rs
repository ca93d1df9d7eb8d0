//! `lab daemon supervise`: runs one program and lets nothing that it started outlive it.
//!
//! The order arrives as one JSON line on standard input. The end of that input means "kill".

use std::io::{self, BufRead, Read, Write};
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use super::Program;

/// Claude Code still hears a hook's child, such as `tee`, just after the hook has exited.
const LINGER: Duration = Duration::from_millis(500);

pub fn supervise() -> ExitCode {
    let code = run().unwrap_or_else(|error| {
        eprintln!("lab: cannot start the program: {error}");
        if error.kind() == io::ErrorKind::NotFound {
            127
        } else {
            126
        }
    });
    // Windows exit codes do not fit `ExitCode`.
    std::process::exit(code)
}

fn run() -> io::Result<i32> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line)?;
    let order: Program = serde_json::from_str(&line)?;
    let mut command = Command::new(&order.argv[0]);
    command
        .args(&order.argv[1..])
        .current_dir(&order.cwd)
        .env_clear()
        .envs(&order.env)
        .stdin(Stdio::piped());
    tree::prepare(&mut command)?;
    let (socket, relays) = if order.stream_sockets {
        stream_sockets(&mut command)?
    } else {
        Streams::default()
    };
    // Confinement binds the thread that asks for it and that thread's children, so this one stays free.
    let spawn = || {
        order
            .confinement
            .iter()
            .try_for_each(|confinement| confinement.apply())?;
        command.spawn()
    };
    let mut child = std::thread::scope(|scope| scope.spawn(spawn).join())
        .map_err(|_| io::Error::other("panic"))??;
    // It holds the program's ends of the sockets, which must close when the program does.
    drop(command);
    let pid = child.id();
    let stdin = socket.or(child.stdin.take().map(|pipe| Box::new(pipe) as _));
    std::thread::spawn(move || stdin.map(|mut pipe| pipe.write_all(order.stdin.as_bytes())));
    std::thread::spawn(move || {
        let _ = io::stdin().read_to_end(&mut Vec::new());
        tree::interrupt(pid);
    });
    let status = child.wait()?;
    let ended = Instant::now();
    while relays.iter().any(|relay| !relay.is_finished()) && ended.elapsed() < LINGER {
        std::thread::sleep(Duration::from_micros(200));
    }
    tree::sweep(pid);
    relays.into_iter().for_each(|relay| drop(relay.join()));
    Ok(exit_code(status))
}

/// The program's standard input, and the threads that pass on its output.
type Streams = (
    Option<Box<dyn Write + Send>>,
    Vec<std::thread::JoinHandle<io::Result<()>>>,
);

#[cfg(unix)]
fn stream_sockets(command: &mut Command) -> io::Result<Streams> {
    use std::os::fd::OwnedFd;
    use std::os::unix::net::UnixStream;
    fn relay(
        mut from: UnixStream,
        mut to: impl Write + Send + 'static,
    ) -> std::thread::JoinHandle<io::Result<()>> {
        std::thread::spawn(move || io::copy(&mut from, &mut to).and_then(|_| to.flush()))
    }
    let [(stdin, input), (stdout, output), (stderr, errors)] = [
        UnixStream::pair()?,
        UnixStream::pair()?,
        UnixStream::pair()?,
    ];
    command
        .stdin(OwnedFd::from(input))
        .stdout(OwnedFd::from(output))
        .stderr(OwnedFd::from(errors));
    Ok((
        Some(Box::new(stdin)),
        vec![relay(stdout, io::stdout()), relay(stderr, io::stderr())],
    ))
}

#[cfg(not(unix))]
fn stream_sockets(_: &mut Command) -> io::Result<Streams> {
    Ok(Streams::default())
}

pub fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}

#[cfg(unix)]
mod tree {
    use std::os::unix::process::CommandExt;
    use std::process::Command;
    use std::{fs, io};

    pub fn prepare(command: &mut Command) -> io::Result<()> {
        command.process_group(0);
        // Orphans become this process's children, so leaving the process group hides nothing.
        #[cfg(target_os = "linux")]
        // SAFETY: this prctl takes only integers.
        if unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) } != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(())
    }

    pub fn interrupt(pid: u32) {
        kill(-(pid as i32));
        kill(pid as i32);
    }

    /// Kills what is left, generation by generation, until this process has no child.
    pub fn sweep(pid: u32) {
        kill(-(pid as i32));
        // SAFETY: waitpid accepts a null status pointer.
        let reap = |flags| unsafe { libc::waitpid(-1, std::ptr::null_mut(), flags) };
        while reap(libc::WNOHANG) >= 0 {
            let killed = children().into_iter().filter(|child| kill(*child)).count();
            // A child that may not be signalled, such as one started through sudo, is not waited for.
            if killed == 0 {
                return;
            }
            (0..killed).for_each(|_| _ = reap(0));
        }
    }

    fn children() -> Vec<i32> {
        let own = std::process::id().to_string();
        let child = |entry: fs::DirEntry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            let stat = fs::read(entry.path().join("stat")).ok()?;
            let after_name = String::from_utf8_lossy(stat.rsplit(|byte| *byte == b')').next()?);
            (after_name.split_whitespace().nth(1)? == own).then_some(pid)
        };
        fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(child)
            .collect()
    }

    fn kill(target: i32) -> bool {
        // SAFETY: kill takes only integers.
        unsafe { libc::kill(target, libc::SIGKILL) == 0 }
    }
}

/// The supervisor joins a job that dies with it, and every descendant is born into that job.
#[cfg(windows)]
mod tree {
    use std::io;
    use std::process::Command;
    use std::ptr::null;

    use lab_protocol::windows::check;
    use windows_sys::Win32::System::Console::SetConsoleOutputCP;
    use windows_sys::Win32::System::JobObjects::{
        AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
        JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
        SetInformationJobObject,
    };
    use windows_sys::Win32::System::Threading::GetCurrentProcess;

    const UTF_8: u32 = 65001;

    pub fn prepare(_: &mut Command) -> io::Result<()> {
        // Programs write to a pipe in their console's code page, and this hidden console is theirs alone.
        // SAFETY: it takes only an integer.
        unsafe { SetConsoleOutputCP(UTF_8) };
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        let size = size_of_val(&limits) as u32;
        // SAFETY: `limits` outlives the call that reads it. The handle stays open until the process ends.
        unsafe {
            let job = CreateJobObjectW(null(), null());
            check((!job.is_null()).into())?;
            check(SetInformationJobObject(
                job,
                JobObjectExtendedLimitInformation,
                (&raw const limits).cast(),
                size,
            ))?;
            check(AssignProcessToJobObject(job, GetCurrentProcess()))
        }
    }

    pub fn interrupt(_: u32) {
        std::process::exit(1);
    }

    pub fn sweep(_: u32) {}
}
