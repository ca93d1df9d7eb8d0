//! What the end-to-end tests share: a throwaway world around the real `lab`, a raw JSON-RPC caller,
//! and the real Claude Code client against a scripted model.

pub mod claude;
pub mod clients;
pub mod responses;
mod socket;
mod wire;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
pub use socket::Socket;

/// A new [`World`] around the executable that Cargo built for this test.
#[macro_export]
macro_rules! world {
    () => {
        $crate::World::new(env!("CARGO_BIN_EXE_lab"))
    };
}

/// Its own `LAB_HOME`, `HOME`, `CLAUDE_CONFIG_DIR` and project folder. Dropping it stops its daemon.
pub struct World {
    pub exe: PathBuf,
    pub root: PathBuf,
    /// Where commands run.
    pub project: PathBuf,
    pub home: PathBuf,
    pub lab_home: PathBuf,
    /// `CLAUDE_CONFIG_DIR`. It does not exist at first.
    pub config: PathBuf,
    /// The whole environment of every command. `lab` is first on its `PATH`.
    pub env: BTreeMap<String, OsString>,
    _folder: tempfile::TempDir,
}

impl World {
    pub fn new(exe: impl Into<PathBuf>) -> Self {
        let exe = std::path::absolute(exe.into()).unwrap();
        let folder = tempfile::Builder::new()
            .prefix("lab-test-")
            .tempdir()
            .unwrap();
        let root = lab_protocol::Context::default()
            .folder(folder.path())
            .unwrap();
        let [project, home, tmp, lab_home, config] =
            ["project", "home", "tmp", "lab", "claude"].map(|name| root.join(name));
        [&project, &home, &tmp]
            .iter()
            .for_each(|dir| fs::create_dir(dir).unwrap());

        let mut env = BTreeMap::new();
        let tools = [
            "CARGO_HOME",
            "RUSTUP_HOME",
            "RUSTUP_TOOLCHAIN",
            "DOTNET_ROOT",
        ];
        for name in tools
            .into_iter()
            .chain(["SystemRoot", "ComSpec", "PATHEXT"])
        {
            env.extend(std::env::var_os(name).map(|value| (name.to_owned(), value)));
        }
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        // A version manager's shims need the real home, and are slow.
        let folders = std::env::split_paths(&inherited).filter(|dir| !dir.ends_with("shims"));
        let path = std::env::join_paths(
            [exe.parent().unwrap().to_owned()]
                .into_iter()
                .chain(folders),
        )
        .unwrap();
        env.insert("PATH".into(), path);
        let folders = [
            ("HOME", &home),
            ("USERPROFILE", &home),
            ("LAB_HOME", &lab_home),
            ("CLAUDE_CONFIG_DIR", &config),
        ];
        for (name, dir) in folders
            .into_iter()
            .chain(["TMPDIR", "TEMP"].map(|name| (name, &tmp)))
        {
            env.insert(name.into(), dir.into());
        }
        env.insert(
            "LAB_MANAGED_SETTINGS_DIR".into(),
            root.join("managed").into(),
        );
        for (name, value) in [
            ("TZ", "UTC"),
            ("LANG", "C.UTF-8"),
            ("DOTNET_CLI_TELEMETRY_OPTOUT", "1"),
            ("DOTNET_NOLOGO", "1"),
            ("DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE", "1"),
            ("POWERSHELL_TELEMETRY_OPTOUT", "1"),
            ("POWERSHELL_UPDATECHECK", "Off"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
        ] {
            env.insert(name.into(), value.into());
        }
        Self {
            exe,
            root,
            project,
            home,
            lab_home,
            config,
            env,
            _folder: folder,
        }
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.insert(name.to_owned(), value.into());
    }

    /// Any program, in the project folder and this world's environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.project)
            .stdin(Stdio::null());
        command
    }

    pub fn lab_command(&self, args: &[&str]) -> Command {
        let mut command = self.command(&self.exe);
        command.args(args);
        command
    }

    pub fn lab(&self, args: &[&str]) -> Output {
        Output::of(&mut self.lab_command(args))
    }

