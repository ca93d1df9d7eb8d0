//! `LAB_HOME` and everything that is found from it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use interprocess::local_socket::{GenericFilePath, Name, ToFsName};

use crate::{Cause, Error, Result, sha256};

/// The shortest `sun_path` among the supported systems, less some room.
const MAX_SOCKET_PATH: usize = 100;

/// The folder that holds one user's database and log. Its path is real, so every spelling of it
/// reaches the same daemon.
#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    /// `LAB_HOME`, or else `lab` in the platform's data folder. Creates nothing.
    pub fn locate() -> Result<Self> {
        let path = match std::env::var_os("LAB_HOME").filter(|value| !value.is_empty()) {
            Some(given) => PathBuf::from(given),
            None => dirs::data_local_dir()
                .ok_or_else(|| Error::failed("this user has no data folder").hint("set LAB_HOME"))?
                .join("lab"),
        };
        Self::at(&path)
    }

    /// The home at `path`, which need not exist yet.
    pub fn at(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path).at("resolve", path)?;
        let real = path.ancestors().find_map(|known| {
            let rest = path.strip_prefix(known).ok()?;
            Some(
                dunce::canonicalize(known)
                    .ok()?
                    .components()
                    .chain(rest.components())
                    .collect(),
            )
        });
        Ok(Self(real.unwrap_or(path)))
    }

    /// Its real path.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// The SQLite file.
    pub fn database(&self) -> PathBuf {
        self.0.join("lab.db")
    }

    /// The daemon's log.
    pub fn log(&self) -> PathBuf {
        self.0.join("log").join("daemon.log")
    }

    /// Held by the daemon for as long as it lives.
    pub fn daemon_lock(&self) -> PathBuf {
        self.0.join("daemon.lock")
    }

    /// Held by the one client that is starting a daemon.
    pub fn start_lock(&self) -> PathBuf {
        self.0.join("start.lock")
    }

    /// Where a daemon that could not start leaves the reason for the client that started it.
    pub fn start_error(&self) -> PathBuf {
        self.0.join("start-error.json")
    }

    /// The socket's path, or the pipe's name.
    pub fn endpoint(&self) -> PathBuf {
        let id = || sha256(self.0.as_os_str().as_encoded_bytes())[..20].to_owned();
        if cfg!(windows) {
            return format!(r"\\.\pipe\lab-{}", id()).into();
        }
        let inside = self.0.join("run/lab.sock");
        if inside.as_os_str().len() <= MAX_SOCKET_PATH {
            inside
        } else {
            format!("/tmp/lab-{}/lab.sock", id()).into()
        }
    }

    /// The endpoint, as a socket takes it.
    pub fn endpoint_name(&self) -> io::Result<Name<'static>> {
        self.endpoint().to_fs_name::<GenericFilePath>()
    }

    /// Creates the folder if need be, and opens one of its lock files.
    pub fn open_lock(&self, lock: &Path) -> Result<File> {
        let opened = create_dirs(&self.0).and_then(|()| private_file().truncate(false).open(lock));
        opened
            .at("write in", &self.0)
            .map_err(|e| e.hint("set LAB_HOME to a folder that you can write"))
    }
}

/// Options that create a file which only its owner can read.
pub fn private_file() -> fs::OpenOptions {
    let mut options = File::options();
    options.read(true).write(true).create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

/// Creates a folder that only its owner can enter, and refuses one that belongs to someone else.
pub fn private_dir(path: &Path) -> Result<()> {
    create_dirs(path).at("create", path)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, PermissionsExt};
        let found = fs::symlink_metadata(path).at("inspect", path)?;
        if !found.is_dir() || found.uid() != user_id() {
            return Err(Error::failed(format!(
                "{} is a link, or belongs to another user",
                path.display()
            ))
            .hint("remove it, or set LAB_HOME to another folder"));
        }
        if found.mode() & 0o077 != 0 {
            fs::set_permissions(path, fs::Permissions::from_mode(0o700)).at("protect", path)?;
        }
    }
    Ok(())
}

/// The user that this process acts as.
#[cfg(unix)]
pub fn user_id() -> u32 {
    // SAFETY: geteuid takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

/// Whether a process of this user has the rights of this one. On Windows, one of them may run as administrator.
pub fn has_own_rights(_pid: u32) -> bool {
    cfg_select! {
        windows => crate::windows::has_own_elevation(_pid),
        _ => true,
    }
}

#[cfg(unix)]
fn create_dirs(path: &Path) -> io::Result<()> {
    std::os::unix::fs::DirBuilderExt::mode(&mut fs::DirBuilder::new(), 0o700)
        .recursive(true)
        .create(path)
}

#[cfg(windows)]
fn create_dirs(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    crate::windows::create_private_dir(path)
        .or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
}
