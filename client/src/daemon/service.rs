//! `lab daemon install`: has the system start the daemon at login, so that watching needs no first command.

use std::fs;
use std::path::{Path, PathBuf};

use lab_protocol::{Cause, Context, Error, Home, Result};
use serde::Serialize;

use crate::{Session, own_path};

/// Stands in each template. A file without it is the user's own.
const MARK: &str = "Written by `lab daemon install`";
const TASK_NAME: &str = "Lab daemon";

#[derive(clap::Args)]
pub struct Args {
    /// Undo it
    #[arg(long)]
    remove: bool,
    /// Install nothing, and print the definition for this service manager
    #[arg(long, value_name = "MANAGER", conflicts_with = "remove")]
    print: Option<Manager>,
}

#[derive(Clone, Copy, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
enum Manager {
    Systemd,
    Launchd,
    LogonTask,
}

#[derive(Serialize)]
struct Done {
    manager: Manager,
    installed: bool,
    file: PathBuf,
}

pub fn run(Args { remove, print }: Args, home: &Home, session: &Session) -> Result<()> {
    let manager = print.unwrap_or(Manager::NATIVE);
    let definition = manager.definition(home, &session.context)?;
    if print.is_some() {
        return session.show_document(&definition, String::clone);
    }
    let file = manager.file(home, &session.context)?;
    if file.exists()
        && !lab_base::text::read(&file)
            .at("read", &file)?
            .contains(MARK)
    {
        return Err(
            Error::refused(format!("{} is not one that Lab wrote", file.display()))
                .hint("rename or remove it, then run this again"),
        );
    }
    let was_installed = file.exists();
    match (remove, was_installed) {
        (false, _) => manager.install(&file, &definition)?,
        (true, true) => manager.remove(&file)?,
        (true, false) => {}
    }
    session.show(
        &Done {
            manager,
            installed: !remove,
            file,
        },
        |done| match (remove, was_installed) {
            (false, _) => format!(
                "The daemon will start when you log in: {}\nUntil then, the first command starts it. Undo this with `lab daemon install --remove`.",
                done.file.display()
            ),
            (true, true) => "The daemon no longer starts when you log in.".into(),
            (true, false) => "The daemon was not installed.".into(),
        },
    )
}

impl Manager {
    const NATIVE: Self = match () {
        () if cfg!(windows) => Self::LogonTask,
        () if cfg!(target_os = "macos") => Self::Launchd,
        () => Self::Systemd,
    };

    fn definition(self, home: &Home, context: &Context) -> Result<String> {
        // The name's ending chooses the escaping.
        let (name, template) = match self {
            Self::Systemd => (
                "unit",
                include_str!("../../../packaging/service/lab.service"),
            ),
            Self::Launchd => (
                "agent.xml",
                include_str!("../../../packaging/service/launchd.xml"),
            ),
            Self::LogonTask => (
                "task.xml",
                include_str!("../../../packaging/service/logon-task.xml"),
            ),
        };
        let mut templates = minijinja::Environment::new();
        templates.add_filter("systemd", |word: &str| {
            let escaped = word
                .replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('\n', r"\n");
            format!("\"{}\"", escaped.replace('%', "%%"))
        });
        let user: Vec<&str> = ["USERDOMAIN", "USERNAME"]
            .iter()
            .filter_map(|name| context.var(name))
            .collect();
        let values = minijinja::context! {
            lab => own_path()?.to_string_lossy(),
            home => home.path().to_string_lossy(),
            path => context.var("PATH").unwrap_or_default(),
            user => user.join("\\"),
        };
        Ok(templates.render_named_str(name, template, values)? + "\n")
    }

    fn file(self, home: &Home, context: &Context) -> Result<PathBuf> {
        let user = || {
            context
                .home_dir()
                .ok_or_else(|| Error::failed("this user has no home folder").hint("set HOME"))
        };
        Ok(match (self, context.var("XDG_CONFIG_HOME")) {
            (Self::Systemd, Some(config)) => context.path(config)?.join("systemd/user/lab.service"),
            (Self::Systemd, None) => user()?.join(".config/systemd/user/lab.service"),
            (Self::Launchd, _) => user()?.join("Library/LaunchAgents/lab.daemon.plist"),
            (Self::LogonTask, _) => home.path().join("logon-task.xml"),
        })
    }

    /// systemd and launchd read their folders at login, so only Windows has to be told.
    fn install(self, file: &Path, definition: &str) -> Result<()> {
        let folder = file.parent().unwrap_or(file);
        if self == Self::LogonTask {
            lab_protocol::home::private_dir(folder)?;
            let utf16: Vec<u8> = format!("\u{feff}{definition}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes)
                .collect();
            fs::write(file, utf16).at("write", file)?;
            return schtasks(&["/Create", "/F", "/XML", &file.to_string_lossy()])
                .inspect_err(|_| drop(fs::remove_file(file)));
        }
        fs::create_dir_all(folder).at("create", folder)?;
        fs::write(file, definition).at("write", file)?;
        #[cfg(unix)]
        if self == Self::Systemd && !wanted_link(file).is_symlink() {
            let link = wanted_link(file);
            let linked = fs::create_dir_all(link.parent().unwrap_or(folder));
            linked
                .and_then(|()| std::os::unix::fs::symlink(file, &link))
                .at("create", &link)?;
        }
        Ok(())
    }

    fn remove(self, file: &Path) -> Result<()> {
        match self {
            Self::LogonTask => schtasks(&["/Delete", "/F"])?,
            Self::Systemd if wanted_link(file).is_symlink() => {
                fs::remove_file(wanted_link(file)).at("delete", &wanted_link(file))?;
            }
            _ => {}
        }
        fs::remove_file(file).at("delete", file)
    }
}

/// What `systemctl --user enable` makes. Making it here works over SSH too, where no user manager may run.
fn wanted_link(unit: &Path) -> PathBuf {
    unit.with_file_name("default.target.wants")
        .join("lab.service")
}

fn schtasks(args: &[&str]) -> Result<()> {
    let ran = std::process::Command::new("schtasks")
        .args(args)
        .args(["/TN", TASK_NAME])
        .output();
    let ran = ran.cannot("run schtasks")?;
    if ran.status.success() {
        return Ok(());
    }
    Err(Error::failed(format!(
        "schtasks refused: {}",
        String::from_utf8_lossy(&ran.stderr).trim()
    ))
    .hint("a policy may forbid scheduled tasks; the first `lab` command still starts the daemon"))
}
