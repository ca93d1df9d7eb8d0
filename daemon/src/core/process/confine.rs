//! What a program that Lab does not trust may do. Linux enforces it with Landlock and seccomp;
//! elsewhere nothing does, and reports say so.

use std::io;
use std::path::PathBuf;

use lab_protocol::selftest::Enforced;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Confinement {
    /// The only folders whose contents it may change.
    pub writable: Vec<PathBuf>,
    pub network: Network,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub enum Network {
    /// No socket at all, so neither the network nor the daemon.
    #[default]
    None,
    /// TCP connections to this port, and no other kind of socket.
    Port(u16),
}

#[cfg(not(target_os = "linux"))]
impl Confinement {
    pub(super) fn apply(&self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(not(target_os = "linux"))]
pub fn confinement_in_force() -> Enforced {
    Enforced {
        writes: false,
        sockets: false,
    }
}

#[cfg(target_os = "linux")]
pub use linux::confinement_in_force;

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::BTreeMap;
    use std::sync::LazyLock;

    use landlock::{
        ABI, Access, AccessFs, AccessNet, NetPort, Ruleset, RulesetAttr, RulesetCreatedAttr,
        RulesetError, Scope, path_beneath_rules,
    };
    use seccompiler::SeccompCmpArgLen::Dword;
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
    };

    use super::*;

    const DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/urandom"];

    impl Confinement {
        /// Binds the calling thread and all that it starts.
        pub(in crate::core::process) fn apply(&self) -> io::Result<()> {
            let enforced = confinement_in_force();
            if enforced.writes && matches!(self.network, Network::Port(_)) && landlock_version() < 4
            {
                return Err(io::Error::other(
                    "keeping a program to one port needs Linux 6.7 or later",
                ));
            }
            if enforced.writes {
                self.restrict_files().map_err(io::Error::other)?;
            }
            if enforced.sockets {
                restrict_sockets(self.network)
                    .and_then(|()| ignore_metadata_changes())
                    .map_err(io::Error::other)?;
            }
            Ok(())
        }

        fn restrict_files(&self) -> Result<(), RulesetError> {
            let writes = AccessFs::from_write(ABI::V5);
            let mut rules = Ruleset::default()
                .handle_access(writes)?
                .handle_access(AccessNet::from_all(ABI::V4))?
                .scope(Scope::from_all(ABI::V6))?
                .create()?
                .add_rules(path_beneath_rules(&self.writable, writes))?
                .add_rules(path_beneath_rules(DEVICES, writes))?;
            if let Network::Port(port) = self.network {
                rules = rules.add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
            }
            rules.restrict_self().map(drop)
        }
    }

    /// Landlock leaves UDP and Unix sockets open, and with them the daemon.
    fn restrict_sockets(network: Network) -> Result<(), seccompiler::Error> {
        let when = |argument, test, value: i32| {
            SeccompRule::new(vec![SeccompCondition::new(
                argument,
                Dword,
                test,
                value as u64,
            )?])
        };
        let refused_sockets = match network {
            Network::None => vec![],
            Network::Port(_) => vec![
                when(0, SeccompCmpOp::Ne, libc::AF_INET)?,
                // Of the socket types, only SOCK_STREAM lacks both of these bits.
                when(1, SeccompCmpOp::MaskedEq(2), 2)?,
                when(1, SeccompCmpOp::MaskedEq(4), 4)?,
            ],
        };
        // io_uring can open a socket without the system call.
        let rules = BTreeMap::from([
            (libc::SYS_socket, refused_sockets),
            (libc::SYS_io_uring_setup, vec![]),
        ]);
        install(rules, libc::EACCES)
    }

    /// Landlock does not cover a file's mode, owner, times or attributes. These calls report success and
    /// do nothing, since many programs make them in passing and would stop on an error.
    fn ignore_metadata_changes() -> Result<(), seccompiler::Error> {
        use libc::*;
        // fchmodat2, setxattrat and removexattrat, which have the same numbers everywhere.
        let mut calls = vec![
            452,
            463,
            466,
            SYS_fchmod,
            SYS_fchmodat,
            SYS_fchown,
            SYS_fchownat,
            SYS_utimensat,
        ];
        calls.extend([
            SYS_setxattr,
            SYS_lsetxattr,
            SYS_fsetxattr,
            SYS_removexattr,
            SYS_lremovexattr,
            SYS_fremovexattr,
        ]);
        #[cfg(target_arch = "x86_64")]
        calls.extend([
            SYS_chmod,
            SYS_chown,
            SYS_lchown,
            SYS_utime,
            SYS_utimes,
            SYS_futimesat,
        ]);
        install(calls.into_iter().map(|call| (call, vec![])).collect(), 0)
    }

    fn install(
        rules: BTreeMap<i64, Vec<SeccompRule>>,
        errno: i32,
    ) -> Result<(), seccompiler::Error> {
        let architecture = std::env::consts::ARCH.try_into()?;
        let filter = SeccompFilter::new(
            rules,
            SeccompAction::Allow,
            SeccompAction::Errno(errno as u32),
            architecture,
        )?;
        seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
    }

    fn landlock_version() -> libc::c_long {
        // SAFETY: with this flag the call reads no memory and returns the ABI version.
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, 1) }
    }

    pub fn confinement_in_force() -> Enforced {
        static FOUND: LazyLock<Enforced> = LazyLock::new(|| {
            let sockets = std::thread::spawn(|| restrict_sockets(Network::None).is_ok()).join();
            // Before version 3, Landlock lets a file outside be truncated.
            Enforced {
                writes: landlock_version() >= 3,
                sockets: sockets.unwrap_or(false),
            }
        });
        *FOUND
    }
}
