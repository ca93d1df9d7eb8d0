//! The caller's side of a request. One daemon serves many callers, so nothing about a caller may
//! be read from the daemon's own process.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Who is calling, and from where.
#[derive(Default, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Context {
    /// The caller's folder. Relative paths in the request start here.
    pub cwd: Option<PathBuf>,
    /// The caller's environment, for the programs that the call runs. Never stored.
    pub env: BTreeMap<String, String>,
    /// The id of the agent session that is calling.
    pub session: Option<String>,
    /// The id of the agent's tool call that this request serves, where the caller knows it.
    pub tool_use_id: Option<String>,
    /// The caller's Claude Code config folders.
    pub config_dirs: Vec<PathBuf>,
    /// An IANA name or a POSIX rule. The default is the machine's zone.
    pub time_zone: Option<String>,
}

/// Leaves out the environment, which holds credentials.
impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Context")
            .field("cwd", &self.cwd)
            .field("session", &self.session)
            .finish_non_exhaustive()
    }
}

impl Context {
    /// The folder, the variables and the time zone of this process.
    pub fn capture() -> Self {
        let env = std::env::vars_os()
            .filter_map(|(k, v)| Some((k.into_string().ok()?, v.into_string().ok()?)));
        let cwd = std::env::current_dir()
            .ok()
            .filter(|dir| dir.to_str().is_some());
        let mut context = Self {
            cwd,
            env: env.collect(),
            ..Self::default()
        };
        context.time_zone = context.var("TZ").map(String::from);
        context
    }

    /// A variable of the caller, unless it is unset or empty.
    pub fn var(&self, name: &str) -> Option<&str> {
        let found = if cfg!(windows) {
            self.env
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|(_, value)| value)
        } else {
            self.env.get(name)
        };
        found.map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The caller's home folder.
    pub fn home_dir(&self) -> Option<PathBuf> {
        self.var(if cfg!(windows) { "USERPROFILE" } else { "HOME" })
            .map(PathBuf::from)
    }

    /// `path` as the caller means it. A leading `~` is expanded, since PowerShell leaves it to the program.
    pub fn path(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let path = path.as_ref();
        if let (Ok(rest), Some(home)) = (path.strip_prefix("~"), self.home_dir()) {
            return Ok(home.join(rest));
        }
        match &self.cwd {
            _ if path.is_absolute() => Ok(path.to_owned()),
            Some(cwd) if cwd.is_absolute() => Ok(cwd.join(path)),
            _ => Err(Error::invalid(format!(
                "`{}` is relative, and the caller's folder is unknown",
                path.display()
            ))
            .hint("give an absolute path, or send `context.cwd`")),
        }
    }

    /// The real path of a folder that must exist.
    pub fn folder(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let path = self.path(path)?;
        let problem = match dunce::canonicalize(&path) {
            Ok(real) if real.is_dir() => return Ok(real),
            Ok(_) => format!("{} is not a folder", path.display()),
            Err(error) => format!("cannot open the folder {}: {error}", path.display()),
        };
        Err(Error::invalid(problem).hint("name a folder that exists"))
    }

    /// The caller's time zone.
    pub fn zone(&self) -> Result<TimeZone> {
        let Some(name) = &self.time_zone else {
            return Ok(TimeZone::system());
        };
        let name = name.trim_start_matches(':');
        if name == "/etc/localtime" {
            return Ok(TimeZone::system());
        }
        TimeZone::get(name)
            .or_else(|_| TimeZone::posix(name))
            .map_err(|_| {
                Error::invalid(format!("unknown time zone `{name}`"))
                    .hint("use an IANA name, such as Europe/Madrid")
            })
    }
}