    /// The value that a command prints under `--json`, which must exit 0.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.lab(&[&["--json"], args].concat()).exits(0).json()
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        let identity = [
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "-c",
            "init.defaultBranch=main",
        ];
        Output::of(self.command("git").args(identity).args(args))
            .exits(0)
            .stdout
    }

    /// Writes a file, by a path that is absolute or starts at the project. One that begins with `#!`
    /// is made executable.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, &content).unwrap();
        if cfg!(unix) && content.as_ref().starts_with(b"#!") {
            self.set_mode(&path, 0o755);
        }
        path
    }

    /// Makes a symbolic link. This and the two methods below panic where there is no Unix.
    pub fn link(&self, path: impl AsRef<Path>, target: impl AsRef<Path>) {
        let (path, target) = (self.project.join(path), target.as_ref());
        cfg_select! {
            unix => std::os::unix::fs::symlink(target, path).unwrap(),
            _ => panic!("only Unix can link {path:?} to {target:?}"),
        }
    }

    pub fn mode(&self, path: impl AsRef<Path>) -> u32 {
        let path = self.project.join(path);
        cfg_select! {
            unix => std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()),
            _ => panic!("only Unix has a mode for {path:?}"),
        }
    }

    pub fn set_mode(&self, path: impl AsRef<Path>, mode: u32) {
        let path = self.project.join(path);
        cfg_select! {
            unix => fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode)).unwrap(),
            _ => panic!("only Unix can give {path:?} the mode {mode:o}"),
        }
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.project.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Copies a folder of this repository, less its build output, to `to` in the project.
    pub fn copy(&self, from: &str, to: impl AsRef<Path>) {
        let (from, to) = (repository().join(from), self.project.join(to));
        let source = |entry: &walkdir::DirEntry| {
            entry.depth() == 0
                || !["target", "bin", "obj", "node_modules"]
                    .iter()
                    .any(|name| entry.file_name() == *name)
        };
        for entry in walkdir::WalkDir::new(&from)
            .into_iter()
            .filter_entry(source)
            .map(Result::unwrap)
        {
            let copy = to.join(entry.path().strip_prefix(&from).unwrap());
            if entry.file_type().is_dir() {
                fs::create_dir_all(copy)
            } else {
                fs::copy(entry.path(), copy).map(drop)
            }
            .unwrap();
        }
    }

    /// A raw connection to this world's daemon, which it starts if need be.
    pub fn socket(&self) -> Socket {
        self.lab(&["ping"]).exits(0);
        Socket::connect(
            self.json(&["daemon", "status"])["endpoint"]
                .as_str()
                .unwrap()
                .as_ref(),
        )
        .unwrap()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        let _ = self
            .lab_command(&["daemon", "stop"])
            .current_dir(&self.root)
            .output();
    }
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        command
            .output()
            .unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()))
            .into()
    }

    pub fn with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        child.wait_with_output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(
            self.code, code,
            "\n--- stdout\n{}\n--- stderr\n{}",
            self.stdout, self.stderr
        );
        self
    }

    /// Demands that standard output or standard error holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let found = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(
            found,
            "no `{text}` in\n--- stdout\n{}\n--- stderr\n{}",
            self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("not one JSON value ({error}): {self:?}"))
    }
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

/// The top of this repository.
pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .unwrap()
        .to_owned()
}

/// The outside program that `variable` names. `.ci/tools.sh` installs them all.
#[track_caller]
pub fn tool(variable: &str) -> PathBuf {
    std::env::var_os(variable)
        .unwrap_or_else(|| panic!("{variable} is not set: source .ci/tools.sh"))
        .into()
}

/// Waits for something that happens in the background. The limit only keeps a failure from hanging.
#[track_caller]
pub fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !happened() {
        assert!(
            began.elapsed() < Duration::from_secs(90),
            "never happened: {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Sends a Unix signal, such as `KILL`. The shell does it, since a bare Linux has no `kill` program.
#[track_caller]
pub fn signal(name: &str, pid: impl std::fmt::Display) {
    Output::of(Command::new("sh").args(["-c", &format!("kill -{name} {pid}")])).exits(0);
}

/// Whether a Unix process exists and is no zombie.
pub fn is_alive(pid: impl std::fmt::Display) -> bool {
    let pid = pid.to_string().trim().to_owned();
    // A bare Linux has no `ps`, and macOS has no /proc.
    let state = if cfg!(target_os = "linux") {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
        stat.rsplit(')').next().unwrap().to_owned()
    } else {
        Output::of(Command::new("ps").args(["-o", "stat=", "-p", &pid])).stdout
    };
    !state.trim().is_empty() && !state.trim().starts_with('Z')
}
