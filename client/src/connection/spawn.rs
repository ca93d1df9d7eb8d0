//! Starts a daemon that keeps nothing of its first caller: no pipe, no folder, no terminal, and no
//! variable but those that say where tools are.

use std::ffi::OsString;
use std::io;

use lab_protocol::Home;
pub use platform::Child;

/// Enough to build a project for a raw caller that sends no environment of its own.
const KEPT: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "TZDIR",
    "LAB_MANAGED_SETTINGS_DIR",
];
const KEPT_ON_WINDOWS: &[&str] = &[
    "SystemRoot",
    "SystemDrive",
    "windir",
    "ComSpec",
    "PATHEXT",
    "USERNAME",
    "USERPROFILE",
    "APPDATA",
    "LOCALAPPDATA",
    "ProgramData",
    "ProgramFiles",
    "ProgramFiles(x86)",
    "TEMP",
    "TMP",
];

pub fn daemon(home: &Home) -> io::Result<Child> {
    let mut names = [KEPT, if cfg!(windows) { KEPT_ON_WINDOWS } else { &[] }].concat();
    names.extend(lab_stacks::all(|stack| stack.locations));
    let mut env: Vec<(&str, OsString)> = names
        .into_iter()
        .filter_map(|name| Some((name, std::env::var_os(name)?)))
        .collect();
    env.push(("LAB_HOME", home.path().into()));
    platform::start(&std::env::current_exe()?, env)
}

#[cfg(unix)]
mod platform {
    use std::os::unix::process::CommandExt;
    use std::process::{Command, Stdio};

    use super::*;

    pub struct Child(Option<std::process::Child>);

    impl Child {
        pub fn has_exited(&mut self) -> bool {
            self.0
                .as_mut()
                .is_none_or(|child| !matches!(child.try_wait(), Ok(None)))
        }
    }

    /// A long-lived caller, such as the MCP server, would otherwise collect a zombie.
    impl Drop for Child {
        fn drop(&mut self) {
            if let Some(mut child) = self.0.take() {
                std::thread::spawn(move || child.wait());
            }
        }
    }

    pub fn start(program: &std::path::Path, env: Vec<(&str, OsString)>) -> io::Result<Child> {
        let open: Vec<i32> = std::fs::read_dir("/dev/fd")
            .into_iter()
            .flatten()
            .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
            .filter(|descriptor| *descriptor > 2)
            .collect();
        let mut command = Command::new(program);
        command
            .args(["daemon", "run", "--detached"])
            .env_clear()
            .envs(env)
            .current_dir("/");
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // SAFETY: between fork and exec this calls only setsid and fcntl, which are async-signal-safe.
        unsafe {
            command.pre_exec(move || {
                libc::setsid();
                open.iter().for_each(|descriptor| {
                    _ = libc::fcntl(*descriptor, libc::F_SETFD, libc::FD_CLOEXEC)
                });
                Ok(())
            });
        }
        command.spawn().map(|child| Child(Some(child)))
    }
}

/// The standard library always passes on inheritable handles, and PowerShell would then wait for the
/// daemon to close its pipe.
#[cfg(windows)]
mod platform {
    use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
    use std::ptr::null;

    use lab_protocol::windows::{check, wide};
    use windows_sys::Win32::Foundation::WAIT_TIMEOUT;
    use windows_sys::Win32::System::Threading::{
        CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, CREATE_UNICODE_ENVIRONMENT,
        CreateProcessW, DETACHED_PROCESS, PROCESS_INFORMATION, STARTUPINFOW, WaitForSingleObject,
    };

    use super::*;

    pub struct Child(OwnedHandle);

    impl Child {
        pub fn has_exited(&mut self) -> bool {
            // SAFETY: the handle is open.
            unsafe { WaitForSingleObject(self.0.as_raw_handle(), 0) != WAIT_TIMEOUT }
        }
    }

    pub fn start(program: &std::path::Path, mut env: Vec<(&str, OsString)>) -> io::Result<Child> {
        env.sort_by_key(|(name, _)| name.to_uppercase());
        let mut block = Vec::new();
        for (name, value) in env {
            block.extend(
                name.encode_utf16()
                    .chain([u16::from(b'=')])
                    .chain(wide(&value)),
            );
        }
        block.push(0);
        let program = wide(program);
        let create = |flags| {
            let mut line = wide("lab daemon run --detached");
            let startup = STARTUPINFOW {
                cb: size_of::<STARTUPINFOW>() as u32,
                ..Default::default()
            };
            let mut started = PROCESS_INFORMATION::default();
            let flags =
                flags | DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP | CREATE_UNICODE_ENVIRONMENT;
            // SAFETY: every pointer is to a terminated buffer that outlives the call, and both handles
            // are owned once.
            unsafe {
                let (name, line, block) =
                    (program.as_ptr(), line.as_mut_ptr(), block.as_ptr().cast());
                check(CreateProcessW(
                    name,
                    line,
                    null(),
                    null(),
                    0,
                    flags,
                    block,
                    null(),
                    &startup,
                    &mut started,
                ))?;
                drop(OwnedHandle::from_raw_handle(started.hThread));
                Ok(Child(OwnedHandle::from_raw_handle(started.hProcess)))
            }
        };
        // The caller's job may forbid leaving it. The daemon then ends with that job, and starts again on use.
        create(CREATE_BREAKAWAY_FROM_JOB).or_else(|_: io::Error| create(0))
    }
}
