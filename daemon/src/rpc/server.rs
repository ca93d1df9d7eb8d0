//! The endpoint: open to this user alone, and put back if something deletes it.

use std::sync::Arc;
use std::time::Duration;

use interprocess::local_socket::ListenerOptions;
use interprocess::local_socket::tokio::prelude::*;
use interprocess::local_socket::tokio::{Listener, Stream};
use lab_protocol::{Cause, Home, Result};
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Methods, connection};
use crate::core::Core;

const MAX_CONNECTIONS: usize = 512;
const UPKEEP: Duration = Duration::from_secs(2);
/// How long the last replies get to reach their callers.
const FAREWELL: Duration = Duration::from_secs(1);

pub struct Server {
    core: Arc<Core>,
    listener: Listener,
}

impl Server {
    /// The caller holds the daemon's lock, so whatever is at the endpoint is stale.
    pub fn bind(core: Arc<Core>) -> Result<Self> {
        Ok(Self {
            listener: listen(&core.home)?,
            core,
        })
    }

    pub async fn serve(self, methods: Methods) {
        let Self { core, mut listener } = self;
        let module = Arc::new(methods.into_module());
        let (connections, closing) = (TaskTracker::new(), CancellationToken::new());
        let mut upkeep = tokio::time::interval(UPKEEP);
        upkeep.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let most = most_connections();
        let mut ended = std::pin::pin!(core.life.ended());
        loop {
            tokio::select! {
                biased;
                () = &mut ended => break,
                _ = upkeep.tick() => {
                    if core.store.is_gone() {
                        tracing::warn!("the database was removed");
                        core.life.stop(false);
                    } else if cfg!(unix) && !core.home.endpoint().exists() {
                        match listen(&core.home) {
                            Ok(again) => listener = again,
                            Err(_) => core.life.stop(true),
                        }
                    }
                }
                accepted = listener.accept() => match accepted {
                    Ok(stream) if !is_owner(&stream) => tracing::warn!("refused another user"),
                    Ok(stream) if connections.len() >= most => drop(tokio::spawn(turn_away(stream, most))),
                    Ok(stream) => {
                        let (stopping, is_equal) = (core.life.stopping.clone(), is_equal(&stream));
                        connections.spawn(connection::serve(stream, is_equal, module.clone(), stopping, closing.clone()));
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        tokio::time::sleep(Duration::from_millis(100)).await;
                    }
                },
            }
        }
        drop(listener);
        // If the home was deleted, the socket there may be a successor's.
        if cfg!(unix) && !core.store.is_gone() {
            let socket = core.home.endpoint();
            let _ = std::fs::remove_file(&socket);
            let _ = socket.parent().map(std::fs::remove_dir);
        }
        closing.cancel();
        connections.close();
        let _ = tokio::time::timeout(FAREWELL, connections.wait()).await;
    }
}

/// Half of the descriptors that this process may have. macOS gives it 256 at first, so it asks for more.
#[cfg(unix)]
fn most_connections() -> usize {
    let mut limit = libc::rlimit {
        rlim_cur: 0,
        rlim_max: 0,
    };
    // SAFETY: each call gets a whole `rlimit`.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        limit.rlim_cur = limit
            .rlim_cur
            .max(limit.rlim_max.min(2 * MAX_CONNECTIONS as libc::rlim_t));
        libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
    }
    MAX_CONNECTIONS.min(limit.rlim_cur as usize / 2)
}

#[cfg(windows)]
fn most_connections() -> usize {
    MAX_CONNECTIONS
}

/// A daemon that an administrator's terminal started must run nothing for a caller that has fewer rights.
fn is_equal(stream: &Stream) -> bool {
    let pid = || u32::try_from(i64::from(stream.peer_creds().ok()?.pid()?)).ok();
    cfg!(unix) || pid().is_some_and(lab_protocol::home::has_own_rights)
}

async fn turn_away(mut stream: Stream, most: usize) {
    let message = format!("the daemon already has {most} connections");
    let line = connection::failure(&serde_json::Value::Null, 2, &message) + "\n";
    let _ = tokio::time::timeout(FAREWELL, stream.write_all(line.as_bytes())).await;
}

fn listen(home: &Home) -> Result<Listener> {
    let endpoint = home.endpoint();
    let options = ListenerOptions::new()
        .name(home.endpoint_name().at("name", &endpoint)?)
        .reclaim_name(false);
    #[cfg(unix)]
    {
        lab_protocol::home::private_dir(endpoint.parent().unwrap_or(home.path()))?;
        let _ = std::fs::remove_file(&endpoint);
    }
    #[cfg(windows)]
    let options = {
        use interprocess::os::windows::local_socket::ListenerOptionsExt;
        use interprocess::os::windows::security_descriptor::SecurityDescriptor;
        // Full access for this user and none for anyone else. `interprocess` refuses remote clients.
        let rule = format!(
            "D:P(A;;GA;;;{})",
            lab_protocol::windows::user_sid(std::process::id())?
        );
        let rule = widestring::U16CString::from_str_truncate(rule);
        options
            .security_descriptor(SecurityDescriptor::deserialize(&rule).at("protect", &endpoint)?)
    };
    let listener = options.create_tokio().at("listen on", &endpoint)?;
    #[cfg(unix)]
    std::fs::set_permissions(
        &endpoint,
        std::os::unix::fs::PermissionsExt::from_mode(0o600),
    )
    .at("protect", &endpoint)?;
    Ok(listener)
}

#[cfg(unix)]
fn is_owner(stream: &Stream) -> bool {
    stream
        .peer_creds()
        .is_ok_and(|peer| peer.euid() == Some(lab_protocol::home::user_id()))
}

/// The pipe's access list has already decided.
#[cfg(windows)]
fn is_owner(_: &Stream) -> bool {
    true
}
